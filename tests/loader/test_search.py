"""The search cases that other tools get wrong, each against the real loader."""

import os
import shutil

import pytest

import linkaudit
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_component, require_stack, require_tool
from tests.support.oracle import trace_model, trace_real_loader

LEAF = "int leaf(void) { return 0; }"
MIDDLE = "int leaf(void); int middle(void) { return leaf(); }"
USES_LEAF = "int leaf(void); int main(void) { return leaf(); }"
USES_MIDDLE = "int middle(void); int main(void) { return middle(); }"
RPATH, RUNPATH = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"


def trace_and_compare(app, env=None, cwd="/"):
    """The real loader's trace, after asserting that the model's equals it."""
    actual, expected = trace_model(app, env, cwd), trace_real_loader(app, env, cwd)
    assert actual == expected
    return expected["missing"] or expected["order"]


@pytest.mark.parametrize(
    ("program_tag", "middle_flags", "works"),
    [(RPATH, [], True), (RUNPATH, [], False), (RPATH, [RUNPATH, "-Wl,-rpath,/nowhere"], False)],
)
def test_rpath_is_inherited_unless_a_runpath_is_involved(build, program_tag, middle_flags, works):
    leaf = build.compile_library("lib/libleaf.so", LEAF)
    middle = build.compile_library("lib/libmiddle.so", MIDDLE, leaf, *middle_flags, rpath=False)
    app = build.compile_program(
        "app", USES_MIDDLE, middle, program_tag, f"-Wl,-rpath-link,{leaf.parent}"
    )
    assert (str(leaf) in trace_and_compare(app)) == works


@pytest.mark.parametrize(("tag", "winner"), [(RPATH, "own"), (RUNPATH, "module")])
def test_ld_library_path_comes_between_rpath_and_runpath(build, tag, winner):
    build.compile_library("module/libleaf.so", LEAF)
    app = build.compile_program(
        "app", USES_LEAF, build.compile_library("own/libleaf.so", LEAF), tag
    )
    order = trace_and_compare(app, {"LD_LIBRARY_PATH": f"{build.dir}/module"})
    assert f"{build.dir}/{winner}/libleaf.so" in order


def test_a_loaded_soname_is_not_searched_for(build):
    first, second = (build.compile_library(f"{d}/libleaf.so", LEAF) for d in ("first", "second"))
    middle = build.compile_library("lib/libmiddle.so", MIDDLE, second)
    assert str(second) not in trace_and_compare(
        build.compile_program("app", USES_MIDDLE, first, middle)
    )


def test_origin_is_a_programs_real_directory_and_a_librarys_given_one(build):
    leaf = build.compile_library("view/libleaf.so", LEAF)
    middle = build.compile_library(
        "store/libmiddle.so", MIDDLE, leaf, "-Wl,-rpath,$ORIGIN", rpath=False
    )
    (build.dir / "view/libmiddle.so").symlink_to(middle)
    flags = ("-Wl,-rpath,${ORIGIN}/../view", f"-Wl,-rpath-link,{leaf.parent}")
    app = build.compile_program("real/app", USES_MIDDLE, middle, *flags, rpath=False)
    (build.dir / "a/b").mkdir(parents=True)
    (link := build.dir / "a/b/app").symlink_to(app)
    assert str(leaf) in trace_and_compare(link)


@pytest.mark.parametrize("token", ["$LIB", "${PLATFORM}"])
def test_tokens(build, token):
    leaf = build.compile_library("libleaf.so", LEAF)
    for value in ("lib/x86_64-linux-gnu", "lib64", "lib", "x86_64", "haswell"):
        os.makedirs(build.dir / "top" / value, exist_ok=True)
        shutil.copy(leaf, build.dir / "top" / value)
    app = build.compile_program(
        "app", USES_LEAF, leaf, f"-Wl,-rpath,{build.dir}/top/{token}", rpath=False
    )
    assert "/top/" in trace_and_compare(app)[1]


