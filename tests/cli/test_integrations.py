from pathlib import Path

from tests.support.build import run_cli


def test_each_listed_name_gives_its_path():
    rows = dict(line.split(None, 1) for line in run_cli("integrations").stdout.splitlines())
    assert all(Path(path).exists() for path in rows.values())
    assert run_cli("integrations", "easybuild-hooks").stdout == rows["easybuild-hooks"] + "\n"


def test_a_misspelt_name():
    result = run_cli("integrations", "easybuild-hook")
    assert (result.returncode, result.stdout) == (2, "")
    assert "did you mean 'easybuild-hooks'" in result.stderr
