"""The ELF files installed around a library, at two ranges.

The *nearby* files are those of the `neighbours` table and of the library's own search path. They
answer most queries. The *whole prefix* adds everything below its `bin`, `lib` and so on, which
costs a directory walk.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from linkaudit.elf.symbols import hash_name
from linkaudit.index.patterns import PatternExpander, anchor_in_installation, list_ancestors
from linkaudit.index.table import FileRecord, FileTable, create_record
from linkaudit.loader.files import Files, get_stem
from linkaudit.loader.root import DirectorySummary, is_within, join_path
from linkaudit.memo import Memo
from linkaudit.prefix import PREFIX_PARTS, list_prefixes
from linkaudit.records import NamedTuple
from linkaudit.rulebook.rulebook import Rulebook

MAX_DIRECTORY_ENTRIES = 1_000_000  # below one `lib` or `bin`
_MAX_LEVELS_BELOW_PREFIX = 5  # for a directory such as share/app/plugins
_RECORD_BYTES = 512


class Index(NamedTuple):
    """Results come nearest first, and may repeat."""

    tables: tuple[FileTable, ...]
    is_truncated: bool = False  # by MAX_DIRECTORY_ENTRIES

    def find_dependents(self, name: str) -> Iterator[FileRecord]:
        for table in self.tables:
            yield from table.dependents.get(name, ())

    def find_versions(self, name: str) -> Iterator[FileRecord]:
        """Every library that is `name` or another version of it."""
        for table in self.tables:
            yield from table.libraries.get(get_stem(name), ())

    def find_libraries(self, name: str) -> Iterator[FileRecord]:
        """The libraries that satisfy DT_NEEDED `name` once they are loaded."""
        return (
            record
            for record in self.find_versions(name)
            if name in (record.soname, record.path.rpartition("/")[2])
        )

    def find_definers(self, symbol_name: str) -> Iterator[FileRecord]:
        """The files that may define a symbol."""
        hashed = hash_name(symbol_name)
        for table in self.tables:
            yield from table.find_definers(hashed)

    def list_dlopen_callers(self) -> Iterator[FileRecord]:
        for table in self.tables:
            yield from table.dlopen_callers


class Indexer:
    def __init__(self, files: Files, rulebook: Rulebook) -> None:
        self._files, self._root = files, files.root
        self._data_suffixes = tuple(rulebook.get_table("never_elf")["suffixes"])
        self._data_directories = frozenset(rulebook.get_table("never_elf")["directories"])
        self._nearby_patterns: list[str] = rulebook.get_table("neighbours")
        self.patterns = PatternExpander(self._root, self._data_suffixes)
        self._records: Memo[str, FileRecord | None] = Memo(self._read_record)
        self._pattern_tables: Memo[str, FileTable] = Memo(
            lambda pattern: self._create_table(self.patterns.matches[pattern])
        )
        self._matching: Memo[tuple[str, tuple[str, ...]], Index] = Memo(
            lambda key: self._get_index(anchor_in_installation(*key))
        )
        self._nearby: Memo[tuple[str, tuple[str, ...]], Index] = Memo(
            lambda key: self._create_nearby_index(*key)
        )
        self._tree_listings: Memo[str, list[str] | None] = Memo(self._scan_tree)
        self._tree_tables: Memo[str, FileTable | None] = Memo(self._create_tree_table)

    def get_matching(self, directory: str, patterns: Sequence[str]) -> Index:
        """The files that match `patterns`, from `directory` up to its outermost prefix."""
        return self._matching[directory, tuple(patterns)]

    def get_nearby(self, directory: str, search_directories: Iterable[str]) -> Index:
        """`search_directories` matter in a stack that has one prefix for each package."""
        return self._nearby[directory, tuple(search_directories)]

    def _create_nearby_index(self, directory: str, search_directories: Iterable[str]) -> Index:
        patterns = anchor_in_installation(directory, self._nearby_patterns)
        real_directories = filter(None, map(self._root.resolve_directory, search_directories))
        return self._get_index([*patterns, *(join_path(path, "*") for path in real_directories)])

    def get_whole_prefix(self, directory: str, nearby: Index) -> Index:
        tables = [self._tree_tables[top] for top in self._list_trees(directory)]
        return Index((*nearby.tables, *filter(None, tables)), is_truncated=None in tables)

    def get_tree(self, top: str, *, recursive: bool) -> Index:
        """The files in directory `top`, and if `recursive` all those below it."""
        if not recursive:
            return self._get_index([join_path(top, "*")])
        table = self._tree_tables[top]
        return Index((table,)) if table else Index((), is_truncated=True)

    def find_prefixes(self, directory: str) -> list[str]:
        """The installations that contain `directory`, innermost first."""
        if prefixes := list_prefixes(directory):
            # /var is no installation, though /var/lib/app/lib has it as an outer prefix.
            return [prefixes[0], *(p for p in prefixes[1:] if self._is_installation(p))]
        ancestors = list_ancestors(directory)[: _MAX_LEVELS_BELOW_PREFIX + 1]
        return [path for path in ancestors if self._is_installation(path)][:1]

    def _is_installation(self, directory: str) -> bool:
        return bool(self._root.resolve_directory(join_path(directory, "bin")))

    def _list_trees(self, directory: str) -> list[str]:
        prefixes = self.find_prefixes(directory)
        tops = [join_path(prefix, part) for prefix in reversed(prefixes) for part in PREFIX_PARTS]
        trees: list[str] = []
        for top in filter(None, map(self._root.resolve_directory, tops)):
            if not any(is_within(top, tree) for tree in trees):
                trees.append(top)
        return trees

    def _get_index(self, patterns: Iterable[str]) -> Index:
        tables = map(self._pattern_tables.__getitem__, dict.fromkeys(patterns))
        return Index(tuple([table for table in tables if table.records]))

    def _create_table(self, paths: Iterable[str]) -> FileTable:
        real_paths = dict.fromkeys(filter(None, map(self._root.get_real_path, paths)))
        return FileTable(filter(None, map(self._records.__getitem__, real_paths)))

    def _read_record(self, real_path: str) -> FileRecord | None:
        file = self._files.peek_file(real_path)
        if file is None:
            return None
        record = create_record(real_path, file)
        self._files.memory_bytes += _RECORD_BYTES + 2 * len(record.keys)
        return record

    def _create_tree_table(self, top: str) -> FileTable | None:
        paths = self.list_tree(top)
        return None if paths is None else self._create_table(paths)

    def list_tree(self, top: str) -> list[str] | None:
        """The files below `top` that may be ELF; None past MAX_DIRECTORY_ENTRIES entries."""
        return self._tree_listings[top]

    def _scan_tree(self, top: str) -> list[str] | None:
        paths, pending, entry_count = [], [top], 0
        while pending and entry_count <= MAX_DIRECTORY_ENTRIES:
            directory = pending.pop()
            summary = self._root.walked_directories.get(directory) or self._scan_directory(
                directory
            )
            entry_count += summary.entry_count
            pending += [
                join_path(directory, name)
                for name in summary.subdirectories
                if name not in self._data_directories
            ]
            paths += [
                join_path(directory, name)
                for name in summary.other_names
                if not name.endswith(self._data_suffixes)
            ]
        return sorted(paths) if entry_count <= MAX_DIRECTORY_ENTRIES else None

    def _scan_directory(self, directory: str) -> DirectorySummary:
        subdirectories: list[str] = []
        other_names: list[str] = []
        with suppress(OSError), self._root.scan_directory(directory) as entries:
            for entry in entries:
                is_directory = entry.is_dir(follow_symlinks=False)
                (subdirectories if is_directory else other_names).append(entry.name)
        return DirectorySummary(len(subdirectories) + len(other_names), subdirectories, other_names)
