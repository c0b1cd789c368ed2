"""Whether another link order changes only the bindings that are wrong.

A reference that two direct dependencies can satisfy is not reported as displaced, whichever
comes first. So auditing again would not show that a new order gives it the wrong definition.
"""

from linkaudit.checks.interposition.displaced import is_unusable
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import Symbol
from linkaudit.loader.binding import Definition, iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.scenarios.context import Context


class LinkOrders:
    """Use through `context.get_shared(LinkOrders)`."""

    def __init__(self, _context: Context) -> None:
        self._shared_names: Memo[tuple[ElfFile, ElfFile], set[str]] = Memo(
            lambda files: _list_shared_names(*files)
        )

    def can_link_first(self, process: Process, library: Object) -> bool:
        """False if `library`, linked first, would take a reference meant for another dependency."""
        for other in process.scope[: process.scope.index(library)]:
            users = process.get_dependents(other)
            if not (users and (names := self._shared_names[library.file, other.file])):
                continue
            references = (
                symbols[symbols.imports[name]]
                for symbols in (user.file.symbols for user in users)
                for name in symbols.imports.keys() & names
            )
            if any(_is_misdirected(process, item, other, library) for item in references):
                return False
        return True


def _is_misdirected(process: Process, reference: Symbol, provider: Object, library: Object) -> bool:
    """Whether `library` would take `reference` from `provider`, for which it is meant."""
    new = next(iter_definitions([library], reference), None)
    old = next(iter_definitions(process.scope, reference), None)
    return bool(new and old and old.object is provider and not _is_meant_for(reference, new, old))


def _list_shared_names(first: ElfFile, second: ElfFile) -> set[str]:
    """Two weak definitions are copies of one inline function, and are left out."""
    keys = first.symbols.keys & second.symbols.keys
    files = (first, second) if keys else ()
    return {name for file in files for name in file.symbols.get_strong_definitions(keys).values()}


def is_overlinked(target: Object, expected: Object, winner: Object) -> bool:
    """Whether `target` links both libraries, and imports nothing from `winner`."""
    return {expected.label, winner.label} <= set(target.file.needed) and not any(
        map(winner.file.symbols.find_definition, target.file.symbols.imports)
    )


def _is_meant_for(reference: Symbol, new: Definition, old: Definition) -> bool:
    """Whether the files show that `new` serves `reference` at least as well as `old`."""
    if reference.version and reference.version.library:
        return reference.version.library == new.object.label
    return is_unusable(reference, old, new)
