"""Classification of search directories: world-writable, or in a build tree."""

import os
import stat
from itertools import accumulate

from linkaudit.globs import Globs
from linkaudit.memo import Memo
from linkaudit.scenarios.context import Context

_PATH_MAX = 4096


class Directories:
    """Shared between checks through `Context`. Both caches are keyed by absolute path."""

    def __init__(self, context: Context) -> None:
        self._root = context.root
        patterns = context.rulebook.get_table("build_trees")
        self._build_paths, self._build_files = Globs(patterns["paths"]), patterns["files"]
        configured = filter(None, (*context.settings.build_dirs, context.settings.destdir))
        self._configured = {
            normalize(path)
            for path in configured
            for normalize in (os.path.abspath, os.path.realpath)
        }
        # The directory through which any user could put a library at this path, if there is one.
        self.world_writable: Memo[str, str | None] = Memo(self._find_world_writable)
        # The top of the build tree that holds this path, if one does.
        self.build_tree: Memo[str, str | None] = Memo(self._find_build_tree)
        self._build_root_cache: Memo[str, bool] = Memo(self._is_build_root)

    def _find_world_writable(self, path: str) -> str | None:
        real_path = self._root.resolve_directory(path)
        while real_path is None:  # a user who can create the directory controls its contents
            path = os.path.dirname(path)
            real_path = self._root.resolve_directory(path)
        cause_path, protected = None, 0
        while True:
            status = self._root.get_status(real_path)
            mode = status.st_mode if status else 0
            if not mode & stat.S_IXOTH:
                cause_path = None  # other users cannot traverse this directory
            elif mode & stat.S_IWOTH and not mode & protected:
                cause_path = cause_path or real_path
            if real_path == "/":
                return cause_path
            # In a sticky parent such as /tmp, nobody can replace what already exists.
            real_path, protected = os.path.dirname(real_path), stat.S_ISVTX

    def _find_build_tree(self, path: str) -> str | None:
        parts = filter(None, os.path.normpath(path[:_PATH_MAX]).split("/"))
        ancestors = accumulate(f"/{part}" for part in parts)
        return next(filter(self._build_root_cache.__getitem__, ancestors), None)

    def _is_build_root(self, path: str) -> bool:
        has_marker_file = any(
            self._root.get_real_path(f"{path}/{name}") for name in self._build_files
        )
        return has_marker_file or path in self._configured or path in self._build_paths
