"""The root of a program that `apptainer exec` starts."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

from linkaudit.containers import environment as container_environment
from linkaudit.containers.environment import FINAL_COMMAND, LIBRARY_DIRECTORY, START_SCRIPT
from linkaudit.containers.host_config import HostConfig
from linkaudit.containers.options import Bind, RuntimeOptions, parse_bind
from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import DirectoryScan, Root, join_path
from linkaudit.loader.staged_root import StagedRoot
from linkaudit.memo import lazy
from linkaudit.shell import ScriptError, find_invocations

# Apptainer does not bind the working directory over these.
_SYSTEM_DIRECTORIES = (
    "/",
    "/etc",
    "/bin",
    "/mnt",
    "/usr",
    "/var",
    "/opt",
    "/sbin",
    "/lib",
    "/lib64",
)
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


class ContainerRoot(StagedRoot):
    host: Root

    def __init__(
        self,
        image_path: str,
        caller: Environment,
        arguments: Sequence[str] = (),
        binds: Iterable[Bind] = (),
        gone: Iterable[str] = (),
    ) -> None:
        """`arguments` are options of `apptainer exec`. Raises `UsageError`."""
        if "://" in image_path:
            raise UsageError(f"{image_path}: not a local image; `apptainer pull` it first")
        image_path, image = join_path(caller.cwd, image_path), None
        if not os.path.isdir(image_path):
            from linkaudit.containers.squashfs import SquashFileSystem

            image = SquashFileSystem(os.path.normpath(image_path))
        super().__init__(image_path, gone, image)
        self.host, self._caller, self._start_script = Root(), caller, b""
        self.options = RuntimeOptions(arguments, caller.variables)
        self.config = HostConfig(self.host, caller)
        for source, destination in self._list_default_binds():
            if os.path.exists(source):
                self.bind_path(source, destination or source)
        self._default_mounts = frozenset(self._sources)
        for source, destination in (*self.options.list_binds(), *binds):
            source = os.path.normpath(join_path(caller.cwd, source))
            if not os.path.exists(source):
                raise UsageError(f"--bind {source}: no such file or directory")
            self.bind_path(source, destination or source)
        for name, path in self._list_bound_libraries():
            self.bind_path(path, f"{LIBRARY_DIRECTORY}/{name}")

    @lazy
    def _home(self) -> Bind:
        values = self.options.get_values("home")
        source, destination = parse_bind(values[-1] if values else self._caller.get("HOME"))
        source = source and join_path(self._caller.cwd, source)
        return Bind(source, destination or source)

    def _list_default_binds(self) -> Iterator[Bind]:
        flags, disabled = self.options.flags, self.options.list_items("no-mount")
        is_contained, cwd = "contain" in flags, self._caller.cwd
        if not (is_contained or "bind-paths" in disabled):
            binds = map(parse_bind, self.config.get_values("bind path"))
            yield from (bind for bind in binds if (bind.destination or bind.source) not in disabled)
        if not (is_contained or "tmp" in disabled) and self.config.is_enabled(
            "mount tmp", default=True
        ):
            yield from (Bind("/tmp", ""), Bind("/var/tmp", ""))
        is_home_hidden = is_contained or "no-home" in flags or "home" in disabled
        if self._home.destination != "/" and (
            "home" in flags
            or (not is_home_hidden and self.config.is_enabled("mount home", default=True))
        ):
            yield self._home
        if not (is_contained or "cwd" in disabled or cwd in _SYSTEM_DIRECTORIES):
            yield Bind(cwd, "")

    def _list_bound_libraries(self) -> Iterator[tuple[str, str]]:
        for vendor in ("nv", "rocm"):
            is_default = self.config.is_enabled(f"always use {vendor}", default=False)
            flags = self.options.flags
            if vendor in flags or (is_default and f"no-{vendor}" not in flags):
                yield from self.config.find_gpu_libraries(vendor).items()
        for path in filter(os.path.exists, self.options.list_items("containlibs")):
            yield os.path.basename(path), path

    def scan_targets(self, real_path: str) -> DirectoryScan:
        """A walk of the image does not enter the default binds, such as the home directory."""
        with super().scan_targets(real_path) as entries:
            return nullcontext(
                [e for e in entries if join_path(real_path, e.name) not in self._default_mounts]
            )

    def has_partial_scan(self, real_path: str) -> bool:
        has_mount = any(os.path.dirname(path) == real_path for path in self._default_mounts)
        return has_mount or super().has_partial_scan(real_path)

    def read_file(self, path: str) -> bytes:
        return self._start_script if path == START_SCRIPT else super().read_file(path)

    def get_program_environment(self, caller_environment: Environment) -> Environment:
        return self._start_result[0]

    @property
    def unresolved_reason(self) -> str:
        return self._start_result[1]

    @lazy
    def _start_result(self) -> tuple[Environment, str]:
        options, caller = self.options, self._caller
        overrides = container_environment.list_overrides(options, self.host, caller)
        script = container_environment.build_start_script(self, overrides, options)
        self._start_script = os.fsencode(script)
        cwd = (options.get_values("pwd", "cwd") or [caller.cwd])[-1]
        is_contained = "contain" in options.flags and not options.get_values("pwd", "cwd")
        if is_contained or not self.is_directory(cwd):
            cwd = self._home.destination or "/"
        variables = {"HOME": self._home.destination} if self._home.destination else {}
        variables["APPTAINER_CONTAINER"] = self.sysroot
        if applications := options.get_values("app"):
            variables["SINGULARITY_APPNAME"] = applications[-1]
        try:
            calls = find_invocations(self, START_SCRIPT, Environment(variables, cwd), ())
            reason = "the image's environment files exit before the program starts"
        except ScriptError as error:
            calls, reason = [], f"the image's environment is not known: {error}"
        if call := next((call for call in calls if call.program == FINAL_COMMAND), None):
            variables, reason = call.environment.variables, ""
            if name := next((n for n in _LOADER_VARIABLES if n in call.unknown_variables), ""):
                reason = f"the image's environment files compute {name} at run time"
        variables = container_environment.restore_host_variables(variables, caller, options)
        return Environment(variables, cwd), reason