@pytest.mark.parametrize(
    "name", ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/x86-64-v4", "tls", "x86_64"]
)
def test_subdirectories_for_the_processor(build, name):
    build.compile_library(f"lib/{name}/libleaf.so", LEAF)
    assert trace_and_compare(
        build.compile_program("app", USES_LEAF, build.compile_library("lib/libleaf.so", LEAF))
    )


@pytest.mark.parametrize("size", [None, 2000])
def test_a_file_for_another_processor_is_ignored_even_if_damaged(build, size):
    other = build.compile_library("i386/libleaf.so", LEAF, cc="i686-linux-gnu-gcc")
    other.write_bytes(other.read_bytes()[:size])
    app = build.compile_program(
        "app", USES_LEAF, leaf := build.compile_library("lib/libleaf.so", LEAF), RUNPATH
    )
    assert str(leaf) in trace_and_compare(app, {"LD_LIBRARY_PATH": f"{build.dir}/i386"})


@pytest.mark.parametrize("path", ["lib", "./lib/", "/nowhere;lib", "/nowhere::"])
def test_relative_and_empty_entries_use_the_working_directory(build, path):
    app = build.compile_program(
        "app", USES_LEAF, leaf := build.compile_library("lib/libleaf.so", LEAF), rpath=False
    )
    cwd = leaf.parent if path.endswith(":") else build.dir
    assert str(leaf) in trace_and_compare(app, {"LD_LIBRARY_PATH": path}, cwd)


def test_nodeflib_rules_out_the_default_directories(build):
    app = build.compile_program("app", "int main(void) {}", "-Wl,-z,nodefaultlib")
    assert trace_model(app)["missing"] == trace_real_loader(app)["missing"] == {"libc.so.6"}


@pytest.mark.parametrize("kind", ["--filter", "--auxiliary"])
def test_a_filtee_goes_before_its_filter(build, kind):
    filtee = build.compile_library("lib/libreal.so", LEAF)
    front = build.compile_library("lib/libfront.so", LEAF, f"-Wl,{kind}=libreal.so,-rpath,$ORIGIN")
    app = build.compile_program("app", USES_LEAF, front)
    assert (str(app), "leaf", None, str(filtee)) in trace_real_loader(app)["bindings"]
    assert trace_model(app)["bindings"] == trace_real_loader(app)["bindings"]


def test_preloads_come_first_in_their_order(build):
    one, two = (build.compile_library(f"lib/lib{name}.so", LEAF) for name in ("one", "two"))
    app = build.compile_program("app", USES_LEAF, build.compile_library("lib/libleaf.so", LEAF))
    assert trace_and_compare(app, {"LD_PRELOAD": f"{two} libone.so"})[1:3] == [str(two), str(one)]


def test_implicit_objects_are_not_loaded_again(build):
    app = build.compile_program("app", USES_LEAF, build.compile_library("libleaf.so", LEAF))
    assert not run_command(
        require_tool("patchelf"), "--add-needed", "linux-vdso.so.1", app
    ).returncode
    assert "libleaf" in trace_and_compare(app, {"LD_PRELOAD": "/lib64/ld-linux-x86-64.so.2"})[1]


@pytest.mark.parametrize(
    ("directories", "length", "missing"), [(9000, 1, 0), (1, 5000, 0), (8000, 1, 40)]
)
def test_a_search_past_a_limit_is_refused(build, directories, length, missing):
    rpath = ":".join(f"/{'x' * length}{n}" for n in range(directories))
    app = build.compile_program("app", "int main(void) {}", f"-Wl,-rpath,{rpath}")
    run_command(
        require_tool("patchelf"),
        *[w for n in range(missing) for w in ("--add-needed", f"l{n}.so")],
        app,
    )
    (failure,) = linkaudit.check(app, env={}).failures
    assert "over the limit" in failure.cause


