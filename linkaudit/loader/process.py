"""The objects in a process, in the order that the loader maps them.

The order is breadth-first: the program, the preloads, the program's DT_NEEDED entries, then the
entries of those libraries. A name that matches a loaded object, by requested name or by soname, is
not searched for. No file is mapped twice. A filtee precedes its filter.

`dlopen` repeats this for one more file and its dependencies. The objects that it adds look symbols
up in the global scope first, then in the new file's own dependencies.
"""

from collections.abc import Callable, Iterable
from typing import Any

from linkaudit.elf.errors import DamagedError
from linkaudit.elf.file import DT_AUXILIARY, DT_NEEDED, ElfFile
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import join_path
from linkaudit.loader.search import DLOPEN, INTERPRETER, PRELOAD, TARGET, Outcome, Route, Search
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple

MAX_OBJECTS = 10_000
MAX_FAILED_LOOKUPS = 250_000  # a report lists every one

# The loader's names for the program and for the vDSO.
_IMPLICIT_NAMES = frozenset({"", "linux-vdso.so.1", "linux-vdso64.so.1", "linux-gate.so.1"})


class LoadRecord(NamedTuple):
    """How an object was loaded."""

    name: str  # as requested
    found_by: str
    parent: Object | None
    inherited: tuple[str, ...]  # the RPATH of the chain above it


class MissingLibrary(NamedTuple):
    name: str
    needed_by: Object
    outcome: Outcome
    route: Route
    position: int  # how many objects precede it in load order
    preload: bool = False  # the loader warns and continues


