"""A running process, as /proc shows it. Nothing here attaches to it or reads its memory."""

import os
import re
import time

from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, is_within
from linkaudit.records import NamedTuple

DELETED, REPLACED, MODIFIED = "deleted", "replaced", "modified"

_DELETED_SUFFIX = " (deleted)"
_NFS_RENAMED = r"/\.nfs[0-9a-f]{16,}$"  # what NFS makes of a deleted file that is open
_LIBRARY_SUFFIX = r"\.so(\.\d+)*$"
_ANONYMOUS_PREFIXES = ("/dev/", "/SYSV", "/anon_hugepage")
_CLOCK_TOLERANCE_SECONDS = 2


class Mapping(NamedTuple):
    """A program or library that the process has mapped."""

    path: str  # in the root of the process
    state: str  # empty, DELETED, REPLACED or MODIFIED
    original: str  # a path in /proc that opens the mapped file, if `path` does not; may be empty
    is_code: bool  # False for a library with only data, or one that the process merely reads


class LiveProcess(NamedTuple):
    pid: int
    program: str
    mappings: tuple[Mapping, ...]  # from the highest address down, which is roughly load order
    environment: Environment
    root_directory: str  # empty if the process has this process's root


class ProcessRoot(Root):
    """The file system of a process, with each mapped file in place of what has replaced it."""

    def __init__(self, process: LiveProcess) -> None:
        super().__init__()
        self.sysroot = process.root_directory  # not resolved: it may be another mount namespace
        self._originals = {m.path: m.original for m in process.mappings if m.original}

    def get_host_path(self, real_path: str) -> str:
        return self._originals.get(real_path) or super().get_host_path(real_path)

    def _fetch_link(self, path: str) -> str:
        if path in self._originals:
            return ""
        try:
            return super()._fetch_link(path)
        except FileNotFoundError:
            if any(is_within(original, path) for original in self._originals):
                return ""  # a deleted directory above a mapped file
            raise


def read_process(pid: int) -> LiveProcess:
    """Raises `UsageError` if the process is gone or its /proc entries cannot be read."""
    if type(pid) is not int or pid < 1:
        raise UsageError(f"--pid {pid}: expected a positive integer")
    directory = f"/proc/{pid}"
    try:
        return _read_directory(pid, directory)
    except PermissionError:
        cause = "permission denied; run linkaudit as its owner or as root"
    except FileNotFoundError, ProcessLookupError:
        cause = "no such process"
        if os.path.exists(directory):
            cause = "it has no program: it has exited, or is a kernel thread"
    except OSError as error:
        cause = f"cannot read {error.filename}: {error.strerror}"
    raise UsageError(f"--pid {pid}: {cause}")


def _read_text(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _read_directory(pid: int, directory: str) -> LiveProcess:
    program = os.readlink(f"{directory}/exe")
    # /proc gives paths from this process's root if it can reach them, as under chroot.
    root_path = os.readlink(f"{directory}/root").rstrip("/")
    is_same_root = not root_path and os.readlink(f"{directory}/ns/mnt") == os.readlink(
        "/proc/self/ns/mnt"
    )
    root_directory = "" if is_same_root else f"{directory}/root"

    def convert_path(path: str) -> str:
        return path.removeprefix(root_path) or "/" if is_within(path, root_path or "/") else path

    program = convert_path(program.removesuffix(_DELETED_SUFFIX))
    start_time = _read_start_time(directory)
    mappings: dict[str, Mapping] = {}
    for line in reversed(_read_text(f"{directory}/maps").split("\n")):
        fields = line.split(maxsplit=5)
        if len(fields) < 6 or not fields[5].startswith("/"):
            continue
        name = fields[5].replace("\\012", "\n")
        path = convert_path(name.removesuffix(_DELETED_SUFFIX))
        is_code = "x" in fields[1]
        is_anonymous = name.startswith(_ANONYMOUS_PREFIXES) and not name.startswith("/dev/shm/")
        if is_anonymous or not (is_code or re.search(_LIBRARY_SUFFIX, path)):
            continue
        if path in mappings:
            mappings[path] = mappings[path]._replace(is_code=is_code or mappings[path].is_code)
            continue
        state = _get_state(root_directory + path, name, fields[3], int(fields[4]), start_time)
        original = ""
        if state in (DELETED, REPLACED):
            addresses = "-".join(f"{int(part, 16):x}" for part in fields[0].split("-"))
            link = f"{directory}/exe" if path == program else f"{directory}/map_files/{addresses}"
            original = link if os.access(link, os.R_OK) else ""  # map_files needs privileges
        mappings[path] = Mapping(path, state, original, is_code)
    if not mappings:
        raise ProcessLookupError
    entries = (entry.partition("=") for entry in _read_text(f"{directory}/environ").split("\0"))
    cwd = convert_path(os.readlink(f"{directory}/cwd"))
    environment = Environment({name: value for name, _, value in entries if name}, cwd)
    return LiveProcess(pid, program, tuple(mappings.values()), environment, root_directory)


def _read_start_time(directory: str) -> float:
    ticks = int(_read_text(f"{directory}/stat").rpartition(")")[2].split()[19])
    uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.time() - uptime + ticks / os.sysconf("SC_CLK_TCK")


def _get_state(host_path: str, name: str, device: str, inode: int, start_time: float) -> str:
    try:
        status = os.stat(host_path)
    except FileNotFoundError, NotADirectoryError:
        return DELETED
    except OSError:
        return DELETED if name.endswith(_DELETED_SUFFIX) else ""
    if re.search(_NFS_RENAMED, name):
        return DELETED
    # On overlayfs and Btrfs the two devices differ, and the inodes cannot be compared.
    is_same_device = status.st_dev == os.makedev(*(int(part, 16) for part in device.split(":")))
    if name.endswith(_DELETED_SUFFIX) or (is_same_device and status.st_ino != inode):
        return REPLACED
    is_newer = start_time + _CLOCK_TOLERANCE_SECONDS < status.st_mtime <= time.time()
    return MODIFIED if is_newer else ""
