"""The file system as a script sees it."""

import os
import stat

from linkaudit.loader.root import Root, is_within, join_path
from linkaudit.shell.copies import Copies
from linkaudit.shell.limits import MAX_SCRIPT_BYTES, ScriptError, StepBudget
from linkaudit.shell.state import UNKNOWN

_MAX_PATH_LENGTH = 4096
_PSEUDO_FILESYSTEMS = ("/proc", "/sys", "/dev")
_FILE_TYPES = {"-f": stat.S_IFREG, "-d": stat.S_IFDIR, "-c": stat.S_IFCHR, "-b": stat.S_IFBLK}
_FILE_TYPES |= {"-p": stat.S_IFIFO, "-S": stat.S_IFSOCK}
_PERMISSIONS = {"-r": 0o444, "-x": 0o111, "-u": stat.S_ISUID, "-g": stat.S_ISGID}
FILE_OPERATORS = {*_FILE_TYPES, *_PERMISSIONS, "-e", "-s", "-h", "-L"}


class FileSystem:
    def __init__(self, root: Root, budget: StepBudget, cpu_flags_line: str = "") -> None:
        """`cpu_flags_line` is from /proc/cpuinfo, if the processor is known."""
        self.root, self.budget, self.cpu_flags_line = root, budget, cpu_flags_line
        # What the script writes, and what differs between processes or compute nodes.
        self._volatile_paths = set(_PSEUDO_FILESYSTEMS)
        self._chmod_paths: set[str] = set()
        self.copies = Copies(self)
        self.edited_scripts: dict[str, str] = {}  # by real path: the text to read instead

    def resolve_path(self, cwd: str, path: str) -> str:
        """`path` made absolute; UNKNOWN if it is unknown or volatile."""
        path = join_path(cwd, path)
        self.budget.consume_steps(1 + (len(self._volatile_paths) + path.count("/")) // 16)
        if UNKNOWN in path or len(path) > _MAX_PATH_LENGTH:
            return UNKNOWN
        normalized = os.path.normpath(path)
        if self._is_volatile(normalized):
            return UNKNOWN
        # `..` may leave a directory that does not exist yet.
        return normalized if self.is_created(path.partition("/..")[0]) else path

    def _is_volatile(self, normalized_path: str) -> bool:
        return any(is_within(normalized_path, item) for item in self._volatile_paths)

    def is_created(self, path: str) -> bool:
        """Whether the script has written the absolute `path`, or a directory above it."""
        path = os.path.normpath(path)
        is_pseudo = any(is_within(path, item) for item in _PSEUDO_FILESYSTEMS)
        return not is_pseudo and self._is_volatile(path)

    def has_created_library(self, path: str) -> bool:
        """Whether the script has written `path`, or a shared library in that directory."""
        directory = os.path.normpath(path)
        self.budget.consume_steps(len(self._volatile_paths) // 16)
        parts = (item.rpartition("/") for item in self._volatile_paths)
        return self.is_created(path) or any(
            head == directory and ".so" in name for head, _, name in parts
        )

    def apply_command(
        self, name: str, arguments: list[str], cwd: str, *, is_conditional: bool
    ) -> None:
        """Record the files that the utility `name` changes."""
        self.copies.apply_command(name, arguments, cwd, is_conditional=is_conditional)
        paths = [argument for argument in arguments if not argument.startswith("-")]
        if name == "chmod":
            self._chmod_paths.update(os.path.normpath(join_path(cwd, path)) for path in paths)
        if name == "ln" and len(paths) == 1:
            paths.append(".")
        if name in ("cp", "ln", "install", "mv") and paths:
            sources, destinations = paths[:-1], paths[-1:]
            if sources and self.test_file("-d", cwd, paths[-1]):
                names = (source.rstrip("/").rpartition("/")[2] for source in sources)
                destinations = [join_path(paths[-1], name) for name in names]
            paths = destinations + sources * (name == "mv")
        elif name in ("mkdir", "touch"):
            paths = [path for path in paths if not self.test_file("-e", cwd, path)]
        elif name not in ("rm", "rmdir"):
            return
        for path in paths:
            self._mark_volatile(cwd, path)

    def mark_written(self, cwd: str, path: str) -> None:
        """Record that `path` gets contents that cannot be known."""
        if path:
            self.copies.mark_written(cwd, path)
            self._mark_volatile(cwd, path)

    def _mark_volatile(self, cwd: str, path: str) -> None:
        if path and (path := self.resolve_path(cwd, path)) != UNKNOWN:
            self._volatile_paths.add(os.path.normpath(path))

    def test_file(self, operator: str, cwd: str, path: str) -> bool | None:
        if not path:
            return False
        if (path := self.resolve_path(cwd, path)) == UNKNOWN:
            return None
        if operator in ("-h", "-L"):
            return bool(self.root.read_link(path))
        if not (status := self.root.get_status(path)):
            return False
        if operator in _FILE_TYPES:
            return stat.S_IFMT(status.st_mode) == _FILE_TYPES[operator]
        if operator in _PERMISSIONS:
            if self._chmod_paths and os.path.normpath(path) in self._chmod_paths:
                return None
            return bool(status.st_mode & _PERMISSIONS[operator])
        return operator == "-e" or status.st_size > 0

    def find_command(self, name: str, cwd: str, search_path: str, operator: str = "-x") -> str:
        """The path of `name` as a shell prints it: empty if it is absent, or UNKNOWN."""
        for directory in [""] if "/" in name else search_path.split(":"):
            path = name if "/" in name else join_path(directory or ".", name)
            if (is_file := self.test_file("-f", cwd, path)) is None:
                return UNKNOWN
            if is_file and self.test_file(operator, cwd, path):
                return path
        return ""

    def normalize_path(self, path: str) -> str:
        """Remove `.` and `..` from the absolute `path`, unless a symlink changes their meaning."""
        normalized = "/" + os.path.normpath(path).lstrip("/")
        head, _, name = path.rpartition("/")
        directory = self.root.resolve_directory(head or "/") if "/../" in path else None
        if directory and directory != self.root.resolve_directory(os.path.dirname(normalized)):
            return join_path(directory, name)
        return normalized

    def read_script(self, path: str) -> str:
        if self.edited_scripts and (
            text := self.edited_scripts.get(self.root.get_real_path(path) or "")
        ):
            return text
        try:
            if (status := self.root.get_status(path)) and status.st_size > MAX_SCRIPT_BYTES:
                raise ScriptError(
                    f"{path}: exceeds the limit of {MAX_SCRIPT_BYTES >> 20} MiB for a script"
                )
            return os.fsdecode(self.root.read_file(path))
        except OSError as error:
            raise ScriptError(f"{path}: cannot read: {error.strerror}") from None


def reject_crlf(path: str, text: str) -> None:
    if text.partition("\n")[0].endswith("\r"):
        raise ScriptError(f"{path}: has CRLF line endings; a shell requires LF (run dos2unix)")
