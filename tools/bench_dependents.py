"""Time `linkaudit dependents` on a saved report of 50,000 files.

The report is one real prefix's audit, repeated under other paths, so its graph has a real shape.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from bench_modules import STACKS, time_command

import linkaudit
from linkaudit.report.document import deserialize_report, render_report
from linkaudit.results.merge import merge_reports

FILE_COUNT = 50_000
PATTERNS = ("libhdf5.so*", "libc.so.6")  # few dependents, and nearly every file


def write_report(path):
    prefix = os.path.realpath(f"{STACKS}/petsc")
    report = linkaudit.check(prefix, env={})
    text = render_report(report)
    copies = [
        (str(index), deserialize_report(json.loads(text.replace(prefix, f"{prefix}-{index}"))))
        for index in range(FILE_COUNT // len(report.targets) + 1)
    ]
    merged = merge_reports(copies)
    path.write_text(render_report(merged))
    return len(merged.targets)


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.json")
        print(f"{write_report(path)} files, {path.stat().st_size >> 20} MiB")
        for pattern in PATTERNS:
            command = [sys.executable, "-m", "linkaudit", "dependents", pattern, path, "-f", "json"]
            seconds, cpu_seconds, output = min(time_command(command, {}) for _ in range(3))
            row_count = len(json.loads(output)["dependents"])
            print(f"{pattern}: {row_count} rows, {seconds:.2f} s ({cpu_seconds:.2f} s CPU)")


if __name__ == "__main__":
    main()
