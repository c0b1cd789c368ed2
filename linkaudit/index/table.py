"""Lookup tables over a set of ELF files.

A record keeps a file's dependency names and GNU hash table, about a twentieth of its symbol data.
A symbol lookup therefore gives candidates, which the caller confirms by name.
"""

from collections.abc import Iterable, Iterator, Sequence

from linkaudit.elf.file import ElfFile
from linkaudit.elf.hashes import GnuTable
from linkaudit.loader.files import Linkage, get_stem
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

# Up to this many keys, a file's keys go in a dictionary. A larger file's own table is probed, so
# neither thousands of small plugins nor a few huge libraries make a lookup slow.
_MAX_COPIED_KEYS = 128


class FileRecord(NamedTuple):
    path: str  # real
    soname: str
    needed: tuple[str, ...]  # without directories
    is_program: bool
    calls_dlopen: bool
    size: int
    keys: Sequence[int]
    hash_table: GnuTable | None


def create_record(path: str, file: ElfFile) -> FileRecord:
    needed = tuple([name.rpartition("/")[2] for name in file.needed])
    keys, hash_table = file.symbols.ordered_keys, file.symbols.gnu_table
    return FileRecord(
        path,
        file.soname or "",
        needed,
        file.is_program,
        calls_dlopen(file),
        file.size,
        keys,
        hash_table,
    )


def create_link_record(path: str, linkage: Linkage) -> FileRecord:
    """A record that serves only to find dependents and libraries."""
    soname, needed, is_program = linkage
    names = tuple([name.rpartition("/")[2] for name in needed])
    return FileRecord(path, soname, names, is_program, False, 0, (), None)


def calls_dlopen(file: ElfFile) -> bool:
    imports = file.symbols.imports
    return "dlopen" in imports or "dlmopen" in imports


class FileTable:
    def __init__(self, records: Iterable[FileRecord]) -> None:
        self.records = list(records)
        self._definers_by_hash: dict[int, tuple[FileRecord, ...]] = {}

    @lazy
    def dependents(self) -> dict[str, list[FileRecord]]:
        """By DT_NEEDED name."""
        table: dict[str, list[FileRecord]] = {}
        for record in self.records:
            for name in record.needed:
                table.setdefault(name, []).append(record)
        return table

    @lazy
    def libraries(self) -> dict[str, list[FileRecord]]:
        """By the stem of their soname or file name."""
        table: dict[str, list[FileRecord]] = {}
        for record in self.records:
            if not record.is_program:
                for name in {get_stem(record.soname), get_stem(record.path.rpartition("/")[2])}:
                    table.setdefault(name, []).append(record)
        return table

    @lazy
    def dlopen_callers(self) -> list[FileRecord]:
        return [record for record in self.records if record.calls_dlopen]

    @lazy
    def _definers(self) -> tuple[dict[int, list[FileRecord]], list[tuple[FileRecord, GnuTable]]]:
        by_key: dict[int, list[FileRecord]] = {}
        probed = []
        for record in self.records:
            if record.hash_table and len(record.keys) > _MAX_COPIED_KEYS:
                probed.append((record, record.hash_table))
            else:
                for key in record.keys:
                    by_key.setdefault(key, []).append(record)
        return by_key, probed

    def find_definers(self, name_hash: int) -> Sequence[FileRecord]:
        """The files that may define a symbol with this GNU hash."""
        if name_hash not in self._definers_by_hash:  # the plugins of one host share their imports
            self._definers_by_hash[name_hash] = tuple(self._probe_records(name_hash))
        return self._definers_by_hash[name_hash]

    def _probe_records(self, name_hash: int) -> Iterator[FileRecord]:
        by_key, probed = self._definers
        key = name_hash | 1
        for record, (first, buckets, keys, ends) in probed:
            start = buckets[name_hash % len(buckets)] - first
            if start >= 0 and key in keys[start : ends.find(1, start) + 1]:
                yield record
        yield from by_key.get(key, ())
