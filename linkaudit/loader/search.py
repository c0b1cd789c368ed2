"""Library search: from a name to a file.

For a name without a slash, glibc tries, in order:

1. DT_RPATH of the requester, of the object that loaded it, and so on up to the program. This step
   is skipped if the requester has DT_RUNPATH, and an object with both has no DT_RPATH.
2. LD_LIBRARY_PATH.
3. DT_RUNPATH of the requester only.
4. ld.so.cache, then the default directories. DF_1_NODEFLIB rules out the default directories,
   also as a source of cache entries.

A file for another machine is ignored. Any other unusable file ends the search in failure. A
symlink loop of that name ends the search of one list.

A `Route` is that list for one requester. Requesters with equal lists share a route and its cached
results.
"""

import errno
import os
import re
import stat
from collections.abc import Iterator

from linkaudit.elf.errors import DamagedError, ElfError, UnreadableError, UnsupportedError
from linkaudit.elf.file import DF_1_NODEFLIB, ElfFile
from linkaudit.elf.validation import find_misalignment
from linkaudit.loader import hwcaps
from linkaudit.loader.cache import Cache
from linkaudit.loader.files import Files, Object
from linkaudit.loader.interpreter import read_interpreter
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo, lazy
from linkaudit.records import NamedTuple

# Why a file was chosen: the `found_by` of `linkaudit deps`.
RPATH, LIBRARY_PATH, RUNPATH, CACHE, DEFAULT = (
    "rpath",
    "LD_LIBRARY_PATH",
    "runpath",
    "ld.so.cache",
    "default",
)
BY_PATH, INTERPRETER, PRELOAD, TARGET, DLOPEN = "path", "interpreter", "preload", "target", "dlopen"

MAX_DIRECTORIES, MAX_PATH = 8192, 4096

_Groups = tuple[tuple[tuple[str, ...], str], ...]  # directories, with the reason to try them
_FATAL_OPEN_ERRORS = (os.strerror(errno.ELOOP), os.strerror(errno.ENOTDIR))
_TOKEN = r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)(?![A-Za-z0-9_]))"


class Outcome(NamedTuple):
    object: Object | None
    found_by: str = ""
    refused: tuple[str, str] | None = None  # the path and the cause that ended the search
    ignored_files: tuple[tuple[str, str], ...] = ()  # files of the right name, with the cause


class System:
    """The search inputs of one glibc installation: defaults, cache and subdirectories."""

    def __init__(self, files: Files, loader: Object) -> None:
        self.files, self.root = files, files.root
        self.loader = loader
        self.machine = loader.file.machine
        self.interpreter = read_interpreter(loader)
        self.search_paths: Memo[str, list[tuple[str, frozenset[str] | None]]] = Memo(
            self._list_search_paths
        )
        self.has_foreign_glibc: Memo[str, bool] = Memo(self._has_foreign_glibc)
        page_size, self.max_page_size = hwcaps.get_page_sizes(self.machine)
        self.page_size, checks_p_align = page_size, self.interpreter.checks_segment_alignment
        # Why this loader cannot map a library. Another release may be able to.
        self.misalignments: Memo[ElfFile, str] = Memo(
            lambda file: find_misalignment(file.segments, page_size, checks_p_align=checks_p_align)
        )

    def _has_foreign_glibc(self, directory: str) -> bool:
        """Whether a directory holds a glibc other than this one, as a compiler's sysroot does."""
        names = self.root.get_listing(directory) or ()
        loader = self.machine.interpreter.rpartition("/")[2]
        other = (
            self.files.get(join_path(directory, loader))
            if loader in names and "libc.so.6" in names
            else None
        )
        return other is not None and other.file is not self.loader.file

    @lazy
    def _subdirectories(self) -> list[str]:
        return hwcaps.list_subdirectories(self.machine, self.interpreter)

    def _list_search_paths(self, directory: str) -> list[tuple[str, frozenset[str] | None]]:
        """A directory's hwcaps subdirectories and itself, each with its listing."""
        real_path = self.root.resolve_directory(directory)
        if real_path is None:
            return []
        listing = self.root.get_listing(real_path)
        has_no_hwcaps = listing is not None and listing.isdisjoint(hwcaps.SUBDIRECTORY_NAMES)
        paths = (
            [] if has_no_hwcaps else [join_path(directory, name) for name in self._subdirectories]
        )
        resolved = [(path, self.root.resolve_directory(path)) for path in paths]
        return [
            *(
                (path, self.root.get_listing(real_subdirectory))
                for path, real_subdirectory in resolved
                if real_subdirectory
            ),
            (directory, listing),
        ]

    def read_optional(self, path: str | None) -> bytes:
        """Read a file that the loader ignores if it cannot open it."""
        try:
            return self.root.read_file(path) if path else b""
        except OSError as error:
            if error.errno == errno.EFBIG:  # the loader has no such limit
                raise UnsupportedError(f"{path} is {error.strerror}") from None
            return b""

    @lazy
    def _cache(self) -> Cache:
        return Cache(self.read_optional(self.interpreter.cache), self.machine)

    def find_in_cache(self, name: str) -> str | None:
        """The best ld.so.cache entry for `name` that this processor supports."""
        if staged_path := self.files.root.find_staged_library(name):
            library = self.files.get(staged_path)
            if library and library.file.machine == self.machine:
                return staged_path
        entries = [entry for entry in self._cache.get_entries(name) if entry[0].startswith("/")]
        if hwcaps_paths := [path for path, is_hwcaps in entries if is_hwcaps]:
            for subdirectory in self._subdirectories:
                for path in hwcaps_paths:
                    if path.rpartition("/")[0].endswith("/" + subdirectory):
                        return path
        return next((path for path, is_hwcaps in entries if not is_hwcaps), None)

    def is_default(self, path: str) -> bool:
        return any(is_within(path, directory) for directory in self.interpreter.directories)


