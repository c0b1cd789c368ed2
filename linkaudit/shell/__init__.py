"""A static interpreter of sh and bash scripts: which programs they run, in which environment."""

from linkaudit.shell.limits import ScriptError
from linkaudit.shell.script import find_invocations, get_shell_name
from linkaudit.shell.state import Invocation

__all__ = ["Invocation", "ScriptError", "find_invocations", "get_shell_name"]
