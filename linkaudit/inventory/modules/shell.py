"""Parallel execution of shell scripts, with a timeout and cleanup of their process groups."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress

from linkaudit.records import NamedTuple

MAX_OUTPUT_BYTES = 64 << 20
# Bash reads ~/.bashrc when it detects that sshd started it, hence --norc.
_BASH = ("/bin/bash", "--noprofile", "--norc", "-c")


class ScriptResult(NamedTuple):
    exit_status: int | None  # None after a timeout
    stdout: str
    stderr: str


class Shell:
    def __init__(self, jobs: int, timeout: float) -> None:
        self.timeout = timeout
        self._jobs = jobs or len(os.sched_getaffinity(0))
        self._lock = threading.Lock()
        self._process_groups: set[int] = set()
        self._stopped = False

    def run(
        self,
        script: str,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        timeout_factor: float = 1,
    ) -> ScriptResult:
        """Run `script` in a new process group, for at most `timeout_factor * self.timeout`.

        `arguments` are its $0, $1 and so on.
        """
        limited_script = f"ulimit -f {MAX_OUTPUT_BYTES >> 10} 2>/dev/null; {script}"
        # Files rather than pipes, which a background child could hold open for ever.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            child = subprocess.Popen(
                [*_BASH, limited_script, *arguments],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            has_finished = self._wait_for_child(child, timeout_factor * self.timeout)
            stdout.seek(0)
            stderr.seek(0)
            texts = os.fsdecode(stdout.read()), os.fsdecode(stderr.read())
        return ScriptResult(child.returncode if has_finished else None, *texts)

    def _wait_for_child(self, child: subprocess.Popen[bytes], timeout: float) -> bool:
        expired = threading.Event()

        def kill_on_timeout() -> None:
            expired.set()
            self._kill_group(child.pid)

        # `Popen.wait` with a timeout polls, which would add 50% to the time of a quick load.
        timer = threading.Timer(timeout, kill_on_timeout)
        try:
            self._process_groups.add(child.pid)
            if not self._stopped:
                timer.start()
                # WNOWAIT leaves a zombie, so that the process group id cannot be reused.
                os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        finally:
            timer.cancel()
            self._kill_group(child.pid)
            child.wait()
            with suppress(RuntimeError):  # it was not started
                timer.join()  # workers are forked only from a single-threaded process
        return not expired.is_set()

    def _kill_group(self, group: int) -> None:
        with self._lock, suppress(KeyError, ProcessLookupError, PermissionError):
            self._process_groups.remove(group)
            os.killpg(group, signal.SIGKILL)

    def map_parallel[T, R](
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        on_done: Callable[[], None] | None = None,
    ) -> list[R]:
        """`map`, in parallel. An exception, Ctrl-C included, kills every running script."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                futures = [pool.submit(function, item) for item in items]
                for _ in as_completed(futures):
                    if on_done:
                        on_done()
                return [future.result() for future in futures]
            except BaseException:
                self._stopped = True
                pool.shutdown(wait=False, cancel_futures=True)
                for group in list(self._process_groups):
                    self._kill_group(group)
                raise


@contextmanager
def treat_termination_as_interrupt() -> Iterator[None]:
    """Treat `kill` and a closed terminal as Ctrl-C, or scripts would outlive this process."""
    is_main = threading.current_thread() is threading.main_thread()
    termination_signals = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    unhandled_signals = [
        signal_number
        for signal_number in termination_signals
        if signal.getsignal(signal_number) is signal.SIG_DFL
    ]
    try:
        for signal_number in unhandled_signals:
            signal.signal(signal_number, signal.default_int_handler)
        yield
    finally:
        for signal_number in unhandled_signals:
            signal.signal(signal_number, signal.SIG_DFL)
