"""The offsets of a structure's members, in the encodings of every DWARF version."""

import math
from collections.abc import Iterator

from linkaudit.dwarf.entries import Entry
from linkaudit.dwarf.formatting import POINTERS, format_type, get_array_lengths
from linkaudit.dwarf.records import Abbreviation
from linkaudit.dwarf.scan import SELECT
from linkaudit.records import NamedTuple

_RESERVED_PREFIXES = ("reserved", "unused", "spare", "padding", "glibc_reserved")
_DW_OP_CONSTU, _DW_OP_PLUS_UCONST = 0x10, 0x23


class Member(NamedTuple):
    name: str
    entry: Entry
    bit_offset: int  # from the start of the structure
    width: int | None  # of a bit field
    plain_type: Entry | None
    is_reserved: bool  # padding that a library reserves for future members
    union_bits: range | None = None  # of the outermost anonymous union that it is in

    @property
    def label(self) -> str:
        return self.name if self.entry.tag == "inheritance" else f"member {self.name}"

    @property
    def layout_description(self) -> str:
        kind = format_type(self.entry.type)
        if self.width:
            return f"{kind}:{self.width} at bit {self.bit_offset}"
        return f"{kind} at offset {self.bit_offset // 8}"

    @property
    def bits(self) -> range:
        size = self.width or 8 * _get_byte_size(self.plain_type)
        return range(self.bit_offset, self.bit_offset + size)

    def contains_member(self, other: Member) -> bool:
        return other.bit_offset in self.bits


def list_members(record: Entry) -> list[Member]:
    """Data members and base classes. Those of an anonymous member count as the record's own."""
    return list(_iter_members(record, 0))


def _iter_members(record: Entry, start: int) -> Iterator[Member]:
    for entry in record.select_children(_select_member):
        if entry.get_own_attribute("declaration") or entry.get_own_attribute(
            "virtuality"
        ):  # static, or at no fixed offset
            continue
        bit, kind = start + _get_bit_offset(entry), entry.plain_type
        if entry.tag == "inheritance":
            if kind and next(_iter_members(kind, 0), None):  # an empty base has size 0
                yield Member(f"base {kind.name}", entry, bit, None, kind, False)
        elif name := entry.name:
            name = "vptr" if name.startswith("_vptr") else name  # compilers differ
            yield Member(name, entry, bit, entry.get_constant("bit_size"), kind, _is_reserved(name))
        elif kind and kind.tag == "union_type":
            bits = range(bit, bit + 8 * _get_byte_size(kind))
            yield from (member._replace(union_bits=bits) for member in _iter_members(kind, bit))
        elif kind:
            yield from _iter_members(kind, bit)


def drop_alternatives(
    expected: list[Member], actual: list[Member]
) -> tuple[list[Member], list[Member]]:
    """Without the members of an anonymous union that only one side has, such as a second view.

    A member that both have is dropped too if such a view has the other side's size for it.
    """
    for bits in dict.fromkeys(m.union_bits for m in (*expected, *actual) if m.union_bits):
        first, second = (
            {m.name: m for m in side if m.bit_offset in bits} for side in (expected, actual)
        )
        if not (common_names := first.keys() & second.keys()):
            continue
        names = first.keys() ^ second.keys()
        first_views, second_views = (
            {side[n].bits for n in names & side.keys()} for side in (first, second)
        )
        names |= {
            name
            for name in common_names
            if first[name].bits != second[name].bits
            and (first[name].bits in second_views or second[name].bits in first_views)
        }
        expected, actual = (
            [m for m in side if not (m.name in names and m.bit_offset in bits)]
            for side in (expected, actual)
        )
    return expected, actual


def _is_reserved(name: str) -> bool:
    name = name.lower().strip("_0123456789")
    return name == "pad" or name.startswith(_RESERVED_PREFIXES)


def _select_member(abbreviation: Abbreviation) -> int:
    return SELECT * (abbreviation.tag in ("member", "inheritance"))


def _get_bit_offset(member: Entry) -> int:
    if (bit := member.get_constant("data_bit_offset")) is not None:
        return bit
    bit = 8 * (_read_constant(member, "data_member_location", _DW_OP_PLUS_UCONST) or 0)
    if (from_top := member.get_constant("bit_offset")) is None:
        return bit
    # Up to DWARF 4 a bit field is counted from the most significant bit of its storage unit.
    if member.dwarf.sections.byte_order == ">":
        return bit + from_top
    storage = member.get_constant("byte_size") or _get_byte_size(member.plain_type)
    return bit + 8 * storage - from_top - (member.get_constant("bit_size") or 0)


def _read_constant(entry: Entry, name: str, operation: int) -> int | None:
    """A number, or an expression of one operation on a number."""
    value = entry.get_own_attribute(name)
    if isinstance(value, list) and value[:1] == [operation]:
        return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(value[1:]))
    return entry.get_constant(name)


def _get_byte_size(kind: Entry | None) -> int:
    if kind is None:
        return 0
    if kind.tag == "array_type":
        return math.prod(length or 0 for length in get_array_lengths(kind)) * _get_byte_size(
            kind.plain_type
        )
    return kind.get_constant("byte_size") or (
        kind.dwarf.sections.bits // 8 * (kind.tag in POINTERS)
    )


def get_virtual_slots(record: Entry) -> dict[bytes, tuple[str, int]]:
    """The name and virtual table index of each virtual function, by symbol."""
    slots = {}
    for method in record.select_children(_select_virtual_function):
        slot = _read_constant(method, "vtable_elem_location", _DW_OP_CONSTU)
        if slot is not None and (symbol := method.get_own_attribute("linkage_name")):
            slots[symbol] = method.name, slot
    return slots


def _select_virtual_function(abbreviation: Abbreviation) -> int:
    return SELECT * ("vtable_elem_location" in abbreviation.attributes)
