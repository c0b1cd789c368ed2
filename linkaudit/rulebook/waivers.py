"""Applying ignore files to findings.

A waiver's path is matched against the target, not against the libraries that it loads. So a new
program that loads an old broken library is a new fault.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial

from linkaudit.elf.demangle import demangle_name
from linkaudit.globs import Globs
from linkaudit.loader.root import Root, is_within, join_path
from linkaudit.memo import Memo
from linkaudit.results.finding import INFO, Finding, TargetId
from linkaudit.results.report import Report
from linkaudit.results.sections import UNSURE, UNUSED, Waiver
from linkaudit.results.waiver_lines import escape_glob, format_waiver_line, list_waivable_names
from linkaudit.rulebook.glob_index import Constraint, GlobIndex, is_literal
from linkaudit.rulebook.ignore_file import Entry, read_entries
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings
from linkaudit.text import format_truncated_list

_WILDCARD = re.compile(r"[*?\[]")


def _list_ancestors(path: str) -> Iterator[str]:
    """`path` and each directory above it. The root is the empty string."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def _make_relative(path: str, base: str) -> str:
    return "./" + path[len(base) :].lstrip("/") if is_within(path, base) and base != "/" else path


def _list_spellings(name: str, base: str) -> list[str]:
    """How an ignore file in `base` may write `name`: a path also as relative or as a file name."""
    if not name.startswith("/"):
        return [name]
    relative = _make_relative(name, base)
    return [name, relative, relative[2:], name.rpartition("/")[2]]


class _Scope:
    """The targets that a PATH and its `unit=` conditions select. Many lines may share one."""

    def __init__(self, entry: Entry, base: str, root: Root) -> None:
        self._pattern, self._units = entry.path, entry.units
        path = os.path.expanduser(entry.path)
        self._is_file_name = "/" not in path and path not in (".", "..")
        self.matches_anywhere = self._is_file_name or path.startswith("*")
        wildcard = _WILDCARD.search(path)
        prefix_length = path.rfind("/", 0, wildcard.start()) + 1 if wildcard else len(path)
        start = "/" if path.startswith("*") else base
        written_prefix = os.path.normpath(join_path(start, path[:prefix_length])).rstrip("/")
        # A walk yields real paths. Generated lines hold those already.
        real_prefix = None if entry.generated else root.get_real_path(written_prefix or "/")
        self.prefix = real_prefix.rstrip("/") if real_prefix else written_prefix
        self._prefixes = [*dict.fromkeys([written_prefix, self.prefix])]
        self.suffix_glob = path[prefix_length:].rstrip("/")

    @cached_property
    def _suffix_globs(self) -> Globs:
        return Globs([self.suffix_glob, f"{self.suffix_glob}/*"])

    @cached_property
    def _file_name_globs(self) -> Globs:
        return Globs([self._pattern])

    @cached_property
    def _unit_globs(self) -> Globs:
        return Globs(self._units)

    def list_constraints(self) -> list[Constraint]:
        constraints = [Constraint("unit", self._units)]
        if self.suffix_glob:
            constraints.append(Constraint("path", [f"*{self.suffix_glob}*"]))
        if not self._is_file_name:
            constraints.append(Constraint("ancestor", literals=self._prefixes))
        elif not self.suffix_glob:
            constraints.append(Constraint("ancestor", literals=[*self._prefixes, self._pattern]))
        return constraints

    def matches(self, paths: Iterable[str], unit: str) -> bool:
        """`paths` are a target's path as given and its real path."""
        return (not self._units or unit in self._unit_globs) and any(map(self._matches_path, paths))

    def _matches_path(self, path: str) -> bool:
        if self._is_file_name and path.rpartition("/")[2] in self._file_name_globs:
            return True
        for prefix in self._prefixes:
            if not prefix or is_within(path, prefix):
                suffix = path[len(prefix) + 1 :]
                if not self.suffix_glob or (suffix and suffix in self._suffix_globs):
                    return True
        return False


