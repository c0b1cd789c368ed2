"""Which images of GPU code a GPU and its driver can use.

CUDA machine code runs on a GPU of the same major architecture and at least its minor one. PTX is
compiled by the driver for any GPU at least as new, if the driver knows that version of PTX. The
suffix `a` ties either to one architecture, and `f` to one major architecture.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from linkaudit.elf.device_code import CUDA_SECTION, HIP_SECTION, Bundle, DeviceImage, read_bundles
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context
from linkaudit.site.gpus import find_gpus
from linkaudit.site.versions import Version, format_version, parse_version

_PTX_TO_CUDA_MAJOR = 4  # PTX 8.x is CUDA 12.x


class Fault(NamedTuple):
    case: str
    gpu: str
    fields: dict[str, str]


class GpuSupport:
    def __init__(self, context: Context, data: Mapping[str, Any]) -> None:
        self._gpus, self._driver_name = find_gpus(context), data["driver"]
        self._compilers = Globs(data["run_time_compilers"])
        get_table = context.rulebook.get_table
        self._branches = {int(k): parse_version(v) for k, v in get_table("cuda_drivers").items()}
        self._ptx_releases, self._generic_targets = (
            get_table("ptx_releases"),
            get_table("amd_generic"),
        )
        self.is_known = any(self._gpus)

    def get_driver_release(self, process: Process) -> Version:
        """The newest CUDA release that the driver supports; empty if that is not known."""
        if self._gpus.assumed_cuda or not self._gpus.driver_branch:
            return self._gpus.assumed_cuda
        # NVIDIA's forward-compatibility package puts a newer libcuda on the search path.
        library = process.get_route(process.head)[self._driver_name].object
        suffix = parse_version(library.real_path.rpartition(".so.")[2]) if library else ()
        return self._branches.get(max((*suffix[:1], self._gpus.driver_branch)), ())

    def find_faults(self, loaded_object: Object, driver: Version) -> Iterator[Fault]:
        runtime = re.fullmatch(r"libcudart(?:-\w+)?\.so\.(\d\d).*", loaded_object.label)
        if runtime and driver and int(runtime[1]) > driver[0]:
            yield _create_fault("runtime", "", set(), driver, (int(runtime[1]), 0))
        for section, prefix in ((CUDA_SECTION, "sm_"), (HIP_SECTION, "gfx")):
            gpus = [name for name in self._gpus.architectures if name.startswith(prefix)]
            bundles = read_bundles(loaded_object.file.host_path, section) if gpus else set()
            for gpu in gpus if bundles else ():
                if fault := self._check_bundles(loaded_object, bundles, gpu, driver):
                    yield fault

    def _check_bundles(
        self, loaded_object: Object, bundles: set[Bundle], gpu: str, driver: Version
    ) -> Fault | None:
        """If only some bundles fit, the file has kernels for each GPU and chooses among them."""
        images = set[DeviceImage]().union(*bundles)
        fitting = [image for image in images if self._can_run(image, gpu)]
        releases = [self._get_required_release(image) for image in fitting]
        if releases and not (driver and min(releases) > driver):
            return None
        file = loaded_object.file
        if any(name in self._compilers for name in (*file.needed, *file.symbols.imports)):
            return _create_fault("compiles", gpu, images, driver, ())
        return _create_fault("ptx" if releases else "", gpu, images, driver, min(releases or [()]))

    def _can_run(self, image: DeviceImage, gpu: str) -> bool:
        if gpu.startswith("gfx"):
            generic = Globs(self._generic_targets.get(image.architecture, ()))
            return image.architecture == gpu or gpu in generic
        number, actual = int(image.architecture.strip("sm_af")), int(gpu.strip("sm_af"))
        if image.architecture.endswith("a"):
            return number == actual
        is_portable = bool(image.ptx_version) and not image.architecture.endswith("f")
        return number <= actual and (is_portable or number // 10 == actual // 10)

    def _get_required_release(self, image: DeviceImage) -> Version:
        """The oldest driver that compiles an image of PTX; empty for machine code."""
        if not image.ptx_version:
            return ()
        major, minor = image.ptx_version
        listed = self._ptx_releases.get(f"{major}.{minor}")
        return parse_version(listed) if listed else (major + _PTX_TO_CUDA_MAJOR, minor)


def _create_fault(
    case: str, gpu: str, images: set[DeviceImage], driver: Version, toolkit: Version
) -> Fault:
    names = {f"{image.architecture}{' (PTX)' * bool(image.ptx_version)}" for image in images}
    number = gpu.removeprefix("sm_")
    flag = f"-gencode arch=compute_{number},code=sm_{number}"
    fields = {
        "available": ", ".join(sorted(names, key=lambda name: (len(name), name))),
        "flag": f"--offload-arch={gpu}" if gpu.startswith("gfx") else flag,
        "driver": format_version(driver),
        "toolkit": format_version(toolkit),
    }
    return Fault(case, gpu, fields)
