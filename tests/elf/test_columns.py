"""Each array primitive against its plain definition, with and without numpy."""

import random
import shutil
import struct
import subprocess
import sys
from array import array

import pytest
from elftools.elf.hash import GNUHashTable

from linkaudit.elf import accelerator, columns
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.file import read_elf
from linkaudit.elf.hashes import compute_gnu_hashes
from linkaudit.elf.keys import create_key_set
from linkaudit.loader.key_owners import KeyOwners, TableKeyOwners
from tests.support.components import require_component


@pytest.fixture(params=["python", "numpy"])
def generator(request, monkeypatch):
    monkeypatch.setattr(accelerator, "numpy", None)
    if request.param == "numpy":
        require_component(accelerator.load_numpy(), "numpy")
    return random.Random(1)


@pytest.mark.parametrize("length", [0, 5, 1000, 5000])
def test_column_queries(generator, length):
    column = array("I", generator.choices([0, 1, 2, 7, 8, 256, 2**32 - 1], k=length))
    selectors, strings = bytes(generator.choices([0, 1], k=length)), b"_Z_Zabc__"
    assert columns.find_maximum(column) == max(column, default=0)
    assert list(columns.select_rows(column, selectors)) == [
        value for value, selector in zip(column, selectors, strict=True) if selector
    ]
    assert list(columns.match_prefix(strings, column, b"_Z")) == [n in (0, 2) for n in column]
    in_range = array("I", [value for value in column if value < 8])
    assert list(columns.match_prefix(strings, in_range, b"_Z")) == [n in (0, 2) for n in in_range]
    for values in ({0}, {1, 65536, 2**40}, {*range(9), 2**40}):
        expected = [index for index, value in enumerate(column) if value in values]
        assert columns.find_indexes(column, values) == expected
    mapping, expected = columns.ColumnMap(column, range(length)), {}
    expected.update(zip(column, range(length), strict=True))
    for key in [-1, 0, 1, 3, 256, 65536, 2**40] * 10:
        assert mapping.get(key) == expected.get(key)


@pytest.mark.parametrize("count", [0, 3, 200])
def test_hashing_many_names(generator, count):
    names = [generator.randbytes(generator.choice([0, 1, 9, 300, 5000])) for _ in range(count)]
    assert compute_gnu_hashes(names) == [GNUHashTable.gnu_hash(name) for name in names]


@pytest.mark.parametrize("length", [4, 300, 5003])
@pytest.mark.parametrize("distance", [-70000, -3, 0, 255, 4000, 2**24])
def test_find_displacements(generator, length, distance):
    code = bytearray(generator.choices([0, 1, 255], k=length))
    for offset in (0, *generator.choices(range(length - 3), k=5), length - 4):
        struct.pack_into("<i", code, offset, distance - offset)
    expected = [
        offset
        for offset in range(length - 3)
        if struct.unpack_from("<i", code, offset)[0] == distance - offset
    ]
    assert length - 4 in expected
    assert columns.find_displacements(bytes(code), distance) == expected


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("row_count", [0, 5, 1000, 5000])
def test_read_column_in_both_byte_orders(generator, order, row_count):
    table = generator.randbytes(24 * row_count)
    rows = list(struct.iter_unpack(order + "6I", table))
    for index in (0, 3, 5):
        assert list(columns.read_column(table, index, 6, order)) == [row[index] for row in rows]


def test_first_claimant_owns_each_key(generator):
    # Keys that differ only in their high bits share a slot of the table.
    universe = [high << 23 | low for high in (0, 1, 300, 511) for low in range(1, 400, 2)]
    owners, expected_owners = TableKeyOwners() if accelerator.numpy else KeyOwners(), {}
    owners.group_by_owner(array("I", universe), object(), is_stored=True)
    owners.remove_all()
    for claimant in [object() for _ in range(30)]:
        keys = array("I", generator.choices(universe, k=generator.choice([0, 3, 90])))
        is_stored, expected = generator.random() < 0.7, {}
        for key in filter(expected_owners.__contains__, keys):
            expected.setdefault(expected_owners[key], []).append(key)
        assert owners.group_by_owner(keys, claimant, is_stored=is_stored) == expected
        if is_stored:
            expected_owners = dict.fromkeys(keys, claimant) | expected_owners


def test_importing_numpy_starts_no_thread_and_keeps_the_environment():
    code = (
        "import os; from linkaudit.elf.accelerator import load_numpy; before = {**os.environ}\n"
        "print(load_numpy(), len(os.listdir('/proc/self/task')), before == os.environ)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env={"OMP_NUM_THREADS": "8"})
    require_component(output.startswith(b"True"), "numpy")
    assert output.split() == [b"True", b"1", b"True"]


def test_key_set_equals_frozenset_before_and_after_it_is_built(build):
    source = "".join(f"int function_{n * 7919}(void) {{ return 0; }}\n" for n in range(500))
    symbols = read_elf(str(build.compile_library("liba.so", source))).symbols
    present, generator = list(symbols.ordered_keys), random.Random(1)
    keys = create_key_set(symbols.ordered_keys, symbols.gnu_table)
    for size in (1, 3, 3, 200) * 8:
        query = {key ^ generator.choice([0, 2]) for key in generator.sample(present, size)}
        assert keys & query == query & keys == query.intersection(present)
        assert (min(query) in keys) == (min(query) in present)


def test_identical_files_share_decoded_symbols_but_not_their_path(build):
    path = build.compile_library("liba.so", 'int f(void) { return puts(""); }')
    other = build.compile_library("other/liba.so", 'int g(void) { return puts(""); }')
    copy_path = str(shutil.copy(path, build.dir / "copy.so"))
    original, copy, different = (read_elf(str(p)).symbols for p in (path, copy_path, other))
    assert copy.imports is original.imports
    assert copy.content_id is original.content_id
    assert different.content_id is not original.content_id
    assert different.find_definition("g")
    with pytest.raises(DamagedError) as raised:
        copy[copy.count]
    assert raised.value.path == copy_path
