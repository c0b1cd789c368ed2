"""ld.so.cache: the libraries that ldconfig found."""

import os
from struct import Struct
from struct import error as StructError  # noqa: N812

from linkaudit.elf.machines import Machine

_OLD_MAGIC, _NEW_MAGIC = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"
_PATH_MAX = 4096
_BYTE_ORDERS = {"<": 2, ">": 3}


class Cache:
    """The entries for one machine. A damaged cache is an empty one, as it is to the loader."""

    def __init__(self, data: bytes, machine: Machine) -> None:
        self._data, self._base = data, 0
        self._entries: dict[bytes, list[tuple[int, int]]] = {}
        try:
            rows = self._parse_rows(machine.order)
        except StructError:
            rows = []
        for flags, key, value, hwcap in rows:
            if flags in machine.cache_flags:
                self._entries.setdefault(self._read_string(key, 256), []).append((value, hwcap))

    def _parse_rows(self, order: str) -> list[tuple[int, ...]]:
        data, word = self._data, Struct(order + "I")
        if data.startswith(_OLD_MAGIC):  # the old format, usually with the new one after it
            end = 16 + 12 * word.unpack_from(data, 12)[0]
            self._base = data.find(_NEW_MAGIC, end, end + 8 + len(_NEW_MAGIC))
            if self._base < 0:
                self._base = end
                return [(*row, 0) for row in Struct(order + "iII").iter_unpack(data[16:end])]
        elif not data.startswith(_NEW_MAGIC):
            return []
        count, flags = Struct(order + "I4xB").unpack_from(data, self._base + 20)
        start = self._base + 48
        end = start + 24 * count
        if end > len(data) or (flags and flags & 3 != _BYTE_ORDERS[order]):
            return []
        return list(Struct(order + "iII4xQ").iter_unpack(data[start:end]))

    def _read_string(self, offset: int, limit: int) -> bytes:
        start = self._base + offset
        return self._data[start : max(start, self._data.find(0, start, start + limit))]

    def list_names(self) -> list[str]:
        return list(map(os.fsdecode, self._entries))

    def get_entries(self, name: str) -> list[tuple[str, bool]]:
        """Each path for a library name, and whether it is for certain processors only."""
        rows = self._entries.get(os.fsencode(name), ())
        return [
            (os.fsdecode(self._read_string(value, _PATH_MAX)), bool(hwcap)) for value, hwcap in rows
        ]