def test_unique_symbols_and_old_versions(build):
    text = "inline int &shared() { static int n; return n; } int %s() { return shared(); }"
    one = build.compile_library("libone.so", text % "one", lang="c++", versions="ONE { *; };")
    two = build.compile_library("libtwo.so", text % "two", lang="c++", versions="TWO { *; };")
    leaf = build.compile_library("libleaf.so", LEAF)
    app = build.compile_program("app", USES_LEAF, one, two, leaf)
    both = 'int a() {} int b() {} __asm__(".symver a,leaf@OLD; .symver b,leaf@@NEW");'
    build.compile_library("libleaf.so", both, versions="OLD {}; NEW {} OLD;")
    assert trace_and_compare(app)


def test_a_setuid_program_ignores_ld_library_path(build):
    require_component(os.geteuid() == 0, "root, to give a file away")
    leaf = build.compile_library("lib/libleaf.so", LEAF)
    app = build.compile_program("app", USES_LEAF, leaf, rpath=False)
    env = {"LD_LIBRARY_PATH": leaf.parent}
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        ["info needs-library-path"],
    )
    os.chown(app, 0, 1)
    app.chmod(0o2755)
    assert "cannot open shared object file" in run_command(app, env=env).stderr
    assert list_findings(audit_paths(app, env=env)) == ["error missing-library"]


def test_defaults_belong_to_the_programs_own_loader(build):
    """RHEL 8's loader knows neither Debian's directories nor the way to Debian's libc."""
    lib = require_stack("rhel8-sysroot") / "x86_64-conda-linux-gnu/sysroot/lib64"
    app = build.compile_program(
        "app", "int main(void) {}", f"-Wl,-dynamic-linker,{lib}/ld-linux-x86-64.so.2"
    )
    assert trace_model(app)["order"] == trace_real_loader(app)["order"]
    assert run_command(app).returncode != 0
    assert "error missing-version" in list_findings(audit_paths(app))
    absent = build.compile_program(
        "b", USES_LEAF, build.compile_library("x/libleaf.so", LEAF), rpath=False
    )
    run_command(require_tool("patchelf"), "--set-interpreter", lib / "ld-linux-x86-64.so.2", absent)
    tried = next(row.tried for row in linkaudit.dependencies(absent, env={}) if not row.path)
    assert "/usr/lib64 (default)" in tried
    assert not any("x86_64-linux-gnu" in directory for directory in tried)


def test_rhel_8_knows_glibc_hwcaps_despite_its_release(build):
    lib = require_stack("rhel8-sysroot") / "x86_64-conda-linux-gnu/sysroot/lib64"
    build.compile_library("lib/glibc-hwcaps/x86-64-v2/libleaf.so", LEAF, "-nostdlib")
    leaf = build.compile_library("lib/libleaf.so", LEAF, "-nostdlib")
    flags = ("-nostdlib", f"-Wl,-dynamic-linker,{lib}/ld-linux-x86-64.so.2")
    app = build.compile_program(
        "app", "void _start(void) { leaf(); }", leaf, lib / "libc.so.6", *flags
    )
    assert "glibc-hwcaps" in trace_and_compare(app)[1]


def test_another_c_library_is_skipped(build):
    report = audit_paths(build.compile_program("app", "int main(void) {}", cc="musl-gcc"))
    assert (report.findings, report.recap["skipped"]) == ([], 1)
    assert "not glibc's" in report.skipped[0].reason


def test_a_chain_of_a_thousand_libraries(build):
    last = build.compile_library("lib/lib0000.so", LEAF)
    template = build.compile_library("lib/lib9999.so", MIDDLE, last).read_bytes()
    for n in range(1, 1000):
        renamed = template.replace(b"lib0000", b"lib%04d" % (n - 1))
        (last.parent / f"lib{n:04}.so").write_bytes(renamed.replace(b"lib9999", b"lib%04d" % n))
    app = build.compile_program("app", "int main(void) {}", last)
    app.write_bytes(app.read_bytes().replace(b"lib0000", b"lib0999"))
    assert len(trace_and_compare(app)) == 1003
    assert list_findings(audit_paths(app)) == []
