"""From a script's path to its invocations: the `#!` line, and the state that a shell starts in."""

import os
from collections.abc import Sequence

from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, join_path
from linkaudit.shell.files import FileSystem, reject_crlf
from linkaudit.shell.interpreter import Interpreter
from linkaudit.shell.limits import ScriptError, StepBudget
from linkaudit.shell.state import UNKNOWN, Invocation, State, Variable

SHELL_NAMES = ("sh", "bash", "dash", "ash")
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_DYNAMIC_VARIABLES = ("PPID", "LINENO", "_")
_DYNAMIC_BASH_VARIABLES = (
    "BASH BASHOPTS BASHPID BASH_LINENO BASH_SUBSHELL BASH_VERSINFO DIRSTACK EPOCHREALTIME "
    "EPOCHSECONDS EUID FUNCNAME GROUPS HOSTNAME HOSTTYPE MACHTYPE PIPESTATUS RANDOM SECONDS SHELL "
    "SHELLOPTS SHLVL SRANDOM UID"
)


def _get_interpreter_path(first_line: str) -> str:
    words = first_line[2:].split() if first_line.startswith("#!") else []
    if words and words[0].endswith("/env"):
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return words[0] if words else ""


def get_shell_name(header: bytes) -> str:
    """The shell that the `#!` line at the start of `header` names; empty if there is none."""
    name = _get_interpreter_path(os.fsdecode(header[:256].partition(b"\n")[0])).rpartition("/")[2]
    return name if name in SHELL_NAMES else ""


def is_bash_path(root: Root, shell_path: str) -> bool:
    """`sh` is bash on some systems, and dash on others."""
    if shell_path.rpartition("/")[2] == "sh":
        shell_path = root.get_real_path(shell_path if "/" in shell_path else "/bin/sh") or "bash"
    return shell_path.rpartition("/")[2] == "bash"


def create_parent_state(environment: Environment) -> State:
    """The state of a process that has exported `environment`."""
    variables = {name: Variable(value, True) for name, value in environment.variables.items()}
    return State(variables, {}, environment.cwd or UNKNOWN)


def create_shell_state(parent: State, script_path: str, is_bash: bool) -> State:
    """The state of a new shell, whose arguments are unknown."""
    defaults = dict.fromkeys(_DYNAMIC_VARIABLES, UNKNOWN) | {"PATH": _DEFAULT_PATH}
    if is_bash:
        defaults |= dict.fromkeys(_DYNAMIC_BASH_VARIABLES.split(), UNKNOWN)
        defaults |= {"BASH_VERSION": f"{UNKNOWN}-release", "OSTYPE": "linux-gnu"}
    variables = {name: Variable(value) for name, value in defaults.items()}
    variables |= {
        name: item for name, item in parent.variables.items() if item.is_exported is not False
    }
    variables |= {"PWD": Variable(parent.cwd, True), "IFS": Variable(" \t\n")}
    variables |= {"0": Variable(script_path), "@": Variable((UNKNOWN,)), "OPTIND": Variable("1")}
    variables |= dict.fromkeys(("-f", "-P", "-nullglob", "-pipefail"), Variable(""))
    if is_bash:
        variables["BASH_SOURCE"] = Variable((script_path,))
    return State(variables, {}, parent.cwd, has_unknown_code=parent.has_unknown_code)


def find_invocations(
    root: Root, script_path: str, environment: Environment, arguments: Sequence[str] | None = None
) -> list[Invocation]:
    """Each external command that the script may run, in order. Raises `ScriptError`.

    If `arguments` is None, the result covers every possible command line.
    """
    script_path = join_path(environment.cwd or "/", script_path)
    interpreter = Interpreter(FileSystem(root, StepBudget(script_path)), script_path)
    text = interpreter.files.read_script(script_path)
    shell_path = _get_interpreter_path(text[:256].partition("\n")[0])
    shell_name = shell_path.rpartition("/")[2]
    if shell_name not in SHELL_NAMES:
        cause = f"its interpreter is {shell_path!r}" if shell_path else "it has no #! line"
        raise ScriptError(f"{script_path}: not an sh or bash script: {cause}")
    reject_crlf(script_path, text)
    interpreter.is_bash = is_bash_path(root, shell_path)
    state = create_shell_state(create_parent_state(environment), script_path, interpreter.is_bash)
    if arguments is not None:
        state = state.set_variable("@", Variable(tuple(arguments)))
    try:
        interpreter.run_script(text, state)
    except RecursionError:  # the nesting limits of the parser and the interpreter add up
        raise ScriptError(f"{script_path}: commands are nested too deeply") from None
    unique: dict[object, Invocation] = {}
    for invocation in interpreter.invocations:
        variables, cwd = invocation.environment.variables, invocation.environment.cwd
        unique.setdefault(
            (*invocation[:2], *invocation[3:], frozenset(variables.items()), cwd), invocation
        )
    return list(unique.values())
