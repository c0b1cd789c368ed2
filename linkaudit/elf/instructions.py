"""Splitting x86-64 code into instructions and their numeric operands.

This is a length decoder, not a disassembler: it knows where an instruction's displacement and
immediate are, and nothing about what the instruction does.
"""

from collections.abc import Callable, Iterator
from struct import Struct

from linkaudit.records import NamedTuple

# One character for each opcode. Upper case: a ModRM byte follows.
#   . M  no immediate      b B  8 bits      z Z  32 bits, or 16 after 0x66      w  16 bits
#   v    as z, or 64 bits after REX.W       a  a 64-bit address                 e  24 bits
#   j J  an 8- or 32-bit branch offset (no ModRM)       T  test, not, neg, mul or div
#   p    a prefix          x  an escape to another map
_ONE_BYTE_MAP = (
    "MMMMbz..MMMMbz.x" "MMMMbz..MMMMbz.." "MMMMbzp.MMMMbzp." "MMMMbzp.MMMMbzp."
    "pppppppppppppppp" "................" "..xMppppzZbB...." "jjjjjjjjjjjjjjjj"
    "BZBBMMMMMMMMMMMM" "................" "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..b.." "MMMM....MMMMMMMM" "jjjjbbbbJJ.j...." "p.pp..TT......MM"
)  # fmt: skip
_TWO_BYTE_MAP = (
    "MMMM.........M.B" "MMMMMMMMMMMMMMMM" "MMMM....MMMMMMMM" "................"
    "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "BBBBMMM.MM..MMMM"
    "JJJJJJJJJJJJJJJJ" "MMMMMMMMMMMMMMMM" "...MBM.....MBMMM" "MMMMMMMMMMBMMMMM"
    "MMBMBBBM........" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM"
)  # fmt: skip
_IMMEDIATE_SIZES = {"b": 1, "B": 1, "j": 1, "w": 2, "e": 3, "z": 4, "Z": 4, "v": 4, "J": 4, "a": 8}
_IMMEDIATE_SIZES |= dict.fromkeys(".MT", 0)
_MODRM_FORMS, _BRANCH_FORMS = frozenset("MBZT"), frozenset("jJ")
_SIGNED_UNPACKERS: dict[int, Callable[[bytes, int], tuple[int, ...]]] = {  # by size
    1: Struct("<b").unpack_from,
    2: Struct("<h").unpack_from,
    3: lambda code, start: (int.from_bytes(code[start : start + 3], "little", signed=True),),
    4: Struct("<i").unpack_from,
    8: Struct("<q").unpack_from,
}
_VEX_SIZES = {0xC5: 2, 0xC4: 3, 0x62: 4}
_STACK_REGISTERS = (4, 5)  # the stack pointer and the frame pointer


class Instruction(NamedTuple):
    end: int  # the address of the next instruction
    opcode: bytes  # with prefixes, ModRM and SIB
    target: int | None  # the address that a branch or a RIP-relative operand refers to
    is_branch: bool
    displacement: int  # 0 if RIP-relative, or relative to the stack or frame pointer
    immediate: int


def decode_instructions(code: bytes, address: int) -> Iterator[Instruction]:
    """Stops at an instruction that runs past the end of `code`."""
    offset, new, length, unpackers = 0, tuple.__new__, len(code), _SIGNED_UNPACKERS
    try:
        while offset < length:
            start = offset
            while (form := _ONE_BYTE_MAP[code[offset]]) == "p":
                offset += 1
            prefix_end = offset
            if form == "x":
                form, offset = _decode_escape(code, offset)
            offset += 1
            size = _IMMEDIATE_SIZES[form]
            displacement_size, is_relative, is_stack = 0, False, False
            if form in _MODRM_FORMS:
                modrm = code[offset]
                if form == "T" and not modrm & 0x30:
                    size = 4 if code[offset - 1] & 1 else 1
                offset += 1
                if modrm < 0xC0:  # a memory operand
                    is_relative, base = modrm & 0xC7 == 5, modrm & 7
                    if base == 4:
                        base = code[offset] & 7
                        offset += 1
                    displacement_size = (4 if base == 5 else 0, 1, 4)[modrm >> 6]
                    is_stack = base in _STACK_REGISTERS
            if size == 4 and prefix_end > start and form != "J":
                if code[prefix_end - 1] & 0xF8 == 0x48:
                    size = 8 if form == "v" else 4
                elif 0x66 in code[start:prefix_end]:
                    size = 2
            opcode, opcode_end = code[start:offset], offset
            offset += displacement_size + size
            if offset > length:
                return
            end, immediate = (
                address + offset,
                unpackers[size](code, offset - size)[0] if size else 0,
            )
            if is_relative:
                target = end + unpackers[4](code, opcode_end)[0]
                yield new(Instruction, (end, opcode, target, False, 0, immediate))
            elif displacement_size and not is_stack:
                displacement = unpackers[displacement_size](code, opcode_end)[0]
                yield new(Instruction, (end, opcode, None, False, displacement, immediate))
            elif form in _BRANCH_FORMS:
                yield new(Instruction, (end, opcode, end + immediate, True, 0, 0))
            else:
                yield new(Instruction, (end, opcode, None, False, 0, immediate))
    except IndexError:
        return


def _decode_escape(code: bytes, offset: int) -> tuple[str, int]:
    """The form and offset of the opcode after an 0x0f, VEX or EVEX escape."""
    if size := _VEX_SIZES.get(code[offset]):
        opcode_map = 1 if size == 2 else code[offset + 1] & 7
        offset += size
    else:
        opcode_map = {0x38: 2, 0x3A: 3}.get(code[offset + 1], 1)
        offset += 1 if opcode_map == 1 else 2
    if opcode_map != 1:
        return "B" if opcode_map == 3 else "M", offset
    form = _TWO_BYTE_MAP[code[offset]]
    return "M" if size and form in ".J" and code[offset] != 0x77 else form, offset
