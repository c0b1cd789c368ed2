"""Reading ELF files with pyelftools and readelf, independently of linkaudit's parser."""

import functools
import os
import re
import sys
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from tools.accuracy.sandbox import run_tool

SYMBOL_LINE = re.compile(
    r"^ *(\d+): \w+ +\w+ (\w+) +(\w+) +\w+ +(?:\[.*\] +)?(\w+) ([^@\s]+)(?:@@?(\S+))?", re.MULTILINE
)


class ElfSummary(NamedTuple):
    path: str
    size: int
    interpreter: str | None
    soname: str | None
    needed: tuple[str, ...]
    search_path: str | None
    has_version_definitions: bool
    is_python_extension: bool


class Symbol(NamedTuple):
    table_index: int
    type: str
    binding: str
    is_defined: bool
    name: str
    version: str


def get_architecture(elf: Any) -> tuple[object, ...]:
    return elf["e_machine"], elf.elfclass, elf.little_endian


@functools.cache
def get_native_architecture() -> tuple[object, ...]:
    with open(sys.executable, "rb") as stream:
        return get_architecture(ELFFile(stream))


def read_summary(path: str, host_path: str) -> ElfSummary | None:
    """None unless the file is a well-formed, dynamically linked ELF file for this machine."""
    with open(host_path, "rb") as stream:
        try:
            elf: Any = ELFFile(stream)
            dynamic = next(elf.iter_sections("SHT_DYNAMIC"), None)
            if dynamic is None or get_architecture(elf) != get_native_architecture():
                return None
            strings = elf.get_section(dynamic["sh_link"]).data()
            tags = list(dynamic.iter_tags())
            interpreters = [segment.get_interp_name() for segment in elf.iter_segments("PT_INTERP")]
        except ELFError:
            return None
    tags_by_type = {tag["d_tag"]: tag for tag in tags}
    module_name = os.path.basename(path).partition(".")[0]
    return ElfSummary(
        path=path,
        size=os.path.getsize(host_path),
        interpreter=next(iter(interpreters), None),
        soname=getattr(tags_by_type.get("DT_SONAME"), "soname", None),
        needed=tuple(tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"),
        search_path=getattr(tags_by_type.get("DT_RUNPATH"), "runpath", None)
        or getattr(tags_by_type.get("DT_RPATH"), "rpath", None),
        has_version_definitions="DT_VERDEF" in tags_by_type,
        is_python_extension=os.fsencode(f"PyInit_{module_name}\0") in strings,
    )


def read_symbols(host_path: str) -> list[Symbol]:
    """The dynamic symbols, without the absolute ones that name versions."""
    output = run_tool("readelf", "--wide", "--dyn-syms", host_path)
    return [
        Symbol(int(index), symbol_type, binding, section != "UND", name, version)
        for index, symbol_type, binding, section, name, version in SYMBOL_LINE.findall(output)
        if binding != "LOCAL" and section != "ABS"
    ]
