"""A program behind a wrapper script gets that script's environment."""

import sys

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command

MAIN = "int work(void); int main(void) { return work(); }"
WORK = "int work(void) { return 0; }"
HEADER = '#!/bin/sh\nhere=$(dirname "$(readlink -f "$0")")\n'


def write_script(build, name, text):
    script = build.write_file(name, text)
    script.chmod(0o755)
    return script


@pytest.mark.parametrize("program", ["bin/tool.bin", "libexec/tool", "libexec/solver"])
def test_the_wrapper_supplies_the_library_path(build, program):
    library = build.compile_library("lib/tool/libwork.so", WORK)
    app = build.compile_program(program, MAIN, library, rpath=False)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (
        127,
        ["error missing-library"],
    )
    template = (
        HEADER + f'export LD_LIBRARY_PATH="$here/../lib/%s"\nexec "$here/../{program}" "$@"\n'
    )
    script = write_script(build, "bin/tool", template % "tool")
    assert (
        run_command(script).returncode,
        list_problems(audit_paths(app)),
        audit_paths(app).recap["ok"],
    ) == (0, [], 1)
    write_script(build, "bin/tool", template % "wrong")
    assert (run_command(script).returncode, list_findings(audit_paths(app))) == (
        127,
        ["error missing-library"],
    )


def test_a_wrapper_can_break_a_sound_program(build):
    app = build.compile_program("bin/tool.bin", MAIN, build.compile_library("lib/libwork.so", WORK))
    build.compile_library("old/libwork.so", "")
    script = write_script(build, "bin/tool", HEADER + 'LD_LIBRARY_PATH="$here/../old" "$0.bin"\n')
    assert (run_command(app).returncode, run_command(script).returncode) == (0, 127)
    assert "error missing-symbol" in list_findings(audit_paths(app))


def test_a_computed_library_path_is_not_checked(build):
    app = build.compile_program(
        "bin/tool.bin", MAIN, build.compile_library("lib/libwork.so", WORK), rpath=False
    )
    write_script(build, "bin/tool", HEADER + 'LD_LIBRARY_PATH=$(tool-config) exec "$0.bin"\n')
    report = audit_paths(app)
    assert (list_problems(report), report.recap["skipped"]) == ([], 1)


def test_a_script_that_uses_a_command_does_not_excuse_it(build):
    library = build.compile_library("lib/libwork.so", WORK)
    app = build.compile_program("bin/tool", MAIN, library, rpath=False)
    script = write_script(
        build, "bin/demo", HEADER + 'LD_LIBRARY_PATH="$here/../lib" "$here/tool"\n'
    )
    assert (run_command(script).returncode, run_command(app).returncode) == (0, 127)
    assert list_findings(audit_paths(app)) == ["error missing-library"]


def test_a_python_package_may_start_its_program_with_a_library_path(build):
    """As the LAMMPS wheel does, for the MPICH wheel's library."""
    package = "lib/python3/site-packages/solver"
    library = build.compile_library("lib/libwork.so.1", WORK)
    app = build.compile_program(f"{package}/solve", MAIN, library, rpath=False)
    assert list_findings(audit_paths(app)) == ["error missing-library"]
    source = f"""import subprocess, sys
sys.exit(subprocess.call("{app}", env={{"LD_LIBRARY_PATH": "{library.parent}"}}))"""
    launcher = build.write_file(f"{package}/executable.py", source)
    report = audit_paths(app)
    assert run_command(sys.executable, launcher).returncode == 0
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    library.unlink()
    assert run_command(sys.executable, launcher).returncode == 127
    assert list_findings(audit_paths(app)) == ["error missing-library"]


def test_a_package_does_not_start_a_program_that_is_not_executable(build):
    """NEURON's wheel has one among the build products of a plugin that another program opens."""
    package = "lib/python3/site-packages/solver"
    library = build.compile_library(f"{package}/lib/libcore.so", "int core(void) { return 0; }")
    source = "int work(void) { return core(); }"
    plugin = build.compile_library(f"{package}/demo/libmodel.so", source, library, rpath=False)
    app = build.compile_program(
        f"{package}/demo/special", MAIN, plugin, f"-Wl,-rpath-link,{library.parent}"
    )
    assert list_problems(audit_paths(app, plugin)) == ["error missing-library"]
    app.chmod(0o644)
    report = audit_paths(app, plugin)
    assert (list_problems(report), report.recap["skipped"]) == ([], 2)
    library.unlink()
    assert list_problems(audit_paths(app, plugin)) == ["error missing-library"]


def test_a_console_script_may_start_a_program_of_another_package(build):
    """As cmeel does for each program in its shared prefix."""
    site = "lib/python3/site-packages"
    library = build.compile_library(f"{site}/shared/lib/libwork.so.1", WORK)
    app = build.compile_program(f"{site}/shared/bin/solve", MAIN, library, rpath=False)
    source = f"""import subprocess
def main(): exit(subprocess.call("{app}", env={{"LD_LIBRARY_PATH": "{library.parent}"}}))"""
    build.write_file(f"{site}/runner/run.py", source)
    assert list_findings(audit_paths(app)) == ["error missing-library"]
    script = write_script(
        build, "bin/solve", f"#!{sys.executable}\nfrom runner.run import main\nmain()"
    )
    assert run_command(script, env={"PYTHONPATH": build.dir / site}).returncode == 0
    assert (list_findings(report := audit_paths(app)), report.recap["skipped"]) == ([], 1)
    library.unlink()
    assert list_findings(audit_paths(app)) == ["error missing-library"]
