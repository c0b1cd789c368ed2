"""Execution of statements and function bodies over abstract values.

A condition that can be decided selects one branch. Otherwise both run, with `guard` set, and a
variable that they assign holds alternatives. A `try` whose handler ignores the error sets `guard`
too. Its handlers run if the body certainly fails, or if they open a library or retry a load.
"""

import ast
from abc import abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

from linkaudit.python_imports.expressions import (
    CONDITION_DEPTH_KEY,
    MAX_ITERATIONS,
    MISSING,
    ExpressionEvaluator,
    compare_values,
)
from linkaudit.python_imports.sources import FunctionNode
from linkaudit.python_imports.stdlib import StandardLibrary
from linkaudit.python_imports.values import (
    UNKNOWN,
    External,
    Function,
    Module,
    Namespace,
    Object,
    Scope,
    Value,
    get_truth,
    is_constant,
    list_alternatives,
    merge_values,
)

TRY_GUARD = "under a `try` that ignores the error"
MAX_CALL_DEPTH = 16
# A function that loads nothing, called from files that use no loader, is followed this often.
MAX_PLAIN_CALLS = 2
MAX_LOADER_CALLS = 200
_LOAD_ERRORS = frozenset({"ImportError", "OSError", "Exception", "BaseException"})
_GLOBAL_NAMES = "<global>"  # the key, in a function's namespace, of its `global` declarations


class Jump(Enum):
    """How a block ends, if control does not reach the next statement."""

    RETURN = auto()
    RAISE = auto()
    BREAK = auto()
    CONTINUE = auto()


class AbsentFileError(Exception):
    """A module or library does not exist. Raised only while `catches_errors` is set."""


def _get_last_name(node: ast.expr) -> str:
    if type(node) is ast.Call:
        node = node.func
    return node.attr if type(node) is ast.Attribute else getattr(node, "id", "")


