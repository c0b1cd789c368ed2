"""Versions and default paths, read from Slurm's libraries and plugins."""

import os
import re

from linkaudit.elf.contents import read_constants
from linkaudit.loader.files import Object
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple
from linkaudit.site.probing import read_symbol_bytes, read_symbol_text
from linkaudit.site.versions import Releases, Version, parse_soname_number

CONFIGLESS = "/run/slurm/conf/slurm.conf"
SPANK = "spank"
PLUGINS_CHECKED_FROM = (15, 8)
SPANK_CHECKED_FROM = (21, 8)

_VERSION_PATTERN = (
    rb"\.(?:(?<=\D([1-9]\d)\.)(0[2358]|11)|(?<=\D(2)\.)([0-6]))\.(\d\d?)(?:-[\w.]+)?\0"
)


class SlurmLibrary:
    """libslurm, libslurmfull or libslurm_pmi."""

    def __init__(self, library: Object, releases: Releases) -> None:
        self._library = library
        self._release = releases.get_release(parse_soname_number(library.label))

    @lazy
    def _constants(self) -> bytes:
        return read_constants(self._library.file)

    @lazy
    def version(self) -> Version:
        """Exact if the file states it, and otherwise the release that its soname denotes."""
        for match in re.finditer(_VERSION_PATTERN, self._constants):
            version = tuple(int(part) for part in match.groups() if part)
            if version[:2] == self._release or (not self._release and version[0] > 2):
                return version
        return self._release

    @lazy
    def default_conf(self) -> str:
        paths = self._find_paths_with_suffix(b"/slurm.conf")
        return next((path for path in paths if not path.endswith(CONFIGLESS)), "")

    @lazy
    def default_plugin_directory(self) -> str:
        paths = self._find_paths_with_suffix(b"/slurm") + self._find_paths_with_suffix(
            b"/slurm-wlm"
        )
        return next((path for path in paths if "/lib" in path), "")

    def _find_paths_with_suffix(self, suffix: bytes) -> list[str]:
        data = self._constants
        ends = [match.end() - 1 for match in re.finditer(re.escape(suffix) + b"\0", data)]
        texts = [data[data.rfind(b"\0", 0, end) + 1 : end] for end in ends]
        return [os.fsdecode(text) for text in texts if text[:1] == b"/" and text != suffix]


class Plugin(NamedTuple):
    type: str  # "auth/munge", or "spank"
    version: Version  # empty if it was built before plugins held Slurm's version


def read_plugin(elf_object: Object) -> Plugin | None:
    kind, raw = (
        read_symbol_text(elf_object.file, "plugin_type"),
        read_symbol_bytes(elf_object.file, "plugin_version"),
    )
    if kind != SPANK and not (re.fullmatch(r"\w+/[\w./-]+", kind) and len(raw) == 4):
        return None
    number = int.from_bytes(raw[:4], "little" if elf_object.file.machine.order == "<" else "big")
    version = (number >> 16, number >> 8 & 255, number & 255)
    return Plugin(kind, version if PLUGINS_CHECKED_FROM <= version < (100,) else ())


def is_plugin_rejected(slurm: Version, plugin: Plugin) -> bool:
    """Whether a Slurm of this version rejects a plugin."""
    if plugin.type == SPANK:
        return slurm >= SPANK_CHECKED_FROM and plugin.version[:2] != slurm[:2]
    part_count = min(len(slurm), 3)
    return slurm >= PLUGINS_CHECKED_FROM and plugin.version[:part_count] != slurm[:part_count]
