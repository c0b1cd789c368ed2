"""The subdirectories that the loader tries, by processor, before each directory itself."""

import os
from functools import cache
from itertools import compress, product

from linkaudit.elf.image import MIN_PAGE_SIZE
from linkaudit.elf.machines import Machine
from linkaudit.loader.interpreter import Interpreter

# Each level's own flags, as /proc/cpuinfo names them. A level includes those before it.
_LEVELS = {
    "x86-64": (
        ("x86-64-v2", "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3"),
        ("x86-64-v3", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"),
        ("x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl"),
    ),
    "ppc64le": (("power9", "power9"), ("power10", "power10")),
    "s390x": (("z13", "vx"), ("z14", "vxd vxe gs"), ("z15", "vxe2 vxp"), ("z16", "vxp2")),
}
_HOSTS = {"x86_64": ("x86-64", "i386")}
_MAX_PAGE_SIZES = {"aarch64": 65536, "ppc64le": 65536}
_PLATFORMS = {"x86-64": "x86_64", "i386": "i686"}

# CPU detection is skipped for a directory that contains none of these names.
SUBDIRECTORY_NAMES = frozenset(
    {"glibc-hwcaps", "tls", "x86_64", "haswell", "avx512_1", "i686", "sse2", "aarch64", "atomics"}
    | {"power8", "power9", "power10"}
)


def is_native(machine: Machine) -> bool:
    """Whether this host runs the code of `machine`."""
    host = os.uname().machine
    return machine.name in _HOSTS.get(host, (host,))


def get_page_sizes(machine: Machine) -> tuple[int, int]:
    """The minimum and maximum page size to expect. For native code both are this kernel's."""
    if is_native(machine):
        return (os.sysconf("SC_PAGE_SIZE"),) * 2
    return MIN_PAGE_SIZE, _MAX_PAGE_SIZES.get(machine.name, MIN_PAGE_SIZE)


@cache
def read_processor_flags(machine: Machine) -> frozenset[str]:
    """This host's CPU flags; empty if it cannot run code for `machine`."""
    if not is_native(machine):
        return frozenset()
    try:
        with open("/proc/cpuinfo", errors="replace") as file:
            cpu_flags = set(file.read(8192).partition("\n\n")[0].lower().replace(",", " ").split())
    except OSError:
        return frozenset()
    if "power11" in cpu_flags:
        cpu_flags.add("power10")
    return frozenset(cpu_flags | {"power9"} if "power10" in cpu_flags else cpu_flags)


def list_levels(machine: Machine) -> list[str]:
    """The glibc-hwcaps levels that this host supports, best first."""
    supported = []
    for name, flags in _LEVELS.get(machine.name, ()):
        if not read_processor_flags(machine).issuperset(flags.split()):
            break
        supported.append(name)
    return supported[::-1]


def get_platform(machine: Machine) -> str:
    """The value of $PLATFORM."""
    flags = read_processor_flags(machine)
    if "genuineintel" in flags and "x86-64-v3" in list_levels(machine):
        return "haswell"
    if machine.name == "ppc64le":
        return next(iter(list_levels(machine)), "power8")
    return _PLATFORMS.get(machine.name, machine.name)


def list_subdirectories(machine: Machine, loader: Interpreter) -> list[str]:
    """The hwcaps subdirectories, in search order."""
    paths = [f"glibc-hwcaps/{level}" for level in list_levels(machine)] if loader.has_levels else []
    if loader.release < (2, 37):  # every combination of these names, longest first
        flags = read_processor_flags(machine)
        names = ["tls", get_platform(machine)]
        if machine.name == "x86-64":
            has_avx512 = "genuineintel" in flags and "x86-64-v4" in list_levels(machine)
            names += ["avx512_1", "x86_64"] if has_avx512 else ["x86_64"]
        else:
            names += [name for name in ("sse2", "atomics") if name in flags]
        paths += [
            "/".join(compress(names, selectors)) for selectors in product((1, 0), repeat=len(names))
        ][:-1]
    return paths
