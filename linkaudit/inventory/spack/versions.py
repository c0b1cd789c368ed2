"""Spack's ordering of version numbers."""

import re

# Branch names sort after every number, in this order.
_BRANCHES = ("stable", "nightly", "trunk", "head", "master", "main", "develop")


def is_in_version_range(version: str, bounds: str) -> bool:
    """`bounds` is `=exact`, `prefix` or `low:high`, in which either bound may be empty."""
    if bounds.startswith("=") or version == bounds:
        return version == bounds.removeprefix("=")
    low, colon, high = bounds.partition(":")
    actual, upper = _split_version(version), _split_version(high if colon else low)
    return _split_version(low) <= actual and actual[: len(upper)] <= upper


def _split_version(version: str) -> list[tuple[int, int, str]]:
    """Words sort before numbers, except the names of branches."""
    return [
        (1, int(part), "")
        if part.isdigit()
        else (2, _BRANCHES.index(part), "")
        if part in _BRANCHES
        else (0, 0, part)
        for part in re.findall(r"[0-9]{1,18}|[A-Za-z]+", version)
    ]
