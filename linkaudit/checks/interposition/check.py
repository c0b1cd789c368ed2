"""The facts of the three rules that use this check."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from linkaudit.checks._alternatives import get_canonical_path
from linkaudit.checks._debug import create_debug_reader
from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import CannotCheckError, ProcessCheck
from linkaudit.checks.interposition import fixes
from linkaudit.checks.interposition.allocator import find_unreplaced_calls
from linkaudit.checks.interposition.classification import (
    DELIBERATE,
    FAMILY,
    KIND,
    LISTED,
    OVERRIDE,
    SAME_SOURCE,
    SMALLER,
    STANDARD,
    TRAP,
    UNEXPLAINED,
    Classifier,
)
from linkaudit.checks.interposition.displaced import Interposition, InterpositionFinder
from linkaudit.checks.interposition.relation import NAMES, VERSIONS
from linkaudit.checks.interposition.side_by_side import SideBySide
from linkaudit.checks.interposition.split import Split, Splits
from linkaudit.dwarf.reader import LimitProblem
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.symbols import TLS, Symbol
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import PRELOAD
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, INFO
from linkaudit.scenarios.scenario import Scenario

MISMATCH = "mismatch"  # the case for which debug data gives the proof
_DETAILED_COUNT = 3  # symbols
_TYPE_SAMPLE_SIZE = 4  # symbols of one source, whose structures the others share


class _Group(NamedTuple):
    """The symbols of one fact."""

    interposition: Interposition
    case: str
    family: str
    names: list[str]
    is_preloaded: bool
    is_interposer_used: bool


class _Result(NamedTuple):
    facts: list[Fact]
    unchecked_reasons: list[str]


class Check(ProcessCheck):
    DATA = ("relation", "fixes")

    def prepare(self) -> None:
        self._displacements = self.context.get_shared(InterpositionFinder)
        self._classifier = self.context.get_shared(Classifier)
        self._side_by_side = SideBySide()
        self._relation = self.rule.data["relation"]
        self._fixes: dict[str, str] = self.rule.data.get("fixes", {})
        self._results: Memo[tuple[Interposition, bool, bool], _Result] = Memo(
            lambda key: self._check_interposition(*key)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if self._displacements.list_overlaps(process):
            yield from self._check_overlaps(process)
        elif self._relation == VERSIONS:
            yield from self._check_side_by_side(process, [])

    def _check_overlaps(self, process: Process) -> Iterator[Fact]:
        interpositions, verdicts = (
            self._displacements.list_interpositions(process),
            self._classifier.classifications,
        )
        splits = self.context.get_shared(Splits).list_splits(process)
        split_names = {(split.first, split.second): split.first_names for split in splits}
        is_used: Memo[Object, bool] = Memo(lambda interposer: fixes.is_used(process, interposer))
        unchecked_reasons: list[str] = []
        reported_pairs: set[tuple[Object, Object]] = set()
        for interposition in interpositions:
            relation, groups, _ = verdicts[interposition]
            if relation != self._relation or not groups:
                continue
            is_preloaded = process.load_records[interposition.interposer].found_by == PRELOAD
            needs_usage = relation == NAMES and any(key[0] in _FAULT_CASES for key in groups)
            result = self._results[
                interposition, is_preloaded, not needs_usage or is_used[interposition.interposer]
            ]
            reported = split_names.get((interposition.interposer, interposition.shadowed), ())
            for fact in result.facts:
                if not reported or fact.severity == ERROR or set(fact.symbols) - {*reported}:
                    if fact.severity != INFO:
                        reported_pairs.add((interposition.interposer, interposition.shadowed))
                    yield fact
            unchecked_reasons += result.unchecked_reasons
        if "split" in self.rule.cases:
            for split in splits:
                if split.is_proven or (split.first, split.second) not in reported_pairs:
                    yield self._create_split_fact(split)
        if "partial-allocator" in self.rule.cases:
            yield from self._check_allocator(process, interpositions)
        if self._relation == VERSIONS:
            yield from self._check_side_by_side(process, interpositions)
        if unchecked_reasons:
            raise CannotCheckError(min(unchecked_reasons))

    def _check_interposition(
        self, interposition: Interposition, is_preloaded: bool, is_interposer_used: bool
    ) -> _Result:
        result = _Result([], [])
        for (category, family), names in self._classifier.classifications[
            interposition
        ].groups.items():
            case = DELIBERATE if is_preloaded and category == UNEXPLAINED else category
            group = _Group(interposition, case, family, names, is_preloaded, is_interposer_used)
            if category in (LISTED, SAME_SOURCE, STANDARD, OVERRIDE) or case != category:
                self._check_exempt_group(group, result)
            elif self.rule.cases[self._get_case(group)].severity == INFO:
                result.facts.append(self._create_fact(group))
            else:
                self._check_reported_group(group, result)
        return result

    def _check_exempt_group(self, group: _Group, result: _Result) -> None:
        """Its exemption holds unless debug data shows that the types differ."""
        interposition, has_data = (
            group.interposition,
            self.context.get_shared(create_debug_reader).has_data,
        )
        runtimes = tuple(self.context.rulebook.get_table("versioned_runtimes"))
        is_runtime = any(
            side.label.startswith(runtimes)
            for side in (interposition.interposer, interposition.shadowed)
        )
        if (not is_runtime or group.case == STANDARD) and has_data(interposition.interposer):
            from linkaudit.checks.interposition.origins import Origins

            sample = group.names[:: len(group.names) // _TYPE_SAMPLE_SIZE + 1]
            types = self.context.get_shared(Origins).compare_types(interposition, sample)
            if types.mismatches:
                self._check_reported_group(group._replace(names=[*types.mismatches]), result)
                return
            result.unchecked_reasons.extend(_list_budget_overruns(interposition, types.problems))
        if group.case != LISTED:
            result.facts.append(self._create_fact(group))

    def _check_reported_group(self, group: _Group, result: _Result) -> None:
        """Read debug data for the details of an error or warning."""
        from linkaudit.checks.interposition.origins import Origins

        origins, interposition = self.context.get_shared(Origins), group.interposition
        is_unproven = (
            group.case == LISTED or self.rule.cases[self._get_case(group)].severity != ERROR
        )
        types = origins.compare_types(
            interposition, group.names[: None if is_unproven else _DETAILED_COUNT]
        )
        parts = [group]
        if is_unproven and types.mismatches:
            # Accidental name collisions are separate faults. A second copy of a library is one.
            proven = [*types.mismatches] if self._relation == NAMES else group.names
            rest = [name for name in group.names if name not in proven]
            parts = [group._replace(case=MISMATCH, names=proven), group._replace(names=rest)]
        elif is_unproven:
            result.unchecked_reasons.extend(_list_budget_overruns(interposition, types.problems))
        for part in filter(lambda part: part.names, parts):
            sorted_names = sorted(part.names, key=lambda name: name not in types.mismatches)
            is_error = self.rule.cases[self._get_case(part)].severity == ERROR
            origin = origins.describe_definitions(
                interposition, sorted_names[:_DETAILED_COUNT], types, is_error=is_error
            )
            result.facts.append(self._create_fact(part, *origin))

    def _get_case(self, group: _Group) -> str:
        return group.case if group.case in self.rule.cases else ""

    def _create_fact(
        self,
        group: _Group,
        origin: Sequence[tuple[str, str]] = (),
        files: Mapping[Object, str] = {},
    ) -> Fact:
        interposition, case, family, names, *_ = group
        referrer, interposer, shadowed = (
            interposition.referrer,
            interposition.interposer,
            interposition.shadowed,
        )
        # Programs built from one source tree share the fault.
        interposer_key = (
            f"{interposer.origin}:{min(interposition.shared or names)}"
            if interposer.file.is_program
            else get_canonical_path(self.context.files, interposer)
        )
        expected_provider = "its own" if referrer is shadowed else shadowed.label
        family_data = self._classifier.families.get(family, {})
        owner = shadowed if self._is_glibc(interposer) else interposer
        first, second = _order_labels(interposer, shadowed)
        fact = self.rule.create_fact(
            self._get_case(group),
            # The load order depends on the program; the conflict is the same.
            cause=[
                *sorted((interposer_key, get_canonical_path(self.context.files, shadowed))),
                family,
            ],
            subjects=[interposer.real_path, shadowed.real_path],
            objects=[referrer, interposer, shadowed],
            symbols=names,
            details=[
                (
                    format_symbol_list(names),
                    f"{referrer.label} expects {expected_provider}, gets {interposer.label}",
                ),
                *self._list_evidence(interposition, case, family, names),
                *origin,
            ],
            victim=referrer.label,
            first=first,
            second=second,
            whom="that library itself" if referrer is shadowed else referrer.label,
            winner=interposer.label,
            loser=shadowed.label,
            owner="the C library" if self._is_glibc(shadowed) else shadowed.label,
            library=self._classifier.classifications[interposition].library,
            family=family_data.get("title", ""),
            symptom=self._get_symptom(referrer, family_data),
            source=files.get(owner, f"the source of {owner.label}"),
            sources=" or ".join(
                files.get(side, f"the source of {side.label}")
                for side in sorted((interposer, shadowed), key=lambda side: side.label)
                if not self._is_glibc(side)
            ),
        )
        if fact.severity == INFO or not self._fixes or case not in _FAULT_CASES:
            return fact
        return fact._replace(fix_template=self._select_fix(group, self.rule.cases[fact.case].fix))

    def _select_fix(self, group: _Group, default: str) -> str:
        interposition, names = group.interposition, group.names
        is_glibc_interposer = self._is_glibc(interposition.interposer)
        workaround = fixes.select_workaround(
            interposition,
            names,
            is_interposer_used=group.is_interposer_used,
            has_glibc=is_glibc_interposer or self._is_glibc(interposition.shadowed),
            has_family=bool(group.family),
        )
        templates = (
            self._fixes.get(
                fixes.select_source_fix(
                    interposition, names, is_glibc_interposer=is_glibc_interposer
                ),
                default,
            ),
            self._fixes.get("preload" if group.is_preloaded else workaround),
        )
        return "; ".join(filter(None, templates))

    def _is_glibc(self, library: Object) -> bool:
        return self.context.libraries.has_kind(library, "glibc")

    def _get_symptom(self, referrer: Object, family: dict[str, Any]) -> str:
        symptoms = family.get("symptoms", {})
        kinds = self.context.libraries.kinds[referrer.file]
        return next(
            (symptoms[kind] for kind in symptoms if kind in kinds),
            "wrong results, hangs or crashes",
        )

    def _list_evidence(
        self, interposition: Interposition, category: str, family: str, names: list[str]
    ) -> Iterator[tuple[str, str]]:
        interposer, shadowed = interposition.interposer.label, interposition.shadowed.label
        if category == FAMILY and (rest := self._classifier.list_unreplaced(interposition, family)):
            state = self._classifier.families[family]["state"]
            yield (
                format_symbol_list(rest),
                f"still come from {shadowed}, so two implementations share {state}",
            )
        if category in (KIND, SMALLER):
            for name in names[:_DETAILED_COUNT]:
                actual, expected = map(_describe_symbol, interposition.symbols[name])
                yield demangle_name(name), f"{actual} in {interposer}, {expected} in {shadowed}"

    def _create_split_fact(self, split: Split) -> Fact:
        user, first, second, api, first_names, second_names, is_proven = split
        # Programs built from one source tree share the fault.
        first_key = f"{first.origin}:{api}" if first.file.is_program else first.real_path
        return self.rule.create_fact(
            "split" if is_proven else "split-unproven",
            cause=[first_key, second.real_path],
            subjects=[first.real_path, second.real_path],
            objects=[user, first, second],
            symbols=first_names,
            details=[
                (format_symbol_list(first_names), f"come from {first.label}"),
                (
                    format_symbol_list(second_names),
                    f"come from {second.label}, since only it has them",
                ),
            ],
            api=api,
            victim=user.label,
            winner=first.label,
            loser=second.label,
        )

    def _check_allocator(
        self, process: Process, interpositions: list[Interposition]
    ) -> Iterator[Fact]:
        """A complete allocator is deliberate only if it has every function that is called."""
        names = self._classifier.families.get("allocator", {}).get("if_called", ())
        for allocator, replaced in {
            (interposition.interposer, interposition.shadowed): None
            for interposition in interpositions
            if "free" in interposition.symbols
        }:
            forwarder = self._classifier.forwarders[allocator.file, replaced]
            if not self._classifier.is_complete(allocator, "allocator"):
                continue
            for caller, provider, called in find_unreplaced_calls(process, allocator, names):
                if provider is replaced and not forwarder.find_wrappers(["free"], ["free"]):
                    yield self.rule.create_fact(
                        "partial-allocator",
                        cause=[allocator.real_path, provider.real_path],
                        objects=[caller, allocator, provider],
                        symbols=called,
                        details=[
                            (format_symbol_list(called), f"{caller.label} gets {provider.label}"),
                            ("free", f"{caller.label} gets {allocator.label}"),
                        ],
                        victim=caller.label,
                        winner=allocator.label,
                        loser=provider.label,
                    )

    def _check_side_by_side(
        self, process: Process, interpositions: list[Interposition]
    ) -> Iterator[Fact]:
        verdicts = self._classifier.classifications
        for first, second, is_adjacent in self._side_by_side.find_pairs(process):
            is_reported = any(
                interposition.interposer is first
                and interposition.shadowed is second
                and verdicts[interposition].groups
                for interposition in interpositions
            )
            if not (is_reported or self._is_glibc(first) or self._is_glibc(second)):
                labels = _order_labels(first, second)
                yield self.rule.create_fact(
                    "separate" if is_adjacent or "distant" not in self.rule.cases else "distant",
                    cause=sorted((first.real_path, second.real_path)),
                    objects=[second, first],
                    details=[
                        (item.label, _describe_load(process, item)) for item in (first, second)
                    ],
                    winner=first.label,
                    loser=second.label,
                    first=labels[0],
                    second=labels[1],
                )


# The cases whose fix is to separate the two definitions.
_FAULT_CASES = (UNEXPLAINED, FAMILY, KIND, SMALLER, TRAP, MISMATCH)


def _order_labels(interposer: Object, shadowed: Object) -> list[str]:
    """An order that does not depend on the load order, which varies between a finding's targets."""
    labels = [interposer.label, shadowed.label]
    return labels if interposer.file.is_program else sorted(labels)


def _list_budget_overruns(interposition: Interposition, problems: dict[str, str]) -> list[str]:
    return [
        f"the types in {interposition.interposer.label} and {interposition.shadowed.label} "
        f"were not compared: the debug data of {label} exceeds the size or entry limit"
        for label, problem in problems.items()
        if isinstance(problem, LimitProblem)
    ]


def _describe_load(process: Process, library: Object) -> str:
    parent = process.load_records[library].parent
    return f"{library.path}, loaded by {parent.label}" if parent else library.path


def _describe_symbol(symbol: Symbol) -> str:
    if symbol.is_function:
        return "a function"
    return f"a {'thread-local ' if symbol.type == TLS else ''}variable of {symbol.size} bytes"
