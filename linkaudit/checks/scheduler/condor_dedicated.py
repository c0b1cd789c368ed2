"""Whether this node's HTCondor configuration lets it run parallel jobs."""

from collections.abc import Iterator

from linkaudit.checks.base import CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.memo import lazy
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.site import NO_SCHEDULER, Site

_NAME = "DedicatedScheduler"
_ATTRIBUTE_LISTS = ("STARTD_ATTRS", "STARTD_EXPRS", "SYSTEM_STARTD_ATTRS")


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._site = self.context.get_shared(Site)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if self.context.get_shared(MpiTrees).get_tree(process).mpi is None:
            return
        if not self._site.present:
            raise NoSiteError(NO_SCHEDULER)
        if self._site.schedulers["htcondor"] in self._site.in_use:
            if isinstance(self._result, str):
                raise CannotCheckError(self._result)
            yield from self._result

    @lazy
    def _result(self) -> list[Fact] | str:
        """The findings, or the reason that there can be none."""
        config = self._site.condor_config
        if config is None:
            return "no HTCondor configuration was found; name one with --env CONDOR_CONFIG=FILE"
        if config.problems:
            return config.problems[0]
        value = config.get_value(_NAME, "STARTD")
        certain_lists = [
            name for name in _ATTRIBUTE_LISTS if not config.is_uncertain(name, "STARTD")
        ]
        listed = {
            word.lower() for name in certain_lists for word in config.get_words(name, "STARTD")
        }
        is_advertised = _NAME.lower() in listed
        if config.is_uncertain(_NAME, "STARTD") or not (
            is_advertised or len(certain_lists) == len(_ATTRIBUTE_LISTS)
        ):
            return f"{config.path}: {_NAME} depends on a condition that was not evaluated"
        if value and is_advertised:
            text = value.text
            if text.startswith(f'"{_NAME}@') and text.endswith('"'):
                return []
            case = "malformed"
        else:
            case = "" if value else "unset"
        attributes = config.get_value("STARTD_ATTRS", "STARTD")
        settings = ((_NAME, value), ("STARTD_ATTRS", attributes))
        details = [(n, f"set in {v.source}" if v else "not set") for n, v in settings]
        objects = [config.path] if config.path else []
        return [self.rule.create_fact(case, cause=[config.path], objects=objects, details=details)]
