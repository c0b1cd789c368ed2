"""Each exemption, beside a similar fault that it must not hide."""

import shutil

import pytest

from linkaudit.checks.interposition import origins
from tests.support.build import audit_paths, list_findings, list_problems, run_command

WORK = "int work(void); int main(void) { return work(); }"
ERROR, WARNING, INFO = (f"{level} symbol-interposed" for level in ("error", "warning", "info"))
LONG_BODY = "n += getpid();" * 9


def link_ahead(build, replacement, original, *flags, lang="c"):
    """A program that calls `work` in libwork.so, and links libfirst.so ahead of it."""
    first = build.compile_library("libfirst.so", replacement, *flags)
    return build.compile_program(
        "app", WORK, first, build.compile_library("libwork.so", original, *flags, lang=lang)
    )


def get_outcome(app):
    """Whether the program succeeds, and its findings."""
    return run_command(app).returncode == 0, list_findings(audit_paths(app))


def define_function(name, body):
    return f'int helper(void) __asm__("{name}"); int helper(void) {{ {body} }}'


@pytest.mark.parametrize(
    "name",
    [
        "__cxa_throw_bad_array_new_length",
        "__cxa_call_terminate",
        "_ZNSt3kit3runEv",
        "xfree",
        "caml_curry2_1",
    ],
)
def test_a_listed_name_is_reported_only_with_proof(build, name):
    original = define_function(name, "return !getpid();") + "int work(void) { return helper(); }"
    app = link_ahead(build, define_function(name, "return 0;"), original)
    assert get_outcome(app) == (True, [])
    build.compile_library("libfirst.so", define_function(name, "__builtin_trap();"))
    assert get_outcome(app) == (False, [ERROR])


def test_a_variable_named_xmalloc_is_an_error(build):
    original = "int xmalloc(void) { return 0; } int work(void) { return xmalloc(); }"
    assert get_outcome(link_ahead(build, "int xmalloc = 1;", original)) == (False, [ERROR])


@pytest.mark.parametrize(
    "source",
    [
        "int xfree(int n) { return n - 1; }",
        "__attribute__((weak)) int hook(int n) { return n - 1; }",
    ],
    ids=["override point", "weak default"],
)
def test_another_type_is_reported_despite_an_exemption(build, source):
    name = "xfree" if "xfree" in source else "hook"
    original = source + f"int work(void) {{ return {name}(1); }}"
    app = link_ahead(build, f"int {name}(int n) {{ return 0; }}", original, "-g")
    assert get_outcome(app) == (True, [])
    build.compile_library("libfirst.so", f"int {name}(int *p) {{ return *p; }}", "-g")
    assert get_outcome(app) == (False, [ERROR])


def test_an_exemption_over_the_work_budget_is_not_checked(build, monkeypatch):
    variables = "".join(f"int v{number};" for number in range(500))
    original = "int xfree(int n) { return 0; } int work(void) { return xfree(1); }"
    app = link_ahead(build, variables + "int xfree(int *p) { return *p; }", original, "-g")
    monkeypatch.setattr(origins, "MAX_STEPS", 100)
    report = audit_paths(app)
    assert (list_findings(report), [entry.rule for entry in report.skipped]) == (
        [],
        ["symbol-interposed"],
    )


def test_a_constant_is_reported_only_if_its_value_differs(build):
    constant = 'const char kName[] = "{}";'.format
    original = constant("tracing") + "const char *name = kName; int work() { return *name - 't'; }"
    app = link_ahead(build, constant("tracing"), original)
    assert get_outcome(app) == (True, [INFO])
    build.compile_library("libfirst.so", constant("logging"))
    assert get_outcome(app) == (False, [WARNING])


def test_a_c_variable_with_a_trailing_underscore_is_no_common_block(build):
    app = link_ahead(build, "int count_ = 1;", "int count_; int work(void) { return count_; }")
    assert get_outcome(app) == (False, [WARNING])


def test_c_may_declare_a_fortran_common_block(build):
    original = "integer function work() bind(c)\ncommon /count/ n\nwork = n - 1\nend\n"
    assert get_outcome(link_ahead(build, "int count_ = 1;", original, lang="f95")) == (True, [])


