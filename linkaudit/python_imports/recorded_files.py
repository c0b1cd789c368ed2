"""The shared libraries that a distribution's RECORD lists and that are gone."""

import os
import posixpath
import re

from linkaudit.loader.root import Root, join_path
from linkaudit.python_imports.finder import get_site_version
from linkaudit.python_imports.names import parse_extension_name

_LIBRARY_ROW_END = rb'\.so(?:\.\d[\w.-]*)?(?="?,)'
# Other package managers repackage a wheel's files and leave its RECORD as it was.
_WHEEL_INSTALLERS = (b"pip", b"uv", b"poetry", b"pdm", b"installer")


def _read_file(root: Root, path: str) -> bytes:
    try:
        return root.read_file(path)
    except OSError:
        return b""


def list_removed_libraries(root: Root, record: str) -> list[str]:
    """`record` is the path of a RECORD file. The result holds absolute paths."""
    metadata_directory = posixpath.dirname(record)
    site_directory, metadata_name = posixpath.split(metadata_directory)
    data, paths = _read_file(root, record), []
    for match in re.finditer(_LIBRARY_ROW_END, data):
        start = data.rfind(b"\n", max(match.start() - 4096, 0), match.start()) + 1
        row = os.fsdecode(data[start : match.end()][:4096].removeprefix(b'"'))
        # `pip install --target` moves what lies outside the site directory.
        if not row.startswith("..") or site_directory.endswith("-packages"):
            path = posixpath.normpath(join_path(site_directory, row))
            if not (_may_exist(root, path) or _is_for_other_python(root, path)):
                paths.append(path)
    if not paths:
        return []
    installer = _read_file(root, f"{metadata_directory}/INSTALLER").lower()
    # An upgrade in place may leave the old version's RECORD behind.
    prefix = metadata_name.partition("-")[0] + "-"
    names = [name for name in root.list_names(site_directory) if name.startswith(prefix)]
    is_current = sum(name.endswith(".dist-info") for name in names) == 1
    return (
        paths if is_current and (not installer or installer.startswith(_WHEEL_INSTALLERS)) else []
    )


def _is_for_other_python(root: Root, path: str) -> bool:
    """Debian builds a package for several Pythons, and ships some of the builds."""
    directory, name = posixpath.split(path)
    module, version = parse_extension_name(name) or ("", "")
    if not version or version == get_site_version(path):
        return False
    builds = filter(None, map(parse_extension_name, root.list_names(directory)))
    return any(other == module and other_version != version for other, other_version in builds)


def _may_exist(root: Root, path: str) -> bool:
    try:
        root.resolve_path(path)
    except FileNotFoundError, NotADirectoryError:
        return bool(root.read_link(path))  # `dangling-symlink` reports it
    except OSError:
        return True
    return True
