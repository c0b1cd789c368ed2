"""script-command-fails, against the real micromamba and launchers."""

import sys
from pathlib import Path

import pytest

from linkaudit.jobs.launcher_options import FAMILY_OPTIONS
from tests.jobs.cluster import list_errors
from tests.support.build import run_command
from tests.support.components import require_stack, require_tool
from tests.support.mpi import RUN_AS_ROOT
from tests.support.slurm import run_isolated

RULE = "script-command-fails"
HOOK = 'eval "$(micromamba shell hook --shell bash)"'
ACTIVATE = "micromamba activate ./conda-env"


@pytest.fixture
def variables(cluster):
    cluster.add_conda_environment("conda-env", cluster.library.parent)
    (cluster.dir / "tools").mkdir()
    (cluster.dir / "tools/micromamba").symlink_to(require_tool("micromamba"))
    cluster.write_file(".bashrc", f"case $- in *i*) ;; *) return;; esac\n{HOOK}\n")
    cluster.write_file("setup.sh", HOOK)
    return cluster.env | {"PATH": f"{cluster.dir}/tools:/usr/bin:/bin"}


@pytest.mark.parametrize(
    ("setup", "has_function"),
    [
        (":", False),
        (". ~/.bashrc", False),
        (f"({HOOK})", False),
        (HOOK, True),
        (". ./setup.sh", True),
    ],
)
def test_activation_needs_the_shell_function(cluster, variables, setup, has_function):
    script = cluster.write_script("job.sh", f"{setup}\n{ACTIVATE}\n./solver")

    def run_script():
        return run_isolated(script, env=variables, cwd=cluster.dir).returncode == 0

    assert run_script() == has_function
    report = cluster.audit_job(script, env=variables)
    expected_errors = [] if has_function else [("missing-library", [4]), (RULE, [3])]
    assert sorted(list_errors(report)) == expected_errors
    for finding in () if has_function else report.findings:
        assert finding.fix == f"in job.sh, add `{HOOK}` before line 3"
        run_command("sh", "-c", *finding.fix_commands)
    assert run_script()


@pytest.mark.parametrize(
    ("text", "extra_variables"),
    [
        (f"#!/bin/bash -l\n{ACTIVATE}", {}),
        (f"#$ -cwd -V\n{ACTIVATE}", {}),
        (f"source /etc/profile\n{ACTIVATE}", {}),
        (f"micromamba shell init; . ~/.bashrc\n{ACTIVATE}", {}),
        (f". ./absent.sh || true\n{ACTIVATE}", {}),
        (f"module load mamba\n{ACTIVATE}", {}),
        (f"{ACTIVATE} || module load solve/2", {}),
        (ACTIVATE, {"BASH_FUNC_micromamba%%": "() { :; }"}),
        (ACTIVATE, {"BASH_ENV": "setup.sh"}),
        (ACTIVATE, {"PATH": "/nonexistent"}),
    ],
)
def test_a_function_that_may_be_defined_is_no_error(cluster, variables, text, extra_variables):
    cluster.write_file("modules/Core/mamba.lua", 'set_shell_function("micromamba", ":", ":")\n')
    script = cluster.write_script("job.sh", f"{text}\n./solver\n")
    report = cluster.audit_job(script, env=variables | extra_variables)
    assert (report.recap["ok"], list_errors(report), report.skipped) == (1, [], [])


@pytest.mark.parametrize(
    ("setup", "status"), [(":", 1), (f"{HOOK}; export -f $(compgen -A function)", 0)]
)
def test_the_command_sees_an_exported_function(cluster, variables, setup, status):
    script = cluster.write_script("job.sh", f"{ACTIVATE}\n./solver")
    for command in ([script], [Path(sys.executable).with_name("linkaudit"), "job", script]):
        arguments = "bash", "-c", f'{setup}; "$@"', "bash", *command
        result = run_isolated(*arguments, env=variables, cwd=cluster.dir)
        assert min(result.returncode, 1) == status, result.stdout + result.stderr


def test_an_active_environment_gives_a_warning(cluster, variables):
    variables["CONDA_PREFIX"] = str(cluster.dir / "conda-env")
    (finding,) = cluster.audit_job(cluster.write_script("job.sh", ACTIVATE), env=variables).findings
    assert (finding.rule, finding.severity) == (RULE, "warning")


def test_source_activate_needs_its_script_on_path(cluster):
    cluster.add_conda_environment("base", cluster.dir / "none")
    cluster.add_conda_environment("base/envs/new", cluster.library.parent)
    for name in ("condabin/conda", "bin/conda", "bin/activate"):
        cluster.write_script(f"base/{name}", "")
    variables = {"PATH": f"{cluster.dir}/base/condabin:/usr/bin"}
    script = cluster.write_script("job.sh", "source activate new\n./solver")
    assert "activate: No such file" in run_command(script, env=variables).stderr
    findings = cluster.audit_job(script, env=variables).findings
    assert {finding.rule: finding.fix for finding in findings}[RULE] == (
        f"in job.sh, change line 2 to `source {cluster.dir}/base/bin/activate new`"
    )


@pytest.mark.parametrize("stack", ["mpich", "mvapich", "impi", "openmpi"])
def test_a_launcher_rejects_the_reported_options(cluster, stack):
    launcher = require_stack(stack) / "bin/mpiexec"
    values = {"mca": "a b", "env": "A 1", "genv": "A 1", "x": "PATH", "genvlist": "A"}
    values |= dict.fromkeys(("npernode", "ppn", "perhost"), "1")
    values |= {"bootstrap": "fork", "launcher": "fork", "hosts": "localhost"}
    lines = [
        f"{launcher} {'-' if name == 'x' else '--'}{name} {values.get(name, '')} -n 1 true"
        for name in sorted(FAMILY_OPTIONS)
    ]
    errors = list_errors(cluster.audit_job(cluster.write_script("job.sh", "\n".join(lines))))
    assert [rule for rule, _ in errors] == [RULE] * (9 if stack == "openmpi" else 7)
    for _, (number,) in errors:
        done = run_isolated("sh", "-c", lines[number - 2], env=RUN_AS_ROOT | {"HOME": cluster.dir})
        assert done.returncode != 0
        assert "unrecognized" in done.stdout + done.stderr
