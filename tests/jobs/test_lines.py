"""What each kind of line gives. The last line of each script starts `./solver`, or hides it."""

import pytest

from tests.jobs.cluster import Cluster, list_errors, list_skip_reasons
from tests.support.build import run_command
from tests.support.components import require_debian_12, require_stack, require_tool
from tests.support.modules import both_tools
from tests.support.mpi import RUN_AS_ROOT, build_hello, write_slurm_conf
from tests.support.slurm import run_isolated

LOAD = "module load solve/2"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("lines"))
    cluster.add_conda_environment("miniconda", cluster.dir / "none")
    cluster.write_script("miniconda/bin/conda", "exit 1")
    cluster.write_file("miniconda/bin/activate", "exit 1\n")
    cluster.write_file("miniconda/etc/profile.d/conda.sh", "exit 1\n")
    cluster.add_conda_environment("miniconda/envs/new", cluster.dir / "apps/2/lib")
    cluster.write_file(
        "miniconda/envs/new/etc/conda/deactivate.d/solve.sh", "unset LD_LIBRARY_PATH\n"
    )
    cluster.write_file(
        ".bashrc",
        """__conda_setup="$("$HOME/miniconda/bin/conda" 'shell.bash' 'hook' 2> /dev/null)"
        if [ $? -eq 0 ]; then eval "$__conda_setup"; else exit 1; fi
        case $- in *i*) ;; *) return;; esac
        eval "$(dircolors)"
        """,
    )
    cluster.add_virtual_environment("venv")
    cluster.write_file("no-interpreter-line", "./solver\n").chmod(0o755)
    return cluster


@pytest.fixture
def audit_text(shared_cluster, monkeypatch):
    monkeypatch.chdir(shared_cluster.dir)

    def audit_text(text, *arguments, **options):
        script = shared_cluster.write_script("job.sh", text)
        report = shared_cluster.audit_job(script, *arguments, **options)
        assert not report.failures
        return report

    return audit_text


@pytest.mark.parametrize(
    "line",
    [
        "srun -N1 -n 4 -c$SLURM_CPUS_PER_TASK --ntasks=$(wc -l < hosts) --exclusive -lK ./solver",
        "srun --mem 1G --gres=gpu:1 -o out.%t --cpu-bind cores -- ./solver -n 1 &",
        "srun -n 1 hostname : -n 2 solver",
        "mpiexec.hydra -ppn 2 -hostfile $TMPDIR/hosts -genv A=1 -genv B 2 -prepend-rank ./solver",
        "mpirun --new-option 3 --map-by ppr:2:node -wdir apps ../solver",
        "/usr/bin/time -v nice -n 5 valgrind --tool=memcheck ./solver 2>&1 | tee log",
        "time OMP_NUM_THREADS=4 ./solver < input",
        "seq 100 | xargs -P 4 -I{} ./solver {}",
        "find . -name '*.dat' -exec ./solver {} +",
        "while read -r name; do srun ./solver $name; done < cases",
        "for ((i = 0; i < 9; i++)); do ./solver $i; done",
        "srun bash -lc 'ulimit -s unlimited; exec \"$0\" $SLURM_PROCID' ./solver",
        "chmod +x solver; cp run.py .; mkdir -p apps; make --version; ./solver",
        'mkdir "run_$SLURM_JOB_ID"; cd "run_$SLURM_JOB_ID"; $SLURM_SUBMIT_DIR/solver',
        "result=$(./solver)",
        "./no-interpreter-line",
        "${1:-./solver}",
    ],
)
def test_a_launch_line_is_resolved(audit_text, line):
    report = audit_text(line)
    assert (list_errors(report), list_skip_reasons(report)) == ([("missing-library", [2])], [])


@pytest.mark.parametrize(
    "setup",
    [
        "ml -q solve/1; ml -solve solve/2",
        "if command -v module > /dev/null; then time module --ignore_cache add solve/2; fi",
        "module load solve/9 2> /dev/null || module load solve/2",
        "module is-loaded solve || module load solve/2",
        "source /etc/profile; unset MODULEPATH; module use modules/Core; module load solve",
        "source ~/.bashrc; conda activate new",
        "source miniconda/etc/profile.d/conda.sh; conda activate base; conda activate new",
        "PATH=~/miniconda/bin:$PATH; source activate new",
        ". $(miniconda/bin/conda info --base)/etc/profile.d/conda.sh; mamba activate new",
        "source ~/miniconda/bin/activate ./miniconda/envs/new",
    ],
)
def test_an_environment_is_followed(audit_text, setup):
    report = audit_text(f"{setup}\n./solver")
    assert (report.recap["ok"], list_errors(report), list_skip_reasons(report)) == (1, [], [])


