"""Running probes and `ldd -r` with the real loader."""

import functools
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from tools.accuracy.options import MeasurementError
from tools.accuracy.probes import Probe
from tools.accuracy.sandbox import Sandbox, run_tool

TRACE_VARIABLES = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
# Any Python runs this, including 2.7.
IMPORT_SCRIPT = """\
import importlib, os, sys
importlib.import_module(sys.argv.pop())
os.write(1, b"\\n" + open("/proc/self/maps", "rb").read())
os._exit(0)
"""
LOADER_ERROR = re.compile(
    r"=> not found|: version `.*' not found|undefined symbol|error while loading shared libraries"
)
TRACED_PATH = re.compile(r"^\t(?:\S+ => )?(/.*) \(0x\w+\)$", re.MULTILINE)
MAPPED_PATH = re.compile(r"^\w+-\w+ ..x. \w+ \S+ \d+ +(/.*)$", re.MULTILINE)
BINDING = re.compile(r"binding file (.+) \[0\] to (.+) \[0\]: \w+ symbol `(.*?)'")
DEBUG_LINE = re.compile(r"^ *\d+:\t.*\n", re.MULTILINE)


class Binding(NamedTuple):
    source: str
    target: str
    symbol: str


class ProbeResult(NamedTuple):
    status: Literal["passed", "failed", "timeout"]
    error_lines: tuple[str, ...] = ()
    loaded_paths: frozenset[str] = frozenset()
    bindings: frozenset[Binding] = frozenset()


def select_loader_errors(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if LOADER_ERROR.search(line)]


class Oracle:
    def __init__(self, sandbox: Sandbox, timeout: float) -> None:
        self.prefix = sandbox.prefix
        self.timeout = timeout
        self.scratch_path = sandbox.scratch_path
        self.dlopen_program = f"{self.scratch_path}/dlopen_probe"
        source = Path(__file__).with_name("dlopen_probe.c")
        run_tool("gcc", source, "-ldl", "-o", sandbox.scratch_directory / "dlopen_probe")
        status, output = self._run_command([self.dlopen_program], {})
        if status != 0:
            raise MeasurementError(f"dlopen_probe exited with {status}: {output.strip()}")
        # Call these only while no fault is injected.
        self.run_baseline_probe = functools.cache(self.run_probe)
        self.run_baseline_ldd = functools.cache(self.run_ldd)

    def _run_command(self, command: list[str], variables: dict[str, str]) -> tuple[int | None, str]:
        """The exit status, or None after a timeout, and the combined output."""
        environment = {
            "PATH": self.prefix.get_command_search_path(),
            "HOME": self.scratch_path,
            "TMPDIR": self.scratch_path,
            "PYTHONPYCACHEPREFIX": f"{self.scratch_path}/pycache",
            "OPENBLAS_NUM_THREADS": "1",
        }

        def enter_directory() -> None:
            if self.prefix.is_root:
                os.chroot(self.prefix.directory)
            os.chdir(self.scratch_path)

        # A file, since a daemon started by the probe would keep a pipe open.
        with tempfile.TemporaryFile("w+", errors="surrogateescape") as output:
            try:
                process = subprocess.Popen(
                    command,
                    env=environment | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    preexec_fn=enter_directory,
                    start_new_session=True,
                )
            except OSError as error:
                return 127, str(error)
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                return None, ""
            output.seek(0)
            return status, output.read()

    def run_probe(
        self,
        probe: Probe,
        *,
        record_bindings: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> ProbeResult:
        command = {
            "trace": [probe.argument],
            "dlopen": [self.dlopen_program, probe.argument],
            "import": [probe.python, "-c", IMPORT_SCRIPT, probe.argument],
        }[probe.kind]
        is_trace = probe.kind == "trace"
        variables = dict(variables or {}) | (TRACE_VARIABLES if is_trace else {})
        if record_bindings:
            variables = variables | {"LD_DEBUG": "bindings"}
        status, output = self._run_command(command, variables)
        if status is None:
            return ProbeResult("timeout")
        resolve_symlinks = functools.cache(self.prefix.resolve_symlinks)
        bindings = frozenset(
            Binding(resolve_symlinks(source), resolve_symlinks(target), symbol)
            for source, target, symbol in BINDING.findall(output)
        )
        output = DEBUG_LINE.sub("", output)
        # In trace mode the loader exits with 0 even if libraries or symbols are missing.
        error_lines = select_loader_errors(output) if is_trace else []
        if status and not error_lines:
            error_lines = [line for line in output.splitlines() if line[:1].strip()]
            error_lines = error_lines[::-1] or [f"exit status {status}"]
        if error_lines:
            return ProbeResult("failed", tuple(error_lines), bindings=bindings)
        if is_trace:
            paths = [probe.argument, *TRACED_PATH.findall(output)]
        else:
            paths = MAPPED_PATH.findall(output)
        return ProbeResult("passed", (), frozenset(map(resolve_symlinks, paths)), bindings)

    def run_ldd(self, path: str) -> frozenset[str]:
        """The lines of `ldd -r` that report a missing library, version or symbol."""
        _, output = self._run_command(["/usr/bin/ldd", "-r", path], {})
        return frozenset(select_loader_errors(output))
