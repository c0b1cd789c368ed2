"""A root with bind mounts whose destination differs from their source, over any file system."""

import os
import stat
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import Protocol

from linkaudit.loader.root import (
    MAX_SYMLINKS,
    DirectoryEntry,
    DirectoryScan,
    Root,
    is_within,
    join_path,
)
from linkaudit.records import NamedTuple

_MOUNT_PARENT_STATUS = os.stat_result((stat.S_IFDIR | 0o755, 0, 0, 2, 0, 0, 0, 0, 0, 0))


class TypedEntry(NamedTuple):
    name: str
    file_type: int

    def is_dir(self, *, follow_symlinks: bool = False) -> bool:
        return self.file_type == stat.S_IFDIR

    def is_file(self) -> bool:
        return self.file_type == stat.S_IFREG

    def is_symlink(self) -> bool:
        return self.file_type == stat.S_IFLNK


class ImageFileSystem(Protocol):
    """A file system inside a file. Paths have no symlinked directory; methods raise OSError."""

    def get_virtual_path(self, path: str) -> str: ...
    def read_link(self, path: str) -> str: ...
    def list_entries(self, path: str) -> list[TypedEntry]: ...
    def get_status(self, path: str) -> os.stat_result: ...


class MountedRoot(Root):
    """Add every mount before the first lookup: results are cached."""

    def __init__(
        self, sysroot: str = "", gone: Iterable[str] = (), image: ImageFileSystem | None = None
    ) -> None:
        """If `image` is given, `sysroot` is the path of its file."""
        super().__init__(sysroot, (), gone)
        self._image = image
        self._sources: dict[str, str] = {}  # by real destination
        self._mount_children: dict[str, set[str]] = {}  # for each ancestor of a destination

    def bind_path(self, source: str, destination: str) -> None:
        """As `mount --bind`, after creating `destination`. Symlinks in both are followed."""
        self._add_mount(os.path.realpath(source), self._resolve_destination(destination))

    def _resolve_destination(self, path: str) -> str:
        """`path` with symlinks followed as far as it exists."""
        current, pending, symlink_count = "/", path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                current = os.path.dirname(current)
            elif name not in ("", "."):
                link, child = "", join_path(current, name)
                with suppress(OSError):
                    link = self._fetch_link(child) if symlink_count < MAX_SYMLINKS else ""
                if link:
                    symlink_count += 1
                    pending += link.split("/")[::-1]
                    child = "/" if link.startswith("/") else current
                current = child
        return current

    def _add_mount(self, source: str, destination: str) -> None:
        if destination in self._mount_children:  # it hides the mounts below it
            for table in (self._sources, self._mount_children):
                for path in [path for path in table if is_within(path, destination)]:
                    del table[path]
        self._sources[destination] = source
        while destination != "/":
            destination, name = os.path.split(destination)
            self._mount_children.setdefault(destination, set()).add(name)

    def find_bind_source(self, real_path: str) -> str | None:
        prefix = real_path
        while prefix:
            if source := self._sources.get(prefix):
                return (source.rstrip("/") + real_path[len(prefix) :]) or "/"
            prefix = prefix.rpartition("/")[0]
        return None

    def find_bind_destination(self, host_path: str) -> str | None:
        """Where a mount shows the host's file `host_path`, which has no symlinked directory."""
        for destination, source in self._sources.items():
            if is_within(host_path, source):
                return destination + host_path.removeprefix(source.rstrip("/"))
        return None

    def _get_image(self, real_path: str) -> ImageFileSystem | None:
        return None if self.find_bind_source(real_path) else self._image

    def get_host_path(self, real_path: str) -> str:
        if source := self.find_bind_source(real_path):
            return source
        return self._image.get_virtual_path(real_path) if self._image else self.sysroot + real_path

    def _fetch_link(self, path: str) -> str:
        if path in self._mount_children:
            return ""
        image = self._get_image(path)
        return image.read_link(path) if image else super()._fetch_link(path)

    def _fetch_status(self, real_path: str) -> os.stat_result:
        image = self._get_image(real_path)
        try:
            return image.get_status(real_path) if image else super()._fetch_status(real_path)
        except OSError:
            if real_path in self._mount_children:
                return _MOUNT_PARENT_STATUS
            raise

    def _fetch_names(self, real_path: str) -> Iterable[str]:
        with self._fetch_entries(real_path) as entries:
            return [entry.name for entry in entries]

    def _fetch_entries(self, real_path: str) -> DirectoryScan:
        image, mounted_names = self._get_image(real_path), self._mount_children.get(real_path, ())
        entries: list[DirectoryEntry] = []
        try:
            if image:
                entries += image.list_entries(real_path)
            else:
                entries += os.scandir(self.get_host_path(real_path))
        except FileNotFoundError, NotADirectoryError:
            if not mounted_names:
                raise
        entries = [entry for entry in entries if entry.name not in mounted_names]
        return nullcontext([*entries, *self._list_mounted_entries(real_path)])

    def _list_mounted_entries(self, real_path: str) -> list[TypedEntry]:
        entries = []
        for name in self._mount_children.get(real_path, ()):
            source = self._sources.get(join_path(real_path, name))
            file_type = stat.S_IFMT(os.lstat(source).st_mode) if source else stat.S_IFDIR
            entries.append(TypedEntry(name, file_type))
        return entries
