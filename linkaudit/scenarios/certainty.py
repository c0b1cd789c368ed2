"""What is left unresolved in a library's best process: a fault, a guess, or an optional feature.

Where no host is known, an absent host might supply any library or symbol. Something is a fault all
the same if no host could change it: a library that a package lists and that is gone, a symbol
version that no installed copy has, or one name missing from an interface that is otherwise bound.
"""

import re
from collections.abc import Iterator, Set

from linkaudit.elf.symbols import RequiredSymbol
from linkaudit.globs import Globs
from linkaudit.index.installation import MAX_DIRECTORY_ENTRIES, Index
from linkaudit.index.package_lists import PackageLists
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within
from linkaudit.loader.search import CACHE, DEFAULT
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import (
    UnresolvedReferences,
    get_names,
    has_substituted_dependency,
    select_unbound_needs,
)

NO_HOST = (
    "no installed file is seen to load it, and alone it is incomplete; name its program with --host"
)
_LEFT_TO_USER = "its package leaves some symbols to a program or plugin that is not installed"
_SIBLING = "it finds a library beside it only if its host has opened that one first"
_BROKEN_HOST = "the program that loads it lacks a library, which may define what it needs"
_TRUNCATED = f"its prefix has a directory tree over the limit of {MAX_DIRECTORY_ENTRIES:,} entries"
MIN_INTERFACE_SIZE = 4  # symbols
# A C++ namespace or class, or else the first word of a function's name.
_NAMESPACE = re.compile(
    r"_Z[A-Z]+\d+([A-Za-z_]{1,12})|(?:_Z\d+|_*)([A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+)"
)


