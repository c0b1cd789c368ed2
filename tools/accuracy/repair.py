"""Pasting the `fix_commands` of a fault's findings into a shell, and probing the result."""

import itertools
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tools.accuracy.auditor import Audit, Finding, run_audit, select_new_findings
from tools.accuracy.file_index import FileIndex
from tools.accuracy.options import MeasurementError, Options
from tools.accuracy.oracle import Oracle
from tools.accuracy.probes import Probe, is_traceable, iterate_probes
from tools.accuracy.sandbox import Sandbox

SYSTEM_TOOLS = ("/bin/bash", "/usr/bin/curl", "/usr/bin/git", "/usr/bin/ssh")
CONTROL_PROGRAM_LIMIT = 100
SHELL_VARIABLES = ("PATH", "PWD", "OLDPWD", "SHLVL", "_")


class RepairRunner:
    def __init__(
        self, sandbox: Sandbox, index: FileIndex, oracle: Oracle, baseline: Audit, options: Options
    ) -> None:
        self.sandbox = sandbox
        self.index = index
        self.oracle = oracle
        self.baseline = baseline
        self.options = options

    def run_repair(
        self, findings: list[Finding], find_failure: Callable[[Mapping[str, str]], str | None]
    ) -> dict[str, Any]:
        """Call while the fault is injected. `find_failure` runs its probes with these variables."""
        commands = [line for finding in findings for line in finding.fix_commands]
        if not commands:
            return {"commands": [], "outcome": "no_commands", "evidence": ""}
        with self.sandbox.mount_writable_overlay():
            try:
                variables = self._paste_commands(commands)
                outcome, evidence = self._verify_repair(findings, variables, find_failure)
            except MeasurementError as error:
                return {"commands": commands, "outcome": "failed", "evidence": str(error)}
            results = {
                probe: self.oracle.run_probe(probe, variables=variables)
                for probe in dict.fromkeys(self._iterate_control_probes(commands))
            }
        for probe, result in results.items():
            if result.status == "failed" and self.oracle.run_probe(probe).status == "passed":
                outcome, evidence = "broke_another", f"{probe}: {result.error_lines[0]}"
        return {"commands": commands, "outcome": outcome, "evidence": evidence}

    def _paste_commands(self, commands: list[str]) -> dict[str, str]:
        """The variables that `commands` export."""
        result = subprocess.run(
            ["sh", "-ec", "\n".join([*commands, "env -0"])],
            env={"PATH": os.environ["PATH"]},
            cwd=self.sandbox.scratch_directory,
            capture_output=True,
            text=True,
            errors="surrogateescape",
        )
        if result.returncode:
            raise MeasurementError(f"sh exited with {result.returncode}: {result.stderr.strip()}")
        pairs = (row.partition("=") for row in result.stdout.split("\0") if row)
        return {name: value for name, _, value in pairs if name not in SHELL_VARIABLES}

    def _verify_repair(
        self,
        findings: list[Finding],
        variables: Mapping[str, str],
        find_failure: Callable[[Mapping[str, str]], str | None],
    ) -> tuple[str, str]:
        audit = run_audit(self.index.prefix, self.options, variables)
        unfixed = {(item.rule, item.cause) for item in findings if not item.fix_commands}
        for finding in select_new_findings(self.baseline, audit):
            if (finding.rule, finding.cause) not in unfixed:
                return "failed", f"{finding.rule}: {finding.message}"
        if failure := find_failure(variables):
            return "partly_fixed" if unfixed else "failed", failure
        return "fixed", ""

    def _iterate_control_probes(self, commands: list[str]) -> Iterator[Probe]:
        """The system tools, the programs of the prefix, and the loaders of each patched file."""
        prefix = self.index.prefix
        for path in SYSTEM_TOOLS:
            if os.path.exists(prefix.get_host_path(prefix.resolve_symlinks(path))):
                yield Probe("trace", path)
        programs = (file for file in self.index.files.values() if is_traceable(self.index, file))
        for file in itertools.islice(programs, CONTROL_PROGRAM_LIMIT):
            yield Probe("trace", file.path)
        for path in self.index.files:
            if any(line.removesuffix("'").endswith(path) for line in commands):
                yield from itertools.islice(
                    iterate_probes(self.index, path), self.options.probe_limit
                )
