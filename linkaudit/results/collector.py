"""Merging findings by cause.

A merged finding holds every target, object and symbol. Its heading and fix cover them all, and its
details and load chain are those of the first target in sorted order. So the report does not depend
on the order of the work, and serial, parallel and sharded runs agree.
"""

from collections.abc import Callable, Iterable

from linkaudit.results.finding import SEVERITIES, Failure, Finding, Skipped, TargetId
from linkaudit.results.graph import Graph, Loads, merge_loads
from linkaudit.results.instances import InstanceSet
from linkaudit.results.report import Report
from linkaudit.results.sections import USED, WAIVER_STATES, Waived, Waiver
from linkaudit.results.wording import Variant, create_literal_variant, render_variants

# Returns the unwaived part of a finding, the matching waivers, and a baseline line or ''.
WaiverFilter = Callable[[TargetId, Finding], tuple[Finding | None, Iterable[Waiver], str]]


class _MergedFinding:
    def __init__(self, first_target: TargetId, representative: Finding) -> None:
        self.first_target, self.representative = first_target, representative
        self.affected: set[TargetId] = set()
        self.objects: set[str] = set()
        self.symbols: set[str] = set()
        self.subjects: set[str] = set()
        self.variants: set[Variant] = set()
        self.fix_commands: set[tuple[str, ...]] = set()
        self.instances = InstanceSet()
        self.last_finding: Finding | None = None

    def build_finding(self) -> Finding:
        objects = self.representative.objects
        if self.objects.difference(objects):  # an order that merging again does not change
            objects = (*objects[:1], *sorted(self.objects.difference(objects[:1])))
        message, fix, run_time = render_variants(self.variants)
        return self.representative._replace(
            message=message,
            fix=fix,
            run_time=run_time,
            objects=objects,
            symbols=tuple(sorted(self.symbols)),
            affected=tuple(sorted(self.affected)),
            subjects=frozenset(self.subjects),
            variants=frozenset(self.variants),
            instances=self.instances.build_instances(),
            # Commands that differ were each proved for only some of the targets.
            fix_commands=self.representative.fix_commands if len(self.fix_commands) == 1 else (),
        )


class Collector:
    def __init__(self, waiver_filter: WaiverFilter | None = None) -> None:
        self._waiver_filter = waiver_filter
        self.targets: dict[TargetId, bool] = {}
        self.failures: set[Failure] = set()
        self._merged_findings: dict[tuple[str, str, str], _MergedFinding] = {}
        self._skipped: dict[tuple[str, str], set[str]] = {}
        self.partly_checked: set[str] = set()
        self._waived: dict[tuple[str, str], set[str]] = {}
        self._waivers: dict[Waiver, str] = {}
        self._baseline: set[str] = set()
        self._rules: set[str] = set()
        self.symlinks: set[tuple[str, str]] = set()
        self._graph: dict[TargetId, Loads] | None = None
        self._distinct_loads: dict[Loads, Loads] = {}

    def add(
        self,
        target: TargetId,
        finding: Finding,
        chain: Callable[[Finding], tuple[str, ...]] | None = None,
    ) -> None:
        """`chain` is called only for the finding whose wording is kept."""
        if self._waiver_filter:
            remaining, waivers, baseline_line = self._waiver_filter(target, finding)
            self._waivers.update(dict.fromkeys(waivers, USED))
            if baseline_line:
                self._baseline.add(baseline_line)
            if remaining is None:
                self._waived.setdefault((finding.rule, finding.cause), set()).add(target.path)
                return
            finding = remaining
        self._merge_finding(target, finding, chain)
        self._merged_findings[finding.key].instances.add_finding(target, finding)

    def _merge_finding(
        self,
        target: TargetId,
        finding: Finding,
        chain: Callable[[Finding], tuple[str, ...]] | None = None,
    ) -> None:
        key = finding.rule, finding.severity, finding.cause
        merged = self._merged_findings.get(key)
        if merged is None or target < merged.first_target:
            representative = finding._replace(chain=chain(finding)) if chain else finding
            merged = self._merged_findings[key] = merged or _MergedFinding(target, representative)
            merged.first_target, merged.representative = target, representative
        elif target == merged.first_target:
            details = tuple(dict.fromkeys(merged.representative.details + finding.details))
            merged.representative = merged.representative._replace(details=details)
        merged.affected.add(target)
        if finding is not merged.last_finding:  # checks return one cached finding for many targets
            merged.last_finding = finding
            merged.objects.update(finding.objects)
            merged.symbols.update(finding.symbols)
            merged.subjects.update(finding.subjects)
            merged.fix_commands.add(finding.fix_commands)
            merged.variants.update(
                finding.variants
                or [create_literal_variant(finding.message, finding.fix, finding.run_time)]
            )

    def record_skip(self, paths: Iterable[str], reason: str, rule: str = "") -> None:
        self._skipped.setdefault((reason, rule), set()).update(paths)

    def add_graph(self, graph: Graph) -> None:
        self._graph = self._graph or {}
        for target, loads in graph.items():
            if (known_loads := self._graph.get(target, loads)) != loads:
                loads = merge_loads(known_loads, loads)
            self._graph[target] = self._distinct_loads.setdefault(loads, loads)

    def merge(self, report: Report) -> None:
        if report.graph is not None:
            self.add_graph(report.graph)
        for target, checked in report.targets.items():
            self.targets[target] = checked and self.targets.get(target, True)
        self.failures.update(report.failures)
        self.symlinks.update(report.symlinks)
        self.partly_checked.update(report.partly_checked)
        for reason, rule, paths in report.skipped:
            self.record_skip(paths, reason, rule)
        for finding in report.findings:
            for target in finding.affected:
                self._merge_finding(target, finding)
            self._merged_findings[finding.key].instances.add_instances(finding.instances)
        for rule, cause, paths in report.waived:
            self._waived.setdefault((rule, cause), set()).update(paths)
        for waiver, state in report.waivers.items():
            previous_state = self._waivers.get(waiver, state)
            self._waivers[waiver] = min(previous_state, state, key=WAIVER_STATES.index)
        self._baseline.update(report.baseline)
        self._rules.update(report.rules)

    def build_report(self) -> Report:
        findings = [merged.build_finding() for merged in self._merged_findings.values()]
        findings.sort(
            key=lambda f: (
                SEVERITIES.index(f.severity),
                -len(f.affected),
                f.rule,
                f.message,
                f.cause,
            )
        )
        skipped = [
            Skipped(*key, tuple(sorted(paths))) for key, paths in sorted(self._skipped.items())
        ]
        target_paths = {target.path for target in self.targets} if self.symlinks else set()
        return Report(
            findings,
            skipped,
            sorted(self.failures),
            dict(sorted(self.targets.items())),
            rules=sorted(self._rules),
            waived=[
                Waived(*key, tuple(sorted(paths))) for key, paths in sorted(self._waived.items())
            ],
            waivers=dict(sorted(self._waivers.items())),
            baseline=sorted(self._baseline),
            partly_checked=frozenset(self.partly_checked),
            graph=self._graph,
            symlinks=frozenset(row for row in self.symlinks if row[1] in target_paths),
        )