@pytest.mark.parametrize(
    "text",
    [
        f"({LOAD})\n./solver",
        f"{LOAD} | cat\n./solver",
        f"{LOAD}\nsrun --export=NONE ./solver",
        f"{LOAD}\nmpiexec.mpich -genvnone ./solver",
        f"{LOAD}\nenv -u LD_LIBRARY_PATH ./solver",
        "conda activate ./miniconda/envs/new; conda deactivate\n./solver",
        "conda run -p miniconda/envs/new ./solver\nconda run -p ./miniconda ./solver",
        '. venv/bin/activate\npython <<EOF\nimport fastsolve\nprint("$HOME")\nEOF',
    ],
)
def test_an_environment_is_lost(audit_text, text):
    assert list_errors(audit_text(text)) == [("missing-library", [3])]


@pytest.mark.parametrize(
    ("line", "expected_reason"),
    [
        ("srun $(cat program)", "the command `$(cat program)` is computed at run time"),
        ("srun $(cat options) ./solver", "is computed at run time"),
        ("srun --mpi=$(cat type) ./solver", "--mpi or --export is computed"),
        ("srun --mpi=pmi3 ./solver", "unknown --mpi type 'pmi3'"),
        ("absent-command", "absent-command is not found on PATH"),
        ("srun ./no-interpreter-line", "neither an ELF file nor a script"),
        ("./run.py", "run.py is not executable"),
        ("cd $TMPDIR; ./solver", "depends on the working directory"),
        ("#SBATCH -n 1\ncd $(dirname $0); ./solver", "depends on the working directory"),
        ("LD_LIBRARY_PATH=$(pwd -L; date) ./solver", "LD_LIBRARY_PATH is decided at run time"),
        ("mpicc -o solver solver.c; ./solver", "./solver is created at run time"),
        ("make; ./solver", "it is built at run time"),
        ("tar xf libs.tar; LD_LIBRARY_PATH=libs ./solver", "libs in LD_LIBRARY_PATH is written"),
        ("ln -s x apps/libsolve.so; LD_LIBRARY_PATH=apps ./solver", "is written at run time"),
        ("pip install x; venv/bin/python run.py", "installs Python packages"),
        ("spack load solve; ./solver", "`spack` is not run"),
        ("conda activate absent; ./solver", "the conda environment absent is not found"),
        ("module load $(cat name); ./solver", "an argument of `module` is computed"),
        ('eval "$(cat setup)"; ./solver', "the code of `eval` is computed"),
        ("ssh node ./solver", "the commands that ssh runs are not followed"),
        ("cd /absent || exit; ./solver", "the script exits with a failure"),
        ("bash ./job.sh", "exceeds the limit of 8 nested scripts"),
    ],
)
def test_an_unresolved_line_is_not_checked(audit_text, line, expected_reason):
    report = audit_text(line)
    line_number = 2 + line.count("\n")
    reasons = [reason for reason in list_skip_reasons(report) if expected_reason in reason]
    assert [reason.partition(":")[0] for reason in reasons] == [f"line {line_number}"]
    assert (report.recap["ok"], report.findings) == (0, [])


@pytest.mark.parametrize(
    "text",
    [
        "module load absent && ./solver\n/bin/dash -c venv/bin/python",
        "module load absent || exit 1\n./solver",
    ],
)
def test_a_load_that_is_not_recovered_from_is_an_error(audit_text, text):
    assert list_errors(audit_text(text)) == [("module-load-failed", [2])]


def test_utilities_are_no_targets(audit_text):
    report = audit_text(f"{LOAD}\necho $(date) | tee log; nvidia-smi; cp a b; srun hostname")
    assert (report.findings, report.skipped, report.recap["ok"]) == ([], [], 1)


def test_the_job_name_is_known(audit_text):
    assert list_errors(audit_text("#SBATCH -J solver\n./$SLURM_JOB_NAME")) == [
        ("missing-library", [3])
    ]


@pytest.mark.parametrize(
    ("stack", "command"),
    [
        ("gromacs", "gmx"),
        ("impi", "mpiexec -n 2 hostname; cpuinfo"),
        ("lammps", "lmp"),
        ("r", "R -e 1; R --no-save < input.R"),
    ],
)
def test_real_activation_scripts_are_resolved(audit_text, stack, command):
    report = audit_text(f"conda activate {require_stack(stack)}\n{command}")
    assert (list_errors(report), list_skip_reasons(report)) == ([], [])
    assert any(target.path.startswith(str(require_stack(stack))) for target in report.targets)


