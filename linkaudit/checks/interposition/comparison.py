"""Comparing two files' definitions of one name, by their code or data.

Two links of one object file have the same instructions, and operands that resolve to the same
symbols, strings and constants. Two compilations of one source have other instructions, but still
refer to the same symbols and strings. Unrelated functions have neither in common.

Only x86-64 code is decoded. On other processors, functions are compared byte for byte.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from linkaudit.checks.interposition.evidence import MAX_STUB_BYTES
from linkaudit.elf.addresses import (
    CONSTANT,
    LOCAL_CODE,
    LOCAL_DATA,
    STRING,
    SYMBOL,
    AddressSpace,
    Referent,
)
from linkaudit.elf.code import is_equal_except_offsets
from linkaudit.elf.contents import MAX_SYMBOL_BYTES
from linkaudit.elf.file import ElfFile
from linkaudit.elf.image import PF_W, PT_GNU_RELRO
from linkaudit.elf.instructions import Instruction
from linkaudit.elf.symbols import FUNC, OBJECT, TLS, Symbol

EQUAL = "equal"  # the same constant, or the same code with every operand resolved
RELINKED = "relinked"  # the same instructions or initial value; private state or code is involved
RECOMPILED = "recompiled"  # other instructions that refer to the same strings and symbols
UNKNOWN = "unknown"  # too little to compare
DIFFERENT = "different"  # they refer to other strings and symbols
CONFLICTING = "conflicting"  # a changed operand or value, or a stub in place of real code

_MAX_DECODED_BYTES = 1024  # of one function, to compare instructions
_MAX_FOLLOWED_BYTES = 4096  # of one function and its callees, to collect references
_MAX_POINTERS = 64  # of one variable
_MIN_STRING_LENGTH = 4
_DISTINCTIVE_STRING_LENGTH = 12
_STUB_RATIO = 8
_MIN_DISTINCTIVE_CODE_BYTES = 96  # shorter functions have the same instructions by chance
_MIN_DISTINCTIVE_DATA_BYTES = 16
_MIN_NONZERO_BYTES = 3
_BRANCH_FORMS = ({b"\xff\x15", b"\x67\xe8"}, {b"\xff\x25", b"\xe9"}, {b"\xff\x25", b"\x67\xe9"})
# The operand sizes of movzx and movsx. What follows so short a constant depends on the linker.
_NARROW_LOADS = {b"\x0f\xb6": 1, b"\x0f\xbe": 1, b"\x0f\xb7": 2, b"\x0f\xbf": 2}
_TLS_LOOKUP = Referent(SYMBOL, "__tls_get_addr")
_STACK_ADJUSTMENTS = (b"\x48\x83\xec", b"\x48\x83\xc4", b"\x48\x81\xec", b"\x48\x81\xc4")
# Whether a function calls these depends on compiler options, not on its source.
_COMPILER_CALLS = ("__stack_chk", "_Unwind_", "__tls_get", "__assert", "mem", "str", "_ZSt", "_ZNS")

References = frozenset[Referent]
_Function = tuple[int, int]  # an address and a size; a size of 0 is unknown
# A function's own references, its callees in the same file, and how many bytes were decoded.
_Scan = tuple[set[Referent], list[_Function], int]
# A file is compared with several others, and is opened again for each.
_scans_by_file: WeakKeyDictionary[ElfFile, dict[_Function, _Scan]] = WeakKeyDictionary()


class Definitions:
    """The code and data of one open file."""

    def __init__(self, space: AddressSpace) -> None:
        self.space, self.file = space, space.file
        self._scans = _scans_by_file.setdefault(self.file, {})

    def read_symbol(self, symbol: Symbol) -> bytes:
        size = min(symbol.size, MAX_SYMBOL_BYTES)
        address = symbol.value
        if symbol.type == TLS:
            return self.space.read_tls_image(address, size).ljust(size, b"\0")
        return self.space.read(address, size).ljust(size, b"\0")

    def is_constant(self, symbol: Symbol) -> bool:
        load, relro = self.space.find_segment(symbol.value), self.file.find_segment(PT_GNU_RELRO)
        if symbol.type != OBJECT or load is None:
            return False
        return not load.flags & PF_W or bool(
            relro and 0 <= symbol.value - relro.address < relro.memory_size
        )

    def is_distinctive(self, symbol: Symbol) -> bool:
        """Whether an unrelated definition is unlikely to have the same contents."""
        if symbol.is_function:
            return symbol.size >= _MIN_DISTINCTIVE_CODE_BYTES
        if symbol.size < _MIN_DISTINCTIVE_DATA_BYTES:
            return False
        return len(self.read_symbol(symbol).replace(b"\0", b"")) >= _MIN_NONZERO_BYTES

    def is_terminated_array(self, variable: Symbol) -> bool:
        """Whether it is pointers followed by a null one, at which its users stop reading."""
        if variable.type != OBJECT or variable.size % 8 or variable.size > 8 * _MAX_POINTERS:
            return False
        *entries, last = range(variable.value, variable.value + variable.size, 8)
        resolve = self.space.resolve_pointer
        return all(map(resolve, entries)) and not (resolve(last) or any(self.space.read(last, 8)))

    def collect_references(
        self, address: int, size: int, max_bytes: int = _MAX_FOLLOWED_BYTES
    ) -> References:
        """Strings and symbols, through callees in the same file, which may have been inlined."""
        references: set[Referent] = set()
        queue, seen = [(address, size)], {address}
        for function in queue:
            if function not in self._scans:
                self._scans[function] = self._scan_function(*function)
            own_references, callees, scanned_size = self._scans[function]
            references |= own_references
            for callee in callees:
                if callee[0] not in seen:
                    seen.add(callee[0])
                    queue.append(callee)
            if (max_bytes := max_bytes - max(scanned_size, 1)) <= 0:
                break
        return frozenset(references)

    def is_self_contained(self, function: Symbol) -> bool:
        size = min(function.size, _MAX_DECODED_BYTES)
        return all(
            0 <= instruction.target - function.value < function.size
            if instruction.target
            else not self.space.resolve_operand(instruction)
            for instruction in self.space.decode_function(function.value, size)
        )

    def list_constructor_symbols(self) -> list[set[str]]:
        """For each of the file's constructors, the variables and imports that it refers to."""
        if self.file.machine.name != "x86-64":
            return []
        references = (
            self.collect_references(address, 0, _MAX_DECODED_BYTES)
            for address in self.space.list_constructors()
        )
        return [{value for _, value in items if isinstance(value, str)} for items in references]

    def find_users(self, variable: Symbol) -> set[str]:
        """The exported functions that load a variable's address; "" for any other code."""
        symbols = self.file.symbols
        addresses = symbols.index_by_address()
        starts, users = sorted(addresses), set()
        for address in self.space.find_loads(variable.number):
            function = symbols[addresses[starts[bisect_right(starts, address) - 1]]]
            users.add(function.name if address < function.value + function.size else "")
        return users

    def _scan_function(self, address: int, size: int) -> _Scan:
        instructions = (
            self.space.decode_function(address, min(size, _MAX_FOLLOWED_BYTES))
            if size
            else list(self.space.decode_local_function(address, _MAX_DECODED_BYTES))
        )
        end = instructions[-1].end if instructions else address
        if not self.space.has_absolute_addresses:
            instructions = [item for item in instructions if item.target is not None]
        own_addresses = range(address, max(address + size, end))
        referents = dict.fromkeys(
            self.space.resolve_operand(instruction)
            for instruction in instructions
            if (instruction.target or 0) not in own_addresses
        )
        references: set[Referent] = set()
        callees: list[_Function] = []
        for referent in filter(None, referents):
            kind, value = referent
            if kind == LOCAL_CODE and isinstance(value, int):
                callees.append((value, 0))
            elif isinstance(value, str):
                symbol = self.file.symbols.find_definition(value)
                if symbol and symbol.type == FUNC:
                    callees.append((symbol.value, symbol.size))
                elif not value.startswith(_COMPILER_CALLS):
                    references.add(Referent(SYMBOL, _normalize_name(value)))
            elif kind == STRING and isinstance(value, bytes) and len(value) >= _MIN_STRING_LENGTH:
                references.add(_normalize_string(referent))
        return references, callees, end - address


