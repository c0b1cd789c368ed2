"""The command lines of `srun` and `mpirun`: which programs they start, in which environment."""

import os
import shlex
from collections.abc import Iterator

from linkaudit.jobs.directives import export_variables, is_exporting_all, select_exports
from linkaudit.jobs.steps import Launch
from linkaudit.loader.root import join_path
from linkaudit.records import NamedTuple
from linkaudit.shell.files import FileSystem
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.prefixes import Field
from linkaudit.shell.state import UNKNOWN, State

_MPIRUN_NAMES = ("mpirun", "mpiexec", "orterun", "prterun")
_QUERY_OPTIONS = ("h", "help", "usage", "V", "version", "info")
# Every other option of srun takes a value. That of a listed one, if any, follows `=`.
_SRUN_FLAGS = frozenset((
    "bcast", "compress", "contiguous", "disable-status", "exact", "exclusive", "external-launcher",
    "gpus-per-step", "help", "hold", "immediate", "interactive", "kill-on-bad-exit", "label",
    "multi-prog", "nice", "no-allocate", "no-kill", "overcommit", "overlap", "oversubscribe",
    "preserve-env", "propagate", "pty", "quiet", "quit-on-interrupt", "reboot", "resv-ports",
    "spread-job", "test-only", "unbuffered", "usage", "use-min-nodes", "verbose", "version", "x11",
))  # fmt: skip
_SRUN_FLAG_LETTERS, _SRUN_OPTIONAL_VALUE_LETTERS = "EhHlOQsuvVXZ", "IkK"
_SRUN_SHORT_OPTIONS = {"n": "ntasks", "D": "chdir"}
# Those of Open MPI, Hydra and PALS, which accept one dash or two.
_MPIRUN_PAIR_OPTIONS = frozenset((
    "mca", "gmca", "omca", "pmixmca", "prtemca", "gpmixmca", "env", "genv",
))  # fmt: skip
_MPIRUN_VALUE_OPTIONS = frozenset((
    "n", "np", "c", "N", "H", "f", "x", "d", "ppn", "perhost", "host", "hosts", "hostfile",
    "machinefile", "machine", "rankfile", "rf", "npernode", "npersocket", "map-by", "rank-by",
    "bind-to", "cpu-set", "cpu-list", "cpu-bind", "depth", "wdir", "wd", "path", "prefix", "app",
    "configfile", "output", "output-filename", "timeout", "stdin", "tune", "am", "launcher",
    "launcher-exec", "bootstrap", "bootstrap-exec", "iface", "rmk", "envlist", "genvlist",
    "outfile-pattern", "errfile-pattern", "display",
))  # fmt: skip


class LaunchError(ScriptError):
    """A launcher's command line cannot be resolved."""


class Task(NamedTuple):
    fields: list[Field]
    state: State
    search_path: str
    launch: Launch
    option_names: tuple[str, ...] = ()  # of an `mpirun`


type _Options = list[tuple[str, str]]


def is_launcher(name: str) -> bool:
    return name == "srun" or name.partition(".")[0] in _MPIRUN_NAMES


def list_tasks(files: FileSystem, fields: list[Field], path: str, state: State) -> list[Task]:
    """The programs that the launcher at `path` starts. Raises `LaunchError`."""
    segments: list[list[Field]] = [[]]
    for field in fields[1:]:
        if field[0] == ":":
            segments.append([])
        else:
            segments[-1].append(field)
    command = fields[0][0]
    if command.rpartition("/")[2] == "srun":
        return list(_iter_srun_tasks(files, segments, state))
    return list(_iter_mpirun_tasks(files, segments, command, path, state))


def _parse_srun_options(fields: list[Field]) -> tuple[_Options, list[Field]]:
    options: _Options = []
    pending = fields[::-1]
    while pending and pending[-1][0].startswith("-") and (text := pending.pop()[0]) != "--":
        if text.startswith("--"):
            name, separator, value = text[2:].partition("=")
            is_complete = bool(separator) or name in _SRUN_FLAGS
        else:
            letters = text[1:].lstrip(_SRUN_FLAG_LETTERS) or text[-1]
            name, value = _SRUN_SHORT_OPTIONS.get(letters[0], letters[0]), letters[1:]
            is_complete = bool(value) or name in (
                *_SRUN_FLAG_LETTERS,
                *_SRUN_OPTIONAL_VALUE_LETTERS,
            )
        if UNKNOWN in name:
            raise LaunchError("an option of srun is computed at run time")
        options.append((name, value if is_complete or not pending else pending.pop()[0]))
    return options, pending[::-1]


def _iter_srun_tasks(
    files: FileSystem, segments: list[list[Field]], state: State
) -> Iterator[Task]:
    options: dict[str, str] = {}  # a later component inherits --mpi, --export and --chdir
    for segment in segments:
        segment_options, fields = _parse_srun_options(segment)
        options.update(segment_options)
        if not (fields and options.keys().isdisjoint(_QUERY_OPTIONS)):
            continue
        mpi_type = options.get("mpi") or _get_exported(state, "SLURM_MPI_TYPE")
        exports = options.get("export") or _get_exported(state, "SLURM_EXPORT_ENV") or "ALL"
        is_unknown = UNKNOWN in mpi_type or (UNKNOWN in exports and not is_exporting_all(exports))
        if is_unknown and not state.has_unknown_code:  # which the program's own reason covers
            raise LaunchError("srun's --mpi or --export is computed at run time")
        task_state = state
        if not (is_exporting_all(exports) or state.has_unknown_code):
            variables = {n: item for n, item in state.variables.items() if n.startswith("SLURM_")}
            task_state = state._replace(variables=variables)
        task_state = export_variables(task_state, select_exports(state, exports))
        task_state = _change_directory(task_state, options.get("chdir", ""))
        task_count = options.get("ntasks") or state.get_text("SLURM_NTASKS")
        launch = Launch(
            shlex.join(["srun", f"--mpi={options['mpi']}"]) if options.get("mpi") else "srun",
            task_count == "1" and len(segments) == 1,
        )
        is_multiple = "multi-prog" in options
        for command in _read_programs(files, fields, state.cwd) if is_multiple else [fields]:
            yield Task(command, task_state, f"{state.get_text('PATH')}:.", launch)


