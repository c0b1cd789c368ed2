"""Results for pairs of library builds, against libabigail's on the same pairs."""

import pytest

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_tool

RULE = {"tags": ["interface-mismatch"]}
ABI_CHANGE = 4  # a bit of abidiff's exit status
TAKES = "; int f(struct s *p)"

# Old interface, new interface, and what the finding must say.
BREAKING = {
    "wider": ("int f(int n)", "int f(long n)", "parameter 1 (n) is int (4 bytes) in app, but long"),
    "float": ("int f(int a, int x)", "int f(int a, double x)", "parameter 2 (x) is int in app"),
    "added": ("int f(int a)", "int f(int a, int b)", "parameter 2 (b) is absent in app, but int"),
    "removed": ("int f(int a, int b)", "int f(int a)", "parameter 2 is int in app, but absent"),
    "first": ("int f(void)", "int f(int a)", "parameter 1 (a) is absent"),
    "result": ("float f(void)", "double f(void)", "the return value is float (4 bytes)"),
    "no-result": ("int f(void)", "void f(void)", "the return value is int in app, but void"),
    "pointee": ("int f(int *n)", "int f(long *n)", "parameter 1 (n) is int * in app, but long"),
    "typedef": ("typedef int i; int f(i n)", "typedef long i; int f(i n)", "parameter 1 (n)"),
    "inserted": (
        "struct s { int a, c; }" + TAKES,
        "struct s { int a, b, c; }" + TAKES,
        "member b of struct s is absent in app, but int at offset 4",
    ),
    "appended": ("struct s { int a; }" + TAKES, "struct s { int a, z; }" + TAKES, "member z"),
    "dropped": ("struct s { int a, z; }" + TAKES, "struct s { int a; }" + TAKES, "member z"),
    "swapped": (
        "struct s { int a, b; }" + TAKES,
        "struct s { int b, a; }" + TAKES,
        "member a of struct s is int at offset 0 in app, but int at offset 4",
    ),
    "retyped": ("struct s { int a; }" + TAKES, "struct s { float a; }" + TAKES, "member a"),
    "array": ("struct s { char n[8]; }" + TAKES, "struct s { char n[9]; }" + TAKES, "char [9]"),
    "bits": ("struct s { int a:3, b:2; }" + TAKES, "struct s { int a:4, b:2; }" + TAKES, "int:4"),
    "deep": (
        "struct t { int x; }; struct s { struct s *next; struct t *t; }" + TAKES,
        "struct t { long x; }; struct s { struct s *next; struct t *t; }" + TAKES,
        "parameter 1 (p), member x of struct t",
    ),
    "anonymous": (
        "typedef struct { union { int i; }; } s; int f(s *p)",
        "typedef struct { union { long i; }; } s; int f(s *p)",
        "member i",
    ),
    "enum": (
        "enum e { A, B }; int f(enum e v)",
        "enum e { A, N, B }; int f(enum e v)",
        "enumerator B of enum e is 1 in app, but 2",
    ),
    "callback": (
        "int f(int (*g)(int))",
        "int f(int (*g)(long))",
        "parameter 1 (g), its parameter 1",
    ),
}
HARMLESS = {
    "same": ("struct s { struct s *next; int a:3; }" + TAKES,) * 2,
    "parameter-renamed": ("int f(int a)", "int f(int b)"),
    "member-renamed": ("struct s { int a; }" + TAKES, "struct s { int b; }" + TAKES),
    "typedef": ("int f(int n)", "typedef int count; int f(count n)"),
    "const": ("int f(int n)", "int f(const int n)"),
    "enumerator": ("enum e { A }; int f(enum e v)", "enum e { A, B }; int f(enum e v)"),
    "opaque": ("struct s" + TAKES, "struct s { int secret; }" + TAKES),
    "union": (
        "union u { long a; }; int f(union u *p)",
        "union u { long a; int b; }; int f(union u *p)",
    ),
    "variadic": ("int f(int n, ...)",) * 2,
}
# libabigail reports these, though the ABI is unchanged.
TOLERATED = {
    "unsigned": ("int f(int n)", "int f(unsigned n)"),
    "long-long": ("int f(long n)", "int f(long long n)"),
    "unwanted-result": ("void f(void)", "int f(void)"),
    "reserved": (
        "struct s { int a, reserved[3]; }" + TAKES,
        "struct s { int a, b, reserved[2]; }" + TAKES,
    ),
}


