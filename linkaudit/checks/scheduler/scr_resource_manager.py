"""A libscr that was built for another resource manager than the site's."""

from collections.abc import Iterator

from linkaudit.checks.base import NoSiteError, ProcessCheck
from linkaudit.elf.contents import find_byte_strings
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.site import NO_SCHEDULER, Site

_ABORT_MESSAGE, _DEFAULT_JOB_ID = b"Failed to record jobid", b"defjobid"


class Check(ProcessCheck):
    DATA = ("managers",)

    def prepare(self) -> None:
        self._managers = self.rule.data["managers"]
        names = [name.encode() for entry in self._managers.values() for name in entry["variables"]]
        self._strings: Memo[Object, set[bytes]] = Memo(
            lambda library: find_byte_strings(
                library.file, [*names, _ABORT_MESSAGE, _DEFAULT_JOB_ID]
            )
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        site = self.context.get_shared(Site)
        for library in self.context.libraries.list_loaded(process, "scr"):
            if library not in process.added:
                continue
            if not site.present:
                raise NoSiteError(NO_SCHEDULER)
            strings, site_schedulers = (
                self._strings[library],
                {scheduler.name for scheduler in site.in_use},
            )
            built_managers = [
                name
                for name, entry in self._managers.items()
                if any(variable.encode() in strings for variable in entry["variables"])
            ]
            site_managers = [
                n
                for n, entry in self._managers.items()
                if site_schedulers & set(entry["schedulers"])
            ]
            if set(built_managers) & set(site_managers):
                case = "matches"
            elif not built_managers or process.environment.get("SCR_JOB_ID"):
                case = "unneeded"
            else:
                case = (
                    "aborts" if _ABORT_MESSAGE in strings and _DEFAULT_JOB_ID not in strings else ""
                )
            mpis = self.context.get_shared(MpiTrees).get_tree(process).mpis
            yield self.rule.create_fact(
                case,
                cause=[library.real_path],
                objects=[library],
                details=[("SCR", library.path), *(("runs with", mpi.title) for mpi in mpis[:1])],
                library=library.label,
                built_for=", ".join(built_managers) or "NONE",
                site=" and ".join(site.table[scheduler.name]["title"] for scheduler in site.in_use),
                right=site_managers[0] if site_managers else "NONE",
                rebuild=f"rebuild SCR with -DSCR_RESOURCE_MANAGER={site_managers[0]}, or "
                if site_managers
                else "",
            )
