"""Which module may provide a directory, from the text of the modulefiles. None is executed."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.loader.root import Root

MAX_MODULEFILES = 20_000
_MAX_MODULEFILE_BYTES = 64 << 10
_MAX_PATHS_PER_MODULE = 16
_ABSOLUTE_PATH = r"""(?<=["{])/[^\n"{}$:]+(?=["}])|(?<=[\s'(])/[^\s"'{}$:;,()]+"""


def map_directories_to_modules(top: str, root: Root) -> dict[str, list[str]]:
    """For each directory that a modulefile below `top` names, and its lib, the modules."""
    modules: dict[str, list[str]] = {}
    for name, path in islice(_iter_modulefiles(top), MAX_MODULEFILES):
        try:
            with Source(path) as source:
                size = min(source.size, _MAX_MODULEFILE_BYTES)
                text = os.fsdecode(source.read(0, size, "the modulefile"))
        except ElfError:
            continue
        if not (path.endswith(".lua") or text.startswith("#%Module")):
            continue
        paths = list(dict.fromkeys(re.findall(_ABSOLUTE_PATH, text)))[:_MAX_PATHS_PER_MODULE]
        for base in filter(root.resolve_directory, paths):
            # A generic modulefile appends its own name, or its version, to a base directory.
            for prefix in (base, f"{base}/{name}", f"{base}/{name.rpartition('/')[2]}"):
                for suffix in ("", "/lib", "/lib64") if root.resolve_directory(prefix) else ():
                    directory = root.resolve_directory(prefix + suffix)
                    if directory and name not in modules.setdefault(directory, []):
                        modules[directory].append(name)
    return modules


def list_module_names(top: str) -> list[str]:
    return [name for name, _ in islice(_iter_modulefiles(top), MAX_MODULEFILES)]


def _iter_modulefiles(top: str) -> Iterator[tuple[str, str]]:
    """The name and path of each visible file."""
    for directory, subdirectories, file_names in os.walk(top):
        subdirectories[:] = sorted(name for name in subdirectories if name[0] != ".")
        for file_name in sorted(file_names, reverse=True):
            if file_name[0] not in ".-" and file_name != "default":
                path = os.path.join(directory, file_name)
                yield os.path.relpath(path, top).removesuffix(".lua"), path
