"""The Python API for job scripts, and the audit of a script that is named as a target.

Each line that starts a program is a unit. A launch is a setting of a whole audit, so the lines are
audited in one group for each distinct launch and root, and the reports are merged.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from linkaudit.engine.run import Audit
from linkaudit.engine.verdicts import LOADER_TAG
from linkaudit.errors import UsageError
from linkaudit.inventory.modules.shell import treat_termination_as_interrupt
from linkaudit.inventory.paths import resolve_target_paths
from linkaudit.inventory.targets import Unit
from linkaudit.jobs.command_names import PYTHON
from linkaudit.jobs.directives import ARRAY_INDEX_VARIABLES
from linkaudit.jobs.launcher_options import describe_rejection
from linkaudit.jobs.modules import ModuleRunner
from linkaudit.jobs.script import ScriptFollower, ScriptSteps
from linkaudit.jobs.steps import (
    CommandFailure,
    Container,
    LauncherUse,
    ModuleFailure,
    Program,
    Step,
)
from linkaudit.loader.environment import Environment
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple
from linkaudit.results.collector import Collector
from linkaudit.results.finding import ERROR, Failure, Finding, Skipped, TargetId
from linkaudit.results.report import LINE, OK, Report
from linkaudit.results.upgrade import Upgrade, merge_upgrades
from linkaudit.scenarios.builder import find_default_python
from linkaudit.settings import Settings
from linkaudit.shell.limits import ShellSyntaxError, StepLimitError
from linkaudit.site.assumptions import parse_launch
from linkaudit.site.launchers import Launchers

_MODULE_TIMEOUT = 30
_MODULE_VARIABLES = ("MODULEPATH", "LMOD_CMD", "MODULES_CMD", "MODULESHOME")
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


def check_job(
    script: str | os.PathLike[str],
    arguments: Sequence[str] | None = None,
    *,
    modulepath: Iterable[str] = (),
    command: str = "",
    **options: Any,
) -> Report:
    """Audit each program that a batch script starts. This runs the modulefiles that it loads.

    `arguments` are the script's own, and `options` are the fields of `Settings`.
    """
    job = JobScript(script, arguments, modulepath, command, Settings.parse_options(options))
    return job.audit_lines(job.audit.settings)


class JobScript:
    """A batch script that has been followed, and can be audited under several settings."""

    def __init__(
        self,
        script: str | os.PathLike[str],
        arguments: Sequence[str] | None,
        modulepath: Iterable[str],
        command: str,
        settings: Settings,
    ) -> None:
        root, (self.path,) = resolve_target_paths(settings, [os.fspath(script)])
        self.audit = audit = Audit(settings, root)
        variables = _add_module_variables(audit.environment.variables, modulepath)
        table = audit.rulebook.get_table("modules")
        modules = ModuleRunner(variables, table, command, _MODULE_TIMEOUT)
        environment = Environment(variables, audit.environment.cwd)
        follower = ScriptFollower(root, environment, table, modules, _read_cpu_flags(settings))
        self._follower, self._arguments = follower, arguments
        self._modulepath = environment.get("MODULEPATH")
        with treat_termination_as_interrupt():
            self._script_steps = follower.follow_job(self.path, arguments)
        self.programs = self._script_steps.programs

    def audit_lines(self, settings: Settings) -> Report:
        report = self._audit_steps(self._script_steps, settings, searches_fixes=True)
        has_errors = any(finding.severity == ERROR for finding in report.findings)
        if report.failures or self.audit.root.sysroot or not has_errors:
            return report
        with treat_termination_as_interrupt():
            return report._replace(findings=self._attach_script_fixes(report, settings))

    def _attach_script_fixes(self, report: Report, settings: Settings) -> list[Finding]:
        from linkaudit.fixes.script_search import ScriptFixSearch, ScriptResult

        root = self.audit.root
        real_path = root.resolve_path(self.path)

        def audit_text(text: str) -> ScriptResult:
            self._follower.edited_scripts = {real_path: text}
            steps = self._follower.follow_job(self.path, self._arguments)
            return ScriptResult(
                steps.programs, self._audit_steps(steps, settings, searches_fixes=False)
            )

        search = ScriptFixSearch(self.audit.create_context(), self._modulepath, audit_text)
        try:
            text = os.fsdecode(root.read_file(real_path))
            return search.attach_fixes(real_path, text, ScriptResult(self.programs, report))
        except Exception:  # the findings stand without edits
            if os.environ.get("LINKAUDIT_TRACEBACK"):
                raise
            return report.findings

    def _audit_steps(
        self, steps: ScriptSteps, settings: Settings, *, searches_fixes: bool
    ) -> Report:
        collector, audit = Collector(), Audit(settings._replace(launch=""), self.audit.root)
        audit.searches_fixes = searches_fixes
        line_audit = _LineAudit(audit, collector)
        line_audit.add_script(self.path, steps, is_job=True)
        line_audit.run_audits()
        if not collector.targets:
            collector.targets[TargetId(self.path)] = not collector.failures
        return line_audit.build_report()._replace(strict=settings.strict)


def audit_named_scripts(audit: Audit, paths: Sequence[str], report: Report) -> Report:
    """`report`, in which `paths` failed as scripts, with the programs that they run instead."""

    def find_python() -> str:
        path = find_default_python(audit.create_context(), audit.environment)
        return path or "/usr/bin/env python3"

    collector = Collector()
    collector.merge(report._replace(failures=[f for f in report.failures if f.path not in paths]))
    table, cpu_flags_line = audit.rulebook.get_table("modules"), _read_cpu_flags(audit.settings)
    follower = ScriptFollower(audit.root, audit.environment, table, None, cpu_flags_line)
    line_audit = _LineAudit(audit, collector)
    for path in paths:
        if follower.has_directives(path):
            line_audit.add_script(path, follower.follow_job(path), is_job=True)
        else:
            line_audit.add_script(path, follower.follow_command(path, find_python), is_job=False)
    line_audit.run_audits()
    merged = line_audit.build_report()
    incomplete_paths = {failure.path for failure in merged.failures} | {
        target.unit.rpartition(":")[0]
        for target, status in merged.get_statuses().items()
        if status != OK
    }
    return merged._replace(
        targets=merged.targets | {TargetId(path): path not in incomplete_paths for path in paths},
        shard=report.shard,
        audit_id=report.audit_id,
        strict=report.strict,
        upgrade=merge_upgrades([report.upgrade, *line_audit.upgrades]),
    )


def _read_cpu_flags(settings: Settings) -> str:
    """This machine's line of /proc/cpuinfo; empty if the audit is for another machine."""
    if settings.sysroot or any(fact.lower().lstrip().startswith("cpu") for fact in settings.assume):
        return ""
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        return next((line.rstrip("\n") for line in file if line.startswith("flags")), "")
    return ""


