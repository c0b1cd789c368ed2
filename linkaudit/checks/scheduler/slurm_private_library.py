"""Software outside Slurm that links one of Slurm's unversioned, private libraries."""

from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.checks.scheduler._scheduler_uses import SchedulerUses
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import get_basename
from linkaudit.text import format_truncated_list

_PUBLIC_PREFIXES = ("slurm_", "slurmdb_")  # libslurm's version script exports these


class Check(ProcessCheck):
    DATA = ("names",)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        uses = self.context.get_shared(SchedulerUses)
        for use in uses.get_uses(process):
            if get_basename(use.name) in self.rule.data["names"] and not uses.is_internal(use):
                fact = self.rule.create_fact(
                    cause=[use.user.real_path, use.name],
                    objects=filter(None, [use.user, use.library]),
                    details=[("needed by", use.user.path)],
                    user=use.user.label,
                    name=use.name,
                    remedy=_select_remedy(use.user.label, uses.list_calls(use, process)),
                )
                yield use.add_chain(fact)


def _select_remedy(user: str, calls: list[str]) -> str:
    if private := [name for name in calls if not name.startswith(_PUBLIC_PREFIXES)]:
        names = format_truncated_list(private, 3)
        return f"rebuild {user} at every Slurm upgrade: libslurm lacks {names}"
    return f"link {user} with -lslurm instead, or rebuild it at every Slurm upgrade"
