"""A scheduler's library of another release than the site's."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.checks.scheduler._scheduler_uses import SchedulerUse, SchedulerUses
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, WARNING
from linkaudit.scenarios.mpi import LAUNCHER, LINKED, OPENED
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import get_basename, list_matching_paths
from linkaudit.site.schedulers import parse_name_release
from linkaudit.site.site import NO_SCHEDULER, Site
from linkaudit.site.slurm_files import PLUGINS_CHECKED_FROM, is_plugin_rejected, read_plugin
from linkaudit.site.versions import Version, is_version_mismatch, parse_soname_number

_CaseDetails = tuple[str, list[tuple[str, str]]]  # a case of the rule, with its details
_CANNOT_LOAD = ("missing", "removed")


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._uses, self._site = (
            self.context.get_shared(SchedulerUses),
            self.context.get_shared(Site),
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        uses = self._uses.get_uses(process)
        for use in uses:
            if result := self._classify_use(use):
                yield self._create_fact(process, use, *result)
        for name in dict.fromkeys(use.scheduler for use in uses):
            site = self._site
            if site.schedulers[name] and not site.get_version(name):
                raise CannotCheckError(
                    f"the version of {site.describe_scheduler(name)} is unknown; "
                    f"give --assume {name}=VERSION"
                )
            if not (site.schedulers[name] or site.present):
                raise NoSiteError(NO_SCHEDULER)
        for use in uses:
            if self._has_unknown_release(use) and use.library:
                raise CannotCheckError(f"{use.library.path} does not show which release it is of")

    def _has_unknown_release(self, use: SchedulerUse) -> bool:
        site, name, library = self._site, use.scheduler, use.library
        if library is None or site.schedulers[name] is None or site.owns_library(name, library):
            return False
        return not site.get_library_release(name, library)

    def _get_needed_release(self, use: SchedulerUse) -> Version:
        """The release that the needed name denotes."""
        if use.scheduler == "slurm":
            return self._site.slurm.releases.get_release(parse_soname_number(use.name))
        return parse_name_release(get_basename(use.name)) if use.scheduler == "htcondor" else ()

    def _classify_use(self, use: SchedulerUse) -> _CaseDetails | None:
        site, name, library = self._site, use.scheduler, use.library
        needed_version, site_version = self._get_needed_release(use), site.get_version(name)
        if library and _has_soname_mismatch(use, library) and site.schedulers[name]:
            return "symlinked", []
        if site.schedulers[name] is None:
            return ("foreign", []) if self._is_foreign(use) else None
        if library is None:
            if is_version_mismatch(needed_version, site_version) or self._has_successor(use):
                return "missing", []
            return ("launcher", []) if use.branch.role == LAUNCHER else None
        if site.owns_library(name, library):
            if site.is_upgraded(name):
                is_replaced = self._uses.is_internal(use) and site.is_in_prefix(name, use.user)
                return (
                    ("removed", [])
                    if is_version_mismatch(needed_version, site_version) and not is_replaced
                    else None
                )
            if name != "slurm":
                return None
        version = site.get_library_release(name, library)
        if name == "slurm":
            return (
                self._classify_slurm_use(use, library, version, site_version)
                if version and site_version
                else None
            )
        if site.table[name].get("strict") and is_version_mismatch(version[:2], site_version):
            return "protocol", []
        return ("other-release", []) if is_version_mismatch(version, site_version) else None

    def _is_foreign(self, use: SchedulerUse) -> bool:
        """Whether the library has the API of the site's own, such as another scheduler's DRMAA."""
        site, is_a = self._site, self.context.libraries.has_kind
        if use.library is None or not site.present:
            return False
        alternative = site.table[use.scheduler].get("rival")
        drmaa = is_a(use.library, "drmaa") or is_a(use.user, "drmaa")
        return use.branch.role == LINKED and bool(
            drmaa or (alternative and site.schedulers[alternative])
        )

    def _has_successor(self, use: SchedulerUse) -> bool:
        """Whether the site has the library under another number only."""
        scheduler, stem = (
            self._site.schedulers[use.scheduler],
            get_basename(use.name).partition(".so.")[0],
        )
        directories = scheduler.directories if scheduler and use.scheduler != "slurm" else ()
        others = {
            get_basename(p)
            for d in directories
            for p in list_matching_paths(self.context.root, d, f"{stem}.so.*")
        }
        return bool(others) and get_basename(use.name) not in others

    def _classify_slurm_use(
        self, use: SchedulerUse, library: Object, version: Version, site_version: Version
    ) -> _CaseDetails | None:
        releases, number = self._site.slurm.releases, self._site.format_version
        oldest = releases.get_oldest_client(site_version)
        window = [
            ("daemons accept", f"{number('slurm', oldest)} to {number('slurm', site_version[:2])}")
        ]
        if not oldest <= version[:2] <= site_version[:2]:
            return "newer" if version[:2] > site_version[:2] else "protocol", window
        if result := self._check_auth_plugins(use, library, version):
            return result
        return ("other-release", window) if version[:2] != site_version[:2] else None

    def _check_auth_plugins(
        self, use: SchedulerUse, library: Object, version: Version
    ) -> _CaseDetails | None:
        """Whether the library finds an authentication plugin of its own version."""
        site, slurm = self._site, self._site.slurm
        conf = slurm.get_library_conf(library, use.branch.process.environment)
        configured_path = conf.get_value("PluginDir") if conf else ""
        directories = (configured_path or slurm.libraries[library].default_plugin_directory).split(
            ":"
        )
        if version < PLUGINS_CHECKED_FROM or not directories[0]:
            return None
        auth = conf.get_value("AuthType", "auth/munge") if conf else "auth/*"
        pattern, refused = f"auth_{get_basename(auth)}.so", []
        for path in (
            p
            for directory in directories
            for p in list_matching_paths(self.context.root, directory, pattern)
        ):
            plugin_object = self.context.files.get(path)
            plugin = read_plugin(plugin_object) if plugin_object else None
            if (
                plugin_object
                and plugin
                and site.is_upgraded("slurm")
                and site.owns_library("slurm", plugin_object)
            ):
                plugin = plugin._replace(version=site.get_version("slurm"))
            if plugin is None or not is_plugin_rejected(version, plugin):
                return None
            refused.append(
                ("plugin", f"{path} ({site.describe_scheduler('slurm', plugin.version)})")
            )
        if refused:
            return "plugins", refused
        if site.owns_library("slurm", library) or not (
            conf or is_version_mismatch(version, site.get_version("slurm"))
        ):
            return None
        return "no-plugins", [
            ("not found", join_path(directory, pattern)) for directory in directories
        ]

    def _create_fact(
        self, process: Process, use: SchedulerUse, case: str, details: list[tuple[str, str]]
    ) -> Fact:
        site, name, library = self._site, use.scheduler, use.library
        calls = self._uses.list_calls(use, process)
        if case in _CANNOT_LOAD:
            case += "-unused" if not calls and (library or name == "slurm") else ""
        elif library and not self._uses.reaches_scheduler(use, calls):
            case = "offline" if calls else "overlinked"
        unused_name, requester = use.name, use.user
        if library and self._uses.is_unused_pmi(use, process):
            load_record = use.branch.process.load_records[use.user]
            unused_name, requester = load_record.name, load_record.parent or use.user
        needed_version, is_own = self._get_needed_release(use), self._uses.is_own_command(use)
        actual = site.get_library_release(name, library) if library else needed_version
        library_release = site.describe_scheduler(name, actual)
        site_scheduler = site.schedulers[name] or site.in_use[0]
        rows = [
            (use.name, f"{library.real_path if library else 'not found'} ({library_release})"),
            ("needed by", use.user.path),
            (
                "this site",
                f"{site.describe_scheduler(site_scheduler.name)} ({site_scheduler.evidence})",
            ),
            *details,
            *([("calls", format_symbol_list(calls))] if calls else []),
        ]
        fact = self.rule.create_fact(
            case,
            # Each user is rebuilt by itself, but a second scheduler's commands go together.
            cause=[library.real_path if library and is_own else use.user.real_path, use.name],
            objects=filter(None, [use.user, library]),
            details=rows,
            explains=[use.name],
            name=use.name,
            user=use.user.label,
            remedy=f"{self._uses.format_remedy(use, process)} "
            f"{site.describe_scheduler(site_scheduler.name)}",
            surplus=unused_name,
            holder=requester.label,
            path=self.context.root.get_host_path(requester.real_path),
            theirs=library_release,
            built_for=site.describe_scheduler(name, needed_version or actual),
            site=site.describe_scheduler(site_scheduler.name),
        )
        return use.add_chain(self._adjust_severity(fact, use))

    def _adjust_severity(self, fact: Fact, use: SchedulerUse) -> Fact:
        """Lower an error to a warning if `--launch` does not use the branch of `use`."""
        launch = self._site.launch
        if launch is None or fact.severity != ERROR or use.scheduler != "slurm":
            return fact
        unused = use.branch.role == (LAUNCHER if launch.is_srun else OPENED)
        return fact._replace(severity=WARNING) if unused else fact


def _has_soname_mismatch(use: SchedulerUse, library: Object) -> bool:
    if use.scheduler == "htcondor":
        return is_version_mismatch(
            parse_name_release(get_basename(use.name)), parse_name_release(library.label)
        )
    needed_number, actual_number = parse_soname_number(use.name), parse_soname_number(library.label)
    return None not in (needed_number, actual_number) and needed_number != actual_number
