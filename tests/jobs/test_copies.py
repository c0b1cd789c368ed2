"""Programs that a script copies or links into a scratch directory, against the real shell."""

import pytest

from tests.jobs.cluster import SOLVER, list_errors, list_skip_reasons
from tests.support.build import run_command

SCRATCH = "W=$TMPDIR/$USER-$SLURM_JOB_ID; mkdir -p $W"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "commands",
    [
        f"{SCRATCH}; cp solver $W/; cd $W; ./solver",
        f"{SCRATCH}; cp -p solver input $W; cp input $W; $W/solver > $W/log",
        f"{SCRATCH}; cd $W; cp $SLURM_SUBMIT_DIR/solver app; ./app",
        f"{SCRATCH}; cp -r build $W; cd $W/build; ./solver",
        f"{SCRATCH}; cp -a build/. $W; cd $W; ./solver",
        f"{SCRATCH}; cp build/* $W; mkdir $W/a; cd $W/a; ../solver",
        "cp solver $TMPDIR; cd $TMPDIR; ./solver",
        "cd $(mktemp -d); ln -s $SLURM_SUBMIT_DIR/solver; ./solver",
        "mkdir -p run_$SLURM_JOB_ID && cd run_$SLURM_JOB_ID; ln -s ../solver .; ./solver",
        "mkdir run_$SLURM_JOB_ID; cd run_$SLURM_JOB_ID; ../solver",
        "mkdir run; ln -sf ../solver run/app; run/app",
        "cp /bin/true app; cp solver app; ./app",
        "for n in $(cat input); do mkdir c$n; cp solver c$n; (cd c$n; ./solver); done",
    ],
)
def test_a_copy_has_the_verdict_of_its_source(cluster, commands, version):
    cluster.write_file("input", "1\n")
    (cluster.dir / "build").mkdir()
    (cluster.dir / "build/solver").hardlink_to(cluster.solver)
    (cluster.dir / "tmp").mkdir()
    text = f"export LD_LIBRARY_PATH=$PWD/apps/{version}/lib\n{commands}"
    script = cluster.write_script("job.sh", text)
    report = cluster.audit_job(script)
    variables = {
        "SLURM_JOB_ID": "7",
        "SLURM_SUBMIT_DIR": cluster.dir,
        "TMPDIR": cluster.dir / "tmp",
    }
    done = run_command(script, env=variables, cwd=cluster.dir)
    assert ("undefined symbol" in done.stderr, done.returncode != 0) == (version == 1,) * 2
    assert list_skip_reasons(report) == []
    assert list_errors(report) == ([("missing-symbol", [3])] if version == 1 else [])


@pytest.mark.parametrize(
    "commands",
    [
        f"{SCRATCH}; cp solver $W; cd $W; gcc -o solver solver.c; ./solver",
        f"{SCRATCH}; cp solver $W; cd $W; make; ./solver",
        f"{SCRATCH}; cp solver $W; mv other $W/solver; $W/solver",
        f"{SCRATCH}; cp solver $W; patchelf --set-rpath $PWD/apps/2/lib $W/solver; $W/solver",
        f"{SCRATCH}; cp solver $W/a; cd $W-other; ./a",
        f"{SCRATCH}; cp solver apps/2/lib/libsolve.so $W; cd $W; LD_LIBRARY_PATH=/opt: ./solver",
        f"{SCRATCH}; cp relocatable $W; $W/relocatable",
        "gcc -o solver solver.c; cp solver $TMPDIR; $TMPDIR/solver",
        "if grep -q a b; then cp /bin/true app; else cp solver app; fi; ./app",
        "cp -n solver relocatable; ./relocatable",
        "patchelf --set-rpath $PWD/apps/2/lib solver; ./solver",
    ],
)
def test_a_copy_that_may_differ_from_its_source_is_not_checked(cluster, commands):
    flag = "-Wl,-rpath,$ORIGIN/apps/2/lib"
    cluster.compile_program("relocatable", SOLVER, cluster.library, flag, rpath=False)
    report = cluster.audit_job(cluster.write_script("job.sh", commands))
    assert (report.findings, report.recap["ok"], len(list_skip_reasons(report))) == ([], 0, 1)


def test_a_copied_python_script_is_read_from_its_source(cluster):
    cluster.add_virtual_environment("venv")
    text = f". venv/bin/activate; {SCRATCH}; cp run.py $W; cd $W; python -u run.py"
    report = cluster.audit_job(cluster.write_script("job.sh", text))
    assert list_errors(report) == [("missing-library", [2])]
