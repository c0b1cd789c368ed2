"""What debug data and a build directory add to an interposition finding, and the fix it gives."""

import random
import re
import shutil
import sys

import pytest

from linkaudit.checks.interposition import origins
from linkaudit.elf.sections import Sections
from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import REPOSITORY, require_package_file, require_tool

LIBRARY = "int scale(int n) { return 2 * n; }\nint twice(int n) { return scale(n); }\n"
INTERPOSER = "/* helpers */\n\ndouble scale(double factor) { return factor / 3; }\n"
WRAPPER = "__attribute__((weak)) int Pscale(int); int scale(int n) { return Pscale(n); }"
MAIN = "int twice(int); int main(void) { return twice(21) != 42; }"
MISMATCH = "scale: parameter 1 (n) is int in libtwice.so, but double in app"


def run_tool(build, *command):
    done = run_command(require_tool(command[0]), *command[1:], cwd=build.dir)
    assert done.returncode == 0, done.stderr


def build_conflict(build, *flags, interposer=INTERPOSER, cc="gcc"):
    library = build.compile_library(
        "libtwice.so", LIBRARY, "-fsemantic-interposition", *flags, cc=cc
    )
    return build.compile_program(
        "app", MAIN, str(build.write_file("src/interposer.c", interposer)), library, *flags, cc=cc
    )


def get_details(report, label):
    return [text for f in report.findings for name, text in f.details if name == label]


def assert_type_mismatch(build, report):
    assert list_findings(report) == ["error symbol-interposed"]
    assert get_details(report, "type mismatch") == [MISMATCH]
    assert get_details(report, "defined at") == [
        f"{build.dir}/src/interposer.c:3: double scale(double factor)"
    ]


@pytest.mark.parametrize(
    "command",
    [
        *("gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf-5 -O2", "gcc -g -gz"),
        *("gcc -g -gz=zlib-gnu", "gcc -g -O2 -flto", "gcc -g -fdebug-types-section"),
        "gcc -g -Wl,--compress-debug-sections=zstd",
        *("clang-14 -gdwarf-4", "clang-14 -gdwarf-5 -O2"),
    ],
)
def test_a_mismatch_makes_an_error_with_line_and_signature(build, command):
    cc, *flags = command.split()
    assert_type_mismatch(build, audit_paths(build_conflict(build, *flags, cc=cc)))


def test_64_bit_dwarf_gives_the_file_but_no_line(build):
    report = audit_paths(build_conflict(build, "-g", "-gdwarf64"))
    assert get_details(report, "type mismatch") == [MISMATCH]
    assert get_details(report, "defined at") == [
        f"{build.dir}/src/interposer.c: double scale(double factor)"
    ]


def test_a_form_that_is_not_read_is_named(build):
    report = audit_paths(build_conflict(build, "-g", "-gsplit-dwarf"))
    assert list_findings(report) == ["warning symbol-interposed"]
    assert ".dwo" in get_details(report, "debug data")[0]


def test_an_embedded_copy_of_another_layout_is_one_error(build):
    calls = "".join(f"int get{n}(struct s *p) {{ return p->b * {n + 2}; }}" for n in range(9))
    calls += f"int all(struct s *p) {{ return {' + '.join(f'get{n}(p)' for n in range(9))}; }}"
    shared = build.compile_library("libs.so", "struct s { int a, b; };" + calls, "-g")
    holder = build.compile_library("libbig.so", "struct s { long a; int b; };" + calls, "-g")
    report = audit_paths(build.compile_program("app", "int main(void) {}", holder, shared))
    assert list_problems(report) == ["error library-embedded"]
    assert "member a of struct s is int (4 bytes)" in get_details(report, "type mismatch")[0]


def test_a_fortran_module_procedure(build):
    source = """module m
        type t
          {}
        end type
      contains
        subroutine step(v, x)
          type(t) v
          real(8) x(:)
          x(1) = v%b
        end
      end module
    """.format
    calls = "subroutine go(v, x)\nuse m\ntype(t) v\nreal(8) x(2)\ncall step(v, x)\nend\n"
    library = build.compile_library("libm2.so", source("integer a, b") + calls, "-g", lang="f95")
    app = build.compile_program("app", source("integer b, a") + "end", library, "-g", lang="f95")
    assert "(v), member a of struct t is" in get_details(audit_paths(app), "type mismatch")[0]


