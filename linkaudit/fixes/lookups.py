"""From a fact to the library lookups that gave the wrong result.

The audit records them while it has the process. Building that process again could cost an index of
the prefix, for a finding that most often has no candidate.
"""

import os
from collections.abc import Iterator, Sequence

from linkaudit.fixes.link_order import LinkOrders, is_overlinked
from linkaudit.loader import search
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact, Lookup
from linkaudit.results.finding import ERROR, INFO
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

MISSING_RULES = ("missing-library", "unloadable-library")
# The first object of their facts is the user, and the second the library to replace.
REPLACEMENT_RULES = (
    *("missing-version", "missing-symbol", "copy-size-changed", "interface-mismatch"),
    *("cxx-runtime-old", "fortran-runtime-old", "spack-dependency-mismatch"),
)
PROVIDER_ORDER_RULES = ("fftw-split", "openmp-order", "slow-cblas")
ORDER_RULES = (*PROVIDER_ORDER_RULES, "symbol-interposed")


def list_lookups(
    facts: Sequence[Fact], scenario: Scenario, context: Context
) -> tuple[tuple[Lookup, ...], ...]:
    """For each fact, alternatives: another result of any one lookup may fix it."""
    steps = [_Step(process, scenario.target, context) for process in scenario.processes]
    return tuple(
        tuple(step.iter_lookups(fact))
        if fact.severity != INFO and fact.objects and (step := _select_step(steps, fact))
        else ()
        for fact in facts
    )


def _select_step(steps: Sequence[_Step], fact: Fact) -> _Step | None:
    """The first that has all the fact's objects, or else the first of them."""
    steps = [step for step in steps if fact.objects[0] in step.objects]
    complete_steps = [step for step in steps if step.objects.keys() >= set(fact.objects)]
    return next(iter(complete_steps or steps), None)


class _Step:
    def __init__(self, process: Process, target: Object, context: Context) -> None:
        self._process, self._target, self._context = process, target, context
        self.objects = {item.real_path: item for item in reversed(process.load_records)}

    def iter_lookups(self, fact: Fact) -> Iterator[Lookup]:
        user = self.objects[fact.objects[0]]
        if fact.rule in MISSING_RULES:
            yield from self._iter_failed_lookups(fact, user)
        elif fact.rule in REPLACEMENT_RULES:
            yield from self._iter_provider_lookups(fact, user)
        elif fact.rule in ORDER_RULES:
            yield from self._iter_earlier_lookups(fact)

    def _iter_failed_lookups(self, fact: Fact, user: Object) -> Iterator[Lookup]:
        for missing in self._process.missing:
            if missing.needed_by is not user or missing.preload:
                continue
            refused = missing.outcome.refused
            if missing.name in fact.subjects or (
                refused and missing.name == dict(fact.fields).get("name")
            ):
                blocking_directory = os.path.dirname(refused[0]) if refused else ""
                yield self._create_lookup(missing.name, user, "", blocking_directory)

    def _iter_provider_lookups(self, fact: Fact, user: Object) -> Iterator[Lookup]:
        providers: Sequence[Object | None] = ()
        if len(fact.objects) > 1:
            providers = [self.objects.get(fact.objects[1])]
        elif not user.file.symbols.imports.keys().isdisjoint(fact.symbols):
            providers = self._process.get_dependencies(user)  # the reference names no library
        for provider in filter(None, providers):
            record = self._process.load_records[provider]
            if record.parent and "/" not in record.name and not self._is_glibc(provider):
                blocking_directory = provider.origin if record.found_by != search.PRELOAD else ""
                yield self._create_lookup(
                    record.name, record.parent, provider.path, blocking_directory
                )

    def _iter_earlier_lookups(self, fact: Fact) -> Iterator[Lookup]:
        """Of the expected provider: by the file that links the winner, and by the target."""
        process = self._process
        winner, expected = map(self.objects.get, _get_winner_and_expected(fact))
        if not (winner and expected) or winner is process.head or not process.is_added(winner):
            return
        if expected not in process.scope or self._is_glibc(winner):  # every file uses glibc
            return
        if fact.rule in PROVIDER_ORDER_RULES or self._can_reorder(fact, winner, expected):
            name = process.load_records[expected].name
            yield self._create_lookup(name, process.load_records[winner].parent or process.head)
            yield self._create_lookup(name, process.head)

    def _can_reorder(self, fact: Fact, winner: Object, expected: Object) -> bool:
        # Where two libraries each have their own routine of one name, another order only gives
        # the wrong one to whoever next calls the first library's.
        has_own_routine = fact.severity != ERROR and expected.real_path == fact.objects[0]
        if has_own_routine and not is_overlinked(self._target, expected, winner):
            return False
        return self._context.get_shared(LinkOrders).can_link_first(self._process, expected)

    def _is_glibc(self, library: Object) -> bool:
        return self._context.libraries.has_kind(library, "glibc")

    def _create_lookup(
        self, name: str, requester: Object, loaded_path: str = "", blocking_directory: str = ""
    ) -> Lookup:
        process = self._process
        return Lookup(
            name,
            tuple([item.path for item in process.get_load_chain(requester)]),
            tuple([directory for directory, _ in process.get_route(requester).locations]),
            process.search.system.loader.path,
            loaded_path,
            blocking_directory,
        )


def _get_winner_and_expected(fact: Fact) -> tuple[str, ...]:
    """Its objects are the user, the winner, and the expected provider unless that is the user."""
    return (*fact.objects, *fact.objects, *fact.objects)[1:3]
