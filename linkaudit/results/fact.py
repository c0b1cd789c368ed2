"""What a check observed in one scenario, before it is rendered or merged with other targets'."""

from linkaudit.records import NamedTuple
from linkaudit.results.finding import TargetId

type Fields = tuple[tuple[str, str], ...]


class Fact(NamedTuple):
    rule: str
    case: str  # selects the rule's severity and templates
    severity: str
    cause: str  # facts of one rule and severity with the same cause become one finding
    objects: tuple[str, ...]  # real paths; the first is the one that fails
    symbols: tuple[str, ...]  # raw names
    fields: Fields  # name and value, for the templates
    details: tuple[tuple[str, str], ...]  # evidence: a label and a value for each line
    # For a rule's `supersedes`: what the fact is about, and what it accounts for.
    subjects: frozenset[str]
    explains: frozenset[str]
    chain: tuple[str, ...] = ()  # the load path, if it leaves the process that was checked
    fix_template: str = ""  # overrides the case's


class Lookup(NamedTuple):
    """One search for a library, with what the search for fixes needs of its process."""

    name: str
    chain: tuple[str, ...]  # from the program to the file whose search path decides
    directories: tuple[str, ...]  # in search order
    loader_path: str
    loaded_path: str  # empty if nothing was loaded
    blocking_directory: str  # of the file that ends the search; empty if there is none

    @property
    def requester_path(self) -> str:
        return self.chain[-1]


class TargetResult(NamedTuple):
    """One target's facts, before waivers. Views such as the upgrade plan read these."""

    target: TargetId
    facts: tuple[Fact, ...]
    # If it has an error: the real paths of what it loads from outside the system's directories.
    loaded_paths: tuple[str, ...] = ()
    lookups: tuple[tuple[Lookup, ...], ...] = ()  # for each fact, or empty
