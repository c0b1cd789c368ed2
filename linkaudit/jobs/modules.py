"""A script's `module` and `ml` commands, through the real tool.

The tool needs the script's PATH and LD_LIBRARY_PATH, in order to edit them, but must not run or
load anything from there. So both get the system's directories first, under a spelling that no
modulefile uses, and those entries are removed from the result.
"""

import os
import re
from collections.abc import Mapping, Sequence
from glob import glob
from typing import Any

from linkaudit.errors import UsageError
from linkaudit.globs import Globs
from linkaudit.inventory.modules.shell import Shell
from linkaudit.inventory.modules.tool import LoadResult, ModuleTool, find_tool
from linkaudit.jobs.directives import ARRAY_INDEX_VARIABLES
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo, lazy
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.state import UNKNOWN, State, Variable

LOAD_SUBCOMMANDS = ("load", "add")
_CHANGING_SUBCOMMANDS = (
    *LOAD_SUBCOMMANDS,
    *("try-load", "try-add", "load-any", "unload", "rm", "del", "delete", "remove", "purge"),
    *("swap", "switch", "sw", "use", "unuse", "restore", "reset", "refresh", "reload", "update"),
)
# These only print. The tool is not run for them, nor for those that write, such as `save`.
_IGNORED_SUBCOMMANDS = (
    *("list", "li", "avail", "av", "show", "display", "spider", "whatis", "help", "keyword"),
    *("overview", "save", "savelist", "describe", "path", "paths", "search", "apropos"),
)
_FORWARDED_OPTIONS = ("--force", "-f", "-a", "--append", "--auto", "--no-auto", "--ignore_cache")
_GUARD = "/proc/self/root"
_PLACEHOLDER = "/nonexistent/linkaudit-unknown"
_PRELOAD_VARIABLES = ("LD_PRELOAD", "LD_AUDIT")
# With these, a script could make the tool run code that is not a modulefile.
_CODE_VARIABLES = (
    *("LUA_*", "TCL*", "GCONV_PATH", "LOCPATH", "LD_DEBUG*", "LD_PROFILE*", "PS4", "*PAGER"),
    *("LMOD_PACKAGE_PATH", "LMOD_RC", "LMOD_CONFIG_DIR", "LMOD_CMD", "LMOD_TCLSH", "LMOD_LD_*"),
    *("MODULES_SITECONFIG", "MODULES_CMD", "MODULES_RUNENV_*", "__MODULES_QUAR*"),
)
_SHELL_VARIABLES = ("_", "SHLVL", "PWD", "OLDPWD")
MAX_COMMAND_COUNT = 200

type _Request = tuple[tuple[str, ...], frozenset[tuple[str, str]]]


class UnresolvedModuleError(ScriptError):
    """The result of a module command cannot be known."""


def parse_module_command(name: str, arguments: list[str], cwd: str) -> list[list[str]]:
    """The tool's command lines for `name ARGUMENTS`, each starting with its subcommand."""
    if UNKNOWN in "".join(arguments):
        raise UnresolvedModuleError(f"an argument of `{name}` is computed at run time")
    options = [text for text in arguments if text in _FORWARDED_OPTIONS]
    operands = [text for text in arguments if not re.fullmatch(r"--.*|-[a-zA-Z]", text)]
    if not operands or operands[0] in _IGNORED_SUBCOMMANDS:
        return []
    if operands[0] in ("use", "unuse"):
        operands[1:] = [os.path.normpath(join_path(cwd, path)) for path in operands[1:]]
        if UNKNOWN in "".join(operands):
            raise UnresolvedModuleError("the working directory is computed at run time")
    if operands[0] in (*_CHANGING_SUBCOMMANDS, "is-loaded", "is-avail"):
        return [[operands[0], *options, *operands[1:]]]
    if name != "ml":
        raise UnresolvedModuleError(f"`module {operands[0]}` is not followed")
    unloaded = [text[1:] for text in operands if text.startswith("-")]
    loaded = [text for text in operands if not text.startswith("-")]
    commands = (("unload", unloaded), ("load", loaded))
    return [[subcommand, *options, *names] for subcommand, names in commands if names]


