"""The ELF files of a prefix, and their dependencies by name."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from tools.accuracy.elf_reader import ElfSummary, read_summary
from tools.accuracy.prefix import Prefix

SCRIPT_READ_LIMIT = 65536


def traverse_breadth_first(start: str, get_neighbors: Callable[[str], Iterable[str]]) -> list[str]:
    order, visited = [start], {start}
    for path in order:
        neighbors = sorted(set(get_neighbors(path)) - visited)
        visited.update(neighbors)
        order += neighbors
    return order[1:]


class FileIndex:
    def __init__(self, prefix: Prefix) -> None:
        self.prefix = prefix
        self.files: dict[str, ElfSummary] = {}
        # For each real path: itself, and the symlinks that resolve to it.
        self.aliases: dict[str, list[str]] = defaultdict(list)
        # The words in scripts that mention LD_LIBRARY_PATH, and those scripts' names.
        self.wrapper_words: set[str] = set()
        for directory in prefix.list_audited_directories():
            for parent, _, names in sorted(os.walk(prefix.get_host_path(directory))):
                for name in sorted(names):
                    self._add_file(os.path.join(parent, name))
        paths_by_name = defaultdict(set)
        for path, summary in self.files.items():
            for alias in (*self.aliases[path], summary.soname or path):
                paths_by_name[os.path.basename(alias)].add(path)
        self.dependencies: dict[str, list[str]] = defaultdict(list)
        self.dependents: dict[str, list[str]] = defaultdict(list)
        for path, summary in self.files.items():
            for name in summary.needed:
                for dependency in sorted(paths_by_name[os.path.basename(name)] - {path}):
                    self.dependencies[path].append(dependency)
                    self.dependents[dependency].append(path)

    def _add_file(self, host_path: str) -> None:
        path = self.prefix.strip_root(host_path)
        if os.path.islink(host_path):
            self.aliases[self.prefix.resolve_symlinks(path)].append(path)
            return
        if not os.path.isfile(host_path):
            return
        with open(host_path, "rb") as stream:
            magic = stream.read(4)
            script = stream.read(SCRIPT_READ_LIMIT) if magic.startswith(b"#!") else b""
        if b"LD_LIBRARY_PATH" in script:
            self.wrapper_words.update(re.findall(r"[\w.+-]+", os.fsdecode(script)))
            self.wrapper_words.add(os.path.basename(path))
        elif magic == b"\x7fELF" and (summary := read_summary(path, host_path)):
            self.files[path] = summary
            self.aliases[path].append(path)

    def list_transitive_dependents(self, path: str) -> list[str]:
        """Nearest first."""
        return traverse_breadth_first(path, self.dependents.__getitem__)

    def list_transitive_dependencies(self, path: str) -> list[str]:
        return traverse_breadth_first(path, self.dependencies.__getitem__)

    def may_have_wrapper(self, program: str) -> bool:
        name = os.path.basename(program)
        return not self.wrapper_words.isdisjoint({name, os.path.splitext(name)[0]})
