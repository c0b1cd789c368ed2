"""Building linkaudit's packages and installing them, as a user would."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

from linkaudit.integrations import PATHS
from tests.support.components import REPOSITORY, require_tool


def run_checked(*command, cwd=None):
    """Run with the caller's environment, which tells pip where its index is."""
    result = subprocess.run([*map(os.fspath, command)], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def read_bundled_libraries():
    """The Spack recipe's pins: (name, target family or "", path on PyPI, SHA-256)."""
    source = Path(PATHS["spack-repo"], "packages/py_linkaudit/package.py").read_text()
    return next(ast.literal_eval(n.value) for n in ast.parse(source).body if type(n) is ast.Assign)


def get_pinned_version(path):
    filename = os.path.basename(path)
    return filename.removesuffix(".tar.gz").split("-")[1]


def create_recipe_python(directory):
    """Python 3.14 with the build tools of both builders' recipes, and no library of linkaudit's."""
    python = create_venv(directory, python=require_tool("python3.14"))
    requirements = ("pip==25.3", "wheel==0.45.1", "hatchling==1.29.0", "packaging==25.0")
    run_pip("install", *requirements, python=python)
    return python


def download_bundled_libraries(directory, python):
    pins = {f"{name}=={get_pinned_version(path)}" for name, _, path, _ in read_bundled_libraries()}
    run_pip("download", "--no-deps", "-d", directory, *sorted(pins), python=python)


def run_pip(*arguments, python=sys.executable):
    run_checked(
        sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", *arguments
    )


def create_venv(directory, *options, python=sys.executable):
    run_checked(python, "-m", "venv", "--without-pip", *options, directory)
    return directory / "bin/python"


def create_checkout(directory):
    """A git repository of the working tree, without ignored files."""
    git = require_tool("git")
    listing = run_checked(git, "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY)
    for name in listing.split("\0"):
        if (REPOSITORY / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, directory / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (
        ["init"],
        ["add", "."],
        [*identity, "commit", "--no-gpg-sign", "-m", "Snapshot"],
    ):
        run_checked(git, *arguments, cwd=directory)
    return directory
