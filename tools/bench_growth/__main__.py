"""bench_growth [CASE...]: CPU time at ten times the input size, which may be at most 12 times.

Each case is a module here with `BASE_SIZE` and `create_case(directory, size)`, which returns the
arguments of the command. Start-up time is part of both measurements.
"""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

LINKAUDIT = Path(sys.executable).with_name("linkaudit")
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
RUN_COUNT = 3


def measure_usage(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds, and the peak megabytes of the largest process."""
    child = subprocess.Popen([LINKAUDIT, *arguments], env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        sys.exit(f"exit status {child.returncode} from linkaudit {arguments[0]} ...")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_case(name: str) -> None:
    case = importlib.import_module(name)
    if not hasattr(case, "create_case"):
        return
    rows = []
    for size in (case.BASE_SIZE, 10 * case.BASE_SIZE):
        with tempfile.TemporaryDirectory() as directory:
            arguments = case.create_case(Path(directory), size)
            runs = [measure_usage(arguments) for _ in range(RUN_COUNT)]
        rows.append((size, *map(statistics.median, zip(*runs, strict=True))))
    text = "; ".join(f"{size}: {seconds:.2f} s, {peak:.0f} MB" for size, seconds, peak in rows)
    print(f"{name}, {text}; {rows[1][1] / rows[0][1]:.1f} times the CPU time", flush=True)


if __name__ == "__main__":
    all_names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    for case_name in sys.argv[1:] or all_names:
        measure_case(case_name)
