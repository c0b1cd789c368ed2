"""Finding displaced references.

A reference's expected provider is the library that its version names, or else the object's own
definition, or else the first direct dependency that has a usable one. The reference is displaced
when the loader binds it elsewhere. Duplicate names alone are not: a C++ program has thousands.

Only names that two files in scope both define can be displaced, so the search starts from those
pairs of files and looks up only their shared names.
"""

from linkaudit.checks.interposition.evidence import (
    has_different_kind,
    is_replaced_by_trap,
    is_smaller,
)
from linkaudit.elf.file import ElfFile
from linkaudit.elf.relocations import CALL, COPY
from linkaudit.elf.symbols import Symbol
from linkaudit.globs import Globs
from linkaudit.loader.binding import (
    Definition,
    get_relocation_kinds,
    iter_definitions,
    resolve_reference,
)
from linkaudit.loader.duplicate_symbols import DuplicateSymbolIndex
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context

_MAX_HASH_COLLISIONS = 4
_MAX_ACCIDENTAL_OVERRIDES = 4

_Keys = frozenset[int]
_Objects = tuple[Object, ...]


class DefinitionPair(NamedTuple):
    """One symbol's two definitions."""

    actual: Symbol
    expected: Symbol


class Interposition:
    """The references of `referrer` that bind to `interposer` instead of `shadowed`."""

    def __init__(
        self, referrer: Object, interposer: Object, shadowed: Object, shared: frozenset[str]
    ) -> None:
        self.referrer, self.interposer, self.shadowed = referrer, interposer, shadowed
        self.shared = shared  # what both define, displaced or not, without override points
        self.symbols: dict[str, DefinitionPair] = {}


class SharedSymbols:
    """The names that two files both define."""

    def __init__(self, symbols: dict[int, str], listed: dict[int, str], shadowed: ElfFile) -> None:
        """Keys are symbol indexes in `shadowed`. `listed` holds override points to check."""
        self.names = frozenset(symbols.values())
        self._checked, self._shadowed = symbols | listed, shadowed
        self._checked_names = self.names.union(listed.values()) if listed else self.names
        keys = self.keys = shadowed.symbols.get_keys(self._checked)
        self.has_keys: Memo[Object, bool] = Memo(lambda item: bool(item.file.symbols.keys & keys))
        self.references: Memo[ElfFile, list[int]] = Memo(self._list_references)
        self.interpositions: dict[tuple[object, ...], Interposition] = {}

    def _list_references(self, file: ElfFile) -> list[int]:
        imports, names = file.symbols.imports, self._checked_names
        fewer, more = (names, imports) if len(names) < len(imports) else (imports, names)
        numbers = {imports[name] for name in fewer if name in more}
        numbers.update([copy.number for copy in file.copies if copy.name in names])
        if file is self._shadowed:
            numbers.update(self._checked)
        return sorted(file.references.get_kinds_by_symbol(numbers)) if numbers else []


class InterpositionFinder:
    """Use through `context.shared(InterpositionFinder)`."""

    def __init__(self, context: Context) -> None:
        self._kinds = context.libraries.kinds
        self._duplicates = DuplicateSymbolIndex(
            context.rulebook.get_table("linker_symbols"), self._find_shared
        )
        self._override_points = Globs(context.rulebook.get_table("override_points"))
        self._standard = Globs(context.rulebook.get_table("standard_library"))
        self._copied_names: Memo[ElfFile, set[str]] = Memo(_list_copied_names)

    def _find_shared(
        self, interposer: ElfFile, shadowed: ElfFile, keys: _Keys
    ) -> SharedSymbols | None:
        if "glibc" in self._kinds[interposer] and "glibc" in self._kinds[shadowed]:
            return None
        candidates = shadowed.symbols.get_strong_definitions(keys)
        copied = self._copied_names[interposer]
        symbols: dict[int, str] = {}
        listed: dict[int, str] = {}
        for number, name in candidates.items():
            if name not in copied:
                (listed if name in self._override_points else symbols)[number] = name
        if all(map(self._standard.__contains__, symbols.values())):
            # Every manylinux library has these, so dropping such pairs here saves most of the work.
            symbols, listed = {}, listed | symbols
        if len(symbols) <= _MAX_HASH_COLLISIONS:  # f10 and f11 have one key
            symbols = {
                n: name for n, name in symbols.items() if interposer.symbols.find_definition(name)
            }
        listed = {
            number: name
            for number, name in listed.items()
            if (actual := interposer.symbols.find_definition(name))
            and _may_conflict((interposer, shadowed), actual, shadowed.symbols[number], len(listed))
        }
        return SharedSymbols(symbols, listed, shadowed) if symbols or listed else None

    def list_overlaps(self, process: Process) -> list[tuple[Object, Object, SharedSymbols]]:
        """The pairs of files in scope that define the same names, the earlier file first."""
        return process.analyze(self._duplicates.list_overlaps)

    def list_interpositions(self, process: Process) -> list[Interposition]:
        return process.analyze(self._list_interpositions)

    def _list_interpositions(self, process: Process) -> list[Interposition]:
        scope, interpositions = process.scope, []
        definers: dict[tuple[Object, _Keys], _Objects] = {}
        direct_definers: dict[tuple[Object, _Keys], _Objects] = {}
        for interposer, shadowed, shared in self.list_overlaps(process):
            for referrer in (*process.get_dependents(shadowed), shadowed):
                if not (
                    process.is_added(referrer) and (numbers := shared.references[referrer.file])
                ):
                    continue
                has_keys = shared.has_keys.__getitem__
                if (preceding := definers.get((interposer, shared.keys))) is None:
                    # Files after the interposer do not affect whether a reference binds to it.
                    preceding = tuple(filter(has_keys, scope[: scope.index(interposer) + 1]))
                    definers[interposer, shared.keys] = preceding
                if (direct := direct_definers.get((referrer, shared.keys))) is None:
                    direct = tuple(filter(has_keys, process.get_dependencies(referrer)))
                    direct_definers[referrer, shared.keys] = direct
                key = (referrer, interposer, shadowed, preceding, direct)
                interposition = shared.interpositions.get(key)
                if interposition is None:
                    interposition = shared.interpositions[key] = Interposition(
                        referrer, interposer, shadowed, shared.names
                    )
                    _collect_displaced_symbols(
                        interposition, process, list(preceding), direct, numbers
                    )
                if interposition.symbols:
                    interpositions.append(interposition)
        return interpositions


