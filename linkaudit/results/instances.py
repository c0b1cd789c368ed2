"""Keeping each target's own version of a merged finding."""

from collections.abc import Iterable, Sequence

from linkaudit.results.finding import Finding, Instance, TargetId
from linkaudit.results.wording import render_variants


def create_instance(findings: Sequence[Finding]) -> Instance:
    """`findings` have one cause and are those of one target. The result has no `affected`."""
    first = findings[0]
    variants = {variant for finding in findings for variant in finding.variants}
    return Instance(
        *(
            render_variants(variants)
            if len(variants) > 1
            else (first.message, first.fix, first.run_time)
        ),
        tuple(dict.fromkeys(row for finding in findings for row in finding.details)),
        tuple(dict.fromkeys(path for finding in findings for path in finding.objects)),
        tuple(sorted({symbol for finding in findings for symbol in finding.symbols})),
        tuple(sorted({subject for finding in findings for subject in finding.subjects})),
        first.chain,
    )


class InstanceSet:
    """The instances of one cause. The order in which targets are added has no effect."""

    def __init__(self) -> None:
        self._findings_by_target: dict[TargetId, list[Finding]] = {}
        self._targets_by_instance: dict[Instance, set[TargetId]] = {}

    def add_finding(self, target: TargetId, finding: Finding) -> None:
        self._findings_by_target.setdefault(target, []).append(finding)

    def add_instances(self, instances: Iterable[Instance]) -> None:
        for instance in instances:
            self._add_targets(instance._replace(affected=()), instance.affected)

    def _add_targets(self, instance: Instance, targets: Iterable[TargetId]) -> None:
        self._targets_by_instance.setdefault(instance, set()).update(targets)

    def build_instances(self) -> tuple[Instance, ...]:
        # Checks return one cached finding for many targets, so group them by identity first.
        groups: dict[tuple[int, ...], list[TargetId]] = {}
        for target, findings in self._findings_by_target.items():
            groups.setdefault(tuple(map(id, findings)), []).append(target)
        for targets in groups.values():
            self._add_targets(create_instance(self._findings_by_target[targets[0]]), targets)
        instances = [
            instance._replace(affected=tuple(sorted(targets)))
            for instance, targets in self._targets_by_instance.items()
        ]
        return tuple(sorted(instances, key=lambda instance: (instance.affected, instance)))
