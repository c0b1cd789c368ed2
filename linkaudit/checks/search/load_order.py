"""A library that an object gets only because something else loaded it first."""

from collections.abc import Iterator

from linkaudit.checks._advice import get_rpath_flag
from linkaudit.checks.base import ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._facts: dict[tuple[object, ...], list[Fact]] = {}
        self._clean_layouts: set[object] = set()

    def run(self, process: Process, scenario: Scenario) -> list[Fact]:
        if process.layout in self._clean_layouts:
            return []
        facts = self._check_requesters(process)
        if not facts:
            self._clean_layouts.add(process.layout)
        return facts

    def _check_requesters(self, process: Process) -> list[Fact]:
        all_facts: list[Fact] = []
        get_loaded, search = process.names.get, process.search
        for requester in process.added:
            key = (
                requester,
                search,
                process.load_records[requester].inherited,
                *map(get_loaded, requester.file.needed),
            )
            facts = self._facts.get(key)
            if facts is None:
                facts = self._facts[key] = list(self._check_dependencies(process, requester))
            all_facts += facts
        return all_facts

    def _check_dependencies(self, process: Process, requester: Object) -> Iterator[Fact]:
        route = process.get_route(requester)
        for name in requester.file.needed:
            library = process.names.get(name)
            if (
                library is None
                or library is process.search.system.loader
                or library is process.main
                or "/" in name
            ):
                continue
            search_result = route[name].object
            if search_result is None or search_result.file is not library.file:
                yield self.rule.create_fact(
                    "other-copy" if search_result else "",
                    cause=[library.real_path, search_result.real_path if search_result else ""],
                    objects=filter(None, [requester, library, search_result]),
                    details=[
                        ("loaded", library.path),
                        *([("would find", search_result.path)] if search_result else []),
                    ],
                    name=name,
                    needed_by=requester.label,
                    flag=get_rpath_flag(process, requester),
                    directory=library.origin,
                )
