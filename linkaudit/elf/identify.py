"""File type detection for files that are not ELF."""

import os
import stat

_ARCHIVE = "a static archive"
_MAGIC = (
    (b"!<arch>\n", _ARCHIVE),
    (b"!<thin>\n", _ARCHIVE),
    (b"MZ", "a Windows program"),
    (b"\xcf\xfa\xed\xfe", "a macOS program"),
    (b"\xca\xfe\xba\xbe", "a macOS program or Java class"),
    (b"\x1f\x8b", "a gzip file"),
    (b"PK\x03\x04", "a zip file"),
)
_ANY_MAGIC = tuple(magic for magic, _ in _MAGIC)
_SPECIAL = {stat.S_IFDIR: "a directory", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}


def describe_special(mode: int) -> str:
    return _SPECIAL.get(stat.S_IFMT(mode), "a device")


def describe_contents(head: bytes) -> str:
    if not head:
        return "an empty file"
    if head.startswith(b"#!"):
        if b"temporary wrapper script for" in head:
            return "a libtool wrapper script; the program is in .libs beside it"
        interpreter = os.fsdecode(head[2:200].partition(b"\n")[0].strip())
        return f"a script run by {interpreter}; audit the program that it starts"
    for magic, description in _MAGIC if head.startswith(_ANY_MAGIC) else ():
        if head.startswith(magic):
            return description
    if b"\0" in head:
        return "binary data"
    start = head[:1024].replace(b" (", b"(")
    if b"GROUP(" in start or b"INPUT(" in start:
        return "a linker script; audit the library that it names"
    return "a text file"


def is_script_error(path: str, cause: str) -> bool:
    """Whether `cause` says that the file at `path` has a `#!` line, or is Python source."""
    is_python = path.endswith(".py") and cause in ("not ELF: a text file", "not ELF: an empty file")
    return is_python or cause.startswith("not ELF: a script run by")


def is_archive_error(cause: str) -> bool:
    return cause == f"not ELF: {_ARCHIVE}"
