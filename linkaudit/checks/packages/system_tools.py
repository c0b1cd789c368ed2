"""System tools that load without a module and fail with it, by the ordinary loading checks."""

from collections.abc import Iterator

from linkaudit.checks.base import UnitCheck
from linkaudit.checks.loading import (
    missing_library,
    missing_symbol,
    missing_version,
    unloadable_library,
)
from linkaudit.inventory.targets import Unit
from linkaudit.loader.process import Process
from linkaudit.loader.search import LIBRARY_PATH, PRELOAD
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.system_tools import SystemTools, Tool
from linkaudit.text import format_truncated_list

_LOADING_CHECKS = {
    "missing-library": missing_library.Check,
    "unloadable-library": unloadable_library.Check,
    "missing-version": missing_version.Check,
    "missing-symbol": missing_symbol.Check,
}
_NONFATAL_CASES = ("preload", "cut-short")  # the loader continues, and the tool works
_WARNING_CASE = "unversioned"  # the tool works, but the loader prints a warning


class _ToolFailure(NamedTuple):
    tool: Tool
    fact: Fact
    library_path: str  # the module's library that causes it
    case: str


class Check(UnitCheck):
    DATA = ("tools",)

    def prepare(self) -> None:
        self._tools = SystemTools(self.context, self.rule.data["tools"])
        rules = self.context.rulebook.rules
        self._checks = [check(rules[name], self.context) for name, check in _LOADING_CHECKS.items()]
        self._baselines: dict[Process, set[object]] = {}

    def run(self, unit: Unit) -> Iterator[Fact]:
        if unit.kind != "module" or not unit.facts:
            return
        groups: dict[tuple[str, str], list[_ToolFailure]] = {}
        for tool, scenario in self._tools.find_affected(unit):
            for failure in self._find_failures(tool, scenario):
                directory = failure.library_path.rpartition("/")[0]
                groups.setdefault((directory, failure.case), []).append(failure)
        for (directory, case), failures in groups.items():
            if not (case == "noise" and (directory, "") in groups):
                yield self._create_fact(directory, case, failures)

    def _run_checks(self, scenario: Scenario) -> list[Fact]:
        process = scenario.processes[0]
        facts = [fact for check in self._checks for fact in check.run(process, scenario)]
        return [fact for fact in facts if fact.case not in _NONFATAL_CASES]

    def _find_failures(self, tool: Tool, scenario: Scenario) -> Iterator[_ToolFailure]:
        baseline_process, process = tool.without_module.processes[0], scenario.processes[0]
        if baseline_process not in self._baselines:
            self._baselines[baseline_process] = set(
                map(_get_fact_key, self._run_checks(tool.without_module))
            )
        replacements = {
            library.real_path: library
            for library, load_record in process.load_records.items()
            if load_record.found_by in (LIBRARY_PATH, PRELOAD)
            and library.file not in baseline_process.files
        }
        for fact in self._run_checks(scenario):
            if _get_fact_key(fact) in self._baselines[baseline_process]:
                continue
            if fact.rule == "unloadable-library":
                yield _ToolFailure(tool, fact, fact.objects[-1], "")
                continue
            candidates = (*_list_candidate_paths(fact, process), *replacements)
            if replacement := next(filter(None, map(replacements.get, candidates)), None):
                is_preload = process.load_records[replacement].found_by == PRELOAD
                case = "noise" if fact.case == _WARNING_CASE else "preload" if is_preload else ""
                yield _ToolFailure(tool, fact, replacement.path, case)

    def _create_fact(self, directory: str, case: str, failures: list[_ToolFailure]) -> Fact:
        root, first_failures = self.context.root, dict[str, _ToolFailure]()
        for failure in failures:
            first_failures.setdefault(failure.tool.label, failure)
        return self.rule.create_fact(
            case,
            cause=[root.resolve_directory(directory) or directory],
            objects=[
                *(
                    root.get_real_path(failure.library_path) or failure.library_path
                    for failure in failures
                ),
                *(failure.tool.without_module.target for failure in failures),
            ],
            symbols=[
                name
                for failure in failures
                if failure.fact.rule == "missing-symbol"
                for name in failure.fact.symbols
            ],
            details=[
                (label, f"gets {first.library_path}: {self._get_symptom(first.fact)}")
                for label, first in first_failures.items()
            ],
            directory=directory,
            tools=format_truncated_list(first_failures),
            symptom=self._get_symptom(failures[0].fact),
        )

    def _get_symptom(self, fact: Fact) -> str:
        return self.context.rulebook.rules[fact.rule].create_finding(fact).run_time


def _get_fact_key(fact: Fact) -> object:
    return fact.rule, fact.cause, fact.symbols


def _list_candidate_paths(fact: Fact, process: Process) -> list[str]:
    """Real paths by priority: the provider, the failing object, then related objects."""
    source = next(loaded for loaded in process.load_records if loaded.real_path == fact.objects[0])
    is_library_missing = fact.rule == "missing-library"
    related_objects = (
        process.get_load_chain(source)[::-1]
        if is_library_missing
        else process.get_dependencies(source)
    )
    return [
        *reversed(fact.objects),
        *(loaded_object.real_path for loaded_object in related_objects),
    ]
