"""Expanding the path patterns of the `hosts` and `neighbours` tables.

A pattern is a relative path with globs. It is tried from a directory and from each ancestor, except
that one starting with `./` is tried from that directory alone.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from linkaudit.globs import Globs
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.prefix import list_prefixes


class PatternExpander:
    def __init__(self, root: Root, data_suffixes: Iterable[str]) -> None:
        self._root, self._data_suffixes = root, tuple(data_suffixes)
        # The paths that an absolute pattern matches.
        self.matches: Memo[str, list[str]] = Memo(self._expand)
        self._matchers: Memo[str, Callable[[str], bool] | None] = Memo(
            lambda glob: None if glob == "*" else Globs([glob]).__contains__
        )
        self._searches: Memo[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = Memo(
            lambda key: self._search(*key)
        )

    def find_above(
        self, directory: str, patterns: tuple[str, ...], other_prefixes: tuple[str, ...]
    ) -> list[str]:
        """Matches from `directory` up to the root, nearest first, and then in `other_prefixes`."""
        return self._searches[directory, patterns, other_prefixes]

    def _search(
        self, directory: str, patterns: tuple[str, ...], other_prefixes: tuple[str, ...]
    ) -> list[str]:
        bases = [*list_ancestors(directory), *other_prefixes]
        expanded = map(self.matches.__getitem__, _anchor(directory, bases, patterns))
        return list(dict.fromkeys([path for paths in expanded for path in paths]))

    def _expand(self, pattern: str) -> list[str]:
        head, _, last = pattern.rpartition("/")
        directories = self.matches[head] if "*" in head or "?" in head else [head or "/"]
        if "*" not in last and "?" not in last:
            paths = [join_path(directory, last) for directory in directories]
            return [path for path in paths if self._root.get_real_path(path)]
        is_match = self._matchers[last]
        return [
            join_path(directory, name)
            for directory in directories
            for name in filter(is_match, self._root.list_names(directory))
            if not name.endswith(self._data_suffixes)
        ]


def anchor_in_installation(directory: str, patterns: Sequence[str]) -> list[str]:
    """The absolute patterns from `directory` up to its outermost prefix, nearest first."""
    prefixes, bases = list_prefixes(directory), list_ancestors(directory)
    bases = [base for base in bases if len(base) >= len(prefixes[-1])] if prefixes else bases[:2]
    # A compiler keeps plugins in lib/gcc/X, and the programs that open them in libexec/gcc/X.
    bases += [base.replace("/lib/", "/libexec/", 1) for base in bases if "/lib/" in base]
    return list(dict.fromkeys(_anchor(directory, bases, patterns)))


def _anchor(directory: str, bases: Iterable[str], patterns: Sequence[str]) -> Iterator[str]:
    for base in dict.fromkeys(bases):
        for pattern in patterns:
            if base == directory or not pattern.startswith("./"):
                yield os.path.join(base, pattern.removeprefix("./"))


def list_ancestors(directory: str) -> list[str]:
    """`directory` and its ancestors, nearest first, without `/`."""
    parts = directory.split("/")
    return ["/".join(parts[:end]) for end in range(len(parts), 1, -1)]
