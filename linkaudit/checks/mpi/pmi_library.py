"""Another vendor's libpmi that is loaded instead of Slurm's."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_load_reason
from linkaudit.checks.base import NoSiteError, ProcessCheck
from linkaudit.checks.mpi._pmi import CRAY, FLUX, PmiClients
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import LIBRARY_PATH
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import find_first_existing, get_basename, get_dirname
from linkaudit.site.site import NO_SCHEDULER, Site
from linkaudit.text import quote_shell_word


class Check(ProcessCheck):
    DATA = ("names", "makers")

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        tree, vendors = (
            self.context.get_shared(MpiTrees).get_tree(process),
            self.rule.data["makers"],
        )
        for branch in tree.list_process_branches():
            for library in self.context.libraries.list_loaded(branch.process, "pmi"):
                name, found_by, user, _ = branch.process.load_records[library]
                is_dependency = (
                    user and library in branch.process.added and library is not process.head
                )
                if not (user and is_dependency and get_basename(name) in self.rule.data["names"]):
                    continue
                vendor = self.context.get_shared(PmiClients).client_by_library[library]
                site = self.context.get_shared(Site)
                if vendor not in vendors or (
                    vendor == CRAY and tree.mpi and "Cray" in tree.mpi.vendor
                ):
                    continue
                if not site.present:
                    raise NoSiteError(NO_SCHEDULER)
                slurm, flux = site.schedulers["slurm"], site.schedulers["flux"]
                if (
                    slurm not in site.in_use
                    or not slurm
                    or (vendor == FLUX and flux and flux.configured)
                ):
                    continue
                paths = [f"{directory}/{get_basename(name)}" for directory in slurm.directories]
                slurm_path = find_first_existing(self.context.root, paths)
                if self.context.root.get_real_path(slurm_path or "/") == library.real_path:
                    slurm_path = ""
                fact = self.rule.create_fact(
                    cause=[library.real_path],
                    objects=[user, library],
                    details=[
                        ("loaded", format_load_reason(branch.process, library)),
                        *([("Slurm's", slurm_path)] if slurm_path else []),
                    ],
                    name=get_basename(name),
                    maker=vendors[vendor],
                    directory=library.origin,
                    remedy=_select_remedy(user, library, found_by, slurm_path),
                )
                yield fact._replace(chain=branch.get_chain(library))


def _select_remedy(user: Object, library: Object, found_by: str, slurm_path: str) -> str:
    """`slurm_path` may be empty. LD_LIBRARY_PATH cannot override an RPATH or a path."""
    if not slurm_path:
        return f"install Slurm's {library.label}, and relink {user.label} with it"
    if found_by == LIBRARY_PATH:
        directory = get_dirname(slurm_path)
        return f"remove {library.origin} from LD_LIBRARY_PATH, or put {directory} before it"
    preload = quote_shell_word(slurm_path)
    return f"relink {user.label} with {slurm_path}, or run with LD_PRELOAD={preload}"
