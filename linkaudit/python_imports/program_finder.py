"""Module lookup for one interpreter, over a `sys.path` that its program may change."""

import ast
from collections.abc import Iterator

from linkaudit.elf.contents import find_byte_strings
from linkaudit.elf.errors import ElfError
from linkaudit.loader.files import Files
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.python_imports.compiled import list_compiled_imports
from linkaudit.python_imports.distributions import Distributions
from linkaudit.python_imports.environment import Environment
from linkaudit.python_imports.finder import (
    ModuleFinder,
    ModuleSpec,
    find_site_directory,
    resolve_relative_name,
)
from linkaudit.python_imports.names import parse_extension_name
from linkaudit.python_imports.recorded_files import list_removed_libraries
from linkaudit.python_imports.startup import Startup
from linkaudit.python_imports.statements import ignores_load_error


class ProgramFinder(ModuleFinder):
    """`import_path` is `sys.path`. `search_path` starts with the site directory."""

    def __init__(self, root: Root, startup: Startup, import_path: tuple[str, ...]) -> None:
        directories = (*startup.site_directories[:1], *import_path)
        super().__init__(root, tuple(dict.fromkeys(directories)), startup.version)
        self._editable_modules = startup.editable_modules
        self._removed_files: Memo[str, dict[str, str]] = Memo(self._list_removed_files)
        self.set_import_path(import_path)

    def set_import_path(self, import_path: tuple[str, ...]) -> None:
        self.import_path = import_path
        self._top_level = ModuleFinder(self.root, import_path, self.python_version)
        for name in [name for name, spec in self.specs.items() if spec is None]:
            del self.specs[name]

    def _find_spec(self, name: str) -> ModuleSpec | None:
        if "." in name:
            return super()._find_spec(name)
        spec = self._top_level.specs[name]
        if spec is None and (directory := self._editable_modules.get(name)):
            return ModuleFinder(self.root, (directory,), self.python_version).specs[name]
        return spec

    def get_relative_path(self, path: str) -> str:
        entries = (entry for entry in self.import_path if path.startswith(entry + "/"))
        entry = max(entries, key=len, default=None)
        return path if entry is None else path[len(entry) + 1 :]

    def get_removed_files(self, path: str) -> dict[str, str]:
        """In the site directory of `path`: each library that is gone, with its RECORD."""
        return self._removed_files[find_site_directory(path)]

    def _list_removed_files(self, site_directory: str) -> dict[str, str]:
        names = self.root.list_names(site_directory) if site_directory else []
        records = [f"{site_directory}/{n}/RECORD" for n in names if n.endswith(".dist-info")]
        return {path: r for r in records for path in list_removed_libraries(self.root, r)}

    def _list_parent_directories(self, name: str) -> tuple[str, ...]:
        parent_name = name.rpartition(".")[0]
        parent = self.specs[parent_name] if parent_name else ModuleSpec("", self.import_path)
        return parent.directories if parent else ()

    def find_removed_extension(self, name: str) -> str:
        """The file of the absent module `name` that a RECORD lists; empty if none."""
        for directory in self._list_parent_directories(name):
            prefix = f"{directory}/{name.rpartition('.')[2]}."
            for path in self.get_removed_files(prefix):
                if path.startswith(prefix) and "/" not in path[len(prefix) :]:
                    return path
        return ""

    def find_foreign_build(self, name: str) -> str:
        """The file of the absent module `name` for another Python version; empty if none."""
        leaf = name.rpartition(".")[2]
        for directory in self._list_parent_directories(name):
            for file_name in self.root.list_names(directory):
                parsed = file_name.startswith(f"{leaf}.") and parse_extension_name(file_name)
                if parsed and parsed[1] not in ("", self.python_version):
                    return join_path(directory, file_name)
        return ""


class ProgramEnvironment(Environment):
    def __init__(self, files: Files, startup: Startup, import_path: tuple[str, ...]) -> None:
        finder = ProgramFinder(files.root, startup, import_path)
        super().__init__(files, finder.search_path, startup.version)
        self.finder: ProgramFinder = finder
        self.compiled_imports = Memo(lambda path: list_compiled_imports(files, finder, path))
        self.site_distributions: Memo[str, Distributions] = Memo(
            lambda directory: Distributions(files.root, directory)
        )
        self._program_files = files
        self._standard_finder = ModuleFinder(
            files.root, startup.standard_directories, startup.version
        )

    def is_cython_module(self, path: str) -> bool:
        extension = self._program_files.get(path)
        try:
            return bool(extension and find_byte_strings(extension.file, [b"cython_runtime"]))
        except ElfError:
            return False

    def list_standard_imports(self, name: str) -> tuple[str, list[tuple[str, bool]]]:
        """Of a standard module: its extension file, or what it imports and whether it must.

        Only imports outside functions and conditions count, which is much faster than a trace.
        """
        spec = self._standard_finder.specs[name]
        if spec is None or not spec.path.endswith(".py"):
            return (spec.path if spec and spec.is_extension else ""), []
        package = name if spec.directories else name.rpartition(".")[0]
        statements = self.sources[spec.path].statements or []
        return "", list(_iter_imports(statements, package, is_required=True))


def _iter_imports(
    block: list[ast.stmt], package: str, *, is_required: bool
) -> Iterator[tuple[str, bool]]:
    for node in block:
        if isinstance(node, ast.Import):
            yield from ((alias.name, is_required) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            name = resolve_relative_name(node.module or "", node.level, package)
            yield name, is_required
            yield from ((f"{name}.{alias.name}", is_required) for alias in node.names)
        elif isinstance(node, ast.Try):
            is_body_required = is_required and not ignores_load_error(node)
            yield from _iter_imports(node.body, package, is_required=is_body_required)
