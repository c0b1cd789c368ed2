"""A job's directives, and the state in which its scheduler starts the script."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping

from linkaudit.loader.root import join_path
from linkaudit.records import NamedTuple
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.state import UNKNOWN, State, Variable

SLURM, PBS, LSF, SGE = "#SBATCH", "#PBS", "#BSUB", "#$"
MAX_ARRAY_TASKS = 32  # beyond this, the task index is unknown
_DIRECTIVE = re.compile(r"(#SBATCH|#PBS|#BSUB|#\$)[ \t]+(-.*)")
_SLURM_SHORT_OPTIONS = {"-D": "--chdir", "-a": "--array", "-n": "--ntasks", "-J": "--job-name"}
# The variables that a scheduler sets: the submission directory, the array index, and the others.
_VARIABLES = {
    SLURM: (
        "SLURM_SUBMIT_DIR",
        "SLURM_ARRAY_TASK_ID",
        "SLURM_JOB_ID SLURM_JOBID SLURM_JOB_NAME SLURM_JOB_NODELIST SLURM_NODELIST SLURM_NNODES "
        "SLURM_JOB_NUM_NODES SLURM_NTASKS SLURM_NPROCS SLURM_CPUS_PER_TASK SLURM_CPUS_ON_NODE "
        "SLURM_NTASKS_PER_NODE SLURM_TASKS_PER_NODE SLURM_JOB_CPUS_PER_NODE SLURM_JOB_PARTITION "
        "SLURM_ARRAY_JOB_ID SLURM_CLUSTER_NAME SLURM_SUBMIT_HOST SLURM_TMPDIR SLURM_PROCID "
        "SLURM_LOCALID SLURM_GPUS SLURM_GPUS_ON_NODE SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU",
    ),
    PBS: (
        "PBS_O_WORKDIR",
        "PBS_ARRAY_INDEX PBS_ARRAYID",
        "PBS_JOBID PBS_JOBNAME PBS_NODEFILE PBS_QUEUE PBS_NP PBS_NUM_PPN PBS_NUM_NODES NCPUS",
    ),
    LSF: (
        "LS_SUBCWD",
        "LSB_JOBINDEX",
        "LSB_JOBID LSB_JOBNAME LSB_HOSTS LSB_DJOB_NUMPROC LSB_DJOB_HOSTFILE LSB_MAX_NUM_PROCESSORS",
    ),
    SGE: ("SGE_O_WORKDIR", "SGE_TASK_ID", "JOB_ID JOB_NAME NSLOTS NHOSTS PE_HOSTFILE"),
}
ARRAY_INDEX_VARIABLES = frozenset(name for row in _VARIABLES.values() for name in row[1].split())


class Directives(NamedTuple):
    scheduler: str  # the directive prefix; empty if the script has none
    options: dict[str, str]


def _iter_options(words: list[str], scheduler: str) -> Iterator[tuple[str, str]]:
    for word, next_word in zip(words, [*words[1:], ""], strict=True):
        if not word.startswith("-"):
            continue
        option, _, value = word.partition("=")
        if scheduler == SLURM and not word.startswith("--"):
            option, value = word[:2], word[2:]
        option = _SLURM_SHORT_OPTIONS.get(option, option) if scheduler == SLURM else option
        yield option, value or ("" if next_word.startswith("-") else next_word)


def read_directives(path: str, text: str) -> Directives:
    """Raises `ScriptError` for a directive that the scheduler rejects."""
    options: dict[str, dict[str, str]] = {}
    is_header = True
    for line_number, line in enumerate(text.split("\n"), 1):
        is_header &= line.lstrip()[:1] in ("", "#")
        # Only Grid Engine reads directives after the first command.
        if not (match := _DIRECTIVE.match(line)) or not (is_header or match[1] == SGE):
            continue
        try:
            words = shlex.split(match[2][:4096], comments=True)
        except ValueError as error:
            if match[1] == SLURM:
                raise ScriptError(f"{path}:{line_number}: invalid directive: {error}") from None
            continue
        scheduler_options = options.setdefault(match[1], {})
        for option, value in _iter_options(words, match[1]) if words else ():
            previous = scheduler_options.get(option) if option == "-v" else ""
            scheduler_options[option] = f"{previous},{value}" if previous else value
    scheduler = next((name for name in _VARIABLES if name in options), "")
    return Directives(scheduler, options.get(scheduler, {}))


def list_array_indexes(directives: Directives) -> list[str]:
    """Empty if the job is not an array; only UNKNOWN if it has more than MAX_ARRAY_TASKS."""
    scheduler, options = directives
    ranges = {
        SLURM: options.get("--array", ""),
        PBS: options.get("-J") or options.get("-t", ""),
        LSF: options.get("-J", "").partition("[")[2].partition("]")[0],
        SGE: options.get("-t", ""),
    }.get(scheduler, "")
    indexes: list[str] = []
    for item in filter(None, ranges.partition("%")[0].split(",")):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", item, re.ASCII)
        if not match:
            return [UNKNOWN]
        values = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        if len(indexes) + len(values) > MAX_ARRAY_TASKS:
            return [UNKNOWN]
        indexes += map(str, values)
    return indexes


def export_variables(state: State, values: Mapping[str, str]) -> State:
    exported = {name: Variable(value, True) for name, value in values.items()}
    return state._replace(variables=state.variables | exported)


def select_exports(state: State, specification: str) -> dict[str, str]:
    """The variables that `specification` names, as `A,B=1`."""
    items = (item.partition("=") for item in specification.split(","))
    return {
        name: value if separator else state.get_text(name)
        for name, separator, value in items
        if separator or state.get_variable(name).is_exported
    }


def is_exporting_all(specification: str) -> bool:
    return "ALL" in specification.upper().split(",")


def create_job_state(
    directives: Directives, submitter: State, array_index: str, get_login_state: Callable[[], State]
) -> State:
    """The exported variables and working directory of a job that `submitter` submits."""
    scheduler, options = directives.scheduler or SLURM, directives.options
    home = submitter.get_text("HOME") or UNKNOWN
    if scheduler == SLURM:
        exports = submitter.get_text("SBATCH_EXPORT") or options.get("--export") or "ALL"
        is_inherited, directory = is_exporting_all(exports), options.get("--chdir", "")
    elif scheduler == LSF:
        exports = options.get("-env", "all").replace(" ", "")
        is_inherited, directory = is_exporting_all(exports), options.get("-cwd", "")
    else:
        exports, is_inherited = options.get("-v", ""), "-V" in options
        directory = options.get("-wd" if scheduler == SGE else "-d") or (
            "" if "-cwd" in options else home
        )
    state = submitter if is_inherited else get_login_state()
    directory_name, index_names, other_names = _VARIABLES[scheduler]
    # A leading digit makes these known not to be empty.
    values = {name: f"1{UNKNOWN}" if "ID" in name else UNKNOWN for name in other_names.split()}
    values |= {"SLURM_PROCID": "0", "SLURM_LOCALID": "0"} if scheduler == SLURM else {}
    values |= dict.fromkeys(index_names.split(), array_index or UNKNOWN)
    values |= {"TMPDIR": UNKNOWN, directory_name: submitter.cwd}
    if scheduler == SLURM and not is_inherited:
        values["SLURM_EXPORT_ENV"] = exports  # which srun obeys too
    if scheduler == SLURM and (job_name := options.get("--job-name")):
        values["SLURM_JOB_NAME"] = job_name
    if scheduler == SLURM and (task_count := options.get("--ntasks")):
        values |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), task_count)
    state = export_variables(state, select_exports(submitter, exports) | values)
    return state._replace(cwd=join_path(state.cwd, directory) if directory else state.cwd)
