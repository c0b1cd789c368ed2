"""The members of a GNU or thin static archive."""

import os
from collections.abc import Iterator

from linkaudit.elf.errors import DamagedError
from linkaudit.elf.image import Source
from linkaudit.records import NamedTuple

ARCHIVE_MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES = 60
_MAX_NAME_BYTES = 4096
_METADATA_NAMES = (b"/", b"/SYM64/", b"__.LIBDEP/")


class Member(NamedTuple):
    name: str
    path: str  # of the file that holds it: the archive, unless that is thin
    offset: int


def iter_members(source: Source) -> Iterator[Member]:
    """`source` must start with one of the magic strings. Raises `ElfError`."""
    is_thin = source.read(0, len(THIN_MAGIC), "the header") == THIN_MAGIC
    position, long_names = len(THIN_MAGIC), b""
    while position < source.size:
        header = source.read(position, _HEADER_BYTES, "a member's header")
        name, size_field = header[:16].rstrip(), header[48:58].strip()
        if not (size_field.isdigit() and header.endswith(b"`\n")):
            raise DamagedError(f"corrupt: the member header at offset {position} is invalid")
        position, size = position + _HEADER_BYTES, int(size_field)
        is_object = name != b"//" and name not in _METADATA_NAMES
        if is_thin and is_object:  # only the header is stored
            member = _resolve_name(name, long_names)
            yield Member(member, os.path.join(os.path.dirname(source.path), member), 0)
            continue
        if position + size > source.size:
            raise DamagedError(f"truncated: a member ends past the file's {source.size} bytes")
        if is_object:
            yield Member(_resolve_name(name, long_names), source.path, position)
        elif name == b"//":
            long_names = source.read(position, size, "the table of member names")
        position += size + size % 2


def _resolve_name(name: bytes, long_names: bytes) -> str:
    if name.startswith(b"/"):
        digits = name[1:].partition(b":")[0].rstrip(b" /")
        start = int(digits) if digits.isdigit() else len(long_names)
        name = long_names[start : start + _MAX_NAME_BYTES].partition(b"\n")[0]
    if not name or b"\0" in name:
        raise DamagedError("corrupt: a member's name is invalid")
    return os.fsdecode(name.removesuffix(b"/"))
