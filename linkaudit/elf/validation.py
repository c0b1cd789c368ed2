"""Validation that the loader or the kernel applies to a file whose tables are readable."""

from linkaudit.elf.errors import DamagedError, UnsupportedError
from linkaudit.elf.image import MIN_PAGE_SIZE, PT_GNU_RELRO, PT_LOAD, Image, Segment

DT_RELR = 36
_SYSV, _GNU = 0, 3
_GNU_ABI_VERSIONS = 4
# DT_INIT and DT_FINI, then the arrays of such functions with the tags of their sizes.
_INIT_FINI_SIZE_TAGS = {12: -1, 13: -1, 25: 27, 26: 28}


def check_segments(image: Image) -> None:
    if not image.loads:
        raise DamagedError("corrupt: no loadable segment")
    size = image.source.size
    end = max(load.offset + load.file_size for load in image.loads)
    if end > size:
        raise DamagedError(f"truncated: its segments need {end} bytes, the file has {size}")
    for _, _, offset, address, file_size, memory_size, _ in image.loads:
        if file_size and (address - offset) % MIN_PAGE_SIZE:
            raise DamagedError("corrupt: a segment's address and offset are not page-aligned")
        if file_size > memory_size:
            raise DamagedError("corrupt: a segment is larger in the file than in memory")


def find_misalignment(segments: list[Segment], page_size: int, *, checks_p_align: bool) -> str:
    """Why the loader cannot map a library's segments, even an empty one; "" if it can."""
    for kind, _, offset, address, _, _, alignment in segments:
        if kind != PT_LOAD:
            continue
        if (address - offset) % page_size:
            return f"a segment's address and offset are not aligned to pages of {page_size} bytes"
        if checks_p_align and alignment % page_size:
            return f"a segment is aligned to {alignment} bytes, and pages have {page_size}"
        if checks_p_align and (address - offset) & (alignment - 1):
            return (
                f"a segment's address and offset are not aligned to its p_align of {alignment}, "
                "which glibc up to 2.34 requires"
            )
    return ""


def check_library_header(image: Image) -> None:
    """For libraries only: the kernel does not check these fields in a program."""
    head = image.read(0, 24, "the header")
    if head[7] not in (_SYSV, _GNU):
        raise UnsupportedError(f"built for another operating system (ELF OS ABI {head[7]})")
    current = b"\1\0\0\0" if image.machine.order == "<" else b"\0\0\0\1"
    if head[8] >= (_GNU_ABI_VERSIONS if head[7] else 1) or any(head[9:16]) or head[20:] != current:
        raise DamagedError("corrupt: the ELF header's version or padding is invalid")


def check_packed_relocations(needed: list[str], versions: dict[str, set[str]]) -> None:
    """For a file with DT_RELR. Early lld and mold omit the version that glibc requires."""
    has_relr_version = any("GLIBC_ABI_DT_RELR" in names for names in versions.values())
    if versions and not has_relr_version and any(name.startswith("libc.so.") for name in needed):
        raise DamagedError(
            "glibc refuses DT_RELR without GLIBC_ABI_DT_RELR; relink it without packed relocations"
        )


def check_addresses(image: Image, tags: dict[int, int], *, is_program: bool) -> None:
    """Every address that start-up calls or write-protects must be mapped."""
    spans = [
        (tags[tag], tags.get(size, 1)) for tag, size in _INIT_FINI_SIZE_TAGS.items() if tag in tags
    ]
    spans += [(s.address, min(s.memory_size, 1)) for s in image.segments if s.type == PT_GNU_RELRO]
    if is_program:
        entry = image.read(24, image.machine.bits // 8, "the header")
        spans.append((int.from_bytes(entry, "little" if image.machine.order == "<" else "big"), 1))
    for address, size in spans:
        for _, _, _, start, _, memory_size, _ in image.loads:
            if not size or start <= address <= start + memory_size - size:
                break
        else:
            raise DamagedError("corrupt: a start-up address lies outside every segment")
