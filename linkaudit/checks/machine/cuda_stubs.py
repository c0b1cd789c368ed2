"""The CUDA toolkit's link-time stub libraries on a run-time search path."""

from collections.abc import Iterator

from linkaudit.checks._advice import select_fix
from linkaudit.checks._alternatives import find_other_copies
from linkaudit.checks._wording import format_load_reason
from linkaudit.checks.base import HAS_LIBRARY_PATH, ProcessCheck
from linkaudit.elf.contents import read_symbols
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import Search
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_STUBS = "stubs"
_STUB_FUNCTION_BYTES = 32


class Check(ProcessCheck):
    DATA = ("libraries", "driver", "entry_point", "stub_code", "fixes")
    conditions = (HAS_LIBRARY_PATH,)

    def prepare(self) -> None:
        data = self.rule.node.get_child("data")
        self._libraries = Globs(data.get_strings("libraries"))
        self._driver, self._entry_point = (
            data.get_value("driver", str),
            data.get_value("entry_point", str),
        )
        self._stub_code = [bytes.fromhex(code) for code in data.get_strings("stub_code")]
        self._is_stub: Memo[Object, bool] = Memo(self._detect_stub)
        self._holds_stubs: Memo[str, bool] = Memo(self._is_stub_directory)

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        file = loaded_object.file
        return (
            _STUBS in (file.runpath or file.rpath or "")
            or (loaded_object.label in self._libraries and self._is_stub[loaded_object])
            or self.context.libraries.has_kind(loaded_object, "cuda-runtime")
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        candidates = [added for added in process.added if self.is_relevant(added, process.search)]
        if not (candidates or _STUBS in process.environment.get("LD_LIBRARY_PATH")):
            return
        if self._is_stub[process.head] and not process.head.file.is_program:
            return  # the stub itself is the target, and nothing loaded it
        yield from list(self._check_loaded_stubs(process, candidates)) or self._check_search_paths(
            process, candidates
        )

    def _check_loaded_stubs(self, process: Process, candidates: list[Object]) -> Iterator[Fact]:
        for library in candidates:
            if self._is_stub[library]:
                load_record = process.load_records[library]
                user = load_record.parent or library
                details = [("loaded", format_load_reason(process, library))]
                copies = find_other_copies(process, user, load_record.name)
                hidden = [copy for copy in copies if not self._is_stub[copy]]
                details += [("hides", copy.path) for copy in hidden[:1]]
                fact = self._create_stub_fact(user, library, details)
                yield fact._replace(
                    explains=frozenset(
                        stub_or_copy.real_path for stub_or_copy in (library, *hidden)
                    )
                )
            elif self._driver not in process.names and self.context.libraries.has_kind(
                library, "cuda-runtime"
            ):
                driver, reason, *_ = process.get_route(library)[self._driver]
                if driver and self._is_stub[driver]:
                    details = [("will open", f"{driver.path} (through {reason})")]
                    yield self._create_stub_fact(library, driver, details)

    def _check_search_paths(self, process: Process, candidates: list[Object]) -> Iterator[Fact]:
        for directory in filter(self._holds_stubs.__getitem__, process.search.library_path):
            yield self._create_fact("on-path", directory, [], [("in", "LD_LIBRARY_PATH")])
        for library in candidates:
            search_paths = process.search.get_own_directories(library)
            for directory in filter(self._holds_stubs.__getitem__, search_paths):
                details = [("in", f"the RPATH or RUNPATH of {library.path}")]
                yield self._create_fact("on-path", directory, [library], details)

    def _create_stub_fact(self, user: Object, stub: Object, details: list[tuple[str, str]]) -> Fact:
        fact = self._create_fact("", stub.origin, [user, stub], details)
        if self._holds_stubs[stub.origin]:
            return fact
        # A copy or link among other libraries: the directory has to stay on the search path.
        path = self.context.root.get_host_path(f"{stub.origin}/{stub.path.rpartition('/')[2]}")
        fact = fact._replace(fields=(*fact.fields, ("file", path)))
        return select_fix(self.rule, fact, "copied")

    def _create_fact(
        self, case: str, directory: str, objects: list[Object], details: list[tuple[str, str]]
    ) -> Fact:
        return self.rule.create_fact(
            case,
            cause=[directory],
            objects=objects,
            details=details,
            directory=directory,
            library=objects[-1].label if objects else "",
        )

    def _is_stub_directory(self, directory: str) -> bool:
        root = self.context.root
        if _STUBS not in directory.split("/")[-2:]:
            return False
        # A toolkit that is not on this node may be on the compute nodes.
        names = root.list_names(directory)
        return (
            any(name in self._libraries for name in names)
            if names
            else "/cuda" in directory.lower()
        )

    def _detect_stub(self, library: Object) -> bool:
        if library.label not in self._libraries:
            return False
        if any(
            map(self._is_stub_directory, (library.origin, library.real_path.rpartition("/")[0]))
        ):
            return True
        entry = library.file.symbols.find_definition(self._entry_point)
        if entry is None or entry.size > _STUB_FUNCTION_BYTES:
            return False
        (code,) = read_symbols(library.file, [entry])
        return any(pattern in (code or b"") for pattern in self._stub_code)
