"""One API whose calls are split between two providers.

A stub that is linked ahead of the real library receives the calls that it defines, and leaves the
rest. No reference need be displaced: the caller linked both. The real library then receives
handles that it did not create, or is used before it is initialised.

An API is the functions that share a prefix. It is not split if the first provider is layered on
the second, forwards to it or is a copy of its code, or if nothing shows that the API has state.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from linkaudit.checks.interposition.classification import Classifier
from linkaudit.checks.interposition.displaced import (
    DefinitionPair,
    InterpositionFinder,
    SharedSymbols,
)
from linkaudit.checks.interposition.names import get_prefix
from linkaudit.checks.interposition.relation import VERSIONS, Relations
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import hash_name
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context

_SAMPLE_SIZE = 8


class Split(NamedTuple):
    user: Object
    first: Object
    second: Object
    api: str  # the prefix
    first_names: tuple[str, ...]  # calls that go to `first`, though `second` defines them too
    second_names: tuple[str, ...]  # calls that only `second` defines
    is_proven: bool  # the API is known to have state, or `first` has only stubs


class Splits:
    """Use through `context.shared(Splits)`."""

    def __init__(self, context: Context) -> None:
        self._kinds, self._displacements = (
            context.libraries.kinds,
            context.get_shared(InterpositionFinder),
        )
        self._relations, self._classifier = (
            context.get_shared(Relations),
            context.get_shared(Classifier),
        )
        self._stateful_kinds = frozenset(context.rulebook.get_table("stateful_libraries"))
        self._lifecycle_words = frozenset(context.rulebook.get_table("lifecycle_words"))
        self._is_candidate: Memo[tuple[Object, Object, SharedSymbols], bool] = Memo(
            lambda key: self._is_independent(*key)
        )
        self._sorted_imports: Memo[ElfFile, list[str]] = Memo(
            lambda file: sorted(file.symbols.imports)
        )
        self._api_imports: Memo[tuple[ElfFile, str], dict[int, str]] = Memo(
            lambda key: self._index_imports(*key)
        )
        self._calls: Memo[tuple[ElfFile, frozenset[str]], dict[str, list[str]]] = Memo(
            lambda key: _group_by_prefix(key[1].intersection(key[0].symbols.imports))
        )
        self._assessments: Memo[tuple[Split, frozenset[str]], Split | None] = Memo(
            lambda key: self._assess_split(*key)
        )

    def list_splits(self, process: Process) -> list[Split]:
        return process.analyze(self._list_splits)

    def _list_splits(self, process: Process) -> list[Split]:
        return list(self._find_splits(process))

    def _find_splits(self, process: Process) -> Iterator[Split]:
        calls: Memo[tuple[Object, frozenset[str]], dict[str, dict[str, Object]]] = Memo(
            lambda key: self._collect_calls(process, *key)
        )
        for first, second, shared in self._displacements.list_overlaps(process):
            if not self._is_candidate[first, second, shared]:
                continue
            is_override = not first.file.is_program and first in process.get_load_chain(second)
            if is_override and not self._is_stateful(second):
                continue  # it overrides part of what it loads
            users = process.get_dependents(second)
            apis = {api: dict(callers) for api, callers in calls[first, shared.names].items()}
            for user in users:
                for api, names in self._calls[user.file, shared.names].items():
                    apis.setdefault(api, {}).update(dict.fromkeys(names, user))
            if first.file.is_program and first in users and self._is_stateful(second):
                # A stub from a static archive: the program's own calls need no relocation.
                for api, names in _group_by_prefix(shared.names).items():
                    apis.setdefault(api, {}).update(dict.fromkeys(names, first))
            for api, callers in sorted(apis.items()):
                remaining = self._list_remaining_calls(users, first, second, api)
                if remaining and (
                    bound_names := _select_bound_names(process, callers, first, second)
                ):
                    split = Split(
                        callers[bound_names[0]], first, second, api, bound_names, remaining, False
                    )
                    assessed = self._assessments[split, shared.names]
                    # Without proof, only a file that links `second` is known to mix the two.
                    is_mixed = any(callers[name] in users for name in bound_names)
                    if assessed and (assessed.is_proven or is_mixed):
                        yield assessed

    def _is_stateful(self, library: Object) -> bool:
        return not self._stateful_kinds.isdisjoint(self._kinds[library.file])

    def _is_independent(self, first: Object, second: Object, shared: SharedSymbols) -> bool:
        """Whether the two may be unrelated implementations."""
        kinds = self._kinds[first.file] | self._kinds[second.file]
        if not shared.names or not kinds.isdisjoint(("glibc", "interposer", "fallback")):
            return False
        if not first.file.is_program and second.label in first.file.needed:
            return False
        if first.label in second.file.needed:
            return False
        return self._relations.by_pair[first, second, shared.names].kind != VERSIONS

    def _collect_calls(
        self, process: Process, first: Object, shared: frozenset[str]
    ) -> dict[str, dict[str, Object]]:
        """By API and name, a file that links `first` and calls that one of `shared`."""
        apis: dict[str, dict[str, Object]] = {}
        for user in process.get_dependents(first):
            for api, names in self._calls[user.file, shared].items():
                apis.setdefault(api, {}).update(dict.fromkeys(names, user))
        return apis

    def _index_imports(self, file: ElfFile, api: str) -> dict[int, str]:
        """A file's imports from one API, by hash key."""
        names = self._sorted_imports[file]
        names = names[bisect_left(names, api) : bisect_left(names, api + "\x7f")]
        return {hash_name(name) | 1: name for name in names if get_prefix(name) == api}

    def _list_remaining_calls(
        self, users: list[Object], first: Object, second: Object, api: str
    ) -> tuple[str, ...]:
        """The functions of `api` that `users` call, and that `second` has but `first` lacks."""
        names, symbols = set(), second.file.symbols
        for user in users:
            imports = self._api_imports[user.file, api]
            for name in map(imports.__getitem__, symbols.keys & imports.keys() if imports else ()):
                symbol = symbols.find_definition(name)
                if symbol and symbol.is_function and not first.file.symbols.find_definition(name):
                    names.add(name)
        return tuple(sorted(names))

    def _assess_split(self, split: Split, shared: frozenset[str]) -> Split | None:
        _, first, second, api, names, remaining, _ = split
        is_stateful = self._is_stateful(second)
        api_names = (*_group_by_prefix(shared)[api], *remaining)
        words = {word for name in api_names for word in _split_words(name)}
        if not is_stateful and self._lifecycle_words.isdisjoint(words):
            return None
        if not first.file.is_program and self._list_remaining_calls([first], first, second, api):
            return None  # layered on the second, without linking it
        forwarder, sample = self._classifier.forwarders[first.file, second], [*names[:_SAMPLE_SIZE]]
        if forwarder.find_wrappers(sample, shared) or forwarder.find_quoted(sample):
            return None
        from linkaudit.checks.interposition.common_source import CommonSourceDetector
        from linkaudit.checks.interposition.comparison import open_comparison

        both = (
            (first.file.symbols.find_definition(n), second.file.symbols.find_definition(n))
            for n in sample
        )
        pairs = [
            DefinitionPair(actual, expected) for actual, expected in both if actual and expected
        ]
        with open_comparison(first.file, second.file) as comparison:
            results = self._classifier.comparison_results[first.file, second.file]
            lineage = CommonSourceDetector(shared, comparison, results, is_copy=False)
            if 2 * len(lineage.classify_pairs(pairs)) > len(pairs):
                return None
            # A program's calls to itself are not seen, so only those that set up state are assumed.
            verbs = {word for name in names for word in _split_words(name[len(api) :])[:1]}
            is_called = split.user is not first or not self._lifecycle_words.isdisjoint(verbs)
            is_proven = (is_stateful and is_called) or all(comparison.is_stub(*p) for p in pairs)
        if not (is_called or is_proven):
            return None
        return split._replace(is_proven=is_proven)


def _split_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]


def _group_by_prefix(names: Iterable[str]) -> dict[str, list[str]]:
    """Mangled and reserved names are left out: their prefixes name no API."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if not name.startswith("_"):
            groups.setdefault(get_prefix(name), []).append(name)
    return groups


def _select_bound_names(
    process: Process, callers: dict[str, Object], provider: Object, second: Object
) -> tuple[str, ...]:
    """Those of the functions in `callers` that bind to `provider`, and could be `second`'s.

    Symbol versions keep two implementations apart for callers that each link only one.
    """
    names, users = [], process.get_dependents(second)
    for name, caller in callers.items():
        symbols = caller.file.symbols
        reference = symbols.find_definition(name) or symbols[symbols.imports[name]]
        actual = next(iter_definitions(process.scope, reference), None)
        is_ambiguous = caller in users or next(iter_definitions([second], reference), None)
        if actual and actual.object is provider and actual.symbol.is_function and is_ambiguous:
            names.append(name)
    return tuple(sorted(names))
