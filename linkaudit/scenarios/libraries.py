"""Choosing the process of a shared library.

| The library is                        | Its process                                     |
|---------------------------------------|-------------------------------------------------|
| in the `hosts` table                  | that host                                       |
| part of a Python package              | Python, after what the package loads before it  |
| public                                | a program that links only it                    |
| private, and needed by other files    | theirs                                          |
| a plugin of a host in the index       | that host                                       |
| none of these                         | itself, which is a guess                        |

Nearly every library is complete, and has no finding, in the first process that is tried: alone, or
in its host from the table. Only for the others are the index and Python's import order read.
"""

from collections.abc import Iterator
from contextlib import suppress

from linkaudit.errors import LinkauditError
from linkaudit.index.installation import Index
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.search import CACHE, DEFAULT
from linkaudit.scenarios.certainty import NO_HOST, Certainty
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.dependents import find_roots
from linkaudit.scenarios.indexed_hosts import HostEvidence, IndexedHosts
from linkaudit.scenarios.listed_hosts import ListedHosts
from linkaudit.scenarios.programs import Programs
from linkaudit.scenarios.scenario import Scenario, Supplier
from linkaudit.scenarios.suppliers import (
    add_suppliers,
    find_indexed_suppliers,
    find_process_suppliers,
    find_runtime_suppliers,
    is_alternative_provider,
    mark_embedding_application,
)
from linkaudit.scenarios.unresolved import UnresolvedReferences, get_names
from linkaudit.scenarios.visibility import (
    LINKABLE,
    PRIVATE,
    PUBLIC,
    get_visibility,
    has_link_name,
    is_in_python_package,
)


