"""The text form of the results."""

import os
import shlex
from collections.abc import Iterator

from tools.accuracy.scoring import Record, count_baselines, count_trials

LISTED_OUTCOMES = {"missed": "MISS", "false_error": "FALSE ERROR", "undetermined": "UNDETERMINED"}
LINE_LENGTH_LIMIT = 400


def format_table(title: str, rows: list[tuple[str, dict[str, int]]]) -> Iterator[str]:
    cells = [[title, *(key.replace("_", " ") for key in rows[0][1])]]
    cells += [[name, *map(str, counts.values())] for name, counts in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *values in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:], strict=True)])
    yield ""


def format_percentage(count: int, total: int) -> str:
    return f"{count / total:.1%}" if total else "n/a"


def format_rates(counts: dict[str, int]) -> str:
    return ", ".join(
        f"{key.replace('_', ' ')} {format_percentage(counts[key], counts['files'])}"
        for key in ("errors", "warnings", "unchecked", "ldd_flagged")
    )


def format_finding(label: str, finding: Record) -> Iterator[str]:
    yield f"  {label} {finding['rule']}: {finding['message']}"
    if targets := finding["targets"]:
        yield f"      target 1 of {len(targets)}: {targets[0]}"
    if "verdict" in finding:
        yield f"      {finding['verdict']}: {finding['evidence']}"


def format_baselines(document: Record) -> Iterator[str]:
    results = [result for result in document["prefixes"] if result.get("baseline")]
    if not results:
        return
    rows = []
    for result in results:
        baseline = result["baseline"]
        counts = count_baselines([baseline])
        rows.append((os.path.basename(result["prefix"]), counts))
        yield f"{result['prefix']}: per file, {format_rates(counts)}"
        for label in ("error", "warning"):
            for finding in baseline[f"{label}s"]:
                yield from format_finding(label, finding)
        yield from (f"  not audited: {failure}" for failure in baseline["failures"])
    totals = document["totals"]["baseline"]
    yield ""
    yield from format_table("unmodified prefix", [*rows, ("total", totals)])
    yield f"Per file: {format_rates(totals)}"
    yield ""


def format_trial(document: Record, prefix: str, trial: Record) -> Iterator[str]:
    label = "CRASH" if trial["crash"] else LISTED_OUTCOMES[trial["outcome"]]
    yield f"{label} {trial['kind']} {trial['path']}: {trial['description']}"
    yield f"  {trial['broke'] or f'{trial["probe_count"]} probes, no failure'}"
    if trial["crash"]:
        yield f"  {trial['crash'].splitlines()[-1]}"
    for finding in trial["errors"]:
        yield from format_finding("error", finding)
    yield format_reproduction(document, prefix, trial)


def format_reproduction(document: Record, prefix: str, trial: Record) -> str:
    arguments = [prefix, f"--seed={document['seed']}", f"--only={trial['kind']}:{trial['index']}"]
    return f"  reproduce: python -m tools.accuracy {shlex.join(arguments)}"


def format_trials(document: Record) -> Iterator[str]:
    results = [result for result in document["prefixes"] if result.get("faults")]
    if not results:
        return
    for result in results:
        for trial in result["faults"]:
            is_listed = trial["outcome"] in LISTED_OUTCOMES and (trial["broke"] or trial["errors"])
            if is_listed or trial["crash"]:
                yield from format_trial(document, result["prefix"], trial)
                yield ""
    totals = document["totals"]["faults"]
    rows = [(os.path.basename(item["prefix"]), count_trials(item["faults"])) for item in results]
    yield from format_table("faults by prefix", rows)
    rows = [*document["totals"]["faults_by_kind"].items(), ("total", totals)]
    yield from format_table("faults by kind", rows)
    yield (
        f"Of {totals['broke']} faults that broke something, linkaudit reported"
        f" {format_percentage(totals['reported'], totals['broke'])} and ldd -r"
        f" {format_percentage(totals['ldd_reported'], totals['broke'])}."
    )


def format_repairs(document: Record) -> Iterator[str]:
    totals = document["totals"]
    if not totals["repairs_by_kind"]:
        return
    yield ""
    for result in document["prefixes"]:
        for trial in result.get("faults", ()):
            repair = trial["repair"]
            if repair and repair["outcome"] in ("failed", "broke_another"):
                yield f"BAD FIX {trial['kind']} {trial['path']}: {trial['description']}"
                yield from (f"  $ {line}" for line in repair["commands"])
                yield f"  {repair['outcome'].replace('_', ' ')}: {repair['evidence']}"
                yield format_reproduction(document, result["prefix"], trial)
    counts = totals["repairs"]
    yield from format_table("fixes", [*totals["repairs_by_kind"].items(), ("total", counts)])
    yield (
        f"Of {counts['no_rebuild']} faults that need no rebuild, pasted commands fixed"
        f" {format_percentage(counts['no_rebuild_fixed'], counts['no_rebuild'])}."
    )


def escape_text(text: str) -> str:
    """File names and probe output can contain control characters."""
    return "".join(item if item.isprintable() else ascii(item)[1:-1] for item in text)


def format_report(document: Record) -> str:
    lines = [f"{shlex.join(document['command'])}, seed {document['seed']}", ""]
    lines += [*format_baselines(document), *format_trials(document), *format_repairs(document)]
    lines += [
        f"NOT MEASURED {result['prefix']}: {result['error']}"
        for result in document["prefixes"]
        if "error" in result
    ]
    return "\n".join(escape_text(line[:LINE_LENGTH_LIMIT]) for line in lines)
