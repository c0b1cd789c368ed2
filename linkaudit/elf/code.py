"""Comparing x86 machine code from two links.

Calls, jumps and RIP-relative operands hold 32-bit offsets that differ from one link to the next.
Nothing is disassembled: each test marks all of a function's bytes at once, in one large integer.
"""

from functools import cache

_CALL_JUMP_OR_OPERAND = b"\xe8\xe9\x05\x0d\x15\x1d\x25\x2d\x35\x3d"
_ESCAPE, _CONDITIONAL_JUMP = b"\x0f", range(0x80, 0x90)


def is_equal_except_offsets(first: bytes, second: bytes, max_file_size: int) -> bool:
    """Compare code of equal length, from files of at most `max_file_size` bytes."""
    max_high_byte = min((max_file_size >> 24) + 1, 127)
    high_bytes = bytes(
        [*range(max_high_byte + 1), *range(255 - max_high_byte, 256)]
    )  # an offset's last byte
    opcode_mask = _build_mask(first, _CALL_JUMP_OR_OPERAND)
    opcode_mask |= _build_mask(first, _ESCAPE) << 8 & _build_mask(first, _CONDITIONAL_JUMP)
    opcode_mask &= (_build_mask(first, high_bytes) & _build_mask(second, high_bytes)) >> 32
    offset_mask = opcode_mask << 8 | opcode_mask << 16 | opcode_mask << 24 | opcode_mask << 32
    return not (int.from_bytes(first, "little") ^ int.from_bytes(second, "little")) & ~offset_mask


def _build_mask(code: bytes, byte_values: bytes | range) -> int:
    """A mask with 0xff at the index of each byte of `code` that is in `byte_values`."""
    return int.from_bytes(code.translate(_build_translation_table(byte_values)), "little")


@cache
def _build_translation_table(byte_values: bytes | range) -> bytes:
    return bytes(0xFF if byte in byte_values else 0 for byte in range(256))
