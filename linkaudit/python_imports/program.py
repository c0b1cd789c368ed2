"""The trace of a whole program: a script, `-m MODULE` or `-c CODE`.

Unlike the trace of a package, it knows the interpreter, its environment variables and which
libraries dlopen finds. So it can tell that an import or a ctypes call certainly fails.
"""

import ast
import posixpath
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Protocol

from linkaudit.loader.environment import Environment as ProcessEnvironment
from linkaudit.loader.files import Files
from linkaudit.loader.root import is_within, join_path
from linkaudit.python_imports.command_line import (
    CODE,
    MODULE,
    NO_INPUT,
    UNKNOWN_INPUT,
    Command,
    parse_command,
)
from linkaudit.python_imports.finder import ModuleSpec, find_site_directory, list_parents
from linkaudit.python_imports.package import _find_unconditional_edges
from linkaudit.python_imports.program_finder import ProgramEnvironment
from linkaudit.python_imports.records import Load
from linkaudit.python_imports.sources import MAX_PARSED_CHARACTERS, SourceFile, read_source
from linkaudit.python_imports.startup import Startup
from linkaudit.python_imports.statements import TRY_GUARD, AbsentFileError, Jump
from linkaudit.python_imports.tracer import EventKind, ImportTracer
from linkaudit.python_imports.values import (
    UNKNOWN,
    External,
    Function,
    Module,
    Namespace,
    Object,
    Scope,
    Value,
    list_alternatives,
)
from linkaudit.records import NamedTuple

ABSENT_MODULE, FOREIGN_BUILD = "absent-module", "foreign-build"
ABSENT_LIBRARY, REMOVED_FILE = "absent-library", "removed-file"
UNUSED_LIBRARY = "unused-library"  # absent, but no failing call is seen

_REQUIREMENT_GUARD = "as a requirement that compiled code may import"
# Modules whose arguments are another Python command line, and their options that take a value.
_RUNNER_MODULES = {
    "mpi4py": ("-rc", "-p", "-profile", "--profile"),
    "mpi4py.run": ("-rc", "-p", "-profile", "--profile"),
    "mpi4py.futures": (),
    "cProfile": ("-o", "-s", "--outfile", "--sort"),
    "profile": ("-o", "-s", "--outfile", "--sort"),
    "pdb": ("-c", "--command"),
}
# Those that setuptools provides at start-up, through a `.pth` file.
_HOOKED_MODULES = frozenset({"distutils", "__main__"})


class LibrarySearch(Protocol):
    def can_open(self, name: str) -> bool:
        """Whether `ctypes.CDLL(name)` finds a file."""

    def find_library(self, name: str) -> str | None:
        """The result of `ctypes.util.find_library(name)`."""

    def has_symbol(self, name: str) -> bool:
        """Whether the interpreter's global scope defines `name`."""


class ProgramLoad(NamedTuple):
    load: Load
    module_name: str  # empty for a library that ctypes opens
    optional_reason: str
    follows_unknown_load: bool


class ImportFailure(NamedTuple):
    """An import or ctypes call that fails, and that nothing guards."""

    kind: str
    names: tuple[str, ...]  # the module, or each library name that was tried
    source: str  # "file:line"
    path: str = ""  # of a foreign build or a removed file
    record: str = ""  # the RECORD file that lists a removed file


class ProgramTrace(NamedTuple):
    loads: list[ProgramLoad]
    failures: list[ImportFailure]
    unresolved: list[str]  # why the trace may be incomplete
    import_path: tuple[str, ...]


