"""The file system as the audited program sees it: this machine's, or a node image's.

Every path in linkaudit is one that the program would use. Only `Root.get_host_path` converts it to
a path to open. Symlinks are resolved here rather than by the kernel, so that an absolute link in an
image stays in the image, and so that each metadata request to a cluster file system is made once.
"""

import errno
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, Self

from linkaudit.elf.errors import ElfError, NotElfError
from linkaudit.elf.image import Source, VirtualPath
from linkaudit.loader.environment import Environment
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple

MAX_SYMLINKS = 40  # the kernel's limit
MAX_TEXT_BYTES = 64 << 20


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def join_path(directory: str, name: str) -> str:
    """`os.path.join` for the hot paths."""
    if name.startswith("/"):
        return name
    return directory + name if directory.endswith("/") else f"{directory}/{name}"


class DirectoryEntry(Protocol):
    """The part of `os.DirEntry` that walks use."""

    @property
    def name(self) -> str: ...
    def is_dir(self, *, follow_symlinks: bool = ...) -> bool: ...
    def is_file(self) -> bool: ...
    def is_symlink(self) -> bool: ...


class DirectorySummary(NamedTuple):
    """What the index needs of one directory. Names of data files and directories may be omitted."""

    entry_count: int
    subdirectories: list[str]
    other_names: list[str]


type DirectoryScan = AbstractContextManager[Iterable[DirectoryEntry]]


