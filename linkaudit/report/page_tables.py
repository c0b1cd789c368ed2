"""The tabs of the HTML page that are plain tables. No list in them is truncated."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from linkaudit.records import NamedTuple
from linkaudit.report.text import describe_lost_modules, list_settings_files, list_shown_skips
from linkaudit.report.upgrade import describe_inherited_verdicts, format_title
from linkaudit.results.finding import ERROR
from linkaudit.results.report import Report
from linkaudit.results.upgrade import Plan, get_target_name, plan

# A text, or a list of texts and of indexes into the page's targets.
type Cell = str | list[str | int]
type Row = tuple[Cell, ...]


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[Row]  # the first cell is shown as a badge
    subject_column: int = 0  # if not 0, a target's view repeats the rows that list it there


class TableBuilder:
    def __init__(self, report: Report, path_indexes: Mapping[str, int]) -> None:
        self._report, self._path_indexes = report, path_indexes

    def _create_cell(self, names: Iterable[str]) -> Cell:
        return [self._path_indexes.get(name, name) for name in names]

    def build_plan(self) -> dict[str, Any] | None:
        """None also for a plain audit against an image, in which nothing breaks."""
        upgrade, targets = self._report.upgrade, self._report.targets
        if not upgrade or not (
            upgrade.breaks
            or any(target.unit for target in targets)
            or not upgrade.to[0].startswith("sysroot=")
        ):
            return None
        steps, cured, safe, broken, unchecked = upgrade_plan = plan(upgrade, targets)
        causes = self._collect_own_causes(upgrade_plan)
        for name, cause in describe_inherited_verdicts(upgrade, upgrade_plan).items():
            causes[name] = [cause]
        create_cell, launcher_only = self._create_cell, upgrade.launcher_only
        rows: list[Row] = [
            (
                f"rebuild {number}",
                create_cell([name]),
                create_cell(after),
                [f"{reason.file}: {reason.message}" for reason in reasons],
            )
            for number, (name, after, reasons) in enumerate(steps, 1)
        ]
        for name, cures in cured.items():
            note = "until then only mpiexec fails" if name in launcher_only else ""
            rows.append(("cured", create_cell([name]), create_cell(cures), note))
        groups = {"broken already": broken, "not checked": unchecked, "safe": safe}
        for label, names in groups.items():
            rows += [(label, create_cell([name]), "", [*causes.get(name, ())]) for name in names]
        counts = {"to rebuild": steps, "cured by that": cured, **groups}
        return {
            "title": format_title(upgrade),
            "counts": [(label, len(names)) for label, names in counts.items()],
            "rebuild": [step.name for step in steps],
            "table": Table("Plan", ("Verdict", "Name", "After rebuilding", "Why"), rows, 1),
        }

    def _collect_own_causes(self, upgrade_plan: Plan) -> dict[str, list[str]]:
        """The errors of each name that is broken already or not checked, and what was skipped."""
        report = self._report
        causes: dict[str, dict[str, None]] = {
            name: {} for name in (*upgrade_plan.broken, *upgrade_plan.unchecked)
        }
        for finding in report.findings:
            for name in map(get_target_name, finding.affected if finding.severity == ERROR else ()):
                causes.get(name, {})[finding.message] = None
        reasons_by_path: dict[str, list[str]] = {}
        for reason, _, paths in report.skipped:
            for path in paths:
                reasons_by_path.setdefault(path, []).append(reason)
        unchecked_names = set(upgrade_plan.unchecked)
        for target in report.targets:
            if (name := get_target_name(target)) in unchecked_names:
                causes[name].update(dict.fromkeys(reasons_by_path.get(target.path, ())))
        return {name: list(texts) for name, texts in causes.items()}

    def iter_tables(self) -> Iterator[Table]:
        report, create_cell = self._report, self._create_cell
        rows: list[Row]
        if changes := report.changes:
            kinds = {
                "appeared": changes.appeared,
                "fixed": changes.fixed,
                "unconfirmed": changes.unconfirmed,
            }
            rows = [
                ("lost", "", message, create_cell([target.path]))
                for target, message in describe_lost_modules(report).items()
            ]
            rows += [
                (kind, finding.rule, finding.message, create_cell(finding.targets))
                for kind, findings in kinds.items()
                for finding in findings
            ]
            rows += [
                ("skipped", rule, reason, create_cell(paths))
                for reason, rule, paths in list_shown_skips(report)
            ]
            if changes.absent:
                rows.append(("absent", "", "only in the older report", [*changes.absent]))
            yield Table("Changes", ("Change", "Rule", "Finding", "Targets"), rows)
        if report.comparison:
            rows = []
            for present, absent, not_audited in report.comparison.differences:
                first = next(iter(present.values()))
                rows.append((first.rule, first.message, [*present], [*absent], [*not_audited]))
            headings = "Rule", "Finding", "Found on", "Not on", "Not audited on"
            yield Table("Node types", headings, rows)
        rows = [("failure", "", create_cell([path]), cause) for path, cause in report.failures]
        rows += [
            ("skipped", rule, create_cell(paths), reason) for reason, rule, paths in report.skipped
        ]
        yield Table("Not checked", ("State", "Rule", "Targets", "Reason"), rows, 2)
        rows = [("unused", text, f"{file}:{line}") for file, line, text in report.unused_waivers]
        rows += [
            ("waived", f"{rule} {cause}", create_cell(paths))
            for rule, cause, paths in report.waived
        ]
        yield Table("Waivers", ("State", "What", "Where"), rows, 2)
        yield Table("Configuration", ("Kind", "File"), [*list_settings_files(report)])
