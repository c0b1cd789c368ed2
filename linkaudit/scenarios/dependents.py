"""The installed files whose processes load a library."""

from collections import deque

from linkaudit.index.installation import Index
from linkaudit.loader.files import Files, Object

MAX_ROOTS = 16
_MAX_VISITED = 256


def find_roots(files: Files, library: Object, index: Index) -> list[Object]:
    """The files that need `library`, directly or not, and that nothing needs. Programs first."""
    pending, seen = deque([(library.real_path, library.label)]), {library.real_path}
    programs: list[str] = []
    libraries: list[str] = []
    while pending and len(programs) < MAX_ROOTS:
        path, soname = pending.popleft()
        has_dependent = False
        for name in dict.fromkeys([soname, path.rpartition("/")[2]]):
            for record in index.find_dependents(name):
                has_dependent = True
                if len(seen) >= _MAX_VISITED or len(programs) >= MAX_ROOTS:
                    break
                if record.path not in seen:
                    seen.add(record.path)
                    if record.is_program:
                        programs.append(record.path)
                    else:
                        pending.append((record.path, record.soname))
        if not has_dependent and path != library.real_path:
            libraries.append(path)
    roots = filter(None, map(files.get, [*programs, *libraries][:MAX_ROOTS]))
    return [root for root in roots if root.file.machine is library.file.machine]
