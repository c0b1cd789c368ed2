"""A modulefile's text and values never reach a report."""

import pytest

from tests.support.build import run_cli
from tests.support.modules import LMOD, TCL, ModuleTree, both_tools

SECRET = "Zq81xK"
TCL_FAULTS = {
    "misspelt": f"setnev LICENSE {SECRET}",
    "brace": f"setenv LICENSE {{{SECRET}",
    "variable": f"setenv LICENSE a${SECRET}",
    "continuation": f"setenv LICENSE x\n{SECRET}",
    "raised": f'error "{SECRET}"',
    "printed": f'puts stderr "{SECRET}"\nbreak',
    "printed-error": f'puts stderr "ERROR: {SECRET}"\nexit 1',
    "command": f"exec /absent/{SECRET} {SECRET}",
    "shell": f'puts stdout "echo {SECRET} (; exit 3;"',
}
LUA_FAULTS = {
    "string": f'setenv("LICENSE", "{SECRET})',
    "misspelt": f'setnev("LICENSE", "{SECRET}")',
    "global": f"{SECRET}()",
    "nil": f'setenv("LICENSE", "{SECRET}" .. os.getenv("UNSET"))',
    "raised": f'LmodError("{SECRET}")',
}


@both_tools
def test_no_report_quotes_a_faulty_modulefile(build, tool):
    tree = ModuleTree(build.dir, tool)
    paths = [tree.add(f"tcl/{name}", text) for name, text in TCL_FAULTS.items()]
    if tool == LMOD:
        paths += [tree.write(f"lua/{name}.lua", text) for name, text in LUA_FAULTS.items()]
    saved = build.dir / "report.json"
    assert run_cli("modules", "-o", saved, env=tree.env).returncode == 1
    assert SECRET not in saved.read_text()
    assert f"failed={len(paths)}" in run_cli("report", saved).stdout


@pytest.mark.parametrize(
    ("tool", "name", "text", "expected"),
    [
        (TCL, "a/1", "#%Module\n" + TCL_FAULTS["brace"], ["line 2", "missing close-brace"]),
        (TCL, "a/1", "#%Module\n" + TCL_FAULTS["variable"], ["line 2", "setenv LICENSE"]),
        (LMOD, "a/1", "#%Module\n" + TCL_FAULTS["variable"], ["line 2", "setenv LICENSE"]),
        (LMOD, "a/1", "#%Module\n" + TCL_FAULTS["misspelt"], ["line 2", '"setnev"']),
        (LMOD, "a/1.lua", "\n" + LUA_FAULTS["nil"], ["line 2", "setenv LICENSE", "a nil value"]),
        (LMOD, "a/1.lua", LUA_FAULTS["misspelt"], ["line 1", "'setnev'"]),
        (LMOD, "a/1.lua", LUA_FAULTS["raised"], ["raised an error"]),
    ],
)
def test_a_message_gives_the_file_line_and_key(build, tool, name, text, expected):
    tree = ModuleTree(build.dir, tool)
    path = tree.write(name, text)
    (finding,) = tree.audit().findings
    assert [part for part in (str(path), *expected) if part not in finding.message] == []


@both_tools
def test_usage_errors_do_not_quote_a_modulefile(build, tool):
    tree = ModuleTree(build.dir, tool)
    tree.add("site/1", TCL_FAULTS["continuation"])
    result = run_cli("modules", "--base", "site/1", env=tree.env)
    assert (result.returncode, SECRET in result.stdout + result.stderr) == (2, False)
    tree.add("site/.modulerc", SECRET)
    result = run_cli("modules", env=tree.env)
    assert (result.returncode > 0, SECRET in result.stdout + result.stderr) == (True, False)
