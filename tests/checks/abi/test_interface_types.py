import pytest

from tests.support.build import audit_paths, list_findings, run_command

RULE = {"enable_list": ["interface-mismatch"]}
OLD, NEW = "struct box { int width, height; };", "struct box { int id, width, height; };"
AREA = "int area(struct box *b) { return b->width * b->height; }"
MAIN = """int area(struct box *); int main(void) {
    static struct box b[2] = {{.width = 6, .height = 7}}; return area(b) != 42; }"""


def list_details(report):
    (finding,) = report.findings
    assert (finding.rule, finding.severity) == ("interface-mismatch", "error")
    return dict(finding.details)


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang-14 -O0", "clang-14 -O2"])
def test_a_changed_layout_gives_wrong_numbers_and_a_rebuild_fixes_it(build, compiler):
    cc, level = compiler.split()
    library = build.compile_library("libbox.so", OLD + AREA, "-g", cc=cc)
    app = build.compile_program("app", OLD + MAIN, library, "-g", level, cc=cc)
    build.compile_library("libbox.so", NEW + AREA, "-g", cc=cc)
    assert run_command(app).returncode == 1
    assert list_findings(audit_paths(app)) == []  # opt-in
    assert (
        "parameter 1 (b), member id of struct box" in list_details(audit_paths(app, **RULE))["area"]
    )
    assert "error interface-mismatch" in list_findings(audit_paths(app, profile="full"))

    build.compile_program("app", NEW + MAIN, library, "-g", level, cc=cc)
    assert run_command(app).returncode == 0
    report = audit_paths(app, **RULE)
    assert (list_findings(report), report.skipped) == ([], [])


@pytest.mark.parametrize(
    ("caller", "callee", "reason"),
    [("-g0", "-g", "the target has no debug data"), ("-g", "-g0", "no debug data for libbox.so")],
)
def test_a_side_without_debug_data_is_skipped_not_passed(build, caller, callee, reason):
    library = build.compile_library("libbox.so", NEW + AREA, callee)
    report = audit_paths(build.compile_program("app", OLD + MAIN, library, caller), **RULE)
    assert [(skip.rule, skip.reason) for skip in report.skipped] == [("interface-mismatch", reason)]


def test_line_tables_alone_describe_no_types(build):
    library = build.compile_library("libbox.so", OLD + AREA, "-g1")
    report = audit_paths(build.compile_program("app", OLD + MAIN, library, "-g"), **RULE)
    assert list_findings(report) == []
    assert "does not describe area" in report.skipped[0].reason


def test_a_copied_variable(build):
    library = build.compile_library("liblimit.so", "float limit = 1;", "-g")
    app = build.compile_program(
        "app", "extern int limit; int main(void) { return limit; }", library, "-g"
    )
    assert (
        list_details(audit_paths(app, **RULE))["limit"]
        == "its type is int in app, but float in liblimit.so"
    )


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("virtual int a(); virtual int b(); long n;", "member n of struct Mesh"),
        ("virtual int b(); virtual int a(); int n;", "virtual function a of struct Mesh"),
    ],
)
def test_cxx_members_and_virtual_tables(build, members, expected):
    layout = "namespace fem {{ struct Mesh {{ Mesh(); {} }}; }} using fem::Mesh;".format
    old = layout("virtual int a(); virtual int b(); int n;")
    body = "Mesh::Mesh() : n(1) {} int Mesh::a() { return 0; } int Mesh::b() { return n; }"
    flags = ("-g", "-femit-class-debug-always")
    library = build.compile_library("libmesh.so", old + body, *flags, lang="c++")
    main = "int main() { return (new Mesh)->a(); }"
    app = build.compile_program("app", old + main, library, *flags, lang="c++")
    assert list_findings(audit_paths(app, **RULE)) == []
    build.compile_library("libmesh.so", layout(members) + body, *flags, lang="c++")
    assert expected in list_details(audit_paths(app, **RULE))["fem::Mesh::Mesh()"]


def test_c_calling_fortran_with_the_wrong_integer_width(build):
    source = "subroutine total(n, x, s)\ninteger n\nreal(8) x(*)\ncharacter(*) s\nx(1) = n\nend"
    main = """void total_(int *, double *, char *, long);
        int main(void) { int n[] = {3, 1}; double x; total_(n, &x, "a", 1); return x != 3; }"""
    library = build.compile_library("libtotal.so", source, "-g", lang="f95")
    app = build.compile_program("app", main, library, "-g")
    report = audit_paths(app, **RULE)
    assert (run_command(app).returncode, list_findings(report), report.skipped) == (0, [], [])
    build.compile_library("libtotal.so", source, "-g", "-fdefault-integer-8", lang="f95")
    assert run_command(app).returncode == 1
    assert "parameter 1 (n) is int (4 bytes)" in list_details(audit_paths(app, **RULE))["total_"]


def test_constructor_with_a_cold_part_is_compared(build):
    """Its entry has no address, and only the name of its alias."""
    layout = "struct Mesh {{ Mesh(int); {} n; }};".format
    body = "extern int f(int); Mesh::Mesh(int i) : n(i) { if (f(i)) throw i; } "
    body += "__attribute__((noipa)) int f(int i) { return i; }"
    library = build.compile_library("libmesh.so", layout("int") + body, "-g", "-O2", lang="c++")
    main = "int main() { return Mesh(0).n; }"
    app = build.compile_program("app", layout("int") + main, library, "-g", lang="c++")
    assert list_findings(audit_paths(app, **RULE)) == []
    build.compile_library("libmesh.so", layout("long") + body, "-g", "-O2", lang="c++")
    assert "member n of struct Mesh" in list_details(audit_paths(app, **RULE))["Mesh::Mesh(int)"]
