"""A Python program: its interpreter, then each file that its imports load, in order."""

import os
import re
from collections.abc import Sequence

from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.loader.search import Route
from linkaudit.python_imports.analyzer import ImportAnalyzer
from linkaudit.python_imports.command_line import NO_INPUT, UNKNOWN_INPUT, parse_command
from linkaudit.python_imports.finder import find_site_directory
from linkaudit.python_imports.program import (
    ABSENT_LIBRARY,
    ABSENT_MODULE,
    UNUSED_LIBRARY,
    ProgramLoad,
    ProgramTrace,
    ProgramTracer,
)
from linkaudit.python_imports.startup import Startup, StartupError, compute_startup
from linkaudit.scenarios.certainty import Certainty
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import PythonRun, Scenario
from linkaudit.scenarios.suppliers import find_indexed_suppliers
from linkaudit.scenarios.unresolved import UnresolvedReferences

_UNKNOWN_LOAD = "a library that is loaded by a computed name may supply what {} lacks"


class LibrarySearch:
    """How ctypes finds a library in one interpreter."""

    def __init__(self, context: Context, interpreter: Process, startup: Startup) -> None:
        self._root, self._process, self._prefix = context.root, interpreter, startup.base_prefix
        directory = startup.standard_directories[-1]
        names = (name for name in self._root.list_names(directory) if name.startswith("_ctypes."))
        caller = context.files.get(join_path(directory, next(names, "_ctypes.so")))
        # dlopen uses the search path of the object that calls it.
        process = interpreter.dlopen(caller) if caller else interpreter
        self.route: Route = process.get_route(process.head)

    def can_open(self, name: str) -> bool:
        outcome = self.route[name]
        return bool(name in self._process.names or outcome.object or outcome.refused)

    def has_symbol(self, name: str) -> bool:
        return any(library.file.symbols.find_definition(name) for library in self._process.scope)

    def find_library(self, name: str) -> str | None:
        """It asks ldconfig, then the compiler and the linker. conda's also searches its prefix."""
        stem, environment = f"lib{name}.so", self._process.environment
        directories = [
            *(directory for directory, _ in self.route.locations),
            *environment.get("LIBRARY_PATH").split(":"),
            f"{self._prefix}/lib",
        ]
        system = self._process.search.system
        pattern = re.escape(os.fsencode(stem)) + rb"(?:\.\d+)+(?=\0)"
        for match in re.findall(pattern, system.read_optional(system.interpreter.cache)):
            if system.find_in_cache(soname := os.fsdecode(match)):
                return soname
        for directory in filter(lambda path: path.startswith("/"), directories):
            for file_name in self._root.list_names(directory):
                if file_name == stem or file_name.startswith(f"{stem}."):
                    return file_name if self.can_open(file_name) else f"{directory}/{file_name}"
        return None


