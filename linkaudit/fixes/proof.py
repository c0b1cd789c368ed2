"""Auditing again with edits applied: the finding must go, and no new one may appear."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.auditors import AuditorCache
from linkaudit.fixes.edits import Edits, select_edits
from linkaudit.fixes.impact import ImpactAnalyzer, LimitError
from linkaudit.fixes.model import (
    InapplicableEditError,
    LoadModules,
    Model,
    Occurrence,
    needs_new_context,
)
from linkaudit.inventory.builds import get_builder
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact, TargetResult
from linkaudit.results.finding import INFO, TargetId
from linkaudit.scenarios.context import Context

if TYPE_CHECKING:
    from linkaudit.checks.packages import system_tools

type FindingKey = tuple[str, str, str]
type Goals = Mapping[FindingKey, Collection[TargetId]]  # the findings to fix, with their targets

MAX_TARGETS_PER_PROOF = 1_500
# The budget of one search, in audits of a target: this, and one for every ten files.
BASE_BUDGET = 2_000
_MAX_CONTEXT_COST = 50  # a new context finds hosts and import orders again
_SERIAL_AUDIT_COUNT = 16  # before workers start: a wrong candidate mostly fails on the first target
EXTENSIBLE_RULE = "missing-library"  # a candidate that causes only this is worth another edit
_DEPENDENCY_RULES = ("easybuild-dependency-mismatch", "spack-dependency-mismatch")
_TOOLS_RULE = "module-breaks-system-tools"


class Verdict(NamedTuple):
    is_proved: bool
    # If not proved: the missing libraries in `model`, if they are all that prevents it.
    obstacles: tuple[Occurrence, ...] = ()
    model: Model | None = None
    targets: frozenset[TargetId] = frozenset()  # if proved: all that were audited again


def get_key(fact: Fact) -> FindingKey:
    return fact.rule, fact.severity, fact.cause


class Prover:
    def __init__(
        self,
        auditors: AuditorCache,
        impact: ImpactAnalyzer,
        units: Mapping[str, Unit],
        results: Mapping[TargetId, TargetResult],
        load_modules: LoadModules | None,
    ) -> None:
        self.baseline, self._impact, self._results = Model(auditors, units), impact, results
        self._auditors, self._units, self._load_modules = auditors, units, load_modules
        file_count = sum(len(unit.files) for unit in units.values())
        self.audit_count, self.budget = 0, BASE_BUDGET + file_count // 10
        self._context_cost = min(2 + file_count // 50, _MAX_CONTEXT_COST)

    def prove_edits(self, edits: Edits, goals: Goals) -> Verdict:
        try:
            return self._prove_edits(edits, goals)
        except InapplicableEditError, LimitError:
            return Verdict(False)

    def _prove_edits(self, edits: Edits, goals: Goals) -> Verdict:
        goal_targets = {target for targets in goals.values() for target in targets}
        unit_names = {target.unit for target in goal_targets}
        if needs_new_context(edits):
            self._charge_audits(self._context_cost)
        model = Model(self._auditors, self._units, edits, self._load_modules)
        # The edits of the environment do not reach other modules.
        file_model = Model(self._auditors, self._units, edits, edits_units=False)

        def select_model(target: TargetId) -> Model:
            return model if target.unit in unit_names else file_model

        def find_failure(targets: Collection[TargetId]) -> Verdict | None:
            if not self.can_audit(len(targets)):
                raise LimitError
            obstacles: list[Occurrence] = []
            for index, target in enumerate(targets := sorted(targets)):
                if index == _SERIAL_AUDIT_COUNT:
                    for part in (model, file_model):
                        rest = [other for other in targets[index:] if select_model(other) is part]
                        part.prefetch_diagnoses(rest)
                self._charge_audits(1)
                new_obstacles = self._list_obstacles(select_model(target), target, goals)
                if new_obstacles is None:
                    return Verdict(False)
                obstacles += new_obstacles
            return Verdict(False, tuple(obstacles), model) if obstacles else None

        if failure := find_failure(goal_targets):
            return failure
        for key, targets in goals.items():
            # Or the finding would seem to go under any edit.
            occurrences = self.baseline.diagnoses[min(targets)].occurrences
            if all(get_key(item.fact) != key for item in occurrences):
                return Verdict(False)
        if select_edits(edits, kinds.MODULE, *kinds.VARIABLE_KINDS) and any(
            self._breaks_system_tools(self._units[name], model.units[name]) for name in unit_names
        ):
            return Verdict(False)
        affected = self._impact.find_affected(edits, unit_names)
        return find_failure(affected - goal_targets) or Verdict(
            True, targets=frozenset(affected | goal_targets)
        )

    def can_audit(self, target_count: int) -> bool:
        return target_count <= min(MAX_TARGETS_PER_PROOF, self.budget - self.audit_count)

    def _list_obstacles(
        self, model: Model, target: TargetId, goals: Goals
    ) -> list[Occurrence] | None:
        """The missing libraries that prevent a proof for `target`; None if anything else does."""
        occurrences, skipped_rules = model.diagnoses[target]
        if not (occurrences or skipped_rules):
            return []
        remaining = [f for _, f, _ in occurrences if target in goals.get(get_key(f), ())]
        if any(fact.rule != EXTENSIBLE_RULE for fact in remaining):
            return None
        if result := self._results.get(target):
            facts_before = list(result.facts)
        else:
            facts_before = [item.fact for item in self.baseline.diagnoses[target].occurrences]
        obstacles = _select_obstacles(facts_before, occurrences, goals)
        unit = self._units[target.unit]
        is_gated = get_builder(unit, self.baseline.context.settings)
        if (is_gated or unit.kind == "module") and any(key[0] == EXTENSIBLE_RULE for key in goals):
            # No command declares a dependency: that part of the fix is a change to the recipe.
            obstacles = [
                item
                for item in obstacles
                if not (item.fact.rule in _DEPENDENCY_RULES and item.fact.case == "undeclared")
            ]
        if any(item.fact.rule != EXTENSIBLE_RULE for item in obstacles):
            return None
        if skipped_rules and not skipped_rules <= self.baseline.diagnoses[target].skipped_rules:
            return None  # what is not checked is not proved
        return obstacles

    def _charge_audits(self, count: int) -> None:
        self.audit_count += count
        if self.audit_count > self.budget:
            raise LimitError

    def _breaks_system_tools(self, before: Unit, after: Unit) -> bool:
        """The rule for modules, applied to any environment, whether it is selected or not."""
        tools_check = self.baseline.context.get_shared(_create_tools_check)
        search_path = {"PATH": f"{before.environment.get('PATH')}:{os.defpath}"}
        facts = {"before": search_path, "interpreter": "", "extension": ""}

        def list_failures(unit: Unit) -> set[tuple[str, object]]:
            environment = Environment(
                unit.environment.variables | search_path, unit.environment.cwd
            )
            module = Unit((), environment, kind="module", facts=facts)
            return {
                (fact.cause, row)
                for fact in tools_check.run(module)
                if fact.severity != INFO
                for row in fact.details
            }

        failures = list_failures(after)
        return bool(failures) and not failures <= list_failures(before)


def _create_tools_check(context: Context) -> system_tools.Check:
    from linkaudit.checks.packages import system_tools

    return system_tools.Check(context.rulebook.rules[_TOOLS_RULE], context)


def _select_obstacles(
    before: Iterable[Fact], after: Iterable[Occurrence], goals: Goals
) -> list[Occurrence]:
    """Those of `after` that should have gone, that are new, or that have a new symbol."""
    symbols: dict[FindingKey, set[str]] = {}
    for fact in before:
        symbols.setdefault(get_key(fact), set()).update(fact.symbols)
    return [
        item
        for item in after
        if (key := get_key(item.fact)) not in symbols
        or item.target in goals.get(key, ())
        or not symbols[key].issuperset(item.fact.symbols)
    ]
