"""Job scripts under a real Slurm, broken and repaired: each verdict must match what happened.

In a script, `@{BROKEN|REPAIRED}` is the edit, and `# fails` marks the line that the finding cites.
"""

import re
import shlex
from typing import NamedTuple

import pytest

from tests.jobs.cluster import Cluster, list_errors, list_skip_reasons
from tests.support.components import require_stack, require_tool
from tests.support.modules import TCL, get_tool_command
from tests.support.mpi import RUN_AS_ROOT, build_hello, write_slurm_conf
from tests.support.slurm import run_in_slurm


class Case(NamedTuple):
    rule: str
    script: str
    variables: dict[str, str] = {}  # noqa: RUF012


LIBRARY, SYMBOL, LAUNCH = "missing-library", "missing-symbol", "mpi-launch"
CASES = {
    "purge-and-load": Case(LIBRARY, """
        #SBATCH --job-name=solve --time=00:05:00
        module load solve/2
        module purge
        @{|module load solve/2}
        module list
        echo "Started on $(hostname) at `date`"
        srun ./solver input.dat > >(cat) 2>&1  # fails
    """),
    "misspelt-module": Case("module-load-failed", """
        #SBATCH -N 1
        set -euo pipefail
        module load @{solve/3|solve/2}  # fails
        ./solver
    """),
    "ml-swap": Case(SYMBOL, """
        ml solve/@{2|1}
        ml swap solve solve/@{1|2}
        time ./solver  # fails
    """),
    "environment-modules": Case(SYMBOL, """
        source "$MODULESHOME/init/bash"
        module load solve/2
        @{module unload solve; module load solve/1|}
        taskset -c 0-1023 stdbuf -oL ./solver  # fails
    """, {"LMOD_CMD": "", "MODULES_CMD": "{modulecmd}", "MODULESHOME": "{modules_home}"}),
    "export-none": Case(LIBRARY, """
        #SBATCH --export=NONE
        @{|unset SLURM_EXPORT_ENV}
        export LD_LIBRARY_PATH=$SLURM_SUBMIT_DIR/apps/2/lib
        srun --ntasks 1 ./solver  # fails
    """),
    "submitter-environment": Case(LIBRARY, """
        #SBATCH --export=@{HOME,CASE=1|ALL,CASE=1}
        ./solver "$CASE"  # fails
    """, {"LD_LIBRARY_PATH": "{directory}/apps/2/lib"}),
    "chdir": Case(SYMBOL, """
        #SBATCH --chdir=apps/@{1|2}
        export LD_LIBRARY_PATH=$PWD/lib:$LD_LIBRARY_PATH
        "${SLURM_SUBMIT_DIR}"/solver  # fails
    """),
    "array": Case(SYMBOL, """
        #SBATCH --array=0-1%1
        versions=(2 @{1|2})
        module load solve/${versions[$SLURM_ARRAY_TASK_ID]}
        srun ./solver "case_$SLURM_ARRAY_TASK_ID"  # fails
    """),
    "loop-in-a-new-directory": Case(SYMBOL, """
        set -e
        for version in $(seq @{1|2} 2); do
            mkdir -p runs/$version && cd runs/$version
            cp ../../run.py .
            LD_LIBRARY_PATH=$SLURM_SUBMIT_DIR/apps/$version/lib ../../solver  # fails
            cd -
        done
    """),
    "sourced-function": Case(LIBRARY, """
        . ./site.sh
        run_case() {
            /usr/bin/env OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1} timeout 60 "$@"  # fails
        }
        @{|set_up_solver 2}
        run_case ./solver
    """),
    "wrapper-under-srun": Case(SYMBOL, """
        #SBATCH -n 2
        export SOLVE_VERSION=@{1|2}
        srun -l --cpu-bind=none bin/solve --steps 10  # fails
    """),
    "here-document": Case(LIBRARY, """
        library_directory=$PWD/apps/2/lib
        srun -n1 bash <<-EOF  # fails
        @{|export }LD_LIBRARY_PATH=$library_directory
        ./solver
        EOF
    """),
    "debugger": Case(LIBRARY, """
        @{|module load solve}
        gdb -q -nx -batch -return-child-result -ex run --args ./solver -v  # fails
    """),
    "srun-mpi": Case(LAUNCH, """
        #SBATCH --ntasks=2
        srun --mpi=@{pmi2|pmix} -n $SLURM_NTASKS ./hello-openmpi  # fails
    """),
    "mpi-type-variable": Case(LAUNCH, """
        #SBATCH --ntasks-per-node 2
        @{|export SLURM_MPI_TYPE=pmi2}
        srun ./hello-mpich  # fails
    """),
    "multi-prog": Case(LAUNCH, """
        #SBATCH -n 2
        srun --mpi @{none|pmi2} --multi-prog programs.conf  # fails
    """),
    "foreign-mpirun": Case(LAUNCH, """
        #SBATCH -n 2
        launcher=mpirun.@{openmpi|mpich}
        $launcher -np 2 ./hello-mpich  # fails
    """),
    "mpirun-export": Case(SYMBOL, """
        #SBATCH -n 2
        mpirun.openmpi --mca btl self,vader --bind-to none --oversubscribe \\
            -x LD_LIBRARY_PATH=$PWD/apps/@{1|2}/lib -np 2 ./solver
    """),
    "mpmd": Case(LIBRARY, """
        #SBATCH -n 2
        path=$PWD/apps/2/lib
        mpiexec.mpich -@{env|genv} LD_LIBRARY_PATH $path -n 1 ./solver : -n 1 ./solver  # fails
    """),
    "conda": Case(LIBRARY, """
        eval "$(micromamba shell hook --shell bash)"
        micromamba activate ./@{conda-stale|conda-env}
        $SOLVER  # fails
    """),
    "venv": Case(LIBRARY, """
        source venv/bin/activate
        @{|module load solve/2}
        srun python -u run.py  # fails
    """),
    "mpi4py": Case(LAUNCH, """
        #SBATCH -n 2
        export PATH=$MPI4PY_PREFIX/bin:$PATH
        srun --mpi=@{pmi2|pmix} python -m mpi4py ranks.py  # fails
    """, {"MPI4PY_PREFIX": "{scipy}"}),
    "pbs": Case(SYMBOL, """
        #PBS -N solve
        #PBS -l walltime=00:05:00
        #PBS -V
        cd $PBS_O_WORKDIR
        module load solve/@{1|2}
        ./solver  # fails
    """, {"PBS_O_WORKDIR": "{directory}"}),
    "broken-utility": Case(SYMBOL, """
        @{export |}LD_LIBRARY_PATH=$PWD/old-pcre
        echo solved | grep -P 'sol+ved'  # fails
    """),
}  # fmt: skip
SYMPTOMS = {
    LIBRARY: "libsolve.so: cannot open shared object file",
    SYMBOL: "undefined symbol",
    LAUNCH: "rank 0 of 1|MPI_Init",
    "module-load-failed": "module.s. are unknown",
}
VARIANTS = ("broken", "repaired")
WRAPPER = """#!/bin/sh
top=$(dirname "$(readlink -f "$0")")/..
export LD_LIBRARY_PATH="$top/apps/$SOLVE_VERSION/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$top/solver" "$@"
"""
RANKS = "from mpi4py import MPI\nprint('rank 0 of', MPI.COMM_WORLD.size)\n"


