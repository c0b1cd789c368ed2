"""A launch whose tasks will not form one MPI world."""

from collections.abc import Iterator
from contextlib import suppress

from linkaudit.checks.base import CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.checks.mpi._launch import LaunchPredictor, LaunchResult, is_mpi_program
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTree, MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.assumptions import Launch
from linkaudit.site.mpi import Mpi
from linkaudit.site.site import NO_SCHEDULER, Site

_NO_DEFAULT = "no slurm.conf gives srun's default; name a launch, as in --launch 'srun --mpi=pmix'"


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._site, self._trees = self.context.get_shared(Site), self.context.get_shared(MpiTrees)
        self._launches = self.context.get_shared(LaunchPredictor)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        tree, launch = self._trees.get_tree(process), self._site.launch
        if tree.mpi is None:
            if launch and tree.providers and not tree.mpis:
                raise CannotCheckError(
                    f"{tree.providers[0].path} is not a known MPI implementation"
                )
            return
        if launch and not launch.is_srun:
            facts = self._check_mpirun(tree, tree.mpi, launch)
        elif launch or (is_mpi_program(tree) and not scenario.unit.get_fact("is_direct")):
            facts = self._check_srun(tree, tree.mpi, launch)
        else:
            return
        for fact in facts:
            is_split_world = ("symptom", LaunchResult(False).symptom) in fact.fields
            if is_split_world and scenario.unit.get_fact("is_single_task"):
                raise CannotCheckError(
                    "one task may start as a singleton; more would not form one world"
                )
            yield fact

    def _check_srun(self, tree: MpiTree, mpi: Mpi, launch: Launch | None) -> Iterator[Fact]:
        site, launches = self._site, self._launches
        slurm = site.schedulers["slurm"]
        if slurm is None or not (launch or slurm in site.in_use):
            if launch:
                raise CannotCheckError("no Slurm was found here" if site.present else NO_SCHEDULER)
            if not site.present:
                raise NoSiteError(NO_SCHEDULER)
            return
        mpi_type, source = launch.mpi_type if launch else "", ""
        if not mpi_type:
            mpi_type, source = launches.get_default_type(tree.process.environment)
        if not mpi_type:
            raise (CannotCheckError if launch else NoSiteError)(_NO_DEFAULT)
        outcome = launches.predict_srun(launches.get_clients(tree, mpi), mpi_type)
        details = [("default", f"--mpi={mpi_type} ({source})")] if source else []
        command = "plain srun" if source else f"srun --mpi={mpi_type}"
        yield from self._create_facts(tree, mpi, command, outcome, details)

    def _check_mpirun(self, tree: MpiTree, mpi: Mpi, launch: Launch) -> Iterator[Fact]:
        launcher = self._trees.launchers.find_on_path(launch.command, tree.process.environment)
        if launcher:
            outcome = self._launches.predict_mpirun(tree, mpi, launcher)
        else:
            outcome = LaunchResult(False, f"{launch.command} is not found", "command not found")
        yield from self._create_facts(tree, mpi, launch.command, outcome, [])

    def _create_facts(
        self,
        tree: MpiTree,
        mpi: Mpi,
        command: str,
        outcome: LaunchResult,
        details: list[tuple[str, str]],
    ) -> Iterator[Fact]:
        if outcome.works is None:
            raise CannotCheckError(f"whether {command} starts {mpi.title} is not established")
        if outcome.works:
            return
        rows, working = (
            [(mpi.title, mpi.object.path)],
            self._launches.list_working_commands(tree, mpi),
        )
        with suppress(CannotCheckError):
            rows.append(
                ("PMI client", self._launches.format_clients(self._launches.get_clients(tree, mpi)))
            )
        yield self.rule.create_fact(
            "nothing" if not working else "" if self._site.launch else "default",
            cause=[mpi.object.real_path, command.rpartition(" ")[2].removeprefix("--mpi=")],
            objects=[mpi.object],
            details=[*rows, *details, ("cause", outcome.reason)],
            launch=command,
            mpi=mpi.title,
            working=", or ".join(working),
            symptom=outcome.symptom,
        )
