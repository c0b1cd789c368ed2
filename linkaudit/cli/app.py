"""The typer application: help, completion, and the command lines that `fast_parser` rejects."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from linkaudit import __version__
from linkaudit.cli.command import COMMAND_NAMES, DEFAULT_COMMAND, Command, Parameter, load_command
from linkaudit.errors import UsageError, format_unknown_name

_TYPES_AND_DEFAULTS: dict[str, tuple[Any, Any]] = {
    "text": (str | None, None),
    "integer": (int | None, None),
    "list": (list[str] | None, None),
    "flag": (bool, False),
    "count": (int, 0),
}
_TOP_LEVEL_OPTIONS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


class _DefaultCommandGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Treat `linkaudit PATH` as `linkaudit check PATH`, also in completion."""
        if args and args[0] not in (*self.commands, *_TOP_LEVEL_OPTIONS):
            args = [DEFAULT_COMMAND, *args]
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_DefaultCommandGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"linkaudit {__version__}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Find link-level faults in programs and their libraries, without running them.

    `linkaudit PATH...` is short for `linkaudit check PATH...`.
    """


def _create_validator(parameter: Parameter) -> Callable[..., str | None]:
    def validate_choice(context: typer.Context, value: str | None) -> str | None:
        if value is None or value in parameter.choices or context.resilient_parsing:
            return value
        raise UsageError(format_unknown_name(parameter.name, value, parameter.choices))

    return validate_choice


def _create_completer(parameter: Parameter) -> Callable[[str], list[str]]:
    def complete_last_word(incomplete: str) -> list[str]:
        """Complete a comma-separated list. With no candidate, the shell completes file names."""
        words = parameter.list_completions() if parameter.list_completions else parameter.choices
        prefix = incomplete[: incomplete.rfind(",") + 1]
        return [prefix + word for word in sorted(words) if (prefix + word).startswith(incomplete)]

    return complete_last_word


def _convert_parameter(parameter: Parameter) -> inspect.Parameter:
    """`parameter` as typer expects it in a function's signature."""
    settings: dict[str, Any] = {
        "help": parameter.help,
        "metavar": parameter.usage.split()[-1] if parameter.takes_value else "",
        "rich_help_panel": parameter.panel,
    }
    if parameter.kind == "count":
        settings |= {"count": True, "show_default": False}
    if parameter.choices:
        settings["callback"] = _create_validator(parameter)
    if parameter.choices or parameter.list_completions:
        settings["autocompletion"] = _create_completer(parameter)
    declaration = (typer.Option if parameter.flags else typer.Argument)(
        *parameter.flags, **settings
    )
    value_type, default = _TYPES_AND_DEFAULTS[parameter.kind]
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if parameter.is_required else default,
        annotation=Annotated[value_type, declaration],
    )


def create_callback(command: Command) -> Callable[..., None]:
    """A function with the signature and docstring from which typer builds `command`."""
    signature = inspect.Signature([*map(_convert_parameter, command.parameters.values())])

    def run_command(**values: Any) -> None:
        passed_values = {
            name: value
            for name, value in values.items()
            if value != signature.parameters[name].default
        }
        raise typer.Exit(command.run(passed_values))

    run_command.__signature__ = signature  # type: ignore[attr-defined]
    run_command.__doc__ = command.run.__doc__
    return run_command


for command_name in COMMAND_NAMES:
    app.command(command_name)(create_callback(load_command(command_name)))
