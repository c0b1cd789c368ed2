"""A Slurm or SPANK plugin that the site's Slurm refuses."""

from collections.abc import Iterator

from linkaudit.checks.base import NoSiteError, ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import lazy
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import MpiTrees
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import get_dirname
from linkaudit.site.site import NO_SCHEDULER, Site
from linkaudit.site.slurm_files import SPANK, Plugin, is_plugin_rejected, read_plugin
from linkaudit.site.slurm_plugins import find_spank_plugins
from linkaudit.site.versions import is_version_mismatch


class Check(ProcessCheck):
    DATA = ("stock_spank",)

    def prepare(self) -> None:
        self._site = self.context.get_shared(Site)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        site, target = self._site, process.head
        if self.context.libraries.has_kind(target, "slurm-plugin") and (
            plugin := read_plugin(target)
        ):
            if not site.get_version("slurm"):
                raise NoSiteError("no Slurm was found here" if site.present else NO_SCHEDULER)
            if is_plugin_rejected(
                site.get_version("slurm"), plugin
            ) and not self._is_bundled_with_slurm(target, plugin):
                yield self._create_fact("", target, plugin, [])
        elif target.file.is_program and self.context.get_shared(MpiTrees).get_tree(process).mpi:
            yield from self._plugstack_facts

    def _is_bundled_with_slurm(self, plugin_object: Object, plugin: Plugin) -> bool:
        """Whether it is replaced by the assumed upgrade, or belongs to a second Slurm."""
        site = self._site
        if plugin.type == SPANK and plugin_object.label not in self.rule.data["stock_spank"]:
            return False
        if site.owns_library("slurm", plugin_object):
            return site.is_upgraded("slurm")
        library = self.context.files.get(
            join_path(get_dirname(plugin_object.real_path), "libslurmfull.so")
        )
        return bool(
            library
            and not is_version_mismatch(site.get_library_release("slurm", library), plugin.version)
        )

    @lazy
    def _plugstack_facts(self) -> list[Fact]:
        """The facts for the plugins in plugstack.conf, which every job loads."""
        site = self._site
        if not site.get_version("slurm") or site.is_upgraded("slurm"):
            return []
        is_srun = bool(site.launch and site.launch.is_srun)
        return [
            self._create_fact(
                "" if spank.required and is_srun else "listed",
                spank.object,
                spank.plugin,
                [("required by" if spank.required else "optional in", spank.source)],
            )
            for spank in find_spank_plugins(self.context, site.slurm)
            if is_plugin_rejected(site.get_version("slurm"), spank.plugin)
        ]

    def _create_fact(
        self, case: str, plugin_object: Object, plugin: Plugin, details: list[tuple[str, str]]
    ) -> Fact:
        return self.rule.create_fact(
            case,
            cause=[plugin_object.real_path],
            objects=[plugin_object],
            details=[(f"{plugin.type} plugin", plugin_object.path), *details],
            plugin=plugin_object.label,
            built_for=self._site.format_version("slurm", plugin.version) or "20.11 or earlier",
            site=self._site.describe_scheduler("slurm"),
        )
