"""A file's required CPU level and its last constructor.

Both are read for every file, so each reads only a few words.
"""

from bisect import bisect_left
from struct import unpack

from linkaudit.elf.errors import DamagedError
from linkaudit.elf.image import PT_GNU_PROPERTY, Image
from linkaudit.elf.relocations import DT_RELA, DT_RELACOUNT

DT_INIT_ARRAY, DT_INIT_ARRAYSZ = 25, 27

_X86_ISA_NEEDED = b"\x02\x80\x00\xc0\x04\0\0\0"  # the property's type and length
_NOTE_BYTES, _CODE_BYTES = 256, 64
_DESCRIPTION = "a constructor"


def read_cpu_level(image: Image) -> int:
    """The x86-64 level, 1 to 4, that the file's notes demand; 0 if they do not say."""
    for segment in image.segments:
        if segment.type == PT_GNU_PROPERTY and image.machine.name == "x86-64":
            try:
                notes = image.read(segment.offset, min(segment.file_size, _NOTE_BYTES), "a note")
            except DamagedError:
                return 0
            levels = notes.partition(_X86_ISA_NEEDED)[2]
            return (levels[0] & 15).bit_length() if levels else 0
    return 0


def read_last_constructor(image: Image, tags: dict[int, int]) -> bytes:
    """The first instructions of a 64-bit file's last constructor, unless it has only the usual one.

    A compiler's own start-up objects come last on the link line, so their constructor is last.
    """
    size = tags.get(DT_INIT_ARRAYSZ, 0)
    if size < 16 or DT_INIT_ARRAY not in tags or image.machine.bits != 64:
        return b""
    slot = tags[DT_INIT_ARRAY] + size - 8
    try:
        (address,) = unpack(image.machine.order + "Q", image.read_table(slot, 8, _DESCRIPTION))
        address = address or _read_relocated_pointer(image, tags, slot)
        return image.read_up_to(address, _CODE_BYTES, _DESCRIPTION) if address else b""
    except DamagedError:
        return b""


def _read_relocated_pointer(image: Image, tags: dict[int, int], slot: int) -> int:
    """Some linkers leave a pointer's value only in its RELATIVE relocation. Those are sorted."""

    def read_entry(number: int) -> tuple[int, ...]:
        return unpack(
            image.machine.order + "Q8xQ", image.read_table(table + 24 * number, 24, _DESCRIPTION)
        )

    table = tags.get(DT_RELA, 0)
    count = min(tags.get(DT_RELACOUNT, 0), image.source.size // 24)
    number = bisect_left(range(count), slot, key=lambda index: read_entry(index)[0])
    relocated_address, addend = read_entry(number) if number < count else (0, 0)
    return addend if relocated_address == slot else 0
