import shutil

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import (
    require_debian_12,
    require_package_file,
    require_stack,
    require_tool,
)
from tests.support.mpi import HELLO, LIB, build_hello, get_single_finding
from tests.support.slurm import run_isolated

SKIP_OPTIONS = {"skip_list": ["scheduler", "mpi-launcher-foreign"]}
SOLVER = """#include <mpi.h>
    int solve(void) { int rank; return MPI_Comm_rank(MPI_COMM_WORLD, &rank); }"""
MAIN = """#include <mpi.h>
    int solve(void); int main(void) { MPI_Init(0, 0); solve(); return MPI_Finalize(); }"""
FORTRAN = "program p\nuse mpi\ncall mpi_init(i)\ncall mpi_finalize(i)\nend"
OPEN_MPI_SYMBOLS = "void MPI_Init() {} int ompi_mpi_comm_world;"
MPICH_SYMBOLS = "void MPI_Init() {} void PMPI_Init() {} void MPIR_Dup_fn() {}"


def get_mpich_title():
    return "MPICH " + run_command(require_tool("mpichversion"), "--version").stdout.split()[-1]


def run_single_task(app, env=None):
    """Run one task in a private network namespace."""
    script = f"/usr/bin/env PATH=/usr/bin:/usr/sbin ip link set lo up; {app}; exit $?"
    quick = {"UCX_TLS": "self,sm", "OMPI_MCA_ess_singleton_isolated": 1, "OMPI_MCA_pml": "ob1"}
    return run_isolated("sh", "-c", script, env=quick | (env or {}))


def get_mixed_case(report):
    finding = get_single_finding(report, "mpi-mixed")
    return finding.severity, finding.cause.split()[0]


def test_two_families_fail_and_one_compiler_fixes_it(build):
    solver = build.compile_library("libsolver.so", SOLVER, cc="mpicc.openmpi")
    app = build.compile_program("app", MAIN, solver, cc="mpicc.mpich")
    # MPICH reads Open MPI's pointer as a handle, so the message varies with the load address.
    assert run_single_task(app).returncode != 0
    report = audit_paths(app, **SKIP_OPTIONS)
    assert list_problems(report) == ["error mpi-mixed"]  # and not each symbol that they share
    assert f"rebuild libsolver.so with {get_mpich_title()}" in report.findings[0].fix
    build.compile_library("libsolver.so", SOLVER, cc="mpicc.mpich")
    assert (run_single_task(app).returncode, list_problems(audit_paths(app, **SKIP_OPTIONS))) == (
        0,
        [],
    )


def test_two_mpis_of_one_abi_work(build):
    app = build_hello(
        build,
        "debian-mpich",
        require_stack("mpich") / "lib/libmpi.so",
        "-lmpich",
        "-Wl,--allow-shlib-undefined",
    )
    assert run_single_task(app).returncode == 0
    assert get_mixed_case(audit_paths(app, **SKIP_OPTIONS)) == ("warning", "same-abi")


@pytest.mark.parametrize(
    ("mpi", "name", "other"),
    [
        ("debian-openmpi", "libmpi.so.40", "libmpich.so.12"),
        ("debian-mpich", "libmpich.so.12", "libmpi.so.40"),
        ("mpich", "libmpi.so.12", "libmpi.so.40"),  # a soname of both families
    ],
)
def test_compiled_for_one_family_and_loading_another(build, mpi, name, other):
    app = build_hello(build, mpi)
    (build.dir / name).symlink_to(f"{LIB}/{other}")
    env = {"LD_LIBRARY_PATH": build.dir}
    assert run_single_task(app, env).returncode != 0
    report = audit_paths(app, env=env, **SKIP_OPTIONS)
    assert (list_findings(report).count("error missing-symbol"), get_mixed_case(report)) == (
        0,
        ("error", "compiled"),
    )
    assert list_findings(audit_paths(app, tags=["mpi-mixed"])) == []


