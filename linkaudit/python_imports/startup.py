"""The `sys.path` of an interpreter, as CPython's `getpath` and `site` modules compute it."""

import ast
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import Root, join_path
from linkaudit.records import NamedTuple

_LIBRARY_DIRECTORIES = ("lib", "lib64")
_VERSION = r"python(\d\.\d+t?)"


class StartupError(Exception):
    """The search path cannot be determined. The text is the reason."""


class Startup(NamedTuple):
    version: str  # "3.12" or "3.14t"
    executable: str
    prefix: str
    base_prefix: str
    search_path: tuple[str, ...]  # without the entry for the script or the working directory
    standard_directories: tuple[str, ...]
    site_directories: tuple[str, ...]
    editable_modules: dict[str, str]  # by top-level name, the directory that contains it


def _read_text(root: Root, path: str) -> str:
    try:
        return os.fsdecode(root.read_file(path))
    except OSError:
        return ""


def _read_venv(root: Root, executable: str) -> dict[str, str] | None:
    directory = posixpath.dirname(executable)
    for path in (f"{directory}/pyvenv.cfg", f"{posixpath.dirname(directory)}/pyvenv.cfg"):
        if root.get_status(path):
            rows = (line.partition("=") for line in _read_text(root, path).splitlines())
            return {key.strip().lower(): value.strip() for key, _, value in rows}
    return None


def _list_ancestors(directory: str) -> Iterator[str]:
    while directory.strip("/"):
        yield directory
        directory = posixpath.dirname(directory)


def _find_version(root: Root, interpreter: Object, venv: dict[str, str]) -> str:
    prefix = posixpath.dirname(posixpath.dirname(interpreter.real_path))
    for name in (*interpreter.file.needed, posixpath.basename(interpreter.real_path)):
        if match := re.search(_VERSION, name):
            # conda names a free-threaded interpreter without the `t`.
            is_free_threaded = interpreter.file.symbols.find_definition("_Py_DecRefShared")
            return match[1].removesuffix("t") + "t" if is_free_threaded else match[1]
    # A copy of the interpreter, as `venv --copies` makes.
    names = [name for name in root.list_names(f"{prefix}/lib") if re.fullmatch(_VERSION, name)]
    if len(names) == 1:
        return names[0].removeprefix("python")
    if match := re.match(r"\d\.\d+", venv.get("version") or venv.get("version_info", "")):
        return match[0]
    raise StartupError(f"the Python version of {interpreter.path} is not known")


def _find_standard_library(root: Root, prefixes: Iterable[str], version: str) -> tuple[str, str]:
    """The first of `prefixes` that has one, and its library directory; empty if none has."""
    for prefix in prefixes:
        for library_directory in _LIBRARY_DIRECTORIES:
            landmark = f"{prefix}/{library_directory}/python{version}/os.py"
            if root.get_status(landmark) or root.get_status(landmark + "c"):
                return prefix, library_directory
    return "", ""


class _SearchPath:
    def __init__(self, root: Root, cwd: str) -> None:
        self._root, self._cwd = root, cwd
        self.entries: dict[str, None] = {}
        self.site_directories: dict[str, None] = {}
        self.editable_modules: dict[str, str] = {}
        self._deferred_directories: list[str] | None = None

    def add_site_directories(self, directories: Iterable[str], *, defers_imports: bool) -> None:
        """Python 3.15 runs the import lines of .pth files after it has added every path."""
        deferred: list[str] = []
        self._deferred_directories = deferred if defers_imports else None
        for directory in directories:
            self.add_site_directory(directory)
        self._deferred_directories = None
        for directory in deferred:
            self.add_site_directory(directory)

    def add_entry(self, path: str) -> str:
        path = posixpath.normpath(join_path(self._cwd, path))
        self.entries.setdefault(path)
        return path

    def add_site_directory(self, directory: str) -> None:
        if not self._root.get_status(join_path(self._cwd, directory)):
            return
        directory = self.add_entry(directory)
        if directory in self.site_directories:
            return
        self.site_directories[directory] = None
        for name in self._root.list_names(directory):
            if name.endswith(".pth") and not name.startswith("."):
                for line in _read_text(self._root, f"{directory}/{name}").splitlines():
                    self._apply_path_line(directory, line.rstrip())

    def _apply_path_line(self, directory: str, line: str) -> None:
        if not line.startswith(("import ", "import\t")):
            path = join_path(directory, line)
            if line and line[0] != "#" and self._root.get_status(path):
                self.add_entry(path)
        elif match := re.match(r"import (__editable__\w+)", line):
            self._read_editable_finder(f"{directory}/{match[1]}.py")
        else:
            for _, path in re.findall(r"""addsitedir\((["'])(/[^"'\\]*)\1\)""", line):
                if self._deferred_directories is None:
                    self.add_site_directory(path)
                else:
                    self._deferred_directories.append(path)

    def _read_editable_finder(self, path: str) -> None:
        """The import hook that setuptools writes for `pip install -e`."""
        match = re.search(r"(?m)^MAPPING[^=\n]*= (\{.{0,99999}\})$", _read_text(self._root, path))
        with suppress(ValueError, SyntaxError, TypeError, AttributeError, RecursionError):
            for name, location in ast.literal_eval(match[1] if match else "{}").items():
                self.editable_modules.setdefault(name, posixpath.dirname(location))


