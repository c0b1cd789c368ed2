"""A mapping from hash keys to the first file that had each, updated an array at a time."""

from array import array
from collections.abc import Iterable
from itertools import repeat
from operator import is_not

from linkaudit.elf import accelerator

_SLOT_BITS = 22
_TAG_BITS = 31 - _SLOT_BITS  # a key's low bit is always set
_TAG_SHIFT = _SLOT_BITS + 1
_TAG_MASK = (1 << _TAG_BITS) - 1
_SLOT_MASK = (1 << _SLOT_BITS) - 1
_MIN_NUMPY_KEY_COUNT = 48  # a lookup of fewer keys is faster without numpy's call overhead


class KeyOwners[Owner]:
    def __init__(self) -> None:
        self._owners: dict[int, Owner] = {}

    def remove_all(self) -> None:
        self._owners.clear()

    def group_by_owner(
        self, keys: array[int], claimant: Owner, *, is_stored: bool
    ) -> dict[Owner, list[int]]:
        """The keys that have an owner. If `is_stored`, `claimant` becomes the owner of the rest."""
        get_owner = self._owners.setdefault if is_stored else self._owners.get
        owners = list(map(get_owner, keys, repeat(claimant)))
        keys_by_owner: dict[Owner, list[int]] = {}
        selectors, index = bytes(map(is_not, owners, repeat(claimant))), -1
        while (index := selectors.find(1, index + 1)) >= 0:
            keys_by_owner.setdefault(owners[index], []).append(keys[index])
        return keys_by_owner


class TableKeyOwners[Owner](KeyOwners[Owner]):
    """A direct-mapped numpy table in front of the dictionary, which keeps only the collisions.

    A slot holds its owner's index from 1, and the bits of its key that the slot's index lacks.
    """

    def __init__(self) -> None:
        super().__init__()
        self._table = accelerator.numpy.zeros(1 << _SLOT_BITS, "uint32")
        self._entries = memoryview(self._table)
        self._claimants: list[Owner] = []
        self._used_slots: list[object] = []  # an array of indexes for each claimant

    def remove_all(self) -> None:
        super().remove_all()
        while self._used_slots:
            self._table[self._used_slots.pop()] = 0
        self._claimants.clear()

    def _find_entries(self, keys: array[int]) -> Iterable[tuple[int, int]]:
        """Each of `keys` whose slot is occupied, with that slot's entry."""
        if len(keys) < _MIN_NUMPY_KEY_COUNT:
            entries = self._entries
            return [(key, entry) for key in keys if (entry := entries[key >> 1 & _SLOT_MASK])]
        column = accelerator.numpy.frombuffer(keys, "uint32")
        stored = self._table.take(column >> 1 & _SLOT_MASK)
        (indexes,) = (stored != 0).nonzero()
        return zip(column[indexes].tolist(), stored[indexes].tolist(), strict=True)

    def _store_entries(self, keys: array[int], claimant: Owner) -> Iterable[tuple[int, int]]:
        """Fill the empty slots. Returns the rest of `keys`, each with its slot's entry."""
        numpy, table = accelerator.numpy, self._table
        column = numpy.frombuffer(keys, "uint32")
        slots = (column >> 1 & _SLOT_MASK).astype("intp")
        self._claimants.append(claimant)
        self._used_slots.append(slots)
        entries = column >> _TAG_SHIFT | len(self._claimants) << _TAG_BITS
        stored = table.take(slots)
        table[slots] = numpy.where(stored, stored, entries)
        stored = table.take(slots)  # two of `keys` may share a slot
        (indexes,) = (stored != entries).nonzero()
        return zip(column[indexes].tolist(), stored[indexes].tolist(), strict=True)

    def group_by_owner(
        self, keys: array[int], claimant: Owner, *, is_stored: bool
    ) -> dict[Owner, list[int]]:
        entries = self._store_entries(keys, claimant) if is_stored else self._find_entries(keys)
        claimants = self._claimants
        keys_by_owner: dict[Owner, list[int]] = {}
        get_owner = self._owners.setdefault if is_stored else self._owners.get
        for key, entry in entries:
            if entry & _TAG_MASK == key >> _TAG_SHIFT:
                owner = claimants[(entry >> _TAG_BITS) - 1]
            else:
                owner = get_owner(key, claimant)
            if owner is not claimant:
                keys_by_owner.setdefault(owner, []).append(key)
        return keys_by_owner
