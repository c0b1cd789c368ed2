"""The GPU code in a host file: CUDA fat binaries and HIP offload bundles.

A file has one *bundle* for each translation unit, and a bundle one *image* for each architecture.
Only headers and tiny images are read, so the cost follows the number of images, not their size.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from struct import Struct
from struct import error as StructError  # noqa: N812

from linkaudit.elf.errors import DamagedError, LimitError
from linkaudit.elf.image import Source
from linkaudit.elf.sections import Sections
from linkaudit.records import NamedTuple

CUDA_SECTION, HIP_SECTION = ".nv_fatbin", ".hip_fatbin"
MAX_IMAGES = 200_000

_FATBIN_MAGIC = 0xBA55ED50
_FATBIN_HEADER = Struct("<I2xHQ")  # magic, header size, size of the images
# Kind, header size, payload size, code version (minor, major), architecture, flags.
_FATBIN_IMAGE = Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_MAX_EMPTY_CUBIN_BYTES = 4096
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ARCHITECTURE_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000

_BUNDLE_MAGIC, _COMPRESSED_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_BUNDLE_ENTRY = Struct("<QQQ")  # offset, size, length of the target name
_BUNDLE_ALIGNMENT = 4096
_BUNDLE_HEADER_BYTES = 16 << 10
# By format version: method, total size. Version 1 has no total size.
_COMPRESSED_HEADERS = {2: Struct("<6xHI12x"), 3: Struct("<6xHQ16x")}

type _Reader = Callable[[int, int], bytes]  # up to `size` bytes at an offset in the section


class DeviceImage(NamedTuple):
    architecture: str  # as compilers name it: sm_90a, gfx90a
    ptx_version: tuple[int, ...] = ()  # of the PTX ISA; empty for machine code


type Bundle = frozenset[DeviceImage]


def read_bundles(path: str, section_name: str) -> set[Bundle]:
    """The distinct bundles in CUDA_SECTION or HIP_SECTION. Raises `ElfError`."""
    section = Sections(path).find_section(section_name)
    if section is None:
        return set()
    with Source(path) as source:

        def read_section(offset: int, size: int) -> bytes:
            size = max(min(size, section.size - offset), 0)
            return source.read(section.offset + offset, size, section_name) if size else b""

        return parse_bundles(read_section, section.size, section_name)


def parse_bundles(read: _Reader, size: int, section_name: str) -> set[Bundle]:
    parse = _parse_fat_binaries if section_name == CUDA_SECTION else _parse_offload_bundles
    try:
        return set(filter(None, parse(read, size)))
    except (StructError, OverflowError, zlib.error) as error:
        raise DamagedError(f"{section_name} is truncated or corrupt: {error}") from None


def _parse_fat_binaries(read: _Reader, size: int) -> Iterator[Bundle]:
    offset = image_count = 0
    while offset < size:
        magic, header_size, images_size = _FATBIN_HEADER.unpack(read(offset, _FATBIN_HEADER.size))
        if magic != _FATBIN_MAGIC or header_size < _FATBIN_HEADER.size:
            raise DamagedError(f"{CUDA_SECTION} has no fat binary at offset {offset}")
        offset += header_size
        end, images, cubins = offset + images_size, set(), []
        while offset < end:
            image_count = _count_image(image_count)
            row = _FATBIN_IMAGE.unpack(read(offset, _FATBIN_IMAGE.size))
            kind, header_size, payload_size, minor, major, number, flags = row
            if header_size < _FATBIN_IMAGE.size:
                raise DamagedError(f"{CUDA_SECTION} has a corrupt image at offset {offset}")
            suffix = "a" if flags & _ARCHITECTURE_SPECIFIC else "f" * bool(flags & _FAMILY_SPECIFIC)
            if kind in (_PTX, _CUBIN):
                images.add(DeviceImage(f"sm_{number}{suffix}", (major, minor) * (kind == _PTX)))
            if kind == _CUBIN:
                cubins.append((offset + header_size, payload_size))
            offset += header_size + payload_size
        # nvcc adds a bundle with no kernel to whatever it links, for its default architecture.
        if not cubins or _may_have_kernel(read, *cubins[0]):
            yield frozenset(images)
        image_count = _count_image(image_count)
        offset = _skip_padding(read, end, size)


def _may_have_kernel(read: _Reader, offset: int, size: int) -> bool:
    if size > _MAX_EMPTY_CUBIN_BYTES:
        return True
    cubin = read(offset, size)
    if cubin.startswith(_ZSTD_MAGIC):
        from compression import zstd

        with suppress(zstd.ZstdError):
            cubin = zstd.ZstdDecompressor().decompress(cubin, 16 * _MAX_EMPTY_CUBIN_BYTES)
    # LZ4 keeps the first occurrence of a name as literal text too.
    return b"text." in cubin


def _parse_offload_bundles(read: _Reader, size: int) -> Iterator[Bundle]:
    offset = image_count = 0
    while offset < size:
        header, total_size = read(offset, _BUNDLE_HEADER_BYTES), 0
        if header.startswith(_COMPRESSED_MAGIC):
            header, total_size = _decompress_header(read, offset)
        if not header.startswith(_BUNDLE_MAGIC):
            raise DamagedError(f"{HIP_SECTION} has no offload bundle at offset {offset}")
        position, images, end = len(_BUNDLE_MAGIC) + 8, set(), 1
        for _ in range(int.from_bytes(header[position - 8 : position], "little")):
            image_count = _count_image(image_count)
            start, length, name_length = _BUNDLE_ENTRY.unpack_from(header, position)
            position += _BUNDLE_ENTRY.size + name_length
            target = os.fsdecode(header[position - name_length : position])
            if not target.startswith("host"):  # such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+
                images.add(DeviceImage(target.partition("amdhsa")[2].lstrip("-").partition(":")[0]))
            end = max(end, start + length, position)
        yield frozenset(images)
        image_count = _count_image(image_count)
        offset = _skip_padding(read, offset + (total_size or end), size)


def _decompress_header(read: _Reader, offset: int) -> tuple[bytes, int]:
    """The start of a compressed bundle, and its size in the file."""
    from compression import zstd

    data = read(offset, 256 << 10)  # zstd yields nothing before the end of a 128 KiB block
    layout = _COMPRESSED_HEADERS.get(int.from_bytes(data[4:6], "little"))
    if layout is None:
        raise DamagedError(f"{HIP_SECTION} has an unknown version of compressed bundle")
    method, total_size = layout.unpack_from(data)
    try:
        decompressor = zstd.ZstdDecompressor() if method else zlib.decompressobj()
        return decompressor.decompress(data[layout.size :], _BUNDLE_HEADER_BYTES), total_size
    except zstd.ZstdError as error:
        raise DamagedError(f"{HIP_SECTION} is corrupt: {error}") from None


def _skip_padding(read: _Reader, offset: int, size: int) -> int:
    """The linker aligns each bundle with NUL bytes."""
    data = read(offset, _BUNDLE_ALIGNMENT + 1)
    return offset + len(data) - len(data.lstrip(b"\0")) if data else max(offset, size)


def _count_image(count: int) -> int:
    if count >= MAX_IMAGES:
        raise LimitError(f"its GPU code is over the limit of {MAX_IMAGES} images")
    return count + 1
