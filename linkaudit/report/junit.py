"""JUnit XML: a suite for each module or package, and a case for each target."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from linkaudit.report.text import describe_lost_modules, format_finding, list_settings_files
from linkaudit.results.finding import INFO, Finding, TargetId
from linkaudit.results.report import NOTHING_AUDITED, Report
from linkaudit.text import escape_unprintable

_TOTALS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render_report(report: Report) -> str:
    """A case fails exactly when it makes the exit status 1, and is an error when it makes it 2."""
    findings: dict[TargetId, list[tuple[Finding, str]]] = {}
    for finding in report.current_findings:
        if finding.severity != INFO:
            # The details were rendered for the first target, and may be long.
            texts = [format_finding(report, finding)]
            brief = escape_unprintable(f"{finding.severity}[{finding.rule}]: {finding.message}")
            texts += [f"{brief}\n  fix  {escape_unprintable(finding.fix)}"] * (
                len(finding.affected) - 1
            )
            for target, text in zip(finding.affected, texts, strict=True):
                findings.setdefault(target, []).append((finding, text))
    failures: dict[str, list[str]] = {}
    for path, cause in report.failures:
        failures.setdefault(path, []).append(escape_unprintable(cause))
    skipped: dict[str, list[str]] = {}
    for reason, rule, paths in report.skipped:
        for path in paths:
            skipped.setdefault(path, []).append(
                escape_unprintable(f"{rule}: {reason}" if rule else reason)
            )
    if report.is_empty_audit and not failures:
        failures["linkaudit"] = [NOTHING_AUDITED]
    failed_paths = failures.keys() - {target.path for target in report.targets}
    targets = report.targets | {TargetId(path): False for path in sorted(failed_paths)}

    lost_modules = describe_lost_modules(report)

    root = Element("testsuites", name="linkaudit")
    suites: dict[str, Element] = {}
    for target, checked in targets.items():
        unit = escape_unprintable(target.unit) or "linkaudit"
        if unit not in suites:
            suites[unit] = SubElement(root, "testsuite", name=unit)
            _add_properties(suites[unit], report)
        case = SubElement(
            suites[unit], "testcase", classname=unit, name=escape_unprintable(target.path)
        )
        target_findings, reasons = findings.get(target, []), skipped.get(target.path, [])
        failing = [
            pair for pair in target_findings if pair[0].severity in report.failing_severities
        ]
        if target.path in failures:
            SubElement(case, "error", message="; ".join(failures[target.path]))
        elif failing:
            first = failing[0][0]
            failure = SubElement(
                case,
                "failure",
                type=escape_unprintable(first.rule),
                message=escape_unprintable(first.message),
            )
            failure.text = "\n\n".join(text for _, text in failing)
        elif target in lost_modules:
            message = escape_unprintable(lost_modules[target])
            SubElement(case, "failure", type="lost", message=message)
        elif target.path in report.partly_checked or not checked:
            SubElement(case, "skipped", message="; ".join(reasons) or "not checked in full")
        has_failure = case.find("failure") is not None
        notes = [
            text
            for f, text in target_findings
            if not (has_failure and f.severity in report.failing_severities)
        ]
        if case.find("skipped") is None:
            notes += [f"skipped {reason}" for reason in reasons]
        if notes:
            SubElement(case, "system-out").text = "\n\n".join(notes)
    for element in (root, *suites.values()):
        counts = Counter(child.tag for child in element.iter())
        element.set("tests", str(counts["testcase"]))
        element.attrib.update({total: str(counts[tag]) for tag, total in _TOTALS.items()})
    indent(root)
    # Character references keep it right whatever encoding standard output has.
    body = tostring(root, "unicode").encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _add_properties(suite: Element, report: Report) -> None:
    if files := list_settings_files(report):
        properties = SubElement(suite, "properties")
        for kind, path in files:
            SubElement(properties, "property", name=kind, value=escape_unprintable(path))
