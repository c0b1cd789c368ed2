"""A symbol table's hash keys as a set, without the cost of building one.

A `frozenset` takes about 100 ns and 80 bytes for each key, and most tables get few queries. So a
query probes the file's own hash table or scans its array of keys, whichever is cheaper. The
`frozenset` is built once the queries have cost as much as building it.
"""

from collections.abc import Iterator, Sequence, Set
from typing import Any

from linkaudit.elf.hashes import GnuTable
from linkaudit.memo import lazy

# In units of scanning one key.
_PROBE_COST = 20
_INSERTION_COST = 4
_MIN_LAZY_KEY_COUNT = 64


class _LazyKeySet(Set[int]):
    def __init__(self, keys: Sequence[int], table: GnuTable) -> None:
        self._keys, self._table = keys, table
        self._remaining_cost = _INSERTION_COST * len(keys)

    @lazy
    def _frozen(self) -> frozenset[int]:
        self._remaining_cost = -1
        return frozenset(self._keys)

    def __len__(self) -> int:
        return len(self._frozen)

    def __iter__(self) -> Iterator[int]:
        return iter(self._frozen)

    def __contains__(self, key: object) -> bool:
        if self._remaining_cost < 0 or not isinstance(key, int):
            return key in self._frozen
        self._remaining_cost -= _PROBE_COST
        return bool(self._table.find_indexes((key,)))

    def __and__(self, other: Set[Any]) -> Set[int]:
        if isinstance(other, _LazyKeySet):
            smaller, larger = (self, other) if len(self._keys) < len(other._keys) else (other, self)
            return larger & smaller._frozen
        if not isinstance(other, set | frozenset):
            other = frozenset(other)
        if self._remaining_cost >= 0:
            probe_cost, keys = _PROBE_COST * len(other), self._keys
            self._remaining_cost -= min(probe_cost, len(keys))
            if probe_cost >= len(keys):
                return frozenset(other.intersection(keys))
            first = self._table.first
            return frozenset([keys[index - first] for index in self._table.find_indexes(other)])
        return self._frozen & other

    __rand__ = __and__


def create_key_set(keys: Sequence[int], table: GnuTable | None) -> Set[int]:
    """Intersect the result with `&`: the methods of `frozenset` would iterate over all of it."""
    if table is None or len(keys) < _MIN_LAZY_KEY_COUNT:
        return frozenset(keys)
    return _LazyKeySet(keys, table)
