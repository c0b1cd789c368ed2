"""What a process lacks: libraries, symbol versions and symbols.

A missing library or version accounts for the symbols that it would have defined. An absent device
driver is no error, so it accounts only for the symbols that the `driver_symbols` table gives it.
"""

from collections.abc import Collection, Iterator, Set
from operator import itemgetter
from typing import TYPE_CHECKING

from linkaudit.elf.symbols import RequiredSymbol, Symbol
from linkaudit.elf.versions import Version
from linkaudit.globs import Globs
from linkaudit.loader.files import Object, get_stem
from linkaudit.loader.process import Process
from linkaudit.loader.unresolved import Resolver, list_failing_references
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.index.installation import Index

# After this many symbols that no indexed file defines, the rest cannot change the verdict.
_MAX_FAILED_LOOKUPS = 64
_MAX_DEFINERS = 32  # of one symbol


class Gaps(NamedTuple):
    """What keeps a target from loading, apart from drivers and the scenario's ignored names."""

    libraries: frozenset[str]
    needs: frozenset[RequiredSymbol]  # including those that a missing library may account for

    @property
    def size(self) -> tuple[int, int]:
        return len(self.libraries), len(self.needs)

    def __bool__(self) -> bool:
        return bool(self.libraries or self.needs)


_NO_GAPS = Gaps(frozenset(), frozenset())


class UnresolvedReferences:
    """Use through `context.shared(Unresolved)`."""

    def __init__(self, context: Context) -> None:
        self._files, self.resolver = context.files, Resolver()
        self.drivers = Globs(context.rulebook.get_rule("missing-library").data.get("drivers", ()))
        table = context.rulebook.get_table("driver_symbols")
        self._driver_symbols: Memo[str, Globs] = Memo(
            lambda name: Globs(
                next((symbols for key, symbols in table.items() if name in Globs([key])), ["*"])
            )
        )

    def get_unexplained_symbols(
        self, process: Process, ignored_names: Set[str] = frozenset()
    ) -> dict[Object, list[Symbol]]:
        """By object, the references that fail and that no missing library or version explains."""
        unexplained = {}
        for source, needs in process.analyze(self._find_unmet).items():
            remaining = _drop_ignored(needs, ignored_names)
            versions = set(map(itemgetter(1), remaining))
            explained = {version for version in versions if self._is_explained(process, version)}
            needs = {need for need in remaining if need[1] not in explained}
            if symbols := list_failing_references(process, source, needs):
                unexplained[source] = symbols
        return unexplained

    def find_gaps(self, scenario: Scenario) -> Gaps:
        process, ignored_names = scenario.processes[-1], scenario.ignored_names
        unmet = process.analyze(self._find_unmet)
        if not (unmet or process.missing):
            return _NO_GAPS
        names = {
            gap.name for gap in process.missing if not (gap.preload or gap.name in self.drivers)
        }
        if not ignored_names.isdisjoint(names):  # an ignored library may define any symbol
            return Gaps(frozenset(names - ignored_names), frozenset())
        needs = frozenset[RequiredSymbol]().union(*unmet.values())
        return Gaps(frozenset(names), frozenset(_drop_ignored(needs, ignored_names)))

    def lacks_library(self, process: Process) -> bool:
        """Whether this step misses a library other than a preload or a device driver."""
        return any(not (gap.preload or gap.name in self.drivers) for gap in process.missing)

    def find_definers(
        self, needs: Set[RequiredSymbol], index: Index, process: Process
    ) -> Iterator[tuple[Object, list[RequiredSymbol]]]:
        """The indexed files that could join `process` and define some of `needs`.

        Every definer of a symbol is yielded, and what they define is not looked up again.
        """
        # Another version of a library that is loaded will not be in the process as well.
        loaded_stems = {get_stem(other.label) for other in process.added if other.file.soname}
        seen, defined, failed_count = {process.head.real_path}, set[RequiredSymbol](), 0
        list_defined = None
        for need in sorted(needs, key=lambda need: need[0]):
            if need in defined:
                continue
            for record, _ in zip(index.find_definers(need[0]), range(_MAX_DEFINERS), strict=False):
                if record.path in seen or get_stem(record.soname) in loaded_stems:
                    continue
                seen.add(record.path)
                candidate = self._files.get(record.path)
                if candidate and candidate.file.machine is process.head.file.machine:
                    list_defined = list_defined or self.resolver.create_matcher(needs)
                    if satisfied := list_defined(candidate.file):
                        defined.update(satisfied)
                        yield candidate, satisfied
            failed_count += need not in defined
            if failed_count > _MAX_FAILED_LOOKUPS:
                return

    def _find_unmet(self, process: Process) -> dict[Object, set[RequiredSymbol]]:
        unmet = self.resolver.find_unresolved(process)
        for name in {gap.name for gap in process.missing if gap.name in self.drivers}:
            symbols = self._driver_symbols[name]
            unmet = {
                source: {
                    (symbol, version)
                    for symbol, version in needs
                    if not (version.library == name if version else symbol in symbols)
                }
                for source, needs in unmet.items()
            }
        return {source: needs for source, needs in unmet.items() if needs}

    def _is_explained(self, process: Process, version: Version | None) -> bool:
        if version and (provider := process.names.get(version.library or "")):
            offered = provider.file.defined_versions
            return bool(offered) and version.name not in offered and not version.weak
        return self.lacks_library(process) or (process.incomplete and not process.missing)


def _drop_ignored(needs: Set[RequiredSymbol], names: Set[str]) -> Collection[RequiredSymbol]:
    return [need for need in needs if need[0] not in names] if names else needs


def select_unbound_needs(needs: Set[RequiredSymbol], process: Process) -> set[RequiredSymbol]:
    """Those that any file could satisfy. A versioned need names the loaded library that must."""
    return {need for need in needs if not (need[1] and need[1].library in process.names)}


def has_substituted_dependency(process: Process, unmet: Set[RequiredSymbol]) -> bool:
    """Whether a file with `unmet` symbols gets another library than the one that it was linked to.

    The linker records the soname. A symlink to another library, as for BLAS, is deliberate.
    """
    return any(
        get_stem(library.label) != get_stem(name) == get_stem(library.real_path.rpartition("/")[2])
        for source in process.added
        if not unmet.isdisjoint(source.file.symbols.get_required_symbols())
        for name in source.file.needed
        if (library := process.names.get(name))
    )


def get_names(needs: Set[RequiredSymbol] | list[RequiredSymbol]) -> set[str]:
    return {name for name, _ in needs}
