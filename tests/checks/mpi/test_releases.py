"""Launches that depend on the release or the build options of MPICH, Open MPI or Slurm."""

import os
import shutil

import pytest

from tests.checks.mpi.test_launch import (
    LAUNCH_ENVIRONMENT,
    RULE,
    TYPES,
    has_one_world,
    run_two_tasks,
    run_under_srun,
)
from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import (
    require_debian_12,
    require_package_file,
    require_stack,
    require_tool,
)
from tests.support.mpi import (
    LIB,
    build_hello,
    build_slurm_plugin,
    get_single_finding,
    write_slurm_conf,
)
from tests.support.slurm import run_in_slurm

CALLS_INIT = "void MPI_Init(void); int main(void) { MPI_Init(); }"
# The strings by which each build of MPICH differs, beside an import of PMIx_Init.
PMIX_ONLY = ("PMI_FD", "(launcher not compatible with PMIx client)", "MPIR_CVAR_PMI_VERSION")
BOTH_CLIENTS = ("PMI_FD", "PMI_SPAWNED", "MPIR_CVAR_PMI_VERSION")
DETECTING = (*BOTH_CLIENTS, "**pmi_version_auto_ambiguous")


def predict_working_types(app, **options):
    reports = {
        kind: audit_paths(app, tags=RULE, launch=f"srun --mpi={kind}", **options) for kind in TYPES
    }
    assert [report.skipped for report in reports.values()] == [[]] * len(TYPES)
    return [kind for kind, report in reports.items() if not report.findings]


@pytest.mark.parametrize(
    ("strings", "env", "expected"),
    [
        (PMIX_ONLY, {}, ["pmix"]),
        (BOTH_CLIENTS, {}, ["pmi2"]),
        (BOTH_CLIENTS, {"MPIR_CVAR_PMI_VERSION": "x"}, ["pmix"]),
        (BOTH_CLIENTS, {"MPICH_PMI_VERSION": "x"}, ["pmix"]),
        (DETECTING, {}, ["pmi2", "pmix"]),
        (DETECTING, {"MPIR_CVAR_PMI_VERSION": "1"}, ["pmi2"]),
    ],
)
def test_the_client_that_mpich_selects(build, strings, env, expected):
    literals = ", ".join(f'"{text}"' for text in strings)
    source = f"""const char *strings[] = {{{literals}}};
        void MPIR_Err_create_code(void) {{}} void MPI_Init(void) {{ PMIx_Init(0, 0, 0); }}"""
    mpi = build.compile_library(
        "lib/libmpi.so.12", source, require_package_file(f"{LIB}/libpmix.so.2", "libpmix2")
    )
    assert predict_working_types(build.compile_program("app", CALLS_INIT, mpi), env=env) == expected


@pytest.mark.parametrize("name", ["libmpi_abi.so.1", "libmpi.so.40"])
def test_open_mpi_6_has_its_implementation_beneath_both_interfaces(build, name):
    source = """int ompi_mpi_comm_world; const char ompi_version_string[] = "6.0.0";
        void ompi_mpi_init(void) { PMIx_Init(0, 0, 0); }"""
    pmix = require_package_file(f"{LIB}/libpmix.so.2", "libpmix2")
    core = build.compile_library("lib/libopen_mpi.so.0", source, pmix)
    interface = "void PMPI_Init(void) { ompi_mpi_init(); } void MPI_Init(void) { PMPI_Init(); }"
    app = build.compile_program(
        "app", CALLS_INIT, core, build.compile_library(f"lib/{name}", interface, core)
    )
    assert predict_working_types(app) == ["pmix"]
    assert list_findings(audit_paths(app, tags=["mpi-mixed"])) == []
    finding = get_single_finding(
        audit_paths(app, launch=require_tool("mpirun.mpich")), "mpi-launch"
    )
    assert "Open MPI 6.0.0" in finding.message


@pytest.mark.parametrize("default", ["mpi/pmi2", "mpi/none"])
def test_slurm_rejects_a_type_with_the_plugin_prefix(build, default):
    require_debian_12("Slurm")
    app = build_hello(build, "debian-mpich")
    script = f"srun -n2 {app} || srun --mpi=pmi2 -n2 {app}"
    done = run_in_slurm(script, conf=[f"MpiDefault={default}"], env=LAUNCH_ENVIRONMENT)
    assert (f"mpi/{default}" in done.stderr, has_one_world(done.stdout)) == (True, True)
    env = write_slurm_conf(build, f"MpiDefault={default}")
    finding = get_single_finding(audit_paths(app, env=env, launch="srun"), "mpi-launch")
    assert (finding.severity, "srun --mpi=pmi2" in finding.fix) == ("error", True)
    assert "prefix" in dict(finding.details)["cause"]


def test_a_pmix_plugin_with_another_major_version_hangs(build):
    build_slurm_plugin(
        build, "plugins/mpi_pmix_v3.so", "mpi/pmix_v3", "22.05.8", 'char *name = "libpmix.so.2";'
    )
    env = write_slurm_conf(build, f"PluginDir={build.dir}/plugins")
    report = audit_paths(build_hello(build, "debian-openmpi"), env=env, launch="srun --mpi=pmix_v3")
    assert "hangs" in get_single_finding(report, "mpi-launch").run_time