def format_script(case, variant):
    text = re.sub(r"@\{(.*?)\|(.*?)\}", rf"\{VARIANTS.index(variant) + 1}", case.script)
    return "#!/bin/bash" + re.sub(r"\n {4,8}", "\n", text)


def get_variables(cluster, case):
    fields = {
        "directory": cluster.dir,
        "modulecmd": get_tool_command(TCL),
        "modules_home": require_stack(TCL),
        "scipy": require_stack("scipy"),
    }
    variables = {name: value.format(**fields) for name, value in case.variables.items()}
    return cluster.env | variables


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_tool("gdb")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    micromamba_directory = str(require_tool("micromamba")).rpartition("/")[0]
    cluster.env |= {name: str(value) for name, value in RUN_AS_ROOT.items()}
    cluster.env["OMPI_MCA_oob_tcp_if_include"] = "lo"  # the namespace has no other interface
    cluster.env["PATH"] += f":{micromamba_directory}"
    build_hello(cluster, "debian-openmpi", name="hello-openmpi")
    build_hello(cluster, "debian-mpich", name="hello-mpich")
    cluster.add_conda_environment("conda-env", cluster.dir / "apps/2/lib")
    cluster.add_conda_environment("conda-stale", cluster.dir / "deleted/lib")
    cluster.add_virtual_environment("venv")
    cluster.compile_library("old-pcre/libpcre2-8.so.0", "int pcre_compile;")
    cluster.write_script("bin/solve", WRAPPER)
    cluster.write_file("ranks.py", RANKS)
    cluster.write_file("programs.conf", "# task program\n0 ./hello-mpich\n1 ./hello-mpich %t\n")
    cluster.write_file("site.sh", 'set_up_solver() { module load "solve/$1"; }\n')
    return cluster


