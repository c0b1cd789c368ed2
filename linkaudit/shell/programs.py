"""Records an external command, looking through the programs that only start another."""

from typing import TYPE_CHECKING

from linkaudit.shell.files import FileSystem
from linkaudit.shell.prefixes import Field, get_prefix_name, remove_prefix
from linkaudit.shell.state import UNKNOWN, Invocation, Outcome, State, make_outcome
from linkaudit.shell.utilities import UNKNOWN_RESULT, Result, Utilities

if TYPE_CHECKING:
    from linkaudit.shell.interpreter import Interpreter

_EXECVP_PATH = "/bin:/usr/bin"
_SYSTEM_DIRECTORIES = ("/bin", "/usr/bin", "/sbin", "/usr/sbin")
# `configure` writes the paths of these into scripts, from whichever prefix has them.
_CONFIGURED_COMMANDS = ("/bin/sed", "/bin/grep", "/bin/awk")


def is_standard_command(command: str) -> bool:
    """A script's own `./util/arch` is not the standard utility of that name."""
    directory, separator, _ = command.rpartition("/")
    return (
        not separator or directory in _SYSTEM_DIRECTORIES or command.endswith(_CONFIGURED_COMMANDS)
    )


def get_exported_path(state: State) -> str:
    """The PATH that `execvp` searches in a child of the shell."""
    return state.get_text("PATH") if state.get_variable("PATH").is_exported else _EXECVP_PATH


def find_program(files: FileSystem, command: str, cwd: str, search_path: str) -> str:
    """The absolute path of `command`: empty if it is not on `search_path`, or UNKNOWN."""
    path = command if "/" in command else files.find_command(command, cwd, search_path)
    path = path and files.resolve_path(cwd, path)
    return files.normalize_path(path) if path and path != UNKNOWN else path


def run_utility(interpreter: Interpreter, texts: list[str], state: State) -> Result:
    """The output and status of the command `texts`, if it is a modelled utility."""
    name = texts[0].rpartition("/")[2]
    is_conditional = interpreter.condition_depth > 0
    interpreter.files.apply_command(name, texts[1:], state.cwd, is_conditional=is_conditional)
    if not is_standard_command(texts[0]):
        return UNKNOWN_RESULT
    utilities = Utilities(interpreter.files, state, interpreter.standard_input)
    return utilities.run_utility(name, texts[1:])


def run_program(interpreter: Interpreter, fields: list[Field], state: State) -> Outcome:
    child, search_path = state, state.get_text("PATH")
    while prefix := get_prefix_name(fields[0][0]):
        interpreter.budget.consume_steps(len(fields) * (1 + len(child.variables) // 64))
        remaining_fields, new_child = remove_prefix(prefix, fields, child)
        if not remaining_fields:
            break
        fields, child, search_path = remaining_fields, new_child, get_exported_path(new_child)
    texts, word = [text for text, _ in fields], fields[0][1]
    program = find_program(interpreter.files, texts[0], child.cwd, search_path)
    interpreter.record_invocation(
        Invocation(
            "" if program == UNKNOWN else program,
            tuple(None if UNKNOWN in argument else argument for argument in texts[1:]),
            *child.build_environment(),
            interpreter.script,
            word.line,
            interpreter.condition_depth > 0,
            word.text,
        )
    )
    output, status = run_utility(interpreter, texts, child)
    return make_outcome(state.write_output(output), status)
