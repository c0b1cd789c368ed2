"""A report for a terminal or a build log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from linkaudit.results.finding import ERROR, INFO, WARNING, Finding, Skipped, TargetId
from linkaudit.results.report import LINE, OK, STATUSES, Report
from linkaudit.results.sections import Changes, Comparison
from linkaudit.results.waiver_lines import IGNORE_FILE, suggest_waiver
from linkaudit.text import escape_unprintable, format_count, format_truncated_list

_COLOURS = {ERROR: "1;31", WARNING: "1;33", INFO: "1;36", "fixed": "1;32", "lost": "1;31"}
_LABEL_WIDTH = 19
_MAX_DETAILS = 12
_MAX_TARGETS = 3
_MAX_REASONS = 3
_MAX_ALIGNED_WIDTH = 60


def render_report(report: Report, verbosity: int = 0, *, colour: bool = False) -> str:
    """Verbosity -1 gives a line for each finding, 1 adds `info`, and 2 shortens no list."""
    lines: list[str] = []
    for finding in report.current_findings:
        if _is_shown(finding, verbosity):
            lines.append(_format_heading(finding.severity, finding.rule, finding.message, colour))
            if verbosity >= 0:
                lines += [*format_table(_iter_rows(report, finding, verbosity)), ""]
    lines += [
        _format_heading("lost", "", message, colour)
        for message in describe_lost_modules(report).values()
    ]
    if verbosity >= 0:
        lines += _format_skipped(report, verbosity, colour)
        lines += _format_waivers(report, verbosity, colour)
    shown_count = sum(_is_shown(finding, verbosity) for finding in report.findings)
    if report.changes:
        lines += _format_changes(report.changes, verbosity, shown_count, colour)
    if report.comparison:
        lines += _format_comparison(report.comparison, verbosity, shown_count, colour)
    if report.upgrade:
        from linkaudit.report import upgrade

        lines += upgrade.format_plan(report.upgrade, report.targets, verbosity)
    lines += format_settings_files(report, colour=colour)
    lines += _format_recap(report, verbosity)
    return "\n".join(lines) + "\n"


def describe_lost_modules(report: Report) -> dict[TargetId, str]:
    if not (report.changes and report.changes.lost):
        return {}
    reasons = {
        path: reason for reason, rule, paths in report.changes.skipped if not rule for path in paths
    }
    return {
        target: f"{target.unit} had working files, and now {reasons[target.path]}; "
        f"restore them, or remove {target.path}"
        for target in report.changes.lost
    }


def list_shown_skips(report: Report) -> Sequence[Skipped]:
    """Since an older report, only the new skips that are not shown as lost modules."""
    if not report.changes:
        return report.skipped
    lost_paths = {target.path for target in report.changes.lost}
    return [
        skip._replace(targets=paths)
        for skip in report.changes.skipped
        if (paths := tuple([path for path in skip.targets if path not in lost_paths]))
    ]


def list_settings_files(report: Report) -> list[tuple[str, str]]:
    """The kind and path of each configuration and ignore file in effect."""
    return [
        *(("configuration", path) for path in report.config_files),
        *(("ignore file", path) for path in report.ignore_files),
    ]


def format_settings_files(report: Report, *, colour: bool = False) -> list[str]:
    return [_format_heading(kind, "", path, colour) for kind, path in list_settings_files(report)]


def format_finding(report: Report, finding: Finding) -> str:
    """One finding, for embedding in other formats."""
    heading = _format_heading(finding.severity, finding.rule, finding.message, False)
    return "\n".join([heading, *format_table(_iter_rows(report, finding, 0))])


def format_table(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Indented labels with their texts in a second column."""
    for label, text in rows:
        if len(label) > 2 * _LABEL_WIDTH:
            yield f"  {escape_unprintable(label)}"
            yield f"  {'':{_LABEL_WIDTH}}  {escape_unprintable(text)}"
        else:
            yield f"  {escape_unprintable(label):{_LABEL_WIDTH}}  {escape_unprintable(text)}"


def _is_shown(finding: Finding, verbosity: int) -> bool:
    return finding.severity != INFO or verbosity > 0


def _format_heading(severity: str, rule: str, message: str, colour: bool) -> str:
    tag = f"{severity}[{escape_unprintable(rule)}]" if rule else severity
    return (
        f"\x1b[{_COLOURS.get(severity, '2')}m{tag}\x1b[0m" if colour else tag
    ) + f": {escape_unprintable(message)}"


def _iter_rows(report: Report, finding: Finding, verbosity: int) -> Iterator[tuple[str, str]]:
    shown = finding.details if verbosity > 1 else finding.details[:_MAX_DETAILS]
    yield from shown
    if len(shown) < len(finding.details):
        yield "...", f"{format_count(len(finding.details) - len(shown), 'more line')} under -vv"
    if len(finding.chain) > 1:
        yield "loaded through", " -> ".join(path.rpartition("/")[2] for path in finding.chain)
    if len(report.targets) > 1:
        yield format_count(len(finding.targets), "target"), _format_list(finding.targets, verbosity)
    if finding.units:
        yield (
            format_count(len(finding.units), report.unit_kind),
            _format_list(finding.units, verbosity),
        )
    if finding.run_time:
        yield "at run time", finding.run_time
    yield "fix", finding.fix
    for index, command in enumerate(finding.fix_commands):
        yield "" if index else "proved commands", command
    yield "or waive", f"in {IGNORE_FILE}: {suggest_waiver(finding)}"


