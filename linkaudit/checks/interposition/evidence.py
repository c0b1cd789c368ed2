"""Predicates on two definitions of a symbol: kind, size, contents and forwarding."""

import os
import re
from collections.abc import Iterable

from linkaudit.checks.interposition.names import is_fortran_name
from linkaudit.elf.contents import find_byte_strings, read_chunks, read_symbols
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import TLS, WEAK, Symbol, hash_name
from linkaudit.memo import lazy

# Loading RTLD_NEXT (-1) as a first argument, with mov and with or.
_RTLD_NEXT = {"x86-64": (b"\x48\xc7\xc7\xff\xff\xff\xff", b"\x48\x83\xcf\xff")}
MAX_STUB_BYTES = 48
_MAX_TRAP_BYTES = 16
_MIN_IMPLEMENTATION_BYTES = 32
# ud2 after an optional endbr64 and frame set-up; brk after an optional bti.
_TRAPS = {
    "x86-64": rb"(\xf3\x0f\x1e\xfa)?(\x55\x48\x89\xe5)?\x0f\x0b",
    "aarch64": rb"(?s)(\x5f\x24\x03\xd5)?..[\x20-\x3f]\xd4",
}
# ret after an optional endbr64 or bti, and an optional result of 0.
_EMPTY_BODIES = {
    "x86-64": rb"(\xf3\x0f\x1e\xfa)?(\x31\xc0)?\xf3?\xc3",
    "aarch64": rb"(\x5f\x24\x03\xd5)?(\x00\x00\x80[\x52\xd2])?\xc0\x03\x5f\xd6",
}
_LAST_BASELINE_GLIBC = (2, 17)  # conda-forge's and manylinux2014's
_SAMPLE_SIZE = 8  # each name searched for costs a pass over the file's constants
_MIN_TRACED_FUNCTIONS = 4
_FORTRAN_RUNTIME_PREFIXES = ("_gfortran_", "for_", "_FortranA", "f90io_", "pgf90")


