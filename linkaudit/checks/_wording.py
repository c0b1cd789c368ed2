"""Phrases that several checks use."""

from collections.abc import Iterable
from itertools import accumulate

from linkaudit.elf.demangle import demangle_name
from linkaudit.loader import search
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.text import format_truncated_list

_MAX_SHOWN = 4
_MAX_WIDTH = 100  # C++ names run to hundreds of characters


def format_symbol_list(names: Iterable[str]) -> str:
    """The first few names, demangled."""
    name_list = list(names)
    demangled = list(map(demangle_name, name_list[: _MAX_SHOWN + 1]))
    shown_count = sum(width <= _MAX_WIDTH for width in accumulate(map(len, demangled[:_MAX_SHOWN])))
    return format_truncated_list([*demangled, *name_list[_MAX_SHOWN + 1 :]], max(shown_count, 1))


def format_load_reason(process: Process, library: Object) -> str:
    """The path of `library`, and the search step that selected it."""
    record = process.load_records[library]
    if record.found_by in (search.RPATH, search.RUNPATH) and record.parent:
        return f"{library.path} (through {record.found_by.upper()}, for {record.parent.label})"
    if record.found_by in (search.LIBRARY_PATH, search.CACHE, search.PRELOAD):
        return f"{library.path} (through {record.found_by})"
    return library.path
