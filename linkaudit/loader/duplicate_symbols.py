"""Which files in a process define the same names.

Comparing every pair of files would cost more than the rest of an audit. Instead one dictionary
maps the hash key of each strong definition to its *owner*: the first indexed library that has it.
A new file's keys that have another owner are *duplicates*. Most files have none. A process then
checks only the duplicate keys of its files, one owner at a time. Processes with the same libraries,
or the same definers of an owner's keys, share the result.

A second build of a library would duplicate every key of the first, so the dictionary is cleared
when one appears.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, combinations, repeat

from linkaudit.elf import accelerator
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import hash_name
from linkaudit.elf.versions import INDEX
from linkaudit.loader.files import Object
from linkaudit.loader.key_owners import KeyOwners, TableKeyOwners
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple

# The first definers of a name are paired with every later one. A definer after those is bound only
# through its symbol version, and is paired only with the files that it can interpose. So a name
# that a thousand files define makes thousands of pairs, not half a million.
_UNCONDITIONAL_DEFINERS = 3
_MAX_SCANNED_FILES = 64  # above this, an index by key is cheaper than comparing sets of keys
_TABLE_KEY_COUNT = 50_000  # keys that cost as much in a dictionary as allocating numpy's table

_Keys = frozenset[int]
_Duplicates = dict[ElfFile, _Keys]  # a file's duplicate keys, by owner
_Pairs = list[tuple[ElfFile, ElfFile]]
_Group = tuple[
    tuple[ElfFile, _Keys | None], ...
]  # the definers of an owner's keys; None for itself
_VersionClass = tuple[str, str]  # a name, and a version or a way to match without one
_VersionClasses = tuple[frozenset[_VersionClass], frozenset[_VersionClass]]


class _ScopeResult(NamedTuple):
    pairs: _Pairs
    owners: frozenset[ElfFile]  # the owners of every key in the scope


def _iter_pairs(
    files: list[ElfFile],
    keys_by_index: list[_Keys],
    version_classes: Memo[tuple[ElfFile, _Keys], _VersionClasses],
) -> Iterator[tuple[int, int]]:
    if len(files) <= _UNCONDITIONAL_DEFINERS:
        for first, second in combinations(range(len(files)), 2):
            if not keys_by_index[first].isdisjoint(keys_by_index[second]):
                yield first, second
        return
    early_definers: dict[int, list[int]] = {}  # file indexes, by key
    late_definers: dict[_VersionClass, int] = {}
    defined = [set[int]() for _ in range(_UNCONDITIONAL_DEFINERS)]  # at least once, twice, ...
    candidates: dict[int, _Keys] = {}
    for index, (file, keys) in enumerate(zip(files, keys_by_index, strict=True)):
        if len(files) <= _MAX_SCANNED_FILES:
            earlier_definers = {
                first for first, own_keys in candidates.items() if not keys.isdisjoint(own_keys)
            }
        else:
            earlier_definers = {first for key in keys for first in early_definers.get(key, ())}
        if late_keys := keys & defined[-1]:
            matched, offered = version_classes[file, late_keys]
            earlier_definers.update(map(late_definers.__getitem__, late_definers.keys() & matched))
            late_definers.update(dict.fromkeys(offered.difference(late_definers), index))
        yield from ((first, index) for first in sorted(earlier_definers - {index}))
        if early_keys := keys - late_keys:
            candidates[index] = early_keys
            for key in early_keys if len(files) > _MAX_SCANNED_FILES else ():
                early_definers.setdefault(key, []).append(index)
        for level in defined:
            repeated_keys = keys & level
            level |= keys
            keys = repeated_keys


def _list_version_classes(file: ElfFile, keys: _Keys) -> _VersionClasses:
    """The classes that could satisfy a reference to one of these symbols, and their own classes."""
    matched: set[_VersionClass] = set()
    offered: set[_VersionClass] = set()
    for symbol in map(file.symbols.__getitem__, file.symbols.get_strong_definitions(keys)):
        version = f"@{symbol.version.name}" if symbol.version else "unversioned"
        matched.update(zip(repeat(symbol.name), (version, "unversioned", "oldest", "default")))
        # An unversioned reference takes a file's oldest version, or else its default one.
        own_classes = [version]
        own_classes += ["oldest"] if symbol.version_index & INDEX < 3 else []
        own_classes += ["default"] if symbol.version_index <= INDEX else []
        offered.update(zip(repeat(symbol.name), own_classes))
    return frozenset(matched), frozenset(offered)


def _collect_shared_keys(
    first: ElfFile, first_duplicates: _Duplicates, second: ElfFile, second_duplicates: _Duplicates
) -> _Keys:
    """The keys that one file owns and the other duplicates, or that both duplicate."""
    common_owners = first_duplicates.keys() & second_duplicates.keys()
    return frozenset[int]().union(
        first_duplicates.get(second, ()),
        second_duplicates.get(first, ()),
        *[first_duplicates[owner] & second_duplicates[owner] for owner in common_owners],
    )


class DuplicateSymbolIndex[Overlap]:
    def __init__(
        self,
        ignored: Iterable[str],
        find_overlap: Callable[[ElfFile, ElfFile, _Keys], Overlap | None],
    ) -> None:
        """`ignored` are names such as `_end`, which every file defines.

        `find_overlap` is called once for each pair of files, with the strong keys that both have.
        These may be hash collisions. It returns None for a pair that is not to be listed.
        """
        self._ignored = frozenset([hash_name(name) | 1 for name in ignored])
        self._find_overlap = find_overlap
        self._overlaps: dict[tuple[ElfFile, ElfFile], Overlap] = {}
        self._rejected_pairs: set[tuple[ElfFile, ElfFile]] = set()
        self._pairs_by_scope: dict[tuple[ElfFile, ...], _Pairs] = {}
        self._owners: KeyOwners[ElfFile] = KeyOwners()
        self._key_count = 0
        self._reset_index()

    def _reset_index(self) -> None:
        self._owners.remove_all()
        self._sonames: set[str] = set()
        self._version_classes: Memo[tuple[ElfFile, _Keys], _VersionClasses] = Memo(
            lambda key: _list_version_classes(*key)
        )
        self._duplicates: dict[ElfFile, _Duplicates] = {}  # for each indexed file
        self._pairs_by_group: dict[_Group, _Pairs] = {}
        self._results_by_libraries: dict[tuple[ElfFile, ...], _ScopeResult] = {}

    def _find_duplicates(self, file: ElfFile, *, is_indexed: bool) -> _Duplicates:
        """If `is_indexed`, `file` also becomes the owner of its other keys."""
        keys = file.symbols.strong_keys
        self._key_count += len(keys)
        keys_by_owner = self._owners.group_by_owner(keys, file, is_stored=is_indexed)
        if not keys_by_owner:
            return {}
        # A linker defines a symbol for each version's name. No relocation refers to one.
        ignored = self._ignored.union([hash_name(name) | 1 for name in file.defined_versions])
        if file.copies:  # a copy relocation is no second definition
            copied = Counter([hash_name(copy.name) | 1 for copy in file.copies])
            counts = Counter(chain.from_iterable(keys_by_owner.values()))
            ignored = ignored.union([key for key in copied if counts[key] <= copied[key]])
        return {
            owner: duplicate_keys
            for owner, owned_keys in keys_by_owner.items()
            if (duplicate_keys := frozenset(owned_keys) - ignored)
        }

    def _index_files(self, files: tuple[ElfFile, ...]) -> None:
        if any(file.soname in self._sonames for file in files if file not in self._duplicates):
            self._reset_index()
        for file in files:
            if file not in self._duplicates:
                self._duplicates[file] = self._find_duplicates(file, is_indexed=True)
                self._sonames.update([file.soname] if file.soname else ())

    def list_overlaps(self, process: Process) -> list[tuple[Object, Object, Overlap]]:
        """Objects in scope that share a name, the earlier one first."""
        scope = process.scope
        files = tuple([loaded_object.file for loaded_object in scope])
        pairs = self._pairs_by_scope.get(files)
        if pairs is None:
            pairs = self._pairs_by_scope[files] = self._find_pairs(files, process.head.file)
        objects = dict(zip(files, scope, strict=True)) if pairs else {}
        return [
            (objects[first], objects[second], self._overlaps[first, second])
            for first, second in pairs
        ]

    def _find_pairs(self, files: tuple[ElfFile, ...], head: ElfFile) -> _Pairs:
        is_table_repaid = accelerator.numpy and self._key_count > _TABLE_KEY_COUNT
        if is_table_repaid and not isinstance(self._owners, TableKeyOwners):
            self._owners = TableKeyOwners()
            self._reset_index()
        # Most heads are in no other process, and define no name that their libraries define.
        libraries = tuple([file for file in files if file is not head])
        result = self._results_by_libraries.get(libraries)
        if result is None:
            self._index_files(libraries)
            result = self._results_by_libraries[libraries] = self._compare_files(libraries, {})
        head_duplicates = self._duplicates.get(head)
        if head_duplicates is None:
            head_duplicates = self._find_duplicates(head, is_indexed=False)
        if head not in result.owners and result.owners.isdisjoint(head_duplicates):
            return result.pairs
        return self._compare_files(files, head_duplicates).pairs

    def _compare_files(
        self, files: tuple[ElfFile, ...], head_duplicates: _Duplicates
    ) -> _ScopeResult:
        """`head_duplicates` are those of the one file that may not be indexed."""
        groups: dict[ElfFile, list[tuple[ElfFile, _Keys | None]]] = {file: [] for file in files}
        for file in files:
            groups[file].append((file, None))
            for owner, keys in self._duplicates.get(file, head_duplicates).items():
                groups.setdefault(owner, []).append((file, keys))
        pairs: set[tuple[ElfFile, ElfFile]] = set()
        for group in groups.values():
            if len(group) > 1:
                pairs.update(self._find_group_pairs(tuple(group), head_duplicates))
        indexes = {file: index for index, file in enumerate(files)} if pairs else {}
        sorted_pairs = sorted(pairs, key=lambda pair: (indexes[pair[1]], indexes[pair[0]]))
        return _ScopeResult(sorted_pairs, frozenset(groups))

    def _find_group_pairs(self, group: _Group, head_duplicates: _Duplicates) -> _Pairs:
        pairs = self._pairs_by_group.get(group)
        if pairs is None:
            files = [file for file, _ in group]
            owned_keys = frozenset[int]().union(*[keys for _, keys in group if keys])
            keys_by_index = [keys or owned_keys for _, keys in group]
            pairs = self._pairs_by_group[group] = [
                (files[first], files[second])
                for first, second in _iter_pairs(files, keys_by_index, self._version_classes)
                if self._has_overlap(files[first], files[second], head_duplicates)
            ]
        return pairs

    def _has_overlap(self, first: ElfFile, second: ElfFile, head_duplicates: _Duplicates) -> bool:
        pair, get_duplicates = (first, second), self._duplicates.get
        if pair not in self._overlaps and pair not in self._rejected_pairs:
            keys = _collect_shared_keys(
                first,
                get_duplicates(first, head_duplicates),
                second,
                get_duplicates(second, head_duplicates),
            )
            if (overlap := self._find_overlap(first, second, keys)) is None:
                self._rejected_pairs.add(pair)
            else:
                self._overlaps[pair] = overlap
        return pair in self._overlaps
