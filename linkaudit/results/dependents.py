"""Which targets load a library: a query of the dependency graph."""

import os
import re
from collections.abc import Iterable

from linkaudit.globs import Globs
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.finding import Failure
from linkaudit.results.graph import Load, Loads
from linkaudit.results.report import Report


class Dependent(NamedTuple):
    target: str
    library: str  # its real path, or the requested name of a missing library
    direct: bool  # no other library is between them
    modules: tuple[str, ...]  # the modules or packages in which this holds


class Dependents(NamedTuple):
    dependents: list[Dependent]
    missing: list[Dependent]  # they need a matching name, which is not found
    unchecked: list[str]  # targets that may load more than the graph records
    failures: list[Failure]


def find_dependents(pattern: str, report: Report) -> Dependents:
    """`pattern` is a glob over library names, or over paths if it has a slash."""
    globs, graph = Globs(_expand_pattern(pattern)), report.graph or {}
    is_match: Memo[Load, bool] = Memo(lambda load: any(text in globs for text in _list_names(load)))
    matches: Memo[Loads, set[tuple[bool, str, bool]]] = Memo(
        lambda loads: {
            (not load.path, load.real_path or load.name, not load.needed_by)
            for load in filter(is_match.__getitem__, loads)
        }
    )
    units_by_row: dict[tuple[bool, str, str, bool], list[str]] = {}
    for target, loads in sorted(graph.items()):
        for is_missing, library, is_direct in matches[loads]:
            units = units_by_row.setdefault((is_missing, target.path, library, is_direct), [])
            if target.unit:
                units.append(target.unit)
    unchecked = {target.path for target, is_checked in report.targets.items() if not is_checked}
    result = Dependents([], [], sorted(unchecked), report.failures)
    for (is_missing, *fields), units in sorted(units_by_row.items()):
        rows = result.missing if is_missing else result.dependents
        rows.append(Dependent._make((*fields, tuple(units))))
    return result


def _list_names(load: Load) -> Iterable[str]:
    paths = load.name, load.path, load.real_path
    return filter(None, (*paths, *map(os.path.basename, paths)))


def _expand_pattern(pattern: str) -> list[str]:
    """A path also matches through this machine's symlinks, and matches everything below it."""
    if "/" not in pattern:
        return [pattern]
    literal_prefix = re.split(r"[*?\[]", pattern)[0]
    directory = pattern if literal_prefix == pattern else literal_prefix.rpartition("/")[0]
    suffix = pattern.removeprefix(directory)
    paths = {pattern.rstrip("/")}
    if directory:
        paths.update(resolve(directory) + suffix for resolve in (os.path.abspath, os.path.realpath))
    return [*paths, *(path.rstrip("/") + "/*" for path in paths)]
