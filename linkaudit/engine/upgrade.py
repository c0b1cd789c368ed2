"""The evidence for an upgrade plan, as a view over the facts of an audit.

The audit describes the system after the upgrade. Only the targets that have a fault there are
audited again, on the current system, to separate new faults from existing ones.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import Any

from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.engine.result import AuditResult
from linkaudit.engine.session import Session
from linkaudit.globs import Globs
from linkaudit.inventory.file_roles import PROGRAM_DIRECTORIES
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.reduced_root import ReducedRoot
from linkaudit.loader.root import Root, is_within, join_path
from linkaudit.memo import Memo
from linkaudit.parallel import WorkerFailure, map_parallel
from linkaudit.results.collector import Collector
from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, INFO, TargetId
from linkaudit.results.report import Report
from linkaudit.results.upgrade import Break, Upgrade, get_target_name, merge_upgrades
from linkaudit.rulebook.selection import select_rules
from linkaudit.scenarios.context import Context

_LOADER_TAG = "loader"
_SCHEDULER_TAG = "scheduler-library"
_EXPECTED_FAULT_TAG = "excused"  # its facts replace errors that a packager expects
_PRIVATE_LIBRARY_RULE = "slurm-private-library"  # a warning today, a fault after any Slurm change
_RESOLUTION_RULES = frozenset(["missing-library", "missing-version", "missing-symbol"])
_DRIVER_CASE = "missing-library", "driver"
_MODULE_LOAD_RULE = "module-load-failed"
_REMOVAL_RULE = "without"  # the `rule` of a reason that is not a finding
_BATCH_SIZE = 256  # targets that share one session, which bounds memory
_SHEBANG_BYTES = 256  # the kernel's limit

_FaultKey = tuple[str, str, tuple[str, ...], str]  # rule, cause, failing object, symbol


def collect_evidence(
    upgraded: Context,
    audit_result: AuditResult,
    audit_units: Callable[[Sequence[Unit]], AuditResult],
) -> Upgrade | None:
    """None if the settings describe no upgrade of what was audited.

    `audit_units` is called for the dependencies that the user did not ask to audit.
    """
    settings = upgraded.settings
    assumptions = ("".join(text.lower().split()) for text in settings.assume)
    changes = sorted(text for text in assumptions if re.match(r"slurm=\d", text))
    current_settings, root = settings._replace(assume=(), record_graph=False), upgraded.root
    if isinstance(root, ReducedRoot):
        changes += [f"without={text}" for text in settings.without]
        changes += [f"without-list={path}" for path in settings.without_lists]
        root = root.base
    if (
        settings.sysroot
        and root.sysroot
        and all(unit.kind or _exists_on_host(unit) for unit in audit_result.units)
    ):
        changes.append(f"sysroot={root.sysroot}")
        current_settings = current_settings._replace(sysroot="", binds=())
        root = Root(gone=root.deleted_paths)
    if not changes:
        return None
    current = Context(current_settings, upgraded.rulebook, root, upgraded.environment)
    upgrade = UpgradeAnalyzer(tuple(changes), upgraded, current, audit_result).analyze()
    # All units share one list of dependencies.
    if not (
        audit_result.units
        and (dependency_units := _get_unit_fact(audit_result.units[0], "dependency_units"))
    ):
        return upgrade
    dependencies = audit_units(dependency_units)
    upgrade = merge_upgrades(
        [upgrade, UpgradeAnalyzer(tuple(changes), upgraded, current, dependencies).analyze()]
    )
    return upgrade and upgrade._replace(
        dependencies=frozenset(unit.name for unit in dependency_units),
        owners=_find_owners(upgrade, dependencies.report),
    )


def _exists_on_host(unit: Unit) -> bool:
    """An image's own software has no present state to be compared with."""
    return all(map(os.path.lexists, (*unit.paths, *unit.files)))


def _get_unit_fact(unit: Unit, key: str) -> Any:
    return (unit.facts or {}).get(key, ())


def _has_load_error(unit: Unit) -> bool:
    """Whether the module fails to load today."""
    return bool(_get_unit_fact(unit, "error")) and not _get_unit_fact(unit, "removal_error")


