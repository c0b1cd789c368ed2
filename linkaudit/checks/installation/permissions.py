"""A program that every user may run, and that loads a library which other users cannot open."""

import os
import stat
from collections.abc import Iterator
from itertools import accumulate, islice

from linkaudit.checks._alternatives import find_other_copies
from linkaudit.checks.base import ProcessCheck
from linkaudit.loader import search
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import quote_shell_word

_SET_ID_BITS = stat.S_ISUID | stat.S_ISGID


class Check(ProcessCheck):
    """File modes are known from reading the files. Each directory costs one `stat`."""

    def prepare(self) -> None:
        # Each value lists the paths that deny access to other users, outermost first.
        self._by_directory: Memo[str, tuple[str, ...]] = Memo(self._list_restricted_ancestors)
        self._by_library: Memo[Object, tuple[str, ...]] = Memo(self._list_restricted_paths)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        program, mode = process.main, process.main.file.mode
        is_public = program.file.is_program and mode & stat.S_IXOTH and not mode & _SET_ID_BITS
        if program is not scenario.target or not is_public:
            return
        libraries = [*filter(self._by_library.__getitem__, process.added)]
        if not libraries or self._by_directory[os.path.dirname(program.real_path)]:
            return
        for library in libraries:
            if library is not program and self._is_required(process, scenario, library):
                yield self._create_fact(library)

    def _is_required(self, process: Process, scenario: Scenario, library: Object) -> bool:
        """Whether another user's process searches for `library` too, and finds no other copy."""
        record = process.load_records[library]
        # Except in a module, these variables belong to the caller and not to the installation.
        personal = {search.PRELOAD, search.DLOPEN}
        if scenario.unit.kind != "module":
            personal.add(search.LIBRARY_PATH)
        chain = process.get_load_chain(library)
        if not record.parent or any(process.load_records[o].found_by in personal for o in chain):
            return False
        copies = find_other_copies(process, record.parent, record.name)
        return all(self._by_library[copy] for copy in copies)

    def _create_fact(self, library: Object) -> Fact:
        paths, root = self._by_library[library], self.context.root
        details = [
            (stat.filemode(status.st_mode), path)
            for path in paths
            if (status := root.get_status(path))
        ]
        return self.rule.create_fact(
            cause=paths,
            objects=[library],
            details=details,
            library=library.label,
            path=paths[0],
            paths=" ".join(quote_shell_word(root.get_host_path(path)) for path in paths),
        )

    def _list_restricted_paths(self, library: Object) -> tuple[str, ...]:
        paths = self._by_directory[library.origin]
        paths += self._by_directory[library.real_path.rpartition("/")[0]]
        if not library.file.mode & stat.S_IROTH:
            paths += (library.real_path,)
        return tuple(dict.fromkeys(paths))

    def _list_restricted_ancestors(self, directory: str) -> tuple[str, ...]:
        ancestors = accumulate(filter(None, directory.split("/")), join_path, initial="/")
        return tuple(
            path
            for path in islice(ancestors, 1, None)
            if (status := self.context.root.get_status(path)) and not status.st_mode & stat.S_IXOTH
        )
