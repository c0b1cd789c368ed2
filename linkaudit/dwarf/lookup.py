"""From a symbol to the entry that describes it, and to its source line."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from linkaudit.dwarf.entries import Dwarf, Entry, WorkBudget
from linkaudit.dwarf.formatting import is_prototype
from linkaudit.dwarf.locate import DebugFile
from linkaudit.dwarf.prefilter import UnitPrefilter
from linkaudit.dwarf.records import Abbreviation
from linkaudit.dwarf.scan import DESCEND, SELECT, Selector, scan_entries
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.symbols import FUNC, IFUNC, TLS, Symbol

RECORDS = ("structure_type", "class_type", "union_type")
_STEPS_TO_OPEN_A_UNIT = 200
_DW_OP_ADDR = 3
_INDEX_ENTRY_BYTES = 200  # estimated memory
_STRUCTOR = re.compile(r"(?<=[a-zA-Z_])([CD])[012](?=[EI])")
_SYMBOL_TAGS = ("subprogram", "variable")
_NAME_ATTRIBUTES = ("linkage_name", "MIPS_linkage_name", "name")


type _Index = dict[str | int, int]  # the offsets of one unit's entries, by name or by address
type _IndexBuilder = Callable[[Entry], _Index]


class DebugInfo:
    """One file's debug data. Damage can make any method raise any exception."""

    def __init__(self, file: DebugFile, budget: WorkBudget) -> None:
        self._dwarf, self._budget = Dwarf(file, budget), budget
        self._hints = UnitPrefilter(self._dwarf)
        self._indexes: dict[tuple[int, _IndexBuilder], tuple[_Index, int]] = {}  # and its steps
        self._charged_indexes: set[tuple[int, _IndexBuilder]] = set()

    @property
    def loaded_bytes(self) -> int:
        return sum(dwarf.loaded_bytes for dwarf in (self._dwarf, self._dwarf.shared) if dwarf)

    def clear_records(self) -> None:
        self._dwarf.clear_records()

    def close(self) -> None:
        self._dwarf.close()

    def begin_query(self) -> None:
        """Start a new query, which is charged again for each index that it uses."""
        self._charged_indexes.clear()

    def find_definition(self, symbol: Symbol) -> Entry | None:
        """By address, since a symbol may be an alias or one of several versions; else by name."""
        if symbol.type == IFUNC:  # its address is that of the function that chooses the real one
            return None
        has_address = symbol.type != TLS and symbol.value
        units = self._hints.find_by_address(symbol.value) if has_address else ()
        for unit in _iter_distinct(chain(units, self._hints.find_by_name(symbol.name))):
            entry_at_address = (
                self._find_entry(unit, _index_emitted, symbol.value) if has_address else None
            )
            if entry_at_address and _get_symbol_name(entry_at_address) == symbol.name:
                return entry_at_address
            for name in (symbol.name, _unify_name(symbol.name)):
                if named := self._find_entry(unit, _index_emitted, name):
                    return named
            named = self._find_entry(unit, _index_definitions, symbol.name)
            if named and not _has_other_address(named, symbol):
                return named  # even if the linker has folded other code into the same address
            if entry_at_address and (entry_at_address.tag == "subprogram") == (symbol.type == FUNC):
                return entry_at_address
        return None

    def prefetch_declarations(self, names: Iterable[str]) -> None:
        """Makes `find_declarations` faster for `names`."""
        self._hints.prefetch_names({form for name in names for form in (name, _unify_name(name))})

    def find_declarations(self, name: str) -> Iterator[Entry]:
        """The declaration of `name` in each compilation unit that uses it."""
        build_index = _index_methods if name.startswith("_ZN") else _index_declarations
        for form in dict.fromkeys((name, _unify_name(name))):
            for unit in _iter_distinct(self._hints.find_by_name(form)):
                if (entry := self._find_entry(unit, build_index, form)) and is_prototype(entry):
                    yield entry

    def find_record(self, name: str) -> Entry | None:
        """The layout of a structure, by its tag or typedef."""
        for unit in _iter_distinct(self._hints.find_by_name(name)):
            entry = self._find_entry(unit, _index_records, name)
            entry = entry.plain_type if entry and entry.tag == "typedef" else entry
            if entry and entry.tag in RECORDS and not entry.get_own_attribute("declaration"):
                return entry
        return None

    def _find_entry(self, unit: int, build_index: _IndexBuilder, key: str | int) -> Entry | None:
        index_key = unit, build_index
        if index_key not in self._indexes:
            steps_before = self._budget.steps
            self._budget.consume_steps(_STEPS_TO_OPEN_A_UNIT)
            top = self._dwarf.read_unit(unit)
            if split := top.get_own_attribute("dwo_name") or top.get_own_attribute("GNU_dwo_name"):
                raise DamagedError(f"-gsplit-dwarf has moved it to {os.fsdecode(split)}")
            index = build_index(top)
            self._indexes[index_key] = index, steps_before - self._budget.steps
            self._dwarf.loaded_bytes += _INDEX_ENTRY_BYTES * len(index)
        elif index_key not in self._charged_indexes:
            self._budget.consume_steps(self._indexes[index_key][1])
        self._charged_indexes.add(index_key)
        offset = self._indexes[index_key][0].get(key)
        return None if offset is None else self._dwarf.read_entry(offset)


