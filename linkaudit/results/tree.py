"""The loader model's view of a process, as plain records."""

from collections.abc import Iterator

from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.symbols import WEAK
from linkaudit.globs import Globs
from linkaudit.loader import binding
from linkaudit.loader.process import MissingLibrary, Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple


class Dependency(NamedTuple):
    name: str  # as requested
    path: str | None  # None if it cannot be loaded
    found_by: str | None
    needed_by: str | None  # the path of the first requester
    needs: tuple[str, ...] = ()  # paths, or names for what is missing
    tried: tuple[str, ...] = ()  # where a missing library was looked for


class Binding(NamedTuple):
    source: str
    symbol: str  # the raw name
    version: str | None
    target: str | None  # None if unresolved
    weak: bool  # a weak reference may stay unresolved
    losers: tuple[str, ...]  # the other objects whose definitions would have matched


def iter_dependencies(process: Process) -> Iterator[Dependency]:
    missing_by_position: dict[int, list[MissingLibrary]] = {}
    for missing in {entry.name: entry for entry in reversed(process.missing)}.values():
        missing_by_position.setdefault(min(missing.position, len(process.added)), []).insert(
            0, missing
        )
    for position, loaded_object in enumerate(process.added, 1):
        name, found_by, parent, _ = process.load_records[loaded_object]
        needs = [other.path for other in process.get_dependencies(loaded_object)]
        needs += [entry.name for entry in process.missing if entry.needed_by is loaded_object]
        yield Dependency(
            name, loaded_object.path, found_by, parent.path if parent else None, tuple(needs)
        )
        yield from map(_build_missing_dependency, missing_by_position.get(position, ()))


def _build_missing_dependency(missing: MissingLibrary) -> Dependency:
    tried = (
        []
        if "/" in missing.name
        else [f"{path} ({reason})" for path, reason in missing.route.locations]
    )
    tried += [
        ": ".join(row) for row in (*missing.outcome.ignored_files, missing.outcome.refused) if row
    ]
    return Dependency(missing.name, None, None, missing.needed_by.path, (), tuple(tried))


def iter_bindings(process: Process, pattern: str) -> Iterator[Binding]:
    globs = Globs([pattern])
    # Demangling is most of the work, and a demangled name is never one bare word.
    format_name = str if pattern.isidentifier() else demangle_name
    is_selected: Memo[str, bool] = Memo(lambda name: name in globs or format_name(name) in globs)
    name_filter = None if pattern == "*" else is_selected.__getitem__
    common_text = pattern if pattern.isidentifier() else ""
    for source, reference, target, losers in binding.list_bindings(
        process, name_filter, common_text
    ):
        yield Binding(
            source.path,
            reference.name,
            reference.version.name if reference.version else None,
            target.object.path if target else None,
            reference.binding == WEAK,
            tuple([loser.path for loser in losers]),
        )
