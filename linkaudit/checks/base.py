"""What a check is. Each check's module defines one subclass, named `Check`.

An instance serves one rule for many targets. It may cache a result, under a key that holds every
input of that result.
"""

from collections.abc import Iterable

from linkaudit.errors import LinkauditError
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import Search
from linkaudit.results.fact import Fact
from linkaudit.rulebook.rule import Rule
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

# Properties of a load step or of a start error, for `BaseCheck.conditions`.
HAS_LIBRARY_PATH = "library-path"
HAS_MISSING_LIBRARY = "missing-library"
HAS_SUPPLIERS = "suppliers"
HAS_UNIT_FACTS = "unit-facts"
IS_PYTHON = "python"  # a traced Python program, or a walked module or RECORD file
IS_INTERPRETER_ERROR = "interpreter-error"


class CannotCheckError(LinkauditError):
    """Raised by a check that lacks an input. The rule is reported as skipped, with this reason."""


class NoSiteError(CannotCheckError):
    """The machine has no scheduler or slurm.conf for the rule to compare with.

    The rule is reported as skipped, but that says nothing about the target, which may be ok.
    """


class BaseCheck:
    DATA: tuple[str, ...] = ()  # the keys that it accepts under a rule's `data`
    # If set, the check can report nothing unless one of these holds, or `is_relevant` does.
    conditions: tuple[str, ...] | None = None

    def __init__(self, rule: Rule, context: Context) -> None:
        self.rule, self.context = rule, context
        self.prepare()

    def prepare(self) -> None:
        """Set up whatever the check keeps between targets."""


class ObjectCheck(BaseCheck):
    """Checks one file, with no process. Its result is cached for the targets that load the file."""

    def run(self, loaded_object: Object) -> Iterable[Fact]:
        raise NotImplementedError


class ProcessCheck(BaseCheck):
    """Checks what one load step of a scenario (`process.added`) loaded into its process."""

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        """Whether to run for a step that loads `loaded_object`, whatever `conditions` says."""
        return False

    def run(self, process: Process, scenario: Scenario) -> Iterable[Fact]:
        raise NotImplementedError


class StartCheck(BaseCheck):
    """Checks a target that yields no process. `error` is the reason."""

    def run(self, target: Target, error: LinkauditError) -> Iterable[Fact]:
        raise NotImplementedError


class UnitCheck(BaseCheck):
    """Checks a module or package as a whole."""

    def run(self, unit: Unit) -> Iterable[Fact]:
        raise NotImplementedError
