"""The objects that need a scheduler's library, and the functions that they import from it."""

from collections.abc import Iterator

from linkaudit.elf.contents import find_byte_strings
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.unresolved import Resolver
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.mpi import LAUNCHER, LINKED, OPENED, Branch, MpiTrees
from linkaudit.site.libraries import get_dependency, get_needed_names
from linkaudit.site.probing import get_basename

_CLIENT_KINDS = frozenset({"scheduler-client", "gridengine-library", "drmaa"})


class SchedulerUse(NamedTuple):
    scheduler: str
    user: Object
    name: str  # the DT_NEEDED entry of `user`
    library: Object | None
    branch: Branch

    def add_chain(self, fact: Fact) -> Fact:
        last = self.library.path if self.library else self.name
        return fact._replace(chain=(*self.branch.get_chain(self.user), last))


class SchedulerUses:
    """Use through `context.shared(SchedulerUses)`."""

    def __init__(self, context: Context) -> None:
        self._kinds, self._trees = context.libraries.kinds, context.get_shared(MpiTrees)
        self._table = context.rulebook.get_table("schedulers")
        self._names = {n: Globs(entry.get("library_names", ())) for n, entry in self._table.items()}
        self._offline = Globs(context.rulebook.get_table("slurm_offline_calls"))
        self._files = {n: Globs(entry.get("files", ())) for n, entry in self._table.items()}
        self._imported_symbols: Memo[tuple[Object, Object], list[str]] = Memo(
            _list_imported_symbols
        )
        self._schedulers: Memo[tuple[str, Object | None], str] = Memo(
            lambda key: self._identify_scheduler(*key)
        )
        self._resolver = Resolver()
        self._drmaa_scheduler: Memo[Object, str] = Memo(self._identify_drmaa_scheduler)

    def get_uses(self, process: Process) -> list[SchedulerUse]:
        return process.analyze(self._find_uses)

    def _find_uses(self, process: Process) -> list[SchedulerUse]:
        tree = self._trees.get_tree(process)
        return [
            use
            for branch in (*tree.list_process_branches(), *tree.launcher)
            for use in self._find_branch_uses(branch)
        ]

    def _find_branch_uses(self, branch: Branch) -> Iterator[SchedulerUse]:
        process = branch.process
        if all(_CLIENT_KINDS.isdisjoint(self._kinds[file]) for file in process.files):
            return
        for user in process.added:
            for name in user.file.needed:
                library = get_dependency(process, user, name)
                scheduler = self._schedulers[name, library]
                # Dependencies between one scheduler's libraries are ignored.
                if scheduler and self._schedulers["", user] != scheduler:
                    yield SchedulerUse(scheduler, user, name, library, branch)

    def _identify_scheduler(self, name: str, library: Object | None) -> str:
        kinds = self._kinds[library.file] if library and not library.file.is_program else ()
        for scheduler, entry in self._table.items():
            if entry.get("library") in kinds or get_basename(name) in self._names[scheduler]:
                return str(scheduler)
        return self._drmaa_scheduler[library] if library and "drmaa" in kinds else ""

    def _identify_drmaa_scheduler(self, drmaa: Object) -> str:
        """The scheduler whose client is built into a DRMAA library."""
        signatures = {
            e["drmaa_string"].encode(): n for n, e in self._table.items() if "drmaa_string" in e
        }
        return next(
            (signatures[text] for text in sorted(find_byte_strings(drmaa.file, signatures))), ""
        )

    def is_own_command(self, use: SchedulerUse) -> bool:
        return get_basename(use.user.real_path) in self._files[use.scheduler]

    def is_internal(self, use: SchedulerUse) -> bool:
        """Whether the user is itself built and upgraded with the scheduler."""
        kinds = self._kinds[use.user.file]
        return "pmi" in kinds or "slurm-plugin" in kinds or self.is_own_command(use)

    def list_calls(self, use: SchedulerUse, process: Process) -> list[str]:
        """The symbols that are imported from `use.library` through `use.user`."""
        library, branch = use.library, use.branch
        if library is None:
            return self._find_unresolved_calls(use)
        tree = self._trees.get_tree(process)
        members = branch.process.scope if branch.role == LAUNCHER else tree.list_objects()
        if self.is_unused_pmi(use, process):
            return []
        # An object that does not name the library may still bind to it in the global scope.
        name = get_basename(use.name)
        callers = [o for o in members if o is use.user or name not in get_needed_names(o.file)]
        return sorted(
            {call for caller in callers for call in self._imported_symbols[caller, library]}
        )

    def _find_unresolved_calls(self, use: SchedulerUse) -> list[str]:
        """What the missing library may have defined: any unresolved import, whatever its name."""
        unmet = self._resolver.find_unresolved(use.branch.process)
        names = {name for needs in unmet.values() for name, _ in needs}
        names |= {name for name in use.user.file.symbols.imports if "slurm" in name}
        return sorted(names, key=lambda name: ("slurm" not in name, name))

    def is_unused_pmi(self, use: SchedulerUse, process: Process) -> bool:
        """Whether the user is a PMI library that is itself only overlinked."""
        branch, tree = use.branch, self._trees.get_tree(process)
        if "pmi" not in self._kinds[use.user.file] or use.user is branch.process.head:
            return False
        if tree.is_intel or (branch.role == OPENED and "pmi" in branch.process.head.label):
            return False  # a PMI component is there to call it
        members = branch.process.scope if branch.role == LAUNCHER else tree.list_objects()
        return not any(self._imported_symbols[other, use.user] for other in members)

    def format_remedy(self, use: SchedulerUse, process: Process) -> str:
        """What to rebuild, up to the scheduler's name. A libpmi is replaced, not rebuilt."""
        user, relation = use.user, "against"
        requester = use.branch.process.load_records[user].parent
        if "pmi" in self._kinds[user.file] and requester:
            if user is use.branch.process.head:
                return f"replace {user.path} with the {user.label} of"
            user, relation = requester, f"with the {user.label} of"
        mpi = self._trees.get_tree(process).mpi
        if mpi and (
            user is mpi.object or (use.branch.role != LINKED and user is use.branch.process.head)
        ):
            return f"rebuild {mpi.title} ({user.label}) {relation}"
        return f"rebuild {user.label} {relation}"

    def reaches_scheduler(self, use: SchedulerUse, calls: list[str]) -> bool:
        return any(use.scheduler != "slurm" or name not in self._offline for name in calls)


def _list_imported_symbols(key: tuple[Object, Object]) -> list[str]:
    """The imports of `key[0]` that `key[1]` defines, except another library's versioned ones."""
    symbols, library_symbols = key[0].file.symbols, key[1].file.symbols
    names = [name for name in symbols.imports if library_symbols.find_definition(name)]
    origins = [symbols[symbols.imports[name]].version for name in names]
    return [
        name
        for name, origin in zip(names, origins, strict=True)
        if origin is None or get_basename(origin.library or "") == key[1].label
    ]