def _ends_with_raise(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    while type(last) is ast.If:  # An `elif` chain may exceed the recursion limit.
        if not last.orelse or not _ends_with_raise(last.body):
            return False
        last = last.orelse[-1]
    if type(last) is ast.Expr:
        return type(last.value) is ast.Call and _get_last_name(last.value) == "exit"
    return type(last) is ast.Raise


def _contains_node(block: list[ast.stmt], *kinds: type) -> bool:
    return any(type(node) in kinds for statement in block for node in ast.walk(statement))


def _might_retry(handler: ast.ExceptHandler) -> bool:
    return not _ends_with_raise(handler.body) and _contains_node(handler.body, ast.Call)


def _list_caught_names(handler: ast.ExceptHandler) -> set[str]:
    if handler.type is None:
        return {"BaseException"}
    return set(map(_get_last_name, getattr(handler.type, "elts", [handler.type])))


def ignores_load_error(node: ast.AST) -> bool:
    """Whether execution continues after `node` if a file in its body exists and fails to load."""
    if type(node) is ast.With:
        calls = [item.context_expr for item in node.items]
        return any(
            type(call) is ast.Call
            and _get_last_name(call) == "suppress"
            and not _LOAD_ERRORS.isdisjoint(map(_get_last_name, call.args))
            for call in calls
        )
    for handler in getattr(node, "handlers", ()):
        if _list_caught_names(handler) & _LOAD_ERRORS:
            return not _ends_with_raise(handler.body)
    return False


class StatementExecutor(ExpressionEvaluator):
    def __init__(self, stdlib: StandardLibrary) -> None:
        super().__init__(stdlib)
        self.call_stack: list[tuple[Function, list[Value]]] = []  # since the current import
        self.requests: list[str] = []  # the key of each extension or library requested so far
        self.retry_depth = 0  # the number of enclosing `try` bodies whose handler might retry
        self._return_values: list[Value] = []
        self.call_counts: dict[ast.AST, int] = {}
        self._pending_jumps: set[Jump] = set()  # taken under a condition, and not yet completed
        self._statements_after_loop: list[ast.stmt] = []
        self._executors: dict[type, Callable[[Any, Scope], Jump | None]] = {
            ast.Import: self.execute_import,
            ast.ImportFrom: self.execute_import_from,
            ast.Expr: self._execute_expression,
            ast.Assign: self._execute_assignment,
            ast.AnnAssign: self._execute_assignment,
            ast.AugAssign: self._execute_augmented_assignment,
            ast.FunctionDef: self._define_function,
            ast.ClassDef: self._define_class,
            ast.If: self._execute_if,
            ast.For: self._execute_for,
            ast.While: self._execute_while,
            ast.Match: self._execute_match,
            ast.With: self._execute_with,
            ast.Try: self._execute_try,
            ast.TryStar: self._execute_try,
            ast.Return: self._execute_return,
            ast.Global: self._declare_global,
            ast.Nonlocal: self._declare_global,
            ast.Raise: lambda _node, _scope: Jump.RAISE,
            ast.Break: lambda _node, _scope: Jump.BREAK,
            ast.Continue: lambda _node, _scope: Jump.CONTINUE,
        }

    @abstractmethod
    def execute_import(self, node: ast.Import, scope: Scope) -> None: ...

    @abstractmethod
    def execute_import_from(self, node: ast.ImportFrom, scope: Scope) -> None: ...

    @abstractmethod
    def run_handler(self, run_block: Callable[[], object], requests: list[str]) -> None:
        """Execute a handler for a failure of one of `requests`, if it might repair that failure."""

    @abstractmethod
    def record_gap(self) -> None:
        """Record that code which might load a file was not followed."""

    def execute_module(self, statements: list[ast.stmt], module: Module) -> None:
        saved = self.guard, self.condition_depth, self.call_stack, self.strings, self._pending_jumps
        self.guard, self.condition_depth = "", 0
        self.call_stack, self.strings, self._pending_jumps = [], [], set()
        statements_after_loop, self._statements_after_loop = self._statements_after_loop, []
        scope = Scope(module, (module.namespace,))
        try:
            # A `raise` is ignored: the import is assumed to succeed.
            for index, statement in enumerate(statements):
                self.execute_block([statement], scope, statements[index + 1 : index + 2])
        finally:
            self.guard, self.condition_depth, self.call_stack, self.strings = saved[:4]
            self._pending_jumps, self._statements_after_loop = saved[4], statements_after_loop

    def execute_block(
        self, block: list[ast.stmt], scope: Scope, following: Sequence[ast.stmt] = ()
    ) -> Jump | None:
        saved = self.guard, self.condition_depth, self.catches_errors
        try:
            for index, statement in enumerate(block):
                self.count_steps(1)
                if self._pending_jumps:
                    self.assume_condition()
                if type(statement) is ast.For:
                    self._statements_after_loop = [
                        *statement.orelse,
                        *block[index + 1 :],
                        *following,
                    ]
                executor = self._executors.get(type(statement))
                if executor and (jump := executor(statement, scope)):
                    return jump
            return None
        finally:
            self.guard, self.condition_depth, self.catches_errors = saved

    def _execute_branches(self, blocks: list[list[ast.stmt]], scope: Scope) -> Jump | None:
        """Execute blocks of which exactly one runs."""
        if len(remaining := [block for block in blocks if not _ends_with_raise(block)]) == 1:
            return self.execute_block(remaining[0], scope)
        with self.enter_condition():
            jumps = {self.execute_block(block, scope) for block in blocks}
        if len(jumps) > 1:
            jumps.discard(Jump.RAISE)
        if len(jumps) == 1:
            return jumps.pop()
        self._pending_jumps |= {jump for jump in jumps if jump}
        return None

    def assign_name(self, name: str, value: Value, scope: Scope) -> None:
        namespace = scope.namespaces[0]
        if name in namespace.get(_GLOBAL_NAMES, ()):
            outer = (n for n in scope.namespaces[1:] if name in n)
            namespace = next(outer, scope.module.namespace)
        self._assign_entry(namespace, name, value)

    def _assign_entry(self, namespace: Namespace, key: Any, value: Value) -> None:
        if key in namespace and self.is_conditional(namespace):
            value = merge_values([namespace[key], value])
        self.store_value(namespace, key, value)

    def assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if type(target) is ast.Name:
            self.assign_name(target.id, value, scope)
        elif type(target) is ast.Attribute:
            owner = self.evaluate_node(target.value, scope)
            if type(owner) in (Module, Object):
                self._assign_entry(owner.namespace, target.attr, value)
        elif type(target) is ast.Subscript:
            container = self.evaluate_node(target.value, scope)
            key = self.evaluate_node(target.slice, scope)
            if type(container) is dict and is_constant(key):
                self._assign_entry(container, key, value)
            elif type(container) in (dict, tuple) and type(target.value) is ast.Name:
                self.assign_name(target.value.id, UNKNOWN, scope)
        elif isinstance(target, ast.Tuple | ast.List):
            is_known = type(value) is tuple and len(value) == len(target.elts)
            for index, element in enumerate(target.elts):
                self.assign_target(element, value[index] if is_known else UNKNOWN, scope)
        elif type(target) is ast.Starred:
            self.assign_target(target.value, UNKNOWN, scope)

    def _execute_expression(self, node: ast.Expr, scope: Scope) -> None:
        if type(node.value) is not ast.Constant:
            self.evaluate_node(node.value, scope)

    def _execute_assignment(self, node: ast.Assign | ast.AnnAssign, scope: Scope) -> None:
        if node.value:
            value = self.evaluate_node(node.value, scope)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self.assign_target(target, value, scope)

    def _execute_augmented_assignment(self, node: ast.AugAssign, scope: Scope) -> None:
        left, right = self.evaluate_node(node.target, scope), self.evaluate_node(node.value, scope)
        self.assign_target(node.target, self.apply_operator(node.op, left, right), scope)

    def _declare_global(self, node: ast.Global | ast.Nonlocal, scope: Scope) -> None:
        if len(scope.namespaces) > 1:
            namespace = scope.namespaces[0]
            namespace[_GLOBAL_NAMES] = (*namespace.get(_GLOBAL_NAMES, ()), *node.names)

    def _define_function(self, node: FunctionNode, scope: Scope) -> None:
        decorators = set(map(_get_last_name, node.decorator_list))
        if not decorators & {"setter", "deleter", "overload"}:
            self.assign_name(node.name, Function(node, scope, decorators), scope)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> None:
        bases = [self.evaluate_node(base, scope) for base in node.bases]
        namespace: Namespace = {}
        self.execute_block(node.body, Scope(scope.module, (namespace, *scope.namespaces)))
        for value in namespace.values():
            if type(value) is Function and value.scope.namespaces[0] is namespace:
                value.scope = scope  # Methods do not see the variables of the class body.
        self.assign_name(node.name, Object(namespace, bases, is_class=True), scope)

    def _execute_if(self, node: ast.If, scope: Scope) -> Jump | None:
        truth = get_truth(self.evaluate_node(node.test, scope))
        if truth is None:
            return self._execute_branches([node.body, node.orelse], scope)
        return self.execute_block(node.body if truth else node.orelse, scope)

    def _execute_match(self, node: ast.Match, scope: Scope) -> Jump | None:
        subject = self.evaluate_node(node.subject, scope)
        for case in node.cases:
            patterns = getattr(case.pattern, "patterns", [case.pattern])
            is_default = type(case.pattern) is ast.MatchAs and not case.pattern.pattern
            literals = [p.value for p in patterns if type(p) is ast.MatchValue]
            values = tuple(self.evaluate_node(literal, scope) for literal in literals)
            is_simple = is_default or (0 < len(values) == len(patterns) and is_constant(values))
            if case.guard or not is_simple or type(subject) not in (str, int):
                return self._execute_branches([*(case.body for case in node.cases), []], scope)
            if is_default or subject in values:
                return self.execute_block(case.body, scope)
        return None

    def _execute_for(self, node: ast.For, scope: Scope) -> Jump | None:
        following = self._statements_after_loop
        iterable = self.evaluate_node(node.iter, scope)
        items: list[Value] = []
        for value in list_alternatives(iterable):
            is_known = type(value) in (tuple, dict) and len(value) <= MAX_ITERATIONS
            items += [item for item in value if item not in items] if is_known else [UNKNOWN]
        is_certain = type(iterable) in (tuple, dict) and len(iterable) <= MAX_ITERATIONS
        jump = None
        for item in items:
            self._statements_after_loop = following
            for target in getattr(node.target, "elts", [node.target]):
                if type(target) is ast.Name:  # Its previous value is not an alternative.
                    self.store_value(scope.namespaces[0], target.id, MISSING)
            with self.enter_condition(not is_certain):
                self.assign_target(node.target, item, scope)
                jump = self.execute_block(node.body, scope)
            self._pending_jumps.discard(Jump.CONTINUE)
            if jump and jump is not Jump.CONTINUE:
                if is_certain:
                    break
                self._pending_jumps |= {jump} - {Jump.RAISE}
                jump = None
        self._statements_after_loop = []
        might_break = Jump.BREAK in self._pending_jumps
        self._pending_jumps.discard(Jump.BREAK)
        if jump in (None, Jump.CONTINUE):
            return self._execute_branches([node.orelse, []][: 1 + might_break], scope)
        return None if jump is Jump.BREAK else jump

    def _execute_while(self, node: ast.While, scope: Scope) -> None:
        if get_truth(self.evaluate_node(node.test, scope)) is not False:
            self._execute_branches([node.body, []], scope)
            self._pending_jumps -= {Jump.BREAK, Jump.CONTINUE}
            for child in ast.walk(node):  # The number of iterations is unknown.
                if type(child) is ast.Name and type(child.ctx) is ast.Store:
                    self.assign_name(child.id, UNKNOWN, scope)

    def _execute_with(self, node: ast.With, scope: Scope) -> Jump | None:
        for item in node.items:
            value = self.evaluate_node(item.context_expr, scope)
            if item.optional_vars:
                self.assign_target(item.optional_vars, value, scope)
        if not ignores_load_error(node):
            return self.execute_block(node.body, scope)
        handler = ast.ExceptHandler(None, None, [ast.Pass()])
        return self._execute_try(ast.Try(node.body, [handler], [], []), scope)

    def _find_lookup_handler(self, node: ast.Try, scope: Scope) -> ast.ExceptHandler | None:
        """The handler that runs, if the body starts by looking up an absent key or name."""
        lookup = getattr(node.body[0], "value", None)
        # As in NumPy's `try: __NUMPY_SETUP__`. Another undefined name may be a builtin.
        if type(lookup) is ast.Name and lookup.id.startswith("__"):
            is_defined = any(lookup.id in namespace for namespace in scope.namespaces)
            handlers = (h for h in node.handlers if "NameError" in _list_caught_names(h))
            return None if is_defined else next(handlers, None)
        if type(lookup) is not ast.Subscript or _contains_node(node.body[:1], ast.Call):
            return None
        mapping, key = (self.evaluate_node(part, scope) for part in (lookup.value, lookup.slice))
        if (
            type(mapping) not in (dict, External)
            or compare_values(ast.In, key, mapping) is not False
        ):
            return None
        return next((h for h in node.handlers if "KeyError" in _list_caught_names(h)), None)

    def _execute_try(self, node: ast.Try, scope: Scope) -> Jump | None:
        if handler := self._find_lookup_handler(node, scope):
            return self.execute_block(handler.body + node.finalbody, scope)
        errors = _LOAD_ERRORS | {"ModuleNotFoundError"}
        handler = next((h for h in node.handlers if _list_caught_names(h) & errors), None)
        is_ignored = ignores_load_error(node)
        # A loop over candidate libraries that is followed by `raise` needs one of them to load.
        if is_ignored and _contains_node(self._statements_after_loop, ast.Raise):
            is_ignored = _contains_node(node.body, ast.Import, ast.ImportFrom)
        start, is_failed, jump = len(self.requests), False, None
        with self.enter_condition(is_undecided=False):
            if is_ignored:
                self.guard = TRY_GUARD
            if handler and not _ends_with_raise(handler.body):
                self.catches_errors = True
            might_retry = handler is not None and _might_retry(handler)
            self.retry_depth += might_retry
            try:
                jump = self.execute_block(node.body, scope)
            except AbsentFileError:
                if not handler or _ends_with_raise(handler.body):
                    raise
                is_failed = True
            finally:
                self.retry_depth -= might_retry
        requests = self.requests[start:]
        if is_failed and handler:
            jump = self.execute_block(handler.body, scope)
        elif jump is Jump.RAISE and node.handlers:
            jump = self.execute_block(node.handlers[0].body, scope)
        else:
            if handler and requests and might_retry:
                self.run_handler(lambda: self._execute_handler(handler.body, scope), requests)
            elif not requests and _contains_node(node.body, ast.Subscript, ast.Attribute, ast.Call):
                self._assume_other_handlers(node, scope)
            # Whether dlopen finds a soname is not known here.
            is_searched = bool(handler) and any(key.startswith("soname:") for key in requests)
            if not jump:
                with self.enter_condition(is_undecided=False):
                    if is_ignored and requests:
                        self.guard = TRY_GUARD
                    jump = self.execute_block(node.orelse, scope)
            if jump and jump is not Jump.RAISE and (is_searched or self._is_lookup(node, jump)):
                self._pending_jumps.add(jump)
                jump = None
        return self.execute_block(node.finalbody, scope) or jump

    def _execute_handler(self, block: list[ast.stmt], scope: Scope) -> None:
        pending = set(self._pending_jumps)
        with self.enter_condition():
            self.execute_block(block, scope)
        self._pending_jumps = pending

    def _is_lookup(self, node: ast.Try, jump: Jump) -> bool:
        """Whether `node` is `try: return cache[key]` with an unknown result, which may fail."""
        is_unknown = jump is Jump.RETURN and self._return_values[-1:] == [UNKNOWN]
        return is_unknown and any(not _ends_with_raise(h.body) for h in node.handlers)

    def _assume_other_handlers(self, node: ast.Try, scope: Scope) -> None:
        """The body may fail for a reason that has no model, so each handler may run."""
        for handler in node.handlers:
            is_import_error = _list_caught_names(handler) <= {"ImportError", "ModuleNotFoundError"}
            if not is_import_error and not _ends_with_raise(handler.body):
                self._execute_handler(handler.body, scope)

    def _execute_return(self, node: ast.Return, scope: Scope) -> Jump:
        value = self.evaluate_node(node.value, scope) if node.value else None
        self._return_values.append(value)
        return Jump.RETURN

    def call_function(self, function: Function, args: list[Value], keywords: Namespace) -> Value:
        source, caller = function.source, self.position[0]
        sources = [source, caller and caller.source, *(f.source for f, _ in self.call_stack)]
        uses_loader = any(other and other.uses_loader for other in sources)
        call_count = self.call_counts.get(function.node, 0)
        if call_count >= (MAX_LOADER_CALLS if uses_loader else MAX_PLAIN_CALLS):
            return UNKNOWN
        if len(self.call_stack) >= MAX_CALL_DEPTH:
            return UNKNOWN
        node = function.node
        if not isinstance(node, ast.Lambda):
            if (parsed := source.parse_function(node)) is None:
                self.record_gap()
                return UNKNOWN
            node = parsed
        self.store_value(self.call_counts, function.node, call_count + 1)
        saved = self._return_values, self._pending_jumps, self._statements_after_loop, self.position
        self._return_values, self._pending_jumps, self._statements_after_loop = [], set(), []
        self.call_stack.append((function, args))
        effect_count = self.get_effect_count()
        try:
            return self._execute_body(node, function, args, keywords)
        finally:
            self.call_stack.pop()
            self._return_values, self._pending_jumps, self._statements_after_loop = saved[:3]
            self.position = saved[3]
            if self.get_effect_count() != effect_count:
                self.store_value(self.call_counts, function.node, 0)

    @abstractmethod
    def get_effect_count(self) -> int:
        """A number that grows with each new module and each new load."""

    def _execute_body(
        self,
        node: FunctionNode | ast.Lambda,
        function: Function,
        args: list[Value],
        keywords: Namespace,
    ) -> Value:
        namespace = self._bind_arguments(node.args, function.scope, args, keywords)
        namespace[CONDITION_DEPTH_KEY] = self.condition_depth
        scope = Scope(function.scope.module, (namespace, *function.scope.namespaces))
        if isinstance(node, ast.Lambda):
            return self.evaluate_node(node.body, scope)
        if "contextmanager" in function.decorators:
            self.execute_block(_list_statements_before_yield(node.body), scope)
            return args[0] if len(args) == 1 else UNKNOWN  # the usual wrapper of another manager
        if function.source.may_contain(node, "yield") and _contains_node(
            node.body, ast.Yield, ast.YieldFrom
        ):
            return UNKNOWN
        jump = self.execute_block(node.body, scope)
        return merge_values(self._return_values + ([] if jump else [None]))

    def _bind_arguments(
        self, parameters: ast.arguments, scope: Scope, args: list[Value], keywords: Namespace
    ) -> Namespace:
        positional = parameters.posonlyargs + parameters.args
        padding = [None] * (len(positional) - len(parameters.defaults))
        defaults = [*padding, *parameters.defaults, *parameters.kw_defaults]
        namespace: Namespace = {p.arg: value for p, value in zip(positional, args, strict=False)}
        for parameter, default in zip(positional + parameters.kwonlyargs, defaults, strict=True):
            name = parameter.arg
            if name in keywords:
                namespace[name] = keywords[name]
            elif name not in namespace:
                namespace[name] = UNKNOWN
                if default and None not in keywords:  # None is the key of `**options`
                    namespace[name] = self.evaluate_node(default, scope)
        if parameters.vararg:
            namespace[parameters.vararg.arg] = tuple(args[len(positional) :])
        if parameters.kwarg:
            namespace[parameters.kwarg.arg] = UNKNOWN
        return namespace


def _list_statements_before_yield(block: list[ast.stmt]) -> list[ast.stmt]:
    """The part of a generator-based context manager that runs on entry."""
    for index, statement in enumerate(block):
        if _contains_node([statement], ast.Yield):
            return block[:index] + _list_statements_before_yield(getattr(statement, "body", []))
    return block
