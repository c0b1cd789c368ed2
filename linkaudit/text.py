"""Formatting of names from audited files for messages, terminals and shell commands."""

from collections.abc import Iterable

_SHELL_SAFE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./-_")


def escape_unprintable(text: str) -> str:
    """Control characters, and bytes that are not UTF-8, written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape_character(char) for char in text)


def _escape_character(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def quote_shell_word(text: str) -> str:
    """Quote `text` as one word of a shell command."""
    if text and _SHELL_SAFE.issuperset(text):
        return text
    import shlex

    return shlex.quote(text)


def format_truncated_list(items: Iterable[str], limit: int = 4) -> str:
    """`a, b, c and 7 more`."""
    item_list = list(items)
    if len(item_list) <= limit + 1:
        return ", ".join(item_list)
    return f"{', '.join(item_list[:limit])} and {len(item_list) - limit} more"


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
