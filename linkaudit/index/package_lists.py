"""The file lists that conda, pip and dpkg keep for a prefix.

They tell a library that was deleted from one that no installed package ever supplied.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from linkaudit.index.installation import Indexer
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo


class PackageLists:
    def __init__(self, root: Root, indexer: Indexer, patterns: Sequence[str]) -> None:
        self._root, self._indexer, self._patterns = root, indexer, patterns
        self._names: Memo[tuple[str, str], frozenset[str]] = Memo(
            lambda key: self._read_names(*key)
        )

    def is_listed(self, library_name: str, directory: str) -> bool:
        """Whether a package of the installation around `directory` has a file of this name."""
        prefixes = self._indexer.find_prefixes(directory)
        suffix = ".so" if ".so" in library_name else os.path.splitext(library_name)[1]
        return any(library_name in self._names[prefix, suffix] for prefix in prefixes)

    def is_packaged_empty(self, path: str) -> bool:
        """Whether conda or pip records the digest of an empty file for `path`."""
        directory, name = os.path.split(path)
        # One line of a RECORD, or one object of conda's JSON.
        entry = re.escape(os.fsencode(f"{os.path.basename(directory)}/{name}"))
        pattern = entry + rb'(?:,sha256=47DEQpj8HBSa|",[^{}]{0,400}"e3b0c44298fc1c14)'
        prefixes = self._indexer.find_prefixes(directory)
        return any(re.search(pattern, data) for p in prefixes for data in self._read_lists(p))

    def _read_names(self, prefix: str, suffix: str) -> frozenset[str]:
        """The listed names that contain `suffix`, which are few of all those in the lists."""
        return frozenset().union(*(_parse_names(data, suffix) for data in self._read_lists(prefix)))

    def _read_lists(self, prefix: str) -> Iterator[bytes]:
        for pattern in self._patterns:
            parent, _, name = os.path.normpath(join_path(prefix, pattern)).rpartition("/")
            for directory in self._indexer.patterns.matches[parent]:
                for entry in self._root.list_names(directory):
                    if entry == name or (name[0] == "*" and entry.endswith(name[1:])):
                        with suppress(OSError):
                            yield self._root.read_file(join_path(directory, entry))


def _parse_names(data: bytes, suffix: str) -> set[str]:
    """`data` is JSON, CSV or one path a line. Only the file names matter, so none is parsed."""
    names = set()
    start = re.escape(os.fsencode(suffix)) if suffix else b"/"
    for match in re.finditer(start + rb'[^/",\n]{0,255}+(?=[",\n])', data):
        text = data[max(match.start() - 255, 0) : match.end()]
        names.add(os.fsdecode(text[max(map(text.rfind, b'/"\n')) + 1 :]))
    return names
