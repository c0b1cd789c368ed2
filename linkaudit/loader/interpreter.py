"""The configuration compiled into a program's own loader.

EESSI, Nix and Gentoo Prefix programs name a loader with its own default directories and cache.
Those are plain strings in its file, so nothing has to be run.
"""

import os
import re
from itertools import islice

from linkaudit.elf.contents import read_chunks
from linkaudit.loader.files import Object
from linkaudit.records import NamedTuple

# Paths in a row, all but the last ending in a slash. It cannot fail midway, so it is linear.
_PATHS = rb"/[\w.+@/-]*+(?:(?<=/)\0/[\w.+@/-]*+)*+\0?"
_MAX_CHUNKS = 8


class Interpreter(NamedTuple):
    release: tuple[int, int]  # glibc's
    directories: tuple[str, ...]
    cache: str | None
    preload_file: str | None
    lib: str  # the value of $LIB
    has_levels: bool  # whether it knows glibc-hwcaps, which RHEL 8 added to its 2.28
    # Whether it aborts on a library that was expected to have versions and has no table of them.
    needs_version_table: bool
    # Whether it checks segments against p_align as well as the page size, as up to 2.34.
    checks_segment_alignment: bool


def is_glibc(loader: Object) -> bool:
    return "GLIBC_PRIVATE" in loader.file.defined_versions and not loader.file.needed


def read_interpreter(loader: Object) -> Interpreter:
    data = b"".join(islice(read_chunks(loader.file), _MAX_CHUNKS))  # debug data is not among them
    sequences = [sequence[: sequence.rfind(b"/\0") + 2] for sequence in re.findall(_PATHS, data)]
    directory_lists = [sequence for sequence in sequences if b"/lib" in sequence]
    directories = tuple(
        os.fsdecode(name).rstrip("/")
        for name in max(directory_lists, key=len, default=b"").split(b"\0")[:-1]
    )
    return Interpreter(
        _parse_release(data, loader.real_path),
        directories,
        _find_path_by_suffix(data, b"/ld.so.cache\0"),
        _find_path_by_suffix(data, b".so.preload\0"),  # Nix's is ld-nix.so.preload
        _infer_lib_token(data, directories[0] if directories else "/lib"),
        b"glibc-hwcaps" in data,
        b"version->filename == NULL" in data,  # the assertion, which 2.39 has and 2.41 has not
        b"address/offset not properly aligned" in data,
    )


def _parse_release(data: bytes, path: str) -> tuple[int, int]:
    """Loaders embed their release from 2.33 on. Before that it is in the file name."""
    version_text = data.partition(b"release version ")[2][:8].decode("ascii", "replace")
    major, _, rest = (version_text or path.rpartition("/ld-")[2]).partition(".")
    minor = rest[:2]
    return (int(major), int(minor)) if major.isdecimal() and minor.isdecimal() else (2, 32)


def _find_path_by_suffix(data: bytes, suffix: bytes) -> str | None:
    end = data.find(suffix)
    if end < 0:
        return None
    start = data.find(b"/", data.rfind(b"\0", 0, end) + 1)
    return os.fsdecode(data[start : end + len(suffix) - 1])


def _infer_lib_token(data: bytes, directory: str) -> str:
    """The longest tail of the first default directory that is also a string of its own."""
    parts = directory.strip("/").split("/")
    suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
    return next(
        (suffix for suffix in suffixes if b"\0%s\0" % os.fsencode(suffix) in data), suffixes[-1]
    )