class PythonPrograms:
    """Use through `context.get_shared(PythonPrograms)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._files = context, context.files
        self._find_gaps = context.get_shared(UnresolvedReferences).find_gaps
        self._selectors = context.rulebook.get_table("python_variants")

    def build_scenario(
        self, start: Scenario, interpreter: Object, arguments: Sequence[str | None]
    ) -> Scenario:
        """`start` is the scenario of `interpreter` alone."""
        command = parse_command(arguments)
        if command.kind == NO_INPUT or not start.processes or start.processes[0].incomplete:
            return start
        if command.kind == UNKNOWN_INPUT:
            return start._replace(guess_reason=command.value)
        process = start.processes[0]
        try:
            startup = compute_startup(
                self._context.root, interpreter, process.environment, command.flags
            )
        except StartupError as error:
            return start._replace(guess_reason=str(error))
        search = LibrarySearch(self._context, process, startup)
        tracer = ProgramTracer(self._files, startup, process.environment, search)
        return self._apply_trace(start, startup, search, tracer.trace_command(command))

    def build_import_scenario(self, start: Scenario, startup: Startup, name: str) -> Scenario:
        """The scenario of `import name`."""
        process = start.processes[0]
        search = LibrarySearch(self._context, process, startup)
        tracer = ProgramTracer(self._files, startup, process.environment, search)
        return self._apply_trace(start, startup, search, tracer.trace_package(name))

    def _apply_trace(
        self, start: Scenario, startup: Startup, search: LibrarySearch, trace: ProgramTrace
    ) -> Scenario:
        process, steps, reasons = start.processes[0], list[Scenario](), list(trace.unresolved)
        for load in trace.loads:
            path = load.load.path
            library = process.names.get(path) or search.route[path].object
            if library is None:
                if "/" in path and not load.optional_reason:
                    reasons.append(f"{path}, which {load.load.source} loads, is not loadable")
                continue
            known: list[Object] = []
            if load.module_name in self._selectors:
                library, known = self._select_variant(process, library, load.module_name, startup)
            after = process.dlopen(
                library, is_global=load.load.is_global, known=known, caller=process.main
            )
            if after.added:
                steps.append(self._build_step(start, after, load))
            # A failed dlopen leaves the process as it was.
            process = process if after.missing else after
        failures = [
            failure
            for failure in trace.failures
            if failure.kind not in (ABSENT_LIBRARY, UNUSED_LIBRARY)
            or process.names.keys().isdisjoint(failure.names)
        ]
        reasons[:0] = [
            f"module {failure.names[0]}{failure.source and f', which {failure.source} imports,'}"
            f" is not on the search path of {startup.executable}"
            for failure in failures
            if failure.kind == ABSENT_MODULE
        ]
        reasons += [step.guess_reason for step in steps if step.guess_reason]
        run = PythonRun(startup, trace.import_path, tuple(failures))
        steps = [step._replace(python=run) for step in (start, *steps)]
        return start._replace(
            processes=tuple(step.processes[0] for step in steps),
            steps=tuple(steps),
            python=run,
            guess_reason=start.guess_reason or next(iter(reasons), ""),
        )

    def _build_step(self, start: Scenario, process: Process, load: ProgramLoad) -> Scenario:
        step = Scenario(process.head, start.unit, (process,), optional_reason=load.optional_reason)
        gaps = self._find_gaps(step)
        if not (gaps and (load.optional_reason or load.follows_unknown_load)):
            return step
        directory = find_site_directory(process.head.path)
        index = self._context.indexer.get_tree(
            directory or process.head.origin, recursive=bool(directory)
        )
        if load.follows_unknown_load:
            names = {name for name in gaps.libraries if any(index.find_libraries(name))}
            if not gaps.libraries:
                suppliers = find_indexed_suppliers(self._context, step, index)
                names = {name for supplier in suppliers for name in supplier.symbols}
            step = step.ignore_names(names, _UNKNOWN_LOAD.format(process.head.label))
        if load.optional_reason:
            return self._context.get_shared(Certainty).mark_absent_products(step, index)
        return step

    def _select_variant(
        self, process: Process, default: Object, module_name: str, startup: Startup
    ) -> tuple[Object, list[Object]]:
        """The build that a package's import hook selects, and the library that the hook opens."""
        paths = ImportAnalyzer(self._files).find_variants(default.path)
        variants = list(filter(None, map(self._files.get, paths)))
        if len(variants) < 2:
            return default, []
        selector, environment = self._selectors[module_name], process.environment
        if name := environment.get(selector["variant_variable"]).lower():
            name = selector["aliases"].get(name, name)
            return next((v for v in variants if f".{name}." in v.label), default), []
        entries = [""] if startup.prefix == "/usr" else [f"{startup.prefix}/lib", ""]
        if override := environment.get(selector["library_variable"]):
            entries = override.split(":")
        names = [
            name
            for entry in entries
            for name in (entry, *(os.path.join(entry, n) for n in selector["libraries"]))
        ]
        route = process.get_route(process.main)
        candidates = (process.names.get(name) or route[name].object for name in names if name)
        library = next((c for c in candidates if c and not process.dlopen(c).missing), None)
        matches = [v for v in variants if library and library.label in v.file.needed]
        return (matches[0], [library]) if library and matches else (variants[0], [])
