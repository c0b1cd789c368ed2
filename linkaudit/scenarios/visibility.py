"""Who may link a library, going by its name and directory."""

from linkaudit.index.installation import Indexer
from linkaudit.loader.files import Object, get_stem
from linkaudit.loader.root import Root, join_path
from linkaudit.prefix import list_prefixes

PUBLIC = "public"  # in an installation's library directory
LINKABLE = "linkable"  # named like a public one, but in a nested prefix or in none
PRIVATE = "private"

_LIBRARY_DIRECTORIES = ("lib", "lib32", "lib64")


def get_visibility(root: Root, indexer: Indexer, library: Object) -> str:
    directory = library.origin
    if not library.label.startswith("lib") or is_in_python_package(directory):
        return PRIVATE
    if not list_prefixes(directory):
        return LINKABLE
    parent, name = directory.split("/")[-2:]
    if not (name in _LIBRARY_DIRECTORIES or (parent == "lib" and "-linux-" in name)):
        return PRIVATE
    prefix, *outer_prefixes = indexer.find_prefixes(directory)
    # A virtual environment's `lib` holds wheels' files, and is on no link line.
    return (
        LINKABLE
        if outer_prefixes or root.get_real_path(join_path(prefix, "pyvenv.cfg"))
        else PUBLIC
    )


def has_link_name(root: Root, library: Object) -> bool:
    """Whether `-lNAME` finds it."""
    return (
        root.get_real_path(join_path(library.origin, f"{get_stem(library.label)}.so"))
        == library.real_path
    )


def is_in_python_package(directory: str) -> bool:
    return "/site-packages" in directory or "/dist-packages" in directory
