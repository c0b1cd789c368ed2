"""An installation prefix or a root file system, and its paths.

Paths in this package are those that a process in the prefix sees. For a root file system they
omit the root directory, and `get_host_path` adds it.
"""

import os
from typing import NamedTuple

ROOT_SOFTWARE_DIRECTORIES = ("/bin", "/lib", "/lib64", "/opt", "/sbin", "/usr")
SYMLINK_LIMIT = 40


class Prefix(NamedTuple):
    directory: str
    is_root: bool

    def get_host_path(self, path: str) -> str:
        return self.directory + path if self.is_root else path

    def strip_root(self, path: str) -> str:
        if self.is_root and path.startswith(self.directory + "/"):
            return path.removeprefix(self.directory)
        return path

    def get_installation_prefixes(self) -> list[str]:
        return ["/usr", "/usr/local", "/"] if self.is_root else [self.directory]

    def list_audited_directories(self) -> list[str]:
        if not self.is_root:
            return [self.directory]
        return [
            path
            for path in ROOT_SOFTWARE_DIRECTORIES
            if os.path.isdir(self.directory + path) and not os.path.islink(self.directory + path)
        ]

    def get_command_search_path(self) -> str:
        return "/usr/bin:/bin" if self.is_root else f"{self.directory}/bin:/usr/bin:/bin"

    def resolve_symlinks(self, path: str) -> str:
        """Like os.path.realpath, but absolute symlinks in a root file system stay inside it."""
        if not self.is_root:
            return os.path.realpath(path)
        resolved, components, symlink_count = "/", path.split("/"), 0
        while components and symlink_count < SYMLINK_LIMIT:
            candidate = os.path.normpath(os.path.join(resolved, components.pop(0)))
            if os.path.islink(self.directory + candidate):
                target = os.readlink(self.directory + candidate)
                components[:0] = target.split("/")
                resolved = "/" if target.startswith("/") else resolved
                symlink_count += 1
            else:
                resolved = candidate
        return resolved


def detect_prefix(directory: str) -> Prefix:
    is_root = all(os.path.lexists(f"{directory}/{name}") for name in ("etc/os-release", "usr/bin"))
    return Prefix(directory, is_root)
