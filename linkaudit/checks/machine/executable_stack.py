"""A library that makes the stack executable, which glibc has stopped doing for dlopen."""

from collections.abc import Iterator

from linkaudit.checks._load_mode import EITHER, STARTED, get_load_mode, get_tunable
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.image import PF_X, PT_GNU_STACK
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import Search
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.assumptions import parse_assumptions
from linkaudit.site.versions import format_version, parse_version

_REFUSED_FROM = (2, 41)
_EXECUTABLE_UNLESS_MARKED = ("x86-64", "i386", "s390x")
_NEVER, _ALWAYS = 0, 2  # values of glibc.rtld.execstack


class Check(ProcessCheck):
    conditions = ()

    def prepare(self) -> None:
        self._reasons: Memo[Object, str] = Memo(_get_execstack_reason)
        assumed_text = parse_assumptions(self.context.settings, self.context.rulebook).get("glibc")
        self._assumed_release = parse_version(assumed_text) if assumed_text else ()

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        return bool(_get_execstack_reason(loaded_object))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        requesters = list(filter(self._reasons.__getitem__, process.added))
        if not requesters:
            return
        release = self._assumed_release or process.search.system.interpreter.release
        case = self._select_case(scenario, process, release >= _REFUSED_FROM)
        for library in requesters if case is not None else ():
            yield self.rule.create_fact(
                case or "",
                cause=[library.real_path],
                objects=[library],
                details=[(library.path, self._reasons[library])],
                library=library.label,
                path=self.context.root.get_host_path(library.real_path),
                glibc=format_version(release),
            )

    def _select_case(self, scenario: Scenario, process: Process, strict: bool) -> str | None:
        """None if every glibc release allows the executable stack."""
        load_mode = get_load_mode(scenario, process)
        policy = get_tunable(process, "glibc.rtld.execstack") if strict else None
        if policy == _NEVER:
            return "forbidden"
        started = process.steps[0].added if process.base else ()
        if (
            load_mode == STARTED
            or policy == _ALWAYS
            or any(map(self._reasons.__getitem__, started))
        ):
            return None
        if not strict:
            return "older-glibc"
        return "library" if load_mode == EITHER else ""


def _get_execstack_reason(library: Object) -> str:
    """Why a file needs an executable stack; empty if it does not."""
    if segment := library.file.find_segment(PT_GNU_STACK):
        return "its PT_GNU_STACK is executable" if segment.flags & PF_X else ""
    if library.file.machine.name in _EXECUTABLE_UNLESS_MARKED:
        return "it has no PT_GNU_STACK, which means an executable stack"
    return ""
