"""From candidates to findings: a predicted environment, and then the module tool's real one."""

from collections.abc import Iterable, Iterator, Sequence

from linkaudit.engine.conflicts.candidates import CandidateFinder
from linkaudit.engine.result import AuditResult
from linkaudit.engine.session import Session
from linkaudit.engine.verdicts import LOADER_TAG
from linkaudit.inventory.modules.pairs import LoadedModule, ModulePairs, is_displaced
from linkaudit.inventory.modules.tool import LoadResult
from linkaudit.inventory.targets import Target
from linkaudit.loader.environment import Environment
from linkaudit.records import NamedTuple
from linkaudit.results.collector import Collector
from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, TargetId
from linkaudit.results.graph import Loads
from linkaudit.rulebook.rule import Rule
from linkaudit.scenarios.context import Context

RULE_ID = "module-conflict"
MIN_PAIR_BUDGET = 400  # pairs that are loaded; in a larger tree, half the number of modules
MIN_AUDIT_BUDGET = (
    10_000  # audits in a predicted environment; in a larger tree, one for each target
)
_CACHE_BYTES = 192 << 20

type _Pair = tuple[str, str]  # two labels: a victim and an offender, or a load order


class _Conflict(NamedTuple):
    victim: str
    offender: str
    order: _Pair
    faults: dict[str, Fact]  # by target path


