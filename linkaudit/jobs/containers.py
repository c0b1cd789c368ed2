"""An `apptainer exec` or `run` line: the root, environment and command inside the image."""

from copy import copy

from linkaudit.containers.options import split_arguments
from linkaudit.containers.root import ContainerRoot
from linkaudit.errors import UsageError
from linkaudit.jobs.steps import Container
from linkaudit.records import NamedTuple
from linkaudit.shell.limits import ScriptError
from linkaudit.shell.prefixes import Field
from linkaudit.shell.script import create_parent_state
from linkaudit.shell.state import UNKNOWN, State

_RUN_SCRIPT = "/.singularity.d/runscript"
_RUNTIME_PREFIXES = ("APPTAINER", "SINGULARITY")
_IRRELEVANT_SUFFIXES = ("TMPDIR", "CACHEDIR", "NUM_THREADS")


class ContainerCommand(NamedTuple):
    container: Container
    fields: list[Field]
    state: State


def parse_container_command(
    fields: list[Field], state: State, containers: dict[object, Container]
) -> ContainerCommand | None:
    """None for a subcommand that starts nothing. `containers` is a cache. Raises `ScriptError`."""
    texts = [text for text, _ in fields]
    index = next((i for i, text in enumerate(texts) if i and not text.startswith("-")), 0)
    subcommand, words = texts[index], texts[index + 1 :]
    if subcommand in ("shell", "instance", "test") or UNKNOWN in subcommand:
        raise ScriptError(f"`{fields[0][0]} {subcommand}` is not followed")
    if subcommand not in ("exec", "run"):
        return None
    environment, unknown_names = state.build_environment()
    try:
        operands = split_arguments(words)[1]
        if len(operands) < (2 if subcommand == "exec" else 1):
            raise ScriptError(f"`{fields[0][0]} {subcommand}` lacks an image or a command")
        image, options = operands[0], tuple(words[: len(words) - len(operands)])
        has_unknown_variable = state.has_unknown_code or any(
            name.startswith(_RUNTIME_PREFIXES) and not name.endswith(_IRRELEVANT_SUFFIXES)
            for name in unknown_names
        )
        if has_unknown_variable or UNKNOWN in "".join((image, *options, state.cwd)):
            raise ScriptError("the container's image, options or directory are decided at run time")
        key = image, options, environment.cwd, frozenset(environment.variables.items())
        if key not in containers:
            new_root = ContainerRoot(image, environment, options)
            launcher_root = copy(new_root)
            launcher_root.contains_launcher = True
            containers[key] = Container(new_root, launcher_root, environment)
        root = containers[key].root
        inner = root.get_program_environment(environment)
    except UsageError as error:
        raise ScriptError(str(error)) from None
    command = fields[len(fields) - len(operands) + 1 :]
    if subcommand == "run":
        command.insert(0, (_RUN_SCRIPT, fields[0][1]))
    return ContainerCommand(containers[key], command, create_parent_state(inner))
