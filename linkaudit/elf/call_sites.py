"""The calls of an imported function in x86-64 code, and the constants in their arguments.

Only the functions that contain such a call are decoded. Their bounds come from the unwinding index.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from struct import unpack_from

from linkaudit.elf import accelerator
from linkaudit.elf.addresses import LOCAL_CODE, AddressSpace
from linkaudit.elf.columns import find_displacements, find_indexes, read_column
from linkaudit.elf.file import ElfFile
from linkaudit.elf.hashes import unpack_words
from linkaudit.elf.image import PF_W, PF_X, PT_GNU_EH_FRAME, Image
from linkaudit.elf.operands import FunctionCode, Operation
from linkaudit.elf.relocations import iter_relocation_tables
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

MAX_CALL_SITES = 64  # for one function name
_MAX_FUNCTION_BYTES = 64 << 10
_MAX_FUNCTION_PARTS = 8
_MAX_STRING_BYTES = 4096
_CHUNK_BYTES = 1 << 20
_NUMPY_CODE_BYTES = 32 << 20  # scanning this much without numpy takes as long as importing it
_JUMP_SLOT = 7
_UNWIND_INDEX_HEADER = b"\x01\x1b\x03\x3b"  # version 1, with a table of 32-bit offsets
_PLT_PREFIX = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\Z")
_DESCRIPTION = "code"


class CallSite(NamedTuple):
    function: FunctionCode
    position: int  # the index of the call, or tail call, in `function.operations`


class CodeReader:
    """Valid while `image` is open. `file` must be for x86-64."""

    def __init__(self, file: ElfFile, image: Image) -> None:
        self._file, self._image = file, image
        self._space = AddressSpace(file, image)

    def find_calls(self, name: str) -> Iterator[CallSite]:
        """The first MAX_CALL_SITES calls of the import `name`, through the PLT or the GOT."""
        for end in islice(self._find_call_ends(name), MAX_CALL_SITES):
            function = self.decode_enclosing_function(end - 1)
            if function and (position := function.positions_by_end.get(end)) is not None:
                yield CallSite(function, position)

    def _find_call_ends(self, name: str) -> Iterator[int]:
        for slot, relocation_type in self._list_got_slots(self._file.symbols.imports[name]):
            for end in self.find_relative_operands(slot):
                opcode = self._space.read(end - 6, 2)
                if opcode in (b"\xff\x15", b"\xff\x25"):
                    yield end
                if opcode == b"\xff\x25" and (
                    prefix := _PLT_PREFIX.search(self._space.read(end - 11, 5))
                ):
                    for call_end in self.find_relative_operands(end - 6 - len(prefix[0])):
                        if self._space.read(call_end - 5, 1) in (b"\xe8", b"\xe9"):
                            yield call_end
                    if relocation_type == _JUMP_SLOT:  # only its PLT entry uses such a slot
                        break

    def _list_got_slots(self, number: int) -> list[tuple[int, int]]:
        """The address and type of each relocation of symbol `number`."""
        slots = []
        for offset, size, width in iter_relocation_tables(self._image, self._file.tags):
            data = self._image.read(offset, size, _DESCRIPTION)
            rows = find_indexes(read_column(data, 3, 2 * width, "<"), {number})
            slots += [unpack_from("<QI", data, 8 * width * row) for row in rows[:MAX_CALL_SITES]]
        return slots[:MAX_CALL_SITES]

    def _iter_code_chunks(self) -> Iterator[tuple[int, bytes]]:
        """Chunks overlap by 3 bytes, so each 32-bit operand is complete in exactly one.

        A segment's last chunk comes second, since linkers put the PLT at one of its ends.
        """
        for load in self._image.loads:
            starts = range(0, load.file_size if load.flags & PF_X else 0, _CHUNK_BYTES)
            if load.flags & PF_X and load.file_size > _NUMPY_CODE_BYTES:
                accelerator.load_numpy()
            for start in (*starts[:1], *starts[1:][-1:], *starts[1:-1]):
                yield load.address + start, self._space.read(load.address + start, _CHUNK_BYTES + 3)

    def find_relative_operands(self, target: int) -> Iterator[int]:
        """The end address of each 32-bit value in code that equals `target` minus that address."""
        for address, code in self._iter_code_chunks():
            for offset in find_displacements(code, target - address - 4):
                yield address + offset + 4

    def is_referenced(self, target: int) -> bool:
        """Whether code has an operand with the address `target`."""
        if self._space.has_absolute_addresses and not target >> 32:
            operand = target.to_bytes(4, "little")
            if any(operand in code for _, code in self._iter_code_chunks()):
                return True
        return any(self.find_relative_operands(target))

    @lazy
    def _function_starts(self) -> list[int]:
        index = self._file.find_segment(PT_GNU_EH_FRAME)
        table = self._space.read(index.address, index.file_size) if index else b""
        if not index or not table.startswith(_UNWIND_INDEX_HEADER):
            return []
        offsets = unpack_words("i", table[12 : len(table) & ~3], "<")[::2]
        return [index.address + offset for offset in offsets]

    def decode_enclosing_function(self, address: int) -> FunctionCode | None:
        starts = self._function_starts
        position = bisect_right(starts, address)
        if not position or not 0 <= address - starts[position - 1] < _MAX_FUNCTION_BYTES:
            return None
        start = starts[position - 1]
        size = starts[position] - start if position < len(starts) else _MAX_FUNCTION_BYTES
        code = self._space.read(start, max(0, min(size, _MAX_FUNCTION_BYTES)))
        return FunctionCode(code, start)

    def list_indirect_transfers(self, address: int) -> list[Operation]:
        """The calls and jumps through a pointer in a function, and in the code that it jumps to."""
        transfers, addresses, visited = [], [address], set[int]()
        for target in addresses:
            index = bisect_right(self._function_starts, target)
            if index in visited or len(visited) >= _MAX_FUNCTION_PARTS:
                continue
            visited.add(index)
            function = self.decode_enclosing_function(target)
            for operation in function.operations if function else ():
                if not (operation.is_call or operation.is_jump):
                    continue
                kind, value = self._space.resolve_operand(operation.instruction) or ("", 0)
                if not operation.instruction.is_branch:
                    if value not in self._file.symbols.imports:  # -fno-plt calls through the GOT
                        transfers.append(operation)
                elif operation.is_jump and kind == LOCAL_CODE:
                    addresses.append(int(value))
        return transfers

    def read_string(self, address: int) -> bytes | None:
        """The string at `address`; None unless that is in a read-only segment."""
        load = self._space.find_segment(address)
        if load is None or load.flags & PF_W:
            return None
        return self._space.read(address, _MAX_STRING_BYTES).partition(b"\0")[0]
