"""The PMI clients of an MPI. The `pmi_clients` table lists the servers of each."""

from linkaudit.elf.contents import find_byte_strings
from linkaudit.elf.file import ElfFile
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.scenarios.mpi import MpiTree, get_component_name
from linkaudit.site.libraries import needs_library
from linkaudit.site.mpi import Mpi, defines_symbol, imports_symbol
from linkaudit.site.probing import SiteContext, search_text_file
from linkaudit.site.versions import Version

WIRE, PMIX, FLUX, CRAY, OTHER = "wire", "pmix", "flux", "cray", "other"
SLURM_1, SLURM_2 = "slurm-pmi1", "slurm-pmi2"
# Intel MPI loads libpmix automatically under srun, but not under another MPI's launcher.
PMIX_UNDER_SRUN = "srun-pmix"
# Its own launcher makes it ignore I_MPI_PMI_LIBRARY.
WIRE_UNDER_HYDRA = "hydra-wire"

_INIT_FUNCTIONS = ("PMI_Init", "PMI2_Init", "PMIx_Init")
# MPICH 4.2 and later choose a client by these variables, in order of precedence.
_SELECTOR_VARIABLES = ("MPIR_CVAR_PMI_VERSION", "MPIR_PARAM_PMI_VERSION", "MPICH_PMI_VERSION")
_ENTRY_BY_SELECTION = {"1": "PMI_Init", "2": "PMI2_Init", "x": "PMIx_Init"}
# From 4.3.1 on, MPICH's PMIx client reads PMI_FD only to fail with this message.
_WRONG_LAUNCHER = b"launcher not compatible with PMIx client"


class UnknownPmiError(Exception):
    """The PMI client cannot be determined from the files; the message gives the cause."""


def identify_pmi_client(library: Object) -> str:
    """The PMI client that `library` implements. Several vendors use the same file names."""
    file = library.file
    if defines_symbol(file, "flux_pmi_library"):
        return FLUX
    if needs_library(file, "libpals", "libalps"):
        return CRAY
    if file.symbols.contains_text("PMIx_Init") or file.soname in ("libpmi.so.1", "libpmi2.so.1"):
        return PMIX
    if defines_symbol(file, "PMI_Init") and (
        needs_library(file, "libslurm") or find_byte_strings(file, [b"SLURM_STEPID"])
    ):
        return SLURM_1
    if defines_symbol(file, "PMI2_Init") and (
        defines_symbol(file, "PMIX_Ring") or library.label == "libpmi2.so.0"
    ):
        return SLURM_2
    return WIRE if find_byte_strings(file, [b"PMI_FD"]) else OTHER


def _get_selection(tree: MpiTree) -> tuple[str, str]:
    """The variable that selects MPICH's client, and its value; empty if none is set."""
    for name in _SELECTOR_VARIABLES:
        if value := tree.process.environment.get(name):
            return name, value.lower()
    return "", ""


