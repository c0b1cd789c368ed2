"""SARIF 2.1.0, for code-scanning services and editors."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from linkaudit import __version__
from linkaudit.report.text import format_finding, list_settings_files
from linkaudit.results.finding import ERROR, INFO, SEVERITIES, WARNING, Finding, TargetId
from linkaudit.results.report import NOTHING_AUDITED, Report
from linkaudit.rulebook.rule import Rule
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.text import escape_unprintable

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {ERROR: "error", WARNING: "warning", INFO: "note"}
_ROOT = "SRCROOT"
# GitHub code scanning rejects the whole file if it exceeds one of these limits.
MAX_RESULTS = 25_000
MAX_LOCATIONS = 1_000  # of one result
MAX_TAGS = 20  # of one rule

_NewTargets = Mapping[tuple[str, str, str], set[TargetId]]  # by `Finding.key`


def render_report(report: Report) -> str:
    """One result for each finding and target, since services show a result at one location only."""
    base, rules = os.getcwd().rstrip("/") + "/", Rulebook().rules
    ids = sorted({*report.rules, *(finding.rule for finding in report.findings)})
    new = {f.key: set(f.affected) for f in report.current_findings} if report.changes else None
    included, omitted = _limit_results(report.findings, new or {})
    results = [
        result | {"ruleIndex": ids.index(finding.rule)}
        for finding, targets in zip(report.findings, included, strict=True)
        for result in _build_results(report, finding, targets, base, new)
    ]
    notes = [("error", f"{path}: {cause}", [path]) for path, cause in report.failures]
    if report.is_empty_audit and not notes:
        notes.append(("error", NOTHING_AUDITED, []))
    if omitted:
        counts = ", ".join(f"{count} {label}" for label, count in omitted.items())
        limit = f"results over GitHub's limit of {MAX_RESULTS} are omitted"
        notes.append(("warning", f"{limit}: {counts}; the JSON report has all of them", []))
    notes += [
        ("warning", f"skipped{f' {rule}' if rule else ''}: {reason}", list(paths))
        for reason, rule, paths in report.skipped
    ]
    notes += [
        ("note", f"unused waiver on line {line}: {text}", [file])
        for file, line, text in report.unused_waivers
    ]
    notes += [("note", f"{kind}: {path}", [path]) for kind, path in list_settings_files(report)]
    driver = {
        "name": "linkaudit",
        "version": __version__,
        "rules": [_build_rule(rules[name]) if name in rules else {"id": name} for name in ids],
    }
    invocation = {
        "executionSuccessful": not (report.failures or report.is_empty_audit),
        "toolExecutionNotifications": [
            {
                "level": level,
                "message": _build_message(escape_unprintable(text)),
                "locations": [_build_location(path, base) for path in paths],
            }
            for level, text, paths in notes
        ],
    }
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_ROOT: {"uri": f"file://{_encode_uri(base)}"}},
        "invocations": [invocation],
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + "\n"


def _limit_results(
    findings: list[Finding], new: _NewTargets
) -> tuple[list[list[TargetId]], Counter[str]]:
    """The targets to include for each finding, and the omitted count by severity and rule.

    Results are ranked by severity, then new before unchanged. Within a rank, every finding gets
    its first target before any gets its second.
    """
    ranked = []
    for finding_index, finding in enumerate(findings):
        new_targets = new.get(finding.key, ())
        severity_rank = SEVERITIES.index(finding.severity)
        ordered = sorted(finding.affected, key=lambda target: target not in new_targets)
        ranked += [
            (severity_rank, target not in new_targets, target_index, finding_index, target)
            for target_index, target in enumerate(ordered)
        ]
    ranked.sort()
    included: list[list[TargetId]] = [[] for _ in findings]
    for *_, finding_index, target in ranked[:MAX_RESULTS]:
        included[finding_index].append(target)
    omitted = (findings[entry[3]] for entry in ranked[MAX_RESULTS:])
    labels = (f"{finding.severity}[{finding.rule}]" for finding in omitted)
    return [*map(sorted, included)], Counter(labels)


def _build_rule(rule: Rule) -> dict[str, Any]:
    explanation = rule.explanation.strip() or rule.summary
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(explanation.partition("\n\n")[0].split())},
        "help": {"text": explanation, "markdown": explanation},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        "properties": {"tags": sorted(set(rule.tags))[:MAX_TAGS]},
    }


def _build_results(
    report: Report, finding: Finding, targets: list[TargetId], base: str, new: _NewTargets | None
) -> list[dict[str, Any]]:
    message = _build_message(format_finding(report, finding))
    brief = _build_message(escape_unprintable(f"{finding.message}; fix: {finding.fix}"))
    results: list[dict[str, Any]] = []
    for target in targets:
        identity = "\0".join((finding.rule, finding.cause, *target)).replace(base, "")
        result: dict[str, Any] = {
            "ruleId": finding.rule,
            "level": _LEVELS[finding.severity],
            "message": brief,
            "locations": [_build_location(target.path, base)],
            "partialFingerprints": {"cause/v1": sha256(ascii(identity).encode()).hexdigest()[:32]},
            "properties": {report.unit_kind or "unit": target.unit} if target.unit else {},
        }
        if (
            target == finding.affected[0]
        ):  # the details were rendered for the first target, and may be long
            result["message"] = message
            result["relatedLocations"] = [
                _build_location(path, base) for path in finding.objects[: MAX_LOCATIONS - 1]
            ]
            result["properties"]["symbols"] = [*map(escape_unprintable, finding.symbols)]
        if finding.fix_commands:
            result["properties"]["fix_commands"] = [*map(escape_unprintable, finding.fix_commands)]
        if new is not None:
            result["baselineState"] = "new" if target in new.get(finding.key, ()) else "unchanged"
        results.append(result)
    return results


def _build_message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[a](b)` is a link and `{0}` a placeholder."""
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _encode_uri(path: str) -> str:
    return quote(os.fsencode(path))


def _build_location(path: str, base: str) -> dict[str, Any]:
    if path.startswith("/") and not path.startswith(base):
        artifact = {"uri": f"file://{_encode_uri(path)}"}
    else:
        artifact = {"uri": _encode_uri(path.removeprefix(base)), "uriBaseId": _ROOT}
    return {"physicalLocation": {"artifactLocation": artifact}}
