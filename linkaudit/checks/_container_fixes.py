"""Fixes for a container: which host paths to bind so that a library, and all it needs, is found."""

import os
import shlex
from collections.abc import Iterator

from linkaudit.checks._advice import select_fix
from linkaudit.containers.environment import LIBRARY_DIRECTORY
from linkaudit.loader.files import Object
from linkaudit.loader.process import MissingLibrary, Process
from linkaudit.loader.root import join_path
from linkaudit.loader.search import DEFAULT
from linkaudit.prefix import get_prefix
from linkaudit.results.fact import Fact
from linkaudit.rulebook.rule import Rule
from linkaudit.scenarios.context import Context
from linkaudit.site.library_search import find_library


class BindAdvisor:
    def __init__(self, context: Context, process: Process, missing: MissingLibrary) -> None:
        self._root, self._host = context.root, context.host
        self._process, self._missing = process, missing
        self._host_libraries = self._find_host_libraries()

    @property
    def is_on_host(self) -> bool:
        return bool(self._host_libraries)

    def _find_on_host(self, requester: Object, name: str) -> Object | None:
        """Apptainer drops the host's LD_LIBRARY_PATH, which a module has usually set."""
        files = self._host.files
        for directory in self._host.environment.get("LD_LIBRARY_PATH").split(":"):
            library = files.get(join_path(directory, name)) if directory.startswith("/") else None
            if library and library.file.machine is requester.file.machine:
                return library
        return find_library(files, requester, name)

    def _find_host_libraries(self) -> dict[str, Object]:
        """By name, the missing library and those of its dependencies that the container lacks."""
        requester, libraries = self._missing.needed_by, dict[str, Object]()
        # For a file of the image, the host's loader stands in as a requester with no RPATH.
        source = self._root.find_bind_source(requester.real_path)
        host_requester = self._host.files.get(source or requester.file.machine.interpreter)
        pending = [(host_requester, self._missing.name)] if host_requester else []
        for user, name in pending:
            if name not in libraries and (library := self._find_on_host(user, name)):
                libraries[name] = library
                pending += [(library, n) for n in library.file.needed if not self._find_inside(n)]
        return libraries

    def _find_inside(self, name: str) -> Object | None:
        return self._process.names.get(name) or self._missing.route[name].object

    def _find_unmet_glibc_version(self) -> str:
        versions = [
            version
            for library in self._host_libraries.values()
            for name, expected in library.file.needed_versions.items()
            if (provider := self._find_inside(name))
            for version in expected - provider.file.defined_versions
            if version.startswith("GLIBC_")
        ]
        return max(versions, key=lambda version: (len(version), version), default="")

    def _list_options(self) -> Iterator[str]:
        root, locations = self._root, self._missing.route.locations
        searched = [os.path.normpath(path) for path, _ in locations]
        defaults = (path for path, kind in locations if kind == DEFAULT and root.is_directory(path))
        file_directory = LIBRARY_DIRECTORY if LIBRARY_DIRECTORY in searched else next(defaults, "")
        binds, new_directories = [], []
        for name, library in self._host_libraries.items():
            # Other files refer to the prefix by this spelling, which may have symlinks.
            directory = os.path.dirname(os.path.normpath(library.path))
            if self._host.root.resolve_directory(directory) != library.origin:
                directory = library.origin
            prefix, real_path = get_prefix(directory), root.get_real_path(f"{directory}/{name}")
            is_visible = real_path and root.find_bind_source(real_path) == library.real_path
            if "/" in name:
                binds.append(name)
            elif root.list_names(prefix) and not is_visible:  # binding `prefix` would hide files
                binds.append(f"{library.path}:{file_directory}/{name}")
            else:  # an MPI also reads plugins and data from its prefix
                binds += [] if is_visible else [prefix]
                new_directories += [] if directory in searched else [directory]
        yield from (f"--bind {shlex.quote(bind)}" for bind in dict.fromkeys(binds))
        if new_directories:
            entries = self._process.environment.get("LD_LIBRARY_PATH").split(":")
            kept = [entry for entry in entries if entry not in ("", LIBRARY_DIRECTORY)]
            value = ":".join(dict.fromkeys([*kept, *new_directories]))
            yield f"--env {shlex.quote(f'LD_LIBRARY_PATH={value}')}"

    def add_fix(self, rule: Rule, fact: Fact, *, is_driver: bool) -> Fact:
        if not self._host_libraries:
            return select_fix(rule, fact, "container")
        host_path = self._host_libraries[self._missing.name].path
        fact = fact._replace(details=(*fact.details, ("on the host", host_path)))
        if version := self._find_unmet_glibc_version():
            name, field = "container-glibc", ("version", version)
        elif is_driver and self._missing.name.startswith(("libcuda", "libnv")):
            name, field = "container-bind", ("options", "--nv")
        else:
            name, field = "container-bind", ("options", " ".join(self._list_options()))
        if not field[1]:  # it is on the search path already, but the loader ignores it
            return fact
        return select_fix(rule, fact._replace(fields=(*fact.fields, field)), name)
