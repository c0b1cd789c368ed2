"""What the arguments of `python` tell it to run."""

import re
from collections.abc import Sequence

from linkaudit.records import NamedTuple

SCRIPT, MODULE, CODE, UNKNOWN_INPUT, NO_INPUT = "script", "module", "code", "unknown", "none"

_INTERPRETER_NAME = r"(?:platform-)?python(?:\d(?:\.\d+[a-z]*)?)?"


class Command(NamedTuple):
    kind: str
    value: str = ""  # the path, the module name or the source text; else why it is unknown
    flags: frozenset[str] = frozenset()  # single-letter options
    arguments: Sequence[str | None] = ()


def is_interpreter_name(file_name: str) -> bool:
    return file_name.startswith(("python", "platform-")) and bool(
        re.fullmatch(_INTERPRETER_NAME, file_name)
    )


def parse_command(arguments: Sequence[str | None]) -> Command:
    """`arguments` is argv[1:], with None for a word that is computed at run time."""
    flags: set[str] = set()
    words = list(arguments)
    unknown = Command(UNKNOWN_INPUT, "an argument of Python is computed at run time")
    while words and (word := words.pop(0)) != "-":
        if word == "--" and words:
            word = words.pop(0)
        elif word and word.startswith("--"):
            if word != "--check-hash-based-pycs":
                return Command(NO_INPUT)  # --help, --version or a usage error
            del words[:1]
            continue
        elif word and word.startswith("-"):
            letters, option, value = re.fullmatch(r"(?s)-([^cmWX]*)(.?)(.*)", word).groups()  # type: ignore[union-attr]
            flags.update(letters)
            if not flags.isdisjoint("hV?") or (option and not (value or words)):
                return Command(NO_INPUT)
            value = value or (words.pop(0) if option else "")
            if option in ("c", "m"):
                kind = CODE if option == "c" else MODULE
                return unknown if value is None else Command(kind, value, frozenset(flags), words)
            continue
        return unknown if word is None else Command(SCRIPT, word, frozenset(flags), words)
    return Command(UNKNOWN_INPUT, "Python reads its program from standard input")
