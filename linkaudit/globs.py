"""Shell-style patterns over names and paths."""

import re
from collections.abc import Iterable
from typing import Any

from linkaudit.memo import lazy


def _is_literal(text: str) -> bool:
    return not ("*" in text or "?" in text or "[" in text)


class Globs:
    """`name in Globs(patterns)`. A `*` also matches `/`.

    Most patterns are a name, a prefix or a suffix. Those need no regular expression, and
    compiling one for each would cost more than auditing a program.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._names: set[str] = set()
        self._complex_patterns: list[str] = []
        prefixes, suffixes = [], []
        for pattern in patterns:
            if _is_literal(pattern):
                self._names.add(pattern)
            elif pattern[-1] == "*" and _is_literal(pattern[:-1]):
                prefixes.append(pattern[:-1])
            elif pattern[0] == "*" and _is_literal(pattern[1:]):
                suffixes.append(pattern[1:])
            else:
                self._complex_patterns.append(pattern)
        self._prefixes, self._suffixes = tuple(prefixes), tuple(suffixes)
        self._complex_prefixes = tuple(
            re.split(r"[*?\[]", pattern)[0] for pattern in self._complex_patterns
        )

    @lazy
    def _expression(self) -> re.Pattern[str]:
        from fnmatch import translate

        return re.compile("|".join(map(translate, self._complex_patterns)))

    def __contains__(self, name: Any) -> bool:
        return (
            name in self._names
            or name.startswith(self._prefixes)
            or name.endswith(self._suffixes)
            or (
                name.startswith(self._complex_prefixes) and self._expression.match(name) is not None
            )
        )
