"""Debugging entries, with a work budget.

Decoding an entry takes microseconds, and a large library has millions.
So every step is counted. The count does not depend on what is already decoded, which keeps a
result independent of the targets audited before it.
"""

import inspect
import io
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from struct import unpack_from
from typing import Any

from linkaudit.dwarf.locate import DebugFile
from linkaudit.dwarf.pyelftools import DwarfConfig, DWARFInfo
from linkaudit.dwarf.records import UNIT_REFERENCES, AbbreviationTable, Record, Unit
from linkaudit.dwarf.scan import Selector, scan_entries
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.sections import Sections
from linkaudit.memo import Memo, lazy

_READS_PER_STEP = 30  # several times the count for valid data
_SHARED_REFERENCES = ("GNU_ref_alt", "ref_sup4", "ref_sup8")
_ALIASES = frozenset(
    {"typedef", "const_type", "volatile_type", "restrict_type", "atomic_type"}
    | {"immutable_type", "packed_type", "shared_type"}
)
_FORTRAN = frozenset({0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D, 0x41})
_ASSEMBLY = frozenset({0x31, 0x8001})
_C = frozenset({0x01, 0x02, 0x0C, 0x1D, 0x2C, 0x3E})
_MAX_CHAIN = 64
_decode_name = lru_cache(maxsize=1 << 14)(os.fsdecode)


class WorkLimitError(Exception):
    """The query exceeded its `WorkBudget`."""


