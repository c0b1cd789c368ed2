"""Extensions of one interpreter that load different files under one library name.

Each extension's symbols stay local, but the loader keeps one library for each name. Whichever
extension is imported first chooses it for the rest.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks._advice import select_fix
from linkaudit.checks._alternatives import has_same_contents
from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.relocations import CALL
from linkaudit.elf.symbols import hash_name
from linkaudit.globs import Globs
from linkaudit.loader.binding import match_definition
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import lazy
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.scenarios.extensions import Extensions


class Check(ProcessCheck):
    DATA = ("host", "environments", "extensions", "fixes")

    @lazy
    def _extensions(self) -> Extensions:
        from linkaudit.scenarios.extensions import Extensions

        data = self.rule.data
        return Extensions(self.context, data["environments"], Globs(data["extensions"]))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if not (scenario.host and scenario.host.name == self.rule.data["host"]):
            return
        has_kind = self.context.libraries.has_kind
        own_copies = [library for library in process.added[1:] if not has_kind(library, "glibc")]
        copies_by_name = self._extensions.get_libraries(scenario) if own_copies else {}
        for own_copy in own_copies:
            name = process.load_records[own_copy].name
            for other_copy, extension in copies_by_name.get(name, {}).items():
                if extension is not process.head and not has_same_contents(own_copy, other_copy):
                    yield self._create_fact(process, name, own_copy, other_copy, extension)

    def _create_fact(
        self,
        process: Process,
        name: str,
        own_copy: Object,
        other_copy: Object,
        first_extension: Object,
    ) -> Fact:
        missing_symbols = sorted(
            {
                symbol
                for requester in process.get_dependents(own_copy)
                for symbol, version in requester.file.symbols.get_required_symbols()
                if match_definition(own_copy.file, symbol, hash_name(symbol), version, CALL)
                and not match_definition(other_copy.file, symbol, hash_name(symbol), version, CALL)
            }
        )
        details = [
            (first_extension.label, f"loads {other_copy.path}"),
            (process.head.label, f"loads {own_copy.path}"),
        ]
        details += [("undefined", format_symbol_list(missing_symbols))] if missing_symbols else []
        versioned = own_copy.file.defined_versions and other_copy.file.defined_versions
        fact = self.rule.create_fact(
            "" if missing_symbols else "versioned" if versioned else "different",
            cause=[other_copy.real_path, own_copy.real_path]
            if missing_symbols
            else sorted([other_copy.real_path, own_copy.real_path]),
            objects=[process.head, first_extension, own_copy, other_copy],
            symbols=missing_symbols,
            details=details,
            name=name,
            first=first_extension.label,
            second=process.head.label,
            symbol=missing_symbols[0] if missing_symbols else "",
        )
        # The other import order works only if this copy can replace the other.
        is_superset = missing_symbols and (
            other_copy.file.defined_versions <= own_copy.file.defined_versions
            and other_copy.file.symbols.exports <= own_copy.file.symbols.exports
        )
        return select_fix(self.rule, fact, "superset") if is_superset else fact
