import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import REPOSITORY, require_package_file

LIB = "/usr/lib/x86_64-linux-gnu"
HIDDEN = "-fvisibility=hidden"
SEARCHER = """#include <regex.h>
int search(void) { regex_t r;
  return regcomp(&r, "^a+$", REG_EXTENDED) || regexec(&r, "aa", 0, 0, 0); }"""
SEARCH = "int search(void); int main(void) { return search(); }"
OWN_HELPER = "int helper(void) { return 0; } int work(void) { return helper(); }"
WORK = "int work(void); int main(void) { return work(); }"


def test_a_programs_regcomp_interposes_a_librarys_call(build):
    library = build.compile_library("libsearch.so", SEARCHER)
    source = SEARCH + "int regcomp(char *pattern) { return 1; }"
    app = build.compile_program("app", source, library)
    assert run_command(app).returncode == 1
    (finding,) = audit_paths(app).findings
    assert (finding.severity, finding.symbols) == ("error", ("regcomp",))
    assert finding.objects[0] == str(library)
    build.compile_program("app", source, library, HIDDEN)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_oniguruma_ahead_of_libc_breaks_libslurm(build):
    onig = require_package_file(f"{LIB}/libonig.so", "libonig-dev")
    slurm = require_package_file(f"{LIB}/libslurm.so", "libslurm-dev")
    env = {"SLURM_CONF": REPOSITORY / "samples/dakota/slurm.conf"}
    source = "void slurm_init(char *); int main(void) { slurm_init(0); }"
    app = build.compile_program("app", source, onig, slurm, rpath=False)
    assert run_command(app, env=env).returncode != 0
    (finding,) = [f for f in audit_paths(app, env=env).findings if f.severity == "error"]
    assert {"regcomp", "regexec"} <= set(finding.symbols)
    assert "libslurm" in finding.objects[0]
    assert "ahead of" in finding.fix
    build.compile_program("app", source, "-lc", onig, slurm, rpath=False)
    assert (run_command(app, env=env).returncode, list_problems(audit_paths(app, env=env))) == (
        0,
        [],
    )


@pytest.mark.parametrize(
    ("library", "interposer", "severity"),
    [
        (OWN_HELPER, "int helper(void) { return 1; }", "warning"),
        ("int level; int work(void) { return level; }", "int level(void) {}", "error"),
        (
            "int table[2] = {5, 0}; int work(void) { return table[0] - 5; }",
            "int table[1];",
            "error",
        ),
        ("int verbose; int work(void) { return verbose; }", "int verbose = 1;", "warning"),
    ],
)
def test_a_librarys_own_name_is_interposed(build, library, interposer, severity):
    library = build.compile_library("libwork.so", library)
    app = build.compile_program("app", WORK + interposer, library, "-rdynamic")
    assert run_command(app).returncode != 0
    assert list_findings(audit_paths(app)) == [f"{severity} symbol-interposed"]
    build.compile_program("app", WORK + interposer, library, "-rdynamic", HIDDEN)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_half_an_allocator_is_an_error_and_a_whole_one_is_not(build):
    half = """static char heap[1 << 20], *top = heap;
    void *malloc(long n) { return (top += n + 64) - n; }"""
    rest = """void free(void *p) {} void *calloc(long a, long b) { return malloc(a * b); }
    void *realloc(void *p, long n) { return p ? __builtin_memcpy(malloc(n), p, n) : malloc(n); }"""
    library = build.compile_library(
        "libwork.so", "int work(void) { free(malloc(9)); return 0; }", "-fno-builtin"
    )
    app = build.compile_program("app", WORK + half, library)
    assert run_command(app).returncode != 0
    assert list_problems(audit_paths(app)) == ["error symbol-interposed"]
    build.compile_program("app", WORK + half + rest, library)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


@pytest.mark.parametrize("handle", ["RTLD_NEXT", 'dlopen("libc.so.6", RTLD_NOW)'])
def test_a_wrapper_that_forwards_is_by_design(build, handle):
    wrapper = """#define _GNU_SOURCE
    #include <dlfcn.h>
    int regcomp(void *r, char *p, int f) {
      return ((int (*)())dlsym(HANDLE, "regcomp"))(r, p, f); }""".replace("HANDLE", handle)
    libraries = (
        build.compile_library("libtrace.so", wrapper),
        build.compile_library("libsearch.so", SEARCHER),
    )
    app = build.compile_program("app", SEARCH, *libraries)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (
        0,
        ["info symbol-interposed"],
    )