def test_both_fixes_work(build):
    app = build_conflict(build, "-g")
    assert run_command(app).returncode == 1
    fix = audit_paths(app).findings[0].fix
    assert fix.startswith(f"in {build.dir}/src/interposer.c, ")
    assert "ahead of" not in fix  # nothing comes before the program

    assert "-fvisibility=hidden" in fix
    library = build.dir / "libtwice.so"
    hidden = build.compile_program(
        "hidden", MAIN, "src/interposer.c", library, "-fvisibility=hidden"
    )
    assert (run_command(hidden).returncode, list_findings(audit_paths(hidden))) == (0, [])
    assert "relink libtwice.so with -Wl,-Bsymbolic" in fix
    build.compile_library("libtwice.so", LIBRARY, "-Wl,-Bsymbolic")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_link_order_is_advised_where_it_works(build):
    right = build.compile_library("libright.so", "int scale(int n) { return 2 * n; }")
    wrong = build.compile_library("libwrong.so", "int scale(int n) { return n - 1000; }")
    user = build.compile_library("libtwice.so", "int twice(int n) { return scale(n); }", right)
    app = build.compile_program("app", MAIN, wrong, user)
    assert run_command(app).returncode == 1
    assert "link libright.so ahead of it" in audit_paths(app).findings[0].fix
    build.compile_program("app", MAIN, right, wrong, user)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_a_name_interposed_by_glibc_is_renamed_in_the_shadowed_file(build):
    source = build.write_file(
        "log.c", "int error(int n) { return n; } int twice() { return error(42); }"
    )
    library = build.compile_library("libtwice.so", "", str(source), "-g")
    app = build.compile_program("app", MAIN, "-lc", library)
    assert audit_paths(app).findings[0].fix.startswith(f"in {source}, rename them")


def test_two_libraries_that_displace_each_other_are_one_finding(build):
    first = build.compile_library(
        "liba.so", "int h(void) { return 1; } int a(void) { return h(); }"
    )
    second = build.compile_library(
        "libb.so", "int h(int n) { return n * n; } int b(void) { return h(2); }"
    )
    orders = {"ab": (first, second), "ba": (second, first)}
    apps = [
        build.compile_program(name, "int main(void) {}", *order) for name, order in orders.items()
    ]
    (finding,) = audit_paths(*apps).findings
    assert finding.targets == [str(app) for app in apps]
    assert {audit_paths(app).findings[0].message for app in apps} == {finding.message}


def test_types_that_agree_leave_a_warning(build):
    report = audit_paths(
        build_conflict(build, "-g", interposer="long x; int scale(int m) { return m + x; }")
    )
    assert list_findings(report) == ["warning symbol-interposed"]
    assert get_details(report, "same types") == ["scale"]


def test_line_tables_alone_prove_nothing(build):
    library = build.compile_library("libtwice.so", LIBRARY, "-g")
    interposer = build.write_file("interposer.c", "long x; int scale(int m) { return m + x; }")
    report = audit_paths(build.compile_program("app", MAIN, str(interposer), library, "-g1"))
    assert list_findings(report) == ["warning symbol-interposed"]
    assert get_details(report, "defined at") == [f"{interposer}:1: scale"]


def test_the_callers_prototype_is_used_for_a_stripped_library(build):
    right = build.compile_library("libright.so", "int scale(int n) { return 2 * n; }")
    source = "int scale(int); int twice(int n) { return scale(n); }"
    user = build.compile_library("libtwice.so", source, right, "-g", "-O1")
    report = audit_paths(build.compile_program("app", MAIN + INTERPOSER, user, "-g"))
    assert list_findings(report) == ["error symbol-interposed"]
    assert (
        "(factor) is int in libtwice.so, but double in app"
        in get_details(report, "type mismatch")[0]
    )


