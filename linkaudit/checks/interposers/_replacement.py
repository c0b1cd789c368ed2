"""Finding the object that replaces a function of glibc."""

from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import PRELOAD
from linkaudit.scenarios.context import Context


def find_replacement(context: Context, process: Process, kind: str) -> Object | None:
    """The first object of `kind` in the global scope, if it precedes glibc's definition."""
    kinds = context.libraries.kinds
    for library in process.global_scope:
        library_kinds = kinds[library.file]
        if kind in library_kinds:
            if "glibc" in library_kinds:
                return None
            # A program that links the audited library has glibc ahead of that one's dependencies.
            is_known = (
                process.main.file.is_program or process.load_records[library].found_by == PRELOAD
            )
            return library if is_known else None
    return None


def list_callers(process: Process, name: str) -> list[Object]:
    """The objects of this load step that import `name`."""
    return [library for library in process.added if name in library.file.symbols.imports]
