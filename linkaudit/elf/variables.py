"""The variables of `.symtab`, which includes hidden ones and which `strip` removes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from struct import Struct

from linkaudit.elf.errors import ElfError
from linkaudit.elf.file import ElfFile
from linkaudit.elf.sections import SHT_SYMTAB, Section, Sections
from linkaudit.elf.symbols import OBJECT, TLS

_IS_VARIABLE = bytes(info & 15 in (OBJECT, TLS) for info in range(256))
_SHF_WRITE = 1
_MAX_NAME_BYTES = 4096


def _find_static_table(file: ElfFile) -> tuple[Sections, Section, Section] | None:
    """The sections of `file`, its `.symtab` and the string table of that. Raises `ElfError`."""
    sections = Sections(file.host_path)
    table = next((section for section in sections.table if section.type == SHT_SYMTAB), None)
    if table is None or table.link >= len(sections.table):
        return None
    return sections, table, sections.table[table.link]


def read_static_names(file: ElfFile) -> bytes:
    """The string table of `.symtab`; empty if it is absent or unreadable."""
    with suppress(ElfError):
        if table := _find_static_table(file):
            return table[0].read_raw(table[2])
    return b""


def count_static_names(file: ElfFile, prefixes: Iterable[str]) -> int:
    """The number of names in `.symtab` that start with one of `prefixes`."""
    names = read_static_names(file)
    return sum(names.count(b"\0" + os.fsencode(prefix)) for prefix in prefixes)


def read_static_variables(
    file: ElfFile, prefix: bytes = b"", *, is_local_only: bool = False
) -> dict[str, int] | None:
    """The address of each writable variable of `.symtab` whose name starts with `prefix`.

    None if the table is absent or unreadable: the loader does not need it.
    """
    try:
        if (table := _find_static_table(file)) is None:
            return None
        sections, symbols, strings = table
        if is_local_only:  # they come first, and `info` is their count
            local_size = symbols.info * (24 if sections.bits == 64 else 16)
            symbols = symbols._replace(size=min(symbols.size, local_size))
        entries = _iter_variables(sections, sections.read_raw(symbols))
        if not (rows := [row for row in entries if row[0] < strings.size]):
            return {}
        first, end = min(rows)[0], min(max(rows)[0] + _MAX_NAME_BYTES, strings.size)
        names = sections.read_raw(strings._replace(offset=strings.offset + first, size=end - first))
    except ElfError:
        return None
    variables = {}
    for offset, address in rows:
        if names.startswith(prefix, start := offset - first):
            name = names[start : max(start, names.find(b"\0", start, start + _MAX_NAME_BYTES))]
            variables[name.decode("utf-8", "surrogateescape")] = address
    return variables


def _iter_variables(sections: Sections, entries: bytes) -> Iterator[tuple[int, int]]:
    """The name offset and address of each writable variable in `entries`."""
    read_only = sections.list_by_prefix(".data.rel.ro")
    writable_indexes = {
        index
        for index, section in enumerate(sections.table)
        if section.flags & _SHF_WRITE and section not in read_only
    }
    is_64_bit = sections.bits == 64
    layout = Struct(sections.byte_order + ("I2xHQQ" if is_64_bit else "III2xH"))
    end = len(entries) - len(entries) % layout.size
    info_offset, section_offset = (4, 6) if is_64_bit else (12, 14)
    section_offset += sections.byte_order == ">"
    is_writable = bytearray(256)  # by the low byte of a section index
    for index in writable_indexes:
        is_writable[index & 255] = 1
    # Two columns select the few entries that are worth decoding.
    mask = int.from_bytes(entries[info_offset : end : layout.size].translate(_IS_VARIABLE))
    mask &= int.from_bytes(entries[section_offset : end : layout.size].translate(is_writable))
    selectors = mask.to_bytes(end // layout.size)
    index = -1
    while (index := selectors.find(1, index + 1)) >= 0:
        offset = index * layout.size
        if is_64_bit:
            start, section_index, address, _ = layout.unpack_from(entries, offset)
        else:
            start, address, _, section_index = layout.unpack_from(entries, offset)
        if section_index in writable_indexes:
            yield start, address
