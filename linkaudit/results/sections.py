"""The parts of a report beside its findings."""

from collections.abc import Sequence

from linkaudit.records import NamedTuple
from linkaudit.results.finding import Finding, Skipped, TargetId

# What a run knows of a waiver. When reports merge, the earlier state wins.
USED, UNSURE, UNUSED = WAIVER_STATES = ("used", "unsure", "unused")

# Why a module is skipped whose modulefile remains after its files. Saved reports hold the texts.
DIRECTORIES_MISSING = "the module's directories do not exist"
SOME_DIRECTORIES_MISSING = "some of the module's directories do not exist"
DIRECTORIES_EMPTY = "the module's directories are empty"
STALE_MODULE_REASONS = (DIRECTORIES_MISSING, SOME_DIRECTORIES_MISSING, DIRECTORIES_EMPTY)


class Waiver(NamedTuple):
    """A line of an ignore file."""

    file: str
    line: int
    text: str


class Waived(NamedTuple):
    """A finding that an ignore file suppresses for some targets."""

    rule: str
    cause: str
    targets: tuple[str, ...]


class Changes(NamedTuple):
    """Since an older report. Each finding holds only the targets and symbols concerned."""

    appeared: list[Finding]
    fixed: list[Finding]
    unconfirmed: list[Finding]  # absent, but not checked or waived in the new report
    unchanged: int
    skipped: Sequence[Skipped] = ()  # what the older report does not skip for that reason
    lost: Sequence[TargetId] = ()  # modules that worked, and whose files have been deleted
    absent: Sequence[str] = ()  # units that only the older report has


class Difference(NamedTuple):
    """A finding that is not the same on every node type."""

    present: dict[str, Finding]
    absent: list[str]  # audited there, and not found
    not_audited: list[str]


class Comparison(NamedTuple):
    recaps: dict[str, dict[str, int]]  # by node type
    differences: list[Difference]
    common: int
