"""For a site's own policy: a file in the process that matches `data.files`."""

from collections.abc import Iterator

from linkaudit.checks._file_matchers import FileMatcher
from linkaudit.checks._wording import format_load_reason
from linkaudit.checks.base import ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    DATA = ("files",)

    def prepare(self) -> None:
        self.rule.node.get_child("data").get_value("files", dict)
        self._matcher = FileMatcher(self.rule.node.get_child("data").get_child("files"))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for library in process.added:
            if self._matcher.matches[library, process.environment]:
                yield self.rule.create_fact(
                    cause=[library.real_path],
                    objects=[library],
                    details=[("loaded", format_load_reason(process, library))],
                    name=library.label,
                    path=library.path,
                )