class Route(dict[str, Outcome]):
    """`route[name]` searches once and caches the outcome."""

    def __init__(self, system: System, groups: _Groups, use_defaults: bool) -> None:
        self._system, self._use_defaults = system, use_defaults
        cache, defaults = system.interpreter.cache, system.interpreter.directories
        self._groups = (
            *groups,
            ((cache,) if cache else (), CACHE),
            (defaults if use_defaults else (), DEFAULT),
        )
        if sum([len(paths) for paths, _ in groups]) > MAX_DIRECTORIES:
            raise DamagedError(f"a search path is over the limit of {MAX_DIRECTORIES} directories")

    @lazy
    def locations(self) -> list[tuple[str, str]]:
        """Every search location, in order, with the reason it is on the route."""
        return [(path, reason) for paths, reason in self._groups for path in paths]

    def iter_candidates(self, name: str) -> Iterator[tuple[str, str]]:
        """The paths that the loader would open, in order, with the reason for each."""
        system = self._system
        if "/" in name:
            yield name, BY_PATH
            return
        for directories, reason in self._groups:
            if reason == CACHE:
                path = system.find_in_cache(name)
                if path and (self._use_defaults or not system.is_default(path)):
                    yield path, CACHE
                continue
            for search_paths in filter(None, map(system.search_paths.__getitem__, directories)):
                for directory, listing in search_paths:
                    if listing is None or name in listing:
                        yield join_path(directory, name), reason

    def __missing__(self, name: str) -> Outcome:
        outcome = self[name] = self._search_library(name)
        return outcome

    def _search_library(self, name: str) -> Outcome:
        ignored: tuple[tuple[str, str], ...] = ()
        aborted_list = ""  # the search path that an error other than ENOENT or EACCES has ended
        for path, reason in self.iter_candidates(name):
            if reason == aborted_list == RPATH:
                # The next entry may be of the same file's RPATH, or of one that is inherited.
                raise UnsupportedError(f"the search for {name} fails at {': '.join(ignored[-1])}")
            if reason == aborted_list:
                continue
            try:
                library = self._system.files.open_object(path)
            except UnreadableError as error:
                head, _, tail = path.rpartition("/")
                if tail in self._system.root.list_names(head):  # a dangling link, or no permission
                    ignored += ((path, str(error)),)
                    if str(error).endswith(_FATAL_OPEN_ERRORS):
                        aborted_list = reason
                continue
            except ElfError as error:
                architecture = self._system.files.read_architecture
                if architecture(path) in (None, architecture(self._system.loader.path)):
                    return Outcome(None, reason, (path, str(error)), ignored)
                ignored += ((path, str(error)),)
                continue
            if library.file.machine is not self._system.machine:
                ignored += ((path, f"built for {library.file.machine.name}"),)
            elif library.file.is_executable:
                return Outcome(None, reason, (path, "a program, not a library"), ignored)
            elif problem := self._system.misalignments[library.file]:
                return Outcome(None, reason, (path, problem), ignored)
            else:
                return Outcome(library, reason, None, ignored)
        return Outcome(None, "", None, ignored)


