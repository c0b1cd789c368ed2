"""The samples of support requests, each with its answer. DAKOTA's is in test_demo.py."""

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import REPOSITORY, require_debian_12, require_stack, require_tool
from tests.support.mpi import build_hello, get_basenames, get_single_finding
from tests.support.slurm import run_in_slurm

SAMPLES = REPOSITORY / "samples"
SUPPORT = ["mpi-scheduler-support"]


def build_sample(sample, out, *variables):
    done = run_command(require_tool("make"), "-C", SAMPLES / sample, f"OUT={out}", *variables)
    assert done.returncode == 0, done.stderr


def test_open_mpi_loads_an_old_libslurm(build):
    build_sample("stale-libslurm", build.dir)
    env = {"SLURM_CONF": SAMPLES / "stale-libslurm/slurm.conf", "PATH": build.dir / "slurm-new/bin"}
    broken, fixed = build.dir / "broken/job", build.dir / "fixed/job"
    assert run_command("srun", env=env).returncode == 0
    assert "unrecognized key: SharingFactor" in run_command(broken, env=env).stderr
    report = audit_paths(broken, env=env, launch="srun")
    stale, key = (
        get_single_finding(report, "scheduler-library-stale"),
        get_single_finding(report, "slurm-conf-unknown-key"),
    )
    chain = ["job", "libmpi.so.1", "mca_ess_pmi.so", "libpmi.so.0", "libslurm.so.23"]
    assert get_basenames(stale.chain) == get_basenames(key.chain) == chain
    assert "Slurm 2.3.5" in stale.message
    assert (
        stale.fix
        == key.fix
        == "rebuild Open MPI 1.6.5 (mca_ess_pmi.so) with the libpmi.so.0 of Slurm 2.6.9"
    )
    assert dict(key.details)["SharingFactor"].endswith("slurm.conf line 3")
    assert run_command(fixed, env=env).stdout == "started\n"
    assert list_findings(audit_paths(fixed, env=env, launch="srun")) == []


def test_open_mpi_under_grid_engine(build):
    require_debian_12("Open MPI")
    env = {"SGE_ROOT": SAMPLES / "grid-engine"}
    (supported,) = audit_paths(build_hello(build, "debian-openmpi"), env=env, tags=SUPPORT).findings
    assert (supported.severity, supported.message) == (
        "info",
        "Open MPI 4.1.4 has Grid Engine support",
    )
    assert "queue's configuration" in supported.fix
    (unsupported,) = audit_paths(build_hello(build, "openmpi"), env=env, tags=SUPPORT).findings
    assert (unsupported.severity, "--with-sge" in unsupported.fix) == ("warning", True)


@pytest.mark.parametrize("mpi", ["debian-openmpi", "openmpi"])
def test_scheduler_support_is_what_open_mpi_reports(build, mpi):
    require_debian_12("Open MPI")
    app = build_hello(build, mpi)
    info = require_stack(mpi) / "bin/prte_info" if mpi == "openmpi" else require_tool("ompi_info")
    listed = run_command(info, "--all", env={"HOME": build.dir}).stdout
    expected = {
        "slurm": "plm: slurm",
        "sge": "ras: gridengine",
        "pbs": "plm: tm",
        "lsf": "plm: lsf",
    }
    for name, line in expected.items():
        report = audit_paths(app, tags=SUPPORT, assume=f"{name}=present")
        assert (not list_problems(report), report.skipped) == (f"MCA {line} " in listed, [])


@pytest.mark.parametrize("mpi", ["debian-mpich", "impi"])
def test_hydra_supports_grid_engine(build, mpi):
    report = audit_paths(build_hello(build, mpi), tags=SUPPORT, assume="sge=present")
    assert list_findings(report) == ["info mpi-scheduler-support"]


def test_an_idle_htcondor_job(build):
    app, rule = build_hello(build, "debian-openmpi"), "condor-dedicated-scheduler"
    for name, advertised in (("condor_config", False), ("condor_config.fixed", True)):
        env = {"CONDOR_CONFIG": SAMPLES / "htcondor" / name}
        attributes = run_command(
            require_stack("htcondor") / "bin/condor_config_val", "STARTD_ATTRS", env=env
        )
        assert ("DedicatedScheduler" in attributes.stdout) == advertised
        assert list_findings(audit_paths(app, env=env, skip_list=["mpi-launcher-foreign"])) == [
            f"warning {rule}"
        ] * (not advertised)
    for text, expected in (
        ("DAEMON_LIST = SCHEDD\n", [f"info {rule}"]),
        ("DedicatedScheduler = head\nSTARTD_ATTRS = DedicatedScheduler\n", [f"warning {rule}"]),
        (
            'DedicatedScheduler = "x"\nif version > 8\nSTARTD_ATTRS = DedicatedScheduler\nendif\n',
            [],
        ),
    ):
        report = audit_paths(
            app, tags=[rule], env={"CONDOR_CONFIG": build.write_file("config", text)}
        )
        assert (list_findings(report), bool(report.skipped)) == (expected, not expected)


def test_scr_under_slurm_and_open_mpi(build):
    require_debian_12("Open MPI")
    build_sample("scr", build.dir, "MPICC=mpicc.openmpi")
    start = "srun --mpi=pmix"
    script = f"{start} slurm/job 2>a; SCR_JOB_NAME=x {start} slurm/job 2>b; {start} aprun/job 2>c"
    run_in_slurm(script, env={"OMPI_MCA_pml": "ob1"}, cwd=build.dir)
    unnamed, named, mismatched = ((build.dir / name).read_text() for name in "abc")
    assert "Failed to read username or jobname" in unnamed
    assert "SCR" not in named
    assert "Failed to record jobid" in mismatched

    rules = ["scr-resource-manager", "mpi-mixed"]
    (matching,) = audit_paths(build.dir / "slurm/job", tags=rules).findings
    assert (matching.severity, dict(matching.details)["runs with"]) == ("info", "Open MPI 4.1.4")
    assert "SCR_JOB_NAME is unset" in matching.fix
    (other,) = audit_paths(build.dir / "aprun/job", tags=rules).findings
    assert (other.severity, "-DSCR_RESOURCE_MANAGER=SLURM" in other.fix) == ("error", True)
    assert (
        list_problems(audit_paths(build.dir / "aprun/job", tags=rules, env={"SCR_JOB_ID": 1})) == []
    )
    build_sample("scr", build.dir / "mixed", "MPICC=mpicc.openmpi", "SCR_MPICC=mpicc.mpich")
    assert list_problems(audit_paths(build.dir / "mixed/slurm/job", tags=rules)) == [
        "error mpi-mixed"
    ]
