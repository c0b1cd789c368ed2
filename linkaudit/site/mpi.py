"""Which MPI a library is, and which one an object was compiled for: rules/data/mpi.yml.

The family comes from symbols where it can, which costs nothing. The product and its version may
take a search of the file, so they are read only to format a finding.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from linkaudit.elf.contents import find_byte_strings
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import hash_name
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo, lazy
from linkaudit.site import probing
from linkaudit.site.libraries import get_needed_names, needs_library
from linkaudit.site.probing import SiteContext
from linkaudit.site.versions import Version, parse_version

OPEN_MPI, MPICH = "openmpi", "mpich"
PROVIDER = "mpi-provider"

Table = Mapping[str, Mapping[str, Any]]

# MPICH keeps its release, as a string of its own, right after its release date.
_MPICH_VERSION_PATTERN = r" 20\d\d\0+(\d\.\d[\w.]*)\0"
_COMMON_CALLS = ("MPI_Comm_rank", "MPI_Comm_size", "mpi_comm_rank_", "mpi_comm_rank_f08_")
_FORTRAN_CALLS = ("mpi_init_", "mpi_init_thread_", "mpi_comm_rank_", "mpi_comm_size_")
# Open MPI 6 moves its implementation here, beneath libmpi and libmpi_abi.
_OPEN_MPI_CORE = "libopen_mpi.so"


def defines_symbol(file: ElfFile, *names: str) -> bool:
    return any(map(file.symbols.find_definition, names))


def imports_symbol(file: ElfFile, *names: str) -> bool:
    return not file.symbols.imports.keys().isdisjoint(names)


class Mpi:
    """The C library of one MPI."""

    def __init__(
        self,
        library: Object,
        family: str,
        vendors: Table,
        family_title: str,
        core: Object | None = None,
    ) -> None:
        self.object, self.family = library, family
        self.core = core or library  # the library that holds the implementation
        self.is_open_mpi = defines_symbol(self.core.file, "ompi_mpi_comm_world") or needs_library(
            library.file, _OPEN_MPI_CORE
        )
        self.prefix = probing.get_install_prefix(library.real_path)
        self._vendors, self._family_title = vendors, family_title

    @lazy
    def vendor(self) -> str:
        vendor = _detect_vendor(self.core.file, self._vendors)
        return vendor or ("Open MPI" if self.is_open_mpi else "")

    @lazy
    def version_text(self) -> str:
        entry = self._vendors.get(self.vendor, {})
        for name in entry.get("version_symbols", ()):
            if text := probing.read_symbol_text(self.core.file, name):
                return text
        if "version" in entry and (text := probing.search_constants(self.object, entry["version"])):
            return str(entry.get("version_prefix", "")) + text
        return (
            probing.search_constants(self.object, _MPICH_VERSION_PATTERN)
            if entry.get("family") == MPICH
            else ""
        )

    @property
    def version(self) -> Version:
        return parse_version(self.version_text)

    @property
    def title(self) -> str:
        """`Open MPI 4.1.4`."""
        name = f"{self.vendor or self._family_title} {self.version_text}".strip()
        is_native = self._vendors.get(self.vendor, {}).get("family", self.family) == self.family
        return name if is_native else f"{name} ({self._family_title})"


def _detect_vendor(file: ElfFile, vendors: Table) -> str:
    strings: set[bytes] | None = None
    for name, entry in vendors.items():
        if defines_symbol(file, *entry.get("defines", ())):
            return name
        if strings is None:
            signatures = [
                text.encode() for other in vendors.values() for text in other.get("strings", ())
            ]
            strings = find_byte_strings(file, signatures)
        if any(text.encode() in strings for text in entry.get("strings", ())):
            return name
        if "mentions" in entry and file.symbols.contains_text(entry["mentions"]):
            return name
    return ""


class MpiDetector:
    def __init__(self, context: SiteContext) -> None:
        self.families: Table = context.rulebook.get_table("mpi_families")
        self._vendors: Table = context.rulebook.get_table("mpi_vendors")
        self._kinds, self._files = context.libraries.kinds, context.files
        self._user_symbols = [
            name for entry in self.families.values() for name in entry.get("uses", ())
        ]
        self._user_symbol_hashes = frozenset(hash_name(name) | 1 for name in self._user_symbols)
        self._globs: Memo[tuple[str, str], Globs] = Memo(
            lambda key: Globs(self.families[key[0]].get(key[1], ()))
        )
        self.identity: Memo[Object, Mpi | None] = Memo(self._identify_mpi)
        # A family and the evidence for it; empty if the object has no evidence.
        self.build_family: Memo[Object, tuple[str, str]] = Memo(self._detect_build_family)

    def _match_family(self, name: str, key: str) -> str:
        return next((family for family in self.families if name in self._globs[family, key]), "")

    def _identify_mpi(self, library: Object) -> Mpi | None:
        file = library.file
        if PROVIDER not in self._kinds[file]:
            return None
        if not defines_symbol(file, "MPI_Init", "PMPI_Init", "ompi_mpi_comm_world"):
            return None
        if imports_symbol(file, "PMPI_Init", "PMPI_Init_thread"):
            return None  # a profiler
        family = self._match_family(file.soname or "", "soname")
        if not (family or file.is_program) and needs_library(file, _OPEN_MPI_CORE):
            family = OPEN_MPI if defines_symbol(file, "PMPI_Init") else ""
        if not (family or file.is_program):  # a program holds copies of its MPI's variables
            matching_families = (
                n for n, f in self.families.items() if defines_symbol(file, *f.get("defines", ()))
            )
            family = next(matching_families, "")
        if not family and (defines_symbol(file, "PMPI_Init") or library.label.startswith("libmpi")):
            family = self._vendors.get(_detect_vendor(file, self._vendors), {}).get("family", "")
        if not family:
            return None
        # Only the standard ABI has products of every family.
        vendors = {n: v for n, v in self._vendors.items() if v["family"] == family} or self._vendors
        return Mpi(
            library, family, vendors, self.families[family]["title"], self._find_core(library)
        )

    def _find_core(self, library: Object) -> Object | None:
        for name in get_needed_names(library.file):
            if name.startswith(_OPEN_MPI_CORE):
                return self._files.get(join_path(probing.get_dirname(library.real_path), name))
        return None

    def _detect_build_family(self, user: Object) -> tuple[str, str]:
        file = user.file
        if family := self._match_family(user.label, "user_soname"):
            return family, f"it is MKL's BLACS for {self.families[family]['title']}"
        if self._user_symbol_hashes & file.symbols.keys or imports_symbol(
            file, *self._user_symbols
        ):
            # The standard ABI covers only C, so its Fortran layer keeps the vendor's symbols.
            is_standard = self.families.get(self.get_linked_family(user)[0], {}).get("soname")
            for family, entry in self.families.items():
                for name in entry.get("uses", ()):
                    applies = not is_standard or name.startswith("ompi_")
                    if applies and (imports_symbol(file, name) or defines_symbol(file, name)):
                        return family, f"it uses {name}"
        if imports_symbol(file, *_COMMON_CALLS):
            family, name = self.get_linked_family(user)
            if family:
                return family, f"it was linked with {name}"
        return "", ""

    def get_linked_family(self, user: Object) -> tuple[str, str]:
        """The one family that the DT_NEEDED entries name, with that entry; else empty."""
        families = {
            self._match_family(name, "needed_as"): name for name in get_needed_names(user.file)
        }
        families.pop("", None)
        for family, name in families.items():
            if len(families) == 1 or self.families[family].get("soname"):
                return family, name
        return "", ""

    @lazy
    def _evidence_calls(self) -> frozenset[str]:
        names = {*_COMMON_CALLS, *_FORTRAN_CALLS}
        for entry in self.families.values():
            names.update(entry.get("world_calls", ()), *entry.get("handle_arguments", {}).values())
        return frozenset(names)

    def has_evidence_calls(self, user: Object) -> bool:
        """Whether `user` imports a function whose use can show its header family."""
        return not user.file.symbols.imports.keys().isdisjoint(self._evidence_calls)

    def find_header_evidence(self, user: Object, family: str) -> str:
        """The evidence that `user` was compiled with the header of `family`, whatever it links."""
        file, entry = user.file, self.families[family]
        patterns: dict[bytes, str] = {}
        if (code := entry.get("world_argument", {}).get(file.machine.name)) and imports_symbol(
            file, *entry.get("world_calls", ())
        ):
            patterns[bytes.fromhex(str(code))] = "MPI_COMM_WORLD"
        for call, codes in entry.get("handle_arguments", {}).get(file.machine.name, {}).items():
            if imports_symbol(file, call):
                patterns |= {bytes.fromhex(str(code)): f"handle for {call}" for code in codes}
        if patterns and (matches := find_byte_strings(file, patterns, code=True)):
            return f"its code holds that family's {min(patterns[match] for match in matches)}"
        if not imports_symbol(file, *_FORTRAN_CALLS):
            return ""
        # A program exports a COMMON block only if a library that it links defines it.
        name = _find_static_symbol(file, entry.get("uses", ()))
        return f"its symbol table has {name}" if name else ""

    def is_stub(self, library: Object) -> bool:
        """Whether `library` is a serial stub: it defines MPI functions and forwards no call."""
        symbols = library.file.symbols
        return (
            PROVIDER in self._kinds[library.file]
            and self.identity[library] is None
            and defines_symbol(library.file, "MPI_Init", "mpi_init_")
            and defines_symbol(library.file, "MPI_Comm_rank", "mpi_comm_rank_")
            and not any(map(symbols.contains_text, ("PMPI_", "pmpi_", "ompi_", "dlsym", "gotcha_")))
            and not imports_symbol(library.file, "MPI_Init", "MPI_Comm_rank")
        )


def _find_static_symbol(file: ElfFile, names: Iterable[str]) -> str:
    """The first of `names` in .symtab; empty if there is none or the file is stripped."""
    from linkaudit.elf.variables import read_static_names

    strings = read_static_names(file)
    return next((name for name in names if b"\0" + name.encode() + b"\0" in strings), "")
