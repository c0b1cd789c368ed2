"""A missing library that the package's recipe expects to be missing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks.base import ProcessCheck
from linkaudit.globs import Globs
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.inventory.spack.store import Store


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._expected_patterns: Memo[tuple[str, str], Globs] = Memo(
            lambda key: self._read_expected_patterns(*key)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if not process.missing or scenario.unit.kind != "package":
            return
        store: Store = (scenario.unit.facts or {})["store"]
        missing_libraries = [
            missing
            for missing in process.missing
            if not (missing.preload or missing.outcome.refused)
        ]
        expected, unexpected_names = [], set()
        for missing in missing_libraries:
            owner = store.find_owner(missing.needed_by.real_path)
            if owner and missing.name in self._expected_patterns[owner.prefix, owner.name]:
                expected.append((missing, owner))
            else:
                unexpected_names.add(missing.name)
        for missing, owner in expected:
            if missing.name not in unexpected_names:
                yield self.rule.create_fact(
                    cause=[missing.name, owner.label],
                    objects=[missing.needed_by],
                    details=[("needed by", missing.needed_by.path)],
                    explains=[missing.name],
                    name=missing.name,
                    package=owner.label,
                )

    def _read_expected_patterns(self, prefix: str, name: str) -> Globs:
        from linkaudit.inventory.spack.recipe import read_unresolved_libraries

        return Globs(read_unresolved_libraries(self.context.root, prefix, name))
