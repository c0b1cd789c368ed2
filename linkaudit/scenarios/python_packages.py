"""The import of an installed package that a walk finds, where its files suggest that it fails.

A trace is slow, so a text search comes first: for a library name that is not found, and for a
file of RECORD that does not exist.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.environment import Environment
from linkaudit.memo import Memo
from linkaudit.python_imports.finder import find_site_directory, get_site_version
from linkaudit.python_imports.recorded_files import list_removed_libraries
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.programs import Programs
from linkaudit.scenarios.scenario import PythonRun, Scenario

_MAX_SEARCHED_MODULES = 24  # of one package
_LOADER_WORDS = (b"CDLL(", b"LoadLibrary(", b"find_library(", b".dlopen(")
_LIBRARY_NAME = rb"""["']((?:/[\w./+-]*/)?lib[\w+.-]+\.so[.\d]*)["']"""
_FIND_LIBRARY_NAME = rb"""find_library\(\s*["']([\w+.-]+)["']"""


class InstalledPackages:
    """Use through `context.get_shared(InstalledPackages)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._root = context, context.root
        self._interpreters: Memo[tuple[str, Environment], tuple[str, Scenario] | None] = Memo(
            lambda key: self._start_interpreter(*key)
        )

    def trace_ctypes_user(self, target: Target) -> PythonRun | None:
        """`target` is a top-level module, or the `__init__.py` of a top-level package."""
        site_directory = find_site_directory(target.path)
        directory, file_name = posixpath.split(target.path)
        name, paths = file_name.removesuffix(".py"), [target.path]
        if directory != site_directory:
            name = posixpath.basename(directory)
            modules = [n for n in self._root.list_names(directory) if n.endswith(".py")]
            if len(modules) <= _MAX_SEARCHED_MODULES:
                paths = [f"{directory}/{module}" for module in modules]
        if not (site_directory and name.isidentifier()):
            return None
        names: set[bytes] = set()
        short_names: set[bytes] = set()
        for path in paths:
            with suppress(OSError):
                data = self._root.read_file(path)
                if any(word in data for word in _LOADER_WORDS):
                    names.update(re.findall(_LIBRARY_NAME, data))
                    short_names.update(re.findall(_FIND_LIBRARY_NAME, data))
        if not (names or short_names):
            return None
        return self._trace_import(
            site_directory,
            name,
            target.unit,
            (list(map(os.fsdecode, names)), list(map(os.fsdecode, short_names))),
        )

    def find_removed_files(self, target: Target) -> Iterator[tuple[str, PythonRun | None]]:
        """For a RECORD file: each library that is gone, with the import of its package."""
        site_directory = posixpath.dirname(posixpath.dirname(target.path))
        runs: Memo[str, PythonRun | None] = Memo(
            lambda name: self._trace_import(site_directory, name, target.unit, None)
        )
        for path in list_removed_libraries(self._root, target.path):
            name = path.removeprefix(f"{site_directory}/").partition("/")[0].partition(".")[0]
            yield path, runs[name] if name else None

    def _trace_import(
        self,
        site_directory: str,
        name: str,
        unit: Unit,
        library_names: tuple[list[str], list[str]] | None,
    ) -> PythonRun | None:
        """With `library_names`, for dlopen and for `find_library`, only if one is not found."""
        from linkaudit.python_imports.startup import StartupError, compute_startup
        from linkaudit.scenarios.python_programs import LibrarySearch, PythonPrograms

        if not (interpreter := self._interpreters[site_directory, unit.environment]):
            return None
        path, start = interpreter
        program, process = self._context.files.open_object(path), start.processes[0]
        try:
            startup = compute_startup(self._root, program, process.environment)
        except StartupError:
            return None
        search = LibrarySearch(self._context, process, startup)
        if library_names and (
            all(map(search.can_open, library_names[0]))
            and all(map(search.find_library, library_names[1]))
        ):
            return None
        startup = startup._replace(
            search_path=(site_directory, *startup.search_path),
            site_directories=(site_directory, *startup.site_directories),
        )
        programs = self._context.get_shared(PythonPrograms)
        return programs.build_import_scenario(start, startup, name).python

    def _start_interpreter(
        self, site_directory: str, environment: Environment
    ) -> tuple[str, Scenario] | None:
        """That of the prefix of `site_directory`, or else one of the same version on PATH."""
        prefix = "/".join(site_directory.split("/")[:-3])
        version = get_site_version(f"{site_directory}/")
        paths = [f"{prefix}/bin/python{version or 3}", f"{prefix}/bin/python3"]
        if version:
            paths.append(self._root.find_command(f"python{version}", environment.get("PATH")) or "")
        for path in filter(None, paths):
            program = self._context.files.get(path)
            process = program and self._context.get_shared(Programs).start_shared(
                program, environment
            )
            if program and process and not process.incomplete:
                return path, Scenario(program, Unit((), environment), (process,))
        return None
