"""Detecting that an output path is also an input which no option names.

An audit discovers most of its inputs: slurm.conf and its includes, modulefiles, Spack's database,
rule files. Some are opened by a worker process or by the module command. So the existing output
files are watched with inotify, which reports an open by any process and through any link.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

_IN_OPEN, _IN_ONESHOT = 0x20, 0x80000000
_SAMPLE_BYTES = 1024
# The start of the JSON, SARIF, JUnit and HTML formats, and the end of the text format.
_REPORT_START = (
    rb'(?s)\{\n "schema": \d+,\n "|\{"\$schema": "[^"]*/sarif/'
    rb'|<\?xml[^>]*>\n<testsuites name="linkaudit"|<!DOCTYPE html>.*<title>linkaudit: '
)
_REPORT_END = rb"(?m)^RECAP +ok=\d+ .*\n\Z"


class InputMonitor:
    """Create it before the audit starts."""

    def __init__(self, output_paths: Iterable[str]) -> None:
        self._watches = {path: _watch_file(path) for path in output_paths if _has_other_data(path)}

    def collect_opened_paths(self) -> list[str]:
        """The paths that were opened, or could not be watched. This ends the monitoring."""
        opened_paths = []
        for path, descriptor in self._watches.items():
            if descriptor is None:
                opened_paths.append(path)
                continue
            with suppress(BlockingIOError):
                os.read(descriptor, 4096)
                opened_paths.append(path)
            os.close(descriptor)
        self._watches = {}
        return opened_paths


def _has_other_data(path: str) -> bool:
    """False for an earlier report, which a directory walk opens to test for the ELF magic."""
    if not os.path.isfile(path) or not (size := os.path.getsize(path)):
        return False
    with open(path, "rb") as file:
        start = file.read(_SAMPLE_BYTES)
        file.seek(max(size - _SAMPLE_BYTES, 0))
        return not (re.match(_REPORT_START, start) or re.search(_REPORT_END, file.read()))


def _watch_file(path: str) -> int | None:
    """An inotify descriptor that becomes readable when `path` is opened; None on failure."""
    import ctypes

    libc = ctypes.CDLL(None)
    descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        return None
    mask = ctypes.c_uint32(_IN_OPEN | _IN_ONESHOT)
    if libc.inotify_add_watch(descriptor, os.fsencode(path), mask) < 0:
        os.close(descriptor)
        return None
    return descriptor
