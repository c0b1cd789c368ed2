"""The bulk reader against pyelftools, on every modelled processor."""

import random
import struct

import pytest
from elftools.elf.elffile import ELFFile
from elftools.elf.hash import GNUHashTable
from elftools.elf.relocation import RelocationSection

from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.file import read_elf
from linkaudit.elf.hashes import compute_gnu_hash
from linkaudit.elf.symbols import hash_name
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_package_file

LIBRARIES = {
    "x86-64": ("/usr/lib/x86_64-linux-gnu/libm.so.6", "libc6"),
    "i386": ("/usr/i686-linux-gnu/lib/libm.so.6", "libc6-i386-cross"),
    "aarch64": ("/usr/aarch64-linux-gnu/lib/libm.so.6", "libc6-arm64-cross"),
    "ppc64le": ("/usr/powerpc64le-linux-gnu/lib/libm.so.6", "libc6-ppc64el-cross"),
    "s390x": ("/usr/s390x-linux-gnu/lib/libm.so.6", "libc6-s390x-cross"),
    "riscv64": ("/usr/riscv64-linux-gnu/lib/libm.so.6", "libc6-riscv64-cross"),
}
SOURCE = """#include <stdio.h>
int counter = 7; __thread int mine; extern int maybe(void) __attribute__((weak));
int step(void) { puts("step"); return maybe ? maybe() : counter + mine; }"""


def assert_matches_pyelftools(path, sectioned=None):
    actual = read_elf(str(path))
    with open(sectioned or path, "rb") as stream:
        reference = ELFFile(stream)
        tags = list(reference.get_section_by_name(".dynamic").iter_tags())
        assert actual.needed == [tag.needed for tag in tags if hasattr(tag, "needed")]
        assert actual.soname == next((tag.soname for tag in tags if hasattr(tag, "soname")), None)
        table = reference.get_section_by_name(".dynsym")
        assert actual.symbols.count == table.num_symbols()
        versions = reference.get_section_by_name(".gnu.version")
        for number, symbol in enumerate(table.iter_symbols()):
            actual_symbol = actual.symbols[number]
            assert (actual_symbol.name, actual_symbol.value) == (symbol.name, symbol["st_value"])
            assert (actual_symbol.size, actual_symbol.defined) == (
                symbol["st_size"],
                symbol["st_shndx"] != "SHN_UNDEF",
            )
            if isinstance(index := versions.get_symbol(number)["ndx"], int):
                assert actual_symbol.version_index == index
            if actual_symbol.defined and symbol["st_info"]["bind"] != "STB_LOCAL":
                assert actual_symbol in actual.symbols.find_symbols(
                    actual_symbol.name, hash_name(actual_symbol.name)
                )
        relocated = {
            relocation["r_info_sym"]
            for section in reference.iter_sections()
            if isinstance(section, RelocationSection)
            for relocation in section.iter_relocations()
        }
        assert set(actual.references.all) == relocated - {0}
    return actual


@pytest.mark.parametrize("machine", LIBRARIES)
def test_each_processors_real_libm(machine):
    file = assert_matches_pyelftools(require_package_file(*LIBRARIES[machine]))
    assert file.machine.name == machine
    assert file.symbols.find_definition("cos").version.name.startswith("GLIBC_")
    assert "libc.so.6" in file.needed_versions


@pytest.mark.parametrize("cc", ["gcc", "i686-linux-gnu-gcc"])  # RELA and REL
@pytest.mark.parametrize("style", ["gnu", "sysv", "both"])
def test_each_hash_style_without_sections(build, cc, style):
    library = build.compile_library("libstep.so", SOURCE, f"-Wl,--hash-style={style}", cc=cc)
    data = bytearray(library.read_bytes())
    offset, counts = (
        (slice(40, 48), slice(60, 64)) if cc == "gcc" else (slice(32, 36), slice(48, 52))
    )
    del data[int.from_bytes(data[offset], "little") :]
    data[offset], data[counts] = bytes(len(data[offset])), bytes(4)
    (bare := build.dir / "bare.so").write_bytes(data)
    assert assert_matches_pyelftools(bare, library).symbols.find_definition("counter").size == 4


def test_the_hash_is_the_gnu_hash():
    rng = random.Random(1)
    for length in [0, 1, 2, 7, 255, 256, 257, 1000, 5000]:
        name = rng.randbytes(length)
        assert compute_gnu_hash(name) == GNUHashTable.gnu_hash(name)


@pytest.mark.parametrize(("required_name", "defined_name"), [("aEz", "aFY"), ("step1", "step2")])
def test_equal_hashes_are_not_equal_names(build, required_name, defined_name):
    assert hash_name(required_name) | 1 == hash_name(defined_name) | 1
    library = build.compile_library("libstep.so", f"void {required_name}(void) {{}}")
    app = build.compile_program(
        "app", f"void {required_name}(void); int main(void) {{ {required_name}(); }}", library
    )
    build.compile_library("libstep.so", f"void {defined_name}(void) {{}}")
    assert "undefined symbol" in run_command(app).stderr
    assert list_findings(audit_paths(app)) == ["error missing-symbol"]


def test_a_library_may_have_an_empty_interpreter(build):  # as Qt's core library has
    library = build.compile_library(
        "libqt.so", 'const char none[] __attribute__((section(".interp"))) = "";'
    )
    assert list_findings(audit_paths(library)) == []


def test_a_table_may_lie_beyond_four_gibibytes(build):
    library = build.compile_library("libstep.so", SOURCE)
    data = bytearray(library.read_bytes())
    far_offset = 5 << 30
    for number in range(struct.unpack_from("<H", data, 56)[0]):
        position = 64 + 56 * number + 8
        struct.pack_into(
            "<Q", data, position, struct.unpack_from("<Q", data, position)[0] + far_offset
        )
    with open(library, "wb") as sparse:
        sparse.write(data)
        sparse.seek(far_offset)
        sparse.write(data)
    assert read_elf(str(library)).symbols.find_definition("step").is_function


def test_demangling():
    assert demangle_name("_ZN5Pecos4meanEid") == "Pecos::mean(int, double)"
    assert [demangle_name(name) for name in ("main", "_Z", "_Zfoo")] == ["main", "_Z", "_Zfoo"]
