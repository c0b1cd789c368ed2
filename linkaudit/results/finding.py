"""The records of a report: findings, skipped checks and failures."""

from linkaudit.records import NamedTuple
from linkaudit.results.wording import Variant

ERROR, WARNING, INFO = SEVERITIES = ("error", "warning", "info")


class TargetId(NamedTuple):
    """A target. One file counts once for each module or package that it is audited in."""

    path: str
    unit: str = ""


class Instance(NamedTuple):
    """The fields of a merged finding as they are for some of its targets, each audited alone."""

    message: str
    fix: str
    run_time: str
    details: tuple[tuple[str, str], ...]
    objects: tuple[str, ...]
    symbols: tuple[str, ...]
    subjects: tuple[str, ...]
    chain: tuple[str, ...]  # only if the check supplied one; the report's graph gives the others
    affected: tuple[TargetId, ...] = ()


class Finding(NamedTuple):
    rule: str
    severity: str
    message: str
    fix: str
    cause: str  # findings of one rule and severity with the same cause become one
    details: tuple[tuple[str, str], ...] = ()  # a label and a text for each line
    run_time: str = ""  # what the user will see when it happens
    objects: tuple[str, ...] = ()  # real paths; the first is the affected object
    symbols: tuple[str, ...] = ()  # raw names
    # Filled in by the report.
    chain: tuple[str, ...] = ()  # the load chain from the first target to the first object
    affected: tuple[TargetId, ...] = ()
    subjects: frozenset[str] = frozenset()  # what a waiver can name, if there are no symbols
    variants: frozenset[Variant] = frozenset()  # to render it again when it is merged with others
    fix_commands: tuple[str, ...] = ()  # shell lines, proved for every affected target
    instances: tuple[Instance, ...] = ()  # none for a target whose saved report lacks them

    @property
    def key(self) -> tuple[str, str, str]:
        """Equal for findings that are the same."""
        return self.rule, self.severity, self.cause

    @property
    def targets(self) -> list[str]:
        return sorted({target.path for target in self.affected})

    @property
    def units(self) -> list[str]:
        """The modules or packages that the targets belong to."""
        return sorted({target.unit for target in self.affected} - {""})


class Skipped(NamedTuple):
    """Something that could not be checked: one rule, or with no rule the whole target."""

    reason: str
    rule: str = ""
    targets: tuple[str, ...] = ()


class Failure(NamedTuple):
    """Something that should have been audited and was not. It makes the exit status 2."""

    path: str
    cause: str
