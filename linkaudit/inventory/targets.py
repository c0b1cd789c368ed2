"""Audit targets, and the units that group them."""

from collections.abc import Mapping, Sequence
from typing import Any

from linkaudit.loader.environment import Environment
from linkaudit.records import NamedTuple

# The EasyBuild hook adds these to the audited environment. Each lists the prefixes of direct
# dependencies, and is set even if it is empty.
RUNTIME_VARIABLE, BUILD_VARIABLE = "LINKAUDIT_DEPENDENCIES", "LINKAUDIT_BUILD_DEPENDENCIES"


class Unit(NamedTuple):
    """Files that share an environment: the command line's paths, a module, a package or a line."""

    paths: Sequence[str]  # absolute; files and directories
    environment: Environment
    name: str = ""  # empty for the command line's paths
    kind: str = ""  # "module", "package" or "line"
    source: str = (
        ""  # the modulefile, spec or script, which is the target of findings about the unit
    )
    facts: Mapping[str, Any] | None = None  # for the checks of this kind of unit
    files: Sequence[str] = ()  # once walked, every candidate in order, whichever shard audits it

    def get_fact(self, name: str) -> Any:
        return self.facts.get(name) if self.facts else None


class Target(NamedTuple):
    path: str
    unit: Unit
    is_named: bool  # by the user, so it is a failure if it cannot be audited
    is_symlink: bool = False  # a dangling one; any other walked path is a real path
