"""Caches with the lifetime of their owner, unlike `functools.cache`."""

from collections.abc import Callable
from typing import TYPE_CHECKING


class Memo[K, V](dict[K, V]):
    """A dictionary that computes a missing value. A hit runs no Python code."""

    __slots__ = ("_compute",)

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self._compute(key)
        return value


if TYPE_CHECKING:
    from functools import cached_property as lazy
else:

    class lazy:  # noqa: N801
        """`functools.cached_property` with less overhead on first access."""

        def __init__(self, compute):
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, owner, _type=None):
            if owner is None:
                return self
            value = self._compute(owner)
            # Using `owner.__dict__` would create it, and slow every attribute of `owner`.
            setattr(owner, self._compute.__name__, value)
            return value


__all__ = ["Memo", "lazy"]
