"""Classifying each displaced symbol of an interposition.

Proof of harm comes first, so no table or exemption hides it. Then come the conventions of
languages and libraries, and last the costly evidence in the two files' code.
"""

import os
from collections import Counter
from itertools import permutations

from linkaudit.checks.interposition import evidence
from linkaudit.checks.interposition.displaced import DefinitionPair, Interposition
from linkaudit.checks.interposition.names import get_prefix, is_instantiated
from linkaudit.checks.interposition.relation import EMBEDDED, NAMES, VERSIONS, Relations
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import WEAK, Symbol
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context

# Categories of displaced symbols. These are the names of the rules' cases.
FAMILY, KIND, SMALLER, TRAP = "family", "kind", "smaller", "trap"  # proof of harm
UNEXPLAINED, INITIALIZED_TWICE = "unexplained", "initialized-twice"
DELIBERATE, IDENTICAL, COMPATIBLE = "deliberate", "identical", "compatible"  # evidence of none
# Evidence of none, unless debug data shows other types.
SAME_SOURCE, STANDARD, OVERRIDE = "same-source", "standard", "override"
LISTED = "listed"  # in `override_points`: not reported, unless debug data shows other types

# ISO C reserves these for the string functions, which portable software supplies where absent.
_RESERVED_PREFIXES = ("str", "wcs", "wmem")
# A complete allocator replaces these too, to account for the memory of the whole process.
_MEMORY_SYSTEM_CALLS = ("mmap", "mmap64", "mremap", "munmap", "brk", "sbrk")
_MAX_ENTRY_POINTS = 4
_MIN_COPIED_ROUTINES = 2
_MAX_COPIED_SIZE_RATIO = 8
_MIN_NAMES_IN_AN_INTERFACE = 8

Categories = dict[str, str | None]  # by symbol name; None is not reported


class Classification(NamedTuple):
    relation: str
    groups: dict[tuple[str, str], list[str]]  # (meaning, family) -> sorted names
    library: str = ""  # what is embedded


