"""A target in the processes that load it."""

from typing import TYPE_CHECKING

from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.records import NamedTuple

if TYPE_CHECKING:
    from linkaudit.python_imports.program import ImportFailure
    from linkaudit.python_imports.startup import Startup
    from linkaudit.scenarios.host_table import PluginHost


class PythonRun(NamedTuple):
    """What the trace of a Python program found, apart from its loads."""

    startup: "Startup"
    import_path: tuple[str, ...]  # sys.path
    failures: "tuple[ImportFailure, ...]"


class Supplier(NamedTuple):
    """A file that provides what a library lacks when it is loaded alone."""

    object: Object
    symbols: tuple[str, ...] = ()  # none if the library only has no search path to this file
    is_unused: bool = False  # no installed file loads it


class Scenario(NamedTuple):
    """It is the same whether the target was named or found by a walk."""

    target: Object
    unit: Unit
    processes: tuple[Process, ...]  # the load steps to check, in order
    host: "PluginHost | None" = None  # its entry in the `hosts` table
    wrapper: str = ""  # the script that gives a program its environment
    is_provisional: bool = False  # a library that is complete in the first process tried
    is_public: bool = False  # a library that people link with -l
    suppliers: tuple[Supplier, ...] = ()
    # Unresolved symbols and libraries that are no finding: a supplier outside `processes` provides
    # them, or the process is a guess.
    ignored_names: frozenset[str] = frozenset()
    guess_reason: str = ""  # if set, the target is not checked
    optional_reason: str = ""  # if set, its host continues without it
    # The missing libraries or symbols of products that are absent, and that nothing requires.
    absent_products: frozenset[str] = frozenset()
    python: PythonRun | None = None
    # If its load steps differ in what is optional or ignored: a scenario for each of `processes`.
    steps: "tuple[Scenario, ...]" = ()

    def get_step(self, process: Process) -> Scenario:
        return self.steps[self.processes.index(process)] if self.steps else self

    def replace_process(self, process: Process) -> Scenario:
        return self._replace(processes=(process,))

    def ignore_names(self, names: frozenset[str] | set[str], guess_reason: str = "") -> Scenario:
        """With `guess_reason`, nothing is known to provide `names`."""
        if not names:
            return self
        return self._replace(
            ignored_names=self.ignored_names.union(names),
            guess_reason=self.guess_reason or guess_reason,
        )
