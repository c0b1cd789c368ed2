"""An `mpirun` on PATH that belongs to another MPI than the program's."""

from collections.abc import Iterator
from contextlib import suppress

from linkaudit.checks.base import CannotCheckError, ProcessCheck
from linkaudit.checks.mpi._launch import LaunchPredictor, is_mpi_program
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within, join_path
from linkaudit.loader.search import LIBRARY_PATH
from linkaudit.prefix import list_prefixes
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.launchers import SYSTEM_PREFIXES, TITLES, get_launcher_kind
from linkaudit.site.mpi import OPEN_MPI, Mpi
from linkaudit.site.probing import get_dirname
from linkaudit.site.site import Site
from linkaudit.text import quote_shell_word


class Check(ProcessCheck):
    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        trees, launch = self.context.get_shared(MpiTrees), self.context.get_shared(Site).launch
        tree, environment = trees.get_tree(process), process.environment
        mpi, launchers = tree.mpi, trees.launchers
        if mpi is None or (launch.is_srun if launch else not is_mpi_program(tree)):
            return
        if scenario.unit.get_fact("is_direct"):
            return
        names = [launch.command] if launch else ["mpirun", "mpiexec"]
        launcher = next(
            filter(None, (launchers.find_on_path(name, environment) for name in names)), None
        )
        if launcher is None or not launcher.kind:
            return
        if launcher.kind == get_launcher_kind(mpi):
            if launcher.prefix == mpi.prefix:
                return
            if (
                launcher.kind == OPEN_MPI
                and trees.launcher_processes.get_open_mpi_version(launcher, environment)
                == mpi.version
            ):
                return
        works = None
        with suppress(CannotCheckError):
            works = (
                self.context.get_shared(LaunchPredictor).predict_mpirun(tree, mpi, launcher).works
            )
        if launch and works is False:
            return  # an error of mpi-launch
        own_launcher = launchers.by_mpi[mpi]
        case = "" if works is False else "works" if works and not launch else "compatible"
        if case != "works" and not (launch or self._is_run_with_path(process, scenario, mpi)):
            case = "other-environment"
        yield self.rule.create_fact(
            case,
            cause=[mpi.object.real_path, launcher.command],
            objects=filter(None, [mpi.object, launcher.program]),
            details=[
                (mpi.title, mpi.object.path),
                (
                    "on PATH",
                    f"{launcher.command} ({TITLES[launcher.kind]}, from {launcher.prefix})",
                ),
            ],
            command=launcher.command,
            mpi=mpi.title,
            own=quote_shell_word(own_launcher.command)
            if own_launcher
            else "the launcher of that MPI",
        )

    def _is_run_with_path(self, process: Process, scenario: Scenario, mpi: Mpi) -> bool:
        """Whether anything shows that the program is launched in this environment.

        An installed program with its own MPI is otherwise run after its module has changed PATH.
        """
        if scenario.unit.kind == "module" or mpi.prefix in SYSTEM_PREFIXES:
            return True
        if process.load_records[mpi.object].found_by == LIBRARY_PATH:
            return True
        root, environment = self.context.root, process.environment
        directory = get_dirname(process.main.real_path)
        entries = (entry for entry in environment.get("PATH").split(":") if entry.startswith("/"))
        directories = set(map(root.resolve_directory, (*entries, environment.cwd)))
        if (
            directory in directories
            or root.resolve_directory(join_path(mpi.prefix, "bin")) in directories
        ):
            return True
        is_installed = list_prefixes(directory) or "share" in directory.split("/")
        return not (is_installed or is_within(directory, mpi.prefix))
