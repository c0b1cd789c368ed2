"""What the spelling of a symbol's name shows."""

import re

# What the Itanium ABI emits wherever it is used: local statics, guards, tables and type data.
_EMITTED_BY_USERS = ("_ZZ", "_ZG", "_ZTV", "_ZTT", "_ZTC", "_ZTI", "_ZTS", "_ZTW")


def is_instantiated(name: str) -> bool:
    """Whether C++ makes a copy for each user. Link-time optimisation leaves such copies strong."""
    if not name.startswith("_Z"):
        return False
    rest = name[2:].lstrip("NKVRO").removeprefix("St")
    while length := re.match(r"B?([0-9]{1,4})", rest):
        rest = rest[length.end() + int(length[1]) :]
    return rest.startswith("I") or name.startswith(_EMITTED_BY_USERS)  # I: template arguments


def get_prefix(name: str) -> str:
    """The outermost namespace or first word: `MPI` for MPI_Send, `cuda` for cudaMalloc."""
    if name.startswith("_Z"):
        scope = re.match(r"_Z(?:GTt|T[VISTC])?[NKVROL]*(?:(S)|([0-9]{1,4}))", name)
        if scope is None or scope[1]:
            return "std"
        return name[scope.end() : scope.end() + int(scope[2])]
    word = re.match(r"_*([A-Z][A-Z0-9]+(?![a-z])|[A-Za-z][a-z0-9]*)", name)
    return word[1] if word else name


def is_fortran_name(name: str) -> bool:
    """Whether it is spelled as Fortran compilers spell an external or module name."""
    return "_MOD_" in name or (name.endswith("_") and name[0] != "_" and name == name.lower())
