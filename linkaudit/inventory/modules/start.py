"""The initial environment of every load: the caller's, with no module loaded."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from linkaudit.errors import UsageError
from linkaudit.globs import Globs
from linkaudit.inventory.modules.shell import Shell
from linkaudit.inventory.modules.tool import LoadResult, ModuleTool, find_tool
from linkaudit.records import NamedTuple
from linkaudit.settings import Settings

DEFAULT_TIMEOUT = 30
_MAX_TIMEOUT = 86_400
_TOOL_VARIABLES = ("LMOD_CMD", "MODULES_CMD", "MODULESHOME")
# The audited environment is data: its libraries must not load in the shell or the module tool.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT")


class LoadOptions(NamedTuple):
    """The options for loading modules that are not in `Settings`."""

    modulepath: Sequence[str] = ()
    command: str = ""
    base: Sequence[str] = ()
    timeout: float = DEFAULT_TIMEOUT
    variables: Mapping[str, str] | None = None


class ModuleLoader:
    def __init__(self, options: LoadOptions, settings: Settings, table: Mapping[str, Any]) -> None:
        if not 0 < options.timeout <= _MAX_TIMEOUT:
            raise UsageError(f"--timeout {options.timeout:g}: expected 1 to {_MAX_TIMEOUT} seconds")
        overrides = dict(options.variables or {})
        if settings.env is None:
            variables = _omit_variables(os.environ, table["not_inherited"])
        else:  # the tool and the tree are still those of this machine, unless it names others
            inherited = [
                "MODULEPATH",
                *(() if settings.env.keys() & _TOOL_VARIABLES else _TOOL_VARIABLES),
            ]
            variables = {name: os.environ[name] for name in inherited if name in os.environ}
            variables |= settings.env
        self._loader_variables = {
            n: value for n in _LOADER_VARIABLES if (value := (variables | overrides).get(n))
        }
        overrides = _omit_variables(overrides, _LOADER_VARIABLES)
        variables = _omit_variables(
            {"PATH": os.defpath} | variables, [*table["shell_hooks"], *_LOADER_VARIABLES]
        )
        shell = Shell(settings.jobs, options.timeout)
        self.tool: ModuleTool = find_tool(options.command, variables | overrides, table, shell)
        if variables.get("LOADEDMODULES"):
            variables = dict(self.tool.purge(variables).variables or variables)
        self.variables = _omit_variables(variables, table["tool_state"]) | overrides
        self.ignored_names = Globs(table["never_modulefiles"])
        self._set_modulepath(
            [part for path in options.modulepath for part in path.split(":") if part]
        )
        self._base, self.exclude = tuple(options.base), settings.exclude
        self.empty_state = self._restore_loader_variables(LoadResult(self.variables))
        self.base_state = self.load(()) if self._base else self.empty_state
        if self.base_state.error:
            raise UsageError(f"--base {' '.join(self._base)}: {self.base_state.error}")

    def _set_modulepath(self, requested: list[str]) -> None:
        for directory in requested:
            if not os.path.isdir(directory):
                raise UsageError(f"--modulepath {directory}: not a directory")
        directories = [*map(os.path.abspath, requested)] or LoadResult(self.variables).modulepath
        if not directories:
            raise UsageError("MODULEPATH is not set; set it, or give --modulepath")
        self.variables["MODULEPATH"] = ":".join(directories)

    def load(
        self,
        names: Sequence[str],
        first_directory: str = "",
        variables: dict[str, str] | None = None,
    ) -> LoadResult:
        """Load `names` in a new shell. `first_directory` is moved to the front of MODULEPATH."""
        variables = variables or self.variables
        if first_directory:
            remaining_entries = [
                entry for entry in variables["MODULEPATH"].split(":") if entry != first_directory
            ]
            variables = variables | {"MODULEPATH": ":".join([first_directory, *remaining_entries])}
        return self._restore_loader_variables(self.tool.load([*self._base, *names], variables))

    def _restore_loader_variables(self, load: LoadResult) -> LoadResult:
        """Append the caller's loader variables to the modules' entries, since modules prepend."""
        if load.error or not self._loader_variables:
            return load
        restored = {
            name: ":".join([*load.get_entries(name), value])
            for name, value in self._loader_variables.items()
        }
        return LoadResult({**load.variables, **restored})


def _omit_variables(variables: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    excluded = Globs(patterns)
    return {name: value for name, value in variables.items() if name not in excluded}
