"""What `--without` and `--without-list` remove."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase

from linkaudit.errors import UsageError
from linkaudit.loader.reduced_root import ReducedRoot
from linkaudit.loader.root import MAX_TEXT_BYTES, Root, join_path
from linkaudit.records import NamedTuple
from linkaudit.settings import Settings

MODULE_PREFIX = "module:"
_WILDCARD = r"[*?\[]"
_DIVERSION = r"(?:diverted by \S+|locally diverted) to: (/.*)"  # where the previous entry really is
_IGNORED_LINES = ("#", "package diverts others to: ", "(contains no files)")


class Removal(NamedTuple):
    paths: frozenset[str]  # only the last component may be a symlink
    patterns: tuple[str, ...]  # for files in any directory
    modules: tuple[str, ...]  # patterns, which only `linkaudit modules` can resolve
    module_directories: frozenset[str] = frozenset()  # the result of resolving them

    def create_root(self, base: Root) -> ReducedRoot:
        return ReducedRoot(base, self.paths | self.module_directories, self.patterns)


def list_module_patterns(settings: Settings) -> tuple[str, ...]:
    specs = [text for text in settings.without if text.startswith(MODULE_PREFIX)]
    return tuple(filter(None, (text.removeprefix(MODULE_PREFIX) for text in specs)))


def resolve_removal(settings: Settings, root: Root, system_directories: Container[str]) -> Removal:
    """Raises `UsageError` for a path that matches nothing, or every name would seem safe."""
    paths, patterns = set(), []
    for text in settings.without:
        if not text.removeprefix(MODULE_PREFIX):
            raise UsageError(f"--without '{text}': expected a path, a glob or module:NAME")
        if text.startswith(MODULE_PREFIX):
            continue
        if text.startswith("*") or ("/" not in text and re.search(rf"\.so|{_WILDCARD}", text)):
            patterns.append(text)
        elif matches := _expand_glob(root, text):
            paths.update(matches)
        else:
            advice = "" if "/" in text else f"; for a module, write {MODULE_PREFIX}{text}"
            raise UsageError(f"--without {text}: no such file or directory{advice}")
    for list_path in settings.without_lists:
        listed_paths = set(_select_listed(root, _read_list(list_path), system_directories))
        if not listed_paths:
            raise UsageError(f"--without-list {list_path}: it lists no file that exists")
        paths |= listed_paths
    return Removal(frozenset(paths), tuple(patterns), list_module_patterns(settings))


def _resolve_entry(root: Root, path: str) -> str:
    """`path` with the symlinks of its directory followed, as `rm` does; empty if it is absent."""
    head, name = os.path.split(path)
    directory = root.resolve_directory(head)
    entry = join_path(directory, name) if directory else ""
    return entry if entry and (root.read_link(entry) or root.get_real_path(entry)) else ""


def _expand_glob(root: Root, pattern: str) -> list[str]:
    absolute_pattern = os.path.abspath(pattern)
    paths = [absolute_pattern]
    if not _resolve_entry(root, absolute_pattern):
        paths = ["/"]
        for part in absolute_pattern.split("/")[1:]:
            paths = [
                join_path(directory, name)
                for directory in paths
                for name in (root.list_names(directory) if re.search(_WILDCARD, part) else [part])
                if fnmatchcase(name, part)
            ]
    entries = list(filter(None, (_resolve_entry(root, path) for path in paths)))
    # A prefix that is named through a symlink, such as `current`, is removed with that symlink.
    return [*entries, *filter(None, map(root.get_real_path, filter(root.is_directory, entries)))]


def _read_list(list_path: str) -> list[str]:
    try:
        with open(list_path, "rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"--without-list {list_path}: {error.strerror}") from None
    if len(content) > MAX_TEXT_BYTES:
        limit = f"over the limit of {MAX_TEXT_BYTES >> 20} MiB"
        raise UsageError(f"--without-list {list_path}: {limit}")
    paths: list[str] = []
    for line_number, line in enumerate(map(os.fsdecode, content.splitlines()), 1):
        if diversion := re.fullmatch(_DIVERSION, line):
            paths[-1:] = [diversion[1]]
        elif line.strip() and not line.startswith(_IGNORED_LINES):
            if "\0" in line or not (line.startswith("/") or os.path.lexists(line)):
                raise UsageError(f"--without-list {list_path}: line {line_number} is not a path")
            paths.append(os.path.abspath(line))
    return paths


def _select_listed(
    root: Root, paths: Sequence[str], system_directories: Container[str]
) -> Iterator[str]:
    """A package's list has the directories that it shares with others, and those remain.

    So a directory is removed only if no listed path is above or below it.
    """
    listed_paths = set(paths)
    ancestors = {ancestor for path in paths for ancestor in _list_ancestors(path)}
    for path in paths:
        if not (entry := _resolve_entry(root, path)):
            continue
        is_shared = root.is_directory(entry) and (
            path in ancestors
            or path in system_directories
            or not (root.read_link(entry) or listed_paths.isdisjoint(_list_ancestors(path)))
        )
        if not is_shared:
            yield entry


def _list_ancestors(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
