"""The upgrade plan, as text and in the JSON document."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from linkaudit.results.finding import TargetId
from linkaudit.results.upgrade import Break, Plan, Upgrade, get_target_name, plan
from linkaudit.text import escape_unprintable, format_count, format_truncated_list

_MAX_NAMES = 20
_MAX_REASONS = 2


def format_title(upgrade: Upgrade) -> str:
    return f"{'Removal' if upgrade.is_removal else 'Upgrade'} plan for {', '.join(upgrade.to)}"


def format_plan(
    upgrade: Upgrade, targets: Mapping[TargetId, bool], verbosity: int
) -> Iterator[str]:
    is_requested = any(target.unit for target in targets) or not upgrade.to[0].startswith(
        "sysroot="
    )
    if not (is_requested or upgrade.breaks):  # a plain audit against an image
        return
    upgrade_plan = plan(upgrade, targets)
    yield escape_unprintable(format_title(upgrade))
    for label, text in _iter_rows(upgrade, upgrade_plan, verbosity):
        yield f"  {label:18}  {escape_unprintable(text)}"
    counts = zip(Plan._fields, map(len, upgrade_plan), strict=True)
    yield "PLAN  " + "  ".join(f"{label}={count}" for label, count in counts)


def describe_inherited_verdicts(upgrade: Upgrade, upgrade_plan: Plan) -> dict[str, str]:
    """Why each name is broken or not checked that has no error or skip of its own to show it."""
    broken_names = set(upgrade_plan.broken) - upgrade.broken
    unchecked_names = set(upgrade_plan.unchecked) - upgrade.unchecked
    all_broken_names = upgrade.broken.union(upgrade_plan.broken)
    safe_names = set(upgrade_plan.safe)
    dependencies: dict[str, list[str]] = {}
    for name, dependency in sorted(upgrade.requires):
        is_sound = dependency in safe_names or (
            dependency in upgrade.dependencies and dependency not in upgrade.unchecked
        )
        if (name in broken_names and dependency in all_broken_names) or (
            name in unchecked_names and not is_sound
        ):
            dependencies.setdefault(name, []).append(dependency)
    return {name: f"depends on {', '.join(names)}" for name, names in dependencies.items()}


def _iter_rows(upgrade: Upgrade, upgrade_plan: Plan, verbosity: int) -> Iterator[tuple[str, str]]:
    def format_names(names: list[str]) -> str:
        return format_truncated_list(names, len(names) if verbosity > 0 else _MAX_NAMES)

    for number, (name, after, reasons) in enumerate(upgrade_plan.rebuild, 1):
        yield f"rebuild {number}", name + (f", after {format_names(after)}" if after else "")
        shown = reasons if verbosity > 0 else reasons[:_MAX_REASONS]
        if verbosity >= 0:
            yield from (("", f"  {reason.file}: {reason.message}") for reason in shown)
            if len(shown) < len(reasons):
                yield "", f"  {format_count(len(reasons) - len(shown), 'more reason')} under -v"
    launcher_only = upgrade.launcher_only
    names_by_steps: dict[str, list[str]] = {}
    for name, steps in upgrade_plan.cured.items():
        note = "; until then only mpiexec fails" if name in launcher_only else ""
        names_by_steps.setdefault(", ".join(steps) + note, []).append(name)
    for steps_text, names in names_by_steps.items():
        yield "cured", f"{format_names(names)}: by rebuilding {steps_text}"
    other_groups = {
        "safe": upgrade_plan.safe,
        "broken already": upgrade_plan.broken,
        "not checked": upgrade_plan.unchecked,
    }
    causes = describe_inherited_verdicts(upgrade, upgrade_plan) if verbosity >= 0 else {}
    for label, names in other_groups.items():
        if names:
            yield label, format_names(names)
        shown_names = names if verbosity > 0 else names[:_MAX_NAMES]
        yield from (("", f"  {name} {causes[name]}") for name in shown_names if name in causes)


def serialize_plan(upgrade: Upgrade, targets: Mapping[TargetId, bool]) -> dict[str, Any]:
    upgrade_plan, launcher_only = plan(upgrade, targets), upgrade.launcher_only
    audited_paths = {target.path for target in targets}  # perhaps by another shard than its user's
    return {
        "to": list(upgrade.to),
        "rebuild": [
            {
                "name": name,
                "after": after,
                "reasons": [
                    {"file": r.file, "rule": r.rule, "message": r.message} for r in reasons
                ],
            }
            for name, after, reasons in upgrade_plan.rebuild
        ],
        "cured": [
            {"name": name, "by": steps, "launcher_only": name in launcher_only}
            for name, steps in upgrade_plan.cured.items()
        ],
        "safe": upgrade_plan.safe,
        "broken": upgrade_plan.broken,
        "unchecked": upgrade_plan.unchecked,
        "evidence": {
            "breaks": sorted(map(list, upgrade.breaks)),
            "uses": sorted(map(list, upgrade.uses)),
            "broken": sorted(upgrade.broken),
            "unchecked": sorted(upgrade.unchecked),
            "owners": sorted(
                [file, name] for file, name in upgrade.owners if file not in audited_paths
            ),
            "unloadable": sorted(upgrade.unloadable),
            "requires": sorted(map(list, upgrade.requires)),
            "dependencies": sorted(upgrade.dependencies - set(map(get_target_name, targets))),
            "unused_launchers": sorted(upgrade.unused_launchers),
        },
    }


def deserialize_plan(
    section: Mapping[str, Any], read_strings: Callable[[Any], Sequence[str]]
) -> Upgrade:
    """`read_strings` validates a list. Raises `KeyError`, `TypeError` or `ValueError`."""
    evidence = section["evidence"]
    first, *others = read_strings(section["to"])
    return Upgrade(
        (first, *others),
        frozenset(Break(*read_strings(row)) for row in evidence["breaks"]),
        frozenset((name, used) for name, used in map(read_strings, evidence["uses"])),
        frozenset(read_strings(evidence["broken"])),
        frozenset(read_strings(evidence["unchecked"])),
        frozenset((file, name) for file, name in map(read_strings, evidence["owners"])),
        frozenset(read_strings(evidence["unloadable"])),
        frozenset((name, other) for name, other in map(read_strings, evidence.get("requires", []))),
        frozenset(read_strings(evidence.get("dependencies", []))),
        frozenset(read_strings(evidence.get("unused_launchers", []))),
    )
