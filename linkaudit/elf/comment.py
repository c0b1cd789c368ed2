"""The `.comment` section, which identifies each compiler that contributed to a file."""

import os
import re

from linkaudit.elf.errors import DamagedError
from linkaudit.elf.file import ElfFile
from linkaudit.elf.sections import Sections
from linkaudit.records import NamedTuple

MAX_COMMENT_BYTES = 1 << 16


class Compiler(NamedTuple):
    release: tuple[int, int]
    text: str  # as it describes itself: "(Debian 12.2.0-14) 12.2.0"


def find_newest_gcc(file: ElfFile) -> Compiler | None:
    """The newest GCC listed: the C library's start-up files may add an older one."""
    try:
        sections = Sections(file.host_path)
        section = sections.find_section(".comment")
        data = (
            sections.read_raw(section._replace(size=min(section.size, MAX_COMMENT_BYTES)))
            if section
            else b""
        )
    except DamagedError:  # the loader never reads sections, so the file still loads
        return None
    text = os.fsdecode(data)
    entries = re.findall(r"GCC: (\([^\0]{0,200}?\) (\d{1,3})\.(\d{1,3})[^\0]{0,200})", text)
    return max(
        (Compiler((int(major), int(minor)), description) for description, major, minor in entries),
        default=None,
    )
