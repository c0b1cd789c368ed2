"""The imports and ctypes calls of one interpreter, recorded in order.

A module is identified by its dotted name, a library by its real path, and a library that dlopen
searches for by `soname:NAME`. Events give the order of loads. Edges say which module requests
which, and under what guard.
"""

import ast
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from linkaudit.memo import Memo
from linkaudit.python_imports.environment import Environment
from linkaudit.python_imports.expressions import MISSING, BudgetExceededError
from linkaudit.python_imports.finder import ModuleSpec, list_parents, resolve_relative_name
from linkaudit.python_imports.records import Load
from linkaudit.python_imports.statements import (
    TRY_GUARD,
    AbsentFileError,
    StatementExecutor,
)
from linkaudit.python_imports.stdlib import StandardLibrary, get_canonical_name
from linkaudit.python_imports.values import (
    UNKNOWN,
    External,
    Function,
    Module,
    Namespace,
    Object,
    Scope,
    Value,
    apply_function,
    list_alternatives,
)
from linkaudit.records import NamedTuple

COMPILED_GUARD = "only by name, in compiled code"
MAX_IMPORT_DEPTH = 200
RECURSION_LIMIT = 20_000
CHARACTERS_PER_STEP = 32
# Modules of other Python versions, and modules that setuptools provides as replacements.
_STANDARD_MODULES = sys.stdlib_module_names | {
    *("__main__", "asynchat", "asyncore", "cgi", "crypt", "distutils", "imghdr", "imp", "pipes"),
    *("lib2to3", "telnetlib", "importlib_resources", "pkg_resources", "cffi"),
}
_CTYPES_LOADERS = frozenset(
    f"ctypes.{name}" for name in ("CDLL", "PyDLL", "cdll.LoadLibrary", "pydll.LoadLibrary")
)
# Loaders that are written in C or create their attributes dynamically.
_OTHER_LOADERS = (".dlopen", ".LoadLibrary", ".load_library", ".TF_LoadLibrary")
_NVIDIA_DIRECTORIES = ("nvidia/*/lib", "nvidia/*/*/lib64", "cu*/lib", "../..")
_LOADED_LIBRARY = Object({}, [], is_class=False)


class EventKind(Enum):
    LOAD = auto()
    COMPUTED_LOAD = auto()  # a loader call whose argument is unknown
    GAP = auto()  # code that was not followed
    MENTION = auto()  # compiled code names the extension, and may import it here


class Event(NamedTuple):
    kind: EventKind
    key: str
    load: Load
    # The extensions that were being initialized, outermost first. They import in an unknown order.
    importers: tuple[str, ...] = ()


class Edge(NamedTuple):
    importer: str
    key: str
    guard: str
    position: tuple[Module | None, int]

    @property
    def source(self) -> str:
        return _format_position(self.position)


def _format_position(position: tuple[Module | None, int]) -> str:
    module, line_number = position
    return f"{module.spec.path}:{line_number}" if module else ""


class _TargetReachedError(Exception):
    pass


