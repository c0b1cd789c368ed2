"""Random access to the files of a SquashFS image, through PySquashfsImage.

The library's public interface reads every inode when it opens an image, and files only whole. An
audit needs a few directories and a few blocks of each library, so `_LazyImage` uses the library's
lower-level methods. pyproject.toml therefore pins its minor version.
"""

import errno
import os
import stat
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from PySquashfsImage import SQUASHFS_LOOKUP_TYPE, SquashFsImage
from PySquashfsImage.const import Compression
from PySquashfsImage.util import check_entry_name

from linkaudit.containers.sif import ImageError, locate_squashfs
from linkaudit.elf.image import VirtualPath
from linkaudit.loader.mounted_root import TypedEntry
from linkaudit.memo import Memo

_MAX_DIRECTORY_BYTES = 16 << 20
_MAX_FILE_BLOCKS = 1 << 20  # 128 GiB at the default block size
_MAX_PATH_LENGTH = 4096
_BLOCK_SIZE_MASK = (1 << 24) - 1  # the next bit marks an uncompressed block
_COMPRESSOR_PACKAGES = {Compression.LZ4: "lz4", Compression.LZO: "python-lzo"}

type _InodeLocation = tuple[int, int]  # metadata block, offset in it


def _create_os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class _PositionalReader:
    """A file object whose position is not shared with forked workers."""

    def __init__(self, path: str) -> None:
        self._fd, self._position = os.open(path, os.O_RDONLY), 0
        self.status = os.fstat(self._fd)
        weakref.finalize(self, os.close, self._fd)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = offset + (self.status.st_size if whence == os.SEEK_END else 0)

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        data = os.pread(self._fd, size, self._position)
        self._position += len(data)
        return data


class _ZstdCompressor:
    """Uses the standard library in place of the `zstandard` package."""

    def __init__(self) -> None:
        from compression.zstd import ZstdDecompressor

        self._decompressor_class = ZstdDecompressor

    def uncompress(self, data: bytes, size: int, max_size: int) -> bytes:
        decompressor = self._decompressor_class()
        block = decompressor.decompress(data, max_size + 1)
        if len(block) > max_size or not decompressor.eof:
            raise ValueError(f"a zstd block is truncated or exceeds {max_size} bytes")
        return block


class _LazyImage(SquashFsImage):  # type: ignore[misc]
    def __init__(self, path: str, reader: _PositionalReader, offset: int) -> None:
        self._path = path
        super().__init__(reader, offset)

    def _get_compressor(self, compression_id: int) -> Any:
        try:
            if compression_id == Compression.ZSTD:
                return _ZstdCompressor()
            return super()._get_compressor(compression_id)
        except ImportError as error:
            compression = Compression(compression_id)
            package = _COMPRESSOR_PACKAGES.get(compression)
            requirement = f"`pip install {package}`" if package else f"Python's {error.name} module"
            cause = f"unsupported image: {compression.name.lower()} compression needs {requirement}"
            raise ImageError(self._path, cause) from None

    def _read_xattrs_from_disk(self) -> None:
        """Extended attributes are not used."""

    def _dir_scan(self, start_block: int, offset: int) -> _InodeLocation:
        """Makes `root` the location of the root inode."""
        return start_block, offset


