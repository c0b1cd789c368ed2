"""The outcome of an audit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from linkaudit.records import NamedTuple
from linkaudit.results.finding import ERROR, WARNING, Failure, Finding, Skipped, TargetId
from linkaudit.results.sections import UNUSED, Changes, Comparison, Waived, Waiver

if TYPE_CHECKING:
    from linkaudit.results.graph import Graph
    from linkaudit.results.upgrade import Upgrade

OK, WARNED, FAILED, SKIPPED = STATUSES = ("ok", "warning", "failed", "skipped")
LINE = "line"  # the kind of a unit that is a line of a script; its name is SCRIPT:NUMBER
NOTHING_AUDITED = "nothing was audited: every target was skipped"


class Report(NamedTuple):
    findings: list[Finding]  # by severity, then by target count, descending
    skipped: list[Skipped]
    failures: list[Failure]
    targets: dict[TargetId, bool]  # True where the rules ran, except those listed in `skipped`
    unit_kind: str = ""  # "module" or "package", where targets have units
    shard: tuple[int, int] = (1, 1)
    audit_id: str = ""  # of a shard: equal for the shards of one audit
    rules: Sequence[str] = ()  # the ids of those that ran
    waived: Sequence[Waived] = ()
    waivers: Mapping[Waiver, str] = {}  # the state of those that concern this run
    baseline: Sequence[str] = ()  # under `generate_ignore`, lines for an ignore file; not saved
    strict: bool = False  # whether warnings fail; not saved
    changes: Changes | None = None
    comparison: Comparison | None = None
    upgrade: "Upgrade | None" = None
    config_files: Sequence[str] = ()  # absolute paths of those in effect
    ignore_files: Sequence[str] = ()
    partly_checked: frozenset[str] = frozenset()  # paths on which a rule did not finish
    graph: "Graph | None" = None  # None if it was not recorded
    symlinks: frozenset[tuple[str, str]] = frozenset()  # another path of a target, and its `path`
    audited_at: str = ""  # ISO 8601 in UTC; empty if a saved report lacks it
    paths: Sequence[str] = ()  # as named, or the units' directories; empty if not recorded

    @property
    def current_findings(self) -> list[Finding]:
        """The findings that decide the exit status: all, or those new since an older report."""
        return self.changes.appeared if self.changes else self.findings

    @property
    def unused_waivers(self) -> list[Waiver]:
        """None for a shard, since another shard may use them."""
        is_unsharded = self.shard[1] == 1
        return [
            waiver for waiver, state in self.waivers.items() if is_unsharded and state == UNUSED
        ]

    def get_statuses(self) -> dict[TargetId, str]:
        """A target is ok only if every rule that applies to it ran to completion."""
        status = {
            target: OK if checked and target.path not in self.partly_checked else SKIPPED
            for target, checked in self.targets.items()
        }
        for severity, verdict in ((WARNING, WARNED), (ERROR, FAILED)):
            for finding in self.findings:
                if finding.severity == severity:
                    status.update(dict.fromkeys(finding.affected, verdict))
                    if self.unit_kind == LINE:  # a named script shares its lines' verdict
                        scripts = {TargetId(unit.rpartition(":")[0]) for unit in finding.units}
                        status.update(dict.fromkeys(scripts & status.keys(), verdict))
        return status

    @property
    def recap(self) -> dict[str, int]:
        """How many targets have each status."""
        counts = Counter(self.get_statuses().values())
        return {status: counts[status] for status in STATUSES}

    @property
    def failing_severities(self) -> tuple[str, ...]:
        """The severities that make the exit status 1."""
        return (ERROR, WARNING) if self.strict else (ERROR,)

    @property
    def is_empty_audit(self) -> bool:
        """Whether no rule ran on any target. A single shard may be empty."""
        return self.shard[1] == 1 and not (
            any(self.targets.values())
            or self.waived
            or self.findings
            or any(skip.rule for skip in self.skipped)
        )

    def exit_status(self, *, strict: bool = False) -> int:
        if self.failures or self.is_empty_audit:
            return 2
        if self.changes and self.changes.lost:
            return 1
        failing = (ERROR, WARNING) if strict else self.failing_severities
        return int(any(finding.severity in failing for finding in self.current_findings))
