"""`explain` from the command line, on what broken programs really print."""

import gzip
import json
import shlex

import pytest

from tests.support.build import run_cli, run_command
from tests.support.components import REPOSITORY, require_package_file, require_stack, require_tool

MAIN = "int answer(void); int main(void) { return answer(); }"
MPI = "int MPI_Init(void *, void *); int main(void) { return MPI_Init(0, 0); }"
REFUSED = 'error: executing task of job 7 failed: execution daemon on host "n1" didn\'t accept task'


def run_explain(text, *options, **extra):
    result = run_cli("explain", "-", "-f", "json", *options, stdin=text, **extra)
    assert result.stderr == ""
    return json.loads(result.stdout)["messages"]


def get_statuses(message):
    return {cause["rule"]: cause["status"] for cause in message["causes"]}


def test_dakota(build):
    sample = REPOSITORY / "samples/dakota"
    assert run_command(require_tool("make"), "-C", sample, f"OUT={build.dir}").returncode == 0
    env = {"SLURM_CONF": sample / "slurm.conf"}
    output = run_command(build.dir / "dakota", env=env).stderr
    log = build.write_file(
        "slurm-1.out", output + "error: Parse error in file slurm.conf line 1\n" * 50
    )

    result = run_cli("explain", log)
    assert (result.returncode, "linkaudit -t symbol-interposed PROGRAM" in result.stdout) == (
        0,
        True,
    )
    assert "50 times, first on line 2" in result.stdout
    assert run_cli("-t", "symbol-interposed", build.dir / "dakota").returncode == 1

    result = run_cli("explain", log, "--target", build.dir / "dakota", env=env)
    assert (result.returncode, result.stdout.count("error[symbol-interposed]")) == (1, 1)
    assert all(word in result.stdout for word in ("regcomp", "libslurm", "pattern.c", "visibility"))
    for name, status in (("dakota", "present"), ("dakota-fixed", "ruled-out")):
        for message in run_explain(log.read_text(), "--target", build.dir / name, env=env):
            assert get_statuses(message)["symbol-interposed"] == status


def test_an_unknown_key(build):
    require_package_file("/usr/include/slurm/slurm.h", "libslurm-dev")
    app = build.compile_program("app", "int main(void) { slurm_init(0); }", "-lslurm")
    conf = build.write_file("slurm.conf", "ClusterName=a\nSlurmctldHost=b\nSharingFactor=2\n")
    output = run_command(app, env={"SLURM_CONF": conf}).stderr
    message = run_explain(output, "--target", app, env={"SLURM_CONF": conf})[0]
    assert message["subjects"] == ["SharingFactor"]
    assert get_statuses(message)["slurm-conf-unknown-key"] == "present"
    assert "scheduler-library-stale" in get_statuses(message)


def test_grid_engine_refusing_a_task_is_not_a_link_fault(build):
    (message,) = run_explain(REFUSED)
    assert (message["link_fault"], "queue's configuration" in message["look"][0]) == (False, True)

    debian = require_package_file("/usr/lib/x86_64-linux-gnu/libmpi.so.40", "libopenmpi3")
    with_support = build.compile_program("with", MPI, str(debian))
    (message,) = run_explain(REFUSED, "--target", with_support)
    assert get_statuses(message) == {"mpi-scheduler-support": "ruled-out"}
    assert "has Grid Engine support" in message["causes"][0]["reason"]

    without = build.compile_program("without", MPI, require_stack("openmpi") / "lib/libmpi.so")
    (message,) = run_explain(REFUSED, "--target", without)
    assert get_statuses(message) == {"mpi-scheduler-support": "present"}


def test_an_idle_htcondor_job_is_not_a_link_fault(build):
    text = "-- Analysis is meaningless for MPI universe jobs."
    (message,) = run_explain(text)
    assert (message["link_fault"], "DedicatedScheduler" in message["look"][0]) == (False, True)
    app = build.compile_program("app", MPI, require_stack("openmpi") / "lib/libmpi.so")
    setting = 'DedicatedScheduler = "DedicatedScheduler@head"\n'
    for extra, status in (("", "present"), ("STARTD_ATTRS = DedicatedScheduler", "ruled-out")):
        env = {"CONDOR_CONFIG": build.write_file("condor_config", setting + extra)}
        (message,) = run_explain(text, "--target", app, env=env)
        assert get_statuses(message) == {"condor-dedicated-scheduler": status}


