"""The errors that linkaudit reports in one line."""

from collections.abc import Iterable


class LinkauditError(Exception):
    """Something that stops an audit. The text names the file or option and the cause."""


class UsageError(LinkauditError):
    """Bad options, configuration or rule files."""


def format_unknown_name(category: str, name: str, valid: Iterable[str]) -> str:
    """Describe a misspelt name, offering the nearest valid one."""
    from difflib import get_close_matches

    choices = sorted(valid)
    if nearest := get_close_matches(name.lower(), choices, n=1):
        return f"unknown {category} '{name}'; did you mean '{nearest[0]}'?"
    listing = f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 20 else ""
    return f"unknown {category} '{name}'{listing}"
