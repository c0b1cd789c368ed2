"""Two versions of one library in a process, whose users each keep their own."""

from collections.abc import Iterator

from linkaudit.checks._alternatives import get_soname_stem
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple


class VersionPair(NamedTuple):
    first: Object
    second: Object
    is_adjacent: bool  # one file can pass a handle from one to the other


class SideBySide:
    def __init__(self) -> None:
        self._stems: Memo[Object, str] = Memo(get_soname_stem)

    def find_pairs(self, process: Process) -> Iterator[VersionPair]:
        libraries = [library for library in process.scope if library.file.soname]
        stems = list(map(self._stems.__getitem__, libraries))
        if len(set(stems)) == len(stems):
            return
        first_by_stem: dict[str, Object] = {}
        for name, second in zip(stems, libraries, strict=True):
            first = first_by_stem.setdefault(name, second)
            if first is second or not process.is_added(second):
                continue
            # A number after a dash need not be a release.
            keys = first.file.symbols.keys
            if ".so." in second.label or keys & second.file.symbols.keys:
                yield VersionPair(first, second, _is_adjacent(process, first, second))


def _is_adjacent(process: Process, first: Object, second: Object) -> bool:
    """Whether a file links one version, and also the other or a library that links the other."""
    for own, other in ((first, second), (second, first)):
        for user in process.get_dependents(own):
            for dependency in process.get_dependencies(user):
                if dependency is other or other in process.get_dependencies(dependency):
                    return True
    return False