def test_a_launch_is_evaluated_as_given(build):
    require_package_file("/usr/lib/x86_64-linux-gnu/libmpich.so.12", "libmpich-dev")
    app, text = build.compile_program("app", MPI, "-lmpich"), "rank 0 of 1\n" * 2
    conf = build.write_file("slurm.conf", "ClusterName=a\nSlurmctldHost=b\nMpiDefault=pmi2\n")
    (message,) = run_explain(text, "--target", app, env={"SLURM_CONF": conf})
    (cause,) = [cause for cause in message["causes"] if cause["rule"] == "mpi-launch"]
    assert (cause["status"], "--launch" in cause["reason"]) == ("not-checked", True)
    (message,) = run_explain(
        text, "--target", app, "--launch=srun --mpi=none", env={"SLURM_CONF": conf}
    )
    assert get_statuses(message)["mpi-launch"] == "present"


def test_the_dual_abi(build):
    source = "#include <string>\nint size(std::string text)"
    library = build.compile_library("libsize.so", source + "{ return 0; }", lang="c++")
    app = build.compile_program(
        "app", source + '; int main() { return size(""); }', library, lang="c++"
    )
    build.compile_library(
        "libsize.so", source + "{ return 0; }", "-D_GLIBCXX_USE_CXX11_ABI=0", lang="c++"
    )
    (message,) = run_explain(run_command(app).stderr, "--target", app)
    assert message["causes"][0]["rule"] == "cxx-dual-abi"
    assert get_statuses(message)["cxx-dual-abi"] == "present"


def test_scr():
    name, finalize = run_explain(
        "SCR v1.1.8 ERROR: rank 0: Failed to read username or jobname from environment, disabling\n"
        "mpirun has exited due to process rank 0 with PID 9 on\nnode n1 exiting without calling\n"
        '"finalize". This may have caused other processes to be terminated'
    )
    assert (name["link_fault"], "SCR_JOB_NAME" in name["meaning"]) == (False, True)
    assert list(get_statuses(name)) == ["scr-resource-manager", "mpi-mixed"]
    assert (finalize["kind"], "exited early" in finalize["meaning"]) == ("consequence", True)


def test_a_cause_is_present_only_if_it_is_about_the_same_name(build):
    library = build.compile_library("libanswer.so", "int answer(void) { return 0; }")
    app = build.compile_program("app", MAIN, library)
    build.compile_library("libanswer.so", "")
    (message,) = run_explain(run_command(app).stderr, "--target", app)
    assert get_statuses(message)["missing-symbol"] == "present"
    assert get_statuses(message)["missing-version"] == "ruled-out"
    assert message["causes"][0]["findings"][0]["symbols"] == ["answer"]
    (message,) = run_explain("undefined symbol: question", "--target", app)
    assert get_statuses(message)["missing-symbol"] == "possible"

    library.unlink()
    assert (
        get_statuses(run_explain(run_command(app).stderr, "--target", app)[0])["missing-library"]
        == "present"
    )
    (message,) = run_explain("OMP: Error #15", "--target", app)
    assert get_statuses(message) == {
        "openmp-duplicated": "not-checked"
    }  # it may be in that library


def test_text_that_is_not_recognised_says_so_and_the_target_is_still_audited(build):
    result = run_cli("explain", "-", stdin="the flux capacitor is empty")
    assert (result.returncode, result.stdout.startswith("not recognised")) == (0, True)
    app = build.compile_program(
        "app", MAIN, build.compile_library("liba.so", "int answer;"), rpath=False
    )
    result = run_cli("explain", "-", "--target", app, stdin="")
    assert (result.returncode, "error[missing-library]" in result.stdout) == (1, True)


def test_text_from_a_log_is_escaped_for_the_terminal():
    result = run_cli("explain", "-", stdin="\x1b]0;title\x07 Invalid communicator \udcff")
    assert "\\x1b]0;title\\x07 Invalid communicator \\xff" in result.stdout


