"""One API served by two providers, under names that no table lists."""

import pytest

from tests.support.build import audit_paths, list_problems, run_command
from tests.support.components import require_tool
from tests.support.numerics import find_real_library as get_real_library

REAL = """static int *state;
int grid_init(void) { state = (int *)__builtin_calloc(1, 4); getpid(); return !state; }
int grid_size(void) { return *state; }
int grid_finalize(void) { __builtin_free(state); return 0; }"""
MAIN = "int main(void) { return grid_init() || grid_size() || grid_finalize(); }"
STUB = "int grid_init(void) { return 0; } int grid_finalize(void) { return 0; }"


def test_a_stub_interposes_part_of_an_api(build):
    real = build.compile_library("libreal.so", REAL)
    app = build.compile_program("app", MAIN, build.compile_library("libserial.so", STUB), real)
    report = audit_paths(app)
    assert (run_command(app).returncode, list_problems(report)) == (
        -11,
        ["error symbol-interposed"],
    )
    assert (
        report.findings[0].message
        == "libserial.so serves some grid calls, and libreal.so the others"
    )
    assert report.findings[0].fix.startswith("link only one")
    build.compile_program("app", MAIN, real)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_a_stub_behind_the_real_library_interposes_nothing(build):
    libraries = (
        build.compile_library("libreal.so", REAL),
        build.compile_library("libserial.so", STUB),
    )
    app = build.compile_program("app", MAIN, *libraries)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


@pytest.mark.parametrize(
    "source",
    [
        'void *dlsym(); int grid_init() { return ((int (*)())dlsym((void *)-1, "grid_init"))(); }',
        "int grid_finalize(void) { return grid_size(); }",
    ],
    ids=["wrapper", "layer"],
)
def test_a_library_that_uses_the_real_one_is_no_split(build, source):
    libraries = (
        build.compile_library("libtool.so", source),
        build.compile_library("libreal.so", REAL),
    )
    app = build.compile_program("app", MAIN, *libraries)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_an_api_without_state_may_be_split(build):
    fast = build.compile_library("libfast.so", "int vec_sum(void) { return 0; }")
    full = build.compile_library(
        "libfull.so", "int vec_sum() { return !getpid(); } int vec_dot() { return 0; }"
    )
    app = build.compile_program(
        "app", "int main(void) { return vec_sum() + vec_dot(); }", fast, full
    )
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


def test_a_stub_interposes_part_of_fftw(build):
    fftw = get_real_library("libfftw3.so*")
    stub = build.compile_library("libplanner.so", "void *fftw_plan_dft_1d() { return 0; }")
    source = """void *fftw_plan_dft_1d();
    int main(void) { double x[8] = {0}; fftw_execute(fftw_plan_dft_1d(4, x, x, -1, 64)); }"""
    app = build.compile_program("app", source, stub, fftw)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (
        -11,
        ["error symbol-interposed"],
    )
    build.compile_program("app", source, fftw)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


@pytest.mark.parametrize("compiler", ["mpicc.openmpi", "mpicc.mpich"])
def test_a_stub_interposes_part_of_mpi(build, compiler):
    require_tool(compiler)
    stub = build.compile_library("libserial.so", "int MPI_Init() { return 0; }")
    source = """#include <mpi.h>
    int main(void) { int n; MPI_Init(0, 0); return MPI_Comm_size(MPI_COMM_WORLD, &n); }"""
    app = build.compile_program("app", source, stub, cc=compiler)
    assert run_command(app).returncode != 0
    assert list_problems(audit_paths(app, tags=["interposition"])) == ["error symbol-interposed"]


def test_two_versioned_implementations_with_their_own_callers(build):
    """As Heimdal and MIT Kerberos in one process."""
    users = []
    for name, source, calls in (
        ("small", STUB, "grid_init()"),
        ("real", REAL, "grid_init() || grid_size()"),
    ):
        provider = build.compile_library(f"lib{name}.so", source, versions=f"{name} {{ *; }};")
        calls += " || grid_finalize()" * (name == "small")
        user = f"int use_{name}(void) {{ return {calls}; }}"
        users.append(build.compile_library(f"libuse{name}.so", user, provider))
    app = build.compile_program(
        "app", "int main(void) { return use_small() || use_real(); }", *users
    )
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])


