"""samples/dakota/demo.sh, which `make demo` runs."""

from pathlib import Path

import pytest

from tests.support.build import run_command
from tests.support.components import REPOSITORY, require_package_file, require_tool


@pytest.mark.parametrize("use_stub", ["no", "yes"])
def test_the_demo_shows_the_failure_the_finding_the_fix_and_a_clean_audit(tmp_path, use_stub):
    env = {"PATH": f"{Path(require_tool('linkaudit')).parent}:/usr/bin:/bin"}
    if use_stub == "yes":
        env["STAND_IN"] = "yes"
    else:
        require_package_file("/usr/include/slurm/slurm.h", "libslurm-dev")
    result = run_command(REPOSITORY / "samples/dakota/demo.sh", tmp_path / "demo", env=env)
    assert (result.returncode, result.stderr) == (0, "")
    preface, failure, finding, fix, clean = result.stdout.split("\n== ")
    assert ("stub library" in preface) == (use_stub == "yes")
    assert "keyvalue regex compilation failed" in failure
    assert "error[symbol-interposed]" in finding
    assert ("libslurm-stand-in.so" if use_stub == "yes" else "libslurm.so.") in finding
    assert "slurm.conf parsed" in fix
    assert clean.splitlines()[2:] == ["RECAP  ok=1  warning=0  failed=0  skipped=0"]
