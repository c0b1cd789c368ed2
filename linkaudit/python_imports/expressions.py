"""Evaluation of expressions over abstract values. An unmodelled one evaluates to UNKNOWN."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from linkaudit.python_imports.stdlib import StandardLibrary, convert_to_string, interpolate_string
from linkaudit.python_imports.values import (
    MAX_LENGTH,
    UNKNOWN,
    Alternatives,
    External,
    Function,
    Method,
    Module,
    Namespace,
    Object,
    Scope,
    Value,
    apply_function,
    get_truth,
    is_constant,
    list_alternatives,
    merge_values,
)

MAX_STEPS = 2_000_000  # for one import: about twice the cost of TensorFlow with Keras
MAX_ITERATIONS = 256
MAX_BASE_CLASSES = 32
MISSING = object()
CONDITION_DEPTH_KEY = object()  # in the namespace of a function
CONDITION_GUARD = "under a condition"

_OPERATORS: dict[type, Callable[[Any, Any], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
    ast.Mod: interpolate_string,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Value]] = {
    ast.Eq: operator.eq,
    ast.Is: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
}
_NEGATIONS = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}


class BudgetExceededError(Exception):
    pass


def compare_values(kind: type, left: Value, right: Value) -> Value:
    if kind in _NEGATIONS:
        result = compare_values(_NEGATIONS[kind], left, right)
        return result if result is UNKNOWN else not result
    if kind is ast.In and type(right) is External and right.name == "os.environ":
        return False
    if is_constant(left) and (is_constant(right) or (kind is ast.In and type(right) is dict)):
        try:
            return _COMPARISONS[kind](left, right)
        except TypeError:  # such as `0 in None`
            return UNKNOWN
    if kind in (ast.Is, ast.Eq) and (left is None or right is None):
        other = right if left is None else left
        is_opaque = type(other) is External and not other.name.startswith("builtins.")
        return UNKNOWN if is_opaque else False
    return UNKNOWN


def _get_item(container: Value, key: Value) -> Value:
    return container[key] if type(container) in (str, tuple, dict) else UNKNOWN


def find_attribute(value: Object, name: str) -> Value:
    """`name` in the namespace of `value` or of a base, without binding it; otherwise MISSING."""
    pending: list[Value] = [value]
    for _ in range(MAX_BASE_CLASSES):
        if not pending:
            break
        if type(current := pending.pop()) is Object:
            if name in current.namespace:
                return current.namespace[name]
            pending += reversed(current.bases)
    return MISSING


class ExpressionEvaluator(ABC):
    def __init__(self, stdlib: StandardLibrary) -> None:
        self.stdlib = stdlib
        self.step_count = 0
        # Why the current statement might not run, or its failure be ignored; empty if neither.
        self.guard = ""
        # Under an undecided condition, an assignment adds an alternative and replaces nothing.
        self.condition_depth = 0
        self.catches_errors = False  # a failed import or load certainly reaches a handler
        self.strings: list[str] = []  # the string constants evaluated for the current import
        self.position: tuple[Module | None, int] = (None, 0)  # of the current call or import
        self.has_literal_argument = False  # whether the current call's first one is a literal
        self.journal: list[tuple[Namespace, Any, Value]] | None = None
        self._evaluators: dict[type, Callable[[Any, Scope], Value]] = {
            ast.Constant: self._evaluate_constant,
            ast.Name: self._evaluate_name,
            ast.Attribute: self._evaluate_attribute,
            ast.Call: self._evaluate_call,
            ast.Tuple: self._evaluate_sequence,
            ast.List: self._evaluate_sequence,
            ast.Set: self._evaluate_sequence,
            ast.Dict: self._evaluate_dict,
            ast.JoinedStr: self._evaluate_f_string,
            ast.BinOp: self._evaluate_binary,
            ast.UnaryOp: self._evaluate_unary,
            ast.BoolOp: self._evaluate_boolean,
            ast.Compare: self._evaluate_comparison,
            ast.IfExp: self._evaluate_conditional,
            ast.Subscript: self._evaluate_subscript,
            ast.Slice: self._evaluate_slice,
            ast.NamedExpr: self._evaluate_named,
            ast.ListComp: self._evaluate_comprehension,
            ast.SetComp: self._evaluate_comprehension,
            ast.GeneratorExp: self._evaluate_comprehension,
            ast.Lambda: lambda node, scope: Function(node, scope, set()),
        }

    @abstractmethod
    def call_function(self, function: Function, args: list[Value], keywords: Namespace) -> Value:
        """Execute the body of `function`."""

    @abstractmethod
    def call_external(self, name: str, args: list[Value], keywords: Namespace) -> Value:
        """Call the function with the dotted `name`. It starts with `.` for an unknown receiver."""

    @abstractmethod
    def assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None:
        """Bind `target`, as an assignment statement does."""

    def store_value(self, namespace: Namespace, key: Any, value: Value) -> None:
        """Every mutation goes through here, so that `journal` can undo it."""
        if self.journal is not None:
            self.journal.append((namespace, key, namespace.get(key, MISSING)))
        if value is MISSING:
            namespace.pop(key, None)
        else:
            namespace[key] = value

    @contextmanager
    def enter_condition(self, is_undecided: bool = True) -> Iterator[None]:
        saved = self.guard, self.condition_depth, self.catches_errors
        if is_undecided:
            self.assume_condition()
        try:
            yield
        finally:
            self.guard, self.condition_depth, self.catches_errors = saved

    def assume_condition(self) -> None:
        self.guard = self.guard or CONDITION_GUARD
        self.condition_depth, self.catches_errors = self.condition_depth + 1, False

    def is_conditional(self, namespace: Namespace) -> bool:
        """Whether an undecided condition was entered after `namespace` was created."""
        return bool(self.condition_depth > namespace.get(CONDITION_DEPTH_KEY, 0))

    def count_steps(self, count: int) -> None:
        self.step_count += count
        if self.step_count > MAX_STEPS:
            raise BudgetExceededError

    def evaluate_node(self, node: ast.expr, scope: Scope) -> Value:
        self.step_count += 1
        evaluator = self._evaluators.get(type(node))
        return evaluator(node, scope) if evaluator else UNKNOWN

    def _evaluate_constant(self, node: ast.Constant, _scope: Scope) -> Value:
        value = node.value
        if type(value) is str:
            if len(value) > MAX_LENGTH:
                return UNKNOWN
            if "lib" in value or ".so" in value:
                self.strings.append(value)
            return value
        return value if value is None or isinstance(value, int) else UNKNOWN

    def _evaluate_name(self, node: ast.Name, scope: Scope) -> Value:
        for namespace in scope.namespaces:
            if node.id in namespace:
                return namespace[node.id]
        return External(f"builtins.{node.id}")

    def _evaluate_attribute(self, node: ast.Attribute, scope: Scope) -> Value:
        return self.get_attribute(self.evaluate_node(node.value, scope), node.attr)

    def get_attribute(self, value: Value, name: str, default: Value = UNKNOWN) -> Value:
        kind = type(value)
        if kind is External:
            return self.stdlib.get_external(f"{value.name}.{name}"[-200:])
        if kind is Module:
            if name in value.namespace:
                return value.namespace[name]
            fallback = value.namespace.get("__getattr__")
            return self.call_value(fallback, [name], {}) if fallback else default
        if kind is Object:
            return self._get_object_attribute(value, name, default)
        if kind is Alternatives:
            with self.enter_condition():
                return merge_values([self.get_attribute(item, name) for item in value.values])
        if kind is PurePosixPath and name in ("parent", "name", "stem", "suffix", "parts"):
            return getattr(value, name)
        if kind is PurePosixPath and name == "parents":
            return tuple(value.parents)
        if kind is tuple and name in ("major", "minor") and len(value) == 5:  # sys.version_info
            return value[name == "minor"]
        return Method(value, name) if kind in (str, dict, PurePosixPath) else default

    def _get_object_attribute(self, value: Object, name: str, default: Value) -> Value:
        attribute = find_attribute(value, name)
        if attribute is MISSING:
            fallback = None if value.is_class else find_attribute(value, "__getattr__")
            if type(fallback) is Function:
                return self.call_function(fallback, [value, name], {})
            return default
        if type(attribute) is not Function or "staticmethod" in attribute.decorators:
            return attribute
        if "classmethod" in attribute.decorators:
            return Method(value if value.is_class else value.bases[0], attribute)
        if value.is_class or name in value.namespace:
            return attribute
        if attribute.decorators & {"property", "cached_property"}:
            return self.call_function(attribute, [value], {})
        return Method(value, attribute)

    def _evaluate_call(self, node: ast.Call, scope: Scope) -> Value:
        function = node.func
        method_name, receiver = "", UNKNOWN
        if type(function) is ast.Attribute:
            method_name, receiver = function.attr, self.evaluate_node(function.value, scope)
            callee = self.get_attribute(receiver, method_name)
        else:
            callee = self.evaluate_node(function, scope)
        args = self._evaluate_items(node.args, scope)
        keywords = {k.arg: self.evaluate_node(k.value, scope) for k in node.keywords}
        if args is None:
            args = [UNKNOWN] * 4
        if type(function) is ast.Attribute and self._mutate_container(
            function, receiver, args, scope
        ):
            return UNKNOWN
        if type(callee) is External and callee.name == "builtins.globals":
            return scope.module.namespace
        if type(callee) is External and callee.name == "inspect.currentframe":
            return scope.module  # only as the argument of `inspect.getfile`
        self.position = scope.module, node.lineno
        self.has_literal_argument = bool(node.args) and type(node.args[0]) is ast.Constant
        if callee is UNKNOWN and method_name:
            return self.call_external(f".{method_name}", args, keywords)
        return self.call_value(callee, args, keywords)

    def _mutate_container(
        self, method: ast.Attribute, receiver: Value, args: list[Value], scope: Scope
    ) -> bool:
        """A list is an immutable tuple, so a method that changes it rebinds the variable."""
        name = method.attr
        items: Value = ()
        if type(receiver) is dict and name in ("update", "setdefault", "pop", "clear"):
            result: Value = UNKNOWN
        elif type(list_alternatives(receiver)[0]) is not tuple:
            return False
        elif name in ("append", "add", "insert", "extend", "update") and args:
            items = args[-1] if name in ("extend", "update") else (args[-1],)
            if type(items) is not tuple:
                items = (UNKNOWN,)
            operands = (items, receiver) if name == "insert" else (receiver, items)
            result = apply_function(operator.add, *operands)
        elif name in ("pop", "remove", "clear", "discard"):
            result = UNKNOWN
        else:
            return False
        if type(method.value) is ast.Name:
            for namespace in scope.namespaces:
                if method.value.id in namespace:
                    if self.is_conditional(namespace) and type(result) is type(receiver) is tuple:
                        added = tuple(
                            item if item in receiver else merge_values([item, UNKNOWN])
                            for item in items
                        )
                        result = added + receiver if name == "insert" else receiver + added
                    self.store_value(namespace, method.value.id, result)
                    break
        elif type(method.value) is ast.Attribute:
            self.assign_target(method.value, result, scope)
        return True

    def call_value(self, callee: Value, args: list[Value], keywords: Namespace) -> Value:
        kind = type(callee)
        if kind is Function:
            return self.call_function(callee, args, keywords)
        if kind is External:
            return self.call_external(callee.name, args, keywords)
        if kind is Method:
            if type(callee.function) is Function:
                return self.call_function(callee.function, [callee.receiver, *args], keywords)
            method = partial(self.stdlib.call_method, callee.function, callee.receiver)
            return self.apply_model(method, args, keywords)
        if kind is Object and callee.is_class:
            instance = Object({}, [callee], is_class=False)
            if type(initializer := find_attribute(callee, "__init__")) is Function:
                if self.call_function(initializer, [instance, *args], keywords) is UNKNOWN:
                    return UNKNOWN  # not followed, so its attributes are unset
            elif any(type(b) is External and b.name.endswith("DLL") for b in callee.bases):
                return self.call_external("ctypes.CDLL", args, keywords)
            return instance
        if kind is Alternatives:
            with self.enter_condition():
                return merge_values([self.call_value(c, args, keywords) for c in callee.values])
        return UNKNOWN

    @staticmethod
    def apply_model(model: Callable[..., Value], args: list[Value], keywords: Namespace) -> Value:
        if not keywords:
            return apply_function(model, *args)
        count = len(args)
        return apply_function(
            lambda *values: model(
                *values[:count], **dict(zip(keywords, values[count:], strict=True))
            ),
            *args,
            *keywords.values(),
        )

    def _evaluate_items(self, nodes: list[ast.expr], scope: Scope) -> list[Value] | None:
        """None if a starred item is unknown, or the result exceeds MAX_LENGTH."""
        items = []
        for node in nodes:
            if type(node) is not ast.Starred:
                items.append(self.evaluate_node(node, scope))
            elif type(value := self.evaluate_node(node.value, scope)) is tuple:
                items += value
            else:
                return None
        return items if len(items) <= MAX_LENGTH else None

    def _evaluate_sequence(self, node: ast.Tuple | ast.List | ast.Set, scope: Scope) -> Value:
        items = self._evaluate_items(node.elts, scope)
        return UNKNOWN if items is None else tuple(items)

    def _evaluate_dict(self, node: ast.Dict, scope: Scope) -> Value:
        keys = [self.evaluate_node(key, scope) if key else UNKNOWN for key in node.keys]
        values = [self.evaluate_node(value, scope) for value in node.values]
        return dict(zip(keys, values, strict=True)) if all(map(is_constant, keys)) else UNKNOWN

    def _evaluate_f_string(self, node: ast.JoinedStr, scope: Scope) -> Value:
        result: Value = ""
        for part in node.values:
            if type(part) is ast.FormattedValue:
                value = self.evaluate_node(part.value, scope)
                is_plain = not part.format_spec and part.conversion in (-1, ord("s"))
                text = apply_function(convert_to_string, value) if is_plain else UNKNOWN
            else:
                text = self.evaluate_node(part, scope)
            result = apply_function(operator.add, result, text)
        return result

    def apply_operator(self, kind: ast.operator, left: Value, right: Value) -> Value:
        if type(kind) is ast.BitOr and (left is UNKNOWN) != (right is UNKNOWN):
            # The flags that are known to be set, as in `sys.getdlopenflags() | RTLD_GLOBAL`.
            return merge_values([left, right])
        function = _OPERATORS.get(type(kind))
        return apply_function(function, left, right) if function else UNKNOWN

    def _evaluate_binary(self, node: ast.BinOp, scope: Scope) -> Value:
        left, right = self.evaluate_node(node.left, scope), self.evaluate_node(node.right, scope)
        return self.apply_operator(node.op, left, right)

    def _evaluate_unary(self, node: ast.UnaryOp, scope: Scope) -> Value:
        value = self.evaluate_node(node.operand, scope)
        if type(node.op) is ast.Not:
            truth = get_truth(value)
            return UNKNOWN if truth is None else not truth
        return apply_function(operator.neg, value) if type(node.op) is ast.USub else UNKNOWN

    def _evaluate_boolean(self, node: ast.BoolOp, scope: Scope) -> Value:
        final_truth, results = type(node.op) is ast.Or, list[Value]()
        for operand in node.values:
            with self.enter_condition(bool(results)):
                value = self.evaluate_node(operand, scope)
            truth = get_truth(value)
            if truth is final_truth and results and type(value) is bool:
                return value  # `unknown and False` is false in either case
            if truth is final_truth or operand is node.values[-1]:
                return merge_values([*results, value])
            if truth is None:
                results += [
                    v for v in list_alternatives(value) if get_truth(v) in (None, final_truth)
                ]
        return UNKNOWN

    def _evaluate_comparison(self, node: ast.Compare, scope: Scope) -> Value:
        operands = [self.evaluate_node(item, scope) for item in (node.left, *node.comparators)]
        result = UNKNOWN
        for kind, left, right in zip(node.ops, operands, operands[1:], strict=False):
            result = apply_function(partial(compare_values, type(kind)), left, right)
            if result is not True:
                break
        return result

    def _evaluate_conditional(self, node: ast.IfExp, scope: Scope) -> Value:
        truth = get_truth(self.evaluate_node(node.test, scope))
        if truth is not None:
            return self.evaluate_node(node.body if truth else node.orelse, scope)
        with self.enter_condition():
            return merge_values([self.evaluate_node(n, scope) for n in (node.body, node.orelse)])

    def _evaluate_subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        container = self.evaluate_node(node.value, scope)
        key = self.evaluate_node(node.slice, scope)
        if type(key) is tuple and not is_constant(key):
            return UNKNOWN
        return apply_function(_get_item, container, key)

    def _evaluate_slice(self, node: ast.Slice, scope: Scope) -> Value:
        bounds = [n and self.evaluate_node(n, scope) for n in (node.lower, node.upper, node.step)]
        return apply_function(slice, *bounds)

    def _evaluate_named(self, node: ast.NamedExpr, scope: Scope) -> Value:
        value = self.evaluate_node(node.value, scope)
        self.assign_target(node.target, value, scope)
        return value

    def _evaluate_comprehension(self, node: ast.ListComp, scope: Scope) -> Value:
        inner = Scope(scope.module, ({}, *scope.namespaces))
        results: list[Value] = []

        def run_generator(index: int) -> bool:
            if index == len(node.generators):
                results.append(self.evaluate_node(node.elt, inner))
                return len(results) <= MAX_LENGTH
            generator = node.generators[index]
            items = self.evaluate_node(generator.iter, inner)
            is_known = type(items) in (tuple, dict) and len(items) <= MAX_ITERATIONS
            for item in tuple(items) if is_known else (UNKNOWN,):
                self.count_steps(1)
                inner.namespaces[0].pop(getattr(generator.target, "id", None), None)
                self.assign_target(generator.target, item, inner)
                truths = {get_truth(self.evaluate_node(test, inner)) for test in generator.ifs}
                if False not in truths:
                    with self.enter_condition(not is_known or None in truths):
                        start = len(results)
                        if not run_generator(index + 1):
                            return False
                    if None in truths:
                        results[start:] = [merge_values([r, UNKNOWN]) for r in results[start:]]
            return is_known

        return tuple(results) if run_generator(0) else UNKNOWN
