"""What differs between reports: over time, or between node types.

Two findings are the same when their rule, severity and cause are.
"""

from collections.abc import Collection, Mapping, Sequence

from linkaudit.records import NamedTuple
from linkaudit.results.finding import Finding, Skipped, TargetId
from linkaudit.results.report import LINE, OK, WARNED, Report
from linkaudit.results.sections import STALE_MODULE_REASONS, Changes, Comparison, Difference

_Key = tuple[str, str, str]


class RuleScopes(NamedTuple):
    unit_rules: Collection[str]  # their target is a module or package, not a file
    missing_library_rules: Collection[str]  # a finding of these leaves part of a process unchecked


class _Index:
    def __init__(self, report: Report, scopes: RuleScopes) -> None:
        self.findings: dict[_Key, Finding] = {finding.key: finding for finding in report.findings}
        self._rules, self._scopes = frozenset(report.rules), scopes
        self._audited = {target for target, checked in report.targets.items() if checked}
        # A module is itself a target only if it has a finding.
        self._units = {target.unit for target in self._audited} - {""}
        self._targets = report.targets
        self._skipped = {(rule, path) for _, rule, paths in report.skipped for path in paths}
        self._waived = {(rule, cause, p) for rule, cause, paths in report.waived for p in paths}
        self._incomplete_paths = {
            path for rule, _, path in self._waived if rule in scopes.missing_library_rules
        }
        for finding in report.findings:
            if finding.rule in scopes.missing_library_rules:
                self._incomplete_paths.update(finding.targets)

    def has_checked(self, finding: Finding, target: TargetId) -> bool:
        """Whether this report would show `finding`, if `target` had it."""
        rule = finding.rule
        if target in self._targets:
            is_audited = target in self._audited
        else:
            is_audited = rule in self._scopes.unit_rules and target.unit in self._units
        return (
            is_audited
            and (rule in self._rules or not self._rules)
            and (rule, target.path) not in self._skipped
            and (rule, finding.cause, target.path) not in self._waived
            and (
                target.path not in self._incomplete_paths
                or rule in self._scopes.missing_library_rules
            )
        )


def _subtract_finding(finding: Finding, other: Finding | None) -> Finding | None:
    """The part of a finding that its counterpart lacks."""
    if other is None:
        return finding
    targets = tuple(sorted(set(finding.affected).difference(other.affected)))
    symbols = tuple(sorted(set(finding.symbols).difference(other.symbols)))
    if targets:
        return finding._replace(affected=targets)
    return finding._replace(symbols=symbols) if symbols else None


def compute_changes(new: Report, old: Report, scopes: RuleScopes) -> Report:
    """`new`, with its changes. The failures of `old` are not included."""
    new_index, old_index = _Index(new, scopes), _Index(old, scopes)
    appeared = [
        part
        for key, f in new_index.findings.items()
        if (part := _subtract_finding(f, old_index.findings.get(key)))
    ]
    fixed, unconfirmed = [], []
    for key, finding in old_index.findings.items():
        if part := _subtract_finding(finding, new_index.findings.get(key)):
            if fixed_targets := tuple([t for t in part.affected if new_index.has_checked(part, t)]):
                fixed.append(part._replace(affected=fixed_targets))
            if unchecked_targets := tuple(
                [t for t in part.affected if not new_index.has_checked(part, t)]
            ):
                unconfirmed.append(part._replace(affected=unchecked_targets))
    unchanged = len(new.findings) - len(appeared)
    skipped = _list_new_skips(new, old)
    absent = {target.unit for target in old.targets} - {target.unit for target in new.targets}
    changes = Changes(
        appeared,
        fixed,
        unconfirmed,
        unchanged,
        skipped,
        _list_lost_modules(new, old, skipped),
        # The name of a line changes whenever its script is edited.
        sorted(absent - {""}) if old.unit_kind != LINE else (),
    )
    return new._replace(changes=changes)


def _list_new_skips(new: Report, old: Report) -> list[Skipped]:
    old_skips = {(reason, rule, path) for reason, rule, paths in old.skipped for path in paths}
    return [
        Skipped(reason, rule, new_paths)
        for reason, rule, paths in new.skipped
        if (new_paths := tuple([path for path in paths if (reason, rule, path) not in old_skips]))
    ]


def _list_lost_modules(new: Report, old: Report, new_skips: Sequence[Skipped]) -> list[TargetId]:
    """A stale modulefile is no error by itself: its files may be on other nodes only."""
    stale_paths = {
        path for reason, _, paths in new_skips if reason in STALE_MODULE_REASONS for path in paths
    }
    working_units = {
        target.unit for target, status in old.get_statuses().items() if status in (OK, WARNED)
    }
    return [t for t in new.targets if t.path in stale_paths and t.unit in working_units]


def compare_reports(merged: Report, reports: Mapping[str, Report], scopes: RuleScopes) -> Report:
    """`merged`, which is the merger of the labelled reports, with what differs between them."""
    indexes = {label: _Index(report, scopes) for label, report in reports.items()}
    differences = []
    for finding in merged.findings:
        key = finding.key
        present = {label: i.findings[key] for label, i in indexes.items() if key in i.findings}
        if len(present) == len(indexes) and not any(
            _subtract_finding(finding, f) for f in present.values()
        ):
            continue
        others = [label for label in indexes if label not in present]
        absent = [
            label
            for label in others
            if all(indexes[label].has_checked(finding, target) for target in finding.affected)
        ]
        differences.append(Difference(present, absent, [o for o in others if o not in absent]))
    recaps = {label: report.recap for label, report in reports.items()}
    common = len(merged.findings) - len(differences)
    return merged._replace(comparison=Comparison(recaps, differences, common))
