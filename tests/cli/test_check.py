import sys

import pytest

from linkaudit.checks.loading import missing_library
from linkaudit.cli.main import run_command_line as main
from tests.support.build import run_cli, run_command
from tests.support.tree import HOSTILE

LIBRARY, SYMBOL = "error missing-library", "error missing-symbol"
RELATIVE = "warning search-path-relative"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("bin/sound", 0),
        ("check bin/risky", 0),
        ("bin/risky --strict", 1),
        ("bin/lost", 1),
        ("bin/lost -w missing-library", 0),
        ("bin/lost -w missing-library -s", 1),
        ("bin/lost bin/absent", 2),
    ],
)
def test_exit_status(tree, arguments, status):
    assert tree.run_cli(*arguments.split()).returncode == status


def test_a_healthy_program_prints_one_line(tree):
    result = tree.run_cli("bin/sound")
    assert (result.stdout, result.stderr) == ("RECAP  ok=1  warning=0  failed=0  skipped=0\n", "")


def test_a_named_file_that_is_not_elf_is_an_error_and_the_rest_is_audited(tree):
    tree.write_file("notes", "text")
    result = tree.run_cli("notes", "bin/lost")
    assert (result.returncode, "notes: " in result.stderr) == (2, True)
    assert "libgone.so is not found" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("check", "Missing argument"),
        ("bin --strcit", "--strict"),
        ("bin -j many", "--jobs"),
        ("bin -f jsno", "did you mean 'json'"),
        ("deps bin/sound -f sarif", "unknown format 'sarif'"),
        ("bin --profile postbuild", "did you mean 'post-build'"),
        ("bin -t missing-libary", "did you mean 'missing-library'"),
        ("bin -x missing-libary", "did you mean 'missing-library'"),
        ("bin -w lodaer", "did you mean 'loader'"),
        ("bin --enable-list nothing-like-it", "unknown rule or tag"),
        ("bin -t loader -x loader", "no rule to run"),
        ("bin --shard 3/2", "from 1 to N"),
        ("bin --env NAME", "NAME=VALUE"),
        ("bin --sysroot absent", "not a directory"),
        ("bin -r absent", "rules directory absent"),
    ],
)
def test_bad_usage(tree, arguments, expected_message):
    assert expected_message in tree.run_expecting_error(*arguments.split())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", [LIBRARY, SYMBOL, RELATIVE]),
        ("-t missing-library,security", [LIBRARY, RELATIVE]),
        ("-x missing-symbol -x search-path", [LIBRARY]),
        ("-w loader", ["warning missing-library", "warning missing-symbol", RELATIVE]),
        ("--profile min", [LIBRARY, SYMBOL]),
        ("--profile min --enable-list search-path-relative", [LIBRARY, SYMBOL, RELATIVE]),
        ("--profile min -t search-path-relative", [RELATIVE]),
        ("-x loader --enable-list missing-symbol", [SYMBOL, RELATIVE]),
        ("--exclude lost --exclude bin/r*", [SYMBOL]),
    ],
)
def test_selection(tree, arguments, expected):
    assert tree.list_problems("bin", *arguments.split()) == expected


def test_each_profile_includes_the_one_before(tree):
    profiles = ("min", "post-build", "standard", "full")
    sets = [{r["id"] for r in tree.run_json("rules", "--profile", p)["rules"]} for p in profiles]
    assert sets[0] < sets[1] < sets[2] <= sets[3]


def test_a_rule_that_crashes_never_passes(tree, monkeypatch, capfd):
    monkeypatch.setattr(missing_library.Check, "conditions", None)
    monkeypatch.setattr(missing_library.Check, "run", lambda *_: 1 / 0)
    monkeypatch.delenv("LINKAUDIT_TRACEBACK", raising=False)
    assert main([str(tree.dir / "bin/sound"), "--no-config", "--clean-env"]) == 2
    out, err = capfd.readouterr()
    assert "a fault in rule missing-library (ZeroDivisionError" in err
    assert "ok=0" in out


def test_contract_keys(tree):
    document = tree.run_json("bin/short")
    (finding,) = document["findings"]
    assert document["schema"] == 1
    assert document["recap"] == {"ok": 0, "warning": 0, "failed": 1, "skipped": 0}
    assert finding.keys() >= {"rule", "severity", "message", "fix", "objects"}
    assert finding["targets"] == [str(tree.dir / "bin/short")]
    assert finding["symbols"] == ["alpha", "beta"]

    first, *rest = tree.run_json("deps", "bin/lost")["objects"]
    by_name = {row["name"]: row for row in rest}
    assert first["path"] == str(tree.dir / "bin/lost")
    assert by_name["libgone.so"]["path"] is None
    assert by_name["libc.so.6"]["found_by"] == "ld.so.cache"

    (row,) = tree.run_json("bindings", "bin/short", "alph?")["bindings"]
    expected = {"from": finding["targets"][0], "symbol": "alpha", "version": None, "to": None}
    assert row.items() >= expected.items()


def test_hostile_names_are_escaped(tree):
    app = tree.compile_hostile_program()
    for command in ("check", "deps", "bindings"):
        text = tree.run_cli(command, app).stdout
        assert "<b>a b\\n\\x1b[2J" in text
        assert text.replace("\n", "").isprintable()
    (finding,) = tree.run_json(app)["findings"]
    assert (finding["symbols"], finding["targets"]) == ([HOSTILE], [str(app)])


def test_a_plain_audit_imports_no_slow_module(tree):
    # Edited rule files are parsed afresh, so first store them as the build does.
    cache_script = (
        "import glob, marshal, yaml; from linkaudit.rulebook.rulebook import BUILT_IN;"
        "texts = [open(p, 'rb').read() for p in glob.glob(BUILT_IN + '/**/*.yml', recursive=True)];"
        "marshal.dump({text: yaml.safe_load(text) for text in texts}, open('parsed', 'wb'))"
    )
    assert run_command(sys.executable, "-c", cache_script, cwd=tree.dir).returncode == 0
    audit = (
        "import sys; import linkaudit.rulebook.rulebook as module; module.PARSED = 'parsed';"
        "from linkaudit.cli.main import run_command_line; "
        "run_command_line(['bin/lost', '-j1', '--env=A=b']); print(*sys.modules)"
    )
    arguments = run_command(
        sys.executable, "-c", audit, cwd=tree.dir, env={"HOME": tree.dir}
    ).stdout.split()
    assert "failed=1" in arguments
    slow_modules = {"annotationlib", "json", "pydantic", "typer", "yaml"}
    assert not {*slow_modules, "linkaudit.rulebook.waivers"}.intersection(arguments)


def test_a_valid_configuration_does_not_import_pydantic(tree):
    tree.write_file(".linkaudit.yml", "warn_list: missing-library\nverbose: true\njobs: 1")
    result = run_command(
        sys.executable, "-Ximporttime", "-mlinkaudit", "bin/lost", cwd=tree.dir, env={}
    )
    assert "warning[missing-library]" in result.stdout
    assert "linkaudit.cli.config_file" in result.stderr
    assert "pydantic" not in result.stderr


def test_bindings_reports_a_pattern_that_matches_nothing(tree):
    result = run_cli("bindings", "bin/short", "absent*", cwd=tree.dir)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == "linkaudit: bin/short: no symbol binding matches 'absent*'\n"


def test_excluding_the_only_target_exits_with_2_and_says_why(tree):
    result = run_cli("bin", "--exclude", "bin", cwd=tree.dir)
    assert result.returncode == 2
    assert "it is named, but it matches an exclude pattern" in result.stdout
    assert "nothing was audited" in result.stderr
