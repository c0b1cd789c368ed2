"""Builds of one interface that share its names but not its types, such as 32- and 64-bit BLAS.

A caller's variant is not recorded, so it is inferred from the library that it was linked with.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

from linkaudit.checks._file_matchers import FileMatcher
from linkaudit.checks._providers import ProviderCheck, resolve_imports
from linkaudit.checks._wording import format_load_reason, format_symbol_list
from linkaudit.globs import Globs
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProviderCheck):
    DATA = ("variants", "entry_points", "same_in_all")

    def prepare(self) -> None:
        super().prepare()
        variants = self.data.get_child("variants")
        self._variants = {name: FileMatcher(variants.get_child(name)) for name in variants.value}
        self._entry_points = frozenset(self.data.get_strings("entry_points"))
        self._same_in_all = Globs(self.data.get_strings("same_in_all"))
        self._variant_by_name: Memo[str, str] = Memo(
            lambda name: next(
                (v for v, matchers in self._variants.items() if matchers.matches_name(name)), ""
            )
        )

    def _detect_variant(
        self, library: Object, environment: Environment, *, read: bool = True
    ) -> str:
        """The name of the first variant that matches `library`, or an empty string."""
        for name, matchers in self._variants.items():
            if (matchers.matches if read else matchers.matches_metadata)[library, environment]:
                return name
        return ""

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        providers = self.list_providers(process)
        for name, provider in process.names.items():
            if provider in providers:
                yield from self._check_substitution(process, name, provider)
        for first, second in combinations(providers, 2):
            yield from self._check_pair(process, first, second)
        for user in providers if len(providers) > 1 else ():
            yield from self._check_layering(process, user)

    def _check_substitution(self, process: Process, name: str, actual: Object) -> Iterator[Fact]:
        """The file loaded for `name` is not the variant that its users were linked with."""
        for user in process.added:
            if name not in user.file.needed:
                continue
            candidate_paths = (
                join_path(directory, name) for directory in process.search.get_own_directories(user)
            )
            own = next(filter(None, map(self.context.files.get, candidate_paths)), None)
            if own and own.file is not actual.file:
                intended: Object | str = own
                expected_variant = self._detect_variant(own, process.environment)
            else:
                intended, expected_variant = (
                    name,
                    self._variant_by_name[name] if name != actual.label else "",
                )
                if own and expected_variant == self._detect_variant(
                    actual, process.environment, read=False
                ):
                    continue  # the same file that it was linked with, and no sign of a change
            if expected_variant and self._detect_variant(actual, process.environment) not in (
                "",
                expected_variant,
            ):
                yield self._create_fact(
                    "substituted", process, user, actual, intended, expected_variant
                )

    def _check_pair(self, process: Process, first: Object, second: Object) -> Iterator[Fact]:
        interpositions = self.list_interpositions(process, first, second)
        same_names = any(
            first.file.symbols.find_definition(name) and second.file.symbols.find_definition(name)
            for name in self._entry_points
        )
        if not (interpositions or same_names) or not (
            expected_variant := self._find_variant_mismatch(process, first, second)
        ):
            return
        displaced = [
            (interposition.referrer, names)
            for interposition in interpositions
            if (
                names := sorted(
                    name for name in interposition.symbols if name not in self._same_in_all
                )
            )
        ]
        for referrer, names in displaced:
            case = "" if same_names else "helpers"
            yield self._create_fact(case, process, referrer, first, second, expected_variant, names)
        if same_names and not displaced and second in process.added:
            yield self._create_fact("together", process, second, first, second, expected_variant)

    def _check_layering(self, process: Process, user: Object) -> Iterator[Fact]:
        """One provider calls another that it did not link, as ScaLAPACK calls BLAS."""
        if user in process.added and not self._entry_points.isdisjoint(user.file.symbols.imports):
            symbol, actual = next(resolve_imports(process, user, self._entry_points), (None, user))
            explained = any(
                self.list_interpositions(process, actual, own)
                for own in process.get_dependencies(user)
            )
            if (
                symbol
                and not explained
                and (expected_variant := self._find_variant_mismatch(process, actual, user))
            ):
                yield self._create_fact(
                    "layered", process, user, actual, user, expected_variant, [symbol.name]
                )

    def _find_variant_mismatch(self, process: Process, actual: Object, intended: Object) -> str:
        """The variant of `intended`, if `actual` is known to be of another."""
        expected_variant = self._detect_variant(intended, process.environment)
        return (
            expected_variant
            if self._detect_variant(actual, process.environment) not in ("", expected_variant)
            else ""
        )

    def _create_fact(
        self,
        case: str,
        process: Process,
        user: Object,
        actual: Object,
        intended: Object | str,
        expected_variant: str,
        names: Iterable[str] = (),
    ) -> Fact:
        variant = self._detect_variant(actual, process.environment)
        if isinstance(intended, str):
            label, origin, pair = intended, intended, [actual.real_path]
        else:
            origin = (
                format_load_reason(process, intended)
                if intended in process.load_records
                else intended.path
            )
            label, pair = intended.label, [actual.real_path, intended.real_path]
        details = [(variant, format_load_reason(process, actual)), (expected_variant, origin)]
        if names:
            details.append((format_symbol_list(names), f"{user.label} gets the {variant} code"))
        return self.rule.create_fact(
            case,
            cause=pair,
            objects=[user, *pair],
            symbols=names,
            details=details,
            explains=pair,
            user=user.label,
            winner=actual.label,
            loser=label,
            got=variant,
            wanted=expected_variant,
        )
