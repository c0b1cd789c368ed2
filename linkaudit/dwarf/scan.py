"""Selecting entries by abbreviation, without decoding the others.

Most entries have a size that their abbreviation fixes, and GCC gives most parents the offset of
their next sibling. Skipping one then takes a tenth of the time of decoding it.
"""

from collections.abc import Callable
from struct import Struct

from linkaudit.dwarf.records import Abbreviation, Record, read_unsigned
from linkaudit.elf.errors import DamagedError

# Returns a combination of the flags below. Its results are cached, so pass the same function.
type Selector = Callable[[Abbreviation], int]
SELECT, DESCEND = 1, 2

_ENTRIES_PER_STEP = 2
_ABSENT, _VARIABLE = -1, -2  # positions of the sibling attribute


def scan_entries(parent: Record, selector: Selector) -> list[int]:
    """The offsets of the selected children of `parent`, and of the entries it descends into."""
    unit, offset, offsets = parent.unit, parent.end, list[int]()
    data, budget, plans = unit.data, unit.dwarf.budget, unit.scan_plans.setdefault(selector, {})
    read_reference = Struct(unit.encoding.order + "I").unpack_from
    depth = int(parent.abbreviation.has_children)
    ignored_depth = 0  # below an entry that is skipped and has no sibling attribute
    count, max_count = 0, (budget.steps + 1) * _ENTRIES_PER_STEP
    while depth and count < max_count:
        count += 1
        start, code, offset = offset, data[offset], offset + 1
        if not code:
            if ignored_depth:
                ignored_depth -= 1
            else:
                depth -= 1
            continue
        if code > 0x7F:
            code, offset = read_unsigned(data, start)
        if code not in plans:
            plans[code] = _create_plan(unit.get_abbreviation(code), selector)
        flags, size, has_children, sibling_position = plans[code]
        if ignored_depth:
            flags = 0
        elif flags & SELECT:
            offsets.append(start)
        if not has_children:
            offset = offset + size if size >= 0 else unit.decode_record(start).end
        elif flags & DESCEND or sibling_position == _ABSENT:
            offset = offset + size if size >= 0 else unit.decode_record(start).end
            if flags & DESCEND:
                depth += 1
            else:
                ignored_depth += 1
        elif sibling_position == _VARIABLE:
            offset = unit.decode_record(start).find_next_offset()
        else:
            offset = unit.offset + read_reference(data, offset + sibling_position)[0]
            if offset <= start:
                raise DamagedError("its entries are out of order")
    budget.consume_steps(count // _ENTRIES_PER_STEP)
    if offset > unit.end:
        raise DamagedError(f"the entries of the unit at {unit.offset} end outside it")
    return offsets


def _create_plan(abbreviation: Abbreviation, selector: Selector) -> tuple[int, int, bool, int]:
    """Its flags, its size or -1, whether it has children, and where its sibling's offset is."""
    position = _ABSENT
    if sibling := abbreviation.attributes.get("sibling"):
        is_plain = sibling[1] == "ref4"
        position = abbreviation.positions.get("sibling", _VARIABLE) if is_plain else _VARIABLE
    return selector(abbreviation), abbreviation.size, abbreviation.has_children, position