def test_arguments_select_the_branch(audit_text):
    text = 'module load "solve/$1"\n./solver'
    assert list_errors(audit_text(text, "1")) == [("missing-symbol", [3])]
    assert audit_text(text, "2").recap["ok"] == 1


def test_one_program_has_a_verdict_for_each_line(audit_text):
    report = audit_text(f"./solver\n{LOAD}\n./solver")
    statuses = {target.unit[-2:]: status for target, status in report.get_statuses().items()}
    assert statuses == {":2": "failed", ":4": "ok"}


@pytest.mark.parametrize(
    ("header", "is_inherited"),
    [
        ("#PBS -V\ncd $PBS_O_WORKDIR", True),
        ("#PBS -v LD_LIBRARY_PATH\ncd $PBS_O_WORKDIR", True),
        ("#PBS -l select=1\ncd $PBS_O_WORKDIR", False),
        ("#$ -cwd -V", True),
        ("#$ -cwd", False),
        ("#BSUB -n 2", True),
        ('#BSUB -env "none"', False),
        ("date\n#SBATCH --export=NONE", True),  # too late to be a directive
        ("##SBATCH --export=NONE", True),
    ],
)
def test_directives_decide_the_environment(audit_text, shared_cluster, header, is_inherited):
    variables = {"LD_LIBRARY_PATH": str(shared_cluster.library.parent), "HOME": "/"}
    report = audit_text(f"{header}\n./solver", env=variables)
    assert (report.recap["ok"], report.recap["failed"]) == (is_inherited, not is_inherited)


def test_a_login_environment_has_the_default_modules(audit_text):
    report = audit_text(
        "#SBATCH --export=NONE\n./solver", env={"LMOD_SYSTEM_DEFAULT_MODULES": "solve/1"}
    )
    assert list_errors(report) == [("missing-symbol", [3])]
    assert ("loaded modules", "solve/1") in report.findings[0].details


@both_tools
@pytest.mark.parametrize(
    "commands",
    [
        "module load solve/2 absent",
        "module load preload; module load solve/1",
        "module load preload solve/1; module purge",
        "module load solve/2; module unload solve",
        "export LD_LIBRARY_PATH=$PWD/apps/2/lib; module load solve/1; module purge",
        "export LD_LIBRARY_PATH=$PWD/apps/2/lib; module load solve/1",
    ],
)
def test_modules_agree_with_the_shell(tmp_path, monkeypatch, tool, commands):
    monkeypatch.chdir(tmp_path)
    cluster = Cluster(tmp_path, tool)
    cluster.modules.add("preload", f"prepend-path LD_PRELOAD {cluster.library}")
    script = cluster.write_script("job.sh", f"{commands}\n./solver")
    function = f'module() {{ eval "$({cluster.modules.command} bash "$@")"; }}; . ./job.sh'
    has_worked = run_command("bash", "-c", function, env=cluster.env).returncode == 0
    statuses = cluster.audit_job(script).get_statuses()
    (status,) = [status for target, status in statuses.items() if target.path.endswith("solver")]
    assert status == ("ok" if has_worked else "failed")


def test_an_mpi_program_needs_no_launcher_for_one_task(audit_text, shared_cluster):
    build_hello(shared_cluster, "debian-mpich", name="hello")
    variables = {"SLURM_CONF": str(write_slurm_conf(shared_cluster)["SLURM_CONF"])}
    report = audit_text("./hello\nsrun -n 1 ./hello\nsrun -n 2 ./hello", env=variables)
    assert [
        (finding.rule, len(finding.units))
        for finding in report.findings
        if finding.severity != "info"
    ] == [("mpi-launch", 1)]
    assert list_errors(report) == [("mpi-launch", [4])]


@pytest.mark.parametrize(
    ("command", "has_library"),
    [
        ("mpirun.openmpi", False),
        ("mpirun.openmpi --prefix $PWD/apps/2", True),
        ("$PWD/apps/2/bin/mpirun", True),
    ],
)
def test_open_mpi_adds_its_prefix(cluster, command, has_library):
    require_debian_12("Open MPI 4")
    (cluster.dir / "apps/2/bin").mkdir()
    (cluster.dir / "apps/2/bin/mpirun").symlink_to(require_tool("orterun"))
    script = cluster.write_script("job.sh", f"{command} --mca oob_tcp_if_include lo -n 1 ./solver")
    setup = f"{require_tool('ip')} link set lo up; hostname localhost; {script}"
    done = run_isolated("bash", "-c", setup, env=RUN_AS_ROOT, cwd=cluster.dir)
    assert ("solved" in done.stdout) == has_library, done.stderr
    assert list_errors(cluster.audit_job(script)) == (
        [] if has_library else [("missing-library", [2])]
    )