def _read_programs(files: FileSystem, fields: list[Field], cwd: str) -> Iterator[list[Field]]:
    """The commands in the configuration file of `srun --multi-prog`."""
    (name, word), *arguments = fields
    if (path := files.resolve_path(cwd, name)) == UNKNOWN:
        raise LaunchError(f"the --multi-prog file {word.text} is created at run time")
    for line in files.read_script(path).splitlines():
        files.budget.consume_steps()
        texts = line.replace("%t", UNKNOWN).replace("%o", UNKNOWN).split()
        if len(texts) > 1 and not texts[0].startswith("#"):
            yield [*((text, word._replace(text=texts[1])) for text in texts[1:]), *arguments]


def _parse_mpirun_options(
    files: FileSystem, fields: list[Field], state: State
) -> tuple[_Options, list[Field]]:
    options: _Options = []
    pending = fields[::-1]
    while pending and pending[-1][0].startswith("-") and (text := pending.pop()[0]) != "--":
        name, separator, value = text.lstrip("-").partition("=")
        if UNKNOWN in name:
            raise LaunchError("an option of mpirun is computed at run time")
        following = pending[-1][0] if pending and not separator else "-"
        if name in _MPIRUN_PAIR_OPTIONS and following != "-":
            value = pending.pop()[0]
            if pending and not (name.endswith("env") and "=" in value):
                value += f"={pending.pop()[0]}"
        elif name in _MPIRUN_VALUE_OPTIONS and following != "-":
            value = pending.pop()[0]
        elif len(pending) > 1 and not following.startswith(("-", "./", "/")):
            # An unlisted option has a value unless a command follows it.
            is_command = files.find_command(following, state.cwd, f"{state.get_text('PATH')}:.")
            value = "" if is_command else pending.pop()[0]
        options.append((name, value))
    return options, pending[::-1]


def _iter_mpirun_tasks(
    files: FileSystem, segments: list[list[Field]], command: str, path: str, state: State
) -> Iterator[Task]:
    global_options: _Options = []
    for segment in segments:
        segment_options, fields = _parse_mpirun_options(files, segment, state)
        options = global_options + segment_options
        # Open MPI applies the first segment's -x to all, as Hydra does -genv.
        global_options += [row for row in segment_options if row[0].startswith(("g", "x", "mca"))]
        values = dict(options)
        if option := next((name for name in ("app", "configfile") if name in values), ""):
            raise LaunchError(f"the file of mpirun's --{option} is not read")
        if not (fields and values.keys().isdisjoint(_QUERY_OPTIONS)):
            continue
        task_state = state
        if not values.keys().isdisjoint(("genvnone", "envnone", "genvlist", "envlist")):
            names = values.get("genvlist") or values.get("envlist", "")
            task_state = export_variables(
                state._replace(variables={}), select_exports(state, names)
            )
        task_state = export_variables(task_state, dict(_iter_exports(options, state)))
        task_state = _add_open_mpi_prefix(
            files, task_state, command, path, values.get("prefix", "")
        )
        task_state = _change_directory(task_state, values.get("wdir") or values.get("wd", ""))
        task_count = values.get("n") or values.get("np") or values.get("c")
        # The launch checks look the command up in the task's environment.
        is_path_same = task_state.get_text("PATH") == state.get_text("PATH")
        launcher = command if (is_path_same and "/" not in command) or not path else path
        launch = Launch(shlex.quote(launcher), task_count == "1" and len(segments) == 1)
        search_path = filter(None, (values.get("path"), state.get_text("PATH"), "."))
        yield Task(fields, task_state, ":".join(search_path), launch, tuple(values))


def _iter_exports(options: _Options, state: State) -> Iterator[tuple[str, str]]:
    for option, text in options:
        name, separator, value = text.partition("=")
        if option in ("x", "env", "genv") and UNKNOWN in name:
            raise LaunchError(f"the variable of mpirun's -{option} is computed at run time")
        if option in ("x", "env", "genv") and (separator or state.get_variable(name).is_exported):
            yield name, value if separator else state.get_text(name)
        elif option in ("mca", "gmca", "omca"):
            yield f"OMPI_MCA_{name}", value


def _add_open_mpi_prefix(
    files: FileSystem, state: State, command: str, path: str, prefix: str
) -> State:
    """Before 5.0, Open MPI prepends its lib directory under --prefix or an absolute `command`."""
    if (
        not prefix
        and command.startswith("/")
        and (parent := os.path.dirname(command)).endswith("/bin")
    ):
        prefix = os.path.dirname(parent)
    is_orte = path.startswith("/") and (files.root.get_real_path(path) or "").endswith("/orterun")
    if prefix in ("", "/", "/usr") or not is_orte:
        return state
    entries = filter(None, (f"{prefix}/lib", _get_exported(state, "LD_LIBRARY_PATH")))
    return export_variables(state, {"LD_LIBRARY_PATH": ":".join(entries)})


def _get_exported(state: State, name: str) -> str:
    return "" if state.get_variable(name).is_exported is False else state.get_text(name)


def _change_directory(state: State, directory: str) -> State:
    return state._replace(cwd=join_path(state.cwd, directory)) if directory else state
