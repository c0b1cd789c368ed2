"""The process of a program, in the environment that its wrapper script gives it."""

from contextlib import suppress

from linkaudit.errors import LinkauditError
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.report import LINE
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences, get_names
from linkaudit.scenarios.wrappers import Wrapper, Wrappers


class Programs:
    """Use through `context.shared(Programs)`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loader, self._wrappers = context.loader, Wrappers(context.root)
        self._find_gaps = context.get_shared(UnresolvedReferences).find_gaps
        self._started: Memo[tuple[Object, Environment], Process | None] = Memo(
            lambda key: self._try_start(*key)
        )

    def build_scenario(self, program: Object, unit: Unit) -> Scenario:
        if not program.file.interpreter:  # a static program loads nothing
            return Scenario(program, unit, ())
        environment = unit.environment
        scenario = Scenario(program, unit, (self._loader.start(program, environment),))
        if unit.kind == LINE:  # the script's line has given it its environment
            return scenario
        wrappers = self._wrappers.find_by_name(program, environment)
        if not wrappers and self._find_gaps(scenario):
            wrappers = self._wrappers.find_by_text(program, environment)
            if not wrappers and "-packages/" in program.real_path:
                from linkaudit.scenarios.python_launchers import PythonLaunchers

                return self._context.get_shared(PythonLaunchers).mark_supplied_libraries(scenario)
        # A script that starts it in several ways chooses the one that suits the machine.
        candidates = [self._apply_wrapper(scenario, wrapper) for wrapper in wrappers]
        return min(candidates, key=self._rank, default=scenario)

    def start_shared(self, head: Object, environment: Environment) -> Process | None:
        """The process of a host, which many plugins share. None if it cannot be modelled."""
        return self._started[head, environment]

    def _try_start(self, head: Object, environment: Environment) -> Process | None:
        with suppress(LinkauditError):
            if head.file.is_program and head.file.interpreter:
                return self.build_scenario(head, Unit((), environment)).processes[0]
            return self._loader.start(head, environment)
        return None

    def _apply_wrapper(self, scenario: Scenario, wrapper: Wrapper) -> Scenario:
        process = self._loader.start(scenario.target, wrapper.environment)
        scenario = scenario._replace(processes=(process,), wrapper=wrapper.script)
        if wrapper.is_resolved:
            return scenario
        # Another search path could replace any library, so nothing unresolved is certain.
        libraries, needs = self._find_gaps(scenario)
        versioned = {version.library for _, version in needs if version and version.library}
        reason = f"{wrapper.script} starts it with a library path that is computed at run time"
        return scenario.ignore_names(get_names(needs) | libraries | versioned, reason)

    def _rank(self, scenario: Scenario) -> tuple[bool, bool]:
        return bool(self._find_gaps(scenario)), bool(scenario.guess_reason)
