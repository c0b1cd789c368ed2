"""The declaration of a command and its parameters, from which both parsers are built."""

from collections.abc import Callable, Collection, Iterable
from importlib import import_module
from typing import Literal

from linkaudit.cli.config import apply_configuration
from linkaudit.cli.option_values import OptionValues
from linkaudit.records import NamedTuple

DEFAULT_COMMAND = "check"
# Each is a module of `commands/` that defines `COMMAND`.
COMMAND_NAMES = (
    "bindings",
    "check",
    "dependents",
    "deps",
    "explain",
    "integrations",
    "job",
    "modules",
    "report",
    "rules",
    "schema",
    "site",
    "spack",
)


class Parameter(NamedTuple):
    name: str  # its key in `OptionValues`
    usage: str  # "-f --format NAME" for an option, "PATH" for a positional argument
    help: str
    kind: Literal["text", "integer", "list", "flag", "count"] = "text"
    panel: str | None = None  # the heading in `--help`
    is_required: bool = False
    choices: tuple[str, ...] = ()
    list_completions: Callable[[], Iterable[str]] | None = None

    @property
    def flags(self) -> list[str]:
        return [word for word in self.usage.split() if word.startswith("-")]

    @property
    def takes_value(self) -> bool:
        return self.kind not in ("flag", "count")


class Command:
    def __init__(self, run: Callable[[OptionValues], int], *parameters: Parameter) -> None:
        """`run` takes the values that were passed and returns the exit status.

        Its docstring is the command's help.
        """
        self.run = run
        self.parameters = {parameter.name: parameter for parameter in parameters}

    def resolve_options(
        self, passed_values: OptionValues, configurable_names: Collection[str] = ()
    ) -> OptionValues:
        """Merge `passed_values` over the configuration, which by default may set any parameter.

        The outputs are validated now, not after a long audit.
        """
        formats = self.parameters["format"].choices if "format" in self.parameters else ()
        option_names = configurable_names or self.parameters
        option_values = apply_configuration(dict(passed_values), option_names, formats)
        if option_values.keys() & {"outputs", "sarif_file", "generate_ignore"}:
            from linkaudit.cli.destinations import resolve_destinations

            option_values = resolve_destinations(option_values, formats)
        return option_values


def load_command(name: str) -> Command:
    command: Command = import_module(f"linkaudit.cli.commands.{name}").COMMAND
    return command
