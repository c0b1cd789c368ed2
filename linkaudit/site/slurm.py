"""Finding the site's Slurm.

It is the one whose commands are on the caller's PATH or in the default prefixes, so a copy that
only a target loads is ignored. Of several, the first with a slurm.conf is selected.
"""

from collections.abc import Iterator

from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo, lazy
from linkaudit.records import NamedTuple
from linkaudit.site import probing
from linkaudit.site.assumptions import parse_assumptions
from linkaudit.site.library_search import find_library
from linkaudit.site.probing import Scheduler, SiteContext
from linkaudit.site.slurm_conf import INCLUDES_BESIDE_MAIN_FILE_FROM, SlurmConf
from linkaudit.site.slurm_files import CONFIGLESS, SlurmLibrary, read_plugin
from linkaudit.site.versions import Releases, Version, parse_version

_COMMANDS = ("srun", "sbatch", "scontrol", "sinfo", "slurmd")
_DEFAULT_CONF_PATHS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/etc/slurm.conf")
_STOCK_PLUGINS = ("auth_*.so", "mpi_*.so", "select_*.so", "cred_*.so")
_HEADER_VERSION = r"define\s+SLURM_VERSION_NUMBER\s+0x([0-9a-fA-F]{5,6})\b"


class Installation(NamedTuple):
    prefix: str = ""
    command: str = ""
    library: Object | None = None
    plugin_directory: str = ""


