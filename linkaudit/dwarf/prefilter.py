"""Which compilation units are worth parsing for a symbol.

Few files carry an index of names. But a unit that describes a symbol holds its address, its
name, or the offset of its name in the string table, and searching the raw bytes for those is a
thousand times faster than parsing. A false positive costs only the parsing of one more unit.
"""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from struct import pack

from linkaudit.dwarf.entries import Dwarf
from linkaudit.elf import accelerator
from linkaudit.elf.hashes import unpack_words
from linkaudit.memo import Memo, lazy

_INFO = ".debug_info"
_BYTES_PER_STEP = 32 << 10
_PREFIX_BYTES = 4
# One pass with numpy costs as much as about 8 searches.
_MIN_PREFETCH_BYTES, _MIN_PREFETCH_NEEDLES = 256 << 10, 16
_IMPORT_BYTES = 256 << 20  # searching this much takes as long as importing numpy
_MAX_PREFETCH_COPIES = 4  # of one name in the string table
_MAX_PREFETCH_MATCHES = 1 << 20
_CHUNK_WORDS = 1 << 16
_UNIT_HEAD_BYTES = 96  # the header and first entry


class UnitPrefilter:
    def __init__(self, dwarf: Dwarf) -> None:
        self._dwarf, self._order = dwarf, dwarf.sections.byte_order
        self._word = "Q" if dwarf.sections.bits == 64 else "I"
        # By section and needle, the offsets found so far. The last is -1 once there are no more.
        self._searches: dict[tuple[bytes, bytes], list[int]] = {}
        # Long names are rarely inline, so one search rules out all that start alike.
        self._has_inline_prefix: Memo[bytes, bool] = Memo(lambda text: text in dwarf.data[_INFO])

    def find_by_address(self, address: int) -> Iterator[int]:
        """The offsets of units, likeliest first."""
        index = bisect_right(self._ranges, (address + 1,))
        if index and address < self._ranges[index - 1][1]:
            yield self._ranges[index - 1][2]
        needle = pack(self._order + self._word, address)
        yield from self._find_units_via_table(".debug_addr", needle)
        yield from self._find_unit_offsets(_INFO, needle)

    def find_by_name(self, name: str) -> Iterator[int]:
        text = os.fsencode(name) + b"\0"
        for dwarf in filter(None, (self._dwarf, self._dwarf.shared)):
            for offset in self._find_offsets(dwarf.data[".debug_str"], text):
                needle = pack(self._order + "I", offset)
                yield from self._find_units_via_table(".debug_str_offsets", needle)
                yield from self._find_unit_offsets(_INFO, needle)
        if self._has_inline_prefix[text[:_PREFIX_BYTES]]:
            yield from self._find_unit_offsets(_INFO, text)

    def prefetch_names(self, names: Iterable[str]) -> None:
        """Search a large section for all `names` in one pass. It changes no result or charge."""
        info, strings = self._dwarf.data[_INFO], self._dwarf.data[".debug_str"]
        if len(info) < _MIN_PREFETCH_BYTES or len(strings) > len(info):
            return
        texts = [os.fsencode(name) + b"\0" for name in names]
        matches = (
            islice(self._iter_matches(strings, text), _MAX_PREFETCH_COPIES) for text in texts
        )
        needles = {pack(self._order + "I", offset) for offset in chain.from_iterable(matches)}
        needles = {needle for needle in needles if (info, needle) not in self._searches}
        if len(needles) * len(info) >= _IMPORT_BYTES:
            accelerator.load_numpy()
        if len(needles) >= _MIN_PREFETCH_NEEDLES and accelerator.numpy:
            for needle, offsets in _find_words(info, needles).items():
                self._searches[info, needle] = [*offsets, -1]

    @lazy
    def _ranges(self) -> list[tuple[int, int, int]]:
        """The start, end and unit of each address range."""
        data, starts = (
            self._dwarf.data[".debug_aranges"],
            self._dwarf.unit_offsets[".debug_aranges"],
        )
        ranges: list[tuple[int, int, int]] = []
        for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
            (unit,) = unpack_words("I", data[start + 6 : start + 10], self._order)
            pairs = unpack_words(
                self._word, data[start + 16 : end - (end - start) % 8], self._order
            )
            ranges += [(a, a + n, unit) for a, n in zip(pairs[::2], pairs[1::2], strict=False) if a]
        return sorted(ranges)

    def _find_offsets(self, data: bytes, needle: bytes) -> Iterator[int]:
        self._dwarf.budget.consume_steps(len(data) // _BYTES_PER_STEP)
        for offset in self._iter_matches(data, needle):
            self._dwarf.budget.consume_steps()
            yield offset

    def _iter_matches(self, data: bytes, needle: bytes) -> Iterator[int]:
        offsets = self._searches.setdefault((data, needle), [])
        for index in count():
            if index == len(offsets):
                offsets.append(self._search_section(data, needle, offsets[-1] + 1 if index else 0))
            if offsets[index] < 0:
                return
            yield offsets[index]

    def _search_section(self, data: bytes, needle: bytes, start: int) -> int:
        # `find` skips by the needle's last byte, and zero is the most common byte in DWARF.
        stem = needle.rstrip(b"\0")
        stem = stem if len(stem) > 2 else needle
        while (offset := data.find(stem, start)) >= 0 and not data.startswith(needle, offset):
            self._dwarf.budget.consume_reads(1)
            start = offset + 1
        return offset

    def _find_unit_offsets(self, section: str, needle: bytes) -> Iterator[int]:
        """Where each unit's part of a section starts, if it holds these bytes."""
        for offset in self._find_offsets(self._dwarf.data[section], needle):
            yield self._dwarf.find_unit_offset(section, offset)

    def _find_units_via_table(self, table: str, needle: bytes) -> Iterator[int]:
        """clang gives each unit a table of addresses and of strings; its first entry says where."""
        info, units = self._dwarf.data[_INFO], self._dwarf.unit_offsets[_INFO]
        for start in self._find_unit_offsets(table, needle):
            self._dwarf.budget.consume_steps(len(units) // 100)
            base = pack(self._order + "I", start + 8)
            yield from (
                offset for offset in units if base in info[offset + 12 : offset + _UNIT_HEAD_BYTES]
            )


def _find_words(data: bytes, needles: set[bytes]) -> dict[bytes, list[int]]:
    """The offsets in `data` of each 4-byte needle. Empty if they are too many to keep."""
    numpy = accelerator.numpy
    # By the first three bytes of a needle; the fourth is mostly zero.
    is_candidate = numpy.zeros(1 << 24, bool)
    is_candidate[[int.from_bytes(needle[:3], "little") for needle in needles]] = True
    words = numpy.ndarray(len(data) - 3, "<u4", data, strides=[1])  # one at each offset
    offsets: dict[bytes, list[int]] = {needle: [] for needle in needles}
    match_count = 0
    for start in range(0, len(words), _CHUNK_WORDS):
        indexes = numpy.flatnonzero(
            is_candidate.take(words[start : start + _CHUNK_WORDS] & 0xFFFFFF)
        )
        if (match_count := match_count + len(indexes)) > _MAX_PREFETCH_MATCHES:
            return {}
        for offset in (indexes + start).tolist():
            if (word := data[offset : offset + 4]) in offsets:
                offsets[word].append(offset)
    return offsets
