"""What LD_LIBRARY_PATH changes: the libraries that it replaces, or that only it finds."""

from collections.abc import Iterator

from linkaudit.checks._advice import get_rpath_flag
from linkaudit.checks._alternatives import has_same_contents
from linkaudit.checks.base import HAS_LIBRARY_PATH, ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.loader.search import LIBRARY_PATH, RUNPATH
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    DATA = ("effect",)  # "replaces" or "supplies"
    conditions = (HAS_LIBRARY_PATH,)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if not process.search.library_path:
            return
        default_search = process.search.without_library_path
        for library in process.added:
            name, found_by, requester, _ = process.load_records[library]
            if found_by != LIBRARY_PATH or requester is None:
                continue
            if self.context.root.host and library.origin == "/.singularity.d/libs":
                continue  # Apptainer always puts it on the path, for the host's libraries
            default_library, reason, _, _ = default_search.plans[
                requester, process.load_records[requester].inherited
            ][0][name]
            if default_library is None and self.rule.data["effect"] == "supplies":
                yield self.rule.create_fact(
                    cause=[library.origin],
                    objects=[library, requester],
                    details=[(name, f"needed by {requester.label}")],
                    needed_by=requester.label,
                    flag=get_rpath_flag(process, requester),
                    directory=library.origin,
                )
            elif (
                default_library
                and self.rule.data["effect"] == "replaces"
                and not has_same_contents(library, default_library)
            ):
                yield self.rule.create_fact(
                    "" if reason == RUNPATH else "system",
                    cause=[library.real_path, default_library.real_path],
                    objects=[library, default_library, requester],
                    details=[
                        ("loaded", library.path),
                        ("instead of", default_library.path),
                        ("needed by", requester.path),
                    ],
                    name=name,
                    needed_by=requester.label,
                    directory=library.origin,
                )
