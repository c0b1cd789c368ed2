"""GPU code that the node's GPU or driver cannot run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks.base import CannotCheckError, ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.checks.machine._gpu_support import GpuSupport

_KERNEL_DRIVERS = ("/proc/driver/nvidia", "/sys/class/kfd")


class Check(ProcessCheck):
    DATA = ("driver", "run_time_compilers")

    def prepare(self) -> None:
        context = self.context
        self._support: GpuSupport | None = None
        # Most audits run on a node with no GPU, and then import and read nothing more.
        if context.settings.assume or any(map(context.root.resolve_directory, _KERNEL_DRIVERS)):
            from linkaudit.checks.machine._gpu_support import GpuSupport

            self._support = GpuSupport(context, self.rule.data)
        else:
            self.conditions = ()
        self._facts: Memo[tuple[Object, tuple[int, ...], bool], list[Fact]] = Memo(
            lambda key: list(self._check_file(*key))
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if self._support and self._support.is_known:
            driver = self._support.get_driver_release(process)
            # A plugin, or a library by itself, may never be asked to use the GPU.
            is_linked = process.main.file.is_program and not process.base
            for loaded_object in process.added:
                yield from self._facts[loaded_object, driver, is_linked]

    def _check_file(
        self, loaded_object: Object, driver: tuple[int, ...], is_linked: bool
    ) -> Iterator[Fact]:
        from linkaudit.elf.errors import ElfError

        try:
            faults = list(self._support.find_faults(loaded_object, driver)) if self._support else []
        except ElfError as error:
            raise CannotCheckError(f"{loaded_object.path}: {error}") from None
        for case, gpu, fields in faults:
            if not is_linked and f"{case}-optional".lstrip("-") in self.rule.cases:
                case = f"{case}-optional".lstrip("-")
            yield self.rule.create_fact(
                case,
                cause=[loaded_object.real_path, gpu],
                objects=[loaded_object],
                details=[("has code for", fields["available"])] if fields["available"] else [],
                subjects=[loaded_object.real_path],
                explains=(),
                symbols=(),
                file=loaded_object.label,
                gpu=gpu,
                **fields,
            )