def _get_current_unit(unit: Unit) -> Unit:
    environment = _get_unit_fact(unit, "current_environment")
    return unit._replace(environment=environment) if environment else unit


def _find_command(root: Root, command: str, unit: Unit) -> str | None:
    search_path = unit.environment.get("PATH")
    return (
        root.get_real_path(command) if "/" in command else root.find_command(command, search_path)
    )


def _find_removed_command(root: ReducedRoot, directory: str) -> str:
    paths = (join_path(directory, name) for name in sorted(root.base.list_names(directory)))
    return next(filter(root.is_removed, paths), "")


def _find_owners(upgrade: Upgrade, report: Report) -> frozenset[tuple[str, str]]:
    """For each file that `upgrade` mentions, the unit of `report` with the fewest files."""
    paths = {fault.file for fault in upgrade.breaks}.union(used for _, used in upgrade.uses)
    file_counts = Counter(map(get_target_name, report.targets))
    targets = [target for target in report.targets if target.path in paths]
    targets.sort(key=lambda target: (file_counts[target.unit], target), reverse=True)
    return frozenset(dict(targets).items())


class UpgradeAnalyzer:
    def __init__(
        self,
        changes: tuple[str, ...],
        upgraded: Context,
        current: Context,
        audit_result: AuditResult,
    ) -> None:
        self._changes, self._audit_result = changes, audit_result
        self._upgraded, self._current = upgraded, current
        self._all_rules, self._rules = (
            upgraded.rulebook.rules,
            select_rules(upgraded.rulebook, upgraded.settings),
        )
        self._units = {unit.name: unit for unit in audit_result.units}
        # A file that the user named through a symlink is reported by that name.
        named_paths = (path for unit in audit_result.units if not unit.kind for path in unit.paths)
        self._names_by_real_path = {upgraded.root.get_real_path(path): path for path in named_paths}
        self._changes_slurm = changes[0].startswith("slurm=")
        self._changes_image = changes[-1].startswith("sysroot=")
        self._is_removal = isinstance(upgraded.root, ReducedRoot)
        self._changes_root = self._changes_image or self._is_removal
        self._loader_rules = self._get_tagged_rules(_LOADER_TAG)
        self._slurm_rules = self._get_tagged_rules(_SCHEDULER_TAG) if self._changes_slurm else set()

    def _get_tagged_rules(self, tag: str) -> set[str]:
        return {rule.id for rule in self._all_rules.values() if tag in rule.tags}

    def analyze(self) -> Upgrade | None:
        failing_targets = sorted(
            target
            for target, result in self._audit_result.results.items()
            if any(map(self._is_fault, result.facts))
            and not _has_load_error(self._units[target.unit])  # it is not checked
        )
        parts = [
            Upgrade(self._changes, unchecked=frozenset(map(get_target_name, batch)))
            if isinstance(part, WorkerFailure)
            else part
            for batch, part in map_parallel(
                self._compare_with_current,
                list(batched(failing_targets, _BATCH_SIZE, strict=False)),
                self._upgraded.settings.jobs,
            )
        ]
        coverage = Upgrade(
            self._changes,
            breaks=frozenset(self._find_removal_breaks() if self._is_removal else ()),
            unchecked=frozenset(self._find_unchecked_names()),
            requires=frozenset([*self._list_requirements(), *self._list_removed_commands()]),
            unused_launchers=self._find_unused_launchers(parts),
        )
        coverage = coverage._replace(unloadable=frozenset(fault.name for fault in coverage.breaks))
        return merge_upgrades([coverage, *parts])

    def _find_removal_breaks(self) -> Iterator[Break]:
        """Those that no rule reports, whichever rules are selected."""
        for unit in self._audit_result.units:
            if error := _get_unit_fact(unit, "removal_error"):
                message = f"{unit.name} fails to load: {error}"
                yield Break(unit.name, unit.source, _MODULE_LOAD_RULE, message)
            for path in _get_unit_fact(unit, "lost_paths"):
                yield Break(unit.name or path, path, _REMOVAL_RULE, "it is removed too")
            for path in unit.files:
                if interpreter := self._find_removed_interpreter(path, unit):
                    message = f"its interpreter {interpreter} is removed"
                    yield Break(unit.name or path, path, _REMOVAL_RULE, message)

    def _is_fault(self, fact: Fact) -> bool:
        """Whether `fact` says that something does not work, whatever severity it is reported at."""
        rule = self._all_rules[fact.rule]
        return (
            fact.severity == ERROR
            or (rule.demoted and rule.cases[fact.case].severity == ERROR)
            or (rule.id in self._loader_rules and rule.severity == ERROR)  # in an optional part
            or (self._changes_slurm and rule.id == _PRIVATE_LIBRARY_RULE)
            or _EXPECTED_FAULT_TAG in rule.tags
        )

    def _find_unchecked_names(self) -> Iterator[str]:
        """Those with a file that was not audited, or not by every rule that decides the plan."""
        report = self._audit_result.report
        required_rules = self._slurm_rules | (_RESOLUTION_RULES if self._changes_root else set())
        if required_rules.difference(rule.id for rule in self._rules):
            yield from map(get_target_name, report.targets)
            return
        deciding_rules = self._slurm_rules | self._loader_rules
        incomplete_paths = {failure.path for failure in report.failures}.union(
            *(paths for _, rule_id, paths in report.skipped if rule_id in deciding_rules)
        )
        bundles = set()
        for unit in self._audit_result.units:
            if not unit.kind:
                continue
            if (
                _has_load_error(unit)
                or _get_unit_fact(unit, "is_uncertain")
                or not incomplete_paths.isdisjoint([unit.source, *unit.paths])
                or (
                    self._changes_image
                    and any(self._find_removed_interpreter(p, unit) for p in unit.files)
                )
            ):
                yield unit.name
            elif _get_unit_fact(unit, "is_bundle"):  # its dependencies decide
                bundles.add(unit.name)
        for target, is_checked in report.targets.items():
            if target.unit not in bundles and (not is_checked or target.path in incomplete_paths):
                yield get_target_name(target)

    def _find_removed_interpreter(self, path: str, unit: Unit) -> str:
        """The `#!` program of the command `path`, if it exists today and not after the change."""
        if not os.path.dirname(path).endswith(PROGRAM_DIRECTORIES):
            return ""
        with suppress(ElfError), Source(self._upgraded.root.get_host_path(path)) as source:
            header = source.read(0, min(source.size, _SHEBANG_BYTES), "the header")
            if match := re.match(rb"#![ \t]*(/[^\s\0]+)(?:[ \t]+([^\s\0]+))?", header):
                interpreter, argument = map(os.fsdecode, match.groups(b""))
                commands = (
                    [interpreter, argument] if interpreter.endswith("/env") else [interpreter]
                )
                for command in commands:
                    if _find_command(
                        self._current.root, command, _get_current_unit(unit)
                    ) and not _find_command(self._upgraded.root, command, unit):
                        return command
        return ""

    def _list_requirements(self) -> Iterator[tuple[str, str]]:
        """Each unit with each of its dependencies, except the externals that need no audit."""
        system_directories = Globs(
            self._upgraded.rulebook.get_table("modules")["system_directories"]
        )
        with_elf_files = {
            target.unit
            for target in self._audit_result.report.targets
            if target.path != self._units[target.unit].source
        }
        for unit in self._audit_result.units:
            ignored = set()
            if store := _get_unit_fact(unit, "store"):
                # An external is checked in the processes that load it, if there are any.
                ignored = {
                    package.label
                    for package in store.closures[_get_unit_fact(unit, "package").hash]
                    if package.is_external
                    and (unit.name in with_elf_files or package.prefix in system_directories)
                }
            names = _get_unit_fact(unit, "requires")
            yield from ((unit.name, name) for name in names if name not in ignored)

    def _list_removed_commands(self) -> Iterator[tuple[str, str]]:
        """Each module with a command that a remaining dependency loses, and that it may run.

        As a requirement that is not audited, the command makes the module not checked.
        """
        root = self._upgraded.root
        if not isinstance(root, ReducedRoot):
            return
        removed_commands = Memo(partial(_find_removed_command, root))
        for unit in self._audit_result.units:
            if not (unit.kind == "module" and _get_unit_fact(unit, "requires")):
                continue
            initial_entries = _get_unit_fact(unit, "before").get("PATH", "").split(":")
            for entry in set(unit.environment.get("PATH").split(":")).difference(initial_entries):
                directory = root.get_real_path(entry) if entry.startswith("/") else None
                if (
                    directory
                    and removed_commands[directory]
                    and not any(is_within(directory, path) for path in unit.paths)
                ):
                    yield unit.name, removed_commands[directory]

    def _find_unused_launchers(self, parts: Sequence[Upgrade]) -> frozenset[str]:
        if not self._upgraded.settings.launch:
            return frozenset()
        from linkaudit.site.assumptions import SRUN

        launch_command = self._upgraded.settings.launch.split()[:1]
        if [os.path.basename(word) for word in launch_command] != [SRUN]:
            return frozenset()
        names = Globs(self._upgraded.rulebook.get_table("mpi_launcher_programs")["names"])
        paths = (fault.file for part in parts for fault in part.breaks)
        return frozenset(path for path in paths if os.path.basename(path) in names)

    def _compare_with_current(self, targets: Sequence[TargetId]) -> Upgrade:
        current = self._current
        context = Context(current.settings, current.rulebook, current.root, current.environment)
        session = Session(self._rules, context)
        uses: set[tuple[str, str]] = set()
        breaks, broken, unchecked, unloadable = set(), set(), set(), set()
        for target in targets:
            name, unit = get_target_name(target), self._units[target.unit]
            result = self._audit_result.results[target]
            faults = list(filter(self._is_fault, result.facts))
            existing_keys: set[_FaultKey] = set()
            if any(fault.rule not in self._slurm_rules for fault in faults):
                existing_keys.update(
                    *map(_get_fault_keys, self._audit_current_system(session, target))
                )
            for fault in faults:
                if fault.rule == _MODULE_LOAD_RULE:  # see `_find_removal_breaks`
                    continue
                if fault.rule not in self._slurm_rules and _get_fault_keys(fault) <= existing_keys:
                    if self._is_fatal(fault, unit):
                        broken.add(name)
                elif (fault.rule, fault.case) == _DRIVER_CASE and self._changes_image:
                    unchecked.add(name)  # no rebuild would fix it
                else:
                    is_own = target.path == unit.source or not fault.objects
                    path = target.path if is_own else self._get_reported_path(fault.objects[0])
                    message = self._all_rules[fault.rule].create_finding(fault).message
                    breaks.add(Break(name, path, fault.rule, message))
                    if path == target.path:
                        unloadable.add(name)
                        loaded_paths = map(self._get_reported_path, result.loaded_paths)
                        uses.update((name, loaded_path) for loaded_path in loaded_paths)
                    elif not ((owner := self._upgraded.files.get(path)) and owner.file.is_program):
                        unloadable.add(name)
        return Upgrade(
            self._changes,
            frozenset(breaks),
            frozenset(uses),
            frozenset(broken),
            frozenset(unchecked),
            unloadable=frozenset(unloadable),
        )

    def _is_fatal(self, fault: Fact, unit: Unit) -> bool:
        """A module or package works without an optional part. The part itself does not."""
        if fault.severity == INFO:
            return False
        return fault.severity == ERROR or self._all_rules[fault.rule].demoted or not unit.kind

    def _get_reported_path(self, real_path: str) -> str:
        return self._names_by_real_path.get(real_path, real_path)

    def _audit_current_system(self, session: Session, target: TargetId) -> Iterator[Fact]:
        unit = _get_current_unit(self._units[target.unit])
        if target.path == unit.source:
            result = session.audit_unit(unit, Collector())
        else:
            real_path = session.context.root.get_real_path(target.path)
            is_named = real_path not in (None, target.path)
            current_target = Target(target.path, unit, is_named, is_symlink=real_path is None)
            result = session.audit(current_target, Collector())
        return filter(self._is_fault, result.facts)


def _get_fault_keys(fact: Fact) -> set[_FaultKey]:
    return {(fact.rule, fact.cause, fact.objects[:1], symbol) for symbol in ("", *fact.symbols)}
