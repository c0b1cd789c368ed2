"""Everything that is known about the site, each fact with its evidence."""

import os
import re
from collections.abc import Iterator

from linkaudit.elf.machines import MACHINES
from linkaudit.loader.interpreter import is_glibc, read_interpreter
from linkaudit.records import NamedTuple
from linkaudit.site.probing import Fact, Scheduler, SiteContext
from linkaudit.site.site import Site
from linkaudit.site.slurm_files import CONFIGLESS, is_plugin_rejected
from linkaudit.site.slurm_plugins import find_pmi_plugins, find_spank_plugins, read_pmix_version
from linkaudit.site.versions import format_slurm_version, format_version

# Any other value is not shown: a trailing backslash joins the next line, which may hold a secret.
_CONDOR_VALUE_PATTERNS = {
    "DedicatedScheduler": r'"DedicatedScheduler@[\w.@-]*"',
    "STARTD_ATTRS": r"[\w., \t]*",
}


class Section(NamedTuple):
    name: str
    title: str
    version: str
    facts: list[Fact]
    problems: list[str]


class Survey(NamedTuple):
    schedulers: list[Section]
    machine: list[Fact]


def build_survey(context: SiteContext) -> Survey:
    site = Site(context)
    sections = [_build_section(context, site, scheduler) for scheduler in site.present]
    return Survey(sections, list(_list_machine_facts(context, site)))


def _build_section(context: SiteContext, site: Site, scheduler: Scheduler) -> Section:
    name, problems = scheduler.name, list(scheduler.problems)
    facts = [Fact("version", site.format_version(name) or "unknown", scheduler.evidence)]
    if scheduler.installed and site.is_upgraded(name):
        facts.append(
            Fact("installed", site.format_version(name, scheduler.installed), "the installed files")
        )
    facts += scheduler.facts
    if name == "slurm":
        facts += _list_slurm_facts(context, site)
        facts += _list_slurm_plugin_facts(context, site, problems)
    elif name == "htcondor" and (config := site.condor_config):
        problems += config.problems
        for key, pattern in _CONDOR_VALUE_PATTERNS.items():
            if value := config.get_value(key, "STARTD"):
                text = value.text if re.fullmatch(pattern, value.text) else "malformed"
                facts.append(Fact(key, text, value.source))
    title = site.table[name]["title"]
    return Section(name, title, site.format_version(name), facts, list(dict.fromkeys(problems)))


def _list_slurm_facts(context: SiteContext, site: Site) -> Iterator[Fact]:
    slurm, version = site.slurm, site.get_version("slurm")
    conf, install = slurm.conf, slurm.install
    if number := slurm.releases.get_soname_number(version):
        oldest = format_slurm_version(slurm.releases.get_oldest_client(version))
        yield Fact("library", f"libslurm.so.{number}", "the release")
        yield Fact(
            "accepts clients", f"{oldest} to {format_slurm_version(version[:2])}", "the release"
        )
    if install.command:
        yield Fact("command", install.command, "PATH, then the default prefixes")
    if conf is None:
        yield Fact("configuration", "none", "no $SLURM_CONF, and no file at the default paths")
    else:
        conf_source = "slurmd's configless cache" if conf.path == CONFIGLESS else "the default path"
        configured_path = context.environment.get("SLURM_CONF")
        yield Fact("configuration", conf.path, "$SLURM_CONF" if configured_path else conf_source)
        yield from (Fact("included", path, "Include") for path in conf.files[1:])
        if conf.get_setting("ClusterName"):
            yield Fact(
                "cluster",
                conf.get_value("ClusterName"),
                _format_setting_source(site, "ClusterName"),
            )
        yield Fact(
            "MpiDefault",
            conf.get_value("MpiDefault", "none"),
            _format_setting_source(site, "MpiDefault"),
        )
    if mpi_type := context.environment.get("SLURM_MPI_TYPE"):
        yield Fact("default --mpi", mpi_type, "$SLURM_MPI_TYPE")
    for directory in slurm.plugin_directories:
        yield Fact("plugin directory", directory, _format_setting_source(site, "PluginDir"))


def _format_setting_source(site: Site, key: str) -> str:
    setting = site.slurm.conf.get_setting(key) if site.slurm.conf else None
    return f"{setting.path} line {setting.line}" if setting else "Slurm's default"


def _list_slurm_plugin_facts(
    context: SiteContext, site: Site, problems: list[str]
) -> Iterator[Fact]:
    for plugin in find_pmi_plugins(context, site.slurm).values():
        yield Fact("PMI plugin", plugin.name, plugin.path)
        if plugin.pmix:
            version = format_version(read_pmix_version(plugin.pmix)) or "unknown"
            yield Fact(f"PMIx for {plugin.name}", version, plugin.pmix.real_path)
        if plugin.problem:
            problems.append(plugin.problem)
    for spank in find_spank_plugins(context, site.slurm):
        yield Fact("SPANK plugin", spank.object.path, spank.source)
        if is_plugin_rejected(site.get_version("slurm"), spank.plugin):
            build_version = format_slurm_version(spank.plugin.version) or "20.11 or earlier"
            problems.append(
                f"{spank.object.path} was built for Slurm {build_version}, and is refused"
            )


def _list_machine_facts(context: SiteContext, site: Site) -> Iterator[Fact]:
    native = os.uname().machine
    machines = sorted(MACHINES.values(), key=lambda m: m.name.replace("-", "_") != native)
    loaders = filter(None, (context.files.get(machine.interpreter) for machine in machines))
    if "glibc" not in site.assumed and (loader := next(filter(is_glibc, loaders), None)):
        yield Fact("glibc", format_version(read_interpreter(loader).release), loader.real_path)
    for name in ("glibc", "cpu"):
        if value := site.assumed.get(name):
            yield Fact(name, value, f"--assume {name}={value}")
