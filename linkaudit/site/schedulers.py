"""Finding the schedulers other than Slurm, and the release of their client libraries."""

import re
from collections.abc import Callable, Iterable

from linkaudit.elf.contents import find_byte_strings
from linkaudit.loader.files import Object
from linkaudit.loader.root import Root, join_path
from linkaudit.site import probing
from linkaudit.site.libraries import get_needed_names
from linkaudit.site.probing import Fact, Scheduler, SiteContext
from linkaudit.site.versions import Version, parse_version

_PKG_CONFIG = {"openpbs": "pbs.pc", "flux": "flux-core.pc"}
_VersionEvidence = tuple[Version, str]  # with its evidence


def read_release(root: Root, name: str, elf_object: Object) -> _VersionEvidence:
    """The release that one of a scheduler's libraries or programs belongs to."""
    if name == "gridengine":
        text = probing.read_symbol_text(elf_object.file, "GDI_VERSION")
        text = text or probing.search_constants(
            elf_object, r"(?s)Grid Engine\0.{0,32}?(\d+\.\d+\.\d+)\0"
        )
        if text:
            return parse_version(text), f"the version string of {elf_object.real_path}"
        return _read_installer_version(root, probing.get_install_prefix(elf_object.real_path))
    if name == "htcondor":
        text = probing.search_constants(elf_object, r"\$CondorVersion: (\d[\d.]+)")
        return parse_version(text) or parse_name_release(elf_object.label), elf_object.real_path
    if name == "lsf":
        return _parse_lsf_directory(elf_object.real_path)
    return _read_pkg_config_version(root, name, [probing.get_dirname(elf_object.real_path)])


def _read_installer_version(root: Root, sge_root: str) -> _VersionEvidence:
    """Open Cluster Scheduler 9 formats its version at run time, so only `inst_sge` states it."""
    return _read_version(
        root, join_path(sge_root, "inst_sge"), _build_assignment_pattern("SGE_VERSION")
    )


def get_condor_home(root: Root) -> str:
    """`~condor`; empty if /etc/passwd has no such user."""
    return probing.search_text_file(root, "/etc/passwd", r"^condor:(?:[^:\n]*:){4}(/[^:\n]*)")


def parse_name_release(name: str) -> Version:
    """The version in a name such as libcondor_utils_X_Y_Z.so."""
    return parse_version(name.partition(".so")[0].replace("_", "."))


def _read_pkg_config_version(root: Root, name: str, directories: Iterable[str]) -> _VersionEvidence:
    paths = [
        f"{directory}/pkgconfig/{_PKG_CONFIG.get(name, name + '.pc')}" for directory in directories
    ]
    return _select_first_version(_read_version(root, path, r"^Version:\s*(\S+)") for path in paths)


def _read_version(root: Root, path: str, pattern: str) -> _VersionEvidence:
    return parse_version(probing.search_text_file(root, path, pattern)), path


def _build_assignment_pattern(name: str) -> str:
    """The pattern of a shell assignment."""
    return rf"""^\ufeff?[ \t]*(?:export +)?{name}[ \t]*=[ \t]*["']?([^\s"'#]+)"""


def _select_first_version(candidates: Iterable[_VersionEvidence]) -> _VersionEvidence:
    return next((detected for detected in candidates if detected[0]), ((), ""))


def _parse_lsf_directory(path: str) -> _VersionEvidence:
    match = re.search(r"/(\d+\.\d[\d.]*)/[^/]+/(?:lib|bin|etc)(?:/|$)", path)
    return parse_version(match[1]) if match else (), f"the directory name in {path}"


def _parse_file_name_version(path: str) -> Version:
    return parse_version(probing.get_basename(path))


def _read_elf_version(context: SiteContext, name: str, paths: Iterable[str]) -> _VersionEvidence:
    elf_objects = filter(None, map(context.files.get, paths))
    return _select_first_version(
        read_release(context.root, name, elf_object) for elf_object in elf_objects
    )


def _create_scheduler(
    context: SiteContext,
    name: str,
    detected: _VersionEvidence,
    conf: tuple[str, str],
    directories: Iterable[str],
    presence_evidence: str = "",
) -> Scheduler:
    """`conf` is its configuration file, if any, and how that was found."""
    path, conf_source = conf
    problems = []
    try:
        if path:
            context.root.read_file(path)
    except OSError as error:
        problems.append(f"{path}: {error.strerror}")
    return Scheduler(
        name,
        detected[0],
        detected[1] or presence_evidence or path,
        configured=bool(path),
        facts=(Fact("configuration", path, conf_source),) if path else (),
        problems=tuple(problems),
        directories=tuple(
            filter(None, map(context.root.resolve_directory, filter(None, directories)))
        ),
    )


