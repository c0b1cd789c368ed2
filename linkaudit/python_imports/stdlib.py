"""Models of the pure parts of the standard library that packages use to locate their libraries.

The platform is Linux, and the variables of the environment are unset.
"""

import os
import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from linkaudit.loader.root import join_path
from linkaudit.python_imports.finder import ModuleFinder
from linkaudit.python_imports.values import (
    MAX_LENGTH,
    UNKNOWN,
    External,
    Module,
    Value,
    create_spec_value,
    is_constant,
)

_ALIASES = {"posixpath": "os.path", "importlib_resources": "importlib.resources", "DLFCN": "os"}
_STRING_METHODS = frozenset(
    {"startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "split", "rsplit"}
    | {"partition", "rpartition", "replace", "join", "removeprefix", "removesuffix", "find"}
    | {"rfind", "isdigit", "isdecimal"}
)
_PATH_METHODS = frozenset({"joinpath", "with_name", "with_suffix", "as_posix", "is_absolute"})
# The same operation on a pathlib path.
_PATH_FUNCTIONS = {
    "exists": "os.path.exists",
    "is_file": "os.path.isfile",
    "is_dir": "os.path.isdir",
}
_SYSTEM_DIRECTORIES = ("/lib/*-linux-gnu*", "/usr/lib/*-linux-gnu*", "/lib64", "/usr/lib")
_WIDE_FIELD = r"\d{4}|\*|\{[^{}]*[.\[{]"  # a large or computed width, or an attribute


def convert_to_string(value: Value) -> Value:
    return str(value) if is_constant(value) and type(value) is not tuple else UNKNOWN


def format_string(template: str, *arguments: Value, **keywords: Value) -> Value:
    if re.search(_WIDE_FIELD, template) or not is_constant((*arguments, *keywords.values())):
        return UNKNOWN
    return template.format(*arguments, **keywords)


def interpolate_string(template: Value, arguments: Value) -> Value:
    if type(template) is not str or re.search(_WIDE_FIELD, template):
        return UNKNOWN
    return template % arguments if is_constant(arguments) else UNKNOWN


def convert_to_tuple(value: Value = ()) -> Value:
    return tuple(value) if type(value) in (tuple, dict) else UNKNOWN


def get_canonical_name(name: str) -> str:
    return _ALIASES.get(name, name)


class StandardLibrary:
    def __init__(self, finder: ModuleFinder) -> None:
        self._finder = finder
        root = finder.root
        self.constants: dict[str, Value] = {
            "sys.platform": "linux",
            "sys.path": finder.search_path,
            "sys.implementation.name": "cpython",
            "os.name": "posix",
            "os.sep": "/",
            "os.path.sep": "/",
            "os.pathsep": ":",
            "os.pardir": "..",
            "os.path.pardir": "..",
            "os.curdir": ".",
            "typing.TYPE_CHECKING": False,
            "ctypes.DEFAULT_MODE": 0,
            "site.ENABLE_USER_SITE": False,
        }
        for name in ("GLOBAL", "LOCAL", "NOW", "LAZY", "NODELETE", "NOLOAD", "DEEPBIND"):
            flag = getattr(os, f"RTLD_{name}", 0)
            self.constants |= {f"os.RTLD_{name}": flag, f"ctypes.RTLD_{name}": flag}
        if finder.python_version:
            major, minor = map(int, finder.python_version.removesuffix("t").split("."))
            self.constants |= {
                "sys.version_info": (major, minor, 99, "final", 0),
                "sys.version_info.major": major,
                "sys.version_info.minor": minor,
            }
        if match := re.match(r"(.*)/lib(?:64)?/python[^/]*/[^/]*$", finder.search_path[0]):
            names = ("sys.prefix", "sys.exec_prefix", "sys.base_prefix")
            self.constants |= dict.fromkeys(names, match[1] or "/")

        def test_path(predicate: Callable[[str], object]) -> Callable[[Value], Value]:
            return lambda path: bool(predicate(self._require_absolute(path)))

        self.functions: dict[str, Callable[..., Value]] = {
            "platform.system": lambda: "Linux",
            "platform.python_implementation": lambda: "CPython",
            "os.getenv": lambda _name, default=None: default,
            "os.environ.get": lambda _name, default=None: default,
            "os.fspath": os.fspath,
            "os.listdir": lambda path: root.list_names(self._require_absolute(path)),
            "os.path.abspath": lambda path: posixpath.normpath(self._require_absolute(path)),
            "os.path.realpath": self._resolve_path,
            "os.path.expanduser": self._require_absolute,
            "os.path.exists": test_path(root.get_status),
            "os.path.isdir": test_path(finder.is_directory),
            "os.path.isfile": test_path(
                lambda p: root.get_status(p) and not finder.is_directory(p)
            ),
            "ctypes.util.find_library": self._find_soname,
            "glob.glob": self.expand_glob,
            "glob.iglob": self.expand_glob,
            "site.getsitepackages": lambda: finder.search_path[:1],
            "sysconfig.get_path": lambda name, _scheme=None: self._get_site_paths()[name],
            "sysconfig.get_scheme_names": lambda: ("posix_prefix",),
            "inspect.getfile": lambda module: module.spec.path,
            "sysconfig.get_paths": self._get_site_paths,
            "importlib.util.find_spec": self._find_spec,
            "importlib.resources.files": self._get_package_directory,
            "importlib.resources.path": lambda name, file: self._get_package_directory(name) / file,
            "importlib.resources.as_file": lambda path: path,
            "pkgutil.iter_modules": self._list_modules,
            "pkg_resources.resource_filename": lambda name, file: str(
                self._get_package_directory(name) / file
            ),
            "typing.cast": lambda _type, value: value,
            "builtins.str": convert_to_string,
            "builtins.int": lambda value: int(value) if is_constant(value) else UNKNOWN,
            "builtins.len": len,
            "builtins.sorted": lambda items: sorted(items) if is_constant(items) else UNKNOWN,
            "builtins.reversed": lambda items: items[::-1],
            "builtins.next": lambda items, *default: (*items, *default)[0],
            "builtins.enumerate": lambda items: tuple(enumerate(items)),
            "builtins.zip": lambda *items: tuple(zip(*items, strict=False)),
        }
        for name in ("join", "dirname", "basename", "split", "splitext", "normpath", "isabs"):
            self.functions[f"os.path.{name}"] = getattr(posixpath, name)
        for name in ("Path", "PurePath", "PosixPath"):
            self.functions[f"pathlib.{name}"] = PurePosixPath
        for name in ("list", "tuple", "set", "frozenset", "iter"):
            self.functions[f"builtins.{name}"] = convert_to_tuple

    def get_external(self, name: str) -> Value:
        return self.constants[name] if name in self.constants else External(name)

    def call_method(self, name: str, receiver: Value, /, *args: Value, **keywords: Value) -> Value:
        """A method of a constant. Raises what `apply_function` catches if there is no model."""
        if type(receiver) is dict:
            if name == "get":
                return receiver.get(*args) if is_constant(args[0]) else UNKNOWN
            return (
                tuple(getattr(receiver, name)()) if name in ("keys", "values", "items") else UNKNOWN
            )
        if type(receiver) is str:
            if name == "format":
                return format_string(receiver, *args, **keywords)
            return (
                getattr(receiver, name)(*args, **keywords) if name in _STRING_METHODS else UNKNOWN
            )
        if type(receiver) is not PurePosixPath:
            return UNKNOWN
        if name in _PATH_METHODS:
            return getattr(receiver, name)(*args)
        if name in ("resolve", "absolute", "expanduser"):
            convert = self._resolve_path if name == "resolve" else self._require_absolute
            return PurePosixPath(convert(receiver))
        if name in ("glob", "iterdir"):
            return tuple(map(PurePosixPath, self.expand_glob(receiver.joinpath(*args or "*"))))
        return self.functions[_PATH_FUNCTIONS[name]](receiver)

    def _get_site_paths(self) -> dict[str, str]:
        return dict.fromkeys(("purelib", "platlib"), self._finder.search_path[0])

    @staticmethod
    def _require_absolute(path: Value) -> str:
        text: str = os.fspath(path)
        if not text.startswith("/"):
            raise ValueError(f"path {text!r} depends on the working directory")
        return text

    def _resolve_path(self, path: Value) -> str:
        text = self._require_absolute(path)
        return self._finder.root.get_real_path(text) or posixpath.normpath(text)

    def expand_glob(self, pattern: Value) -> list[str]:
        root, paths, listed_count = self._finder.root, ["/"], 0
        for part in filter(None, self._require_absolute(pattern).split("/")):
            if not re.search(r"[*?\[]", part):
                paths = [join_path(path, part) for path in paths]
                continue
            listed_count += len(paths)
            if part == "**" or listed_count > MAX_LENGTH >> 4:
                raise ValueError(f"pattern {pattern!r} lists too many directories")
            paths = [
                join_path(path, name)
                for path in paths
                for name in root.list_names(path)
                if fnmatchcase(name, part) and (name[0] != "." or part[0] == ".")
            ]
        return [path for path in paths if root.get_status(path)]

    def _find_soname(self, name: str) -> Value:
        for directory in _SYSTEM_DIRECTORIES:
            if paths := self.expand_glob(f"{directory}/lib{name}.so.*"):
                return min(map(posixpath.basename, paths), key=len)
        return UNKNOWN  # It may be in another directory of ld.so.conf.

    def _find_spec(self, name: str) -> Value:
        spec = self._finder.specs[name]
        return create_spec_value(name, spec) if spec else UNKNOWN

    def _list_modules(self, path: Value, prefix: str = "") -> tuple[Value, ...]:
        modules = self._finder.list_modules(map(self._require_absolute, path))
        return tuple((UNKNOWN, prefix + name, is_package) for name, is_package in modules.items())

    def _get_package_directory(self, package: Value) -> PurePosixPath:
        spec = package.spec if type(package) is Module else self._finder.specs[package]
        if spec is None:
            raise LookupError(f"package {package!r} is not installed")
        return PurePosixPath(next(iter(spec.directories), posixpath.dirname(spec.path)))
