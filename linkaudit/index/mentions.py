"""Which callers of dlopen have a plugin's file name or directory among their constants."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from linkaudit.elf.contents import find_byte_strings, read_chunks
from linkaudit.elf.errors import ElfError
from linkaudit.globs import Globs
from linkaudit.index.installation import Index
from linkaudit.loader.files import Files, Object
from linkaudit.memo import Memo
from linkaudit.prefix import PREFIX_PARTS

MAX_SEARCHED_BYTES = 256 << 20  # of the files that call dlopen, nearest first

_LIBRARY_SUFFIX = re.compile(rb"\.so[.0-9]*\0")
# A format such as "libapp_%s.so.%d", or a prefix such as "libapp_plugin_".
_NAME_PATTERN = re.compile(rb"lib(?:[\w+.-]{3,64}%[sdu][\w+.%-]{0,64}|[\w+-]{6,64})(?=\0)")
_NAME_AT_END = re.compile(rb"[\w.+-]*$")


class Mentions:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._library_names: Memo[str, frozenset[str]] = Memo(self._read_library_names)
        self._name_patterns: Memo[str, Globs] = Memo(self._read_name_patterns)
        self._has_directory: Memo[tuple[str, str], bool] = Memo(
            lambda key: self._search_directory(*key)
        )

    def is_mentioned(self, plugin: Object, caller_path: str) -> bool:
        return self.is_named(plugin, caller_path) or (
            caller_path != plugin.real_path and self._has_directory[caller_path, plugin.origin]
        )

    def is_named(self, plugin: Object, caller_path: str) -> bool:
        if caller_path == plugin.real_path:
            return False
        names = self._library_names[caller_path]
        return plugin.label in names or plugin.real_path.rpartition("/")[2] in names

    def find_callers(self, plugin: Object, index: Index) -> Iterator[Object]:
        budget = MAX_SEARCHED_BYTES
        for path, size in dict.fromkeys((r.path, r.size) for r in index.list_dlopen_callers()):
            if size <= budget:
                budget -= size
                if self.is_mentioned(plugin, path) and (caller := self._files.get(path)):
                    yield caller

    def is_name_computed(self, plugin: Object, users: Iterable[Object]) -> bool:
        """Whether one of `users` has a format or a prefix from which the plugin's name is built."""
        return any(
            user.file is not plugin.file and plugin.label in self._name_patterns[user.real_path]
            for user in users
        )

    def _read_name_patterns(self, path: str) -> Globs:
        patterns: set[bytes] = set()
        with suppress(ElfError):
            file = self._files.peek_file(path)
            for piece in read_chunks(file) if file else ():
                patterns.update(_NAME_PATTERN.findall(piece))
        return Globs([re.sub("%[sdu]", "*", os.fsdecode(text)) + "*" for text in sorted(patterns)])

    def _read_library_names(self, path: str) -> frozenset[str]:
        names: set[str] = set()
        with suppress(ElfError):
            file = self._files.peek_file(path)
            for piece in read_chunks(file) if file else ():
                names.update(_find_library_names(piece))
        return frozenset(names)

    def _search_directory(self, path: str, directory: str) -> bool:
        parent, name = ["", *directory.split("/")][-2:]
        file = self._files.peek_file(path)
        if file is None or name in PREFIX_PARTS or "-linux-" in name:
            return False
        # One word alone, such as "plugins", would match nearly any caller.
        with suppress(ElfError):
            return bool(find_byte_strings(file, [os.fsencode(f"{parent}/{name}")]))
        return False


def _find_library_names(data: bytes) -> Iterable[str]:
    for match in _LIBRARY_SUFFIX.finditer(data):
        stem = _NAME_AT_END.search(data, max(match.start() - 100, 0), match.start())
        if stem and stem[0]:
            yield os.fsdecode(stem[0] + match[0][:-1])
