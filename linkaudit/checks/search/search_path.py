"""RPATH and RUNPATH entries that cannot be relied on.

Three rules share this check, and a file may break all of them. Each suggests the same command,
which drops every such entry, so that one command does not restore what another dropped.
"""

from collections.abc import Iterator
from itertools import chain

from linkaudit.checks._advice import select_fix
from linkaudit.checks.base import ProcessCheck
from linkaudit.checks.search._directories import Directories
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within
from linkaudit.loader.search import Search
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import format_truncated_list

_PROBLEMS = ("relative", "writable", "build")


class Check(ProcessCheck):
    DATA = ("problem", "fixes")  # `problem` is one of _PROBLEMS
    conditions = ()

    def prepare(self) -> None:
        self._directories = self.context.get_shared(Directories)
        # The files of one directory mostly share their search path.
        self._cause_paths: Memo[tuple[str, Search, str, str], dict[str, str]] = Memo(
            lambda key: {
                entry: cause_path
                for entry in key[3].split(":")
                if (cause_path := self._find_cause_path(*key[:3], entry))
            }
        )
        self._facts: Memo[Search, Memo[Object, list[Fact]]] = Memo(
            lambda search: Memo(lambda owner: list(self._check_entries(search, owner)))
        )

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        text = _get_search_path(loaded_object)[1]
        problem = self.rule.data["problem"]
        return bool(text and self._cause_paths[problem, search, loaded_object.origin, text])

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        return chain.from_iterable(map(self._facts[process.search].__getitem__, process.added))

    def _check_entries(self, search: Search, owner: Object) -> Iterator[Fact]:
        if not self.is_relevant(owner, search):
            return
        tag, text = _get_search_path(owner)
        cause_paths = self._cause_paths[self.rule.data["problem"], search, owner.origin, text]
        dropped = {
            entry
            for problem in _PROBLEMS
            for entry in self._cause_paths[problem, search, owner.origin, text]
        }
        kept = [entry for entry in text.split(":") if entry not in dropped]
        affected_names = _list_affected_names(search.without_library_path, owner, kept, dropped)
        for entry, cause_path in cause_paths.items():
            fact = self.rule.create_fact(
                cause=[cause_path],
                objects=[owner],
                details=[(owner.label, f"{tag} {text}")],
                file=self.context.root.get_host_path(owner.real_path),
                name=owner.label,
                tag=tag,
                entry=f"'{entry}'" if entry else "an empty entry",
                directory=cause_path,
                cleaned=":".join(kept),
                # Without this option patchelf turns an RPATH into a RUNPATH.
                options="--force-rpath --set-rpath" if tag == "RPATH" else "--set-rpath",
                libraries=format_truncated_list(affected_names),
            )
            yield select_fix(self.rule, fact, "in-use") if affected_names else fact

    def _find_cause_path(self, problem: str, search: Search, origin: str, entry: str) -> str | None:
        """The directory or entry to report, if `entry` has this problem."""
        path = search.expand_tokens(entry, origin)
        if path is None:
            return None
        if not path.startswith("/"):
            return (entry or ".") if problem == "relative" else None
        if problem == "writable":
            return self._directories.world_writable[path]
        # An $ORIGIN entry moves with the file, and a file still in its build tree may use it.
        tree = (
            self._directories.build_tree[path] if problem == "build" and "$" not in entry else None
        )
        return (
            tree
            if tree and not is_within(origin, self.context.root.resolve_directory(tree) or tree)
            else None
        )


def _get_search_path(owner: Object) -> tuple[str, str]:
    """The tag that the loader uses, and its value."""
    file = owner.file
    return ("RPATH", file.rpath or "") if file.runpath is None else ("RUNPATH", file.runpath)


def _list_affected_names(
    search: Search, owner: Object, kept: list[str], dropped: set[str]
) -> list[str]:
    """The libraries, direct or indirect, that `owner` may find only through `dropped` entries."""
    files = search.system.files

    def expand_entries(entries: list[str] | set[str]) -> list[str]:
        return [
            path
            for entry in entries
            if (path := search.expand_tokens(entry, owner.origin)) is not None
        ]

    paths = expand_entries(dropped)
    # A relative entry may supply any name, in another working directory.
    has_relative = any(not path.startswith("/") for path in paths)
    removed = set(map(search.normalize_directory, paths)).difference(
        map(search.normalize_directory, expand_entries(kept))
    )
    subdirectories = {
        path for directory in removed for path, _ in search.system.search_paths[directory]
    }
    affected_names, seen = [], {search.system.loader.label}
    pending: list[tuple[Object, tuple[str, ...]]] = [(owner, ())]
    for requester, inherited in pending:
        route, passed_on = search.plans[requester, inherited]
        is_served = requester is owner or owner.file.runpath is requester.file.runpath is None
        for name in requester.file.needed:
            if name in seen:
                continue
            seen.add(name)
            candidates = (
                files.get(path)
                for path, _ in route.iter_candidates(name)
                if not is_served
                or path.rpartition("/")[0] not in subdirectories
                or search.system.is_default(path)
            )
            library = next(
                (c for c in candidates if c and c.file.machine is owner.file.machine), None
            )
            if library:
                pending.append((library, passed_on))
            elif is_served and (has_relative or route[name].object):
                affected_names.append(name)
    return affected_names
