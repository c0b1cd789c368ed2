"""Distributing tasks over forked processes.

Adjacent tasks share libraries, so each worker takes one contiguous range and parses few files that
another has parsed. An idle worker steals the far half of the longest remaining range. Neighbours
work towards each other, so that what one steals from the other continues its own range.

A standard pool would assign tasks round-robin and lose every result when one worker is killed, and
`multiprocessing` refuses to start a process inside one of its own pool workers.
"""

import os
import pickle
import select
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from struct import Struct
from typing import NoReturn, cast

from linkaudit.errors import LinkauditError
from linkaudit.parallel import WorkerFailure, split_queue

_REQUEST = Struct("3q")  # the start, stop and step of a task's indexes


class _Worker:
    """A child process that runs one task at a time. Create it with SIGINT blocked."""

    def __init__(
        self, run_task: Callable[[range], object], queue_index: int, siblings: Sequence[_Worker]
    ) -> None:
        self.queue_index, self.task = queue_index, range(0)
        descriptors: list[int] = []
        try:
            descriptors += os.pipe()
            descriptors += os.pipe()
            self.pid = os.fork()
        except OSError:
            _close_descriptors(descriptors)
            raise
        task_reader, self.task_fd, self.result_fd, result_writer = descriptors
        if self.pid == 0:
            inherited = [fd for w in (self, *siblings) for fd in (w.task_fd, w.result_fd)]
            _serve_tasks(run_task, task_reader, result_writer, inherited)
        _close_descriptors([task_reader, result_writer])

    def send_task(self, task: range) -> None:
        self.task = task
        with suppress(BrokenPipeError):  # a dead worker is detected by `receive_result`
            os.write(self.task_fd, _REQUEST.pack(task.start, task.stop, task.step))

    def receive_result(self) -> object:
        """Raises `EOFError` or `UnpicklingError` if the worker died."""
        with open(self.result_fd, "rb", closefd=False) as stream:
            return pickle.load(stream)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def reap(self) -> str:
        """Wait for the process to end, and describe its exit status."""
        _close_descriptors([self.task_fd, self.result_fd])
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:  # the caller ignores SIGCHLD
            return "ended"
        if status >= 0:
            return f"exited with {status}"
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-status, f'signal {-status}')}"


def _close_descriptors(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _serve_tasks(
    run_task: Callable[[range], object], task_fd: int, result_fd: int, inherited: Sequence[int]
) -> NoReturn:
    """SIGINT stays blocked here: the parent handles Ctrl-C and kills its workers."""
    status = 1
    try:
        _close_descriptors(inherited)  # so that `task_fd` reaches end-of-file if the parent dies
        with suppress(BrokenPipeError), open(result_fd, "wb") as stream:
            while request := os.read(task_fd, _REQUEST.size):
                try:
                    result = run_task(range(*_REQUEST.unpack(request)))
                except LinkauditError as error:
                    result = error
                stream.write(pickle.dumps(result))
                stream.flush()
        status = 0
    except Exception:
        from traceback import format_exc

        os.write(2, os.fsencode(format_exc()))
    finally:
        os._exit(status)


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Defer KeyboardInterrupt, which would otherwise orphan a child or be raised inside it."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def run_in_workers[T](
    run_task: Callable[[range], T], indexes: range, select_task: Callable[[range], range], jobs: int
) -> Iterator[tuple[range, T | WorkerFailure]]:
    """Yield `(task, run_task(task))` for tasks that cover `indexes`, in order of completion.

    `select_task` returns a leading part of a worker's queue.
    """
    queues = [
        indexes[len(indexes) * number // jobs : len(indexes) * (number + 1) // jobs]
        for number in range(jobs)
    ]
    queues[1::2] = [queue[::-1] for queue in queues[1::2]]
    workers: list[_Worker] = []
    busy_workers: dict[int, _Worker] = {}  # by `result_fd`
    poller = select.poll()

    def spawn_worker(queue_index: int) -> None:
        # If fork fails, as under `ulimit -u`, the other workers or this process drain the queue.
        with _block_sigint(), suppress(OSError):
            workers.append(_Worker(run_task, queue_index, workers))
            assign_task(workers[-1])

    def assign_task(worker: _Worker) -> None:
        if not (queue := queues[worker.queue_index]):
            longest = max(queues, key=len)
            queues[queues.index(longest)] = longest[: len(longest) // 2]
            queue = longest[len(longest) // 2 :][::-1]
        if queue:
            worker.send_task(select_task(queue))
            queues[worker.queue_index] = queue[len(worker.task) :]
            busy_workers[worker.result_fd] = worker
            poller.register(worker.result_fd, select.POLLIN)

    try:
        for queue_index in range(jobs):
            spawn_worker(queue_index)
        while busy_workers:
            for descriptor, _ in poller.poll():
                poller.unregister(descriptor)
                worker = busy_workers.pop(descriptor)
                task = worker.task
                try:
                    result = worker.receive_result()
                except EOFError, pickle.UnpicklingError:
                    with _block_sigint():
                        workers.remove(worker)
                        result = WorkerFailure(f"its worker process {worker.reap()}")
                    spawn_worker(worker.queue_index)
                else:
                    if isinstance(result, LinkauditError):
                        raise result
                    assign_task(worker)
                yield task, cast("T | WorkerFailure", result)
        for queue in queues:
            yield from ((task, run_task(task)) for task in split_queue(queue, select_task))
    finally:
        with _block_sigint():
            for worker in workers:  # all before any wait, so that they free memory concurrently
                worker.kill()
            for worker in workers:
                worker.reap()