def test_variables_and_fortran(build):
    source = "subroutine step(n)\ninteger{} n\nn = {}\nend\n".format
    calls = "subroutine go(n)\ncall step(n)\nend\n"
    library = build.compile_library("libgo.so", source("", 1) + calls, "-g", lang="f95")
    app = build.compile_program(
        "f", source("(8)", 2) + "call go(n)\nend", library, "-g", lang="f95"
    )
    report = audit_paths(app)
    assert "parameter 1 (n) is integer(kind=4)" in get_details(report, "type mismatch")[0]
    assert get_details(report, "defined at")[0].endswith(":1: subroutine step_(integer(kind=8) n)")

    library = build.compile_library(
        "libv.so", "struct { int a, b; } v; int get() { return v.b; }", "-g"
    )
    app = build.compile_program("c", "struct { int b, a; } v; int main(void) {}", library, "-g")
    assert "member a is int at offset 0" in get_details(audit_paths(app), "type mismatch")[0]


def extract_debug_file(build, app, debug_path):
    debug_path.parent.mkdir(parents=True, exist_ok=True)
    run_tool(build, "objcopy", "--only-keep-debug", "--compress-debug-sections", app, debug_path)
    run_tool(build, "strip", app)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("debug_path", ["app.debug", ".debug/app.debug"])
def test_a_debuglink_is_followed_unless_the_file_is_stale(build, debug_path, build_id):
    flags = ("-g", f"-Wl,--build-id={build_id}")
    app = build_conflict(build, *flags)
    extract_debug_file(build, app, build.dir / debug_path)
    run_tool(build, "objcopy", f"--add-gnu-debuglink={debug_path}", app)
    assert_type_mismatch(build, audit_paths(app))

    extract_debug_file(
        build,
        build.compile_program("other", INTERPOSER + "int main() {}", *flags),
        build.dir / debug_path,
    )
    report = audit_paths(app)
    assert (list_findings(report), get_details(report, "defined at")) == (
        ["warning symbol-interposed"],
        [],
    )


def test_a_build_id_is_looked_up_in_the_sysroot(build, tmp_path_factory):
    app, image = build_conflict(build, "-g"), tmp_path_factory.mktemp("image")
    digits = Sections(str(app)).read_build_id().hex()
    extract_debug_file(
        build, app, image / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
    )
    assert list_findings(audit_paths(app)) == ["warning symbol-interposed"]
    for name in ("lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6"):
        (image / name).parent.mkdir(parents=True)
        shutil.copy(require_package_file(f"/{name}", "libc6"), image / name)
    assert_type_mismatch(build, audit_paths(app, sysroot=image, binds=[build.dir]))


def test_what_dwz_has_moved_to_a_shared_file(build):
    app = build_conflict(
        build, "-g", interposer="#include <stdio.h>\nFILE *log_;\n" + INTERPOSER.splitlines()[2]
    )
    shutil.copy(app, build.dir / "twin")
    run_tool(build, "dwz", "-m", "common.debug", "-M", "common.debug", "app", "twin")
    assert_type_mismatch(build, audit_paths(app))
    (build.dir / "common.debug").unlink()
    assert "common.debug, which is not found" in get_details(audit_paths(app), "debug data")[0]


def test_corrupt_dwarf_only_removes_details(build):
    app, chance = build_conflict(build, "-g"), random.Random(5)
    sound, sections = app.read_bytes(), Sections(str(app))
    parts, reasons = sections.list_by_prefix(".debug_"), []
    for _ in range(120):
        data, part = bytearray(sound), chance.choice(parts)
        for _ in range(chance.choice((1, 4, 40))):
            data[part.offset + chance.randrange(part.size)] = chance.choice((0, 255, 128, 19, 1))
        app.write_bytes(data)
        report = audit_paths(app, tags=["symbol-interposed", "interface-mismatch"])
        assert [f.symbols for f in report.findings if f.rule == "symbol-interposed"] == [("scale",)]
        reasons += get_details(report, "debug data")
    assert any("of app not used: it is damaged" in reason for reason in reasons)


