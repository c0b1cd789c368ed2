"""Symbol binding: the definition that each reference resolves to.

A reference is a symbol that a relocation names, whether or not the same object defines it. The
loader searches the scope in order and takes the first match, weak or not.

- A versioned reference matches that version, or a definition with no version at all. This is how
  a program's own `regcomp` interposes on a library's `regcomp@GLIBC_2.2.5`.
- An unversioned reference matches an unversioned or oldest-version definition, or else the only
  visible one.
- A copy relocation skips the program. An undefined symbol with a value, which is a program's
  canonical PLT entry, matches everything but calls.
- DT_SYMBOLIC puts an object first in its own scope. Protected symbols bind to their own object.
- The first GNU_UNIQUE definition that any lookup reaches serves the whole process. Objects are
  relocated dependencies first, so that order matters here and nowhere else.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress

from linkaudit.elf import symbols as sym
from linkaudit.elf.file import ElfFile
from linkaudit.elf.relocations import ADDRESS, CALL, COPY
from linkaudit.elf.symbols import Symbol, hash_name
from linkaudit.elf.versions import INDEX, Version
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple

MAX_DEFINERS = 100  # avoids quadratic cost for a name that every library defines

_FINDABLE_TYPES = frozenset({sym.NOTYPE, sym.OBJECT, sym.FUNC, sym.COMMON, sym.TLS, sym.IFUNC})
_FINDABLE_BINDINGS = frozenset({sym.GLOBAL, sym.WEAK, sym.UNIQUE})
_LOCAL_VISIBILITIES = (sym.INTERNAL, sym.HIDDEN)
_KINDS_BY_BITS = [[kind for kind in (ADDRESS, CALL, COPY) if bits & kind] for bits in range(8)]


class Definition(NamedTuple):
    object: Object
    symbol: Symbol


class Binding(NamedTuple):
    source: Object
    reference: Symbol
    target: Definition | None
    losers: list[Object]  # other objects with a matching definition


def match_definition(
    file: ElfFile, name: str, hash_value: int, version: Version | None, relocation_kind: int
) -> Symbol | None:
    """The definition in `file` that matches a reference, if any."""
    return _select_definition(file.symbols.find_symbols(name, hash_value), version, relocation_kind)


def _select_definition(
    symbols: Iterable[Symbol], version: Version | None, relocation_kind: int
) -> Symbol | None:
    """Among the `symbols` of one name in one file."""
    selected, visible = None, []
    for symbol in symbols:
        _, _, _, symbol_type, _, section, value, _, defined_version, index = symbol
        if not value and section != sym.ABSOLUTE and symbol_type != sym.TLS:
            continue
        if (
            relocation_kind == CALL and section == sym.UNDEFINED
        ) or symbol_type not in _FINDABLE_TYPES:
            continue
        if version is None:
            if index & INDEX < 3:
                selected = symbol
                break
            if index <= INDEX:
                visible.append(symbol)
        elif (
            defined_version.name == version.name
            if defined_version
            else not (version.hidden or index > INDEX)
        ):
            selected = symbol
            break
    if selected is None and len(visible) == 1:
        selected = visible[0]
    if (
        selected
        and selected.binding in _FINDABLE_BINDINGS
        and selected.visibility not in _LOCAL_VISIBILITIES
    ):
        return selected
    return None


def iter_definitions(
    scope: Iterable[Object], reference: Symbol, relocation_kind: int = CALL
) -> Iterator[Definition]:
    """Every definition in a scope that would satisfy a reference. The first one wins."""
    name, version = reference.name, reference.version
    hash_value = hash_name(name)
    for candidate in scope:
        file = candidate.file
        if hash_value | 1 in file.symbols.keys and (
            symbol := match_definition(file, name, hash_value, version, relocation_kind)
        ):
            yield Definition(candidate, symbol)


def resolve_reference(
    process: Process,
    source: Object,
    reference: Symbol,
    relocation_kind: int,
    scope: list[Object] | None = None,
) -> Definition | None:
    """One lookup, ignoring the process-wide table of unique symbols.

    A caller that knows which objects could define the name may pass just those as `scope`.
    """
    scope = process.scope if scope is None else scope
    if relocation_kind == COPY:
        scope = [candidate for candidate in scope if candidate is not process.main]
    elif source.file.symbolic:
        scope = [source, *scope]
    definition = next(iter_definitions(scope, reference, relocation_kind), None)
    if definition and reference.visibility == sym.PROTECTED and definition.object is not source:
        # It binds externally only if the program holds its canonical address.
        call_target = (
            definition
            if relocation_kind == CALL
            else next(iter_definitions(scope, reference, CALL), None)
        )
        if call_target and call_target.object is not source:
            return Definition(source, reference)
    return definition


def get_relocation_kinds(source: Object, reference: Symbol) -> list[int]:
    """The kinds of relocation in `source` for `reference`; empty if it is never looked up."""
    if reference.binding == sym.LOCAL or reference.visibility in _LOCAL_VISIBILITIES:
        return []
    bits = source.file.references.get_kinds(reference.number)
    return _KINDS_BY_BITS[bits].copy()


def list_bindings(
    process: Process, name_filter: Callable[[str], bool] | None = None, common_text: str = ""
) -> list[Binding]:
    """Every binding of the objects that this step loaded, in load order.

    `common_text` is in every raw name that `name_filter` accepts. Files without it are skipped.
    """

    def has_text(candidate: Object) -> bool:
        return not common_text or candidate.file.symbols.contains_text(common_text)

    objects_by_key: dict[int, list[Object]] = {}  # by hash key, so that a lookup skips the rest
    for candidate in filter(has_text, process.scope):
        for key in candidate.file.symbols.ordered_keys:
            objects = objects_by_key.setdefault(key, [])
            if not objects or objects[-1] is not candidate:
                objects.append(candidate)

    def find_definitions(need: sym.RequiredSymbol) -> tuple[list[Object], list[Definition], int]:
        """The objects that may define a name, and the first few definitions that a call matches.

        The last value has the bits of the relocation kinds that get the first of them.
        """
        name, version = need
        hash_value = hash_name(name)
        scope, definitions, kinds = objects_by_key.get(hash_value | 1, []), [], CALL | ADDRESS
        for other in scope:
            symbols = other.file.symbols.find_symbols(name, hash_value)
            for entry in symbols:
                if entry.section == sym.UNDEFINED:  # perhaps a canonical PLT entry
                    kinds = CALL
            if symbol := _select_definition(symbols, version, CALL):
                definitions.append(Definition(other, symbol))
                if len(definitions) == MAX_DEFINERS:
                    break
        return scope, definitions, kinds

    definitions_by_symbol = Memo(find_definitions)
    unique: dict[str, Definition] = {}
    rows_by_source: dict[Object, list[Binding]] = {}
    for source in filter(has_text, _get_relocation_order(process)):
        rows = rows_by_source[source] = []
        for reference in _list_references(source.file, name_filter):
            scope, definitions, kinds = definitions_by_symbol[reference.name, reference.version]
            is_ordinary = not source.file.symbolic and reference.visibility != sym.PROTECTED
            for relocation_kind in get_relocation_kinds(source, reference):
                if is_ordinary and relocation_kind & kinds:
                    target = definitions[0] if definitions else None
                else:
                    target = resolve_reference(process, source, reference, relocation_kind, scope)
                if target and target.symbol.binding == sym.UNIQUE:
                    first = Definition(source, reference) if relocation_kind == COPY else target
                    first = unique.setdefault(reference.name, first)
                    target = target if relocation_kind == COPY else first
                overridden = [
                    other for other, _ in definitions if target and other is not target.object
                ]
                row = Binding(source, reference, target, overridden)
                if not rows or rows[-1] != row:
                    rows.append(row)
    return [row for source in process.added for row in rows_by_source.get(source, ())]


def _list_references(file: ElfFile, name_filter: Callable[[str], bool] | None) -> list[Symbol]:
    numbers = sorted(set(file.references.numbers) - {0})
    names = dict(zip(numbers, file.symbols.get_names(numbers), strict=True))
    if name_filter:
        numbers = list(compress(numbers, map(name_filter, names.values())))
    kinds = file.references.get_kinds_by_symbol(numbers)
    return [file.symbols.decode_symbol(number, names[number]) for number in kinds]


def _get_relocation_order(process: Process) -> list[Object]:
    """Depth-first from the last object, each one after its dependencies."""
    order: list[Object] = []
    pending = set(process.added) - {process.head}
    stack: list[tuple[Object, Iterator[Object]]] = [(process.head, reversed(process.added))]
    while stack:
        next_object = next(
            (dependency for dependency in stack[-1][1] if dependency in pending), None
        )
        if next_object:
            pending.remove(next_object)
            stack.append((next_object, iter(process.get_dependencies(next_object))))
        else:
            order.append(stack.pop()[0])
    return order
