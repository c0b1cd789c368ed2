"""Time linkaudit against lddtree and ldd. See docs/benchmarks.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

STACKS = Path(os.environ.get("LINKAUDIT_STACKS", "/var/tmp/linkaudit-stacks"))
DAKOTA = STACKS / "dakota/bin/dakota"
REPOSITORY = Path(__file__).resolve().parents[1]
LINKAUDIT = Path(sys.executable).with_name("linkaudit")
LDDTREE = ["/usr/bin/python3", "/usr/bin/lddtree"]
CORE_COUNT = len(os.sched_getaffinity(0))
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
# The calls that a cluster file system passes to its servers.
TRACE_FILTER = "trace=%file,%stat,%fstat,getdents64,read,pread64,preadv,preadv2"
SUMMARY_SCRIPT = """import json, sys
report = json.load(open(sys.argv[1]))
paths = [target["path"] for target in report["targets"]]
print(json.dumps([paths, [finding["severity"] for finding in report["findings"]]]))
"""
JOB_SCRIPT = """#!/bin/bash
#SBATCH --nodes=2
{module_lines}
echo "Started on $(hostname) at $(date)"
for temperature in 300 400 500; do
    srun --mpi=pmi2 lmp -var t $temperature -in in.melt
done
mpirun -np 4 lmp -in in.analyse
{stacks}/dakota/bin/dakota -i study.in
cp log.lammps "$HOME"
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # user and system, of all its processes
    megabytes: float  # of the largest process

    def __str__(self):
        seconds, cpu_seconds = map(format_seconds, self[:2])
        return f"{seconds} ({cpu_seconds} CPU), {self.megabytes:.0f} MB"


class Options(NamedTuple):
    scratch_directory: Path
    trees: list[Path]


def format_seconds(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def time_command(command):
    start = time.perf_counter()
    child = subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1, 123):  # findings; xargs after a failing ldd
        sys.exit(f"exit status {child.returncode} from {command}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Timing(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 1024)


def time_commands(run_count, *commands, warm_up_count=1):
    """The median timing of each command, over `run_count` alternating runs."""
    rounds = [list(map(time_command, commands)) for _ in range(warm_up_count + run_count)]
    return [
        Timing(*map(statistics.median, zip(*timings, strict=True)))
        for timings in zip(*rounds[warm_up_count:], strict=True)
    ]


def capture_output(*command):
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, check=False
    ).stdout


def measure_programs(options):
    hello = options.scratch_directory / "hello"
    subprocess.run(["mpicc.openmpi", REPOSITORY / "samples/hello-mpi.c", "-o", hello], check=True)
    launch_options = [
        "--launch",
        "srun --mpi=pmix",
        "--env",
        f"SLURM_CONF={REPOSITORY}/samples/dakota/slurm.conf",
    ]
    for path, *arguments in (
        [DAKOTA],
        [STACKS / "lammps/bin/lmp"],
        [STACKS / "petsc/lib/libpetsc.so"],
        [hello, *launch_options],
        [Path("/bin/ls")],
    ):
        linkaudit_timing, baseline_timing = time_commands(
            15, [LINKAUDIT, path, *arguments], [*LDDTREE, path]
        )
        ratio = linkaudit_timing.seconds / baseline_timing.seconds
        print(
            f"{path.name}: linkaudit {linkaudit_timing}; "
            f"lddtree {baseline_timing}; ratio {ratio:.2f}"
        )


def summarize_audit(tree, scratch_directory):
    """The audited paths and the count of findings by severity. It also fills the page cache."""
    report_path = scratch_directory / "summary.json"
    time_command([LINKAUDIT, tree, "-f", "json", "-o", report_path])
    # In a child, since the peak RSS of every later command would include this process's.
    paths, severities = json.loads(
        capture_output(sys.executable, "-c", SUMMARY_SCRIPT, report_path)
    )
    return paths, Counter(severities)


