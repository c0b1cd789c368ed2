"""Edits of a job script: the script fails, and works after the printed command."""

import re

import pytest

from tests.jobs.cluster import SOLVER, Cluster, list_errors
from tests.support.build import run_command
from tests.support.modules import TCL
from tests.support.mpi import build_hello, write_slurm_conf


def run_script(cluster):
    function = f'module() {{ eval "$({cluster.modules.command} bash "$@")"; }}; . ./job.sh'
    return run_command("bash", "-c", function, env=cluster.env, cwd=cluster.dir)


def apply_fix(cluster, text, **options):
    """Run the commands of every error twice, and return the distinct fixes."""
    script = cluster.write_script("job.sh", text)
    errors = [f for f in cluster.audit_job(script, **options).findings if f.severity == "error"]
    for command in [command for finding in errors for command in finding.fix_commands] * 2:
        assert run_command("sh", "-c", command).returncode == 0
    assert list_errors(cluster.audit_job(script, **options)) == []
    return {finding.fix.removeprefix("in job.sh, ") for finding in errors}


@pytest.mark.parametrize(
    ("text", "expected_fix"),
    [
        (
            "module load solve/1  # [a|b] & \\1 'c'\n./solver",
            "change line 2 to `module load solve/2  #",
        ),
        ("module purge; module load other solve/1\n./solver", "module load other solve/2`"),
        ("if true; then\n\ttrue &&\n\t./solver\nfi", "add `module load solve/2` before line 3"),
        ("module load other\nmodule purge\n./solver", "add `module load solve/2` before line 4"),
        (
            "module load solve/2\nmodule load shadow\n./solver",
            "remove line 3, `module load shadow`",
        ),
        (
            "module load solve/2\nmodule load \\\n shadow\n./solver",
            "add `module unload shadow` before line 5",
        ),
        ("module load solve/2 | cat\n./solver", "change line 2 to `module load solve/2`"),
        ("module load solv/2\n./solver", "change line 2 to `module load solve/2`"),
        ("module load solve/1.5\n./solver", "change line 2 to `module load solve/2`"),
        (
            "LD_LIBRARY_PATH=$PWD/apps/2/lib\n./solver",
            "to `export LD_LIBRARY_PATH=$PWD/apps/2/lib`",
        ),
        ('export LD_LIBRARY_PATH="~/apps/2/lib"\n./solver', '"$HOME/apps/2/lib"`'),
        ("module load solve/2\nexport LD_LIBRARY_PATH=/opt\n./solver", "=/opt:$LD_LIBRARY_PATH`"),
        (
            "module load solve/2\nexport LD_LIBRARY_PATH=~/apps/1/lib:$LD_LIBRARY_PATH\n./solver",
            "change line 3 to `export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:~/apps/1/lib`",
        ),
    ],
)
def test_the_edited_script_works(cluster, text, expected_fix):
    cluster.modules.add("other", "setenv OTHER 1")
    cluster.compile_library("apps/shadow/lib/libsolve.so", "int unrelated;")
    cluster.modules.add("shadow", prefix=cluster.dir / "apps/shadow")
    cluster.write_script("job.sh", text)
    assert run_script(cluster).returncode != 0
    (fix,) = apply_fix(cluster, text)
    assert expected_fix in fix
    assert run_script(cluster).returncode == 0


def test_a_second_missing_library_extends_the_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cluster = Cluster(tmp_path, TCL)
    source = "int solve(void); int mesh(void) { return solve(); }"
    library = cluster.compile_library("mesh/lib/libmesh.so", source, cluster.library, rpath=False)
    cluster.modules.add("mesh/3", prefix=cluster.dir / "mesh")
    flag = f"-Wl,-rpath-link,{cluster.library.parent}"
    main = "int mesh(void); int main(void) { return mesh(); }"
    cluster.compile_program("mesher", main, library, flag, rpath=False)
    (fix,) = apply_fix(cluster, "./mesher")
    assert (
        fix == "add `module load mesh/3` before line 2, and add `module load solve/2` before line 2"
    )
    assert run_script(cluster).returncode == 0


def test_the_submitters_library_path_is_unset(cluster):
    cluster.compile_program("solver", SOLVER, cluster.library, "-Wl,--enable-new-dtags")
    cluster.env["LD_LIBRARY_PATH"] = str(cluster.dir / "stale")
    cluster.compile_library("stale/libsolve.so", "int unrelated;")
    cluster.env["MODULEPATH"] = ""
    assert apply_fix(cluster, "#SBATCH -n 1\n\n./solver") == {
        "add `unset LD_LIBRARY_PATH` before line 4"
    }
    assert run_script(cluster).returncode == 0


def test_an_edit_that_breaks_another_line_is_not_offered(cluster):
    source = "int old_solve(void); int main(void) { return old_solve(); }"
    cluster.compile_program("old", source, cluster.dir / "apps/1/lib/libsolve.so", rpath=False)
    script = cluster.write_script("job.sh", "module load solve/1\n./solver; ./old")
    finding = cluster.audit_job(script).findings[0]
    assert finding.rule == "missing-symbol"
    assert not [command for command in finding.fix_commands if command.startswith("sed")]


def test_a_module_that_an_unresolved_line_may_need_is_kept(cluster):
    cluster.modules.add("shadow", prefix=cluster.dir / "apps/1")
    text = "module load solve/2\nmodule load shadow\n./solver\n$(cat name)"
    finding = cluster.audit_job(cluster.write_script("job.sh", text)).findings[0]
    assert finding.rule == "missing-symbol"
    assert not re.search("remove line|module unload", finding.fix)


@pytest.mark.parametrize(
    ("line", "expected_line"),
    [
        (
            "mpirun.mpich --mca btl ^tcp -x A -x B=1 --oversubscribe -np 2 ./hello -x input",
            "mpirun.mpich -genv B 1 -np 2 ./hello -x input",
        ),
        (
            "mpirun.openmpi -genv A 1 -ppn 2 ./serial",
            "mpirun.openmpi -x A=1 --map-by ppr:2:node ./serial",
        ),
        ("srun --mpi pmix -n 2 ./hello", "srun --mpi=pmi2 -n 2 ./hello"),
        ("mpirun.openmpi --oversubscribe -np 2 ./hello", "/usr/bin/mpirun.mpich -np 2 ./hello"),
    ],
)
def test_a_launch_is_corrected_with_its_options(cluster, line, expected_line):
    build_hello(cluster, "debian-mpich", name="hello")
    cluster.compile_program("serial", "int main(void) {}")
    variables = {"SLURM_CONF": str(write_slurm_conf(cluster)["SLURM_CONF"])}
    assert apply_fix(cluster, line, env=variables) == {f"change line 2 to `{expected_line}`"}