class _Line:
    def __init__(self, entry: Entry, base: str, scope: _Scope, is_shared: bool) -> None:
        self.entry, self.base, self.scope, self.is_shared = entry, base, scope, is_shared

    @cached_property
    def _name_globs(self) -> Globs:
        return Globs(self.entry.names)

    @cached_property
    def _object_globs(self) -> Globs:
        return Globs(self.entry.objects)

    def list_constraints(self) -> list[Constraint]:
        own = Constraint("name", self.entry.names), Constraint("object", self.entry.objects)
        return [*self.scope.list_constraints(), *own]

    def matches_objects(self, paths: Iterable[str]) -> bool:
        spellings = (spelling for path in paths for spelling in _list_spellings(path, self.base))
        return not self.entry.objects or any(s in self._object_globs for s in spellings)

    def select_names(self, names_by_spelling: Mapping[str, list[str]]) -> list[str]:
        """The names of a finding that the line's NAME words match."""
        spellings: Iterable[str] = self.entry.names
        if not all(map(is_literal, spellings)):
            spellings = filter(self._name_globs.__contains__, names_by_spelling)
        return [name for spelling in spellings for name in names_by_spelling.get(spelling, ())]


def _index_spellings(names: Iterable[str], base: str) -> dict[str, list[str]]:
    names_by_spelling: dict[str, list[str]] = {}
    for name in names:
        for spelling in {*_list_spellings(name, base), demangle_name(name)}:
            names_by_spelling.setdefault(spelling, []).append(name)
    return names_by_spelling


