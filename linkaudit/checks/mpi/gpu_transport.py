"""Cray MPICH with GPU support switched on and no GPU transport library."""

from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import get_basename


class Check(ProcessCheck):
    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        enabled = process.environment.get("MPICH_GPU_SUPPORT_ENABLED").strip().lower()
        if enabled not in ("1", "true", "yes", "on") or not process.main.file.is_program:
            return
        mpi = self.context.get_shared(MpiTrees).get_tree(process).mpi
        names = (*process.names, *(missing.name for missing in process.missing))
        if (
            mpi
            and mpi.vendor == "Cray MPICH"
            and not any("libmpi_gtl_" in get_basename(name) for name in names)
        ):
            yield self.rule.create_fact(
                cause=[mpi.object.real_path],
                objects=[mpi.object],
                details=[(mpi.title, mpi.object.path)],
                mpi=mpi.title,
            )
