"""Where the two definitions of a displaced symbol were written, and whether their types agree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks._debug import create_debug_reader
from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.interposition.displaced import Interposition
from linkaudit.dwarf.reader import record_read_errors
from linkaudit.elf.contents import read_symbols
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.symbols import Symbol
from linkaudit.loader.files import Object
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.text import format_truncated_list

if TYPE_CHECKING:
    from linkaudit.dwarf.entries import Entry
    from linkaudit.dwarf.objects import BuildTree

MAX_STEPS = 60_000  # to compare a finding's symbols, and again to describe them
MAX_WARNING_STEPS = 4_000  # to describe a warning's symbols, which does not affect its severity

Row = tuple[str, str]


class TypeComparison(NamedTuple):
    mismatches: dict[str, str]  # by symbol
    matching_names: list[str]
    problems: dict[str, str]  # why a file's debug data was not read, by its label


class Origins:
    """Use through `context.shared(Origins)`."""

    def __init__(self, context: Context) -> None:
        self._reader = context.get_shared(create_debug_reader)
        self._build_dirs, self._libraries = context.settings.build_dirs, context.libraries

    @lazy
    def _build_tree(self) -> BuildTree:
        from linkaudit.dwarf.objects import BuildTree

        return BuildTree(self._build_dirs)

    def compare_types(self, interposition: Interposition, names: list[str]) -> TypeComparison:
        """Against the intended definition, or else the declaration in the referrer's debug data."""
        reader, interposer, types = (
            self._reader,
            interposition.interposer,
            TypeComparison({}, [], {}),
        )
        if self._libraries.has_kind(interposer, "glibc"):
            return types
        described = reader.may_describe(
            interposer, [interposition.symbols[name].actual for name in names]
        )
        sides = dict.fromkeys((interposition.shadowed, interposition.referrer)) if described else {}
        # glibc's is large, and its callers' prototypes say the same.
        sides = {side: None for side in sides if not self._libraries.has_kind(side, "glibc")}
        reference_files = [
            side for side in sides if side is not interposer and reader.has_data(side)
        ]
        if not reference_files:
            return types
        from linkaudit.dwarf.compare import TypeComparer

        reader.begin_query(MAX_STEPS)
        comparer = TypeComparer()
        for name in names:
            if interposer.label in types.problems:
                break
            with record_read_errors(types.problems, interposer.label):
                definition = reader[interposer].find_definition(interposition.symbols[name].actual)
                if not (definition and definition.has_types):
                    continue
                if reference := next(
                    self._find_expected_entries(interposition, name, reference_files, types), None
                ):
                    if mismatch := comparer.compare_symbols(reference[1], definition):
                        types.mismatches[name] = mismatch.format_message(
                            reference[0].label, interposer.label
                        )
                    else:
                        types.matching_names.append(name)
        return types

    def _find_expected_entries(
        self,
        interposition: Interposition,
        name: str,
        reference_files: list[Object],
        types: TypeComparison,
    ) -> Iterator[tuple[Object, Entry]]:
        for side in reference_files:
            entry = None
            if side.label not in types.problems:
                with record_read_errors(types.problems, side.label):
                    info = self._reader[side]
                    if side is interposition.shadowed:
                        entry = info.find_definition(interposition.symbols[name].expected)
                    else:
                        entry = next(info.find_declarations(name), None)
                    entry = entry if entry and entry.has_types else None
            if entry:
                yield side, entry

    def describe_definitions(
        self,
        interposition: Interposition,
        names: list[str],
        types: TypeComparison,
        *,
        is_error: bool,
    ) -> tuple[list[Row], dict[Object, str]]:
        """A finding's details, and for each side the files to change, where they are known."""
        rows = [
            ("type mismatch", f"{demangle_name(name)}: {types.mismatches[name]}")
            for name in names
            if name in types.mismatches
        ]
        problems = dict(types.problems)
        max_steps = MAX_STEPS if is_error or self._build_dirs else MAX_WARNING_STEPS
        actual, expected = zip(*map(interposition.symbols.__getitem__, names), strict=True)
        sides = {interposition.interposer: actual, interposition.shadowed: expected}
        sources: dict[Object, dict[str, str]] = {}
        for (side, symbols), label in zip(sides.items(), ("defined at", "intended"), strict=True):
            sources[side] = {}
            if self._libraries.has_kind(side, "glibc"):  # users do not modify glibc
                continue
            for name, path, text in self._list_source_locations(side, symbols, problems, max_steps):
                sources[side][name] = path
                rows.append((label, text))
        objects = self._find_object_files(sides, sources) if self._build_dirs else {}
        rows += [
            ("object file", f"{format_truncated_list(o)}, in {side.label}")
            for side, o in objects.items()
        ]
        if types.matching_names and set(names).issubset(types.matching_names):
            rows.append(("same types", format_symbol_list(types.matching_names)))
        rows += [
            ("debug data", f"of {file} not used: {reason}") for file, reason in problems.items()
        ]
        files = {
            side: f"the source of {format_truncated_list(labels)}"
            for side, labels in objects.items()
        }
        files |= {
            side: format_truncated_list(sorted({*paths.values()}))
            for side, paths in sources.items()
            if paths
        }
        return rows, files

    def _list_source_locations(
        self, side: Object, symbols: tuple[Symbol, ...], problems: dict[str, str], max_steps: int
    ) -> Iterator[tuple[str, str, str]]:
        """Name, source file and description of each symbol that debug data covers."""
        if side.label in problems or not self._reader.may_describe(side, symbols):
            return
        from linkaudit.dwarf.formatting import format_signature
        from linkaudit.dwarf.lookup import get_source_line

        self._reader.begin_query(max_steps)
        with record_read_errors(problems, side.label):
            for symbol in symbols:
                if entry := self._reader[side].find_definition(symbol):
                    path, line = get_source_line(entry)
                    location = f"{path}:{line}" if line else path
                    yield symbol.name, path, f"{location}: {format_signature(entry, symbol.name)}"

    def _find_object_files(
        self, sides: dict[Object, tuple[Symbol, ...]], sources: dict[Object, dict[str, str]]
    ) -> dict[Object, list[str]]:
        labels_by_file: dict[Object, set[str]] = {}
        self._build_tree.index_symbols(
            [symbol.name for symbols in sides.values() for symbol in symbols]
        )
        for pair in zip(*sides.values(), strict=True):
            ranked = {}
            for side, symbol in zip(sides, pair, strict=True):
                (linked,) = read_symbols(side.file, [symbol])
                source = sources[side].get(symbol.name, "")
                ranked[side] = self._build_tree.find_definers(symbol, linked or b"", source)
            for side, (distance, labels) in ranked.items():
                # An object that is more like the other side's definition is the other side's.
                excluded = {
                    label for d, others in ranked.values() if d < distance for label in others
                }
                labels_by_file.setdefault(side, set()).update(set(labels) - excluded)
        return {side: sorted(labels) for side, labels in labels_by_file.items() if labels}
