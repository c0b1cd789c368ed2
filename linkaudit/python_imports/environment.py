"""One module search path, and what has been read from it. Every trace over it shares this."""

from weakref import WeakKeyDictionary

from linkaudit.loader.files import Files
from linkaudit.memo import Memo
from linkaudit.python_imports.compiled import CompiledImport, list_compiled_imports
from linkaudit.python_imports.distributions import Distributions
from linkaudit.python_imports.finder import ModuleFinder
from linkaudit.python_imports.names import is_library_name, parse_extension_name
from linkaudit.python_imports.sources import SourceFile

_BUDGET_BYTES_PER_CHARACTER = 6  # syntax trees count towards a worker's cache limit
# Several search paths contain NumPy and the standard library, which are parsed only once.
_sources_by_cache: WeakKeyDictionary[Files, dict[str, SourceFile]] = WeakKeyDictionary()


class Environment:
    def __init__(self, files: Files, search_path: tuple[str, ...], python_version: str) -> None:
        self._files = files
        self.finder = finder = ModuleFinder(files.root, search_path, python_version)
        self.distributions = Distributions(files.root, search_path[0])
        self.sources: Memo[str, SourceFile] = Memo(self._read_source)
        self.compiled_imports: Memo[str, list[CompiledImport]] = Memo(
            lambda path: list_compiled_imports(files, finder, path)
        )
        # By top-level package: its plain libraries, and those of the distributions it requires.
        self.libraries: Memo[str, list[str]] = Memo(self._list_libraries)

    def _read_source(self, path: str) -> SourceFile:
        sources = _sources_by_cache.setdefault(self._files, {})
        if path not in sources:
            sources[path] = SourceFile(self._files.root, path)
            self._files.memory_bytes += _BUDGET_BYTES_PER_CHARACTER * sources[path].parsed_size
        return sources[path]

    def find_distribution(self, path: str) -> str | None:
        return self.distributions.find_owner(self.finder.get_relative_path(path))

    def _list_libraries(self, package: str) -> list[str]:
        paths = self.finder.package_files[package] if package else []
        if distribution := paths and self.find_distribution(paths[0]):
            version = self.finder.python_version
            paths = paths + self.distributions.list_dependency_files(distribution, version)
        libraries = []
        for path in dict.fromkeys(paths):
            name = path.rpartition("/")[2]
            is_tagged = name.count(".") > 1 and parse_extension_name(name)
            if is_library_name(name) and not is_tagged and self.finder.root.get_status(path):
                libraries.append(path)
        return libraries
