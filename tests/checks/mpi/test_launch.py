"""Predictions against what a real srun and real launchers do with two tasks."""

import shlex

import pytest

from tests.support.build import audit_paths, list_findings, run_cli
from tests.support.components import (
    require_debian_12,
    require_package_file,
    require_stack,
    require_tool,
)
from tests.support.mpi import (
    LIB,
    RUN_AS_ROOT,
    build_hello,
    build_slurm_plugin,
    get_single_finding,
    write_slurm_conf,
)
from tests.support.slurm import run_in_slurm, run_isolated

LAUNCH_ENVIRONMENT = {
    "HOME": "/nonexistent",  # Open MPI 5 requires one
    "I_MPI_FABRICS": "shm",
    "UCX_TLS": "self,sm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}
TYPES = ("none", "pmi2", "pmix")
RULE = ["mpi-launch"]


def has_one_world(output):
    return "rank 0 of 2" in output and "rank 1 of 2" in output


def run_under_srun(build, app, env):
    script = f"for t in {' '.join(TYPES)}; do timeout 60 srun -n2 --mpi=$t {app} >$t.out; done"
    run_in_slurm(script, env=env, cwd=build.dir)
    return [kind for kind in TYPES if has_one_world((build.dir / f"{kind}.out").read_text())]


@pytest.mark.parametrize(
    ("mpi", "pmi_library", "working"),
    [
        ("debian-openmpi", "", "pmix"),
        ("debian-mpich", "", "pmi2"),
        ("openmpi", "", "pmix"),
        ("dakota", "", "pmix"),  # conda-forge's Open MPI 4.1, with its own PMIx
        ("mpich", "", "pmi2"),
        ("mvapich", "", "pmi2"),
        ("impi", "", "pmi2 pmix"),
        ("impi", "libpmi.so.0", "none pmi2 pmix"),
        ("impi", "libpmi2.so.0", "pmi2"),
        ("impi", "libpmix.so.2", "pmix"),
        ("impi", "libabsent.so", "pmi2"),
    ],
)
def test_the_prediction_is_what_srun_does(build, mpi, pmi_library, working):
    app = build_hello(build, mpi)
    env = LAUNCH_ENVIRONMENT | (
        {"I_MPI_PMI_LIBRARY": f"{LIB}/{pmi_library}"} if pmi_library else {}
    )
    actual = run_under_srun(build, app, env)
    assert actual == working.split()
    for kind in TYPES:
        report = audit_paths(app, env=env, tags=RULE, launch=f"srun -n 2 --mpi={kind}")
        assert (list_findings(report), report.skipped) == (
            [] if kind in actual else ["error mpi-launch"],
            [],
        )
        for finding in report.findings:
            assert [name for name in TYPES if f"--mpi={name}," in finding.fix] == actual


def run_two_tasks(launcher, app, env=None):
    """In a private network namespace. Open MPI 4 requires a device other than loopback."""
    script = f"""PATH={launcher.parent}:$PATH:/usr/sbin; hostname localhost; ip link set lo up
        ip link add name v0 type veth peer name v1; ip address add 192.0.2.1/24 dev v0
        ip link set dev v0 up; ip link set dev v1 up; {launcher} -n 2 {app}"""
    crowded = {
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    env = LAUNCH_ENVIRONMENT | RUN_AS_ROOT | crowded | (env or {})
    return run_isolated("bash", "-c", script, env=env, stdin="").stdout


@pytest.mark.parametrize(
    ("mpi", "launcher", "expected"),
    [
        ("debian-openmpi", "mpirun.openmpi", []),
        ("debian-mpich", "mpirun.mpich", []),
        ("debian-mpich", "mpirun.openmpi", ["error mpi-launch"]),
        ("openmpi", "mpirun.mpich", ["error mpi-launch"]),
        ("debian-openmpi", "openmpi", ["error mpi-launch"]),
        ("openmpi", "mpirun.openmpi", ["warning mpi-launcher-foreign"]),
        ("debian-mpich", "impi", ["warning mpi-launcher-foreign"]),
        ("impi", "impi", []),
    ],
)
def test_the_prediction_is_what_mpirun_does(build, mpi, launcher, expected):
    if (mpi, launcher) == ("debian-openmpi", "openmpi"):
        require_debian_12("Open MPI")
    app = build_hello(build, mpi)
    path = (
        require_package_file(require_tool(launcher), "MPI")
        if "." in launcher
        else require_stack(launcher) / "bin/mpirun"
    )
    report = audit_paths(app, tags=["mpi"], launch=str(path))
    assert list_findings(report) == expected
    assert has_one_world(run_two_tasks(path, app)) == (expected != ["error mpi-launch"])
    if expected == ["error mpi-launch"]:
        advised = require_package_file(shlex.split(report.findings[0].fix)[-1], "MPI")
        assert has_one_world(run_two_tasks(advised, app))


def test_the_default_is_checked_only_with_a_configuration(build):
    app = build_hello(build, "debian-mpich")
    finding = get_single_finding(
        audit_paths(app, env=write_slurm_conf(build, "MpiDefault=pmix")), "mpi-launch"
    )
    assert (finding.severity, "srun --mpi=pmi2" in finding.fix) == ("warning", True)
    assert "line 3" in dict(finding.details)["default"]
    assert not list_findings(
        audit_paths(app, tags=RULE, env=write_slurm_conf(build, "mpidefault=pmi2"))
    )
    assert not list_findings(
        audit_paths(app, tags=RULE, env=write_slurm_conf(build) | {"SLURM_MPI_TYPE": "pmi2"})
    )
    assert list_findings(
        audit_paths(app, tags=RULE, env=write_slurm_conf(build), launch="srun")
    ) == ["error mpi-launch"]
    (skipped,) = audit_paths(app, tags=RULE).skipped
    assert "no slurm.conf" in skipped.reason


def test_an_mpirun_of_another_mpi_on_path(build):
    app = build_hello(build, "debian-mpich")
    for name, expected in (("openmpi", ["warning mpi-launcher-foreign"]), ("mpich", [])):
        (build.dir / name).mkdir()
        (build.dir / name / "mpirun").symlink_to(require_tool(f"mpirun.{name}"))
        assert list_findings(audit_paths(app, env={"PATH": build.dir / name})) == expected
    missing = get_single_finding(
        audit_paths(app, env={"PATH": build.dir}, launch="mpirun"), "mpi-launch"
    )
    assert dict(missing.details)["cause"] == "mpirun is not found"


@pytest.mark.parametrize(
    ("mpi", "name", "on_path", "severity"),
    [
        ("debian-mpich", "package/bin/app", "", "warning"),  # the system's MPI needs no module
        ("mpich", "work/app", "", "warning"),  # not installed
        ("mpich", "package/bin/app", "", "info"),
        ("mpich", "package/bin/app", "package/bin", "warning"),
        ("mpich", "package/bin/app", "mpi", "warning"),
    ],
)
def test_a_foreign_mpirun_has_one_severity_named_or_walked(build, mpi, name, on_path, severity):
    app = build_hello(build, mpi, name=name)
    (build.dir / "mpirun").symlink_to(require_tool("mpirun.openmpi"))
    (build.dir / "mpi").symlink_to(require_stack("mpich") / "bin")
    options = {"env": {"PATH": f"{build.dir}:{build.dir / on_path}"}, "tags": ["mpi"]}
    for target in (app, app.parent):
        assert list_findings(audit_paths(target, **options)) == [f"{severity} mpi-launcher-foreign"]
        assert list_findings(audit_paths(target, launch="mpirun", **options)) == [
            "error mpi-launch"
        ]


def test_another_installations_mpirun_that_works_is_no_warning(build):
    env = {"PATH": require_stack("impi") / "bin"}
    assert list_findings(audit_paths(build_hello(build, "debian-mpich"), env=env)) == [
        "info mpi-launcher-foreign"
    ]


def test_a_wrapper_belongs_to_the_mpi_that_it_is_installed_with(build):
    build.compile_library("other/lib/libmpi.so.40", "int ompi_mpi_comm_world;")
    wrapper = build.write_file("other/bin/mpirun", "#!/bin/sh\n")
    wrapper.chmod(0o755)
    app = build_hello(build, "debian-mpich")
    assert list_findings(audit_paths(app, launch=str(wrapper))) == ["error mpi-launch"]


def test_the_default_is_no_error_while_the_mpirun_on_path_works(build):
    mpi = build.compile_library(
        "lib/libmpi.so.12", "void MPIR_Err_create_code() {} void MPI_Init() {}"
    )
    app = build.compile_program("app", "void MPI_Init(void); int main(void) { MPI_Init(); }", mpi)
    build_slurm_plugin(build, "plugins/mpi_none.so", "mpi/none", "22.05.8")
    env = write_slurm_conf(build, f"PluginDir={build.dir}/plugins") | {"PATH": build.dir}
    assert list_findings(audit_paths(app, tags=RULE, env=env)) == ["error mpi-launch"]
    (build.dir / "mpirun").symlink_to(require_tool("mpirun.mpich"))
    finding = get_single_finding(audit_paths(app, env=env), "mpi-launch")
    assert (finding.severity, finding.fix) == ("warning", f"launch with {build.dir}/mpirun")


def test_an_open_mpi_that_needs_libpmix_has_a_pmix_client(build):
    pmix = build.compile_library("lib/libpmix.so.2", "int pmix;")
    mpi = build.compile_library(
        "lib/libmpi.so.40", "int ompi_mpi_comm_world; void MPI_Init() {}", pmix
    )
    assert (
        "srun --mpi=pmix"
        in get_single_finding(audit_paths(mpi, launch="srun --mpi=pmi2"), "mpi-launch").fix
    )


def test_a_plugin_that_is_absent_or_finds_no_pmix(build):
    app = build_hello(build, "debian-openmpi")
    build_slurm_plugin(build, "plugins/mpi_pmi2.so", "mpi/pmi2", "22.05.8")
    env = write_slurm_conf(build, f"PluginDir={build.dir}/plugins")

    def get_failure_cause():
        report = audit_paths(app, env=env, tags=RULE, launch="srun --mpi pmix_v3")
        return "".join(dict(finding.details)["cause"] for finding in report.findings)

    assert "has no pmix_v3 plugin" in get_failure_cause()
    opens = 'const char *where = "{}", *what = "libpmix.so";'
    for relative_path, message in (
        ("/absent/lib", "cannot load /absent/lib/"),
        (LIB, "is for PMIx 3"),
    ):
        build_slurm_plugin(
            build, "plugins/mpi_pmix_v3.so", "mpi/pmix_v3", "22.05.8", opens.format(relative_path)
        )
        assert message in get_failure_cause()


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--launch", "srun --mpi=pmx", "did you mean 'pmix'"),
        ("--launch", "srun --mpi", "unknown --mpi type"),
        ("--launch", "mpirn", "did you mean 'mpirun'"),
        ("--launch", "srun 'x", "No closing quotation"),
        ("--launch", "A=1 srun", "--env"),
        ("--assume", "slurm", "NAME=VALUE"),
        ("--assume", "slurm=25.06", "unknown Slurm release"),
        ("--assume", "slurm=new", "version number"),
        ("--assume", "slrum=25.05", "did you mean 'slurm'"),
        ("--assume", "glibc=new", "2.28"),
        ("--assume", "cpu=zen99", "unknown processor"),
    ],
)
def test_a_bad_fact_or_launch_is_refused_whatever_the_target(option, value, message):
    done = run_cli("/bin/ls", option, value)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_without_a_scheduler_only_the_affected_targets_report_a_skip(build):
    assert audit_paths("/bin/ls", assume="slurm=none").skipped == []
    report = audit_paths(build_hello(build, "debian-openmpi"), assume="slurm=none")
    assert {"mpi-launch", "mpi-scheduler-support"} <= {skipped.rule for skipped in report.skipped}
    assert all("no scheduler" in skipped.reason for skipped in report.skipped)


