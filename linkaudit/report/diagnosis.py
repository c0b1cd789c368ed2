"""What `explain` says about a log."""

import re
from collections.abc import Iterator
from typing import Any

from linkaudit.report.text import format_finding, format_settings_files, format_table
from linkaudit.results.diagnosis import (
    CONSEQUENCE,
    LINK,
    MAYBE,
    NOT_CHECKED,
    NOT_LINK,
    PRESENT,
    RULED_OUT,
    Diagnosis,
    RecognisedMessage,
)
from linkaudit.results.finding import ERROR, Finding
from linkaudit.text import escape_unprintable, format_count, format_truncated_list

_HEADINGS = {
    LINK: "link fault",
    MAYBE: "may be a link fault",
    NOT_LINK: "not a link fault",
    CONSEQUENCE: "not a link fault, but a consequence",
}
_LINK_FAULT = {LINK: True, MAYBE: None, NOT_LINK: False, CONSEQUENCE: False}
_NOT_RECOGNISED = "not recognised: the text holds no message that linkaudit knows"


def format_diagnosis(diagnosis: Diagnosis) -> str:
    messages, report = diagnosis
    lines = [] if messages else [_NOT_RECOGNISED, ""]
    for message in messages:
        heading = f"{_HEADINGS[message.kind]}: {escape_unprintable(message.text)}"
        lines += [heading, *format_table(_iter_rows(message, audited=report is not None)), ""]
    if report is None:
        if any(message.causes for message in messages):
            lines.append("Add --target PROGRAM to see which of these causes it has.")
        elif not messages:
            lines.append("Some link faults print nothing. `linkaudit PROGRAM` looks for them all.")
        return "\n".join(lines).rstrip() + "\n"
    causes = [cause for message in messages for cause in message.causes]
    confirming_findings = _deduplicate_findings(
        [f for cause in causes if cause.status == PRESENT for f in cause.findings]
    )
    errors = [finding for finding in report.findings if finding.severity == ERROR]
    other_errors = _deduplicate_findings([*confirming_findings, *errors])[
        len(confirming_findings) :
    ]
    for title, findings in (("", confirming_findings), ("The audit also finds:", other_errors)):
        lines += [title, ""] if title and findings else []
        lines += [f"{format_finding(report, finding)}\n" for finding in findings]
    for reason, rule, paths in report.skipped:
        lines.append(
            escape_unprintable(
                f"skipped{f'[{rule}]' if rule else ''}: {reason} ({format_truncated_list(paths)})"
            )
        )
    lines += format_settings_files(report)
    if not (confirming_findings or other_errors or report.failures or report.is_empty_audit):
        lines.append(
            "The audit finds no error in this environment. If the job ran in another, give that "
            "one with --env-file or --sysroot; name its plugins with --dlopen."
        )
    return "\n".join(lines).rstrip() + "\n"


def _deduplicate_findings(findings: list[Finding]) -> list[Finding]:
    return list({(finding.rule, finding.cause): finding for finding in findings}.values())


def _iter_rows(message: RecognisedMessage, *, audited: bool) -> Iterator[tuple[str, str]]:
    count_text = "at least " * message.is_count_capped + format_count(
        message.occurrence_count, "time"
    )
    yield "seen", f"{count_text}, first on line {message.line}"
    if len(message.subjects) > 1:
        yield "about", format_truncated_list(message.subjects)
    if message.meaning:
        yield "meaning", message.meaning
    is_fault = _LINK_FAULT[message.kind] is not False
    # A confirmed cause prints its own fix, which names the files.
    is_confirmed = any(cause.status == PRESENT for cause in message.causes)
    if message.fix and not is_confirmed:
        yield "usual fix", message.fix
    if not is_fault:
        yield from (("look at", hint) for hint in message.look)
    # Beside a confirmed cause, those without a finding are only named.
    brief_statuses = (NOT_CHECKED, RULED_OUT) if is_confirmed else ()
    for cause in (cause for cause in message.causes if cause.status not in brief_statuses):
        unaudited = "possible cause" if is_fault else "also check"
        label = cause.status.replace("-", " ") if audited else unaudited
        yield label, f"{cause.rule}: {cause.why}"
        if cause.reason:
            yield "  since", cause.reason
        # The command would stop at the same unresolved line of the script.
        if cause.status not in (PRESENT, RULED_OUT) and not re.match(r"line \d+: ", cause.reason):
            yield "  confirm with", cause.command
    for status in brief_statuses:
        if rule_ids := [cause.rule for cause in message.causes if cause.status == status]:
            yield status.replace("-", " "), ", ".join(rule_ids)
    if is_fault and not is_confirmed:
        yield from (("or else", hint) for hint in message.look)


def serialize_diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    from linkaudit.report.document import serialize_report

    messages, report = diagnosis

    def serialize_findings(findings: tuple[Finding, ...]) -> Any:
        return serialize_report(report._replace(findings=[*findings]))["findings"] if report else []

    entries = [
        {
            "id": message.id,
            "text": message.text,
            "line": message.line,
            "count": message.occurrence_count,
            "subjects": message.subjects,
            "kind": message.kind,
            "link_fault": _LINK_FAULT[message.kind],
            "meaning": message.meaning,
            "causes": [
                cause._asdict() | {"findings": serialize_findings(cause.findings)}
                for cause in message.causes
            ],
            "look": message.look,
            "fix": message.fix,
        }
        for message in messages
    ]
    return {"recognised": bool(messages), "messages": entries} | (
        serialize_report(report) if report else {}
    )
