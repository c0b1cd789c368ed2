"""A finding's `instances` in the JSON document.

An entry holds only the values that differ from the merged finding's. A finding with one target is
usually its own instance, and then has no such key.
"""

from collections.abc import Callable, Mapping
from typing import Any

from linkaudit.results.finding import Finding, Instance
from linkaudit.results.instances import create_instance

_TEXT_KEYS = "message", "fix", "run_time"
_LIST_KEYS = "objects", "symbols", "subjects", "chain"


def _create_default(finding: Finding) -> Instance:
    default = create_instance([finding._replace(chain=(), variants=frozenset())])
    return default._replace(affected=finding.affected)


def serialize_instances(finding: Finding) -> dict[str, Any]:
    """The keys to add to the entry of `finding`."""
    default = _create_default(finding)
    if not finding.instances or (len(finding.affected) == 1 and finding.instances == (default,)):
        return {}
    indexes = {target: index for index, target in enumerate(finding.affected)}
    entries = []
    for instance in finding.instances:
        # A view of a report may keep only some of a finding's targets.
        entry: dict[str, Any] = {"targets": [indexes[t] for t in instance.affected if t in indexes]}
        for key in (*_TEXT_KEYS, *_LIST_KEYS):
            if (value := getattr(instance, key)) != getattr(default, key):
                entry[key] = value if key in _TEXT_KEYS else list(value)
        if instance.details != default.details:
            entry["details"] = [list(row) for row in instance.details]
        entries.append(entry)
    return {"instances": [entry for entry in entries if entry["targets"]]}


def deserialize_instances(
    entry: Mapping[str, Any], finding: Finding, read_strings: Callable[[Any], tuple[str, ...]]
) -> Finding:
    """`finding` with its instances. Raises `LookupError`, `TypeError` or `ValueError`."""
    default = _create_default(finding)
    if "instances" not in entry:
        return finding._replace(instances=(default,)) if len(finding.affected) == 1 else finding
    targets = dict(enumerate(finding.affected))  # a list would accept a negative index
    instances = []
    for row in entry["instances"]:
        values: dict[str, Any] = {
            key: read_strings([row[key]])[0] for key in _TEXT_KEYS if key in row
        }
        values |= {key: read_strings(row[key]) for key in _LIST_KEYS if key in row}
        if "details" in row:
            values["details"] = tuple([(k, text) for k, text in map(read_strings, row["details"])])
        if not (affected := tuple([targets[index] for index in row["targets"]])):
            raise ValueError("for an instance's targets, []")
        instances.append(default._replace(affected=affected, **values))
    return finding._replace(instances=tuple(instances))