@pytest.mark.parametrize(
    ("mpi", "default"), [("openmpi", "pmix"), ("mpich", "pmi2"), ("impi", "pmi2")]
)
def test_a_healthy_program_on_a_matching_site_has_no_findings(build, mpi, default):
    env = write_slurm_conf(build, f"MpiDefault={default}") | {
        "PATH": f"{require_stack(mpi)}/bin:/usr/bin"
    }
    report = audit_paths(build_hello(build, mpi), env=env, tags=["mpi", "scheduler"])
    assert (report.findings, report.skipped) == ([], [])


@pytest.mark.parametrize(
    ("name", "entry", "working"),
    [("libpmi.so.0", "PMI_Init", TYPES), ("libpmi2.so.0", "PMI2_Init", ("pmi2",))],
)
def test_an_mpi_that_is_linked_with_slurms_pmi(build, name, entry, working):
    """The stub MPI does what MPI_Init would: it asks the real library for rank and size."""
    start = {
        "PMI_Init": "PMI_Init(&other); PMI_Get_size(&size); PMI_Get_rank(&rank); PMI_Finalize();",
        "PMI2_Init": "PMI2_Init(&other, &size, &rank, &other); PMI2_Finalize();",
    }[entry]
    source = f"""#include <stdio.h>
        void MPIR_Err_create_code(void) {{}}
        void MPI_Init(void) {{
            int other, size = 1, rank = 0; {start} printf("rank %d of %d\\n", rank, size);
        }}"""
    mpi = build.compile_library(
        "lib/libmpi.so.12", source, require_package_file(f"{LIB}/{name}", "Slurm's PMI")
    )
    app = build.compile_program("app", "void MPI_Init(void); int main(void) { MPI_Init(); }", mpi)
    assert run_under_srun(build, app, {}) == list(working)
    predicted = [
        t for t in TYPES if not audit_paths(app, tags=RULE, launch=f"srun --mpi={t}").findings
    ]
    assert predicted == list(working)


def test_a_client_chosen_at_run_time_is_not_guessed(build):
    env = {"MPIR_CVAR_PMI_VERSION": 2}
    report = audit_paths(build_hello(build, "mpich"), env=env, tags=RULE, launch="srun --mpi=pmi2")
    assert "MPIR_CVAR_PMI_VERSION" in report.skipped[0].reason


def test_crays_mpi_is_served_by_crays_plugin(build):
    source = """char *s = "CRAY MPICH version 8.1";
        void MPI_Init(void) {} void MPIR_Dup_fn(void) {} void MPIR_Err_create_code(void) {}"""
    app = build.compile_program(
        "app", "int main(void) { MPI_Init(); }", build.compile_library("libmpi_gnu.so.12", source)
    )
    build_slurm_plugin(build, "plugins/mpi_cray_shasta.so", "mpi/cray_shasta", "22.05.8")
    env = write_slurm_conf(build, f"PluginDir={build.dir}/plugins")
    assert (
        list_findings(audit_paths(app, env=env, launch="srun --mpi=cray_shasta", tags="mpi-launch"))
        == []
    )
