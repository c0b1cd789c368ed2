"""The values of the abstract interpreter.

Constants are Python's own: str, int, None, a path, a tuple (also for a list or a set) and a dict.
Everything else is one of the classes below, or UNKNOWN.
"""

import ast
from collections.abc import Callable, Iterable
from itertools import islice, product
from pathlib import PurePosixPath
from typing import Any

from linkaudit.python_imports.finder import ModuleSpec
from linkaudit.python_imports.sources import FunctionNode, SourceFile
from linkaudit.records import NamedTuple

MAX_ALTERNATIVES = 8
MAX_LENGTH = 4096  # of a computed string or tuple

type Value = Any
type Namespace = dict[Any, Value]


class _Unknown:
    __slots__ = ()


UNKNOWN = _Unknown()
CONSTANT_TYPES = (str, int, bool, type(None), PurePosixPath)


class Alternatives:
    """One of several values, after a condition that could not be decided."""

    __slots__ = ("values",)

    def __init__(self, values: list[Value]) -> None:
        self.values = values


class External:
    """An object of the standard library or of a module without source, known by its dotted name."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Module:
    __slots__ = ("name", "namespace", "package", "source", "spec")

    def __init__(self, name: str, spec: ModuleSpec, source: SourceFile | None) -> None:
        self.name, self.spec, self.source = name, spec, source
        self.package = name if spec.directories else name.rpartition(".")[0]
        self.namespace: Namespace = {
            "__name__": name,
            "__package__": self.package,
            "__file__": spec.path or None,
            "__spec__": create_spec_value(name, spec),
        }
        if spec.directories:
            self.namespace["__path__"] = spec.directories


class Scope(NamedTuple):
    module: Module
    namespaces: tuple[Namespace, ...]  # innermost first; the last is the module's


class Function:
    __slots__ = ("decorators", "node", "scope")

    def __init__(self, node: FunctionNode | ast.Lambda, scope: Scope, decorators: set[str]) -> None:
        self.node, self.scope, self.decorators = node, scope, decorators

    @property
    def source(self) -> SourceFile:
        assert self.scope.module.source
        return self.scope.module.source


class Object:
    """A class, or an instance, whose only base is its class."""

    __slots__ = ("bases", "is_class", "namespace")

    def __init__(self, namespace: Namespace, bases: list[Value], *, is_class: bool) -> None:
        self.namespace, self.bases, self.is_class = namespace, bases, is_class


class Method:
    """An attribute of `receiver`: a Function, or the name of a built-in method."""

    __slots__ = ("function", "receiver")

    def __init__(self, receiver: Value, function: Function | str) -> None:
        self.receiver, self.function = receiver, function


def create_spec_value(name: str, spec: ModuleSpec) -> Object:
    attributes = {
        "name": name,
        "parent": name if spec.directories else name.rpartition(".")[0],
        "origin": spec.path or None,
        "submodule_search_locations": spec.directories or None,
    }
    return Object(attributes, [], is_class=False)


def list_alternatives(value: Value) -> list[Value]:
    return value.values if type(value) is Alternatives else [value]


def merge_values(values: Iterable[Value]) -> Value:
    distinct: list[Value] = []
    for value in values:
        for item in list_alternatives(value):
            is_constant = type(item) in CONSTANT_TYPES
            if not any(item is other or (is_constant and item == other) for other in distinct):
                distinct.append(item)
                if len(distinct) > MAX_ALTERNATIVES:
                    return UNKNOWN
    if len(distinct) == 1:
        return distinct[0]
    return Alternatives(distinct) if distinct else UNKNOWN


def is_constant(value: Value, depth: int = 0) -> bool:
    if type(value) is tuple:
        return depth < 2 and all(is_constant(item, depth + 1) for item in value)
    return type(value) in CONSTANT_TYPES


def get_truth(value: Value) -> bool | None:
    """`bool(value)`, or None if it cannot be decided."""
    if type(value) is Alternatives:
        truths = {get_truth(item) for item in value.values}
        return truths.pop() if len(truths) == 1 else None
    return None if value is UNKNOWN or type(value) is External else bool(value)


def apply_function(function: Callable[..., Value], *arguments: Value) -> Value:
    """Call a pure `function` for each combination of alternatives. An error gives UNKNOWN."""
    for argument in arguments:
        if type(argument) is Alternatives:
            combinations = product(*map(list_alternatives, arguments))
            limited = islice(combinations, MAX_ALTERNATIVES**2)
            return merge_values([apply_function(function, *values) for values in limited])
        if argument is UNKNOWN:
            return UNKNOWN
    try:
        result = function(*arguments)
    except TypeError, ValueError, LookupError, AttributeError, ArithmeticError:
        return UNKNOWN
    if type(result) is list:
        result = tuple(result)
    if type(result) is PurePosixPath:
        return result if len(str(result)) <= MAX_LENGTH else UNKNOWN
    if type(result) is int:
        return result if result.bit_length() <= 64 else UNKNOWN
    return UNKNOWN if type(result) in (str, tuple) and len(result) > MAX_LENGTH else result
