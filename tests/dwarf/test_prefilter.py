"""The search for many names at once against the search for each."""

import pytest

from linkaudit.dwarf import prefilter
from linkaudit.dwarf.entries import Dwarf, WorkBudget
from linkaudit.dwarf.locate import DebugFile
from linkaudit.elf import accelerator
from linkaudit.elf.sections import Sections

NAMES = [f"function_{index}" for index in range(40)]


def list_units(library, *, should_prefetch):
    budget = WorkBudget()
    budget.reset_steps(100_000)
    hints = prefilter.UnitPrefilter(Dwarf(DebugFile(Sections(str(library)), None), budget))
    if should_prefetch:
        hints.prefetch_names(NAMES)
    prefetch_count = len(hints._searches)
    return [list(hints.find_by_name(name)) for name in NAMES], budget.steps, prefetch_count


@pytest.mark.parametrize("chunk_words", [7, 1 << 16])
def test_prefetch_changes_no_unit_and_no_charge(build, monkeypatch, chunk_words):
    sources = [
        "".join(f"static int {name}(int n) {{ return n; }}" for name in NAMES[start::2])
        for start in (0, 1)
    ]
    other = build.write_file("other.c", sources[1])
    library = build.compile_library("liba.so", sources[0], "-g", "-xc", str(other))
    monkeypatch.setattr(accelerator, "numpy", accelerator.numpy)  # restored after the test
    monkeypatch.setattr(prefilter, "_MIN_PREFETCH_BYTES", 0)
    monkeypatch.setattr(prefilter, "_IMPORT_BYTES", 0)
    monkeypatch.setattr(prefilter, "_CHUNK_WORDS", chunk_words)
    units, steps, prefetch_count = list_units(library, should_prefetch=True)
    assert (units, steps, 0) == list_units(library, should_prefetch=False)
    assert prefetch_count == 2 * len(NAMES)  # each name, and its offset
    assert all(units)
    assert len({unit for found in units for unit in found}) == 2
