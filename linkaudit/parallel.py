"""Parallel execution of tasks on the allowed cores."""

import os
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from linkaudit.records import NamedTuple

_QUEUE_FRACTION = 4  # a task takes at most this fraction of a queue, or one batch


class WorkerFailure(NamedTuple):
    """The result of a task whose worker died."""

    cause: str


def get_worker_count(jobs: int) -> int:
    """The worker count for `--jobs`: 0 means every core that this process may use."""
    return jobs or len(os.sched_getaffinity(0))


def map_parallel[T, R](
    function: Callable[[Sequence[T]], R],
    batches: Sequence[Sequence[T]],
    jobs: int,
    max_size: int = 0,
) -> Iterator[tuple[Sequence[T], R | WorkerFailure]]:
    """Yield each task with its result, in order of completion. Under 4 batches run in-process.

    A task is one batch, or adjacent batches with up to `max_size` items. A worker's tasks shrink
    as its queue empties, so that the workers finish together.
    """
    offsets = [0, *accumulate(map(len, batches))]
    jobs = min(get_worker_count(jobs), len(batches) // 2)
    is_serial = jobs < 2 or _has_other_threads()

    def count_items(indexes: range) -> int:
        first, last = sorted((indexes[0], indexes[-1]))
        return offsets[last + 1] - offsets[first]

    def select_task(queue: range) -> range:
        size = max_size if is_serial else min(max_size, count_items(queue) // _QUEUE_FRACTION)
        count = bisect_right(range(1, len(queue) + 1), size, key=lambda n: count_items(queue[:n]))
        return queue[: count or 1]

    def join_batches(indexes: range) -> list[T]:
        return [item for index in sorted(indexes) for item in batches[index]]

    queue = range(len(batches))
    if is_serial:
        tasks = map(join_batches, split_queue(queue, select_task))
        return ((task, function(task)) for task in tasks)
    from linkaudit.workers import run_in_workers

    results = run_in_workers(
        lambda indexes: function(join_batches(indexes)), queue, select_task, jobs
    )
    return ((join_batches(indexes), result) for indexes, result in results)


def split_queue(queue: range, select_task: Callable[[range], range]) -> Iterator[range]:
    while queue:
        yield (task := select_task(queue))
        queue = queue[len(task) :]


def _has_other_threads() -> bool:
    """A forked child would inherit the locks that other threads hold, and could deadlock."""
    try:
        return len(os.listdir("/proc/self/task")) > 1
    except OSError:  # without /proc, only Python's threads can be counted
        return len(sys._current_frames()) > 1
