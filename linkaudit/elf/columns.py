"""Queries on one column of a table, as an array of unsigned integers.

Iterating over an array creates an `int` for each value, at 30 ns or more. These functions work on
the array's bytes where that is cheaper, or with numpy once it is loaded.
"""

import sys
from array import array
from bisect import bisect_right
from collections.abc import Sequence, Set
from contextlib import suppress
from itertools import compress, count, repeat
from operator import itemgetter

from linkaudit.elf import accelerator
from linkaudit.memo import lazy

NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"

_MAX_SEARCHED_VALUES = 6  # above this, one pass over the column is cheaper than one for each value
_MIN_SEARCHED_LENGTH = 64
_MIN_NUMPY_LENGTH = 200
_MIN_ISIN_LENGTH = 4000
_MAX_SEARCH_COUNT = 48  # a dictionary costs as much to build as this many searches
_MAX_SEARCH_COUNT_WITH_NUMPY = 12  # likewise for a sorted copy


def read_column(table: bytes, index: int, width: int, order: str) -> array[int]:
    """The 32-bit word at `index` in each row of `width` words, given the file's byte `order`."""
    if (numpy := accelerator.numpy) and len(table) >= 4 * width * _MIN_NUMPY_LENGTH:
        column = array("I", numpy.frombuffer(table, "I")[index::width].tobytes())
    else:
        column = array("I", table)[index::width]
    if order != NATIVE_ORDER:
        column.byteswap()
    return column


def find_indexes(column: array[int], values: Set[int]) -> list[int]:
    """The ascending indexes at which `column` has one of `values`."""
    is_long = len(values) > _MAX_SEARCHED_VALUES and len(column) >= _MIN_ISIN_LENGTH
    if (numpy := accelerator.numpy) and is_long:
        expected = [value for value in values if not value >> 8 * column.itemsize]
        rows = numpy.frombuffer(column, column.typecode)
        return list(numpy.isin(rows, numpy.array(expected, rows.dtype)).nonzero()[0].tolist())
    if len(values) > _MAX_SEARCHED_VALUES or len(column) < _MIN_SEARCHED_LENGTH:
        return list(compress(count(), map(values.__contains__, column)))
    data, size, indexes = column.tobytes(), column.itemsize, []
    for value in values:
        if not value >> 8 * size:
            pattern, offset = value.to_bytes(size, sys.byteorder), -1
            while (offset := data.find(pattern, offset + 1)) >= 0:
                if not offset % size:
                    indexes.append(offset // size)
    return sorted(indexes)


def find_maximum(column: array[int]) -> int:
    """0 for an empty column."""
    if (numpy := accelerator.numpy) and len(column) >= _MIN_NUMPY_LENGTH:
        return int(numpy.frombuffer(column, column.typecode).max())
    return max(column) if column else 0


def select_rows(column: array[int], selectors: bytes | bytearray) -> array[int]:
    """The values whose selector is 1 rather than 0."""
    if (numpy := accelerator.numpy) and len(selectors) >= len(column) >= _MIN_NUMPY_LENGTH:
        mask = numpy.frombuffer(selectors, bool, len(column))
        return array(column.typecode, numpy.frombuffer(column, column.typecode)[mask].tobytes())
    return array(column.typecode, list(compress(column, selectors)))


def match_prefix(strings: bytes, offsets: array[int], prefix: bytes) -> bytes:
    """For each of `offsets`, 1 if `strings` has `prefix` there, else 0."""
    if (numpy := accelerator.numpy) and len(offsets) >= _MIN_NUMPY_LENGTH and strings:
        text = numpy.frombuffer(strings, "uint8")
        starts = numpy.frombuffer(offsets, offsets.typecode).astype("intp")
        matches = starts <= len(strings) - len(prefix)
        for index, byte in enumerate(prefix):
            matches &= text.take(starts + index, mode="clip") == byte
        return bytes(matches.tobytes())
    if len(offsets) >= _MIN_SEARCHED_LENGTH:
        # Gathering one byte of each string costs a third of a call of `startswith`.
        gather_bytes, mask = itemgetter(*offsets), -1
        with suppress(IndexError):
            for index, byte in enumerate(prefix):
                is_expected = bytes(byte) + b"\1" + bytes(255 - byte)
                mask &= int.from_bytes(bytes(gather_bytes(strings[index:])).translate(is_expected))
            return mask.to_bytes(len(offsets))
    return bytes(map(strings.startswith, repeat(prefix), offsets))


def find_displacements(code: bytes, distance: int) -> list[int]:
    """The ascending offsets of the little-endian 32-bit values that equal `distance - offset`."""
    offsets = []
    if (numpy := accelerator.numpy) and len(code) >= 4 * _MIN_NUMPY_LENGTH:
        word_offsets = numpy.arange(0, len(code), 4, "uint32")
        for shift in range(4):
            words = numpy.frombuffer(code, "<u4", (len(code) - shift) // 4, shift)
            matches = words + word_offsets[: len(words)] == (distance - shift) & 0xFFFFFFFF
            offsets += (4 * matches.nonzero()[0] + shift).tolist()
        return sorted(offsets)
    # The upper three bytes are constant over 256 offsets, so `bytes.find` does the work.
    for start in range((distance & 255) - 255, len(code), 256):
        upper_bytes = ((distance - start) >> 8 & 0xFFFFFF).to_bytes(3, "little")
        offset = max(start, 0)
        while (offset := code.find(upper_bytes, offset + 1, start + 259)) > 0:
            if code[offset - 1] == (distance - offset + 1) & 255:
                offsets.append(offset - 1)
    return offsets


class ColumnMap:
    """A mapping from one column to another, in which the last row of a key wins."""

    def __init__(self, keys: array[int], values: Sequence[int]) -> None:
        self._keys, self._values = keys, values
        self._search_count = 0

    @lazy
    def _data(self) -> bytes:
        return self._keys.tobytes()

    @lazy
    def _sorted_rows(self) -> tuple[memoryview, memoryview]:
        """The keys in ascending order, and the row of each."""
        keys = accelerator.numpy.frombuffer(self._keys, self._keys.typecode)
        rows = keys.argsort(kind="stable")
        return memoryview(keys[rows]), memoryview(rows)

    @lazy
    def mapping(self) -> dict[int, int]:
        return dict(zip(self._keys, self._values, strict=True))

    def get(self, key: int) -> int | None:
        self._search_count += 1
        size = self._keys.itemsize
        if accelerator.numpy and self._search_count > _MAX_SEARCH_COUNT_WITH_NUMPY:
            keys, rows = self._sorted_rows
            index = bisect_right(keys, key) - 1
            return self._values[rows[index]] if index >= 0 and keys[index] == key else None
        if self._search_count > _MAX_SEARCH_COUNT or key >> 8 * size:
            return self.mapping.get(key)
        offset = self._data.rfind(key.to_bytes(size, sys.byteorder))
        if offset < 0:
            return None
        # A match that spans two rows is rare.
        return self.mapping.get(key) if offset % size else self._values[offset // size]