class Process:
    """The state of a program after start-up or after a `dlopen`. Immutable once built."""

    def __init__(self, search: Search, environment: Environment, main: Object) -> None:
        self.search, self.environment, self.main = search, environment, main
        self.head = main  # what this step loaded: the program, or the dlopened file
        self.base: Process | None = None  # the process before this dlopen
        self.load_records: dict[Object, LoadRecord] = {}  # everything loaded so far
        self.names: dict[str, Object] = {}
        self.added: list[Object] = []  # what this step loaded, in order
        self.missing: list[MissingLibrary] = []  # what this step could not load
        self.scope: list[Object] = []  # where the added objects look symbols up
        self.global_scope: list[Object] = []
        # If two processes have the same one, they are equal except for `main`, which is `added[0]`.
        self.layout = object()
        self._failed_lookup_count = 0
        self._by_file: dict[ElfFile, Object] = {}
        self._unnamed: dict[Object, list[Object]] = {}  # dependencies that `names` lacks
        self._analyses: dict[object, Any] = {}

    @classmethod
    def start(
        cls,
        search: Search,
        environment: Environment,
        main: Object,
        preloads: Iterable[str] = (),
        known: Iterable[Object] = (),
    ) -> Process:
        """Each of `known` matches its soname without a search, as if already loaded."""
        self = cls(search, environment, main)
        self._register_object(main, LoadRecord(main.path, TARGET, None, ()))
        loader = search.system.loader
        if loader.file is not main.file:
            self._register_object(loader, LoadRecord(loader.label, INTERPRETER, main, ()))
        self._register_known_libraries(known)
        order = [main]
        for name in preloads:
            library = self._load_library(name, main, len(order), preload=True)
            if library and library is not loader and library not in order:
                self.load_records[library] = self.load_records[library]._replace(found_by=PRELOAD)
                order.append(library)
        self.added = self.scope = self.global_scope = self._load_dependencies(order)
        return self

    def replace_main(self, main: Object, environment: Environment) -> Process | None:
        """What `start` returns for a `main` with the same dependencies and search route.

        None if either main object affects the rest of the process, which must then be loaded.
        """
        if main.file in self._by_file or main.file.soname in self.names or not self._is_reusable:
            return None
        process = Process(self.search, environment, main)
        process._register_object(main, LoadRecord(main.path, TARGET, None, ()))
        process.load_records |= self.load_records
        process.names |= self.names
        process._by_file |= self._by_file
        del process.load_records[self.main], process._by_file[self.main.file]
        if soname := self.main.file.soname:
            del process.names[soname]
        for library, (name, found_by, parent, inherited) in self.load_records.items():
            if parent is self.main:
                record = tuple.__new__(LoadRecord, (name, found_by, main, inherited))
                process.load_records[library] = record
        process.added = process.scope = process.global_scope = [main, *self.added[1:]]
        process.layout = self.layout
        return process

    @lazy
    def _is_reusable(self) -> bool:
        """Whether only `load_records` refers to `main`, and no name resolved to it."""
        main, soname = self.main, self.main.file.soname
        return not (
            self.missing
            or self._unnamed
            or any("$" in name for _, name in main.file.dependencies)
            or main.file is self.search.system.loader.file
            or any(library is main and name != soname for name, library in self.names.items())
            or (soname and any(soname in file.needed for file in self._by_file))
            or (soname and sum(soname == file.soname for file in self._by_file) > 1)
        )

    def dlopen(
        self,
        plugin: Object,
        *,
        is_global: bool = False,
        known: Iterable[Object] = (),
        caller: Object | None = None,
    ) -> Process:
        """A new process: this one after `caller`, by default `head`, has opened a file."""
        process = Process(self.search, self.environment, self.main)
        process.base = self
        process.load_records, process.names = self.load_records.copy(), self.names.copy()
        process._by_file, process._unnamed = self._by_file.copy(), self._unnamed.copy()
        if plugin.file not in self._by_file:
            inherited = self.search.plans[self.main, ()][1]
            record = LoadRecord(plugin.path, DLOPEN, caller or self.head, inherited)
            process._register_object(plugin, record)
        process.head = process._by_file[plugin.file]
        process._register_known_libraries(known)
        local = process._load_dependencies([process.head])
        process.added = [library for library in local if library not in self.load_records]
        process.scope = list(dict.fromkeys(self.global_scope + local))
        process.global_scope = process.scope if is_global else self.global_scope
        return process

    def create_library_view(self, file: ElfFile) -> Process | None:
        """The step that loaded `file`, with only it and its dependencies as `added`."""
        library = self._by_file.get(file)
        step = next((step for step in self.steps if library in step.added), None)
        if library is None or step is None:
            return None
        closure = [library]
        for member in closure:
            closure += [
                d for d in step.get_dependencies(member) if step.is_added(d) and d not in closure
            ]
        view = Process(self.search, self.environment, self.main)
        view.head, view.base, view.added = library, step.base, list(dict.fromkeys(closure))
        view.load_records, view.names = step.load_records, step.names
        view.scope, view.global_scope = step.scope, step.global_scope
        view._by_file, view._unnamed = step._by_file, step._unnamed
        view.missing = [missing for missing in step.missing if missing.needed_by in closure]
        view.incomplete = step.incomplete
        return view

    @property
    def steps(self) -> list[Process]:
        """Start-up, then each dlopen up to this one."""
        steps = [self]
        while base := steps[-1].base:
            steps.append(base)
        return steps[::-1]

    def _register_known_libraries(self, libraries: Iterable[Object]) -> None:
        for library in libraries:
            if library.file not in self._by_file:
                self._register_object(library, LoadRecord(library.label, DLOPEN, self.head, ()))
            self.names.setdefault(library.label, self._by_file[library.file])

    def _register_object(self, library: Object, load_record: LoadRecord) -> None:
        if len(self.load_records) >= MAX_OBJECTS:
            raise DamagedError(f"it loads more than the limit of {MAX_OBJECTS} libraries")
        self.load_records[library] = load_record
        self._by_file[library.file] = library
        if soname := library.file.soname:
            self.names.setdefault(soname, library)

    def _load_dependencies(self, order: list[Object]) -> list[Object]:
        """Extend a list with its dependencies, breadth-first."""
        names, queued, visited = self.names, set(order), set()
        position = 0
        while position < len(order):
            requester = order[position]
            if requester in visited:
                position += 1
                continue
            visited.add(requester)
            file = requester.file
            # Most objects need only libraries that are queued already.
            if len(file.needed) == len(file.dependencies) and queued.issuperset(
                map(names.get, file.needed)
            ):
                position += 1
                continue
            for tag, name in requester.file.dependencies:
                library = names.get(name) or self._load_library(
                    name, requester, len(order), tag=tag
                )
                if library is None:
                    continue
                if tag != DT_NEEDED:
                    self._unnamed[requester] = [*self._unnamed.get(requester, ()), library]
                    _insert_before(order, library, requester)
                    queued.add(library)
                elif library not in queued:
                    queued.add(library)
                    order.append(library)
        return order

    def _load_library(
        self,
        name: str,
        requester: Object,
        position: int,
        *,
        tag: int = DT_NEEDED,
        preload: bool = False,
    ) -> Object | None:
        if name in _IMPLICIT_NAMES:
            return None
        if preload and name in self.names:
            return self.names[name]
        if (
            self.base and requester in self.base.load_records
        ):  # its dependencies were handled in an earlier step
            return None
        route, inherited = self.search.plans[requester, self.load_records[requester].inherited]
        expanded_name = (
            self.search.expand_tokens(name, requester.origin) or name if "$" in name else name
        )
        outcome = route[
            join_path(self.search.cwd, expanded_name) if "/" in expanded_name else expanded_name
        ]
        if outcome.object is None:
            if tag != DT_AUXILIARY:
                self.missing.append(
                    MissingLibrary(name, requester, outcome, route, position, preload)
                )
                self._failed_lookup_count += len(route.locations)
                if self._failed_lookup_count > MAX_FAILED_LOOKUPS:
                    raise DamagedError(
                        f"the search for missing libraries, such as {name}, is over the limit of "
                        f"{MAX_FAILED_LOOKUPS} directories"
                    )
            return None
        library = self._by_file.get(outcome.object.file)
        if library is None:
            library = outcome.object
            self._register_object(
                library, tuple.__new__(LoadRecord, (name, outcome.found_by, requester, inherited))
            )
        if "$" in name:  # the same name may expand to another file for the next requester
            self._unnamed[requester] = [*self._unnamed.get(requester, ()), library]
        else:
            self.names[name] = library
        return library

    def analyze[T](self, analysis: Callable[[Process], T]) -> T:
        """`analysis(self)`, computed once and shared between checks."""
        if analysis not in self._analyses:
            self._analyses[analysis] = analysis(self)
        result: T = self._analyses[analysis]
        return result

    def clear_analyses(self) -> None:
        """Results may refer to the process, and an audit runs without the cycle collector."""
        self._analyses.clear()

    @lazy
    def files(self) -> frozenset[ElfFile]:
        """The files in scope."""
        return frozenset([library.file for library in self.scope])

    @lazy
    def incomplete(self) -> bool:
        """Whether this step, or one before it, lacks a library."""
        return any(not missing.preload for missing in self.missing) or bool(
            self.base and self.base.incomplete
        )

    def get_dependencies(self, requester: Object) -> list[Object]:
        """The loaded direct dependencies of `requester`."""
        named = filter(None, map(self.names.get, requester.file.needed))
        return [*self._unnamed.get(requester, ()), *named]

    def get_dependents(self, library: Object) -> list[Object]:
        """The objects of this step that depend directly on `library`."""
        return self._dependents.get(library, [])

    @lazy
    def _dependents(self) -> dict[Object, list[Object]]:
        dependents: dict[Object, list[Object]] = {}
        for requester in self.added:
            for library in dict.fromkeys(self.get_dependencies(requester)):
                dependents.setdefault(library, []).append(requester)
        return dependents

    def is_added(self, library: Object) -> bool:
        """Whether an object in scope was loaded by this step and not before it."""
        return self.base is None or library not in self.base.load_records

    def get_route(self, requester: Object) -> Route:
        """The search route of `requester`, regardless of what is already loaded."""
        return self.search.plans[requester, self.load_records[requester].inherited][0]

    def get_load_chain(self, library: Object) -> list[Object]:
        """The load chain from the program to `library`."""
        chain = [library]
        while parent := self.load_records[chain[-1]].parent:
            chain.append(parent)
        return chain[::-1]


def _insert_before(order: list[Object], filtee: Object, filter_: Object) -> None:
    index = order.index(filter_)
    if filtee is filter_ or filtee in order[:index]:
        return
    if filtee in order:
        order.remove(filtee)
    order.insert(index, filtee)
