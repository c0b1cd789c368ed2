"""Each alternative in a fix is applied by itself, however the wrong copy was found."""

import re
import shutil

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_cli, run_command
from tests.support.components import require_stack, require_tool

SOURCE = "int old(void) { return getpid() < 0; } int fresh(void) { return 0; }"
OLD = "API_1 { global: old; local: *; };"
NEW = OLD + " API_2 { fresh; } API_1;"
USER, MAIN = "int use(void) { return fresh(); }", "int main(void) { return use(); }"
RPATH, RUNPATH = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"


@pytest.fixture(params=["missing-version", "missing-symbol"])
def copies(build, request):
    """The rule, and an old and a new libapi.so that differ in the way that it reports."""
    if request.param == "missing-version":
        old = build.compile_library("old/libapi.so", SOURCE, versions=OLD)
        return request.param, old, build.compile_library("new/libapi.so", SOURCE, versions=NEW)
    old = build.compile_library("old/libapi.so", "int old;")
    return request.param, old, build.compile_library("new/libapi.so", SOURCE)


@pytest.mark.parametrize(
    ("route", "tag"),
    [
        ("LD_LIBRARY_PATH", RUNPATH),
        ("LD_PRELOAD", RUNPATH),
        ("program", RUNPATH),
        ("program", RPATH),
        ("library", RUNPATH),
        ("library", RPATH),
    ],
)
def test_each_alternative_works(build, copies, route, tag):
    rule, old, new = copies
    env = {"LD_LIBRARY_PATH": {route: old.parent}, "LD_PRELOAD": {route: old}}.get(route, {})

    def link_program(name=None, *first):
        extra = {name: first}
        stale = [f"-Wl,-rpath,{old.parent}"] if route == "library" else []
        user = build.compile_library(
            "libuser.so", USER, tag, *extra.get("libuser.so", ()), *stale, new
        )
        needs = [old] if route == "program" else []
        flags = (tag, "-Wl,--allow-shlib-undefined", *extra.get("app", ()))
        return build.compile_program("app", MAIN, *flags, *needs, user)

    app = link_program()
    assert run_command(app, env=env).returncode != 0
    (fix,) = [finding.fix for finding in audit_paths(app, env=env).findings if finding.rule == rule]
    for alternative in fix.split(", or "):
        fixed_env, app = env, link_program()
        if match := re.fullmatch(r"put (\S+) first in LD_LIBRARY_PATH", alternative):
            fixed_env = {"LD_LIBRARY_PATH": f"{match[1]}:{old.parent}"}
        elif match := re.search(r"LD_PRELOAD=(\S+)|with (\S+) in LD_PRELOAD", alternative):
            fixed_env = {"LD_PRELOAD": match[1] or match[2]}
        else:
            link_program(*re.match(r"relink (\S+) with (\S+) ahead", alternative).groups())
        assert run_command(app, env=fixed_env).returncode == 0, alternative
        assert f"error {rule}" not in list_findings(audit_paths(app, env=fixed_env))


def test_a_copy_that_is_needed_by_its_path(build, copies):
    rule, old, new = copies
    user = build.compile_library("libuser.so", USER, new)
    app = build.compile_program("app", MAIN, "-Wl,--allow-shlib-undefined", old, user)
    run_command(require_tool("patchelf"), "--replace-needed", "libapi.so", old, app)
    assert run_command(app).returncode != 0
    (fix,) = [finding.fix for finding in audit_paths(app).findings if finding.rule == rule]
    assert run_command("sh", "-c", fix).returncode == 0
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_a_system_directory_is_never_put_first(build):
    source = (
        "#include <string>\nint main(int, char **words) { return std::string(*words).empty(); }"
    )
    app = build.compile_program("app", source, RPATH, "-Wl,-rpath,$ORIGIN/lib", lang="c++")
    copy = build.compile_library("lib/libstdc++.so.6", SOURCE, versions="GLIBCXX_3.4 { old; };")
    assert "GLIBCXX" in run_command(app).stderr
    (fix,) = [
        finding.fix for finding in audit_paths(app).findings if finding.rule == "missing-version"
    ]
    pattern = rf"run the program with LD_PRELOAD=(\S+), or remove the copy {re.escape(str(copy))}"
    assert run_command(app, env={"LD_PRELOAD": re.fullmatch(pattern, fix)[1]}).returncode == 0
    copy.unlink()
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_missing_glibc_version_is_fixed_by_rebuilding(build):
    source = "int use%d(void) { return !getpid(); }"
    future = build.compile_library(
        "future/libc.so.6", "int getpid;", "-nostdlib", versions="GLIBC_2.99 { getpid; };"
    )
    build_argument_lists = [(f"lib/libuser{index}.so", source % index) for index in range(6)]
    users = [
        build.compile_library(*build_arguments, "-nostdlib", future, rpath=False)
        for build_arguments in build_argument_lists
    ]
    app = build.compile_program(
        "app", "int main(void) { return use0(); }", *users, "-Wl,--allow-shlib-undefined"
    )
    env = {"LD_LIBRARY_PATH": f"/lib/x86_64-linux-gnu:{future.parent}"}
    assert "GLIBC_2.99' not found" in run_command(app, env=env).stderr
    (finding,) = audit_paths(app, env=env).findings
    assert finding.fix.startswith("rebuild libuser0.so, ")
    assert str(future.parent) not in finding.fix + finding.message
    text = run_cli(app, env=env).stdout
    assert [user.name for user in users if user.name not in text] == []
    for build_arguments in build_argument_lists:
        build.compile_library(*build_arguments)
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        [],
    )


def test_a_library_of_an_older_glibc_is_removed(build):
    source = "double exp(double); volatile double x; int main(void) { return !exp(x); }"
    app = build.compile_program("app", source, "-lm", "-Wl,-rpath,$ORIGIN")
    original = require_stack("rhel8-sysroot") / "x86_64-conda-linux-gnu/sysroot/lib64/libm.so.6"
    copy = shutil.copy(original, build.dir)
    assert "GLIBC_2.29' not found" in run_command(app).stderr
    (fix,) = [
        finding.fix for finding in audit_paths(app).findings if finding.rule == "missing-version"
    ]
    assert fix.startswith(f"remove {copy},")
    (build.dir / "libm.so.6").unlink()
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_missing_library_that_is_needed_by_its_path(build):
    library = build.compile_library("lib/libapi.so", SOURCE)
    app = build.compile_program("app", "int main(void) { return fresh(); }", library)
    run_command(
        require_tool("patchelf"), "--replace-needed", "libapi.so", build.dir / "gone/libapi.so", app
    )
    assert run_command(app).returncode == 127
    (command,) = audit_paths(app).findings[0].fix_commands
    assert run_command("sh", "-c", command).returncode == 0
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
