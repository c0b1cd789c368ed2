"""The state of one target's audit, and running checks so that a fault in one spares the others."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from linkaudit.checks.base import BaseCheck, CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.elf.errors import ElfError
from linkaudit.errors import UsageError
from linkaudit.loader.process import Process
from linkaudit.results.collector import Collector
from linkaudit.results.fact import Fact
from linkaudit.results.finding import Failure, TargetId
from linkaudit.scenarios.scenario import Scenario


class TargetAudit:
    def __init__(self, target: TargetId, collector: Collector) -> None:
        self.target, self.collector = target, collector
        self.incomplete_check_count = 0
        self.skipped_rules: list[tuple[CannotCheckError, str]] = []  # with the rule id

    def run_checks(self, checks: Iterable[Any], *arguments: object) -> list[Fact]:
        facts: list[Fact] = []
        for check in checks:
            try:
                facts += check.run(*arguments)
            except Exception as error:
                self.record_check_error(check, error)
        return facts

    def record_check_error(self, check: BaseCheck, error: Exception) -> None:
        if isinstance(error, CannotCheckError):
            self.incomplete_check_count += 1
            self.skipped_rules.append((error.with_traceback(None), check.rule.id))
        elif isinstance(error, ElfError):
            self.record_failure(error.path or self.target.path, str(error))
        else:
            self.record_crash(f"rule {check.rule.id}", error)

    def report_skipped_rules(self) -> None:
        for error, rule_id in self.skipped_rules:
            self.collector.record_skip([self.target.path], str(error), rule_id)
            if not isinstance(error, NoSiteError):
                self.collector.partly_checked.add(self.target.path)

    def record_unchecked(self, reason: str, rule_id: str) -> None:
        self.collector.targets[self.target] = False
        self.collector.record_skip([self.target.path], reason, rule_id)

    def record_crash(self, component: str, error: Exception) -> None:
        """A `UsageError` concerns the whole audit, and is raised again."""
        if isinstance(error, UsageError) or os.environ.get("LINKAUDIT_TRACEBACK"):
            raise error
        cause = f"a fault in {component} ({type(error).__name__}: {error}); please report it"
        self.record_failure(self.target.path, cause)

    def record_failure(self, path: str, cause: str) -> None:
        self.incomplete_check_count += 1
        self.collector.targets[self.target] = False
        self.collector.failures.add(Failure(path, cause))


# The arguments of a process check, and the list that receives its facts.
type LoadStep = tuple[TargetAudit, Process, Scenario, list[Fact]]


def run_process_checks(checks: Iterable[ProcessCheck], steps: Sequence[LoadStep]) -> None:
    for check in checks:
        for audit, process, scenario, facts in steps:
            try:
                facts += check.run(process, scenario)
            except Exception as error:
                audit.record_check_error(check, error)
