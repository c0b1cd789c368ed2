"""Real software that tests depend on. In CI a missing component fails; elsewhere it skips."""

import os
import platform
import shutil
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
STACKS = Path(os.environ.get("LINKAUDIT_STACKS", "/var/tmp/linkaudit-stacks"))


def require_component(is_present, description):
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {description}")
    return is_present


def require_tool(name):
    """The path of a command, on PATH or beside this Python."""
    search_paths = [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"]
    return require_component(shutil.which(name, path=":".join(search_paths)), f"the command {name}")


def require_package_file(path, package):
    require_component(os.path.exists(path), f"Debian's {package}")
    return Path(path)


def require_debian_12(description):
    """For a test that relies on the exact release of something that Debian 12 has."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    require_component(release == "bookworm", f"Debian 12's {description}")


def require_stack(name):
    """The prefix made from tools/stacks/NAME.txt."""
    require_component(
        (STACKS / name / "conda-meta/linkaudit-list").exists(), f"tools/install-stacks {name}"
    )
    return STACKS / name
