"""A module that the module tool could not load."""

from collections.abc import Iterator

from linkaudit.checks.base import UnitCheck
from linkaudit.inventory.targets import Unit
from linkaudit.results.fact import Fact


class Check(UnitCheck):
    def run(self, unit: Unit) -> Iterator[Fact]:
        if error := unit.get_fact("error"):
            timed_out, statement = unit.get_fact("timed_out"), unit.get_fact("statement")
            script_modules = unit.get_fact("modules")
            yield self.rule.create_fact(
                "hung" if timed_out else "script" if script_modules else "",
                cause=[unit.name if timed_out else error],
                # Without a name, the waiver for several modules would cover the whole tree.
                subjects=() if script_modules else [unit.name],
                name=script_modules or unit.name,
                error=f"{error} ({statement})" if statement else error,
            )
