import pytest

from tests.support.build import audit_paths, list_findings, run_command

HEAD = "#include <list>\n#include <map>\n#include <string>\nusing namespace std;\n"
# A declaration, its definition and a use.
FORMS = {
    "parameter": ("int f(const string &);", "int f(const string &) { return 0; }", 'f("a")'),
    "tagged result": ("string f();", "string f() { return {}; }", "f().size()"),
    "tagged variable": ("extern string v;", "string v;", "v.size()"),
    "wide": ("int f(wstring);", "int f(wstring) { return 0; }", 'f(L"a")'),
    "back-references": (
        "namespace n { struct A { A(list<string>, map<string, A *>, string); int x = 0; }; }",
        "n::A::A(list<string>, map<string, A *>, string) {}",
        'n::A({}, {}, "").x',
    ),
    "operator": (
        "struct A {}; int operator+(A, string);",
        "int operator+(A, string) { return 0; }",
        'A() + string("")',
    ),
}


def compile_library(build, form, abi):
    source = HEAD + "".join(FORMS[form][:2])
    return build.compile_library(
        "libtext.so", source, f"-D_GLIBCXX_USE_CXX11_ABI={abi}", lang="c++"
    )


@pytest.mark.parametrize(
    ("form", "abi"),
    [
        *((form, n % 2) for n, form in enumerate(FORMS)),
        ("tagged result", 0),
        ("tagged variable", 1),
    ],
)
def test_the_side_with_the_old_abi_is_named(build, form, abi):
    declaration, _, use = FORMS[form]
    source = f"{HEAD}{declaration} int main() {{ return {use}; }}"
    flag = f"-D_GLIBCXX_USE_CXX11_ABI={abi}"
    app = build.compile_program("app", source, flag, compile_library(build, form, abi), lang="c++")
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []

    compile_library(build, form, 1 - abi)
    assert "undefined symbol: " in run_command(app).stderr
    report = audit_paths(app)
    assert list_findings(report) == ["error cxx-dual-abi"]
    old = "libtext.so" if abi else "app"
    assert report.findings[0].fix.startswith(f"rebuild {old} with -D_GLIBCXX_USE_CXX11_ABI=1")


def test_another_overload_is_not_an_abi_mismatch(build):
    source = HEAD + 'int f(const string &); int main() { return f(""); }'
    app = build.compile_program("app", source, compile_library(build, "parameter", 1), lang="c++")
    compile_library(build, "wide", 0)
    assert list_findings(audit_paths(app)) == ["error missing-symbol"]