class _MemberPath(VirtualPath):
    """`image.sif/usr/lib/libx.so`. It is pickled as a plain string, for display."""

    file_system: SquashFileSystem
    member: str

    def open_file(self) -> tuple[os.stat_result, Callable[[int, int], bytes]]:
        file_system, member = self.file_system, self.member
        return file_system.get_status(member), lambda size, offset: file_system.read_range(
            member, size, offset
        )

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class SquashFileSystem:
    """Corrupt metadata raises `ImageError`, so that it is never mistaken for an absent file."""

    def __init__(self, path: str) -> None:
        self._path = path
        offset, reader = locate_squashfs(path), _PositionalReader(path)
        self._device = -reader.status.st_ino - 1  # distinct from every real device
        with self._convert_errors():
            self._image = _LazyImage(path, reader, offset)
        self._directory_paths: dict[_InodeLocation, str] = {}
        self._directories: Memo[str, dict[str, tuple[_InodeLocation, int]]] = Memo(
            self._read_directory
        )
        self._inodes: Memo[_InodeLocation, Any] = Memo(self._read_inode)
        self._blocks: Memo[_InodeLocation, list[tuple[int, int]]] = Memo(self._list_blocks)
        if not stat.S_ISDIR(self.get_status("/").st_mode):
            raise ImageError(path, "corrupt image: its root is not a directory")

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except ImageError:
            raise
        except Exception as error:  # each compressor has its own exception class
            raise ImageError(self._path, f"corrupt image: {error}") from None

    def _read_inode(self, location: _InodeLocation) -> Any:
        with self._convert_errors():
            return self._image._read_inode(*location)

    def _find_entry(self, path: str) -> tuple[_InodeLocation, int]:
        """The location and the file type of the inode at `path`."""
        if path == "/":
            return self._image.root, stat.S_IFDIR
        if len(path) > _MAX_PATH_LENGTH:
            raise _create_os_error(errno.ENAMETOOLONG)
        parent, name = os.path.split(path)
        if not (entry := self._directories[parent].get(name)):
            raise _create_os_error(errno.ENOENT)
        return entry

    def _read_directory(self, path: str) -> dict[str, tuple[_InodeLocation, int]]:
        location, file_type = self._find_entry(path)
        if file_type != stat.S_IFDIR:
            raise _create_os_error(errno.ENOTDIR)
        with self._convert_errors():
            if self._directory_paths.setdefault(location, path) != path:
                raise ValueError(f"the directory {path} has two parents")
            if self._inodes[location].data > _MAX_DIRECTORY_BYTES:
                raise ValueError(f"{path} exceeds the limit of {_MAX_DIRECTORY_BYTES >> 20} MiB")
            entries = {}
            for entry in self._image._opendir(*location).entries:
                check_entry_name(entry["name"])
                entries[os.fsdecode(entry["name"])] = (
                    (entry["start_block"], entry["offset"]),
                    SQUASHFS_LOOKUP_TYPE[entry["type"]],
                )
            return entries

    def get_virtual_path(self, path: str) -> str:
        member_path = _MemberPath(self._path + path)
        member_path.file_system, member_path.member = self, path
        return member_path

    def list_entries(self, path: str) -> list[TypedEntry]:
        return [TypedEntry(name, entry[1]) for name, entry in self._directories[path].items()]

    def read_link(self, path: str) -> str:
        location, file_type = self._find_entry(path)
        if file_type != stat.S_IFLNK:
            return ""
        with self._convert_errors():
            return os.fsdecode(self._inodes[location].symlink)

    def get_status(self, path: str) -> os.stat_result:
        location = self._find_entry(path)[0]
        inode = self._inodes[location]
        number, size = location[0] << 16 | location[1], inode.data if inode.is_file else 0
        fields = (inode.mode, number, self._device, 1, inode.uid, inode.gid, size)
        return os.stat_result((*fields, *[inode.time] * 3), {"st_mtime_ns": inode.time * 10**9})

    def _list_blocks(self, location: _InodeLocation) -> list[tuple[int, int]]:
        """The offset and the size word of each data block. A size word of 0 is a hole."""
        inode = self._inodes[location]
        if inode.blocks > _MAX_FILE_BLOCKS:
            raise ValueError(f"a file exceeds the limit of {_MAX_FILE_BLOCKS} blocks")
        words = self._image._read_block_list(inode.block_start, inode.block_offset, inode.blocks)
        offsets = accumulate((word & _BLOCK_SIZE_MASK for word in words), initial=inode.start)
        return list(zip(offsets, words, strict=False))

    def _read_block(self, location: _InodeLocation, index: int) -> bytes:
        inode, block_size = self._inodes[location], self._image.sblk.block_size
        if index < inode.blocks:
            (offset, size_word), start = self._blocks[location][index], 0
        else:  # the tail of the file is in a block that it shares with others
            (offset, size_word), start = self._image._read_fragment(inode.fragment), inode.offset
        expected_size = min(block_size, inode.data - index * block_size)
        if not size_word:
            return bytes(expected_size)
        if size_word & _BLOCK_SIZE_MASK > block_size:
            raise ValueError(f"a data block exceeds the block size of {block_size}")
        block: bytes = self._image._read_data_block(offset, size_word)
        if len(block) < start + expected_size:
            raise ValueError(f"the data block at offset {offset} is too short")
        return block[start : start + expected_size]

    def read_range(self, path: str, size: int, offset: int) -> bytes:
        """`size` bytes at `offset`, which must lie within the regular file `path`."""
        location, block_size = self._find_entry(path)[0], self._image.sblk.block_size
        first_index, start = divmod(offset, block_size)
        indexes = range(first_index, -(-(offset + size) // block_size)) if size else ()
        with self._convert_errors():
            data = b"".join([self._read_block(location, index) for index in indexes])
        return data[start : start + size]
