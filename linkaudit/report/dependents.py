"""The answer of `linkaudit dependents`, as text and JSON."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from linkaudit.results.dependents import Dependent, Dependents
from linkaudit.text import escape_unprintable, format_truncated_list


def serialize_dependents(result: Dependents) -> dict[str, Any]:
    return {
        "dependents": [row._asdict() for row in result.dependents],
        "missing": [row._asdict() for row in result.missing],
        "unchecked": result.unchecked,
        "failures": [failure._asdict() for failure in result.failures],
    }


def format_dependents(result: Dependents) -> str:
    lines = [*_format_rows(result.dependents, ""), *_format_rows(result.missing, " (not found)")]
    if result.unchecked:
        lines.append(f"not checked: {format_truncated_list(result.unchecked)}")
    targets = {row.target for row in result.dependents}
    direct_targets = {row.target for row in result.dependents if row.direct}
    counts = {
        "direct": len(direct_targets),
        "indirect": len(targets) - len(direct_targets),
        "missing": len({row.target for row in result.missing}),
        "unchecked": len(result.unchecked),
    }
    lines.append("DEPENDENTS  " + "  ".join(f"{name}={count}" for name, count in counts.items()))
    return "\n".join(map(escape_unprintable, lines)) + "\n"


def _format_rows(rows: list[Dependent], suffix: str) -> Iterator[str]:
    rows = sorted(rows, key=lambda row: (row.library, not row.direct))
    for library, library_rows in groupby(rows, key=lambda row: row.library):
        yield library + suffix
        for target, _, is_direct, modules in library_rows:
            line = f"  {'direct  ' if is_direct else 'indirect'}  {target}"
            yield f"{line}  [{', '.join(modules)}]" if modules else line
