import pytest

from tests.support.build import audit_paths, list_findings, run_cli, run_command

OLD, NEW = "int old(void) { return 0; }", "int fresh(void) { return 0; }"
MAIN = "int fresh(void); int main(void) { return fresh(); }"


def test_a_library_that_lost_a_symbol(build):
    app = build.compile_program("app", MAIN, build.compile_library("libapi.so", OLD + NEW))
    build.compile_library("libapi.so", OLD)
    assert "undefined symbol: fresh" in run_command(app).stderr
    report = audit_paths(app)
    assert (list_findings(report), report.findings[0].symbols) == (
        ["error missing-symbol"],
        ("fresh",),
    )
    build.compile_library("libapi.so", OLD + NEW)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_the_complete_copy_further_on_is_named(build):
    app = build.compile_program("app", MAIN, build.compile_library("new/libapi.so", OLD + NEW))
    build.compile_library("old/libapi.so", OLD)
    env = {"LD_LIBRARY_PATH": f"{build.dir}/old"}
    assert run_command(app, env=env).returncode == 127
    assert (
        f"put {build.dir}/new first in LD_LIBRARY_PATH" in audit_paths(app, env=env).findings[0].fix
    )
    env = {"LD_LIBRARY_PATH": f"{build.dir}/new:{build.dir}/old"}
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        [],
    )


def test_a_weak_reference_may_stay_undefined(build):
    app = build.compile_program(
        "app", "extern int maybe __attribute__((weak)); int main() { return !!&maybe; }"
    )
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_copied_variable_that_was_removed(build):
    source = "extern int level; int main(void) { return level; }"
    app = build.compile_program(
        "app", source, build.compile_library("libapi.so", "int level;"), "-no-pie"
    )
    build.compile_library("libapi.so", OLD)
    assert "undefined symbol: level" in run_command(app).stderr
    assert list_findings(audit_paths(app)) == ["error missing-symbol"]


def test_names_are_demangled_for_people_and_raw_for_scripts(build):
    source = "namespace mesh { void load(int); } void use() { mesh::load(1); }"
    library = build.compile_library("libuse.so", source, lang="c++")
    assert "mesh::load(int)" in run_cli(library).stdout
    assert audit_paths(library).findings[0].symbols == ("_ZN4mesh4loadEi",)


@pytest.mark.parametrize("flags", [(), ("-lm",)])
def test_a_symbol_that_glibc_keeps_only_for_old_binaries(build, flags):
    source = "double %s(double); volatile double x = 1; int fresh(void) { return %s(x); }"
    library = build.compile_library("libapi.so", source % (("__log_finite",) * 2), *flags)
    app = build.compile_program("app", MAIN, library, "-Wl,--allow-shlib-undefined")
    assert "undefined symbol: __log_finite" in run_command(app).stderr
    (finding,) = audit_paths(app).findings
    assert finding.fix.startswith("recompile the objects and static archives in libapi.so that use")
    build.compile_library("libapi.so", source % ("log", "log"), "-lm")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_foreign_libm_that_needs_a_private_symbol_of_its_own_libc(build):
    private = "GLIBC_PRIVATE { helper; };"
    libc = build.compile_library("other/libc.so.6", "int helper;", "-nostdlib", versions=private)
    source = "extern int helper; double sin(double x) { return helper; }"
    main = "double sin(double); volatile double x; int main(void) { return sin(x); }"
    app = build.compile_program("app", main, "-lm", "-Wl,-rpath,$ORIGIN")
    flags = ("-nostdlib", "-fno-builtin", libc)
    copy = build.compile_library(
        "libm.so.6", source, *flags, versions="GLIBC_2.2.5 { sin; };", rpath=False
    )
    assert "undefined symbol: helper" in run_command(app).stderr
    (fix,) = [
        finding.fix for finding in audit_paths(app).findings if finding.rule == "missing-symbol"
    ]
    assert fix.startswith(f"remove {copy},")
    copy.unlink()
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