def _add_module_variables(
    variables: Mapping[str, str], modulepath: Iterable[str]
) -> dict[str, str]:
    """The tool and the tree are those of this machine, unless `variables` name others."""
    has_tool = not variables.keys().isdisjoint(_MODULE_VARIABLES[1:])
    names = _MODULE_VARIABLES[: 1 if has_tool else None]
    result = {name: os.environ[name] for name in names if name in os.environ} | dict(variables)
    directories = [part for path in modulepath for part in os.fspath(path).split(":") if part]
    for directory in directories:
        if not os.path.isdir(directory):
            raise UsageError(f"--modulepath {directory}: not a directory")
    return result | (
        {"MODULEPATH": ":".join(map(os.path.abspath, directories))} if directories else {}
    )


def _get_line_order(skip: Skipped) -> tuple[tuple[str, ...], int]:
    match = re.match(r"line (\d+):", skip.reason)
    return (skip.targets, int(match[1])) if match else ((), 0)


class _Group(NamedTuple):
    launch: str
    container: Container | None
    is_utility: bool


class _LineAudit:
    def __init__(self, audit: Audit, collector: Collector) -> None:
        self._audit, self._collector = audit, collector
        self.upgrades: list[Upgrade | None] = []
        self._groups: dict[_Group, dict[object, Unit]] = {}

    def add_script(self, path: str, script_steps: ScriptSteps, *, is_job: bool) -> None:
        for step in script_steps.steps:
            self._add_step(path, step, is_job=is_job)
        if error := script_steps.error:
            cause = str(error).removeprefix(f"{path}: ").replace(f"{path}:", "line ", 1)
            # An installed wrapper may be valid, and only beyond this interpreter.
            if isinstance(error, ShellSyntaxError | StepLimitError) and not is_job:
                self._collector.targets[TargetId(path, f"{path}:1")] = False
                self._collector.record_skip([path], cause)
            else:
                self._collector.failures.add(Failure(path, cause))

    def _add_step(self, path: str, step: Step, *, is_job: bool) -> None:
        unit = Unit((), self._audit.environment, f"{path}:{step.line}", LINE, path)
        if isinstance(step, Program):
            self._add_program(unit, step, is_job=is_job)
        elif isinstance(step, ModuleFailure):
            error, statement = step.result.error, step.result.statement
            facts = {"modules": step.names, "error": error, "statement": statement}
            units = self._groups.setdefault(_Group("", None, False), {})
            units[unit.name, step.names] = unit._replace(facts=facts)
        elif isinstance(step, CommandFailure):
            self._add_command_failure(unit, step.case, step.fields)
        elif isinstance(step, LauncherUse):
            launcher = self._launchers.by_command[step.path]
            if fields := describe_rejection(launcher, step.options):
                self._add_command_failure(unit, "launcher-option", fields)
        else:
            self._record_skip(unit, step.line, step.reason)

    @lazy
    def _launchers(self) -> Launchers:
        return Launchers(self._audit.create_context())

    def _add_command_failure(self, unit: Unit, case: str, fields: dict[str, str]) -> None:
        units = self._groups.setdefault(_Group("", None, False), {})
        facts = {"case": case, "command_failure": fields}
        units[unit.name, *fields.values()] = unit._replace(facts=facts)

    def _add_program(self, unit: Unit, program: Program, *, is_job: bool) -> None:
        launch = "" if program.is_utility else program.launch.command or self._audit.settings.launch
        try:
            parse_launch(self._audit.settings._replace(launch=launch))
        except UsageError as error:
            self._record_skip(unit, program.line, str(error).removeprefix("--launch "))
            return
        facts = {
            "arguments": program.arguments,
            # A wrapper may itself be started by a launcher.
            "is_direct": not launch and (is_job or program.is_utility),
            "is_single_task": program.launch.is_single_task,
        }
        variables = program.environment.variables
        if program.is_utility:  # one is reported at its first line in each environment
            key: object = unit.source, *map(variables.get, _LOADER_VARIABLES)
        else:
            relevant = (row for row in variables.items() if row[0] not in ARRAY_INDEX_VARIABLES)
            arguments = (
                program.arguments if PYTHON.fullmatch(os.path.basename(program.path)) else ()
            )
            key = unit.name, arguments, program.launch, frozenset(relevant)
        units = self._groups.setdefault(_Group(launch, program.container, program.is_utility), {})
        unit = unit._replace(paths=[program.path], environment=program.environment, facts=facts)
        units.setdefault((program.path, program.environment.cwd, key), unit)

    def _record_skip(self, unit: Unit, line: int, reason: str) -> None:
        self._collector.targets[TargetId(unit.source, unit.name)] = False
        self._collector.record_skip([unit.source], f"line {line}: {reason}")

    def run_audits(self) -> None:
        for (launch, container, is_utility), units in self._groups.items():
            settings = self._audit.settings._replace(launch=launch, shard=(1, 1))
            if is_utility:
                settings = settings._replace(host="", dlopen=(), assume=())
            if container:
                settings = settings._replace(env=container.host_environment.variables)
            audit = Audit(settings, container.root if container else self._audit.root)
            audit.searches_fixes = self._audit.searches_fixes
            report = audit.run([*units.values()])
            self.upgrades += [] if is_utility else [report.upgrade]
            self._collector.merge(self._select_start_errors(report) if is_utility else report)

    def build_report(self) -> Report:
        report = self._collector.build_report()
        module_names = {
            TargetId(unit.paths[0], unit.name): unit.environment.get("LOADEDMODULES")
            for units in self._groups.values()
            for unit in reversed(units.values())
            if unit.paths
        }
        findings = [
            finding._replace(
                details=(*finding.details, ("loaded modules", names.replace(":", " ")))
            )
            if (names := module_names.get(finding.affected[0]))
            else finding
            for finding in report.findings
        ]
        skipped = sorted(report.skipped, key=_get_line_order)
        return report._replace(findings=findings, skipped=skipped, unit_kind=LINE)

    def _select_start_errors(self, report: Report) -> Report:
        """A utility is a target only if it cannot start."""
        rules = self._audit.rulebook.rules
        findings = [
            finding
            for finding in report.findings
            if finding.severity == ERROR and LOADER_TAG in rules[finding.rule].tags
        ]
        targets = {target: True for finding in findings for target in finding.affected}
        return report._replace(findings=findings, targets=targets, skipped=[], failures=[])
