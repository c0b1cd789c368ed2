"""fuzz.py SECONDS [TARGET...]: fuzz the parsers with atheris, for SECONDS in all.

A target that fails does not stop the others. Inputs are kept in build/fuzz: the corpus in a
directory for each target, and a failing input in TARGET-crash-HASH or TARGET-timeout-HASH.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import atheris

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY))
WORKER_OPTION = "--worker"  # then SECONDS TARGET DIRECTORY
if WORKER_OPTION in sys.argv:
    atheris.instrument_imports(include=["linkaudit"]).__enter__()  # checks are imported late

from tests.fuzz.targets import (  # noqa: E402
    MEMORY_LIMIT_BYTES,
    TARGET_NAMES,
    TIMEOUT_SECONDS,
    FuzzTargets,
    limit_memory,
)

CORPUS_DIRECTORY = REPOSITORY / "build/fuzz"


def fuzz_target(seconds, name, work_directory):
    """Never returns: libFuzzer exits the process."""
    corpus = CORPUS_DIRECTORY / name
    corpus.mkdir(exist_ok=True)
    targets = FuzzTargets(Path(work_directory))
    for index, seed in enumerate(targets.create_seeds(name)):
        (corpus / f"seed-{index}").write_bytes(seed)
        # Instrumenting the lazy imports takes seconds, which must not count as an input's time.
        targets.run_target(name, seed)
    limit_memory()
    limits = [
        f"-max_total_time={seconds}",
        f"-timeout={TIMEOUT_SECONDS}",
        f"-rss_limit_mb={MEMORY_LIMIT_BYTES >> 20}",
    ]
    options = [*limits, f"-artifact_prefix={corpus}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *options], lambda data: targets.run_target(name, data))
    atheris.Fuzz()


def fuzz_targets(total_seconds, names):
    """Return the names that failed. Each target gets an equal share of the remaining time."""
    CORPUS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    deadline, failed_names = time.monotonic() + total_seconds, []
    for index, name in enumerate(names):
        seconds = max(int((deadline - time.monotonic()) / (len(names) - index)), 1)
        log_path = CORPUS_DIRECTORY / f"{name}.log"
        with tempfile.TemporaryDirectory(dir=CORPUS_DIRECTORY) as work, log_path.open("wb") as log:
            command = [sys.executable, __file__, WORKER_OPTION, str(seconds), name, work]
            status = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
        counts = re.findall(rb"number_of_executed_units: (\d+)", log_path.read_bytes())
        outcome = f"FAILED, see {log_path}" if status else "ok"
        print(f"{name:14} {int(counts[-1]) if counts else 0:11,} executions  {outcome}", flush=True)
        if status:
            failed_names.append(name)
    return failed_names


def main(arguments):
    if arguments[:1] == [WORKER_OPTION]:
        fuzz_target(*arguments[1:])
    seconds, *names = arguments or [""]
    if not seconds.isdecimal() or not set(names) <= set(TARGET_NAMES):
        sys.exit(f"usage: fuzz.py SECONDS [TARGET...]\ntargets: {' '.join(TARGET_NAMES)}")
    if failed_names := fuzz_targets(int(seconds), names or TARGET_NAMES):
        sys.exit(f"failed: {' '.join(failed_names)}")


if __name__ == "__main__":
    main(sys.argv[1:])
