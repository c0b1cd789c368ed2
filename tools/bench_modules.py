"""Time `linkaudit modules` on a generated tree against its module loads alone, on the same cores.

Each module has a program and a library of its own, and most depend on two others. All the
libraries have one name, which is the worst case for `--conflicts`. The last modules have two
incompatible variants of a library with another name.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STACKS = os.environ.get("LINKAUDIT_STACKS", "/var/tmp/linkaudit-stacks")
MODULE_SYSTEMS = {
    "Lmod": ("/usr/share/lmod/lmod/libexec/lmod", ".lua"),
    "Environment Modules": (f"{STACKS}/environment-modules/bin/modulecmd", ""),
}
BASE_MODULE_COUNT = 20
CONFLICTING_MODULE_COUNT = 8  # two applications in four versions each: 16 pairs
LOAD_SCRIPT = 'code=$("$0" bash load "$1") && eval "$code" >&2 && exec env -0'


def create_template(template_directory, library_name, function):
    for subdirectory in ("bin", "lib"):
        (template_directory / subdirectory).mkdir(parents=True)
    library = template_directory / f"lib/lib{library_name}.so"
    for source, *flags in (
        (f"int {function}(void){{return 0;}}", "-shared", "-fPIC", "-o", library),
        (
            f"int {function}(void); int main(){{return {function}();}}",
            f"-L{template_directory}/lib",
            f"-l{library_name}",
            "-o",
            template_directory / "bin/app",
        ),
    ):
        subprocess.run(["gcc", "-x", "c", "-", *flags], input=source, text=True, check=True)
    return template_directory


def create_installations(root_directory, module_count):
    template_directories = [
        create_template(root_directory / f"template-{function}", library_name, function)
        for library_name, function in (("own", "f"), ("shared", "g"), ("shared", "h"))
    ]
    for index in range(module_count):
        is_conflicting = index >= module_count - CONFLICTING_MODULE_COUNT
        template_directory = template_directories[1 + index // 4 % 2 if is_conflicting else 0]
        shutil.copytree(template_directory, root_directory / f"apps/{index}")


def get_module_name(index):
    return f"app{index // 4}/{index % 4}.0" if index >= BASE_MODULE_COUNT else f"base{index}/1.0"


def write_modulefiles(root_directory, directory, module_count, suffix):
    for index in range(module_count):
        dependencies = (
            [get_module_name(n % BASE_MODULE_COUNT) for n in (index, index + 7)]
            if index >= BASE_MODULE_COUNT
            else []
        )
        paths = {
            "PATH": f"{root_directory}/apps/{index}/bin",
            "LD_LIBRARY_PATH": f"{root_directory}/apps/{index}/lib",
        }
        if suffix:
            lines = [f'depends_on("{dependency}")' for dependency in dependencies]
            lines += [f'prepend_path("{variable}", "{path}")' for variable, path in paths.items()]
        else:
            lines = ["#%Module", *(f"module load {dependency}" for dependency in dependencies)]
            lines += [f"prepend-path {variable} {path}" for variable, path in paths.items()]
        file = directory / f"{get_module_name(index)}{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(lines) + "\n")


def time_command(command, env, stdin="", expected_status=0):
    """Return wall-clock seconds, CPU seconds and stdout."""
    start, cpu_seconds = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True)
    if result.returncode != expected_status:
        sys.exit(f"{command[0]} failed:\n{result.stderr[-2000:]}{result.stdout[:2000]}")
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_seconds
    return time.perf_counter() - start, cpu_seconds, result.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--tool", choices=MODULE_SYSTEMS, action="append")
    options = parser.parse_args()
    core_count = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as temporary_directory:
        root_directory = Path(temporary_directory)
        create_installations(root_directory, options.count)
        names = "\n".join(map(get_module_name, range(options.count)))
        for label in options.tool or MODULE_SYSTEMS:
            command, suffix = MODULE_SYSTEMS[label]
            directory = root_directory / f"modules{suffix}"
            write_modulefiles(root_directory, directory, options.count, suffix)
            env = {
                "PATH": "/usr/bin:/bin",
                "HOME": f"{root_directory}/home",
                "MODULEPATH": str(directory),
            }
            shell = ["bash", "--noprofile", "--norc", "-c", LOAD_SCRIPT, command]
            load_timing = time_command(["xargs", f"-P{core_count}", "-n1", *shell], env, names)
            arguments = ["modules", "--module-command", command, "-f", "json"]
            audit_timing = time_command([sys.executable, "-m", "linkaudit", *arguments], env)
            recap = json.loads(audit_timing[2])["recap"]
            if recap["ok"] != 2 * options.count:
                sys.exit(f"not every file was audited: {recap}")
            print(
                f"{label}, {options.count} modules, {core_count} cores: "
                f"loads alone {load_timing[0]:.1f} s ({load_timing[1]:.1f} s CPU), "
                f"audit {audit_timing[0]:.1f} s ({audit_timing[1]:.1f} s CPU), "
                f"ratio {audit_timing[0] / load_timing[0]:.2f} "
                f"({audit_timing[1] / load_timing[1]:.2f} by CPU)",
                flush=True,
            )
            conflicts_command = [sys.executable, "-m", "linkaudit", *arguments, "--conflicts"]
            seconds, cpu_seconds, output = time_command(conflicts_command, env, expected_status=1)
            rules = [finding["rule"] for finding in json.loads(output)["findings"]]
            print(
                f"  --conflicts: {rules.count('module-conflict')} pairs, "
                f"{seconds:.1f} s ({cpu_seconds:.1f} s CPU), ratio to the audit "
                f"{seconds / audit_timing[0]:.2f} ({cpu_seconds / audit_timing[1]:.2f} by CPU)",
                flush=True,
            )


if __name__ == "__main__":
    main()
