"""A symbol version that the loaded library does not define."""

import re
from collections.abc import Iterator

from linkaudit.checks._advice import advise_precedence, select_fix
from linkaudit.checks._alternatives import find_other_copies
from linkaudit.checks._glibc import select_glibc_fix
from linkaudit.checks._load_mode import is_unversioned_library_accepted
from linkaudit.checks._wording import format_load_reason
from linkaudit.checks.base import ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import format_truncated_list


class Check(ProcessCheck):
    DATA = ("fixes",)

    def prepare(self) -> None:
        self._clean_layouts: set[object] = set()

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        names, is_clean = process.names, True
        is_known = process.layout in self._clean_layouts
        for requester in process.added[:1] if is_known else process.added:
            for name, expected in requester.file.needed_versions.items():
                provider = names.get(name)
                if provider and expected <= provider.file.defined_versions:
                    is_clean = is_clean and provider is not process.main
                    continue
                is_clean = False
                if provider:
                    if name not in scenario.ignored_names:
                        yield self._create_fact(scenario, process, requester, name, provider)
                elif not process.incomplete and process.main.file.is_program:
                    yield self.rule.create_fact(
                        "not-loaded",
                        cause=[requester.real_path],
                        objects=[requester],
                        library=name,
                        needed_by=requester.label,
                    )
        if is_clean:
            self._clean_layouts.add(process.layout)

    def _create_fact(
        self, scenario: Scenario, process: Process, requester: Object, name: str, provider: Object
    ) -> Fact:
        expected, defined = requester.file.needed_versions[name], provider.file.defined_versions
        missing_versions = expected - defined
        sorted_missing = sorted(missing_versions, key=_get_natural_sort_key)
        details = [
            (requester.label, f"needs {format_truncated_list(sorted_missing)}"),
            ("loaded", format_load_reason(process, provider)),
        ]
        family = sorted_missing[-1].rstrip("0123456789._")
        if family_versions := [
            version for version in defined if version.rstrip("0123456789._") == family
        ]:
            details.append(("newest defined", max(family_versions, key=_get_natural_sort_key)))
        # The copy that replaces `provider` serves every file in the process.
        required = {
            v for user in process.load_records for v in user.file.needed_versions.get(name, ())
        }
        copies = find_other_copies(process, requester, name)
        replacement = next(
            (copy for copy in copies if required <= copy.file.defined_versions), None
        )
        if replacement:
            details.append(("defined in", replacement.path))
        if defined:
            case = "shadowed" if replacement else ""
        else:
            case = (
                "unversioned"
                if is_unversioned_library_accepted(process, provider)
                else "no-version-table"
            )
        symbols = requester.file.symbols
        needs = [*map(symbols.__getitem__, symbols.undefined), *requester.file.copies]
        fact = self.rule.create_fact(
            case,
            cause=[provider.real_path],
            objects=[requester, provider],
            symbols=[
                need.name
                for need in needs
                if need.version and need.version.name in missing_versions
            ],
            details=details,
            library=provider.path,
            version=sorted_missing[-1],
            needed_by=requester.label,
            better=replacement.origin if replacement else "",
        )
        if glibc_fact := select_glibc_fix(self.rule, fact, process, requester, provider):
            return glibc_fact
        precedence = advise_precedence(process, provider, replacement)
        fix_name = "shadowed" if replacement else "absent"
        # A fix that is named after a host applies to the libraries that the host has loaded.
        is_from_host = process.base and provider in process.base.load_records
        if is_from_host and scenario.host and scenario.host.name in self.rule.data.get("fixes", {}):
            fix_name = scenario.host.name
        return select_fix(self.rule, fact, fix_name, precedence)


def _get_natural_sort_key(version: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)], version
