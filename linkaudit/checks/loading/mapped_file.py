"""A file that a running process has mapped, and that was deleted or changed since."""

from collections.abc import Iterator

from linkaudit.checks.base import HAS_UNIT_FACTS, ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    conditions = (HAS_UNIT_FACTS,)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        live = (scenario.unit.facts or {}).get("process")
        if live is None or process.base:
            return
        # A library that dlopen loaded may have been written after the process started.
        initial_paths = {library.real_path for library in process.added}
        for path, state, _, _ in live.mappings:
            is_uncertain = state == "modified" and path not in initial_paths
            if state and not is_uncertain and not path.startswith("/memfd:"):
                yield self.rule.create_fact(
                    "" if state == "deleted" else state,
                    cause=[path],
                    objects=[path],
                    path=path,
                    pid=live.pid,
                )
