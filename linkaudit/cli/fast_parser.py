"""Parsing a valid command line without typer, which takes longer to import than a small audit.

Help, completion and every usage error are left to typer.
"""

from collections.abc import Iterator

from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues


def parse_arguments(command: Command, arguments: list[str]) -> OptionValues | None:
    """The values that typer would give for `arguments`, or None if it must parse them."""
    values: OptionValues = {}
    try:
        for parameter, text in _iter_occurrences(command, arguments):
            _store_value(values, parameter, text)
    except LookupError, ValueError:
        return None
    required_names = {name for name, entry in command.parameters.items() if entry.is_required}
    return values if required_names <= values.keys() else None


def _iter_occurrences(command: Command, arguments: list[str]) -> Iterator[tuple[Parameter, str]]:
    """Each parameter in `arguments` with its text. Raises `LookupError` for a syntax error."""
    options = {flag: option for option in command.parameters.values() for flag in option.flags}
    positionals = [parameter for parameter in command.parameters.values() if not parameter.flags]
    stack, accepts_options = arguments[::-1], True
    while stack:
        word = stack.pop()
        if not accepts_options or word == "-" or not word.startswith("-"):
            yield positionals[0] if positionals[0].kind == "list" else positionals.pop(0), word
        elif word == "--":
            accepts_options = False
        elif word.startswith("--"):
            flag, equals, text = word.partition("=")
            if equals and not options[flag].takes_value:
                raise LookupError(word)
            yield options[flag], stack.pop() if options[flag].takes_value and not equals else text
        else:  # such as -vv or -sj4
            for end, letter in enumerate(word[1:], 2):
                option = options[f"-{letter}"]
                if option.takes_value:
                    yield option, word[end:] or stack.pop()
                    break
                yield option, ""


def _store_value(values: OptionValues, parameter: Parameter, text: str) -> None:
    """Raises `ValueError` if `text` is not valid for `parameter`."""
    match parameter.kind:
        case "flag":
            values[parameter.name] = True
        case "count":
            values[parameter.name] = values.get(parameter.name, 0) + 1
        case "list":
            values.setdefault(parameter.name, []).append(text)
        case "integer" if text.isascii() and text.isdecimal():
            values[parameter.name] = int(text)
        case "text" if text in parameter.choices or not parameter.choices:
            values[parameter.name] = text
        case _:
            raise ValueError(text)
