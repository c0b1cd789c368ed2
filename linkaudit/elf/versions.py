"""Symbol versions: those a file defines, and those it needs from each library."""

from collections.abc import Callable
from functools import lru_cache
from struct import Struct
from struct import error as StructError  # noqa: N812

from linkaudit.elf.errors import DamagedError
from linkaudit.elf.image import Image
from linkaudit.elf.strings import read_strings
from linkaudit.records import NamedTuple

DT_VERDEF, DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
HIDDEN, INDEX = 0x8000, 0x7FFF
_BASE, _WEAK = 1, 2
_LONG_NAME = 128
_REVISION_ERROR = "corrupt: a version table is of an unknown revision"

_VERNEED = {order: Struct(order + "H2xIII") for order in "<>"}
_VERNAUX = {order: Struct(order + "IHHII") for order in "<>"}
_VERDEF = {order: Struct(order + "HHH2xIII") for order in "<>"}
_VERDAUX = {order: Struct(order + "I") for order in "<>"}

# A version's index, flags, hash, name offset and library name offset.
_Row = tuple[int, int, int, int, int]


class Version(NamedTuple):
    name: str
    library: str | None  # the library that must define it; None if this file defines it
    weak: bool = False  # the loader continues without it
    hidden: bool = False  # requires an exact match


def read_versions(image: Image, tags: dict[int, int], strings: bytes) -> dict[int, Version]:
    """Versions by the index that symbols use. The base version counts as none, as in glibc."""
    versions = {}
    for tag, parse_table in ((DT_VERNEED, _parse_verneed), (DT_VERDEF, _parse_verdef)):
        if tag in tags:
            rows = _read_chain(image, tags[tag], parse_table)
            texts = iter(read_strings(strings, [offset for row in rows for offset in row[3:]]))
            for (index, flags, hash_value, _, _), text, library in zip(
                rows, texts, texts, strict=True
            ):
                needed_from = library if tag == DT_VERNEED else None
                versions[index & INDEX] = _create_version(
                    text, needed_from, flags, index > INDEX, hash_value
                )
    return versions


@lru_cache(maxsize=4096)  # most files need the same few, and shared ones compare at once
def _create_version(
    name: str, library: str | None, flags: int, hidden: bool, hash_value: int
) -> Version:
    # The loader compares hashes too, so a name that was edited in place matches none.
    if len(name) < _LONG_NAME and hash_value != _compute_sysv_hash(name) and not flags & _WEAK:
        name = f"{name} (with the wrong hash {hash_value:#x})"
    return Version(name, library, bool(flags & _WEAK), hidden)


def _compute_sysv_hash(name: str) -> int:
    """The SysV hash."""
    value = 0
    for byte in name.encode("utf-8", "surrogateescape"):
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def _read_chain(
    image: Image, address: int, parse_table: Callable[[bytes, str], list[_Row]]
) -> list[_Row]:
    for size in (2048, 4 << 20):  # no size is recorded, and nearly every table is tiny
        try:
            return parse_table(
                image.read_up_to(address, size, "a version table"), image.machine.order
            )
        except StructError:
            continue
    raise DamagedError("corrupt: a version table points outside itself")


def _parse_verneed(data: bytes, order: str) -> list[_Row]:
    rows: list[_Row] = []
    unpack_verneed, unpack_aux = _VERNEED[order].unpack_from, _VERNAUX[order].unpack_from
    offset = 0
    while True:
        revision, library, step, next_offset = unpack_verneed(data, offset)
        if revision != 1:
            raise DamagedError(_REVISION_ERROR)
        aux_offset = offset
        while step:
            aux_offset += step
            hash_value, flags, index, name, step = unpack_aux(data, aux_offset)
            rows.append((index, flags, hash_value, name, library))
        if len(rows) > INDEX:
            raise DamagedError("corrupt: a version table has more entries than indexes exist")
        if not next_offset:
            return rows
        offset += next_offset


def _parse_verdef(data: bytes, order: str) -> list[_Row]:
    rows: list[_Row] = []
    unpack_verdef, unpack_aux = _VERDEF[order].unpack_from, _VERDAUX[order].unpack_from
    offset = 0
    while True:
        revision, flags, index, hash_value, first, next_offset = unpack_verdef(data, offset)
        if revision != 1:
            raise DamagedError(_REVISION_ERROR)
        if not flags & _BASE:
            rows.append((index & INDEX, flags, hash_value, unpack_aux(data, offset + first)[0], 0))
        if len(rows) > INDEX:
            raise DamagedError("corrupt: a version table has more entries than indexes exist")
        if not next_offset:
            return rows
        offset += next_offset
