"""Which object file or archive member in a build directory defines a symbol."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from struct import Struct

from linkaudit.elf.archive import ARCHIVE_MAGIC, THIN_MAGIC, iter_members
from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.elf.sections import SHT_NOBITS, SHT_SYMTAB, Sections
from linkaudit.elf.symbols import HIDDEN, INTERNAL, LOCAL, UNDEFINED, Symbol
from linkaudit.records import NamedTuple

_SUFFIXES = (".o", ".a", ".os", ".lo", ".obj", ".po", ".pic")
_STT_FILE, _SHN_LORESERVE = 4, 0xFF00
_HEAD_BYTES = 512
_MAX_DISTANCE = 0.3  # a linker also rewrites a few instructions
_LTO_UNDEFINED, _LTO_HIDDEN = (2, 3), (2, 3)  # kinds, and visibilities, in GCC's own table


class Definer(NamedTuple):
    label: str  # `dir/file.o` or `dir/libname.a(file.o)`
    source: str  # the name of the source file, if it is recorded
    size: int | None  # of the symbol; unknown before link-time optimisation
    leading_bytes: bytes = b""  # its first bytes


class BuildTree:
    """Paths here are the host's: a build directory is no part of the audited system."""

    def __init__(self, directories: Iterable[str]) -> None:
        self._files = sorted(
            {
                os.path.join(parent, name)
                for directory in directories
                for parent, _, names in os.walk(os.path.abspath(directory))
                for name in names
                if name.endswith(_SUFFIXES)
            }
        )
        self._definers: dict[str, list[Definer]] = {}

    def index_symbols(self, names: Collection[str]) -> None:
        """Read every object once for all of these names."""
        requested_names = {os.fsencode(name): name for name in names if name not in self._definers}
        self._definers.update({name: [] for name in requested_names.values()})
        for path in self._files if requested_names else ():
            with suppress(
                ElfError, ValueError
            ):  # a build directory also holds files that are not ELF
                for label, container, start in _iter_object_files(path):
                    with suppress(ElfError, IndexError):
                        for name, definer in _iter_exports(
                            label, Sections(container, start), requested_names
                        ):
                            self._definers[requested_names[name]].append(definer)

    def find_definers(self, symbol: Symbol, linked: bytes, source: str) -> tuple[float, list[str]]:
        """The smallest distance from `symbol`, and the objects at that distance.

        `index_symbols` must have been given its name. `linked` are its bytes in the linked file.
        """
        ranked: dict[float, list[str]] = {}
        for definer in self._definers[symbol.name]:
            named = bool(source) and os.path.basename(definer.source) == os.path.basename(source)
            distance = _compute_distance(definer, symbol, linked)
            if named or distance <= _MAX_DISTANCE:
                ranked.setdefault(distance - named, []).append(definer.label)
        return min(ranked.items(), default=(1, []))


def _compute_distance(definer: Definer, symbol: Symbol, linked: bytes) -> float:
    """The share of bytes that differ, leaving out the zeros that a linker fills in."""
    if definer.size is None:
        return _MAX_DISTANCE
    if definer.size != symbol.size:
        return 1
    differing = sum(a not in (0, b) for a, b in zip(definer.leading_bytes, linked, strict=False))
    return differing / max(len(definer.leading_bytes), 1)


def _iter_object_files(path: str) -> Iterator[tuple[str, str, int]]:
    """The label, file and offset of the object that a file is, or of those that it holds."""
    with Source(path) as source:
        if source.read(0, len(ARCHIVE_MAGIC), "the header") not in (ARCHIVE_MAGIC, THIN_MAGIC):
            yield path, path, 0
            return
        for member in iter_members(source):
            yield f"{path}({member.name})", member.path, member.offset


def _iter_exports(
    label: str, sections: Sections, requested_names: Collection[bytes]
) -> Iterator[tuple[bytes, Definer]]:
    """Each of `requested_names` that an object exports."""
    table = next((section for section in sections.table if section.type == SHT_SYMTAB), None)
    if table is None:
        return
    strings = sections.read_raw(sections.table[table.link])
    slim = b"__gnu_lto_slim\0" in strings
    if not (slim or any(name + b"\0" in strings for name in requested_names)):
        return
    is_64_bit, source = sections.bits == 64, ""
    layout = Struct(sections.byte_order + ("IBBHQQ" if is_64_bit else "IIIBBH"))
    entries = sections.read_raw(table._replace(size=table.size - table.size % layout.size))
    for position, *fields in layout.iter_unpack(entries):
        info, other, section, value, size = fields if is_64_bit else (*fields[2:], *fields[:2])
        name = strings[position : strings.find(b"\0", position)]
        exported = info >> 4 != LOCAL and other & 3 not in (HIDDEN, INTERNAL)
        if info & 15 == _STT_FILE:
            source = source or os.fsdecode(name)
        elif name in requested_names and section != UNDEFINED and exported:
            yield (
                name,
                Definer(label, source, size, _read_leading_bytes(sections, section, value, size)),
            )
    for listing in map(
        sections.read_raw, sections.list_by_prefix(".gnu.lto_.symtab") if slim else ()
    ):
        for name in _iter_lto_exports(listing):
            if name in requested_names:
                yield name, Definer(label, source, None)


def _read_leading_bytes(sections: Sections, number: int, offset: int, size: int) -> bytes:
    if number >= min(len(sections.table), _SHN_LORESERVE):
        return b""
    section = sections.table[number]
    part = section._replace(offset=section.offset + offset, size=min(size, _HEAD_BYTES))
    return b"" if section.type == SHT_NOBITS else sections.read_raw(part)


def _iter_lto_exports(listing: bytes) -> Iterator[bytes]:
    """Each entry is a name, a group's name, and 14 bytes that start with kind and visibility."""
    position = 0
    while position < len(listing):
        name_end = listing.index(b"\0", position)
        fields = listing.index(b"\0", name_end + 1) + 1
        if listing[fields] not in _LTO_UNDEFINED and listing[fields + 1] not in _LTO_HIDDEN:
            yield listing[position:name_end]
        position = fields + 14
