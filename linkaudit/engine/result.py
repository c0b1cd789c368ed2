"""A finished audit, with the data that the upgrade analysis needs."""

from collections.abc import Mapping, Sequence

from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Linkage
from linkaudit.records import NamedTuple
from linkaudit.results.fact import TargetResult
from linkaudit.results.finding import TargetId
from linkaudit.results.report import Report


class AuditResult(NamedTuple):
    units: Sequence[Unit]  # with their `files`
    report: Report
    results: Mapping[TargetId, TargetResult]  # of the targets that have facts
    linkages: Mapping[str, Linkage | None]  # by target path
