"""Selecting the probes of a file: the commands that load it in real use."""

import os
import re
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tools.accuracy.elf_reader import ElfSummary
from tools.accuracy.file_index import FileIndex

GLIBC_LOADER = re.compile(r"ld-linux[\w-]*\.so\.\d|ld64\.so\.\d")
PUBLIC_LIBRARY = re.compile(r"lib(64)?(/\w+-linux-gnu\w*)?/lib[^/]+\.so")
PYTHON_MODULE = re.compile(
    r".*/(python[\d.]+t?)/(?:site-packages|dist-packages|lib-dynload)/((?:\w+/)*)([^/]+)"
)


class Probe(NamedTuple):
    kind: Literal["trace", "dlopen", "import"]
    argument: str  # a path, or a dotted module name
    python: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.argument}"


def is_traceable(index: FileIndex, file: ElfSummary) -> bool:
    """Any other program would ignore LD_TRACE_LOADED_OBJECTS and run."""
    host_path = index.prefix.get_host_path(file.path)
    return (
        GLIBC_LOADER.fullmatch(os.path.basename(file.interpreter or "")) is not None
        and os.access(host_path, os.X_OK)
        and not os.stat(host_path).st_mode & (stat.S_ISUID | stat.S_ISGID)
        and "security.capability" not in os.listxattr(host_path)
    )


def find_python(index: FileIndex, versioned_name: str) -> str | None:
    prefix = index.prefix
    for directory in prefix.get_installation_prefixes():
        for name in (versioned_name, "python3", "python"):
            path = os.path.join(directory, "bin", name)
            if os.path.isfile(prefix.get_host_path(prefix.resolve_symlinks(path))):
                return path
    return None


def get_import_probe(index: FileIndex, file: ElfSummary) -> Probe | None:
    """Import an extension, or the package that contains another library and may use ctypes."""
    match = PYTHON_MODULE.fullmatch(file.path)
    if not match or not (python := find_python(index, match[1])):
        return None
    components = match[2].split("/")[:-1]
    if file.is_python_extension:
        components.append(match[3].partition(".")[0])
    name = ".".join(components).removesuffix(".__init__")
    return Probe("import", name, python) if name else None


def get_public_path(index: FileIndex, file: ElfSummary) -> str | None:
    """The path at which a program linked with -l would load the library."""
    aliases = index.aliases[file.path]
    for directory in index.prefix.get_installation_prefixes():
        for alias in aliases:
            if PUBLIC_LIBRARY.fullmatch(os.path.relpath(alias, directory)):
                soname_path = os.path.join(os.path.dirname(alias), file.soname or "")
                return soname_path if soname_path in aliases else alias
    return None


def get_direct_probe(index: FileIndex, path: str) -> Probe | None:
    """None for a private library or a plugin, which only its dependents or its host load."""
    file = index.files.get(path)
    if file is None:
        return None
    if file.is_python_extension:
        return get_import_probe(index, file)
    if public_path := get_public_path(index, file):
        return Probe("dlopen", public_path)
    return Probe("trace", path) if is_traceable(index, file) else None


def iterate_probes(index: FileIndex, path: str) -> Iterator[Probe]:
    """The probes that may load `path`: its own, then its dependents', nearest first."""
    if path not in index.files:
        return
    paths = [path, *index.list_transitive_dependents(path)]
    visited: set[Probe] = set()
    for candidate in paths:
        probe = get_direct_probe(index, candidate) or get_import_probe(
            index, index.files[candidate]
        )
        if probe and probe not in visited:
            visited.add(probe)
            yield probe