class Forwarder:
    """Which of one file's definitions call the real function.

    One does if it uses the function's alias (PMPI_Send for MPI_Send), or if the file holds
    the name as a string to give to dlsym, with RTLD_NEXT or a handle of the replaced library.
    """

    def __init__(
        self, file: ElfFile, replaced: ElfFile, replaced_name: str, prefixes: Iterable[str]
    ) -> None:
        self._file, self._imports = file, file.symbols.imports
        self._replaced, self._replaced_name = replaced, os.fsencode(replaced_name)
        self._prefixes = list(prefixes)
        self._quoted: dict[str, bool] = {}

    def find_wrappers(self, names: list[str], shared: Iterable[str]) -> set[str]:
        """Of `names`; `shared` are all that the file has in common with the library it replaces."""
        shared_names = sorted(shared)
        sample = shared_names[:: len(shared_names) // _SAMPLE_SIZE + 1]
        # A tracer that forwards most of its functions implements the others on purpose.
        required_count = max(_MIN_TRACED_FUNCTIONS, len(sample) / 2)
        if len(sample) >= required_count and len(self._find_forwarded(sample)) >= required_count:
            return set(names)
        return self._find_forwarded(names)

    def find_quoted(self, names: list[str]) -> set[str]:
        """Those of `names` that the file could pass to dlsym."""
        if "dlsym" not in self._imports and "dlvsym" not in self._imports:
            return set()
        new = {os.fsencode(name) + b"\0": name for name in names if name not in self._quoted}
        present = find_byte_strings(self._file, new) if new else set()
        self._quoted.update({name: text in present for text, name in new.items()})
        return set(filter(self._quoted.__getitem__, names))

    def _find_forwarded(self, names: list[str]) -> set[str]:
        forwarded = set(filter(self._imports_alias, names))
        rest = [name for name in names if name not in forwarded]
        if len(rest) <= _SAMPLE_SIZE and (quoted := self.find_quoted(rest)) and self._has_handle:
            forwarded |= quoted
        return forwarded

    def _imports_alias(self, name: str) -> bool:
        return any(
            prefix + name in self._imports
            and (not prefix.islower() or self._is_alias(prefix, name))
            for prefix in self._prefixes
        )

    def _is_alias(self, prefix: str, name: str) -> bool:
        """`pmpi_send_` is `mpi_send_`, but `perror` is not `error`."""
        first, second = map(self._replaced.symbols.find_definition, (name, prefix + name))
        return not prefix.isalpha() or bool(first and second and first.size == second.size)

    @lazy
    def _has_handle(self) -> bool:
        if "dlopen" in self._imports and find_byte_strings(self._file, [self._replaced_name]):
            return True
        loads = _RTLD_NEXT.get(self._file.machine.name)
        code = read_chunks(self._file, code=True)
        return not loads or any(load in chunk for chunk in code for load in loads)


def has_different_kind(actual: Symbol, expected: Symbol) -> bool:
    if (actual.is_function and expected.is_data) or (actual.is_data and expected.is_function):
        return True
    return (actual.type == TLS) != (expected.type == TLS)


def is_smaller(actual: Symbol, expected: Symbol) -> bool:
    return actual.is_data and 0 < actual.size < expected.size


def is_replaced_by_trap(
    interposer: ElfFile, shadowed: ElfFile, actual: Symbol, expected: Symbol
) -> bool:
    """Compilers emit a trap for the deleting destructor of an abstract class, which is unused."""
    is_short = (
        actual.is_function and 0 < actual.size <= _MAX_TRAP_BYTES and actual.size != expected.size
    )
    if not is_short or actual.binding == WEAK or actual.name.endswith("D0Ev"):
        return False
    return _is_trap(interposer, actual) and not _is_trap(shadowed, expected)


def is_trivial(actual: Symbol, expected: Symbol) -> bool:
    """Whether `got` is too short to do what `meant` does."""
    return actual.size < min(expected.size, _MIN_IMPLEMENTATION_BYTES)


def _is_trap(file: ElfFile, function: Symbol) -> bool:
    """Whether every call of `function` executes a trap instruction."""
    pattern = _TRAPS.get(file.machine.name)
    if not pattern or function.size > _MAX_TRAP_BYTES:
        return False
    (code,) = read_symbols(file, [function])
    return bool(code and re.match(pattern, code))


def is_empty_function(file: ElfFile, function: Symbol) -> bool:
    """Whether `function` only returns, with no result or with 0."""
    pattern = _EMPTY_BODIES.get(file.machine.name)
    if not (pattern and function.is_function) or function.size > _MAX_TRAP_BYTES:
        return False
    (code,) = read_symbols(file, [function])
    return bool(code and re.fullmatch(pattern, code))


def is_recent_addition(libc: ElfFile, name: str) -> bool:
    """Whether glibc added `name` so late that portable software carries its own version."""
    symbols = libc.symbols
    definitions_by_index = symbols.get_strong_definitions(frozenset([hash_name(name) | 1]))
    versions = [
        symbols[number].version
        for number in definitions_by_index
        if definitions_by_index[number] == name
    ]
    return bool(versions) and all(
        version and tuple(map(int, re.findall("[0-9]{1,4}", version.name))) > _LAST_BASELINE_GLIBC
        for version in versions
    )


def is_string(file: ElfFile, symbol: Symbol) -> bool:
    """Whether a variable is exactly one C string, which its users read up to the NUL."""
    if symbol.type == TLS:
        return False
    (data,) = read_symbols(file, [symbol])
    return bool(data and re.fullmatch(rb"[\t\n -~]{2,}\0", data))


def is_initialized(file: ElfFile, symbol: Symbol) -> bool:
    if symbol.type == TLS:
        return False
    (data,) = read_symbols(file, [symbol])
    return any(data or b"")


def has_same_bytes(
    interposer: ElfFile, shadowed: ElfFile, actual: Symbol, expected: Symbol
) -> bool:
    return [*read_symbols(interposer, [actual])] == [*read_symbols(shadowed, [expected])]


def has_fortran_code(file: ElfFile) -> bool:
    symbols = file.symbols
    if any(name.startswith(_FORTRAN_RUNTIME_PREFIXES) for name in symbols.imports):
        return True
    if any("fortran" in name for name in file.needed):
        return True
    definitions = map(symbols.find_definition, filter(is_fortran_name, symbols.exports))
    return any(symbol and symbol.is_function for symbol in definitions)
