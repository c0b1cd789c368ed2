"""How one top-level package loads each of its files.

`import package` is traced once. A file that this loads unconditionally is required. For any other,
the search goes up through its unconditional importers to an entry point: a module that users
import by name. Each further import continues from the package's trace, and is then undone.
"""

from collections import deque
from collections.abc import Iterator, Set

from linkaudit.memo import Memo, lazy
from linkaudit.python_imports.environment import Environment
from linkaudit.python_imports.finder import list_parents
from linkaudit.python_imports.importers import ImporterIndex, is_test_module
from linkaudit.python_imports.records import ImportOrder, Usage
from linkaudit.python_imports.statements import TRY_GUARD
from linkaudit.python_imports.tracer import COMPILED_GUARD, Edge, Event, EventKind, ImportTracer
from linkaudit.records import NamedTuple

FUNCTION_GUARD = "inside a function"
NAME_GUARD = "in a string"
ATTRIBUTE_GUARD = "on first access, by the package's `__getattr__`"
MAX_IMPORTERS = 64  # that are examined for one module
MAX_ANCESTORS = 64  # that are searched for an entry point
MAX_TRACED_IMPORTERS = 4


class Target(NamedTuple):
    key: str  # the module name of an extension, or the real path of a library
    path: str
    package: str  # the innermost one

    @property
    def is_extension(self) -> bool:
        return not self.key.startswith("/")


class Reference(NamedTuple):
    importer: str
    guard: str
    source: str
    function_name: str = ""


class Trace(NamedTuple):
    events: list[Event]
    required: dict[str, Edge]


def _find_unconditional_edges(edges: list[Edge]) -> dict[str, Edge]:
    """For each key that the traced import certainly loads, the edge that loads it."""
    by_importer: dict[str, list[Edge]] = {}
    for edge in edges:
        if not edge.guard:
            by_importer.setdefault(edge.importer, []).append(edge)
    reached: dict[str, Edge] = {}
    pending = deque([""])
    while pending:
        for edge in by_importer.get(pending.popleft(), ()):
            if reached.setdefault(edge.key, edge) is edge:
                pending.append(edge.key)
    return reached


def _is_public(name: str) -> bool:
    return "._" not in name and not is_test_module(name)


def _contains_load(events: list[Event], key: str) -> bool:
    return any(event.key == key for event in events)


