"""Undefined references, computed without binding every symbol.

Whether a reference resolves depends only on which files are in scope, not on their order. So the
resolver caches, for each file, a set of providers and the few references that they leave
unresolved. In any later process with the same providers, only those few are looked up. It also
caches the references that each provider satisfies, so `malloc` is looked up once per audit.
Identical copies of a file, as in several prefixes, share these results.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Set
from itertools import compress, filterfalse
from operator import itemgetter

from linkaudit.elf.file import ElfFile
from linkaudit.elf.relocations import CALL
from linkaudit.elf.symbols import RequiredSymbol, Symbol, hash_names
from linkaudit.loader.binding import get_relocation_kinds, match_definition, resolve_reference
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo, lazy
from linkaudit.records import NamedTuple

_MAX_CACHED_RESOLUTIONS = 8
_MAX_STALE_RATIO = 3  # a query this many times larger than its unresolved symbols is rebuilt


class CachedResolution(NamedTuple):
    providers: frozenset[ElfFile]
    unresolved: set[RequiredSymbol]
    query: "_SymbolQuery"  # for `unresolved`, and perhaps other symbols
    searched_files: set[ElfFile]  # none of them defines a symbol in `unresolved`


class Resolver:
    def __init__(self) -> None:
        self._hashes: dict[str, int] = {}  # by name
        by_content: Memo[object, set[RequiredSymbol]] = Memo(lambda _: set())
        self._satisfied: Memo[ElfFile, set[RequiredSymbol]] = Memo(
            lambda file: by_content[file.symbols.content_id]
        )
        self._resolutions: Memo[ElfFile, list[CachedResolution]] = Memo(lambda _: [])
        # For a symbol table whose imports all resolved: the `content_id` of each provider.
        self._provider_contents: dict[object, list[object]] = {}

    def find_unresolved(
        self, process: Process, assumed_defined: Container[str] = ()
    ) -> dict[Object, set[RequiredSymbol]]:
        """For each object that this step loaded, the strong imports that nothing else defines.

        The head's imports of `assumed_defined` names are not looked up.
        """
        unresolved_by_object, files = {}, process.files
        for source in process.added:
            if assumed_defined and source is process.head:
                unresolved = {
                    need
                    for need in _get_required_symbols(source.file)
                    if need[0] not in assumed_defined
                }
                self._resolve_in_scope(process, source, unresolved)
            else:
                for cached in self._resolutions[source.file]:
                    if cached.providers <= files:
                        if unresolved := cached.unresolved:
                            unresolved = self._extend_resolution(process, source, cached)
                        break
                else:
                    unresolved = self._create_resolution(process, source)
            if unresolved:
                unresolved_by_object[source] = unresolved
        return unresolved_by_object

    def _create_resolution(self, process: Process, source: Object) -> set[RequiredSymbol]:
        file, unresolved = source.file, set[RequiredSymbol]()
        providers = self._find_identical_providers(process, file)
        if not providers:
            unresolved = _get_required_symbols(file)
            providers = self._resolve_in_scope(process, source, unresolved)
            if not unresolved:
                contents = [provider.symbols.content_id for provider in providers]
                self._provider_contents[file.symbols.content_id] = contents
        searched_files = set(_list_searched_files(process, source) if unresolved else ())
        query = _SymbolQuery(unresolved, self._hashes)
        self._store_resolution(
            source, CachedResolution(frozenset(providers), {*unresolved}, query, searched_files)
        )
        return unresolved

    def _find_identical_providers(self, process: Process, file: ElfFile) -> list[ElfFile]:
        """Copies in scope of all the providers of a copy of `file`, or an empty list."""
        contents = self._provider_contents.get(file.symbols.content_id)
        if not contents or file.copies:  # copy relocations are not part of the symbol table
            return []
        by_content = {
            other.symbols.content_id: other for other in process.files if other is not file
        }
        try:
            return [by_content[content] for content in contents]
        except KeyError:
            return []

    def _extend_resolution(
        self, process: Process, source: Object, cached: CachedResolution
    ) -> set[RequiredSymbol]:
        unresolved = cached.unresolved.copy()
        files = _list_searched_files(process, source)
        files = list(filterfalse(cached.searched_files.__contains__, files))
        providers = self._resolve_in_files(unresolved, files, cached.query)
        if not providers:
            cached.searched_files.update(files)
            return unresolved
        resolution = CachedResolution(
            cached.providers.union(providers),
            {*unresolved},
            cached.query,
            cached.searched_files.union(files) if unresolved else set(),
        )
        self._store_resolution(source, resolution)
        return unresolved

    def _store_resolution(self, source: Object, resolution: CachedResolution) -> None:
        resolutions = self._resolutions[source.file]
        resolutions.insert(0, resolution)
        del resolutions[_MAX_CACHED_RESOLUTIONS:]

    def _resolve_in_scope(
        self, process: Process, source: Object, unresolved: set[RequiredSymbol]
    ) -> list[ElfFile]:
        """`_resolve_in_files` on the dependencies of `source`, then on the rest of the scope."""
        dependencies = [o.file for o in process.get_dependencies(source)]
        dependencies = [file for file in dependencies if file is not source.file]
        providers = self._resolve_in_files(unresolved, dependencies)
        if unresolved:
            searched_files = {source.file, *dependencies}
            other_files = [o.file for o in process.scope if o.file not in searched_files]
            providers += self._resolve_in_files(unresolved, other_files)
        return providers

    def find_providers(
        self, unresolved: set[RequiredSymbol], candidates: Iterable[Object]
    ) -> Iterator[tuple[Object, list[RequiredSymbol]]]:
        """The candidates that define symbols in `unresolved`. Removes those symbols from it."""
        if unresolved:
            query = _SymbolQuery(unresolved, self._hashes)
            for candidate in candidates:
                if resolved := query.list_defined(unresolved, candidate.file):
                    unresolved.difference_update(resolved)
                    yield candidate, resolved
                    if not unresolved:
                        return

    def create_matcher(
        self, needs: Set[RequiredSymbol]
    ) -> Callable[[ElfFile], list[RequiredSymbol]]:
        """A function that lists the symbols in `needs` that a file defines."""
        query = _SymbolQuery(needs, self._hashes)
        return lambda file: query.list_defined(needs, file)

    def _resolve_in_files(
        self,
        unresolved: set[RequiredSymbol],
        files: list[ElfFile],
        query: _SymbolQuery | None = None,
    ) -> list[ElfFile]:
        """The files that define symbols in `unresolved`. Removes those symbols from it."""
        providers: list[ElfFile] = []
        for file in files:
            if not unresolved:
                return providers
            if cached_matches := unresolved & self._satisfied[file]:
                unresolved -= cached_matches
                providers.append(file)
        for file in files:
            if not unresolved:
                break
            if query is None or _MAX_STALE_RATIO * len(unresolved) < query.size:
                query = _SymbolQuery(unresolved, self._hashes)
            if resolved := query.list_defined(unresolved, file):
                unresolved.difference_update(resolved)
                self._satisfied[file].update(resolved)
                providers.append(file)
        return providers


class _SymbolQuery:
    """Required symbols to look up in several files. They are hashed at the first lookup."""

    def __init__(self, needs: Iterable[RequiredSymbol], hashes: dict[str, int]) -> None:
        self._needs, self._hashes_by_name = list(needs), hashes
        self.size = len(self._needs)

    @lazy
    def _columns(self) -> tuple[list[int], list[int], set[int]]:
        """The hash and the key of each symbol, and the set of those keys."""
        names, hashes_by_name = list(map(itemgetter(0), self._needs)), self._hashes_by_name
        if new_names := list(filterfalse(hashes_by_name.__contains__, names)):
            hashes_by_name.update(zip(new_names, hash_names(new_names), strict=True))
        hashes = list(map(hashes_by_name.__getitem__, names))
        keys = [hash_value | 1 for hash_value in hashes]
        return hashes, keys, set(keys)

    def list_defined(self, needs: Set[RequiredSymbol], file: ElfFile) -> list[RequiredSymbol]:
        """The symbols in `needs`, a subset of this query's, that `file` defines."""
        hashes, keys, key_set = self._columns
        common_keys = file.symbols.keys & key_set
        if not common_keys:
            return []
        all_rows = zip(self._needs, hashes, strict=True)
        rows = [
            row
            for row in compress(all_rows, map(common_keys.__contains__, keys))
            if row[0] in needs
        ]
        resolved = list(file.symbols.match_fast_path(rows))
        if len(resolved) < len(rows):
            matched = set(resolved)
            resolved += [
                need
                for need, hash_value in rows
                if need not in matched
                and match_definition(file, need[0], hash_value, need[1], CALL)
            ]
        return resolved


def list_failing_references(
    process: Process, source: Object, needs: set[RequiredSymbol]
) -> list[Symbol]:
    """The symbols in `needs` whose lookup by the loader would fail."""
    if not needs:
        return []
    file = source.file
    numbers = file.symbols.get_import_indexes(needs)
    numbers.update([copy.number for copy in file.copies if (copy.name, copy.version) in needs])
    return [
        symbol
        for symbol in map(
            file.symbols.__getitem__, sorted(file.references.get_kinds_by_symbol(numbers))
        )
        if any(
            resolve_reference(process, source, symbol, relocation_kind) is None
            for relocation_kind in get_relocation_kinds(source, symbol)
        )
    ]


def _list_searched_files(process: Process, source: Object) -> list[ElfFile]:
    """The other files in scope, with the dependencies of `source` first."""
    files = dict.fromkeys([o.file for o in (*process.get_dependencies(source), *process.scope)])
    files.pop(source.file, None)
    return list(files)


def _get_required_symbols(file: ElfFile) -> set[RequiredSymbol]:
    needs = file.symbols.get_required_symbols()
    needs.update([(copy.name, copy.version) for copy in file.copies])
    return needs
