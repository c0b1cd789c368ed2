import pytest

from tests.support.build import audit_paths, list_findings, run_command

EXPORT = '__attribute__((visibility("default")))'
DECLARATIONS = {
    "member": "struct %s Settings { static inline int level = 0; };\n#define LEVEL Settings::level",
    "thread-local": "struct %s Settings { static inline thread_local int level = 1; };\n"
    "#define LEVEL Settings::level",
    "template": "template <class T> struct %s Settings { static T level; };\n"
    "template <class T> T Settings<T>::level;\n#define LEVEL Settings<int>::level",
    "function": "%s inline int &get_level() { static int level; return level; }\n"
    "#define LEVEL get_level()",
}
WRITER = f'\nextern "C" {EXPORT} void set_level(int level) {{ LEVEL = level; }}'
READER = f'\nextern "C" {EXPORT} int read_level() {{ return LEVEL; }}'
MAIN_SOURCE = "int main(void) { set_level(3); return read_level() != 3; }"
EXPECTED = ["warning variable-duplicated"]


def build_program(build, header, *reader_flags, cc="g++", versions=None):
    options = {"lang": "c++", "cc": cc}
    writer = build.compile_library("libwriter.so", header + WRITER, "-std=c++17", **options)
    reader = build.compile_library(
        "libreader.so", header + READER, "-std=c++17", *reader_flags, versions=versions, **options
    )
    return build.compile_program("app", MAIN_SOURCE, writer, reader)


def run_and_audit(program):
    return run_command(program).returncode, list_findings(audit_paths(program))


@pytest.mark.parametrize("declaration", DECLARATIONS)
@pytest.mark.parametrize("compiler", ["g++", "clang-14"])
def test_hidden_visibility_duplicates_a_variable(build, declaration, compiler):
    for attribute, expected in (("", (1, EXPECTED)), (EXPORT, (0, []))):
        header = DECLARATIONS[declaration] % attribute
        program = build_program(build, header, "-fvisibility=hidden", cc=compiler)
        assert run_and_audit(program) == expected


def test_version_script_duplicates_a_variable(build):
    header = DECLARATIONS["member"] % ""
    for exported, expected in (("", (1, EXPECTED)), ("_ZN8Settings5levelE;", (0, []))):
        versions = f"{{ global: read_level; {exported} local: *; }};"
        assert run_and_audit(build_program(build, header, versions=versions)) == expected


def test_program_does_not_export_its_copy_to_a_plugin(build):
    header = DECLARATIONS["member"] % ""
    plugin = build.compile_library("plugin.so", header + READER, lang="c++")
    source = f"""{header}
    #include <dlfcn.h>
    int main() {{
        LEVEL = 3;
        return ((int (*)())dlsym(dlopen("{plugin}", RTLD_NOW), "read_level"))() != 3;
    }}"""
    for flags, expected in (((), (1, EXPECTED)), (("-rdynamic",), (0, []))):
        program = build.compile_program("app", source, *flags, lang="c++")
        findings = list_findings(audit_paths(program, dlopen=[plugin]))
        assert (run_command(program).returncode, findings) == expected


def test_constant_is_not_reported(build):
    header = "struct Limits { static inline const int table[2] = {3, 3}; };\n"
    body = 'extern "C" %s int %s(int index) { return Limits::table[index & 1]; }'
    libraries = [
        build.compile_library(f"lib{name}.so", header + body % (EXPORT, name), flag, lang="c++")
        for name, flag in (("set_level", "-O0"), ("read_level", "-fvisibility=hidden"))
    ]
    assert run_and_audit(build.compile_program("app", MAIN_SOURCE, *libraries)) == (0, [])


def test_embedded_library_is_info(build):
    functions = "".join(f"__attribute__((used)) inline void run_{n}() {{}}" for n in range(40))
    header = f"namespace vendor {{ inline int level; {functions} }}\n#define LEVEL vendor::level"
    program = build_program(build, header, "-fvisibility=hidden")
    assert list_findings(audit_paths(program)) == ["info variable-duplicated"]


def test_copies_of_a_library_under_several_names_are_one_finding(build):
    header = DECLARATIONS["member"] % ""
    exporter = build.compile_library("libset.so", header + WRITER, lang="c++")
    holder = build.compile_library(
        "libread.so.1", header + READER, exporter, "-fvisibility=hidden", lang="c++"
    )
    copy = holder.with_name("libread.so")
    copy.write_bytes(holder.read_bytes())
    (finding,) = audit_paths(build.dir).findings
    assert (finding.rule, finding.targets) == ("variable-duplicated", [str(copy), str(holder)])


def test_one_hidden_copy_is_one_finding_for_all_exporters(build):
    header = DECLARATIONS["member"] % ""
    holder = build.compile_library("libread.so", header + READER, "-fvisibility=hidden", lang="c++")
    plugins = [
        build.compile_library(name, header + WRITER, holder, lang="c++")
        for name in ("libone.so", "libtwo.so")
    ]
    (finding,) = audit_paths(*plugins).findings
    assert finding.targets == list(map(str, plugins))
    assert "that libone.so (or libtwo.so) exports" in finding.message


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("namespace boost::python::detail", []),
        ("namespace boost::exception_detail", []),
        ("struct QMetaTypeIdQObject", []),
        ("namespace boost::serialization", EXPECTED),
    ],
)
def test_caches_of_listed_libraries_are_not_reported(build, scope, expected):
    keyword, name = scope.split()
    specifier = "static" if keyword == "struct" else "inline"
    header = f"{scope} {{ {specifier} int &get() {{ static int cache; return cache; }} }};"
    program = build_program(build, f"{header}\n#define LEVEL {name}::get()", "-fvisibility=hidden")
    assert list_findings(audit_paths(program)) == expected