@pytest.mark.parametrize(
    ("name", "is_error"), [("fftw_print_plan", False), ("fftw_destroy_plan", True)]
)
def test_a_program_is_assumed_to_call_only_its_lifecycle_functions(build, name, is_error):
    """Quantum ESPRESSO links FFTW 3, and exports two unused functions of its own FFTW 2."""
    source = f"""int puts(const char *);
    int {name}(char *plan) {{ return plan ? puts(plan) : 1; }}
    int main(void) {{ return fftw_execute(); }}"""
    library = build.compile_library(
        "libfftw3.so.3",
        f"""int fftw_execute(void) {{ return 0; }}
        long {name}(long *plan) {{ return getpid() * plan[3] + getppid() - plan[7]; }}""",
    )
    app = build.compile_program("app", source, library)
    assert ("error symbol-interposed" in list_problems(audit_paths(app))) == is_error


def test_a_library_may_override_part_of_an_indirect_dependency(build):
    """As Firefox's libmozgtk does to one function of libXext."""
    real = build.compile_library("libreal.so", REAL)
    user = build.compile_library("libuser.so", "int use(void) { grid_init(); grid_size(); }", real)
    shim = build.compile_library("libshim.so", STUB + "int run(void) { return use(); }", user)
    assert not any("serves some" in finding.message for finding in audit_paths(shim).findings)
    app = build.compile_program("app", MAIN, shim, real)
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (
        -11,
        ["error symbol-interposed"],
    )


def test_a_stub_of_an_indirect_dependency_with_known_state_is_an_error(build):
    source = """void *fftw_plan_dft_1d();
    void use(void) { double x[8] = {0}; fftw_execute(fftw_plan_dft_1d(4, x, x, -1, 64)); }"""
    user = build.compile_library("libuser.so", source, get_real_library("libfftw3.so*"))
    stub = "void *fftw_plan_dft_1d() { return 0; } void run(void) { use(); }"
    shim = build.compile_library("libshim.so", stub, user)
    app = build.compile_program("app", "int main(void) { run(); }", shim)
    assert run_command(app).returncode == -11
    assert "error symbol-interposed" in list_problems(audit_paths(app))


def test_programs_with_the_same_split_are_one_finding(build):
    real = build.compile_library("libreal.so", REAL)
    user = build.compile_library("libuser.so", "int use(void) { grid_init(); grid_size(); }", real)
    source = STUB + "int main(void) { return use(); }"
    programs = [build.compile_program(f"bin/{name}", source, user) for name in ("one", "two")]
    assert [run_command(program).returncode for program in programs] == [-11, -11]
    (finding,) = audit_paths(*programs).findings
    assert (finding.message, finding.targets) == (
        "one (or two) serves some grid calls, and libreal.so the others",
        list(map(str, programs)),
    )


def test_a_name_collision_is_one_warning(build):
    """As SuperLU_DIST's and OpenSSL's `SCT_free` and `SCT_print`."""
    colliding = "int grid_free(int *p) { return getpid() + *p; } int grid_print(void) { puts(0); }"
    own = """int grid_free(char *p) { return getuid() * p[9]; } int grid_print(void) { putchar(1); }
    int grid_size(void) { return grid_free(0) + grid_print(); }"""
    first = build.compile_library("libfirst.so", colliding)
    second = build.compile_library("libsecond.so", own)
    user = build.compile_library(
        "libuser.so", "int use(void) { grid_size(); grid_free(); }", second
    )
    report = audit_paths(build.compile_program("app", "int main(void) {}", first, user))
    assert list_problems(report) == ["warning symbol-interposed"]
    assert report.findings[0].symbols == ("grid_free", "grid_print")


@pytest.mark.parametrize(
    "wrong", ["void *get_stream(void) { __builtin_trap(); }", "int get_stream;"]
)
def test_a_caller_that_links_both_providers_expects_the_usable_definition(build, wrong):
    real = build.compile_library("libreal.so", "int get_stream(void) { return getpid() < 0; }")
    other = build.compile_library("libother.so", "")
    app = build.compile_program("app", "int main(void) { return get_stream(); }", other, real)
    build.compile_library("libother.so", wrong)
    assert run_command(app).returncode < 0
    assert list_problems(audit_paths(app)) == ["error symbol-interposed"]
    build.compile_library("libother.so", f"static {wrong}")
    assert (run_command(app).returncode, list_problems(audit_paths(app))) == (0, [])
