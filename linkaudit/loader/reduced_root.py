"""A file system as it will be after a removal."""

import errno
import os
from collections.abc import Iterable
from contextlib import nullcontext

from linkaudit.globs import Globs
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import DirectoryScan, Root, join_path


class ReducedRoot(Root):
    """`base` without `paths`, and without the non-directories whose path matches `patterns`."""

    def __init__(self, base: Root, paths: Iterable[str], patterns: Iterable[str]) -> None:
        super().__init__(base.sysroot, gone=base.deleted_paths)
        self.base, self.host = base, base.host
        self._paths, self._patterns = frozenset(paths), tuple(patterns)
        self._path_globs = Globs(pattern for pattern in self._patterns if "/" in pattern)
        self._name_globs = Globs(pattern for pattern in self._patterns if "/" not in pattern)

    def is_removed(self, path: str) -> bool:
        """Whether `path` resolves in `base`, and not here."""
        return not self.get_real_path(path) and bool(self.base.get_real_path(path))

    def _is_removed_entry(self, path: str) -> bool:
        return path in self._paths or bool(
            self._patterns
            and (path in self._path_globs or path.rpartition("/")[2] in self._name_globs)
            and not self.base.is_directory(path)
        )

    def _fetch_link(self, path: str) -> str:
        if self._is_removed_entry(path):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self.base._fetch_link(path)

    def _fetch_names(self, real_path: str) -> Iterable[str]:
        names = self.base._fetch_names(real_path)
        return [name for name in names if not self._is_removed_entry(join_path(real_path, name))]

    def _fetch_entries(self, real_path: str) -> DirectoryScan:
        return self._filter_scan(real_path, self.base._fetch_entries(real_path))

    def scan_targets(self, real_path: str) -> DirectoryScan:
        return self._filter_scan(real_path, self.base.scan_targets(real_path))

    def has_partial_scan(self, real_path: str) -> bool:
        return self.base.has_partial_scan(real_path)

    def _filter_scan(self, real_path: str, scan: DirectoryScan) -> DirectoryScan:
        with scan as entries:
            return nullcontext(
                [e for e in entries if not self._is_removed_entry(join_path(real_path, e.name))]
            )

    def _fetch_status(self, real_path: str) -> os.stat_result:
        return self.base._fetch_status(real_path)

    def get_host_path(self, real_path: str) -> str:
        return self.base.get_host_path(real_path)

    def find_staged_library(self, name: str) -> str | None:
        return self.base.find_staged_library(name)

    @property
    def unresolved_reason(self) -> str:
        return self.base.unresolved_reason

    def get_program_environment(self, caller_environment: Environment) -> Environment:
        return self.base.get_program_environment(caller_environment)
