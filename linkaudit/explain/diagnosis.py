"""Which causes of a log's messages an audit of the program confirms, and which it rules out."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO

from linkaudit.checks.base import UnitCheck
from linkaudit.engine.plan import load_check_class
from linkaudit.explain.job_audit import JobAudit
from linkaudit.explain.messages import Cause, Message, load_messages
from linkaudit.explain.scan import MAX_COUNT, Scanner
from linkaudit.results.diagnosis import (
    CONSEQUENCE,
    POSSIBLE,
    PRESENT,
    RULED_OUT,
    STATUSES,
    Diagnosis,
    RecognisedMessage,
    Verdict,
)
from linkaudit.results.finding import INFO, Finding
from linkaudit.results.report import LINE, Report
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings
from linkaudit.text import format_truncated_list, quote_shell_word

if TYPE_CHECKING:
    from linkaudit.explain.script_audit import ScriptAudit

_NEARBY_LINE_COUNT = 40
_DEFAULT_LAUNCH = "only the site's default launch was checked; give the job's own with --launch"


def diagnose_log(
    log: BinaryIO, target: str | None = None, script: str | None = None, **options: Any
) -> Diagnosis:
    """`options` are the fields of `Settings`, for the audit of `target` or of the job `script`."""
    rulebook = Rulebook(Settings.parse_options(options).rules_dirs)
    messages = load_messages(rulebook)
    scanner = Scanner({phrase: message for message in messages for phrase in message.phrases})
    scanner.scan_log(log)
    matched_messages = _select_messages(messages, scanner)
    job_audit: JobAudit | ScriptAudit | None = None
    rule_ids = [rule_id for message in matched_messages for rule_id in message.causes]
    if script is not None:
        from linkaudit.explain import script_audit

        job_audit = script_audit.ScriptAudit(script, rule_ids, rulebook, options)
    elif target is not None:
        named_files = [
            path for occurrence in scanner.occurrences.values() for path in occurrence.files
        ]
        job_audit = JobAudit(target, named_files, rule_ids, rulebook, options)
    results = [
        _diagnose_message(message, scanner, job_audit, rulebook) for message in matched_messages
    ]
    results.sort(key=lambda result: result.line)
    return Diagnosis(results, job_audit.reports[()] if job_audit else None)


def _select_messages(messages: list[Message], scanner: Scanner) -> list[Message]:
    """The messages that occur, except the generic ones whose cause a nearby message gives."""
    occurrences = scanner.occurrences
    matched = [
        (message, [occurrences[p].line for p in message.phrases if p in occurrences])
        for message in messages
    ]
    cause_lines = [
        line
        for message, lines in matched
        if not (message.is_generic or message.is_secondary or message.kind == CONSEQUENCE)
        for line in lines
    ]
    return [
        message
        for message, lines in matched
        if any(
            not message.is_generic
            or all(abs(line - cause_line) > _NEARBY_LINE_COUNT for cause_line in cause_lines)
            for line in lines
        )
    ]


def _diagnose_message(
    message: Message, scanner: Scanner, job_audit: JobAudit | ScriptAudit | None, rulebook: Rulebook
) -> RecognisedMessage:
    occurrences = list(filter(None, map(scanner.occurrences.get, message.phrases)))
    first = min(occurrences, key=lambda occurrence: occurrence.line)
    occurrence_count = max(
        occurrence.count for occurrence in occurrences
    )  # a line may match several phrases
    subjects = list(
        dict.fromkeys(name for occurrence in occurrences for name in occurrence.subjects)
    )
    verdicts = []
    is_script = job_audit is not None and not isinstance(job_audit, JobAudit)
    is_default_launch = isinstance(job_audit, JobAudit) and not job_audit.launch
    for cause in message.causes.values():
        for_units = issubclass(load_check_class(cause.rule), UnitCheck)
        for_units &= not (is_script and LINE in cause.rule.when)
        command = _format_command(cause, job_audit, for_units=for_units)
        verdict = Verdict(cause.rule.id, cause.why, command)
        if job_audit and for_units:
            verdict = verdict._replace(reason="it concerns a module or package, not a program")
        elif job_audit:
            report = job_audit.reports[cause.assume]
            gaps = chain(
                _list_rule_gaps(cause.rule.id, report, rulebook),
                job_audit.list_coverage_gaps(message, occurrences),
                [cause.inconclusive] if cause.inconclusive else [],
                [_DEFAULT_LAUNCH] if "--launch" in cause.options and is_default_launch else [],
            )
            verdict = _evaluate_cause(verdict, cause, subjects, report, rulebook, gaps)
        verdicts.append(verdict)
    return RecognisedMessage(
        message.id,
        message.kind,
        message.meaning,
        first.text,
        first.line,
        min(occurrence_count, MAX_COUNT),
        occurrence_count >= MAX_COUNT,
        subjects,
        sorted(verdicts, key=lambda verdict: STATUSES.index(verdict.status)),
        message.look,
        message.fix,
    )


def _format_command(
    cause: Cause, job_audit: JobAudit | ScriptAudit | None, *, for_units: bool
) -> str:
    rule = cause.rule
    if for_units:
        return f"linkaudit {'spack' if 'spack' in rule.tags else 'modules'} -t {rule.id}"
    words = ["linkaudit", "-v" * (rule.severity == INFO), "-t", rule.id, cause.options]
    words += [f"--assume {quote_shell_word(fact)}" for fact in cause.assume]
    if job_audit is None:
        words.append("PROGRAM")
    elif not isinstance(job_audit, JobAudit):  # each line of a script has its own launch
        words = [words[0], "job", *words[1:4], *words[5:], _quote_path(job_audit.script)]
    else:
        words += ["--host", _quote_path(job_audit.host)] if job_audit.host else []
        words += map(_quote_path, job_audit.paths)
    return " ".join(filter(None, words))


def _quote_path(path: str) -> str:
    """A shell word that no command parses as an option."""
    return quote_shell_word(f"./{path}" if path.startswith("-") else path)


def _evaluate_cause(
    verdict: Verdict,
    cause: Cause,
    subjects: list[str],
    report: Report,
    rulebook: Rulebook,
    gaps: Iterator[str],
) -> Verdict:
    """`gaps` are the reasons why the audit cannot rule the cause out."""
    findings = [
        finding
        for finding in report.findings
        if finding.rule == verdict.rule
        and (not cause.symbols or not set(cause.symbols).isdisjoint(finding.symbols))
    ]
    clearing_findings = [f for f in findings if f.cause.partition(" ")[0] in cause.cleared_by]
    findings = [finding for finding in findings if finding not in clearing_findings]
    if subjects and cause.named:
        superseding = [
            f for f in report.findings if verdict.rule in rulebook.rules[f.rule].supersedes
        ]
        confirming_findings = [
            finding for finding in (*findings, *superseding) if _mentions_subject(finding, subjects)
        ]
    else:
        confirming_findings = [finding for finding in findings if finding.severity != INFO]
    if report.unit_kind == LINE and cause.rule.severity == INFO:
        # Such a rule describes a fault in another environment, and the script's own is known.
        confirming_findings = [f for f in confirming_findings if f.severity != INFO]
    if not findings and not confirming_findings and (gap := next(gaps, "")):
        return verdict._replace(reason=gap)
    for status, evidence in (
        (PRESENT, confirming_findings),
        (POSSIBLE, findings),
        (RULED_OUT, clearing_findings),
    ):
        if evidence:
            reason = (
                ""
                if confirming_findings
                else format_truncated_list((finding.message for finding in evidence), 1)
            )
            return verdict._replace(status=status, reason=reason, findings=tuple(evidence))
    return verdict._replace(status=RULED_OUT)


def _mentions_subject(finding: Finding, subjects: list[str]) -> bool:
    """Line wrapping in the log may truncate a subject, so it is matched as a prefix."""
    parts = (finding.message, *finding.symbols, *finding.objects, *map(" ".join, finding.details))
    pattern = "|".join(re.escape(os.path.basename(name) or name) for name in subjects)
    return bool(re.search(rf"(?i)(?<!\w)(?:{pattern})", " ".join(parts)))


def _list_rule_gaps(rule_id: str, report: Report, rulebook: Rulebook) -> Iterator[str]:
    """Why the rule did not run to completion."""
    yield from (failure.cause for failure in report.failures)
    for skip in report.skipped:
        if skip.rule in (rule_id, "") or rule_id in rulebook.rules[skip.rule].supersedes:
            yield skip.reason
    if rule_id not in report.rules:
        yield "the rule is turned off"
    for finding in report.findings:
        if rule_id in rulebook.rules[finding.rule].supersedes:
            yield f"{finding.rule} is reported instead"
        elif finding.rule in rulebook.get_table("hides_libraries"):
            yield f"not all libraries could be examined: {finding.message}"
    for target, checked in report.targets.items():
        if not checked:
            yield f"{target.path} could not be checked"
