"""The libraries in the prefixes of a unit's declared dependencies."""

from collections.abc import Iterator, Sequence

from linkaudit.elf.symbols import Symbol
from linkaudit.globs import Globs
from linkaudit.inventory.builds import Dependency, list_dependencies
from linkaudit.inventory.targets import Unit
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object, get_stem
from linkaudit.memo import Memo
from linkaudit.scenarios.context import Context

_MAX_OPENED_LIBRARIES = 200  # for one search by symbol


class DependencyLibraries:
    """Use through `context.get_shared`."""

    def __init__(self, context: Context) -> None:
        self._root, self._files = context.root, context.files
        self._system_directories = Globs(
            context.rulebook.get_table("modules")["system_directories"]
        )
        # By prefix, then by stem. In each directory, the name that `-l` finds comes first.
        self.paths: Memo[str, dict[str, list[str]]] = Memo(self._list_paths)
        # Only the last unit's are kept, since the targets of a unit are adjacent.
        self._unit: Unit | None = None
        self._own_directories: tuple[str, ...] = ()
        self._dependencies: dict[str, Dependency] = {}  # by real prefix

    def _list_paths(self, prefix: str) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        if prefix not in self._system_directories:
            for directory in (f"{prefix}/lib", f"{prefix}/lib64"):
                for name in self._root.list_names(directory):
                    if ".so" in name:
                        paths.setdefault(get_stem(name), []).append(f"{directory}/{name}")
        return paths

    def find_owner(self, unit: Unit, real_path: str) -> Dependency | None:
        """The dependency of `unit` that holds a file which is not one of the unit's own."""
        if self.is_own_file(unit, real_path):
            return None
        while real_path := real_path.rpartition("/")[0]:
            if dependency := self._dependencies.get(real_path):
                return dependency
        return None

    def is_own_file(self, unit: Unit, real_path: str) -> bool:
        self._select_unit(unit)
        return f"{real_path}/".startswith(self._own_directories)

    def _select_unit(self, unit: Unit) -> None:
        if unit is self._unit:
            return
        resolve = self._root.resolve_directory
        self._own_directories = tuple([f"{(resolve(p) or p).rstrip('/')}/" for p in unit.paths])
        self._dependencies = {
            prefix: dependency
            for dependency in reversed(list_dependencies(unit))
            if (prefix := resolve(dependency.prefix)) and prefix not in self._system_directories
        }
        self._unit = unit

    def find_definers(self, unit: Unit, user: Object, symbols: Sequence[Symbol]) -> list[Object]:
        """Linkable libraries that together define all of `symbols`; empty if there are none."""
        definers, remaining = [], list(symbols)
        candidates = zip(range(_MAX_OPENED_LIBRARIES), self._iter_linkable(unit), strict=False)
        for _, path in candidates:
            library = self._files.get(path)
            if not library or library.file.machine is not user.file.machine:
                continue
            undefined = [s for s in remaining if not any(iter_definitions([library], s))]
            if len(undefined) < len(remaining):
                definers.append(library)
            if not (remaining := undefined):
                return definers
        return []

    def _iter_linkable(self, unit: Unit) -> Iterator[str]:
        for dependency in list_dependencies(unit):
            for stem, paths in self.paths[dependency.prefix].items():
                if stem.startswith("lib") and paths[0].endswith(f"/{stem}.so"):
                    yield paths[0]