class Waivers:
    def __init__(self, settings: Settings, rulebook: Rulebook, root: Root) -> None:
        self._root = root
        own = list(settings.ignore_files)
        self._baseline = (
            _get_directory(own[-1] if own else "") if settings.generate_ignore else None
        )
        if own and settings.generate_ignore and not os.path.exists(own[-1]):
            own.pop()
        self._lines: list[_Line] = []
        scopes: dict[object, _Scope] = {}
        for path in dict.fromkeys([*own, *settings.shared_ignore_files]):
            base = _get_directory(path)
            for entry in read_entries(path, rulebook):
                if (key := (base, entry.path, entry.units, entry.generated)) not in scopes:
                    scopes[key] = _Scope(entry, base, root)
                self._lines.append(_Line(entry, base, scopes[key], path not in own))
        self._scopes = [*scopes.values()]
        self._bases = {item.base for item in self._lines}
        self._line_index = GlobIndex(item.list_constraints() for item in self._lines)

    def _list_paths(self, target: TargetId) -> list[str]:
        return [*dict.fromkeys([target.path, self._root.get_real_path(target.path) or target.path])]

    def _find_lines(
        self, target: TargetId, finding: Finding, spellings: Mapping[str, Mapping[str, list[str]]]
    ) -> list[_Line]:
        """The lines that apply, whatever their NAME words. `spellings` is keyed by base."""
        paths = self._list_paths(target)
        getters = _make_target_getters(paths, target.unit) | {
            "name": lambda: {spelling for base in self._bases for spelling in spellings[base]},
            "object": lambda: {
                spelling
                for base in self._bases
                for path in finding.objects
                for spelling in _list_spellings(path, base)
            },
        }
        return [
            item
            for item in map(self._lines.__getitem__, self._line_index.find_candidates(getters))
            if finding.rule in item.entry.rules
            and item.scope.matches(paths, target.unit)
            and item.matches_objects(finding.objects)
        ]

    def filter_finding(
        self, target: TargetId, finding: Finding
    ) -> tuple[Finding | None, list[Waiver], str]:
        """The unwaived part of `finding`, the waivers that matched, and its baseline line."""
        names = list_waivable_names(finding)
        spellings = Memo(partial(_index_spellings, names))
        remaining, used = set(names), []
        for item in self._find_lines(target, finding, spellings):
            waived = item.select_names(spellings[item.base]) if item.entry.names else names
            if waived or not item.entry.names:
                # One library or directory identifies the finding, but a baseline line is exact.
                is_exact = finding.symbols or item.entry.generated
                remaining.difference_update(waived if is_exact else names)
                used.append(item.entry.source)
        if used and not remaining:
            return None, used, ""
        if not finding.symbols:
            used = []  # a baseline line that covers part of it was for another fault
        if used:
            rows = [("waived", set(names) - remaining), ("not waived", remaining)]
            details = [
                (label, format_truncated_list(map(demangle_name, sorted(group))))
                for label, group in rows
            ]
            finding = finding._replace(
                symbols=tuple(sorted(remaining)), details=(*details, *finding.details)
            )
        return finding, used, self._format_baseline_line(target, finding)

    def _format_baseline_line(self, target: TargetId, finding: Finding) -> str:
        base = self._baseline
        if base is None or finding.severity == INFO:
            return ""
        path = _make_relative(self._root.get_real_path(target.path) or target.path, base)
        unit = [f"unit={escape_glob(target.unit)}"] if target.unit else []
        return format_waiver_line(
            [
                escape_glob(path),
                finding.rule,
                *(escape_glob(_make_relative(n, base)) for n in list_waivable_names(finding)),
                *unit,
            ]
        )

    def get_states(self, report: Report, audited_paths: Iterable[str]) -> dict[Waiver, str]:
        """The state of each waiver that this run could have used."""
        unchecked_rules = self._collect_unchecked_rules(report)
        real_paths = {
            (self._root.get_real_path(path) or path).rstrip("/") for path in audited_paths
        }
        rule_ids = frozenset(report.rules)
        states = {}
        for item in self._lines:
            # A site's line for any path is also meant for other users' audits.
            is_generic = item.is_shared and item.scope.matches_anywhere
            if is_generic or rule_ids.isdisjoint(item.entry.rules):
                continue
            if item.scope in unchecked_rules:
                is_certain = item.entry.rules.isdisjoint(unchecked_rules[item.scope])
                states[item.entry.source] = UNUSED if is_certain else UNSURE
            elif self._matches_no_file(item, real_paths):
                states[item.entry.source] = UNUSED
        return dict(sorted((states | dict(report.waivers)).items()))

    def _collect_unchecked_rules(self, report: Report) -> dict[_Scope, set[str]]:
        """For each scope that matches a target, the rules that did not run on all its targets."""
        skipped_rules: dict[str, set[str]] = {}
        for _, rule, skipped_paths in report.skipped:
            for path in skipped_paths:
                skipped_rules.setdefault(path, set()).add(rule)
        scope_index = GlobIndex(scope.list_constraints() for scope in self._scopes)
        unchecked_rules: dict[_Scope, set[str]] = {}
        for target, checked in report.targets.items():
            paths = self._list_paths(target)
            for index in scope_index.find_candidates(_make_target_getters(paths, target.unit)):
                if (scope := self._scopes[index]).matches(paths, target.unit):
                    rule_ids = skipped_rules.get(target.path, ()) if checked else report.rules
                    unchecked_rules.setdefault(scope, set()).update(rule_ids)
        return unchecked_rules

    def _matches_no_file(self, item: _Line, audited_paths: set[str]) -> bool:
        """For a line that matches no target: is that because no such file exists?"""
        scope, entry = item.scope, item.entry
        if scope.matches_anywhere:
            return not entry.units
        is_audited = not audited_paths.isdisjoint(_list_ancestors(scope.prefix))
        # Only hand-written lines are few enough to look up outside the audited paths.
        if (is_audited or not entry.generated) and not self._root.get_real_path(
            scope.prefix or "/"
        ):
            return True
        return is_audited and bool(scope.suffix_glob) and not (entry.units or entry.generated)


def _make_target_getters(paths: list[str], unit: str) -> dict[str, Callable[[], Iterable[str]]]:
    return {
        "path": lambda: paths,
        "ancestor": lambda: [
            value for path in paths for value in (*_list_ancestors(path), path.rpartition("/")[2])
        ],
        "unit": lambda: [unit],
    }


def _get_directory(path: str) -> str:
    return os.path.realpath(os.path.dirname(path))
