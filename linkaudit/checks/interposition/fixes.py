"""Which of a rule's `fixes` work for one finding's language, files and owner."""

from linkaudit.checks.interposition.displaced import Interposition
from linkaudit.checks.interposition.names import is_fortran_name
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process


def select_source_fix(
    interposition: Interposition, names: list[str], *, is_glibc_interposer: bool
) -> str:
    """The key of the fix for whoever owns the definitions; empty for the case's own fix."""
    interposer = interposition.interposer.file
    if is_glibc_interposer:
        return "c-library"
    # gfortran ignores -fvisibility, which also hides what a library or a plugin host must export.
    is_plugin_host = "dlopen" in interposer.symbols.imports
    if interposer.is_program and not is_plugin_host and not any(map(is_fortran_name, names)):
        return "program"
    return ""


def select_workaround(
    interposition: Interposition,
    names: list[str],
    *,
    is_interposer_used: bool,
    has_glibc: bool,
    has_family: bool,
) -> str:
    """The key of the fix for someone who cannot change the definitions, if one works."""
    if not interposition.interposer.file.is_program and not has_glibc and is_interposer_used:
        is_unversioned = not any(
            side.version for name in names for side in interposition.symbols[name]
        )
        if is_unversioned:
            return "symbol-versions"
    if interposition.referrer is interposition.shadowed:
        # Binding a variable locally would separate it from a program's copy of it.
        are_functions = all(interposition.symbols[name].expected.is_function for name in names)
        return "symbolic" if are_functions and not has_family else ""
    # A program comes first in any order. Reordering would displace a used library's symbols.
    return "" if is_interposer_used else "reorder"


def is_used(process: Process, library: Object) -> bool:
    """Whether it is the program or a plugin, or a dependent file imports one of its symbols."""
    if library is process.head or library is process.main or not process.is_added(library):
        return True
    for user in process.get_dependents(library):
        for reference in map(user.file.symbols.__getitem__, user.file.symbols.undefined):
            owner = reference.version.library if reference.version else None
            if owner in (None, library.label) and next(
                iter_definitions([library], reference), None
            ):
                return True
    return False
