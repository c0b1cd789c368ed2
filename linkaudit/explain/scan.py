"""Finding phrases in a log of any size, a block at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from linkaudit.explain.named_files import find_named_file
from linkaudit.explain.phrase import FOLD_TABLE, Phrase, PhraseMatch
from linkaudit.explain.prefilter import Prefilter

MAX_COUNT = 100_000  # a phrase is not searched for after this many matches
MAX_SUBJECTS = 20
MAX_FILES = 20
BLOCK_BYTES = 256 << 10

_BYTES_BEFORE, _BYTES_AFTER = 2048, 2048  # context kept for a match
_OVERLAP_BYTES = 1024  # a match this far outside a block may overlap one inside it
_QUOTED_BYTES = 120
_COLOUR = rb"\x1b\[[0-9;]{0,20}[A-Za-z]"
# What srun -l, mpirun --tag-output, Hydra, pdsh, time stamps and quoted mail put before a line.
_PREFIX = (
    rb"\n(?=[^\n])(?:[ \t]*+(?:\[[^\]\n]{0,80}+\]:?|<std(?:err|out)>:?"
    rb"|\d{4}-\d\d-\d\d[T ][\d:.,+Z-]{5,30}+"
    rb"|(?:[A-Za-z-]{0,20}+\d[A-Za-z\d-]{0,20}+|[Rr]ank \d{1,9}+)[:>|](?=\s)|[>|])){1,6}+"
)
_TYPOGRAPHY = {
    **dict.fromkeys(("\u2018", "\u2019", "\u201c", "\u201d"), b"'"),
    "\u00a0": b" ",
    "\u2502": b"|",  # Julia and pip draw a border before each line
}


class Occurrence:
    """Where and how often one phrase occurs."""

    def __init__(self, line: int, text: str) -> None:
        self.line, self.text = line, text  # of the first
        self.count = 0
        self.subjects: dict[str, None] = {}
        self.files: dict[str, None] = {}  # that the loader reports as failing
        self.is_truncated = False  # it names more than MAX_SUBJECTS subjects or MAX_FILES files

    def add_names(self, subject: bytes, file: bytes) -> None:
        for names, name, limit in (
            (self.subjects, subject, MAX_SUBJECTS),
            (self.files, file, MAX_FILES),
        ):
            if name and len(names) < limit:
                names[_decode_text(name)] = None
            elif name and _decode_text(name) not in names:
                self.is_truncated = True


class Scanner:
    def __init__(self, phrases: dict[Phrase, object]) -> None:
        """Each phrase comes with the message that it belongs to."""
        self._message_by_phrase = phrases
        self._remaining_counts = dict.fromkeys(phrases, MAX_COUNT)
        self._prefilter = Prefilter(phrases)
        self.occurrences: dict[Phrase, Occurrence] = {}

    def scan_log(self, log: BinaryIO) -> None:
        text, start, line_count = b"", 0, 0
        for block, is_last in _read_blocks(log):
            text += _normalize_block(block)
            stop = len(text) if is_last else max(len(text) - _BYTES_AFTER, start)
            self._search_block(text, start, stop, line_count)
            consumed_bytes = max(stop - _BYTES_BEFORE, 0)
            line_count += text.count(b"\n", 0, consumed_bytes)
            text, start = text[consumed_bytes:], stop - consumed_bytes

    def _search_block(self, text: bytes, start: int, stop: int, line_count: int) -> None:
        possible_phrases = self._prefilter.find_candidates(text)
        candidates = [
            phrase
            for phrase, remaining_count in self._remaining_counts.items()
            if remaining_count > 0 and phrase in possible_phrases
        ]
        folded = text.translate(FOLD_TABLE) if candidates else b""
        matches = []
        for phrase in candidates:
            for match in phrase.iter_matches(
                folded, max(start - _OVERLAP_BYTES, 0), stop + _OVERLAP_BYTES
            ):
                self._remaining_counts[phrase] -= start <= match.start < stop
                matches.append((match, phrase))
        for match, phrase in self._select_most_specific(matches):
            if not start <= match.start < stop:
                continue
            occurrence = self.occurrences.get(phrase)
            if occurrence is None:
                line = line_count + text.count(b"\n", 0, match.start)
                occurrence = self.occurrences[phrase] = Occurrence(
                    line, _extract_excerpt(text, match)
                )
            occurrence.count += 1
            if not occurrence.is_truncated:
                occurrence.add_names(text[match.subject], find_named_file(text, match))

    def _select_most_specific(
        self, matches: list[tuple[PhraseMatch, Phrase]]
    ) -> Iterable[tuple[PhraseMatch, Phrase]]:
        """Where phrases of two messages match the same text, keep the longer phrase's message."""
        matches.sort(key=lambda pair: pair[0].start)
        dropped_indexes = set()
        open_indexes: list[int] = []  # at most one match of each phrase
        for index, (match, phrase) in enumerate(matches):
            open_indexes = [other for other in open_indexes if matches[other][0].end > match.start]
            for other in open_indexes:
                earlier_match, earlier_phrase = matches[other]
                if self._message_by_phrase[phrase] is self._message_by_phrase[earlier_phrase]:
                    continue
                if any(low <= match.start and match.end <= end for low, end in earlier_match.gaps):
                    continue
                is_longer = len(phrase.literal) > len(earlier_phrase.literal)
                dropped_indexes.add(other if is_longer else index)
            open_indexes.append(index)
        return [pair for index, pair in enumerate(matches) if index not in dropped_indexes]


def _read_blocks(log: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. A block starts with a line break if it can."""
    rest = b"\n"
    while data := log.read(BLOCK_BYTES):
        data = rest + data
        split_offset = data.rfind(b"\n", max(len(data) - _BYTES_AFTER, 0))
        data, rest = (data, b"") if split_offset < 0 else (data[:split_offset], data[split_offset:])
        yield data, False
    yield rest, True


def _normalize_block(block: bytes) -> bytes:
    block = block.replace(b"\0", b"")  # crashes leave holes in logs
    if b"\x1b" in block:
        block = re.sub(_COLOUR, b"", block)
    if b"\\" in block:  # a message inside JSON or a Python repr
        block = block.replace(b"\\n", b" ").replace(b"\\'", b"'").replace(b'\\"', b'"')
    if not block.isascii():
        for mark, plain in _TYPOGRAPHY.items():
            block = block.replace(mark.encode(), plain)
    return re.sub(_PREFIX, b"\n", block) if b"\n" in block else block


def _extract_excerpt(text: bytes, match: PhraseMatch) -> str:
    before = text[max(match.start - _QUOTED_BYTES, 0) : match.start].rpartition(b"\n")[2]
    if len(before) == _QUOTED_BYTES and not text.endswith(b"\n" + before, 0, match.start):
        before = b"... " + (before.partition(b" ")[2] or before)
    after = text[match.end : match.end + _QUOTED_BYTES].partition(b"\n")[0]
    return _decode_text(b" ".join((before + text[match.start : match.end] + after).split()))


def _decode_text(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")