def test_a_rule_id_gives_its_page():
    assert run_cli("explain", "missing-library").stdout.startswith("# missing-library\n")
    document = json.loads(run_cli("explain", "missing-library", "-f", "json").stdout)
    assert [rule["id"] for rule in document["rules"]] == ["missing-library"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing-libary"], "did you mean 'missing-library'"),
        (["slurm-9.out"], "slurm-9.out: No such file"),
        (["."], "Is a directory"),
        (["log.gz"], "zcat"),
        (["log", "--target", "log"], "not ELF: a text file"),
    ],
)
def test_bad_input(build, arguments, expected_message):
    build.write_file("log", "Bus error")
    (build.dir / "log.gz").write_bytes(gzip.compress(b"Bus error"))
    result = run_cli("explain", *arguments, cwd=build.dir)
    assert (result.returncode, result.stdout, expected_message in result.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("[n1:69] *** MPI_ERR_ARG: invalid argument of some other kind", "mpi-mixed"),
        ("[unset]: launcher not compatible with PMI1 client", "mpi-launch"),
        ("*** An error occurred in MPI_Init\n*** on a NULL communicator", "mpi-launch"),
    ],
)
def test_what_a_mixed_or_mislaunched_mpi_prints(text, rule):
    (message,) = run_explain(text)
    assert rule in get_statuses(message)


@pytest.mark.parametrize("fault", ["symbol", "version"])
def test_the_extension_that_the_log_names_is_audited(build, fault):
    python = require_package_file("/usr/bin/python3", "python3")
    source = "int answer(void) { return 0; }"
    library = build.compile_library("libanswer.so", source, versions="V2 { *; };")
    extension = build.compile_library("my ext/ext.so", "int f(void) { return answer(); }", library)
    changed = {"symbol": ("int other;", "V2 { *; };"), "version": (source, "V1 { *; };")}[fault]
    build.compile_library("libanswer.so", changed[0], versions=changed[1])
    log = run_command(python, "-c", "import ext", cwd=extension.parent).stderr
    (message,) = run_explain(log, "--target", "python3")
    (cause,) = [cause for cause in message["causes"] if cause["status"] == "present"]
    assert (cause["rule"], cause["findings"][0]["targets"]) == (
        f"missing-{fault}",
        [str(extension)],
    )
    assert run_cli(*shlex.split(cause["command"])[1:]).returncode == 1

    build.compile_library("libanswer.so", source, versions="V2 { *; };")
    (message,) = run_explain(log, "--target", "python3")
    assert get_statuses(message)[f"missing-{fault}"] == "ruled-out"

    extension.unlink()
    (message,) = run_explain(log, "--target", "python3")
    assert set(get_statuses(message).values()) == {"not-checked"}
    assert f"the log names {extension}, which does not exist" in message["causes"][0]["reason"]


@pytest.mark.parametrize(
    "log",
    [
        "ImportError: libabsent.so.1: cannot open shared object file: No such file or directory",
        "undefined symbol: solve_",
        "Segmentation fault",
        "OMP: Error #15",
    ],
)
def test_nothing_is_ruled_out_for_an_extension_that_the_log_does_not_name(log):
    (message,) = run_explain(log, "--target", require_package_file("/usr/bin/python3", "python3"))
    assert "ruled-out" not in get_statuses(message).values()
    assert any("--dlopen" in cause["reason"] for cause in message["causes"])


def test_nothing_is_ruled_out_without_evidence(build):
    dynamic = build.compile_program("dynamic", "int main(void) {}")
    static = build.compile_program("static", "int main(void) {}", "-static")
    for log, target, expected in (
        ("OMP: Error #15", dynamic, "ruled-out"),
        ("OMP: Error #15", static, "not-checked"),
        ("Illegal instruction", dynamic, "not-checked"),
    ):
        assert set(get_statuses(run_explain(log, "--target", target)[0]).values()) == {expected}


def test_a_suggested_command_passes_no_path_as_an_option(build):
    build.compile_program("-rf", "int main(void) {}", "-Wl,-rpath,plugins")
    (message,) = run_explain("OMP: Error #15", "--target=-rf", cwd=build.dir)
    arguments = shlex.split(message["causes"][0]["command"])
    assert (arguments[-1], run_cli(*arguments[1:], cwd=build.dir).returncode) == ("./-rf", 0)
    (finding,) = json.loads(run_cli("-f", "json", "--", "-rf", cwd=build.dir).stdout)["findings"]
    assert "-rf" not in finding["fix"].split()
