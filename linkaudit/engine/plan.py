"""Which checks to run on what. A check's module is imported when a target first needs it."""

import os
from functools import partial
from importlib import import_module
from typing import Any

from linkaudit import checks
from linkaudit.checks import base
from linkaudit.checks.base import BaseCheck, ProcessCheck, StartCheck
from linkaudit.errors import LinkauditError, format_unknown_name
from linkaudit.inventory.targets import RUNTIME_VARIABLE, Target
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import Search
from linkaudit.loader.start import InterpreterError
from linkaudit.memo import Memo, lazy
from linkaudit.rulebook.rule import Rule
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario

# The conditions that hold, and the checks for which a loaded object is relevant.
type _Triggers = frozenset[str | BaseCheck]


def load_check_class(rule: Rule) -> type[BaseCheck]:
    """Raises `UsageError` if the rule names no check, or gives it data that it does not take."""
    module = f"{checks.__name__}.{rule.check}"
    try:
        check_type: type[BaseCheck] = import_module(module).Check
    except ModuleNotFoundError, AttributeError:
        checks_directory = checks.__path__[0]
        names = {"interposition"} | {
            f"{group}.{name.removesuffix('.py')}"
            for group in next(os.walk(checks_directory))[1]
            for name in os.listdir(os.path.join(checks_directory, group))
            if name[0] != "_" and group not in ("interposition", "__pycache__")
        }
        if rule.check in names:
            raise
        rule.node.raise_error(format_unknown_name("check", rule.check, names), "check")
    rule.node.get_child("data").check_keys(check_type.DATA)
    return check_type


class Planner:
    def __init__(self, rules: list[Rule], context: Context) -> None:
        self._rules = rules
        self._checks: Memo[Rule, BaseCheck] = Memo(
            lambda rule: load_check_class(rule)(rule, context)
        )
        self._kinds = context.libraries.kinds
        self._selections: Memo[tuple[type[BaseCheck], frozenset[str]], list[Any]] = Memo(
            lambda key: self._filter_checks(*key)
        )
        self._triggered: Memo[
            tuple[type[BaseCheck], frozenset[str], _Triggers], tuple[Any, ...]
        ] = Memo(
            lambda key: tuple([c for c in self._selections[key[:2]] if _is_triggered(c, key[2])])
        )
        self._by_layout: dict[object, tuple[frozenset[str], frozenset[Any]]] = {}
        self._relevant: Memo[Search, Memo[Object, list[ProcessCheck]]] = Memo(
            lambda search: Memo(partial(self._list_relevant_checks, search))
        )

    def select_checks[C: BaseCheck](
        self, category: type[C], kinds: frozenset[str] = frozenset()
    ) -> list[C]:
        return self._selections[category, kinds]

    def select_process_checks(
        self, process: Process, scenario: Scenario
    ) -> tuple[ProcessCheck, ...]:
        kinds, relevant = self._kinds, self._relevant[process.search]
        # The first object is the only one that differs between processes with one layout.
        if process.layout not in self._by_layout:
            self._by_layout[process.layout] = (
                frozenset().union(*[kinds[library.file] for library in process.scope[1:]]),
                frozenset().union(*map(relevant.__getitem__, process.added[1:])),
            )
        present, triggers = self._by_layout[process.layout]
        # The EasyBuild hook audits a module that is not installed yet.
        is_new_module = RUNTIME_VARIABLE in scenario.unit.environment.variables
        unit_kind = scenario.unit.kind or ("module" if is_new_module else "")
        present = present.union(kinds[process.scope[0].file], [unit_kind])
        conditions = (
            process.search.library_path and base.HAS_LIBRARY_PATH,
            process.missing and base.HAS_MISSING_LIBRARY,
            scenario.suppliers and base.HAS_SUPPLIERS,
            scenario.unit.facts and base.HAS_UNIT_FACTS,
            scenario.python and base.IS_PYTHON,
        )
        triggers = triggers.union(
            filter(None, conditions), relevant[process.added[0]] if process.added else ()
        )
        return self._triggered[ProcessCheck, present, triggers]

    def select_start_checks(self, target: Target, error: LinkauditError) -> tuple[StartCheck, ...]:
        conditions = (
            target.path.endswith((".py", "/RECORD")) and base.IS_PYTHON,
            isinstance(error, InterpreterError) and base.IS_INTERPRETER_ERROR,
        )
        triggers: frozenset[Any] = frozenset(filter(None, conditions))
        return self._triggered[StartCheck, frozenset(), triggers]

    @lazy
    def _object_triggered_checks(self) -> list[ProcessCheck]:
        return [
            check
            for check in self.select_checks(ProcessCheck)
            if type(check).is_relevant is not ProcessCheck.is_relevant
        ]

    def _list_relevant_checks(self, search: Search, loaded_object: Object) -> list[ProcessCheck]:
        candidates = self._object_triggered_checks
        try:
            return [check for check in candidates if check.is_relevant(loaded_object, search)]
        except Exception:  # `run` raises it again, and the session reports it for that rule
            return candidates

    def _filter_checks(self, category: type[BaseCheck], kinds: frozenset[str]) -> list[BaseCheck]:
        applicable = [
            self._checks[rule] for rule in self._rules if not rule.when or rule.when & kinds
        ]
        return [check for check in applicable if isinstance(check, category)]


def _is_triggered(check: BaseCheck, triggers: _Triggers) -> bool:
    # `is_relevant` is not evaluated for a rule with `when`, whose check is imported on use.
    if check.conditions is None or check.rule.when:
        return True
    return check in triggers or not triggers.isdisjoint(check.conditions)