def test_a_shorter_array_is_an_error_unless_it_is_null_terminated(build):
    original = """char *options[] = {"a", "b", 0};
    int work(void) { char **p = options; while (*p) p++; return p - options > 2; }"""
    app = link_ahead(build, 'char *options[] = {"c", 0};', original)
    assert get_outcome(app) == (True, [WARNING])
    build.compile_library("libfirst.so", 'char *options[] = {"c", "d"}, *rest[] = {"e", 0};')
    assert get_outcome(app) == (False, [ERROR])


def test_equal_tables_are_one_source(build):
    table = "long table[] = {{8, 8, {}}};".format
    app = link_ahead(build, table(3), table(3) + "int work(void) { return table[2] - 3; }")
    assert get_outcome(app) == (True, [INFO])
    build.compile_library("libfirst.so", table(4))
    assert get_outcome(app) == (False, [WARNING])


def test_thread_local_offsets_are_assigned_by_the_linker(build):
    source = """static __thread int padding[{}] = {{1}}, calls;
    int *get_padding{}() {{ return padding; }}
    int helper(int n) {{ {} return n + padding[0] + calls++ + {}; }}""".format
    original = source(1, 1, LONG_BODY, 3) + "int work(void) { return !helper(0); }"
    app = link_ahead(build, source(900, 2, LONG_BODY, 3), original, "-O2", "-mtls-dialect=gnu")
    assert get_outcome(app) == (True, [INFO])
    build.compile_library("libfirst.so", source(900, 2, LONG_BODY, 4), "-O2", "-mtls-dialect=gnu")
    assert list_findings(audit_paths(app)) == [WARNING]


def test_one_source_compiled_with_other_options(build):
    source = 'int helper(int n) {{ while (n--) puts("{}"); return 0; }}'.format
    original = source("the matrix is singular") + "int work(void) { return helper(1); }"
    app = link_ahead(build, "", original)
    build.compile_library("libfirst.so", source("the matrix is singular"), "-O2")
    assert list_findings(audit_paths(app)) == [INFO]
    build.compile_library("libfirst.so", source("cannot open the mesh"), "-O2")
    assert list_findings(audit_paths(app)) == [WARNING]


def test_a_stub_of_a_copied_routine_is_reported(build):
    routines = "int dlaran_(int n) {{ {} }} int dlarnd_(void) {{ return 0; }}".format
    original = routines(LONG_BODY + "return !n;") + "int work(void) { return dlaran_(0); }"
    app = link_ahead(build, routines("n += getppid();" * 7 + "return !n;"), original)
    assert get_outcome(app) == (True, [INFO])
    build.compile_library("libfirst.so", routines("return 1;"), "-O2")
    assert get_outcome(app) == (False, [WARNING])


def test_a_stub_of_a_weak_profiling_name_is_reported(build):
    real = build.compile_library(
        "libreal.so",
        f"int PX_Size(int n) {{ {LONG_BODY} return 4; }}"
        'int X_Size(int) __attribute__((weak, alias("PX_Size")));',
    )
    user = build.compile_library("libwork.so", "int work(void) { return X_Size(0) - 4; }", real)
    stub = build.compile_library("libstub.so", "int X_Size(void) { return 1; }")
    assert get_outcome(build.compile_program("app", WORK, stub, user)) == (False, [WARNING])


@pytest.mark.parametrize(("name", "expected"), [("gettid", INFO), ("getpid", WARNING)])
def test_a_portable_version_of_a_recent_glibc_function(build, name, expected):
    user = build.compile_library("libwork.so", f"int work(void) {{ return !{name}(); }}")
    app = build.compile_program("app", WORK + f"int {name}(void) {{ return syscall(186); }}", user)
    assert list_findings(audit_paths(app)) == [expected]


def test_only_a_maths_library_may_replace_round(build):
    source = "double round(double); volatile double x = 3e9; int work() { return round(x) != x; }"
    user = build.compile_library("libwork.so", source, "-lm", "-fno-builtin")
    first = build.compile_library("libfirst.so", "double round(double x) { return (int)(x + .5); }")
    app = build.compile_program("app", WORK, first, user)
    assert get_outcome(app) == (False, [WARNING])
    build.compile_library(
        "libfirst.so", "int isopenlibm; double round(double x) { return (long)(x + .5); }"
    )
    assert get_outcome(app) == (True, [INFO])


ALLOCATOR = """static char heap[1 << 20], *top = heap;
void *malloc(long n) { return (top += (n + 127) & -64) - ((n + 63) & -64); }
void free(char *p) { if (p && (p < heap || p > top)) abort(); }
void *calloc(long a, long b) { return malloc(a * b); }
void *realloc(void *p, long n) { return p ? __builtin_memcpy(malloc(n), p, n) : malloc(n); }"""
ALIGNED_CALL = "int work(void) { void *p; posix_memalign(&p, 16, 16); free(p); return 0; }"


