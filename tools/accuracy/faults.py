"""Generating faults. Each generator's order depends only on the prefix and the seed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from tools.accuracy import elf_editor
from tools.accuracy.elf_reader import ElfSummary, Symbol, read_symbols
from tools.accuracy.file_index import FileIndex
from tools.accuracy.oracle import Oracle
from tools.accuracy.probes import GLIBC_LOADER, get_direct_probe

EDIT_SIZE_LIMIT = 200 << 20
# The remainder are chosen among all definitions, so that some faults are harmless.
REFERENCED_FRACTION = 0.75
CONFLICT_SONAME = "libinjected.so.1"


class Fault(NamedTuple):
    path: str
    description: str
    get_contents: Callable[[], dict[str, bytes | None]]
    # A dependent that refers to the removed symbol or version; it is probed first.
    dependent: str | None = None
    # A reference that binds to this file is a failure, even if loading succeeds.
    conflicting_library: str | None = None
    is_deletion: bool = False


def shuffle_items[T](items: Iterable[T], random: Random) -> list[T]:
    shuffled = list(items)
    random.shuffle(shuffled)
    return shuffled


def is_editable(file: ElfSummary) -> bool:
    """The probes themselves need libc and the loader."""
    name = file.soname or ""
    return file.size <= EDIT_SIZE_LIMIT and name != "libc.so.6" and not GLIBC_LOADER.fullmatch(name)


class FaultGenerator:
    def __init__(self, index: FileIndex, oracle: Oracle, random: Random) -> None:
        self.index = index
        self.oracle = oracle
        self.random = random
        self.get_host_path = index.prefix.get_host_path
        self.files = shuffle_items(filter(is_editable, index.files.values()), random)
        self.needed_libraries = [file for file in self.files if index.dependents[file.path]]

    def delete_library(self, file: ElfSummary) -> Fault | None:
        return Fault(file.path, "deleted", lambda: {file.path: None}, is_deletion=True)

    def empty_library(self, file: ElfSummary) -> Fault | None:
        return Fault(file.path, "truncated to 0 bytes", lambda: {file.path: b""})

    def swap_library(self, file: ElfSummary) -> Fault | None:
        """Prefer a library with the same stem: another release or variant."""
        other_paths = [
            other_path.path for other_path in self.needed_libraries if other_path is not file
        ]
        stem = re.split(r"[-_.]", os.path.basename(file.path))[0]
        directory = os.path.dirname(file.path)
        candidates = [
            path for path in other_paths if re.split(r"[-_.]", os.path.basename(path))[0] == stem
        ] or [path for path in other_paths if os.path.dirname(path) == directory]
        if not candidates:
            return None
        replacement = self.random.choice(candidates)
        return Fault(
            file.path,
            f"replaced by a copy of {replacement}",
            lambda: {file.path: Path(self.get_host_path(replacement)).read_bytes()},
        )

    def remove_search_path(self, file: ElfSummary) -> Fault | None:
        if not file.search_path:
            return None
        host_path = self.get_host_path(file.path)
        return Fault(
            file.path,
            f"patchelf --remove-rpath (it was {file.search_path})",
            lambda: {file.path: elf_editor.run_patchelf(host_path, "--remove-rpath")},
        )

    def _read_definitions(self, path: str) -> list[Symbol]:
        return [symbol for symbol in read_symbols(self.get_host_path(path)) if symbol.is_defined]

    def _choose_definition(self, path: str, definitions: list[Symbol]) -> tuple[Symbol, str]:
        """One of `definitions`, and a dependent of `path`, which usually refers to it."""
        dependent = self.random.choice(self.index.dependents[path])
        references = {
            (symbol.name, symbol.version)
            for symbol in read_symbols(self.get_host_path(dependent))
            if not symbol.is_defined
        }
        referenced = [item for item in definitions if (item.name, item.version) in references]
        use_referenced = self.random.random() < REFERENCED_FRACTION and referenced
        return self.random.choice(referenced if use_referenced else definitions), dependent

    def remove_symbol(self, file: ElfSummary) -> Fault | None:
        if not (definitions := self._read_definitions(file.path)):
            return None
        symbol, dependent = self._choose_definition(file.path, definitions)
        indexes = [item.table_index for item in definitions if item.name == symbol.name]
        host_path = self.get_host_path(file.path)
        return Fault(
            file.path,
            f"{symbol.name} made local",
            lambda: {file.path: elf_editor.localize_symbols(host_path, indexes)},
            dependent,
        )

    def remove_version(self, file: ElfSummary) -> Fault | None:
        if not file.has_version_definitions:
            return None
        if not (
            definitions := [item for item in self._read_definitions(file.path) if item.version]
        ):
            return None
        symbol, dependent = self._choose_definition(file.path, definitions)
        host_path = self.get_host_path(file.path)
        return Fault(
            file.path,
            f"version {symbol.version} renamed to {symbol.version[1:]}",
            lambda: {file.path: elf_editor.rename_version(host_path, symbol.version)},
            dependent,
        )

    def add_conflict(self, file: ElfSummary) -> Fault | None:
        """Link `file` first with a library that redefines a function of one of its dependencies."""
        probe = get_direct_probe(self.index, file.path)
        if probe is None or not self.index.dependencies[file.path]:
            return None
        result = self.oracle.run_probe(probe, record_bindings=True)
        direct = [
            path for path in self.index.dependencies[file.path] if path in result.loaded_paths
        ]
        closure = {file.path, *self.index.list_transitive_dependencies(file.path)}
        bindings = [item for item in result.bindings if {item.source, item.target} <= closure]
        providers = sorted({item.target for item in bindings} - {file.path})
        providers = [path for path in providers if is_editable(self.index.files[path])]
        if not direct or not providers:
            return None
        provider = self.random.choice(providers)
        bound_names = {item.symbol for item in bindings if item.target == provider}
        names = [
            symbol.name
            for symbol in self._read_definitions(provider)
            if (symbol.type, symbol.binding) == ("FUNC", "GLOBAL") and symbol.name in bound_names
        ]
        if not names:
            return None
        name, symbol_type = self.random.choice(names), self.random.choice(["function", "variable"])
        # The search path of `file` already reaches this directory.
        library = os.path.join(os.path.dirname(direct[0]), CONFLICT_SONAME)
        host_path = self.get_host_path(file.path)
        return Fault(
            file.path,
            f"patchelf --add-needed {CONFLICT_SONAME}, which defines {name} of {provider}"
            f" as a {symbol_type}",
            lambda: {
                library: elf_editor.compile_conflicting_library(CONFLICT_SONAME, name, symbol_type),
                file.path: elf_editor.run_patchelf(host_path, "--add-needed", CONFLICT_SONAME),
            },
            conflicting_library=library,
        )


FAULT_KINDS = {
    "delete-library": FaultGenerator.delete_library,
    "empty-library": FaultGenerator.empty_library,
    "swap-library": FaultGenerator.swap_library,
    "remove-search-path": FaultGenerator.remove_search_path,
    "remove-symbol": FaultGenerator.remove_symbol,
    "remove-version": FaultGenerator.remove_version,
    "add-conflict": FaultGenerator.add_conflict,
}
KINDS_FOR_ANY_FILE = {"remove-search-path", "add-conflict"}


def generate_faults(index: FileIndex, oracle: Oracle, kind: str, seed: int) -> Iterator[Fault]:
    """At most one fault of `kind` per file."""
    generator = FaultGenerator(index, oracle, Random(f"{seed} {kind}"))
    for file in generator.files if kind in KINDS_FOR_ANY_FILE else generator.needed_libraries:
        if fault := FAULT_KINDS[kind](generator, file):
            yield fault