def test_a_component_that_an_mca_parameter_excludes(build):
    require_debian_12("Open MPI")
    app = build_hello(build, "debian-openmpi")
    build.write_file(".openmpi/mca-params.conf", "# site default\npmix = ^ext3x\n")
    for env in ({"OMPI_MCA_pmix": "^ext3x"}, {"HOME": build.dir}):
        assert (
            predict_working_types(app, env=env)
            == run_under_srun(build, app, LAUNCH_ENVIRONMENT | env)
            == []
        )
    assert predict_working_types(app, env={"HOME": build.dir, "OMPI_MCA_pmix": "ext3x"}) == ["pmix"]


@pytest.fixture
def relocated_open_mpi(build):
    """A prefix for OPAL_PREFIX whose `bin` is a directory of links that a test may remove."""
    prefix = build.dir / "relocated"
    (prefix / "bin").mkdir(parents=True)
    for name in ("lib", "share", "etc", "bin/prte", "bin/prted", "bin/prterun"):
        (prefix / name).symlink_to(require_stack("openmpi") / name)
    return prefix


def test_open_mpi_5_without_prterun(build, relocated_open_mpi):
    app, mpirun = build_hello(build, "openmpi"), require_stack("openmpi") / "bin/mpirun"
    env, prterun = {"OPAL_PREFIX": relocated_open_mpi}, relocated_open_mpi / "bin/prterun"
    assert list_findings(audit_paths(app, env=env, tags=RULE, launch=str(mpirun))) == []
    assert has_one_world(run_two_tasks(mpirun, app, env))
    prterun.unlink()
    assert not has_one_world(run_two_tasks(mpirun, app, env))
    finding = get_single_finding(audit_paths(app, env=env, launch=str(mpirun)), "mpi-launch")
    assert (finding.severity, str(prterun) in dict(finding.details)["cause"]) == ("error", True)
    env["OMPI_PRTERUN"] = require_stack("openmpi") / "bin/prterun"
    assert list_findings(audit_paths(app, env=env, tags=RULE, launch=str(mpirun))) == []
    assert has_one_world(run_two_tasks(mpirun, app, env))


def test_a_copied_mpirun_uses_its_compiled_in_prefix(build):
    app, mpirun = build_hello(build, "openmpi"), build.dir / "copy/bin/mpirun"
    mpirun.parent.mkdir(parents=True)
    shutil.copy(require_stack("openmpi") / "bin/mpirun", mpirun)
    (build.dir / "copy/lib").symlink_to(require_stack("openmpi") / "lib")
    assert has_one_world(run_two_tasks(mpirun, app))
    assert list_findings(audit_paths(app, tags=RULE, launch=str(mpirun))) == []


@pytest.mark.parametrize("source", ["OMPI_PRTERUN", "PRTE_PREFIX", "PATH", "compiled-in"])
def test_an_external_prrte(build, source):
    library = build.compile_library("prrte/lib/libprrte.so.3", "int prte_mca_ras_slurm_component;")
    prterun = build.compile_program("prrte/bin/prterun", "int main(void) {}", library)
    core = """int ompi_mpi_comm_world; const char ompi_version_string[] = "5.0.8";
        void MPI_Init(void) {}"""
    app = build.compile_program(
        "app", CALLS_INIT, build.compile_library("ompi/lib/libmpi.so.40", core)
    )
    fallback = prterun if source == "compiled-in" else "prterun"
    strings = f'"OMPI_PRTERUN", "PRTE_PREFIX", "%s%sbin%sprterun", "{fallback}"'
    mpirun = build.compile_program(
        "ompi/bin/mpirun", f"char *s[] = {{{strings}}}; int main(void) {{}}"
    )
    values = {"OMPI_PRTERUN": prterun, "PRTE_PREFIX": build.dir / "prrte", "PATH": prterun.parent}
    env = {source: values[source]} if source in values else {}
    options = {"env": env, "launch": str(mpirun), "assume": "slurm=22.05", "tags": ["mpi"]}
    (finding,) = audit_paths(app, **options).findings
    assert dict(finding.details)["lacks"] == f"the component plm_slurm in {library}"
    assert finding.fix.startswith("rebuild PRRTE")
    library.unlink()
    assert (
        "libprrte"
        in dict(get_single_finding(audit_paths(app, **options), "mpi-launch").details)["cause"]
    )
    prterun.unlink()
    assert "error mpi-launch" in list_problems(audit_paths(app, **options))


def test_hydra_without_its_proxy(build):
    app, mpiexec = build_hello(build, "debian-mpich"), build.dir / "mpiexec"
    shutil.copy(os.path.realpath(require_tool("mpiexec.hydra")), mpiexec)
    assert not has_one_world(run_two_tasks(mpiexec, app))
    assert list_findings(audit_paths(app, tags=RULE, launch=str(mpiexec))) == ["error mpi-launch"]
    shutil.copy(require_tool("hydra_pmi_proxy"), build.dir)
    assert has_one_world(run_two_tasks(mpiexec, app))
    assert list_findings(audit_paths(app, tags=RULE, launch=str(mpiexec))) == []


def test_an_open_mpi_that_needs_libpmix_by_its_path(build):
    pmix = build.compile_library("lib/libpmix.so.2", "int pmix;")
    mpi = build.compile_library(
        "lib/libmpi.so.40", "int ompi_mpi_comm_world; void MPI_Init() {}", pmix
    )
    assert (
        run_command(require_tool("patchelf"), "--replace-needed", pmix.name, pmix, mpi).returncode
        == 0
    )
    assert predict_working_types(mpi) == ["pmix"]
