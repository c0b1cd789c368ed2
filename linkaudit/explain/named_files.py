"""Extracting the path of the failing file from the context of a loader message."""

import re

from linkaudit.explain.phrase import PhraseMatch

_CONTEXT_BYTES = 1024
_REQUIRED_BY = re.compile(rb"\(required\s+by\s+([^)\n]+)\)")
_LOADER_PREFIX = b"error while loading shared libraries:"


def find_named_file(text: bytes, phrase_match: PhraseMatch) -> bytes:
    """Empty if the message names none. glibc has these forms:

    ... (required by FILE)
    FILE: error while loading shared libraries: ...
    FILE: message
    """
    after = text[phrase_match.start : phrase_match.start + _CONTEXT_BYTES].partition(b"\n")[0]
    if match := _REQUIRED_BY.search(after):
        return match[1]
    before = text[max(phrase_match.start - _CONTEXT_BYTES, 0) : phrase_match.start].rpartition(
        b"\n"
    )[2]
    program, has_prefix, _ = before.partition(_LOADER_PREFIX)
    head = program if has_prefix else before + after[:1] * after.startswith(b":")
    if not (head := head.rstrip()).endswith(b":"):
        return b""
    path = head[:-1].rpartition(b": ")[2].strip(b" \t'\"`")
    if not path.startswith((b"/", b"./", b"../")):
        path = path.rpartition(b" ")[2].lstrip(b"'\"`(")
    is_library = re.search(rb"\.so(\.|$)", path)
    # Any other word before a colon is a file only where the loader's own prefix says so.
    is_program = has_prefix or b"symbol lookup error" in before
    return path if is_program or (is_library and b"/" in path) else b""
