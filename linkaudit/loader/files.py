"""The cache of ELF files, each read once per audit."""

from collections.abc import Mapping

from linkaudit.elf.errors import ElfError, UnreadableError
from linkaudit.elf.file import ElfFile
from linkaudit.elf.image import MAGIC, Source
from linkaudit.loader.root import Root

_OBJECT_BYTES = 4096  # estimated memory that the checks cache for each path

# With more symbol data than this in the cache, only the small files of the index are cached.
_MAX_PEEKED_BYTES = 48 << 20
_SMALL_FILE_BYTES = 64 << 10  # of symbol data
_MAX_SMALL_PEEKED_BYTES = 16 << 20
_SMALL_TARGET_BYTES = 2 << 20  # of the whole file


def get_stem(library_name: str) -> str:
    """`libz` for libz.so.1."""
    return library_name.partition(".so")[0]


# A file's soname, its DT_NEEDED entries, and whether it is a program. Cheap to pickle.
type Linkage = tuple[str, list[str], bool]


def get_linkage(file: ElfFile) -> Linkage:
    return file.soname or "", file.needed, file.is_program


def _copy_error(error: ElfError) -> ElfError:
    """For the cache, since a traceback holds the bytes that were read."""
    return type(error)(*error.args)


class Object:
    """A file at the path where it was found, which decides its $ORIGIN. Compared by identity."""

    __slots__ = ("file", "label", "origin", "path", "real_path")

    def __init__(self, path: str, origin: str, real_path: str, file: ElfFile) -> None:
        self.path = path
        self.origin = origin
        self.real_path = real_path  # without symlinks; findings identify files by it
        self.file = file
        self.label = file.soname or path.rpartition("/")[2]  # a short name for messages

    def __repr__(self) -> str:
        return f"Object({self.path!r})"


class Files:
    def __init__(self, root: Root) -> None:
        self.root = root
        self.memory_bytes = 0  # bytes of symbol data held
        self._small_peeked_bytes = 0
        self._objects: dict[str, Object] = {}
        self._by_path: dict[str, ElfFile | ElfError] = {}
        self._by_identity: dict[tuple[int, ...], ElfFile] = {}

    def open_object(self, path: str, *, is_real: bool = False, is_target: bool = False) -> Object:
        """The object at an absolute path. Raises `ElfError`. For `is_target`, see `ElfFile`."""
        if loaded_object := self._objects.get(path):
            return loaded_object
        head = path.rpartition("/")[0] or "/"
        if is_real:
            real_path, origin = path, head
        else:
            try:
                real_path, origin = (
                    self.root.resolve_path(path),
                    self.root.resolve_directory(head) or head,
                )
            except OSError as error:
                raise UnreadableError(f"cannot open: {error.strerror}") from None
        file = self._by_path.get(real_path) or self._read_file(real_path, is_target=is_target)
        if isinstance(file, ElfError):
            raise file.with_traceback(None)
        loaded_object = self._objects[path] = Object(path, origin, real_path, file)
        self.memory_bytes += _OBJECT_BYTES
        return loaded_object

    def get(self, path: str) -> Object | None:
        """`open_object`, with None for anything but a valid ELF file."""
        try:
            return self.open_object(path)
        except ElfError:
            return None

    def share_cache(self, base: Files, replacements: Mapping[str, ElfFile]) -> None:
        """Reuse the files that `base` has read, except for `replacements`, by real path."""
        self._by_path = base._by_path | dict(replacements)
        self._by_identity = base._by_identity

    def get_opened_linkage(self, path: str) -> Linkage | None:
        """For a `path` that was passed to `open_object`; None if that failed."""
        opened = self._objects.get(path)
        return get_linkage(opened.file) if opened else None

    def peek_file(self, real_path: str) -> ElfFile | None:
        """Read `real_path`, without caching it if memory is short. None unless it is valid ELF."""
        file = self._by_path.get(real_path)
        if file is None and self.memory_bytes > _MAX_PEEKED_BYTES:
            try:
                with Source(self.root.get_host_path(real_path)) as source:
                    file = self._by_identity.get(source.identity)
                    file = file or self._read_and_cache_if_small(source, real_path)
                    if source.identity in self._by_identity:
                        self._by_path[real_path] = file
            except ElfError as error:
                self._by_path[real_path] = _copy_error(error)
        elif file is None:
            file = self._read_file(real_path)
        return file if isinstance(file, ElfFile) else None

    def _read_and_cache_if_small(self, source: Source, real_path: str) -> ElfFile:
        """Most indexed files are targets later, and would be parsed again."""
        file = ElfFile(source, is_target=self._is_small_target(source, real_path))
        size = file.symbols.memory_bytes
        if size <= _SMALL_FILE_BYTES and self._small_peeked_bytes < _MAX_SMALL_PEEKED_BYTES:
            self._by_identity[source.identity] = file
            self._small_peeked_bytes += size + _OBJECT_BYTES
            self.memory_bytes += size
        return file

    def _is_small_target(self, source: Source, real_path: str) -> bool:
        """Another worker may audit it, so a large file's relocations are not read in advance."""
        return source.size <= _SMALL_TARGET_BYTES and real_path in self.root.walked_files

    def read_architecture(self, path: str) -> bytes | None:
        """The class and machine in an ELF header, whatever state the rest of the file is in."""
        try:
            with Source(self.root.get_host_path(self.root.resolve_path(path))) as source:
                head = source.read(0, 64, "the header")
        except ElfError, OSError:
            return None
        return head[4:5] + head[18:20] if head.startswith(MAGIC) else None

    def _read_file(self, real_path: str, *, is_target: bool = False) -> ElfFile | ElfError:
        file: ElfFile | ElfError | None
        try:
            with Source(self.root.get_host_path(real_path)) as source:
                file = self._by_identity.get(source.identity)
                if file is None:
                    is_target = is_target or self._is_small_target(source, real_path)
                    file = self._by_identity[source.identity] = ElfFile(source, is_target=is_target)
                    self.memory_bytes += file.symbols.memory_bytes
        except ElfError as error:
            file = _copy_error(error)
        self._by_path[real_path] = file
        return file
