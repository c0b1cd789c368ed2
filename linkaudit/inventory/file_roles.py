"""Whether a walked path that is not an ELF file was meant to be a program or library.

A named file is always audited. A walked one is classified by its name, directory and mode, so that
marker files and dangling links to documentation are ignored.
"""

import os
import re
from collections.abc import Collection
from itertools import islice

from linkaudit.elf.errors import ElfError, NotElfError
from linkaudit.elf.image import Source
from linkaudit.loader.files import Files
from linkaudit.loader.root import MAX_SYMLINKS, Root, is_within, join_path
from linkaudit.prefix import PREFIX_PARTS
from linkaudit.records import NamedTuple

PROGRAM, LIBRARY, DEVELOPMENT_LINK, DIRECTORY = "program", "library", "development", "directory"
PROGRAM_DIRECTORIES = ("/bin", "/sbin", "/libexec")
VENV_CONFIG = "pyvenv.cfg"
EMPTY_FILE = "the file is empty"

_LIBRARY_NAME = r"[^.].*\.(so(\.\d+)*(?:(?<=\d)[a-z])?|node|oct|mexa64)"
# Linker scripts and files of other formats also end in `.so`, but never have these names.
_ELF_ONLY_NAME = r"lib.*\.so(\.\d+)+|.*\.(cpython-[\w-]+-linux-\w+|abi3t?)\.so"
_LIBRARY_DIRECTORIES = ("/lib", "/lib64", "/lib32")
_PACKAGE_DIRECTORIES = ("/site-packages", "/dist-packages")
# The ends of `NotElfError` messages. They save a system call for each script.
_EMPTY, _BINARY, _TEXT = "an empty file", "binary data", "a text file"
_HEADER_BYTES = 4096
_MAX_SIBLINGS = 32


class DanglingSymlink(NamedTuple):
    role: str  # empty if the link is not for software
    destination: str  # where the chain of links ends
    missing_path: str  # the shortest prefix of `destination` that does not exist


def inspect_dangling_symlink(root: Root, path: str, suffixes: Collection[str]) -> DanglingSymlink:
    """`suffixes` are those of data files."""
    destination = path
    for _ in range(MAX_SYMLINKS):
        if not (text := root.read_link(destination)):
            break
        parent = root.resolve_directory(os.path.dirname(destination)) or "/"
        destination = os.path.normpath(join_path(parent, text))
    missing_path = destination
    while missing_path != "/" and not root.get_real_path(os.path.dirname(missing_path)):
        missing_path = os.path.dirname(missing_path)
    role = _get_symlink_role(root, path, destination, suffixes)
    return DanglingSymlink(role, destination, missing_path)


def _get_symlink_role(root: Root, path: str, destination: str, suffixes: Collection[str]) -> str:
    directory, _, name = path.rpartition("/")
    if re.fullmatch(_LIBRARY_NAME, name):
        is_alias = os.path.basename(destination) != name
        is_link_time_name = name.startswith("lib") and name.endswith(".so")
        return DEVELOPMENT_LINK if is_alias and is_link_time_name else LIBRARY
    if name.startswith(".") or (os.path.splitext(name)[1] in suffixes and not _is_script(name)):
        return ""
    if directory.endswith(PROGRAM_DIRECTORIES):
        return PROGRAM
    if is_within(destination, directory or "/"):  # such as lib64 -> lib
        return ""
    if name in PREFIX_PARTS:
        has_sibling = any(
            root.resolve_directory(join_path(directory, part)) for part in PREFIX_PARTS
        )
        is_prefix = name == "bin" or has_sibling or root.read_link(path).startswith("/")
        return DIRECTORY if is_prefix else ""
    return DIRECTORY if directory.endswith(_PACKAGE_DIRECTORIES) and "." not in name else ""


def _is_script(name: str) -> bool:
    return name.endswith((".sh", ".bash", ".csh", ".py", ".pl", ".rb", ".tcl", ".R"))


def find_image_root(root: Root, path: str, destination: str) -> str:
    """The ancestor of `path` under which `destination` exists: an image or a staged install."""
    while (path := path.rpartition("/")[0]) and not root.sysroot:
        if os.path.lexists(path + destination):
            return path
    return ""