def measure_trees(options):
    list_path = options.scratch_directory / "files"
    ldd = ["xargs", "-0", "-a", list_path, f"-P{CORE_COUNT}", "-n50", "ldd", "-r"]
    for tree in (STACKS, Path("/usr"), *options.trees):
        paths, counts = summarize_audit(tree, options.scratch_directory)
        list_path.write_bytes(os.fsencode("\0".join(paths)))
        timing, ldd_timing = time_commands(3, [LINKAUDIT, tree], ldd, warm_up_count=0)
        print(
            f"{tree}, {len(paths)} files, {CORE_COUNT} cores: "
            f"linkaudit {timing}; ldd -r {ldd_timing}; "
            f"{ldd_timing.seconds / timing.seconds:.1f} times as fast "
            f"({ldd_timing.cpu_seconds / timing.cpu_seconds:.1f} by CPU); "
            f"{counts['error']} errors, {counts['warning']} warnings"
        )


def measure_scaling(options):
    """Hard links, as in a conda or EasyBuild tree. Workers evict cached files as they run."""
    scratch_directory = options.scratch_directory
    for copy_count in (1, 10):
        for index in range(copy_count):
            if not (copy := scratch_directory / f"scale/{index}").exists():
                copy.parent.mkdir(exist_ok=True)
                subprocess.run(["cp", "-al", STACKS, copy], check=True)
        (timing,) = time_commands(1, [LINKAUDIT, scratch_directory / "scale"])
        print(f"{copy_count} x the tree: {timing}")
    shutil.rmtree(scratch_directory / "scale")


def count_system_calls(options):
    """For each ELF file, walk and start-up included. Two workers, whatever the machine has."""
    counts_path = options.scratch_directory / "counts"
    strace = ["strace", "-f", "--seccomp-bpf", "-c", "-U", "name,calls", "-e", TRACE_FILTER]
    for tree in (STACKS, *options.trees):
        file_count = len(summarize_audit(tree, options.scratch_directory)[0])
        time_command([*strace, "-o", counts_path, LINKAUDIT, tree, "-j2"])
        rows = [line.split() for line in counts_path.read_text().splitlines()]
        rates = {row[0]: int(row[1]) / file_count for row in rows if row[1].isdigit()}
        text = ", ".join(f"{name} {rate:.1f}" for name, rate in rates.items() if rate >= 0.05)
        print(f"{tree}, calls for each of {file_count} files: {text}")


def measure_job(options):
    """A job with three launches, against its module commands alone."""
    scratch_directory = options.scratch_directory
    modulefile, script = scratch_directory / "modules/lammps/1", scratch_directory / "job.sh"
    modulefile.parent.mkdir(parents=True, exist_ok=True)
    modulefile.write_text(f"#%Module\nprepend-path PATH {STACKS}/lammps/bin\n")
    module_lines = f"module purge\nmodule use {modulefile.parents[1]}\nmodule load lammps/1\n"
    script.write_text(JOB_SCRIPT.format(module_lines=module_lines, stacks=STACKS))
    arguments = ["--env", f"SLURM_CONF={REPOSITORY}/samples/dakota/slurm.conf"]
    loads = ["bash", "-c", f"source /usr/share/lmod/lmod/init/bash\n{module_lines}"]
    job_timing, load_timing = time_commands(9, [LINKAUDIT, "job", script, *arguments], loads)
    print(
        f"linkaudit job: {job_timing}; its module commands {load_timing}; "
        f"beyond them {job_timing.seconds - load_timing.seconds:.2f} s"
    )


def run_script(name, _options):
    subprocess.run([sys.executable, Path(__file__).with_name(name)], check=True)


PARTS = {
    "program": measure_programs,
    "tree": measure_trees,
    "commands": partial(run_script, "bench_commands.py"),
    "calls": count_system_calls,
    "scale": measure_scaling,
    "job": measure_job,
    "modules": partial(run_script, "bench_modules.py"),
    "dependents": partial(run_script, "bench_dependents.py"),
    "growth": partial(run_script, "bench_growth"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument(
        "--tree",
        type=Path,
        action="append",
        default=[],
        help="another prefix or wheel environment, for `tree` and `calls`; ldd loads its files",
    )
    arguments = parser.parse_args()
    if not (DAKOTA.exists() and os.path.exists(LDDTREE[1])):
        sys.exit("needs tools/install-stacks and the Debian packages in .ci/packages.txt")
    for tree in arguments.tree:
        if not tree.is_dir():
            parser.error(f"--tree {tree}: not a directory")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(dir=STACKS.parent) as directory:
        for name in arguments.parts or PARTS:
            print(f"== {name}")
            PARTS[name](Options(Path(directory), arguments.tree))


if __name__ == "__main__":
    main()
