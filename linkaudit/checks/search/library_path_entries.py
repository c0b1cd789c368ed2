"""LD_LIBRARY_PATH entries that let the working directory, or another user, choose libraries."""

import stat
from collections.abc import Iterator

from linkaudit.checks._advice import select_fix
from linkaudit.checks.base import HAS_LIBRARY_PATH, ProcessCheck
from linkaudit.checks.search._directories import Directories
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    DATA = ("fixes",)
    conditions = (HAS_LIBRARY_PATH,)

    def prepare(self) -> None:
        self._facts: Memo[str, list[Fact]] = Memo(lambda text: list(self._check_entries(text)))

    def run(self, process: Process, scenario: Scenario) -> list[Fact]:
        return (
            self._facts[process.environment.get("LD_LIBRARY_PATH")]
            if process.search.library_path
            else []
        )

    def _check_entries(self, text: str) -> Iterator[Fact]:
        for entry in text.replace(";", ":").split(":"):
            if not entry.startswith(("/", "$")):
                yield self.rule.create_fact(
                    "relative", cause=[entry], entry=f"'{entry}'" if entry else "an empty entry"
                )
            elif entry[0] == "/" and (
                cause_path := self.context.get_shared(Directories).world_writable[entry]
            ):
                root = self.context.root
                fact = self.rule.create_fact(
                    cause=[cause_path],
                    entry=entry,
                    directory=cause_path,
                    file=root.get_host_path(cause_path),
                )
                status = root.get_status(cause_path)
                is_sticky = status and status.st_mode & stat.S_ISVTX
                yield select_fix(self.rule, fact, "sticky") if is_sticky else fact