def test_a_profiling_tool_that_uses_the_second_name_is_by_design(build):
    real = build.compile_library(
        "libreal.so", "int PX_Send(void) { return 0; } int X_Send(void) { return 0; }"
    )
    tool = build.compile_library(
        "libtool.so", "int X_Send(void) { return PX_Send() + 0 * getpid(); }", real
    )
    user = build.compile_library("libwork.so", "int work(void) { return X_Send(); }", real)
    app = build.compile_program("app", WORK, tool, user)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (
        0,
        ["info symbol-interposed"],
    )


def test_a_sanitizer_may_replace_anything(build):
    app = build.compile_program(
        "app", SEARCH, build.compile_library("libsearch.so", SEARCHER), "-fsanitize=address"
    )
    assert list_problems(audit_paths(app)) == []


@pytest.mark.parametrize(
    ("library", "interposer", "lang"),
    [
        (
            "inline int h() { return 0; } int work() { return h(); }",
            "inline int h() { return 0; }",
            "c++",
        ),
        (
            "__attribute__((weak)) int h() { return 1; } int work() { return h(); }",
            "int h() { return 0; }",
            "c",
        ),
        (
            "int h; int work() { return 0; } int unused() { return 2; }",
            "int h() { return 0; }",
            "c",
        ),
    ],
    ids=["inline function", "weak default", "a name that nobody imports"],
)
def test_shared_names_that_displace_nothing(build, library, interposer, lang):
    library = build.compile_library("libwork.so", library, lang=lang)
    source = interposer + "int work(); int main() { return work() + h(); }"
    app = build.compile_program("app", source, library, lang=lang)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def build_two_versions(build, *, versioned):
    """A program built against release 2 of a library, with a dependency built against 1."""
    one, two = (
        build.compile_library(
            f"libformat.so.{n}",
            f"int release(void) {{ return {n}; }}",
            versions=f"V{n} {{ *; }};" if versioned else None,
        )
        for n in (1, 2)
    )
    user = build.compile_library("libwork.so", "int work(void) { return release() - 1; }", one)
    return build.compile_program("app", WORK, two, user), two


def test_two_versions_of_one_library(build):
    app, newer = build_two_versions(build, versioned=False)
    assert run_command(app).returncode == 1
    assert list_findings(audit_paths(app)) == ["error library-duplicated"]
    build.compile_library("libwork.so", "int work(void) { return release() - 2; }", newer)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_two_versions_with_separate_users_are_a_warning(build):
    app, _ = build_two_versions(build, versioned=True)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (
        0,
        ["warning library-duplicated"],
    )


def test_an_embedded_copy(build):
    zlib = "int inflate(void) { return %s; } int inflateEnd(void) { return 0; }"
    archive = build.dir / "old.a"
    run_command(
        "ar", "rc", archive, build.compile_program("old.o", zlib % "getpid() > 0", "-c", "-fPIC")
    )
    holding = ("libholder.so", "int hold(void) { return inflate(); }", archive)
    user = build.compile_library(
        "libwork.so",
        "int work(void) { return inflate(); }",
        build.compile_library("libz.so.9", zlib % 0),
    )
    app = build.compile_program("app", WORK, build.compile_library(*holding), user)
    assert run_command(app).returncode == 1
    assert list_findings(audit_paths(app)) == ["warning library-embedded"]
    build.compile_library(*holding, "-Wl,--exclude-libs,ALL")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_an_earlier_targets_libraries_change_nothing(build):
    """Two builds of one library, audited in one run, in programs with both load orders."""
    for release in ("1", "2"):
        library = build.compile_library(f"{release}/libwork.so", OWN_HELPER + f"int r{release};")
        interposer = build.compile_library(
            f"{release}/librival.so", "int helper(void) { return getpid(); }"
        )
        build.compile_program(f"{release}/a-sound", WORK, library, interposer)
        build.compile_program(f"{release}/b-broken", WORK, interposer, library)
    targets = sorted(
        target for finding in audit_paths(build.dir).findings for target in finding.targets
    )
    assert targets == [f"{build.dir}/{release}/b-broken" for release in "12"]


def build_duplicate_definers(build, first, second, source, *, versions=None, lang="c"):
    """Two libraries that each call their own `helper`; `source` takes a number for each."""
    libraries = [
        build.compile_library(
            name,
            source.replace("NUMBER", str(n)) + f"int use{n}(void) {{ return helper(); }}",
            versions=versions,
            lang=lang,
        )
        for n, name in enumerate((first, second))
    ]
    main = "int use1(void); int main(void) { return use1(); }"
    return build.compile_program("app", main, *libraries, lang=lang)


@pytest.mark.parametrize(
    "source",
    [
        'int helper(void) { return puts("NUMBER"); }',
        "static int n = NUMBER; int helper(void) { return n; }",
        "static int n(void) { return NUMBER; } int helper(void) { return n(); }",
        "int Pyramid(void) { return NUMBER; } static int helper(void) { return Pyramid(); }",
    ],
)
def test_short_functions_that_are_similar_are_not_one_source(build, source):
    assert list_findings(
        audit_paths(build_duplicate_definers(build, "liba.so", "libb.so", source))
    ) == ["warning symbol-interposed"]


