"""An open ELF file, read by address as the loader would see it.

Only the program headers are used, so a file without sections works. Every read is checked
against the file's size first. Nothing is memory-mapped: a mapped file that shrinks kills the
process, where a short read is an ordinary error.
"""

import os
import stat
from collections.abc import Callable
from struct import Struct, unpack_from

from linkaudit.elf.errors import (
    DamagedError,
    ExecutableScriptError,
    NotElfError,
    NotLoadableError,
    UnreadableError,
    UnsupportedError,
)
from linkaudit.elf.identify import describe_contents, describe_special
from linkaudit.elf.machines import DEVICE_CODE, MACHINES
from linkaudit.records import NamedTuple

MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS = 1, 2, 3, 4, 7
PT_GNU_EH_FRAME, PT_GNU_STACK, PT_GNU_RELRO, PT_GNU_PROPERTY = range(0x6474E550, 0x6474E554)
PF_X, PF_W = 1, 2

MAX_TABLE_BYTES = 512 << 20
MAX_SEGMENTS = 1024
MIN_PAGE_SIZE = 4096
_HEAD_BYTES = 8192
_READ_AHEAD_BYTES, _SMALL_FILE_BYTES = 32 << 10, 96 << 10
_OTHER_TYPES = {1: "an object file", 4: "a core dump"}

_HEADER = {
    (b, o): Struct(o + f) for b, f in ((32, "8xIII2xHHHH"), (64, "12xQQI2xHHHH")) for o in "<>"
}
_SEGMENT = {(b, o): Struct(o + f) for b, f in ((32, "III4xIIII"), (64, "IIQQ8xQQQ")) for o in "<>"}


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class VirtualPath(str):
    """The path of a file that the kernel cannot open, such as one inside a SquashFS image."""

    def open_file(self) -> tuple[os.stat_result, Callable[[int, int], bytes]]:
        """The status, and a function like `os.pread` of size and offset. Both raise OSError."""
        raise NotImplementedError


class Source:
    """A regular file opened for reading. Use it in a `with` block."""

    _fd = -1  # for a `VirtualPath`

    def __init__(self, path: str) -> None:
        try:
            if isinstance(path, VirtualPath):
                self.status, self._read_virtual = path.open_file()
            else:
                # O_NONBLOCK: opening a FIFO must not wait for a writer.
                self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
                self.status = os.fstat(self._fd)
        except OSError as error:
            raise UnreadableError(f"cannot open: {error.strerror}") from None
        if not stat.S_ISREG(self.status.st_mode):
            self.__exit__()
            raise NotElfError(f"not ELF: {describe_special(self.status.st_mode)}")
        self.path = path
        self.size = self.status.st_size
        self.identity = (self.status.st_dev, self.status.st_ino, self.size, self.status.st_mtime_ns)

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *_: object) -> None:
        if self._fd >= 0:
            os.close(self._fd)

    def read(self, offset: int, size: int, description: str) -> bytes:
        if offset + size > self.size:
            raise DamagedError(
                f"truncated or corrupt: {description} ends past the file's {self.size} bytes"
            )
        if size > MAX_TABLE_BYTES:
            raise DamagedError(f"{description} is over the limit of {MAX_TABLE_BYTES >> 20} MiB")
        try:
            fd = self._fd
            data = os.pread(fd, size, offset) if fd >= 0 else self._read_virtual(size, offset)
        except OSError as error:
            raise UnreadableError(f"cannot read: {error.strerror}") from None
        if len(data) < size:
            raise DamagedError("truncated while being read")
        return data