class Comparison:
    """Two open files."""

    def __init__(self, interposer: Definitions, shadowed: Definitions) -> None:
        self.interposer, self.shadowed = interposer, shadowed
        self._is_decodable = interposer.file.machine.name == "x86-64"

    def has_same_instructions(self, actual: Symbol, expected: Symbol) -> bool:
        """A quick test that decodes nothing, and ignores what the operands refer to."""
        if not 0 < actual.size == expected.size:
            return False
        first, second = self.interposer.read_symbol(actual), self.shadowed.read_symbol(expected)
        max_offset = max(self.interposer.file.size, self.shadowed.file.size)
        return first == second or is_equal_except_offsets(first, second, max_offset)

    def compare_definitions(self, actual: Symbol, expected: Symbol) -> str:
        if not (actual.size and expected.size):
            return UNKNOWN
        if actual.is_data and expected.is_data:
            return self._compare_variables(actual, expected)
        if not self._is_decodable:
            return RELINKED if self.has_same_instructions(actual, expected) else UNKNOWN
        if actual.type != FUNC or expected.type != FUNC:
            return UNKNOWN
        result = (
            self._compare_instructions(actual, expected) if actual.size == expected.size else None
        )
        return result or self._compare_references(actual, expected)

    def is_stub(self, actual: Symbol, expected: Symbol) -> bool:
        """Whether `got` refers to nothing outside itself, while `meant` does."""
        return (
            self._is_decodable
            and actual.size < min(expected.size, MAX_STUB_BYTES)
            and self.interposer.is_self_contained(actual)
            and not self.shadowed.is_self_contained(expected)
        )

    def _compare_variables(self, actual: Symbol, expected: Symbol) -> str:
        if actual.size != expected.size:
            return CONFLICTING
        first, second = (
            bytearray(self.interposer.read_symbol(actual)),
            bytearray(self.shadowed.read_symbol(expected)),
        )
        load = self.interposer.space.find_segment(actual.value)
        is_constant = self.interposer.is_constant(actual) and self.shadowed.is_constant(expected)
        result = EQUAL if is_constant else RELINKED
        if actual.type == TLS or not (load and load.flags & PF_W):
            return result if first == second else CONFLICTING
        if not self._is_decodable:
            return RELINKED if first == second else UNKNOWN
        offsets, has_pointers = range(0, len(first) - 7, 8), False
        for offset in offsets[:_MAX_POINTERS]:
            left = self.interposer.space.resolve_pointer(actual.value + offset)
            right = self.shadowed.space.resolve_pointer(expected.value + offset)
            if left and right:
                first[offset : offset + 8] = second[offset : offset + 8]
                match, has_pointers = _compare_referents(left, right), True
                if match == CONFLICTING:
                    return match
                result = result if match == EQUAL else RELINKED
            elif left or right:
                return CONFLICTING
        compared_size = _MAX_POINTERS * 8
        if first[:compared_size] != second[:compared_size]:
            return CONFLICTING
        if first == second:
            return result
        return RELINKED if has_pointers else CONFLICTING  # the rest of a table has pointers too

    def _compare_instructions(self, actual: Symbol, expected: Symbol) -> str | None:
        """None if the two are not one sequence of opcodes."""
        size = min(actual.size, _MAX_DECODED_BYTES)
        first = _drop_nops(self.interposer.space.decode_function(actual.value, size))
        second = _drop_nops(self.shadowed.space.decode_function(expected.value, size))
        if not first or len(first) != len(second):
            return None
        pairs = list(zip(first, second, strict=True))
        changed = [(left, right) for left, right in pairs if left.opcode != right.opcode]
        if not all(_is_relaxation(left, right) for left, right in changed):
            return None
        start, results = actual.value, set()
        for left, right in pairs:
            result = self._compare_operands(left, right, actual, expected)
            if result == CONFLICTING and not self._is_tls_offset(left, right, start, first):
                return CONFLICTING
            results.add(RELINKED if result == CONFLICTING else result)
            start = left.end
        if changed:
            return EQUAL if results == {EQUAL} and size == actual.size else RELINKED
        if not self.has_same_instructions(actual, expected):  # a stack offset, or past `size`
            return None if results == {EQUAL} or size < actual.size else RELINKED
        return RELINKED if RELINKED in results or size < actual.size else EQUAL

    def _is_tls_offset(
        self, left: Instruction, right: Instruction, start: int, function: list[Instruction]
    ) -> bool:
        """The linker assigns 32-bit offsets into the block that __tls_get_addr returns."""
        if (
            left.target
            or left.immediate != right.immediate
            or left.end - start - len(left.opcode) < 4
        ):
            return False
        return _TLS_LOOKUP in map(self.interposer.space.resolve_operand, function)

    def _compare_operands(
        self, left: Instruction, right: Instruction, actual: Symbol, expected: Symbol
    ) -> str:
        if left.target and right.target:
            offsets = {left.target - actual.value, right.target - expected.value}
            if all(0 <= offset < actual.size for offset in offsets):
                return EQUAL if len(offsets) == 1 else CONFLICTING
        first = self.interposer.space.resolve_operand(left)
        second = self.shadowed.space.resolve_operand(right)
        if first and second:
            if left.target and left.immediate != right.immediate:
                return CONFLICTING
            if (
                not left.is_branch
                and b"\x8d" not in left.opcode
                and first.kind in (STRING, CONSTANT)
            ):
                return self._compare_loaded_constants(left, right)
            return _compare_referents(first, second)
        if left.opcode in _STACK_ADJUSTMENTS:
            return EQUAL
        is_equal = (left.displacement, left.immediate) == (right.displacement, right.immediate)
        return EQUAL if is_equal else CONFLICTING

    def _compare_loaded_constants(self, left: Instruction, right: Instruction) -> str:
        """The operand's width is 1 or 2 for `_NARROW_LOADS`, and the prefix 0xf2 marks a double."""
        if not (left.target and right.target):
            return RELINKED
        size = _NARROW_LOADS.get(left.opcode[-3:-1], 8)
        first, second = (
            self.interposer.space.read(left.target, size),
            self.shadowed.space.read(right.target, size),
        )
        if first == second:
            return EQUAL
        return CONFLICTING if first[:4] != second[:4] or left.opcode[0] == 0xF2 else RELINKED

    def _compare_references(self, actual: Symbol, expected: Symbol) -> str:
        first = self.interposer.collect_references(actual.value, actual.size)
        second = self.shadowed.collect_references(expected.value, expected.size)
        common = first & second
        fewer, more = sorted((len(first), len(second)))
        if common and 3 * len(common) >= 2 * fewer and 3 * len(common) >= more:
            weight = sum(map(_weigh_reference, common))
            if has_similar_size(actual, expected):
                weight = max(weight, len(common))
            return RECOMPILED if weight >= 3 else UNKNOWN
        if not common and actual.size * _STUB_RATIO < expected.size:
            return CONFLICTING
        if more <= 2 and has_similar_size(actual, expected):  # inlining changes that many
            return UNKNOWN
        return DIFFERENT if more else UNKNOWN


