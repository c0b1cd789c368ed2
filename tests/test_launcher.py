"""The `linkaudit` command in environments that break an ordinary Python program."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.build import run_command
from tests.support.components import REPOSITORY, require_tool

EXITING_CONSTRUCTOR = (
    "#include <unistd.h>\n__attribute__((constructor)) void exit_early() { _exit(9); }"
)


def install_launcher(build, interpreter=sys.executable, prefix="prefix"):
    """Copy the two scripts and set the shebang, as an installer does."""
    source = REPOSITORY / "tools/launcher"
    start = (source / "start.py").read_text().replace("#!python", f"#!{interpreter}", 1)
    build.write_file(f"{prefix}/bin/.linkaudit-start", start).chmod(0o755)
    return Path(shutil.copy(source / "linkaudit", build.dir / prefix / "bin"))


@pytest.fixture
def app(build):
    library = build.compile_library("module/lib/libf.so", "int f() { return 0; }")
    return build.compile_program("app", "int main() { return f(); }", library, rpath=False)


@pytest.fixture
def module(build, app):
    """An environment that the program needs, and that Python cannot start in."""
    for name in ("libm.so.6", "libz.so.1", sysconfig.get_config_var("INSTSONAME")):
        build.compile_library(f"module/lib/{name}", EXITING_CONSTRUCTOR)
    for name in ("sitecustomize", "linkaudit", "typer", "json", "re"):
        build.write_file(f"module/python/{name}.py", "import os; os._exit(9)")
    # It terminates Python, but not a shell or the program.
    preload = build.compile_library(
        "module/libpreload.so",
        "extern char Py_Version __attribute__((weak));"
        "__attribute__((constructor)) void exit_early() { if (&Py_Version) _exit(9); }",
    )
    return {
        "LD_LIBRARY_PATH": f"/no such/$(directory):{build.dir}/module/lib",
        "LD_PRELOAD": preload,
        "PYTHONHOME": build.dir / "module",
        "PYTHONPATH": build.dir / "module/python",
        "PYTHONPLATLIBDIR": "lib99",
    }


def list_loaded_files(command, app, env, **options):
    result = run_command(command, "deps", app, "--format", "json", env=env, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return [Path(row["path"]).name for row in json.loads(result.stdout)["objects"] if row["path"]]


def test_each_variable_breaks_python_but_not_the_command(build, app, module):
    command = install_launcher(build)
    assert run_command(app, env=module).returncode == 0
    for name, value in module.items():
        assert run_command(
            sys.executable, "-m", "linkaudit", "rules", env={name: value}
        ).returncode, name
        assert run_command(command, "--help", env={name: value}).returncode == 0, name


def test_the_audit_is_of_the_environment_as_given(build, app, module):
    command = install_launcher(build)
    assert list_loaded_files(command, app, module)[:3] == ["app", "libpreload.so", "libf.so"]
    assert run_command(command, app).returncode == 1


def test_by_link_by_name_and_from_a_directory_of_python_files(build, app, module):
    command = install_launcher(build, prefix="a prefix")
    (build.dir / "link").symlink_to(command)
    python_directory = build.dir / "module/python"
    assert "libf.so" in list_loaded_files(
        build.dir / "link", app, module | {"PATH": "/nowhere"}, cwd=python_directory
    )
    assert "libf.so" in list_loaded_files(
        "linkaudit", app, module | {"PATH": ":"}, cwd=command.parent
    )


def test_where_sh_is_bash(build, app, module):
    command = install_launcher(build)
    command.write_text(
        command.read_text().replace("#!/bin/sh", f"#!{require_tool('bash')} --posix", 1)
    )
    assert "libf.so" in list_loaded_files(command, app, module)


def test_an_indirect_shebang(build, app, module):
    command = install_launcher(build, "/usr/bin/env python3")
    del module["PYTHONPLATLIBDIR"]
    assert "libf.so" in list_loaded_files(
        command, app, module | {"PATH": Path(sys.executable).parent}
    )


def test_a_python_that_needs_ld_library_path_keeps_its_part_of_it(build, app, module):
    (build.dir / "python/bin").mkdir(parents=True)
    python = shutil.copy(sys.executable, build.dir / "python/bin/python3")
    python_library = build.compile_library("python/lib/libown.so", "")
    dependency = build.compile_library("dependency/libdependency.so", "")
    stdlib = Path(sysconfig.get_path("stdlib"))
    (python_library.parent / stdlib.name).symlink_to(stdlib)
    run_command(
        require_tool("patchelf"),
        "--add-needed",
        python_library.name,
        "--add-needed",
        dependency.name,
        python,
    )
    assert "cannot open shared object file" in run_command(python, "-V").stderr

    build.write_file("venv/pyvenv.cfg", f"version = 3\nhome = {python.parent}\n")
    (build.dir / "venv/lib").symlink_to(Path(sys.prefix, "lib"))
    command = install_launcher(build, build.dir / "venv/bin/python3", "venv")
    shutil.copy(python, command.parent)
    module["LD_LIBRARY_PATH"] += f":{python_library.parent}:{dependency.parent}"
    assert "libf.so" in list_loaded_files(command, app, module)
