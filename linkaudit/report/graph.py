"""The dependency graph in the JSON document.

Each table holds distinct entries in order of first use, and refers to the one before it by index.
The targets are sorted, so serial, parallel and merged audits write equal tables.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from linkaudit.memo import Memo
from linkaudit.results.finding import TargetId
from linkaudit.results.graph import Graph, Load, Loads


def serialize_graph(graph: Graph, targets: Iterable[TargetId]) -> dict[str, Any]:
    """`targets` are in the order of the document's `targets`."""
    strings: Memo[str, int] = Memo(lambda _: len(strings))
    loads: Memo[Load, int] = Memo(lambda _: len(loads))
    lists: Memo[Loads, int] = Memo(lambda _: len(lists))
    target_rows = [lists[graph[target]] if target in graph else None for target in targets]
    list_rows = [[*map(loads.__getitem__, entry)] for entry in lists]
    load_rows = [[*map(strings.__getitem__, load)] for load in loads]
    return {"strings": [*strings], "loads": load_rows, "lists": list_rows, "targets": target_rows}


def deserialize_graph(section: Mapping[str, Any], targets: Sequence[TargetId]) -> Graph:
    """Raises `LookupError`, `TypeError` or `ValueError` if `section` is malformed."""
    if not all(isinstance(text, str) for text in section["strings"]):
        raise ValueError("in the graph's `strings`")
    if len(section["targets"]) != len(targets):
        raise ValueError("for the graph's `targets`: its length differs from that of `targets`")
    # Dictionaries, because a list would accept a negative index.
    get_string = dict(enumerate(section["strings"])).__getitem__
    get_load = {
        index: Load._make(map(get_string, row)) for index, row in enumerate(section["loads"])
    }.__getitem__
    lists = {index: tuple(map(get_load, row)) for index, row in enumerate(section["lists"])}
    return {
        target: lists[index]
        for target, index in zip(targets, section["targets"], strict=True)
        if index is not None
    }
