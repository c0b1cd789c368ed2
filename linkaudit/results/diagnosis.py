"""What a log says, and what an audit of the program adds to it."""

from linkaudit.records import NamedTuple
from linkaudit.results.finding import Finding
from linkaudit.results.report import Report

LINK, MAYBE, NOT_LINK, CONSEQUENCE = KINDS = ("link", "maybe", "not-link", "consequence")
PRESENT, POSSIBLE, NOT_CHECKED, RULED_OUT = STATUSES = (
    "present",
    "possible",
    "not-checked",
    "ruled-out",
)


class Verdict(NamedTuple):
    """One cause of a message."""

    rule: str
    why: str
    command: str  # that confirms it
    status: str = NOT_CHECKED
    reason: str = ""  # why it was not checked, or what was found instead
    findings: tuple[Finding, ...] = ()


class RecognisedMessage(NamedTuple):
    id: str
    kind: str
    meaning: str
    text: str  # of its first occurrence
    line: int
    occurrence_count: int
    is_count_capped: bool  # counting stopped at the limit
    subjects: list[str]  # the symbols, libraries or keys that it names
    causes: list[Verdict]
    look: list[str]
    fix: str


class Diagnosis(NamedTuple):
    messages: list[RecognisedMessage]  # in the order of the log
    report: Report | None  # of the target, if one was given