class WorkBudget:
    """The steps and reads remaining for the current query."""

    def __init__(self) -> None:
        self.steps = self.reads = 0
        self.decoded_bytes = 0  # roughly the bytes that pyelftools' objects hold
        self.record_bytes = 0  # of the cached records of all files

    def reset_steps(self, steps: int) -> None:
        self.steps, self.reads = steps, steps * _READS_PER_STEP

    def consume_steps(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise WorkLimitError

    def consume_reads(self, reads: int) -> None:
        self.reads -= reads
        if self.reads < 0:
            raise WorkLimitError


class _Stream(io.BytesIO):
    """Stops pyelftools from following a damaged length through a whole section, byte by byte."""

    budget: WorkBudget

    def read(self, size: int | None = -1, /) -> bytes:
        self.budget.decoded_bytes += 200
        self.budget.consume_reads(1)
        return io.BytesIO.read(self, size)


class _Section:
    """A section descriptor for pyelftools, read on first use."""

    def __init__(self, owner: Dwarf, name: str) -> None:
        self._owner, self.name = owner, name

    @lazy
    def size(self) -> int:
        return len(self._owner.data[self.name])

    @lazy
    def stream(self) -> _Stream:
        stream = _Stream(self._owner.data[self.name])
        stream.budget = self._owner.budget
        self._owner.streams.append(stream)
        return stream


class Dwarf:
    """The debug sections of one file."""

    def __init__(self, file: DebugFile, budget: WorkBudget) -> None:
        self.sections: Sections = file.sections
        self.budget = budget
        self.loaded_bytes = 0  # of its sections, abbreviations and indexes
        self.streams: list[_Stream] = []
        self.data: Memo[str, bytes] = Memo(self._load_section)
        self.shared = Dwarf(DebugFile(file.shared, None), budget) if file.shared else None
        if not self.shared and self.sections.find_section(".gnu_debugaltlink"):
            name = self.sections.read_link(".gnu_debugaltlink")[0]
            raise DamagedError(f"it depends on {name}, which is not found")
        # Each release of pyelftools takes more sections, as NAME_sec.
        parameter_names = [
            name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec")
        ]
        names = {key: "." + key.removesuffix("_sec") for key in parameter_names}
        section_arguments: dict[str, Any] = {
            key: _Section(self, name) if self.sections.find_section(name) else None
            for key, name in names.items()
        }
        config = DwarfConfig(self.sections.byte_order == "<", "", self.sections.bits // 8)
        self.info = DWARFInfo(config, **section_arguments)
        self.info.supplementary_dwarfinfo = self.shared.info if self.shared else None
        self.unit_offsets: Memo[str, list[int]] = Memo(self._list_unit_offsets)
        self.abbreviation_tables: Memo[int, AbbreviationTable] = Memo(
            lambda offset: AbbreviationTable(self, offset)
        )
        self._units: Memo[int, Unit] = Memo(
            lambda start: Unit(self, ".debug_info", self.info.get_CU_at(start))
        )
        self._old_type_units: dict[int, Unit] = {}  # of DWARF 4, by signature

    def clear_records(self) -> None:
        for unit in (*self._units.values(), *self._old_type_units.values()):
            unit.records.clear()
            unit.derived.clear()
        if self.shared:
            self.shared.clear_records()

    def close(self) -> None:
        """Free the sections now: pyelftools' objects wait for the garbage collector."""
        self.clear_records()
        self._units.clear()
        self._old_type_units.clear()
        self.abbreviation_tables.clear()
        self.data.clear()
        for stream in self.streams:
            stream.close()
        if self.shared:
            self.shared.close()

    def _load_section(self, name: str) -> bytes:
        data = self.sections.read_contents(name)
        self.loaded_bytes += len(data)
        return data

    def _list_unit_offsets(self, name: str) -> list[int]:
        """Where each compilation unit's part of a section begins."""
        data, order, start, starts = self.data[name], self.sections.byte_order, 0, []
        while start + 12 <= len(data) and (size := unpack_from(order + "I", data, start)[0]):
            starts.append(start)
            start += (
                12 + unpack_from(order + "Q", data, start + 4)[0]
                if size == 0xFFFFFFFF
                else 4 + size
            )
        return starts

    def find_unit_offset(self, name: str, offset: int) -> int:
        starts = self.unit_offsets[name]
        return starts[bisect_right(starts, offset) - 1]

    def read_unit(self, start: int) -> Entry:
        return Entry(self, self._units[start].read_top_record())

    def read_entry(self, offset: int) -> Entry:
        unit = self._units[self.find_unit_offset(".debug_info", offset)]
        return Entry(self, unit.read_record(offset))

    def read_type(self, signature: int) -> Entry:
        if signature in self.type_units:
            return self.read_entry(self.type_units[signature])
        if (unit := self._old_type_units.get(signature)) is None:
            header = self.info.get_TU_by_sig8(signature)
            unit = self._old_type_units[signature] = Unit(self, ".debug_types", header)
        return Entry(self, unit.read_record(unit.offset + unit.header["type_offset"]))

    @lazy
    def type_units(self) -> dict[int, int]:
        """The offset of each type that DWARF 5 refers to by signature."""
        data, layout = self.data[".debug_info"], self.sections.byte_order + "4xHB5xQI"
        headers = [
            (start, data[start : start + 24].ljust(24))
            for start in self.unit_offsets[".debug_info"]
        ]
        rows = [(start, *unpack_from(layout, header)) for start, header in headers]
        return {
            key: start + type_offset
            for start, version, kind, key, type_offset in rows
            if (version, kind) == (5, 2)
        }


class Entry:
    """Attribute names are given without `DW_AT_`, and `tag` is without `DW_TAG_`."""

    __slots__ = ("die", "dwarf", "tag")

    def __init__(self, dwarf: Dwarf, die: Record) -> None:
        budget = dwarf.budget  # `consume_steps`, inlined
        budget.steps -= 1
        if budget.steps < 0:
            raise WorkLimitError
        self.dwarf, self.die, self.tag = dwarf, die, die.abbreviation.tag

    def get_own_attribute(self, name: str) -> Any:
        return self.die.get_value(name) if name in self.die.attributes else None

    def get_constant(self, name: str) -> int | None:
        """None also where the value is computed at run time."""
        if name not in self.die.attributes or "ref" in self.die.get_raw_value(name)[0]:
            return None
        value = self.die.get_value(name)
        return value if isinstance(value, int) else None

    def follow_reference(self, name: str) -> Entry | None:
        die, dwarf = self.die, self.dwarf
        if name not in die.attributes:
            return None
        form, value = die.get_raw_value(name)
        if form in UNIT_REFERENCES:
            return Entry(dwarf, die.unit.read_record(die.unit.offset + value))
        if form in _SHARED_REFERENCES and dwarf.shared:
            return dwarf.shared.read_entry(value)
        if form == "ref_addr":
            return dwarf.read_entry(value)
        if form == "ref_sig8":
            return dwarf.read_type(value)
        raise ValueError(f"attribute {name} has form {form}, which is no reference")

    def find_attribute_owner(self, name: str) -> Entry:
        """Itself, or the declaration or abstract form from which it inherits an attribute."""
        entry = self
        for _ in range(_MAX_CHAIN):
            if name in entry.die.attributes:
                return entry
            origin = entry.follow_reference("abstract_origin") or entry.follow_reference(
                "specification"
            )
            if origin is None:
                return entry
            entry = origin
        raise DamagedError("its DWARF entries have a reference cycle")

    def get_attribute(self, name: str) -> Any:
        return self.find_attribute_owner(name).get_own_attribute(name)

    @property
    def name(self) -> str:
        return _decode_name(self.get_attribute("name") or b"")

    @property
    def type(self) -> Entry | None:
        """None for void."""
        type_entry = self.find_attribute_owner("type").follow_reference("type")
        return type_entry and (type_entry.follow_reference("signature") or type_entry)

    @property
    def plain_type(self) -> Entry | None:
        """`type`, through typedefs and qualifiers."""
        type_entry = self.type
        for _ in range(_MAX_CHAIN):
            if type_entry is None or type_entry.tag not in _ALIASES:
                return type_entry
            type_entry = type_entry.type
        raise DamagedError("its DWARF types have a reference cycle")

    def iter_children(self) -> Iterator[Entry]:
        for die in self.die.iter_children():
            yield Entry(self.dwarf, die)

    def derive_value[T](self, compute: Callable[[Entry], T]) -> T:
        """`compute(self)`, cached as long as the record. Each call costs the steps of the first."""
        budget, cache, key = self.dwarf.budget, self.die.unit.derived, (compute, self.die.offset)
        if key in cache:
            budget.consume_steps(cache[key][1])
        else:
            steps_before = budget.steps
            cache[key] = compute(self), steps_before - budget.steps
        value: T = cache[key][0]
        return value

    def select_children(self, selector: Selector) -> Iterator[Entry]:
        for offset in scan_entries(self.die, selector):
            yield Entry(self.dwarf, self.die.unit.read_record(offset))

    @property
    def unit(self) -> Entry:
        return Entry(self.dwarf, self.die.unit.read_top_record())

    @property
    def has_types(self) -> bool:
        """Assemblers and `-g1` record names and lines only, which looks like `void f()`."""
        if self.language == "assembly":
            return False
        unit = self.find_attribute_owner("name").unit
        return bool(self.type or self.get_attribute("prototyped")) or any(
            child.tag.endswith(("_type", "imported_unit")) for child in unit.iter_children()
        )

    @property
    def language(self) -> str:
        """`c`, `fortran`, `assembly` or `other`. With link-time optimisation, the origin's."""
        code = self.find_attribute_owner("name").unit.get_own_attribute(
            "language"
        ) or self.unit.get_own_attribute("language")
        known = (("c", _C), ("fortran", _FORTRAN), ("assembly", _ASSEMBLY))
        return next((name for name, codes in known if code in codes), "other")
