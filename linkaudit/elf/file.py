"""One program or shared library: its link interface, read once and never changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

from linkaudit.elf import validation
from linkaudit.elf.errors import DamagedError, ElfError, NotLoadableError
from linkaudit.elf.hashes import (
    DT_GNU_HASH,
    DT_HASH,
    MAX_SYMBOLS,
    read_gnu_table,
    read_sysv_count,
    unpack_words,
)
from linkaudit.elf.image import ET_EXEC, PT_DYNAMIC, PT_INTERP, Image, Segment, Source
from linkaudit.elf.relocations import References, check_relocations
from linkaudit.elf.startup import read_cpu_level, read_last_constructor
from linkaudit.elf.strings import read_strings
from linkaudit.elf.symbols import Symbol, SymbolTable
from linkaudit.elf.versions import read_versions
from linkaudit.memo import lazy

DT_NEEDED, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_SYMBOLIC = (
    1,
    5,
    6,
    10,
    14,
    15,
    16,
)
DT_BIND_NOW, DT_RUNPATH, DT_FLAGS, DT_VERSYM, DT_FLAGS_1 = 24, 29, 30, 0x6FFFFFF0, 0x6FFFFFFB
DT_AUXILIARY, DT_FILTER = 0x7FFFFFFD, 0x7FFFFFFF
DF_SYMBOLIC, DF_BIND_NOW, DF_STATIC_TLS = 0x2, 0x8, 0x10
DF_1_NOW, DF_1_NOOPEN, DF_1_NODEFLIB, DF_1_PIE = 0x1, 0x40, 0x800, 0x8000000

MAX_DYNAMIC_ENTRIES = 16384
_DEPENDENCY_TAGS = (DT_NEEDED, DT_AUXILIARY, DT_FILTER)
_TEXT_TAGS = (DT_SONAME, DT_RPATH, DT_RUNPATH)
_STRING_TAGS = frozenset(_DEPENDENCY_TAGS + _TEXT_TAGS)


def read_elf(path: str) -> ElfFile:
    """Read a file, or raise an `ElfError` with the cause."""
    with Source(path) as source:
        return ElfFile(source)


class ElfFile:
    """Compared by identity: hard links and symlinks to one file share one record."""

    def __init__(self, source: Source, *, is_target: bool = False) -> None:
        """If it `is_target`, `references` is read now, so that the file is opened only once."""
        image = Image(source)
        image.read_ahead()
        self._headers = image.copy_headers(source)
        self.host_path, self.identity = source.path, source.identity
        self.mode, self.size = source.status.st_mode, source.size
        self.machine, self.segments = image.machine, image.segments
        self._segments_by_type = {segment.type: segment for segment in reversed(self.segments)}
        self.is_truncated = image.is_truncated
        self._is_verified = False
        self.interpreter: str | None = None
        self.tags: dict[int, int] = {}  # the last value of each dynamic tag
        self.dependencies: list[tuple[int, str]] = []  # NEEDED, FILTER and AUXILIARY, in order
        self.soname: str | None = None
        self.rpath: str | None = None
        self.runpath: str | None = None
        try:
            self.symbols = self._read_link_interface(image)
        except DamagedError:
            if image.has_only_debug_data():
                raise NotLoadableError("a separate debug file, not a program or library") from None
            raise
        self.needed = [name for tag, name in self.dependencies if tag == DT_NEEDED]
        self.flags, self.flags_1 = self.tags.get(DT_FLAGS, 0), self.tags.get(DT_FLAGS_1, 0)
        self.symbolic = DT_SYMBOLIC in self.tags or bool(self.flags & DF_SYMBOLIC)
        # What the loader refuses to load as a library.
        self.is_executable = image.type == ET_EXEC or bool(self.flags_1 & DF_1_PIE)
        # Old linkers did not flag PIEs, and a few libraries (libc) name an interpreter.
        self.is_program = self.is_executable or bool(self.interpreter and not self.soname)
        if not self.is_program:
            validation.check_library_header(image)
        validation.check_addresses(image, self.tags, is_program=self.is_program)
        if validation.DT_RELR in self.tags:
            validation.check_packed_relocations(self.needed, self.needed_versions)
        self.cpu_level = read_cpu_level(image)
        self.constructor = b"" if self.is_program else read_last_constructor(image, self.tags)
        if (is_target or self.is_program) and self.tags:  # every audit needs copy relocations
            self.references = References(image, self.tags)

    def _read_link_interface(self, image: Image) -> SymbolTable:
        validation.check_segments(image)
        if segment := self.find_segment(PT_INTERP):
            text = image.read(
                segment.offset, min(segment.file_size, 4096), "the interpreter's name"
            )
            self.interpreter = os.fsdecode(text.partition(b"\0")[0]) or None
            # The loader ignores a library's interpreter, and some libraries have an empty one.
            if not text.endswith(b"\0") or not (self.interpreter or len(text) == 1):
                raise DamagedError("corrupt: the interpreter's name is empty or does not end")
        if segment := self.find_segment(PT_DYNAMIC):
            return self._read_symbols(image, self._read_dynamic(image, segment))
        if image.type != ET_EXEC:  # whether a program needs one depends on its interpreter
            raise DamagedError("corrupt: no dynamic section")
        return SymbolTable(self.host_path, self.machine)

    def _read_dynamic(self, image: Image, segment: Segment) -> bytes:
        """Read the tags and the names they give, and return the string table."""
        type_code, entry_size = ("Q", 16) if self.machine.bits == 64 else ("I", 8)
        size = min(segment.file_size // entry_size, MAX_DYNAMIC_ENTRIES) * entry_size
        values = unpack_words(
            type_code,
            image.read_table(segment.address, size, "the dynamic section"),
            self.machine.order,
        )
        tag_column, value_column = values[::2].tolist(), values[1::2].tolist()
        if 0 not in tag_column:
            raise DamagedError(
                f"corrupt: the dynamic section has no end within {len(tag_column)} entries"
            )
        del tag_column[tag_column.index(0) :]
        tags = self.tags = dict(zip(tag_column, value_column, strict=False))
        if not (DT_STRTAB in tags and DT_STRSZ in tags and DT_SYMTAB in tags):
            raise DamagedError("corrupt: the dynamic section names no symbol or string table")
        strings = image.read_table(tags[DT_STRTAB], tags[DT_STRSZ], "the string table")
        is_string = list(map(_STRING_TAGS.__contains__, tag_column))
        texts = read_strings(strings, list(compress(value_column, is_string)))
        pairs = list(zip(compress(tag_column, is_string), texts, strict=True))
        self.dependencies = [pair for pair in pairs if pair[0] in _DEPENDENCY_TAGS]
        self.soname, self.rpath, self.runpath = map(dict(pairs).get, _TEXT_TAGS)
        return strings

    def _read_symbols(self, image: Image, strings: bytes) -> SymbolTable:
        tags = self.tags
        check_relocations(image, tags)
        gnu = read_gnu_table(image, tags[DT_GNU_HASH]) if DT_GNU_HASH in tags else None
        if gnu and gnu.keys:
            count = gnu.first + len(gnu.keys)
        elif DT_HASH in tags:
            count = read_sysv_count(image, tags[DT_HASH])
        else:  # nothing is exported, so only the relocations tell how long the table is
            self.references = References(image, tags)
            count = max(self.references.numbers, default=0) + 1
        if count > MAX_SYMBOLS:
            raise DamagedError(f"{count} symbols is over the limit of {MAX_SYMBOLS}")
        entry_size = 24 if self.machine.bits == 64 else 16
        entries = image.read_table(tags[DT_SYMTAB], count * entry_size, "the symbol table")
        indexes = b""
        if DT_VERSYM in tags:
            indexes = image.read_table(tags[DT_VERSYM], count * 2, "the symbol version table")
        versions = read_versions(image, tags, strings)
        table = SymbolTable(self.host_path, self.machine, entries, strings, indexes, versions, gnu)
        _ = table.imports  # every audit needs them; parsing them now reports corruption early
        return table

    def find_segment(self, segment_type: int) -> Segment | None:
        """The first segment of this type."""
        return self._segments_by_type.get(segment_type)

    @contextmanager
    def reopen_image(self) -> Iterator[Image]:
        """Reopen the file, to read the parts that few audits need."""
        try:
            with Source(self.host_path) as source:
                if source.identity != self.identity:
                    raise DamagedError("changed while being read")
                yield self._headers.copy_headers(source)
        except ElfError as error:
            raise error.attach_path(self.host_path) from None

    def verify_tables(self) -> None:
        """Check for corruption in the parts that are otherwise read only on demand."""
        if self.is_truncated:
            raise DamagedError("truncated: the section table lies past the end of the file")
        if not self._is_verified:
            self.references.verify_entries(self.symbols.count)
            self.symbols.verify_names()
            self._is_verified = True

    @lazy
    def references(self) -> References:
        with self.reopen_image() as image:
            return References(image, self.tags)

    @lazy
    def copies(self) -> list[Symbol]:
        """The variables that a program copies out of its libraries at start-up."""
        if not self.is_program or not self.tags:
            return []
        return [self.symbols[number] for number in self.references.list_copied_symbols()]

    @lazy
    def defined_versions(self) -> frozenset[str]:
        return frozenset(v.name for v in self.symbols.versions.values() if v.library is None)

    @lazy
    def needed_versions(self) -> dict[str, set[str]]:
        """The required (non-weak) symbol versions, by library name."""
        needed: dict[str, set[str]] = {}
        for name, library, weak, _ in self.symbols.versions.values():
            if library is not None and not weak:
                needed.setdefault(library, set()).add(name)
        return needed

    @property
    def binds_now(self) -> bool:
        """Whether functions are looked up at load time, not at their first call."""
        return bool(DT_BIND_NOW in self.tags or self.flags & DF_BIND_NOW or self.flags_1 & DF_1_NOW)
