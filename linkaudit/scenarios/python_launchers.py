"""A program in a Python package, which starts it with a library path that the package computes."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from linkaudit.loader.files import Object
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.python_imports.finder import find_site_directory
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences
from linkaudit.scenarios.wrappers import MAX_SCRIPT_BYTES


class PythonLaunchers:
    """Use through `context.shared(PythonLaunchers)`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._launchers: Memo[str, list[str]] = Memo(
            lambda directory: list(_find_launchers(context.root, directory))
        )

    def mark_supplied_libraries(self, scenario: Scenario) -> Scenario:
        """A launcher may supply any library of the environment, but none that is absent."""
        context, program = self._context, scenario.target
        site_directory, directory, launchers = (
            find_site_directory(program.real_path),
            program.origin,
            [],
        )
        while site_directory and directory.startswith(site_directory + "/"):
            launchers += self._launchers[directory]
            directory = os.path.dirname(directory)
        for package_directory in self._list_entry_point_directories(program, site_directory):
            launchers += self._launchers[package_directory]
        if launchers:
            reason = f"{launchers[0]} may start it with a library path that is computed at run time"
        elif not program.file.mode & 0o111:
            reason = "it is not executable, so its package does not start it as it is installed"
        else:
            return scenario
        nearby = context.indexer.get_nearby(program.origin, ())
        index = context.indexer.get_whole_prefix(program.origin, nearby)
        libraries = context.get_shared(UnresolvedReferences).find_gaps(scenario).libraries
        names = {name for name in libraries if any(index.find_libraries(name))}
        return scenario.ignore_names(names, reason)

    def _list_entry_point_directories(self, program: Object, site_directory: str) -> Iterator[str]:
        """Of the module that a console script with the program's name imports."""
        root = self._context.root
        for prefix in self._context.indexer.find_prefixes(site_directory or "/"):
            script = join_path(prefix, f"bin/{os.path.basename(program.real_path)}")
            status = root.get_status(script)
            if status and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_SCRIPT_BYTES:
                with suppress(OSError):
                    for module in re.findall(rb"(?m)^from ([\w.]+) import", root.read_file(script)):
                        path = join_path(site_directory, module.decode().replace(".", "/"))
                        yield path if root.resolve_directory(path) else os.path.dirname(path)


def _find_launchers(root: Root, directory: str) -> Iterator[str]:
    """The modules in `directory` that use LD_LIBRARY_PATH and start programs."""
    for name in root.list_names(directory):
        if name.endswith(".py"):
            with suppress(OSError):
                source = root.read_file(path := join_path(directory, name))
                if b"LD_LIBRARY_PATH" in source and re.search(rb"subprocess|os\.exec", source):
                    yield path
