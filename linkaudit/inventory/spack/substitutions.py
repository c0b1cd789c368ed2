"""The variables of Spack's configuration files: `$name` in a path, and names in a `when`."""

import ast
import base64
import hashlib
import operator
import os
import platform
import pwd
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}


class Substitutions:
    def __init__(
        self, spack_root: str, version: tuple[int, int], variables: Mapping[str, str]
    ) -> None:
        self._variables = variables
        cache = variables.get("SPACK_USER_CACHE_PATH") or "~/.spack"
        self._host_getters: dict[str, Callable[[], str]] = {
            "platform": lambda: "linux",
            "os": _get_operating_system,
            "target": lambda: str(_get_processor().name),
        }
        self._path_getters: dict[str, Callable[[], str | None]] = {
            **self._host_getters,
            "arch": _get_architecture,
            "architecture": _get_architecture,
            "date": lambda: time.strftime("%Y-%m-%d"),
            "env": lambda: variables.get("SPACK_ENV"),
            "operating_system": _get_operating_system,
            "spack": lambda: spack_root,
            "spack_instance_id": lambda: _get_instance_id(spack_root),
            "spack_short_version": lambda: f"{version[0]}.{version[1]}",
            "target_family": lambda: str(_get_processor().family.name),
            "tempdir": tempfile.gettempdir,
            "user": self._get_user_name,
            "user_cache_path": lambda: os.path.expanduser(cache),
        }

    def resolve_path(self, text: str, base_directory: str) -> str:
        """Spack's own variables ignore case, and take precedence over the environment's."""

        def substitute(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            getter = self._path_getters.get(name.lower())
            return (getter and getter()) or self._variables.get(name, match[0])

        path = os.path.expanduser(_VARIABLE.sub(substitute, text)).removeprefix("file://")
        return os.path.normpath(os.path.join(base_directory, path))

    def evaluate_condition(self, expression: str) -> bool | None:
        """Spack passes `expression` to eval. Returns None for syntax beyond plain comparisons."""
        with suppress(SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
            return bool(self._evaluate_node(ast.parse(expression.strip(), mode="eval").body))
        return None

    def _evaluate_node(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id="env"):
                return self._variables
            case ast.Name(id="hostname"):
                return platform.node()
            case ast.Name(id="arch_str"):
                return _get_architecture()
            case ast.Name(id=name):
                return self._host_getters[name]()
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not self._evaluate_node(operand)
            case ast.BoolOp(op=boolean_operator, values=operands):
                combine = all if isinstance(boolean_operator, ast.And) else any
                return combine(map(self._evaluate_node, operands))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return _COMPARISONS[type(comparison)](
                    self._evaluate_node(left), self._evaluate_node(right)
                )
            case ast.Subscript(value=ast.Name(id="env"), slice=key):
                return self._variables[self._evaluate_node(key)]
            case ast.Call(func=ast.Attribute(value=ast.Name(id="env"), attr="get"), keywords=[]):
                return self._variables.get(*map(self._evaluate_node, node.args))
            case ast.Call(func=ast.Attribute(value=text, attr="startswith"), args=[prefix]):
                return str.startswith(self._evaluate_node(text), self._evaluate_node(prefix))
        return ast.literal_eval(node)

    def _get_user_name(self) -> str | None:
        with suppress(KeyError):
            return pwd.getpwuid(os.getuid()).pw_name
        return self._variables.get("USER")


def _get_processor() -> Any:
    import archspec.cpu

    return archspec.cpu.host()


def _get_operating_system() -> str:
    """Spack's name for it, such as rhel9 or ubuntu24.04."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return "unknown"
    name = release["ID"].replace("-", "_")
    numbers = release.get("VERSION_ID", "").split(".")
    return name + ".".join(numbers[: 2 if name == "ubuntu" else 1])


def _get_architecture() -> str:
    return f"linux-{_get_operating_system()}-{_get_processor().name}"


def _get_instance_id(spack_root: str) -> str:
    digest = hashlib.sha1(os.fsencode(os.path.realpath(spack_root)), usedforsecurity=False).digest()
    return base64.b32encode(digest).decode().lower()[:7]
