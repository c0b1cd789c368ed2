"""From a module name to its file, as CPython's path finder resolves it, and back."""

import re
import stat
from collections.abc import Iterable, Iterator

from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.python_imports.names import is_library_name, parse_extension_name
from linkaudit.records import NamedTuple

MAX_PACKAGE_DIRECTORIES = 20_000


class Location(NamedTuple):
    site_directory: str  # the entry of sys.path
    package: str  # the innermost package that holds the file; empty at the top level
    is_importable: bool  # whether the file is directly in that package's directory


class ModuleSpec(NamedTuple):
    path: str  # empty for a namespace package
    directories: tuple[str, ...]  # __path__; empty unless it is a package

    @property
    def is_extension(self) -> bool:
        return self.path.endswith(".so")


def find_site_directory(path: str) -> str:
    """The innermost site-packages directory, or unpacked egg, above `path`; empty if none."""
    match = re.match(r"(?s)(.*/(?:site|dist)-packages(?:/[^/]+\.egg)?)/", path)
    return match[1] if match else ""


def locate_file(root: Root, path: str) -> Location | None:
    """The package that holds `path`: below site-packages, or else below an `__init__.py`."""
    parts = path.split("/")[:-1]
    site_directory = find_site_directory(path)
    start = site_directory.count("/") + 1 if site_directory else len(parts)
    if not site_directory:
        while start > 1 and root.get_status("/".join([*parts[:start], "__init__.py"])):
            start -= 1
    names = parts[start:]
    count = next((i for i, name in enumerate(names) if not name.isidentifier()), len(names))
    if not count and (names or not site_directory):
        return None
    return Location("/".join(parts[:start]) or "/", ".".join(names[:count]), count == len(names))


def get_site_version(site_directory: str) -> str:
    match = re.search(r"/python(\d\.\d+t?)/", site_directory)
    return match[1] if match else ""


def list_parents(name: str) -> list[str]:
    """`a.b.c` gives `a`, `a.b` and `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def resolve_relative_name(name: str, level: int, package: str) -> str:
    """The absolute form of `from ..name import`; empty if `level` leaves the top package."""
    if not level:
        return name
    parts = package.split(".")
    if not package or level > len(parts):
        return ""
    return ".".join([*parts[: len(parts) - level + 1], *filter(None, [name])])


class ModuleFinder:
    def __init__(self, root: Root, search_path: tuple[str, ...], python_version: str) -> None:
        self.root = root
        self.search_path = search_path
        self.python_version = python_version
        self.specs: Memo[str, ModuleSpec | None] = Memo(self._find_spec)
        self.package_files: Memo[str, list[str]] = Memo(lambda name: list(self._walk_package(name)))
        self._extensions: Memo[str, dict[str, str]] = Memo(self._index_extensions)

    def is_directory(self, path: str) -> bool:
        status = self.root.get_status(path)
        return bool(status and stat.S_ISDIR(status.st_mode))

    def _list_directory(self, directory: str) -> frozenset[str]:
        real_path = self.root.resolve_directory(directory)
        return (real_path and self.root.get_listing(real_path)) or frozenset()

    def _index_extensions(self, directory: str) -> dict[str, str]:
        """The file for each module name. A build for `python_version` is preferred."""
        index: dict[str, str] = {}
        for file_name in self.root.list_names(directory):
            if file_name.endswith(".so") and (parsed := parse_extension_name(file_name)):
                module, version = parsed
                if version and version == self.python_version:
                    index[module] = file_name
                elif not version or not self.python_version:
                    index.setdefault(module, file_name)
        return index

    def _find_file(self, directory: str, name: str) -> str:
        file_name = self._extensions[directory].get(name, f"{name}.py")
        names = self._list_directory(directory)
        for candidate in (file_name, f"{name}.pyc"):
            if candidate in names:
                return join_path(directory, candidate)
        return ""

    def _find_spec(self, name: str) -> ModuleSpec | None:
        parent_name, _, leaf = name.rpartition(".")
        directories = self.search_path
        if parent_name:
            parent = self.specs[parent_name]
            directories = parent.directories if parent else ()
        portions = []
        for directory in directories:
            subdirectory = join_path(directory, leaf)
            if leaf in self._list_directory(directory) and self.is_directory(subdirectory):
                if path := self._find_file(subdirectory, "__init__"):
                    return ModuleSpec(path, (subdirectory,))
                portions.append(subdirectory)
            if path := self._find_file(directory, leaf):
                return ModuleSpec(path, ())
        return ModuleSpec("", tuple(portions)) if portions else None

    def list_modules(self, directories: Iterable[str]) -> dict[str, bool]:
        """Each module in `directories`, and whether it is a package, in the order of `pkgutil`."""
        modules: dict[str, bool] = {}
        for directory in directories:
            for file_name in self.root.list_names(directory):
                name, path = file_name.partition(".")[0], join_path(directory, file_name)
                if name == file_name and self._find_file(path, "__init__"):
                    modules.setdefault(name, True)
                elif name != "__init__" and self._find_file(directory, name) == path:
                    modules.setdefault(name, False)
        return modules

    def _walk_package(self, package: str) -> Iterator[str]:
        """The sources and ELF libraries of a top-level package or module."""
        spec = self.specs[package]
        if spec and not spec.directories:
            yield spec.path
        pending, visited = list(spec.directories if spec else ()), set[str | None]()
        while pending and len(visited) < MAX_PACKAGE_DIRECTORIES:
            directory = pending.pop()
            if (real_path := self.root.resolve_directory(directory)) in visited:
                continue
            visited.add(real_path)
            for name in self.root.list_names(directory):
                path = join_path(directory, name)
                if name.endswith(".py") or is_library_name(name):
                    yield path
                elif "." not in name[1:] and name != "__pycache__" and self.is_directory(path):
                    pending.append(path)

    def get_relative_path(self, path: str) -> str:
        for directory in self.search_path:
            if path.startswith(directory + "/"):
                return path[len(directory) + 1 :]
        return path

    def get_module_name(self, path: str) -> str:
        *packages, file_name = self.get_relative_path(path).split("/")
        stem = file_name.partition(".")[0]
        return ".".join(packages if stem == "__init__" else [*packages, stem])