def _list_site_directories(
    prefix: str, version: str, library_directory: str, *, is_debian: bool, is_venv: bool
) -> list[str]:
    directories = [
        f"{prefix}/{name}/python{version}" for name in dict.fromkeys([library_directory, "lib"])
    ]
    if not is_debian:
        return [f"{directory}/site-packages" for directory in directories]
    directories[:0] = [f"{prefix}/local/lib/python{version}", f"{prefix}/lib/python3"]
    venv_directories = [f"{prefix}/lib/python{version}/site-packages"] if is_venv else []
    return venv_directories + [f"{directory}/dist-packages" for directory in directories]


def compute_startup(
    root: Root, interpreter: Object, environment: Environment, flags: frozenset[str] = frozenset()
) -> Startup:
    """`interpreter.path` is the path as invoked, which selects a venv. Raises `StartupError`."""

    def get_variable(name: str) -> str:
        return environment.get(name) if flags.isdisjoint("EI") else ""

    executable = posixpath.normpath(interpreter.path)
    venv = _read_venv(root, executable)
    version = _find_version(root, interpreter, venv or {})
    if home := get_variable("PYTHONHOME"):
        prefixes = [posixpath.normpath(join_path(environment.cwd, home.partition(":")[0]))]
    else:
        starts = [(venv or {}).get("home", ""), posixpath.dirname(interpreter.real_path)]
        prefixes = [p for start in starts if start.startswith("/") for p in _list_ancestors(start)]
    base_prefix, library_directory = _find_standard_library(root, prefixes, version)
    if not base_prefix:
        location = f"in PYTHONHOME={home}" if home else f"above {interpreter.real_path}"
        raise StartupError(f"the standard library of Python {version} is not found {location}")
    standard = f"{base_prefix}/{library_directory}/python{version}"
    archive = f"{base_prefix}/{library_directory}/python{version.replace('.', '')}.zip"
    standard_directories = (standard, f"{standard}/lib-dynload")
    path = _SearchPath(root, environment.cwd)
    python_path = get_variable("PYTHONPATH")
    for entry in (*(python_path.split(":") if python_path else ()), archive, *standard_directories):
        path.add_entry(entry)
    prefix = base_prefix if venv is None else posixpath.dirname(posixpath.dirname(executable))
    if "S" not in flags:
        site_source = _read_text(root, f"{standard}/site.py")

        def list_directories(prefix: str) -> list[str]:
            return _list_site_directories(
                prefix,
                version,
                library_directory,
                is_debian="dist-packages" in site_source,
                is_venv=venv is not None,
            )

        directories = [] if venv is None else list_directories(prefix)
        if (venv or {}).get("include-system-site-packages", "true").lower() == "true":
            user_base = environment.get("PYTHONUSERBASE") or f"{environment.get('HOME')}/.local"
            if flags.isdisjoint("sI") and get_variable("PYTHONNOUSERSITE") in ("", "0"):
                directories.append(f"{user_base}/lib/python{version}/site-packages")
            if venv is None and "RPM_BUILD_ROOT" in site_source and flags.isdisjoint("sI"):
                directories += list_directories("/usr/local")  # Red Hat's patch
            directories += list_directories(base_prefix)
        path.add_site_directories(directories, defers_imports="StartupState" in site_source)
        _add_easybuild_prefixes(root, path, environment, version, base_prefix)
    return Startup(
        version,
        executable,
        prefix,
        base_prefix,
        tuple(path.entries),
        standard_directories,
        tuple(path.site_directories),
        path.editable_modules,
    )


def _add_easybuild_prefixes(
    root: Root, path: _SearchPath, environment: Environment, version: str, base_prefix: str
) -> None:
    """What the `sitecustomize` module of an EasyBuild Python does."""
    prefixes = environment.get("EBPYTHONPREFIXES")
    sources = (_read_text(root, f"{entry}/sitecustomize.py") for entry in path.entries)
    source = next(filter(None, sources), "") if prefixes else ""
    if "EBPYTHONPREFIXES" not in source:
        return
    base_entries = [entry for entry in path.entries if entry.startswith(base_prefix)]
    for prefix in prefixes.split(":"):
        path.add_site_directory(f"{prefix}/lib/python{version}/site-packages")
    for entry in base_entries if "base_paths" in source else ():
        path.entries[entry] = path.entries.pop(entry)
