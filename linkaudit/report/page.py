"""One self-contained HTML page.

The page holds the report as JSON, and its script renders only visible rows, so its speed does not
depend on the size of the tree. No name from an audited file is ever written as markup.
"""

import json
import os
from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from linkaudit import __version__
from linkaudit.elf.demangle import demangle_name
from linkaudit.report.files import read_asset
from linkaudit.report.graph import serialize_graph
from linkaudit.report.page_tables import TableBuilder
from linkaudit.results.finding import INFO, Finding, Instance, TargetId
from linkaudit.results.report import SKIPPED, Report
from linkaudit.results.waiver_lines import (
    format_instance_words,
    format_target_words,
    suggest_waiver,
)
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.text import escape_unprintable

_MAX_SCOPE_PATHS = 3


def render_report(report: Report) -> str:
    style, script = read_asset("page.css"), read_asset("page.js")
    data = json.dumps(_build_page_data(report), separators=(",", ":")).replace("<", "\\u003c")
    sources = f"style-src '{_compute_digest(style)}'; script-src '{_compute_digest(script)}'"
    return read_asset("page.html").format(
        policy=f"default-src 'none'; {sources}",
        version=__version__,
        recap=", ".join(f"{count} {status}" for status, count in report.recap.items()),
        style=style,
        script=script,
        data=data,
    )


def _compute_digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"


def _escape_strings(value: Any) -> Any:
    if isinstance(value, str):
        return escape_unprintable(value)
    if isinstance(value, dict):
        return {key: _escape_strings(item) for key, item in value.items()}
    return [*map(_escape_strings, value)] if isinstance(value, list | tuple) else value


def _build_page_data(report: Report) -> dict[str, Any]:
    statuses = report.get_statuses()
    for finding in report.findings:
        statuses.update({t: SKIPPED for t in finding.affected if t not in statuses})
    target_indexes = {target: index for index, target in enumerate(statuses)}
    path_indexes = {target.path: index for target, index in target_indexes.items()}
    appeared = {f.key: f.affected for f in report.changes.appeared} if report.changes else {}
    rules = Rulebook().rules
    tables = TableBuilder(report, path_indexes)
    data = {
        "kind": report.unit_kind or "module",
        "recap": report.recap,
        "scope": _list_scope(report.paths or path_indexes),
        "auditedAt": report.audited_at,
        "shard": report.shard,
        "changeCounts": _count_changes(report),
        "isEmpty": report.is_empty_audit or not statuses,
        "hasFailures": bool(report.failures),
        "targets": [_serialize_target(target, status) for target, status in statuses.items()],
        "symlinks": [
            (link, path_indexes[path])
            for link, path in sorted(report.symlinks)
            if path in path_indexes
        ],
        "findings": [
            _serialize_finding(f, target_indexes)
            | {"newTargets": [target_indexes[target] for target in appeared.get(f.key, ())]}
            for f in report.findings
        ],
        "rules": [
            [name, rule.summary, " ".join(rule.explanation.partition("\n\n")[0].split())]
            for name in sorted({finding.rule for finding in report.findings})
            if (rule := rules.get(name))
        ],
        "plan": tables.build_plan(),
        "tables": [table for table in tables.iter_tables() if table.rows],
    }
    graph = serialize_graph(report.graph or {}, statuses)  # all else in it is an index
    graph["strings"] = _escape_strings(graph["strings"])
    return {**_escape_strings(data), "graph": graph}


def _count_changes(report: Report) -> list[tuple[str, int]] | None:
    """For the headline, without `info` findings."""
    if not (changes := report.changes):
        return None
    groups = {"new": changes.appeared, "fixed": changes.fixed, "unconfirmed": changes.unconfirmed}
    counts = [(label, sum(f.severity != INFO for f in group)) for label, group in groups.items()]
    return [*counts, ("lost", len(changes.lost))]


def _list_scope(paths: Iterable[str]) -> list[str]:
    """A few paths themselves; otherwise the common directory below each top-level directory."""
    if len(sorted_paths := sorted(paths)) <= _MAX_SCOPE_PATHS:
        return sorted_paths
    groups: dict[tuple[str, ...], list[str]] = {}
    for path in sorted_paths:
        groups.setdefault(tuple(path.split("/", 2)[:2]), []).append(path)
    return [os.path.commonpath(group) for group in groups.values()]


def _serialize_target(target: TargetId, status: str) -> list[str]:
    """The waiver words are omitted where they need no quoting."""
    words = format_target_words(target)
    is_plain = words == (target.path, target.unit and f"unit={target.unit}")
    return [*target, status, *(() if is_plain else words)]


def _serialize_wording(source: Finding | Instance) -> dict[str, Any]:
    libraries = [name for name in source.subjects if ".so" in name and "/" not in name]
    keys = "message", "fix", "run_time", "details", "objects"
    return {key: getattr(source, key) for key in keys} | {
        "libraries": sorted(libraries),
        "symbols": [*map(demangle_name, source.symbols)],
    }


def _serialize_finding(finding: Finding, target_indexes: Mapping[TargetId, int]) -> dict[str, Any]:
    """An instance holds only the wording that differs from the finding's."""
    wording = _serialize_wording(finding)
    instances = [
        {key: value for key, value in _serialize_wording(instance).items() if value != wording[key]}
        | {
            "chain": instance.chain,
            "targets": [target_indexes[target] for target in instance.affected],
            "waiverWords": format_instance_words(finding, instance),
        }
        for instance in finding.instances
    ]
    keys = "rule", "severity", "cause", "chain", "fix_commands"
    return {key: getattr(finding, key) for key in keys} | {
        **wording,
        "targets": [target_indexes[target] for target in finding.affected],
        "waiver": suggest_waiver(finding),
        "instances": instances,
    }
