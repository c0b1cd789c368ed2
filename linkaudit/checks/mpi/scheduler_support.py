"""An MPI whose launcher was built without support for the site's scheduler."""

from collections.abc import Iterator

from linkaudit.checks.base import CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTree, MpiTrees, get_component_name
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site import probing
from linkaudit.site.launchers import HYDRA, get_launcher_kind
from linkaudit.site.mpi import OPEN_MPI, Mpi, defines_symbol
from linkaudit.site.site import NO_SCHEDULER, Site

# Hydra lists its resource managers in one string. Intel's does not start with `user`.
_HYDRA_LISTS = (r"(user(?: (?:slurm|ll|lsf|sge|pbs|cobalt))+)\0", r"(slurm ll[a-z ]*)\0")


class Check(ProcessCheck):
    DATA = ("schedulers",)

    def prepare(self) -> None:
        self._site, self._trees = self.context.get_shared(Site), self.context.get_shared(MpiTrees)
        self._managers: Memo[Object, str] = Memo(
            lambda hydra: next(
                filter(None, (probing.search_constants(hydra, p) for p in _HYDRA_LISTS)), ""
            )
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        tree, site = self._trees.get_tree(process), self._site
        if tree.mpi is None or scenario.unit.get_fact("is_direct"):
            return
        if not site.present:
            raise NoSiteError(NO_SCHEDULER)
        mpi, kind = tree.mpi, get_launcher_kind(tree.mpi)
        for scheduler in site.in_use:
            entry = self.rule.data["schedulers"].get(scheduler.name, {})
            has_srun = scheduler.name == "slurm"  # srun needs no launcher
            if has_srun and site.launch and site.launch.is_srun:
                continue
            if kind not in entry:
                continue  # no MPI has support for it: its own scripts or PMI start the tasks
            result = (self._check_open_mpi if kind == OPEN_MPI else self._check_hydra)(
                tree, mpi, entry[kind]
            )
            if result is None and (tree.launcher or not has_srun):
                raise CannotCheckError(
                    f"the launcher of {mpi.object.path} is not found or not known"
                )
            if result and (result[0] or not has_srun):
                is_missing, evidence = result
                yield self.rule.create_fact(
                    "" if is_missing else "present",
                    cause=[mpi.object.real_path, scheduler.name],
                    objects=[mpi.object],
                    details=[
                        (mpi.title, mpi.object.path),
                        ("lacks" if is_missing else "has", evidence),
                    ],
                    mpi=mpi.title,
                    product="PRRTE" if tree.launcher_state.is_external else mpi.title,
                    scheduler=site.table[scheduler.name]["title"],
                    option=entry["option"] if kind == OPEN_MPI else "its default resource managers",
                    advice=entry.get("advice", "look at the scheduler's configuration"),
                )

    def _check_hydra(
        self, _tree: MpiTree, mpi: Mpi, required_names: list[str]
    ) -> tuple[bool, str] | None:
        launcher = self._trees.launchers.by_mpi[mpi]
        if not (
            launcher
            and launcher.kind == HYDRA
            and launcher.program
            and self._managers[launcher.program]
        ):
            return None
        is_missing = not set(required_names) <= set(self._managers[launcher.program].split())
        return (
            is_missing,
            f"the resource manager {', '.join(required_names)} in {launcher.program.path}",
        )

    def _check_open_mpi(
        self, tree: MpiTree, mpi: Mpi, required_names: list[str]
    ) -> tuple[bool, str] | None:
        """Components are files or are built in. From 5.0 on they belong to PRRTE."""
        libraries = [
            loaded_object
            for loaded_object in tree.process.scope
            if loaded_object.label.startswith("libopen-")
        ]
        plugins, prefix = tree.components, "mca"
        if not any(
            get_component_name(loaded_object.path).startswith(("ras", "plm"))
            for loaded_object in plugins
        ):
            if prrte := self._find_prrte_library(tree, mpi):
                libraries, prefix = [prrte], "prte_mca"
                plugins = self._trees.list_components(
                    f"{probing.get_dirname(prrte.real_path)}/prte"
                )
            elif mpi.version >= (5,) or not (
                plugins
                or any(
                    defines_symbol(loaded_object.file, "mca_plm_rsh_component")
                    for loaded_object in libraries
                )
            ):
                return None
        names = {get_component_name(loaded_object.path) for loaded_object in plugins}
        missing_names = [
            name
            for name in required_names
            if name not in names
            and not any(
                defines_symbol(loaded_object.file, f"{prefix}_{name}_component")
                for loaded_object in libraries
            )
        ]
        location = (
            probing.get_dirname(plugins[0].path)
            if plugins and prefix == "mca"
            else libraries[-1].path
        )
        return bool(
            missing_names
        ), f"the component {', '.join(missing_names or required_names)} in {location}"

    def _find_prrte_library(self, tree: MpiTree, mpi: Mpi) -> Object | None:
        loaded = (candidate for branch in tree.launcher for candidate in branch.process.scope)
        adjacent_paths = probing.list_matching_paths(
            self.context.root, probing.get_dirname(mpi.object.real_path), "libprrte.so*"
        )
        candidates = (*loaded, *filter(None, map(self.context.files.get, adjacent_paths[:1])))
        return next(
            (library for library in candidates if library.label.startswith("libprrte")), None
        )
