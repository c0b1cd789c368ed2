"""The wording of a message, however a terminal, a mail program or a launcher has laid it out.

Letter case, the style of quotation marks and all white space are ignored, so a line may be broken
anywhere. `*` stands for any short text. `{}` is the name that the message is about.
"""

import re
import string
from collections.abc import Iterator

from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

MAX_WILDCARD_BYTES = 200
MAX_SUBJECT_BYTES = 600

_UPPER, _LOWER = string.ascii_uppercase.encode(), string.ascii_lowercase.encode()
FOLD_TABLE = bytes.maketrans(_UPPER + b'`"', _LOWER + b"''")
_NOT_LETTERS = bytes(set(range(256)).difference(_UPPER, _LOWER, b"\n"))
_WORD = rb"[^\s,:;'()]{1,%d}" % MAX_SUBJECT_BYTES
_WORD_PATTERN = re.compile(_WORD)
_WRAPPED_REST = rb"(?:\r?\n[ \t]*+%s)??" % _WORD  # a line break may split the word
_SEPARATORS = bytes.maketrans(b"\t\n\r,:;'()", b" " * 9)
_SHORT_ANCHOR_LENGTH = 12  # must start a word: "dbus error" must not match "Bus error"


def extract_letters(text: bytes) -> bytes:
    """Lower-case letters and line breaks, and nothing else."""
    return text.translate(FOLD_TABLE, _NOT_LETTERS)


class PhraseMatch(NamedTuple):
    start: int
    end: int
    subject: slice
    gaps: tuple[tuple[int, int], ...] = ()  # the spans that `*` matched


class Phrase:
    def __init__(self, text: str) -> None:
        self.text = text
        self._parts = re.split(rb"(\*|\{\})", b"".join(text.encode().translate(FOLD_TABLE).split()))
        self.literal = b"".join(self._parts[::2])  # the text without wildcards
        self.fragments = list(map(extract_letters, self._parts[::2]))
        self.anchor = max(self.fragments, key=len)

    @lazy
    def _pattern(self) -> re.Pattern[bytes]:
        parts = self._parts[2:] if not self._parts[0] else self._parts
        fragments = []
        for index, part in enumerate(parts):
            if part == b"*":
                fragments.append(rb"(.{0,%d}?)" % MAX_WILDCARD_BYTES)
            elif part == b"{}":
                is_last = not any(parts[index + 1 :])
                fragments.append(b"(%s)%s" % (_WORD, b"" if is_last else _WRAPPED_REST))
            elif part:
                fragments.append(rb"\s*+".join(re.escape(bytes([byte])) for byte in part))
        if parts[-1][-1:].isdigit():  # "of 1" is not "of 16"
            fragments[-1] += rb"(?![0-9])"
        return re.compile(rb"\s*+".join(fragments), re.DOTALL)

    def iter_matches(self, folded: bytes, start: int, stop: int) -> Iterator[PhraseMatch]:
        """The matches that begin in `folded[start:stop]`, which was translated with FOLD_TABLE."""
        has_leading_subject = self._parts[:2] == [b"", b"{}"]
        is_short = len(self.anchor) < _SHORT_ANCHOR_LENGTH
        wildcards = list(enumerate(self._parts[1 if self._parts[0] else 3 :: 2], 1))
        gap_groups = [group for group, wildcard in wildcards if wildcard == b"*"]
        subject_groups = [group for group, wildcard in wildcards if wildcard == b"{}"]
        for match in self._pattern.finditer(folded, start):
            offset, end = match.span()
            if offset >= stop:
                return
            if is_short and folded[offset - 1 : offset].isalpha():
                continue
            subject = slice(0)
            if has_leading_subject:
                subject = _find_preceding_word(folded, offset)
            elif subject_groups:
                subject = _find_enclosing_word(folded, match.start(subject_groups[0]))
            yield PhraseMatch(offset, end, subject, tuple(map(match.span, gap_groups)))


def _find_enclosing_word(text: bytes, offset: int) -> slice:
    """The whole word, of which the phrase may give either end, as `ompi_{}` does."""
    rest = _WORD_PATTERN.match(text, offset)
    return _find_preceding_word(text, rest.end() if rest else offset)


def _find_preceding_word(text: bytes, offset: int) -> slice:
    window_start = max(offset - 2 * MAX_SUBJECT_BYTES, 0)
    before = text[window_start:offset].translate(_SEPARATORS).rstrip()
    return slice(window_start + before.rfind(b" ") + 1, window_start + len(before))