@pytest.fixture(scope="module")
def job_results(cluster):
    """For each script's name: whether it worked, and its output."""
    commands = ["source /usr/share/lmod/lmod/init/bash"]
    for name, case in CASES.items():
        variables = [f"{key}={value}" for key, value in get_variables(cluster, case).items()]
        for variant in VARIANTS:
            script = cluster.write_script(f"{name}-{variant}.sh", format_script(case, variant))
            options = [f"--job-name={script.stem}", f"--output={script}.out", "--open-mode=append"]
            commands.append(shlex.join(["env", *variables, "sbatch", *options, str(script)]))
    commands += ['while [ -n "$(squeue -h)" ]; do sleep 0.5; done', "scontrol -o show jobs"]
    done = run_in_slurm("\n".join(commands), conf=["MinJobAge=3600"], cwd=cluster.dir, timeout=900)
    results = {}
    for name, state in re.findall(r"JobName=(\S+).* JobState=(\w+)", done.stdout):
        output = (cluster.dir / f"{name}.sh.out").read_text(errors="replace")
        has_worked = state == "COMPLETED" and bool(re.search(r"solved|of 2", output))
        results[name] = has_worked and results.get(name, (True,))[0], output
    assert len(results) == len(CASES) * len(VARIANTS), done.stderr
    return results


def audit_variant(cluster, name, variant):
    variables = get_variables(cluster, CASES[name])
    variables["SLURM_CONF"] = str(write_slurm_conf(cluster)["SLURM_CONF"])
    return cluster.audit_job(f"{name}-{variant}.sh", env=variables)


def check_case(cluster, job_results, name):
    case = CASES[name]
    has_worked, output = job_results[f"{name}-broken"]
    assert not has_worked, output
    assert re.search(SYMPTOMS[case.rule], output), output
    lines = format_script(case, "broken").splitlines()
    line_number = next(i for i, line in enumerate(lines, 1) if line.endswith(("# fails", "\\")))
    report = audit_variant(cluster, name, "broken")
    assert (case.rule, [line_number]) in list_errors(report)
    assert (report.failures, report.exit_status()) == ([], 1)

    has_worked, output = job_results[f"{name}-repaired"]
    assert has_worked, output
    report = audit_variant(cluster, name, "repaired")
    assert (list_errors(report), list_skip_reasons(report), report.failures) == ([], [], [])
    assert set(report.get_statuses().values()) == {"ok"}


def test_each_verdict_matches_the_run(cluster, job_results, monkeypatch, subtests):
    """One test, so that parallel workers do not each start a Slurm."""
    monkeypatch.chdir(cluster.dir)
    for name in CASES:
        with subtests.test(name):
            check_case(cluster, job_results, name)
