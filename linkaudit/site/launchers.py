"""The `mpirun` of an MPI, and which MPI an `mpirun` belongs to."""

from linkaudit.elf.contents import find_byte_strings
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.site import probing
from linkaudit.site.libraries import needs_library
from linkaudit.site.mpi import OPEN_MPI, Mpi, defines_symbol
from linkaudit.site.probing import SiteContext

HYDRA = "hydra"
TITLES = {HYDRA: "Hydra, the MPICH family's launcher", OPEN_MPI: "Open MPI's launcher"}

_COMMAND_NAMES = {
    OPEN_MPI: ("mpirun", "mpirun.openmpi", "mpiexec", "orterun"),
    HYDRA: ("mpirun", "mpirun.mpich", "mpiexec", "mpiexec.hydra"),
}
_KIND_BY_FILE_NAME = {
    "mpiexec.hydra": HYDRA,
    "orterun": OPEN_MPI,
    "prte": OPEN_MPI,
    "prterun": OPEN_MPI,
}
_KIND_BY_STRING = {b"HYDRA build details": HYDRA, b"prterun": OPEN_MPI, b"ssh rsh fork": HYDRA}
_KIND_BY_SYMBOL = {"ompi_mpi_comm_world": OPEN_MPI, "MPIR_Err_create_code": HYDRA}
_LIBRARY_PATTERNS = ("libmpi.so*", "libopen_mpi.so*")
SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")


class Launcher(NamedTuple):
    command: str
    kind: str  # HYDRA, OPEN_MPI, or empty if unknown
    program: Object | None
    prefix: str
    # If it runs outside the container, itself as the host sees it.
    on_host: "Launcher | None" = None


def get_launcher_kind(mpi: Mpi) -> str:
    return OPEN_MPI if mpi.is_open_mpi else HYDRA


class Launchers:
    def __init__(self, context: SiteContext) -> None:
        self._context = context
        self.by_command: Memo[str, Launcher] = Memo(self._identify_launcher)
        self.by_mpi: Memo[Mpi, Launcher | None] = Memo(self._find_own_launcher)

    def _identify_launcher(self, command: str) -> Launcher:
        root, files = self._context.root, self._context.files
        real = root.get_real_path(command) or command
        program = files.get(real)
        if program is None and probing.search_text_file(
            root, real, r"(mpiexec\.hydra)"
        ):  # Intel's script
            program = files.get(join_path(probing.get_dirname(real), "mpiexec.hydra"))
        prefix = probing.get_install_prefix(real)
        kind = (_detect_program_kind(program) if program else "") or self._detect_prefix_kind(
            prefix
        )
        return Launcher(command, kind, program, prefix)

    def _detect_prefix_kind(self, prefix: str) -> str:
        """A wrapper has no signature, so its kind is that of the MPI library in `prefix`."""
        root = self._context.root
        directories = (
            () if prefix in SYSTEM_PREFIXES else probing.list_library_directories(root, prefix)
        )
        paths = (
            path
            for directory in directories
            for path in probing.list_matching_paths(root, directory, *_LIBRARY_PATTERNS)
        )
        libraries = filter(None, map(self._context.files.get, paths))
        kinds = {
            kind
            for library in libraries
            for name, kind in _KIND_BY_SYMBOL.items()
            if defines_symbol(library.file, name)
        }
        return kinds.pop() if len(kinds) == 1 else ""

    def _find_own_launcher(self, mpi: Mpi) -> Launcher | None:
        kind = get_launcher_kind(mpi)
        for name in _COMMAND_NAMES[kind]:
            if command := self._context.root.find_command(name, join_path(mpi.prefix, "bin")):
                launcher = self.by_command[command]
                if launcher.kind == kind or (not launcher.kind and mpi.prefix != "/usr"):
                    return launcher
        return None

    def _find_outside_container(self, name: str) -> Launcher | None:
        """The launcher of `mpirun apptainer exec IMAGE PROGRAM`."""
        host = self._context.host
        launcher = Launchers(host).find_on_path(name, host.environment)
        if launcher is None:
            return None
        # The host's /usr is not the image's.
        is_bound = self._context.root.find_bind_source(launcher.prefix) == launcher.prefix
        prefix = launcher.prefix if is_bound else f"the host's {launcher.prefix}"
        return launcher._replace(prefix=prefix, on_host=launcher)

    def find_on_path(self, name: str, environment: Environment) -> Launcher | None:
        root = self._context.root
        is_outside = root.host and self._context.settings.launch and not root.contains_launcher
        if is_outside and (launcher := self._find_outside_container(name)):
            return launcher
        directory = probing.get_dirname(join_path(environment.cwd, name)) if "/" in name else ""
        command = self._context.root.find_command(
            probing.get_basename(name), directory or environment.get("PATH")
        )
        return self.by_command[command] if command else None


def _detect_program_kind(program: Object) -> str:
    if kind := _KIND_BY_FILE_NAME.get(probing.get_basename(program.real_path)):
        return kind
    if needs_library(program.file, "libopen-rte", "libprrte"):
        return OPEN_MPI
    strings = find_byte_strings(program.file, _KIND_BY_STRING)
    return next((kind for text, kind in _KIND_BY_STRING.items() if text in strings), "")
