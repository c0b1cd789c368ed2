"""The only entry point to debug data. It imports pyelftools only for a file that has some."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from struct import Struct
from typing import TYPE_CHECKING

from linkaudit.dwarf.locate import Locator
from linkaudit.elf.errors import ElfError, LimitError
from linkaudit.elf.symbols import Symbol
from linkaudit.loader.files import Object
from linkaudit.loader.root import Root
from linkaudit.memo import lazy

if TYPE_CHECKING:
    from linkaudit.dwarf.entries import WorkBudget
    from linkaudit.dwarf.lookup import DebugInfo

MAX_BYTES_KEPT = 64 << 20
_BYTES_PER_STEP = 8 << 10
_MAX_STARTUP_DWARF_BYTES = 16 << 10


class LimitProblem(str):
    """A reason in `problems` that is a size or entry limit, as opposed to corrupt data."""

    __slots__ = ()


OVER_LIMIT = LimitProblem("it exceeds the DWARF entry limit for one comparison")


class Reader:
    def __init__(self, root: Root, directories: Iterable[str]) -> None:
        self._locator = Locator(root, directories)
        self._open: dict[Object, DebugInfo] = {}
        self._charged_files: set[Object] = set()  # by the current query

    def has_data(self, loaded_object: Object) -> bool:
        return self._locator.debug_files[loaded_object] is not None

    def may_describe(self, loaded_object: Object, symbols: Iterable[Symbol]) -> bool:
        """False also if only the start-up files of a library built without -g have DWARF."""
        file = self._locator.debug_files[loaded_object]
        if file is None:
            return False
        sections = file.sections
        parts = [sections.find_section(name) for name in (".debug_info", ".debug_str")]
        if file.shared or any(part and part.size > _MAX_STARTUP_DWARF_BYTES for part in parts):
            return True
        try:
            data = sections.read_contents(".debug_info") + sections.read_contents(".debug_str")
        except ElfError:  # the full read reports the error
            return True
        address = Struct(sections.byte_order + ("Q" if sections.bits == 64 else "I"))
        return b".dwo" in data or any(
            os.fsencode(symbol.name.rstrip("_")) in data or address.pack(symbol.value) in data
            for symbol in symbols
        )

    @lazy
    def _budget(self) -> WorkBudget:
        from linkaudit.dwarf.entries import WorkBudget

        return WorkBudget()

    def begin_query(self, steps: int, max_file_bytes: int = MAX_BYTES_KEPT) -> None:
        """Begin a query with a budget of `steps`. Entries read before it become invalid.

        Of the sections and indexes that earlier queries read, `max_file_bytes` are kept.
        """
        if self._budget.record_bytes > MAX_BYTES_KEPT // 2:
            for info in self._open.values():
                info.clear_records()
            self._budget.record_bytes = 0
        if self._budget.decoded_bytes > MAX_BYTES_KEPT:
            max_file_bytes = 0  # pyelftools' objects are freed only with their file
        loaded_bytes = sum(info.loaded_bytes for info in self._open.values())
        while self._open and loaded_bytes >= max_file_bytes:
            info = self._open.pop(next(iter(self._open)))  # the least recently used
            loaded_bytes -= info.loaded_bytes
            info.close()
        if self._budget.decoded_bytes > MAX_BYTES_KEPT:
            self._budget.decoded_bytes = 0
            gc.collect()  # entries refer to each other, and an audit runs without collection
        self._budget.reset_steps(steps)
        self._charged_files.clear()
        for info in self._open.values():
            info.begin_query()

    def __getitem__(self, loaded_object: Object) -> DebugInfo:
        """Use it under `record_read_errors`, and only where `has_data`."""
        from linkaudit.dwarf.lookup import DebugInfo

        file = self._locator.debug_files[loaded_object]
        assert file
        if (
            loaded_object not in self._charged_files
        ):  # before reading: too large a file then costs nothing
            parts = filter(None, map(file.sections.find_section, (".debug_info", ".debug_str")))
            self._budget.consume_steps(sum(part.size for part in parts) // _BYTES_PER_STEP)
            self._charged_files.add(loaded_object)
            if loaded_object in self._open:
                self._open[loaded_object] = self._open.pop(loaded_object)
        if loaded_object not in self._open:
            self._open[loaded_object] = DebugInfo(file, self._budget)
        return self._open[loaded_object]


@contextmanager
def record_read_errors(problems: dict[str, str], label: str) -> Iterator[None]:
    """Catch a failure to read debug data, and store its reason in `problems[label]`."""
    from linkaudit.dwarf.entries import WorkLimitError

    try:
        yield
    except WorkLimitError:
        if OVER_LIMIT not in problems.values():
            problems[label] = OVER_LIMIT
    except LimitError as error:
        problems.setdefault(label, LimitProblem(error))
    except ElfError as error:
        problems.setdefault(label, str(error))
    except Exception:  # the decoders check little, so damage shows as any exception at all
        problems.setdefault(label, "it is damaged, or in a form that is not supported")
