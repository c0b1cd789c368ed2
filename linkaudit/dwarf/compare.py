"""The first difference between two types that breaks a call.

Types are compared by ABI properties: kind, size, offset and value. Names, typedefs,
qualifiers and signedness may differ. `void *`, and a structure that one side only declares, agree
with anything. Pointers are followed breadth-first, so the difference named is the nearest one.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import zip_longest

from linkaudit.dwarf.entries import Entry
from linkaudit.dwarf.formatting import POINTERS, format_type, get_array_lengths, get_parameters
from linkaudit.dwarf.layout import Member, drop_alternatives, get_virtual_slots, list_members
from linkaudit.dwarf.lookup import RECORDS
from linkaudit.records import NamedTuple
from linkaudit.text import format_count

_ABSENT = "absent"
_ENCODINGS = {3: "complex", 4: "float", 15: "decimal"}  # the rest are integers
_KINDS = {
    **dict.fromkeys(POINTERS, "pointer"),
    **dict.fromkeys(RECORDS, "record"),
    "enumeration_type": "integer",
    "array_type": "array",
    "subroutine_type": "function",
}


class Mismatch(NamedTuple):
    type_path: str  # "parameter 2 (options), member tolerance of struct options"
    expected: str
    actual: str

    def format_message(self, caller: str, provider: str) -> str:
        return f"{self.type_path} is {self.expected} in {caller}, but {self.actual} in {provider}"


class TypeComparer:
    """Remembers which types agree, so one instance should serve a pair of files."""

    def __init__(self) -> None:
        self._agreed: set[tuple[object, object]] = set()
        self._seen: set[tuple[object, object]] = set()
        self._pending: deque[tuple[str, Entry, Entry]] = deque()

    def compare_symbols(self, expected: Entry, actual: Entry) -> Mismatch | None:
        """Compare two functions or two variables, both of which `has_types`."""
        languages = {expected.language, actual.language}
        if expected.tag != actual.tag:
            return None
        if expected.tag != "subprogram":
            return self._find_first_mismatch(self._compare_values("its type", expected, actual))
        if "fortran" in languages:
            return self._find_first_mismatch(
                self._compare_procedures(expected, actual, mixed=len(languages) > 1)
            )
        return self._find_first_mismatch(self._compare_functions("", expected, actual))

    def compare_types(self, type_path: str, expected: Entry, actual: Entry) -> Mismatch | None:
        return self._find_first_mismatch(self._compare_types(type_path, expected, actual))

    def _find_first_mismatch(self, direct: Iterator[Mismatch]) -> Mismatch | None:
        self._seen, self._pending = set(), deque()
        mismatch = next(direct, None)
        while self._pending and not mismatch:
            mismatch = next(self._compare_types(*self._pending.popleft()), None)
        if not mismatch:
            self._agreed |= self._seen
        return mismatch

    def _compare_functions(
        self, path_prefix: str, expected: Entry, actual: Entry
    ) -> Iterator[Mismatch]:
        expected_list, actual_list = get_parameters(expected), get_parameters(actual)
        for number, (a, b) in enumerate(zip_longest(expected_list.listed, actual_list.listed), 1):
            type_path = path_prefix + _format_parameter(number, a, b)
            if a and b:
                yield from self._compare_values(type_path, a, b)
            elif not (actual_list if a else expected_list).open_ended:
                yield Mismatch(type_path, *(format_type(p.type) if p else _ABSENT for p in (a, b)))
        type_path, result = path_prefix + "the return value", actual.plain_type
        if expected.plain_type and result:
            yield from self._compare_values(type_path, expected, actual)
        # An unused result is harmless, unless it needs a hidden parameter.
        elif expected.plain_type or (
            _get_kind(result) == "record" and not expected_list.open_ended
        ):
            yield Mismatch(type_path, format_type(expected.type), format_type(actual.type))

    def _compare_procedures(
        self, expected: Entry, actual: Entry, *, mixed: bool
    ) -> Iterator[Mismatch]:
        """Fortran passes addresses, and adds hidden parameters that C has to write out."""
        expected_list, actual_list = get_parameters(expected), get_parameters(actual)
        exact = not (mixed or expected.get_own_attribute("declaration"))
        if not exact and _get_kind(actual.plain_type or expected.plain_type) == "complex":
            return  # its result may be a first parameter
        for number, (a, b) in enumerate(zip_longest(expected_list.listed, actual_list.listed), 1):
            type_path = _format_parameter(number, a, b)
            if not (a and b):
                if exact:
                    yield Mismatch(
                        type_path, *(format_type(p.type) if p else _ABSENT for p in (a, b))
                    )
            elif (x := _get_innermost_type(a)) and (y := _get_innermost_type(b)):
                kinds = {_get_kind(x), _get_kind(y)}
                if exact or kinds <= {"integer", "float"}:
                    yield from self._compare_types(type_path, x, y)
        if exact and (expected.type or actual.type):
            if not (expected.type and actual.type):
                yield Mismatch(
                    "the return value", format_type(expected.type), format_type(actual.type)
                )
            yield from self._compare_values("the return value", expected, actual)

    def _compare_values(self, type_path: str, expected: Entry, actual: Entry) -> Iterator[Mismatch]:
        """Compare the types of two parameters, members or variables."""
        a, b = expected.plain_type, actual.plain_type
        if a and b:
            yield from self._compare_types(type_path, a, b)

    def _compare_types(self, type_path: str, a: Entry, b: Entry) -> Iterator[Mismatch]:
        pair, kind = (a.die, b.die), _get_kind(a)
        if pair in self._seen or pair in self._agreed or not (kind and _get_kind(b)):
            return
        self._seen.add(pair)
        if kind != _get_kind(b):
            # glibc passes socket addresses as a transparent union of pointers.
            if {a.tag, b.tag} != {"union_type", "pointer_type"}:
                yield Mismatch(type_path, format_type(a), format_type(b))
        elif kind == "pointer":
            yield from self._compare_pointers(type_path, a, b)
        elif kind == "record":
            yield from self._compare_records(type_path, a, b)
        elif kind == "function":
            yield from self._compare_functions(f"{type_path}, its ", a, b)
        elif kind == "array":
            lengths = [math.prod(n or 0 for n in get_array_lengths(array)) for array in (a, b)]
            if all(lengths) and lengths[0] != lengths[1]:
                yield Mismatch(type_path, format_type(a), format_type(b))
            yield from self._compare_values(f"{type_path}, each element", a, b)
        elif _differ_in_size(a, b):
            yield Mismatch(type_path, _format_with_size(a), _format_with_size(b))
        elif a.tag == b.tag == "enumeration_type":
            values = {
                entry.name: entry.get_own_attribute("const_value") for entry in b.iter_children()
            }
            for entry in a.iter_children():
                if values.get(entry.name, value := entry.get_own_attribute("const_value")) != value:
                    member_path = (
                        f"{_get_path_root(type_path)}, enumerator {entry.name} of {format_type(a)}"
                    )
                    yield Mismatch(member_path, str(value), str(values[entry.name]))

    def _compare_pointers(self, type_path: str, a: Entry, b: Entry) -> Iterator[Mismatch]:
        x, y = _unwrap_type(a, ("array_type",)), _unwrap_type(b, ("array_type",))
        if x and y and _get_kind(x) and _get_kind(y):
            if _get_kind(x) != _get_kind(y) or (x.tag == "base_type" and _differ_in_size(x, y)):
                yield Mismatch(type_path, format_type(a), format_type(b))
            self._pending.append((type_path, x, y))

    def _compare_records(self, type_path: str, a: Entry, b: Entry) -> Iterator[Mismatch]:
        if a.get_own_attribute("declaration") or b.get_own_attribute("declaration"):
            return
        type_path, owner = _get_path_root(type_path), f" of {format_type(a)}" if a.name else ""
        expected_members, actual_members = drop_alternatives(
            a.derive_value(list_members), b.derive_value(list_members)
        )
        if _is_private_to_glibc(a, expected_members):  # only its size is part of the ABI
            expected_members, actual_members = [], []
        names, by_name = (
            {member.name for member in expected_members},
            {m.name: m for m in actual_members},
        )
        new = [member for member in actual_members if member.name not in names]
        reserved = [member for member in expected_members if member.is_reserved]
        for member in [member for member in expected_members if not member.is_reserved]:
            member_path = f"{type_path}, {member.label}{owner}"
            other = by_name.get(member.name)
            if other is None and a.tag != "union_type":  # perhaps only renamed
                other = next((m for m in new if m.bit_offset == member.bit_offset), None)
                if other is None:
                    yield Mismatch(member_path, member.layout_description, _ABSENT)
                else:
                    new.remove(other)
            if other and other.bit_offset != member.bit_offset:
                yield from _report_added_members(
                    type_path, owner, [m for m in new if m.bit_offset < other.bit_offset], reserved
                )
            if other and (other.bit_offset, other.width) != (member.bit_offset, member.width):
                yield Mismatch(member_path, member.layout_description, other.layout_description)
            if other and not other.is_reserved and member.plain_type and other.plain_type:
                yield from self._compare_types(member_path, member.plain_type, other.plain_type)
        if a.tag != "union_type" or _differ_in_size(a, b):
            yield from _report_added_members(type_path, owner, new, reserved)
        if _differ_in_size(a, b):
            yield Mismatch(type_path, _format_with_size(a), _format_with_size(b))
        expected_slots = a.derive_value(get_virtual_slots)
        slots = b.derive_value(get_virtual_slots) if expected_slots else {}
        for key, (name, slot) in expected_slots.items():
            if key in slots and slots[key][1] != slot:
                member_path = f"{type_path}, virtual function {name}{owner}"
                yield Mismatch(member_path, f"in slot {slot}", f"in slot {slots[key][1]}")


def _is_private_to_glibc(record: Entry, members: list[Member]) -> bool:
    """`FILE`, and the pthread types: unions of their content and of `char __size[N]`."""
    if record.tag == "union_type":
        return any(member.name == "__size" for member in members)
    return bool(members) and members[0].name == "_flags" and record.name == "_IO_FILE"


def _report_added_members(
    type_path: str, owner: str, new: list[Member], reserved: list[Member]
) -> Iterator[Mismatch]:
    for member in new:
        if not member.is_reserved and not any(
            reserved_member.contains_member(member) for reserved_member in reserved
        ):
            yield Mismatch(
                f"{type_path}, {member.label}{owner}", _ABSENT, member.layout_description
            )


def iter_named_records(function: Entry) -> Iterator[tuple[str, str, Entry]]:
    """The type path, name and layout of each structure that a function takes or returns."""
    listed = get_parameters(function).listed if function.tag == "subprogram" else []
    parameter_paths = [(_format_parameter(number, p), p) for number, p in enumerate(listed, 1)]
    for type_path, entry in (*parameter_paths, ("the return value", function)):
        record, named = _get_innermost_type(entry), entry.type
        if record and record.tag in RECORDS:
            while named and not named.name:  # an anonymous structure is named by its typedef
                named = named.type
            if name := record.name or (named and named.name):
                yield type_path, name, record


def _format_parameter(number: int, *forms: Entry | None) -> str:
    name = next((form.name for form in forms if form and form.name), "")
    return f"parameter {number} ({name})" if name else f"parameter {number}"


def _get_innermost_type(entry: Entry) -> Entry | None:
    """What a parameter is, points to, or is an array of."""
    return _unwrap_type(entry, (*POINTERS, "array_type"))


def _unwrap_type(entry: Entry, tags: tuple[str, ...]) -> Entry | None:
    inner_type = entry.plain_type
    return _unwrap_type(inner_type, tags) if inner_type and inner_type.tag in tags else inner_type


def _get_path_root(type_path: str) -> str:
    """The path from a parameter to a structure can be long, and the structure has a name."""
    return type_path.partition(", ")[0]


def _get_kind(kind: Entry | None) -> str:
    """Empty for what is not compared."""
    if kind and kind.tag == "base_type":
        return _ENCODINGS.get(kind.get_own_attribute("encoding"), "integer")
    return _KINDS.get(kind.tag, "") if kind else ""


def _differ_in_size(a: Entry, b: Entry) -> bool:
    sizes = {a.get_constant("byte_size"), b.get_constant("byte_size")}
    return len(sizes) > 1 and None not in sizes


def _format_with_size(kind: Entry) -> str:
    return f"{format_type(kind)} ({format_count(kind.get_constant('byte_size') or 0, 'byte')})"
