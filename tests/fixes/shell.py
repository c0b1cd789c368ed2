"""Pasting `fix_commands` into a real shell."""

import json
import shlex
import sys

from tests.support.build import run_command
from tests.support.components import require_tool

_DUMP_ENVIRONMENT = "import json, os; print(json.dumps(dict(os.environ)))"


def list_commands(report):
    """Those of every finding, in the order of the report."""
    return [line for finding in report.findings for line in finding.fix_commands]


def paste_commands(commands, *, env=None, setup="", shell="sh"):
    """Run `commands`, none of which may fail. Returns the variables that they leave."""
    assert commands
    require_tool("patchelf")
    dump = shlex.join([sys.executable, "-I", "-c", _DUMP_ENVIRONMENT])
    result = run_command(shell, "-ec", "\n".join([setup, *commands, dump]), env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])
