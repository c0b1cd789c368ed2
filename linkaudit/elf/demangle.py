"""Demangling of C++ symbol names."""

import re

# Back-references nest, so a short hostile name can expand to gigabytes.
MAX_MANGLED_LENGTH = 1024
MAX_BACK_REFERENCES = 32


def demangle_name(name: str) -> str:
    """The demangled form of a C++ name. Any other name is returned unchanged."""
    if not name.startswith("_Z") or not name.isascii() or len(name) > MAX_MANGLED_LENGTH:
        return name
    if len(re.findall(r"[ST][0-9A-Z]{0,2}_", name)) > MAX_BACK_REFERENCES:
        return name
    try:
        import pycxxfilt

        return pycxxfilt.demangle(name) or name
    except ValueError, ImportError:  # pycxxfilt needs libstdc++, which may itself be broken
        return name
