"""Compares a caller's declaration of each symbol with the definition that it binds to."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks._debug import create_debug_reader
from linkaudit.checks.base import CannotCheckError, ProcessCheck
from linkaudit.dwarf.reader import record_read_errors
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.relocations import CALL, COPY
from linkaudit.elf.symbols import Symbol
from linkaudit.loader.binding import resolve_reference
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import format_truncated_list

if TYPE_CHECKING:
    from linkaudit.dwarf.compare import Mismatch, TypeComparer

MAX_STEPS = 500_000  # for one caller and one library; each may hold a kilobyte
_MAX_FILE_BYTES_KEPT = 192 << 20  # the programs of a package share a library with much debug data
_PREFETCH_COUNT = 256  # symbols
_MAX_REASONS_SHOWN = 3

Use = tuple[Object, Object, tuple[Symbol, ...]]  # caller, library, and the definitions used


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._reader = self.context.get_shared(create_debug_reader)
        self._compared: Memo[Use, tuple[list[Fact], list[str]]] = Memo(
            lambda use: self._compare_interface(*use)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        has_data, head = self._reader.has_data, process.head
        skip_reasons = []
        for caller in process.added:
            if self._is_runtime(caller) or not (caller is head or has_data(caller)):
                continue
            used = self._find_used_symbols(process, caller)
            if used and not has_data(caller):
                skip_reasons.append("the target has no debug data")
                continue
            if without_debug_data := [library.label for library in used if not has_data(library)]:
                skip_reasons.append(
                    f"no debug data for {format_truncated_list(without_debug_data)}"
                )
            for library in filter(has_data, used):
                facts, new_reasons = self._compared[caller, library, tuple(used[library])]
                yield from facts
                skip_reasons += new_reasons
        if skip_reasons:
            skip_reasons = list(dict.fromkeys(skip_reasons))
            if len(skip_reasons) > _MAX_REASONS_SHOWN + 1:
                skip_reasons[_MAX_REASONS_SHOWN:] = [
                    f"and {len(skip_reasons) - _MAX_REASONS_SHOWN} more gaps"
                ]
            raise CannotCheckError("; ".join(skip_reasons))

    def _is_runtime(self, library: Object) -> bool:
        """These keep their interface by symbol versions, and use private types behind it."""
        return library.label.startswith(
            tuple(self.context.rulebook.get_table("versioned_runtimes"))
        ) or (self.context.libraries.has_kind(library, "glibc"))

    def _find_used_symbols(self, process: Process, caller: Object) -> dict[Object, list[Symbol]]:
        symbols = caller.file.symbols
        references = [(symbols[number], CALL) for number in symbols.undefined]
        used: dict[Object, list[Symbol]] = {}
        for reference, relocation_kind in [
            *references,
            *((copy, COPY) for copy in caller.file.copies),
        ]:
            definition = resolve_reference(process, caller, reference, relocation_kind)
            if definition and definition.symbol in definition.object.file.copies:
                definition = resolve_reference(process, definition.object, definition.symbol, COPY)
            if definition and not reference.name.startswith(
                ("_ZT", "_ZG")
            ):  # C++ tables and guards
                used.setdefault(definition.object, []).append(definition.symbol)
        return {library: used[library] for library in used if not self._is_runtime(library)}

    def _compare_interface(
        self, caller: Object, library: Object, symbols: tuple[Symbol, ...]
    ) -> tuple[list[Fact], list[str]]:
        """The finding, if there is one, and what could not be compared."""
        from linkaudit.dwarf.compare import TypeComparer

        self._reader.begin_query(MAX_STEPS, _MAX_FILE_BYTES_KEPT)
        comparer, pair = TypeComparer(), f"{caller.label} or {library.label}"
        problems: dict[str, str] = {}
        comparisons: dict[str, list[Mismatch | None]] = {}
        ordered, prefetch_end = sorted(symbols, key=lambda symbol: symbol.name), 0
        for index, symbol in enumerate(ordered):
            with record_read_errors(problems, pair):
                comparisons[symbol.name] = list(
                    self._compare_symbol(comparer, caller, library, symbol)
                )
                if comparisons[symbol.name] and index >= prefetch_end:  # both files have types
                    prefetch_end = index + _PREFETCH_COUNT
                    names = [other.name for other in ordered[index:prefetch_end]]
                    self._reader[caller].prefetch_declarations(names)
        skip_reasons = [
            f"debug data of {files} not used: {reason}" for files, reason in problems.items()
        ]
        if unknown := [demangle_name(name) for name in comparisons if not comparisons[name]]:
            skip_reasons.append(
                f"debug data of {pair} does not describe {format_truncated_list(unknown)}"
            )
        mismatches = {name: next(filter(None, v)) for name, v in comparisons.items() if any(v)}
        if not mismatches:
            return [], skip_reasons
        fact = self.rule.create_fact(
            cause=[library.real_path],
            objects=[caller, library],
            symbols=mismatches,
            details=[
                (demangle_name(name), mismatch.format_message(caller.label, library.label))
                for name, mismatch in mismatches.items()
            ],
            caller=caller.label,
            library=library.label,
            path=library.path,
        )
        return [fact], skip_reasons

    def _compare_symbol(
        self, comparer: TypeComparer, caller: Object, library: Object, symbol: Symbol
    ) -> Iterator[Mismatch | None]:
        """One for each description that the caller has of a symbol, or of a structure it takes."""
        from linkaudit.dwarf.compare import iter_named_records

        actual = self._reader[library].find_definition(symbol)
        if not (actual and actual.has_types):
            return
        has_prototype = False
        for expected in self._reader[caller].find_declarations(symbol.name):
            has_prototype = True
            yield comparer.compare_symbols(expected, actual)
        # Without optimisation, clang and older releases of GCC record no prototypes.
        for location, name, record in () if has_prototype else iter_named_records(actual):
            if caller_record := self._reader[caller].find_record(name):
                yield comparer.compare_types(location, caller_record, record)
