"""Whether a launch command puts all tasks in one MPI_COMM_WORLD."""

from collections.abc import Iterator
from contextlib import suppress

from linkaudit.checks.base import CannotCheckError
from linkaudit.checks.mpi._pmi import PMIX, PmiClients, UnknownPmiError
from linkaudit.loader.environment import Environment
from linkaudit.memo import lazy
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.mpi import MpiTree, MpiTrees
from linkaudit.site.launchers import TITLES, Launcher, get_launcher_kind
from linkaudit.site.mpi import OPEN_MPI, Mpi, imports_symbol
from linkaudit.site.site import Site
from linkaudit.site.slurm_plugins import PmiPlugin, find_pmi_plugins
from linkaudit.text import quote_shell_word

_INIT_FUNCTIONS = (
    *("MPI_Init", "MPI_Init_thread", "MPI_Session_init"),
    *("mpi_init_", "mpi_init_thread_", "mpi_init_f08_", "mpi_init_thread_f08_"),
)
_NO_PLUGIN = ("none", "openmpi")
_NO_CONTEXT = 'srun exits with "Cannot create context for mpi/...", and starts no task'
_PREFERRED_TYPES = ("pmix", "pmi2", "cray_shasta")


class LaunchResult(NamedTuple):
    works: bool | None  # None: not established
    reason: str = ""
    symptom: str = "MPI_Init aborts, or every task is rank 0 of 1 and the job exits with 0"


def is_mpi_program(tree: MpiTree) -> bool:
    process = tree.process
    return process.main.file.is_program and any(
        imports_symbol(file, *_INIT_FUNCTIONS) for file in process.files
    )


