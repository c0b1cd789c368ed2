"""conda's and mamba's activation, computed from the environment's files."""

import json
import os
import re
from typing import TYPE_CHECKING

from linkaudit.jobs.directives import export_variables
from linkaudit.loader.root import join_path
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.state import UNKNOWN, State, Variable, merge_states
from linkaudit.shell.words import Word

if TYPE_CHECKING:
    from linkaudit.jobs.interpreter import JobInterpreter

CONDA_NAMES = ("conda", "mamba", "micromamba")
_BASE_NAMES = ("base", "root")
# A shell variable that stands for the functions, and like them is not exported.
# The launcher sets it in place of an exported function that its shell has dropped.
FUNCTION_VARIABLE = "__linkaudit_conda"


def define_conda_function(state: State) -> State:
    return state.set_variable(FUNCTION_VARIABLE, Variable("1"))


def may_have_conda_function(state: State) -> bool:
    names = (
        FUNCTION_VARIABLE,
        *(f"BASH_FUNC_{name}{end}" for name in CONDA_NAMES for end in ("%%", "()")),
    )
    return any(map(state.get_text, names))


class Conda:
    """Methods raise `ScriptError` for an environment that cannot be found."""

    def __init__(self, interpreter: JobInterpreter) -> None:
        self._interpreter, self._files = interpreter, interpreter.files

    def is_environment(self, prefix: str) -> bool:
        return bool(self._files.test_file("-d", "/", f"{prefix}/conda-meta"))

    def find_base(self, state: State, command: str = "conda") -> str:
        """The installation's own prefix; empty if it is unknown."""
        paths = (
            join_path(state.cwd, command) if "/" in command else "",
            state.get_text("CONDA_EXE"),
            self._files.find_command("conda", state.cwd, state.get_text("PATH")),
        )
        real_paths = (self._files.root.get_real_path(p) for p in paths if p.startswith("/"))
        prefixes = [os.path.dirname(os.path.dirname(path)) for path in real_paths if path]
        prefixes.insert(0 if "micromamba" in command else 3, state.get_text("MAMBA_ROOT_PREFIX"))
        return next((prefix for prefix in prefixes if prefix and self.is_environment(prefix)), "")

    def find_environment(self, name: str, state: State, command: str = "conda") -> str:
        if UNKNOWN in name or state.has_unknown_code:
            raise ScriptError("the conda environment is chosen at run time")
        base, home = self.find_base(state, command), state.get_text("HOME")
        if "/" in name:
            candidates = [os.path.normpath(join_path(state.cwd, name))]
        elif name in _BASE_NAMES:
            candidates = [base]
        else:
            directories = f"{state.get_text('CONDA_ENVS_PATH')}:{state.get_text('CONDA_ENVS_DIRS')}"
            roots = (
                base,
                state.get_text("MAMBA_ROOT_PREFIX"),
                f"{home}/.conda",
                f"{home}/micromamba",
            )
            parents = [*directories.split(":"), *(f"{root}/envs" for root in roots if root)]
            candidates = [f"{parent}/{name}" for parent in parents if parent]
            # conda registers each environment here, which covers `envs_dirs` in .condarc.
            registered = self._read_file(f"{home}/.conda/environments.txt").splitlines()
            candidates += [path for path in registered if path.endswith(f"/{name}")]
        for prefix in candidates:
            if prefix and self.is_environment(prefix):
                return prefix
        raise ScriptError(f"the conda environment {name} is not found")

    def activate_environment(
        self, prefix: str, word: Word, state: State, is_stacked: bool
    ) -> State:
        previous = state.get_text("CONDA_PREFIX")
        level = self._get_level(state) if previous else 0
        if previous and not is_stacked:
            state = self._leave_environment(previous, word, state)
        values = {f"CONDA_PREFIX_{level}": previous} if previous and previous != prefix else {}
        values["CONDA_SHLVL"] = str(level + (previous != prefix))
        return self._enter_environment(prefix, word, export_variables(state, values))

    def deactivate_environment(self, word: Word, state: State) -> State:
        if not (prefix := state.get_text("CONDA_PREFIX")):
            return state
        level = self._get_level(state) - 1
        state = self._leave_environment(prefix, word, state).set_variable(
            "CONDA_PREFIX", Variable()
        )
        state = export_variables(state, {"CONDA_SHLVL": str(level)})
        previous = state.get_text(f"CONDA_PREFIX_{level}")
        return self._enter_environment(previous, word, state) if previous else state

    def _get_level(self, state: State) -> int:
        level = state.get_text("CONDA_SHLVL")
        return int(level) if re.fullmatch(r"[1-9]\d?", level, re.ASCII) else 1

    def _enter_environment(self, prefix: str, word: Word, state: State) -> State:
        values = {
            "PATH": f"{prefix}/bin:{state.get_text('PATH')}",
            "CONDA_PREFIX": prefix,
            "CONDA_DEFAULT_ENV": prefix.rpartition("/")[2],
        }
        state = export_variables(state, values | self._read_variables(prefix))
        return self._source_scripts(f"{prefix}/etc/conda/activate.d", word, state, 1)

    def _leave_environment(self, prefix: str, word: Word, state: State) -> State:
        if UNKNOWN in prefix:
            raise ScriptError("the active conda environment is chosen at run time")
        state = self._source_scripts(f"{prefix}/etc/conda/deactivate.d", word, state, -1)
        entries = [entry for entry in state.get_text("PATH").split(":") if entry != f"{prefix}/bin"]
        removed = dict.fromkeys(self._read_variables(prefix), Variable())
        state = state._replace(variables=state.variables | removed)
        return export_variables(state, {"PATH": ":".join(entries)})

    def _source_scripts(self, directory: str, word: Word, state: State, direction: int) -> State:
        processes = self._interpreter.processes
        was_activating, processes.is_activating = processes.is_activating, True
        try:
            for name in self._files.root.list_names(directory)[::direction]:
                if name.endswith(".sh"):
                    outcome = self._interpreter.source_file(f"{directory}/{name}", [], word, state)
                    state = merge_states(*outcome) or state
        finally:
            processes.is_activating = was_activating
        return state

    def _read_variables(self, prefix: str) -> dict[str, str]:
        """Those of packages, and then those of `conda env config vars set`."""
        directory, state_path = f"{prefix}/etc/conda/env_vars.d", f"{prefix}/conda-meta/state"
        paths = [f"{directory}/{name}" for name in self._files.root.list_names(directory)]
        variables: dict[str, str] = {}
        for path in (*paths, state_path):
            try:
                document = json.loads(self._read_file(path) or "{}")
                values = document.get("env_vars", {}) if path == state_path else document
                variables |= {name: str(value) for name, value in values.items()}
            except (ValueError, AttributeError, RecursionError) as error:
                raise ScriptError(f"{path}: not a JSON object of variables: {error}") from None
        return {name: value for name, value in variables.items() if value != "***unset***"}

    def _read_file(self, path: str) -> str:
        return self._files.read_script(path) if self._files.test_file("-f", "/", path) else ""
