"""Errors other than ENOENT during a search, and inputs of the loader that cannot be read."""

import os
import shutil

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command

LEAF, MAIN = "int leaf(void) { return 0; }", "int main(void) { return leaf(); }"


@pytest.fixture
def leaf(build):
    (build.dir / "loop").mkdir()
    (build.dir / "loop/libleaf.so").symlink_to("libleaf.so")
    return build.compile_library("lib/libleaf.so", LEAF)


def test_a_symlink_loop_ends_one_list_of_directories(build, leaf):
    env = {"LD_LIBRARY_PATH": f"{build.dir}/loop:{leaf.parent}"}
    app = build.compile_program("app", MAIN, leaf, rpath=False)
    assert run_command(app, env=env).returncode == 127
    assert list_findings(audit_paths(app, env=env)) == ["error missing-library"]
    build.compile_program("app", MAIN, leaf, "-Wl,--enable-new-dtags")
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        [],
    )


def test_a_symlink_loop_in_an_rpath_is_not_checked(build, leaf):
    app = build.compile_program(
        "app", MAIN, f"-Wl,--disable-new-dtags,-rpath,{build.dir}/loop", leaf
    )
    assert run_command(app).returncode == 127
    assert "loop/libleaf.so" in audit_paths(app).skipped[0].reason


def test_the_parent_of_a_regular_file(build, leaf):
    app = build.compile_program("app", MAIN, leaf, f"-Wl,-rpath,{leaf}/..", rpath=False)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (
        127,
        ["error missing-library"],
    )


def test_a_cache_over_the_size_limit_is_not_taken_for_empty(build):
    app = build.compile_program("image/opt/app", "int main(void) {}")
    os.truncate(build.write_file("image/etc/ld.so.cache", ""), 65 << 20)
    report = audit_paths(app, sysroot=build.dir / "image", binds=["/lib", "/lib64"])
    assert "/etc/ld.so.cache is over the limit" in report.skipped[0].reason


def test_a_loader_with_much_debug_data(build):
    loader = shutil.copy("/lib64/ld-linux-x86-64.so.2", build.dir / "ld.so")
    os.truncate(loader, 8 << 20)
    app = build.compile_program("app", "int main(void) {}", f"-Wl,--dynamic-linker={loader}")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_an_audit_library_may_redirect_a_search(build):
    source = """unsigned la_version(unsigned version) { return version; }
    char *la_objsearch(char *name) { return strcmp(name, "libleaf.so") ? name : "libgone.so"; }"""
    auditor, leaf = (
        build.compile_library("libauditor.so", source),
        build.compile_library("libleaf.so", LEAF),
    )
    for flags, env in (((), {"LD_AUDIT": auditor}), ((f"-Wl,--audit={auditor}",), {})):
        app = build.compile_program("app", MAIN, leaf, *flags)
        assert run_command(app, env=env).returncode == 127
        report = audit_paths(app, env=env)
        assert list(report.targets.values()) == [False]
        assert "AUDIT" in report.skipped[0].reason


def test_a_masked_hwcaps_directory(build):
    leaf = build.compile_library("lib/glibc-hwcaps/x86-64-v2/libleaf.so", LEAF)
    app = build.compile_program("app", MAIN, leaf, "-Wl,-rpath,$ORIGIN/lib", rpath=False)
    env = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SSE4_2"}
    assert (run_command(app).returncode, run_command(app, env=env).returncode) == (0, 127)
    assert list(audit_paths(app, env=env).targets.values()) == [False]
    assert list(audit_paths("/bin/true", env=env).targets.values()) == [True]
