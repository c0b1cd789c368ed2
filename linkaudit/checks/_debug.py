"""Debug data, for the checks that read it."""

from linkaudit.dwarf.reader import Reader
from linkaudit.scenarios.context import Context


def create_debug_reader(context: Context) -> Reader:
    """Use through the shared-object cache of `Context`."""
    return Reader(context.root, context.rulebook.get_table("debug_directories"))
