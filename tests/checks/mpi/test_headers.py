"""Code that was compiled with one MPI's header and linked with another MPI."""

import pytest

from tests.checks.mpi.test_mixed import SKIP_OPTIONS, run_single_task
from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_package_file, require_stack, require_tool
from tests.support.mpi import HELLO, LIB, MPICH_HEADERS, get_single_finding

OPEN_MPI_HEADERS = f"{LIB}/openmpi/include"
REDUCE = """#include <mpi.h>
    int reduce(void *comm) {
        double x = 1, y; return MPI_Allreduce(&x, &y, 1, MPI_DOUBLE, MPI_SUM, *(MPI_Comm *)comm);
    }"""
CALLS_REDUCE = """#include <mpi.h>
    int main(void) {
        MPI_Comm comm = MPI_COMM_WORLD; MPI_Init(0, 0); reduce(&comm); return MPI_Finalize();
    }"""
STORED_HANDLE = """#include <mpi.h>
    MPI_Comm world = MPI_COMM_WORLD;
    int main(void) { int n; MPI_Init(0, 0); MPI_Comm_rank(world, &n); return MPI_Finalize(); }"""
FORTRAN = """program p
    include 'mpif.h'
    call mpi_init(i)
    call mpi_comm_rank(MPI_COMM_WORLD, n, i)
    call mpi_finalize(i)
    end"""


@pytest.fixture
def mpich_include():
    return f"-I{require_package_file(MPICH_HEADERS, 'libmpich-dev')}"


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("source", "options"),
    [
        (HELLO, {"cc": "mpicc.openmpi"}),
        (STORED_HANDLE, {"cc": "mpicc.openmpi"}),
        (FORTRAN, {"cc": "mpif90.openmpi", "lang": "f95"}),
    ],
    ids=["argument", "variable", "fortran"],
)
def test_mpichs_header_with_open_mpi(build, mpich_include, source, options, optimization):
    app = build.compile_program("app", source, mpich_include, optimization, **options)
    assert run_single_task(app).returncode != 0
    report = audit_paths(app, **SKIP_OPTIONS)
    assert list_problems(report) == ["error mpi-mixed"]
    assert get_single_finding(report, "mpi-mixed").fix.startswith("recompile app")
    build.compile_program("app", source, optimization, **options)
    assert (run_single_task(app).returncode, list_problems(audit_paths(app, **SKIP_OPTIONS))) == (
        0,
        [],
    )


@pytest.mark.parametrize(
    ("compiler", "headers"),
    [("mpicc.openmpi", MPICH_HEADERS), ("mpicc.mpich", OPEN_MPI_HEADERS)],
)
def test_a_library_that_takes_its_communicator_from_the_caller(build, compiler, headers):
    library = build.compile_library(
        "libreduce.so", REDUCE, f"-I{require_package_file(headers, 'MPI')}", cc=compiler
    )
    app = build.compile_program(
        "app", CALLS_REDUCE, library, "-Wl,--allow-shlib-undefined", cc=compiler
    )
    assert run_single_task(app).returncode != 0
    report = audit_paths(app, **SKIP_OPTIONS)
    assert list_problems(report) == ["error mpi-mixed"]
    assert get_single_finding(report, "mpi-mixed").fix.startswith("recompile libreduce.so")
    build.compile_library("libreduce.so", REDUCE, cc=compiler)
    assert (run_single_task(app).returncode, list_problems(audit_paths(app, **SKIP_OPTIONS))) == (
        0,
        [],
    )


def test_open_mpis_fortran_header_with_mpich(build):
    options = {"cc": "mpif90.mpich", "lang": "f95"}
    app = build.compile_program(
        "app", FORTRAN, f"-I{require_package_file(OPEN_MPI_HEADERS, 'MPI')}", **options
    )
    assert run_single_task(app).returncode != 0
    report = audit_paths(app, **SKIP_OPTIONS)
    assert list_problems(report) == ["error mpi-mixed"]
    assert get_single_finding(report, "mpi-mixed").fix.startswith("recompile app")
    build.compile_program("app", FORTRAN, **options)
    assert (run_single_task(app).returncode, list_problems(audit_paths(app, **SKIP_OPTIONS))) == (
        0,
        [],
    )


def test_mpichs_header_with_the_standard_abi(build, mpich_include):
    library = require_stack("mpich") / "lib/libmpi_abi.so"
    app = build.compile_program("app", HELLO, mpich_include, library, "-Wl,--allow-shlib-undefined")
    assert run_single_task(app).returncode != 0
    assert list_findings(audit_paths(app, tags=["mpi-mixed"])) == ["error mpi-mixed"]


def test_a_program_that_gets_its_communicator_from_a_library_is_correct(build):
    source = "#include <mpi.h>\nMPI_Comm get_world(void) { return MPI_COMM_WORLD; }"
    library = build.compile_library("libworld.so", source, cc="mpicc.openmpi")
    main = """#include <mpi.h>
        MPI_Comm get_world(void);
        int main(void) { int n; MPI_Init(0, 0); MPI_Comm_rank(get_world(), &n); MPI_Finalize(); }"""
    app = build.compile_program("app", main, library, cc="mpicc.openmpi")
    run_command(require_tool("strip"), app)
    assert (
        run_single_task(app).returncode,
        list_findings(audit_paths(app, tags=["mpi-mixed"])),
    ) == (0, [])
