"""Which displaced symbols come from the same source as their replacements.

A symbol is exempted by its own comparison where that is conclusive. A short function or a variable
is weak evidence, so it is exempted only if related symbols that both files define show one
source. A conflicting definition is never exempted, however many related symbols match.
"""

from collections import Counter

from linkaudit.checks.interposition.comparison import (
    CONFLICTING,
    DIFFERENT,
    EQUAL,
    RECOMPILED,
    RELINKED,
    UNKNOWN,
    Comparison,
    has_similar_size,
)
from linkaudit.checks.interposition.displaced import DefinitionPair
from linkaudit.checks.interposition.names import get_prefix
from linkaudit.elf.symbols import Symbol
from linkaudit.memo import Memo

# A long name does not collide by chance, so less code suffices to show one source.
_LONG_NAME_LENGTH, _MIN_LONG_NAME_CODE_BYTES = 16, 32
_MIN_IMPROBABLE_NAME_LENGTH, _MIN_IMPROBABLE_CODE_BYTES = 12, 256
_MAX_SCALAR_BYTES = 8
_TERMINATORS = ("abort", "exit", "_exit")
_SAMPLE_SIZE = 12
_UNANIMOUS_COUNT = 4  # a sample stops at this many matches with no mismatch
_MAX_COMPARED = 8  # displaced functions that are decoded; the rest are estimated from a sample
_SIZE_RATIO = 4  # compiler options rarely change a function's size by more


class CommonSourceDetector:
    def __init__(
        self,
        shared: frozenset[str],
        comparison: Comparison,
        results: dict[DefinitionPair, str],
        *,
        is_copy: bool,
    ) -> None:
        """`results` caches the comparisons of these two files.

        `is_copy` means that the shared names are one library's, whatever their prefixes.
        """
        self._shared, self._comparison, self._is_copy = shared, comparison, is_copy
        self._results = results
        self._samples: Memo[str, Counter[str]] = Memo(self._compare_sample)

    def classify_pairs(self, pairs: list[DefinitionPair]) -> dict[str, str]:
        """RELINKED or RECOMPILED, by name, for each of `pairs` that has one source."""
        ranks = {pair: self._get_priority(pair) for pair in pairs}
        pairs = sorted(pairs, key=ranks.__getitem__)
        functions = [pair for pair in pairs if pair.actual.is_function]
        skipped = {pair for pair in functions[_MAX_COMPARED:] if ranks[pair][0]}
        results = {pair: self._estimate_result(pair) if pair in skipped else None for pair in pairs}
        same_source = {
            pair.actual.name: self._classify_pair(pair, result or self._compare_pair(pair))
            for pair, result in results.items()
        }
        return {name: result for name, result in same_source.items() if result}

    def find_initialized_twice(self, symbols: list[Symbol]) -> set[str]:
        """The writable variables among `symbols` that the constructors of both files refer to.

        Setting a scalar twice is harmless, unless the constructor can terminate the process.
        """
        interposer, shadowed = self._comparison.interposer, self._comparison.shadowed
        sizes = {
            item.name: item.size
            for item in symbols
            if item.is_data and not interposer.is_constant(item)
        }
        names = set(sizes)
        for definitions in (interposer, shadowed):
            names = {
                name
                for references in (definitions.list_constructor_symbols() if names else ())
                for name in names & references
                if sizes[name] > _MAX_SCALAR_BYTES or not references.isdisjoint(_TERMINATORS)
            }
        return names

    def _compare_pair(self, pair: DefinitionPair) -> str:
        if pair not in self._results:
            self._results[pair] = self._comparison.compare_definitions(*pair)
        return self._results[pair]

    def _is_distinctive(self, symbol: Symbol) -> bool:
        if symbol.is_function and len(symbol.name) >= _LONG_NAME_LENGTH:
            return symbol.size >= _MIN_LONG_NAME_CODE_BYTES
        return self._comparison.interposer.is_distinctive(symbol)

    def _get_priority(self, pair: DefinitionPair) -> tuple[int, str]:
        """Rank 0, which is always decoded, may be a stub or have a changed operand."""
        actual, expected = pair
        if actual.size == expected.size:
            return 2 if self._comparison.has_same_instructions(actual, expected) else 0, actual.name
        return 0 if actual.size * _SIZE_RATIO < expected.size else 1, actual.name

    def _estimate_result(self, pair: DefinitionPair) -> str:
        return RELINKED if pair.actual.size == pair.expected.size else UNKNOWN

    def _classify_pair(self, pair: DefinitionPair, result: str) -> str | None:
        symbol = pair.actual
        if result == EQUAL or (result == RELINKED and self._is_distinctive(symbol)):
            return RELINKED
        if result in (RECOMPILED, CONFLICTING):
            return result if result == RECOMPILED else None
        sample = self._samples["" if self._is_copy else get_prefix(symbol.name)]
        is_similar = result == UNKNOWN and symbol.is_function and has_similar_size(*pair)
        if (result == RELINKED or is_similar) and sample.total() == sample[UNKNOWN]:
            sample = self._samples[""]
        is_consistent = not (sample[DIFFERENT] or sample[CONFLICTING])
        if is_similar and is_consistent and _is_improbable_collision(symbol):
            return RECOMPILED
        match_count = sample[RELINKED] + sample[RECOMPILED]
        if match_count <= 2 * (sample[DIFFERENT] + sample[CONFLICTING]):
            return None
        if result == RELINKED:
            return RELINKED
        if is_similar and match_count >= 3:  # another code model, or a minor release
            return RECOMPILED
        # Where one compiler built both copies, any other function that differs has another source.
        required_count = 1 if result == UNKNOWN else 3
        return RECOMPILED if sample[RECOMPILED] >= required_count else None

    def _compare_sample(self, prefix: str) -> Counter[str]:
        """The results for some of the distinctive shared symbols; with no `prefix`, of any name."""
        interposer, shadowed = (
            self._comparison.interposer.file.symbols,
            self._comparison.shadowed.file.symbols,
        )
        pairs = []
        names = sorted(name for name in self._shared if not prefix or get_prefix(name) == prefix)
        for name in names[:: len(names) // (8 * _SAMPLE_SIZE) + 1]:
            actual, expected = interposer.find_definition(name), shadowed.find_definition(name)
            if actual and expected and self._comparison.interposer.is_distinctive(actual):
                pairs.append(DefinitionPair(actual, expected))
        counts: Counter[str] = Counter()
        for pair in pairs[:: len(pairs) // _SAMPLE_SIZE + 1]:
            result = self._compare_pair(pair)
            counts[RELINKED if result == EQUAL else result] += 1
            if counts[RECOMPILED] == counts.total() - counts[UNKNOWN] >= _UNANIMOUS_COUNT:
                break
        return counts


def _is_improbable_collision(function: Symbol) -> bool:
    """Unrelated functions rarely share both a long name and, roughly, a large size."""
    has_long_name = len(function.name) >= _MIN_IMPROBABLE_NAME_LENGTH
    return has_long_name and function.size >= _MIN_IMPROBABLE_CODE_BYTES
