"""A process together with its MPI's run-time components, PMI library and launcher."""

from collections.abc import Iterator

from linkaudit.globs import Globs
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo, lazy
from linkaudit.records import NamedTuple
from linkaudit.scenarios.launchers import LauncherProcesses, LauncherState
from linkaudit.site import probing
from linkaudit.site.launchers import Launchers, get_launcher_kind
from linkaudit.site.mpi import OPEN_MPI, PROVIDER, Mpi, MpiDetector, defines_symbol
from linkaudit.site.probing import SiteContext

LINKED, OPENED, LAUNCHER = "linked", "opened", "launcher"

COMPONENT_PATHS = (
    "OMPI_MCA_mca_base_component_path",
    "OMPI_MCA_mca_component_path",
    "OPAL_PKGLIBDIR",
)
_COMPONENT_DIRECTORIES = ("openmpi", "openmpi/lib/openmpi3", "openmpi3", "spectrum_mpi")


class Branch(NamedTuple):
    """One load step of the tree."""

    role: str
    process: Process
    parent_chain: tuple[Object, ...] = ()  # from the target down to the MPI that starts this step

    def get_chain(self, last: Object) -> tuple[str, ...]:
        links = self.process.get_load_chain(last)
        if self.role != LINKED and self.process.head in links:
            links = [*self.parent_chain, *links[links.index(self.process.head) :]]
        return tuple(link.path for link in links)


def get_component_name(path: str) -> str:
    """The name of the component at `path`, such as `ras_slurm`."""
    return probing.get_basename(path).partition("mca_")[2].partition(".")[0]


class MpiTrees:
    """Use through `context.shared(MpiTrees)`."""

    def __init__(self, context: SiteContext) -> None:
        self.context = context
        self.mpis, self.launchers = MpiDetector(context), Launchers(context)
        self.launcher_processes = LauncherProcesses(context)
        self.components: Memo[tuple[Mpi, Environment], list[Object]] = Memo(self._find_components)

    def get_tree(self, process: Process) -> MpiTree:
        return process.analyze(self._create_tree)

    def _create_tree(self, process: Process) -> MpiTree:
        return MpiTree(self, process)

    def _find_components(self, key: tuple[Mpi, Environment]) -> list[Object]:
        mpi, get_variable = key[0], key[1].get
        if get_launcher_kind(mpi) != OPEN_MPI:
            return []
        root, library_directory = self.context.root, probing.get_dirname(mpi.object.real_path)
        search_path = next(filter(None, map(get_variable, COMPONENT_PATHS)), "")
        if not search_path:
            relocated_prefix = get_variable("OPAL_PREFIX")
            directories = [
                get_variable("OPAL_LIBDIR"),
                *(relocated_prefix and probing.list_library_directories(root, relocated_prefix)),
            ]
            paths = [
                join_path(p, n)
                for p in (*directories, library_directory)
                if p
                for n in _COMPONENT_DIRECTORIES
            ]
            search_path = next(
                (path for path in paths if probing.list_matching_paths(root, path, "mca_*")), ""
            )
        return [
            component
            for directory in search_path.split(":")
            for component in self.list_components(directory)
        ]

    def list_components(self, directory: str) -> list[Object]:
        globs = Globs(self.context.rulebook.get_table("mpi_components"))
        names = self.context.root.list_names(directory) if directory.startswith("/") else []
        paths = [
            join_path(directory, name) for name in names if name in globs and name.endswith(".so")
        ]
        return list(filter(None, map(self.context.files.get, paths)))


class MpiTree:
    def __init__(self, trees: MpiTrees, process: Process) -> None:
        self._trees, self.process = trees, process
        self.providers = trees.context.libraries.list_loaded(process, PROVIDER)
        mpis = list(filter(None, map(trees.mpis.identity.__getitem__, self.providers)))
        cores = {mpi.core.real_path for mpi in mpis if mpi.core is not mpi.object}
        self.mpis = [mpi for mpi in mpis if mpi.object.real_path not in cores]
        # The MPI that serves the process, if this step loaded it.
        self.mpi = next((mpi for mpi in self.mpis[:1] if mpi.object in process.added), None)
        self._parent_chain = tuple(process.get_load_chain(self.mpi.object)) if self.mpi else ()

    @lazy
    def components(self) -> list[Object]:
        components = self._trees.components[self.mpi, self.process.environment] if self.mpi else []
        return [
            component
            for component in components
            if component.file.machine is self.process.main.file.machine
        ]

    @lazy
    def intel_pmi(self) -> Object | None:
        """The library that I_MPI_PMI_LIBRARY makes Intel MPI open."""
        name = self.process.environment.get("I_MPI_PMI_LIBRARY")
        return self.find_library(name) if name and self.is_intel else None

    @property
    def is_intel(self) -> bool:
        if self.mpi is None or get_launcher_kind(self.mpi) == OPEN_MPI:
            return False
        file = self.mpi.object.file
        if defines_symbol(file, "MPIR_Err_create_code"):  # symbols suffice, with no string search
            return defines_symbol(file, "I_MPI_Check_image_status")
        return self.mpi.vendor == "Intel MPI"

    def find_library(self, name: str) -> Object | None:
        """The object that the MPI's `dlopen(name)` resolves to."""
        process = self.process
        path_or_name = join_path(process.environment.cwd, name) if "/" in name else name
        return process.get_route(self.mpi.object)[path_or_name].object if self.mpi else None

    @lazy
    def opened(self) -> dict[Object, Branch]:
        """Each plugin that needs more than the MPI's own libraries."""
        process, kinds = self.process, self._trees.context.libraries.kinds
        branches = {}
        for plugin in filter(None, (*self.components, self.intel_pmi)):
            dependencies = [
                process.names.get(name) for name in plugin.file.needed
            ]  # None: load it to see
            if (
                plugin is self.intel_pmi
                or "scheduler-client" in kinds[plugin.file]
                or not all(
                    dependency and "pmi" not in kinds[dependency.file]
                    for dependency in dependencies
                )
            ):
                branches[plugin] = Branch(OPENED, process.dlopen(plugin), self._parent_chain)
        return branches

    def can_load(self, plugin: Object) -> bool:
        return plugin not in self.opened or not self.opened[plugin].process.missing

    @lazy
    def launcher(self) -> list[Branch]:
        """The MPI's own launcher, and for Open MPI 5 the run-time that it starts."""
        state = self.launcher_state
        started = filter(None, (state.process, state.prrte))
        branches = [Branch(LAUNCHER, process, self._parent_chain) for process in started]
        if prrte := state.prrte:
            parent_chain = (*self._parent_chain, prrte.head)
            libraries = (library for library in prrte.scope if library.label.startswith("libprrte"))
            directory = next((probing.get_dirname(library.real_path) for library in libraries), "")
            plugins = self._trees.list_components(f"{directory}/prte") if directory else []
            branches += [Branch(LAUNCHER, prrte.dlopen(plugin), parent_chain) for plugin in plugins]
        return branches

    @property
    def launcher_state(self) -> LauncherState:
        """The state of the MPI's own launcher."""
        own_launcher = self._trees.launchers.by_mpi[self.mpi] if self.mpi else None
        states = self._trees.launcher_processes.states
        return states[own_launcher, self.process.environment] if own_launcher else LauncherState()

    def list_process_branches(self) -> Iterator[Branch]:
        yield Branch(LINKED, self.process)
        yield from self.opened.values()

    def list_objects(self) -> list[Object]:
        """Every object that may be loaded into the process."""
        return list(
            dict.fromkeys(
                o for branch in self.list_process_branches() for o in branch.process.scope
            )
        )
