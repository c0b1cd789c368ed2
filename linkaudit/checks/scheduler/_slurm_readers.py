"""Which slurm.conf each libslurm in a tree will read."""

from collections.abc import Iterator

from linkaudit.checks.scheduler._scheduler_uses import SchedulerUse, SchedulerUses
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.context import Context
from linkaudit.site.site import Site
from linkaudit.site.slurm_conf import SlurmConf


def find_conf_readers(
    context: Context, process: Process
) -> Iterator[tuple[SchedulerUse, Object, SlurmConf | None]]:
    """Merely loading libslurm reads nothing, so only a library that is called counts."""
    uses, site = context.get_shared(SchedulerUses), context.get_shared(Site)
    for use in uses.get_uses(process):
        library = use.library
        if library is None or use.scheduler != "slurm":
            continue
        is_replaced = site.is_upgraded("slurm") and site.owns_library("slurm", library)
        if is_replaced and uses.is_internal(use):
            continue
        if uses.reaches_scheduler(use, uses.list_calls(use, process)):
            conf = site.slurm.get_library_conf(library, process.environment)
            known_path = conf or site.slurm.libraries[library].default_conf
            yield use, library, conf if known_path else site.slurm.conf
