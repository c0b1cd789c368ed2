"""The host's Apptainer configuration: default binds, and the libraries of `--nv` and `--rocm`."""

import os
import sys
from contextlib import suppress

from linkaudit.elf.errors import ElfError
from linkaudit.elf.file import read_elf
from linkaudit.loader.cache import Cache
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root

_RUNTIMES = ("apptainer", "singularity")
# Name prefixes, for a machine without nvliblist.conf or rocmliblist.conf.
_DEFAULT_GPU_LIBRARIES = {
    "nv": ("libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so", "libOpenCL.so"),
    "rocm": ("libdrm.so", "libdrm_amdgpu.so", "libnuma.so", "libamdocl64.so", "libOpenCL.so"),
}


class HostConfig:
    def __init__(self, host: Root, environment: Environment) -> None:
        self._host = host
        self._path = environment.get("APPTAINER_CONFIG_FILE") or self._find_file(environment)
        rows = (line.partition("=") for line in self._read_lines(self._path))
        self._directives = [(key.strip(), value.strip()) for key, _, value in rows]

    def _find_file(self, environment: Environment) -> str:
        commands = (self._host.find_command(name, environment.get("PATH")) for name in _RUNTIMES)
        real_paths = (self._host.get_real_path(command) for command in commands if command)
        prefixes = [os.path.dirname(os.path.dirname(path)) for path in real_paths if path]
        paths = (f"{p}/etc/{name}/{name}.conf" for p in (*prefixes, "") for name in _RUNTIMES)
        return next(filter(self._host.get_status, paths), "")

    def _read_lines(self, path: str) -> list[str]:
        try:
            text = os.fsdecode(self._host.read_file(path)) if path else ""
        except OSError:
            return []
        return [line for line in map(str.strip, text.splitlines()) if line[:1] not in ("", "#")]

    def get_values(self, key: str) -> list[str]:
        return [value for name, value in self._directives if name == key]

    def is_enabled(self, key: str, *, default: bool) -> bool:
        values = self.get_values(key)
        return values[-1] == "yes" if values else default

    def find_gpu_libraries(self, vendor: str) -> dict[str, str]:
        """Host paths by library name. `vendor` is `nv` or `rocm`."""
        list_path = self._path and f"{os.path.dirname(self._path)}/{vendor}liblist.conf"
        lines = self._read_lines(list_path) or _DEFAULT_GPU_LIBRARIES[vendor]
        entries = [line for line in lines if line.startswith("lib") or ".so" in line]
        libraries = {os.path.basename(path): path for path in entries if path.startswith("/")}
        with suppress(OSError, ElfError):
            machine = read_elf(os.path.realpath(sys.executable)).machine
            cache = Cache(self._host.read_file("/etc/ld.so.cache"), machine)
            for name in cache.list_names():
                if name.startswith(tuple(entries)):
                    libraries.setdefault(name, cache.get_entries(name)[0][0])
        return {name: path for name, path in libraries.items() if self._host.get_status(path)}
