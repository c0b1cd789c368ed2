"""File system probes that the scheduler detectors share."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Protocol

from linkaudit.elf.contents import read_symbols, search_pattern
from linkaudit.elf.file import ElfFile
from linkaudit.globs import Globs
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files, Object
from linkaudit.loader.root import Root, join_path
from linkaudit.loader.start import Loader
from linkaudit.prefix import get_prefix
from linkaudit.records import NamedTuple
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings
from linkaudit.site.libraries import Libraries
from linkaudit.site.versions import Version


class SiteContext(Protocol):
    """The part of an audit's context that site facts come from."""

    @property
    def settings(self) -> Settings: ...
    @property
    def rulebook(self) -> Rulebook: ...
    @property
    def root(self) -> Root: ...
    @property
    def environment(self) -> Environment: ...
    @property
    def files(self) -> Files: ...
    @property
    def loader(self) -> Loader: ...
    @property
    def libraries(self) -> Libraries: ...
    @property
    def host(self) -> SiteContext: ...


class Fact(NamedTuple):
    name: str
    value: str
    evidence: str


class Scheduler(NamedTuple):
    """A scheduler that is installed or assumed."""

    name: str  # its key in the `schedulers` table
    version: Version
    evidence: str  # for the version, or else for its presence
    configured: bool  # it belongs to a cluster, unlike an unconfigured client package
    facts: tuple[Fact, ...] = ()
    problems: tuple[str, ...] = ()  # files that should have been readable
    directories: tuple[str, ...] = ()  # the real directories of its own libraries
    installed: Version = ()  # the detected version, even if `version` is an assumption


def get_dirname(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def get_basename(path: str) -> str:
    return path.rpartition("/")[2]


def get_install_prefix(path: str) -> str:
    """The prefix that a file is installed in."""
    return get_prefix(get_dirname(path))


def read_text(root: Root, path: str) -> str:
    """Raises OSError."""
    return os.fsdecode(root.read_file(path))


def list_matching_paths(root: Root, directory: str, *patterns: str) -> list[str]:
    """The paths of a directory's entries that match a glob."""
    globs, real = Globs(patterns), root.resolve_directory(directory)
    literal_prefixes = tuple(
        pattern.split("*")[0].split("?")[0].split("[")[0] for pattern in patterns
    )
    names = [
        name
        for name in (real and root.get_listing(real)) or ()
        if name.startswith(literal_prefixes)
    ]
    return [join_path(directory, name) for name in sorted(names) if name in globs]


def find_first_existing(root: Root, paths: Iterable[str]) -> str:
    return next((path for path in paths if path.startswith("/") and root.get_real_path(path)), "")


def find_commands(context: SiteContext, *names: str) -> Iterator[str]:
    """Every command of these names: those on PATH, then those in the default prefixes."""
    prefixes = context.rulebook.get_table("scheduler_prefixes")
    default_directories = [f"{prefix}/{part}" for prefix in prefixes for part in ("bin", "sbin")]
    for directory in dict.fromkeys(
        (*context.environment.get("PATH").split(":"), *default_directories)
    ):
        yield from filter(None, (context.root.find_command(name, directory) for name in names))


def get_command_prefix(root: Root, command: str) -> str:
    return get_dirname(get_dirname(root.get_real_path(command) or command))


def list_library_directories(root: Root, prefix: str) -> list[str]:
    """The real `lib64`, `lib` and multiarch directories of a prefix."""
    lib = join_path(prefix, "lib")
    paths = (join_path(prefix, "lib64"), lib, *list_matching_paths(root, lib, "*-linux-gnu"))
    return list(dict.fromkeys(filter(None, map(root.resolve_directory, paths))))


def read_symbol_bytes(file: ElfFile, name: str) -> bytes:
    """The contents of an exported variable; empty if there is none."""
    symbol = file.symbols.find_definition(name)
    return b"".join(filter(None, read_symbols(file, [symbol]))) if symbol else b""


def read_symbol_text(file: ElfFile, name: str) -> str:
    return os.fsdecode(read_symbol_bytes(file, name).partition(b"\0")[0])


def search_constants(elf_object: Object, pattern: str) -> str:
    """The first group of a regular expression's first match in a file's constants."""
    match = search_pattern(elf_object.file, pattern.encode())
    return os.fsdecode(match[1]) if match else ""


def search_text_file(root: Root, path: str, pattern: str) -> str:
    """The first group of `pattern`'s first match in `path`; empty if it is unreadable."""
    try:
        match = re.search(pattern, read_text(root, path), re.MULTILINE)
    except OSError:
        return ""
    return match[1] if match else ""
