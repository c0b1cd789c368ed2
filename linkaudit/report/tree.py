"""Dependencies and bindings, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from linkaudit.elf.demangle import demangle_name
from linkaudit.memo import Memo
from linkaudit.results.tree import Binding, Dependency
from linkaudit.text import escape_unprintable


def serialize_dependencies(rows: list[Dependency]) -> dict[str, Any]:
    return {"objects": [row._asdict() for row in rows]}


def format_dependencies(rows: list[Dependency]) -> str:
    """Each library once, under the object that caused it to be loaded."""
    children: dict[str | None, list[Dependency]] = {}
    paths = {row.path for row in rows}
    for row in rows:
        children.setdefault(row.needed_by if row.needed_by in paths else None, []).append(row)
    lines = []
    pending = [(row, "", "") for row in reversed(children.pop(None, []))]
    while pending:
        row, prefix, indent = pending.pop()
        lines.append(prefix + escape_unprintable(_format_dependency(row)))
        lines += [f"{indent}    tried {escape_unprintable(location)}" for location in row.tried]
        child_rows = children.pop(row.path, [])
        pending += [
            (child, indent + "`-- ", indent + "    ")
            if child is child_rows[-1]
            else (child, indent + "|-- ", indent + "|   ")
            for child in reversed(child_rows)
        ]
    return "\n".join(lines) + "\n"


def _format_dependency(row: Dependency) -> str:
    if row.path is None:
        return f"{row.name} => not found"
    if row.needed_by is None:
        return row.path
    return (
        f"{row.path}  [{row.found_by}]"
        if row.name == row.path
        else f"{row.name} => {row.path}  [{row.found_by}]"
    )


def format_dependency_graph(rows: list[Dependency]) -> str:
    """Graphviz. The edge that caused a load is labelled with the reason; others are grey."""
    by_key = {row.path or row.name: row for row in rows}
    ids = {key: f"n{index}" for index, key in enumerate(by_key)}
    lines = ["rankdir=LR", 'node [shape=box, fontname="sans-serif"]', "edge [fontsize=10]"]
    for key, row in by_key.items():
        directory, _, name = key.rpartition("/")
        label = (
            _quote_dot_label(name, directory) if row.path else _quote_dot_label(key, "not found")
        )
        style = "" if row.path else ", color=red, fontcolor=red, style=dashed"
        lines.append(f"{ids[key]} [label={label}{style}]")
    for key, row in by_key.items():
        if row.needed_by in ids:
            style = f"label={_quote_dot_label(row.found_by or '')}" if row.path else "color=red"
            lines.append(f"{ids[row.needed_by]} -> {ids[key]} [{style}]")
        lines += [
            f"{ids[key]} -> {ids[other]} [color=grey]"
            for other in dict.fromkeys(row.needs)
            if other in ids and by_key[other].needed_by != key
        ]
    return "digraph dependencies {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quote_dot_label(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(escape_unprintable(line).translate(escapes) for line in lines) + '"'


def serialize_bindings(rows: list[Binding]) -> dict[str, Any]:
    return {
        "bindings": [
            {
                "from": source,
                "symbol": symbol,
                "version": version,
                "to": target,
                "weak": is_weak,
                "losers": losers,
            }
            for source, symbol, version, target, is_weak, losers in rows
        ]
    }


def format_bindings(rows: list[Binding]) -> str:
    return "".join(f"{escape_unprintable(line)}\n" for line in _format_binding_lines(rows))


def _format_binding_lines(rows: list[Binding]) -> Iterator[str]:
    source, display_names = None, Memo(demangle_name)
    for row in rows:
        if row.source != source:
            source = row.source
            yield source
        name = display_names[row.symbol] + (f"@{row.version}" if row.version else "")
        target = row.target or ("unresolved (weak)" if row.weak else "UNRESOLVED")
        yield f"  {name} -> {target}" + (f"  (lost: {', '.join(row.losers)})" if row.losers else "")
