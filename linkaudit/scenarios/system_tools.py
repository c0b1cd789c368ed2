"""The system's own commands, without a module and with it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from linkaudit.elf.errors import ElfError
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.start import InterpreterError, NotModelledError
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

_MODULE_COMMAND = "the module command"


class Tool(NamedTuple):
    label: str
    command: str  # a name to look up on PATH, or a path
    extension: Object | None  # what it opens
    without_module: Scenario


class SystemTools:
    def __init__(self, context: Context, commands: Sequence[str]) -> None:
        self._context, self._commands = context, commands
        self._tools: dict[tuple[object, ...], list[Tool]] = {}

    def find_affected(self, module: Unit) -> Iterator[tuple[Tool, Scenario]]:
        """Each tool whose libraries `module` may change, with its scenario under that module."""
        environment = module.environment
        if not (environment.get("LD_LIBRARY_PATH") or environment.get("LD_PRELOAD")):
            return
        for tool in self._get_tools(module):
            program = tool.without_module.target
            if _is_touched(tool, environment):
                current = self._find_program(tool.command, environment)
                if current and current.file is program.file:  # not replaced on PATH
                    yield tool, self._build_scenario(program, tool.extension, module)

    def _get_tools(self, module: Unit) -> list[Tool]:
        facts, cwd = module.facts or {}, module.environment.cwd
        interpreter, extension = facts["interpreter"], facts["extension"]
        key = frozenset(facts["before"].items()), cwd, interpreter, extension
        if key not in self._tools:
            unit = Unit((), Environment(facts["before"], cwd))
            self._tools[key] = list(self._list_tools(unit, interpreter, extension))
        return self._tools[key]

    def _list_tools(self, unit: Unit, interpreter: str, extension_path: str) -> Iterator[Tool]:
        rows: list[tuple[str, str, Object | None]] = [
            *((command.rpartition("/")[2], command, None) for command in self._commands),
            (_MODULE_COMMAND, interpreter, None),
        ]
        if library := extension_path and self._context.files.get(extension_path):
            rows.append((_MODULE_COMMAND, interpreter, library))
        for label, command, extension in rows:
            if program := self._find_program(command, unit.environment):
                # No module can make a static or already broken program worse.
                with suppress(ElfError, InterpreterError, NotModelledError):
                    scenario = self._build_scenario(program, extension, unit)
                    yield Tool(label, command, extension, scenario)

    def _build_scenario(self, program: Object, extension: Object | None, unit: Unit) -> Scenario:
        process = self._context.loader.start(program, unit.environment)
        return Scenario(program, unit, (process.dlopen(extension) if extension else process,))

    def _find_program(self, command: str, environment: Environment) -> Object | None:
        search_path = environment.get("PATH")
        path = command if "/" in command else self._context.root.find_command(command, search_path)
        return self._context.files.get(path) if path else None


def _is_touched(tool: Tool, environment: Environment) -> bool:
    """False for most modules: none of their files is named like a library of the tool."""
    if environment.get("LD_PRELOAD"):
        return True
    process = tool.without_module.processes[0]
    return any(
        listing is None or not listing.isdisjoint(process.names)
        for directory in environment.get("LD_LIBRARY_PATH").replace(";", ":").split(":")
        if directory.startswith("/")
        for _, listing in process.search.system.search_paths[directory]
    )