class PackageAnalysis:
    def __init__(self, environment: Environment, name: str) -> None:
        self._environment = environment
        self._name = name
        self._tracer: ImportTracer | None = None
        self._required: dict[str, Edge] = {}
        self._first_edges: dict[str, Edge] = {}  # without a guard, by key
        self._references: Memo[tuple[str, str], list[Reference]] = Memo(self._find_references)
        self._module_edges: Memo[tuple[str, bool], list[Edge]] = Memo(self._trace_module_edges)
        self._traces: Memo[tuple[str, str], Trace] = Memo(self._trace_start)

    def _trace_package(self, key: str) -> ImportTracer:
        """The first trace stops at `key`, if it can. A query that needs more traces everything."""
        tracer = self._tracer
        if tracer is None or (tracer.is_stopped and not self._is_settled(tracer, key)):
            tracer = ImportTracer(self._environment, "" if tracer else key)
            tracer.trace_import(self._name)
            self._tracer, self._required = tracer, _find_unconditional_edges(tracer.edges)
            self._first_edges = {edge.key: edge for edge in tracer.edges[::-1] if not edge.guard}
        return tracer

    def _is_settled(self, tracer: ImportTracer, key: str) -> bool:
        return key in self._required and _contains_load(tracer.events, key)

    @lazy
    def _index(self) -> ImporterIndex:
        environment, names = self._environment, {self._name}
        paths = environment.finder.package_files[self._name]
        spec = environment.finder.specs[self._name]
        # The distributions of a namespace package are unrelated, so none of them is added.
        if spec and spec.path and paths and (owner := environment.find_distribution(spec.path)):
            names.update(environment.distributions.get_top_level_names(owner))
        return ImporterIndex(environment, tuple(sorted(names)))

    @lazy
    def _package_edges(self) -> dict[str, list[Edge]]:
        """The edges of the whole trace, by key."""
        by_key: dict[str, list[Edge]] = {}
        for edge in self._trace_package("").edges:
            by_key.setdefault(edge.key, []).append(edge)
        return by_key

    def _trace_module_edges(self, name_and_depth: tuple[str, bool]) -> list[Edge]:
        """The edges that a module adds to the package's trace, with or without its imports."""
        name, follows_imports = name_and_depth
        tracer = self._trace_package("")
        edge_count = len(tracer.edges)
        with tracer.open_transaction():
            (tracer.trace_import if follows_imports else tracer.trace_module)(name)
            return [edge for edge in tracer.edges[edge_count:] if edge.importer]

    def _find_references(self, key_and_path: tuple[str, str]) -> list[Reference]:
        key, path = key_and_path
        candidates = self._index.find_candidates(key, path)
        if key.startswith("/"):  # The module that calls the loader may be another one.
            package = self._environment.finder.get_module_name(path).rpartition(".")[0]
            parents = [parent for name in (package, *candidates) for parent in list_parents(name)]
            traced = list(dict.fromkeys(candidates + parents))
        else:
            traced = candidates = [name for name in candidates if not name.startswith(f"{key}.")]
        edges = list(self._package_edges.get(key, ()))
        for name in traced[:MAX_IMPORTERS]:
            edges += [e for e in self._module_edges[name, key.startswith("/")] if e.key == key]
        references = [
            Reference(edge.importer, edge.guard, edge.source)
            for edge in edges
            if edge.importer and not f"{edge.importer}.".startswith(f"{key}.")
        ]
        for name in candidates[:MAX_IMPORTERS]:
            spec = self._environment.finder.specs[name]
            for function_name, line_number, is_in_try in self._index.list_mentions(name, key, path):
                guard = TRY_GUARD if is_in_try else FUNCTION_GUARD
                if function_name == "__getattr__" and name == key.rpartition(".")[0]:
                    guard = TRY_GUARD if is_in_try else ATTRIBUTE_GUARD
                source = f"{spec.path if spec else name}:{line_number}"
                references.append(Reference(name, guard, source, function_name))
        if key.startswith("/") and not references:
            specs = [(name, self._environment.finder.specs[name]) for name in candidates]
            references = [Reference(n, NAME_GUARD, spec.path) for n, spec in specs if spec]
        return list(dict.fromkeys(references))

    def _get_references(self, name: str) -> list[Reference]:
        spec = self._environment.finder.specs[name]
        return self._references[name, spec.path if spec else ""]

    def _is_guarded(self, name: str) -> bool:
        """Whether the package expects that importing `name`, or a parent of it, may fail."""
        for current in list_parents(name)[1:]:
            if current not in self._required:
                guards = {r.guard for r in self._get_references(current) if not r.function_name}
                # A `try` around one submodule also covers the parents that others share.
                if TRY_GUARD in guards and (current == name or "" not in guards):
                    return True
        return False

    def _is_entry_point(self, name: str) -> bool:
        if name in self._required or "." not in name:
            return True
        if not _is_public(name) or self._is_guarded(name):
            return False
        guards = {reference.guard for reference in self._get_references(name)} - {COMPILED_GUARD}
        spec = self._environment.finder.specs[name]
        if not guards or ATTRIBUTE_GUARD in guards:
            return True
        if not spec or name.count(".") > 1:
            return False
        # A type stub shows that an extension is part of the API, as PyQt's are.
        stub = f"{spec.path.rpartition('/')[0]}/{name.rpartition('.')[2]}.pyi"
        has_stub = spec.is_extension and self._environment.finder.root.get_status(stub)
        return bool(spec.directories or (has_stub and TRY_GUARD not in guards))

    def _list_ancestors(self, target: Target) -> Iterator[str]:
        """The modules whose import certainly loads `target`, nearest first."""
        pending, visited = deque([target.key]), {target.key}
        for _ in range(MAX_ANCESTORS):
            if not pending:
                return
            name = pending.popleft()
            if name != target.key or target.is_extension:
                yield name
            is_target = name == target.key
            references = (
                self._references[name, target.path] if is_target else self._get_references(name)
            )
            importers = {r.importer for r in references if not r.guard} - visited
            pending += sorted(importers, key=lambda importer: (importer.count("."), importer))
            visited |= importers

    def _find_entry_point(self, target: Target) -> str | None:
        ancestors = []
        for name in self._list_ancestors(target):
            if self._is_entry_point(name):
                return name
            ancestors.append(name)
        # Public modules that only import each other are entry points too.
        guards = {reference.guard for name in ancestors for reference in self._get_references(name)}
        names = (name for name in ancestors if _is_public(name) and not self._is_guarded(name))
        return None if guards - {"", COMPILED_GUARD} else next(names, None)

    def _trace_start(self, start: tuple[str, str]) -> Trace:
        """Import a module after the package, and call one of its functions if one is named."""
        tracer = self._trace_package("")
        edge_count = len(tracer.edges)
        with tracer.open_transaction():
            tracer.trace_import(*start)
            return Trace(list(tracer.events), _find_unconditional_edges(tracer.edges[edge_count:]))

    def _find_parent_trace(self, target: Target) -> tuple[str, Trace | None]:
        """The outermost subpackage above `target` whose `__init__` reaches it."""
        for name in list_parents(target.package)[1:]:
            if _contains_load((trace := self._traces[name, ""]).events, target.key):
                return name, trace
        return "", None

    def get_import_order(
        self, target: Target, usages: Set[Usage], *, is_only_target: bool
    ) -> ImportOrder | None:
        """`usages` has REQUIRED. None if it lacks that of `target`, which saves further traces."""
        tracer = self._trace_package(target.key if is_only_target else "")
        verb = "imported" if target.is_extension else "opened"
        if target.key in self._required:
            edge = self._first_edges[target.key]  # the same in a trace that stopped early
            location = f", at {self._shorten_path(edge.source)}" if edge.source else ""
            evidence = f"{verb} by `import {self._name}`{location}"
            return _build_order(tracer.events, target, Usage.REQUIRED, evidence)
        events = tracer.events if _contains_load(tracer.events, target.key) else None
        parent, trace = ("", None) if events else self._find_parent_trace(target)
        if trace and target.key in trace.required and self._is_entry_point(parent):
            evidence = f"{verb} by `import {parent}`"
            return _build_order(trace.events, target, Usage.REQUIRED, evidence)
        events = trace.events if trace else events
        if entry_point := self._find_entry_point(target):
            usage, evidence = Usage.REQUIRED, f"{verb} by `import {entry_point}`"
            if not events and entry_point != target.key:
                events = self._traces[entry_point, ""].events
                events = events if _contains_load(events, target.key) else None
        elif self._references[target.key, target.path]:
            usage, evidence = Usage.OPTIONAL, self._describe_guard(target, verb)
        elif target.is_extension:
            usage, evidence = Usage.OPTIONAL, f"no Python source of {self._name} imports it"
        else:
            usage, evidence = Usage.UNREFERENCED, f"no Python source of {self._name} names it"
        if usage not in usages:
            return None
        events = events or self._trace_importers(target, is_entry_point=entry_point == target.key)
        return _build_order(events, target, usage, evidence)

    def _trace_importers(self, target: Target, *, is_entry_point: bool) -> list[Event]:
        """The events of the importer of `target` that `_rank_preloads` ranks highest."""
        references = self._references[target.key, target.path]
        starts = [(r.importer, r.function_name) for r in references if r.guard != COMPILED_GUARD]
        starts += [(name, "") for name in self._list_ancestors(target) if name != target.key]
        if is_entry_point:  # An extension that imports it preloads nothing for it.
            specs = self._environment.finder.specs
            starts = [s for s in starts if not ((spec := specs[s[0]]) and spec.is_extension)]
        starts = list(dict.fromkeys(starts))[:MAX_TRACED_IMPORTERS]
        traces = [self._traces[start].events for start in starts]
        return (
            max(
                (events for events in traces if _contains_load(events, target.key)),
                key=lambda events: _rank_preloads(events, target.key),
                default=None,
            )
            or self._traces[target.key if target.is_extension else target.package, ""].events
        )

    def _describe_guard(self, target: Target, verb: str) -> str:
        groups = [("", self._references[target.key, target.path])]
        groups += [
            (n, self._get_references(n)) for n in self._list_ancestors(target) if n != target.key
        ]
        for name, references in groups:
            guarded = [reference for reference in references if reference.guard]
            if reference := min(guarded, key=lambda r: r.guard != TRY_GUARD, default=None):
                subject = f"{verb} by {name}, which is imported" if name else verb
                is_mention = reference.function_name or reference.guard == NAME_GUARD
                if is_mention and not name and not target.is_extension:
                    subject = "named"
                return f"{subject} {reference.guard}, at {self._shorten_path(reference.source)}"
        return (
            f"{verb} only by {groups[0][1][0].importer}, which `import {self._name}` does not need"
        )

    def _shorten_path(self, source: str) -> str:
        return self._environment.finder.get_relative_path(source)


