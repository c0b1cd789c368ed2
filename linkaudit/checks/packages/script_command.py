"""A command of a script that fails before it starts any program."""

from collections.abc import Iterator

from linkaudit.checks.base import UnitCheck
from linkaudit.inventory.targets import Unit
from linkaudit.results.fact import Fact


class Check(UnitCheck):
    def run(self, unit: Unit) -> Iterator[Fact]:
        if fields := unit.get_fact("command_failure"):
            case = unit.get_fact("case")
            yield self.rule.create_fact(
                case, cause=[case or "activate", *fields.values()], subjects=(), **fields
            )
