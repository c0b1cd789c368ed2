"""Accounting for a library's undefined symbols by the installed files that define them."""

from collections.abc import Iterable, Set

from linkaudit.elf.symbols import GLOBAL, RequiredSymbol
from linkaudit.index.installation import Index
from linkaudit.index.table import calls_dlopen
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.certainty import MIN_INTERFACE_SIZE, Certainty
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario, Supplier
from linkaudit.scenarios.unresolved import (
    UnresolvedReferences,
    get_names,
    has_substituted_dependency,
    select_unbound_needs,
)


def add_suppliers(scenario: Scenario, suppliers: Iterable[Supplier]) -> Scenario:
    added = tuple(suppliers)
    names = {name for supplier in added for name in supplier.symbols}
    return scenario.ignore_names(names)._replace(suppliers=scenario.suppliers + added)


def find_runtime_suppliers(context: Context, scenario: Scenario) -> list[Supplier]:
    """The `ubiquitous_libraries`, which nearly every program loads."""
    process = scenario.processes[-1]
    route = process.get_route(process.head)
    runtimes = (route[name].object for name in context.rulebook.get_table("ubiquitous_libraries"))
    return _select_suppliers(context, scenario, filter(None, runtimes))


def find_process_suppliers(context: Context, alone: Scenario, process: Process) -> list[Supplier]:
    """The objects of `process` that provide what the target lacks when it is loaded `alone`."""
    unresolved = context.get_shared(UnresolvedReferences)
    gaps, own_names = unresolved.find_gaps(alone), alone.processes[-1].names
    libraries = [process.names[name] for name in sorted(gaps.libraries) if name in process.names]
    if not libraries:  # alone, it may get an older copy of a library, such as the system's
        other_copies = [
            library
            for library in process.scope
            if own_names.get(library.label, library).file is not library.file
        ]
        matches = unresolved.resolver.find_providers(set(gaps.needs), other_copies)
        libraries = [library for library, _ in matches]
    if libraries:
        return [Supplier(library) for library in libraries]
    return _select_suppliers(context, alone, process.scope)


def find_indexed_suppliers(context: Context, scenario: Scenario, index: Index) -> list[Supplier]:
    """For each symbol, the nearest definer; one that something loads if there is a choice."""
    unresolved, process = context.get_shared(UnresolvedReferences), scenario.processes[-1]
    needs = select_unbound_needs(unresolved.find_gaps(scenario).needs, process)
    if has_substituted_dependency(process, needs):  # which is where the symbols were meant to be
        return []
    definers = [
        (_is_unused(definer, index), definer, satisfied)
        for definer, satisfied in unresolved.find_definers(needs, index, process)
    ]
    suppliers = []
    for is_unused, definer, satisfied in sorted(definers, key=lambda row: row[0]):
        if names := get_names(needs.intersection(satisfied)):
            needs.difference_update(satisfied)
            suppliers.append(Supplier(definer, tuple(sorted(names)), is_unused))
    return suppliers


def is_alternative_provider(
    scenario: Scenario, unmet: Set[RequiredSymbol], supplier: Supplier
) -> bool:
    """Whether `supplier` also has symbols that the target gets from its own dependencies.

    It is then another implementation of one of those, as libfftw3_threads is of libfftw3_omp.
    """
    file = supplier.object.file
    resolved = scenario.target.file.symbols.get_required_symbols() - unmet
    definitions = (file.symbols.find_definition(name) for name, version in resolved if not version)
    return not file.is_program and any(item and item.binding == GLOBAL for item in definitions)


def mark_embedding_application(context: Context, scenario: Scenario) -> Scenario:
    """An interpreter's extension may be meant for an application that embeds the interpreter."""
    unresolved, process = context.get_shared(UnresolvedReferences), scenario.processes[-1]
    gaps = unresolved.find_gaps(scenario)
    needs = set() if gaps.libraries else select_unbound_needs(gaps.needs, process)
    if not needs:
        return scenario
    certainty = context.get_shared(Certainty)
    index = context.indexer.get_nearby(scenario.target.origin, ())
    for definer, satisfied in unresolved.find_definers(needs, index, process):
        # In a site's own build, a library's symbols are more likely a forgotten -l.
        may_embed = definer.file.is_program or (
            len(satisfied) >= MIN_INTERFACE_SIZE and certainty.is_packaged(scenario)
        )
        if may_embed and 2 * len(satisfied) > len(needs):
            reason = f"it uses the symbols of {definer.path}, which may embed its interpreter"
            return scenario.ignore_names(get_names(needs), reason)
    # The application's symbols may be spread over its program, libraries and modules.
    if certainty.is_packaged(scenario) and (names := certainty.find_foreign_symbols(scenario)):
        index = context.indexer.get_whole_prefix(scenario.target.origin, index)
        definers = unresolved.find_definers(needs, index, process)
        defined_names = {name for _, satisfied in definers for name, _ in satisfied}
        if get_names(needs) <= names & defined_names:
            reason = "it uses the symbols of other installed files, which may embed its interpreter"
            return scenario.ignore_names(names, reason)
    return scenario


def _is_unused(definer: Object, index: Index) -> bool:
    """Whether nothing installed could load it into one process with another library."""
    if calls_dlopen(definer.file):
        return False
    return definer.file.is_program or not any(index.find_dependents(definer.label))


def _select_suppliers(
    context: Context, scenario: Scenario, candidates: Iterable[Object]
) -> list[Supplier]:
    unresolved = context.get_shared(UnresolvedReferences)
    needs = select_unbound_needs(unresolved.find_gaps(scenario).needs, scenario.processes[-1])
    return [
        Supplier(supplier, tuple(sorted(get_names(satisfied))))
        for supplier, satisfied in unresolved.resolver.find_providers(needs, candidates)
    ]