def _find_configuration(
    context: SiteContext, variable: str, *default_paths: str
) -> tuple[str, str]:
    if configured_path := context.environment.get(variable):
        return join_path(context.environment.cwd, configured_path), f"${variable}"
    return probing.find_first_existing(context.root, default_paths), "the default path"


def _list_command_library_directories(context: SiteContext, command: str) -> list[str]:
    prefix = probing.get_command_prefix(context.root, command)
    return probing.list_library_directories(context.root, prefix) if command else []


def _detect_gridengine(context: SiteContext) -> Scheduler | None:
    root, get_variable = context.root, context.environment.get
    install_root = join_path(
        context.environment.cwd, get_variable("SGE_ROOT") or "/var/lib/gridengine"
    )
    common = f"{install_root}/{get_variable('SGE_CELL') or 'default'}/common"
    conf = probing.find_first_existing(root, (f"{common}/bootstrap", f"{common}/act_qmaster"))
    if not conf:
        return None
    directories = [
        *probing.list_matching_paths(root, f"{install_root}/bin", "*"),
        *probing.list_matching_paths(root, f"{install_root}/lib", "*"),
    ]
    directories += [
        f"{install_root}/bin",
        f"{install_root}/lib",
        "/usr/lib/gridengine",
        "/usr/lib/gridengine-drmaa/lib",
    ]
    paths = [
        p
        for directory in directories
        for p in probing.list_matching_paths(root, directory, "qsub", "libdrmaa.so*")
    ]
    conf_source = "$SGE_ROOT" if get_variable("SGE_ROOT") else "the default path"
    detected = _select_first_version(
        [
            _read_elf_version(context, "gridengine", paths),
            _read_installer_version(root, install_root),
        ]
    )
    if not detected[0]:  # written at installation, so a patch release does not update it
        detected = _read_version(root, f"{common}/bootstrap", r"^# Version: (\d+\.\d+)")
        detected = _select_first_version([detected])
    return _create_scheduler(context, "gridengine", detected, (conf, conf_source), directories)


def _detect_htcondor(context: SiteContext) -> Scheduler | None:
    default_paths = ("/etc/condor/condor_config", "/usr/local/etc/condor_config")
    path, conf_source = _find_configuration(context, "CONDOR_CONFIG", *default_paths)
    if not path and (home := get_condor_home(context.root)):
        path, conf_source = (
            probing.find_first_existing(context.root, [join_path(home, "condor_config")]),
            "~condor",
        )
    only_environment = context.environment.get("CONDOR_CONFIG") == "ONLY_ENV"
    command = next(probing.find_commands(context, "condor_submit", "condor_version"), "")
    if not (path or command):
        return None
    directories = _list_command_library_directories(context, command or "/usr/bin/condor_submit")
    directories += [f"{directory}/condor" for directory in directories]
    paths = [
        p
        for directory in directories
        for p in probing.list_matching_paths(context.root, directory, "libcondor_utils*")
    ]
    program = context.files.get(command) if command else None
    paths.sort(
        key=lambda p: not (program and probing.get_basename(p) in get_needed_names(program.file))
    )
    detected = _read_elf_version(context, "htcondor", paths)
    conf = ("" if only_environment else path, conf_source)
    scheduler = _create_scheduler(context, "htcondor", detected, conf, directories, command)
    return scheduler._replace(configured=bool(path))


def read_condor_defaults(context: SiteContext, scheduler: Scheduler) -> dict[str, str]:
    """The built-in SYSTEM_STARTD_ATTRS of the installed libcondor_utils, if it has one."""
    for directory in scheduler.directories:
        for path in probing.list_matching_paths(context.root, directory, "libcondor_utils*"):
            library = context.files.get(path)
            pattern = r"(COLLECTOR_HOST_STRING[ ,]+DedicatedScheduler)\0"
            if library and find_byte_strings(library.file, [b"SYSTEM_STARTD_ATTRS\0"]):
                return {"SYSTEM_STARTD_ATTRS": probing.search_constants(library, pattern)}
    return {}