class Classifier:
    """Use through `context.shared(Classifier)`."""

    def __init__(self, context: Context) -> None:
        table = context.rulebook.get_table
        self._kinds, self._relations = context.libraries.kinds, context.get_shared(Relations)
        self.families = table("symbol_families")
        self._family_of = {
            name: key for key, family in self.families.items() for name in family["members"]
        }
        self.forwarders: Memo[tuple[ElfFile, Object], evidence.Forwarder] = Memo(
            lambda key: evidence.Forwarder(
                key[0], key[1].file, key[1].label, table("forwarding_prefixes")
            )
        )
        self.comparison_results: Memo[tuple[ElfFile, ElfFile], dict[DefinitionPair, str]] = Memo(
            lambda _: {}
        )
        self._portable = Globs(table("portable_functions"))
        self._math_in_libc = Globs(table("math_functions_in_libc"))
        self._has_fortran_code: Memo[ElfFile, bool] = Memo(evidence.has_fortran_code)
        self._copied = Globs(table("copied_sources"))
        self._generated = Globs(table("compiler_generated"))
        self._standard = Globs(table("standard_library"))
        self._sentinels = Globs(table("sentinels"))
        self._hosts = table("plugins_of")
        self.classifications: Memo[Interposition, Classification] = Memo(
            self._classify_interposition
        )

    def _classify_interposition(self, interposition: Interposition) -> Classification:
        relation, library = self._relations.by_pair[
            interposition.interposer, interposition.shadowed, interposition.shared
        ]
        categories = {
            name: self._find_proof(interposition, pair)
            or self._apply_conventions(interposition, pair)
            for name, pair in interposition.symbols.items()
        }
        self._apply_library_kinds(interposition, categories, relation)
        self._apply_name_tables(interposition, categories, relation)
        self._find_standard_functions(interposition, categories)
        self._find_wrappers(interposition, categories)
        if _select_names(categories, UNEXPLAINED, FAMILY):
            self._compare_contents(interposition, categories, relation)
        if relation == NAMES and "glibc" not in self._kinds[interposition.shadowed.file]:
            _find_overrides(interposition, categories)
            _find_hooks(interposition, categories)
            self._find_entry_points(interposition, categories)
        groups: dict[tuple[str, str], list[str]] = {}
        for name, category in sorted(categories.items()):
            if category is not None:
                family = self._family_of[name] if category == FAMILY else ""
                groups.setdefault((category, family), []).append(name)
        return Classification(relation, groups, library)

    def _find_proof(self, interposition: Interposition, pair: DefinitionPair) -> str | None:
        actual, expected = pair
        if evidence.has_different_kind(actual, expected):
            return KIND
        interposer, shadowed = interposition.interposer.file, interposition.shadowed.file
        if evidence.is_replaced_by_trap(interposer, shadowed, actual, expected):
            return TRAP
        if not evidence.is_smaller(actual, expected) or actual.name in self._sentinels:
            return None
        # Each file has its own section, so the size of a boundary symbol means nothing.
        if actual.name.startswith(("__start_", "__stop_")):
            return None
        if evidence.is_string(interposer, actual) and evidence.is_string(shadowed, expected):
            return None
        return None if _is_excess_unused(interposition, pair) else SMALLER

    def _apply_conventions(self, interposition: Interposition, pair: DefinitionPair) -> str | None:
        """None where sharing the name is how the language or the library is meant to work."""
        actual, expected = pair
        if actual.name not in interposition.shared:
            return LISTED if actual.is_function else None
        if actual.name in self._generated or actual.name in self._sentinels:
            return None
        from_glibc = "glibc" in self._kinds[interposition.shadowed.file]
        if (family := self._family_of.get(actual.name)) and (
            category := self._classify_family_member(interposition, family, from_glibc)
        ):
            return category
        if self._is_common_block(interposition, pair):
            return None
        # Weak means replaceable, except in glibc, which calls through the PLT to mean that.
        if from_glibc:
            if interposition.referrer is interposition.shadowed:
                return None
            is_hook = actual.name in _MEMORY_SYSTEM_CALLS and actual.is_function
            is_allocator = is_hook and self.is_complete(interposition.interposer, "allocator")
            return DELIBERATE if is_allocator else UNEXPLAINED
        if expected.binding != WEAK:
            return UNEXPLAINED
        if not actual.is_function or actual.name.startswith("_Z"):
            return None
        # MPI_Send is weak so that a tool can wrap PMPI_Send, not so that a stub can replace it.
        is_stub = actual.size < min(expected.size, evidence.MAX_STUB_BYTES)
        has_alias = is_stub and interposition.shadowed.file.symbols.find_definition(
            "P" + actual.name
        )
        return UNEXPLAINED if has_alias else LISTED

    def _is_common_block(self, interposition: Interposition, pair: DefinitionPair) -> bool:
        """C may declare a Fortran common block too, but only one file may initialise it."""
        actual, expected = pair
        if not (actual.is_data and actual.name.endswith("_") and actual.name[0] != "_"):
            return False
        interposer, shadowed = interposition.interposer.file, interposition.shadowed.file
        has_fortran = self._has_fortran_code[shadowed] or (
            actual.size == expected.size and self._has_fortran_code[interposer]
        )
        return has_fortran and (
            not evidence.is_initialized(shadowed, expected)
            or evidence.has_same_bytes(interposer, shadowed, *pair)
        )

    def _classify_family_member(
        self, interposition: Interposition, key: str, from_glibc: bool
    ) -> str | None:
        family = self.families[key]
        if self.is_complete(interposition.interposer, key):
            return DELIBERATE
        shares_state = "state" in family and (
            from_glibc or self.list_unreplaced(interposition, key)
        )
        return FAMILY if shares_state else None

    def is_complete(self, interposer: Object, family: str) -> bool:
        required_names = self.families[family].get("complete")
        return bool(required_names) and all(
            map(interposer.file.symbols.find_definition, required_names)
        )

    def list_unreplaced(self, interposition: Interposition, family: str) -> list[str]:
        """The members of a family that the shadowed file defines and the interposer lacks."""
        interposer, shadowed = (
            interposition.interposer.file.symbols,
            interposition.shadowed.file.symbols,
        )
        members = self.families[family]["members"]
        return [
            name
            for name in members
            if shadowed.find_definition(name) and not interposer.find_definition(name)
        ]

    def _apply_library_kinds(
        self, interposition: Interposition, categories: Categories, relation: str
    ) -> None:
        kinds = self._kinds[interposition.interposer.file]
        hosts = map(self._hosts.get, self._kinds[interposition.referrer.file])
        unproven = _select_names(categories, UNEXPLAINED, FAMILY, LISTED)
        if relation != VERSIONS and not kinds.isdisjoint(hosts):
            categories.update(dict.fromkeys(unproven))
        elif "interposer" in kinds or "fallback" in self._kinds[interposition.shadowed.file]:
            categories.update(dict.fromkeys(unproven, DELIBERATE))

    def _apply_name_tables(
        self, interposition: Interposition, categories: Categories, relation: str
    ) -> None:
        is_interface = relation == EMBEDDED or (
            relation == NAMES and len(interposition.shared) >= _MIN_NAMES_IN_AN_INTERFACE
        )
        # The personality routine indicates a whole libstdc++, not a compiler's additions.
        has_own_runtime = relation == EMBEDDED and "__gxx_personality_v0" in interposition.shared
        # The shared libstdc++ replaces all of a later static copy, as if that file had linked it.
        if has_own_runtime and "libstdc++" in self._kinds[interposition.interposer.file]:
            categories.update(dict.fromkeys(_select_names(categories, UNEXPLAINED), COMPATIBLE))
        for name in _select_names(categories, UNEXPLAINED):
            is_standard = name in self._standard
            if (relation == NAMES and is_instantiated(name)) or (
                is_standard and relation != VERSIONS and not has_own_runtime
            ):
                categories[name] = None
            elif is_interface and _has_same_version(*interposition.symbols[name]):
                categories[name] = COMPATIBLE

    def _find_standard_functions(
        self, interposition: Interposition, categories: Categories
    ) -> None:
        """Other implementations of the C library's functions, as opposed to name collisions."""
        for name in _select_names(categories, UNEXPLAINED):
            pair = interposition.symbols[name]
            if (
                name in self._portable
                and pair.actual.is_function
                and not evidence.is_trivial(*pair)
            ):
                categories[name] = STANDARD
        for glibc, other in permutations((interposition.interposer, interposition.shadowed)):
            if "glibc" not in self._kinds[glibc.file]:
                continue
            is_math_library = "math-library" in self._kinds[other.file]
            for name in _select_names(categories, UNEXPLAINED):
                if glibc.label.startswith("libm.") or name in self._math_in_libc:
                    is_standard = is_math_library
                else:
                    pair = interposition.symbols[name]
                    # A name alone does not show that another definition may replace glibc's.
                    is_fallback = (
                        glibc is interposition.interposer
                        and name.startswith(_RESERVED_PREFIXES)
                        and not evidence.is_trivial(*pair)
                    )
                    is_standard = pair.actual.is_function and (
                        is_fallback or evidence.is_recent_addition(glibc.file, name)
                    )
                if is_standard:
                    categories[name] = STANDARD

    def _find_wrappers(self, interposition: Interposition, categories: Categories) -> None:
        names = _select_names(categories, UNEXPLAINED, FAMILY)
        if functions := [name for name in names if interposition.symbols[name].actual.is_function]:
            forwarder = self.forwarders[interposition.interposer.file, interposition.shadowed]
            wrappers = forwarder.find_wrappers(functions, interposition.shared)
            categories.update(dict.fromkeys(wrappers, DELIBERATE))

    def _find_entry_points(self, interposition: Interposition, categories: Categories) -> None:
        """A library that looks a name up with dlsym expects its plugins to define it too."""
        plugin, host = interposition.interposer, interposition.shadowed
        names = [
            name
            for name in _select_names(categories, UNEXPLAINED)
            if interposition.symbols[name].actual.is_function
        ]
        is_plugin = not plugin.file.is_program and host.label in plugin.file.needed
        if is_plugin and 0 < len(names) <= _MAX_ENTRY_POINTS:
            for name in self.forwarders[host.file, plugin].find_quoted(names):
                if not _quotes_own_name(host.file, interposition.symbols[name].expected):
                    categories[name] = OVERRIDE

    def _compare_contents(
        self, interposition: Interposition, categories: Categories, relation: str
    ) -> None:
        if relation == VERSIONS:  # the sonames say that the two differ
            return
        self._find_copied_routines(interposition, categories)
        names = _select_names(categories, UNEXPLAINED)
        names += [
            name
            for name in _select_names(categories, FAMILY)
            if not self.list_unreplaced(interposition, self._family_of[name])
        ]
        if not names:
            return
        from linkaudit.checks.interposition.common_source import CommonSourceDetector
        from linkaudit.checks.interposition.comparison import RELINKED, open_comparison

        files = interposition.interposer.file, interposition.shadowed.file
        with open_comparison(*files) as comparison:
            results = self.comparison_results[files]
            lineage = CommonSourceDetector(
                interposition.shared, comparison, results, is_copy=relation == EMBEDDED
            )
            same_source = lineage.classify_pairs([interposition.symbols[name] for name in names])
            for name, result in same_source.items():
                categories[name] = IDENTICAL if result == RELINKED else SAME_SOURCE
            if interposition.referrer is interposition.shadowed:
                variables = [interposition.symbols[name].actual for name in same_source]
                initialized = lineage.find_initialized_twice(variables)
                categories.update(dict.fromkeys(initialized, INITIALIZED_TWICE))

    def _find_copied_routines(self, interposition: Interposition, categories: Categories) -> None:
        """Routines listed in `copied_sources`. A stub of one is not a copy."""
        copied = [
            name
            for name, (actual, expected) in interposition.symbols.items()
            if categories[name] == UNEXPLAINED
            and name in self._copied
            and actual.size * _MAX_COPIED_SIZE_RATIO > expected.size
        ]
        if (
            copied
            and sum(name in self._copied for name in interposition.shared) >= _MIN_COPIED_ROUTINES
        ):
            categories.update(dict.fromkeys(copied, SAME_SOURCE))


