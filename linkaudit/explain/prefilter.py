"""Which phrases can be in a block of text.

Trying every pattern on every byte would take many minutes a gigabyte. So a block is reduced to its
letters and read as 8-byte words. Wherever a phrase of 15 letters lies, one of those words lies
wholly inside it, so one set operation tells which phrases to try. A longer phrase needs all of its
words, which keeps common ones such as `notfound` from selecting it.

Without their numbers, most logs repeat a few lines. A block with no new line can contain
only the phrases of earlier blocks, so the set operation is skipped.
"""

from collections.abc import Iterable

from linkaudit.explain.phrase import Phrase, extract_letters
from linkaudit.memo import Memo

_GRAM_BYTES = 8
_MAX_SEEN_BYTES = 2 << 20


class Prefilter:
    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._short_phrases: set[Phrase] = set()
        self._by_gram: dict[int, list[tuple[list[int], Phrase]]] = {}
        all_grams: set[int] = set()
        for phrase in phrases:
            if len(phrase.anchor) < 2 * _GRAM_BYTES - 1:
                self._short_phrases.add(phrase)
                continue
            for offset in range(_GRAM_BYTES):  # one list of grams for each alignment
                grams = _cast_to_words(phrase.anchor[offset:]).tolist()
                self._by_gram.setdefault(grams[0], []).append((grams, phrase))
                all_grams.update(grams)
        self._grams = frozenset(all_grams)
        self._seen_lines: set[bytes] = set()
        self._seen_bytes = 0
        self._seen_phrases: set[Phrase] = set()

    def find_candidates(self, text: bytes) -> set[Phrase]:
        lines = extract_letters(text).split(b"\n")
        reduced = b"".join(lines)
        new_lines = set(lines).difference(self._seen_lines)
        possible = self._seen_phrases
        if new_lines:
            present = self._grams.intersection(_cast_to_words(reduced))
            possible = self._short_phrases.union(
                phrase
                for gram in present
                for grams, phrase in self._by_gram.get(gram, ())
                if present.issuperset(grams)
            )
        is_present = Memo(reduced.__contains__)  # many phrases share a fragment
        candidates = {
            phrase
            for phrase in possible
            if is_present[phrase.anchor] and all(is_present[part] for part in phrase.fragments)
        }
        if self._seen_bytes < _MAX_SEEN_BYTES:
            self._seen_lines |= new_lines
            self._seen_bytes += sum(map(len, new_lines))
            self._seen_phrases |= candidates
        return candidates


def _cast_to_words(letters: bytes) -> memoryview:
    return memoryview(letters)[: len(letters) // _GRAM_BYTES * _GRAM_BYTES].cast("Q")