class ConflictSearch:
    def __init__(
        self, context: Context, rules: list[Rule], audit_result: AuditResult, pairs: ModulePairs
    ) -> None:
        self._context, self._pairs, self._modules = context, pairs, pairs.loaded_modules
        all_rules = context.rulebook.rules.values()
        self._rules = [rule for rule in all_rules if rule in rules or LOADER_TAG in rule.tags]
        self._session = self._create_session()
        self._units = {unit.name: unit for unit in audit_result.units}
        self._graphs: dict[str, dict[str, Loads]] = {}  # by module, the targets that work alone
        report, results = audit_result.report, audit_result.results
        for target, loads in sorted((report.graph or {}).items()):
            facts = results[target].facts if target in results else ()
            if report.targets[target] and not any(map(self._is_error, facts)):
                self._graphs.setdefault(target.unit, {})[target.path] = loads
        dependencies = {label: self._list_dependencies(label) for label in self._modules}
        self._dependents: dict[str, list[str]] = {}
        for label, modules in dependencies.items():
            for dependency in modules:
                self._dependents.setdefault(dependency.label, []).append(label)
        self._finder = CandidateFinder(
            context.root, lambda: self._session.context.files, self._modules, dependencies
        )
        self._pair_budget = max(MIN_PAIR_BUDGET, len(self._modules) // 2)
        self._audit_budget = max(MIN_AUDIT_BUDGET, len(report.targets))
        self._loads: dict[_Pair, LoadResult] = {}
        self._unchecked: dict[str, set[str]] = {}  # victims, by reason

    def _create_session(self) -> Session:
        context = self._context
        settings = context.settings._replace(record_graph=False)
        return Session(
            self._rules, Context(settings, context.rulebook, context.root, context.environment)
        )

    def _list_dependencies(self, label: str) -> list[LoadedModule]:
        """Without those that load this module in turn."""
        labels = (self._units[label].facts or {})["requires"]
        modules = [self._modules[other] for other in labels if other in self._modules]
        return [module for module in modules if module.names < self._modules[label].names]

    def _is_error(self, fact: Fact) -> bool:
        rule = self._context.rulebook.rules[fact.rule]
        return fact.severity == ERROR or (rule.demoted and rule.cases[fact.case].severity == ERROR)

    def report_conflicts(self, collector: Collector) -> None:
        conflicts_by_pair: dict[frozenset[str], list[_Conflict]] = {}
        for conflict in sorted(self._confirm_pairs(self._predict_pairs())):
            conflicts_by_pair.setdefault(frozenset(conflict.order), []).append(conflict)
        for conflicts in conflicts_by_pair.values():
            self._report_pair(conflicts, collector)
        for reason, victims in self._unchecked.items():
            paths = [path for victim in victims for path in self._graphs[victim]]
            collector.record_skip(paths, reason, RULE_ID)
            collector.partly_checked.update(paths)

    def _predict_pairs(self) -> dict[_Pair, set[str]]:
        """The pairs to load, each with the targets that should fail. Sources come first."""
        predictions: dict[_Pair, set[str]] = {}
        audit_count = 0
        for victim in filter(None, map(self._modules.get, self._graphs)):
            if self._skip_over_budget(victim.label, len(predictions), audit_count):
                continue
            candidates = self._finder.find_candidates(victim, self._graphs[victim.label])
            for label, paths in sorted(candidates.items()):
                source = self._modules[label]
                if is_displaced(victim, source):
                    continue
                if self._skip_over_budget(victim.label, len(predictions), audit_count):
                    break
                audit_count += len(paths)
                environment = self._predict_environment(victim, source)
                if faults := self._find_faults(victim.label, paths, environment):
                    predictions[victim.label, label] = set(faults)
        for (victim_label, label), paths in list(predictions.items()):
            for offender in self._dependents.get(label, ()):
                pair, victim = (victim_label, offender), self._modules[victim_label]
                if offender == victim_label or is_displaced(victim, self._modules[offender]):
                    continue
                if pair not in predictions and self._skip_over_budget(
                    victim_label, len(predictions)
                ):
                    break
                predictions[pair] = predictions.get(pair, set()) | paths
        return predictions

    def _skip_over_budget(self, victim: str, pair_count: int, audit_count: int = 0) -> bool:
        """Whether a budget is spent, in which case `victim` is recorded as not checked."""
        if pair_count >= self._pair_budget:
            limit = f"{self._pair_budget} pairs of modules to load"
        elif audit_count >= self._audit_budget:
            limit = f"{self._audit_budget} audits in predicted environments"
        else:
            return False
        reason = f"over the limit of {limit}; name fewer modules"
        self._unchecked.setdefault(reason, set()).add(victim)
        return True

    def _predict_environment(self, victim: LoadedModule, source: LoadedModule) -> Environment:
        environment = self._units[victim.label].environment
        changes = {
            "LD_LIBRARY_PATH": ":".join(self._finder.predict_search_path(victim, source)),
            "LD_PRELOAD": ":".join(dict.fromkeys(source.preloads + victim.preloads)),
        }
        return Environment(environment.variables | changes, environment.cwd)

    def _confirm_pairs(self, predictions: dict[_Pair, set[str]]) -> Iterator[_Conflict]:
        """The offender is loaded last. If that does no harm, or is refused, it is loaded first."""
        for is_reversed in (False, True):
            orders = {pair: (pair[1], pair[0]) if is_reversed else pair for pair in predictions}
            new_orders = [order for order in orders.values() if order not in self._loads]
            self._loads.update(zip(new_orders, self._pairs.load_pairs(new_orders), strict=True))
            for (victim, offender), order in orders.items():
                load, paths = self._loads[order], predictions[victim, offender]
                if load.timed_out:
                    reason = f"`module load {' '.join(order)}` {load.error}"
                    self._unchecked.setdefault(reason, set()).add(victim)
                if load.error:
                    continue
                environment = Environment(load.variables, self._context.environment.cwd)
                if faults := self._find_faults(victim, paths, environment):
                    del predictions[victim, offender]
                    yield _Conflict(victim, offender, order, faults)

    def _find_faults(
        self, label: str, paths: Iterable[str], environment: Environment
    ) -> dict[str, Fact]:
        """The first error of each of `paths` that has one in `environment`."""
        if self._session.context.files.memory_bytes > _CACHE_BYTES:
            self._session = self._create_session()
        unit, faults = self._units[label]._replace(environment=environment), {}
        for path in sorted(paths):
            is_named = self._context.root.get_real_path(path) != path
            facts = self._session.audit(Target(path, unit, is_named), Collector()).facts
            if fault := next(filter(self._is_error, facts), None):
                faults[path] = fault
        return faults

    def _report_pair(self, conflicts: Sequence[_Conflict], collector: Collector) -> None:
        """One finding for a pair, also if each module breaks the other."""
        rules = self._context.rulebook.rules
        details, targets = [], []
        for victim, offender, order, faults in conflicts:
            names = dict.fromkeys(self._modules[order[0]].chain + self._modules[order[1]].chain)
            details.append(("after", f"module load {' '.join(names)}"))
            for fault in dict.fromkeys(faults.values()):
                finding = rules[fault.rule].create_finding(fault)
                details.append((fault.rule, f"in {victim}: {finding.message}"))
            targets += [TargetId(path, victim) for path in faults]
            if len(conflicts) == 1:
                targets.append(TargetId(self._units[offender].source, offender))
        victim, offender, order, faults = conflicts[0]
        first_fault = next(iter(faults.values()))
        first_finding = rules[first_fault.rule].create_finding(first_fault)
        all_faults = [fault for conflict in conflicts for fault in conflict.faults.values()]
        fact = rules[RULE_ID].create_fact(
            cause=sorted(order),
            objects=[path for fault in all_faults for path in fault.objects],
            details=dict.fromkeys(details),
            victim=victim,
            offender=offender,
            error=first_finding.message,
            symptom=first_finding.run_time,
        )
        finding = rules[RULE_ID].create_finding(fact)
        for target in targets:
            collector.targets.setdefault(target, True)
            collector.add(target, finding)