def _detect_openpbs(context: SiteContext) -> Scheduler | None:
    root, conf = context.root, _find_configuration(context, "PBS_CONF_FILE", "/etc/pbs.conf")
    if not conf[0]:
        return None
    home, install_root = (
        context.environment.get(name)
        or probing.search_text_file(root, conf[0], _build_assignment_pattern(name))
        for name in ("PBS_HOME", "PBS_EXEC")
    )
    directories = probing.list_library_directories(root, install_root) if install_root else []
    detected = _select_first_version(
        [
            _read_version(root, f"{home}/pbs_version", r"(\d\S*)"),
            _read_pkg_config_version(root, "openpbs", directories),
        ]
    )
    return _create_scheduler(context, "openpbs", detected, conf, directories)


def _detect_torque(context: SiteContext) -> Scheduler | None:
    root, get_variable = context.root, context.environment.get
    homes = (get_variable("TORQUE_HOME"), get_variable("PBS_SERVER_HOME"), "/var/spool/torque")
    conf = probing.find_first_existing(root, [f"{home}/server_name" for home in homes if home])
    if not conf:
        return None
    script = next(probing.find_commands(context, "pbs-config"), "")
    detected = _select_first_version(
        [
            (parse_version(get_variable("PBS_VERSION")), "$PBS_VERSION"),
            _read_version(root, script or "/", r"(?i)^\s*\w*version=\W?(\d\S*)"),
        ]
    )
    directories = _list_command_library_directories(
        context, script or next(probing.find_commands(context, "qsub"), "")
    )
    return _create_scheduler(
        context, "torque", detected, (conf, "Torque's home directory"), directories
    )


def _detect_lsf(context: SiteContext) -> Scheduler | None:
    root, get_variable = context.root, context.environment.get
    if directory := get_variable("LSF_ENVDIR"):
        conf = join_path(context.environment.cwd, f"{directory}/lsf.conf"), "$LSF_ENVDIR"
    else:
        conf = probing.find_first_existing(root, ["/etc/lsf.conf"]), "the default path"
    directories = [
        get_variable(name)
        or probing.search_text_file(root, conf[0] or "/", _build_assignment_pattern(name))
        for name in ("LSF_LIBDIR", "LSF_BINDIR", "LSF_SERVERDIR")
    ]
    if not (presence_evidence := conf[0] or probing.find_first_existing(root, directories)):
        return None
    if not any(directories) and (
        install_root := probing.search_text_file(
            root, conf[0], _build_assignment_pattern("LSF_TOP")
        )
    ):
        newest = max(
            probing.list_matching_paths(root, install_root, "[0-9]*"),
            key=_parse_file_name_version,
            default="",
        )
        directories = [
            f"{system}/lib"
            for system in probing.list_matching_paths(root, newest, "linux*")
            if newest
        ]
    conf_version = _read_version(root, conf[0] or "/", _build_assignment_pattern("LSF_VERSION"))
    detected = _select_first_version([*map(_parse_lsf_directory, directories), conf_version])
    return _create_scheduler(context, "lsf", detected, conf, directories, presence_evidence)


def _detect_flux(context: SiteContext) -> Scheduler | None:
    root = context.root
    job_variable = next(
        (f"${n}" for n in ("FLUX_URI", "FLUX_JOB_ID") if context.environment.get(n)), ""
    )
    command = next(probing.find_commands(context, "flux"), "")
    prefix = probing.get_command_prefix(root, command or "/usr/bin/flux")
    directories = probing.list_library_directories(root, prefix)
    header = join_path(prefix, "include/flux/core/version.h")
    detected = _select_first_version(
        [
            _read_pkg_config_version(root, "flux", directories),
            _read_version(root, header, r'FLUX_CORE_VERSION_STRING\s+"([^"]+)'),
        ]
    )
    # Other programs are called flux too.
    installed = detected[0] or any(
        probing.list_matching_paths(root, p, "libflux-core.so*") for p in directories
    )
    if not (job_variable or (command and installed)):
        return None
    scheduler = _create_scheduler(
        context, "flux", detected, ("", ""), directories, job_variable or command
    )
    return scheduler._replace(
        configured=bool(job_variable or root.resolve_directory("/etc/flux/system"))
    )


DETECTORS: dict[str, Callable[[SiteContext], Scheduler | None]] = {
    "gridengine": _detect_gridengine,
    "htcondor": _detect_htcondor,
    "openpbs": _detect_openpbs,
    "torque": _detect_torque,
    "lsf": _detect_lsf,
    "flux": _detect_flux,
}
