"""Reading the copy of a recipe that Spack keeps in each prefix. It is parsed, never run."""

import ast
import os
import warnings
from collections.abc import Iterator
from contextlib import suppress

from linkaudit.loader.root import Root, join_path

MAX_RECIPE_BYTES = 1 << 20
_ATTRIBUTE = "unresolved_libraries"
_MAX_DEPTH = 4  # of `packages` below `repos`, as in spack_repo/builtin/packages


def read_unresolved_libraries(root: Root, prefix: str, name: str) -> list[str]:
    """The recipe's globs. A computed or inherited list is known only if the callback saved it."""
    with suppress(OSError):
        return os.fsdecode(root.read_file(join_path(prefix, f".spack/{_ATTRIBUTE}"))).split()
    for path in _iter_recipe_paths(root, join_path(prefix, ".spack/repos"), name, 0):
        with suppress(OSError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            source = root.read_file(path)
            if len(source) <= MAX_RECIPE_BYTES and _ATTRIBUTE.encode() in source:
                return list(_parse_unresolved_libraries(source))
    return []


def _iter_recipe_paths(root: Root, directory: str, name: str, depth: int) -> Iterator[str]:
    module = name.replace("-", "_")  # from Spack 1.0, a recipe's directory is a Python module
    for package_directory in dict.fromkeys((name, module, f"_{module}")):
        yield join_path(directory, f"packages/{package_directory}/package.py")
    for child in root.list_names(directory) if depth < _MAX_DEPTH else ():
        if child != "packages":
            yield from _iter_recipe_paths(root, join_path(directory, child), name, depth + 1)


def _parse_unresolved_libraries(source: bytes) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):  # of bad escapes in the recipe's strings
        classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    for statement in (statement for node in classes for statement in node.body):
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=value)
            ) if name == _ATTRIBUTE and isinstance(value, ast.List | ast.Tuple):
                yield from (item for item in ast.literal_eval(value) if isinstance(item, str))
