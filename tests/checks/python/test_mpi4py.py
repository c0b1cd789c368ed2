"""The launch verdict of a Python program, against a real Slurm."""

import pytest

from tests.support.build import audit_paths, list_problems, run_command
from tests.support.components import require_stack
from tests.support.mpi import get_single_finding
from tests.support.packages import run_pip
from tests.support.python import build_python_scenario, create_venv
from tests.support.slurm import format_configuration, run_in_slurm

SOURCE = "from mpi4py import MPI\nprint(MPI.COMM_WORLD.rank, 'of', MPI.COMM_WORLD.size)\n"


@pytest.fixture
def python(build):
    python = create_venv(build, python=require_stack("scipy") / "bin/python")
    run_pip("install", "--no-compile", "--only-binary=:all:", "mpi4py==4.1.1", python=python)
    return python


def test_two_worlds_of_one_rank(build, python):
    script = build.write_file("run.py", f"#!{python}\n{SOURCE}")
    conf = build.write_file("slurm.conf", format_configuration(build.dir))
    env = {"MPI4PY_LIBMPI": require_stack("mpich") / "lib"}
    commands = (f"srun -n2 --mpi={name} {python} -B {script} | sort" for name in ("none", "pmi2"))
    result = run_in_slurm("; ".join(commands), env=env)
    assert result.stdout.splitlines() == ["0 of 1", "0 of 1", "0 of 2", "1 of 2"], result.stderr
    env["SLURM_CONF"] = conf
    report = audit_paths(script, env=env, launch="srun --mpi=none")
    assert list_problems(report) == ["error mpi-launch"]
    assert "srun --mpi=pmi2" in report.findings[0].fix
    assert list_problems(audit_paths(script, env=env, launch="srun --mpi=pmi2")) == []
    assert "plain srun" in get_single_finding(audit_paths(script, env=env), "mpi-launch").message
    script.write_text(f"#!{python}\nimport mpi4py\n")  # which does not load MPI
    assert list_problems(audit_paths(script, env=env, launch="srun --mpi=none")) == []


@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "MPI4PY_LIBMPI"])
def test_the_build_and_the_library_are_those_that_mpi4py_selects(python, variable):
    code = (
        "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
        "print(open('/proc/self/maps').read())"
    )
    for name in ("mpich", "openmpi"):
        env = {variable: require_stack(name) / "lib"}
        mapped_paths = run_command(python, "-B", "-c", code, env=env).stdout.split()
        scenario = build_python_scenario(python, "-m", "mpi4py", "-c", code, env=env)
        (step,) = [step for step in scenario.steps if step.target.label.startswith("MPI.")]
        extension, library = step.processes[0].added[:2]
        assert library.label.startswith("libmpi.")
        assert {extension.real_path, library.real_path} <= set(mapped_paths)
