"""Recording what each target loads, from the processes that its audit has built."""

from itertools import chain

from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import INTERPRETER, TARGET
from linkaudit.memo import Memo
from linkaudit.results.graph import Load, Loads
from linkaudit.scenarios.scenario import Scenario


class GraphRecorder:
    """Equal loads are one object, so pickle and the report store each once."""

    def __init__(self) -> None:
        self._loads: Memo[tuple[str, Object, str, Object | None], Load] = Memo(_create_load)
        self._by_layout: dict[object, Loads] = {}

    def list_loads(self, scenario: Scenario) -> Loads:
        """For a plugin, its own dependencies in the host's process, and not the host's."""
        file, steps = scenario.target.file, scenario.processes
        if not steps:
            return ()
        if steps[0].head.file is file and steps[0].main is steps[0].head:
            return tuple(chain.from_iterable(map(self._get_added, steps)))
        process = steps[-1]
        target = next((loaded for loaded in process.load_records if loaded.file is file), None)
        return self._list_closure(process, target) if target else ()

    def _get_added(self, step: Process) -> Loads:
        if step.layout not in self._by_layout:
            self._by_layout[step.layout] = tuple(self._list_added(step))
        return self._by_layout[step.layout]

    def _list_added(self, step: Process) -> list[Load]:
        loads, records, target = [], step.load_records, step.main
        for library in step.added:
            name, found_by, parent, _ = records[library]
            if found_by == INTERPRETER:  # recorded as the program's, whichever object needs it
                parent = next((o for o in step.added if name in o.file.needed), target)
            if found_by != TARGET:
                loads.append(
                    self._loads[name, library, found_by, None if parent is target else parent]
                )
        return loads + [_create_missing_load(m.name, m.needed_by, target) for m in step.missing]

    def _list_closure(self, process: Process, target: Object) -> Loads:
        loads, order, visited = [], [target], {target}
        for requester in order:
            parent = None if requester is target else requester
            for library in process.get_dependencies(requester):
                if library not in visited:
                    visited.add(library)
                    order.append(library)
                    record = process.load_records[library]
                    loads.append(self._loads[record.name, library, record.found_by, parent])
        missing = [
            _create_missing_load(entry.name, entry.needed_by, target)
            for step in process.steps
            for entry in step.missing
            if entry.needed_by in visited
        ]
        return (*loads, *missing)


def _create_load(key: tuple[str, Object, str, Object | None]) -> Load:
    name, library, found_by, parent = key
    return Load(name, library.path, library.real_path, found_by, parent.real_path if parent else "")


def _create_missing_load(name: str, requester: Object, target: Object) -> Load:
    return Load(name, "", "", "", "" if requester is target else requester.real_path)