def test_an_allocator_without_an_aligned_function_that_is_called(build):
    app = link_ahead(build, ALLOCATOR, ALIGNED_CALL, "-fno-builtin")
    report = audit_paths(app)
    assert (run_command(app).returncode, list_problems(report)) == (-6, [ERROR])
    assert report.findings[0].symbols == ("posix_memalign",)
    aligned = "int posix_memalign(void **p, long a, long n) { return !(*p = malloc(n)); }"
    build.compile_library("libfirst.so", ALLOCATOR + aligned, "-fno-builtin")
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_an_allocator_needs_no_function_that_nothing_calls(build):
    user = build.compile_library(
        "libwork.so", "int work(void) { free(malloc(1)); return 0; }", "-lstdc++"
    )
    app = build.compile_program("app", WORK + ALLOCATOR, user, "-fno-builtin")
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


@pytest.mark.parametrize(
    ("prefix", "extra_names", "expected"),
    [
        ("ZSTD_", [], "libzstd"),
        ("_ZN3tsl3fn", ["inflate", "inflateEnd"], "the code of tsl::*"),
    ],
)
def test_an_embedded_library_is_named_after_the_shared_symbols(
    build, prefix, extra_names, expected
):
    names = [f"{prefix}{letter}Ev" for letter in "abcdefghijkl"] + extra_names
    source = "".join(f"int {name}(void) {{ return NUMBER; }}" for name in names)
    first = build.compile_library("libblosc.so.1", source.replace("NUMBER", "1"))
    calls = f"int work(void) {{ return {names[0]}(); }} int other, another;"
    second = build.compile_library("libzstd.so.1", source.replace("NUMBER", "0") + calls)
    (finding,) = audit_paths(build.compile_program("app", WORK, first, second)).findings
    assert f"both hold {expected}," in finding.message


def test_a_late_definer_interposes_through_its_version(build):
    """Only the first three definers of a name are paired with every later one."""
    libraries = [
        build.compile_library(
            f"lib{version.lower()}{index}.so",
            f"int helper(void) {{ return {index}; }} int use{index}(void) {{ return helper(); }}",
            versions=f"{version} {{ *; }};",
        )
        for index, version in enumerate("ABCDEE")
    ]
    app = build.compile_program("app", "int main(void) { return use5() != 5; }", *libraries)
    assert get_outcome(app) == (False, [WARNING])


def test_two_distant_versions_are_info(build):
    def create_chain(release):
        library = build.compile_library(f"libkit.so.{release}", f"int kit{release};")
        return build.compile_library(f"libuser{release}.so", "", library)

    app = build.compile_program("app", "int main(void) {}", create_chain(1), create_chain(2))
    assert get_outcome(app) == (True, ["info library-duplicated"])


def test_a_portable_function_must_be_more_than_a_stub(build):
    user = build.compile_library(
        "libwork.so", 'int work(void) { return !strsep(&(char *){"a"}, ","); }'
    )
    portable = "char *strsep(char **text, char *set) { return *text + strspn(*text, set); }"
    app = build.compile_program("app", WORK + portable, user)
    assert get_outcome(app) == (True, [INFO])
    build.compile_program("app", WORK + "char *strsep() { return 0; }", user)
    assert get_outcome(app) == (False, [WARNING])


@pytest.mark.parametrize(("signal_number", "expected"), [(10, INFO), (12, WARNING)])
def test_one_object_linked_into_a_program_and_a_library(build, signal_number, expected):
    """The linker makes the program's accesses through the GOT direct."""
    source = f"""int helper(int n) {{{{ {LONG_BODY} return n; }}}}
    void helper_arm(void) {{{{ signal({{}}, helper_arm); }}}}
    int helper_twice(int n) {{{{ return helper(2 * n); }}}}""".format
    flags = ("-O2", "-fPIC", "-fno-plt")
    calls = "int work(void) { helper_arm(); return !helper_twice(1); }"
    library = build.compile_library("libwork.so", source(10) + calls, *flags)
    app = build.compile_program("app", source(signal_number) + WORK, library, *flags)
    assert list_findings(audit_paths(app))[0] == expected


REGISTRY = """int registered_count;
__attribute__((constructor)) static void register_option(void) { if (registered_count++) abort(); }
int helper(int n) { BODY return n; }""".replace("BODY", LONG_BODY)


