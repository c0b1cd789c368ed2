"""One audit, from units to a report."""

import gc
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import takewhile
from typing import TYPE_CHECKING, cast

from linkaudit.elf.accelerator import load_numpy
from linkaudit.engine.batches import Batch, create_batches
from linkaudit.engine.plan import load_check_class
from linkaudit.engine.result import AuditResult
from linkaudit.engine.session import Session
from linkaudit.errors import UsageError
from linkaudit.inventory.paths import get_caller_environment
from linkaudit.inventory.shards import select_shard
from linkaudit.inventory.targets import Target, Unit
from linkaudit.inventory.walk import Walker
from linkaudit.loader.files import Linkage
from linkaudit.loader.root import Root
from linkaudit.memo import lazy
from linkaudit.parallel import WorkerFailure, get_worker_count, map_parallel
from linkaudit.results.collector import Collector
from linkaudit.results.fact import TargetResult
from linkaudit.results.finding import INFO, Failure, Finding, TargetId
from linkaudit.results.report import LINE, Report
from linkaudit.rulebook.rulebook import BUILT_IN, Rulebook
from linkaudit.rulebook.selection import select_rules
from linkaudit.scenarios.context import Context
from linkaudit.settings import Settings

if TYPE_CHECKING:
    from linkaudit.inventory.modules.pairs import ModulePairs
    from linkaudit.inventory.removal import Removal

Progress = Callable[[int, int], None]  # completed file count, total file count

_MODULE_LOAD_RULE = "module-load-failed"
_CONFLICT_RULE = "module-conflict"

# A worker clears its symbol cache at its fraction of this limit, so memory does not grow with
# the tree. The tables derived from that data take about four times as much.
_SYMBOL_CACHE_BYTES = 192 << 20
_MIN_WORKER_CACHE_BYTES = 32 << 20
_LARGE_AUDIT_FILE_COUNT = 2000
_GROUP_SIZE = 128
_MIN_FILES_PER_WORKER = 128
_MAX_EPOCH_DIGITS = 11  # the year has four digits


