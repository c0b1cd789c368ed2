"""A slurm.conf that cannot be read to its end."""

from collections.abc import Iterator

from linkaudit.checks.base import CannotCheckError, ProcessCheck
from linkaudit.checks.scheduler._slurm_readers import find_conf_readers
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.site import Site
from linkaudit.site.slurm_conf import LIMIT, SlurmConf

_PROBLEMS_SHOWN = 100


class Check(ProcessCheck):
    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        site = self.context.get_shared(Site)
        confs: dict[SlurmConf, None] = {}
        for use, library, conf in find_conf_readers(self.context, process):
            if conf and conf not in confs:
                confs[conf] = None
                yield from map(use.add_chain, self._create_facts("", conf))
            elif not conf and site.slurm.conf and not site.owns_library("slurm", library):
                fact = self.rule.create_fact(
                    "elsewhere",
                    cause=[library.real_path],
                    objects=[use.user, library],
                    library=library.path,
                    built_in=site.slurm.libraries[library].default_conf,
                    path=site.slurm.conf.path,
                )
                yield use.add_chain(fact)
        # Only srun reads it then, but the launch rules depend on it.
        is_mpi = self.context.get_shared(MpiTrees).get_tree(process).mpi
        if not confs and is_mpi and site.schedulers["slurm"] and site.slurm.conf:
            confs[site.slurm.conf] = None
            yield from self._create_facts("site", site.slurm.conf)
        for problem in (p for conf in confs for p in conf.problems if p.kind == LIMIT):
            raise CannotCheckError(problem.text)

    def _create_facts(self, case: str, conf: SlurmConf) -> Iterator[Fact]:
        if problems := [p for p in conf.problems[:_PROBLEMS_SHOWN] if p.kind != LIMIT]:
            yield self.rule.create_fact(
                case,
                cause=[conf.path],
                objects=[problem.path for problem in problems],
                details=[("also", problem.text) for problem in problems[1:]],
                problem=problems[0].text,
                path=problems[0].path,
            )
