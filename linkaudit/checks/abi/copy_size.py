"""A variable that a program copies out of a library, whose size there has since changed."""

from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.relocations import COPY
from linkaudit.loader.binding import resolve_reference
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        program = process.head
        for copy in program.file.copies:
            original = resolve_reference(process, program, copy, COPY)
            if original and (size := original.symbol.size) != copy.size:
                sizes = f"{copy.size} bytes in {program.label}, {size} in {original.object.path}"
                yield self.rule.create_fact(
                    "" if size > copy.size else "shrunk",
                    cause=[original.object.real_path],
                    objects=[program, original.object],
                    symbols=[copy.name],
                    details=[(demangle_name(copy.name), sizes)],
                    program=program.label,
                    library=original.object.label,
                    symbol=copy.name,
                )
