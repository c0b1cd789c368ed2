"""Finding a plugin's host in the index, with no table entry.

The search starts from the files that the plugin shows a relation to: those that define what it
leaves undefined, those that it needs and cannot find, and those that it links. A host is a process
that holds one of them and calls dlopen. Failing that, it is one that names the plugin among its
constants. The plugin is opened in each. The host that leaves the least unresolved is taken, and of
several the one with the strongest `HostEvidence`.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, islice

from linkaudit.elf.file import ElfFile
from linkaudit.index.installation import Index
from linkaudit.index.mentions import Mentions
from linkaudit.index.table import calls_dlopen
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.dependents import find_roots
from linkaudit.scenarios.programs import Programs
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import Gaps, UnresolvedReferences, select_unbound_needs

MAX_HOSTS = 32
MIN_PARTIAL_SYMBOLS = 8
MIN_SHARED_DEFINITIONS = 50


class HostEvidence(IntEnum):
    """What the files show about a process as the host of a plugin, weakest first."""

    CONTRADICTED = 0  # it has the plugin already, or another copy or build of it
    PARTIAL = 1  # a whole interface stays undefined, as with another build of a run-time
    RELATED = 2  # it shares a library or symbols with the plugin, as an absent host might
    CONFIRMED = 3  # it names the plugin, or its program defines symbols for it
    COMPLETE = 4  # the plugin loads in it


class HostMatch(NamedTuple):
    scenario: Scenario
    gaps: Gaps
    defines_symbols: bool  # the host defines something that the plugin leaves undefined
    evidence: HostEvidence

    @property
    def sort_key(self) -> tuple[tuple[int, int], int]:
        return self.gaps.size, -self.evidence


class IndexedHosts:
    """Use through `context.shared(IndexedHosts)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._files = context, context.files
        self._programs, self._unresolved = (
            context.get_shared(Programs),
            context.get_shared(UnresolvedReferences),
        )
        self.mentions = Mentions(context.files)
        self._dlopen_callers: Memo[Process, list[Object]] = Memo(self._list_dlopen_callers)
        self._roots: Memo[tuple[Object, Index], list[Object]] = Memo(
            lambda key: find_roots(self._files, *key)
        )

    def find_host(
        self, scenario: Scenario, index: Index, *, programs_only: bool = False
    ) -> HostMatch | None:
        """With `programs_only`, a host is a program that itself defines some missing symbol."""
        plugin, alone = scenario.target, scenario.processes[-1]
        gaps = self._unresolved.find_gaps(scenario)
        needs = select_unbound_needs(gaps.needs, alone)
        definers = [file for file, _ in self._unresolved.find_definers(needs, index, alone)]
        definers.sort(key=lambda definer: not definer.file.is_program)
        related: Iterable[Object] = [definer for definer in definers if definer.file.is_program]
        if not programs_only:
            related = chain(definers, self._find_related(scenario, gaps, index))
        # Another plugin in the directory is no host, though it links one.
        related = (
            other
            for other in related
            if other.origin != plugin.origin or other.file.is_program or calls_dlopen(other.file)
        )
        definer_files = {definer.file for definer in definers}
        hosts = self._start_hosts(related, index, alone.environment)
        matches = (self._match_host(scenario, host, definer_files) for host in hosts)
        best = None
        for match in islice((m for m in matches if m.evidence), MAX_HOSTS):
            if match.evidence is HostEvidence.COMPLETE:
                return self._find_naming_program(scenario, match, index, definer_files) or match
            if best is None or match.sort_key < best.sort_key:
                best = match
        return best

    def _find_naming_program(
        self, alone: Scenario, match: HostMatch, index: Index, definers: set[ElfFile]
    ) -> HostMatch | None:
        """A library may supply all that a plugin lacks, though one of its programs opens it."""
        plugin, process = alone.target, match.scenario.processes[-1]
        for root in () if process.main.file.is_program else self._roots[process.main, index]:
            if (
                root.file.is_program
                and calls_dlopen(root.file)
                and self.mentions.is_mentioned(plugin, root.real_path)
            ):
                for host in self._start_hosts([root], index, process.environment):
                    candidate = self._match_host(alone, host, definers)
                    if candidate.evidence is HostEvidence.COMPLETE:
                        return candidate
        return None

    def _match_host(self, alone: Scenario, host: Process, definers: set[ElfFile]) -> HostMatch:
        plugin, gaps = alone.target, self._unresolved.find_gaps(alone)
        callers = [caller.real_path for caller in self._dlopen_callers[host]]
        if (
            plugin.file in host.files
            or self._has_other_copy(host, plugin)
            # A plugin may be linked with the same static library as the host that names it.
            or (
                _is_alternative(plugin, host.main)
                and not any(self.mentions.is_named(plugin, caller) for caller in callers)
            )
        ):
            return HostMatch(alone, gaps, False, HostEvidence.CONTRADICTED)
        scenario = alone.replace_process(host.dlopen(plugin))
        remaining = self._unresolved.find_gaps(scenario)
        defines_symbols, program = not host.files.isdisjoint(definers), host.main.file
        if not remaining:
            evidence = HostEvidence.COMPLETE
        elif any(self.mentions.is_mentioned(plugin, caller) for caller in callers):
            evidence = HostEvidence.CONFIRMED
        elif defines_symbols and _lacks_interface(remaining, gaps):
            evidence = HostEvidence.PARTIAL
        elif program.is_program and any(
            map(program.symbols.find_definition, plugin.file.symbols.imports)
        ):
            evidence = HostEvidence.CONFIRMED
        else:
            evidence = HostEvidence.RELATED
        return HostMatch(scenario, remaining, defines_symbols, evidence)

    def _has_other_copy(self, host: Process, plugin: Object) -> bool:
        """Whether `host` has its own copy of `plugin`, or of a dependency bundled beside it."""
        names = (plugin.label, *plugin.file.needed)
        return any(
            (bundled := self._files.get(join_path(plugin.origin, name)))
            and bundled.file is not host.names[name].file
            for name in names
            if name in host.names
        )

    def _find_related(self, scenario: Scenario, gaps: Gaps, index: Index) -> Iterator[Object]:
        plugin = scenario.target
        for name in sorted(gaps.libraries):
            yield from filter(None, (self._files.get(r.path) for r in index.find_libraries(name)))
        prefixes = self._context.indexer.find_prefixes(plugin.origin)
        runtimes = self._context.rulebook.get_table("ubiquitous_libraries")
        for library in scenario.processes[-1].get_dependencies(plugin):
            if library.label not in runtimes and any(
                is_within(library.real_path, p) for p in prefixes
            ):
                yield library
        yield from self.mentions.find_callers(plugin, index)

    def _start_hosts(
        self, related: Iterable[Object], index: Index, environment: Environment
    ) -> Iterator[Process]:
        seen = set()
        for relative in related:
            for head in self._list_heads(relative, index):
                if head.file not in seen:
                    seen.add(head.file)
                    process = self._programs.start_shared(head, environment)
                    # A host that does not load would hide the gaps of the libraries it shares.
                    is_sound = process and not self._unresolved.lacks_library(process)
                    if process and is_sound and self._dlopen_callers[process]:
                        yield process

    def _list_heads(self, relative: Object, index: Index) -> Iterator[Object]:
        """The file itself, then a few programs that load it: their RPATH may be what is missing."""
        yield relative
        if not relative.file.is_program:
            yield from self._roots[relative, index][:4]

    def _list_dlopen_callers(self, process: Process) -> list[Object]:
        is_a = self._context.libraries.has_kind
        return [o for o in process.scope if calls_dlopen(o.file) and not is_a(o, "glibc")]


def _lacks_interface(remaining: Gaps, alone: Gaps) -> bool:
    """Another release of the right host lacks only a few of the symbols that the plugin uses."""
    remaining_count = 0 if remaining.libraries else len(remaining.needs)
    return remaining_count >= MIN_PARTIAL_SYMBOLS and 4 * remaining_count > len(alone.needs)


def _is_alternative(library: Object, host: Object) -> bool:
    """Whether both are builds of one code base, so that a process holds only one of them."""
    keys, host_keys = library.file.symbols.strong_keys, host.file.symbols.keys
    shared_count = sum(key in host_keys for key in keys)
    return shared_count >= MIN_SHARED_DEFINITIONS and 2 * shared_count > len(keys)
