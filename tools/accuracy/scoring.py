"""Classifying trials, and summing the results."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

type Record = dict[str, Any]

BASELINE_KEYS = (
    *("files", "errors", "confirmed", "refuted", "undetermined"),
    *("warnings", "unchecked", "failures", "ldd_flagged"),
)
FAULT_KEYS = (
    *("injected", "broke", "reported", "as_error", "as_warning", "missed"),
    *("false_errors", "undetermined", "ldd_reported", "ldd_missed", "ldd_false_errors"),
)
REPAIR_KEYS = (
    *("broke", "no_rebuild", "no_rebuild_fixed"),
    *("with_commands", "fixed", "partly_fixed", "failed", "broke_another"),
)
# These leave all code in place. The others destroy some, so only a spare copy can repair them.
NO_REBUILD_KINDS = ("remove-search-path", "add-conflict")


def classify_trial(trial: Record) -> str:
    """Return the `outcome` of `trial`. A crashed audit reports nothing."""
    if trial["broke"]:
        if trial["errors"] or trial["failures"]:
            return "as_error"
        return "as_warning" if trial["warnings"] else "missed"
    if trial["false_error"]:
        return "false_error"
    if any(error.get("verdict") == "confirmed" for error in trial["errors"]):
        # Only a probe that linkaudit selected fails: counting it would inflate the recall.
        return "confirmed_error"
    return "undetermined" if trial["errors"] or not trial["probe_count"] else "harmless"


def count_trials(trials: Iterable[Record]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for trial in trials:
        outcome = trial["outcome"]
        counts["injected"] += 1
        counts["false_errors" if outcome == "false_error" else outcome] += 1
        if trial["broke"]:
            counts["broke"] += 1
            counts["reported"] += outcome != "missed"
            counts["ldd_reported" if trial["ldd"] else "ldd_missed"] += 1
        elif trial["ldd"] and outcome in ("harmless", "false_error"):
            counts["ldd_false_errors"] += 1
    return {key: counts[key] for key in FAULT_KEYS}


def count_repairs(trials: Iterable[Record]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for trial in trials:
        outcome = trial["repair"]["outcome"] if trial["repair"] else "no_commands"
        counts[outcome] += 1
        counts["with_commands"] += outcome != "no_commands"
        counts["broke"] += bool(trial["broke"])
        if trial["broke"] and trial["kind"] in NO_REBUILD_KINDS:
            counts["no_rebuild"] += 1
            counts["no_rebuild_fixed"] += outcome == "fixed"
    return {key: counts[key] for key in REPAIR_KEYS}


def count_baselines(baselines: Iterable[Record]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for baseline in baselines:
        counts["files"] += baseline["file_count"]
        counts.update(error["verdict"] for error in baseline["errors"])
        for key in ("errors", "warnings", "unchecked", "failures", "ldd_flagged"):
            counts[key] += len(baseline[key])
    return {key: counts[key] for key in BASELINE_KEYS}


def score_results(results: list[Record]) -> Record:
    """Add `outcome` to each trial of `results`, and return the totals."""
    trials = [trial for result in results for trial in result.get("faults", ())]
    for trial in trials:
        trial["outcome"] = classify_trial(trial)
    kinds = dict.fromkeys(trial["kind"] for trial in trials)
    return {
        "baseline": count_baselines(filter(None, (item.get("baseline") for item in results))),
        "faults": count_trials(trials),
        "repairs": count_repairs(trials),
        "repairs_by_kind": {
            kind: count_repairs(trial for trial in trials if trial["kind"] == kind)
            for kind in kinds
        },
        "faults_by_kind": {
            kind: count_trials(trial for trial in trials if trial["kind"] == kind) for kind in kinds
        },
    }
