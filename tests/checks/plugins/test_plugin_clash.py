import pytest

from tests.support.build import audit_paths, list_findings, list_problems
from tests.support.plugins import compile_extension, run_python

OLD, NEW = "int old(void) { return 0; }", "int fresh(void) { return 0; }"


def create_packages(build, name, *, versions=(None, None)):
    one = build.compile_library("site-packages/one/libs/libsolve.so.1", OLD, versions=versions[0])
    two = build.compile_library(f"site-packages/two/libs/{name}", OLD + NEW, versions=versions[1])
    return compile_extension(build, "one/first", "old()", one), compile_extension(
        build, "two/second", "fresh()", two
    )


def test_one_import_order_fails(build):
    first, second = create_packages(build, "libsolve.so.1")
    assert run_python(build, "import two.second, one.first").returncode == 0
    assert "undefined symbol: fresh" in run_python(build, "import one.first, two.second").stderr
    for paths in ([build.dir], [first, second], [second]):
        finding = audit_paths(*paths).findings[0]
        assert (finding.rule, finding.severity) == ("plugin-clash", "error")
        assert (finding.targets, finding.symbols) == ([str(second)], ("fresh",))

    create_packages(build, "libsolve-2a.so.1")
    assert run_python(build, "import one.first, two.second").returncode == 0
    assert list_findings(audit_paths(build.dir)) == []


@pytest.mark.parametrize(
    ("versions", "expected"), [(None, ["warning plugin-clash"]), ("V { *; };", [])]
)
def test_copies_that_differ_but_lack_nothing(build, versions, expected):
    for name, more in (("one", ""), ("two", NEW)):
        library = build.compile_library(
            f"site-packages/{name}/libsolve.so.1", OLD + more, versions=versions
        )
        compile_extension(build, f"{name}/ext", "old()", library)
    assert list_problems(audit_paths(build.dir)) == expected


def test_an_import_order_is_advised_only_if_one_works(build):
    _, second = create_packages(build, "libsolve.so.1")
    assert audit_paths(second).findings[0].fix.endswith(f"import {second.name} first")
    build.compile_library("site-packages/two/libs/libsolve.so.1", NEW)
    assert run_python(build, "import two.second, one.first").returncode != 0
    assert "import" not in audit_paths(second).findings[0].fix
