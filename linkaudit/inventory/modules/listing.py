"""Reconciling a module tool's listing with the directory, so that no modulefile is omitted.

The tools omit what they cannot read and what the site hides, and they follow symlink loops.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from linkaudit.globs import Globs
from linkaudit.inventory.modules.tool import ModuleTool
from linkaudit.records import NamedTuple

_UNREADABLE = "this user may not read the modulefiles"
_LOOP = "a loop of symbolic links among the modulefiles"
_UNLISTED = "the module tool does not list this modulefile"
_TCL_MAGIC = b"#%Module"


class Listing(NamedTuple):
    """The keys are relative to the listed directory."""

    modulefiles: dict[str, str]  # the path of each module that can be loaded
    skip_reasons: dict[str, str]


def list_modules(
    tool: ModuleTool, directory: str, variables: Mapping[str, str], ignored_names: Globs
) -> Listing:
    """Raises `OSError` or `ListingError`."""
    os.scandir(directory).close()  # both tools silently ignore an unreadable directory
    listed = tool.list_modulefiles(directory, variables)
    loops = {parent: _find_loop(directory, parent) for parent in set(map(os.path.dirname, listed))}
    skip_reasons = dict.fromkeys(filter(None, loops.values()), _LOOP)
    for name in _walk_tree(directory, ignored_names):
        path = os.path.join(directory, name)
        if not _is_readable(path):
            skip_reasons[name] = _UNREADABLE
        elif name.removesuffix(".lua") not in listed and _is_modulefile(path, tool):
            if "/." in f"/{name}" and not tool.lists_hidden_modules:
                listed[name] = path
            else:
                skip_reasons[name] = _UNLISTED
    modulefiles = {
        name: path
        for name, path in listed.items()
        if not loops.get(os.path.dirname(name))
        and os.path.relpath(path, directory) not in skip_reasons
    }
    return Listing(modulefiles, skip_reasons)


def _walk_tree(top: str, ignored_names: Globs) -> Iterator[str]:
    """Yield the relative path of each file and directory below `top`."""
    visited = {os.path.realpath(top)}
    for parent, directories, files in os.walk(top, followlinks=True):
        unvisited = []
        for name in sorted(directories):
            real_path = os.path.realpath(os.path.join(parent, name))
            if name not in ignored_names and real_path not in visited:
                visited.add(real_path)
                unvisited.append(name)
        directories[:] = unvisited
        for name in (*directories, *files):
            if name not in ignored_names:
                yield os.path.relpath(os.path.join(parent, name), top)


def _is_readable(path: str) -> bool:
    """False only for a permission error; a dangling symlink is not a modulefile."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return os.access(path, os.R_OK)


def _is_modulefile(path: str, tool: ModuleTool) -> bool:
    if not os.path.isfile(path):
        return False
    if path.endswith(".lua"):
        return tool.reads_lua
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(_TCL_MAGIC)) == _TCL_MAGIC
    return False


def _find_loop(top: str, relative_path: str) -> str:
    """The shortest prefix of `relative_path` that enters a directory twice, or ''."""
    visited, path = {os.path.realpath(top)}, ""
    for component in filter(None, relative_path.split("/")):
        path = os.path.join(path, component)
        if (real_path := os.path.realpath(os.path.join(top, path))) in visited:
            return path
        visited.add(real_path)
    return ""