@contextmanager
def open_definitions(file: ElfFile) -> Iterator[Definitions]:
    with file.reopen_image() as image:
        yield Definitions(AddressSpace(file, image))


@contextmanager
def open_comparison(interposer: ElfFile, shadowed: ElfFile) -> Iterator[Comparison]:
    with open_definitions(interposer) as first, open_definitions(shadowed) as second:
        yield Comparison(first, second)


def has_similar_size(actual: Symbol, expected: Symbol) -> bool:
    """Whether two functions are long, and their sizes differ by at most a quarter."""
    smaller, larger = sorted((actual.size, expected.size))
    return smaller >= _MIN_DISTINCTIVE_CODE_BYTES and 4 * smaller >= 3 * larger


def _drop_nops(instructions: list[Instruction]) -> list[Instruction]:
    """A linker pads a jump that it has shortened."""
    return [instruction for instruction in instructions if instruction.opcode != b"\x90"]


def _is_relaxation(left: Instruction, right: Instruction) -> bool:
    """Whether a linker made one access through the GOT direct: `mov` to `lea`, or a branch."""
    if not (left.target and right.target):
        return False
    direct, indirect = sorted((left.opcode, right.opcode), key=lambda code: b"\x8d" not in code)
    return direct.replace(b"\x8d", b"\x8b", 1) == indirect or {direct, indirect} in _BRANCH_FORMS


