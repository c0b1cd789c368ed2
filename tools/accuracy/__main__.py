"""Measure linkaudit's false errors and misses. This runs code from each PREFIX."""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tools.accuracy.faults import FAULT_KINDS
from tools.accuracy.measurement import measure_prefix
from tools.accuracy.options import MeasurementError, Options
from tools.accuracy.scoring import score_results
from tools.accuracy.text_report import format_report

STACKS = Path(os.environ.get("LINKAUDIT_STACKS", "/var/tmp/linkaudit-stacks"))
DEFAULT_STACKS = ("gromacs", "mpich", "python36", "scipy")
REQUIRED_TOOLS = ("gcc", "mount", "patchelf", "readelf", "unshare")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.accuracy", description=__doc__)
    add_argument = parser.add_argument
    add_argument(
        "prefixes", nargs="*", metavar="PREFIX", help="an installation prefix or root file system"
    )
    add_argument("--seed", type=int, default=1)
    add_argument(
        "--faults", type=int, default=3, metavar="N", help="per kind and prefix (default: 3)"
    )
    add_argument("--kind", action="append", choices=FAULT_KINDS, help="inject only these kinds")
    add_argument("--only", metavar="KIND:INDEX", help="repeat one fault of an earlier run")
    add_argument(
        "--inspect", metavar="COMMAND", help="run this shell command while each fault is injected"
    )
    add_argument(
        "--linkaudit", metavar="PATH", help="the command to measure (default: this Python's)"
    )
    add_argument("--audit-options", default="--jobs=1", metavar="TEXT", help="default: --jobs=1")
    add_argument(
        "--probes", type=int, default=8, metavar="N", help="per fault or error (default: 8)"
    )
    add_argument(
        "--timeout", type=float, default=120, metavar="SECONDS", help="per probe (default: 120)"
    )
    add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    add_argument(
        "--temporary-directory",
        default="/var/tmp",
        metavar="DIR",
        help="for the copies; hard links need the prefix's file system (default: /var/tmp)",
    )
    arguments = parser.parse_args()
    if arguments.faults < 0 or arguments.probes < 1 or arguments.timeout <= 0:
        parser.error("--probes and --timeout must be positive, and --faults non-negative")
    if arguments.only and not re.fullmatch(rf"({'|'.join(FAULT_KINDS)}):\d+", arguments.only):
        parser.error(f"--only {arguments.only}: expected KIND:INDEX, such as swap-library:0")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json {arguments.json}: {arguments.json.parent} is not a directory")
    for command in (*REQUIRED_TOOLS, *filter(None, [arguments.linkaudit])):
        if not shutil.which(command):
            parser.error(f"command not found: {command}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    linkaudit = [sys.executable, "-m", "linkaudit"]
    if arguments.linkaudit:
        linkaudit = [os.path.abspath(shutil.which(arguments.linkaudit) or "")]
    options = Options(
        linkaudit=linkaudit,
        audit_options=shlex.split(arguments.audit_options),
        seed=arguments.seed,
        fault_count=arguments.faults,
        kinds=list(dict.fromkeys(arguments.kind or FAULT_KINDS)),
        probe_limit=arguments.probes,
        timeout=arguments.timeout,
        only=arguments.only,
        inspect_command=arguments.inspect,
    )
    temporary_directory = os.path.realpath(arguments.temporary_directory)
    results = []
    for prefix in arguments.prefixes or [STACKS / name for name in DEFAULT_STACKS]:
        directory = os.path.realpath(prefix)
        print(f"measuring {directory}", file=sys.stderr, flush=True)
        try:
            result = measure_prefix(directory, temporary_directory, options)
        except (MeasurementError, OSError) as error:
            result = {"error": str(error)}
        results.append({"prefix": directory} | result)
    document = {
        "command": [*options.linkaudit, *options.audit_options],
        "seed": options.seed,
        "totals": score_results(results),
        "prefixes": results,
    }
    print(format_report(document))
    if arguments.json:
        arguments.json.write_text(json.dumps(document, indent=1))
    return 2 if any("error" in result for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
