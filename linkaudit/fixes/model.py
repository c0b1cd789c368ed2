"""The audited system with some edits applied, in memory."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.auditors import AuditorCache
from linkaudit.fixes.edits import Edits, apply_to_variables, select_edits
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.environment import Environment
from linkaudit.memo import Memo
from linkaudit.parallel import WorkerFailure, get_worker_count, map_parallel
from linkaudit.records import NamedTuple
from linkaudit.results.collector import Collector
from linkaudit.results.fact import Fact, Lookup, TargetResult
from linkaudit.results.finding import INFO, TargetId
from linkaudit.scenarios.context import Context

# The variables after loading these modules in a new shell; None if that fails.
type LoadModules = Callable[[Sequence[str]], Mapping[str, str] | None]

_WHOLE_TARGET = ""  # in `Diagnosis.skipped_rules`
_BATCH_SIZE = 32
_MAX_WORKERS = 4  # each has a share of the cache limit


class Occurrence(NamedTuple):
    target: TargetId
    fact: Fact
    lookups: tuple[Lookup, ...]


class Diagnosis(NamedTuple):
    occurrences: tuple[Occurrence, ...]  # of errors and warnings
    skipped_rules: frozenset[str]


def list_occurrences(result: TargetResult) -> tuple[Occurrence, ...]:
    """Without those of severity `info`."""
    lookups = result.lookups or [()] * len(result.facts)
    pairs = zip(result.facts, lookups, strict=True)
    return tuple([Occurrence(result.target, *pair) for pair in pairs if pair[0].severity != INFO])


class InapplicableEditError(Exception):
    """The module tool refuses an edit, or the edit removes the audited module."""


class Model:
    def __init__(
        self,
        auditors: AuditorCache,
        units: Mapping[str, Unit],
        edits: Edits = (),
        load_modules: LoadModules | None = None,
        *,
        edits_units: bool = True,
    ) -> None:
        """Without `edits_units`, the environment of each unit stays as it is."""
        self._auditors, self.edits, self._load_modules = auditors, edits, load_modules
        self._context_edits = edits if needs_new_context(edits) else ()
        self.units: Mapping[str, Unit] = (
            Memo(lambda name: self._edit_unit(units[name])) if edits_units else units
        )
        self.diagnoses: Memo[TargetId, Diagnosis] = Memo(self._audit_target)

    @property
    def context(self) -> Context:
        return self._auditors.get_auditor(self._context_edits).context

    def prefetch_diagnoses(self, targets: Sequence[TargetId]) -> None:
        """Audit `targets` in parallel, if they are enough for two workers."""
        batches = list(batched(targets, _BATCH_SIZE, strict=False))
        jobs = min(get_worker_count(self.context.settings.jobs), len(batches) // 2, _MAX_WORKERS)
        if jobs < 2:
            return
        for target in targets:
            _ = self.units[target.unit]  # runs the module tool once, and raises its refusal here
        with self._auditors.divide_limit(jobs):
            for batch, diagnoses in map_parallel(self._audit_batch, batches, jobs):
                if not isinstance(diagnoses, WorkerFailure):
                    self.diagnoses.update(zip(batch, diagnoses, strict=True))

    def _audit_batch(self, batch: Sequence[TargetId]) -> list[Diagnosis]:
        return [self.diagnoses[target] for target in batch]

    def _audit_target(self, target: TargetId) -> Diagnosis:
        unit, collector = self.units[target.unit], Collector(lambda *_: (None, (), ""))
        with self._auditors.use_auditor(self._context_edits) as auditor:
            if unit.kind and target.path == unit.source:
                result = auditor.audit_unit(unit, collector)
            else:
                is_symlink = auditor.context.root.get_real_path(target.path) != target.path
                result = auditor.audit(Target(target.path, unit, False, is_symlink), collector)
        report = collector.build_report()
        skipped_rules = {skip.rule for skip in report.skipped}
        if report.failures or not all(report.targets.values()):
            skipped_rules.add(_WHOLE_TARGET)
        return Diagnosis(list_occurrences(result), frozenset(skipped_rules))

    def _edit_unit(self, unit: Unit) -> Unit:
        if not select_edits(self.edits, kinds.MODULE, *kinds.VARIABLE_KINDS):
            return unit
        variables = apply_to_variables(self._apply_module_edits(unit), self.edits)
        return unit._replace(environment=Environment(variables, unit.environment.cwd))

    def _apply_module_edits(self, unit: Unit) -> Mapping[str, str]:
        if not (edits := select_edits(self.edits, kinds.MODULE)):
            return unit.environment.variables
        kept_names = [name for name in unit.name.split() if name not in {e.subject for e in edits}]
        names = [*kept_names, *(edit.value for edit in edits if edit.value)]
        variables = self._load_modules(names) if self._load_modules else None
        if variables is None or not _keeps_commands(unit, variables):
            raise InapplicableEditError
        loaded_names = variables.get("LOADEDMODULES", "").split(":")
        previous_names = unit.environment.get("LOADEDMODULES").split(":")
        if set(kept_names).intersection(previous_names).difference(loaded_names):
            raise InapplicableEditError  # Lmod has replaced a requested module
        return variables


def _keeps_commands(unit: Unit, variables: Mapping[str, str]) -> bool:
    """Whether the directories of `unit.files` that were on PATH still are."""
    removed = set(unit.environment.get("PATH").split(":"))
    removed.difference_update(variables.get("PATH", "").split(":"))
    return not any(path.rpartition("/")[0] in removed for path in unit.files)


def needs_new_context(edits: Edits) -> bool:
    """False if only processes change. The site is read from the context's environment."""
    return any(
        edit.kind != kinds.MODULE and edit.subject not in (kinds.LIBRARY_PATH, kinds.PRELOAD)
        for edit in edits
    )
