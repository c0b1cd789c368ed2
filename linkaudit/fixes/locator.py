"""Finding copies of a library: in the audit, the prefix, the Spack store and the module tree."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from linkaudit.fixes.modulefiles import map_directories_to_modules
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Object, get_stem
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo
from linkaudit.prefix import PREFIX_PARTS, get_prefix
from linkaudit.results.fact import Lookup
from linkaudit.scenarios.context import Context

type _PathsByStem = dict[str, list[str]]

_LIBRARY_DIRECTORIES = ("lib", "lib64")
# A copy in one of these loads and binds like the real library, and does nothing.
_STUB_DIRECTORIES = ("/dummy", "/fake", "/stub", "/stubs")


class Locator:
    def __init__(self, get_context: Callable[[], Context], units: Mapping[str, Unit]) -> None:
        self._get_context, self._root = get_context, get_context().root
        # Only a unit's own files: a shard does not know those of other modules.
        self._unit_files: Memo[str, _PathsByStem] = Memo(
            lambda name: _group_by_stem(units[name].files)
        )
        self._tree_files: Memo[str, _PathsByStem] = Memo(
            lambda top: _group_by_stem(get_context().indexer.list_tree(top) or ())
        )
        self._modules: Memo[str, dict[str, list[str]]] = Memo(
            partial(map_directories_to_modules, root=self._root)
        )
        self._directory_files: Memo[tuple[str, ...], _PathsByStem] = Memo(
            lambda directories: _group_by_stem(
                join_path(directory, name)
                for directory in directories
                for name in self._root.list_names(directory)
            )
        )

    def list_modules(self, directory: str, unit: Unit) -> list[str]:
        tables = map(self._modules.__getitem__, _list_modulepath(unit))
        return list(dict.fromkeys(name for table in tables for name in table.get(directory, ())))

    def iter_copies(self, lookup: Lookup, unit: Unit) -> Iterator[Object]:
        """Libraries of the requested name or soname, nearest first. Later sources cost more."""
        name, files, seen = lookup.name.rpartition("/")[2], self._get_context().files, set[str]()
        requester = files.open_object(lookup.requester_path)

        def get_distance(path: str) -> tuple[int, bool, str]:
            common_path = os.path.commonpath([path, requester.real_path])
            return -len(common_path), not path.endswith(f"/{name}"), path

        for source in self._iter_sources(get_stem(name), requester, lookup.directories, unit):
            for path in sorted(source, key=get_distance):
                library = files.get(path)
                if (
                    library
                    and library.origin not in seen
                    and not library.origin.endswith(_STUB_DIRECTORIES)
                    and (library.file.soname or path.rpartition("/")[2]) == name
                    and library.file.machine is requester.file.machine
                    and not library.file.is_executable
                ):
                    seen.add(library.origin)
                    yield library

    def _iter_sources(
        self, stem: str, requester: Object, route: Iterable[str], unit: Unit
    ) -> Iterator[list[str]]:
        """Lists of the paths whose file name has `stem`."""
        for directory in (*route, requester.origin):
            yield self._directory_files[(directory,)].get(stem, [])
        audited_paths = self._unit_files[unit.name].get(stem, [])
        for prefix in self._get_context().indexer.find_prefixes(requester.origin):
            if any(is_within(prefix, path) for path in unit.paths):  # it was walked already
                yield [path for path in audited_paths if is_within(path, prefix)]
                continue
            tops = [join_path(prefix, part) for part in PREFIX_PARTS if part.startswith("lib")]
            real_tops = filter(None, map(self._root.resolve_directory, tops))
            yield [path for top in real_tops for path in self._tree_files[top].get(stem, [])]
        yield self._directory_files[self._list_store_directories(requester, unit)].get(stem, [])
        for top in _list_modulepath(unit):
            yield self._directory_files[tuple(self._modules[top])].get(stem, [])
        yield audited_paths

    def _list_store_directories(self, requester: Object, unit: Unit) -> tuple[str, ...]:
        prefix = get_prefix(requester.origin)
        if store := (unit.facts or {}).get("store"):
            packages = store.packages.values()
            prefixes = sorted(p.prefix for p in packages if p.is_installed and not p.is_external)
        elif self._root.resolve_directory(f"{prefix}/.spack"):
            parent = os.path.dirname(prefix)
            prefixes = [join_path(parent, name) for name in self._root.list_names(parent)]
        else:
            return ()
        return tuple([f"{path}/{name}" for path in prefixes for name in _LIBRARY_DIRECTORIES])


def _list_modulepath(unit: Unit) -> list[str]:
    return list(filter(os.path.isabs, unit.environment.get("MODULEPATH").split(":")))


def _group_by_stem(paths: Iterable[str]) -> _PathsByStem:
    groups: _PathsByStem = {}
    for path in paths:
        if ".so" in (name := path.rpartition("/")[2]):
            groups.setdefault(get_stem(name), []).append(path)
    return groups
