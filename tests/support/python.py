"""Virtual environments, and the audit of a Python command line."""

import sys
from pathlib import Path

from linkaudit.engine.run import Audit
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.scenarios.builder import build_command_scenario
from linkaudit.settings import Settings
from tests.support.build import CLEAN_ENVIRONMENT, run_command


def create_venv(build, *options, python=sys.executable):
    """Its interpreter. `site-packages` in the build directory leads to its site directory."""
    result = run_command(python, "-m", "venv", "--without-pip", *options, build.dir / "venv")
    assert result.returncode == 0, result.stderr
    (build.dir / "site-packages").symlink_to(next(build.dir.glob("venv/lib/*/site-packages")))
    return build.dir / "venv/bin/python"


def build_python_scenario(python, *arguments, env=None, cwd="/"):
    variables = CLEAN_ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()}
    context = Audit(Settings(env=variables), Root()).create_context()
    words = [str(word) if isinstance(word, Path) else word for word in arguments]
    unit = Unit((), Environment(variables, str(cwd)))
    return build_command_scenario(context, context.files.open_object(str(python)), words, unit)
