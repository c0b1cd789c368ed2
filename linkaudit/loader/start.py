"""Starting a program: its interpreter, secure mode, LD_LIBRARY_PATH and preloads."""

import os
import stat
from collections.abc import Iterable

from linkaudit.elf.errors import DamagedError, ElfError
from linkaudit.errors import LinkauditError
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files, Object
from linkaudit.loader.interpreter import is_glibc
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.loader.search import Search, System
from linkaudit.memo import Memo
from linkaudit.prefix import list_prefixes

_MAX_PROGRAM_CANDIDATES = 20


class InterpreterError(LinkauditError):
    """The kernel would refuse to start the program."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"interpreter {path}: {cause}")
        self.path, self.cause = path, cause


class NotModelledError(LinkauditError):
    """There is no glibc loader to model. The text is the reason to skip."""


class Loader:
    def __init__(self, files: Files, interpreter: str = "") -> None:
        """`interpreter` is for shared libraries, which name none themselves."""
        self.files, self._interpreter = files, interpreter
        self.systems: Memo[Object, System] = Memo(lambda loader: System(files, loader))
        self._searches: Memo[tuple[System, str, str, str, bool], Search] = Memo(
            lambda key: Search(*key)
        )
        self._site_preloads: Memo[System, list[str]] = Memo(_read_site_preloads)
        self._programs_by_directory: Memo[str, list[Object]] = Memo(self._find_program_in)
        self._prefix_programs: Memo[str, list[Object]] = Memo(self._find_prefix_programs)
        self._templates: dict[tuple[object, ...], Process] = {}

    def start(
        self, main: Object, environment: Environment, known: Iterable[Object] = ()
    ) -> Process:
        """Load a program, or a library as `ldd` would."""
        if main.file.is_program and not main.file.interpreter:
            raise NotModelledError("statically linked: it loads no libraries")
        if main.file.is_program and main.origin != main.real_path.rpartition("/")[0]:
            main = self.files.open_object(
                main.real_path, is_real=True
            )  # the kernel resolves a program's path
        system = self.systems[self._find_loader(main, environment)]
        if not main.file.is_program and (
            system.has_foreign_glibc[main.origin]
            or system.has_foreign_glibc[main.origin.rpartition("/")[0] or "/"]
        ):
            raise NotModelledError("part of another system's C library directory; use --sysroot")
        library_path, preload = environment.get("LD_LIBRARY_PATH"), environment.get("LD_PRELOAD")
        secure = _is_secure(main, check_capabilities=bool(library_path or preload))
        library_path = "" if secure else library_path
        origin = main.origin if "$" in library_path else ""
        search = self._searches[system, library_path, origin, environment.cwd, secure]
        preloads = preload.replace(":", " ").split()
        if secure:
            preloads = [name for name in preloads if _is_trusted_preload(search, main, name)]
        preloads += self._site_preloads[system]
        if preloads or known:
            return Process.start(search, environment, main, preloads, known)
        # The programs or plugins of one package mostly load the same libraries.
        route, inherited = search.plans[main, ()]
        key = (id(route), inherited, *main.file.dependencies)
        template = self._templates.get(key)
        process = template and template.replace_main(main, environment)
        if process is None:
            process = self._templates[key] = Process.start(search, environment, main)
        return process

    def _find_loader(self, main: Object, environment: Environment) -> Object:
        file = main.file
        declared_path = file.interpreter if file.is_program else None
        path = join_path(
            environment.cwd, declared_path or self._interpreter or self._infer_interpreter(main)
        )
        try:
            loader = self.files.open_object(path)
            if loader.file.machine is not file.machine:
                raise InterpreterError(path, f"built for {loader.file.machine.name}")
        except (ElfError, InterpreterError) as error:
            native = self.files.get(file.machine.interpreter)
            if "musl" in path or not (native or self._is_native(main)):
                platform = "musl" if "musl" in path else file.machine.name
                raise NotModelledError(
                    f"built for {platform}, whose loader {path} is not here; use --sysroot"
                ) from None
            if isinstance(error, InterpreterError):
                raise
            raise InterpreterError(path, str(error)) from None
        if not is_glibc(loader):
            raise NotModelledError(f"its loader {path} is not glibc's")
        if declared_path and not file.tags:  # klibc's loader needs none
            raise DamagedError("corrupt: no dynamic section")
        if declared_path and not loader.file.mode & 0o111:
            raise InterpreterError(path, "not executable")
        return loader

    def _is_native(self, main: Object) -> bool:
        """A root with no loader at all for this machine's own programs is broken, not foreign."""
        return main.file.machine.name.replace("-", "_") == os.uname().machine

    def _infer_interpreter(self, library: Object) -> str:
        """The interpreter of the programs installed with `library`, or else the ABI's default."""
        file = library.file
        if any(name == "libc.so" or name.startswith("libc.musl") for name in file.needed):
            raise NotModelledError("built for another C library than glibc")
        for program in self._prefix_programs[library.origin]:
            loader = self.files.get(program.file.interpreter or "")
            if loader and loader.file.machine is file.machine and is_glibc(loader):
                return loader.path
        return file.machine.interpreter

    def _find_prefix_programs(self, directory: str) -> list[Object]:
        """A program from the `bin` of each prefix that contains a directory."""
        bin_directories = [join_path(prefix, "bin") for prefix in list_prefixes(directory)]
        return [
            program for path in bin_directories for program in self._programs_by_directory[path]
        ]

    def _find_program_in(self, directory: str) -> list[Object]:
        for name in self.files.root.list_names(directory)[:_MAX_PROGRAM_CANDIDATES]:
            candidate = self.files.get(join_path(directory, name))
            if (
                candidate
                and candidate.file.interpreter
                and candidate.file.interpreter.startswith("/")
            ):
                return [candidate]
        return []


def _read_site_preloads(system: System) -> list[str]:
    lines = os.fsdecode(system.read_optional(system.interpreter.preload_file)).splitlines()
    return [name for line in lines for name in line.partition("#")[0].replace(":", " ").split()]


def _is_secure(main: Object, *, check_capabilities: bool) -> bool:
    """Whether the program gains privileges when an ordinary user runs it."""
    file = main.file
    if not file.is_program:
        return False
    setgid = stat.S_ISGID | stat.S_IXGRP
    if file.mode & stat.S_ISUID or file.mode & setgid == setgid:
        return True
    try:
        return check_capabilities and bool(os.getxattr(file.host_path, "security.capability"))
    except OSError:
        return False


def _is_trusted_preload(search: Search, main: Object, name: str) -> bool:
    candidate = None if "/" in name else search.plans[main, ()][0][name].object
    return bool(candidate and candidate.file.mode & stat.S_ISUID)