def test_equal_copies_whose_constructors_share_a_variable(build):
    original = REGISTRY + "int work(void) { return !helper(0); }"
    app = link_ahead(build, REGISTRY, original)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (-6, [WARNING])
    build.compile_library(
        "libwork.so", "int work(void) { return !helper(0); }", build.dir / "libfirst.so"
    )
    assert get_outcome(app) == (True, [])


def test_a_scalar_may_be_set_by_both_constructors(build):
    source = REGISTRY.replace("if (registered_count++) abort();", "registered_count = getpid();")
    app = link_ahead(build, source, source + "int work(void) { return !helper(0); }")
    assert get_outcome(app) == (True, [INFO])


def test_copies_of_a_library_under_several_names_are_one_finding(build):
    dependency = build.compile_library(
        "libwork.so", "int helper() { return 0; } int work() { return helper(); }"
    )
    library = build.compile_library("libfirst.so.1", "int helper(void) { return 1; }", dependency)
    shutil.copy(library, build.dir / "libfirst.so.1.2")
    (finding,) = audit_paths(build.dir).findings
    assert finding.targets == [str(library), f"{library}.2"]


@pytest.mark.parametrize(("name", "expected"), [("dict_log", INFO), ("log_line", WARNING)])
def test_a_program_may_override_part_of_an_api_that_it_uses(build, name, expected):
    api = "".join(f"int dict_get{n}(void) {{ return {name}(0); }}" for n in range(8))
    library = build.compile_library("libdict.so", f"int {name}(int n) {{ return n; }}" + api, "-g")
    main = f"int main(void) {{ return {' + '.join(f'dict_get{n}()' for n in range(8))}; }}"
    app = build.compile_program(
        "app", f"int {name}(int n) {{ return !getpid(); }}" + main, library, "-g"
    )
    assert get_outcome(app) == (True, [expected])
    build.compile_program("app", f"int {name}(int *p) {{ return *p; }}" + main, library, "-g")
    assert get_outcome(app) == (False, [ERROR])


@pytest.mark.parametrize(
    ("name", "statement_count", "expected"),
    [("parse_geometry", 31, INFO), ("parse_geometry", 15, WARNING), ("parse", 31, WARNING)],
)
def test_a_long_name_and_a_similar_size_show_one_source(build, name, statement_count, expected):
    def define_parser(count):
        return f"int {name}(int n) {{ {'n ^= n * n >> 3;' * count} return n; }}"

    original = define_parser(30) + f"int work(void) {{ return {name}(0); }}"
    assert list_findings(
        audit_paths(link_ahead(build, define_parser(statement_count), original))
    ) == [expected]


@pytest.mark.parametrize(
    ("body", "versions", "expected"),
    [
        ("return 0;", "V1 { *; };", INFO),
        ("return !getpid();", "V1 { *; };", WARNING),
        ("return 0;", None, WARNING),
    ],
)
def test_an_empty_versioned_function_is_a_hook(build, body, versions, expected):
    """As multipathd supplies `should_exit` to its libraries."""
    source = f"int hook(int n) {{ {body} }} int work(void) {{ return hook(1); }}"
    flags = ("-g", "-O2")
    library = build.compile_library("libwork.so", source, *flags, versions=versions)
    app = build.compile_program("app", WORK + "int hook(int n) { return !getuid() < 0; }", library)
    assert get_outcome(app) == (True, [expected])
    build.compile_program("app", WORK + "int hook(int *p) { return *p; }", library, *flags)
    assert get_outcome(app) == (False, [ERROR])


@pytest.mark.parametrize(("text", "expected"), [("a", INFO), ("b", WARNING)])
def test_only_the_loaded_bytes_of_a_short_constant_are_compared(build, text, expected):
    def define_helper(constant):
        return f"""__asm__(".section .rodata; constant: .asciz \\"{constant}\\"; .text");
        int helper(int n) {{
            {LONG_BODY} __asm__("movzwl constant(%%rip), %0" : "=r"(n)); return n != 0x615f;
        }}"""

    original = define_helper("_afirst") + "int work(void) { return helper(0); }"
    app = link_ahead(build, define_helper(f"_{text}other"), original)
    assert get_outcome(app) == (expected == INFO, [expected])


