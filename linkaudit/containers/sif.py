"""Locates the SquashFS file system in an image file: a SIF, or a bare SquashFS.

A SIF starts with a 128-byte header that locates a table of descriptors. One descriptor is the
primary system partition.
"""

from struct import Struct

from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.errors import UsageError

SQUASHFS_MAGIC = b"hsqs"
_SIF_MAGIC = b"SIF_MAGIC\0"
_HEADER = Struct("<32x10s46xQQ24x")  # magic, descriptor count, descriptor offset
_DESCRIPTOR = Struct("<I?12xQQ168xII376x")  # type, is used, offset, size, file system, role
_SQUASHFS_SIZE = Struct("<40xQ")
_MAX_DESCRIPTORS = 4096
_PARTITION, _OCI_ROOT_INDEX = 0x4004, 0x400A
_PRIMARY_SYSTEM, _OVERLAY = 2, 4
_SQUASHFS, _ENCRYPTED_FILE_SYSTEMS = 1, (5, 6)
_SANDBOX_ADVICE = "convert it with `apptainer build --sandbox` and name the directory"


class ImageError(UsageError):
    """An image that cannot be read."""

    def __init__(self, path: str, cause: str = "") -> None:
        super().__init__(f"{path}: {cause}" if cause else path)  # unpickling passes only the text


def locate_squashfs(path: str) -> int:
    """The offset of the SquashFS superblock in the file `path`. Raises `ImageError`."""
    try:
        with Source(path) as source:
            head = source.read(0, min(source.size, _HEADER.size), "the header")
            if head.startswith(SQUASHFS_MAGIC):
                offset = 0
            elif head[32:42] == _SIF_MAGIC:
                offset = _locate_partition(source)
            else:
                raise ImageError(path, "not a SIF or SquashFS image, nor a directory")
            _require_bytes(source, offset + _SQUASHFS_SIZE.size)
            superblock = source.read(offset, _SQUASHFS_SIZE.size, "the superblock")
            if not superblock.startswith(SQUASHFS_MAGIC):
                raise ImageError(path, f"corrupt image: no SquashFS superblock at offset {offset}")
            _require_bytes(source, offset + _SQUASHFS_SIZE.unpack(superblock)[0])
            return offset
    except ElfError as error:
        raise ImageError(path, str(error).replace("not ELF", "not an image")) from None


def _require_bytes(source: Source, expected_size: int) -> None:
    if source.size < expected_size:
        cause = f"truncated image: {source.size:,} bytes, expected at least {expected_size:,}"
        raise ImageError(source.path, f"{cause}; copy or pull it again")


def _locate_partition(source: Source) -> int:
    _require_bytes(source, _HEADER.size)
    _, count, table_offset = _HEADER.unpack(source.read(0, _HEADER.size, "the SIF header"))
    if count > _MAX_DESCRIPTORS:
        cause = f"corrupt image: {count} descriptors exceed the limit of {_MAX_DESCRIPTORS}"
        raise ImageError(source.path, cause)
    _require_bytes(source, table_offset + count * _DESCRIPTOR.size)
    table = source.read(table_offset, count * _DESCRIPTOR.size, "the descriptor table")
    rows = [row for row in _DESCRIPTOR.iter_unpack(table) if row[1]]
    partitions = {row[5]: row[2:5] for row in rows if row[0] == _PARTITION}
    if _OVERLAY in partitions:
        cause = "unsupported image: it has an overlay partition, which may replace any file"
        raise ImageError(source.path, cause)
    if _PRIMARY_SYSTEM not in partitions:
        is_oci = any(row[0] == _OCI_ROOT_INDEX for row in rows)
        cause = "an OCI-SIF" if is_oci else "it has no primary system partition"
        raise ImageError(source.path, f"unsupported image: {cause}")
    offset, size, file_system = partitions[_PRIMARY_SYSTEM]
    if file_system in _ENCRYPTED_FILE_SYSTEMS:
        raise ImageError(source.path, "encrypted image; audit an unencrypted build of it")
    if file_system != _SQUASHFS:
        cause = f"unsupported image: its file system is not SquashFS; {_SANDBOX_ADVICE}"
        raise ImageError(source.path, cause)
    _require_bytes(source, offset + size)
    return int(offset)
