"""A Python program is its interpreter, then the files that its imports load."""

import json
import os
import sys

import pytest

from tests.support.build import run_command
from tests.support.components import require_package_file, require_stack
from tests.support.plugins import compile_extension
from tests.support.python import build_python_scenario, create_venv

PRINT_PATH = "import json, sys; print(json.dumps(sys.path))"
INTERPRETERS = {
    "current": lambda: os.path.realpath(sys.executable),
    "debian": lambda: require_package_file("/usr/bin/python3", "python3"),
    "conda": lambda: require_stack("scipy") / "bin/python",
    "conda-3.6": lambda: require_stack("python36") / "bin/python",
}


def assert_real_search_path(python, *arguments, env, cwd):
    result = run_command(python, "-B", *arguments, env=env, cwd=cwd)
    expected = [os.path.normpath(cwd / entry) for entry in json.loads(result.stdout)]
    scenario = build_python_scenario(python, *arguments, env=env, cwd=cwd)
    # An entry that does not exist affects no import.
    actual = list(filter(os.path.exists, scenario.python.import_path))
    assert actual == list(filter(os.path.exists, dict.fromkeys(expected)))


def list_steps(scenario, directory):
    """The name of each file loaded from `directory`, with `?` if it is optional."""
    return [
        step.target.label.partition(".")[0] + "?" * bool(step.optional_reason)
        for step in scenario.steps[1:]
        if step.target.real_path.startswith(str(directory))
    ]


@pytest.mark.parametrize("interpreter", INTERPRETERS)
@pytest.mark.parametrize("venv_options", [None, [], ["--system-site-packages"], ["--copies"]])
def test_the_search_path_equals_the_real_one(build, interpreter, venv_options):
    python = INTERPRETERS[interpreter]()
    version = run_command(python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])").stdout
    user_site = f"home/.local/lib/python{version.strip()}/site-packages"
    build.write_file(f"{user_site}/user.pth", f"# comment\n{build.dir}/extra\n/absent\nsub\n")
    build.write_file(f"{user_site}/sub/file", "")
    script = build.write_file("extra/run.py", PRINT_PATH)
    (build.dir / "link.py").symlink_to(script)
    if venv_options is not None:
        python = create_venv(build, *venv_options, python=python)
        line = f"import site; site.addsitedir('{build.dir}/home')\n"
        build.write_file("site-packages/hook.pth", line)
    env = {"HOME": build.dir / "home", "PYTHONPATH": f"/absent/first:relative::{build.dir}"}
    for arguments in (["link.py"], ["-I", "link.py"], ["-sEc", PRINT_PATH], ["-S", "-mextra.run"]):
        assert_real_search_path(python, *arguments, env=env, cwd=build.dir)


def test_pythonhome_selects_the_standard_library(build):
    (build.dir / "home").symlink_to(sys.base_prefix)
    env = {"PYTHONHOME": build.dir / "home", "PYTHONSAFEPATH": "1", "PYTHONNOUSERSITE": "1"}
    python = os.path.realpath(sys.executable)
    assert_real_search_path(python, "-c", PRINT_PATH, env=env, cwd=build.dir)
    scenario = build_python_scenario(python, "-c", "pass", env={"PYTHONHOME": build.dir})
    assert "is not found in PYTHONHOME" in scenario.guess_reason


def test_easybuild_prefixes_are_site_directories(build):
    python = create_venv(build)
    version = "python{}.{}".format(*sys.version_info)
    build.write_file(
        "site-packages/sitecustomize.py",
        "import os, site\nfor prefix in os.getenv('EBPYTHONPREFIXES').split(':'):\n"
        f"    site.addsitedir(prefix + '/lib/{version}/site-packages')\n",
    )
    build.write_file(f"module/lib/{version}/site-packages/pkg.py", "")
    env = {"EBPYTHONPREFIXES": build.dir / "module"}
    assert_real_search_path(python, "-c", PRINT_PATH, env=env, cwd=build.dir)


