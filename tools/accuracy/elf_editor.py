"""Modified contents of ELF files. No function writes to its input."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable

from tools.accuracy.sandbox import run_tool

VD_HASH_OFFSET = 8


def run_patchelf(host_path: str, *arguments: str) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copyfile(host_path, Path(directory, "file"))
        run_tool("patchelf", *arguments, copy)
        return copy.read_bytes()


def localize_symbols(host_path: str, table_indexes: Iterable[int]) -> bytes:
    """Set STB_LOCAL, as a version script does: the file's own references still resolve."""
    content = bytearray(Path(host_path).read_bytes())
    elf: Any = ELFFile(io.BytesIO(content))
    table = next(elf.iter_sections("SHT_DYNSYM"))
    st_info_offset = 4 if elf.elfclass == 64 else 12
    for index in table_indexes:
        content[table["sh_offset"] + index * table["sh_entsize"] + st_info_offset] &= 0x0F
    return bytes(content)


def rename_version(host_path: str, version: str) -> bytes:
    """Drop the first character of the version definition's name, which needs no new string."""
    content = bytearray(Path(host_path).read_bytes())
    elf: Any = ELFFile(io.BytesIO(content))
    section = next(elf.iter_sections("SHT_GNU_verdef"))
    offset = section["sh_offset"]
    for definition, auxiliaries in section.iter_versions():
        auxiliary = next(auxiliaries)
        if auxiliary.name == version and definition["vd_ndx"] > 1:
            for field_offset, value in (
                (offset + VD_HASH_OFFSET, ELFHashTable.elf_hash(version[1:])),
                (offset + definition["vd_aux"], auxiliary["vda_name"] + 1),
            ):
                content[field_offset : field_offset + 4] = value.to_bytes(4, sys.byteorder)
        offset += definition["vd_next"]
    return bytes(content)


def compile_conflicting_library(soname: str, symbol: str, symbol_type: str) -> bytes:
    """A library that defines `symbol` as a variable, or as a function that traps."""
    source = {
        "variable": f'char definition[64] __asm__("{symbol}") = {{1}};',
        "function": f'void definition(void) __asm__("{symbol}");'
        "void definition(void) { __builtin_trap(); }",
    }[symbol_type]
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, soname)
        flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", f"-Wl,-soname,{soname}"]
        run_tool("gcc", *flags, "-x", "c", "-", "-o", output, stdin=source)
        return output.read_bytes()
