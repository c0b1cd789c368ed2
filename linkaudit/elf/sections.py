"""An ELF file's sections, which the loader ignores. Cheap enough to read for every finding."""

import io
import os
from itertools import starmap
from struct import Struct, unpack_from

from linkaudit.elf.errors import DamagedError, LimitError, NotElfError
from linkaudit.elf.image import MAGIC, Source
from linkaudit.records import NamedTuple

MAX_SECTION_BYTES = 256 << 20  # once uncompressed
MAX_SECTIONS = 1 << 20
SHT_SYMTAB, SHT_NOBITS = 2, 8
_SHF_COMPRESSED, _ZLIB, _ZSTD, _SHN_XINDEX = 0x800, 1, 2, 0xFFFF


class Section(NamedTuple):
    name: int  # an offset into the table of names
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class Sections:
    """Of a whole file, or of the archive member at `start`. Raises `ElfError`."""

    def __init__(self, path: str, start: int = 0) -> None:
        self.path, self._start = path, start
        with Source(path) as source:
            self._identity = source.identity
            header = source.read(start, 64, "the header")
            if not header.startswith(MAGIC) or header[4] not in (1, 2) or header[5] not in (1, 2):
                raise NotElfError("not ELF")
            self.bits, self.byte_order = 32 * header[4], "<>"[header[5] - 1]
            self.table, names = self._read_table(source, header)
            has_names = 0 < names < len(self.table)
            self._names = self._read_section(source, self.table[names]) if has_names else b""

    def _read_table(self, source: Source, header: bytes) -> tuple[list[Section], int]:
        is_64_bit = self.bits == 64
        table_offset, count, names = unpack_from(
            self.byte_order + ("40xQ12xHH" if is_64_bit else "32xI12xHH"), header
        )
        if not table_offset:
            return [], 0
        layout = Struct(self.byte_order + ("IIQ8xQQII16x" if is_64_bit else "III4xIIII8x"))
        table_offset += self._start
        first = Section(*layout.unpack(source.read(table_offset, layout.size, "the section table")))
        count = count or first.size  # numbers too large for the header are kept in entry 0
        if count > MAX_SECTIONS:
            raise LimitError(f"{count} sections is over the limit of {MAX_SECTIONS}")
        rows = layout.iter_unpack(
            source.read(table_offset, layout.size * count, "the section table")
        )
        return [*starmap(Section, rows)], first.link if names == _SHN_XINDEX else names

    def list_by_prefix(self, prefix: str) -> list[Section]:
        """The sections with contents whose names start with this text."""
        text = prefix.encode()
        if text not in self._names:
            return []
        return [
            section
            for section in self.table
            if self._names.startswith(text, section.name)
            and section.size
            and section.type != SHT_NOBITS
        ]

    def find_section(self, name: str) -> Section | None:
        """By name. `.debug_info` also finds the `.zdebug_info` of older toolchains."""
        matches = self.list_by_prefix(f"{name}\0") or self.list_by_prefix(f".z{name[1:]}\0")
        return matches[0] if matches else None

    def read_contents(self, name: str) -> bytes:
        """A section's bytes, uncompressed; none if it is absent."""
        section = self.find_section(name)
        if section is None:
            return b""
        data = self.read_raw(section)
        if section.flags & _SHF_COMPRESSED:
            header = Struct(self.byte_order + ("I4xQ8x" if self.bits == 64 else "II4x"))
            method, size = header.unpack_from(data.ljust(header.size))
            if method == _ZSTD:
                return _decompress_zstd(data[header.size :], size)
            if method != _ZLIB:
                raise DamagedError(f"{name} has the unknown compression type {method}")
            return _decompress_zlib(data[header.size :], size)
        if self._names.startswith(b".z", section.name):
            return _decompress_zlib(data[12:], int.from_bytes(data[4:12], "big"))
        return data

    def read_raw(self, section: Section) -> bytes:
        with Source(self.path) as source:
            if source.identity != self._identity:
                raise DamagedError("changed while being read")
            return self._read_section(source, section)

    def _read_section(self, source: Source, section: Section) -> bytes:
        _check_section_size(section.size)
        return source.read(self._start + section.offset, section.size, "a section")

    def read_build_id(self) -> bytes:
        return self.read_contents(".note.gnu.build-id")[16:]

    def read_link(self, name: str) -> tuple[str, bytes]:
        """The file name in debug link section `name`, and the CRC or build id that follows."""
        target, _, checksum_or_id = self.read_contents(name).partition(b"\0")
        return os.fsdecode(target), checksum_or_id


def _check_section_size(size: int) -> None:
    if size > MAX_SECTION_BYTES:
        raise LimitError(f"a section is over the limit of {MAX_SECTION_BYTES >> 20} MiB")


def _decompress_zlib(data: bytes, size: int) -> bytes:
    import zlib

    _check_section_size(size)
    try:
        return zlib.decompressobj().decompress(data, max(size, 1))
    except zlib.error:
        raise DamagedError("a compressed section is corrupt") from None


def _decompress_zstd(data: bytes, size: int) -> bytes:
    """lld and mold write a section as several frames, which `ZstdFile` concatenates."""
    _check_section_size(size)
    try:
        from compression import zstd
    except ImportError:
        raise DamagedError("it is compressed with zstd, and this Python has no zstd") from None
    try:
        with zstd.ZstdFile(io.BytesIO(data)) as stream:
            return stream.read(size)
    except zstd.ZstdError, EOFError:
        raise DamagedError("a compressed section is corrupt") from None