class PmiClients:
    """Use through `context.shared(PmiClients)`."""

    def __init__(self, context: SiteContext) -> None:
        self._client_by_component: dict[str, str] = context.rulebook.get_table(
            "mpi_component_clients"
        )
        self._root = context.root
        self.pmix_selection: Memo[tuple[Mpi, Environment], str] = Memo(self._read_pmix_selection)
        self.client_by_library: Memo[Object, str] = Memo(identify_pmi_client)
        self._has_string: Memo[tuple[ElfFile, bytes], bool] = Memo(
            lambda key: bool(find_byte_strings(key[0], key[1:]))
        )

    def get_clients(self, tree: MpiTree, mpi: Mpi) -> set[str]:
        """Every client that the MPI can use. Raises `UnknownPmiError`."""
        if mpi.is_open_mpi:
            return self._find_open_mpi_clients(tree, mpi)
        file = mpi.object.file
        if tree.is_intel:
            return self._find_intel_clients(tree, file)
        if imports_symbol(file, *_INIT_FUNCTIONS):
            return self._select_external_clients(tree, mpi)
        if mpi.object.label.startswith(("libmpi_", "libmpich_")) and mpi.vendor == "Cray MPICH":
            return {CRAY}
        variable, selection = _get_selection(tree)
        if (
            selection not in ("", "1", "auto")
            and self._has_string[file, _SELECTOR_VARIABLES[0].encode()]
        ):
            raise UnknownPmiError(f"{variable} selects a client that may not be built in")
        if defines_symbol(file, "MPIR_Err_create_code") or self._has_string[file, b"PMI_FD"]:
            return {WIRE}
        raise UnknownPmiError(f"{mpi.object.path} does not show which PMI it uses")

    def _select_external_clients(self, tree: MpiTree, mpi: Mpi) -> set[str]:
        """The clients in effect for an MPICH that links a PMI library."""
        file = mpi.object.file
        clients = self._get_imported_clients(file, tree.process.scope)
        if not clients:
            raise UnknownPmiError(f"the PMI library of {mpi.object.path} is not found")
        release = mpi.version if mpi.vendor == "MPICH" else ()
        if "PMI_Init" not in clients and self._has_wire_client(file, release):
            clients = {"PMI_Init": WIRE} | clients
        if not (self._has_string[file, _SELECTOR_VARIABLES[0].encode()] or release >= (4, 2)):
            return set(clients.values())
        variable, selection = _get_selection(tree)
        default = next(iter(clients.values()))
        has_auto_detection = self._has_string[file, b"pmi_version_auto"] or release >= (5,)
        if has_auto_detection and selection in ("", "auto"):
            return {default, clients.get("PMIx_Init", default)}
        if selection in ("", "1"):
            return {default}
        if client := clients.get(_ENTRY_BY_SELECTION.get(selection, "")):
            return {client}
        raise UnknownPmiError(f"{variable} selects a client that may not be built in")

    def _has_wire_client(self, file: ElfFile, release: Version) -> bool:
        if self._has_string[file, b"PMI_SPAWNED"]:
            return True
        rejects_descriptor = imports_symbol(file, "PMIx_Init") and (
            self._has_string[file, _WRONG_LAUNCHER] or release >= (4, 3, 1)
        )
        return self._has_string[file, b"PMI_FD"] and not rejects_descriptor

    def _get_imported_clients(self, file: ElfFile, scope: list[Object]) -> dict[str, str]:
        """The client behind each of `_INIT_FUNCTIONS` that `file` imports."""
        names = [name for name in _INIT_FUNCTIONS if imports_symbol(file, name)]
        providers = {n: next((o for o in scope if defines_symbol(o.file, n)), None) for n in names}
        return {
            name: self.client_by_library[provider]
            for name, provider in providers.items()
            if provider
        }

    def _get_imported_client_set(self, file: ElfFile, scope: list[Object]) -> set[str]:
        return set(self._get_imported_clients(file, scope).values())

    def _find_intel_clients(self, tree: MpiTree, file: ElfFile) -> set[str]:
        if tree.intel_pmi and tree.can_load(tree.intel_pmi):
            return {self.client_by_library[tree.intel_pmi], WIRE_UNDER_HYDRA}
        if tree.process.environment.get("I_MPI_PMI_LIBRARY") or not tree.find_library("libpmix.so"):
            return {WIRE}
        return {WIRE, PMIX_UNDER_SRUN} if self._has_string[file, b"libpmix.so\0"] else {WIRE}

    def _read_pmix_selection(self, key: tuple[Mpi, Environment]) -> str:
        """The MCA parameter `pmix`, which lists components to use or, after `^`, to exclude."""
        mpi, get_variable = key[0], key[1].get
        prefix = get_variable("OPAL_PREFIX") or mpi.prefix
        directory = "/etc/openmpi" if prefix == "/usr" else join_path(prefix, "etc")
        paths = [f"{directory}/openmpi-mca-params.conf"]
        if home := get_variable("HOME"):
            paths.insert(0, f"{home}/.openmpi/mca-params.conf")
        values = (
            search_text_file(self._root, path, r"^[ \t]*pmix[ \t]*=[ \t]*([^\s#]+)")
            for path in paths
        )
        return get_variable("OMPI_MCA_pmix") or next(filter(None, values), "")

    def _is_selected(self, tree: MpiTree, mpi: Mpi, component: str) -> bool:
        framework, _, name = component.partition("_")
        selection = (
            self.pmix_selection[mpi, tree.process.environment] if framework == "pmix" else ""
        )
        is_listed = name in selection.lstrip("^").split(",")
        return not selection or is_listed != selection.startswith("^")

    def _find_open_mpi_clients(self, tree: MpiTree, mpi: Mpi) -> set[str]:
        scope = tree.process.scope
        core = [
            mpi.object,
            mpi.core,
            *(
                loaded_object
                for loaded_object in scope
                if loaded_object.label.startswith("libopen-")
            ),
        ]
        clients = {
            client
            for loaded_object in core
            for client in self._get_imported_client_set(loaded_object.file, scope)
        }
        if any(needs_library(library.file, "libpmix.so") for library in (mpi.object, mpi.core)):
            clients.add(PMIX)
        for name, client in self._client_by_component.items():
            is_built_in = any(
                defines_symbol(loaded_object.file, f"mca_{name}_component")
                for loaded_object in core
            )
            if is_built_in and self._is_selected(tree, mpi, name):
                clients.add(client)
        for component in filter(tree.can_load, tree.components):
            if not self._is_selected(tree, mpi, get_component_name(component.path)):
                continue
            branch = tree.opened.get(component)
            by_name = self._client_by_component.get(get_component_name(component.path))
            linked = self._get_imported_client_set(
                component.file, branch.process.scope if branch else scope
            )
            linked -= {PMIX, OTHER} if by_name and by_name.startswith(PMIX) else {OTHER}
            clients |= linked or ({by_name} if by_name else set())
        if not (clients or tree.components):
            raise UnknownPmiError(f"the components of {mpi.object.path} are not found")
        return clients
