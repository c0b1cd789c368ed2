"""Keys in slurm.conf that the libslurm reading it does not know."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks.base import CannotCheckError, NoSiteError, ProcessCheck
from linkaudit.checks.scheduler._scheduler_uses import SchedulerUses
from linkaudit.checks.scheduler._slurm_readers import find_conf_readers
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.site import Site
from linkaudit.site.slurm_conf import Setting, SlurmConf
from linkaudit.text import format_truncated_list

if TYPE_CHECKING:
    from linkaudit.site.slurm_keys import ConfKeys

_NO_CONF = "no slurm.conf was found; name one with --env SLURM_CONF=FILE"
MAX_KEYS = 100  # reported for one library


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._keys: Memo[Object, ConfKeys] = Memo(self._read_keys)
        self._ambiguous: Memo[tuple[Object, SlurmConf], str] = Memo(self._find_ambiguous_key)
        self._unknown: Memo[tuple[Object, SlurmConf], list[Setting] | None] = Memo(
            self._find_unknown_settings
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        site, uses, skip_reason = (
            self.context.get_shared(Site),
            self.context.get_shared(SchedulerUses),
            "",
        )
        for use, library, conf in find_conf_readers(self.context, process):
            unknown = self._unknown[library, conf] if conf else None
            if conf is None:
                skip_reason = skip_reason or _NO_CONF
            elif unknown is None:
                skip_reason = f"the keys that {library.path} knows cannot be read from it"
            elif not unknown:
                skip_reason = self._ambiguous[library, conf] or skip_reason
            else:
                library_release = site.describe_scheduler(
                    "slurm", site.get_library_release("slurm", library)
                )
                site_scheduler = site.schedulers["slurm"]
                is_current = site.owns_library("slurm", library) and not site.is_upgraded("slurm")
                details = [(setting.label, _format_location(setting)) for setting in unknown]
                details.append((library.label, f"{library.real_path} ({library_release})"))
                if site_scheduler and site_scheduler.version:
                    details.append(
                        (
                            "this site",
                            f"{site.describe_scheduler('slurm')} ({site_scheduler.evidence})",
                        )
                    )
                fact = self.rule.create_fact(
                    "current" if is_current else "",
                    cause=[library.real_path, conf.path],
                    objects=[use.user, library],
                    details=details,
                    keys=format_truncated_list((setting.label for setting in unknown), 3),
                    key=unknown[0].label,
                    place=f"{unknown[0].path} line {unknown[0].line}",
                    library=library.label,
                    theirs=library_release,
                    remedy=f"{uses.format_remedy(use, process)} {site.describe_scheduler('slurm')}",
                )
                yield use.add_chain(fact)
        if skip_reason:
            raise (NoSiteError if skip_reason == _NO_CONF else CannotCheckError)(skip_reason)

    def _read_keys(self, library: Object) -> ConfKeys:
        from linkaudit.site.slurm_keys import ConfKeys

        return ConfKeys(library.file, self.context.rulebook.get_table("slurm_records"))

    def _find_ambiguous_key(self, key: tuple[Object, SlurmConf]) -> str:
        """The reason that the keys cannot all be confirmed; empty if they can."""
        library, conf = key
        for setting in conf.settings:
            if self._keys[library].is_ambiguous(setting.key, setting.record):
                return f"{library.path} has no table that shows whether it knows {setting.label}"
        return "" if conf.is_complete else f"{conf.path} could not be read to its end"

    def _find_unknown_settings(self, key: tuple[Object, SlurmConf]) -> list[Setting] | None:
        """The first occurrence of each unknown key. None if the library holds no key at all."""
        keys = self._keys[key[0]]
        unknown: dict[tuple[str, str], Setting] = {}
        has_known_key = keys.has_table() or not key[1].settings
        for setting in key[1].settings:
            if keys.has_key(setting.key, setting.record):
                has_known_key = True
            elif not setting.record or keys.has_key(setting.record):
                unknown.setdefault((setting.record.lower(), setting.key.lower()), setting)
                if len(unknown) == MAX_KEYS:
                    break
        return list(unknown.values()) if has_known_key else None


def _format_location(setting: Setting) -> str:
    location = f"{setting.path} line {setting.line}"
    return f"{location}, after {setting.record}" if setting.record else location
