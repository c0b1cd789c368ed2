"""Measuring one prefix. This module's main function runs inside the private namespaces."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.accuracy.auditor import Audit, run_audit
from tools.accuracy.faults import generate_faults
from tools.accuracy.file_index import FileIndex
from tools.accuracy.options import MeasurementError, Options
from tools.accuracy.oracle import Oracle
from tools.accuracy.prefix import detect_prefix
from tools.accuracy.sandbox import Sandbox, get_unshare_command
from tools.accuracy.trial import TrialRunner, describe_finding
from tools.accuracy.verification import verify_error

REPOSITORY = Path(__file__).resolve().parents[2]


def measure_baseline(
    baseline: Audit, index: FileIndex, oracle: Oracle, options: Options
) -> dict[str, Any]:
    statuses = baseline.target_statuses
    return {
        "file_count": len(statuses),
        "errors": [
            describe_finding(
                item, verify_error(item, index, oracle.run_baseline_probe, options.probe_limit)
            )
            for item in baseline.findings
            if item.severity == "error"
        ],
        "warnings": [
            describe_finding(item) for item in baseline.findings if item.severity == "warning"
        ],
        "unchecked": [path for path, status in statuses.items() if status == "skipped"],
        "failures": baseline.failures,
        "ldd_flagged": [path for path in index.files if oracle.run_baseline_ldd(path)],
    }


def measure_in_sandbox(sandbox: Sandbox, options: Options) -> dict[str, Any]:
    index = FileIndex(sandbox.prefix)
    oracle = Oracle(sandbox, options.timeout)
    baseline = run_audit(sandbox.prefix, options)
    runner = TrialRunner(sandbox, index, oracle, baseline, options)
    kinds, start, stop = options.kinds, 0, options.fault_count
    if options.only:
        kind, _, fault_index = options.only.partition(":")
        kinds, start, stop = [kind], int(fault_index), int(fault_index) + 1
    baseline_record = None if options.only else measure_baseline(baseline, index, oracle, options)
    trials = []
    for kind in kinds:
        faults = runner.select_observable_faults(generate_faults(index, oracle, kind, options.seed))
        for fault_index, fault in itertools.islice(enumerate(faults), start, stop):
            trials.append({"kind": kind, "index": fault_index} | runner.run_trial(fault))
    return {"baseline": baseline_record, "faults": trials}


def measure_prefix(directory: str, temporary_directory: str, options: Options) -> dict[str, Any]:
    """The result has the keys `baseline` and `faults`, or else `error`."""
    if not os.path.isdir(directory):
        raise MeasurementError("not a directory")
    for path in (temporary_directory, sys.executable, sys.prefix, REPOSITORY, "/usr/bin"):
        if Path(path).resolve().is_relative_to(directory):
            raise MeasurementError(f"the prefix contains {path}, which the measurement uses")
    with tempfile.TemporaryDirectory(prefix="accuracy-", dir=temporary_directory) as work_directory:
        command = [*get_unshare_command(), sys.executable, "-m", __spec__.name]
        command += [directory, work_directory, json.dumps(options)]
        status = subprocess.run(command, cwd=REPOSITORY).returncode
        if status:
            raise MeasurementError(f"the measurement under unshare exited with {status}")
        result: dict[str, Any] = json.loads(Path(work_directory, "result.json").read_text())
        return result


def run_worker(directory: str, work_directory: str, options_json: str) -> None:
    if os.getpid() != 1:
        sys.exit("this module mounts over the prefix: start it through python -m tools.accuracy")
    try:
        sandbox = Sandbox(detect_prefix(directory), Path(work_directory))
        result = measure_in_sandbox(sandbox, Options(*json.loads(options_json)))
    except (MeasurementError, OSError) as error:
        result = {"error": str(error)}
    Path(work_directory, "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    run_worker(*sys.argv[1:])
