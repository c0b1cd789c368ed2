"""Reports made from saved JSON documents."""

import os
from collections.abc import Iterable

from linkaudit.checks.base import UnitCheck
from linkaudit.engine.plan import load_check_class
from linkaudit.errors import UsageError
from linkaudit.report.document import read_report
from linkaudit.results import compare
from linkaudit.results.finding import Failure
from linkaudit.results.merge import merge_reports
from linkaudit.results.report import NOTHING_AUDITED, Report
from linkaudit.rulebook.rulebook import Rulebook


def merge_files(paths: Iterable[str]) -> Report:
    """A file that cannot be read is a failure of the result, unless no file can be."""
    sources, failures = [], []
    for path in paths:
        try:
            sources.append((path, read_report(path)))
        except UsageError as error:
            failures.append(Failure(path, str(error).removeprefix(f"{path}: ")))
    if not sources:
        raise UsageError("; ".join(map(": ".join, failures)))
    return merge_reports(sources, failures)


def compare_with_earlier(new: Report, paths: Iterable[str]) -> Report:
    old_paths = list(paths)
    old = merge_files(old_paths)
    if read_failures := [failure for failure in old.failures if failure.path in old_paths]:
        raise UsageError(f"--since {': '.join(read_failures[0])}")
    return compare.compute_changes(new, old, _load_rule_scopes())


def _load_rule_scopes() -> compare.RuleScopes:
    rulebook = Rulebook()
    return compare.RuleScopes(
        {
            rule.id
            for rule in rulebook.rules.values()
            if issubclass(load_check_class(rule), UnitCheck)
        },
        rulebook.get_table("hides_libraries"),
    )


def compare_files(specs: Iterable[str]) -> Report:
    """Each spec is LABEL=FILE, or a file labelled by its stem. A label's files are merged."""
    files: dict[str, list[str]] = {}
    for spec in specs:
        label, equals, path = spec.partition("=")
        if not (label and equals) or os.path.exists(spec):
            label, path = os.path.splitext(os.path.basename(spec))[0], spec
            if label in files:
                raise UsageError(f"{spec}: another file is labelled '{label}'; write LABEL=FILE")
        files.setdefault(label, []).append(path)
    reports = {label: merge_files(paths) for label, paths in files.items()}
    failures = [
        Failure(files[label][0], NOTHING_AUDITED)
        for label, report in reports.items()
        if report.is_empty_audit and not report.failures
    ]
    return compare.compare_reports(
        merge_reports(list(reports.items()), failures), reports, _load_rule_scopes()
    )
