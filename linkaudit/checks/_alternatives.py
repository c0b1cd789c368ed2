"""Other files that a library name could have resolved to."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from linkaudit.elf.contents import read_build_id, read_chunks
from linkaudit.elf.file import ElfFile
from linkaudit.loader.files import Files, Object
from linkaudit.loader.process import Process

_WHEEL_HASH_LENGTH = 8  # digits, which auditwheel adds to a name

_fingerprints: WeakKeyDictionary[ElfFile, object] = WeakKeyDictionary()


def find_other_copies(process: Process, requester: Object, name: str) -> Iterator[Object]:
    """Every usable file named `name` on the route of `requester`, except the loaded one."""
    system, loaded = process.search.system, process.names.get(name)
    for path, _ in process.get_route(requester).iter_candidates(name):
        library = system.files.get(path)
        if (
            library
            and library.file.machine is system.machine
            and not (loaded and library.file is loaded.file)
        ):
            yield library


def get_soname_stem(library: Object) -> str:
    """A soname without its version: `libhdf5` for libhdf5.so.310, `libbfd` for libbfd-2.40.so."""
    name, _, version = library.label.partition(".so")
    return name if version else strip_release(name)


def strip_release(name: str) -> str:
    """`libnl` for libnl-3."""
    first, dash, release = name.rpartition("-")
    is_hash = len(release) == _WHEEL_HASH_LENGTH and release.isdigit()
    return first if dash and not (is_hash or release.strip("0123456789.")) else name


def has_same_contents(first: Object, second: Object) -> bool:
    """Whether two objects are one file, or copies of one build."""
    return first.file is second.file or _get_fingerprint(first.file) == _get_fingerprint(
        second.file
    )


def get_canonical_path(files: Files, library: Object) -> str:
    """A wheel has copies in place of symlinks. Use the copy that has the soname."""
    directory, _, name = library.real_path.rpartition("/")
    if name != library.label and "/" not in library.label:
        copy = files.get(f"{directory}/{library.label}")
        if copy and copy.file.size == library.file.size and has_same_contents(copy, library):
            return copy.real_path
    return library.real_path


def _get_fingerprint(file: ElfFile) -> object:
    if file not in _fingerprints:
        _fingerprints[file] = read_build_id(file) or [
            hash(chunk) for code in (True, False) for chunk in read_chunks(file, code=code)
        ]
    return _fingerprints[file]
