"""What an address in an x86-64 file refers to, in terms that do not depend on the link."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator

from linkaudit.elf.columns import ColumnMap
from linkaudit.elf.file import ElfFile
from linkaudit.elf.hashes import unpack_words
from linkaudit.elf.image import (
    ET_EXEC,
    PF_W,
    PF_X,
    PT_GNU_EH_FRAME,
    PT_TLS,
    Image,
    Segment,
    locate_address,
)
from linkaudit.elf.instructions import Instruction, decode_instructions
from linkaudit.elf.relocations import DT_RELA, DT_RELACOUNT, iter_relocation_tables
from linkaudit.elf.startup import DT_INIT_ARRAY, DT_INIT_ARRAYSZ
from linkaudit.elf.validation import DT_RELR
from linkaudit.memo import Memo, lazy
from linkaudit.records import NamedTuple

# The kinds of referent.
SYMBOL, STRING, CONSTANT = "symbol", "string", "constant"
LOCAL_CODE, LOCAL_DATA = "local code", "local data"  # their values are addresses

_PLT_ENTRY = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
_GOT_LOAD = re.compile(rb"\x8b[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.DOTALL)
_CHUNK_BYTES = 4 << 20
_STRING = re.compile(rb"[\t\n\r\x1b -~]+(?=\0|\Z)")
_MAX_STRING_BYTES = 256
_MAX_CONSTRUCTORS = 256
_RELOCATIONS_PER_BLOCK = 128
_TERMINATORS = (b"\xc3", b"\xf3\xc3", b"\xe9", b"\xeb", b"\x0f\x0b", b"\xcc", b"\xff\x25")
_REGION_LABEL = "code or data"


class Referent(NamedTuple):
    kind: str
    value: str | bytes | int


class AddressSpace:
    """Valid while `image` is open."""

    def __init__(self, file: ElfFile, image: Image) -> None:
        self.file, self._image = file, image
        self.has_absolute_addresses = image.type == ET_EXEC
        self._relative_blocks: Memo[int, array[int]] | None = None  # by first entry index
        self.referents: Memo[tuple[int, bool], Referent] = Memo(
            lambda key: self._resolve_address(*key)
        )

    def find_segment(self, address: int) -> Segment | None:
        for load in self._image.loads:
            if load.address <= address < load.address + load.memory_size:
                return load
        return None

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes; none outside the file's contents."""
        load = self.find_segment(address)
        if load is None or address >= load.address + load.file_size:
            return b""
        return self._image.read_up_to(address, size, _REGION_LABEL)

    def read_tls_image(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes of the initial values of thread-local variables."""
        tls = self.file.find_segment(PT_TLS)
        if tls is None or offset >= tls.file_size:
            return b""
        return self.read(tls.address + offset, min(size, tls.file_size - offset))

    def decode_function(self, address: int, size: int) -> list[Instruction]:
        return list(decode_instructions(self.read(address, size), address))

    def decode_local_function(self, address: int, max_size: int) -> Iterator[Instruction]:
        """A function of unknown size ends at a return or jump that no branch passes."""
        furthest = address
        for instruction in decode_instructions(self.read(address, max_size), address):
            yield instruction
            end, opcode, target, is_branch, _, _ = instruction
            if is_branch and target and opcode != b"\xe8" and target < address + max_size:
                furthest = max(furthest, 0 if opcode == b"\xe9" else target)
            if opcode in _TERMINATORS and end > furthest:
                return

    def resolve_operand(self, instruction: Instruction) -> Referent | None:
        """None if the instruction holds no address."""
        if instruction.target is not None:
            return self.referents[instruction.target, instruction.is_branch]
        if self.has_absolute_addresses:
            for number in (instruction.immediate, instruction.displacement):
                if number > 0xFFFF and self.find_segment(number):
                    return self.referents[number, False]
        return None

    def resolve_pointer(self, address: int) -> Referent | None:
        """What the word at `address` points to after relocation; None if it is not a pointer."""
        if number := self._symbol_relocations.get(address):
            return Referent(SYMBOL, self.file.symbols.get_name(number))
        target = self._read_relative_pointer(address)
        return self.referents[target, False] if target else None

    def list_constructors(self) -> list[int]:
        start, size = self.file.tags.get(DT_INIT_ARRAY, 0), self.file.tags.get(DT_INIT_ARRAYSZ, 0)
        slots = range(start, start + size, 8)[:_MAX_CONSTRUCTORS]
        return list(filter(None, map(self._read_relative_pointer, slots)))

    def find_loads(self, number: int) -> Iterator[int]:
        """The address of each instruction that loads symbol `number`'s entry in the GOT."""
        slots = {
            slot for slot, index in self._symbol_relocations.mapping.items() if index == number
        }
        for load in self._image.loads:
            for start in range(0, load.file_size if load.flags & PF_X else 0, _CHUNK_BYTES):
                address = load.address + start
                for match in _GOT_LOAD.finditer(self.read(address, _CHUNK_BYTES + 6)):
                    offset = int.from_bytes(match[1], "little", signed=True)
                    if address + match.end(1) + offset in slots:
                        yield address + match.start()

    def _resolve_address(self, address: int, is_branch: bool) -> Referent:
        load = self.find_segment(address)
        if load is None:
            return Referent(LOCAL_DATA, address)
        if number := self._exports.get(address):
            return Referent(SYMBOL, self.file.symbols.get_name(number))
        if load.flags & PF_W:
            if number := self._symbol_relocations.get(address):
                return Referent(SYMBOL, self.file.symbols.get_name(number))
            return Referent(LOCAL_DATA, address)
        data = self.read(address, _MAX_STRING_BYTES)
        if is_branch or (load.flags & PF_X and not self._has_constants(load)):
            if entry := _PLT_ENTRY.match(data):
                slot = address + entry.end() + int.from_bytes(entry[1], "little", signed=True)
                if number := self._symbol_relocations.get(slot):
                    return Referent(SYMBOL, self.file.symbols.get_name(number))
            return Referent(LOCAL_CODE, address)
        if text := _STRING.match(data):
            return Referent(STRING, text[0])
        return Referent(CONSTANT, data[:8])

    def _has_constants(self, load: Segment) -> bool:
        index = self.file.find_segment(PT_GNU_EH_FRAME)
        return not index or 0 <= index.address - load.address < load.file_size

    @lazy
    def _exports(self) -> ColumnMap:
        """The symbol index for each address."""
        symbols = self.file.symbols
        return ColumnMap(symbols.get_addresses(), range(symbols.count))

    @lazy
    def _symbol_relocations(self) -> ColumnMap:
        """The symbol index for each relocated address; 0 for a relative relocation."""
        addresses, numbers = array("Q"), array("I")
        for offset, size, width in iter_relocation_tables(self._image, self.file.tags):
            data = self._image.read(offset, size, _REGION_LABEL)
            addresses += unpack_words("Q", data, "<")[::width]
            numbers += unpack_words("I", data, "<")[3 :: 2 * width]
        return ColumnMap(addresses, numbers)

    def _read_relative_pointer(self, address: int) -> int:
        """The addend of the RELATIVE relocation at `address`, or 0. Linkers sort those."""
        tags, image = self.file.tags, self._image
        if self.has_absolute_addresses or DT_RELR in tags:
            value = int.from_bytes(self.read(address, 8), "little")
            return value if value > 0xFFF and self.find_segment(value) else 0
        count = min(tags.get(DT_RELACOUNT, 0), image.source.size // 24)
        if not count or DT_RELA not in tags:
            return 0
        table = locate_address(image.loads, tags[DT_RELA], _REGION_LABEL)[0]

        def read_block(start: int) -> array[int]:
            size = 24 * min(_RELOCATIONS_PER_BLOCK, count - start)
            return unpack_words("Q", image.read(table + 24 * start, size, _REGION_LABEL), "<")

        blocks = self._relative_blocks = self._relative_blocks or Memo(read_block)

        def read_word(index: int, word: int = 0) -> int:
            remainder = index % _RELOCATIONS_PER_BLOCK
            return blocks[index - remainder][3 * remainder + word]

        index = bisect_left(range(count), address, key=read_word)
        return read_word(index, 2) if index < count and read_word(index) == address else 0
