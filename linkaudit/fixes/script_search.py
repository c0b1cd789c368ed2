"""Finding edits of a job script that remove its errors.

An edit is proved by following and auditing the edited text. One that leaves an error which the
original's failure hid is extended with the edits for that error.
"""

import os
import re
from collections.abc import Callable, Iterator

from linkaudit.fixes.script_candidates import ScriptCandidates, get_family
from linkaudit.fixes.script_text import ScriptText
from linkaudit.jobs.steps import Program
from linkaudit.records import NamedTuple
from linkaudit.results.finding import ERROR, INFO, Finding
from linkaudit.results.report import Report
from linkaudit.results.wording import create_literal_variant
from linkaudit.scenarios.context import Context

MAX_AUDIT_COUNT = 24
_MAX_AUDITED_PROGRAM_COUNT = 200  # over all the audits of edited text
_MAX_EXTENSIONS = 2
# These leave the job in another environment, so the fix may change which programs it runs.
_SETUP_RULES = ("module-load-failed", "script-command-fails")


class ScriptResult(NamedTuple):
    programs: list[Program]
    report: Report


class _Attempt(NamedTuple):
    script: ScriptText
    programs: list[Program]
    report: Report


def _get_line_index(finding: Finding) -> int:
    return min(int(unit.rpartition(":")[2]) for unit in finding.units) - 1


def _list_errors(report: Report) -> list[Finding]:
    errors = [finding for finding in report.findings if finding.severity == ERROR and finding.units]
    return sorted(errors, key=lambda finding: (_get_line_index(finding), finding.key))


def _list_gaps(report: Report) -> set[object]:
    reasons = {(skip.rule, re.sub(r"^line \d+: ", "", skip.reason)) for skip in report.skipped}
    return {*reasons, *report.failures}


def _list_module_families(programs: list[Program]) -> set[str]:
    names = ":".join(program.environment.get("LOADEDMODULES") for program in programs)
    return set(map(get_family, filter(None, names.split(":"))))


class ScriptFixSearch:
    def __init__(
        self, context: Context, modulepath: str, audit_text: Callable[[str], ScriptResult]
    ) -> None:
        """`modulepath` is the caller's. `audit_text` audits the script as if it had that text."""
        self._modulepath, self._audit_text = modulepath, audit_text
        self._candidates = ScriptCandidates(context)
        self._attempts: dict[ScriptText, _Attempt] = {}
        self._program_count = 0

    def attach_fixes(self, path: str, text: str, result: ScriptResult) -> list[Finding]:
        """The findings that the edits remove all get the same command."""
        original = ScriptText.parse_text(text)
        current = _Attempt(original, *result)
        for key in [finding.key for finding in _list_errors(result.report)]:
            if finding := next((f for f in current.report.findings if f.key == key), None):
                current = self._fix_finding(current, current, finding, _MAX_EXTENSIONS) or current
        command = current.script.format_command(original, path)
        if current.script == original or not command.isprintable():  # a report would escape it
            return result.report.findings
        fix = f"in {os.path.basename(path)}, {current.script.describe_changes(original)}"
        remaining = {finding.key for finding in current.report.findings}
        return [
            finding
            if finding.key in remaining or finding.severity != ERROR
            else _replace_fix(finding, fix, command)
            for finding in result.report.findings
        ]

    def _fix_finding(
        self, base: _Attempt, current: _Attempt, finding: Finding, depth: int
    ) -> _Attempt | None:
        """Edit `current` until it lacks `finding`, and has no fault that `base` lacks."""
        known = {item.key for item in base.report.findings}
        incomplete = []
        for attempt in self._iter_attempts(current, finding):
            findings = [item for item in attempt.report.findings if item.severity != INFO]
            if any(item.key == finding.key for item in findings) or not (
                finding.rule in _SETUP_RULES or self._keeps_programs(current, attempt)
            ):
                continue
            if errors := [item for item in _list_errors(attempt.report) if item.key not in known]:
                incomplete.append((attempt, errors[0]))
            elif known.issuperset(item.key for item in findings) and (
                _list_gaps(attempt.report) <= _list_gaps(base.report)
            ):
                return attempt
        for attempt, error in incomplete if depth else ():
            extended = self._fix_finding(base, attempt, error, depth - 1)
            if extended and all(item.key != finding.key for item in extended.report.findings):
                return extended
        return None

    def _iter_attempts(self, current: _Attempt, finding: Finding) -> Iterator[_Attempt]:
        index = _get_line_index(finding)
        paths = [program.environment.get("MODULEPATH") for program in current.programs]
        entries = ":".join([*paths, self._modulepath]).split(":")
        modulepath = list(dict.fromkeys(filter(os.path.isabs, entries)))
        # An unresolved line may need any module or directory.
        may_remove = all(skip.rule for skip in current.report.skipped)
        for script in self._candidates.iter_edits(
            current.script, finding, index, modulepath, may_remove=may_remove
        ):
            if script == current.script:
                continue
            if script not in self._attempts:
                self._program_count += len(current.programs)
                if (
                    len(self._attempts) >= MAX_AUDIT_COUNT
                    or self._program_count > _MAX_AUDITED_PROGRAM_COUNT
                ):
                    return
                self._attempts[script] = _Attempt(script, *self._audit_text(script.text))
            yield self._attempts[script]

    def _keeps_programs(self, before: _Attempt, after: _Attempt) -> bool:
        """Whether the same programs run, and an added module has displaced no other."""
        paths = [[program.path for program in item.programs] for item in (before, after)]
        added_lines = set(after.script.lines).difference(before.script.lines)
        # Lmod replaces a loaded module of the same `family` with the added one.
        is_addition = len(after.script.lines) > len(before.script.lines) and any(
            "module load" in line for line in added_lines
        )
        families = [_list_module_families(item.programs) for item in (before, after)]
        return paths[0] == paths[1] and not (is_addition and families[0] - families[1])


def _replace_fix(finding: Finding, fix: str, command: str) -> Finding:
    template = create_literal_variant("", fix, "").fix
    return finding._replace(
        fix=fix,
        fix_commands=(command,),
        variants=frozenset(variant._replace(fix=template) for variant in finding.variants),
        instances=tuple(instance._replace(fix=fix) for instance in finding.instances),
    )
