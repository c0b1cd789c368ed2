"""A file of a Python package, after what the package loads before it."""

from collections.abc import Callable, Set

from linkaudit.index.installation import Index
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.python_imports.analyzer import ImportAnalyzer
from linkaudit.python_imports.compiled import is_extension
from linkaudit.python_imports.finder import find_site_directory
from linkaudit.python_imports.records import ALL_USAGES, ImportOrder, Load, Usage
from linkaudit.scenarios.certainty import Certainty
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.listed_hosts import ListedHosts
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.suppliers import (
    add_suppliers,
    find_indexed_suppliers,
    find_runtime_suppliers,
    mark_embedding_application,
)
from linkaudit.scenarios.unresolved import UnresolvedReferences

# A library's scenario in the processes of the files that need it, if there are any.
Embedder = Callable[[Scenario, Index], Scenario | None]


class PythonPackages:
    """Use through `context.shared(PythonPackages)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._files = context, context.files
        self._analyzer, self._listed = (
            ImportAnalyzer(context.files),
            context.get_shared(ListedHosts),
        )
        self._certainty = context.get_shared(Certainty)
        self._find_gaps = context.get_shared(UnresolvedReferences).find_gaps
        self._after_load: Memo[tuple[Process, str, bool], Process] = Memo(
            lambda key: self._apply_load(*key)
        )

    def resolve_scenario(self, first: Scenario, embed: Embedder | None) -> Scenario | None:
        """None if the target is in no package, or is a library that no Python source loads."""
        target = first.target
        is_module = is_extension(self._files, target.path)
        order = self._get_import_order(first) if is_module else None
        if order and not self._find_gaps(scenario := self._build_imported(first, order)):
            return scenario  # with no need for the index
        directory = find_site_directory(target.path)
        index = self._context.indexer.get_tree(
            directory or target.origin, recursive=bool(directory)
        )
        embedded = embed(first, index) if embed and not is_module else None
        if not is_module:
            # A library that is both linked and opened by ctypes is loaded by whichever comes first.
            is_linked = embedded and not embedded.guess_reason
            usages = {Usage.REQUIRED} if is_linked else {Usage.REQUIRED, Usage.OPTIONAL}
            order = self._get_import_order(first, usages)
        if not order or order.usage is Usage.UNREFERENCED or (embedded and not order.is_complete):
            return embedded
        scenario = self._build_imported(first, order)
        if not self._find_gaps(scenario):
            return scenario
        scenario = self._certainty.mark_incomplete_evidence(scenario, index)
        scenario = mark_embedding_application(self._context, scenario)
        if sibling := self._find_working_variant(first):
            reason = f"its package imports {sibling.label} instead"
            missing_names = self._find_gaps(scenario).libraries
            return scenario._replace(optional_reason=reason, absent_products=missing_names)
        if not order.is_complete:
            scenario = self._mark_guesses(scenario, order, index)
        is_selected = len(self._analyzer.find_variants(target.path)) > 1  # and none of them loads
        if order.usage is Usage.OPTIONAL and not is_selected:
            scenario = scenario._replace(optional_reason=order.evidence)
            return self._certainty.mark_absent_products(scenario, index)
        return scenario

    def _get_import_order(
        self, scenario: Scenario, usages: Set[Usage] = ALL_USAGES
    ) -> ImportOrder | None:
        entries = scenario.unit.environment.get("PYTHONPATH").split(":")
        search_path = tuple([entry for entry in entries if entry.startswith("/")])
        return self._analyzer.get_import_order(
            scenario.target.path, search_path, usages, is_only_target=len(scenario.unit.files) <= 1
        )

    def _build_imported(self, first: Scenario, order: ImportOrder) -> Scenario:
        target, unit = first.target, first.unit
        host = first.host or self._listed.table.hosts["Python"]
        process = self._listed.start_host(host, target, unit.environment)
        loads = list(order.loads)
        while loads and process is None:  # no interpreter was found
            process = self._start_alone(loads.pop(0), first)
        for load in loads if process else ():
            process = self._after_load[process, load.path, load.is_global]  # type: ignore[index]
        scenario = self._listed.build_scenario(target, unit, host, process, order.is_global)
        if scenario.processes[-1].main.file.is_program or not self._find_gaps(scenario):
            return scenario
        # The absent interpreter would load libm and the other run-times.
        return add_suppliers(scenario, find_runtime_suppliers(self._context, scenario))

    def _start_alone(self, load: Load, scenario: Scenario) -> Process | None:
        library = self._files.get(load.path) if "/" in load.path else None
        process = library and self._listed.programs.start_shared(library, scenario.unit.environment)
        return process if process and not process.incomplete else None

    def _apply_load(self, process: Process, path: str, is_global: bool) -> Process:
        """A dlopen that fails leaves the process as it was."""
        name = join_path(process.environment.cwd, path) if "/" in path else path
        library = process.names.get(name) or process.get_route(process.main)[name].object
        if library is None:
            return process
        after = process.dlopen(library, is_global=is_global)
        return process if after.missing else after

    def _find_working_variant(self, scenario: Scenario) -> Object | None:
        """Another build of the same module that loads, such as mpi4py's for another MPI."""
        for path in self._analyzer.find_variants(scenario.target.path):
            variant = self._files.get(path)
            if variant and variant.file is not scenario.target.file:
                other = self._listed.build_first_scenario(variant, scenario.unit)
                order = self._get_import_order(other) if self._find_gaps(other) else None
                if not self._find_gaps(self._build_imported(other, order) if order else other):
                    return variant
        return None

    def _mark_guesses(self, scenario: Scenario, order: ImportOrder, index: Index) -> Scenario:
        """An unknown load could supply any library of the environment, but none that is absent."""
        libraries = self._find_gaps(scenario).libraries
        # A wheel may install its libraries into the environment's `lib`.
        nearby = self._context.indexer.get_nearby(scenario.target.origin, ())
        names = {
            name
            for name in libraries
            if any(index.find_libraries(name)) or any(nearby.find_libraries(name))
        }
        if not libraries:
            suppliers = find_indexed_suppliers(self._context, scenario, index)
            names = {name for supplier in suppliers for name in supplier.symbols}
        location = order.computed_loads[0] if order.computed_loads else "its package"
        return scenario.ignore_names(names, f"what {location} loads first is decided at run time")
