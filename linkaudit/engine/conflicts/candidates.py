"""Which targets of one module another module could affect."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from linkaudit.inventory.modules.pairs import LoadedModule
from linkaudit.loader.files import Files
from linkaudit.loader.root import Root, join_path
from linkaudit.loader.search import CACHE, DEFAULT, LIBRARY_PATH, RPATH, RUNPATH
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.graph import Load, Loads

_REPLACEABLE = frozenset([LIBRARY_PATH, RUNPATH, CACHE, DEFAULT])


class _Interface(NamedTuple):
    """Files with equal interfaces are evaluated once."""

    machine: str
    exports: frozenset[str]
    imports: frozenset[str]
    versions: frozenset[str]
    needed: frozenset[str]


class _Offer(NamedTuple):
    source: str
    real_path: str


type _Replacement = tuple[_Interface, _Interface]  # the loaded file's, and the offered file's


class CandidateFinder:
    def __init__(
        self,
        root: Root,
        get_files: Callable[[], Files],
        modules: Mapping[str, LoadedModule],
        dependencies: Mapping[str, Sequence[LoadedModule]],
    ) -> None:
        """What a module's `dependencies` add to the environment is attributed to them."""
        self._root, self._get_files, self._modules = root, get_files, modules
        self._directories: dict[str, list[str]] = {}  # by source
        self._sources_by_slot: dict[str, list[LoadedModule]] = {}
        self._offered_paths: dict[str, list[tuple[str, str]]] = {}  # by name: source and directory
        self._global_sources: list[LoadedModule] = []  # they may affect any target
        for module in modules.values():
            self._index_module(module, dependencies[module.label])
        self._distinct_interfaces: dict[_Interface, _Interface] = {}
        self._interfaces: Memo[str, _Interface | None] = Memo(self._read_interface)
        self._offers: Memo[str, list[_Offer]] = Memo(self._list_offers)
        self._offer_groups: Memo[str, dict[_Interface | None, list[_Offer]]] = Memo(
            self._group_offers
        )
        self._differences: Memo[_Replacement, tuple[frozenset[str], frozenset[str]]] = Memo(
            lambda pair: (pair[0].exports - pair[1].exports, pair[1].exports - pair[0].exports)
        )
        self._affected_files: Memo[tuple[_Replacement, str, str], bool] = Memo(
            lambda key: self._is_file_affected(*key)
        )

    def _index_module(self, module: LoadedModule, dependencies: Sequence[LoadedModule]) -> None:
        inherited = {entry for d in dependencies for entry in (*d.library_path, *d.preloads)}
        self._directories[module.label] = [d for d in module.library_path if d not in inherited]
        for directory in self._directories[module.label]:
            for name in self._root.list_names(directory):
                self._offered_paths.setdefault(name, []).append((module.label, directory))
        for slot in module.slots:
            if not any(slot in dependency.slots for dependency in dependencies):
                self._sources_by_slot.setdefault(slot, []).append(module)
        if module.replaces_path or not inherited.issuperset(module.preloads):
            self._global_sources.append(module)

    def find_candidates(
        self, victim: LoadedModule, graph: Mapping[str, Loads]
    ) -> dict[str, set[str]]:
        """For each source, the paths that it may break. `graph` has the victim's targets."""
        candidates = {source.label: set(graph) for source in self._global_sources}
        for path, loads in graph.items():
            for load in loads:
                if load.found_by in _REPLACEABLE and load.name in self._offered_paths:
                    for offer in self._find_harmful_offers(path, loads, load):
                        candidates.setdefault(offer.source, set()).add(path)
        for source, path in self._find_swap_victims(victim, graph):
            candidates.setdefault(source, set()).add(path)
        candidates.pop(victim.label, None)
        return candidates

    def predict_search_path(self, victim: LoadedModule, source: LoadedModule) -> list[str]:
        """If `source` comes first, which is when it has most effect."""
        if source.replaces_path:
            return source.library_path
        unloaded = self._list_unloaded_directories(victim, source)
        kept = [directory for directory in victim.library_path if directory not in unloaded]
        return list(dict.fromkeys(source.library_path + kept))

    def _list_unloaded_directories(self, victim: LoadedModule, source: LoadedModule) -> set[str]:
        """Those of the victim's dependencies for which Lmod swaps in others."""
        directories = set()
        for slot, name in victim.slots.items():
            if source.slots.get(slot, name) != name:
                owners = [m for m in self._sources_by_slot.get(slot, ()) if m.chain[-1] == name]
                for owner in owners or [victim]:  # the dependency may not be audited
                    directories.update(self._directories[owner.label])
        return directories

    def _find_swap_victims(
        self, victim: LoadedModule, graph: Mapping[str, Loads]
    ) -> Iterator[tuple[str, str]]:
        sources = {
            source.label: source
            for slot, name in victim.slots.items()
            for source in self._sources_by_slot.get(slot, ())
            if source.slots[slot] != name and name not in victim.chain
        }
        for label, source in sources.items():
            unloaded = set(map(os.path.normpath, self._list_unloaded_directories(victim, source)))
            offered = {name for d in self._directories[label] for name in self._root.list_names(d)}
            for path, loads in graph.items():
                if any(
                    load.name not in offered and load.path.rpartition("/")[0] in unloaded
                    for load in loads
                ):
                    yield label, path

    def _list_offers(self, name: str) -> list[_Offer]:
        return [
            _Offer(source, real_path)
            for source, directory in self._offered_paths[name]
            if (real_path := self._root.get_real_path(join_path(directory, name)))
        ]

    def _group_offers(self, name: str) -> dict[_Interface | None, list[_Offer]]:
        groups: dict[_Interface | None, list[_Offer]] = {}
        for offer in self._offers[name]:
            groups.setdefault(self._interfaces[offer.real_path], []).append(offer)
        return groups

    def _read_interface(self, real_path: str) -> _Interface | None:
        if not (library := self._get_files().get(real_path)):
            return None
        file = library.file
        interface = _Interface(
            file.machine.name,
            file.symbols.exports,
            frozenset(file.symbols.imports),
            file.defined_versions,
            frozenset(file.needed),
        )
        return self._distinct_interfaces.setdefault(interface, interface)

    def _find_harmful_offers(self, path: str, loads: Loads, load: Load) -> Iterator[_Offer]:
        if all(offer.real_path == load.real_path for offer in self._offers[load.name]):
            return
        current = self._interfaces[load.real_path]
        copy_sizes = self._list_copy_sizes(path, current)
        for offered, offers in self._offer_groups[load.name].items():
            if not (current and offered):
                yield from offers
            elif offered.machine != current.machine:
                continue  # the loader ignores it
            elif offered is not current and self._is_affected(
                path, loads, load, (current, offered)
            ):
                yield from offers
            elif copy_sizes:
                yield from (o for o in offers if self._has_other_sizes(o.real_path, copy_sizes))

    def _is_affected(self, path: str, loads: Loads, load: Load, replacement: _Replacement) -> bool:
        current, offered = replacement
        if offered.needed != current.needed:
            return True
        # The victim's RPATH keeps a dependency that the offered file was not built with.
        if any(other.found_by == RPATH and other.name in offered.needed for other in loads):
            return True
        paths = [path, *(other.real_path for other in loads if other.path and other is not load)]
        return any(self._affected_files[replacement, load.name, other] for other in paths)

    def _is_file_affected(self, replacement: _Replacement, name: str, path: str) -> bool:
        """Whether the file at `path` needs what `name` loses, or defines what it gains."""
        if not (loaded_object := self._get_files().get(path)):
            return True
        file, offered = loaded_object.file, replacement[1]
        lost_names, gained_names = self._differences[replacement]
        return (
            not lost_names.isdisjoint([*file.symbols.imports, *(c.name for c in file.copies)])
            or not offered.versions.issuperset(file.needed_versions.get(name, ()))
            or (bool(gained_names) and not gained_names.isdisjoint(file.symbols.exports))
        )

    def _list_copy_sizes(self, path: str, library: _Interface | None) -> list[tuple[str, int]]:
        """The variables that the program at `path` copies from `library`."""
        target = self._get_files().get(path)
        copies = target.file.copies if target and library else []
        return [(c.name, c.size) for c in copies if library and c.name in library.exports]

    def _has_other_sizes(self, real_path: str, sizes: Sequence[tuple[str, int]]) -> bool:
        library = self._get_files().get(real_path)
        return not library or any(
            not (symbol := library.file.symbols.find_definition(name)) or symbol.size != size
            for name, size in sizes
        )
