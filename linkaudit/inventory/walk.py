"""Directory traversal: lists the files of each unit that might be ELF.

The walk opens directories only. A candidate is opened once, by the worker that audits it. The top
of a large tree is listed in this process, and its branches are then walked on all cores.
"""

import errno
import os
import stat
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import batched

from linkaudit.globs import Globs
from linkaudit.inventory.file_roles import (
    PROGRAM_DIRECTORIES,
    VENV_CONFIG,
    find_image_root,
    inspect_dangling_symlink,
    is_program_or_library,
)
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.files import Files
from linkaudit.loader.root import DirectorySummary, Root, is_within, join_path
from linkaudit.parallel import WorkerFailure, map_parallel
from linkaudit.prefix import PREFIX_PARTS
from linkaudit.records import NamedTuple
from linkaudit.results.collector import Collector
from linkaudit.results.finding import Failure, TargetId
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings

_PSEUDO_FILESYSTEMS = ("/proc", "/sys", "/dev")
_SITE_DIRECTORIES = ("/site-packages", "/dist-packages")
_DIRECTORIES_BEFORE_FORK = 64
_BRANCHES_PER_TASK = 8
_NAMED_BUT_EXCLUDED = "it is named, but it matches an exclude pattern"
_EXCLUDED = "it matches an exclude pattern"


class _Branch(NamedTuple):
    unit_index: int
    top: str
    directory: str


class _WalkResult(NamedTuple):
    """Each tuple starts with the index of its unit."""

    files: list[tuple[int, str]]
    dangling_symlinks: list[tuple[int, str]]
    excluded: list[tuple[int, str]]
    skipped: list[tuple[int, str, str]]  # the path and the reason
    symlinks: list[tuple[int, str, str]]  # the path and the real path
    directories: dict[str, DirectorySummary]
    pending: deque[_Branch]


