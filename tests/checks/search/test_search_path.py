import os
import shutil
import tempfile

import pytest

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_tool

ANSWER = "int answer(void) { return %d; }"
MAIN = "int answer(void); int main(void) { return answer(); }"


def apply_fix(app):
    """Run the patchelf command that the finding gives."""
    require_tool("patchelf")
    fix = audit_paths(app).findings[0].fix
    assert run_command("sh", "-c", fix[fix.index("patchelf") :]).returncode == 0


@pytest.mark.parametrize("entry", ["", ".", "RIGIN/.."])
def test_a_relative_entry_loads_from_the_working_directory(build, entry):
    own = build.compile_library("own/libanswer.so", ANSWER % 0)
    flag = f"-Wl,-rpath,{entry}:$ORIGIN/own"
    app = build.compile_program("it's $(an) app", MAIN, own, flag, rpath=False)
    directory = build.compile_library("scratch/libanswer.so", ANSWER % 1).parent
    (directory / "RIGIN").mkdir()
    assert run_command(app, cwd=directory).returncode == 1
    assert list_findings(audit_paths(app)) == ["warning search-path-relative"]
    apply_fix(app)
    assert (run_command(app, cwd=directory).returncode, list_findings(audit_paths(app))) == (0, [])


@pytest.mark.parametrize("below", ["", "/not/yet/made"])
def test_any_user_can_inject_a_library(build, below):
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        os.chmod(shared, 0o777)
        own = build.compile_library("own/libanswer.so", ANSWER % 0)
        app = build.compile_program("app", MAIN, f"-Wl,-rpath,{shared}{below}", own)
        assert list_findings(audit_paths(app)) == ["warning search-path-writable"]
        build.compile_library(f"{shared}{below}/libanswer.so", ANSWER % 1)
        assert run_command(app).returncode == 1
        apply_fix(app)
        assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_an_installed_program_that_points_into_its_build_tree(build):
    build.write_file("work/CMakeCache.txt", "")
    built = build.compile_library("work/src/libanswer.so", ANSWER % 0)
    installed = build.compile_library("prefix/lib/libanswer.so", ANSWER % 0)
    inside = build.compile_program(
        "work/app", MAIN, built, f"-Wl,-rpath,{built.parent}:{installed.parent}"
    )
    assert list_findings(audit_paths(inside)) == []
    app = shutil.copy(inside, build.dir / "prefix")
    build.compile_library("work/src/libanswer.so", ANSWER % 1)  # the next build
    assert run_command(app).returncode == 1
    assert list_findings(audit_paths(app)) == ["warning search-path-build-dir"]
    apply_fix(app)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_very_deep_directories(build):
    app = build.compile_program("app", "int main(void) {}", f"-Wl,-rpath,{'/c' * 600}")
    deep = build.dir
    for _ in range(600):
        (deep := deep / "d").mkdir()
    assert list_findings(audit_paths(app.rename(deep / "app"))) == []
    run_command("rm", "-r", build.dir / "d")


def test_the_command_keeps_an_rpath_that_serves_indirect_dependencies(build):
    leaf = build.compile_library("own/libleaf.so", "int leaf(void) { return 0; }")
    own = build.compile_library(
        "own/libanswer.so", "int answer(void) { return leaf(); }", leaf, rpath=False
    )
    app = build.compile_program("app", MAIN, "-Wl,--disable-new-dtags,-rpath,.", own)
    apply_fix(app)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_commands_for_one_file_do_not_undo_each_other(build):
    build.write_file("work/CMakeCache.txt", "")
    own = build.compile_library("own/libanswer.so", ANSWER % 0)
    app = build.compile_program(
        "app", MAIN, f"-Wl,-rpath,-lib:/tmp/not-made/lib:{build.dir}/work", own
    )
    findings = audit_paths(app).findings
    assert len({finding.rule for finding in findings}) == 3
    for finding in findings:
        assert run_command("sh", "-c", finding.fix[finding.fix.index("patchelf") :]).returncode == 0
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


@pytest.mark.parametrize("is_direct", [True, False])
@pytest.mark.parametrize("is_relative", [True, False])
def test_no_command_drops_the_only_path_to_a_library(build, is_direct, is_relative):
    build.write_file("work/CMakeCache.txt", "")
    leaf = build.compile_library("work/libleaf.so", "int leaf(void) { return 0; }")
    source = "int answer(void) { return leaf(); }"
    own = build.compile_library("own/libanswer.so", source, leaf, rpath=False)
    entry = "work" if is_relative else leaf.parent
    flags = (
        f"-Wl,--disable-new-dtags,-rpath,{entry}:{own.parent}",
        f"-Wl,-rpath-link,{leaf.parent}",
    )
    app = build.compile_program("app", MAIN, *flags, own, *[leaf] * is_direct, rpath=False)
    assert run_command(app, cwd=build.dir).returncode == 0
    (fix,) = [f.fix for f in audit_paths(app).findings if f.rule.startswith("search-path")]
    assert fix.startswith("app has no other path to libleaf.so")
    run_command(require_tool("patchelf"), "--force-rpath", "--set-rpath", own.parent, app)
    assert run_command(app, cwd=build.dir).returncode == 127


def test_the_command_names_the_file_in_the_image(build):
    image = build.dir / "image"
    app = build.compile_program("image/opt/app", "int main(void) {}", "-Wl,-rpath,.")
    options = {"sysroot": image, "binds": ["/lib", "/lib64"]}
    (finding,) = audit_paths("/opt/app", **options).findings
    assert finding.fix.endswith(f" {app}")
    assert run_command("sh", "-c", finding.fix[finding.fix.index("patchelf") :]).returncode == 0
    assert list_findings(audit_paths("/opt/app", **options)) == []


def test_a_setgid_program_that_sorts_earlier_hides_nothing(build):
    """A setgid program ignores an entry that does not start with $ORIGIN."""
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        os.chmod(shared, 0o777)
        leaf = build.compile_library("lib/libleaf.so", "int leaf(void) { return 0; }")
        entry = f"/$ORIGIN/{os.path.relpath(shared, leaf.parent)}"
        source = "int answer(void) { return leaf(); }"
        library = build.compile_library("lib/libanswer.so", source, f"-Wl,-rpath,{entry}", leaf)
        privileged, plain = (build.compile_program(f"bin/{name}", MAIN, library) for name in "ab")
        privileged.chmod(0o2755)
        (finding,) = audit_paths(plain.parent, jobs=1).findings
        assert finding.rule == "search-path-writable"
        assert [target.path for target in finding.affected] == [str(plain)]
        build.compile_library(f"{shared}/libleaf.so", "int leaf(void) { return 1; }")
        assert run_command(plain).returncode == 1


def test_the_commands_for_several_files_form_one_line(build):
    apps = [
        build.compile_program(f"bin/{name}", "int main(void) {}", "-Wl,-rpath,.") for name in "ab"
    ]
    apply_fix(apps[0].parent)
    assert list_findings(audit_paths(*apps)) == []
