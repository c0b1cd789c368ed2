"""A progress bar, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 30


@contextmanager
def show_progress(unit_name: str = "files") -> Iterator[Callable[[int, int], None] | None]:
    """Yield a callback that takes the completed and total counts."""
    if not sys.stderr.isatty():
        yield None
        return
    is_drawn = False

    def draw_bar(completed_count: int, total_count: int) -> None:
        nonlocal is_drawn
        is_drawn = True
        bar = "#" * (_WIDTH * completed_count // max(total_count, 1))
        print(
            f"\r\x1b[K[{bar:.<{_WIDTH}}] {completed_count}/{total_count} {unit_name}",
            end="",
            file=sys.stderr,
            flush=True,
        )

    try:
        yield draw_bar
    finally:
        if is_drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
