"""The dynamic symbol table, kept as raw bytes and decoded on demand.

Whole-table queries slice one column out of the raw table and run at C speed.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import batched, compress, count, repeat
from operator import and_, attrgetter
from struct import Struct
from weakref import WeakValueDictionary

from linkaudit.elf.columns import find_indexes, find_maximum, match_prefix, read_column, select_rows
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.hashes import (
    MAX_CHAIN,
    GnuTable,
    compute_gnu_hash,
    compute_gnu_hashes,
    unpack_words,
)
from linkaudit.elf.keys import create_key_set
from linkaudit.elf.machines import Machine
from linkaudit.elf.strings import read_string, read_strings
from linkaudit.elf.versions import INDEX, Version
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

LOCAL, GLOBAL, WEAK, UNIQUE = 0, 1, 2, 10
NOTYPE, OBJECT, FUNC, COMMON, TLS, IFUNC = 0, 1, 2, 5, 6, 10
INTERNAL, HIDDEN, PROTECTED = 1, 2, 3
UNDEFINED, ABSOLUTE = 0, 0xFFF1

_INDEX_ERROR = "corrupt: a symbol index lies outside the symbol table"
_ENTRY = {(b, o): Struct(o + f) for b, f in ((32, "IIIBBH"), (64, "IBBHQQ")) for o in "<>"}
_IS_ZERO = bytes([1]) + bytes(255)
_IS_VAGUE = bytes(info >> 4 in (WEAK, UNIQUE) for info in range(256))
_VAGUE_VARIABLE_MASK = bytes(255 * _IS_VAGUE[n] * (n & 15 in (OBJECT, TLS)) for n in range(256))
_IS_GLOBAL = bytes(info >> 4 == GLOBAL for info in range(256))
_ORDINARY = frozenset([b << 4 | t for b in (GLOBAL, WEAK, UNIQUE) for t in (OBJECT, FUNC, IFUNC)])
_TYPICAL_CHAIN_LENGTH = 16
_SCAN_RATIO = 40  # a lookup costs as much as scanning this many symbols
_FINGERPRINT_BYTES = 96
_HASH_BATCH_SIZE = 4096  # numpy's temporary arrays are many times the size of the names
_get_contents = attrgetter("_layout", "_entries", "_strings", "version_indexes", "versions", "_gnu")
_tables_by_fingerprint: WeakValueDictionary[object, SymbolTable] = WeakValueDictionary()
_new = tuple.__new__  # skips NamedTuple's Python-level constructor

RequiredSymbol = tuple[str, Version | None]


class Symbol(NamedTuple):
    number: int  # its index in the table
    name: str
    binding: int
    type: int
    visibility: int
    section: int
    value: int
    size: int
    version: Version | None
    version_index: int  # with the hidden bit

    @property
    def defined(self) -> bool:
        return self.section != UNDEFINED

    @property
    def is_function(self) -> bool:
        return self.type in (FUNC, IFUNC)

    @property
    def is_data(self) -> bool:
        return self.type in (OBJECT, COMMON, TLS)


@lru_cache(maxsize=1 << 14)
def hash_name(name: str) -> int:
    return compute_gnu_hash(name.encode("utf-8", "surrogateescape"))


def hash_names(names: Iterable[str]) -> list[int]:
    hashes: list[int] = []
    for batch in batched(names, _HASH_BATCH_SIZE, strict=False):
        hashes += compute_gnu_hashes([name.encode("utf-8", "surrogateescape") for name in batch])
    return hashes


def _get_items(column: Sequence[int], indexes: Sequence[int]) -> Sequence[int]:
    """The values of `column` at `indexes`. A range is one slice."""
    if isinstance(indexes, range) and indexes.stop <= len(column):
        return column[indexes.start : indexes.stop : indexes.step]
    return list(map(column.__getitem__, indexes))


class SymbolTable:
    def __init__(
        self,
        path: str,
        machine: Machine,
        entries: bytes = b"",
        strings: bytes = b"",
        version_indexes: bytes = b"",
        versions: dict[int, Version] | None = None,
        gnu: GnuTable | None = None,
    ) -> None:
        self._path, self._entries, self._strings, self._gnu = path, entries, strings, gnu
        self._is_64_bit, self._order = machine.bits == 64, machine.order
        self._layout = _ENTRY[machine.bits, machine.order]
        self._unpack = self._layout.unpack_from
        self.count = len(entries) // self._layout.size
        self.version_indexes = unpack_words("H", version_indexes, machine.order)
        self.versions = versions or {}
        self.memory_bytes = len(entries) + len(strings)  # bytes held, for the memory budget
        self.content_id = object()  # the same object for the tables of identical files
        self._share_contents()

    def _share_contents(self) -> None:
        """Adopt the bytes and the decoded columns of an equal table, if one is in memory."""
        fingerprint = (self.count, len(self._strings), self._entries[-_FINGERPRINT_BYTES:])
        other = _tables_by_fingerprint.get(fingerprint)
        if other and _get_contents(other) == _get_contents(self):
            self.__dict__.update(other.__dict__ | {"_path": self._path})
        _tables_by_fingerprint[fingerprint] = self

    @lazy
    def _name_offsets(self) -> array[int]:
        return read_column(self._entries, 0, self._layout.size // 4, self._order)

    def __getitem__(self, number: int) -> Symbol:
        return self.decode_symbol(number, self.get_name(number))

    def get_name(self, number: int) -> str:
        try:
            return read_string(self._strings, self._name_offsets[number])
        except IndexError:
            raise DamagedError(_INDEX_ERROR).attach_path(self._path) from None
        except DamagedError as error:
            raise error.attach_path(self._path) from None

    def decode_symbol(self, number: int, name: str) -> Symbol:
        if self._is_64_bit:
            _, info, other, section, value, size = self._unpack(self._entries, number * 24)
        else:
            _, value, size, info, other, section = self._unpack(self._entries, number * 16)
        index = self.version_indexes[number] if self.version_indexes else 1
        version = self.versions.get(index & INDEX)
        return _new(
            Symbol,
            (number, name, info >> 4, info & 15, other & 3, section, value, size, version, index),
        )

    def get_names(self, numbers: Sequence[int]) -> list[str]:
        try:
            return read_strings(self._strings, _get_items(self._name_offsets, numbers))
        except IndexError:
            raise DamagedError(_INDEX_ERROR).attach_path(self._path) from None
        except DamagedError as error:
            raise error.attach_path(self._path) from None

    def verify_names(self) -> None:
        try:
            if self.count:
                read_string(self._strings, find_maximum(self._name_offsets))
        except DamagedError as error:
            raise error.attach_path(self._path) from None

    @lazy
    def _info_column(self) -> bytes:
        return self._get_column(4, 12)

    def _get_column(self, offset_64: int, offset_32: int) -> bytes:
        """One byte of every entry, given its offset in 64-bit and in 32-bit entries."""
        return self._entries[offset_64 if self._is_64_bit else offset_32 :: self._layout.size]

    # Imports.

    @lazy
    def undefined(self) -> Sequence[int]:
        """The numbers of the undefined symbols."""
        low_offset = (6 if self._is_64_bit else 14) + (self._order == ">")
        size = self._layout.size
        low = self._entries[low_offset::size]  # of each section index
        end = low.rfind(0) + 1
        high = self._entries[low_offset ^ 1 : end * size : size]
        sections = (int.from_bytes(low[:end]) | int.from_bytes(high)).to_bytes(end)[1:]
        if not sections.strip(b"\0"):  # linkers put them first if there is a GNU hash table
            return range(1, end)
        return list(compress(count(1), sections.translate(_IS_ZERO)))

    @lazy
    def imports(self) -> dict[str, int]:
        """The name of each undefined symbol, with its number."""
        return dict(zip(self._undefined_names, self.undefined, strict=True))

    @lazy
    def _undefined_names(self) -> list[str]:
        return self.get_names(self.undefined)

    def get_required_symbols(self) -> set[RequiredSymbol]:
        """Name and version of each undefined symbol that is not weak."""
        return set(compress(*self._iter_imports()))

    def get_import_indexes(self, needs: Set[RequiredSymbol]) -> set[int]:
        imports, strong = self._iter_imports()
        selectors = map(and_, map(needs.__contains__, imports), strong, strict=True)
        return set(compress(self.undefined, selectors))

    def _iter_imports(self) -> tuple[Iterator[RequiredSymbol], Sequence[int]]:
        versions: Iterator[Version | None] = repeat(None)
        if self.version_indexes and self.versions:
            indexes = _get_items(self.version_indexes, self.undefined)
            versions = map(self.versions.get, map(and_, indexes, repeat(INDEX)))
        strong = _get_items(self._info_column.translate(_IS_GLOBAL), self.undefined)
        return zip(self._undefined_names, versions, strict=False), strong

    # Exports.

    @lazy
    def _first_hashed_index(self) -> int:
        return self._gnu.first if self._gnu else 1

    @lazy
    def _keys(self) -> array[int]:
        """The hash key of each symbol from `_first_hashed_index` on."""
        if self._gnu:
            return self._gnu.keys
        return array("I", [value | 1 for value in hash_names(self.get_names(range(1, self.count)))])

    @property
    def ordered_keys(self) -> Sequence[int]:
        return self._keys

    @property
    def gnu_table(self) -> GnuTable | None:
        return self._gnu

    @lazy
    def keys(self) -> Set[int]:
        """The hash keys of everything that the loader can find here."""
        return create_key_set(self._keys, self._gnu)

    @lazy
    def strong_keys(self) -> array[int]:
        """The key of each strong definition: any but C++ vague linkage."""
        selectors = self._strong_selectors
        return select_rows(self._keys, selectors) if 0 in selectors else self._keys

    def get_strong_definitions(self, keys: Set[int]) -> dict[int, str]:
        """The index and name of each strong definition whose key is in `keys`."""
        numbers = self._find_strong_indexes(keys)
        return dict(zip(numbers, self.get_names(numbers), strict=True))

    def _find_strong_indexes(self, keys: Set[int]) -> list[int]:
        first, selectors = self._first_hashed_index, self._strong_selectors
        matches: Iterable[int]
        if self._gnu and len(keys) * _SCAN_RATIO < self.count:
            matches = sorted(set(self._gnu.find_indexes(keys)))
        else:
            matches = compress(range(first, self.count), map(keys.__contains__, self._keys))
        return [number for number in matches if selectors[number - first]]

    @lazy
    def _strong_selectors(self) -> bytearray:
        """For each symbol from `_first_hashed_index` on, 1 if it is a strong definition."""
        first = self._first_hashed_index
        vague = self._vague_linkage[first:]
        selectors = bytearray(vague.translate(_IS_ZERO))
        if 1 in vague:
            # C++ templates and inline functions are weak or unique, and meant to be shared.
            offsets = select_rows(self._name_offsets[first:], vague)
            is_mangled = match_prefix(self._strings, offsets, b"_Z")
            if 0 in is_mangled:
                for index in compress(compress(count(), vague), is_mangled.translate(_IS_ZERO)):
                    selectors[index] = 1
        for number in self.undefined[bisect_left(self.undefined, first) :]:
            selectors[number - first] = 0
        return selectors

    @lazy
    def _vague_linkage(self) -> bytes:
        return self._info_column.translate(_IS_VAGUE)

    @property
    def strong_count(self) -> int:
        """How many definitions are neither weak nor unique."""
        return self._vague_linkage.count(0, self._first_hashed_index)

    def list_vague_variables(self, is_selected: Callable[[Symbol], bool]) -> list[str]:
        """The weak and unique variables of each section whose first one `is_selected`."""
        mask = self._info_column.translate(_VAGUE_VARIABLE_MASK)
        if 255 not in mask:
            return []
        # The low byte of each such variable's section index, and 0 for any other symbol.
        low = self._get_column(7, 15) if self._order == ">" else self._get_column(6, 14)
        sections = (int.from_bytes(mask) & int.from_bytes(low)).to_bytes(len(mask))
        numbers = []
        for section in set(sections.translate(None, b"\0")):
            number = sections.find(section)
            if is_selected(self[number]):
                while number >= 0:
                    numbers.append(number)
                    number = sections.find(section, number + 1)
        return self.get_names(numbers)

    def get_keys(self, numbers: Iterable[int]) -> frozenset[int]:
        return frozenset([self._keys[number - self._first_hashed_index] for number in numbers])

    def get_addresses(self) -> array[int]:
        type_code, step = ("Q", 3) if self._is_64_bit else ("I", 4)
        return unpack_words(type_code, self._entries, self._order)[1::step]

    def get_names_at(self, addresses: Set[int]) -> list[str]:
        return self.get_names(find_indexes(self.get_addresses(), addresses))

    def index_by_address(self) -> dict[int, int]:
        """The number of one symbol at each address."""
        return dict(zip(self.get_addresses(), range(self.count), strict=False))

    @lazy
    def _by_name(self) -> dict[str, list[int]]:
        table: dict[str, list[int]] = {}
        for number, name in enumerate(self.get_names(range(1, self.count)), 1):
            table.setdefault(name, []).append(number)
        if max(map(len, table.values()), default=0) > MAX_CHAIN:
            raise DamagedError(f"corrupt: one name has over {MAX_CHAIN} entries").attach_path(
                self._path
            )
        return table

    def find_symbols(self, name: str, hash_value: int) -> list[Symbol]:
        """The entries named `name` in the hash chain of `hash_value`."""
        if self._gnu is None:
            return [self.decode_symbol(number, name) for number in self._by_name.get(name, ())]
        symbols = []
        for number in self._search_chain(hash_value):
            encoded_name = name.encode("utf-8", "surrogateescape") + b"\0"
            if self._strings.startswith(encoded_name, self._name_offsets[number]):
                symbols.append(self.decode_symbol(number, name))
        return symbols

    def match_fast_path(
        self, required_symbols: Iterable[tuple[RequiredSymbol, int]]
    ) -> Iterator[RequiredSymbol]:
        """The required symbols, each with its hash, that the first key match defines.

        This fast path resolves nearly every import at a fifth of the cost of `find_symbols`. A
        symbol that it omits may still be defined in a less common way.
        """
        if self._gnu is None or not self._is_64_bit:
            return
        first, buckets, keys, _ = self._gnu
        entries, starts_with, offsets = self._entries, self._strings.startswith, self._name_offsets
        indexes, unpack, size = self.version_indexes, self._unpack, len(buckets)
        for need, hash_value in required_symbols:
            if (start := buckets[hash_value % size] - first) < 0:  # an empty bucket
                continue
            try:
                number = first + keys.index(hash_value | 1, start, start + _TYPICAL_CHAIN_LENGTH)
            except ValueError:
                continue
            _, info, other, section, value, _ = unpack(entries, number * 24)
            if info in _ORDINARY and section and value and not other & 3:
                index, version = indexes[number] if indexes else 1, need[1]
                defined_version = self.versions.get(index) if version else None
                is_version_match = (
                    defined_version.name == version.name
                    if defined_version and version
                    else not (version and version.hidden)
                )
                encoded_name = need[0].encode("utf-8", "surrogateescape") + b"\0"
                if (
                    is_version_match
                    and index <= INDEX
                    and starts_with(encoded_name, offsets[number])
                ):
                    yield need

    def _search_chain(self, hash_value: int) -> list[int]:
        """The numbers of the symbols in a hash's chain that have its key."""
        first, buckets, keys, ends = self._gnu  # type: ignore[misc]
        indexes, key = [], hash_value | 1
        if keys and (start := buckets[hash_value % len(buckets)] - first) >= 0:
            for position in range(start, ends.find(1, start) + 1):
                if keys[position] == key:
                    indexes.append(first + position)
        return indexes

    def find_definition(self, name: str) -> Symbol | None:
        """The exported definition of a name; the default version if there are several."""
        hidden = None
        for symbol in self.find_symbols(name, hash_name(name)):
            if symbol.section != UNDEFINED and symbol.binding != LOCAL:
                if symbol.version_index <= INDEX:
                    return symbol
                hidden = hidden or symbol
        return hidden

    @lazy
    def exports(self) -> frozenset[str]:
        """Every defined name. Slow on a large library: prefer `find_definition`."""
        undefined = set(self.undefined)
        return frozenset(
            self.get_names(
                [n for n in range(self._first_hashed_index, self.count) if n not in undefined]
            )
        )

    def contains_text(self, text: str) -> bool:
        """Whether any symbol, version or library name contains this text. A quick first test."""
        return text.encode("utf-8", "surrogateescape") in self._strings