def _list_preceding_events(events: list[Event], key: str) -> list[Event]:
    """The events that certainly precede the load of `key`."""
    index = next((i for i, event in enumerate(events) if event.key == key), len(events))
    importers = events[index].importers if index < len(events) else ()
    return [
        event
        for event in events[:index]
        if event.kind is not EventKind.MENTION
        # What the same compiled importer also imports may come later.
        and not (importers and event.importers[:1] == importers[:1] and event.key not in importers)
    ]


def _rank_preloads(events: list[Event], key: str) -> tuple[bool, int, int]:
    """A complete order ranks highest, then the number of explicit preloads, then of all loads."""
    preceding = _list_preceding_events(events, key)
    preload_count = sum(e.load.is_global or e.key.startswith(("/", "soname:")) for e in preceding)
    return all(e.kind is EventKind.LOAD for e in preceding), preload_count, len(preceding)


def _build_order(events: list[Event], target: Target, usage: Usage, evidence: str) -> ImportOrder:
    preceding = _list_preceding_events(events, target.key)
    computed = [event.load.source for event in preceding if event.kind is EventKind.COMPUTED_LOAD]
    return ImportOrder(
        loads=tuple(event.load for event in preceding if event.kind is EventKind.LOAD),
        is_global=next((e.load.is_global for e in events if e.key == target.key), False),
        is_complete=all(event.kind is EventKind.LOAD for event in preceding),
        computed_loads=tuple(dict.fromkeys(computed)),
        usage=usage,
        evidence=evidence,
    )