class LaunchPredictor:
    """Use through `context.shared(LaunchPredictor)`."""

    def __init__(self, context: Context) -> None:
        self._context, self._site = context, context.get_shared(Site)
        self._launchers = context.get_shared(MpiTrees).launchers
        self._processes = context.get_shared(MpiTrees).launcher_processes
        self._table = context.rulebook.get_table("pmi_clients")

    @lazy
    def _plugins(self) -> dict[str, PmiPlugin]:
        return find_pmi_plugins(self._context, self._site.slurm)

    def get_clients(self, tree: MpiTree, mpi: Mpi) -> set[str]:
        try:
            return self._context.get_shared(PmiClients).get_clients(tree, mpi)
        except UnknownPmiError as error:
            raise CannotCheckError(str(error)) from None

    def format_clients(self, clients: set[str]) -> str:
        titles = {self._table[name]["title"] for name in clients if "title" in self._table[name]}
        return ", ".join(sorted(titles)) or "no PMI that srun offers"

    def _is_served(self, clients: set[str], *servers: str) -> bool | None:
        for key, result in (("served_by", True), ("unknown", None)):
            if any(name in self._table[c].get(key, ()) for c in clients for name in servers):
                return result
        return False

    def get_default_type(self, environment: Environment) -> tuple[str, str]:
        """What srun uses without --mpi, and its source. Empty if there is no configuration."""
        if mpi_type := environment.get("SLURM_MPI_TYPE"):
            return mpi_type, "$SLURM_MPI_TYPE"
        slurm = self._site.slurm
        conf = (
            slurm.get_library_conf(None, environment)
            if environment.get("SLURM_CONF")
            else slurm.conf
        )
        if conf and (setting := conf.get_setting("MpiDefault")):
            # From 23.11 on, any value that contains one of these names selects no plugin.
            is_none = self._site.get_version("slurm") >= (23, 11) and any(
                name in setting.value.lower() for name in _NO_PLUGIN
            )
            source = f"MpiDefault in {setting.path} line {setting.line}"
            return "none" if is_none else setting.redacted_value, source
        return (
            ("none", f"{conf.path} sets no MpiDefault") if conf and conf.is_complete else ("", "")
        )

    def predict_srun(self, clients: set[str], mpi_type: str) -> LaunchResult:
        if mpi_type.startswith("mpi/"):
            reason = f"Slurm rejects the prefix mpi/; write {mpi_type.removeprefix('mpi/')}"
            return LaunchResult(False, reason, _NO_CONTEXT)
        plugin = self._plugins.get(mpi_type)
        if mpi_type in _NO_PLUGIN:
            servers = ["none"]
        elif plugin is None and self._plugins:
            available_types = ", ".join(dict.fromkeys(["none", *self._plugins]))
            return LaunchResult(
                False, f"this Slurm has no {mpi_type} plugin, only {available_types}", _NO_CONTEXT
            )
        elif plugin and plugin.problem:
            # Slurm does not compare the version of a libpmix that it could load.
            return LaunchResult(
                False, plugin.problem, "the job hangs" if plugin.pmix else _NO_CONTEXT
            )
        else:
            servers = [mpi_type, mpi_type.partition("_v")[0]]
            servers += [f"pmix_v{plugin.major}"] if plugin and plugin.major else []
        server_text = (
            "no PMI server" if servers == ["none"] else f"only {servers[-1].partition('_v')[0]}"
        )
        return LaunchResult(self._is_served(clients, *servers), f"srun offers {server_text}")

    def predict_mpirun(self, tree: MpiTree, mpi: Mpi, launcher: Launcher) -> LaunchResult:
        environment = tree.process.environment
        if problem := self._processes.states[launcher, environment].problem:
            return LaunchResult(False, problem, "mpirun exits with an error, and starts no task")
        if not launcher.kind:
            is_same_prefix = launcher.prefix == mpi.prefix
            return LaunchResult(
                is_same_prefix or None, f"{launcher.command} belongs to no known MPI"
            )
        reason = f"{launcher.command} is {TITLES[launcher.kind]}"
        if get_launcher_kind(mpi) != OPEN_MPI:
            return LaunchResult(self._is_served(self.get_clients(tree, mpi), launcher.kind), reason)
        if launcher.kind != OPEN_MPI:
            return LaunchResult(False, reason)
        if self._excludes_pmix(tree, mpi):
            return LaunchResult(False, "the MCA parameter pmix excludes every PMIx component")
        if launcher.prefix == mpi.prefix:
            return LaunchResult(True)
        launcher_major = self._processes.get_open_mpi_version(launcher, environment)[:1]
        mpi_major = mpi.version[:1]
        reason += f", of release {launcher_major[0]}" if launcher_major else ""
        if (
            launcher_major and mpi_major and mpi_major < (5,) <= launcher_major
        ):  # Open MPI 4 does not recognise PRRTE
            return LaunchResult(False, reason)
        return LaunchResult(
            launcher_major == mpi_major or (4,) <= launcher_major <= mpi_major or None, reason
        )

    def _excludes_pmix(self, tree: MpiTree, mpi: Mpi) -> bool:
        if not self._context.get_shared(PmiClients).pmix_selection[mpi, tree.process.environment]:
            return False
        return not any(client.startswith(PMIX) for client in self.get_clients(tree, mpi))

    def _find_working_mpirun(self, tree: MpiTree, mpi: Mpi) -> Iterator[str]:
        """The MPI's own launcher, or else the one on PATH."""
        on_path = self._launchers.find_on_path("mpirun", tree.process.environment)
        for launcher in filter(None, (self._launchers.by_mpi[mpi], on_path)):
            if self.predict_mpirun(tree, mpi, launcher).works:
                yield quote_shell_word(launcher.command)
                return

    def list_working_commands(self, tree: MpiTree, mpi: Mpi) -> list[str]:
        """The launch commands that form one MPI world, srun's first."""
        commands = []
        with suppress(CannotCheckError):
            if self._site.schedulers["slurm"]:
                clients = self.get_clients(tree, mpi)
                versioned = [name for name in self._plugins if name.startswith("pmix_v")]
                types = [*_PREFERRED_TYPES, *([] if "pmix" in self._plugins else versioned), "none"]
                commands = [
                    f"srun --mpi={name}" for name in types if self.predict_srun(clients, name).works
                ]
        with suppress(CannotCheckError):
            commands += self._find_working_mpirun(tree, mpi)
        return commands
