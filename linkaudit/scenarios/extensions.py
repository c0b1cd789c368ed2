"""The extensions of one Python environment, each as it would load if it were imported first."""

import os
from contextlib import suppress

from linkaudit.errors import LinkauditError
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.listed_hosts import ListedHosts
from linkaudit.scenarios.scenario import Scenario

# Library name -> each file that goes by it -> the first extension that loads that file.
LibrariesByName = dict[str, dict[Object, Object]]


class Extensions:
    """They are read from the file system, so they do not depend on which files are audited."""

    def __init__(self, context: Context, environment_names: list[str], names: Globs) -> None:
        self._context, self._hosts = context, context.get_shared(ListedHosts).table
        self._environment_names, self._names = environment_names, names
        self._tables: dict[tuple[object, ...], LibrariesByName] = {}

    def get_libraries(self, scenario: Scenario) -> LibrariesByName:
        """Of the extensions that share the target's environment and host."""
        process, origin = scenario.processes[-1], scenario.target.origin
        interpreter = process.steps[0] if process.base else None
        top = self._find_environment(origin)
        key = top or os.path.dirname(origin), interpreter, process.environment, scenario.host
        if key not in self._tables:
            indexer = self._context.indexer
            paths = indexer.list_tree(top) if top else indexer.patterns.matches[f"{key[0]}/*/*"]
            table = self._tables[key] = {}
            for path in filter(self._names.__contains__, paths or ()):
                extension = self._context.files.get(path)
                if extension and self._hosts.find_host(extension) is scenario.host:
                    with suppress(LinkauditError):  # it has its own turn as a target
                        _add_libraries(table, self._load(extension, interpreter, process))
        return self._tables[key]

    def _find_environment(self, directory: str) -> str:
        for name in self._environment_names:
            head, separator, _ = f"{directory}/".partition(f"/{name}/")
            if separator:
                return f"{head}/{name}"
        return ""

    def _load(self, extension: Object, interpreter: Process | None, sibling: Process) -> Process:
        if interpreter and interpreter.main.file.machine is extension.file.machine:
            return interpreter.dlopen(extension)
        return self._context.loader.start(extension, sibling.environment)


def _add_libraries(table: LibrariesByName, process: Process) -> None:
    for library in process.added[1:]:
        copies = table.setdefault(process.load_records[library].name, {})
        if not any(library.file is other.file for other in copies):
            copies[library] = process.head