def _select_names(categories: Categories, *selected: str) -> list[str]:
    return [name for name, category in categories.items() if category in selected]


def _find_overrides(interposition: Interposition, categories: Categories) -> None:
    """A program that uses much of a library's namespace does not define a name in it by chance."""
    program, library = interposition.interposer.file, interposition.shadowed
    names = _select_names(categories, UNEXPLAINED)
    if not (names and program.is_program and library.label in program.needed):
        return
    used = [*program.symbols.imports, *(copy.name for copy in program.copies)]
    counts = Counter(map(get_prefix, filter(library.file.symbols.find_definition, used)))
    for name in names:
        if counts[get_prefix(name)] >= _MIN_NAMES_IN_AN_INTERFACE:
            categories[name] = OVERRIDE


def _find_hooks(interposition: Interposition, categories: Categories) -> None:
    """An empty function that a version script exports is a default for the library's users."""
    library = interposition.shadowed
    if library.label in interposition.interposer.file.needed:
        for name in _select_names(categories, UNEXPLAINED):
            expected = interposition.symbols[name].expected
            if expected.version and evidence.is_empty_function(library.file, expected):
                categories[name] = OVERRIDE


def _quotes_own_name(file: ElfFile, function: Symbol) -> bool:
    """Whether `function` refers to its name as a string, as `__func__` and `assert` do."""
    from linkaudit.checks.interposition.comparison import open_definitions

    if file.machine.name != "x86-64":
        return True
    with open_definitions(file) as definitions:
        references = definitions.collect_references(function.value, function.size, max_bytes=1)
    return any(value == os.fsencode(function.name) for _, value in references)


def _has_same_version(actual: Symbol, expected: Symbol) -> bool:
    return bool(
        actual.version and expected.version and actual.version.name == expected.version.name
    )


def _is_excess_unused(interposition: Interposition, pair: DefinitionPair) -> bool:
    """Whether no code reads past the end of the smaller variable.

    Either both are null-terminated arrays, or all the code that uses the larger is replaced too.
    """
    interposer, shadowed = interposition.interposer.file, interposition.shadowed.file
    if shadowed.machine.name != "x86-64":
        return False
    from linkaudit.checks.interposition.comparison import open_comparison

    with open_comparison(interposer, shadowed) as comparison:
        first, second = comparison.interposer, comparison.shadowed
        if second.is_terminated_array(pair.expected) and first.is_terminated_array(pair.actual):
            return True
        users = (
            second.find_users(pair.expected)
            if interposition.referrer is interposition.shadowed
            else set()
        )
    return bool(users) and all(name and interposer.symbols.find_definition(name) for name in users)
