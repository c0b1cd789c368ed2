"""Which existing file a path holds after the script has copied or linked it there.

A destination may contain UNKNOWN, as a scratch directory named after the job does. Two such paths
are taken to be equal if their known text is.
"""

import os
from typing import TYPE_CHECKING

from linkaudit.loader.root import is_within, join_path
from linkaudit.records import NamedTuple
from linkaudit.shell.state import UNKNOWN

if TYPE_CHECKING:
    from linkaudit.shell.files import FileSystem

_COPY_COMMANDS = ("cp", "ln", "rsync", "sbcast")
_OVERWRITING_COMMANDS = ("install", "mv")
_MAX_RECORD_COUNT = 4096


class Copy(NamedTuple):
    destination: str
    source: str  # UNKNOWN if the destination has contents that cannot be known
    is_symlink: bool = False
    is_recursive: bool = False


def normalize_partial_path(path: str) -> str:
    """Remove `.` and `..`. A component with known text is taken to contain no slash."""
    components: list[str] = []
    for component in path.split("/"):
        if component == ".." and len(components) > 1 and components[-1] not in ("..", UNKNOWN):
            components.pop()
        elif component not in ("", ".") or not components:
            components.append(component)
    return "/".join(components) or "/"


class Copies:
    def __init__(self, files: FileSystem) -> None:
        self._files = files
        self._records: list[Copy] = []
        self._directories = {UNKNOWN}  # such as $TMPDIR
        self.has_libraries = False  # a shared library may have been copied

    def apply_command(
        self, name: str, arguments: list[str], cwd: str, *, is_conditional: bool
    ) -> None:
        operands = [text for text in arguments if not text.startswith("-")]
        if name == "mkdir":
            self._directories.update(self._join_path(cwd, text) for text in operands)
        if name not in (*_COPY_COMMANDS, *_OVERWRITING_COMMANDS) or not operands:
            return
        options = [text for text in arguments if text.startswith("-")]
        letters = {letter for text in options if text[1:2] != "-" for letter in text}
        *sources, target = [*operands, "."] if name == "ln" and len(operands) == 1 else operands
        is_symlink = name in ("cp", "ln") and ("s" in letters or "--symbolic" in options)
        is_recursive = is_symlink or not (
            letters.isdisjoint("arR") and {"--archive", "--recursive"}.isdisjoint(options)
        )
        is_modelled = name in _COPY_COMMANDS and not (
            name != "rsync" and ("t" in letters or any("--target" in text for text in options))
        )
        # These keep an existing destination.
        is_conditional |= "f" not in letters if name == "ln" else not letters.isdisjoint("inu")
        for source in sources:
            is_contents = source.endswith("/.") or (name == "rsync" and source.endswith("/"))
            file_name = "." if is_contents else source.rstrip("/").rpartition("/")[2]
            self.has_libraries |= is_recursive or ".so" in file_name
            for destination in self._list_destinations(cwd, target, file_name, len(sources)):
                base = os.path.dirname(destination) if name == "ln" and is_symlink else cwd
                path = self._resolve_source(base, source) if is_modelled else UNKNOWN
                if is_conditional and self._has_other_contents(destination, path):
                    path = UNKNOWN
                self._add_record(Copy(destination, path, is_symlink, is_recursive))

    def mark_written(self, cwd: str, path: str) -> None:
        if self._records:
            self._add_record(Copy(self._join_path(cwd, path), UNKNOWN))

    def find_copy(self, cwd: str, path: str) -> Copy | None:
        """The existing file that `path` is a copy of, or a link to."""
        path = self._join_path(cwd, path)
        self._files.budget.consume_steps(len(self._records) // 16)
        for record in reversed(self._records):
            if path == record.destination or (
                record.is_recursive and is_within(path, record.destination)
            ):
                source = record.source + path.removeprefix(record.destination)
                if (is_file := self._files.test_file("-f", "/", source)) is not False:
                    return record._replace(destination=path, source=source) if is_file else None
        # `../program` from a new directory, if the directory is not a link.
        is_unchanged = UNKNOWN not in path and self._files.test_file("-f", "/", path)
        return Copy(path, path, is_symlink=True) if is_unchanged else None

    def _add_record(self, record: Copy) -> None:
        if len(self._records) >= _MAX_RECORD_COUNT:  # forgotten copies are unresolved
            self._records.clear()
        self._records.append(record)

    def _join_path(self, cwd: str, path: str) -> str:
        return normalize_partial_path(path if path.startswith(UNKNOWN) else join_path(cwd, path))

    def _list_destinations(self, cwd: str, target: str, name: str, source_count: int) -> list[str]:
        """Two, if it is not known whether `target` is a directory."""
        path = self._join_path(cwd, target)
        is_directory = self._files.test_file("-d", cwd, target)
        child = normalize_partial_path(f"{path}/{name}")
        if (
            is_directory
            or source_count > 1
            or path in self._directories
            or target.rpartition("/")[2] in ("", ".")
        ):
            return [child]
        return [path] if is_directory is False else [path, child]

    def _resolve_source(self, cwd: str, source: str) -> str:
        if (path := self._files.resolve_path(cwd, source)) != UNKNOWN:
            return self._files.normalize_path(path)
        copy = self.find_copy(cwd, source)
        return copy.source if copy and copy.is_symlink else UNKNOWN

    def _has_other_contents(self, destination: str, source: str) -> bool:
        if any(
            record.destination == destination and record.source != source
            for record in self._records
        ):
            return True
        self._files.budget.consume_steps(len(self._records) // 16)
        if UNKNOWN in destination + source:
            return False
        get_real_path = self._files.root.get_real_path
        return get_real_path(destination) not in (None, get_real_path(source))
