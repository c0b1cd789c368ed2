"""Auditing targets in groups, sharing what is computed about their files.

Each stage, and each check, handles the whole group before the next one starts. Its code and tables
then stay in the processor's caches, which saves a tenth of the time.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial

from linkaudit.checks.base import ObjectCheck, ProcessCheck, UnitCheck
from linkaudit.elf.errors import (
    ElfError,
    ExecutableScriptError,
    NotElfError,
    NotLoadableError,
    UnsupportedError,
)
from linkaudit.engine.graph import GraphRecorder
from linkaudit.engine.plan import Planner
from linkaudit.engine.target_audit import LoadStep, TargetAudit, run_process_checks
from linkaudit.engine.verdicts import (
    LOADER_TAG,
    demote_optional,
    depends_on_process,
    drop_superseded,
)
from linkaudit.errors import LinkauditError
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import CACHE, DEFAULT, INTERPRETER
from linkaudit.loader.start import InterpreterError, NotModelledError
from linkaudit.loader.unmodelled import find_unmodelled_setting
from linkaudit.memo import Memo
from linkaudit.results.collector import Collector
from linkaudit.results.fact import Fact, TargetResult
from linkaudit.results.finding import ERROR, INFO, Finding, TargetId
from linkaudit.results.report import LINE
from linkaudit.rulebook.rule import Rule
from linkaudit.scenarios.builder import build_command_scenario, build_scenario, refine_scenario
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

_GUESS_RULE = "needs-host"  # reported as skipped for a target whose process is a guess
_SEARCH_RULE = "missing-library"  # likewise, where the loader departs from the model
_START_ERRORS = (ElfError, InterpreterError, NotModelledError)
_MAX_STAGE_BYTES = 8 << 20  # of symbol data


class _Job(TargetAudit):
    """A target, and what the stages have computed for it."""

    target_object: Object
    scenario: Scenario

    def __init__(self, source: Target, collector: Collector) -> None:
        super().__init__(TargetId(source.path, source.unit.name), collector)
        self.source = source
        self.step_facts: list[list[Fact]] = []  # for each of `scenario.processes`
        self.error: Exception | None = None  # the one that ended a stage
        self.result: TargetResult | None = None


class Session:
    def __init__(self, rules: list[Rule], context: Context) -> None:
        self.context = context
        # A rule that is switched off still runs if it decides whether the target loads at all.
        self._silent_rules = {
            rule.id: rule
            for rule in context.rulebook.rules.values()
            if LOADER_TAG in rule.tags and rule.severity == ERROR and rule not in rules
        }
        self._planner = Planner([*rules, *self._silent_rules.values()], context)
        self._object_facts: dict[Object, list[Fact]] = {}
        self._graph_recorder = GraphRecorder()
        rules_by_id = context.rulebook.rules
        self._findings: Memo[Fact, Finding] = Memo(
            lambda fact: rules_by_id[fact.rule].create_finding(fact)
        )

    def audit_unit(self, unit: Unit, collector: Collector) -> TargetResult:
        """Check a module or package itself. It counts as a target only if it has a fact."""
        audit = TargetAudit(TargetId(unit.source, unit.name), collector)
        facts = audit.run_checks(
            self._planner.select_checks(UnitCheck, frozenset([unit.kind])), unit
        )
        if facts:
            collector.targets.setdefault(audit.target, True)
        audit.report_skipped_rules()
        self._report_facts(audit, facts)
        return TargetResult(audit.target, tuple(facts))

    def audit(self, target: Target, collector: Collector) -> TargetResult:
        return self.audit_group([target], collector)[0]

    def audit_group(self, targets: Sequence[Target], collector: Collector) -> list[TargetResult]:
        """The results of the leading `targets`: at least one, and as many as fit in memory."""
        jobs = [_Job(target, collector) for target in targets]
        jobs = self._run_stage(self._open_target, jobs, _MAX_STAGE_BYTES)
        jobs = self._run_stage(self._build_scenario, jobs, _MAX_STAGE_BYTES)
        self._check_scenarios(jobs)
        self._run_stage(self._refine_scenario, jobs)
        self._run_stage(self._report_scenario, jobs)
        return [self._finish_job(job) for job in jobs]

    def _run_stage(
        self, stage: Callable[[_Job], None], jobs: list[_Job], max_bytes: int = sys.maxsize
    ) -> list[_Job]:
        """Returns the jobs that it reached before the file cache grew by `max_bytes`."""
        files = self.context.files
        limit_bytes = files.memory_bytes + max_bytes
        for index, job in enumerate(jobs):
            if files.memory_bytes > limit_bytes:
                return jobs[:index]
            if job.error is None:
                try:
                    stage(job)
                except _START_ERRORS as error:
                    job.error = error.with_traceback(None)  # which would refer to `job`
                except Exception as error:
                    job.error = error
        return jobs

    def _open_target(self, job: _Job) -> None:
        target = job.source
        job.target_object = self.context.files.open_object(
            target.path, is_real=not (target.is_named or target.is_symlink), is_target=True
        )
        job.target_object.file.verify_tables()

    def _build_scenario(self, job: _Job) -> None:
        context, unit = self.context, job.source.unit
        if unit.kind == LINE and unit.facts:
            arguments = unit.facts["arguments"]
            job.scenario = build_command_scenario(context, job.target_object, arguments, unit)
        else:
            job.scenario = build_scenario(context, job.target_object, unit)
        job.collector.targets.setdefault(job.target, True)

    def _check_scenarios(self, jobs: list[_Job]) -> None:
        """Set `step_facts` of each job."""
        steps_by_checks: dict[tuple[ProcessCheck, ...], list[LoadStep]] = {}

        def plan_steps(job: _Job) -> None:
            job.step_facts = []
            for process in job.scenario.processes:
                scenario, facts = job.scenario.get_step(process), self._check_objects(job, process)
                job.step_facts.append(facts)
                checks = self._planner.select_process_checks(process, scenario)
                steps_by_checks.setdefault(checks, []).append((job, process, scenario, facts))

        self._run_stage(plan_steps, jobs)
        for checks, steps in steps_by_checks.items():
            run_process_checks(checks, steps)
            for _, process, _, _ in steps:
                process.clear_analyses()

    def _check_objects(self, audit: TargetAudit, process: Process) -> list[Fact]:
        facts: list[Fact] = []
        for loaded_object in process.added:
            object_facts = self._object_facts.get(loaded_object)
            if object_facts is None:
                incomplete_count = audit.incomplete_check_count
                kinds = self.context.libraries.kinds[loaded_object.file]
                checks = self._planner.select_checks(ObjectCheck, kinds)
                object_facts = audit.run_checks(checks, loaded_object)
                # Do not cache after an incomplete check: each target must report it.
                if incomplete_count == audit.incomplete_check_count:
                    self._object_facts[loaded_object] = object_facts
            facts += object_facts
        return facts

    def _refine_scenario(self, job: _Job) -> None:
        if job.scenario.is_provisional and any(map(depends_on_process, job.step_facts[-1])):
            refined = refine_scenario(self.context, job.scenario)
            if refined.processes != job.scenario.processes:
                job.skipped_rules.clear()
                job.scenario = refined
                self._check_scenarios([job])

    def _report_scenario(self, job: _Job) -> None:
        job.result = self._report_steps(job, job.scenario, job.step_facts)

    def _finish_job(self, job: _Job) -> TargetResult:
        facts: list[Fact] = []
        if isinstance(job.error, _START_ERRORS):
            facts = self._audit_start_error(job, job.source, job.error)
        elif job.error:
            job.record_crash("linkaudit", job.error)
        job.report_skipped_rules()
        return job.result or TargetResult(job.target, tuple(facts))

    def _report_steps(
        self, audit: TargetAudit, scenario: Scenario, step_facts: list[list[Fact]]
    ) -> TargetResult:
        facts: list[Fact] = []
        rules = self.context.rulebook.rules
        if self.context.settings.record_graph:
            audit.collector.add_graph({audit.target: self._graph_recorder.list_loads(scenario)})
        if scenario.guess_reason:
            audit.record_unchecked(scenario.guess_reason, _GUESS_RULE)
        for process, process_facts in zip(scenario.processes, step_facts, strict=True):
            if reason := find_unmodelled_setting(process):
                audit.record_unchecked(reason, _SEARCH_RULE)
            if not process_facts:
                continue
            process_facts = drop_superseded(self._drop_silent(audit, process_facts), rules)
            if reason := scenario.get_step(process).optional_reason:
                process_facts = demote_optional(process_facts, rules, reason)
            self._report_facts(audit, process_facts, process)
            facts += process_facts
        if not (facts and any(fact.severity != INFO or fact.explains for fact in facts)):
            return TargetResult(audit.target, tuple(facts))
        from linkaudit.fixes.lookups import list_lookups

        lookups = list_lookups(facts, scenario, self.context)
        loaded_paths = _list_loaded_paths(scenario.processes)
        return TargetResult(audit.target, tuple(facts), loaded_paths, lookups)

    def _drop_silent(self, audit: TargetAudit, facts: list[Fact]) -> list[Fact]:
        if not self._silent_rules:
            return facts
        for fact in facts:
            if fact.rule in self._silent_rules and fact.severity == ERROR:
                audit.record_unchecked("it does not load, and this rule is switched off", fact.rule)
        return [fact for fact in facts if fact.rule not in self._silent_rules]

    def _report_facts(
        self, audit: TargetAudit, facts: list[Fact], process: Process | None = None
    ) -> None:
        get_chain = partial(_get_load_chain, process) if process else None
        for fact in facts:
            audit.collector.add(audit.target, self._findings[fact], get_chain)

    def _audit_start_error(
        self, audit: TargetAudit, target: Target, error: LinkauditError
    ) -> list[Fact]:
        is_failure = (
            target.is_named
            and isinstance(error, ElfError)
            and not isinstance(error, UnsupportedError)
        )
        facts: list[Fact] = []
        if not is_failure or isinstance(error, ExecutableScriptError):
            facts = audit.run_checks(
                self._planner.select_start_checks(target, error), target, error
            )
            facts = self._drop_silent(audit, facts)
        if is_failure and isinstance(error, ElfError) and not facts:
            audit.record_failure(error.path or target.path, str(error))
            return []
        if facts or not isinstance(error, NotElfError | NotLoadableError):
            audit.collector.targets[audit.target] = False
            self._report_facts(audit, facts)
            if not facts:
                audit.collector.record_skip([target.path], str(error))
        return facts


def _get_load_chain(process: Process, finding: Finding) -> tuple[str, ...]:
    if finding.chain:
        return finding.chain
    subject = finding.objects[0] if finding.objects else None
    last = next((loaded for loaded in process.load_records if loaded.real_path == subject), None)
    return tuple([link.path for link in process.get_load_chain(last)]) if last else ()


def _list_loaded_paths(processes: Sequence[Process]) -> tuple[str, ...]:
    return tuple(
        library.real_path
        for process in processes
        for library in process.added[1:]
        if process.load_records[library].found_by not in (CACHE, DEFAULT, INTERPRETER)
    )
