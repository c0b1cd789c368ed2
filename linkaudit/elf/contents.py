"""Reading a file's code and data: symbol contents and strings."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import islice

from linkaudit.elf.file import DT_STRSZ, DT_STRTAB, ElfFile
from linkaudit.elf.image import PF_W, PF_X, PT_GNU_EH_FRAME, PT_NOTE, Image, locate_address
from linkaudit.elf.relocations import DT_RELA, DT_RELASZ
from linkaudit.elf.symbols import Symbol

MAX_MATCH_BYTES = 8192
MAX_SYMBOL_BYTES = 1 << 20
_CHUNK_BYTES = 4 << 20
_MAX_JOINED_CHUNKS = 16


def read_symbols(file: ElfFile, symbols: Iterable[Symbol]) -> Iterator[bytes | None]:
    """The first MiB of each symbol's bytes; None for one with no bytes in the file (.bss)."""
    with file.reopen_image() as image:
        for symbol in symbols:
            size = min(symbol.size, MAX_SYMBOL_BYTES)
            is_in_file = any(
                load.address <= symbol.value <= load.address + load.file_size - max(size, 1)
                for load in image.loads
            )
            yield image.read_table(symbol.value, size, "a symbol") if is_in_file else None


def read_chunks(file: ElfFile, *, code: bool = False) -> Iterator[bytes]:
    """The file's constants (or its code), without symbol names or debug data.

    Chunks overlap by MAX_MATCH_BYTES, so any shorter match is complete in one of them.
    """
    with file.reopen_image() as image:
        tables = sorted(_iter_link_tables(image, file.tags))
        read_only = [load for load in image.loads if not load.flags & PF_W] or image.loads
        text = [load for load in read_only if load.flags & PF_X]
        # The unwinding index is a constant too, so it shows whether code has a segment to itself.
        index = file.find_segment(PT_GNU_EH_FRAME)
        has_separate_code = index and not any(
            0 <= index.address - t.address < t.file_size for t in text
        )
        selected = (
            text
            if code
            else [load for load in read_only if not (has_separate_code and load in text)]
        )
        end = 0
        for offset, length in sorted([(load.offset, load.file_size) for load in selected]):
            begin, end = max(offset, end), max(offset + length, end)  # segments may overlap
            for table_offset, table_size in (*tables, (end, 0)):
                stop = min(table_offset, end)
                for position in range(begin, stop, _CHUNK_BYTES):
                    size = min(_CHUNK_BYTES + MAX_MATCH_BYTES, stop - position)
                    yield image.read(position, size, "a segment")
                begin = max(begin, table_offset + table_size)


def _iter_link_tables(image: Image, tags: dict[int, int]) -> Iterator[tuple[int, int]]:
    """The offset and size of the string table, and of a relocation table that is worth skipping."""
    for address_tag, size_tag, min_size in (
        (DT_STRTAB, DT_STRSZ, 0),
        (DT_RELA, DT_RELASZ, 1 << 20),
    ):
        if address_tag in tags and (size := tags.get(size_tag, 0)) >= min_size:
            yield locate_address(image.loads, tags[address_tag], "a dynamic table")[0], size


def read_constants(file: ElfFile) -> bytes:
    """The file's first _MAX_JOINED_CHUNKS chunks of constants, with a NUL before each string."""
    return b"\0".join([b"", *islice(read_chunks(file), _MAX_JOINED_CHUNKS)])


def find_byte_strings(file: ElfFile, needles: Iterable[bytes], *, code: bool = False) -> set[bytes]:
    """Those of the byte strings that occur in the file's constants (or code)."""
    expected, matches = set(needles), set[bytes]()
    for chunk in read_chunks(file, code=code):
        matches.update([needle for needle in expected - matches if needle in chunk])
        if matches == expected:
            break
    return matches


def search_pattern(file: ElfFile, pattern: bytes) -> re.Match[bytes] | None:
    """The first match in the file's constants. A pattern that starts with a literal is fast."""
    for chunk in read_chunks(file):
        match = re.search(pattern, chunk)
        if match and match.start() < _CHUNK_BYTES:  # a match in the overlap may be truncated
            return match
    return None


def read_build_id(file: ElfFile) -> bytes | None:
    """The GNU build ID, which strip and patchelf preserve."""
    header = struct.pack(file.machine.order + "I", 3) + b"GNU\0"
    with file.reopen_image() as image:
        for segment in file.segments:
            if segment.type == PT_NOTE:
                notes = image.read(segment.offset, min(segment.file_size, 4096), "the notes")
                if (position := notes.find(header, 8)) >= 0:
                    (size,) = struct.unpack_from(file.machine.order + "I", notes, position - 4)
                    return notes[position + 8 : position + 8 + size]
    return None
