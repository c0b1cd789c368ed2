"""The shell functions and sourced files that belong to module systems and to conda."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from linkaudit.jobs.conda import (
    CONDA_NAMES,
    FUNCTION_VARIABLE,
    Conda,
    define_conda_function,
    may_have_conda_function,
)
from linkaudit.jobs.directives import export_variables
from linkaudit.jobs.modules import LOAD_SUBCOMMANDS, UnresolvedModuleError, parse_module_command
from linkaudit.jobs.steps import CommandFailure, ModuleFailure
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.prefixes import Field
from linkaudit.shell.programs import find_program
from linkaudit.shell.state import UNKNOWN, Outcome, State, make_outcome
from linkaudit.shell.words import Word
from linkaudit.text import quote_shell_word

if TYPE_CHECKING:
    from linkaudit.jobs.interpreter import JobInterpreter

# The caller's login shell has read these already, or they only define functions modelled here.
_INITIALIZATION_PATH = re.compile(
    r"/etc/(?:profile|bashrc|bash\.bashrc|profile\.d/\w*(?:lmod|modules)\.sh)"
    r"|.*/etc/profile\.d/(?:micro)?mamba\.sh|.*/share/spack/setup-env\.sh"
)
_OTHER_TOOL_PATH = re.compile(r"(?:lmod|modules|setup-env)\.sh$")
_MODULE_INITIALIZATION_PATH = re.compile(r".*/init/(?:bash|sh|profile|profile\.sh)")
_CONDA_VALUE_OPTIONS = ("-n", "--name", "-p", "--prefix", "-r", "--root-prefix", "--cwd")


class EnvironmentCommands:
    """Each method returns None for what it does not model."""

    def __init__(self, interpreter: JobInterpreter) -> None:
        self._interpreter, self._files = interpreter, interpreter.files
        self._conda = Conda(interpreter)

    def run_function(self, fields: list[Field], state: State) -> Outcome | None:
        command, *arguments = (text for text, _ in fields)
        try:
            if command in ("module", "ml"):
                return self._run_module(command, arguments, state)
            if command.rpartition("/")[2] in CONDA_NAMES:
                return self._run_conda(fields, state)
        except ScriptError as error:
            return self._record_unknown_environment(str(error), state)
        if command == "spack" and {"load", "unload", "activate"}.intersection(arguments):
            return self._record_unknown_environment("`spack` is not run", state)
        return None

    def _record_unknown_environment(self, reason: str, state: State) -> Outcome:
        if not state.has_unknown_code:  # the first such line is the cause
            self._interpreter.record_unresolved(reason)
        return make_outcome(state.apply_unknown_code(), None)

    def _run_module(self, name: str, arguments: list[str], state: State) -> Outcome:
        interpreter, job = self._interpreter, self._interpreter.job
        commands = parse_module_command(name, arguments, state.cwd)
        if not commands:
            return state.write_output(UNKNOWN), None
        if interpreter.container:
            raise UnresolvedModuleError("a module command inside a container is not run")
        if job.modules is None:
            raise UnresolvedModuleError("only `linkaudit job` runs module commands")
        for command in commands:
            interpreter.budget.consume_steps(len(state.variables) // 16)
            state, result = job.modules.run_command(command, state)
            if not result.error:
                if not result.function_names.isdisjoint(CONDA_NAMES):
                    state = define_conda_function(state)
                continue
            if command[0].startswith("is-"):
                return None, state
            names = " ".join(text for text in command[1:] if not text.startswith("-"))
            is_load = command[0] in (*LOAD_SUBCOMMANDS, "swap", "switch", "sw")
            # A branch that is decided at run time may be meant for another cluster.
            if not is_load or result.timed_out or interpreter.condition_depth:
                raise UnresolvedModuleError(f"`module {' '.join(command)}` fails: {result.error}")
            job.steps.append(ModuleFailure(job.line, names, result, interpreter.is_status_tested))
            return None, state
        return state, None

    def _run_conda(self, fields: list[Field], state: State) -> Outcome:
        command, subcommand, *arguments = [text for text, _ in fields] + [""] * (len(fields) < 2)
        word, conda = fields[0][1], self._conda
        if subcommand == "activate":
            name = next((text for text in arguments if not text.startswith("-")), "base")
            if self._lacks_conda_function(command, state):
                return self._record_activation_failure(command, name, state)
            prefix = conda.find_environment(name, state, command)
            return conda.activate_environment(prefix, word, state, "--stack" in arguments), None
        if subcommand == "deactivate":
            return conda.deactivate_environment(word, state), None
        if subcommand == "run":
            return self._run_in_environment(command, fields[2:], state)
        base = conda.find_base(state, command)
        if subcommand.startswith("shell") and "hook" in arguments:
            # conda's hook also activates the base environment, and mamba's does not.
            is_activating = base and subcommand != "shell" and "'" not in base
            code = f"export CONDA_EXE='{base}/bin/conda'; conda activate" if is_activating else ":"
            return state.write_output(f"{FUNCTION_VARIABLE}=1; {code}\n"), None
        if "init" in (subcommand, *arguments[:1]):  # it edits ~/.bashrc, which may be sourced next
            state = define_conda_function(state)
        if (subcommand, arguments) == ("info", ["--base"]):
            return state.write_output(f"{base or UNKNOWN}\n"), None
        if {"install", "create", "update", "remove"}.intersection((subcommand, *arguments[:1])):
            raise ScriptError(f"`{command} {subcommand}` changes an environment at run time")
        return make_outcome(state.write_output(UNKNOWN), None)

    def _lacks_conda_function(self, command: str, state: State) -> bool:
        """False unless the program is on PATH: otherwise this may not be the job's environment."""
        startup_path = state.get_text("BASH_ENV")
        if may_have_conda_function(state) or (
            startup_path and not _MODULE_INITIALIZATION_PATH.fullmatch(startup_path)
        ):
            return False
        return self._files.find_command(command, state.cwd, state.get_text("PATH")) not in (
            "",
            UNKNOWN,
        )

    def _record_activation_failure(self, command: str, name: str, state: State) -> Outcome:
        program = command.rpartition("/")[2]
        hook = "shell.bash hook" if program == "conda" else "shell hook --shell bash"
        fields = {"command": program, "hook": f'eval "$({quote_shell_word(command)} {hook})"'}
        is_active = False
        with suppress(ScriptError):
            prefix = self._conda.find_environment(name, state, command)
            is_active = prefix == state.get_text("CONDA_PREFIX")
        return self._record_command_failure("active" if is_active else "", fields, state)

    def _record_command_failure(self, case: str, fields: dict[str, str], state: State) -> Outcome:
        interpreter = self._interpreter
        step = CommandFailure(interpreter.job.line, case, fields, interpreter.is_status_tested)
        interpreter.job.steps.append(step)
        return None, state

    def _run_in_environment(self, command: str, fields: list[Field], state: State) -> Outcome:
        """`conda run`."""
        pending, options = fields[::-1], {}
        while pending and pending[-1][0].startswith("-"):
            option, separator, value = pending.pop()[0].partition("=")
            has_value = option in _CONDA_VALUE_OPTIONS and not separator and pending
            options[option.lstrip("-")[:1]] = pending.pop()[0] if has_value else value
        if not pending:
            return make_outcome(state, None)
        name = options.get("p") or options.get("n") or state.get_text("CONDA_PREFIX") or "base"
        prefix = self._conda.find_environment(name, state, command)
        child = self._conda.activate_environment(prefix, fields[0][1], state, False)
        processes, launch = self._interpreter.processes, self._interpreter.launch
        processes.start_command(pending[::-1], child, child.get_text("PATH"), launch)
        return make_outcome(state.write_output(UNKNOWN), None)

    def source_file(
        self, name: str, arguments: list[str], word: Word, state: State
    ) -> Outcome | None:
        interpreter, files = self._interpreter, self._files
        search_path = state.get_text("PATH") + ":." * interpreter.is_bash
        path = files.find_command(name, state.cwd, search_path, "-f")
        path = path and find_program(files, path, state.cwd, "")
        directory, _, file_name = (path or name).rpartition("/")
        prefix = os.path.dirname(directory)
        if self._is_module_initialization(path):
            return state, None
        if _INITIALIZATION_PATH.fullmatch(path or name):
            return state if _OTHER_TOOL_PATH.search(name) else define_conda_function(state), None
        if (base := path.removesuffix("/etc/profile.d/conda.sh")) != path:
            state = export_variables(
                define_conda_function(state), {"CONDA_EXE": f"{base}/bin/conda"}
            )
            return export_variables(
                state, {"PATH": f"{base}/condabin:{state.get_text('PATH')}"}
            ), None
        is_conda = self._conda.is_environment(prefix) if path else name == file_name
        if file_name in ("activate", "deactivate") and is_conda:
            is_absent = not path and file_name == "activate"
            if (
                is_absent
                and self._lacks_conda_function("conda", state)
                and (base := self._conda.find_base(state))
            ):
                fields = {"script": f"{base}/bin/activate"}
                return self._record_command_failure("activate-script", fields, state)
            state = define_conda_function(state)
            # It takes the script's own arguments if it is given none, which is rarely meant.
            is_base = path and files.test_file("-e", "/", f"{prefix}/bin/conda")
            command = f"{prefix}/bin/conda" if is_base else "conda"
            state = export_variables(state, {"CONDA_EXE": command} if is_base else {})
            texts = (command, file_name, *(arguments or [prefix or "base"]))
            return self.run_function([(text, word) for text in texts], state)
        if not path and not interpreter.is_status_tested and not file_name.startswith(".bash"):
            if interpreter.job.has_run_program or interpreter.job.has_extracted_files:
                return self._record_unknown_environment(f"{name} does not exist yet", state)
            interpreter.record_unresolved(f"{name} does not exist")
        # The file may exist for the job's owner, or on its node.
        return None if path else (None, define_conda_function(state))

    def _is_module_initialization(self, path: str) -> bool:
        if not _MODULE_INITIALIZATION_PATH.fullmatch(path):
            return False
        return (
            re.search(
                r"LMOD_CMD=|modulecmd|MODULESHOME=|/init/\$shell", self._files.read_script(path)
            )
            is not None
        )