class ModuleRunner:
    def __init__(
        self, variables: Mapping[str, str], table: Mapping[str, Any], command: str, timeout: float
    ) -> None:
        """`variables` are the caller's, which alone choose the tool."""
        self._table, self._command, self._timeout = table, command, timeout
        self._caller_variables = variables
        self._omitted = Globs(
            [*table["shell_hooks"], *_CODE_VARIABLES, *_PRELOAD_VARIABLES, *ARRAY_INDEX_VARIABLES]
        )
        self._results: Memo[_Request, LoadResult] = Memo(self._run_tool)
        self._preload_owners: dict[str, set[str]] = {}  # the modules that were loaded with an entry

    @lazy
    def _tool(self) -> ModuleTool:
        try:
            shell = Shell(1, self._timeout)
            return find_tool(self._command, self._caller_variables, self._table, shell)
        except UsageError as error:
            if self._command:
                raise
            raise UnresolvedModuleError(str(error)) from None

    @lazy
    def _guards(self) -> dict[str, list[str]]:
        libraries = [*glob("/usr/lib/*-linux-gnu*"), "/usr/lib64", "/lib64", "/usr/lib"]
        return {
            "PATH": [_GUARD + path for path in ("/usr/bin", "/bin", "/usr/local/bin")],
            "LD_LIBRARY_PATH": [_GUARD + path for path in libraries if os.path.isdir(path)],
        }

    def run_command(self, arguments: Sequence[str], state: State) -> tuple[State, LoadResult]:
        """The state after `module ARGUMENTS`, and the tool's result."""
        variables = {
            name: value.replace(UNKNOWN, _PLACEHOLDER)
            for name, (value, is_exported, _) in state.variables.items()
            if is_exported is not False and isinstance(value, str) and name not in self._omitted
        }
        tool_state = variables.get("LOADEDMODULES", "") + variables.get("MODULEPATH", "")
        if state.has_unknown_code or _PLACEHOLDER in tool_state:
            raise UnresolvedModuleError("MODULEPATH or the loaded modules are decided at run time")
        if arguments[0] in LOAD_SUBCOMMANDS and not variables.get("MODULEPATH"):
            raise UnresolvedModuleError("MODULEPATH is not set; set it, or give --modulepath")
        result = self._results[tuple(arguments), frozenset(variables.items())]
        if not result.error:
            return self._apply_changes(state, variables, result), result
        names = [text for text in arguments[1:] if not text.startswith("-")]
        if arguments[0] in LOAD_SUBCOMMANDS and len(names) > 1 and not self._tool.reads_lua:
            for name in names:  # Environment Modules loads the others; Lmod loads none
                state = state if result.timed_out else self.run_command(["load", name], state)[0]
        return state, result

    def _run_tool(self, request: _Request) -> LoadResult:
        if len(self._results) >= MAX_COMMAND_COUNT:
            raise UnresolvedModuleError(f"exceeds the limit of {MAX_COMMAND_COUNT} module commands")
        variables, code_names = dict(request[1]), Globs(_CODE_VARIABLES)
        for name, guards in self._guards.items():
            if variables.get(name):
                variables[name] = ":".join([*guards, variables[name]])
        variables |= {n: value for n, value in self._caller_variables.items() if n in code_names}
        subcommand, *rest = request[0]
        # Lmod takes options anywhere; Environment Modules 4 takes these only before the subcommand.
        leading = [text for text in rest if text in ("--force", "-f")]
        rest = [text for text in rest if text not in leading]
        try:
            return self._tool.run_command([*leading, subcommand, *rest], variables)
        except (OSError, ValueError) as error:  # the environment is too large, or is malformed
            raise UnresolvedModuleError(f"cannot start the module tool: {error}") from None

    def _apply_changes(self, state: State, before: Mapping[str, str], result: LoadResult) -> State:
        after = {
            name: ":".join(entry for entry in value.split(":") if not entry.startswith(_GUARD))
            for name, value in result.variables.items()
        }
        changes = {
            name: Variable(after[name].replace(_PLACEHOLDER, UNKNOWN), True)
            if name in after
            else Variable()
            for name in before.keys() | after.keys()
            if before.get(name) != after.get(name)
            and name.isidentifier()
            and name not in _SHELL_VARIABLES
            and name not in self._omitted
        }
        loaded_names = set(result.get_entries("LOADEDMODULES"))
        new_names = loaded_names.difference(before.get("LOADEDMODULES", "").split(":"))
        for name in _PRELOAD_VARIABLES:
            added = result.get_entries(name)
            self._preload_owners.update(dict.fromkeys(added, new_names))
            previous = state.get_text(name).split(":") if state.get_text(name) else []
            kept = [e for e in previous if self._preload_owners.get(e, set()) <= loaded_names]
            if added or kept != previous:
                changes[name] = Variable(":".join(dict.fromkeys(added + kept)), True)
        return state._replace(variables=state.variables | changes)