class Walker:
    def __init__(
        self, root: Root, settings: Settings, rulebook: Rulebook, collector: Collector
    ) -> None:
        self._root, self._collector, self._settings = root, collector, settings
        self._data_suffixes = frozenset(rulebook.get_table("never_elf")["suffixes"])
        self._data_directories = frozenset(rulebook.get_table("never_elf")["directories"])
        self._foreign_directories: list[frozenset[str]] = []  # by unit index
        patterns = [pattern.rstrip("/") for pattern in settings.exclude]
        # A pattern is a path, or any suffix of one: `tests`, `lib/*.so`.
        paths = [
            normalize(p) for p in patterns for normalize in (os.path.abspath, os.path.realpath)
        ]
        suffix_patterns = [f"*/{pattern}" for pattern in patterns]
        self._excluded = Globs([*patterns, *paths, *suffix_patterns]) if patterns else None

    def list_targets(self, units: Sequence[Unit]) -> list[list[Target]]:
        """For each unit, each file once however many links lead to it, sorted by real path."""
        self._foreign_directories = [(u.facts or {}).get("foreign", frozenset()) for u in units]
        targets: list[dict[str, Target]] = []
        branches = []
        for index, unit in enumerate(units):
            files, top_directories = self._classify_paths(unit)
            targets.append(
                {real_path: Target(path, unit, True) for real_path, path in files.items()}
            )
            branches += [_Branch(index, top, top) for top in top_directories]
        excluded: dict[int, list[str]] = {}
        symlinks = []
        for result in self._walk_in_parallel(branches, units):
            symlinks += result.symlinks
            self._root.walked_directories |= result.directories
            for index, path in result.files:
                self._root.record_walked_file(path)
                targets[index].setdefault(path, Target(path, units[index], False))
            for index, path in result.dangling_symlinks:
                targets[index][path] = Target(path, units[index], False, is_symlink=True)
            for index, path in result.excluded:
                excluded.setdefault(index, []).append(path)
            for index, path, reason in result.skipped:
                self._record_skip(path, units[index], reason)
        for index, path, real_path in symlinks:
            if target := targets[index].get(real_path):
                self._record_symlink(path, target.path)
        for index, paths in excluded.items():
            self._report_exclusions(index, units[index], paths, targets[index])
        return [[by_path[real_path] for real_path in sorted(by_path)] for by_path in targets]

    def _record_symlink(self, path: str, target_path: str) -> None:
        if path != target_path:
            self._collector.symlinks.add((path, target_path))

    def _record_skip(self, path: str, unit: Unit, reason: str) -> None:
        self._collector.targets[TargetId(path, unit.name)] = False
        self._collector.record_skip([path], reason)

    def _classify_paths(self, unit: Unit) -> tuple[dict[str, str], list[str]]:
        """The unit's named files by their real paths, and its outermost directories."""
        files: dict[str, str] = {}
        directories = []
        for path in unit.paths:
            try:
                real_path = self._root.resolve_path(path)
            except OSError as error:
                if unit.kind and isinstance(error, PermissionError):  # licensed software
                    self._record_skip(path, unit, f"cannot open: {error.strerror}")
                else:
                    self._collector.failures.add(Failure(path, f"cannot open: {error.strerror}"))
                continue
            if self._excluded and (path in self._excluded or real_path in self._excluded):
                self._record_skip(path, unit, _EXCLUDED if unit.kind else _NAMED_BUT_EXCLUDED)
            elif (status := self._root.get_status(real_path)) and stat.S_ISDIR(status.st_mode):
                directories.append(real_path)
            else:
                target_path = files.setdefault(real_path, path)
                self._record_symlink(path, target_path)
                self._record_symlink(real_path, target_path)
        top_directories: list[str] = []
        for directory in sorted(directories, key=lambda path: path.split("/")):
            if not (
                top_directories
                and is_within(directory, top_directories[-1])
                and self._is_reached(directory, top_directories[-1])
            ):
                top_directories.append(directory)
        return files, top_directories

    def _is_reached(self, directory: str, top: str) -> bool:
        """Whether a walk of `top` enters `directory`, which is below it."""
        path = top
        for name in filter(None, directory.removeprefix(top).split("/")):
            path = join_path(path, name)
            if name in self._data_directories or (self._excluded and path in self._excluded):
                return False
        return True

    def _report_exclusions(
        self, index: int, unit: Unit, paths: Sequence[str], candidates: Iterable[str]
    ) -> None:
        """Excluded ELF files are out of scope, unless omitting them would pass their unit."""
        is_plan = (
            self._settings.assume
            or self._settings.has_removal
            or (unit.kind and self._settings.sysroot)
        )
        if is_plan or (unit.kind and not self._has_elf_file(candidates)):
            for path in paths:
                if self._is_or_contains_elf_file(index, path):
                    self._record_skip(path, unit, _EXCLUDED)

    def _has_elf_file(self, paths: Iterable[str]) -> bool:
        """An empty or zero-filled program or library counts as one."""
        files = Files(self._root)
        return any(is_program_or_library(files, path, self._data_suffixes) for path in paths)

    def _is_or_contains_elf_file(self, index: int, path: str) -> bool:
        """True also if that cannot be determined."""
        status = self._root.get_status(path)
        if not (status and stat.S_ISDIR(status.st_mode)):
            is_readable = status and self._root.is_readable(path)
            return not is_readable or self._has_elf_file([path])
        pending = deque([_Branch(index, path, path)])
        visited = set()
        while pending:
            if (branch := pending.popleft()) not in visited:
                visited.add(branch)
                result = self._walk_branches([branch], 1)
                paths = (path for _, path in (*result.files, *result.excluded))
                if result.skipped or result.dangling_symlinks or self._has_elf_file(paths):
                    return True
                pending += result.pending
                pending += [
                    _Branch(index, path, real_path)
                    for _, child in result.excluded
                    if (real_path := self._root.get_real_path(child)) == child
                    and self._root.is_directory(real_path)
                ]
        return False

    def _walk_in_parallel(
        self, branches: list[_Branch], units: Sequence[Unit]
    ) -> Iterable[_WalkResult]:
        first = self._walk_branches(branches, _DIRECTORIES_BEFORE_FORK)
        yield first
        tasks = list(batched(sorted(first.pending), _BRANCHES_PER_TASK, strict=False))
        for task, result in map_parallel(self._walk_branches, tasks, self._settings.jobs):
            if isinstance(result, WorkerFailure):
                for index, _, directory in task:
                    self._collector.targets[TargetId(directory, units[index].name)] = False
                    self._collector.failures.add(Failure(directory, f"not audited: {result.cause}"))
            else:
                yield result

    def _walk_branches(self, branches: Iterable[_Branch], limit: int = -1) -> _WalkResult:
        """Breadth first, up to `limit` directories."""
        result = _WalkResult([], [], [], [], [], {}, deque(branches))
        visited = set()
        while result.pending and limit:
            branch = result.pending.popleft()
            index, _, directory = branch
            is_foreign = (
                directory in _PSEUDO_FILESYSTEMS or directory in self._foreign_directories[index]
            )
            if not (is_foreign or branch in visited):
                visited.add(branch)
                limit -= 1
                try:
                    self._list_directory(branch, result)
                except OSError as error:
                    reason = f"cannot list the directory: {error.strerror}"
                    result.skipped.append((index, directory, reason))
        return result

    def _list_directory(self, branch: _Branch, result: _WalkResult) -> None:
        index, top, directory = branch
        suffixes = () if directory.endswith(PROGRAM_DIRECTORIES) else self._data_suffixes
        is_site_directory = directory.endswith(_SITE_DIRECTORIES)
        symlinks, file_count = [], len(result.files)
        entry_count, subdirectories, other_names = 0, [], []
        with self._root.scan_targets(directory) as entries:
            for entry in entries:
                entry_count += 1
                name = entry.name
                if entry.is_dir(follow_symlinks=False):
                    if name in self._data_directories:
                        continue
                    mode = stat.S_IFDIR
                    subdirectories.append(name)
                elif name[name.rfind(".") :] in suffixes and name != VENV_CONFIG:
                    if is_site_directory or name == "__init__.py":
                        self._add_python_module(index, directory, name, result)
                    continue
                else:
                    mode = stat.S_IFLNK if entry.is_symlink() else stat.S_IFREG
                    other_names.append(name)
                path = join_path(directory, name)
                if self._excluded and path in self._excluded:
                    result.excluded.append((index, path))
                elif mode == stat.S_IFDIR:
                    result.pending.append(_Branch(index, top, path))
                elif mode == stat.S_IFLNK:
                    symlinks.append(path)
                elif entry.is_file():
                    result.files.append((index, path))
                else:
                    reason = "not a regular file: a FIFO, socket or device"
                    result.skipped.append((index, path, reason))
        if not self._root.has_partial_scan(directory):
            summary = DirectorySummary(entry_count, subdirectories, other_names)
            result.directories[directory] = summary
        # Most links end at a sibling, which the listing has shown to be no link.
        for _, path in result.files[file_count:] if symlinks else ():
            self._root.record_walked_file(path)
        for path in symlinks:
            self._follow_symlink(branch, path, result)

    def _add_python_module(
        self, index: int, directory: str, name: str, result: _WalkResult
    ) -> None:
        """A top-level module or package is a candidate, since it may open a library with ctypes."""
        path = join_path(directory, name)
        parent = directory.rpartition("/")[0] if name == "__init__.py" else directory
        is_module = name.endswith(".py") and parent.endswith(_SITE_DIRECTORIES)
        is_excluded = self._excluded and path in self._excluded
        if is_module and not is_excluded and (real_path := self._root.get_real_path(path)):
            result.files.append((index, real_path))

    def _follow_symlink(self, branch: _Branch, path: str, result: _WalkResult) -> None:
        index, top, directory = branch
        try:
            real_path = self._root.resolve_path(path)
        except OSError as error:
            self._record_unresolved_symlink(index, path, error, result)
            return
        result.symlinks.append((index, path, real_path))
        parent, _, real_name = real_path.rpartition("/")
        is_inside = is_within(real_path, top)
        has_data_suffix = real_name[real_name.rfind(".") :] in self._data_suffixes
        if real_path == top or (
            is_inside
            and not has_data_suffix
            and (parent == directory or self._is_reached(parent, top))
        ):
            return
        if is_inside and self._excluded and self._is_below_exclusion(real_path, top):
            return
        # A view consists of symlinks to outside files, or has a symlinked `lib`. Any
        # other directory could lead anywhere, up to `/`.
        status = self._root.get_status(real_path)
        mode = stat.S_IFMT(status.st_mode) if status else 0
        name = path.rpartition("/")[2]
        if mode == stat.S_IFREG:
            result.files.append((index, real_path))
        elif mode != stat.S_IFDIR or is_inside or name in self._data_directories:
            return
        elif is_within(top, real_path) or name not in PREFIX_PARTS:
            reason = "a link to a directory outside the tree; name it to audit it"
            result.skipped.append((index, path, reason))
        else:
            result.pending.append(_Branch(index, top, real_path))

    def _record_unresolved_symlink(
        self, index: int, path: str, error: OSError, result: _WalkResult
    ) -> None:
        if error.errno == errno.ELOOP:
            result.skipped.append((index, path, "a symlink loop"))
        elif error.errno not in (errno.ENOENT, errno.ENOTDIR):
            result.skipped.append((index, path, f"cannot follow the symlink: {error.strerror}"))
        elif (link := inspect_dangling_symlink(self._root, path, self._data_suffixes)).role:
            if image := find_image_root(self._root, path, link.destination):
                reason = f"a symlink that resolves only if {image} is the root; see --sysroot"
                result.skipped.append((index, path, reason))
            else:
                result.dangling_symlinks.append((index, path))

    def _is_below_exclusion(self, path: str, top: str) -> bool:
        while len(path) > len(top) and self._excluded:
            if path in self._excluded:
                return True
            path = path.rpartition("/")[0]
        return False
