"""Time each command and each function of the Python API, on a small and on a large input."""

import argparse
import multiprocessing
import sys
import tempfile
from pathlib import Path

from bench import DAKOTA, LINKAUDIT, REPOSITORY, STACKS, time_command, time_commands
from bench_modules import MODULE_SYSTEMS, create_installations, write_modulefiles

SMALL_PROGRAM = Path("/bin/ls")
PACKAGE_COUNT = 40  # in the module tree and in the Spack store
MAX_REPEATED_SECONDS = 2  # a slower command is timed once


def create_store(directory):
    """In a child, since the peak RSS of every later command would include pytest's."""
    child = multiprocessing.get_context("fork").Process(target=write_store, args=[directory])
    child.start()
    child.join()
    return directory / "store"


def write_store(directory):
    sys.path.insert(0, str(REPOSITORY))
    from tests.support.build import Build
    from tests.support.spack import SpackStore

    store, needs = SpackStore(Build(directory)), []
    for index in range(PACKAGE_COUNT):
        spec = store.add(f"package{index}", needs=needs[:3])
        store.compile_library(spec, f"lib{index}.so")
        needs.append(spec)


def create_module_tree(directory):
    create_installations(directory, PACKAGE_COUNT)
    write_modulefiles(directory, directory / "modules", PACKAGE_COUNT, MODULE_SYSTEMS["Lmod"][1])
    return directory / "modules"


def create_log(path, line_count):
    with path.open("w") as file:  # in chunks: a child's peak RSS includes its parent's
        file.writelines("3: step 12 residual 1.0e-08\n" * 100 for _ in range(line_count // 100))
        file.write("app: undefined symbol: solve_\n")
    return path


def create_report(path, target):
    time_command([LINKAUDIT, target, "-f", "json", "-o", path])
    return path


def list_commands(directory):
    """A label and a command line for each measurement."""
    reports = [
        create_report(directory / "ls.json", SMALL_PROGRAM),
        create_report(directory / "tree.json", STACKS),
    ]
    logs = [
        create_log(directory / "small.out", 100),
        create_log(directory / "107MB.out", 4_000_000),
    ]
    modules, store, prefix = (
        create_module_tree(directory),
        create_store(directory),
        STACKS / "petsc",
    )
    programs = (SMALL_PROGRAM, DAKOTA)
    commands = [
        *([name] for name in ("--version", "--help", "rules", "schema", "integrations", "site")),
        *(["explain", subject] for subject in ("symbol-interposed", *logs)),
        *(["deps", program] for program in programs),
        *(["bindings", program] for program in programs),
        ["bindings", DAKOTA, "dlaran_"],
        ["bindings", DAKOTA, "*Teuchos::*"],
        ["bindings", DAKOTA, "-f", "json"],
        *(["check", path, "--profile", "full"] for path in (DAKOTA, STACKS / "htcondor")),
        *(["check", prefix, "-f", name] for name in ("text", "json", "html")),
        ["check", prefix, "--assume", "slurm=25.05"],
        ["check", prefix, "--without", "libhdf5.so*"],
        ["report", reports[0]],
        *(
            ["report", reports[1], "-f", name]
            for name in ("text", "json", "sarif", "junit", "html")
        ),
        ["report", reports[1], "--since", reports[1]],
        *(["dependents", "libz.so*", source] for source in (*reports, prefix)),
        ["modules", "--modulepath", modules, "base1"],
        ["modules", "--modulepath", modules],
        ["spack", "--store", store, "package1"],
        ["spack", "--store", store],
    ]
    for arguments in commands:
        words = [word.name if isinstance(word, Path) else word for word in arguments]
        yield " ".join(["linkaudit", *words]), [LINKAUDIT, *arguments]
    for call, path in (
        *(("check({})", path) for path in (*programs, prefix)),
        *(("dependencies({})", program) for program in programs),
        *(("bindings({})", program) for program in programs),
        *(("dependents('libz.so*', [{}])", report) for report in reports),
        ("check_modules(['base1'], modulepath={})", modules),
        ("check_modules([], modulepath={})", modules),
        ("check_spack(['package1'], stores=[{}])", store),
        ("check_spack([], stores=[{}])", store),
    ):
        # An exception would give status 1, as findings do.
        script = (
            f"import os, sys, linkaudit\nsys.excepthook = lambda *_: os._exit(2)\nlinkaudit.{call}"
        )
        yield (
            f"Python: linkaudit.{call.format(path.name)}",
            [sys.executable, "-c", script.format("sys.argv[1]"), path],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="", help="only the lines that contain this")
    text = parser.parse_args().text
    with tempfile.TemporaryDirectory() as directory:
        for label, command in list_commands(Path(directory)):
            if text in label:
                timing = time_command(command)
                if timing.seconds < MAX_REPEATED_SECONDS:
                    (timing,) = time_commands(3, command, warm_up_count=0)
                print(f"{label}: {timing}", flush=True)


if __name__ == "__main__":
    main()
