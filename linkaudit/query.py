"""The Python API for questions that saved reports can answer too."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from linkaudit.audit import StrPath, check
from linkaudit.engine.run import Progress
from linkaudit.errors import UsageError
from linkaudit.results.report import Report

if TYPE_CHECKING:
    from linkaudit.results.dependents import Dependents

_NO_GRAPH = (
    "this report has no dependency graph: it is from linkaudit 0.1.0, or was merged with one "
    "that has none; run the audit again, or name the audited paths"
)


def dependents(
    pattern: str,
    sources: StrPath | Report | Iterable[StrPath | Report],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Dependents:
    """The targets that load a library that matches the glob `pattern`, directly or not.

    A source is a `Report`, a saved JSON report, or a path to audit with `options`.
    """
    from linkaudit.report.document import read_report
    from linkaudit.results.dependents import find_dependents
    from linkaudit.results.finding import Failure
    from linkaudit.results.merge import merge_reports

    if not pattern:
        raise UsageError("the library pattern is empty")
    reports, paths, failures = [], [], []
    source_list: Iterable[Any] = (
        [sources] if isinstance(sources, str | os.PathLike | Report) else sources
    )
    for source in source_list:
        try:
            if isinstance(source, Report):
                reports.append(_require_graph("report", source))
            elif _is_saved_report(path := os.fspath(source)):
                reports.append(_require_graph(path, read_report(path)))
            else:
                paths.append(path)
        except UsageError as error:
            name = "report" if isinstance(source, Report) else os.fspath(source)
            failures.append(Failure(name, str(error).removeprefix(f"{name}: ")))
    if paths:
        options["record_graph"] = True
        reports.append((paths[0], check(paths, progress=progress, **options)))
    if not reports:
        raise UsageError("; ".join(map(": ".join, failures)) or "no source was given")
    # Merging findings is slow, and they have no effect on the answer.
    reports = [(name, report._replace(findings=[])) for name, report in reports]
    return find_dependents(pattern, merge_reports(reports, failures))


def _require_graph(name: str, report: Report) -> tuple[str, Report]:
    if report.graph is None:
        raise UsageError(f"{name}: {_NO_GRAPH}")
    return name, report


def _is_saved_report(path: str) -> bool:
    if os.path.isfile(path) and not path.startswith(("/dev/stdin", "/dev/fd/")):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(64).lstrip().startswith(b"{") or path.endswith(".json")
    is_report_name = path.endswith(".json") or path.startswith(("/dev/stdin", "/dev/fd/"))
    return is_report_name and not os.path.isdir(path)