def _compare_referents(first: Referent, second: Referent) -> str:
    if {first.kind, second.kind} & {LOCAL_CODE, LOCAL_DATA} or first.kind != second.kind:
        return RELINKED
    if first.kind == CONSTANT:  # a table of unknown size, which may hold offsets
        return RELINKED
    if first == second:
        return EQUAL
    if first.kind == SYMBOL:  # aliases at one address, such as a constructor's two forms
        is_alias = str(first.value).startswith("_Z") and len(str(first.value)) == len(
            str(second.value)
        )
        return RELINKED if is_alias else CONFLICTING
    return RELINKED if _normalize_string(first) == _normalize_string(second) else CONFLICTING


def _normalize_string(referent: Referent) -> Referent:
    """`__FILE__` depends on the build directory."""
    text = referent.value
    if isinstance(text, bytes) and text.endswith((b".c", b".cc", b".cpp", b".cxx", b".h", b".hpp")):
        return Referent(STRING, text.rpartition(b"/")[2])
    return referent


def _normalize_name(name: str) -> str:
    """`printf` for `__printf_chk`, `strtol` for `__isoc23_strtol`, `open` for `open64`."""
    if name.startswith("__isoc"):
        name = name[9:]
    elif name.endswith("_chk"):
        name = name[2:-4]
    return name.removesuffix("64")


def _weigh_reference(referent: Referent) -> int:
    """Unrelated functions may both call `malloc`, or print "%d"; long names and messages differ."""
    size = len(referent.value) if isinstance(referent.value, str | bytes) else 0
    if size < _DISTINCTIVE_STRING_LENGTH:
        return referent.kind == STRING
    return 3 if referent.kind == STRING else 1
