"""Thread-local storage that code reaches at a fixed offset from the thread pointer."""

from linkaudit.elf.file import DF_STATIC_TLS, ElfFile
from linkaudit.elf.hashes import unpack_words
from linkaudit.elf.image import PT_TLS
from linkaudit.elf.relocations import iter_relocation_tables
from linkaudit.elf.symbols import Symbol

# The TPOFF and TPREL relocations of the initial-exec model.
_INITIAL_EXEC_TYPES = {
    "x86-64": {18, 23},
    "i386": {14, 37},
    "aarch64": {1030},
    "ppc64le": {69, 70, 71, 72, 73},
    "s390x": {56},
    "riscv64": {11},
}
_FLAGGED_BY_EVERY_LINKER = ("x86-64", "i386")


def get_block_size(file: ElfFile) -> int:
    segment = file.find_segment(PT_TLS)
    if segment is None:
        return 0
    return segment.memory_size + -segment.memory_size % (segment.alignment or 1)


def get_alignment(file: ElfFile) -> int:
    segment = file.find_segment(PT_TLS)
    return segment.alignment if segment and segment.memory_size else 0


def list_initial_exec_references(file: ElfFile) -> list[Symbol]:
    """The variables accessed at a fixed offset. Symbol 0 represents the file's private ones."""
    machine = file.machine
    if machine.name in _FLAGGED_BY_EVERY_LINKER and not file.flags & DF_STATIC_TLS:
        return []
    type_code, shift = ("Q", 32) if machine.bits == 64 else ("I", 8)
    infos: set[int] = set()
    with file.reopen_image() as image:
        for offset, size, width in iter_relocation_tables(image, file.tags):
            data = image.read(offset, size, "a relocation table")
            infos.update(unpack_words(type_code, data, machine.order)[1::width])
    types, mask = _INITIAL_EXEC_TYPES[machine.name], (1 << shift) - 1
    return [file.symbols[info >> shift] for info in sorted(infos) if info & mask in types]
