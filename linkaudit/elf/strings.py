"""The dynamic string table."""

from collections.abc import Sequence

from linkaudit.elf.errors import DamagedError

MAX_NAME_BYTES = 1 << 20
_BATCH_SIZE = 64
_MAX_DECODED_BYTES_PER_STRING = 512  # up to this, decoding the whole table once is cheaper
_OFFSET_ERROR = "corrupt: a name lies outside the string table, or does not end within 1 MiB"


def read_string(table: bytes, offset: int) -> str:
    """The string at `offset`. Bytes that are not UTF-8 survive as surrogates."""
    try:
        end = table.index(0, offset, offset + MAX_NAME_BYTES)
    except ValueError, OverflowError:
        raise DamagedError(_OFFSET_ERROR) from None
    return table[offset:end].decode("utf-8", "surrogateescape")


def read_strings(table: bytes, offsets: Sequence[int]) -> list[str]:
    """`read_string` for each of `offsets`."""
    # Strings may share a tail, but only a hostile file gets gigabytes out of a small table.
    budget, text = 8 * len(table) + MAX_NAME_BYTES, ""
    max_size = min(len(offsets) * _MAX_DECODED_BYTES_PER_STRING, MAX_NAME_BYTES)
    if len(table) <= max_size and table.isascii():
        text = table.decode("ascii")
    strings: list[str] = []
    find_character, find_byte = text.index, table.index
    for start in range(0, len(offsets), _BATCH_SIZE):
        batch = offsets[start : start + _BATCH_SIZE]
        try:
            if text:
                names = [text[offset : find_character("\0", offset)] for offset in batch]
            else:
                parts = [table[n : find_byte(0, n, n + MAX_NAME_BYTES)] for n in batch]
                names = b"\0".join(parts).decode("utf-8", "surrogateescape").split("\0")
        except ValueError, OverflowError:
            raise DamagedError(_OFFSET_ERROR) from None
        budget -= len("".join(names))
        if budget < 0:
            raise DamagedError("corrupt: the names overlap beyond any real string table")
        strings += names
    return strings
