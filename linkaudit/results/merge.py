"""Merging reports, and detecting missing, repeated or mismatched shards."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from linkaudit.results import upgrade
from linkaudit.results.collector import Collector
from linkaudit.results.finding import Failure
from linkaudit.results.report import Report

_MAX_LISTED_SHARDS = 10


def merge_reports(
    sources: Sequence[tuple[str, Report]], failures: Iterable[Failure] = ()
) -> Report:
    """Each source is a file name and its report. An inconsistent set is a failure."""
    collector = Collector()
    collector.failures.update(failures, _find_shard_failures(sources))
    for _, report in sources:
        collector.merge(report)
    if not collector.targets and not collector.failures:
        collector.failures.add(Failure(sources[0][0], "nothing was audited in any report"))
    kinds = {report.unit_kind for _, report in sources} - {""}
    merged = collector.build_report()._replace(
        unit_kind="unit" if len(kinds) > 1 else "".join(kinds)
    )
    merged = merged._replace(
        upgrade=upgrade.merge_upgrades(report.upgrade for _, report in sources),
        audited_at=min(report.audited_at for _, report in sources),
        config_files=sorted({path for _, report in sources for path in report.config_files}),
        ignore_files=sorted({path for _, report in sources for path in report.ignore_files}),
    )
    if all(report.paths or not report.targets for _, report in sources):
        merged = merged._replace(paths=sorted({p for _, report in sources for p in report.paths}))
    if any(report.graph is None for _, report in sources):  # a partial one would omit dependents
        merged = merged._replace(graph=None)
    # A missing shard may be the one that uses a waiver.
    return merged._replace(waivers={}) if any(_find_shard_failures(sources)) else merged


def _find_shard_failures(sources: Sequence[tuple[str, Report]]) -> Iterator[Failure]:
    audits: dict[tuple[int, str], dict[int, str]] = {}
    for path, report in sources:
        index, count = report.shard
        if count > 1:
            files = audits.setdefault((count, report.audit_id), {})
            if index in files:
                yield Failure(path, f"shard {index}/{count} is repeated: see {files[index]}")
            files.setdefault(index, path)
    first_paths = {audit: files[min(files)] for audit, files in audits.items()}
    for audit, files in audits.items():
        count = audit[0]
        if len(files) == count:
            continue
        absent = (f"{index}/{count}" for index in range(1, count + 1) if index not in files)
        listing = ", ".join(islice(absent, _MAX_LISTED_SHARDS))
        if count - len(files) > _MAX_LISTED_SHARDS:
            listing += f" and {count - len(files) - _MAX_LISTED_SHARDS} more"
        cause = f"its audit is missing shard {listing}"
        if other := next((key for key in audits if key != audit), None):
            reason = "other paths or options" if other[0] == count else f"{other[0]} shards"
            cause += f"; {first_paths[other]} does not match: it is from an audit with {reason}"
        yield Failure(first_paths[audit], cause)
