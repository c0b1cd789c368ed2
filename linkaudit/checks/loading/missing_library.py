"""A needed library that the search does not find."""

import os
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby

from linkaudit.checks._advice import get_rpath_flag, select_fix
from linkaudit.checks.base import HAS_MISSING_LIBRARY, ProcessCheck
from linkaudit.globs import Globs
from linkaudit.inventory.builds import get_builder
from linkaudit.loader.process import MissingLibrary, Process
from linkaudit.loader.root import is_within
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    DATA = ("drivers", "optional", "fixes")
    conditions = (HAS_MISSING_LIBRARY,)

    def prepare(self) -> None:
        self._drivers = Globs(self.rule.data.get("drivers", ()))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        wrapper_rows = [("started by", scenario.wrapper)] if scenario.wrapper else []
        for missing in process.missing:
            if not (missing.outcome.refused or missing.name in scenario.ignored_names):
                case, advisor = self._select_case(scenario, missing), None
                if self.context.root.host and case in ("", "driver"):
                    from linkaudit.checks._container_fixes import BindAdvisor

                    advisor = BindAdvisor(self.context, process, missing)
                    if advisor.is_on_host and not scenario.optional_reason:
                        case = ""  # the node has the driver, but the container does not
                fact = self.rule.create_fact(
                    case,
                    cause=[missing.name],
                    objects=[missing.needed_by],
                    details=[*self._list_details(missing), *wrapper_rows],
                    name=missing.name,
                    needed_by=missing.needed_by.label,
                    flag=get_rpath_flag(process, missing.needed_by),
                    file=self.context.root.get_host_path(missing.needed_by.real_path),
                )
                if advisor and (advisor.is_on_host or not case):
                    fact = advisor.add_fix(self.rule, fact, is_driver=missing.name in self._drivers)
                elif not fact.case and "/" in missing.name:  # no search path applies
                    fact = select_fix(self.rule, fact, "by-path")
                elif not fact.case and process.search.secure:
                    fact = select_fix(self.rule, fact, "secure")
                elif not fact.case and get_builder(scenario.unit, self.context.settings):
                    fact = select_fix(self.rule, fact, "recipe")
                yield fact

    def _select_case(self, scenario: Scenario, missing: MissingLibrary) -> str:
        if missing.preload:
            return "preload"
        if missing.name in self._drivers:
            return "driver"
        is_absent = scenario.optional_reason and missing.name in scenario.absent_products
        return "component" if is_absent else ""

    def _list_details(self, missing: MissingLibrary) -> Iterator[tuple[str, str]]:
        if not missing.preload:
            yield "needed by", missing.needed_by.path
        for path, cause in missing.outcome.ignored_files:
            yield "ignored", f"{path}: {cause}"
        if "/" in missing.name:
            return
        for reason, steps in groupby(missing.route.locations, key=lambda step: step[1]):
            yield f"tried ({reason})", ", ".join(self._format_directory(path) for path, _ in steps)
        stem = missing.name.partition(".so")[0] + ".so."
        for directory, _ in missing.route.locations:
            names = self.context.root.list_names(directory)
            if others := names[bisect_left(names, stem) : bisect_left(names, stem[:-1] + "/")]:
                if missing.name not in others:
                    yield "other version", f"{directory}/{others[0]}"
                break

    def _format_directory(self, path: str) -> str:
        if self.context.root.resolve_directory(path):
            return path
        is_deleted = any(
            is_within(path, directory) for directory in self.context.root.deleted_paths
        )
        return f"{path} ({self._describe_deleted(path) if is_deleted else 'absent'})"

    def _describe_deleted(self, path: str) -> str:
        destdir = self.context.settings.destdir
        if destdir and is_within(path, os.path.realpath(destdir)):
            return "staging directory, deleted after the installation"
        return "build directory, deleted after the build"
