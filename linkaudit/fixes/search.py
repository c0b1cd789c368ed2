"""Finding a proved fix for each finding of a report.

A candidate that leaves a library missing is extended with the candidates for that library.
Fixes that affect a common target are then proved together, in both orders, since a user pastes
them in sequence. `patchelf --set-rpath` replaces a whole search path, so fixes that change the same
one are merged, and their findings get the same commands.

A shard also audits the files of other shards that can have its findings. It therefore finds the
same commands, and merging keeps them.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.auditors import AuditorCache
from linkaudit.fixes.candidates import CandidateFinder
from linkaudit.fixes.commands import attach_fix, describe_edits, format_commands
from linkaudit.fixes.edits import Edits, merge_edits, select_edits
from linkaudit.fixes.impact import ImpactAnalyzer, LimitError
from linkaudit.fixes.locator import Locator
from linkaudit.fixes.model import LoadModules, Model, Occurrence, list_occurrences
from linkaudit.fixes.proof import MAX_TARGETS_PER_PROOF, FindingKey, Goals, Prover, get_key
from linkaudit.fixes.recipes import attach_recipe_fix
from linkaudit.inventory.builds import get_builder
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Linkage
from linkaudit.records import NamedTuple
from linkaudit.results.fact import TargetResult
from linkaudit.results.finding import ERROR, INFO, Finding, TargetId

MAX_FINDINGS = 500
_MAX_ATTEMPTS = 10  # proofs for one finding
_MAX_EXTENSIONS = 3


class Fix(NamedTuple):
    edits: Edits
    goals: Goals
    audited_targets: frozenset[TargetId]
    directory: str  # see `Candidate`


class FixSearch:
    def __init__(
        self,
        auditors: AuditorCache,
        units: Sequence[Unit],
        results: Mapping[TargetId, TargetResult],
        linkages: Mapping[str, Linkage | None],
        load_modules: LoadModules | None = None,
    ) -> None:
        name_counts = Counter(unit.name for unit in units)
        self._units = {
            unit.name: unit
            for unit in units
            # A unit with facts and no kind is a running process, which no command changes.
            if name_counts[unit.name] == 1 and (unit.kind or not unit.facts)
        }
        self._auditors, self._has_modules = auditors, load_modules is not None
        self._impact = ImpactAnalyzer(auditors.get_context, self._units, linkages)
        self._prover = Prover(auditors, self._impact, self._units, results, load_modules)
        self._locator = Locator(auditors.get_context, self._units)
        self._occurrences: dict[FindingKey, list[Occurrence]] = {}
        self._recorded_targets: set[TargetId] = set()
        for target, result in results.items():
            self._record_occurrences(target, list_occurrences(result))
        self._is_file_shard = auditors.get_context().settings.shard[1] > 1 and "" in self._units
        self._attempt_count = 0

    def attach_fixes(self, findings: Sequence[Finding]) -> list[Finding]:
        keys = sorted(finding.key for finding in findings if finding.severity != INFO)
        keys.sort(key=lambda key: key[1] != ERROR)
        unmerged = dict(self._iter_fixes(keys[:MAX_FINDINGS]))
        fixes = self._reconcile_fixes(unmerged)
        return [
            self._attach_fix(finding, fixes[finding.key], unmerged[finding.key].directory)
            if finding.key in fixes
            else finding
            for finding in findings
        ]

    def _attach_fix(self, finding: Finding, fix: Fix, directory: str) -> Finding:
        """`directory` is that of the finding's own fix, which `fix` may merge with others."""
        commands = format_commands(fix.edits, self._auditors.get_context().files)
        if not all(map(str.isprintable, commands)):  # a report would escape them
            return finding
        unit = self._units[finding.affected[0].unit]
        names = self._locator.list_modules(fix.directory, unit) if fix.directory else []
        context = self._auditors.get_context()
        if directory and (builder := get_builder(unit, context.settings)):
            names = self._locator.list_modules(directory, unit)
            finding = attach_recipe_fix(finding, builder, unit, context.root, directory, names)
        description = describe_edits(fix.edits, {fix.directory: names[0]} if names else {})
        return attach_fix(finding, commands, description, fix.directory)

    def _record_occurrences(self, target: TargetId, occurrences: Iterable[Occurrence]) -> None:
        self._recorded_targets.add(target)
        for occurrence in occurrences:
            self._occurrences.setdefault(get_key(occurrence.fact), []).append(occurrence)

    def _iter_fixes(self, keys: list[FindingKey]) -> Iterator[tuple[FindingKey, Fix]]:
        for key in keys:
            if 2 * self._prover.audit_count >= self._prover.budget:  # the rest is for sequences
                return
            try:
                fix = self._find_fix(key)
            except Exception:  # the finding stands without commands
                if os.environ.get("LINKAUDIT_TRACEBACK"):
                    raise
                continue
            if fix:
                yield key, fix
            if fix and self._is_file_shard:  # the findings whose fixes may conflict with it
                self._audit_other_shards(fix.audited_targets)
                keys += [other for other in self._occurrences if other not in keys]

    def _audit_other_shards(self, targets: Iterable[TargetId]) -> None:
        for target in set(targets).intersection(TargetId(path) for path in self._units[""].files):
            if target not in self._recorded_targets:
                diagnosis = self._prover.baseline.diagnoses[target]
                self._record_occurrences(target, diagnosis.occurrences)

    def _complete_occurrences(self, key: FindingKey) -> None:
        """Add the occurrences in other shards: in the fact's objects and in their dependents."""
        facts = [item.fact for item in self._occurrences[key]]
        paths = {path for fact in facts for path in fact.objects}
        names = {os.path.basename(name) for fact in facts for name in (*paths, *fact.subjects)}
        names |= {item.label for item in map(self._auditors.get_context().files.get, paths) if item}
        with suppress(LimitError):
            targets = self._impact.find_dependents(names, "") | set(map(TargetId, paths))
            # These causes are directories, which any file can name.
            if key[0].startswith(("search-path-", "cuda-stubs", "missing-interpreter")):
                targets = set(map(TargetId, self._units[""].files))
            if len(targets) <= MAX_TARGETS_PER_PROOF:
                self._audit_other_shards(targets)

    def _find_fix(self, key: FindingKey) -> Fix | None:
        if key not in self._occurrences:
            return None
        if self._is_file_shard:
            self._complete_occurrences(key)
        occurrences = sorted(self._occurrences[key], key=lambda item: item.target)
        if any(item.target.unit not in self._units for item in occurrences):
            return None
        self._attempt_count = 0
        goals = {key: frozenset(item.target for item in occurrences)}
        if not self._prover.can_audit(len(goals[key])):
            return None
        self._auditors.release_memory()
        return self._extend_edits(self._prover.baseline, occurrences, goals, _MAX_EXTENSIONS)

    def _extend_edits(
        self, model: Model, occurrences: Sequence[Occurrence], goals: Goals, depth: int
    ) -> Fix | None:
        """Add to `model.edits` a candidate for `occurrences`, until `goals` are proved."""
        finder = CandidateFinder(model, occurrences, self._locator, self._has_modules)
        candidates = finder.list_candidates()
        del finder  # it holds a context
        for candidate in candidates:
            if self._attempt_count == _MAX_ATTEMPTS:
                break
            self._attempt_count += 1
            edits = merge_edits(model.edits, candidate.edits)
            verdict = self._prover.prove_edits(edits, goals)
            if verdict.is_proved:
                return Fix(edits, goals, verdict.targets, candidate.directory)
            if not (depth and verdict.model):
                continue
            key = get_key(verdict.obstacles[0].fact)
            obstacles = [item for item in verdict.obstacles if get_key(item.fact) == key]
            has_progress = key not in goals or len(obstacles) < len(occurrences)
            if has_progress and (
                fix := self._extend_edits(verdict.model, obstacles, goals, depth - 1)
            ):
                return fix._replace(directory=candidate.directory)
        return None

    def _reconcile_fixes(self, fixes: Mapping[FindingKey, Fix]) -> dict[FindingKey, Fix]:
        """Without the fixes that fail in sequence with an earlier one."""
        accepted: dict[FindingKey, Fix] = {}
        compatible = {
            key
            for group in _group_related(fixes)
            if self._prove_sequence([fixes[key] for key in group])
            for key in group
        }
        for key, fix in sorted(fixes.items()):
            related = [other for other in accepted.values() if _are_related(other, fix)]
            if key not in compatible and not self._prove_sequence([*related, fix]):
                continue
            paths = _list_rewritten_paths(fix)
            sharing = {k: f for k, f in accepted.items() if paths & _list_rewritten_paths(f)}
            if sharing:
                if not self._prove_sequence([*sharing.values(), fix]):
                    continue
                fix = _merge_fixes([*sharing.values(), fix])
            accepted |= dict.fromkeys([*sharing, key], fix)
        return accepted

    def _prove_sequence(self, fixes: list[Fix]) -> bool:
        if len({fix.edits for fix in fixes}) == 1:
            return True
        orders = [_merge_fixes(fixes), _merge_fixes(fixes[::-1])]
        is_order_relevant = any(
            count > 1
            for count in Counter(
                (edit.kind == kinds.MODULE) or edit.subject
                for edit in orders[0].edits
                if edit.kind not in (*kinds.PATH_KINDS, kinds.REMOVE_ENTRY)
            ).values()
        )
        return all(
            self._prover.prove_edits(merged.edits, merged.goals).is_proved
            for merged in orders[: 1 + is_order_relevant]
        )


def _are_related(first: Fix, second: Fix) -> bool:
    return not first.audited_targets.isdisjoint(second.audited_targets) or bool(
        _list_rewritten_paths(first) & _list_rewritten_paths(second)
    )


def _group_related(fixes: Mapping[FindingKey, Fix]) -> list[list[FindingKey]]:
    """The connected components of `_are_related`."""
    groups: list[list[FindingKey]] = []
    for key, fix in sorted(fixes.items()):
        linked = [g for g in groups if any(_are_related(fixes[other], fix) for other in g)]
        groups = [group for group in groups if group not in linked]
        groups.append(sorted([key, *(other for group in linked for other in group)]))
    return groups


def _list_rewritten_paths(fix: Fix) -> set[str]:
    return {edit.subject for edit in select_edits(fix.edits, *kinds.PATH_KINDS)}


def _merge_fixes(fixes: Sequence[Fix]) -> Fix:
    return Fix(
        merge_edits(*(fix.edits for fix in fixes)),
        {key: targets for fix in fixes for key, targets in fix.goals.items()},
        frozenset[TargetId]().union(*(fix.audited_targets for fix in fixes)),
        "",
    )
