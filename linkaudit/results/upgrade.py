"""What an upgrade breaks, and the plan that follows from it.

A report holds only evidence, which is merged across shards. The plan is derived from all of it,
since the file that breaks one module may belong to a module in another shard.

A *name* is a module or a package, or a file where the audit has neither.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from linkaudit.records import NamedTuple
from linkaudit.results.finding import TargetId

REMOVAL_PREFIXES = ("without=", "without-list=")  # of entries of `Upgrade.to`


class Break(NamedTuple):
    name: str  # what stops working
    file: str  # the object that must be linked again, possibly in another unit
    rule: str
    message: str


class Upgrade(NamedTuple):
    to: tuple[str, ...]  # such as "slurm=25.05" and "sysroot=/images/next"
    breaks: frozenset[Break] = frozenset()
    # A name that breaks, and a file that it loads. Older reports also have its dependencies here.
    uses: frozenset[tuple[str, str]] = frozenset()
    broken: frozenset[str] = frozenset()  # names that have errors without the upgrade too
    unchecked: frozenset[str] = frozenset()
    owners: frozenset[tuple[str, str]] = frozenset()  # a file, and its unit in `dependencies`
    unloadable: frozenset[str] = frozenset()  # names that break in more than their MPI's launcher
    requires: frozenset[tuple[str, str]] = frozenset()  # a name, and a dependency that it declares
    dependencies: frozenset[str] = frozenset()  # names that were audited for the plan only
    unused_launchers: frozenset[str] = frozenset()  # files that break, but that `--launch` avoids

    @property
    def is_removal(self) -> bool:
        return any(change.startswith(REMOVAL_PREFIXES) for change in self.to)

    @property
    def launcher_only(self) -> set[str]:
        files: dict[str, set[str]] = {}
        for fault in self.breaks:
            files.setdefault(fault.name, set()).add(fault.file)
        names = files.keys() - self.unloadable
        # A dependency that shares no broken file with the name is a second cause.
        return names.difference(
            name
            for name, dependency in self.requires
            if name in names and dependency in files and files[name].isdisjoint(files[dependency])
        )


class Step(NamedTuple):
    name: str
    after: list[str]  # earlier steps that it depends on
    reasons: list[Break]


class Plan(NamedTuple):
    rebuild: list[Step]  # in dependency order
    cured: dict[str, list[str]]  # by which steps
    safe: list[str]
    broken: list[str]
    unchecked: list[str]


def get_target_name(target: TargetId) -> str:
    return target.unit or target.path


def merge_upgrades(parts: Iterable[Upgrade | None]) -> Upgrade | None:
    """None unless every part plans the same upgrade: what the others audited would seem safe."""
    all_parts = list(parts)
    upgrades = [part for part in all_parts if part]
    if len(upgrades) < len(all_parts) or len({part.to for part in upgrades}) != 1:
        return None
    evidence = zip(*(part[1:] for part in upgrades), strict=True)
    return Upgrade(upgrades[0].to, *(frozenset[Any]().union(*sets) for sets in evidence))


def plan(upgrade: Upgrade, targets: Mapping[TargetId, bool]) -> Plan:
    names = set(map(get_target_name, targets))
    is_removal = upgrade.is_removal
    if is_removal:  # a script or symlink that breaks is not a target
        names |= {fault.name for fault in upgrade.breaks} - upgrade.dependencies
    edges = upgrade.uses | upgrade.requires
    find_owner = _create_owner_lookup(upgrade, targets, edges)
    dependents: dict[str, set[str]] = {}
    for name, dependency in upgrade.requires:
        dependents.setdefault(dependency, set()).add(name)

    reasons: dict[str, set[Break]] = {}
    causes: dict[str, set[str]] = {}  # by name, the steps that cure it
    sources: dict[str, set[str]] = {}  # by step, the names that pass its fault to their dependents
    for fault in upgrade.breaks:
        # A rebuild may be impossible after a removal, so each name that breaks is a step.
        step = fault.name if is_removal else find_owner(fault.file, fault.name)
        reasons.setdefault(step, set()).add(fault._replace(name=step))
        causes.setdefault(fault.name, set()).add(step)
        causes.setdefault(step, set()).add(step)
        if fault.file not in upgrade.unused_launchers:
            sources.setdefault(step, set()).update([step, fault.name])
    direct_causes = dict(causes)
    for name, used in upgrade.uses:
        if name not in direct_causes and used in direct_causes:
            causes.setdefault(name, set()).update(direct_causes[used])
    for step, source_names in sources.items():
        for name in _add_dependents(source_names, dependents):
            causes.setdefault(name, set()).add(step)

    # A dependency outside the audit is a step only if an audited name needs that.
    steps = {step for name in names & causes.keys() for step in causes[name]}
    prerequisites = {step: causes[step] & steps for step in steps}
    failing_files = {(fault.name, fault.file) for fault in upgrade.breaks if is_removal}
    for name, used in edges | failing_files:
        if name in prerequisites and (other := find_owner(used, name)) in prerequisites:
            prerequisites[name].add(other)
    order = {step: index for index, step in enumerate(_sort_topologically(prerequisites))}
    rebuild = [
        Step(
            step,
            sorted(
                (other for other in prerequisites[step] if order[other] < index),
                key=order.__getitem__,
            ),
            sorted(reasons[step]),
        )
        for step, index in order.items()
    ]
    cured = {
        name: sorted(causes[name], key=order.__getitem__)
        for name in sorted(names & causes.keys() - steps)
    }

    remaining = names.difference(steps, cured)
    unaudited = dependents.keys() - names - upgrade.dependencies
    broken = remaining & _add_dependents(upgrade.broken, dependents)
    unchecked = remaining & _add_dependents(upgrade.unchecked | unaudited, dependents) - broken
    safe = remaining - broken - unchecked
    return Plan(rebuild, cured, sorted(safe), sorted(broken), sorted(unchecked))


def _create_owner_lookup(
    upgrade: Upgrade, targets: Mapping[TargetId, bool], edges: frozenset[tuple[str, str]]
) -> Callable[[str, str], str]:
    owners: dict[str, list[str]] = {}
    for target in sorted(targets):
        owners.setdefault(target.path, []).append(get_target_name(target))
    for file, name in sorted(upgrade.owners):
        owners.setdefault(file, [name])
    file_counts = Counter(map(get_target_name, targets))

    def find_owner(file: str, dependent: str) -> str:
        """Of the names that hold `file`, the one with the fewest files; with none, `file`."""
        candidates = owners.get(file, [file])
        minimum = min(map(file_counts.__getitem__, candidates))
        names = [name for name in candidates if file_counts[name] == minimum]
        return (
            dependent
            if dependent in names
            else next((n for n in names if (dependent, n) in edges), names[0])
        )

    return find_owner


def _add_dependents(names: Iterable[str], dependents: Mapping[str, set[str]]) -> set[str]:
    """`names`, and every name that depends on one of them, transitively."""
    closure = set(names)
    pending = list(closure)
    while pending:
        new_names = dependents.get(pending.pop(), set()) - closure
        closure |= new_names
        pending += new_names
    return closure


def _sort_topologically(prerequisites: Mapping[str, set[str]]) -> list[str]:
    """Each name after its prerequisites. A cycle is broken in a deterministic order."""
    order: list[str] = []
    seen: set[str] = set()
    pending = [(name, False) for name in sorted(prerequisites, reverse=True)]
    while pending:
        name, is_expanded = pending.pop()
        if is_expanded:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            pending += [
                (name, True),
                *((o, False) for o in sorted(prerequisites[name], reverse=True)),
            ]
    return order
