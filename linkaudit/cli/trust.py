"""Whether another user controls a discovered file.

A configuration or ignore file can switch rules off, so one that the user did not name applies only
if nobody but the user and root can write or replace it.
"""

import os
import stat


def get_distrust_reason(path: str) -> str:
    """Empty if `path` is trusted. If it does not exist, only its directory is checked."""
    # For a symlink, both the link and its target must be trusted.
    for candidate in dict.fromkeys(
        [path, os.path.realpath(path) if os.path.islink(path) else path]
    ):
        try:
            directory = os.stat(os.path.dirname(candidate) or ".")
            file = os.lstat(candidate) if os.path.lexists(candidate) else None
        except OSError:
            continue  # opening the file reports the error
        if file and not _has_trusted_owner(file):
            return f"it is owned by another user (uid {file.st_uid})"
        if file and stat.S_ISREG(file.st_mode) and _is_writable_by_others(file):
            return "other users can write to it"
        if not _has_trusted_owner(directory):
            return f"its directory is owned by another user (uid {directory.st_uid})"
        # In a sticky directory, such as /tmp, only a file's owner can replace it.
        if _is_writable_by_others(directory) and not directory.st_mode & stat.S_ISVTX:
            return "other users can write to its directory"
    return ""


def _has_trusted_owner(status: os.stat_result) -> bool:
    return status.st_uid in (0, os.geteuid())


def _is_writable_by_others(status: os.stat_result) -> bool:
    """A user private group does not count. It is recognised by gid == uid, with no NSS lookup."""
    is_private_group = status.st_gid == 0 or status.st_gid == os.getegid() == os.geteuid()
    return bool(status.st_mode & (stat.S_IWOTH | (0 if is_private_group else stat.S_IWGRP)))
