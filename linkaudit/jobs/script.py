"""From a script's path to its steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from linkaudit.globs import Globs
from linkaudit.jobs.directives import (
    SLURM,
    Directives,
    create_job_state,
    list_array_indexes,
    read_directives,
)
from linkaudit.jobs.interpreter import Job, JobInterpreter
from linkaudit.jobs.modules import ModuleRunner, UnresolvedModuleError
from linkaudit.jobs.processes import read_header
from linkaudit.jobs.steps import CommandFailure, Launch, ModuleFailure, Program, Step, Unresolved
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.records import NamedTuple
from linkaudit.shell.files import FileSystem
from linkaudit.shell.limits import ScriptError, StepBudget
from linkaudit.shell.script import create_parent_state
from linkaudit.shell.state import UNKNOWN, State
from linkaudit.shell.words import Word


class ScriptSteps(NamedTuple):
    steps: list[Step]
    error: ScriptError | None = None  # what ended the script after `steps`

    @property
    def programs(self) -> list[Program]:
        return [step for step in self.steps if isinstance(step, Program) and not step.is_utility]


class ScriptFollower:
    def __init__(
        self,
        root: Root,
        environment: Environment,
        module_table: Mapping[str, Any],
        modules: ModuleRunner | None = None,
        cpu_flags_line: str = "",
    ) -> None:
        """Without `modules`, a module command is unresolved."""
        self._root, self._module_table, self._modules = root, module_table, modules
        self._caller, self._cpu_flags_line = create_parent_state(environment), cpu_flags_line
        self.edited_scripts: dict[str, str] = {}  # see `FileSystem`; their headers are unchanged

    def follow_job(self, path: str, arguments: Sequence[str] | None = None) -> ScriptSteps:
        """A batch script, as its scheduler starts it from the caller's environment."""
        try:
            header = read_header(self._root, path)
            if header.startswith("\x7fELF"):
                raise ScriptError(f"{path}: an ELF file, not a job script; use `linkaudit check`")
            text = FileSystem(self._root, StepBudget(path)).read_script(path)
            directives = read_directives(path, text)
            _reject_invalid_job(path, text, directives)
        except ScriptError as error:
            return ScriptSteps([], error)
        header = header if header.startswith("#!") else "#!/bin/bash"
        states = [
            create_job_state(directives, self._caller, index, self._create_login_state)
            for index in list_array_indexes(directives) or [""]
        ]
        return self._follow_runs(path, header, states, arguments, directives.scheduler)

    def _create_login_state(self) -> State:
        """The caller's state without its search paths, and with only the default modules."""
        state, table = self._caller, self._module_table
        default_names = state.get_text("LMOD_SYSTEM_DEFAULT_MODULES").replace(":", " ").split()
        modules = self._modules if state.get_text("LOADEDMODULES") else None
        with suppress(UnresolvedModuleError):
            state = modules.run_command(["purge", "--force"], state)[0] if modules else state
        omitted = Globs([*table["not_inherited"], *table["tool_state"]])
        state = state._replace(
            variables={n: item for n, item in state.variables.items() if n not in omitted}
        )
        if not default_names:
            return state
        with suppress(UnresolvedModuleError):
            if self._modules:
                return self._modules.run_command(["load", *default_names], state)[0]
        return state.apply_unknown_code()

    def follow_command(self, path: str, get_default_interpreter: Callable[[], str]) -> ScriptSteps:
        """A script that is run as a command, by its `#!` line if it has one."""
        try:
            header = read_header(self._root, path)
        except ScriptError as error:
            return ScriptSteps([], error)
        header = header if header.startswith("#!") else f"#!{get_default_interpreter()}"
        return self._follow_runs(path, header, [self._caller], None, "")

    def has_directives(self, path: str) -> bool:
        try:
            text = FileSystem(self._root, StepBudget(path)).read_script(path)
        except ScriptError:
            return False
        try:
            return bool(read_directives(path, text).scheduler)
        except ScriptError:  # `follow_job` reports it
            return True

    def _follow_runs(
        self,
        path: str,
        header: str,
        states: list[State],
        arguments: Sequence[str] | None,
        scheduler: str,
    ) -> ScriptSteps:
        """If `arguments` is None, the steps cover every command line that can be resolved."""

        def follow_all(texts: Sequence[str]) -> ScriptSteps:
            steps: list[Step] = []
            for state in states:
                run = self._follow_run(path, header, state, texts, scheduler)
                steps += run.steps
                if run.error:
                    return ScriptSteps(steps, run.error)
            return ScriptSteps(steps)

        general = follow_all([UNKNOWN] if arguments is None else arguments)
        if arguments is not None or general.error or _is_resolved(general.steps):
            return general
        # An option may select the environment; the run without arguments is a real one too.
        plain = follow_all(())
        resolved = [step for step in general.steps if not isinstance(step, Unresolved)]
        is_better = _list_programs(plain.steps) > _list_programs(resolved)
        if is_better and _is_resolved(plain.steps) and not plain.error:
            return ScriptSteps(plain.steps + resolved)
        return general

    def _follow_run(
        self, path: str, header: str, state: State, arguments: Sequence[str], scheduler: str
    ) -> ScriptSteps:
        job = Job(path, self._modules, scheduler)
        fields = [(text, Word((), path, 1)) for text in (path, *arguments)]
        error = None
        try:
            files = FileSystem(self._root, StepBudget(path), self._cpu_flags_line)
            files.edited_scripts = self.edited_scripts
            parent = JobInterpreter(job, files, path)
            parent.processes.start_script(path, header, fields, state, Launch())
        except ScriptError as script_error:
            error = script_error
        except RecursionError:  # the nesting limits of the parser and the interpreter add up
            error = ScriptError(f"{path}: commands are nested too deeply")
        return ScriptSteps(_drop_recovered_failures(job.steps), error)


def _reject_invalid_job(path: str, text: str, directives: Directives) -> None:
    if "\0" in text:
        raise ScriptError(f"{path}: contains NUL bytes; a job script must be ASCII or UTF-8 text")
    if "\r" in text.partition("\n")[0] or "\r\n" in text:
        raise ScriptError(f"{path}: has CRLF line endings, which sbatch rejects (run dos2unix)")
    if text.startswith("\ufeff"):
        raise ScriptError(f"{path}: starts with a byte order mark, which sbatch rejects")
    if not text.startswith("#!") and directives.scheduler in ("", SLURM):
        raise ScriptError(f"{path}: not a job script: its first line must start with #!")


def _is_resolved(steps: Iterable[Step]) -> bool:
    return not any(isinstance(step, Unresolved) for step in steps)


def _list_programs(steps: Iterable[Step]) -> set[tuple[int, str]]:
    return {(s.line, s.path) for s in steps if isinstance(s, Program) and not s.is_utility}


def _drop_recovered_failures(steps: list[Step]) -> list[Step]:
    """A failed command whose status is tested is no error if the script still runs a program."""
    last_index = max((i for i, step in enumerate(steps) if _list_programs([step])), default=-1)
    return [
        step
        for index, step in enumerate(steps)
        if not (
            isinstance(step, ModuleFailure | CommandFailure)
            and step.is_tested
            and index < last_index
        )
    ]
