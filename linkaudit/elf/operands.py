"""Data flow in one x86-64 function: where an argument comes from, and whether a result is read.

Only the instructions that compilers use to pass constants and floating-point results are modelled.
Any other instruction that may write a value makes it unknown.
"""

from collections.abc import Iterator

from linkaudit.elf.instructions import Instruction, decode_instructions
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

ARGUMENT_REGISTERS = (7, 6, 2, 1, 8, 9)  # rdi, rsi, rdx, rcx, r8, r9

_R9 = 9
_CALLEE_SAVED = (3, 5, 12, 13, 14, 15)
_LEGACY_PREFIXES = b"\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"
_ESCAPE = 0x0F00  # added to an opcode of the two-byte map
_OTHER_MAP = 0xFFFF
_MAX_TRACE_STEPS = 4096
_MAX_SETCC_DISTANCE = 3  # instructions
_MAX_RESULT_DISTANCE = 32  # instructions
_ADD, _OR, _AND, _COMPARE = 0, 1, 4, 7  # the ModRM extensions of opcodes 0x81 and 0x83
_SHIFT_LEFT = 4  # of opcode 0xc1
_ACCUMULATOR_FORMS = {0x05: _ADD, 0x0D: _OR, 0x25: _AND}
_WRITES_OPERAND = frozenset(
    [*range(0x01, 0x38, 8), 0x81, 0x83, 0x89, 0xC1, 0xC7, 0xD1, 0xD3, *range(0xF90, 0xFA0)]
)
_WRITES_REGISTER = frozenset(
    [*range(0x03, 0x38, 8), 0x63, 0x69, 0x6B, 0x8B, 0x8D, 0xFAF, 0xFB6, 0xFB7, 0xFBE, 0xFBF]
)
# SSE and AVX, by what they do to the register in ModRM.reg.
_VECTOR_STORES = frozenset([0xF11, 0xF13, 0xF17, 0xF29, 0xF2E, 0xF2F, 0xF7F, 0xFD6])
_VECTOR_LOADS = frozenset([0xF10, 0xF12, 0xF28, 0xF5A, 0xF6F, 0xF70, 0xF7E])
_VECTOR_ARITHMETIC = frozenset(
    [0xF14, 0xF15, 0xF54, 0xF57, 0xF58, 0xF59, 0xF5C, 0xF5E, 0xFC6, 0xFEF]
)
_VECTOR_FROM_INTEGER = frozenset([0xF2A, 0xF6E])

# A register number, or the addressing bytes of a memory operand.
type Location = int | bytes


class Operation(NamedTuple):
    instruction: Instruction
    opcode: int
    register: int  # ModRM.reg, or the register in the opcode; -1 if there is none
    operand: Location  # ModRM.rm; -1 if there is none
    vex_source: int  # VEX.vvvv; -1 without a VEX prefix

    @property
    def is_call(self) -> bool:
        return self.opcode == 0xE8 or (self.opcode == 0xFF and self.register & 7 == 2)

    @property
    def is_jump(self) -> bool:
        return self.opcode in (0xE9, 0xEB) or (self.opcode == 0xFF and self.register & 7 == 4)


class ArgumentValues(NamedTuple):
    constants: set[int]  # each value, or part of a value that is combined with `or`, `add` or `and`
    is_complete: bool  # False if it is computed on some path