class Certainty:
    """Use through `context.shared(Certainty)`."""

    def __init__(self, context: Context) -> None:
        self._unresolved, self._indexer = context.get_shared(UnresolvedReferences), context.indexer
        rulebook = context.rulebook
        self._runtimes = frozenset(rulebook.get_table("ubiquitous_libraries"))
        self._packages = PackageLists(
            context.root, context.indexer, rulebook.get_table("package_lists")
        )
        self.products = Globs(rulebook.get_rule("missing-library").data.get("optional", ()))

    def is_packaged(self, scenario: Scenario) -> bool:
        target = scenario.target
        return self._packages.is_listed(target.real_path.rpartition("/")[2], target.origin)

    def mark_absent_products(self, scenario: Scenario, index: Index) -> Scenario:
        """The missing libraries that are not installed in any version, and were not meant to be."""
        process, directory = scenario.processes[-1], scenario.target.origin
        names = {
            gap.name
            for gap in process.missing
            if not (gap.outcome.refused or gap.outcome.ignored_files or "/" in gap.name)
            and not any(index.find_versions(gap.name))
            and not self._packages.is_listed(gap.name, directory)
            and (gap.name in self.products or self.is_packaged(scenario))
        }
        if scenario.optional_reason and not process.missing and self.is_packaged(scenario):
            names |= self._find_absent_interface(scenario, index)
        return scenario._replace(absent_products=scenario.absent_products | names)

    def _find_absent_interface(self, scenario: Scenario, index: Index) -> set[str]:
        """The unresolved symbols, if they are a whole interface that no installed file has."""
        process, needs = scenario.processes[-1], self._unresolved.find_gaps(scenario).needs
        if len(needs) < MIN_INTERFACE_SIZE or select_unbound_needs(needs, process) != needs:
            return set()
        if has_substituted_dependency(process, needs):
            return set()
        namespaces = {_get_namespace(name) for name, _ in needs}
        is_absent = namespaces.isdisjoint(self._list_bound_namespaces(process, needs)) and not any(
            self._unresolved.find_definers(needs, index, process)
        )
        return get_names(needs) if is_absent else set()

    def lacks_only_products(self, scenario: Scenario) -> bool:
        libraries = self._unresolved.find_gaps(scenario).libraries
        return bool(libraries) and libraries <= scenario.absent_products

    def mark_incomplete_evidence(self, scenario: Scenario, index: Index) -> Scenario:
        gaps, process = self._unresolved.find_gaps(scenario), scenario.processes[-1]
        names = get_names(select_unbound_needs(gaps.needs, process))
        if index.is_truncated:
            return scenario.ignore_names(names | gaps.libraries, _TRUNCATED)
        if process.incomplete and not process.missing:
            return scenario.ignore_names(names, _BROKEN_HOST)
        return scenario

    def mark_guesses(
        self, scenario: Scenario, index: Index, *, is_linkable: bool, has_host: bool
    ) -> Scenario:
        """For a library whose process is not known.

        If it `is_linkable`, people may link it, so what nothing installed supplies is a fault. If
        it `has_host`, one that defines its symbols, a library that is not found is a fault too.
        """
        gaps, process = self._unresolved.find_gaps(scenario), scenario.processes[-1]
        refused = {gap.name for gap in process.missing if gap.outcome.refused}
        names = {
            name
            for name in gaps.libraries - refused
            if not (has_host or self._is_gone(name, scenario, index, is_linkable=is_linkable))
        }
        if not is_linkable:
            names |= self.find_foreign_symbols(scenario)
        for name, library in _find_replaceable_needs(gaps.needs, process, index):
            names |= {name, library}
        return scenario.ignore_names(names, NO_HOST)

    def mark_siblings(self, scenario: Scenario, index: Index) -> Scenario:
        """A host that opens this plugin may open a library beside it first."""
        gaps, process = self._unresolved.find_gaps(scenario), scenario.processes[-1]

        def is_sibling(name: str) -> bool:
            rows = index.find_libraries(name)
            return any(row.path.rpartition("/")[0] == scenario.target.origin for row in rows)

        names = set(filter(is_sibling, gaps.libraries))
        for name, library in _find_replaceable_needs(gaps.needs, process, index):
            if is_sibling(library):
                names |= {name, library}
        return scenario.ignore_names(names, _SIBLING)

    def depends_on_outside_product(self, scenario: Scenario) -> bool:
        """Whether a packaged plugin fails only because another product's release is not its own."""
        gaps, process = self._unresolved.find_gaps(scenario), scenario.processes[-1]
        if gaps.libraries or not self.is_packaged(scenario):
            return False
        prefixes = self._indexer.find_prefixes(scenario.target.origin)
        outside = [
            library
            for library in process.get_dependencies(process.head)
            if library.label not in self._runtimes
            and not any(is_within(library.real_path, prefix) for prefix in prefixes)
        ]
        namespaces = {
            _get_namespace(name)
            for name in process.head.file.symbols.imports
            if any(library.file.symbols.find_definition(name) for library in outside)
        }
        return bool(namespaces) and all(_get_namespace(n) in namespaces for n, _ in gaps.needs)

    def mark_left_to_user(self, scenario: Scenario) -> Scenario:
        """A package may ship a library whose callbacks, or whose partner plugin, others supply."""
        names = self.find_foreign_symbols(scenario)
        is_intended = names and self.is_packaged(scenario)
        return scenario.ignore_names(names, _LEFT_TO_USER) if is_intended else scenario

    def find_foreign_symbols(self, scenario: Scenario) -> set[str]:
        """The unresolved symbols that resemble no interface which the process provides."""
        gaps, process = self._unresolved.find_gaps(scenario), scenario.processes[-1]
        if gaps.libraries or has_substituted_dependency(process, gaps.needs):
            return set()
        unbound = select_unbound_needs(gaps.needs, process)
        # Names that only a guessed supplier defines are evidence only if they are the majority.
        guessed = scenario.ignored_names
        excluded = guessed if len(guessed) < len(unbound) else frozenset()
        namespaces = self._list_bound_namespaces(process, gaps.needs, excluded) if unbound else ()
        return {name for name, _ in unbound if _get_namespace(name) not in namespaces}

    def _is_gone(self, name: str, scenario: Scenario, index: Index, *, is_linkable: bool) -> bool:
        if any(index.find_libraries(name)):
            return False
        return is_linkable or self._packages.is_listed(name, scenario.target.origin)

    def _list_bound_namespaces(
        self, process: Process, unmet: frozenset[RequiredSymbol], excluded: Set[str] = frozenset()
    ) -> set[str]:
        return {
            _get_namespace(name)
            for source in process.added
            if not unmet.isdisjoint(needs := source.file.symbols.get_required_symbols())
            for name, version in needs - unmet
            if name not in excluded and not (version and version.library in self._runtimes)
        } - {""}


def _get_namespace(symbol_name: str) -> str:
    match = _NAMESPACE.match(symbol_name)
    return (match[1] or match[2]) if match else ""


def _find_replaceable_needs(
    needs: Set[RequiredSymbol], process: Process, index: Index
) -> Iterator[tuple[str, str]]:
    """Each symbol, with the library that its version names, if a host may have its own copy."""
    for name, version in needs - select_unbound_needs(needs, process):
        if version and version.library and _may_be_replaced(version.library, process, index):
            yield name, version.library


def _may_be_replaced(name: str, process: Process, index: Index) -> bool:
    """Whether the system's copy of a library was loaded, where a host may have its own."""
    loaded = process.names[name]
    is_system_copy = process.load_records[loaded].found_by in (CACHE, DEFAULT)
    return is_system_copy and any(r.path != loaded.real_path for r in index.find_libraries(name))
