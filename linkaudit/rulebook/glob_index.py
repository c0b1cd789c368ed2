"""Finding the few entries whose globs may match, without testing every entry.

An entry has constraints that must all hold. It is indexed under the constraint whose literal text
is the rarest among all entries, so a lookup's cost does not grow with their number. The caller
tests the candidates exactly.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from linkaudit.records import NamedTuple

# From the first `[` to the last `]` is treated as one wildcard, which can only add candidates.
_WILDCARD = r"(?s)[*?]|\[.*\]|\[.*"


class Constraint(NamedTuple):
    """Holds if a value of `field` equals one of `literals` or matches one of `globs`."""

    field: str
    globs: Sequence[str] = ()
    literals: Sequence[str] = ()


class _Key(NamedTuple):
    field: str
    text: str
    is_substring: bool  # otherwise `text` is the whole value


class GlobIndex:
    def __init__(self, entries: Iterable[Iterable[Constraint]]) -> None:
        alternatives = [[*filter(None, map(_list_keys, constraints))] for constraints in entries]
        key_counts = Counter(
            key for entry in alternatives for groups in entry for keys in groups for key in keys
        )
        self._indices: dict[_Key, list[int]] = {}
        self._unconstrained: list[int] = []
        # For each field in use, the lengths of its substring keys.
        self._key_lengths: dict[str, set[int]] = {}
        for index, entry in enumerate(alternatives):
            if not entry:
                self._unconstrained.append(index)
                continue
            choices = [[min(keys, key=key_counts.__getitem__) for keys in g] for g in entry]
            for key in min(choices, key=lambda keys: sum(map(key_counts.__getitem__, keys))):
                self._indices.setdefault(key, []).append(index)
                lengths = self._key_lengths.setdefault(key.field, set())
                if key.is_substring:
                    lengths.add(len(key.text))

    def find_candidates(self, getters: Mapping[str, Callable[[], Iterable[str]]]) -> list[int]:
        """Indices of the entries that may match, ascending. `getters` give each field's values."""
        indices = set(self._unconstrained)
        for field, lengths in self._key_lengths.items():
            for value in getters[field]():
                indices.update(self._indices.get(_Key(field, value, False), ()))
                for length in lengths:
                    for start in range(len(value) - length + 1):
                        key = _Key(field, value[start : start + length], True)
                        indices.update(self._indices.get(key, ()))
        return sorted(indices)


def is_literal(glob: str) -> bool:
    return not ("*" in glob or "?" in glob or "[" in glob)


def _list_keys(constraint: Constraint) -> list[list[_Key]]:
    """For each pattern, the keys that a match implies. Empty if some pattern implies none."""
    field, globs, literals = constraint
    groups = [[_Key(field, text, False)] for text in (*literals, *filter(is_literal, globs))]
    groups += [
        [_Key(field, text, True) for text in re.split(_WILDCARD, glob) if text]
        for glob in globs
        if not is_literal(glob)
    ]
    return groups if all(groups) else []
