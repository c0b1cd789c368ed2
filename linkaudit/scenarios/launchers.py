"""The processes of an MPI launcher: `mpirun`, and the programs that it must execute."""

from contextlib import suppress

from linkaudit.elf.contents import find_byte_strings
from linkaudit.errors import LinkauditError
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.site import probing
from linkaudit.site.launchers import HYDRA, Launcher
from linkaudit.site.libraries import needs_library
from linkaudit.site.probing import SiteContext
from linkaudit.site.versions import Version, parse_version

_PROXY = "hydra_pmi_proxy"
# Open MPI 5's mpirun reads the first; only a build for an external PRRTE holds the second.
_PRTERUN_VARIABLE, _EXTERNAL_PRRTE = "OMPI_PRTERUN", b"%s%sbin%sprterun"
# `opal_install_dirs` starts with the prefix, which conda pads with NULs, and then has `bindir`.
_CONFIGURED_PREFIX = r"\0(/[^\0]*)\0+(?:\$\{prefix\}\0+)?\$\{exec_prefix\}/bin\0"
_CONFIGURED_PRTERUN = r"\0(/[^\0]*/prterun)\0"


class LauncherState(NamedTuple):
    """A launcher in one environment."""

    process: Process | None = None  # None for a script
    prrte: Process | None = None  # the `prterun` that Open MPI 5 and later execute
    is_external: bool = False  # whether that is not built with Open MPI
    problem: str = ""  # why it cannot start any task


class LauncherProcesses:
    def __init__(self, context: SiteContext) -> None:
        self._context, self._root = context, context.root
        self.states: Memo[tuple[Launcher, Environment], LauncherState] = Memo(self._create_state)

    def get_open_mpi_version(self, launcher: Launcher, environment: Environment) -> Version:
        """The version of the run-time library of `launcher`. From 5.0 on it loads none."""
        process = self.states[launcher, environment].process
        for library in process.scope if process else ():
            if text := probing.read_symbol_text(library.file, "opal_version_string"):
                return parse_version(text)
        return (5,) if process and needs_library(process.main.file, "libpmix") else ()

    def _start_process(self, program: Object | None, environment: Environment) -> Process | None:
        with suppress(LinkauditError):
            return self._context.loader.start(program, environment) if program else None
        return None

    def _create_state(self, key: tuple[Launcher, Environment]) -> LauncherState:
        launcher, environment = key
        if launcher.on_host:
            host = self._context.host
            return LauncherProcesses(host).states[launcher.on_host, host.environment]
        process = self._start_process(launcher.program, environment)
        if process is None:
            return LauncherState()
        if problem := _describe_missing_library(launcher.command, process):
            return LauncherState(process, problem=problem)
        if launcher.kind == HYDRA:
            return LauncherState(process, problem=self._check_proxy(launcher, process.main))
        strings = find_byte_strings(
            process.main.file, [_PRTERUN_VARIABLE.encode(), _EXTERNAL_PRRTE]
        )
        if _PRTERUN_VARIABLE.encode() not in strings:
            return LauncherState(process)
        is_external = _EXTERNAL_PRRTE in strings
        if not (path := self._find_prterun(process, is_external=is_external)):
            return LauncherState(process, problem=f"{launcher.command} finds no prterun on PATH")
        path = join_path(environment.cwd, path)
        if not self._root.find_command(probing.get_basename(path), probing.get_dirname(path)):
            problem = f"{launcher.command} executes {path}, which is absent or not executable"
            return LauncherState(process, problem=problem)
        prrte = self._start_process(self._context.files.get(path), environment)
        problem = _describe_missing_library(path, prrte) if prrte else ""
        return LauncherState(process, prrte, is_external, problem)

    def _find_prterun(self, process: Process, *, is_external: bool) -> str:
        """The path that mpirun passes to `execv`; empty if its search of PATH fails."""
        get_variable = process.environment.get
        if path := get_variable(_PRTERUN_VARIABLE):
            return path
        if not is_external:
            return join_path(
                get_variable("OPAL_BINDIR") or self._get_bin_directory(process), "prterun"
            )
        if prefix := get_variable("PRTE_PREFIX"):
            return f"{prefix}/bin/prterun"
        path = probing.search_constants(process.main, _CONFIGURED_PRTERUN)
        return path or self._root.find_command("prterun", get_variable("PATH")) or ""

    def _get_bin_directory(self, process: Process) -> str:
        """Open MPI's `bindir`, which does not follow a copied or moved mpirun."""
        get_variable = process.environment.get
        candidates = (o for o in process.scope if o is process.main or "libopen-pal" in o.label)
        configured = next(
            filter(None, (probing.search_constants(o, _CONFIGURED_PREFIX) for o in candidates)), ""
        )
        prefix = get_variable("OPAL_EXEC_PREFIX") or get_variable("OPAL_PREFIX") or configured
        if not prefix:
            return probing.get_dirname(process.main.real_path)
        return f"{get_variable('OPAL_DESTDIR')}{prefix}/bin"

    def _check_proxy(self, launcher: Launcher, hydra: Object) -> str:
        directories = (
            f"{probing.get_dirname(hydra.real_path)}:{probing.get_dirname(launcher.command)}"
        )
        if self._root.find_command(_PROXY, directories) or not find_byte_strings(
            hydra.file, [_PROXY.encode()]
        ):
            return ""
        directory = probing.get_dirname(hydra.real_path)
        return f"{launcher.command} executes {_PROXY}, which is not in {directory}"


def _describe_missing_library(command: str, process: Process) -> str:
    names = (missing.name for missing in process.missing if not missing.preload)
    return next((f"{command} cannot load {name}" for name in names), "")