def test_work_is_limited(build, monkeypatch):
    many = "".join(f"int v{number};" for number in range(2000))
    app = build_conflict(build, "-g", interposer=many + INTERPOSER)
    monkeypatch.setattr(origins, "MAX_STEPS", 1000)
    report = audit_paths(app)
    assert list_findings(report) == ["warning symbol-interposed"]
    assert "DWARF entry limit" in get_details(report, "debug data")[0]
    assert [entry.rule for entry in report.skipped] == ["symbol-interposed"]


def test_named_and_walked_files_have_one_budget(build):
    variables = "".join(f"int v{number};" for number in range(4500))
    app = build_conflict(build, "-g", interposer=variables + INTERPOSER)
    assert (
        list_findings(audit_paths(app))
        == list_findings(audit_paths(build.dir))
        == ["error symbol-interposed"]
    )


@pytest.mark.parametrize(
    ("flag", "interposer", "imported"),
    [
        ("-g", "", False),
        ("-g", WRAPPER, False),
        ("-g0", INTERPOSER, False),
        ("-g", INTERPOSER, True),
    ],
    ids=["healthy", "info", "stripped", "finding"],
)
def test_pyelftools_is_imported_only_for_a_warning_or_error_with_dwarf(
    build, flag, interposer, imported
):
    app = build_conflict(build, flag, interposer=interposer)
    done = run_command(sys.executable, "-X", "importtime", "-m", "linkaudit", app)
    assert ("elftools" in done.stderr) == imported


@pytest.mark.parametrize(
    ("flags", "archive", "label"),
    [
        ([], None, "work/a_rather_long_file_name.o"),
        (["-O2", "-flto"], None, "work/a_rather_long_file_name.o"),
        ([], "rcs", "work/libmine.a(a_rather_long_file_name.o)"),
        ([], "rcsT", "work/libmine.a(a_rather_long_file_name.o)"),
    ],
)
def test_the_build_directory_names_the_object(build, flags, archive, label):
    def compile_object(name, source, *more):
        run_tool(
            build,
            "gcc",
            "-c",
            build.write_file(f"work/{name}.c", source),
            "-o",
            f"work/{name}.o",
            *more,
        )
        return f"work/{name}.o"

    linked = compile_object("a_rather_long_file_name", INTERPOSER, *flags)
    user = compile_object("user", "double scale(double); double half(void) { return scale(1); }")
    compile_object("hidden", INTERPOSER, "-fvisibility=hidden")
    compile_object("private", "static " + INTERPOSER)
    compile_object("shadowed", LIBRARY, "-fPIC")
    build.write_file("work/broken.o", "\x7fELF\2\1\1" + "x" * 100)
    build.write_file("work/broken.a", "!<arch>\n" + "x" * 100)
    if archive:
        run_tool(build, "ar", archive, "work/libmine.a", user, linked)
        if archive == "rcs":
            (build.dir / linked).unlink()
        linked = "work/libmine.a"
    library = build.compile_library("libtwice.so", "", "work/shadowed.o")
    app = build.compile_program("app", MAIN, user, linked, library, *flags)
    report = audit_paths(app, build_dirs=[build.dir / "work"])
    interposer, shadowed = get_details(report, "object file")
    assert f"{build.dir}/{label}" in interposer
    assert not re.search("user|hidden|private|shadowed", interposer.replace(str(build.dir), ""))
    assert shadowed == f"{build.dir}/work/shadowed.o, in libtwice.so"
    assert f"{build.dir}/{label}" in report.findings[0].fix


def test_the_dakota_sample_leads_to_one_file(build):
    sample = REPOSITORY / "samples/dakota"
    run_tool(build, "make", "-C", sample, f"OUT={build.dir}")
    report = audit_paths(build.dir / "dakota", build_dirs=[build.dir])
    (finding,) = [finding for finding in report.findings if finding.severity == "error"]
    assert finding.message.startswith(
        "dakota replaces the C library's regex functions for libslurm"
    )
    assert f"{sample}/pattern.c:11: struct pattern *regcomp(const char *text)" in get_details(
        report, "defined at"
    )
    assert get_details(report, "object file") == [f"{build.dir}/pattern.o, in dakota"]
    assert finding.fix.startswith(f"in {sample}/pattern.c, ")
    assert "link" not in finding.fix.replace(str(sample), "")
