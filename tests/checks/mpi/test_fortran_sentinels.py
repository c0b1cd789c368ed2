import pytest

from tests.checks.mpi.test_mixed import run_single_task
from tests.support.build import audit_paths, list_findings

SUBROUTINE_SOURCE = """subroutine reduce()
    include 'mpif.h'
    integer :: total, ierror, operand
    total = 7
    operand = 7
    call mpi_init(ierror)
    call mpi_allreduce(%s, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    print '(i0)', total
    call mpi_finalize(ierror)
end subroutine
"""
MAIN_SOURCE = "call reduce()\nend\n"
OPEN_MPI, MPICH = "mpif90.openmpi", "mpif90.mpich"


def build_program(build, compiler, *flags, buffer="MPI_IN_PLACE"):
    source = SUBROUTINE_SOURCE % buffer + MAIN_SOURCE
    return build.compile_program("app", source, *flags, lang="f95", cc=compiler)


def run_and_audit(program):
    report = audit_paths(program, tags=["mpi-fortran-mangling"])
    return run_single_task(program).stdout.strip(), list_findings(report)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (OPEN_MPI, "-fsecond-underscore"),
        (OPEN_MPI, "-fno-underscoring -O2"),
        (OPEN_MPI, "-fsecond-underscore -fno-pie -no-pie"),
        (OPEN_MPI, "-fsecond-underscore -rdynamic"),
        (MPICH, "-fno-underscoring"),
        (MPICH, "-fno-underscoring -O2"),
    ],
)
def test_other_mangling_has_its_own_in_place(build, compiler, flags):
    program = build_program(build, compiler, *flags.split())
    assert run_and_audit(program) == ("0", ["error mpi-fortran-mangling"])
    assert run_and_audit(build_program(build, compiler)) == ("7", [])


def test_stripped_program_is_a_warning(build):
    program = build_program(build, OPEN_MPI, "-fsecond-underscore", "-s")
    assert run_and_audit(program) == ("0", ["warning mpi-fortran-mangling"])


def test_second_underscore_does_not_rename_mpichs_block(build):
    assert run_and_audit(build_program(build, MPICH, "-fsecond-underscore", "-s")) == ("7", [])


def test_unused_copy_is_info(build):
    program = build_program(build, OPEN_MPI, "-fsecond-underscore", buffer="operand")
    assert run_and_audit(program) == ("7", ["info mpi-fortran-mangling"])


@pytest.mark.parametrize(
    ("flags", "versions", "expected"),
    [
        (["-fsecond-underscore"], None, ("0", ["error mpi-fortran-mangling"])),
        ([], "{ global: reduce_; local: *; };", ("0", ["error mpi-fortran-mangling"])),
        ([], "{ global: reduce_; mpi_fortran_in_place_; local: *; };", ("7", [])),
    ],
)
def test_copy_in_a_library(build, flags, versions, expected):
    source = SUBROUTINE_SOURCE % "MPI_IN_PLACE"
    library = build.compile_library(
        "libreduce.so", source, *flags, versions=versions, lang="f95", cc=OPEN_MPI
    )
    program = build.compile_program("app", MAIN_SOURCE, library, lang="f95")
    assert run_and_audit(program) == expected
