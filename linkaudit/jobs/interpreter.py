"""The shell interpreter, extended to record what each line of one script launches."""

import re

from linkaudit.jobs.directives import SLURM
from linkaudit.jobs.environments import EnvironmentCommands
from linkaudit.jobs.modules import ModuleRunner
from linkaudit.jobs.processes import ProcessStarter
from linkaudit.jobs.steps import Container, Launch, Step, Unresolved
from linkaudit.shell.files import FileSystem
from linkaudit.shell.interpreter import Interpreter
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.parser import Command
from linkaudit.shell.prefixes import Field
from linkaudit.shell.state import UNKNOWN, Outcome, State, make_outcome
from linkaudit.shell.words import Word

MAX_PROCESS_DEPTH = 8  # scripts that run scripts
_OWN_PATH = re.compile(r"\$\{?(?:0|BASH_SOURCE)\b")


class Job:
    """What the shells of one run of a script share."""

    def __init__(self, script: str, modules: ModuleRunner | None, scheduler: str) -> None:
        self.script, self.is_batch = script, bool(scheduler)
        self.may_be_login_shell = scheduler not in ("", SLURM)
        self.modules = modules  # None if modulefiles must not be executed
        self.steps: list[Step] = []
        self.line = 1  # of `script`
        self.containers: dict[object, Container] = {}
        self.build_directories: set[str] = set()
        self.has_extracted_files = self.has_installed_packages = self.has_run_program = False


class JobInterpreter(Interpreter):
    inherited_functions = ("module", "ml")

    def __init__(self, job: Job, files: FileSystem, script: str) -> None:
        super().__init__(files, script)
        self.job, self.launch = job, Launch()
        self.container: Container | None = None
        self.process_depth = 0  # 0 starts `job.script`, and 1 is its shell
        self.line = 1  # of `self.script`
        self.processes = ProcessStarter(self)
        self._environments = EnvironmentCommands(self)

    def create_child(
        self, script: str, launch: Launch, container: Container | None = None
    ) -> JobInterpreter:
        if self.process_depth >= MAX_PROCESS_DEPTH:
            raise ScriptError(f"exceeds the limit of {MAX_PROCESS_DEPTH} nested scripts")
        files = FileSystem(container.root, self.budget) if container else self.files
        child = JobInterpreter(self.job, files, script)
        child.launch, child.container = launch, container or self.container
        child.process_depth, child.condition_depth = self.process_depth + 1, self.condition_depth
        child.line, child.standard_input = self.line, self.standard_input
        return child

    def record_unresolved(self, reason: str) -> None:
        location = "" if self.script == self.job.script else f" (in {self.script}:{self.line})"
        if self.job.is_batch and not location and _OWN_PATH.search(reason):
            reason += "; in a batch job, $0 is the scheduler's copy of the script"
        self.job.steps.append(Unresolved(self.job.line, reason.replace(UNKNOWN, "?") + location))

    def get_record_count(self) -> int:
        return len(self.job.steps)

    def discard_records(self, start: int) -> None:
        del self.job.steps[start:]

    def run_command(
        self, command: Command, state: State | None, is_uncertain: bool = False
    ) -> Outcome:
        if command.kind != "command":
            return super().run_command(command, state, is_uncertain)
        outer_lines, self.line = (self.line, self.job.line), command.words[0].line
        if self.process_depth == 1 and self.script == self.job.script:
            self.job.line = self.line
        outcome = super().run_command(command, state, is_uncertain)
        if outcome != (None, None):  # `exit` keeps its line
            self.line, self.job.line = outer_lines
        return outcome

    def run_external(self, fields: list[Field], state: State) -> Outcome:
        if outcome := self._environments.run_function(fields, state):
            return outcome
        output, status = self.processes.start_command(
            fields, state, state.get_text("PATH"), self.launch
        )
        return make_outcome(state.write_output(output), status)

    def source_file(self, name: str, arguments: list[str], word: Word, state: State) -> Outcome:
        outcome = self._environments.source_file(name, arguments, word, state)
        return outcome or super().source_file(name, arguments, word, state)

    def record_unknown_code(self, word: Word, state: State) -> Outcome:
        self.record_unresolved(f"the code of `{word.text[:80]}` is computed at run time")
        return make_outcome(state.apply_unknown_code(), None)
