"""The changes that a fix consists of, and their effect on variables and dynamic sections."""

from collections.abc import Iterable, Mapping
from copy import copy

from linkaudit.elf.file import DT_NEEDED, ElfFile
from linkaudit.records import NamedTuple

LIBRARY_PATH, PRELOAD = "LD_LIBRARY_PATH", "LD_PRELOAD"

# The subject is a variable.
PREPEND_ENTRY, REMOVE_ENTRY, SET_VARIABLE = VARIABLE_KINDS = ("prepend", "remove", "set")
# The subject is the real path of an ELF file.
PREPEND_PATH, APPEND_PATH, REMOVE_PATH = PATH_KINDS = ("prepend-path", "append-path", "remove-path")
LINK_FIRST, REMOVE_NEEDED, REPLACE_NEEDED = NEEDED_KINDS = (
    "link-first",
    "remove-needed",
    "replace-needed",
)
SET_INTERPRETER = "interpreter"
FILE_KINDS = (*PATH_KINDS, *NEEDED_KINDS, SET_INTERPRETER)
SYMLINK = "symlink"  # the subject is the link, and the value a file name in its directory
MODULE = "module"  # the subject is unloaded and the value loaded; either may be empty
LAUNCH = "launch"  # the subject is a program, and the value its launch command


class Edit(NamedTuple):
    kind: str
    subject: str
    value: str
    old_value: str = ""  # for REPLACE_NEEDED


type Edits = tuple[Edit, ...]


def select_edits(edits: Iterable[Edit], *kinds: str) -> Edits:
    return tuple([edit for edit in edits if edit.kind in kinds])


def select_file_edits(edits: Iterable[Edit]) -> Edits:
    """Those that change the file system."""
    return select_edits(edits, *FILE_KINDS, SYMLINK)


def merge_edits(*sequences: Iterable[Edit]) -> Edits:
    return tuple(dict.fromkeys(edit for sequence in sequences for edit in sequence))


def apply_to_variables(variables: Mapping[str, str], edits: Edits) -> dict[str, str]:
    edited = dict(variables)
    for kind, name, value, _ in select_edits(edits, *VARIABLE_KINDS):
        entries = edited[name].split(":") if edited.get(name) else []
        if kind == PREPEND_ENTRY:
            value = ":".join([value, *entries])
        elif kind == REMOVE_ENTRY:
            value = ":".join(entry for entry in entries if entry != value)
        edited[name] = value
    return edited


def list_search_entries(file: ElfFile) -> list[str]:
    """The entries of DT_RUNPATH, or else of DT_RPATH."""
    text = file.rpath if file.runpath is None else file.runpath
    return text.split(":") if text else []


def apply_to_file(original: ElfFile, edits: Iterable[Edit]) -> ElfFile:
    """A copy of `original` as patchelf would leave it. A first search path is a DT_RPATH."""
    file = copy(original)
    for kind, _, value, old_value in edits:
        if kind in PATH_KINDS:
            entries = [entry for entry in list_search_entries(file) if entry != value]
            if kind != REMOVE_PATH:
                entries.insert(0 if kind == PREPEND_PATH else len(entries), value)
            text = ":".join(entries) or None
            file.rpath, file.runpath = (text, None) if original.runpath is None else (None, text)
        elif kind == SET_INTERPRETER:
            file.interpreter = value
        elif kind == REPLACE_NEEDED:
            file.dependencies = [
                (tag, value if (tag, name) == (DT_NEEDED, old_value) else name)
                for tag, name in file.dependencies
            ]
        else:
            others = [entry for entry in file.dependencies if entry != (DT_NEEDED, value)]
            if kind != REMOVE_NEEDED:
                others.insert(0, (DT_NEEDED, value))
            file.dependencies = others
    file.needed = [name for tag, name in file.dependencies if tag == DT_NEEDED]
    return file
