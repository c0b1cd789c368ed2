"""The link interface of a relocatable object file, and of an archive of them."""

import os
from bisect import bisect_left
from collections.abc import Iterable
from struct import Struct, unpack_from

from linkaudit.elf.archive import Member, iter_members
from linkaudit.elf.errors import DamagedError, ElfError, NotElfError, UnsupportedError
from linkaudit.elf.image import Source
from linkaudit.elf.sections import SHT_NOBITS, SHT_SYMTAB, Section, Sections
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple

_STB_LOCAL, _STB_GLOBAL = 0, 1
_SHT_RELA, _SHT_REL, _SHT_SYMTAB_SHNDX = 4, 9, 18
_SHF_EXECINSTR, _SHF_MERGE, _SHF_STRINGS, _SHF_GROUP = 0x4, 0x10, 0x20, 0x200
_SHN_LORESERVE, _SHN_XINDEX = 0xFF00, 0xFFFF
_STT_OBJECT, _STT_FUNC, _STT_TLS, _STT_GNU_IFUNC = 1, 2, 6, 10
FUNCTION = "function"
SYMBOL_KINDS = {
    _STT_OBJECT: "variable",
    _STT_FUNC: FUNCTION,
    _STT_TLS: "thread-local variable",
    _STT_GNU_IFUNC: FUNCTION,
}
_EM_X86_64, _R_X86_64_PC32 = 62, 2
_MAX_NAME_BYTES = 1 << 14
_MAX_CONSTANT_BYTES = 256

type Architecture = tuple[int, int, str]  # e_machine, bits and byte order
type _Relocation = tuple[int, int, int, int]  # offset, symbol index, type and addend


class _Entry(NamedTuple):
    name_offset: int
    binding: int
    type: int
    section: int  # 0 if undefined; -1 if common or absolute
    value: int
    size: int


class Definition(NamedTuple):
    member: Member
    symbol_index: int
    kind: str  # a value of SYMBOL_KINDS; empty for an assembler label
    size: int


