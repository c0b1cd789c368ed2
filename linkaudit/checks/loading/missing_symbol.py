"""A reference that nothing in the process defines."""

from collections.abc import Iterator

from linkaudit.checks._advice import advise_precedence, get_rpath_flag, select_fix
from linkaudit.checks._alternatives import find_other_copies
from linkaudit.checks._glibc import select_glibc_fix
from linkaudit.checks._wording import format_load_reason, format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.relocations import CALL
from linkaudit.elf.symbols import Symbol, hash_name
from linkaudit.elf.versions import INDEX
from linkaudit.loader.binding import get_relocation_kinds, iter_definitions
from linkaudit.loader.files import Object, get_stem
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences
from linkaudit.text import format_truncated_list, quote_shell_word

_MAX_RETIRED_LOOKUPS = 256  # a file with more unresolved symbols lacks a whole library


class Check(ProcessCheck):
    DATA = ("fixes",)

    def prepare(self) -> None:
        self._unresolved = self.context.get_shared(UnresolvedReferences)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for source, symbols in self._unresolved.get_unexplained_symbols(
            process, scenario.ignored_names
        ).items():
            yield self._create_fact(
                scenario, process, source, sorted(symbols, key=lambda symbol: symbol.name)
            )

    def _create_fact(
        self, scenario: Scenario, process: Process, source: Object, symbols: list[Symbol]
    ) -> Fact:
        names = [symbol.name for symbol in symbols]
        is_lazy = not source.file.binds_now and all(
            get_relocation_kinds(source, symbol) == [CALL] for symbol in symbols
        )
        details = [("undefined", format_symbol_list(names)), ("needed by", source.path)]
        case, provider, replacement = "", _get_named_library(process, symbols[0]), None
        if shadowed := _find_shadowed_copy(process, source, symbols[0]):
            case, (provider, replacement) = "shadowed", shadowed
        elif provider:
            case = "dropped"
        elif scenario.optional_reason and scenario.absent_products.issuperset(names):
            case = "component"
        if provider:
            details.append(("loaded", format_load_reason(process, provider)))
        if replacement:
            details.append(("defined in", replacement.path))
        retired = {} if provider else _find_retired_symbols(process, symbols)
        details += [
            ("only for old binaries", f"{format_symbol_list(retired_names)} in {library.path}")
            for library, retired_names in retired.items()
        ]
        definers, owner = [], None
        # Imported here, since most audits have no fact to word.
        from linkaudit.checks._dependencies import DependencyLibraries

        dependencies = self.context.get_shared(DependencyLibraries)
        if provider:
            owner = dependencies.find_owner(scenario.unit, provider.real_path)
        elif not (case or retired) and dependencies.is_own_file(scenario.unit, source.real_path):
            definers = dependencies.find_definers(scenario.unit, source, symbols)
            details += [("defined in", library.path) for library in definers]
        fact = self.rule.create_fact(
            case,
            cause=[(provider or source).real_path],
            objects=filter(None, [source, provider]),
            symbols=names,
            details=details,
            needed_by=source.label,
            names=format_symbol_list(names)
            if len(names) < 3
            else f"{demangle_name(names[0])} and {len(names) - 1} more symbols",
            symbol=names[0],
            when="at the first call" if is_lazy else "when it is loaded",
            library=provider.path if provider else "",
            better=replacement.origin if replacement else "",
            retired=format_symbol_list(
                name for retired_names in retired.values() for name in retired_names
            ),
            dependency=owner.label if owner else "",
            link_options=_format_link_options(process, source, definers),
            retired_by=format_truncated_list(library.label for library in retired),
        )
        if provider and (
            glibc_fact := select_glibc_fix(self.rule, fact, process, source, provider)
        ):
            return glibc_fact
        if owner and replacement and process.search.system.is_default(replacement.path):
            return select_fix(self.rule, fact, "dependency")  # the system's copy is no fix
        if provider:
            precedence = advise_precedence(process, provider, replacement)
            return select_fix(self.rule, fact, "shadowed" if replacement else "absent", precedence)
        if retired:
            is_all = sum(map(len, retired.values())) == len(symbols)
            return select_fix(self.rule, fact, "retired" if is_all else "partly-retired")
        if definers:
            return select_fix(self.rule, fact, "underlinked")
        if not case and scenario.host and source is scenario.target:
            return select_fix(self.rule, fact, "plugin")
        return fact


def _format_link_options(process: Process, source: Object, libraries: list[Object]) -> str:
    directories = [*map(quote_shell_word, dict.fromkeys(library.origin for library in libraries))]
    names = [get_stem(library.path.rpartition("/")[2])[3:] for library in libraries]
    options = [f"-L{path} {get_rpath_flag(process, source)}{path}" for path in directories]
    return " ".join([*options, *(quote_shell_word(f"-l{name}") for name in names)])


def _find_retired_symbols(process: Process, symbols: list[Symbol]) -> dict[Object, list[str]]:
    """The names that a library defines only in non-default versions, which no linker will use."""
    files, system = process.search.system.files, process.search.system
    unlinked = (files.get(f"{directory}/libm.so.6") for directory in system.interpreter.directories)
    libraries = [*process.scope, *filter(None, unlinked)]
    versioned = [library for library in libraries if library.file.defined_versions]
    retired: dict[Object, list[str]] = {}
    for name in [symbol.name for symbol in symbols[:_MAX_RETIRED_LOOKUPS] if not symbol.version]:
        hash_value = hash_name(name)
        for library in versioned:
            entries = [
                entry
                for entry in library.file.symbols.find_symbols(name, hash_value)
                if entry.defined
            ]
            if entries and all(entry.version_index > INDEX for entry in entries):
                retired.setdefault(library, []).append(name)
                break
    return retired


def _find_shadowed_copy(
    process: Process, source: Object, symbol: Symbol
) -> tuple[Object, Object] | None:
    """A loaded dependency, and a copy of it further along the route that has the symbol."""
    for name in source.file.needed:
        if loaded := process.names.get(name):
            copies = list(find_other_copies(process, source, name))
            if definition := next(iter_definitions(copies, symbol), None):
                return loaded, definition.object
    return None


def _get_named_library(process: Process, symbol: Symbol) -> Object | None:
    return process.names.get(symbol.version.library or "") if symbol.version else None
