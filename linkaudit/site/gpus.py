"""The node's GPUs and CUDA driver, from the kernel's files or `--assume`."""

import os
import re
from contextlib import suppress

from linkaudit.globs import Globs
from linkaudit.records import NamedTuple
from linkaudit.site.probing import SiteContext
from linkaudit.site.versions import Version, parse_version

_NVIDIA = "/proc/driver/nvidia"
_AMD_NODES = "/sys/class/kfd/kfd/topology/nodes"


class Gpus(NamedTuple):
    architectures: tuple[str, ...]  # such as sm_90 and gfx90a
    driver_branch: int  # of NVIDIA's kernel module, such as 580; 0 if there is none
    assumed_cuda: Version  # the CUDA release that the driver supports, from `--assume`


def find_gpus(context: SiteContext) -> Gpus:
    assumed = {}
    if context.settings.assume:
        from linkaudit.site.assumptions import parse_assumptions

        assumed = parse_assumptions(context.settings, context.rulebook)
    if "gpu" in assumed:  # another node is meant, so this one's driver says nothing
        architectures, branch = assumed["gpu"].split(","), 0
    else:
        architectures = [*_list_nvidia_gpus(context), *_list_amd_gpus(context)]
        match = re.search(r" (\d{3})\.\d+", _read_text(context, f"{_NVIDIA}/version"))
        branch = int(match[1]) if match else 0
    cuda = parse_version(assumed.get("cuda-driver", ""))
    return Gpus(tuple(dict.fromkeys(architectures)), branch, (*cuda, 0)[:2] if cuda else ())


def _list_nvidia_gpus(context: SiteContext) -> list[str]:
    architectures = []
    for name in context.root.list_names(f"{_NVIDIA}/gpus"):
        match = re.search(
            r"Model:\s*(.*)", _read_text(context, f"{_NVIDIA}/gpus/{name}/information")
        )
        model = f" {match[1].replace('-', ' ')} " if match else ""
        table = context.rulebook.get_table("nvidia_models")
        matches = (key for key, names in table.items() if model in Globs(f"* {n} *" for n in names))
        architectures.append(next(matches, ""))
    return list(filter(None, architectures))


def _list_amd_gpus(context: SiteContext) -> list[str]:
    architectures = []
    for name in context.root.list_names(_AMD_NODES):
        text = _read_text(context, f"{_AMD_NODES}/{name}/properties")
        match = re.search(r"gfx_target_version (\d{5,6})\b", text)  # 0 for a CPU
        if match:
            number = int(match[1])
            architectures.append(f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}")
    return architectures


def _read_text(context: SiteContext, path: str) -> str:
    """The kernel reports a size of 0 for these files, so `Root.read_file` would read nothing."""
    with suppress(OSError):
        descriptor = os.open(
            context.root.get_host_path(context.root.resolve_path(path)), os.O_RDONLY | os.O_NONBLOCK
        )
        try:
            return os.fsdecode(os.read(descriptor, 1 << 16))
        finally:
            os.close(descriptor)
    return ""
