from pathlib import Path

import pytest

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_debian_12, require_tool

SOURCE = "int old(void) { return 0; } int fresh(void) { return %s; }"
MAIN = "int fresh(void); int main(void) { return fresh(); }"
NEW = "API_1 { global: old; local: *; }; API_2 { fresh; } API_1;"


def test_an_old_library_wins_because_the_program_asked_first(build):
    old = build.compile_library(
        "old/libapi.so", SOURCE % 0, versions="API_1 { global: old; local: *; };"
    )
    new = build.compile_library("new/libapi.so", SOURCE % 0, versions=NEW)
    user = build.compile_library("libuser.so", "int use(void) { return fresh(); }", new)
    main = ("app", "int main(void) { return use(); }", "-Wl,--allow-shlib-undefined")
    app = build.compile_program(*main, old, user)
    assert "version `API_2' not found" in run_command(app).stderr
    report = audit_paths(app)
    assert list_findings(report)[0] == "error missing-version"
    assert "error missing-symbol" not in list_findings(report)
    assert f"relink app with -Wl,-rpath,{new.parent} ahead" in report.findings[0].fix
    build.compile_program(*main, f"-Wl,-rpath,{new.parent}", old, user)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


@pytest.mark.parametrize(("body", "severity"), [("!getpid()", "warning"), ("0", "error")])
def test_a_copy_without_versions(build, body, severity):
    """The loader only warns, unless it is an older one and the library has no version table."""
    if severity == "error":
        require_debian_12("glibc")
    app = build.compile_program(
        "app", MAIN, build.compile_library("libapi.so", SOURCE % 0, versions=NEW)
    )
    build.compile_library("libapi.so", SOURCE % body, *(["-nostdlib"] if body == "0" else []))
    result = run_command(app)
    assert "no version information available" in result.stderr
    assert (result.returncode == 0) == (severity == "warning")
    assert list_findings(audit_paths(app)) == [f"{severity} missing-version"]


def test_no_version_table_is_an_error_where_this_loader_aborts(build):
    app = build.compile_program(
        "app", MAIN, build.compile_library("libapi.so", SOURCE % 0, versions=NEW)
    )
    build.compile_library("libapi.so", SOURCE % 0, "-nostdlib")
    severity = "error" if run_command(app).returncode else "warning"
    assert list_findings(audit_paths(app)) == [f"{severity} missing-version"]


def test_a_loader_without_the_assertion_only_warns(build):
    loader = Path("/lib64/ld-linux-x86-64.so.2").read_bytes()
    (build.dir / "ld.so").write_bytes(loader.replace(b"version->filename", b"-" * 17))
    api = build.compile_library("libapi.so", SOURCE % 0, versions=NEW)
    app = build.compile_program("app", MAIN, api, f"-Wl,--dynamic-linker={build.dir}/ld.so")
    (build.dir / "ld.so").chmod(0o755)
    build.compile_library("libapi.so", SOURCE % 0, "-nostdlib")
    assert list_findings(audit_paths(app)) == ["warning missing-version"]


def test_versions_of_a_library_that_is_no_longer_needed(build):
    api = build.compile_library("libapi.so", SOURCE % 0, versions=NEW)
    app = build.compile_program(
        "app", MAIN, api, build.compile_library("libother.so", SOURCE % "getpid()")
    )
    run_command(require_tool("patchelf"), "--remove-needed", "libapi.so", app)
    assert "needed != NULL" in run_command(app).stderr
    assert list_findings(audit_paths(app)) == ["error missing-version"]