class ImportTracer(StatementExecutor):
    def __init__(self, environment: Environment, stop_key: str = "") -> None:
        """The first trace stops once `stop_key` is loaded unconditionally; none can follow it."""
        super().__init__(StandardLibrary(environment.finder))
        self.events: list[Event] = []
        self.edges: list[Edge] = []
        self.is_stopped = False
        self._environment = environment
        self._stop_key = stop_key
        self._modules: Namespace = {}
        self._state: Namespace = {"dlopen_flags": os.RTLD_NOW}
        self._import_stack: list[tuple[str, bool]] = [("", True)]  # name, and if unconditional
        self._compiled_importers: tuple[str, ...] = ()
        self._is_shallow = False
        self._parents: Memo[str, list[str]] = Memo(list_parents)
        self.stdlib.constants["sys.modules"] = self._modules

    def trace_import(self, name: str, function_name: str = "") -> None:
        """Import `name`, then call its `function_name`, if given, with unknown arguments."""

        def import_and_call() -> None:
            module = self.import_module(name)
            if function_name:
                self._call_by_name(module, function_name)

        self._run_trace(import_and_call)

    def _run_trace(self, action: Callable[[], object]) -> None:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
        self.step_count, self.position, self.strings = 0, (None, 0), []
        try:
            action()
        except _TargetReachedError:
            self.is_stopped = True
        except BudgetExceededError, RecursionError:
            self.record_gap()
        finally:
            sys.setrecursionlimit(limit)
            self._stop_key = ""

    def trace_module(self, name: str) -> None:
        """Execute only the module `name`. Its imports give edges, and are not followed."""
        spec = self._environment.finder.specs[name]
        if spec and name not in self._modules:
            self._is_shallow = True
            self._run_trace(lambda: self._load_module(name, spec))
            self._is_shallow = False

    def _call_by_name(self, value: Value, dotted_name: str) -> None:
        for name in dotted_name.split("."):
            value = value.namespace.get(name) if type(value) in (Module, Object) else None
        if type(value) is Function:
            self.store_value(self.call_counts, value.node, 0)
            with self.enter_condition():
                self.call_function(value, [], {})

    @contextmanager
    def open_transaction(self) -> Iterator[Callable[[], None]]:
        """Undo every change on exit, unless the function that is yielded has been called."""
        outer_journal, events = self.journal, self.events
        self.events = list(events)
        edge_count, request_count = len(self.edges), len(self.requests)
        journal = self.journal = []
        commits: list[bool] = []
        try:
            yield lambda: commits.append(True)
        finally:
            self.journal = None
            if not commits:
                for namespace, key, value in reversed(journal):
                    self.store_value(namespace, key, value)
                self.events = events
                del self.edges[edge_count:], self.requests[request_count:]
            elif outer_journal is not None:
                outer_journal += journal
            self.journal = outer_journal

    def get_effect_count(self) -> int:
        return len(self._modules) + len(self.events)

    def _get_source(self) -> str:
        return _format_position(self.position)

    def record_gap(self) -> None:
        self.events.append(Event(EventKind.GAP, "", Load("", False, self._get_source())))

    def _record_edge(self, key: str) -> None:
        self.edges.append(Edge(self._import_stack[-1][0], key, self.guard, self.position))

    def _record_load(self, key: str, path: str, mode: Value) -> None:
        load = Load(path, _is_global_mode(mode), self._get_source())
        if (key, load.is_global) not in self._state:
            self.store_value(self._state, (key, load.is_global), True)
            self.events.append(Event(EventKind.LOAD, key, load, self._compiled_importers))
        is_final = self._import_stack[-1][1] and not self.guard and not self.retry_depth
        if key == self._stop_key and is_final:
            raise _TargetReachedError

    def run_handler(self, run_block: Callable[[], object], requests: list[str]) -> None:
        edge_count, event_count, start = len(self.edges), len(self.events), len(self.requests)
        with self.open_transaction() as commit:
            run_block()
            retried = set(requests).intersection(self.requests[start:])
            opens_library = any(
                event.kind is EventKind.COMPUTED_LOAD or event.key.startswith(("/", "soname:"))
                for event in self.events[event_count:]
            )
            if retried or opens_library:
                commit()
            # A retried file loads after what the handler loads, and its failure then propagates.
            for edge in self.edges[edge_count:]:
                if edge.key in retried and edge.guard != TRY_GUARD:
                    self.edges.append(edge._replace(guard=self.guard))
            first_attempts = [e for e in self.events[:event_count] if e.key in retried]
            if first_attempts and opens_library:
                self.events = [e for e in self.events if e not in first_attempts] + first_attempts

    def import_module(self, name: str) -> Value:
        """Import `name` and its parents. Return UNKNOWN or an External if it has no source."""
        top_level_name = name.partition(".")[0]
        if top_level_name in _STANDARD_MODULES:
            return External(get_canonical_name(name))
        if name.count(".") > MAX_IMPORT_DEPTH:
            return UNKNOWN
        module: Value = None
        for current in self._parents[name]:
            parent, module = module, self._modules.get(current, MISSING)
            if module is MISSING:
                spec = self._environment.finder.specs[current]
                if spec is None:
                    return self._handle_absent_module(name, parent)
                self._record_edge(current)
                if self._is_shallow:
                    module = Module(current, spec, None)
                    continue
                module = self._load_module(current, spec)
                if type(parent) is Module:
                    self.store_value(parent.namespace, current.rpartition(".")[2], module)
            else:
                self._record_edge(current)
                if type(module) is Module and module.spec.is_extension:
                    self.requests.append(current)
        return module

    def _handle_absent_module(self, name: str, parent: Value) -> Value:
        # A regular package may create its submodules dynamically, as `six.moves` does.
        if parent is None or (type(parent) is Module and not parent.spec.path):
            if self.catches_errors:
                raise AbsentFileError(name)
            if self._import_stack[-1][1] and not self.guard:
                self.record_gap()  # It is on a search path that was not given.
        return External(name)

    def _load_module(self, name: str, spec: ModuleSpec) -> Value:
        source = self._environment.sources[spec.path] if spec.path.endswith(".py") else None
        module = Module(name, spec, source)
        self.store_value(self._modules, name, module)
        if spec.is_extension:
            self.requests.append(name)
            self._record_load(name, spec.path, self._state["dlopen_flags"])
        if len(self._import_stack) > MAX_IMPORT_DEPTH:
            self.record_gap()
            return module
        position = self.position
        self._import_stack.append((name, self._import_stack[-1][1] and not self.guard))
        try:
            self.position = module, 1
            if spec.is_extension:
                self._initialize_extension(name, spec.path)
            elif source and source.statements is not None:
                self.count_steps(source.parsed_size // CHARACTERS_PER_STEP)
                self.execute_module(source.statements, module)
            elif spec.path:
                self.record_gap()
        except AbsentFileError:
            self.store_value(self._modules, name, MISSING)
            raise
        finally:
            self._import_stack.pop()
            self.position = position
        replacement = self._modules.get(name)  # A module may replace itself in sys.modules.
        return replacement if type(replacement) is Module else module

    def _initialize_extension(self, importer: str, path: str) -> None:
        outer_importers = self._compiled_importers
        self._compiled_importers += (importer,)
        imports = self._environment.compiled_imports[path]
        load = Load("", _is_global_mode(self._state["dlopen_flags"]), path)
        self.events += [
            Event(EventKind.MENTION, name, load, self._compiled_importers) for name, _ in imports
        ]
        try:
            with self.enter_condition(is_undecided=False):
                self.catches_errors = False
                for name, is_certain in imports:
                    self.guard = "" if is_certain else COMPILED_GUARD
                    (self.import_module if is_certain else self._record_edge)(name)
        finally:
            self._compiled_importers = outer_importers

    def execute_import(self, node: ast.Import, scope: Scope) -> None:
        for alias in node.names:
            self.position = scope.module, node.lineno
            module = self.import_module(alias.name)
            top_level_name = alias.name.partition(".")[0]
            if not alias.asname and "." in alias.name:
                module = self._modules.get(top_level_name) or External(top_level_name)
            self.assign_name(alias.asname or top_level_name, module, scope)

    def execute_import_from(self, node: ast.ImportFrom, scope: Scope) -> None:
        self.position = scope.module, node.lineno
        name = resolve_relative_name(node.module or "", node.level, scope.module.package)
        module = self.import_module(name) if name else UNKNOWN
        for alias in node.names:
            if alias.name != "*":
                value = self._import_attribute(module, alias.name)
                self.assign_name(alias.asname or alias.name, value, scope)
                continue
            for attribute in self._list_exported_names(module):
                self.assign_name(attribute, self._import_attribute(module, attribute), scope)

    def _list_exported_names(self, module: Value) -> list[str]:
        if type(module) is External and module.name == "ctypes":
            return ["CDLL", "PyDLL", "cdll", "pydll", "RTLD_GLOBAL", "RTLD_LOCAL"]
        if type(module) is not Module:
            return []
        names = module.namespace.get("__all__")
        self.count_steps(len(module.namespace) >> 3)
        if type(names) is tuple:
            return [name for name in names if type(name) is str]
        return [name for name in module.namespace if type(name) is str and name[:1] != "_"]

    def _import_attribute(self, module: Value, name: str) -> Value:
        if type(module) is not Module:
            return self.get_attribute(module, name)
        value = module.namespace.get(name, MISSING)
        submodule_name = f"{module.name}.{name}"
        if type(value) is Module and value.name == submodule_name:
            return self.import_module(submodule_name)
        if value is not MISSING:
            return value
        position = self.position
        value = self.get_attribute(module, name)
        self.position = position
        if module.spec.directories and self._environment.finder.specs[submodule_name]:
            return self.import_module(submodule_name)
        if not module.spec.path:
            return self._handle_absent_module(submodule_name, module)
        return value

    def call_function(self, function: Function, args: list[Value], keywords: Namespace) -> Value:
        module_name, name = function.scope.module.name, getattr(function.node, "name", "")
        if name == "load_library" and module_name.startswith("numpy.ctypeslib"):
            paths = apply_function(_join_numpy_library_path, *[*args, UNKNOWN, UNKNOWN][:2])
            return self._open_library(paths, 0)
        if name == "load_nvidia_dynamic_lib" and module_name.startswith("cuda.pathfinder."):
            return self._open_nvidia_library(args[0] if args else UNKNOWN)
        return super().call_function(function, args, keywords)

    def _open_nvidia_library(self, names: Value) -> Value:
        """cuda.pathfinder searches NVIDIA's wheels, then the prefix, from tables of dataclasses."""
        site_directory = self._environment.finder.search_path[0]
        directories = [f"{site_directory}/{pattern}" for pattern in _NVIDIA_DIRECTORIES]
        for name in list_alternatives(names):
            if type(name) is not str:
                self._record_computed_load()
                continue
            patterns = [f"{directory}/lib{name}.so*" for directory in directories]
            matches = [apply_function(self.stdlib.expand_glob, pattern) for pattern in patterns]
            if paths := next((paths for paths in matches if type(paths) is tuple and paths), ()):
                self._open_library(paths[0], os.RTLD_GLOBAL)
        return UNKNOWN

    def _record_computed_load(self) -> None:
        self.events.append(Event(EventKind.COMPUTED_LOAD, "", Load("", False, self._get_source())))

    def call_external(self, name: str, args: list[Value], keywords: Namespace) -> Value:
        if model := self.stdlib.functions.get(name):
            return self.apply_model(model, args, keywords)
        first = args[0] if args else keywords.get("name", UNKNOWN)
        second = args[1] if len(args) > 1 else None
        if name in _CTYPES_LOADERS or name.endswith(_OTHER_LOADERS):
            return self._open_library(first, keywords.get("mode", keywords.get("flags", second)))
        match name:
            case "sys.getdlopenflags":
                return self._state["dlopen_flags"]
            case "sys.setdlopenflags":
                self.store_value(self._state, "dlopen_flags", first)
            case "importlib.import_module":
                return self._import_computed_name(first, keywords.get("package", second))
            case "builtins.__import__":
                module = self._import_computed_name(first, None)
                return module if type(first) is str and "." not in first else UNKNOWN
            case "builtins.getattr" if type(second) is str:
                value = self.get_attribute(first, second, MISSING)
                if self._has_attribute(first, second) is False:
                    return args[-1] if len(args) > 2 else UNKNOWN
                return UNKNOWN if value is MISSING else value
            case "builtins.hasattr":
                return self._has_attribute(first, second)
            case "builtins.isinstance" if type(first) is str and type(second) is External:
                return second.name == "builtins.str" or UNKNOWN
        return UNKNOWN

    @staticmethod
    def _has_attribute(value: Value, name: Value) -> Value:
        if type(name) is str and type(value) is External and value.name in ("sys", "os"):
            return hasattr(sys if value.name == "sys" else os, name)
        is_defined = type(name) is str and type(value) is Module and name in value.namespace
        return is_defined or UNKNOWN

    def _import_computed_name(self, names: Value, package: Value) -> Value:
        module: Value = UNKNOWN
        alternatives = list_alternatives(names)
        with self.enter_condition(len(alternatives) > 1):
            for name in alternatives:
                if type(name) is str and (type(package) is str or not name.startswith(".")):
                    level = len(name) - len(name.lstrip("."))
                    if absolute_name := resolve_relative_name(name[level:], level, package):
                        module = self.import_module(absolute_name)
        return module if len(alternatives) == 1 else UNKNOWN

    def _open_library(self, argument: Value, mode: Value) -> Value:
        if type(mode) is int and mode & os.RTLD_NOLOAD and not mode & os.RTLD_GLOBAL:
            return UNKNOWN  # only a query
        if argument is None and self.has_literal_argument:
            return _LOADED_LIBRARY  # the interpreter itself
        alternatives = list_alternatives(argument)
        texts = [str(value) for value in alternatives if type(value) in (str, PurePosixPath)]
        paths = [text for text in texts if _is_resolvable_path(text)]
        root = self._environment.finder.root
        present = [path for path in paths if path[0] != "/" or root.get_status(path)]
        if len(paths) < len(alternatives) and not any(path[0] == "/" for path in present):
            inferred = self._infer_libraries()
            if not inferred:
                self._record_computed_load()
            present = inferred or present
        elif not present:
            if self.catches_errors:
                raise AbsentFileError(paths[0])
            present = paths[:1]
        with self.enter_condition(len(present) > 1):
            for path in present:
                key = (root.get_real_path(path) or path) if path[0] == "/" else f"soname:{path}"
                self._record_edge(key)
                self.requests.append(key)
                self._record_load(key, path, mode)
        return _LOADED_LIBRARY if present and present[0][0] == "/" else UNKNOWN

    def _infer_libraries(self) -> list[str]:
        """The package's libraries that are named by a constant evaluated before an unknown load."""
        arguments = [value for _, args in self.call_stack for value in args if type(value) is str]
        constants = [text for text in self.strings[-256:] if ".so" in text or text[:3] == "lib"]
        owners = [function.scope.module.name for function, _ in self.call_stack]
        packages = dict.fromkeys(n.partition(".")[0] for n in [self._import_stack[-1][0], *owners])
        paths = [path for name in packages for path in self._environment.libraries[name]]
        for texts in (arguments, constants):
            matches: dict[str | None, str] = {}
            for text in dict.fromkeys(text.rpartition("/")[2] for text in texts):
                self.count_steps(len(paths))
                for path in paths:
                    if _matches_library(text, path.rpartition("/")[2]):
                        matches.setdefault(self._environment.finder.root.get_real_path(path), path)
            if matches:
                return list(matches.values())
        return []


def _is_resolvable_path(text: str) -> bool:
    """Whether dlopen accepts `text`, and its result does not depend on the working directory."""
    return bool(re.fullmatch("/[^\0\ud800-\udc7f\udd00-\udfff]*|[^/\0]+", text))


def _is_global_mode(mode: Value) -> bool:
    return any(type(flag) is int and flag & os.RTLD_GLOBAL for flag in list_alternatives(mode))


def _matches_library(text: str, file_name: str) -> bool:
    if text.startswith((".", "*.", "lib*")) or len(text.strip("*")) < 2:
        return False
    if "*" in text:
        return fnmatchcase(file_name, text)
    return file_name == text or file_name.startswith((f"{text}.", f"lib{text}.so"))


def _join_numpy_library_path(name: str, location: Value) -> str:
    directory = os.fspath(location)
    if directory.endswith(".py"):
        directory = directory.rpartition("/")[0]
    return f"{directory}/{name}" + ("" if "." in name else ".so")