def _parse_operation(instruction: Instruction, encoding: bytes) -> Operation:
    head = instruction.opcode.lstrip(_LEGACY_PREFIXES)
    rex, vex_source, opcode_map = 0, -1, 0
    if head[0] & 0xF0 == 0x40 and len(head) > 1:
        rex, head = head[0], head[1:]
    if head[0] == 0xC5 and len(head) > 2:
        rex, vex_source, opcode_map, head = ~head[1] >> 5 & 4, ~head[1] >> 3 & 15, _ESCAPE, head[2:]
    elif head[0] == 0xC4 and len(head) > 3:
        rex, vex_source = ~head[1] >> 5 & 7, ~head[2] >> 3 & 15
        opcode_map, head = _ESCAPE if head[1] & 31 == 1 else _OTHER_MAP, head[3:]
    elif head[0] == 0x0F and len(head) > 1:
        is_three_byte = head[1] in (0x38, 0x3A) and len(head) > 2
        opcode_map, head = (_OTHER_MAP, head[2:]) if is_three_byte else (_ESCAPE, head[1:])
    opcode = opcode_map | head[0]
    if len(head) == 1:
        return Operation(instruction, opcode, opcode & 7 | (rex & 1) << 3, -1, vex_source)
    modrm, operand = head[1], head[1] & 7 | (rex & 1) << 3
    register = modrm >> 3 & 7 | (rex & 4) << 1
    if modrm >> 6 == 3:
        return Operation(instruction, opcode, register, operand, vex_source)
    start = len(instruction.opcode)
    displacement = encoding[start : start + (0, 1, 4)[modrm >> 6]]
    address = bytes([rex & 3, modrm & 0xC7]) + head[2:] + displacement
    return Operation(instruction, opcode, register, address, vex_source)


class FunctionCode:
    def __init__(self, code: bytes, address: int) -> None:
        self.operations: list[Operation] = []
        start = 0
        for instruction in decode_instructions(code, address):
            end = instruction.end - address
            self.operations.append(_parse_operation(instruction, code[start:end]))
            start = end
        self.positions_by_end = {
            operation.instruction.end: position
            for position, operation in enumerate(self.operations)
        }

    @lazy
    def _branch_sources(self) -> dict[int, list[int]]:
        sources: dict[int, list[int]] = {}
        for position, operation in enumerate(self.operations):
            if operation.instruction.is_branch and not operation.is_call:
                previous = self.positions_by_end.get(operation.instruction.target or 0)
                if previous is not None:
                    sources.setdefault(previous + 1, []).append(position)
        return sources

    def _iter_predecessors(self, position: int) -> Iterator[int]:
        previous = self.operations[position - 1]
        if position and not previous.is_jump and previous.opcode != 0xC3:
            yield position - 1
        yield from self._branch_sources.get(position, ())

    def trace_argument(self, position: int, argument_index: int) -> ArgumentValues:
        """The constants that reach an integer or pointer argument of the call at `position`."""
        constants, is_complete = set[int](), True
        pending: list[tuple[int, Location]] = [(position, ARGUMENT_REGISTERS[argument_index])]
        visited = set(pending)
        while pending and len(visited) < _MAX_TRACE_STEPS:
            position, location = pending.pop()
            is_complete &= position > 0
            for previous in self._iter_predecessors(position):
                sources = _trace_operation(self.operations[previous], location, constants)
                if sources is None:
                    is_complete = False
                    constants.update(self._get_scaled_boolean(previous))
                states = {(previous, source) for source in sources or ()} - visited
                visited |= states
                pending += states
        return ArgumentValues(constants, is_complete and not pending)

    def _get_scaled_boolean(self, position: int) -> tuple[int, ...]:
        """The constants of a conditional flag that is compiled to `setcc`, then `lea` or `shl`."""
        instruction, opcode, register, operand, _ = self.operations[position]
        preceding = self.operations[max(0, position - _MAX_SETCC_DISTANCE) : position]
        if not any(operation.opcode & ~15 == 0xF90 for operation in preceding):
            return ()
        if opcode == 0x8D and isinstance(operand, bytes) and _has_only_index(operand):
            return instruction.displacement, 1 << (operand[2] >> 6)
        if opcode == 0xC1 and register & 7 == _SHIFT_LEFT:
            return (1 << (instruction.immediate & 31),)
        return ()

    def is_argument_set(self, position: int, argument_index: int) -> bool:
        """Whether the argument's register is written between the previous call and `position`."""
        register = ARGUMENT_REGISTERS[argument_index]
        for operation in reversed(self.operations[:position]):
            if operation.is_call or operation.is_jump:
                break
            if _get_destination(operation) == register:
                return True
        return False

    def reads_sixth_argument(self) -> bool:
        """Whether the first use of r9, before any call or jump, copies it or loads through it."""
        for operation in self.operations:
            _, opcode, register, operand, _ = operation
            if operation.is_call or operation.is_jump or opcode == 0xC3:
                break
            is_base = isinstance(operand, bytes) and operand[0] & 1 and operand[1] & 7 == 1
            if opcode in (0x63, 0x8B) and (is_base or operand == _R9):
                return True
            if _R9 in (register, operand):
                return opcode == 0x89 and operand != _R9
        return False

    def is_float_result_read(self, position: int) -> bool | None:
        """Whether xmm0 is read after the call at `position`; None if that is not determined."""
        if not self.operations[position].is_call:
            return None
        for operation in self.operations[position + 1 : position + _MAX_RESULT_DISTANCE]:
            instruction, opcode, register, operand, vex_source = operation
            if instruction.is_branch or operation.is_call or operation.is_jump or opcode == 0xC3:
                break
            is_movd_store = opcode == 0xF7E and 0xF3 not in instruction.opcode[:1]
            if opcode in _VECTOR_STORES or (is_movd_store and vex_source < 0):
                if register == 0:
                    return True
            elif opcode in _VECTOR_LOADS or opcode in _VECTOR_ARITHMETIC:
                source = vex_source if vex_source >= 0 else register
                is_zeroing = opcode in (0xF57, 0xFEF) and source == operand
                reads_source = opcode in _VECTOR_ARITHMETIC and source == 0
                if not is_zeroing and (operand == 0 or reads_source):
                    return None if is_movd_store else True
                if register == 0:
                    return None if is_movd_store else False
            elif opcode in _VECTOR_FROM_INTEGER and register == 0:
                return False
            elif opcode == _OTHER_MAP:
                break
        return None