class ObjectFile:
    """Raises `ElfError`, also for an object that holds only a compiler's intermediate code."""

    def __init__(self, member: Member) -> None:
        self._member = member
        with Source(member.path) as source:
            header = source.read(member.offset, 20, "the header")
        if header.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b")):
            raise UnsupportedError("LLVM bitcode, with no machine code")
        sections = self._sections = Sections(member.path, member.offset)
        file_type, machine = unpack_from(sections.byte_order + "HH", header, 16)
        if file_type != 1:
            raise NotElfError("not a relocatable object")
        self.architecture: Architecture = machine, sections.bits, sections.byte_order
        self._contents: Memo[int, bytes] = Memo(self._read_section)
        self._relocations: Memo[int, list[_Relocation]] = Memo(self._read_relocations)
        self._strings = b""
        self._entries = self._read_entries()
        if b"\0__gnu_lto_slim\0" in self._strings:
            raise UnsupportedError("an LTO object, with no machine code")

    def _get_section(self, index: int) -> Section:
        if not 0 <= index < len(self._sections.table):
            raise DamagedError(f"corrupt: section index {index} is out of range")
        return self._sections.table[index]

    def _read_section(self, index: int) -> bytes:
        section = self._get_section(index)
        return b"" if section.type == SHT_NOBITS else self._sections.read_raw(section)

    def _read_rows(self, section: Section, row_format: str) -> list[tuple[int, ...]]:
        layout = Struct(self._sections.byte_order + row_format)
        data = self._sections.read_raw(section)
        return [*layout.iter_unpack(data[: len(data) - len(data) % layout.size])]

    def _read_entries(self) -> list[_Entry]:
        by_type = {section.type: section for section in self._sections.table}
        if not (table := by_type.get(SHT_SYMTAB)):
            return []
        self._strings = self._read_section(table.link)
        extension = by_type.get(_SHT_SYMTAB_SHNDX)
        large_indexes = self._read_rows(extension, "I") if extension else []
        is_64_bit, entries = self._sections.bits == 64, list[_Entry]()
        for name, *fields in self._read_rows(table, "IBxHQQ" if is_64_bit else "IIIBxH"):
            info, section, value, size = fields if is_64_bit else (*fields[2:], *fields[:2])
            if section == _SHN_XINDEX and len(entries) < len(large_indexes):
                (section,) = large_indexes[len(entries)]
            elif section >= _SHN_LORESERVE:
                section = -1
            entries.append(_Entry(name, info >> 4, info & 15, section, value, size))
        return entries

    def _get_name(self, entry: _Entry) -> str:
        start = entry.name_offset
        end = self._strings.find(b"\0", start, start + _MAX_NAME_BYTES)
        return os.fsdecode(self._strings[start : end if end >= 0 else start + _MAX_NAME_BYTES])

    def list_references(self) -> list[str]:
        return [self._get_name(entry) for entry in self._entries[1:] if entry.section == 0]

    def list_strong_definitions(self) -> dict[str, Definition]:
        """Without weak, unique, common and COMDAT symbols, whose duplicates a linker merges."""
        link_once = set(self._sections.list_by_prefix(".gnu.linkonce."))
        definitions = {}
        for index, entry in enumerate(self._entries):
            if entry.binding == _STB_GLOBAL and entry.section > 0:
                section = self._get_section(entry.section)
                if not (section.flags & _SHF_GROUP or section in link_once):
                    kind = SYMBOL_KINDS.get(entry.type, "")
                    definition = Definition(self._member, index, kind, entry.size)
                    definitions[self._get_name(entry)] = definition
        return definitions

    def has_string(self, text: str) -> bool:
        needle = os.fsencode(text) + b"\0"
        sections = self._sections.list_by_prefix(".rodata")
        return any(needle in self._sections.read_raw(section) for section in sections)

    def compute_fingerprint(self, definition: Definition) -> int:
        """A hash of the symbol's bytes and relocation targets, independent of its offset."""
        entry = self._entries[definition.symbol_index]
        start, end = entry.value, entry.value + entry.size
        relocations = self._relocations[entry.section]
        selected = relocations[
            bisect_left(relocations, (start,)) : bisect_left(relocations, (end,))
        ]
        targets = [(row[0] - start, self._describe_target(row)) for row in selected]
        contents = self._contents[entry.section][start:end].rstrip(b"\0")  # .bss equals zeros
        return hash((definition.kind, entry.size, contents, *targets))

    def _read_relocations(self, section_index: int) -> list[_Relocation]:
        word, shift = ("Q", 32) if self._sections.bits == 64 else ("I", 8)
        formats = {_SHT_REL: word * 2, _SHT_RELA: word * 2 + word.lower()}
        for section in self._sections.table:
            if section.info == section_index and section.type in formats:
                return sorted(
                    (offset, info >> shift, info & ((1 << shift) - 1), sum(addend))
                    for offset, info, *addend in self._read_rows(section, formats[section.type])
                )
        return []

    def _describe_target(self, relocation: _Relocation) -> object:
        """A global symbol's name, or the start of the local constant that is addressed."""
        _, symbol_index, kind, addend = relocation
        if symbol_index >= len(self._entries):
            raise DamagedError(f"corrupt: symbol index {symbol_index} is out of range")
        entry = self._entries[symbol_index]
        if entry.binding != _STB_LOCAL or entry.section <= 0:
            return self._get_name(entry), addend
        flags = self._get_section(entry.section).flags
        if flags & _SHF_EXECINSTR:
            return None
        is_relative = (self.architecture[0], kind) == (_EM_X86_64, _R_X86_64_PC32)
        start = max(entry.value + addend + 4 * is_relative, 0)
        data = self._contents[entry.section][start : start + _MAX_CONSTANT_BYTES]
        is_number = flags & _SHF_MERGE and not flags & _SHF_STRINGS
        return data[:8] if is_number else data.partition(b"\0")[0]


class Archive:
    """Raises `ElfError` if the archive is damaged. An unreadable member is only recorded."""

    def __init__(self, path: str, host_path: str) -> None:
        self.path = path
        self.architecture: Architecture | None = None
        self.definitions: dict[str, Definition] = {}  # the first, which a linker extracts
        self.references: dict[str, Member] = {}  # the first member that needs each name
        self.unreadable_members: list[tuple[Member, str]] = []  # with the cause
        with Source(host_path) as source:
            members = dict.fromkeys(iter_members(source))
        for member in members:
            try:
                object_file = ObjectFile(member)
                definitions = object_file.list_strong_definitions()
            except ElfError as error:
                self.unreadable_members.append((member, str(error)))
                continue
            self.architecture = self.architecture or object_file.architecture
            for name, definition in definitions.items():
                self.definitions.setdefault(name, definition)
            for name in object_file.list_references():
                self.references.setdefault(name, member)

    def compute_fingerprints(self, names: Iterable[str]) -> dict[str, int]:
        by_member: dict[Member, list[str]] = {}
        for name in names:
            by_member.setdefault(self.definitions[name].member, []).append(name)
        fingerprints = {}
        try:
            for member, member_names in by_member.items():
                object_file = ObjectFile(member)
                for name in member_names:
                    fingerprints[name] = object_file.compute_fingerprint(self.definitions[name])
        except ElfError as error:
            raise error.attach_path(self.path) from None
        return fingerprints

    def has_string(self, name: str) -> bool:
        """Whether the member that defines `name` also holds it as a string, as for `dlsym`."""
        return ObjectFile(self.definitions[name].member).has_string(name)

    def describe_definition(self, name: str) -> str:
        member, _, kind, size = self.definitions[name]
        return f"{self.path}({member.name}): {name}, a {kind or 'symbol'} of {size} bytes"