def _iter_distinct(units: Iterable[int]) -> Iterator[int]:
    seen = set()
    for unit in units:
        if unit not in seen:
            seen.add(unit)
            yield unit


def _unify_name(name: str) -> str:
    """GCC declares all the forms of a constructor or destructor under one name."""
    return _STRUCTOR.sub(r"\g<1>4", name) if name.startswith("_ZN") else name


def _index_emitted(unit: Entry) -> _Index:
    """Definitions by address. A function in several parts has none, and goes by name."""
    index: _Index = {}
    for entry in unit.select_children(_select_emitted):
        if (address := _get_address(entry)) is not None:
            index.setdefault(address, entry.die.offset)
        elif "ranges" in entry.die.attributes and entry.get_attribute("external"):
            index.setdefault(name := _get_symbol_name(entry), entry.die.offset)
            index.setdefault(_unify_name(name), entry.die.offset)  # for its aliases
    return index


def _index_definitions(unit: Entry) -> _Index:
    """By symbol name. It is slow for C++, since it has every inline function."""
    index: _Index = {}
    for entry in unit.select_children(_select_definition):
        # An optimiser's clones of a function have its name, but are not it.
        if "abstract_origin" not in entry.die.attributes and entry.get_attribute("external"):
            index.setdefault(_get_symbol_name(entry), entry.die.offset)
    return index


def _index_declarations(unit: Entry, selector: Selector | None = None) -> _Index:
    read_string = unit.die.unit.read_first_string
    return {
        os.fsdecode(read_string(offset, _NAME_ATTRIBUTES) or b""): offset
        for offset in scan_entries(unit.die, selector or _select_declaration)
    }


def _index_methods(unit: Entry) -> _Index:
    """The declarations, with those in classes."""
    return _index_declarations(unit, _select_method)


def _index_records(unit: Entry) -> _Index:
    """Complete structures and typedefs outside any namespace."""
    index: _Index = {}
    for entry in unit.select_children(_select_record):
        index.setdefault(entry.name, entry.die.offset)
    return index


def _select_symbol(abbreviation: Abbreviation, *, is_declaration: bool) -> int:
    if abbreviation.tag in ("namespace", "module"):
        return DESCEND
    is_symbol = abbreviation.tag in _SYMBOL_TAGS
    return SELECT * (is_symbol and ("declaration" in abbreviation.attributes) == is_declaration)


_select_definition = partial(_select_symbol, is_declaration=False)
_select_declaration = partial(_select_symbol, is_declaration=True)


def _select_emitted(abbreviation: Abbreviation) -> int:
    has_address = not abbreviation.attributes.keys().isdisjoint(("low_pc", "location", "ranges"))
    return _select_definition(abbreviation) & (DESCEND | SELECT * has_address)


def _select_method(abbreviation: Abbreviation) -> int:
    return DESCEND if abbreviation.tag in RECORDS else _select_declaration(abbreviation)


def _select_record(abbreviation: Abbreviation) -> int:
    is_complete = "declaration" not in abbreviation.attributes
    return SELECT * (is_complete and abbreviation.tag in (*RECORDS, "typedef"))


def _get_symbol_name(entry: Entry) -> str:
    return os.fsdecode(
        entry.get_attribute("linkage_name")
        or entry.get_attribute("MIPS_linkage_name")
        or entry.name
    )


def _get_address(entry: Entry) -> int | None:
    location, sections = entry.get_own_attribute("location"), entry.dwarf.sections
    if (
        isinstance(location, list)
        and len(location) == 1 + sections.bits // 8
        and location[0] == _DW_OP_ADDR
    ):
        return int.from_bytes(location[1:], "little" if sections.byte_order == "<" else "big")
    return entry.get_constant("low_pc")


def _has_other_address(entry: Entry, symbol: Symbol) -> bool:
    """A weak definition that the linker discarded is still described."""
    return _get_address(entry) not in (None, symbol.value)


def get_source_line(entry: Entry) -> tuple[str, int]:
    """The file and line where an entry is written. The line is 0 where only the file is known."""
    owner = entry.find_attribute_owner("decl_file")
    unit, number = owner.unit, owner.get_constant("decl_file")
    cu = unit.die.unit.header
    # GCC pairs 64-bit entries with a 32-bit line table, which pyelftools misreads.
    program = owner.dwarf.info.line_program_for_CU(cu) if cu.dwarf_format() == 32 else None
    compile_directory = (
        unit.get_own_attribute("comp_dir") or entry.unit.get_own_attribute("comp_dir") or b""
    )
    if program is None or number is None:
        return os.fsdecode(
            os.path.normpath(
                os.path.join(compile_directory, unit.get_own_attribute("name") or b"?")
            )
        ), 0
    # Before DWARF 5 both tables count from 1, and directory 0 is that of the compilation.
    is_one_based = program["version"] < 5
    file = program["file_entry"][number - is_one_based]
    directories = [b""] * is_one_based + list(program["include_directory"])
    directory = directories[file.dir_index]
    path = os.path.join(
        b"" if directory == compile_directory else compile_directory, directory, file.name
    )
    return os.fsdecode(os.path.normpath(path)), entry.get_attribute("decl_line") or 0
