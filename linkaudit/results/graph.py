"""The dependency graph of an audit: what each target loaded in its own process.

One edge list for each file would be wrong, because the file that a name resolves to depends on the
process: on inherited RPATH, on the module's environment, and on what is already loaded.
"""

from collections.abc import Mapping

from linkaudit.records import NamedTuple
from linkaudit.results.finding import TargetId


class Load(NamedTuple):
    name: str  # as requested
    path: str  # as found; empty for a missing library
    real_path: str  # likewise
    found_by: str  # likewise
    needed_by: str  # the real path of the first requester; empty if that is the target


type Loads = tuple[Load, ...]  # in load order, without the target; missing libraries are last
type Graph = Mapping[TargetId, Loads]  # a target with no process model has no entry


def merge_loads(first: Loads, second: Loads) -> Loads:
    """The union of two reports' entries for one target. The argument order has no effect."""
    return tuple(dict.fromkeys(min(first, second) + max(first, second)))
