"""A staged install (`make install DESTDIR=`) merged over a root, as installing it would.

Each staged entry becomes a mount. Only directories that exist on both sides are merged, so the cost
does not grow with the installation. Installers run ldconfig, so ld.so.cache gains the staged
libraries of the directories in ld.so.conf.
"""

import os
import stat
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase

from linkaudit.errors import UsageError
from linkaudit.loader.mounted_root import MountedRoot
from linkaudit.loader.root import DirectoryScan, is_within, join_path
from linkaudit.memo import lazy

_LD_SO_CONF = "/etc/ld.so.conf"


class StagedRoot(MountedRoot):
    _destdir = ""

    def merge_directory(self, destdir: str) -> None:
        self._destdir = os.path.realpath(destdir)
        try:
            self._merge_entries(self._destdir, "/")
        except OSError as error:
            raise UsageError(f"--destdir: cannot list {error.filename}: {error.strerror}") from None

    def _merge_entries(self, source_directory: str, directory: str) -> None:
        with os.scandir(source_directory) as scan:
            # `usr` precedes `lib`, which may be a symlink into it.
            entries = sorted(scan, key=lambda entry: entry.name, reverse=True)
        for entry in entries:
            destination = join_path(directory, entry.name)
            if entry.is_dir(follow_symlinks=False):
                destination = self._resolve_destination(destination)
                if self._has_directory(destination):
                    self._merge_entries(entry.path, destination)
                    continue
            self._add_mount(entry.path, destination)

    def _has_directory(self, real_path: str) -> bool:
        with suppress(OSError):
            return stat.S_ISDIR(self._fetch_status(real_path).st_mode)
        return False

    def _is_staged(self, real_path: str) -> bool:
        source = self.find_bind_source(real_path)
        return bool(self._destdir and source and is_within(source, self._destdir))

    @lazy
    def _merged_names(self) -> dict[str, set[str]]:
        """For each directory that is not staged as a whole, the names that lead to staged files."""
        names: dict[str, set[str]] = {"/": set()} if self._destdir else {}
        for path in filter(self._is_staged, self._sources):
            while path != "/":
                path, name = os.path.split(path)
                if not self._is_staged(path):
                    names.setdefault(path, set()).add(name)
        return names

    def scan_targets(self, real_path: str) -> DirectoryScan:
        """In a merged directory, only the staged entries."""
        if (names := self._merged_names.get(real_path)) is None:
            return self.scan_directory(real_path)
        mounted_entries = self._list_mounted_entries(real_path)
        return nullcontext([entry for entry in mounted_entries if entry.name in names])

    def has_partial_scan(self, real_path: str) -> bool:
        return real_path in self._merged_names

    def find_staged_library(self, name: str) -> str | None:
        if not (self._destdir and name.startswith(("lib", "ld-"))):  # ldconfig skips other names
            return None
        for directory, is_new in self._cache_directories.items():
            path, real_directory = join_path(directory, name), self.resolve_directory(directory)
            if real_directory and name in (self.get_listing(real_directory) or ()):
                return path if is_new or self._is_staged(join_path(real_directory, name)) else None
        return None

    @lazy
    def _cache_directories(self) -> dict[str, bool]:
        """The directories of ld.so.conf in order, and whether a staged file lists each."""
        directories: dict[str, bool] = {}
        self._read_ld_so_conf(_LD_SO_CONF, directories, set())
        return directories

    def _read_ld_so_conf(self, path: str, directories: dict[str, bool], visited: set[str]) -> None:
        real_path = self.get_real_path(path)
        if not real_path or real_path in visited:
            return
        visited.add(real_path)
        try:
            text = os.fsdecode(self.read_file(real_path))
        except OSError:
            return
        for line in text.splitlines():
            match line.partition("#")[0].split():
                case ["include", *patterns]:
                    for pattern in patterns:
                        parent, glob = os.path.split(join_path(os.path.dirname(path), pattern))
                        for name in self.list_names(parent):
                            if fnmatchcase(name, glob):
                                self._read_ld_so_conf(join_path(parent, name), directories, visited)
                case [directory] if directory.startswith("/"):
                    directories.setdefault(directory.rstrip("/"), self._is_staged(real_path))