def _get_destination(operation: Operation) -> Location:
    """The general register or memory operand that `operation` writes; -1 if none is modelled."""
    opcode = operation.opcode
    if opcode in (0x81, 0x83) and operation.register & 7 == _COMPARE:
        return -1
    if opcode in _WRITES_OPERAND or (opcode == 0xF7 and operation.register & 7 in (2, 3)):
        return operation.operand
    if opcode in _WRITES_REGISTER or opcode & ~7 in (0x58, 0xB8) or opcode & ~15 == 0xF40:
        return operation.register
    return 0 if opcode in _ACCUMULATOR_FORMS else -1


def _has_only_index(address: bytes) -> bool:
    """Whether a memory operand is a scaled index and a displacement, with no base register."""
    return len(address) == 3 and address[1] == 4 and address[2] & 7 == 5


def _trace_operation(
    operation: Operation, location: Location, constants: set[int]
) -> tuple[Location, ...] | None:
    """The locations from which `location` gets its value; None if unknown. Adds to `constants`."""
    instruction, opcode, register, operand, _ = operation
    if operation.is_call:
        return (location,) if isinstance(location, bytes) or location in _CALLEE_SAVED else None
    if _get_destination(operation) != location:
        return (location,)
    other = register if opcode in _WRITES_OPERAND else operand
    if opcode == 0xC7 or opcode & ~7 == 0xB8:
        constants.add(instruction.immediate)
        return ()
    if opcode in (0x31, 0x33) and register == operand:
        constants.add(0)
        return ()
    if instruction.target is not None:  # a global variable, or the address of a constant
        if opcode != 0x8D:
            return None
        constants.add(instruction.target)
        return ()
    if opcode in (0x89, 0x8B):
        return (other,)
    if opcode in (0x09, 0x0B) or opcode & ~15 == 0xF40:  # or, cmov
        return location, other
    extension = register & 7 if opcode in (0x81, 0x83) else _ACCUMULATOR_FORMS.get(opcode)
    if extension in (_ADD, _OR, _AND):
        if instruction.immediate >= 0:
            constants.add(instruction.immediate)
        return None if extension == _AND else (location,)
    return None