class Root:
    host: Root | None = None  # for a container, the machine that starts it
    contains_launcher = False  # whether `--launch` runs in the container, rather than around it

    def __init__(
        self, sysroot: str = "", binds: Iterable[str] = (), gone: Iterable[str] = ()
    ) -> None:
        """`binds` are host directories mounted in the sysroot.

        `gone` holds files and directories that count as deleted. Only the last component of each
        may be a symlink.
        """
        self.sysroot = os.path.realpath(sysroot).rstrip("/") if sysroot else ""
        # A bound directory is reached by its given name, and perhaps through a link to elsewhere.
        self._binds = {
            normalize(path) for path in binds for normalize in (os.path.abspath, os.path.realpath)
        }
        self.deleted_paths: frozenset[str] = frozenset()
        self._deleted_names: dict[str, set[str]] = {}  # by parent directory
        self._directories: Memo[str, str | None] = Memo(self._find_directory)
        self._links: dict[str, str] = {}
        self.walked_files: set[str] = set()  # real paths
        self.walked_directories: dict[str, DirectorySummary] = {}  # by real path
        self._listings: Memo[str, frozenset[str] | None] = Memo(self._list_directory)
        self._sorted_listings: Memo[str, list[str]] = Memo(
            lambda real_path: sorted(self.get_listing(real_path) or ())
        )
        self._statuses: Memo[str, os.stat_result | None] = Memo(self._stat_path)
        if gone:
            self.delete_paths(gone)

    def delete_paths(self, paths: Iterable[str]) -> None:
        """Treat `paths` as deleted from now on."""
        self.deleted_paths = self.deleted_paths.union(paths)
        for path in self.deleted_paths:
            parent, _, name = path.rpartition("/")
            self._deleted_names.setdefault(parent or "/", set()).add(name)
        for cache in (
            self._directories,
            self._links,
            self.walked_directories,
            self._listings,
            self._sorted_listings,
            self._statuses,
        ):
            cache.clear()

    def copy_with_symlinks(self, symlinks: Mapping[str, str]) -> Self:
        """A copy in which `symlinks` to regular files exist."""
        from copy import copy

        root, parts = copy(self), [path.rpartition("/") for path in symlinks]

        def list_directory(directory: str) -> frozenset[str] | None:
            names = self.get_listing(directory)
            return names and names.union(name for parent, _, name in parts if parent == directory)

        root._links = self._links | dict(symlinks)
        root._listings = Memo(list_directory)
        root._sorted_listings = Memo(lambda directory: sorted(root.get_listing(directory) or ()))
        root._statuses = Memo(root._stat_path)
        return root

    def get_host_path(self, real_path: str) -> str:
        """The path to open for a result of `get_real_path` or `resolve_directory`."""
        if not self.sysroot or any(is_within(real_path, bind) for bind in self._binds):
            return real_path
        return self.sysroot + real_path

    def get_real_path(self, path: str) -> str | None:
        """An absolute path with every symlink followed, or None if nothing is there."""
        try:
            return self.resolve_path(path)
        except OSError:
            return None

    def resolve_path(self, path: str) -> str:
        """`get_real_path`, raising OSError with the cause."""
        head, _, name = path.rpartition("/")
        directory = self._directories[head]
        return (
            self._follow_symlinks(directory, name)
            if directory
            else self._follow_symlinks("/", path)
        )

    def resolve_directory(self, path: str) -> str | None:
        """`get_real_path` for a directory, cached."""
        return self._directories[path]

    def _find_directory(self, path: str) -> str | None:
        head, _, name = path.rpartition("/")
        try:
            if self._directories.get(head) == head:  # known to contain no symlink
                return self._follow_symlinks(head, name)
            return self._follow_symlinks("/", path)
        except OSError:
            return None

    def _follow_symlinks(self, current: str, rest: str) -> str:
        pending, symlink_count = rest.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                current = current.rpartition("/")[0] or "/"
            elif name not in ("", "."):
                path = join_path(current, name)
                if link := self._read_link(path):
                    symlink_count += 1
                    if symlink_count > MAX_SYMLINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    pending += link.split("/")[::-1]
                    path = "/" if link.startswith("/") else current
                current = path
        return current

    def record_walked_file(self, real_path: str) -> None:
        """A walk has shown that no component of `real_path` is a symlink, which saves readlinks."""
        self.walked_files.add(real_path)
        while real_path and real_path not in self._links:
            self._links[real_path] = ""
            real_path = real_path.rpartition("/")[0]

    def _read_link(self, path: str) -> str:
        """Where a symlink points; empty for anything else that exists."""
        link = self._links.get(path)
        if link is None:
            if path in self.deleted_paths or "\0" in path:
                raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
            link = self._links[path] = self._fetch_link(path)
        return link

    def _fetch_link(self, path: str) -> str:
        try:
            return os.readlink(self.get_host_path(path))
        except OSError as error:
            mount_point = self.sysroot and any(is_within(bind, path) for bind in self._binds)
            if error.errno != errno.EINVAL and not mount_point:
                raise
            return ""

    def _fetch_names(self, real_path: str) -> Iterable[str]:
        return os.listdir(self.get_host_path(real_path))

    def _fetch_entries(self, real_path: str) -> DirectoryScan:
        return os.scandir(self.get_host_path(real_path))

    def _fetch_status(self, real_path: str) -> os.stat_result:
        return os.stat(self.get_host_path(real_path))

    def read_link(self, path: str) -> str:
        """The target of the symlink at the absolute `path`; empty if it is not a symlink."""
        head, _, name = path.rpartition("/")
        directory = self._directories[head]
        try:
            return self._read_link(join_path(directory, name)) if directory else ""
        except OSError:
            return ""

    def scan_directory(self, real_path: str) -> DirectoryScan:
        """`os.scandir`, without the deleted entries."""
        if not (deleted_names := self._deleted_names.get(real_path)):
            return self._fetch_entries(real_path)
        with self._fetch_entries(real_path) as entries:
            return nullcontext([entry for entry in entries if entry.name not in deleted_names])

    def scan_targets(self, real_path: str) -> DirectoryScan:
        """The entries that an audit of this directory covers."""
        return self.scan_directory(real_path)

    def has_partial_scan(self, real_path: str) -> bool:
        """Whether `scan_targets` may omit entries of this directory."""
        return False

    def find_bind_source(self, real_path: str) -> str | None:
        """The host's path of a file that a bind mount supplies."""
        return real_path if any(is_within(real_path, bind) for bind in self._binds) else None

    def find_staged_library(self, name: str) -> str | None:
        """The ld.so.cache entry for `name` that ldconfig will add after a staged install."""
        return None

    @property
    def unresolved_reason(self) -> str:
        """Why `get_program_environment` lacks some of the loader's variables; usually empty."""
        return ""

    def get_program_environment(self, caller_environment: Environment) -> Environment:
        """The environment of a program that is started in this root."""
        return caller_environment

    def get_listing(self, real_path: str) -> frozenset[str] | None:
        """The names in a directory; None if it can be entered but not read."""
        return self._listings[real_path]

    def _list_directory(self, real_path: str) -> frozenset[str] | None:
        try:
            names = frozenset(self._fetch_names(real_path))
        except PermissionError:
            return None
        except OSError:
            return frozenset()
        return names - self._deleted_names[real_path] if real_path in self._deleted_names else names

    def list_names(self, path: str) -> list[str]:
        """The sorted names in any directory; none if it is absent or unreadable."""
        real_path = self.resolve_directory(path)
        return self._sorted_listings[real_path] if real_path else []

    def get_status(self, path: str) -> os.stat_result | None:
        return self._statuses[path]

    def _stat_path(self, path: str) -> os.stat_result | None:
        try:
            return self._fetch_status(self.resolve_path(path))
        except OSError:
            return None

    def is_directory(self, path: str) -> bool:
        status = self._statuses[path]
        return status is not None and stat.S_ISDIR(status.st_mode)

    def is_readable(self, path: str) -> bool:
        real_path = self.get_real_path(path)
        host_path = real_path and self.get_host_path(real_path)
        return isinstance(host_path, VirtualPath) or os.access(host_path or "", os.R_OK)

    def find_command(self, name: str, search_path: str) -> str | None:
        """Where a shell with this PATH would find a command. Relative entries are left out."""
        for directory in search_path.split(":"):
            status = (
                self.get_status(join_path(directory, name)) if directory.startswith("/") else None
            )
            if status and stat.S_ISREG(status.st_mode) and status.st_mode & 0o111:
                return join_path(directory, name)
        return None

    def read_file(self, path: str) -> bytes:
        """A small regular file, whole. Raises OSError, whose `strerror` is the cause."""
        try:
            with Source(self.get_host_path(self.resolve_path(path))) as source:
                if source.size > MAX_TEXT_BYTES:
                    raise OSError(errno.EFBIG, f"over the limit of {MAX_TEXT_BYTES >> 20} MiB")
                return source.read(0, source.size, "the file")
        except NotElfError:
            raise OSError(errno.EINVAL, "not a regular file") from None
        except ElfError as error:
            raise OSError(errno.EIO, str(error).removeprefix("cannot open: ")) from None
