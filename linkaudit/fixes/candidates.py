"""Proposing edits for a finding, in order of preference. Nothing here is proved yet."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.edits import Edit, Edits, list_search_entries, merge_edits, select_file_edits
from linkaudit.fixes.locator import Locator
from linkaudit.fixes.lookups import (
    MISSING_RULES,
    ORDER_RULES,
    PROVIDER_ORDER_RULES,
    REPLACEMENT_RULES,
)
from linkaudit.fixes.model import Model, Occurrence
from linkaudit.fixes.processes import find_process
from linkaudit.inventory.builds import get_builder
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import Root, is_within, join_path
from linkaudit.loader.search import System
from linkaudit.memo import lazy
from linkaudit.prefix import list_prefixes
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Lookup
from linkaudit.results.report import LINE

# A broad change to the environment also changes what unrelated programs load.
MODULE_RANK, VARIABLE_RANK, FILE_RANK, BROAD_RANK, READ_ONLY_RANK = range(5)

_MAX_COPIES = 3
_MAX_MODULES = 4
_MAX_OCCURRENCES = 200  # that are distinct, for edits of each one's file
_DISTRIBUTION_DIRECTORIES = ("/bin", "/lib", "/lib64", "/sbin", "/usr")

_SEARCH_PATH_RULES = ("search-path-build-dir", "search-path-relative", "search-path-writable")
# By rule: the field that holds the directory to take out of the search.
_DIRECTORY_FIELDS = {
    "cuda-stubs": "directory",
    "library-overridden": "directory",
    "library-path-unsafe": "entry",
    "module-breaks-system-tools": "directory",
}
# By rule: the field that holds the libraries to preload.
_PRELOAD_FIELDS = {
    **dict.fromkeys(PROVIDER_ORDER_RULES, "leader_path"),
    "openmp-duplicated": "first_path",
    "slurm-plugins-hidden": "path",
    "static-tls": "path",
}
_UNUSED_LIBRARY_CASES = ("missing-unused", "removed-unused", "overlinked")


class Candidate(NamedTuple):
    rank: int
    edits: Edits
    directory: str = ""  # of the library that is selected, by the environment or in a gated build


class CandidateFinder:
    """For the occurrences of one finding in `model`."""

    def __init__(
        self, model: Model, occurrences: Sequence[Occurrence], locator: Locator, has_modules: bool
    ) -> None:
        self._model, self._occurrences, self._locator = model, occurrences, locator
        self._context, self._root = model.context, model.context.root
        self._fact, self._unit = occurrences[0].fact, model.units[occurrences[0].target.unit]
        self._fields = dict(self._fact.fields)
        self._has_modules = has_modules and self._unit.kind == "module"

    def list_candidates(self) -> list[Candidate]:
        candidates = [self._rank_permissions(item) for item in self._iter_candidates()]
        usable = [item for item in candidates if item and set(item.edits) - set(self._model.edits)]
        # A script may reset what its caller exports, and a build's users do not inherit it.
        if self._unit.kind == LINE or get_builder(self._unit, self._context.settings):
            usable = [item for item in usable if item.edits == select_file_edits(item.edits)]
        return sorted(dict.fromkeys(usable), key=lambda candidate: candidate.rank)

    def _iter_candidates(self) -> Iterator[Candidate]:
        rule, case, fields = self._fact.rule, self._fact.case, self._fields
        if (rule, case) == ("missing-library", "preload"):
            yield _create_variable_candidate(kinds.REMOVE_ENTRY, kinds.PRELOAD, fields["name"])
        elif rule in (*MISSING_RULES, *REPLACEMENT_RULES):
            yield from self._iter_library_candidates()
        elif rule in _SEARCH_PATH_RULES:
            yield self._remove_unsafe_entries()
        elif rule in _DIRECTORY_FIELDS and _DIRECTORY_FIELDS[rule] in fields:
            yield from self._iter_removals(fields[_DIRECTORY_FIELDS[rule]], self._list_owners())
        elif (rule, case) == ("needs-host", "search-path"):
            yield self._add_supplier_directories()
        elif (rule, case) == ("openmp-order", "opened"):
            yield _create_variable_candidate(kinds.SET_VARIABLE, "MKL_THREADING_LAYER", "GNU")
        elif rule in ORDER_RULES:
            yield from self._iter_link_orders()
        elif (rule, case) == ("slurm-conf-unreadable", "elsewhere"):
            yield _create_variable_candidate(kinds.SET_VARIABLE, "SLURM_CONF", fields["path"])
        elif rule == "scheduler-library-stale" and case in _UNUSED_LIBRARY_CASES:
            yield self._remove_unused_library()
        elif rule == "missing-interpreter":
            yield self._set_native_interpreter()
        elif rule in ("mpi-launch", "mpi-launcher-foreign"):
            yield from self._iter_launches()
        if paths := fields.get(_PRELOAD_FIELDS.get(rule, "")):
            yield Candidate(BROAD_RANK, (Edit(kinds.PREPEND_ENTRY, kinds.PRELOAD, paths),))

    def _rank_permissions(self, candidate: Candidate) -> Candidate | None:
        """None if it edits a file that patchelf must not touch."""
        rank = candidate.rank
        for edit in select_file_edits(candidate.edits):
            path, host_path = edit.subject, self._root.get_host_path(edit.subject)
            # A file of a container image or of a staged install has no path to paste.
            if type(host_path) is not str or (self._root.host and host_path != path):
                return None
            if edit.kind != kinds.SYMLINK:
                status = self._root.get_status(path)
                is_packaged = not is_within(path, "/usr/local") and any(
                    is_within(path, directory) for directory in _DISTRIBUTION_DIRECTORIES
                )
                if is_packaged or not status or status.st_mode & (stat.S_ISUID | stat.S_ISGID):
                    return None
            if not os.access(os.path.dirname(host_path), os.W_OK):
                rank = READ_ONLY_RANK
        return candidate._replace(rank=rank)

    @lazy
    def _distinct_occurrences(self) -> list[Occurrence]:
        """One for each distinct fact, except that a link order is a property of each target."""
        is_per_target = self._fact.rule in ORDER_RULES
        distinct: dict[object, Occurrence] = {}
        for item in self._occurrences:
            distinct.setdefault(item.target if is_per_target else item.fact.objects, item)
        return list(distinct.values()) if len(distinct) <= _MAX_OCCURRENCES else []

    def _iter_processes(self) -> Iterator[tuple[Occurrence, Process]]:
        """Slow: it builds each scenario again."""
        for item in self._distinct_occurrences:
            if process := find_process(self._model, item):
                yield item, process

    def _iter_library_candidates(self) -> Iterator[Candidate]:
        for lookup in self._occurrences[0].lookups:
            copies = self._locator.iter_copies(lookup, self._unit)
            usable_copies = filter(partial(self._is_replacement, lookup), copies)
            for library in islice(usable_copies, _MAX_COPIES):
                yield from self._iter_selections(lookup, library)

    def _is_replacement(self, lookup: Lookup, library: Object) -> bool:
        """Whether `library` is another file, with the versions and symbols that are required."""
        files = self._context.files
        if lookup.loaded_path and library.file is files.open_object(lookup.loaded_path).file:
            return False
        user = files.open_object(self._fact.objects[0]).file
        imports = user.symbols.imports if lookup.loaded_path else {}
        references = [user.symbols[imports[name]] for name in self._fact.symbols if name in imports]
        return (
            user.needed_versions.get(lookup.name, set()) <= library.file.defined_versions
            and all(next(iter_definitions([library], item), None) for item in references)
            and not self._get_system(lookup).has_foreign_glibc[library.origin]
        )

    def _get_system(self, lookup: Lookup) -> System:
        return self._context.loader.systems[self._context.files.open_object(lookup.loader_path)]

    def _iter_selections(self, lookup: Lookup, library: Object) -> Iterator[Candidate]:
        """The ways to make `lookup` give `library`."""
        name, directory, system = lookup.name, library.origin, self._get_system(lookup)
        open_object = self._context.files.open_object
        if "/" in name:
            yield self._replace_needed_path(name, library)
            return
        link_path, symlink = join_path(directory, name), tuple[Edit, ...]()
        if not self._root.get_real_path(link_path):
            symlink = (Edit(kinds.SYMLINK, link_path, library.path.rpartition("/")[2]),)
        elif (linked := self._context.files.get(link_path)) is None or (
            linked.file is not library.file
        ):
            return
        is_on_route = directory in map(self._root.resolve_directory, lookup.directories)
        if is_on_route and symlink:
            yield Candidate(FILE_RANK, symlink)
        elif is_on_route and lookup.blocking_directory:
            yield from self._iter_removals(
                lookup.blocking_directory, map(open_object, lookup.chain)
            )
        if system.is_default(link_path) and (
            directory in map(self._root.resolve_directory, system.interpreter.directories)
        ):
            return  # first in a search path, it would replace many other libraries
        if self._has_modules and not symlink:
            yield from self._iter_module_loads(directory)
        is_broad = self._hides_system_libraries(directory, name, system)
        yield Candidate(
            BROAD_RANK if is_broad else FILE_RANK if symlink else VARIABLE_RANK,
            (*symlink, Edit(kinds.PREPEND_ENTRY, kinds.LIBRARY_PATH, directory)),
            directory,
        )
        kind = kinds.PREPEND_PATH if lookup.blocking_directory else kinds.APPEND_PATH
        path_edits = [
            _create_path_edit(kind, other.requester_path, directory, self._root)
            for item in self._distinct_occurrences
            for other in item.lookups
            if other.name == name
        ]
        if path_edits:
            is_gated = get_builder(self._unit, self._context.settings)
            yield Candidate(
                FILE_RANK, merge_edits(symlink, path_edits), directory if is_gated else ""
            )

    def _hides_system_libraries(self, directory: str, name: str, system: System) -> bool:
        others = set(self._root.list_names(directory)) - {name}
        sonames = [other for other in others if ".so." in other and not other.startswith(name)]
        return any(map(system.find_in_cache, sonames)) or any(
            not (self._root.get_listing(real_path) or frozenset()).isdisjoint(sonames)
            for path in system.interpreter.directories
            if (real_path := self._root.resolve_directory(path))
        )

    def _list_requested_modules(self) -> list[str]:
        """Those that the user combined. A module audited alone cannot be unloaded."""
        is_combination = self._has_modules and "requires" not in (self._unit.facts or {})
        return self._unit.name.split() if is_combination else []

    def _iter_module_loads(self, directory: str) -> Iterator[Candidate]:
        for name in self._locator.list_modules(directory, self._unit)[:_MAX_MODULES]:
            family = name.partition("/")[0]
            others = [n for n in self._list_requested_modules() if n.partition("/")[0] == family]
            edit = Edit(kinds.MODULE, others[0] if others else "", name)
            yield Candidate(MODULE_RANK, (edit,), directory)

    def _iter_removals(self, directory: str, owners: Iterable[Object]) -> Iterator[Candidate]:
        """Take `directory` out of LD_LIBRARY_PATH, or out of the search paths of `owners`."""
        resolve, cwd = self._root.resolve_directory, self._unit.environment.cwd
        real_path = resolve(directory) or directory

        def is_match(entry: str) -> bool:
            return entry == directory or resolve(join_path(cwd, entry)) == real_path

        entries = [
            entry
            for unit_name in sorted({item.target.unit for item in self._occurrences})
            for entry in self._model.units[unit_name].environment.get(kinds.LIBRARY_PATH).split(":")
            if entry and is_match(entry)
        ]
        variable_edits = [Edit(kinds.REMOVE_ENTRY, kinds.LIBRARY_PATH, item) for item in entries]
        if entries:
            providers = self._has_modules and self._locator.list_modules(real_path, self._unit)
            for name in self._list_requested_modules():
                if any(name in (other, other.partition("/")[0]) for other in providers or ()):
                    yield Candidate(MODULE_RANK, (Edit(kinds.MODULE, name, ""),))
            yield Candidate(VARIABLE_RANK, merge_edits(variable_edits))
        if path_edits := [
            Edit(kinds.REMOVE_PATH, owner.real_path, entry)
            for owner in owners
            for entry in list_search_entries(owner.file)
            if is_match(re.sub(r"\$ORIGIN|\$\{ORIGIN\}", owner.origin.replace("\\", r"\\"), entry))
        ]:
            yield Candidate(FILE_RANK, merge_edits(path_edits, variable_edits))

    def _list_owners(self) -> list[Object]:
        """The objects of the facts, which are those with the search path for `cuda-stubs`."""
        paths = sorted({path for item in self._occurrences for path in item.fact.objects})
        owners = map(self._context.files.get, paths if self._fact.rule == "cuda-stubs" else ())
        return list(filter(None, owners))

    def _remove_unsafe_entries(self) -> Candidate:
        edits = []
        for fact in dict.fromkeys(item.fact for item in self._occurrences):
            # A relative entry may supply a library in another working directory.
            if dict(fact.fields)["libraries"] and fact.rule == "search-path-relative":
                return Candidate(FILE_RANK, ())
            kept = dict(fact.fields)["cleaned"].split(":")
            entries = list_search_entries(self._context.files.open_object(fact.objects[0]).file)
            edits += [
                Edit(kinds.REMOVE_PATH, fact.objects[0], entry)
                for entry in entries
                if not entry or entry not in kept
            ]
        return Candidate(FILE_RANK, merge_edits(edits))

    def _add_supplier_directories(self) -> Candidate:
        edits = [
            _create_path_edit(kinds.APPEND_PATH, fact.objects[0], directory, self._root)
            for _, fact, _ in self._occurrences
            for directory in dict(fact.fields)["directory"].split(":")
        ]
        return Candidate(FILE_RANK, merge_edits(edits))

    def _replace_needed_path(self, name: str, library: Object) -> Candidate:
        paths = sorted({item.fact.objects[0] for item in self._occurrences})
        files = [self._context.files.open_object(path).file for path in paths]
        if any(name in file.needed_versions for file in files):  # the model cannot rename those
            return Candidate(FILE_RANK, ())
        edits = [Edit(kinds.REPLACE_NEEDED, path, library.path, name) for path in paths]
        return Candidate(FILE_RANK, tuple(edits))

    def _iter_link_orders(self) -> Iterator[Candidate]:
        """Link the expected provider first: where the other one is linked, or in each target."""
        all_lookups = [item.lookups for item in self._distinct_occurrences]
        for lookups in zip(*all_lookups, strict=True) if all(all_lookups) else ():
            yield Candidate(FILE_RANK, merge_edits(map(self._create_link_edit, lookups)))

    def _create_link_edit(self, lookup: Lookup) -> Edit:
        return Edit(kinds.LINK_FIRST, self._root.resolve_path(lookup.requester_path), lookup.name)

    def _remove_unused_library(self) -> Candidate:
        edits = [
            Edit(kinds.REMOVE_NEEDED, owner.real_path, fields["surplus"])
            for (_, fact, _), process in self._iter_processes()
            for fields in [dict(fact.fields)]
            for owner in process.load_records
            if self._root.get_host_path(owner.real_path) == fields["path"]
        ]
        return Candidate(FILE_RANK, merge_edits(edits))

    def _set_native_interpreter(self) -> Candidate:
        programs = [self._context.files.get(item.target.path) for item in self._occurrences]
        edits = [
            Edit(kinds.SET_INTERPRETER, program.real_path, program.file.machine.interpreter)
            for program in filter(None, programs)
        ]
        return Candidate(FILE_RANK, merge_edits(edits))

    def _iter_launches(self) -> Iterator[Candidate]:
        import shlex

        launch = self._context.settings.launch
        targets = {item.target.path for item in self._occurrences}
        text = self._fields.get("working") or self._fields.get("own", "")
        for command in filter(None, text.split(", or ")):
            mpi_type = command.removeprefix("srun --mpi=")
            if mpi_type != command and "--mpi" not in launch and "mpirun" not in launch:
                yield _create_variable_candidate(kinds.SET_VARIABLE, "SLURM_MPI_TYPE", mpi_type)
            if "own" in self._fields:
                directory = os.path.dirname(shlex.split(command)[0])
                if directory.startswith("/") and not is_within(directory, "/usr/bin"):
                    yield _create_variable_candidate(kinds.PREPEND_ENTRY, "PATH", directory)
            if launch and len(targets) == 1:
                if mpi_type != command and launch.split()[0].endswith("srun"):
                    options = re.sub(r"\s--mpi[= ]\s*\S+", "", launch).partition(" ")[2]
                    command = f"{command} {shlex.join(shlex.split(options))}".strip()
                elif match := re.search(r"\s(?:-np?|--ntasks)[= ]?(\d+)", launch):
                    command += f" -n {match[1]}"  # other options differ between launchers
                yield Candidate(FILE_RANK, (Edit(kinds.LAUNCH, min(targets), command),))


def _create_variable_candidate(kind: str, name: str, value: str) -> Candidate:
    return Candidate(VARIABLE_RANK, (Edit(kind, name, value),))


def _create_path_edit(kind: str, owner_path: str, directory: str, root: Root) -> Edit:
    """Within one prefix the entry is relative to $ORIGIN, so that the prefix stays relocatable."""
    real_path, origin = (
        root.resolve_path(owner_path),
        root.resolve_path(os.path.dirname(owner_path)),
    )
    prefixes = list_prefixes(origin)
    is_internal = prefixes and prefixes[-1] != "/" and is_within(directory, prefixes[-1])
    if is_internal and os.path.dirname(real_path) == origin:
        directory = f"$ORIGIN/{os.path.relpath(directory, origin)}".removesuffix("/.")
    return Edit(kind, real_path, directory)