class Search:
    """Routes for one system under one LD_LIBRARY_PATH."""

    def __init__(
        self, system: System, library_path: str, origin: str, cwd: str, secure: bool
    ) -> None:
        """`origin` is the program's, for $ORIGIN in LD_LIBRARY_PATH."""
        self.system, self.cwd, self.secure = system, cwd, secure
        self.library_path = (
            self._parse_search_path((library_path.replace(";", ":"), origin, False))
            if library_path
            else ()
        )
        self._routes: Memo[tuple[_Groups, bool], Route] = Memo(lambda key: Route(system, *key))
        self._directories: Memo[tuple[str, str, bool], tuple[str, ...]] = Memo(
            self._parse_search_path
        )
        # (requester, the RPATH it inherits) -> (its route, the RPATH it passes on)
        self.plans: Memo[tuple[Object, tuple[str, ...]], tuple[Route, tuple[str, ...]]] = Memo(
            self._build_plan
        )

    @lazy
    def without_library_path(self) -> Search:
        return Search(self.system, "", "", self.cwd, self.secure)

    def get_own_directories(self, owner: Object) -> tuple[str, ...]:
        """The directories of an object's DT_RUNPATH, or else of its DT_RPATH."""
        text = owner.file.rpath if owner.file.runpath is None else owner.file.runpath
        return self._directories[text, owner.origin, owner.file.is_program] if text else ()

    def _build_plan(self, key: tuple[Object, tuple[str, ...]]) -> tuple[Route, tuple[str, ...]]:
        requester, inherited = key
        own_paths = self.get_own_directories(requester)
        if requester.file.runpath is None:
            inherited = tuple(dict.fromkeys(own_paths + inherited))
            groups = ((inherited, RPATH), (self.library_path, LIBRARY_PATH))
        else:
            groups = ((self.library_path, LIBRARY_PATH), (own_paths, RUNPATH))
        used = tuple([group for group in groups if group[0]])
        return self._routes[used, not requester.file.flags_1 & DF_1_NODEFLIB], inherited

    def _parse_search_path(self, key: tuple[str, str, bool]) -> tuple[str, ...]:
        text, origin, is_program = key
        paths = (
            self.expand_tokens(entry, origin, is_program=is_program) for entry in text.split(":")
        )
        usable = (path for path in paths if path is not None and self._is_traversable(path, origin))
        return tuple(dict.fromkeys(map(self.normalize_directory, usable)))

    def _is_traversable(self, path: str, origin: str) -> bool:
        """False for `FILE/..`, which the kernel refuses and `Root` resolves."""
        end = (path := path + "/").find("/../")
        while end > 0:
            parent = path[:end]
            if parent != origin and not parent.endswith("/.."):
                status = self.system.root.get_status(join_path(self.cwd, parent))
                if status and not stat.S_ISDIR(status.st_mode):
                    return False
            end = path.find("/../", end + 1)
        return True

    def expand_tokens(self, text: str, origin: str, *, is_program: bool = False) -> str | None:
        """Replace $ORIGIN, $LIB and $PLATFORM. None if a setuid program may not use the result."""
        if "$" not in text:
            return text
        system = self.system
        origins = []

        def expand_token(match: re.Match[str]) -> str:
            token = match[1] or match[2]
            if token == "ORIGIN":
                origins.append(match)
                return origin
            return system.interpreter.lib if token == "LIB" else hwcaps.get_platform(system.machine)

        path = re.sub(_TOKEN, expand_token, text)
        if self.secure and origins:
            if any(
                token_match.start() or text[token_match.end() :][:1] not in "/"
                for token_match in origins
            ):
                return None
            if is_program and not system.is_default(os.path.normpath(path)):
                return None
        return path

    def normalize_directory(self, directory: str) -> str:
        """An absolute path without `..`, where dropping that does not change the meaning."""
        if len(directory) > MAX_PATH:
            raise DamagedError(f"a search directory is over the limit of {MAX_PATH} characters")
        root, path = self.system.root, join_path(self.cwd, directory)
        normalized = os.path.normpath(path)
        if normalized == path or root.resolve_directory(normalized) == root.resolve_directory(path):
            return normalized
        return root.resolve_directory(path) or path