class Audit:
    """The constructor validates the settings and the rule files, before any slow work."""

    def __init__(self, settings: Settings, root: Root) -> None:
        index, count = settings.shard
        if not 1 <= index <= count:
            raise UsageError(f"--shard {index}/{count}: I must be from 1 to N")
        self.settings, self.root = settings, root
        self._session: Session | None = None
        self.module_pairs: ModulePairs | None = None  # set to search for conflicts
        self.searches_fixes = True  # not in an audit that itself proves a fix
        # Set by the commands that may execute modulefiles, to prove a fix that loads a module.
        self.load_modules: Callable[[Sequence[str]], Mapping[str, str] | None] | None = None
        self._cache_limit_bytes = max(
            _SYMBOL_CACHE_BYTES // get_worker_count(settings.jobs), _MIN_WORKER_CACHE_BYTES
        )
        self.environment = root.get_program_environment(get_caller_environment(settings))
        self.rulebook = Rulebook(settings.rules_dirs)
        if settings.assume or settings.launch:
            from linkaudit.site.assumptions import validate_assumptions

            validate_assumptions(settings, self.rulebook)
        self._rules = select_rules(self.rulebook, settings)
        for rule in self._rules:
            if not rule.node.path.startswith(BUILT_IN):
                load_check_class(rule)
        if settings.generate_ignore and count > 1:
            raise UsageError("--generate-ignore needs the whole audit, not a shard of it")
        self._waivers = None
        if settings.ignore_files or settings.shared_ignore_files or settings.generate_ignore:
            from linkaudit.rulebook.waivers import Waivers

            self._waivers = Waivers(settings, self.rulebook, root)

    @lazy
    def removal(self) -> Removal | None:
        """Resolved once, because a list may be a pipe."""
        if not self.settings.has_removal:
            return None
        from linkaudit.globs import Globs
        from linkaudit.inventory.removal import resolve_removal

        system_directories = Globs(self.rulebook.get_table("modules")["system_directories"])
        return resolve_removal(self.settings, self.root, system_directories)

    def create_context(self) -> Context:
        return Context(self.settings, self.rulebook, self.root, self.environment)

    def run(self, units: Sequence[Unit], progress: Progress | None = None) -> Report:
        """Modules and packages come sharded already, since finding their files is the slow part."""
        if self.removal:
            from linkaudit.engine.removal import apply_removal

            self.root, units = apply_removal(self.create_context(), self.removal, units)
        units, report, *_ = audit_result = self._audit_units(units, progress)
        if not (report.targets or report.failures) and self.settings.shard == (1, 1):
            raise UsageError("nothing to audit: no program or shared library was found")
        if self.searches_fixes and any(finding.severity != INFO for finding in report.findings):
            with disable_garbage_collection():
                report = report._replace(findings=self._attach_fixes(audit_result))
        rule_ids = [r.id for r in self._rules if self.module_pairs or r.id != _CONFLICT_RULE]
        if self.module_pairs and _CONFLICT_RULE in rule_ids:
            report = self._add_conflicts(audit_result._replace(report=report), self.module_pairs)
        kind = next((unit.kind for unit in units if unit.kind), "")
        report = report._replace(
            unit_kind=kind,
            shard=self.settings.shard,
            audit_id=self._compute_audit_id(units) if self.settings.shard[1] > 1 else "",
            rules=rule_ids,
            strict=self.settings.strict,
            audited_at=_format_timestamp(),
            paths=_list_audited_paths(units),
        )
        if self._waivers:
            unit_paths = (path for unit in units for path in unit.paths)
            report = report._replace(waivers=self._waivers.get_states(report, unit_paths))
        if self.settings.assume or self.removal or self.root.sysroot:
            from linkaudit.engine.upgrade import collect_evidence

            upgrade = collect_evidence(self.create_context(), audit_result, self._audit_units)
            report = report._replace(upgrade=upgrade)
        return report

    def run_unit_checks(self, units: Sequence[Unit]) -> Report:
        """Check `units` themselves, without walking their paths."""
        return self._audit_batch(units)[0]

    def _attach_fixes(self, audit_result: AuditResult) -> list[Finding]:
        units, report, results, linkages = audit_result
        if self.root.host:  # a command on the host changes nothing in a container
            return report.findings
        from linkaudit.fixes.auditors import AuditorCache
        from linkaudit.fixes.search import FixSearch

        create_session = partial(Session, self._rules)
        auditors = AuditorCache(
            self._session or create_session(self.create_context()), create_session
        )
        self._session = None  # so that `auditors` can free it
        search = FixSearch(auditors, units, results, linkages, self.load_modules)
        return search.attach_fixes(report.findings)

    def _add_conflicts(self, audit_result: AuditResult, pairs: ModulePairs) -> Report:
        from linkaudit.engine.conflicts.search import ConflictSearch

        collector = Collector(self._waivers.filter_finding if self._waivers else None)
        collector.merge(audit_result.report)
        search = ConflictSearch(self.create_context(), self._rules, audit_result, pairs)
        search.report_conflicts(collector)
        return collector.build_report()

    def _audit_units(self, units: Sequence[Unit], progress: Progress | None = None) -> AuditResult:
        collector = Collector()
        results: dict[TargetId, TargetResult] = {}  # of the targets that have facts
        linkages: dict[str, Linkage | None] = {}
        if self.settings.record_graph:
            collector.add_graph({})  # an empty shard has a graph too
        units, batches = self._create_batches(units, collector)
        total_count, completed_count = sum(map(len, batches)), 0
        with disable_garbage_collection():
            if total_count >= _LARGE_AUDIT_FILE_COUNT:
                self._prepare_large_audit()
            jobs = min(get_worker_count(self.settings.jobs), total_count // _MIN_FILES_PER_WORKER)
            tasks = map_parallel(self._audit_batch, batches, max(jobs, 1), _GROUP_SIZE)
            for batch, batch_result in tasks:
                if isinstance(batch_result, WorkerFailure):
                    collector.merge(_create_failure_report(batch, batch_result.cause))
                else:
                    collector.merge(batch_result[0])
                    results.update({result.target: result for result in batch_result[1]})
                    linkages.update(batch_result[2])
                completed_count += len(batch)
                if progress and len(batch) < total_count:
                    progress(completed_count, total_count)
            _count_units_without_files(units, collector)
            if all(rule.id != _MODULE_LOAD_RULE for rule in self._rules):
                _skip_unloadable_modules(units, collector)
            return AuditResult(units, collector.build_report(), results, linkages)

    def _prepare_large_audit(self) -> None:
        """Import what every worker would, once and before they are forked."""
        load_numpy()
        for rule in self._rules:
            load_check_class(rule)
        for module in ("libraries", "listed_hosts"):
            import_module(f"linkaudit.scenarios.{module}")

    def _compute_audit_id(self, units: Sequence[Unit]) -> str:
        """A hash that is equal for all shards of an audit, so it omits the node's environment."""
        from hashlib import sha256

        paths = sorted(path for unit in units if not unit.kind for path in unit.paths)
        settings = self.settings._replace(env=None, binds=(), shard=(1, 1), jobs=0, strict=False)
        settings = settings._replace(record_graph=False)
        return sha256(ascii((paths, settings)).encode()).hexdigest()[:16]

    def _create_batches(
        self, units: Sequence[Unit], collector: Collector
    ) -> tuple[list[Unit], list[Batch]]:
        targets_by_unit = Walker(self.root, self.settings, self.rulebook, collector).list_targets(
            units
        )
        walked, items = [], list[Unit | Target]()
        for unit, targets in zip(units, targets_by_unit, strict=True):
            walked.append(unit := unit._replace(files=sorted([target.path for target in targets])))
            targets = [Target(path, unit, *flags) for path, _, *flags in targets]
            items += [unit, *targets] if unit.kind else select_shard(targets, *self.settings.shard)
        return walked, create_batches(items)

    def _audit_batch(
        self, batch: Batch
    ) -> tuple[Report, list[TargetResult], dict[str, Linkage | None]]:
        collector = Collector(self._waivers.filter_finding if self._waivers else None)
        results: list[TargetResult] = []
        linkages: dict[str, Linkage | None] = {}
        while len(results) < len(batch):
            if self._session and self._session.context.files.memory_bytes > self._cache_limit_bytes:
                self._session = None  # the only reference: no local variable here may hold it
                gc.collect()
            group = batch[len(results) : len(results) + _GROUP_SIZE]
            results += self._audit_group(group, collector, linkages)
        return collector.build_report(), [result for result in results if result.facts], linkages

    def _audit_group(
        self, group: Batch, collector: Collector, linkages: dict[str, Linkage | None]
    ) -> list[TargetResult]:
        """The results of one or more leading items."""
        session = self._session = self._session or Session(self._rules, self.create_context())
        files = session.context.files
        bytes_before = files.memory_bytes
        if isinstance(group[0], Unit):
            results = [session.audit_unit(group[0], collector)]
        else:
            targets = list(takewhile(lambda item: isinstance(item, Target), group))
            results = session.audit_group(cast("list[Target]", targets), collector)
            for path in [result.target.path for result in results]:
                linkages[path] = files.get_opened_linkage(path)
        # Fit the largest scenario, or each of its targets would read it again.
        group_bytes = files.memory_bytes - bytes_before
        self._cache_limit_bytes = max(self._cache_limit_bytes, 2 * group_bytes)
        return results


def _format_timestamp() -> str:
    """`SOURCE_DATE_EPOCH` replaces the clock, so that equal audits can give equal documents."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    seconds = int(epoch) if epoch.isdecimal() and len(epoch) <= _MAX_EPOCH_DIGITS else None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _list_audited_paths(units: Sequence[Unit]) -> list[str]:
    """Empty for a script, whose lines name their programs only by real path."""
    if any(unit.kind == LINE for unit in units):
        return []
    return sorted({path for unit in units for path in unit.paths or [unit.source] if path})


def _count_units_without_files(units: Sequence[Unit], collector: Collector) -> None:
    """A module or package that holds no ELF file is itself the target."""
    audited_units = {target.unit for target in collector.targets}
    failed_paths = {failure.path for failure in collector.failures}
    for unit in units:
        reason = (unit.facts or {}).get("skipped", "")
        if reason or (unit.kind and unit.name not in audited_units):
            collector.targets[TargetId(unit.source, unit.name)] = (
                not reason and failed_paths.isdisjoint(unit.paths)
            )
        if reason:
            collector.record_skip([unit.source], reason)


def _skip_unloadable_modules(units: Sequence[Unit], collector: Collector) -> None:
    for unit in units:
        if (unit.facts or {}).get("error"):
            collector.targets[TargetId(unit.source, unit.name)] = False
            reason = "the module does not load, and this rule is switched off"
            collector.record_skip([unit.source], reason, _MODULE_LOAD_RULE)


def _create_failure_report(batch: Batch, cause: str) -> Report:
    target_ids = [
        TargetId(item.source, item.name)
        if isinstance(item, Unit)
        else TargetId(item.path, item.unit.name)
        for item in batch
    ]
    failure = Failure(
        target_ids[0].path, f"not audited, nor the {len(target_ids) - 1} files after it: {cause}"
    )
    return Report([], [], [failure], dict.fromkeys(target_ids, False))


@contextmanager
def disable_garbage_collection() -> Iterator[None]:
    """An audit builds large tables and almost no reference cycles, so collection wastes time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
