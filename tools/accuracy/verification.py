"""Confirming or refuting an error by loading its targets."""

import functools
import itertools
import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from tools.accuracy.auditor import Finding
from tools.accuracy.file_index import FileIndex
from tools.accuracy.oracle import ProbeResult
from tools.accuracy.probes import Probe, iterate_probes

# These rules state that loading fails. A successful load refutes no other rule.
LOAD_FAILURE_RULES = {
    "damaged-file",
    "missing-interpreter",
    "missing-library",
    "missing-symbol",
    "missing-version",
    "unloadable-library",
}


class Verification(NamedTuple):
    verdict: Literal["confirmed", "refuted", "undetermined"]
    evidence: str
    # Whether a probe loaded a target successfully, whatever the rule.
    target_loads: bool = False


def find_matching_line(finding: Finding, result: ProbeResult) -> str | None:
    """A failure confirms an error only if it names the same library, version or symbol."""
    names = finding.subjects or finding.targets
    names = [os.path.basename(name).partition("@")[0] for name in names]
    return next((line for line in result.error_lines if any(name in line for name in names)), None)


def verify_error(
    finding: Finding,
    index: FileIndex,
    run_probe: Callable[[Probe], ProbeResult],
    probe_limit: int,
) -> Verification:
    run_probe = functools.cache(run_probe)
    paths = [index.prefix.resolve_symlinks(target) for target in finding.targets]
    # Every target's first probe precedes any target's second.
    rounds = itertools.zip_longest(*(iterate_probes(index, path) for path in paths))
    probes = filter(None, itertools.chain.from_iterable(rounds))
    loading_probe, evidence = None, "no program, public library or import loads a target"
    for probe in itertools.islice(probes, probe_limit):
        result = run_probe(probe)
        if result.status == "timeout":
            evidence = f"{probe}: timeout"
        elif result.status == "passed":
            if not result.loaded_paths.isdisjoint(paths):
                loading_probe = loading_probe or probe
        elif not (line := find_matching_line(finding, result)):
            evidence = f"{probe} fails for another reason: {result.error_lines[0]}"
        elif probe.kind == "trace" and index.may_have_wrapper(probe.argument):
            evidence = f"{probe} fails, but a script may set LD_LIBRARY_PATH for it"
        else:
            evidence = f"{probe}: {line}"
            package = probe._replace(argument=probe.argument.partition(".")[0])
            if probe.kind == "import" and run_probe(package).status == "passed":
                evidence += f" ({package} succeeds)"
            return Verification("confirmed", evidence)
    if loading_probe is None:
        return Verification("undetermined", evidence)
    if finding.rule in LOAD_FAILURE_RULES:
        return Verification("refuted", f"{loading_probe} succeeds", True)
    return Verification("undetermined", f"{loading_probe} succeeds, which the rule allows", True)
