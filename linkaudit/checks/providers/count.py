"""Several copies of something that a process may hold only once."""

from collections.abc import Iterator

from linkaudit.checks._file_matchers import FileMatcher
from linkaudit.checks._load_mode import get_steps
from linkaudit.checks._providers import ProviderCheck, resolve_imports
from linkaudit.checks._wording import format_load_reason
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProviderCheck):
    DATA = ("only_one", "entry_points")

    def prepare(self) -> None:
        super().prepare()
        self._matchers = FileMatcher(self.data.get_child("only_one"))
        self._entry_points = frozenset(self.data.get_strings("entry_points"))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        # A copy that an earlier plugin keeps in its own scope counts too.
        loaded = dict.fromkeys([library for step in get_steps(process) for library in step.added])
        providers = list(filter(self.is_provider.__getitem__, loaded))
        if len(providers) < 2:
            return
        copies = [
            library for library in providers if self._matchers.matches[library, process.environment]
        ]
        if len(copies) < 2 or copies[-1] not in process.added:
            return
        users = self._find_entry_point_callers(process)
        details = []
        for copy in copies:
            used = f", used by {users[copy].label}" if copy in users else ""
            details.append((copy.label, format_load_reason(process, copy) + used))
        paths = sorted(copy.real_path for copy in copies)
        has_unused_copy = len(users.keys() & copies) < 2 and "one-in-use" in self.rule.cases
        yield self.rule.create_fact(
            "one-in-use" if has_unused_copy else "",
            cause=paths,
            objects=reversed(copies),
            details=details,
            explains=paths,
            names=" and ".join(sorted(copy.label for copy in copies)),  # the same in any load order
            first=copies[0].label,
            first_path=copies[0].path,
            others=", ".join(copy.label for copy in copies[1:]),
        )

    def _find_entry_point_callers(self, process: Process) -> dict[Object, Object]:
        """For each file that an entry point binds to, one of its callers."""
        return {
            provider: user
            for step in get_steps(process)
            for user in step.added
            for _, provider in resolve_imports(step, user, self._entry_points)
        }