class ProgramTracer(ImportTracer):
    def __init__(
        self, files: Files, startup: Startup, process: ProcessEnvironment, search: LibrarySearch
    ) -> None:
        self._program_environment = ProgramEnvironment(files, startup, startup.search_path)
        super().__init__(self._program_environment)
        self._finder, self._root = self._program_environment.finder, files.root
        self._cwd, self._search = process.cwd, search
        self._is_safe_path = bool(process.get("PYTHONSAFEPATH"))
        self._own_directory = ""  # of the program's own modules
        self._failures: dict[str, ImportFailure] = {}  # by the key of their edge
        self._unresolved: list[str] = []
        self._failed_names: list[str] = []  # since the last library that this module opened
        self._handler_depth = 0
        self._fallback_handles: dict[Object, str] = {}  # with the key of their failure
        self._extensions: list[str] = []  # the path of each one outside the standard library
        self._called_functions: set[ast.AST] = set()
        variables = dict(process.variables)
        self.stdlib.constants |= {
            "sys.path": startup.search_path,
            "sys.executable": startup.executable,
            "os.environ": variables,
            **dict.fromkeys(("sys.prefix", "sys.exec_prefix"), startup.prefix),
            **dict.fromkeys(("sys.base_prefix", "sys.base_exec_prefix"), startup.base_prefix),
        }
        self.stdlib.functions |= {
            "os.getenv": lambda name, default=None: variables.get(name, default),
            "os.getcwd": lambda: process.cwd,
            "os.path.abspath": lambda path: posixpath.normpath(posixpath.join(process.cwd, path)),
            "site.getsitepackages": lambda: startup.site_directories,
            "site.addsitedir": lambda path: self._set_import_path(
                (*self._finder.import_path, path)
            ),
            "ctypes.util.find_library": self._find_library,
        }
        self._executors[ast.Raise] = self._execute_raise

    def trace_command(self, command: Command) -> ProgramTrace:
        self._run_trace(lambda: self._run_command(command))
        self._run_trace(self._import_requirements)
        return self._build_trace()

    def trace_package(self, name: str) -> ProgramTrace:
        self.trace_import(name)
        return self._build_trace()

    def _import_requirements(self) -> None:
        """Cython's `import` statements are not visible. A requirement that no source has imported
        is taken to be imported there.
        """
        environment, version = self._program_environment, self._finder.python_version
        visited = set()
        for path in self._extensions:  # which grows
            distributions = environment.site_distributions[find_site_directory(path)]
            owner = distributions.find_owner(self._finder.get_relative_path(path))
            if not owner or owner in visited or not environment.is_cython_module(path):
                continue
            visited.add(owner)
            self.position = Module("", ModuleSpec(path, ()), None), 1
            for name in distributions.get_requirements(owner, version):
                if (name := name.replace("-", "_")) not in self._modules and self._finder.specs[
                    name
                ]:
                    self.guard = _REQUIREMENT_GUARD
                    self.import_module(name)
                    self.guard = ""

    def _run_command(self, command: Command) -> None:
        is_safe_path = not command.flags.isdisjoint("IP") or (
            self._is_safe_path and "E" not in command.flags
        )
        path = join_path(self._cwd, command.value)
        directory, is_package = self._cwd, False
        if command.kind not in (CODE, MODULE):
            is_package = self._finder.is_directory(path)
            directory = (
                path if is_package else posixpath.dirname(self._root.get_real_path(path) or path)
            )
        self._own_directory = directory
        if is_package or not is_safe_path:
            self._set_import_path((directory, *self._finder.import_path))
        if command.kind == MODULE:
            self._run_module(command)
        elif command.kind == CODE:
            self._run_code(command.value)
        else:
            self._run_file(f"{path}/__main__.py" if is_package else path, "")

    def _run_module(self, command: Command) -> None:
        name = command.value
        if (value_options := _RUNNER_MODULES.get(name)) is not None:
            self.import_module(name)
            words = list(command.arguments)
            while words and (word := words[0]) and word[0] == "-" and word not in ("-m", "-c", "-"):
                del words[: 1 + (word in value_options)]
            if words:
                self._run_inner_command(parse_command(words))
            return
        spec = self._finder.specs[name]
        if spec and spec.directories:
            name, spec = f"{name}.__main__", self._finder.specs[f"{name}.__main__"]
        package = name.rpartition(".")[0]
        if spec is None or name.partition(".")[0] in sys.stdlib_module_names:
            self.import_module(name)
            return
        if package:
            self.import_module(package)
        self._run_file(spec.path, package)

    def _run_inner_command(self, command: Command) -> None:
        if command.kind in (UNKNOWN_INPUT, NO_INPUT):
            self._unresolved += filter(None, [command.value])
        else:
            self._run_command(command)

    def _run_code(self, text: str) -> None:
        source = SourceFile(self._root, "/")
        try:
            with warnings.catch_warnings(action="ignore"):
                if len(text) <= MAX_PARSED_CHARACTERS:
                    source.statements, source.uses_loader = ast.parse(text).body, True
        except SyntaxError, ValueError, MemoryError:
            source.statements = None
        self._run_main(Module("__main__", ModuleSpec("<string>", ()), source), text)

    def _run_file(self, path: str, package: str) -> None:
        module = Module("__main__", ModuleSpec(path, ()), self._environment.sources[path])
        module.package = module.namespace["__package__"] = package
        self._run_main(module, read_source(self._root, path) or "")

    def _run_main(self, module: Module, text: str) -> None:
        if not module.source or module.source.statements is None:
            self._unresolved.append(f"{module.spec.path} cannot be read as Python source")
            return
        self._modules["__main__"] = module
        self.execute_module(module.source.statements, module)
        # A function that is named but was not called is a callback, such as that of `pool.map`.
        word_counts = Counter(re.findall(r"\w+", text))
        for name, function in list(_iter_functions(module)):
            is_named = word_counts[name] > 1 or name.startswith("__") or function.decorators
            if is_named and function.node not in self._called_functions:
                with self.enter_condition():
                    self.call_function(function, [], {None: UNKNOWN})

    def call_function(self, function: Function, args: list[Value], keywords: Namespace) -> Value:
        self._called_functions.add(function.node)
        return super().call_function(function, args, keywords)

    def _is_own_source(self, source: str) -> bool:
        path = source.rpartition(":")[0]
        main = self._modules.get("__main__")
        return (type(main) is Module and path == main.spec.path) or bool(
            self._own_directory
            and is_within(path, self._own_directory)
            and not find_site_directory(path)
        )

    def _record_unresolved(self, description: str) -> None:
        if self._is_own_source(source := self._get_source()):
            self._unresolved.append(f"{source} {description}")

    def _record_failure(self, kind: str, names: tuple[str, ...], path: str = "") -> str:
        key = f"{kind}:{self._get_source()}:{names[0]}"
        record = self._finder.get_removed_files(path).get(path, "") if path else ""
        if kind == ABSENT_LIBRARY and (removed := self._find_removed_library(names)):
            kind, (path, record) = REMOVED_FILE, removed
        self._failures[key] = ImportFailure(kind, names, self._get_source(), path, record)
        self._record_edge(key)
        return key

    def _find_removed_library(self, names: tuple[str, ...]) -> tuple[str, str] | None:
        for path in map(posixpath.normpath, names):
            if record := self._finder.get_removed_files(path).get(path):
                return path, record
        return None

    def _set_import_path(self, entries: Value) -> None:
        values = list_alternatives(entries)[-1]
        items = [list_alternatives(v)[0] for v in values] if type(values) is tuple else [UNKNOWN]
        paths = [join_path(self._cwd, str(i)) for i in items if type(i) in (str, PurePosixPath)]
        if len(paths) < len(items):
            self._record_unresolved("adds a computed directory to sys.path")
        if type(values) is tuple:
            import_path = tuple(
                dict.fromkeys(map(posixpath.normpath, filter(_is_valid_path, paths)))
            )
            self._finder.set_import_path(import_path)
            self.stdlib.constants["sys.path"] = import_path

    def assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if type(target) is ast.Attribute and target.attr == "path":
            owner = self.evaluate_node(target.value, scope)
            if type(owner) is External and owner.name == "sys":
                self._set_import_path(value)
        super().assign_target(target, value, scope)

    def import_module(self, name: str) -> Value:
        if name.partition(".")[0] in sys.stdlib_module_names:
            self._import_standard_module(name)
        elif name == "cffi":  # The tracer models it, and does not read its source.
            super().import_module("_cffi_backend")
        return super().import_module(name)

    def execute_import_from(self, node: ast.ImportFrom, scope: Scope) -> None:
        super().execute_import_from(node, scope)
        if not node.level and (node.module or "").partition(".")[0] in sys.stdlib_module_names:
            for alias in node.names:
                self._import_standard_module(f"{node.module}.{alias.name}")

    def _import_standard_module(self, name: str) -> None:
        for current in list_parents(name):
            self._record_edge(current)
            if ("imported", current) in self._state:
                continue
            self.store_value(self._state, ("imported", current), True)
            path, imports = self._program_environment.list_standard_imports(current)
            if path:
                self._record_load(current, path, self._state["dlopen_flags"])
            self._import_stack.append((current, False))
            try:
                with self.enter_condition(is_undecided=False):
                    for imported_name, is_required in imports:
                        self.guard = "" if is_required else TRY_GUARD
                        self._import_standard_module(imported_name)
            finally:
                self._import_stack.pop()

    def _load_module(self, name: str, spec: ModuleSpec) -> Value:
        outer_names, self._failed_names = self._failed_names, []
        if spec.is_extension:
            self._extensions.append(spec.path)
        try:
            return super()._load_module(name, spec)
        finally:
            self._failed_names = outer_names

    def _handle_absent_module(self, name: str, parent: Value) -> Value:
        absent_name = next((n for n in list_parents(name) if not self._finder.specs[n]), name)
        removed_path = self._finder.find_removed_extension(absent_name)
        if path := removed_path or self._finder.find_foreign_build(absent_name):
            if self.catches_errors:
                raise AbsentFileError(name)
            kind = REMOVED_FILE if removed_path else FOREIGN_BUILD
            self._record_failure(kind, (absent_name,), path)
        elif parent is None or (type(parent) is Module and not parent.spec.path):
            if self.catches_errors:
                raise AbsentFileError(name)
            if absent_name not in _HOOKED_MODULES:
                self._record_failure(ABSENT_MODULE, (absent_name,))
        elif type(parent) is Module and parent.spec.directories and not self.guard:
            self._record_unresolved(f"imports {absent_name}, which is not found")
        return External(name)

    def _import_attribute(self, module: Value, name: str) -> Value:
        if type(module) is Module and module.spec.directories and name not in module.namespace:
            full_name = f"{module.name}.{name}"
            if not self._finder.specs[full_name] and (
                self._finder.find_foreign_build(full_name)
                or self._finder.find_removed_extension(full_name)
            ):
                return self._handle_absent_module(full_name, module)
        return super()._import_attribute(module, name)

    def _import_computed_name(self, names: Value, package: Value) -> Value:
        if any(type(name) is not str for name in list_alternatives(names)):
            self._record_unresolved("imports a module whose name is computed at run time")
        return super()._import_computed_name(names, package)

    def _find_library(self, name: str) -> str | None:
        soname = self._search.find_library(name)
        if soname is None:
            self._failed_names.append(f"lib{name}.so")
        return soname

    def _open_library(self, argument: Value, mode: Value) -> Value:
        name = str(argument) if type(argument) in (str, PurePosixPath) else ""
        if not _is_valid_path(name):
            return UNKNOWN
        if "/" in name:
            argument = name = join_path(self._cwd, name)
        is_absent = bool(name) and not self._search.can_open(name)
        if is_absent:
            self._failed_names.append(name)
            if self.catches_errors:
                raise AbsentFileError(name)
        names, self._failed_names = tuple(dict.fromkeys(self._failed_names)), []
        if is_absent:
            self._record_failure(ABSENT_LIBRARY, names)
            return UNKNOWN
        if argument is None and names and not self.has_literal_argument:
            # CDLL(None) opens the interpreter. The first symbol that is looked up decides.
            handle = Object({}, [], is_class=False)
            self._fallback_handles[handle] = self._record_failure(UNUSED_LIBRARY, names)
            return handle
        return super()._open_library(argument, mode)

    def get_attribute(self, value: Value, name: str, default: Value = UNKNOWN) -> Value:
        if type(value) is Object and (key := self._fallback_handles.get(value)):
            failure = self._failures.pop(key, None)
            if failure and not self._search.has_symbol(name):
                self._failures[key] = failure
                if not (self.guard or self._handler_depth) and default is UNKNOWN:
                    self._failures[key] = failure._replace(kind=ABSENT_LIBRARY)
        return super().get_attribute(value, name, default)

    def _execute_try(self, node: ast.Try, scope: Scope) -> Jump | None:
        # Only the handlers of load errors set `guard`, and `raise` may name any other exception.
        is_other_handler = any(
            isinstance(child, ast.Name) and child.id not in ("ImportError", "OSError")
            for handler in node.handlers
            for child in ast.walk(handler.type or ast.Pass())
        )
        self._handler_depth += is_other_handler
        try:
            return super()._execute_try(node, scope)
        finally:
            self._handler_depth -= is_other_handler

    def _execute_raise(self, node: ast.Raise, scope: Scope) -> Jump:
        if self._failed_names and not self._handler_depth:
            self.position = scope.module, node.lineno
            self._record_failure(ABSENT_LIBRARY, tuple(dict.fromkeys(self._failed_names)))
        return Jump.RAISE

    def _build_trace(self) -> ProgramTrace:
        required = _find_unconditional_edges(self.edges)
        loads, is_incomplete = [], False
        get_reason = self._create_reason_lookup()
        for kind, key, load, _ in self.events:
            if kind is EventKind.LOAD:
                name = "" if key.startswith(("/", "soname:")) else key
                reason = "" if key in required else get_reason(key)
                loads.append(ProgramLoad(load, name, reason, is_incomplete))
            elif kind is EventKind.GAP:
                location = load.source or "the program"
                self._unresolved.append(f"the Python source at {location} cannot be followed")
            elif kind is EventKind.COMPUTED_LOAD and self._is_own_source(load.source):
                self._unresolved.append(f"{load.source} opens a library by a computed name")
            is_incomplete = is_incomplete or kind in (EventKind.GAP, EventKind.COMPUTED_LOAD)
        failures = [failure for key, failure in self._failures.items() if key in required]
        # Under a condition of the program's own code, a failure is possible and not certain.
        guards = {edge.key: edge.guard for edge in self.edges if edge.key in self._failures}
        for key, guard in guards.items():
            failure = self._failures[key]
            if key not in required and guard != TRY_GUARD and self._is_own_source(failure.source):
                self._unresolved.append(
                    f"{failure.source} may load {failure.names[0]}, which is not found"
                )
        return ProgramTrace(loads, failures, self._unresolved, self._finder.import_path)

    def _create_reason_lookup(self) -> Callable[[str], str]:
        first_edges = {edge.key: edge for edge in reversed(self.edges)}

        def get_reason(key: str) -> str:
            """The nearest guard on the chain of imports that first reached `key`."""
            for _ in first_edges:
                if (edge := first_edges.get(key)) is None:
                    break
                if edge.guard:
                    return f"loaded {edge.guard}, at {edge.source}"
                key = edge.importer
            return "loaded under a condition"

        return get_reason


def _is_valid_path(text: str) -> bool:
    return not re.search("[\0\ud800-\udc7f\udd00-\udfff]", text)


def _iter_functions(module: Module) -> Iterator[tuple[str, Function]]:
    """The functions and methods that `module` defines."""
    classes = [value for value in module.namespace.values() if type(value) is Object]
    for namespace in (module.namespace, *(value.namespace for value in classes)):
        for name, value in namespace.items():
            if type(value) is Function and value.scope.module is module:
                yield name, value