def _may_conflict(
    files: tuple[ElfFile, ElfFile], actual: Symbol, expected: Symbol, listed_count: int
) -> bool:
    """Whether an override point's two definitions differ in kind or size, or may in type.

    Files that share many listed names implement one interface. Mangled names encode their types,
    and Fortran's hidden arguments vary between compilers.
    """
    if (
        has_different_kind(actual, expected)
        or is_smaller(actual, expected)
        or is_replaced_by_trap(*files, actual, expected)
    ):
        return True
    is_c_function = actual.is_function and not (
        actual.name.startswith(("_Z", "__cxa_")) or actual.name.endswith("_")
    )
    return is_c_function and listed_count <= _MAX_ACCIDENTAL_OVERRIDES


def _list_copied_names(file: ElfFile) -> set[str]:
    """Copy-relocated variables and their aliases, which are not duplicate definitions."""
    if not file.copies:
        return set()
    return set(file.symbols.get_names_at({copy.value for copy in file.copies}))


def _collect_displaced_symbols(
    interposition: Interposition,
    process: Process,
    definers: list[Object],
    direct: _Objects,
    numbers: list[int],
) -> None:
    referrer = interposition.referrer
    for number in numbers:
        reference = referrer.file.symbols[number]
        expected = _resolve_expected(process, referrer, reference, direct)
        if expected and expected.object is interposition.shadowed:
            for relocation_kind in get_relocation_kinds(referrer, reference):
                actual = _resolve_actual(process, definers, referrer, reference, relocation_kind)
                if actual and actual.object is interposition.interposer:
                    interposition.symbols[reference.name] = DefinitionPair(
                        actual.symbol, expected.symbol
                    )


def _resolve_expected(
    process: Process, referrer: Object, reference: Symbol, direct: _Objects
) -> Definition | None:
    if reference.version and (library := process.names.get(reference.version.library or "")):
        direct = (library,)
    elif reference.defined and reference not in referrer.file.copies:
        return Definition(referrer, reference)
    expected = None
    for definition in iter_definitions(direct, reference):
        if expected is None or is_unusable(reference, expected, definition):
            expected = definition
    return expected


def is_unusable(reference: Symbol, first: Definition, second: Definition) -> bool:
    """Whether the files show that `first` cannot serve `reference`, and that `second` can."""
    if has_different_kind(first.symbol, second.symbol):
        return has_different_kind(first.symbol, reference)
    return is_replaced_by_trap(first.object.file, second.object.file, first.symbol, second.symbol)


def _resolve_actual(
    process: Process, scope: list[Object], referrer: Object, reference: Symbol, relocation_kind: int
) -> Definition | None:
    """The binding, followed through a program's copy or PLT entry to the code or data behind it."""
    actual = resolve_reference(process, referrer, reference, relocation_kind, scope)
    if actual and actual.object is process.main and not actual.symbol.defined:
        return resolve_reference(process, actual.object, actual.symbol, CALL, scope)
    if actual and actual.symbol in actual.object.file.copies:
        return resolve_reference(process, actual.object, actual.symbol, COPY, scope)
    return actual
