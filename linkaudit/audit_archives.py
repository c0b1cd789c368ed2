"""The audit of static archives that are named as targets, in the order of a link line."""

from collections.abc import Sequence
from contextlib import suppress

from linkaudit.elf.archive import ARCHIVE_MAGIC, THIN_MAGIC
from linkaudit.elf.errors import ElfError
from linkaudit.elf.identify import is_archive_error
from linkaudit.elf.image import Source
from linkaudit.elf.relocatable import Archive
from linkaudit.engine.run import Audit
from linkaudit.inventory.targets import Unit
from linkaudit.loader.root import Root
from linkaudit.results.collector import Collector
from linkaudit.results.finding import Failure, TargetId
from linkaudit.results.report import Report

_UNIT_KIND = "archive"


def audit_named_archives(audit: Audit, paths: Sequence[str], report: Report) -> Report:
    """`report`, with results for its failures that are archives. `paths` are all named targets."""
    # In a shard these are only some of the archives, but each is compared with all.
    target_paths = {path for path, cause in report.failures if is_archive_error(cause)}
    collector, archives = Collector(), list[Archive]()
    failures = [failure for failure in report.failures if failure.path not in target_paths]
    targets = {key: value for key, value in report.targets.items() if key.path not in target_paths}
    collector.merge(report._replace(failures=failures, targets=targets))
    for host_path, path in _select_archives(audit.root, paths).items():
        try:
            archives.append(Archive(path, host_path))
        except ElfError as error:
            collector.failures.add(Failure(path, str(error)))
            collector.targets[TargetId(path)] = False
    units = []
    for index, archive in enumerate(archives):
        if archive.path in target_paths:
            _record_coverage(archive, collector)
            facts = {"archive": archive, "preceding_archives": archives[:index]}
            units.append(Unit((), audit.environment, "", _UNIT_KIND, archive.path, facts))
    collector.merge(audit.run_unit_checks(units))
    merged = collector.build_report()
    return report._replace(
        findings=merged.findings,
        skipped=merged.skipped,
        failures=merged.failures,
        targets=merged.targets,
        waived=merged.waived,
        waivers=merged.waivers,
        baseline=merged.baseline,
        partly_checked=merged.partly_checked,
    )


def _select_archives(root: Root, paths: Sequence[str]) -> dict[str, str]:
    """The first name of each archive, by its host path."""
    archive_paths: dict[str, str] = {}
    for path in paths:
        with suppress(ElfError, OSError):
            host_path = root.get_host_path(root.resolve_path(path))
            with Source(host_path) as source:
                if source.read(0, len(THIN_MAGIC), "the header") in (ARCHIVE_MAGIC, THIN_MAGIC):
                    archive_paths.setdefault(host_path, path)
    return archive_paths


def _record_coverage(archive: Archive, collector: Collector) -> None:
    unreadable = archive.unreadable_members
    collector.targets[TargetId(archive.path)] = not unreadable
    if unreadable:
        member, cause = unreadable[0]
        others = f" and {len(unreadable) - 1} more" if len(unreadable) > 1 else ""
        collector.record_skip([archive.path], f"member {member.name}{others}: {cause}")
