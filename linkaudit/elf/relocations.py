"""The symbols that a file's relocations reference, and the kind of each reference."""

from array import array
from collections.abc import Collection, Iterator

from linkaudit.elf.columns import find_indexes, find_maximum, read_column
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.image import MAX_TABLE_BYTES, Image, locate_address
from linkaudit.memo import lazy

DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_REL, DT_RELSZ, DT_PLTREL, DT_JMPREL = 2, 7, 8, 17, 18, 20, 23
DT_RELAENT, DT_RELENT, DT_RELACOUNT, DT_RELCOUNT = 9, 19, 0x6FFFFFF9, 0x6FFFFFFA

# Relocation kinds. The loader's choice of definition depends on the kind.
ADDRESS, CALL, COPY = 1, 2, 4

_DESCRIPTION = "a relocation table"
_ENTRIES_PER_READ = 1 << 16
_MAX_TYPE = 2047  # above every processor's


def iter_relocation_tables(image: Image, tags: dict[int, int]) -> Iterator[tuple[int, int, int]]:
    """The file offset, size and words per entry of each table, less leading RELATIVE entries."""
    word_size = image.machine.bits // 8
    for start, length, width, relative in (
        (DT_RELA, DT_RELASZ, 3, tags.get(DT_RELACOUNT, 0)),
        (DT_REL, DT_RELSZ, 2, tags.get(DT_RELCOUNT, 0)),
        (DT_JMPREL, DT_PLTRELSZ, 3 if tags.get(DT_PLTREL) == DT_RELA else 2, 0),
    ):
        if start in tags and (size := tags.get(length)):
            offset, available = locate_address(image.loads, tags[start], _DESCRIPTION, size)
            if size > available or size % (width * word_size):
                raise DamagedError(f"corrupt: {_DESCRIPTION} has an impossible size")
            skip = min(size, relative * width * word_size)
            if size - skip > MAX_TABLE_BYTES:
                raise DamagedError(
                    f"{_DESCRIPTION} is over the limit of {MAX_TABLE_BYTES >> 20} MiB"
                )
            yield offset + skip, size - skip, width


def check_relocations(image: Image, tags: dict[int, int]) -> None:
    """Raise if a table lies outside the file. Reads nothing."""
    for start, entry_size_tag, width in ((DT_RELA, DT_RELAENT, 3), (DT_REL, DT_RELENT, 2)):
        if tags.get(start) and tags.get(entry_size_tag) != width * image.machine.bits // 8:
            raise DamagedError(f"corrupt: {_DESCRIPTION} has entries of an impossible size")
    for _ in iter_relocation_tables(image, tags):
        pass


class References:
    """The symbols that a file's relocations name, as two columns that are searched at C speed."""

    def __init__(self, image: Image, tags: dict[int, int]) -> None:
        machine = self._machine = image.machine
        self.numbers, self._types = array("I"), array("I")
        self._kinds_by_symbol: dict[int, int] = {}
        for offset, size, width in iter_relocation_tables(image, tags):
            step = _ENTRIES_PER_READ * width * machine.bits // 8
            for position in range(0, size, step):
                data = image.read(offset + position, min(step, size - position), _DESCRIPTION)
                self._add_entries(data, width)

    def _add_entries(self, data: bytes, width: int) -> None:
        order = self._machine.order
        if self._machine.bits == 64:
            number, kind = (3, 2) if order == "<" else (2, 3)
            self.numbers += read_column(data, number, 2 * width, order)
            self._types += read_column(data, kind, 2 * width, order)
        else:
            info_column = read_column(data, 1, width, order)
            self.numbers.extend([info >> 8 for info in info_column])
            self._types.extend([info & 255 for info in info_column])

    def verify_entries(self, symbol_count: int) -> None:
        if find_maximum(self.numbers) >= max(symbol_count, 1):
            raise DamagedError("corrupt: a relocation names a symbol outside the symbol table")
        if find_maximum(self._types) > _MAX_TYPE:
            raise DamagedError("corrupt: a relocation is of no known type")

    def get_kinds_by_symbol(self, numbers: Collection[int]) -> dict[int, int]:
        """The referenced symbols among `numbers`, each with its ADDRESS, CALL and COPY bits."""
        kinds_by_symbol, machine = self._kinds_by_symbol, self._machine
        if uncached := set(numbers).difference(kinds_by_symbol):
            kinds_by_symbol.update(dict.fromkeys(uncached, 0))
            kinds_by_type = dict.fromkeys(machine.plt_relocations, CALL)
            kinds_by_type |= {machine.copy_relocation: COPY, 0: 0}
            indexes = find_indexes(self.numbers, uncached)
            for number, kind in {
                (self.numbers[position], self._types[position]) for position in indexes
            }:
                kinds_by_symbol[number] |= kinds_by_type.get(kind, ADDRESS)
        return {
            number: kinds_by_symbol[number]
            for number in numbers
            if number and kinds_by_symbol[number]
        }

    @lazy
    def all(self) -> dict[int, int]:
        return self.get_kinds_by_symbol(set(self.numbers))

    def get_kinds(self, number: int) -> int:
        return (
            self._kinds_by_symbol[number]
            if number in self._kinds_by_symbol
            else self.all.get(number, 0)
        )

    def list_copied_symbols(self) -> list[int]:
        indexes = find_indexes(self._types, {self._machine.copy_relocation})
        return sorted(set(map(self.numbers.__getitem__, indexes)) - {0})
