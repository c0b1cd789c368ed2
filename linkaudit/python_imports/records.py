"""The results of import analysis."""

from enum import Enum

from linkaudit.records import NamedTuple


class Usage(Enum):
    REQUIRED = "required"
    OPTIONAL = "optional"
    UNREFERENCED = "unreferenced"


ALL_USAGES = frozenset(Usage)


class Load(NamedTuple):
    path: str  # an absolute path, or a soname that dlopen searches for; it may not exist
    is_global: bool  # RTLD_GLOBAL
    source: str  # "file:line" of the import or the call


class ImportOrder(NamedTuple):
    loads: tuple[Load, ...]  # what is loaded before the file, in order
    is_global: bool  # the file's own dlopen mode
    is_complete: bool  # False if `loads` may lack an entry
    computed_loads: tuple[str, ...]  # "file:line" of earlier loader calls with an unknown argument
    usage: Usage
    evidence: str  # the reason for `usage`, as a clause: "imported at pkg/__init__.py:3"
