"""Inference of a module's own directories from the paths that it adds to the environment."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from linkaudit.globs import Globs
from linkaudit.inventory.modules.tool import LoadResult
from linkaudit.loader.root import is_within, join_path
from linkaudit.prefix import PREFIX_PARTS, get_prefix

Additions = Mapping[str, str]  # each directory that a load adds, with the prefix inferred from it

# Where the tools count how often an entry was added to a variable.
_REFERENCE_COUNT_VARIABLES = ("__LMOD_REF_COUNT_{}", "__MODULES_SHARE_{}", "{}_modshare")


class PrefixFinder:
    def __init__(self, table: Mapping[str, Any], start: LoadResult) -> None:
        self._part_lists: Sequence[str] = table["part_lists"]
        self._prefix_lists: Sequence[str] = table["prefix_lists"]
        self._prefix_variables = Globs(table["prefix_variables"])
        self._prefix_hints = Globs(table["prefix_hints"])
        self._system_directories = Globs(table["system_directories"])
        home = os.path.realpath(start.variables.get("HOME") or "/")
        self._home_directories = {
            home,
            join_path(home, ".local"),
            *(join_path(home, p) for p in ("bin", ".local/bin")),
        }
        self._modulepath = [os.path.realpath(directory) for directory in start.modulepath]

    def find_additions(self, before: LoadResult, after: LoadResult) -> dict[str, str]:
        additions = {}
        for name in (*self._part_lists, *self._prefix_lists):
            for entry in _count_references(after, name) - _count_references(before, name):
                additions[entry] = (
                    entry if name in self._prefix_lists else get_prefix(os.path.normpath(entry))
                )
        for name, value in after.variables.items() - before.variables.items():
            if name in self._prefix_variables or (
                name in self._prefix_hints and _list_prefix_parts(value)
            ):
                additions[value] = value
        return {
            os.path.realpath(entry): os.path.realpath(prefix)
            for entry, prefix in sorted(additions.items())
            if entry.startswith("/")
        }

    def select_own_directories(
        self, added: Additions, dependency_additions: Additions, *, is_gateway: bool
    ) -> list[str]:
        """The module's own directories to walk, whether or not they exist."""
        dependency_directories = {*dependency_additions, *dependency_additions.values()}
        directories: set[str] = set()
        for directory, prefix in added.items():
            if directory in dependency_additions or self._is_system(directory):
                continue
            if prefix in dependency_directories or self._is_system(prefix):
                directories.add(directory)
            elif is_gateway or self._contains_other_software(prefix):
                # What a compiler's modules install is often inside its prefix, and not its own.
                directories.update(
                    _list_prefix_parts(prefix), [directory] if directory != prefix else []
                )
            else:
                directories.add(prefix)
        return sorted(
            path
            for path in directories
            if not any(is_within(path, parent) for parent in directories - {path})
        )

    def _is_system(self, directory: str) -> bool:
        return directory in self._home_directories or (
            directory in self._system_directories and not _is_below_multiarch(directory)
        )

    def _contains_other_software(self, prefix: str) -> bool:
        return prefix.count("/") == 1 or any(is_within(path, prefix) for path in self._modulepath)


def _is_below_multiarch(directory: str) -> bool:
    """Whether `directory` is below a multiarch directory. A glob's `*` also matches `/`."""
    return "/" in directory.partition("-linux-gnu")[2]


def _count_references(load: LoadResult, name: str) -> Counter[str]:
    """A module that adds an entry which is already present only increments its reference count."""
    reference_counts = Counter(load.get_entries(name))
    for template in _REFERENCE_COUNT_VARIABLES:
        text = load.variables.get(template.format(name), "")
        for entry, count in re.findall(r"([^:;]+):(\d{1,9})(?:[:;]|$)", text):
            if entry in reference_counts:
                reference_counts[entry] = max(reference_counts[entry], int(count))
    return reference_counts


def _list_prefix_parts(prefix: str) -> list[str]:
    return [path for part in PREFIX_PARTS if os.path.isdir(path := join_path(prefix, part))]


def find_foreign_directories(
    own_directories: Sequence[str], dependency_additions: Additions
) -> frozenset[str]:
    """The dependencies' directories that are strictly below one of `own_directories`."""
    directories = {*dependency_additions, *dependency_additions.values()}
    return frozenset(
        directory
        for directory in directories.difference(own_directories)
        if any(is_within(directory, parent) for parent in own_directories)
    )