class Image:
    """The ELF header and segments of an open file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        head = self._head = source.read(0, min(source.size, _HEAD_BYTES), "the header")
        if not head.startswith(MAGIC):
            message = f"not ELF: {describe_contents(head)}"
            if head.startswith(b"#!") and source.status.st_mode & 0o111:
                raise ExecutableScriptError(message, head.partition(b"\n")[0])
            raise NotElfError(message)
        if len(head) < 64:
            raise DamagedError(f"truncated: {len(head)} bytes is less than an ELF header")
        if head[4] not in (1, 2) or head[5] not in (1, 2) or head[6] != 1:
            raise DamagedError("corrupt: the ELF class, byte order or version is invalid")
        bits, order = 32 * head[4], "<>"[head[5] - 1]
        self.type, machine_id = unpack_from(order + "HH", head, 16)
        if machine_id in DEVICE_CODE:
            raise NotLoadableError("GPU or other device code, not a program or library")
        if self.type in _OTHER_TYPES:
            raise NotLoadableError(f"{_OTHER_TYPES[self.type]}, not a program or library")
        if self.type not in (ET_EXEC, ET_DYN):
            raise DamagedError(f"corrupt: unknown ELF type {self.type}")
        machine = MACHINES.get((machine_id, bits, order))
        if machine is None:
            raise UnsupportedError(
                f"built for a processor with no model ({bits}-bit, e_machine {machine_id})"
            )
        self.machine = machine
        (
            table_offset,
            self._section_table_offset,
            _,
            entry_size,
            segment_count,
            section_entry_size,
            self._section_count,
        ) = _HEADER[bits, order].unpack_from(head, 20)
        layout = _SEGMENT[bits, order]
        if entry_size != layout.size or not 0 < segment_count <= MAX_SEGMENTS:
            raise DamagedError("corrupt: the program header table has an impossible size")
        rows = layout.iter_unpack(
            self.read(table_offset, entry_size * segment_count, "the program header table")
        )
        if bits == 32:
            rows = (
                (t, flags, offset, address, fs, ms, a)
                for t, offset, address, fs, ms, flags, a in rows
            )
        new = tuple.__new__  # skips NamedTuple's Python-level constructor
        self.segments: list[Segment] = [new(Segment, row) for row in rows]
        self.loads = [segment for segment in self.segments if segment.type == PT_LOAD]
        # The loader never reads the section table, so it does not notice this truncation.
        self.is_truncated: bool = (
            self._section_table_offset + section_entry_size * self._section_count > source.size
        )

    def read_ahead(self) -> None:
        """Read all of a small file, or the start of a larger one, in place of many small tables."""
        size = self.source.size if self.source.size <= _SMALL_FILE_BYTES else _READ_AHEAD_BYTES
        if size > (start := len(self._head)):
            self._head += self.source.read(start, size - start, "the header")

    def copy_headers(self, source: Source) -> Image:
        """This image over `source`, which is the same file. It holds none of the file's bytes."""
        image = object.__new__(Image)
        image.source, image._head = source, b""
        image.type, image.machine, image.is_truncated = self.type, self.machine, self.is_truncated
        image.segments, image.loads = self.segments, self.loads
        image._section_table_offset = self._section_table_offset
        image._section_count = self._section_count
        return image

    def read(self, offset: int, size: int, description: str) -> bytes:
        if offset + size <= len(self._head):
            return self._head[offset : offset + size]
        return self.source.read(offset, size, description)

    def read_table(self, address: int, size: int, description: str) -> bytes:
        """Exactly `size` bytes at an address."""
        offset, available = locate_address(self.loads, address, description, size)
        if size > available:
            raise DamagedError(f"corrupt: {description} runs past the end of its segment")
        return self.read(offset, size, description)

    def read_up_to(self, address: int, size: int, description: str) -> bytes:
        """Up to `size` bytes at an address, for a table whose length is not recorded."""
        offset, available = locate_address(self.loads, address, description, size)
        # The last page of a segment may extend past the end of the file.
        return self.read(
            offset, min(size, available, max(self.source.size - offset, 0)), description
        )

    def has_only_debug_data(self) -> bool:
        """Separate debug files keep the segments of the original, but its code becomes NOBITS."""
        is_64_bit = self.machine.bits == 64
        layout = Struct(self.machine.order + ("4xIQ48x" if is_64_bit else "4xII28x"))
        size = layout.size * self._section_count
        if self._section_table_offset + size > self.source.size:
            return False
        sections = layout.iter_unpack(
            self.read(self._section_table_offset, size, "the section table")
        )
        mapped = {kind for kind, flags in sections if flags & 2}
        progbits, dynamic, nobits = 1, 6, 8
        return nobits in mapped and not mapped & {progbits, dynamic}


def locate_address(
    loads: list[Segment], address: int, description: str, min_size: int = 0
) -> tuple[int, int]:
    """The file offset of `address` and the readable size, extended if below `min_size`."""
    for load in reversed(loads):  # a later mapping covers an earlier one
        _, _, offset, start, size, _, _ = load
        if start <= address < start + size:
            end = start + size
            if address + min_size > end:
                end = _get_mapped_end(load)
                for other in loads:
                    # patchelf lets a table extend into a segment that continues this one.
                    if other.address <= end and other.address - other.offset == start - offset:
                        end = max(end, _get_mapped_end(other))
            return offset + address - start, end - address
    for load in reversed(loads):
        if load.address <= address < (end := _get_mapped_end(load)):
            return load.offset + address - load.address, end - address
    raise DamagedError(f"corrupt: {description} lies outside every segment")


def _get_mapped_end(load: Segment) -> int:
    """Whole pages are mapped, and patchelf leaves tables in the last one, unless it is zeroed."""
    end = load.address + load.file_size
    return end + -end % MIN_PAGE_SIZE if 0 < load.file_size == load.memory_size else end
