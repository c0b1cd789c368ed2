"""Finding an object's debug data: in the file itself, or in a separate one where gdb would look.

A separate file must carry the object's build id, or else match the checksum in the link. Debug
data left over from another build would give wrong lines and false mismatches.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from struct import pack

from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.elf.sections import Sections
from linkaudit.loader.files import Object
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple

MAX_CHECKSUMMED_BYTES = 1 << 30
_CHUNK_BYTES = 4 << 20


class DebugFile(NamedTuple):
    sections: Sections
    shared: Sections | None  # where dwz has moved what several files have in common


class Locator:
    def __init__(self, root: Root, directories: Iterable[str]) -> None:
        """A relative one of `directories` is resolved against each object's directory."""
        self._root, self._directories = root, list(directories)
        self.debug_files: Memo[Object, DebugFile | None] = Memo(self._find_debug_file)

    def _find_debug_file(self, loaded_object: Object) -> DebugFile | None:
        with suppress(ElfError):
            own = Sections(loaded_object.file.host_path)
            debug_directories = [
                join_path(os.path.dirname(loaded_object.real_path), directory)
                for directory in self._directories
            ]
            if own.find_section(".debug_info"):
                return DebugFile(
                    own,
                    self._find_supplementary_file(loaded_object.real_path, own, debug_directories),
                )
            build_id = own.read_build_id()
            name, link_data = own.read_link(".gnu_debuglink")
            paths = _list_build_id_paths(debug_directories, build_id) + _list_debuglink_paths(
                debug_directories, loaded_object.real_path, name
            )
            for real, sections in self._open_existing_files(paths):
                if sections.find_section(".debug_info") and _is_matching_debug_file(
                    sections, build_id, link_data[-4:]
                ):
                    return DebugFile(
                        sections, self._find_supplementary_file(real, sections, debug_directories)
                    )
        return None

    def _find_supplementary_file(
        self, real: str, sections: Sections, debug_directories: list[str]
    ) -> Sections | None:
        name, build_id = sections.read_link(".gnu_debugaltlink")
        paths = (
            [
                join_path(os.path.dirname(real), name),
                *_list_build_id_paths(debug_directories, build_id),
            ]
            if name
            else []
        )
        return next(
            (s for _, s in self._open_existing_files(paths) if s.read_build_id() == build_id), None
        )

    def _open_existing_files(self, paths: list[str]) -> Iterator[tuple[str, Sections]]:
        for real in filter(None, map(self._root.get_real_path, paths)):
            with suppress(ElfError):
                yield real, Sections(self._root.get_host_path(real))


def _list_build_id_paths(debug_directories: list[str], build_id: bytes) -> list[str]:
    digits = build_id.hex()
    return [
        f"{directory}/.build-id/{digits[:2]}/{digits[2:]}.debug"
        for directory in debug_directories
        if digits
    ]


def _list_debuglink_paths(debug_directories: list[str], real: str, name: str) -> list[str]:
    parent = os.path.dirname(real)
    # Packages made before /lib became a link to /usr/lib file their debug data under /lib.
    mirrors = [
        directory + form
        for directory in debug_directories
        for form in (parent, parent.removeprefix("/usr"))
    ]
    return [f"{directory}/{name}" for directory in (parent, f"{parent}/.debug", *mirrors) if name]


def _is_matching_debug_file(sections: Sections, build_id: bytes, checksum: bytes) -> bool:
    if build_id and (candidate_id := sections.read_build_id()):
        return candidate_id == build_id
    import zlib

    with Source(sections.path) as source:
        if source.size > MAX_CHECKSUMMED_BYTES:
            return False
        total = 0
        for offset in range(0, source.size, _CHUNK_BYTES):
            chunk = source.read(offset, min(_CHUNK_BYTES, source.size - offset), "the file")
            total = zlib.crc32(chunk, total)
    return pack(sections.byte_order + "I", total) == checksum