class Slurm:
    def __init__(self, context: SiteContext) -> None:
        self._context, self._root = context, context.root
        self.releases = Releases(context.rulebook.get_table("slurm_releases"))
        self.libraries: Memo[Object, SlurmLibrary] = Memo(
            lambda library: SlurmLibrary(library, self.releases)
        )
        self._confs: Memo[tuple[str, Version], SlurmConf] = Memo(self._parse_conf)

    def _parse_conf(self, key: tuple[str, Version]) -> SlurmConf:
        return SlurmConf(
            self._root, key[0], self._context.rulebook.get_table("slurm_records"), key[1]
        )

    def _get_conf(self, path: str, library: Object | None) -> SlurmConf | None:
        if not path:
            return None
        version = self._get_reader_version(library)
        if version:  # releases that resolve Include alike share one parse
            is_recent = version >= INCLUDES_BESIDE_MAIN_FILE_FROM
            version = INCLUDES_BESIDE_MAIN_FILE_FROM if is_recent else (22, 5)
        return self._confs[path, version]

    def _get_reader_version(self, library: Object | None) -> Version:
        """The version that parses slurm.conf for `library`, or for the site's commands if None."""
        install = self.install
        installed = self.libraries[install.library].version if install.library else ()
        version = self.libraries[library].version if library else ()
        is_site_library = (
            library and version == installed and is_within(library.real_path, install.prefix)
        )
        if version and not is_site_library:
            return version
        assumed_version = parse_assumptions(self._context.settings, self._context.rulebook).get(
            "slurm", ""
        )
        if version := parse_version(assumed_version) or installed:
            return version
        plugin = self._read_stock_plugin_version([install.plugin_directory])
        return (plugin or self._read_header_version(install.prefix or "/usr"))[0]

    def get_library_conf(
        self, library: Object | None, environment: Environment
    ) -> SlurmConf | None:
        """The configuration that a libslurm reads."""
        return self._get_conf(self._find_conf_path(library, environment), library)

    def _find_conf_path(self, library: Object | None, environment: Environment) -> str:
        if configured_path := environment.get("SLURM_CONF"):  # it has no fallback
            return join_path(environment.cwd, configured_path)
        built_in = self.libraries[library].default_conf if library else ""
        default_paths = (built_in,) if built_in else _DEFAULT_CONF_PATHS
        return probing.find_first_existing(self._root, (*default_paths, CONFIGLESS))

    @lazy
    def install(self) -> Installation:
        first = None
        for install in self._list_installations():
            if self._find_install_conf(install):
                return install
            first = first or install
        return first or Installation()

    @lazy
    def conf(self) -> SlurmConf | None:
        return self._get_conf(self._find_site_conf(self.install), None)

    def _find_site_conf(self, install: Installation) -> str:
        path = self._find_install_conf(install)
        return path or self._find_conf_path(None, self._context.environment)

    def _find_install_conf(self, install: Installation) -> str:
        if path := self._find_conf_path(install.library, self._context.environment):
            return path
        prefix_paths = [
            join_path(install.prefix, name) for name in ("etc/slurm.conf", "etc/slurm/slurm.conf")
        ]
        return probing.find_first_existing(self._root, prefix_paths)

    def _list_installations(self) -> Iterator[Installation]:
        seen = set()
        for command in probing.find_commands(self._context, *_COMMANDS):
            if (prefix := probing.get_command_prefix(self._root, command)) not in seen:
                seen.add(prefix)
                install = self._probe_installation(prefix, command)
                if (
                    install.library
                    or install.plugin_directory
                    or self._read_header_version(prefix)[0]
                ):
                    yield install  # and not a site's wrapper script
        for prefix in self._context.rulebook.get_table("scheduler_prefixes"):
            install = self._probe_installation(prefix, "")
            # Distributions install the library alone as a dependency of other packages.
            if self._read_stock_plugin_version([install.plugin_directory]) or (
                (install.library or self._read_header_version(prefix)[0])
                and self._find_site_conf(install)
            ):
                yield install

    def _probe_installation(self, prefix: str, command: str) -> Installation:
        root, files = self._root, self._context.files
        library_directories = probing.list_library_directories(root, prefix)
        plugins = [
            join_path(library_directory, name)
            for library_directory in library_directories
            for name in ("slurm", "slurm-wlm")
        ]
        directory = probing.find_first_existing(root, plugins)
        library = files.get(join_path(directory, "libslurmfull.so")) or self._find_needed_libslurm(
            command
        )
        if not library:
            paths = [
                p
                for library_directory in library_directories
                for p in probing.list_matching_paths(root, library_directory, "libslurm.so*")
            ]
            libraries = filter(None, map(files.get, paths))
            library = max(
                libraries, key=lambda candidate: self.libraries[candidate].version, default=None
            )
        if library and not directory:
            built_in = self.libraries[library].default_plugin_directory
            directory = probing.find_first_existing(root, [built_in])
        return Installation(prefix, command, library, directory)

    def _find_needed_libslurm(self, command: str) -> Object | None:
        """The libslurm that a command needs."""
        files = self._context.files
        program = files.get(command) if command else None
        for name in program.file.needed if program else ():
            if program and probing.get_basename(name).startswith("libslurm"):
                return find_library(files, program, name)
        return None

    @lazy
    def plugin_directories(self) -> list[str]:
        configured_path = self.conf.get_value("PluginDir") if self.conf else ""
        return [
            p for p in (configured_path or self.install.plugin_directory).split(":") if p[:1] == "/"
        ]

    def _read_stock_plugin_version(self, directories: list[str]) -> tuple[Version, str] | None:
        for pattern in _STOCK_PLUGINS:
            for directory in filter(None, directories):
                for path in probing.list_matching_paths(self._root, directory, pattern):
                    plugin_object = self._context.files.get(path)
                    if (plugin := plugin_object and read_plugin(plugin_object)) and plugin.version:
                        return plugin.version, f"plugin_version in {path}"
        return None

    def _detect_version(self) -> tuple[Version, str]:
        library = self.install.library
        # PluginDir may list an older release's directory too, for programs that still need it.
        plugin_versions = list(
            filter(None, (self._read_stock_plugin_version([d]) for d in self.plugin_directories))
        )
        library_version = (
            self.libraries[library].version if library and len(plugin_versions) != 1 else ()
        )
        if plugin_versions:
            return next(
                (candidate for candidate in plugin_versions if candidate[0] == library_version),
                plugin_versions[0],
            )
        if library and library_version:
            return (
                library_version,
                f"the {'version string' if library_version[2:] else 'soname'} "
                f"of {library.real_path}",
            )
        return self._read_header_version(self.install.prefix) if self.install.prefix else ((), "")

    def _read_header_version(self, prefix: str) -> tuple[Version, str]:
        for name in ("slurm_version.h", "slurm.h"):
            path = join_path(prefix, f"include/slurm/{name}")
            if digits := probing.search_text_file(self._root, path, _HEADER_VERSION):
                return tuple(bytes.fromhex(digits.zfill(6))), f"SLURM_VERSION_NUMBER in {path}"
        for library_directory in probing.list_library_directories(self._root, prefix):
            path = f"{library_directory}/pkgconfig/slurm.pc"
            if text := probing.search_text_file(self._root, path, r"^Version:\s*(\S+)"):
                return parse_version(text), path
        return (), ""

    def detect_scheduler(self) -> Scheduler | None:
        conf, install = self.conf, self.install
        if not (install.prefix or conf):
            return None
        version, evidence = self._detect_version()
        directories = list(filter(None, map(self._root.resolve_directory, self.plugin_directories)))
        if install.library:
            directories.append(probing.get_dirname(install.library.real_path))
        if install.prefix:
            directories += probing.list_library_directories(self._root, install.prefix)
        return Scheduler(
            "slurm",
            version,
            evidence or install.command or (conf.path if conf else install.prefix),
            configured=conf is not None,
            problems=tuple(problem.text for problem in conf.problems) if conf else (),
            directories=tuple(directories),
        )
