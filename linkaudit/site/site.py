"""The site: its schedulers as the files show them, overridden by `--assume`."""

from typing import TYPE_CHECKING

from linkaudit.loader.files import Object
from linkaudit.loader.root import is_within
from linkaudit.memo import Memo, lazy
from linkaudit.site.assumptions import ABSENT, parse_assumptions, parse_launch
from linkaudit.site.probing import Scheduler, SiteContext, get_dirname, get_install_prefix
from linkaudit.site.schedulers import DETECTORS, read_condor_defaults, read_release
from linkaudit.site.slurm import Slurm
from linkaudit.site.versions import (
    Version,
    format_slurm_version,
    format_version,
    is_version_mismatch,
    parse_version,
)

if TYPE_CHECKING:
    from linkaudit.site.condor_config import CondorConfig

NO_SCHEDULER = "no scheduler was found here; name one with --assume, such as slurm=25.05"


class Site:
    """Use through `context.shared(Site)`. Files are read lazily."""

    def __init__(self, context: SiteContext) -> None:
        self._program_root = context.root
        self._context = context = context.host
        self.table = context.rulebook.get_table("schedulers")
        self.assumed = parse_assumptions(context.settings, context.rulebook)
        self.launch = parse_launch(context.settings)
        self.slurm = Slurm(context)
        self.schedulers: Memo[str, Scheduler | None] = Memo(self._detect_scheduler)

    def _detect_scheduler(self, name: str) -> Scheduler | None:
        assumed_value = self.assumed.get(name)
        if assumed_value == ABSENT:
            return None
        detect = DETECTORS.get(name, lambda _: None)
        scheduler = self.slurm.detect_scheduler() if name == "slurm" else detect(self._context)
        if not assumed_value:
            return scheduler and scheduler._replace(installed=scheduler.version)
        version, evidence = parse_version(assumed_value), f"--assume {name}={assumed_value}"
        scheduler = scheduler or Scheduler(name, (), evidence, configured=True)
        if scheduler.version[: len(version)] == version:
            return scheduler._replace(installed=scheduler.version, configured=True)
        return scheduler._replace(
            version=version,
            evidence=evidence,
            installed=scheduler.version,
            configured=True,
        )

    @lazy
    def present(self) -> list[Scheduler]:
        return list(filter(None, map(self.schedulers.__getitem__, self.table)))

    @lazy
    def in_use(self) -> list[Scheduler]:
        """The configured schedulers, or all installed ones if none is configured."""
        return [scheduler for scheduler in self.present if scheduler.configured] or self.present

    @lazy
    def condor_config(self) -> CondorConfig | None:
        scheduler = self.schedulers["htcondor"]
        path = scheduler.facts[0].value if scheduler and scheduler.facts else ""
        if not (path or self._context.environment.get("CONDOR_CONFIG")):
            return None
        from linkaudit.site.condor_config import CondorConfig

        defaults = read_condor_defaults(self._context, scheduler) if scheduler else {}
        return CondorConfig(self._context.root, path, self._context.environment.variables, defaults)

    def get_version(self, name: str) -> Version:
        """A scheduler's version, or the assumed one. Empty if it is absent or unknown."""
        scheduler = self.schedulers[name]
        return scheduler.version if scheduler else ()

    def get_library_release(self, name: str, library: Object) -> Version:
        """The version of a scheduler's client library."""
        if name == "slurm":
            return self.slurm.libraries[library].version
        return read_release(self._program_root, name, library)[0]

    def owns_library(self, name: str, library: Object) -> bool:
        """Whether a library is part of the site's own installation of a scheduler."""
        scheduler = self.schedulers[name]
        if scheduler is None or get_dirname(library.real_path) not in scheduler.directories:
            return False
        is_client = self._context.libraries.has_kind(library, self.table[name]["library"])
        return not (
            is_client
            and is_version_mismatch(self.get_library_release(name, library), scheduler.installed)
        )

    def is_in_prefix(self, name: str, elf_object: Object) -> bool:
        """Whether a file lies under a prefix that the site's scheduler is installed in."""
        scheduler = self.schedulers[name]
        directories = scheduler.directories if scheduler else ()
        return any(
            is_within(elf_object.real_path, get_install_prefix(f"{directory}/"))
            for directory in directories
        )

    def is_upgraded(self, name: str) -> bool:
        """Whether `--assume` overrides the installed version."""
        scheduler = self.schedulers[name]
        return scheduler is not None and scheduler.version != scheduler.installed

    def describe_scheduler(self, name: str, version: Version | None = None) -> str:
        """`Slurm 22.05.8`: the site's version, unless another is given."""
        return f"{self.table[name]['title']} {self.format_version(name, version)}".strip()

    def format_version(self, name: str, version: Version | None = None) -> str:
        version = self.get_version(name) if version is None else version
        if name == "openpbs" and (22,) <= version < (100,):  # 23.06.06
            return ".".join(f"{part:02}" for part in version)
        return format_slurm_version(version) if name == "slurm" else format_version(version)