@pytest.fixture
def python(build):
    python = create_venv(build)
    for name in ("first", "second", "unused"):
        compile_extension(build, name, "0")
    return python


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import second, first", ["second", "first"]),
        ("import first\nif __name__ != '__main__':\n    import unused", ["first"]),
        ("try:\n    import first\nexcept ImportError:\n    import unused", ["first?"]),
        ("try:\n    import absent\nexcept ImportError:\n    import first", ["first"]),
        ("def main():\n    import first\ndef other():\n    import unused\nmain()", ["first"]),
        ("def work(item):\n    import first\nlist(map(work, [1]))", ["first?"]),
        ("import os\nif os.environ.get('BACKEND') == 'b':\n    import second", ["second"]),
        ("import sys\nsys.path.insert(0, 'helpers')\nimport helper", ["first"]),
        ("try:\n    'text'[0]\nexcept KeyError:\n    pass\nimport first", ["first"]),
        ("try:\n    __SETUP__\nexcept NameError:\n    import first", ["first"]),
    ],
)
def test_only_imported_extensions_are_steps(build, python, source, expected):
    build.write_file("helpers/helper.py", "import first")
    listing = "\nimport sys; print(*(n for n in sys.modules if n in ('first', 'second', 'unused')))"
    options = {"env": {"BACKEND": "b"}, "cwd": build.dir}
    result = run_command(python, build.write_file("run.py", source + listing), **options)
    assert result.stdout.split() == [name.rstrip("?") for name in expected]
    scenario = build_python_scenario(python, "run.py", **options)
    assert (list_steps(scenario, build.dir), scenario.guess_reason) == (expected, "")


@pytest.mark.parametrize(
    "arguments",
    [
        ["-u", "-m", "app", "-c", "ignored"],
        ["-W", "ignore", "-mapp.__main__"],
        ["-c", "import app.__main__"],
        ["-m", "cProfile", "-o", "profile.out", "-m", "app"],
    ],
)
def test_each_form_of_command_line(build, python, arguments):
    build.write_file("site-packages/app/__init__.py", "import second")
    build.write_file("site-packages/app/__main__.py", "from . import core")
    build.write_file("site-packages/app/core.py", "import first")
    assert run_command(python, *arguments, cwd=build.dir).returncode == 0
    scenario = build_python_scenario(python, *arguments, cwd=build.dir)
    assert (list_steps(scenario, build.dir), scenario.guess_reason) == (["second", "first"], "")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "standard input"),
        (["-m", None], "computed at run time"),
        (["absent.py"], "cannot be read as Python source"),
        (["-c", "import ("], "cannot be read as Python source"),
        (["-m", "absent"], "module absent is not on the search path"),
        (["-c", "import absent"], "module absent, which <string>:1 imports, is not on"),
        (["-c", "import sys; __import__(sys.argv[1])"], "whose name is computed"),
        (["-c", "import sys, ctypes; ctypes.CDLL(sys.argv[1])"], "by a computed name"),
        (["-c", "import sys; sys.path.append(sys.argv[1])"], "computed directory"),
        (["-c", "import sys\nif sys.argv[1]: import absent"], "may load absent"),
    ],
)
def test_what_cannot_be_resolved_is_not_checked(arguments, reason):
    assert reason in build_python_scenario(sys.executable, *arguments).guess_reason


def test_the_files_of_a_real_program_are_those_that_it_maps(build):
    python = require_stack("scipy") / "bin/python"
    script = build.write_file(
        "run.py",
        "import sqlite3, numpy, h5py, netCDF4\nprint(open('/proc/self/maps').read())",
    )
    lines = run_command(python, "-B", script).stdout.splitlines()
    mapped = {line.split()[-1] for line in lines if ".so" in line}
    scenario = build_python_scenario(python, script)
    required = {
        library.real_path
        for step in scenario.steps
        if not step.optional_reason
        for library in step.processes[0].added
    }
    loaded = {library.real_path for library in scenario.processes[-1].load_records}
    assert scenario.guess_reason == ""
    assert required - mapped == {os.path.realpath(python)}
    assert len(mapped - loaded) < len(mapped) / 10  # what only compiled code imports
    assert any("/cftime/" in path for path in loaded & mapped)
