"""The file names and entry points of CPython extension modules."""

import re

# The U forms are for non-ASCII module names. PyModExport_ is new in Python 3.15.
ENTRY_POINT_PREFIXES = ("PyInit_", "PyInitU_", "PyModExport_", "PyModExportU_")

_EXTENSION_NAME = (
    r"(?P<module>[^\W\d]\w*)"
    r"(?:(?:\.\w+)??"  # a variant, as in mpi4py's MPI.mpich.abi3.so
    r"\.(?:cpython-(?P<major>\d)(?P<minor>\d+)(?P<flags>[a-z]*)|abi3t?)(?:-[\w-]+)?)?\.so"
)


def parse_extension_name(file_name: str) -> tuple[str, str] | None:
    """The module name and Python version ("3.12", "3.14t"; empty for abi3 or a plain `.so`).

    None if CPython would not import `file_name`. A plain `libx.so` is a valid name too: only its
    entry point shows whether it is an extension.
    """
    match = re.fullmatch(_EXTENSION_NAME, file_name)
    if not match:
        return None
    if not match["major"]:
        return match["module"], ""
    suffix = "t" if "t" in match["flags"] else ""
    return match["module"], f"{match['major']}.{match['minor']}{suffix}"


def is_library_name(file_name: str) -> bool:
    return file_name.endswith(".so") or ".so." in file_name
