"""Two PMPI tools, of which one takes a call that the other's remaining wrappers depend on."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.contents import find_byte_strings
from linkaudit.elf.file import ElfFile
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_PREFIXES = ("MPI_", "mpi_")


class Check(ProcessCheck):
    DATA = ("phases", "implementation_symbols")

    def prepare(self) -> None:
        self._wrappers: Memo[ElfFile, frozenset[str]] = Memo(self._list_wrappers)
        self._is_chained: Memo[tuple[ElfFile, str], bool] = Memo(lambda key: _calls_next(*key))

    def _list_wrappers(self, file: ElfFile) -> frozenset[str]:
        """The MPI functions that `file` defines; none unless it is a tool."""
        symbols = file.symbols
        if any(map(symbols.find_definition, self.rule.data["implementation_symbols"])) or not any(
            name.startswith(("PMPI_", "pmpi_", "dlsym")) for name in symbols.imports
        ):
            return frozenset()
        return frozenset([name for name in symbols.exports if name.startswith(_PREFIXES)])

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        candidates = self.context.libraries.list_loaded(process, "mpi-wrapper")
        tools = [library for library in candidates if self._wrappers[library.file]]
        if len(tools) < 2:
            return
        for tool in tools[1:]:
            providers = self._resolve_calls(process, tool)
            bound = sorted(name for name, provider in providers.items() if provider is tool)
            for case, phase_names in self.rule.data["phases"].items():
                bypassed = [
                    name
                    for name in phase_names
                    if providers.get(name) in tools
                    and not self._is_reached(process, providers[name], tool, name)
                ]
                if bound and bypassed:
                    yield self._create_fact(case, providers[bypassed[0]], tool, bypassed, bound)
                    break

    def _resolve_calls(self, process: Process, tool: Object) -> dict[str, Object]:
        """The provider of each function that `tool` wraps and another object imports."""
        # A program's calls of its own wrappers have no import.
        providers = dict.fromkeys(
            self._wrappers[process.main.file] & self._wrappers[tool.file], process.main
        )
        for caller in process.scope:
            symbols = caller.file.symbols
            for name in self._wrappers[tool.file].intersection(symbols.imports):
                reference = symbols[symbols.imports[name]]
                if definition := next(iter_definitions(process.scope, reference), None):
                    providers[name] = definition.object
        return providers

    def _is_reached(self, process: Process, first: Object, tool: Object, name: str) -> bool:
        """Whether a call of `name` that binds to `first` also runs the wrapper of `tool`."""
        if first is tool or self._is_chained[first.file, name]:
            return True
        # A tool may wrap the PMPI name as well.
        profiling_name = ("p" if name.islower() else "P") + name
        definers = (
            item
            for item in process.scope
            if item is not first and item.file.symbols.find_definition(profiling_name)
        )
        return next(definers, None) is tool

    def _create_fact(
        self, case: str, first: Object, tool: Object, bypassed: list[str], bound: list[str]
    ) -> Fact:
        return self.rule.create_fact(
            case,
            cause=[first.real_path, tool.real_path],
            objects=[tool, first],
            symbols=bypassed,
            explains=self._wrappers[first.file] | self._wrappers[tool.file],
            details=[
                (format_symbol_list(bypassed), f"{first.label} does not call {tool.label}"),
                (format_symbol_list(bound), f"still bound to {tool.label}"),
            ],
            first=first.label,
            second=tool.label,
            function=bypassed[0],
        )


def _calls_next(file: ElfFile, name: str) -> bool:
    """Whether the wrapper `name` calls the next definition through dlsym, and not PMPI directly."""
    imports = file.symbols.imports
    if "dlsym" not in imports or f"P{name}" in imports or f"p{name}" in imports:
        return False
    return not find_byte_strings(file, [f"{prefix}{name}\0".encode() for prefix in "Pp"])
