"""The plugins that srun loads: its PMI servers, and the SPANK stack."""

import re
from collections.abc import Iterator
from contextlib import suppress

from linkaudit.loader.files import Object
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.site import probing
from linkaudit.site.library_search import find_library
from linkaudit.site.probing import SiteContext
from linkaudit.site.slurm import Slurm
from linkaudit.site.slurm_files import Plugin, read_plugin
from linkaudit.site.versions import Version, format_version, parse_version

# The first minor number of libpmix.so.2.MINOR in each major release.
_PMIX_SUFFIXES = ((18, 6), (13, 5), (3, 4), (2, 3), (1, 2), (0, 1))


class PmiPlugin(NamedTuple):
    name: str  # as in --mpi=
    path: str
    major: int = 0  # of the PMIx that it was built for
    pmix: Object | None = None  # the library that it loads
    problem: str = ""  # why it cannot start a job


class SpankPlugin(NamedTuple):
    object: Object
    plugin: Plugin
    required: bool
    source: str  # file and line


def find_pmi_plugins(context: SiteContext, slurm: Slurm) -> dict[str, PmiPlugin]:
    context = context.host
    plugins: dict[str, PmiPlugin] = {}
    # mpi_pmix.so is a link to one of the numbered plugins.
    by_file: Memo[str, PmiPlugin] = Memo(
        lambda real: _read_pmix_plugin(context, context.files.open_object(real))
    )
    for directory in slurm.plugin_directories:
        for path in probing.list_matching_paths(context.root, directory, "mpi_*.so"):
            name = probing.get_basename(path)[4:-3]
            if name not in plugins and context.root.get_real_path(path):
                plugin_object = context.files.get(path) if name.startswith("pmix") else None
                plugin = (
                    by_file[plugin_object.real_path] if plugin_object else PmiPlugin(name, path)
                )
                plugins[name] = plugin._replace(name=name, path=path)
    return plugins


def _read_pmix_plugin(context: SiteContext, plugin_object: Object) -> PmiPlugin:
    major_match = re.search(r"_v(\d\d?)\.so", probing.get_basename(plugin_object.real_path))
    plugin = PmiPlugin("pmix", plugin_object.path, int(major_match[1]) if major_match else 0)
    library_name = next(
        (n for n in plugin_object.file.needed if probing.get_basename(n).startswith("libpmix.so")),
        "",
    )
    if not library_name:  # it calls dlopen, in one directory if that was fixed at build time
        library_name = probing.search_constants(
            plugin_object, r"((?:/[\w.+@/-]*)?libpmix\.so[.\d]*)\0"
        )
        if library_name and "/" not in library_name:
            configured_directory = probing.search_constants(
                plugin_object, r"\0(/(?:[\w.+@-]+/)*lib(?:64)?(?:/[\w.+@-]*)*)\0"
            )
            library_name = (
                join_path(configured_directory, library_name)
                if configured_directory
                else library_name
            )
    if not library_name:
        return plugin
    library = find_library(context.files, plugin_object, library_name)
    if library is None:
        return plugin._replace(problem=f"{plugin_object.path} cannot load {library_name}")
    version = read_pmix_version(library)
    if version and plugin.major and version[0] != plugin.major:
        version_text = format_version(version)
        problem = f"{plugin.path} is for PMIx {plugin.major}, but {library_name} is {version_text}"
        return plugin._replace(pmix=library, problem=problem)
    return plugin._replace(pmix=library)


def read_pmix_version(library: Object) -> Version:
    if version_text := probing.search_constants(library, r"OpenPMIx (\d+\.\d+\.\d+)"):
        return parse_version(version_text)
    suffix = parse_version(library.real_path.rpartition(".so.")[2])
    if len(suffix) < 3 or suffix[0] != 2:
        return ()
    return next((major,) for first, major in _PMIX_SUFFIXES if suffix[1] >= first)


def find_spank_plugins(context: SiteContext, slurm: Slurm) -> Iterator[SpankPlugin]:
    """The plugins that plugstack.conf lists. Its `include`, unlike slurm.conf's, takes a glob."""
    context = context.host
    root, conf = context.root, slurm.conf
    if conf is None:
        return
    stack_paths = [
        join_path(
            probing.get_dirname(conf.path), conf.get_value("PlugStackConfig", "plugstack.conf")
        )
    ]
    seen = set()
    for stack_path in stack_paths:
        if root.get_real_path(stack_path) in seen:
            continue
        seen.add(root.get_real_path(stack_path))
        with suppress(OSError):  # the file is optional
            for number, line in enumerate(probing.read_text(root, stack_path).split("\n"), 1):
                word, name, *_ = (*line.partition("#")[0].split(), "", "")
                if word.lower() == "include":
                    pattern = join_path(probing.get_dirname(stack_path), name)
                    stack_paths += probing.list_matching_paths(
                        root, probing.get_dirname(pattern), probing.get_basename(pattern)
                    )
                elif name:
                    paths = (
                        name,
                        *(join_path(directory, name) for directory in slurm.plugin_directories),
                    )
                    plugin_object = context.files.get(
                        probing.find_first_existing(root, paths) or "/"
                    )
                    if plugin_object and (plugin := read_plugin(plugin_object)):
                        required = word.lower() == "required"
                        yield SpankPlugin(
                            plugin_object, plugin, required, f"{stack_path} line {number}"
                        )