@pytest.mark.parametrize(("step", "expected"), [(3, "info"), (4, "warning")])
def test_one_code_is_recognised_in_a_large_library(build, step, expected):
    """As Debian's liblapack and libopenblas: far constants, and jumps to a cold part."""
    source = (
        'asm(".section .rodata; .skip %d; .text; .skip %d"); void abort(void);'
        "int helper(int n) { if (!n) abort();" + 'n += puts("far");' * 9 + "return n + %d; }"
    )
    use = "int use%d(void) { return helper(1); }"
    libraries = [
        build.compile_library(f"lib{n}.so", source % numbers + use % n, "-O2")
        for n, numbers in enumerate([(16, 16, 3), (40 << 20, 4096, step)])
    ]
    app = build.compile_program("app", "int main(void) {}", *libraries)
    assert list_findings(audit_paths(app)) == [f"{expected} symbol-interposed"]


def test_one_source_linked_twice_is_harmless_with_its_variables(build):
    source = "int calls; int helper(void) {" + "calls += getpid();" * 9 + "}"
    assert list_findings(
        audit_paths(build_duplicate_definers(build, "liba.so", "libb.so", source))
    ) == ["info symbol-interposed"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("libnl.so.1", "libnl-3.so.200", "error library-duplicated"),
        ("libkit-1.2.so.0", "libkit-2.0.so.0", "error library-duplicated"),
        ("libgfortran.so.4", "libgfortran.so.5", "warning library-embedded"),
    ],
)
def test_two_releases_under_other_names(build, first, second, expected):
    app = build_duplicate_definers(build, first, second, "int helper(void) { return NUMBER; }")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (
        0,
        [expected],
    )  # use1 should give 1


def test_two_majors_with_no_name_in_common(build):
    libraries = [build.compile_library(f"libkit.so.{n}", f"int kit{n};") for n in (1, 2)]
    app = build.compile_program("app", "int main(void) {}", *libraries)
    assert list_findings(audit_paths(app)) == ["warning library-duplicated"]


def test_two_wheels_copies_with_the_same_symbol_versions(build):
    source = (
        "".join(f"int f{n}(void) {{}}" for n in range(9)) + "int helper(void) { return NUMBER; }"
    )
    names = "libquad-12345678.so.0", "libquad-96973f99.so.0"
    assert list_findings(audit_paths(build_duplicate_definers(build, *names, source))) == [
        "warning library-embedded"
    ]
    app = build_duplicate_definers(build, *names, source, versions="QUAD_1 { *; };")
    assert list_findings(audit_paths(app)) == ["info library-embedded"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_ZSt28__throw_bad_array_new_lengthv", []),
        ("_ZN3kit3BoxIiE3getEv", []),
        ("_ZZN3kit3runEvENUlvE_4_FUNEv", []),
        ("_ZN3kit4InitEv", ["warning symbol-interposed"]),
    ],
)
def test_strong_copies_of_what_cxx_emits_for_each_user(build, name, expected):
    source = f'int helper(void) __asm__("{name}"); int helper(void) {{ return NUMBER; }}'
    assert (
        list_findings(audit_paths(build_duplicate_definers(build, "liba.so", "libb.so", source)))
        == expected
    )


@pytest.mark.parametrize(
    ("interposer", "call", "severity"),
    [
        ("char *optarg; int optind, opterr; int getopt() { return 0; }", "getopt", "info"),
        ("int getopt() { return 0; }", "getopt", "warning"),
        ("char *getenv() { return 0; }", "getenv", "warning"),
    ],
)
def test_families_without_opaque_state(build, interposer, call, severity):
    library = build.compile_library("libwork.so", f'int work(void) {{ return {call}(""); }}')
    app = build.compile_program("app", WORK + interposer, library)
    assert list_findings(audit_paths(app)) == [f"{severity} symbol-interposed"]


def test_numbered_parts_are_not_releases(build):
    parts = [build.compile_library(f"libpart-{n}.so", f"int part{n};") for n in (1, 2)]
    assert (
        list_findings(audit_paths(build.compile_program("app", "int main(void) {}", *parts))) == []
    )


def test_slurms_own_two_libraries_are_compatible(build):
    slurm = require_package_file(f"{LIB}/libslurm.so", "libslurm-dev")
    source = "int main(void) { return slurm_api_version() + PMI_Init(0); }"
    app = build.compile_program("app", source, slurm, "-lpmi", rpath=False)
    assert list_problems(audit_paths(app, tags=["interposition"])) == []
