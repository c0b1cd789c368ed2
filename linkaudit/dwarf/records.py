"""Decoding the debugging information entries (DIEs) of one unit.

pyelftools takes about 30 microseconds for an entry and milliseconds for an abbreviation table.
Here each run of fixed-size attributes is one `struct` call, an abbreviation is compiled when an
entry first uses it, and strings and blocks are resolved only when they are read. pyelftools still
reads the unit headers and line tables, and the tests compare this decoder with it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from struct import Struct
from typing import TYPE_CHECKING, Any

from linkaudit.dwarf.pyelftools import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.strings import MAX_NAME_BYTES
from linkaudit.records import NamedTuple

if TYPE_CHECKING:
    from linkaudit.dwarf.entries import Dwarf


def _invert_names(codes: dict[str, Any], prefix: str) -> dict[int, str]:
    return {code: name.removeprefix(prefix) for name, code in codes.items()}


_TAGS = _invert_names(ENUM_DW_TAG, "DW_TAG_")
_ATTRIBUTES = _invert_names(ENUM_DW_AT, "DW_AT_")
_FORMS = _invert_names(ENUM_DW_FORM, "DW_FORM_")

UNIT_REFERENCES = frozenset({"ref1", "ref2", "ref4", "ref8", "ref_udata"})
_BLOCKS = frozenset({"block", "block1", "block2", "block4", "exprloc", "data16"})
_STRING_INDEXES = frozenset({"strx", "strx1", "strx2", "strx3", "strx4"})
_ADDRESS_INDEXES = frozenset({"addrx", "addrx1", "addrx2", "addrx3", "addrx4"})
_SHARED_STRINGS = frozenset({"GNU_strp_alt", "strp_sup"})
_STRING_SECTIONS = {"strp": ".debug_str", "line_strp": ".debug_line_str"}
_OFFSETS = _SHARED_STRINGS | {*_STRING_SECTIONS, "sec_offset", "GNU_ref_alt"}
_UNSIGNED_LEB128 = frozenset({"udata", "ref_udata", "strx", "addrx", "loclistx", "rnglistx"})
_FIXED_FORMATS = {
    form: type_code
    for type_code, forms in {
        "B": ("data1", "ref1", "strx1", "addrx1", "flag"),
        "H": ("data2", "ref2", "strx2", "addrx2"),
        "I": ("data4", "ref4", "strx4", "addrx4", "ref_sup4"),
        "Q": ("data8", "ref8", "ref_sig8", "ref_sup8"),
        "16s": ("data16",),
    }.items()
    for form in forms
}
_BLOCK_LENGTH_SIZES = {"block1": 1, "block2": 2, "block4": 4}

_LEB128 = rb"[\x80-\xff]{0,9}+[\x00-\x7f]"
# A code, then a tag, a children flag, and name and form pairs. Form 0x21 has a value as well.
_ABBREVIATION = re.compile(
    rb"(?!\0)(%b)(%b.(?:(?!\0\0)%b(?:\x21%b|%b)){0,256}+)\0\0" % ((_LEB128,) * 5), re.DOTALL
)
_RECORD_BYTES = 350  # estimated memory
_BYTES_PER_READ = 64

_Reader = Callable[[bytes, int], tuple[Any, int]]  # returns a value and the next offset


class _Encoding(NamedTuple):
    order: str
    address: str  # `struct` type codes
    offset: str
    version: int


class Abbreviation(NamedTuple):
    tag: str
    has_children: bool
    attributes: dict[str, tuple[int, str]]  # by name: the index in `Record.values`, and the form
    constants: tuple[Any, ...]  # the first values, which take no bytes in an entry
    steps: tuple[Struct | _Reader, ...]
    size: int  # of its attributes, or -1 if that varies
    positions: dict[str, int]  # of the attributes that follow only fixed-size ones


_NULL = Abbreviation("", False, {}, (), (), 0, {})


class Record:
    """One entry, with its raw attribute values. Names have no `DW_TAG_` or `DW_AT_` prefix."""

    __slots__ = ("abbreviation", "attributes", "end", "next_offset", "offset", "unit", "values")

    def __init__(
        self, unit: Unit, offset: int, end: int, abbreviation: Abbreviation, values: Any
    ) -> None:
        self.unit, self.offset, self.end, self.values = unit, offset, end, values
        self.abbreviation, self.attributes = abbreviation, abbreviation.attributes
        self.next_offset = 0 if abbreviation.has_children else end  # of its sibling, once known

    def get_raw_value(self, name: str) -> tuple[str, Any]:
        """The form and value of an attribute that the record has."""
        index, form = self.attributes[name]
        return self.values[index] if form == "indirect" else (form, self.values[index])

    def get_value(self, name: str) -> Any:
        """Bytes for a string, a list for a block, else a number; None if it is absent."""
        if name not in self.attributes:
            return None
        form, value = self.get_raw_value(name)
        if form in _STRING_SECTIONS:
            return _read_string(self.unit.dwarf.data[_STRING_SECTIONS[form]], value)[0]
        if form in _BLOCKS:
            return list(value)
        unit = self.unit
        if form in _STRING_INDEXES:
            offset = unit.read_indexed(
                ".debug_str_offsets", "str_offsets_base", unit.encoding.offset, value
            )
            return _read_string(unit.dwarf.data[".debug_str"], offset)[0]
        if form in _ADDRESS_INDEXES:
            return unit.read_indexed(".debug_addr", "addr_base", unit.encoding.address, value)
        if form in _SHARED_STRINGS and unit.dwarf.shared:
            return _read_string(unit.dwarf.shared.data[".debug_str"], value)[0]
        return value

    def iter_children(self) -> Iterator[Record]:
        if not self.abbreviation.has_children:
            return
        read_record, offset = self.unit.read_record, self.end
        while (child := read_record(offset)).abbreviation is not _NULL:
            yield child
            offset = child.next_offset or child.find_next_offset()
        self.next_offset = self.next_offset or child.end

    def find_next_offset(self) -> int:
        if "sibling" in self.attributes:
            form, offset = self.get_raw_value("sibling")
            offset += self.unit.offset if form in UNIT_REFERENCES else 0
            if offset <= self.offset:
                raise DamagedError("its entries are out of order")
            self.next_offset = offset
        else:
            for _ in self.iter_children():
                self.unit.dwarf.budget.consume_reads(1)
        return self.next_offset


class Unit:
    """A compilation unit or type unit. `header` is pyelftools' object for it."""

    def __init__(self, dwarf: Dwarf, section: str, header: Any) -> None:
        self.dwarf, self.header, self.data = dwarf, header, dwarf.data[section]
        self.offset: int = header.cu_offset
        self._first_offset: int = header.cu_die_offset
        self.end = min(self.offset + header.size, len(self.data))
        self.encoding = _Encoding(
            dwarf.sections.byte_order,
            {4: "I", 8: "Q"}[header["address_size"]],
            "I" if header.dwarf_format() == 32 else "Q",
            header["version"],
        )
        self._read_offset = Struct(self.encoding.order + self.encoding.offset).unpack_from
        self.records: dict[int, Record] = {}
        self.derived: dict[tuple[object, int], tuple[Any, int]] = {}  # see `Entry.derive_value`
        self.scan_plans: dict[object, dict[int, tuple[int, int, bool, int]]] = {}  # see `scan`
        self._abbreviations = {0: _NULL}
        self._table = dwarf.abbreviation_tables[header["debug_abbrev_offset"]]

    def read_top_record(self) -> Record:
        return self.read_record(self._first_offset)

    def read_record(self, start: int) -> Record:
        """Cached, so that an entry has one record until `records` is cleared."""
        if record := self.records.get(start):
            return record
        record = self.records[start] = self.decode_record(start)
        self.dwarf.budget.record_bytes += _RECORD_BYTES + record.end - start
        return record

    def get_abbreviation(self, code: int) -> Abbreviation:
        if code not in self._abbreviations:
            declaration = self._table.find_declaration(code)
            self._abbreviations[code] = _compile_abbreviation(declaration, self.encoding)
        return self._abbreviations[code]

    def read_first_string(self, start: int, names: Iterable[str]) -> bytes | None:
        """The first of the attributes `names` that an entry has. It mostly needs no record."""
        code, offset = read_unsigned(self.data, start)
        abbreviation = self.get_abbreviation(code)
        for name in names:
            if name in abbreviation.attributes:
                if abbreviation.attributes[name][1] == "strp" and name in abbreviation.positions:
                    (offset,) = self._read_offset(self.data, offset + abbreviation.positions[name])
                    return _read_string(self.dwarf.data[".debug_str"], offset)[0]
                value: bytes = self.decode_record(start).get_value(name)
                return value
        return None

    def decode_record(self, start: int) -> Record:
        if not self._first_offset <= start < self.end:
            raise ValueError(f"offset {start} is outside the unit at {self.offset}")
        data = self.data
        code, offset = data[start], start + 1
        if code > 0x7F:
            code, offset = read_unsigned(data, start)
        abbreviation = self._abbreviations.get(code) or self.get_abbreviation(code)
        values = abbreviation.constants
        for step in abbreviation.steps:
            if isinstance(step, Struct):
                values += step.unpack_from(data, offset)
                offset += step.size
            else:
                value, offset = step(data, offset)
                values += (value,)
        self.dwarf.budget.consume_reads(1 + len(values) + (offset - start) // _BYTES_PER_READ)
        return Record(self, start, offset, abbreviation, values)

    def read_indexed(self, section: str, base_attribute: str, type_code: str, index: int) -> int:
        """Entry `index` of this unit's table in `section`."""
        layout, top = Struct(self.encoding.order + type_code), self.read_top_record()
        offset = top.get_raw_value(base_attribute)[1] + index * layout.size
        return int(layout.unpack_from(self.dwarf.data[section], offset)[0])


class AbbreviationTable:
    """Split into declarations only as far as the codes that are used."""

    def __init__(self, dwarf: Dwarf, offset: int) -> None:
        self._dwarf, self._offset = dwarf, offset
        self._declarations: dict[int, bytes] = {}

    def find_declaration(self, code: int) -> bytes:
        data, budget = self._dwarf.data[".debug_abbrev"], self._dwarf.budget
        while code not in self._declarations:
            match = _ABBREVIATION.match(data, self._offset)
            if match is None:
                raise ValueError(f"no abbreviation has code {code}")
            self._dwarf.loaded_bytes += _RECORD_BYTES // 2
            budget.consume_reads(1 + len(match[2]) // _BYTES_PER_READ)
            self._declarations[read_unsigned(match[1], 0)[0]] = match[2]
            self._offset = match.end()
        return self._declarations[code]


@lru_cache(maxsize=4096)  # the units of one compiler have the same declarations
def _compile_abbreviation(declaration: bytes, encoding: _Encoding) -> Abbreviation:
    tag, offset = read_unsigned(declaration, 0)
    has_children, offset = bool(declaration[offset]), offset + 1
    implicit: list[tuple[str, str]] = []
    stored: list[tuple[str, str]] = []
    constants: list[int] = []
    while offset < len(declaration):
        name_code, offset = read_unsigned(declaration, offset)
        form_code, offset = read_unsigned(declaration, offset)
        name, form = _ATTRIBUTES.get(name_code, str(name_code)), _FORMS[form_code]
        if form in ("implicit_const", "flag_present"):
            value, offset = (1, offset) if form[0] == "f" else _read_signed(declaration, offset)
            constants.append(value)
            implicit.append((name, form))
        else:
            stored.append((name, form))
    steps: list[Struct | _Reader] = []
    positions: dict[str, int] = {}
    for name, form in stored:
        if (position := _get_fixed_size(steps)) >= 0:
            positions[name] = position
        if not (type_code := _get_type_code(form, encoding)):
            steps.append(_create_reader(form, encoding))
        elif steps and isinstance(last := steps[-1], Struct):
            steps[-1] = Struct(last.format + type_code)
        else:
            steps.append(Struct(encoding.order + type_code))
    attributes = {name: (index, form) for index, (name, form) in enumerate(implicit + stored)}
    size = _get_fixed_size(steps)
    return Abbreviation(
        _TAGS.get(tag, ""), has_children, attributes, (*constants,), (*steps,), size, positions
    )


def _get_fixed_size(steps: list[Struct | _Reader]) -> int:
    """Negative if it varies. Adjacent fixed-size attributes share one step."""
    if not steps:
        return 0
    return steps[0].size if len(steps) == 1 and isinstance(steps[0], Struct) else -1


def _get_type_code(form: str, encoding: _Encoding) -> str | None:
    if form == "addr" or (form == "ref_addr" and encoding.version == 2):
        return encoding.address
    return encoding.offset if form in _OFFSETS or form == "ref_addr" else _FIXED_FORMATS.get(form)


def _create_reader(form: str, encoding: _Encoding) -> _Reader:
    """For a form that has no `struct` type code."""

    def read_integer(data: bytes, offset: int, size: int = 3) -> tuple[int, int]:
        order = "little" if encoding.order == "<" else "big"
        return int.from_bytes(data[offset : offset + size], order), offset + size  # type: ignore[arg-type]

    def read_block(data: bytes, offset: int) -> tuple[bytes, int]:
        size = _BLOCK_LENGTH_SIZES.get(form)
        length, offset = read_integer(data, offset, size) if size else read_unsigned(data, offset)
        if offset + length > len(data):
            raise ValueError(f"a block of {length} bytes ends past its section")
        return data[offset : offset + length], offset + length

    def read_indirect(data: bytes, offset: int) -> tuple[tuple[str, Any], int]:
        code, offset = read_unsigned(data, offset)
        if (actual_form := _FORMS[code]) == "flag_present":
            return (actual_form, 1), offset
        if type_code := _get_type_code(actual_form, encoding):
            layout = Struct(encoding.order + type_code)
            return (actual_form, layout.unpack_from(data, offset)[0]), offset + layout.size
        value, offset = _create_reader(actual_form, encoding)(data, offset)
        return value if actual_form == "indirect" else (actual_form, value), offset

    if form in _UNSIGNED_LEB128:
        return read_unsigned
    if form in _BLOCKS:
        return read_block
    readers: dict[str, _Reader] = {
        "string": _read_string,
        "sdata": _read_signed,
        "strx3": read_integer,
        "addrx3": read_integer,
        "indirect": read_indirect,
    }
    return readers[form]


def _read_string(data: bytes, offset: int) -> tuple[bytes, int]:
    end = data.index(0, offset, offset + MAX_NAME_BYTES)
    return data[offset:end], end + 1


def read_unsigned(data: bytes, offset: int) -> tuple[int, int]:
    """An unsigned LEB128 number of up to 19 bytes, which holds 128 bits."""
    value = shift = 0
    while (byte := data[offset]) > 0x7F:
        value |= (byte & 0x7F) << shift
        offset, shift = offset + 1, shift + 7
        if shift > 128:
            raise ValueError("a LEB128 number has over 128 bits")
    return value | byte << shift, offset + 1


def _read_signed(data: bytes, offset: int) -> tuple[int, int]:
    value, end = read_unsigned(data, offset)
    return value - ((data[end - 1] & 0x40) << 7 * (end - offset - 1) + 1), end
