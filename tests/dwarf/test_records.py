"""The entry decoder against pyelftools, for each compiler and encoding."""

import pytest
from elftools.elf.elffile import ELFFile

from linkaudit.dwarf.entries import Dwarf, WorkBudget
from linkaudit.dwarf.locate import DebugFile
from linkaudit.dwarf.scan import DESCEND, SELECT, scan_entries
from linkaudit.elf.sections import Sections

SOURCE = """
namespace space {
enum level : long { LOW = -70000, HIGH = 1L << 40 };
struct base { virtual int get_size(); int bits : 3; static const int count = -3; };
template <class T> struct derived : virtual base { T items[300]; union { level l; char c; }; };
int base::get_size() { return bits; }
}
thread_local int counter;
space::derived<double> instance;
inline int double_value(int n) { return 2 * n; }
int sum_items(space::derived<float> *p, int n, ...) {
  int total = 0;
  for (int i = 0; i < n; i++) total += double_value(p->items[i]) + p->get_size();
  return total + counter;
}
"""
LIST_INDEXES = ("DW_FORM_loclistx", "DW_FORM_rnglistx")  # only pyelftools resolves these


def assert_same_tree(entry, die):
    assert (entry.die.offset, "DW_TAG_" + entry.tag) == (die.offset, die.tag)
    assert {name: entry.get_own_attribute(name) for name in entry.die.attributes} == {
        str(name).removeprefix("DW_AT_"): item.raw_value
        if item.form in LIST_INDEXES
        else item.value
        for name, item in die.attributes.items()
    }
    if "DW_AT_type" in die.attributes:
        actual, expected = entry.follow_reference("type"), die.get_DIE_from_attribute("DW_AT_type")
        assert (actual.die.offset, "DW_TAG_" + actual.tag) == (expected.offset, expected.tag)
    children = zip(entry.iter_children(), die.iter_children(), strict=True)
    return 1 + sum(assert_same_tree(*pair) for pair in children)


def select_symbols(abbreviation):
    if abbreviation.tag in ("namespace", "structure_type"):
        return DESCEND
    return SELECT * (abbreviation.tag in ("subprogram", "member"))


def iter_symbol_offsets(die):
    for child in die.iter_children():
        if child.tag in ("DW_TAG_namespace", "DW_TAG_structure_type"):
            yield from iter_symbol_offsets(child)
        elif child.tag in ("DW_TAG_subprogram", "DW_TAG_member"):
            yield child.offset


@pytest.mark.parametrize("compiler", ["g++", "clang++-14"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-2",
        "-gdwarf-3 -O2",
        "-gdwarf-4 -fdebug-types-section",
        "-gdwarf-5 -O2",
        "-gdwarf-5 -gdwarf64",
    ],
)
def test_entries_match_pyelftools(build, compiler, flags):
    library = build.compile_library("liba.so", SOURCE, *flags.split(), lang="c++", cc=compiler)
    budget = WorkBudget()
    budget.reset_steps(100_000)
    dwarf = Dwarf(DebugFile(Sections(str(library)), None), budget)
    with library.open("rb") as stream:
        entry_count = 0
        for unit in ELFFile(stream).get_dwarf_info().iter_CUs():
            top = dwarf.read_unit(unit.cu_offset)
            expected_offsets = list(iter_symbol_offsets(unit.get_top_DIE()))
            assert scan_entries(top.die, select_symbols) == expected_offsets
            entry_count += assert_same_tree(top, unit.get_top_DIE())
    assert entry_count > 20