@pytest.mark.parametrize(
    ("calls", "expected"),
    [("getpid() + getuid() + getgid()", INFO), ("getpid() + nice(0)", WARNING)],
)
def test_three_common_callees_and_a_similar_size_show_one_source(build, calls, expected):
    def define_helper(calls, count):
        return f"int helper(int n) {{ {'n ^= n * n >> 3;' * count} return {calls} < 0; }}"

    original = define_helper("getpid() + getuid() + getgid()", 9)
    app = link_ahead(build, define_helper(calls, 8), original + "int work() { return helper(0); }")
    assert get_outcome(app) == (True, [expected])


@pytest.mark.parametrize(("name", "expected"), [("wcsdup", INFO), ("basename", WARNING)])
def test_a_librarys_fallback_for_a_reserved_name_may_be_replaced_by_glibc(build, name, expected):
    source = f"""long {name}(long n) {{ {LONG_BODY} return n; }}
    int work(void) {{ static int text[2] = {{97}}; return !{name}((long)text); }}"""
    library = build.compile_library("libwork.so", source, "-fno-builtin")
    app = build.compile_program("app", WORK, "-Wl,--no-as-needed", "-lc", library)
    assert list_findings(audit_paths(app)) == [expected]


def test_a_program_that_replaces_a_string_function_of_glibc_is_reported(build):
    source = """#include <string.h>
    int work(void) { char text[] = "a b"; return strtok(text, " ") != text; }"""
    library = build.compile_library("libwork.so", source)
    replacement = f"long strtok(long n) {{ {LONG_BODY} return 0; }}\n"
    app = build.compile_program("app", replacement + WORK, "-fno-builtin", library)
    assert run_command(app).returncode != 0
    assert list_findings(audit_paths(app)) == [WARNING]


@pytest.mark.parametrize(
    ("looked_up", "logged", "expected"),
    [("get_mapper", '"text"', INFO), ("other", '"text"', WARNING), ("other", "__func__", WARNING)],
)
def test_a_plugin_may_define_the_name_that_its_host_looks_up(build, looked_up, logged, expected):
    """As XRootD's libXrdUtils, which has a default for its plugins' entry point."""
    source = f"""int get_mapper(void) {{ return puts({logged}); }}
    int load(void *handle) {{ return dlsym(handle, "{looked_up}") || get_mapper(); }}"""
    host = build.compile_library("libhost.so", source)
    plugin = build.compile_library("libplugin.so", "int get_mapper() { return load(0); }", host)
    assert list_findings(audit_paths(plugin)) == [expected]


@pytest.mark.parametrize(("is_allocator", "problems"), [(True, []), (False, [WARNING])])
def test_only_a_complete_allocator_may_replace_munmap(build, is_allocator, problems):
    """As tcmalloc does."""
    allocator = """void *malloc(unsigned long n) { return 0; } void free(void *p) {}
    void *calloc(unsigned long n, unsigned long m) { return 0; }
    void *realloc(void *p, unsigned long n) { return 0; }"""
    source = allocator * is_allocator + "int munmap(void *p, long n) { return syscall(11, p, n); }"
    app = link_ahead(build, source, "int work(void) { return !munmap(0, 0); }")
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, problems)


def test_a_static_libstdcxx_is_harmless_only_behind_the_shared_one(build):
    """As in each of FreeFEM's plugins."""
    source = """#include <sstream>
    extern "C" int work() { std::ostringstream text; text << 1.5; return text.str() != "1.5"; }"""
    library = build.compile_library("libwork.so", source, "-static-libstdc++", lang="c++")
    app = build.compile_program("app", WORK, "-lstdc++", library)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])
    build.compile_program("app", WORK, library, "-lstdc++")
    assert list_problems(audit_paths(app)) == ["warning library-embedded"]


@pytest.mark.parametrize(
    ("value", "status", "problems"), [(0, 0, []), (1, 1, ["error library-duplicated"])]
)
def test_two_files_with_one_soname_conflict_only_if_they_differ(build, value, status, problems):
    source = "int get_value(void) { return %d; }"
    first = build.compile_library("libvalue.so.1", source % value)
    second = build.compile_library("libcopy.so", source % 0)
    library = build.compile_library(
        "libwork.so", "int get_value(); int work() { return get_value(); }", second
    )
    app = build.compile_program("app", WORK, "-Wl,--no-as-needed", first, library)
    second.write_bytes(build.compile_library("other/libvalue.so.1", source % 0).read_bytes())
    assert run_command(app).returncode == status
    assert list_problems(audit_paths(app)) == problems