def _format_list(items: list[str], verbosity: int) -> str:
    return format_truncated_list(items, len(items) if verbosity > 1 else _MAX_TARGETS)


def _format_skipped(report: Report, verbosity: int, colour: bool) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for reason, rule, targets in report.skipped if verbosity > 0 else list_shown_skips(report):
        if rule:
            if len(report.targets) > 1:
                reason = f"{reason} ({_format_list(list(targets), verbosity)})"
            by_reason.setdefault(reason, []).append(rule)
        else:
            yield _format_heading(
                "skipped", "", f"{_format_list(list(targets), verbosity)}: {reason}", colour
            )
    by_rules: dict[str, list[str]] = {}
    for reason, rules in by_reason.items():
        by_rules.setdefault(", ".join(rules), []).append(reason)
    for names, reasons in by_rules.items():
        if len(reasons) > _MAX_REASONS and verbosity == 0:
            reasons[1:] = [f"{len(reasons) - 1} more reasons under -v"]
        yield from (_format_heading("skipped", names, reason, colour) for reason in reasons)


def _format_waivers(report: Report, verbosity: int, colour: bool) -> Iterator[str]:
    unused = report.unused_waivers
    shown = unused if verbosity > 1 else unused[:_MAX_DETAILS]
    for file, line, text in shown:
        yield _format_heading("unused waiver", "", f"{file}:{line}: {text}", colour)
    if len(shown) < len(unused):
        yield _format_heading(
            "unused waiver", "", f"{len(unused) - len(shown)} more under -vv", colour
        )
    for rule, cause, paths in report.waived if verbosity > 0 else ():
        yield _format_heading(
            "waived", rule, f"{cause} ({_format_list(list(paths), verbosity)})", colour
        )
    if report.waived and verbosity == 0:
        yield _format_heading(
            "waived", "", f"{format_count(len(report.waived), 'finding')}; see -v", colour
        )


def _format_changes(
    changes: Changes, verbosity: int, shown_count: int, colour: bool
) -> Iterator[str]:
    """Counts cover the severities that are shown, here and in a comparison."""
    groups = {
        label: [finding for finding in getattr(changes, label) if _is_shown(finding, verbosity)]
        for label in ("appeared", "fixed", "unconfirmed")
    }
    for label in ("fixed", "unconfirmed"):
        for finding in groups[label]:
            names = (
                f"{_format_list(list(finding.symbols), verbosity)} in " if finding.symbols else ""
            )
            location = f"{names}{_format_list(finding.targets, verbosity)}"
            yield _format_heading(label, finding.rule, f"{finding.message} ({location})", colour)
    counts = "  ".join(f"{label}={len(group)}" for label, group in groups.items())
    if changes.absent:
        names_text = _format_list(list(changes.absent), verbosity)
        yield _format_heading("absent", "", f"{names_text}: only in the older report", colour)
    lost_count = f"  lost={len(changes.lost)}" if changes.lost else ""
    yield f"SINCE  {counts}  unchanged={shown_count - len(groups['appeared'])}{lost_count}"


def _format_comparison(
    comparison: Comparison, verbosity: int, shown_count: int, colour: bool
) -> Iterator[str]:
    difference_count = 0
    for present, absent, not_audited in comparison.differences:
        first = next(iter(present.values()))
        if not _is_shown(first, verbosity):
            continue
        difference_count += 1
        yield _format_heading("differs", first.rule, first.message, colour)
        rows = [
            (
                label,
                f"{finding.severity} in {_format_list(finding.targets, verbosity)}"
                + (
                    f" ({_format_list(list(finding.symbols), verbosity)})"
                    if finding.symbols
                    else ""
                ),
            )
            for label, finding in present.items()
        ]
        rows += [(label, "does not have it") for label in absent]
        rows += [(label, "not audited there") for label in not_audited]
        yield from (*format_table(rows), "")
    yield f"COMPARED  differ={difference_count}  common={shown_count - difference_count}"
    width = max(map(len, comparison.recaps))
    for label, counts in comparison.recaps.items():
        yield _format_counts(escape_unprintable(label), width, counts)


def _format_counts(label: str, width: int, counts: Mapping[str, int]) -> str:
    return f"{label:{width}}  " + "  ".join(f"{status}={counts[status]}" for status in STATUSES)


def _find_changed_units(report: Report, changes: Changes) -> set[str]:
    findings = (*changes.appeared, *changes.fixed, *changes.unconfirmed)
    skipped_paths = {path for skip in changes.skipped for path in skip.targets}
    return {unit for f in findings if f.severity != INFO for unit in f.units} | {
        target.unit for target in report.targets if target.path in skipped_paths
    }


def _format_recap(report: Report, verbosity: int) -> Iterator[str]:
    by_unit: dict[str, Counter[str]] = {}
    for target, status in report.get_statuses().items():
        by_unit.setdefault(target.unit, Counter())[status] += 1
    shown_units = (
        _find_changed_units(report, report.changes)
        if report.changes and verbosity <= 0
        else by_unit.keys()
    )
    units_not_ok = {
        escape_unprintable(unit): counts
        for unit, counts in by_unit.items()
        if unit and unit in shown_units and set(counts) != {OK} and report.unit_kind != LINE
    }
    width = max(
        len(label) for label in ("RECAP", *units_not_ok) if len(label) <= _MAX_ALIGNED_WIDTH
    )
    for label, counts in (
        *sorted(units_not_ok.items()),
        ("RECAP", sum(by_unit.values(), Counter())),
    ):
        yield _format_counts(label, width, counts)