def test_the_mpich_family_is_interchangeable_but_not_with_the_standard_abi(build):
    app = build_hello(build, "mpich")
    assert (
        list_findings(
            audit_paths(
                app, env={"LD_LIBRARY_PATH": require_stack("impi") / "lib"}, tags=["mpi-mixed"]
            )
        )
        == []
    )
    (build.dir / "libmpi.so.12").symlink_to(require_stack("mpich") / "lib/libmpi_abi.so.1")
    finding = get_single_finding(audit_paths(app, env={"LD_LIBRARY_PATH": build.dir}), "mpi-mixed")
    assert "loads MPICH 5" in finding.message
    assert "standard ABI" in finding.message
    prefix = require_stack("mpich")
    flags = ("-DMPI_ABI", f"-I{prefix}/include", prefix / "lib/libmpi_abi.so")
    standard = build.compile_program("standard", HELLO, *flags, "-Wl,--allow-shlib-undefined")
    assert (
        run_single_task(standard).returncode,
        list_findings(audit_paths(standard, tags=["mpi-mixed"])),
    ) == (0, [])


def test_a_fortran_library_from_another_installation(build):
    require_debian_12("Open MPI")
    app = build.compile_program("app", FORTRAN, lang="f95", cc="mpif90.openmpi")
    assert list_problems(audit_paths(app, **SKIP_OPTIONS)) == []
    (build.dir / "libmpi_mpifh.so.40").symlink_to(
        require_stack("openmpi") / "lib/libmpi_mpifh.so.40"
    )
    env = {"LD_LIBRARY_PATH": build.dir}
    assert run_single_task(app, env).returncode != 0
    assert get_mixed_case(audit_paths(app, env=env, **SKIP_OPTIONS)) == ("error", "parts")


def test_components_from_another_installation(build):
    require_debian_12("Open MPI")
    app = build_hello(build, "openmpi")
    env = {"OMPI_MCA_mca_base_component_path": f"{LIB}/openmpi/lib/openmpi3"}
    assert (
        "release 4.1.4" in get_single_finding(audit_paths(app, env=env), "mpi-mixed").details[0][1]
    )
    assert get_mixed_case(audit_paths(app, env=env)) == ("error", "parts")


def test_a_copy_of_the_same_release_is_not_reported(build):
    require_debian_12("Open MPI")
    shutil.copy(f"{LIB}/libopen-pal.so.40", build.dir)
    app = build_hello(build, "debian-openmpi")
    assert (
        list_findings(audit_paths(app, env={"LD_LIBRARY_PATH": build.dir}, tags=["mpi-mixed"]))
        == []
    )


def test_mkls_blacs_for_the_other_family(build):
    source = "int MPI_Init(); int blacs_pinfo_(void) { return MPI_Init(0, 0); }"
    for family, expected in (("intelmpi", ["error mpi-mixed"]), ("openmpi", [])):
        blacs = build.compile_library(f"libmkl_blacs_{family}_lp64.so.2", source)
        assert (
            list_findings(
                audit_paths(build_hello(build, "debian-openmpi", blacs), tags=["mpi-mixed"])
            )
            == expected
        )


def test_the_serial_stub_of_mumps(build):
    stub = require_package_file(f"{LIB}/libmpiseq_seq-5.5.so", "libmumps-seq-5.5")
    app = build_hello(build, "debian-mpich", stub)
    assert "before initializing" in run_single_task(app).stderr
    report = audit_paths(app, **SKIP_OPTIONS)
    assert (list_problems(report), get_mixed_case(report)) == (
        ["error mpi-mixed"],
        ("error", "stub"),
    )
    assert list_findings(audit_paths(stub, tags=["mpi"])) == []


@pytest.mark.parametrize(
    ("call", "works", "expected"),
    [("mpi_barrier_(&n, &n)", True, "warning"), ("MPI_Comm_rank(0, &n)", False, "error")],
)
def test_a_stub_behind_an_mpi_is_an_error_if_its_handles_reach_that_mpi(
    build, call, works, expected
):
    """FreeFEM's serial MUMPS plugin works, though HDF5 has loaded MPICH's C library."""
    stub = require_package_file(f"{LIB}/libmpiseq_seq-5.5.so", "libmumps-seq-5.5")
    mpich = require_package_file(f"{LIB}/libmpich.so.12", "libmpich12")
    source = f"void solve(void) {{ int n = 0; MPI_Init(0, 0); {call}; MPI_Finalize(); }}"
    solver = build.compile_library("libsolver.so", source, stub)
    app = build.compile_program("app", "int main(void) { solve(); }", mpich, solver)
    assert (run_single_task(app).returncode == 0) == works
    assert list_problems(audit_paths(app, tags=["mpi-mixed"])) == [f"{expected} mpi-mixed"]


