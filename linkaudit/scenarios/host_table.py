"""The `hosts` table in rules/data: what files cannot show about who opens which plugins."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.globs import Globs
from linkaudit.index.patterns import PatternExpander
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files, Object
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.prefix import list_prefixes
from linkaudit.site.libraries import Libraries, get_needed_names

_LISTS = (
    "directories",
    "names",
    "not_names",
    "essential",
    "opens_itself",
    "self_contained",
    "version",
    "programs",
    "commands",
    "symbols",
    "companions",
    "preloads",
)
_KEYS = (*_LISTS, "library", "entry_point", "global", "optional")


class PluginHost:
    def __init__(self, name: str, entry: Mapping[str, Any]) -> None:
        for key, value in entry.items():
            if key not in _KEYS:
                raise UsageError(f"host '{name}': {format_unknown_name('key', key, _KEYS)}")
            if key in _LISTS and not isinstance(value, list):
                raise UsageError(f"host '{name}': '{key}' must be a list")
        self.name = name
        self.library: str | None = entry.get("library")
        prefixes = entry.get("entry_point", ())
        self.entry_points: list[str] = [prefixes] if isinstance(prefixes, str) else prefixes
        self.directories = Globs(entry["directories"]) if "directories" in entry else None
        self.names = Globs(entry["names"]) if "names" in entry else None
        self.not_names = Globs(entry.get("not_names", ()))
        self.essential = frozenset(entry.get("essential", ()))
        self.opens_itself = Globs(entry["opens_itself"]) if "opens_itself" in entry else None
        self.self_contained = Globs(entry.get("self_contained", ()))
        self.version: list[str] = entry.get("version", [])
        self.programs: tuple[str, ...] = tuple(entry.get("programs", ()))
        self.commands: tuple[str, ...] = tuple(entry.get("commands", ()))
        self.symbols = Globs(entry.get("symbols", ()))
        self.companions: tuple[str, ...] = tuple(entry.get("companions", ()))
        self.preloads: tuple[str, ...] = tuple(entry.get("preloads", ()))
        self.is_global: bool = entry.get("global", False)
        self.is_optional: bool = entry.get("optional", False)

    def opens(self, library: Object) -> bool:
        """Whether a library of the host's kind has a plugin's directory, name or entry point."""
        name = library.path.rpartition("/")[2]
        get_definition = library.file.symbols.find_definition
        return bool(
            not self.entry_points
            or (self.directories and library.origin in self.directories)
            or (self.names and name in self.names)
            or any(get_definition(prefix + name.partition(".")[0]) for prefix in self.entry_points)
        )


class HostTable:
    def __init__(
        self,
        table: Mapping[str, Mapping[str, Any]],
        libraries: Libraries,
        files: Files,
        patterns: PatternExpander,
    ) -> None:
        self.hosts = {name: PluginHost(name, entry) for name, entry in table.items()}
        hosts = self.hosts.values()
        self._any_name = Globs(name for entry in table.values() for name in entry.get("names", ()))
        self._any_kind = {host.library for host in hosts}
        self._entry_points = [
            (prefix, host.library) for host in hosts if host.library for prefix in host.entry_points
        ]
        self._kinds, self._files, self._patterns = libraries.kinds, files, patterns
        self._by_plugin: dict[Object, PluginHost | None] = {}
        self._by_directory: Memo[str, list[PluginHost]] = Memo(
            lambda path: [host for host in hosts if host.directories and path in host.directories]
        )
        # A conda environment's plugins are not built for a host outside it.
        self._is_self_contained: Memo[str, bool] = Memo(
            lambda path: any(
                files.root.resolve_directory(f"{p}/conda-meta") for p in list_prefixes(path)
            )
        )
        self._other_prefixes: Memo[tuple[str, str], tuple[str, ...]] = Memo(
            lambda key: _list_other_prefixes(*key)
        )

    def find_host(self, plugin: Object) -> PluginHost | None:
        if plugin not in self._by_plugin:
            self._by_plugin[plugin] = self._match_host(plugin)
        return self._by_plugin[plugin]

    def _match_host(self, plugin: Object) -> PluginHost | None:
        kinds, directory_hosts = self._kinds[plugin.file], self._by_directory[plugin.origin]
        name = plugin.path.rpartition("/")[2]
        stem, get_definition = name.partition(".")[0], plugin.file.symbols.find_definition
        if name.endswith(".so"):  # no interpreter opens libfoo.so.1
            kinds |= {kind for prefix, kind in self._entry_points if get_definition(prefix + stem)}
        may_be_named = name in self._any_name
        if not (directory_hosts or may_be_named) and kinds.isdisjoint(self._any_kind):
            return None
        for host in self.hosts.values():
            is_named = may_be_named and host.names is not None and name in host.names
            in_directory = host in directory_hosts
            if not host.library:
                matches = (is_named or not host.names) and (in_directory or not host.directories)
            elif host.library in kinds and not in_directory:
                matches = is_named or not self._embeds_host(plugin, host)
            else:
                matches = is_named or host.library in kinds
            if matches and name not in host.not_names:
                return host
        return None

    def _embeds_host(self, library: Object, host: PluginHost) -> bool:
        """Whether it links the host's own library, rather than an extension with a similar name."""
        names = filter(host.self_contained.__contains__, get_needed_names(library.file))
        siblings = (self._files.get(join_path(library.origin, name)) for name in names)
        return not all(other and host.library in self._kinds[other.file] for other in siblings)

    def find_programs(
        self, host: PluginHost, plugin: Object, environment: Environment
    ) -> Iterator[Object]:
        """Who might open `plugin`, the nearest first."""
        matches = (re.search(pattern, plugin.path) for pattern in host.version)
        version = next((".".join(match.groups()) for match in matches if match), "")
        patterns = [
            pattern.replace("{version}", version)
            for pattern in host.programs
            if version or "{version}" not in pattern
        ]
        for program in self._find_files(host, tuple(patterns), plugin, environment):
            # A plain `python3` will do only if it is the release that the plugin names.
            is_command = version and program.file.is_program
            stated = re.search(r"\d\.\d+t?$", program.real_path) if is_command else None
            if not stated or stated[0] == version:
                yield program

    def find_preload(
        self, host: PluginHost, name: str, plugin: Object, environment: Environment
    ) -> Object | None:
        """The library `name`, if the host loads it before any plugin."""
        libraries = self._find_files(host, host.preloads, plugin, environment, f"/{name}")
        return next((library for library in libraries if library.label == name), None)

    def _find_files(
        self,
        host: PluginHost,
        patterns: tuple[str, ...],
        plugin: Object,
        environment: Environment,
        suffix: str = "",
    ) -> Iterator[Object]:
        file = plugin.file
        prefixes = self._other_prefixes[file.runpath or file.rpath or "", environment.get("PATH")]
        root = self._files.root
        for name in host.commands:  # often a symlink from a shared `bin`
            if command := root.find_command(name, environment.get("PATH")):
                directory = os.path.dirname(root.get_real_path(command) or command)
                prefixes = (os.path.dirname(directory), *prefixes)
        if self._is_self_contained[plugin.origin] and not host.commands:
            prefixes = ()
        for path in self._patterns.find_above(plugin.origin, patterns, prefixes):
            match = self._files.get(path) if path.endswith(suffix) else None
            if match and match.file.machine is file.machine and match.file is not file:
                yield match


def _list_other_prefixes(run_path: str, search_path: str) -> tuple[str, ...]:
    """Those of a plugin's RUNPATH, where Spack and EasyBuild name its host's, and then of PATH."""
    linked = [list_prefixes(entry)[:1] for entry in run_path.split(":") if entry[:1] == "/"]
    on_path = [os.path.dirname(e.rstrip("/")) for e in search_path.split(":") if e[:1] == "/"]
    return tuple(dict.fromkeys([*(prefix for prefixes in linked for prefix in prefixes), *on_path]))
