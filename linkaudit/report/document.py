"""The JSON document of an audit: writing it, and reading it back."""

import json
from collections.abc import Mapping
from typing import Any

from linkaudit.errors import UsageError
from linkaudit.report import upgrade
from linkaudit.report.graph import deserialize_graph, serialize_graph
from linkaudit.report.instances import deserialize_instances, serialize_instances
from linkaudit.results.finding import SEVERITIES, Failure, Finding, Skipped, TargetId
from linkaudit.results.report import SKIPPED, STATUSES, Report
from linkaudit.results.sections import UNUSED, WAIVER_STATES, Changes, Comparison, Waived, Waiver
from linkaudit.results.waiver_lines import suggest_waiver
from linkaudit.results.wording import Variant, render_variants

SCHEMA = 1
_UNUSED_IN_SHARD = "unused-in-shard"


def dump_document(body: Mapping[str, Any]) -> str:
    """A document with one line for each entry of its lists. Non-ASCII text is escaped."""
    parts = []
    for key, value in {"schema": SCHEMA, **body}.items():
        is_multiline = isinstance(value, list) and value
        text = (
            "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
            if is_multiline
            else json.dumps(value)
        )
        parts.append(f' "{key}": {text}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def render_report(report: Report) -> str:
    return dump_document(serialize_report(report))


def serialize_report(report: Report) -> dict[str, Any]:
    kind, (index, count) = report.unit_kind, report.shard
    entries = [_serialize_finding(f, kind) | serialize_instances(f) for f in report.findings]
    statuses = report.get_statuses()
    document = {
        "findings": entries,
        "recap": report.recap,
        "skipped": [*map(_serialize_skipped, report.skipped)],
        "failures": [failure._asdict() for failure in report.failures],
        "targets": [
            {"path": target.path, "status": status, **({kind: target.unit} if target.unit else {})}
            for target, status in statuses.items()
        ],
        "rules": list(report.rules),
        "waived": [
            {"rule": rule, "cause": cause, "targets": list(paths)}
            for rule, cause, paths in report.waived
        ],
        "waivers": [
            waiver._asdict()
            | {"state": _UNUSED_IN_SHARD if count > 1 and state == UNUSED else state}
            for waiver, state in report.waivers.items()
        ],
        "shard": {
            "index": index,
            "count": count,
            **({"audit": report.audit_id} if count > 1 else {}),
        },
    }
    if count > 1:  # for `report`, which renders a finding again for the targets of all shards
        for entry, finding in zip(entries, report.findings, strict=True):
            entry["variants"] = [[*v[:3], dict(v.fields)] for v in sorted(finding.variants)]
    if partly_checked := _list_partly_checked(report):
        document["partly_checked"] = partly_checked
    if report.audited_at:
        document["audited_at"] = report.audited_at
    if report.paths:
        document["paths"] = list(report.paths)
    if report.symlinks:
        document["symlinks"] = sorted(map(list, report.symlinks))
    if report.config_files:
        document["config_files"] = list(report.config_files)
    if report.ignore_files:
        document["ignore_files"] = list(report.ignore_files)
    if report.changes:
        document["changes"] = _serialize_changes(report.changes, kind)
    if report.comparison:
        document["comparison"] = _serialize_comparison(report.comparison)
    if report.upgrade:
        document["plan"] = upgrade.serialize_plan(report.upgrade, report.targets)
    if report.graph is not None:
        document["graph"] = serialize_graph(report.graph, statuses)
    return document


def _list_partly_checked(report: Report) -> list[str]:
    """Paths whose status is `skipped` only because of the rules listed in `report.skipped`."""
    paths = {target.path for target, status in report.get_statuses().items() if status == SKIPPED}
    return sorted(
        paths - {target.path for target, checked in report.targets.items() if not checked}
    )


def _serialize_changes(changes: Changes, kind: str) -> dict[str, Any]:
    return {
        "appeared": [_serialize_finding(finding, kind) for finding in changes.appeared],
        "fixed": [_serialize_finding(finding, kind) for finding in changes.fixed],
        "unconfirmed": [_serialize_finding(finding, kind) for finding in changes.unconfirmed],
        "unchanged": changes.unchanged,
        "skipped": [*map(_serialize_skipped, changes.skipped)],
        "lost": [target.unit for target in changes.lost],
        "absent": list(changes.absent),
    }


def _serialize_skipped(skip: Skipped) -> dict[str, Any]:
    return {"reason": skip.reason, "rule": skip.rule or None, "targets": list(skip.targets)}


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    differences = []
    for present, absent, not_audited in comparison.differences:
        first = next(iter(present.values()))
        differences.append(
            {key: getattr(first, key) for key in ("rule", "severity", "message", "cause")}
            | {
                "present": {
                    label: {"targets": finding.targets, "symbols": list(finding.symbols)}
                    for label, finding in present.items()
                },
                "absent": absent,
                "not_audited": not_audited,
            }
        )
    return {"recaps": comparison.recaps, "differences": differences, "common": comparison.common}


def _serialize_finding(finding: Finding, kind: str) -> dict[str, Any]:
    entry = {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "fix": finding.fix,
        "targets": finding.targets,
        "objects": list(finding.objects),
        "symbols": list(finding.symbols),
        "cause": finding.cause,
        "subjects": sorted(finding.subjects),
        "details": [list(row) for row in finding.details],
        "run_time": finding.run_time,
        "chain": list(finding.chain),
        "waiver": suggest_waiver(finding),
    }
    if finding.fix_commands:
        entry["fix_commands"] = list(finding.fix_commands)
    if finding.units:  # a file may be in several units and affected in only some
        entry |= {
            f"{kind or 'unit'}s": finding.units,
            "affected": [list(target) for target in finding.affected],
        }
    return entry


def read_report(path: str) -> Report:
    """A saved document as a report. Raises `UsageError` naming the file."""
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["schema"] != SCHEMA:
            raise UsageError(
                f"{path}: schema {document['schema']} is not one that this release reads"
            )
        return deserialize_report(document)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not JSON: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(
            f"{path}: not a linkaudit report: missing or wrong value {error}"
        ) from None


def deserialize_report(document: Mapping[str, Any]) -> Report:
    rows = document["targets"]
    kind = next((key for row in rows for key in row if key not in ("path", "status")), "")
    shard = document["shard"]
    index, count = shard["index"], shard["count"]
    if not (type(index) is type(count) is int and 1 <= index <= count):
        raise ValueError(f"for the shard, {index}/{count}")
    partly_checked = frozenset(_require_strings(document.get("partly_checked", [])))
    targets = [TargetId(*_require_strings([row["path"], row.get(kind, "")])) for row in rows]
    return Report(
        [
            deserialize_instances(entry, _read_finding(entry), _require_strings)
            for entry in document["findings"]
        ],
        [_read_skipped(row) for row in document["skipped"]],
        [Failure(*_require_strings([row["path"], row["cause"]])) for row in document["failures"]],
        {
            target: (
                _require_choice(STATUSES, row["status"]) != SKIPPED or row["path"] in partly_checked
            )
            for target, row in zip(targets, rows, strict=True)
        },
        kind,
        (index, count),
        str(shard.get("audit", "")),
        _require_strings(document["rules"]),
        [_read_waived(row) for row in document["waived"]],
        dict(map(_read_waiver, document["waivers"])),
        upgrade=upgrade.deserialize_plan(document["plan"], _require_strings)
        if "plan" in document
        else None,
        partly_checked=partly_checked,
        graph=deserialize_graph(document["graph"], targets) if "graph" in document else None,
        symlinks=frozenset(
            (link, path) for link, path in map(_require_strings, document.get("symlinks", []))
        ),
        audited_at=_require_strings([document.get("audited_at", "")])[0],
        paths=_require_strings(document.get("paths", [])),
        config_files=_require_strings(document.get("config_files", [])),
        ignore_files=_require_strings(document.get("ignore_files", [])),
    )


def _read_waiver(row: Mapping[str, Any]) -> tuple[Waiver, str]:
    file, text = _require_strings([row["file"], row["text"]])
    state = UNUSED if row["state"] == _UNUSED_IN_SHARD else row["state"]
    return Waiver(file, int(row["line"]), text), _require_choice(WAIVER_STATES, state)


def _read_waived(row: Mapping[str, Any]) -> Waived:
    rule, cause = _require_strings([row["rule"], row["cause"]])
    return Waived(rule, cause, _require_strings(row["targets"]))


def _require_choice(choices: tuple[str, ...], value: str) -> str:
    if value not in choices:
        raise ValueError(repr(value)[:60])
    return value


def _read_skipped(row: Mapping[str, Any]) -> Skipped:
    reason, rule = _require_strings([row["reason"], row["rule"] or ""])
    return Skipped(reason, rule, _require_strings(row["targets"]))


def _read_finding(entry: Mapping[str, Any]) -> Finding:
    keys = ("rule", "severity", "message", "fix", "cause", "run_time")
    rule, severity, message, fix, cause, run_time = _require_strings([entry[key] for key in keys])
    affected = entry.get("affected") or [[path, ""] for path in entry["targets"]]
    if not affected:
        raise ValueError("for a finding's targets, []")
    return Finding(
        rule,
        _require_choice(SEVERITIES, severity),
        message,
        fix,
        cause,
        tuple([(label, text) for label, text in map(_require_strings, entry["details"])]),
        run_time,
        _require_strings(entry["objects"]),
        _require_strings(entry["symbols"]),
        _require_strings(entry["chain"]),
        tuple([TargetId(*_require_strings(row)) for row in affected]),
        frozenset(_require_strings(entry["subjects"])),
        frozenset(map(_read_variant, entry.get("variants", ()))),
        _require_strings(entry.get("fix_commands", [])),
    )


def _read_variant(row: list[Any]) -> Variant:
    message, fix, run_time = _require_strings(row[:3])
    fields = tuple(
        zip(_require_strings(list(row[3])), _require_strings(list(row[3].values())), strict=True)
    )
    if not all(name.isidentifier() for name, _ in fields):  # `a.b` would read an attribute
        raise ValueError("for a variant's field names")
    variant = Variant(message, fix, run_time, fields)
    render_variants([variant])  # raises for a template that its fields do not fill
    return variant


def _require_strings(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(repr(values)[:60])
    return tuple(values)