def test_a_profiler_is_not_a_second_mpi(build):
    source = """#include <mpi.h>
        int MPI_Init(int *c, char ***v) { return PMPI_Init(c, v); }
        int MPI_Comm_rank(MPI_Comm c, int *r) { return PMPI_Comm_rank(c, r); }"""
    profiler = build.compile_library("libprofile.so", source, cc="mpicc.mpich")
    app = build_hello(build, "debian-mpich")
    assert list_findings(audit_paths(app, env={"LD_PRELOAD": profiler}, tags=["mpi-mixed"])) == []


@pytest.mark.parametrize(
    ("signatures", "title"),
    [
        (f'{MPICH_SYMBOLS} char *s = "CRAY MPICH version 8.1.28 (ANL)";', "Cray MPICH 8.1.28"),
        (f'{OPEN_MPI_SYMBOLS} char *s = "IBM Spectrum MPI v10.4";', "Spectrum MPI 10.4"),
        ('void MPI_Init() {} char *s = "HPE MPT 2.25  08/14/21";', "HPE MPT 2.25"),
        (f'{MPICH_SYMBOLS} char *s = "HPE HMPT 2.25";', "HPE HMPT 2.25"),
        ('void MPI_Init() {} int mpi_sgi_status_ignore; char *s = "HPE HMPT 2.2";', "HPE HMPT 2.2"),
        ("void MPI_Init() {} void MPI_SGI_globalptr() {}", "HPE MPT"),
    ],
)  # fmt: skip
def test_vendors_are_identified_by_contents_under_one_soname(build, signatures, title):
    app = build_hello(
        build, "debian-mpich", build.compile_library("vendor/libmpi.so.12", signatures), "-lmpich"
    )
    assert (
        get_single_finding(audit_paths(app), "mpi-mixed").message
        == f"{title} and {get_mpich_title()} are both loaded"
    )


def test_crays_gpu_support_needs_its_transport_library(build):
    cray = build.compile_library(
        "libmpi_gnu_91.so.12", f'{MPICH_SYMBOLS} char *s = "CRAY MPICH version 8.1";'
    )
    transport = build.compile_library("libmpi_gtl_hsa.so.0", "int gtl;")
    env, rule = {"MPICH_GPU_SUPPORT_ENABLED": 1}, ["mpi-gpu-transport"]
    app = build.compile_program("app", "int main(void) {}", cray)
    assert list_findings(audit_paths(app, env=env, tags=rule)) == ["error mpi-gpu-transport"]
    assert list_findings(audit_paths(app, tags=rule)) == []
    linked = build.compile_program("linked", "int main(void) {}", cray, transport)
    assert (
        list_findings(audit_paths(linked, build_hello(build, "debian-mpich"), env=env, tags=rule))
        == []
    )


def test_a_stale_component_of_another_release(build):
    require_debian_12("Open MPI")
    (build.dir / "lib/openmpi").mkdir(parents=True)
    shutil.copy(f"{LIB}/libmpi.so.40", build.dir / "lib")
    shutil.copy(f"{LIB}/openmpi/lib/openmpi3/mca_ess_env.so", build.dir / "lib/openmpi")
    app, env = build_hello(build, "debian-openmpi"), {"LD_LIBRARY_PATH": build.dir / "lib"}
    assert list_findings(audit_paths(app, env=env, tags=["mpi-mixed"])) == []
    shutil.copy(require_stack("dakota") / "lib/openmpi/mca_ess_pmi.so", build.dir / "lib/openmpi")
    assert (
        "release 4.1.6" in get_single_finding(audit_paths(app, env=env), "mpi-mixed").details[0][1]
    )