def describe_invalid_binary(
    files: Files, path: str, error: Exception, suffixes: Collection[str]
) -> str:
    """Why the program or library at `path` cannot load, or '' if it is neither."""
    contents = str(error)
    if not (isinstance(error, NotElfError) and contents.endswith((_EMPTY, _BINARY, _TEXT))):
        return ""
    directory, _, name = path.rpartition("/")
    is_library = ".so" in name or name.endswith((".node", ".oct", ".mexa64"))
    is_library = is_library and bool(re.fullmatch(_LIBRARY_NAME, name))
    if not contents.endswith(_TEXT) and (is_library or _is_executable(files.root, path, suffixes)):
        if contents.endswith(_EMPTY):
            if is_library or _contains_programs(files, directory):
                return EMPTY_FILE
        elif _starts_with_zeros(files.root, path):
            return "the file is filled with zeros where its ELF header should be"
    # Databases such as dpkg's name their records after libraries.
    has_elf_name = is_library and re.fullmatch(_ELF_ONLY_NAME, name)
    return contents if has_elf_name and _is_installed_as_library(files, directory, name) else ""


def is_data_file(root: Root, path: str) -> bool:
    """Whether neither the name nor the mode of `path` is that of a program or library.

    Accelerator code and the fixtures of compilers' tests have ELF's magic number too.
    """
    status = root.get_status(path)
    is_library = re.fullmatch(_LIBRARY_NAME, os.path.basename(path))
    return bool(status and not (status.st_mode & 0o111 or is_library))


def _is_installed_as_library(files: Files, directory: str, name: str) -> bool:
    if directory.endswith(_LIBRARY_DIRECTORIES) or name.endswith(".so"):  # the latter: an extension
        return True
    names = islice((n for n in files.root.list_names(directory) if ".so" in n), _MAX_SIBLINGS)
    return any(files.read_architecture(join_path(directory, sibling)) for sibling in names)


def _is_executable(root: Root, path: str, suffixes: Collection[str]) -> bool:
    directory, _, name = path.rpartition("/")
    if name.startswith(".") or os.path.splitext(name)[1] in suffixes:
        return False
    if "." in name and not directory.endswith(PROGRAM_DIRECTORIES):  # such as a disk image
        return False
    status = root.get_status(path)
    return bool(status and status.st_mode & 0o111)


def _contains_programs(files: Files, directory: str) -> bool:
    if directory.endswith(PROGRAM_DIRECTORIES) or "/libexec/" in directory:
        return True
    names = islice((n for n in files.root.list_names(directory) if "." not in n), _MAX_SIBLINGS)
    return any(files.read_architecture(join_path(directory, name)) for name in names)


def _starts_with_zeros(root: Root, path: str) -> bool:
    try:
        with Source(root.get_host_path(path)) as source:
            return not any(source.read(0, min(source.size, _HEADER_BYTES), "the header"))
    except ElfError:
        return False


def find_missing_base_python(root: Root, config_path: str) -> str:
    """The missing Python of a venv that holds a copy of its executable, or ''.

    The copy finds the standard library through `home`. Other venvs show as dangling symlinks.
    """
    python = join_path(os.path.dirname(config_path), "bin/python")
    try:
        if os.path.dirname(root.resolve_path(python)) != os.path.dirname(python):
            return ""
        text = os.fsdecode(root.read_file(config_path))
    except OSError:
        return ""
    home = re.search(r"^home[ \t]*=[ \t]*(/.*)", text, re.MULTILINE)
    return home[1].strip() if home and not may_exist(root, home[1].strip()) else ""


def may_exist(root: Root, path: str) -> bool:
    """True also if a parent's permissions hide `path`."""
    try:
        root.resolve_path(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def is_program_or_library(files: Files, path: str, suffixes: Collection[str]) -> bool:
    """Whether auditing `path` would give it a status."""
    if files.read_architecture(path):
        return True
    try:
        files.open_object(path)
    except NotElfError as error:
        return bool(describe_invalid_binary(files, path, error, suffixes))
    except ElfError:
        pass
    return True