def compare_interfaces(build, old, new, *, caller=("-g",), library=("-g",)):
    """The findings on a program built for one interface and given another, and abidiff's result."""
    before = build.compile_library("old/libf.so", old + " {}", "-g")
    after = build.compile_library("new/libf.so", new + " {}", *library)
    last = old[old.index(" f(") + 3 : -1]
    arguments = ["0" for part in last.split(", ") if part not in ("void", "...")]
    source = f"{old}; int main(void) {{ f({', '.join(arguments)}); }}"
    app = build.compile_program("app", source, before, *caller, rpath=False)
    report = audit_paths(app, env={"LD_LIBRARY_PATH": after.parent}, **RULE)
    assert not report.skipped
    return report, bool(run_command(require_tool("abidiff"), before, after).returncode & ABI_CHANGE)


@pytest.mark.parametrize(("old", "new", "expected_text"), BREAKING.values(), ids=BREAKING)
def test_a_breaking_change_is_named_and_libabigail_agrees(build, old, new, expected_text):
    report, changed = compare_interfaces(build, old, new)
    assert (list_findings(report), changed) == (["error interface-mismatch"], True)
    assert expected_text in dict(report.findings[0].details)["f"]


@pytest.mark.parametrize(("old", "new"), HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_change_passes_and_libabigail_agrees(build, old, new):
    report, changed = compare_interfaces(build, old, new)
    assert (list_findings(report), changed) == ([], False)


@pytest.mark.parametrize(("old", "new"), TOLERATED.values(), ids=TOLERATED)
def test_where_libabigail_is_stricter(build, old, new):
    report, changed = compare_interfaces(build, old, new)
    assert (list_findings(report), changed) == ([], True)


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("union { long count; int halves[2]; }; int *type;", []),
        ("union { long full; struct { int count; short overflow, flags; }; }; int *type;", []),
        ("union { long count; int parts[4]; }; int *type;", ["error interface-mismatch"]),
        ("union { double count; int halves[2]; }; int *type;", ["error interface-mismatch"]),
    ],
)
def test_member_that_becomes_an_anonymous_union(build, members, expected, is_reversed):
    """The first two are PyObject in Python 3.12 and 3.14, which keep the stable ABI."""
    pair = [f"struct s {{ {text} }}{TAKES}" for text in ("long count; int *type;", members)]
    report, _ = compare_interfaces(build, *pair[:: -1 if is_reversed else 1])
    assert list_findings(report) == expected


@pytest.mark.parametrize(
    ("private_type", "template"),
    [
        ("union lock", "union lock {{ struct {{ {} }} __data; char __size[8]; }}"),
        ("struct _IO_FILE", "struct _IO_FILE {{ int _flags; {} }}"),
    ],
)
def test_only_the_size_of_a_private_glibc_type_is_compared(build, private_type, template):
    old, reordered, larger = (
        f"{template.format(members)}; int f({private_type} *p)"
        for members in ("int a, b;", "int b, a;", "int a, b, c;")
    )
    assert list_findings(compare_interfaces(build, old, reordered)[0]) == []
    assert list_findings(compare_interfaces(build, old, larger)[0]) == ["error interface-mismatch"]


@pytest.mark.parametrize("version", [2, 4])
def test_versions_of_dwarf_describe_one_layout_alike(build, version):
    both = "struct s { char c; int a:3, b:9; long l:40; double d[2][3]; }" + TAKES
    report, _ = compare_interfaces(
        build, both, both, caller=[f"-gdwarf-{version}"], library=["-gdwarf-5"]
    )
    assert list_findings(report) == []
