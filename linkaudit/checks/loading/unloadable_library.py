"""A library that the loader refuses, always or only for dlopen, or that is truncated."""

from collections.abc import Iterator

from linkaudit.checks._advice import select_fix
from linkaudit.checks._load_mode import OPENED, get_load_mode
from linkaudit.checks.base import HAS_MISSING_LIBRARY, ProcessCheck
from linkaudit.elf.file import DF_1_NOOPEN
from linkaudit.elf.validation import find_misalignment
from linkaudit.loader.files import Object
from linkaudit.loader.process import MissingLibrary, Process
from linkaudit.loader.search import DLOPEN, Search
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(ProcessCheck):
    DATA = ("fixes",)
    conditions = (HAS_MISSING_LIBRARY,)

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        file, system = loaded_object.file, search.system
        return bool(
            file.is_truncated
            or file.is_executable
            or file.flags_1 & DF_1_NOOPEN
            or system.max_page_size > system.page_size
            or system.misalignments[file]
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for missing in process.missing:
            if missing.outcome.refused:
                yield self._create_refusal_fact(missing, *missing.outcome.refused)
        yield from self._check_head(process)
        system = process.search.system
        for library in process.added:
            file = library.file
            if file.is_truncated:
                yield self._create_fact("cut-short", library)
            if file.flags_1 & DF_1_NOOPEN and get_load_mode(scenario, process) == OPENED:
                is_preloaded = process.load_records[library].found_by == DLOPEN
                if library is process.head or not is_preloaded:
                    yield self._create_fact("nodlopen", library)
            if system.max_page_size > system.page_size:
                strict = system.interpreter.checks_segment_alignment and not file.is_program
                size = system.max_page_size
                if problem := find_misalignment(file.segments, size, checks_p_align=strict):
                    yield self._create_fact("page-size", library, problem)

    def _check_head(self, process: Process) -> Iterator[Fact]:
        """The file that this step loads by its path, so that no search has examined it."""
        head = process.head
        if not process.is_added(head):
            return
        if process.base and head.file.is_executable:
            yield self._create_fact("program", head)
        elif not head.file.is_program and (
            problem := process.search.system.misalignments[head.file]
        ):
            yield select_fix(self.rule, self._create_fact("", head, problem), "misaligned")

    def _create_refusal_fact(self, missing: MissingLibrary, path: str, problem: str) -> Fact:
        root = self.context.root
        directory, _, name = path.rpartition("/")
        fact = self.rule.create_fact(
            "preload" if missing.preload else "",
            cause=[path],
            objects=[missing.needed_by, path],
            details=[("needed by", missing.needed_by.path)],
            path=path,
            file=root.get_host_path(f"{root.resolve_directory(directory) or directory}/{name}"),
            name=name,
            problem=problem,
        )
        if "aligned" in problem:
            return select_fix(self.rule, fact, "misaligned")
        copies = (self.context.files.get(p) for p, _ in missing.route.iter_candidates(missing.name))
        machine = missing.needed_by.file.machine
        if any(c and c.file.machine is machine and not c.file.is_executable for c in copies):
            return select_fix(self.rule, fact, "shadowing")
        return fact

    def _create_fact(self, case: str, library: Object, problem: str = "") -> Fact:
        return self.rule.create_fact(
            case,
            cause=[library.real_path if case else library.path],
            objects=[library],
            path=library.path,
            file=self.context.root.get_host_path(library.real_path),
            name=library.path.rpartition("/")[2],
            problem=problem,
        )