class LibraryScenarios:
    """Use through `context.shared(LibraryScenarios)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._indexer = context, context.indexer
        self._find_gaps = context.get_shared(UnresolvedReferences).find_gaps
        self._certainty, self._hosts = (
            context.get_shared(Certainty),
            context.get_shared(IndexedHosts),
        )
        self._roots: dict[tuple[Object, Environment], Scenario | None] = {}

    def resolve_scenario(self, scenario: Scenario, *, is_root: bool = False) -> Scenario:
        """If it `is_root`, nothing needs the library, so no dependents are looked for."""
        context, target, host = self._context, scenario.target, scenario.host
        if imported := self._resolve_in_python(scenario, is_root=is_root):
            return imported
        if not scenario.processes[-1].main.file.is_program:
            scenario = add_suppliers(scenario, find_runtime_suppliers(context, scenario))
            if not self._find_gaps(scenario):
                return scenario
        visibility = get_visibility(context.root, self._indexer, target)
        # Calling an interpreter does not make a library its extension: it may embed one.
        may_embed = host and host.library and (visibility != PRIVATE or not host.opens(target))
        if host and not may_embed:
            return self._resolve_listed_plugin(scenario, is_root=is_root)
        for index in self._list_indexes(scenario):
            resolved = self._resolve_in_index(scenario, index, visibility, is_root=is_root)
            is_settled = not (resolved.guess_reason or any(s.is_unused for s in resolved.suppliers))
            if is_settled and not self._find_gaps(resolved):
                break
        return resolved

    def refine_scenario(self, scenario: Scenario) -> Scenario:
        """For a library that is complete in the first process tried."""
        if imported := self._resolve_in_python(scenario, is_root=False):
            return imported
        context, target = self._context, scenario.target
        if scenario.host or get_visibility(context.root, self._indexer, target) != PRIVATE:
            return scenario
        return self._embed_private(scenario, next(self._list_indexes(scenario))) or scenario

    def _resolve_in_python(self, scenario: Scenario, *, is_root: bool) -> Scenario | None:
        host = scenario.host
        if not (is_in_python_package(scenario.target.origin) or (host and host.name == "Python")):
            return None
        from linkaudit.scenarios.python import PythonPackages

        embed = None if is_root else self._embed_private
        return self._context.get_shared(PythonPackages).resolve_scenario(scenario, embed)

    def _list_indexes(self, scenario: Scenario) -> Iterator[Index]:
        process = scenario.processes[-1]
        route = process.get_route(process.head)
        directories = [path for path, reason in route.locations if reason not in (CACHE, DEFAULT)]
        nearby = self._indexer.get_nearby(scenario.target.origin, directories)
        yield nearby
        yield self._indexer.get_whole_prefix(scenario.target.origin, nearby)

    def _resolve_listed_plugin(self, scenario: Scenario, *, is_root: bool) -> Scenario:
        index = next(self._list_indexes(scenario))
        if not is_root and (embedded := self._embed_private(scenario, index)):
            return embedded
        # The host may have opened another of its plugins with RTLD_GLOBAL.
        find_host = self._context.get_shared(ListedHosts).table.find_host
        for supplier in find_indexed_suppliers(self._context, scenario, index):
            if scenario.host and find_host(supplier.object) is scenario.host:
                reason = f"it needs another {scenario.host.name} plugin to be loaded globally first"
                scenario = scenario.ignore_names(set(supplier.symbols), reason)
        if scenario.host and scenario.host.entry_points:
            scenario = mark_embedding_application(self._context, scenario)
        return self._finish(scenario, index)

    def _resolve_in_index(
        self, alone: Scenario, index: Index, visibility: str, *, is_root: bool
    ) -> Scenario:
        context, target = self._context, alone.target
        is_public = visibility == PUBLIC and has_link_name(context.root, target)
        if not (is_root or is_public) and (embedded := self._embed_private(alone, index)):
            return embedded
        optional_reasons = []
        for embedded in () if is_root or not is_public else self._embed(alone, index):
            if not (embedded.guess_reason or self._find_gaps(embedded)):
                suppliers = find_process_suppliers(context, alone, embedded.processes[-1])
                if not all(supplier.symbols for supplier in suppliers):  # it lacks a search path
                    return add_suppliers(embedded._replace(is_public=True), suppliers)
                alone = add_suppliers(alone, suppliers)
                break
            optional_reasons.append(embedded.optional_reason)

        scenario, match = alone, None
        if not alone.host and self._find_gaps(alone):
            match = self._hosts.find_host(alone, index, programs_only=visibility == PUBLIC)
        if match and match.evidence is HostEvidence.PARTIAL:
            if visibility != PUBLIC:
                return alone.ignore_names(get_names(self._find_gaps(alone).needs), NO_HOST)
            match = None
        if match:
            suppliers = find_process_suppliers(context, alone, match.scenario.processes[-1])
            scenario = match.scenario._replace(suppliers=(*alone.suppliers, *suppliers))
        if not self._find_gaps(scenario).libraries:
            scenario = self._add_indexed_suppliers(scenario, index, visibility, bool(match))
        if not self._find_gaps(scenario):
            return scenario

        scenario = self._finish(scenario, index)
        if match and visibility != PUBLIC:
            scenario = self._certainty.mark_siblings(scenario, index)
        if all(optional_reasons) and self._is_optional(scenario, index, visibility, bool(match)):
            return scenario._replace(optional_reason="no installed program requires it")
        scenario = self._certainty.mark_left_to_user(scenario)
        if visibility == PRIVATE and self._certainty.depends_on_outside_product(scenario):
            scenario = scenario._replace(optional_reason="no installed program requires it")
        if visibility == PUBLIC or (match and match.evidence >= HostEvidence.CONFIRMED):
            return scenario
        return self._certainty.mark_guesses(
            scenario,
            index,
            is_linkable=visibility == LINKABLE,
            has_host=bool(match and match.defines_symbols),
        )

    def _add_indexed_suppliers(
        self, scenario: Scenario, index: Index, visibility: str, has_host: bool
    ) -> Scenario:
        needs = self._find_gaps(scenario).needs
        for supplier in find_indexed_suppliers(self._context, scenario, index):
            # What opens one plugin opens those beside it too.
            is_sibling = has_host and supplier.object.origin == scenario.target.origin
            if visibility == PUBLIC and is_alternative_provider(scenario, needs, supplier):
                continue
            if self._is_packaged_pair(scenario, supplier) if visibility == PUBLIC else is_sibling:
                scenario = add_suppliers(scenario, [supplier._replace(is_unused=False)])
            elif visibility == PUBLIC or (visibility == LINKABLE and not supplier.is_unused):
                scenario = add_suppliers(scenario, [supplier])
            else:
                scenario = scenario.ignore_names(set(supplier.symbols), NO_HOST)
        return scenario

    def _is_packaged_pair(self, scenario: Scenario, supplier: Supplier) -> bool:
        """Whether a distribution ships two libraries that its users link together."""
        is_library = supplier.is_unused and not supplier.object.file.is_program
        return is_library and self._certainty.is_packaged(scenario)

    def _is_optional(
        self, scenario: Scenario, index: Index, visibility: str, has_host: bool
    ) -> bool:
        """Whether it is a back end for a product that is absent, and that nothing requires."""
        certainty = self._certainty
        if not certainty.lacks_only_products(scenario):
            return False
        if not certainty.is_packaged(scenario):
            return has_host and visibility == PRIVATE
        plugin, mentions = scenario.target, self._hosts.mentions
        return (
            visibility != PUBLIC
            or all(name in certainty.products for name in scenario.absent_products)
            or any(mentions.find_callers(plugin, index))
            # A plugin usually links its host, which may call dlopen through a portability library.
            or mentions.is_name_computed(plugin, scenario.processes[-1].get_dependencies(plugin))
        )

    def _embed_private(self, scenario: Scenario, index: Index) -> Scenario | None:
        """The dependent's process in which the library fares worst, if any loads it."""
        candidates = list(self._embed(scenario, index))
        in_programs = [c for c in candidates if c.processes[-1].main.file.is_program]
        worst = min(in_programs or candidates, key=self._rank_failure, default=None)
        return self._finish(worst, index) if worst else None

    def _rank_failure(self, scenario: Scenario) -> tuple[bool, bool, bool]:
        is_complete = not self._find_gaps(scenario)
        return is_complete, bool(scenario.guess_reason), bool(scenario.optional_reason)

    def _embed(self, scenario: Scenario, index: Index) -> Iterator[Scenario]:
        """The library in the process of each dependent that really loads this file."""
        for root in find_roots(self._context.files, scenario.target, index):
            root_scenario = self._get_root_scenario(root, scenario.unit)
            view = root_scenario and root_scenario.processes[-1].create_library_view(
                scenario.target.file
            )
            if root_scenario and view:
                embedded = Scenario(scenario.target, scenario.unit, (view,))
                needs_root = bool(self._find_gaps(embedded))
                yield embedded._replace(
                    ignored_names=root_scenario.ignored_names,
                    guess_reason=root_scenario.guess_reason if needs_root else "",
                    optional_reason=root_scenario.optional_reason,
                    absent_products=root_scenario.absent_products,
                )

    def _get_root_scenario(self, root: Object, unit: Unit) -> Scenario | None:
        key = root, unit.environment
        if key not in self._roots:
            scenario = None
            with suppress(LinkauditError):  # it has its own turn as a target
                if root.file.is_program:
                    scenario = self._context.get_shared(Programs).build_scenario(root, unit)
                else:
                    scenario = self._context.get_shared(ListedHosts).build_first_scenario(
                        root, unit
                    )
                    if self._find_gaps(scenario):
                        scenario = self.resolve_scenario(scenario, is_root=True)
            self._roots[key] = scenario if scenario and scenario.processes else None
        return self._roots[key]

    def _finish(self, scenario: Scenario, index: Index) -> Scenario:
        scenario = self._certainty.mark_incomplete_evidence(scenario, index)
        return self._certainty.mark_absent_products(scenario, index)
