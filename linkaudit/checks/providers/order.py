"""Two implementations of one interface that work together in only one order."""

from collections.abc import Iterator

from linkaudit.checks._file_matchers import FileMatcher
from linkaudit.checks._providers import ProviderCheck, resolve_imports
from linkaudit.checks._wording import format_load_reason, format_symbol_list
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class _Use(NamedTuple):
    """One file's calls of one interface."""

    user: Object
    leader: Object
    follower_calls: list[str]  # bound to the provider that must be loaded second
    leader_calls: list[str]


class Check(ProviderCheck):
    DATA = ("must_follow", "must_lead", "opens_leader", "interfaces", "stateless")

    def prepare(self) -> None:
        super().prepare()
        self._follower_matchers = FileMatcher(self.data.get_child("must_follow"))
        self._leader_matchers = FileMatcher(self.data.get_child("must_lead"))
        self._opener_matchers = FileMatcher(self.data.get_child("opens_leader"))
        interfaces = self.data.get_child("interfaces")
        self._interfaces = [Globs(interfaces.get_strings(name)) for name in interfaces.value]
        self._stateless = Globs(self.data.get_strings("stateless"))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        providers, environment = self.list_providers(process), process.environment
        if len(providers) < 2:
            return
        leaders = [
            library for library in providers if self._leader_matchers.matches[library, environment]
        ]
        for follower in providers:
            if follower in leaders or not self._follower_matchers.matches[follower, environment]:
                continue
            if leaders:
                yield from self._check_order(process, follower, leaders)
            preceding = providers[: providers.index(follower)]
            if follower in process.global_scope and not any(map(leaders.__contains__, preceding)):
                for opener in providers:
                    if self._opener_matchers.matches[opener, environment]:
                        use = _Use(opener, opener, [], [])
                        yield self._create_fact("opened", process, follower, use, [])

    def _check_order(self, process: Process, follower: Object, leaders: list[Object]) -> list[Fact]:
        """Report only the most severe case: one change of link order fixes all of them."""
        get_index = process.scope.index
        later_leaders = [leader for leader in leaders if get_index(follower) < get_index(leader)]
        users = [
            library
            for library in process.added
            if library is not follower and library not in leaders
        ]
        uses = [
            use
            for user in (users if later_leaders else ())
            for use in self._iter_uses(process, user, follower, later_leaders)
        ]
        if splits := [
            use
            for use in uses
            if self._has_stateful_name(use.follower_calls)
            and self._has_stateful_name(use.leader_calls)
        ]:
            case, uses = "", splits
        elif uses:
            case = "whole" if "whole" in self.rule.cases else ""
        elif later_leaders and "unused" in self.rule.cases:
            case, uses = "unused", [_Use(leader, leader, [], []) for leader in later_leaders]
        else:  # reported only to supersede the interposition rules' findings for the pair
            case = "harmless"
            uses = [
                _Use(leader, leader, [], [])
                for leader in leaders
                if self.list_interpositions(process, leader, follower)
                or self.list_interpositions(process, follower, leader)
            ]
        provider_paths = [library.real_path for library in (follower, *leaders)]
        return [self._create_fact(case, process, follower, use, provider_paths) for use in uses]

    def _iter_uses(
        self, process: Process, user: Object, follower: Object, later_leaders: list[Object]
    ) -> Iterator[_Use]:
        for interface in self._interfaces:
            providers_by_name = {
                symbol.name: provider
                for symbol, provider in resolve_imports(process, user, interface)
            }
            follower_calls = sorted(
                name for name, provider in providers_by_name.items() if provider is follower
            )
            for leader in later_leaders:
                if any(map(leader.file.symbols.find_definition, follower_calls)):
                    leader_calls = sorted(
                        name
                        for name, provider in providers_by_name.items()
                        if provider in later_leaders
                    )
                    yield _Use(user, leader, follower_calls, leader_calls)
                    break

    def _has_stateful_name(self, names: list[str]) -> bool:
        return any(name not in self._stateless for name in names)

    def _create_fact(
        self, case: str, process: Process, follower: Object, use: _Use, provider_paths: list[str]
    ) -> Fact:
        user, leader, follower_calls, leader_calls = use
        details = [
            (format_symbol_list(names), f"{user.label} gets {provider.label}")
            for names, provider in ((follower_calls, follower), (leader_calls, leader))
            if names
        ]
        details += [
            (library.label, format_load_reason(process, library)) for library in (follower, leader)
        ]
        return self.rule.create_fact(
            case,
            cause=[follower.real_path, leader.real_path],
            objects=[user, follower, leader],
            symbols=follower_calls,
            details=details,
            explains=provider_paths,
            user=user.label,
            follower=follower.label,
            leader=leader.label,
            leader_path=leader.path,
        )
