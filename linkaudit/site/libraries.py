"""Recognising well-known libraries by their contents: the `libraries` table in rules/data."""

from collections.abc import Mapping, Sequence

from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import hash_name
from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo

_SIGNATURE_KEYS = ("defines", "imports", "soname", "needs")


def get_needed_names(file: ElfFile) -> list[str]:
    """The file names of DT_NEEDED entries. Under Spack's `bind: true` an entry is a path."""
    return [name.rpartition("/")[2] for name in file.needed]


def needs_library(file: ElfFile, *prefixes: str) -> bool:
    """Whether the file name of a DT_NEEDED entry starts with one of `prefixes`."""
    return any(name.startswith(prefixes) for name in get_needed_names(file))


def get_dependency(process: Process, user: Object, name: str) -> Object | None:
    """The object that a DT_NEEDED entry of `user` loaded. `process.names` omits `$ORIGIN` paths."""
    if "$" not in name:
        return process.names.get(name)
    file_name = name.rpartition("/")[2]
    for library in process.get_dependencies(user):
        if file_name in (library.label, library.path.rpartition("/")[2]):
            return library
    return None


class Libraries:
    """A file is of a kind if it matches any one of that kind's signatures:

    defines   it defines one of these symbols (a program's copy of a variable does not count)
    imports   it imports or copies one of these symbols
    soname    its soname matches one of these globs
    needs     the file name of one of its DT_NEEDED entries matches one of these globs
    """

    def __init__(self, table: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
        signatures: dict[str, dict[str, list[str]]] = {key: {} for key in _SIGNATURE_KEYS}
        for kind, entry in table.items():
            for key, names in entry.items():
                if key not in signatures:
                    raise UsageError(
                        f"library '{kind}': {format_unknown_name('key', key, _SIGNATURE_KEYS)}"
                    )
                for name in names:
                    signatures[key].setdefault(name, []).append(kind)
        self._defines, self._imports = signatures["defines"], signatures["imports"]
        self._names_by_hash: dict[int, list[str]] = {}
        for name in self._defines:
            self._names_by_hash.setdefault(hash_name(name) | 1, []).append(name)
        self._symbol_hashes = frozenset(self._names_by_hash)
        self._by_soname, self._by_needed_name = (
            _create_name_matcher(signatures["soname"]),
            _create_name_matcher(signatures["needs"]),
        )
        self.kinds: Memo[ElfFile, frozenset[str]] = Memo(self._detect_kinds)

    def _detect_kinds(self, file: ElfFile) -> frozenset[str]:
        symbols = file.symbols
        copied = {copy.name for copy in file.copies}
        kinds = set(self._by_soname[file.soname]) if file.soname else set()
        kinds.update(*map(self._by_needed_name.__getitem__, get_needed_names(file)))
        for key in self._symbol_hashes & symbols.keys:
            for name in self._names_by_hash[key]:
                if name not in copied and symbols.find_definition(name):
                    kinds.update(self._defines[name])
        for name in self._imports.keys() & symbols.imports.keys() | self._imports.keys() & copied:
            kinds.update(self._imports[name])
        return frozenset(kinds)

    def has_kind(self, library: Object, kind: str) -> bool:
        return kind in self.kinds[library.file]

    def list_loaded(self, process: Process, kind: str) -> list[Object]:
        """The objects of a kind that are in scope, in load order."""
        return [library for library in process.scope if kind in self.kinds[library.file]]


def _create_name_matcher(patterns: dict[str, list[str]]) -> Memo[str, list[str]]:
    """A cache that maps a library name to its kinds."""
    all_globs = Globs(patterns)
    globs_by_pattern: Memo[str, Globs] = Memo(lambda pattern: Globs([pattern]))

    def match_kinds(name: str) -> list[str]:
        if name not in all_globs:
            return []
        return [
            kind
            for pattern, pattern_kinds in patterns.items()
            if name in globs_by_pattern[pattern]
            for kind in pattern_kinds
        ]

    return Memo(match_kinds)
