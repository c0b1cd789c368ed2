"""Writing output files atomically, never over a binary, a device or an input."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from linkaudit.errors import UsageError

_BINARY_MAGICS = (b"\x7fELF", b"!<arch>\n")
_POSIX_ACL = "system.posix_acl_access"
_ACL_ATTRIBUTES = (_POSIX_ACL, "system.nfs4_acl")
IS_INPUT = "not overwriting a file that this run reads"


def read_asset(name: str) -> str:
    """A file that ships with the package."""
    with open(os.path.join(os.path.dirname(__file__), "assets", name), encoding="utf-8") as file:
        return file.read()


def check_destination(path: str, inputs: Iterable[str]) -> None:
    """Raise `UsageError` unless `path` is a valid output. `inputs` are the files that are read."""
    status = _get_status(path)
    if status and _is_stream(status):
        return
    if path.endswith("/") or (status and stat.S_ISDIR(status.st_mode)):
        raise UsageError(f"{path}: a directory; name a file in it")
    if status and not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path}: not writing to a device or socket")
    if status:
        with open(path, "rb") as file:
            if file.read(8).startswith(_BINARY_MAGICS):
                raise UsageError(f"{path}: not overwriting a program or library")
        if any((other := _get_status(name)) and os.path.samestat(status, other) for name in inputs):
            raise UsageError(f"{path}: {IS_INPUT}")
        if not os.access(path, os.W_OK):
            raise UsageError(f"{path}: the file is read-only")
    directory = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(directory):
        raise UsageError(f"{path}: the directory {directory} does not exist")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise UsageError(f"{path}: cannot write in {directory}")


def write_file(path: str, content: str, inputs: Iterable[str] = ()) -> None:
    """Replace `path`, or its symlink's target, preserving the owner, group, mode and ACL."""
    check_destination(path, inputs)
    data, status = content.encode("utf-8", "surrogateescape"), _get_status(path)
    try:
        if status and _is_stream(status):
            standard = _find_standard_descriptor(status)
            with open(standard or path, "wb", closefd=not standard) as stream:
                stream.write(data)
        else:
            _replace_file(os.path.realpath(path), data, status)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def _replace_file(path: str, data: bytes, old_status: os.stat_result | None) -> None:
    temporary = os.path.join(os.path.dirname(path), f".linkaudit-{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(
            temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old_status else 0o666
        )
        with open(descriptor, "wb") as file:
            _write_and_sync(file, data)
            has_permissions = old_status is None or _copy_permissions(path, old_status, descriptor)
        if has_permissions:
            os.replace(temporary, path)
            return
    finally:
        with suppress(OSError):
            os.unlink(temporary)
    # Only root can create a file for another owner. The temporary file showed that `data` fits.
    with open(path, "r+b") as file:
        file.truncate()
        _write_and_sync(file, data)


def _write_and_sync(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def _copy_permissions(path: str, status: os.stat_result, descriptor: int) -> bool:
    """Give `descriptor` the owner, group, mode and ACL of `path`. False if that is refused."""
    try:
        created = os.fstat(descriptor)
        if (created.st_uid, created.st_gid) != (status.st_uid, status.st_gid):
            os.fchown(descriptor, status.st_uid, status.st_gid)
        names = _list_attributes(path)
        if _POSIX_ACL in _list_attributes(descriptor):  # inherited from the directory's default ACL
            os.removexattr(descriptor, _POSIX_ACL)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
        for name in names:
            try:
                os.setxattr(descriptor, name, os.getxattr(path, name))
            except OSError:
                if name in _ACL_ATTRIBUTES:
                    raise
    except OSError:
        return False
    return True


def _list_attributes(file: str | int) -> list[str]:
    """The extended attributes to preserve. Others, such as Lustre's layout, belong to one inode."""
    try:
        names = os.listxattr(file)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []
    return [
        name for name in names if name.startswith((*_ACL_ATTRIBUTES, "user.", "security.selinux"))
    ]


def _get_status(path: str | int) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _find_standard_descriptor(status: os.stat_result) -> int:
    """The descriptor, if this is standard output or error, which may be a log that is open."""
    return next(
        (n for n in (1, 2) if (standard := _get_status(n)) and os.path.samestat(standard, status)),
        0,
    )


def is_stream(path: str) -> bool:
    status = _get_status(path)
    return status is not None and _is_stream(status)


def _is_stream(status: os.stat_result) -> bool:
    """Whether it is written in place: a pipe, /dev/null, stdout or stderr."""
    is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 3)
    return is_null or stat.S_ISFIFO(status.st_mode) or bool(_find_standard_descriptor(status))
