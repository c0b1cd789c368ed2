"""One trial: inject a fault, run the probes, linkaudit and `ldd -r`, and undo the fault."""

import itertools
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tools.accuracy.auditor import Audit, Finding, run_audit, select_new_findings
from tools.accuracy.faults import Fault
from tools.accuracy.file_index import FileIndex
from tools.accuracy.options import MeasurementError, Options
from tools.accuracy.oracle import Oracle
from tools.accuracy.probes import Probe, iterate_probes
from tools.accuracy.repair import RepairRunner
from tools.accuracy.sandbox import Sandbox
from tools.accuracy.verification import Verification, verify_error

# Candidates probed per selected probe: a candidate may fail, or may not load the modified file.
CANDIDATE_FACTOR = 3
CONSECUTIVE_SKIP_LIMIT = 50


def describe_finding(finding: Finding, verification: Verification | None = None) -> dict[str, Any]:
    record = {"rule": finding.rule, "message": finding.message, "targets": finding.targets}
    if verification:
        record |= {"verdict": verification.verdict, "evidence": verification.evidence}
    return record


class TrialRunner:
    def __init__(
        self, sandbox: Sandbox, index: FileIndex, oracle: Oracle, baseline: Audit, options: Options
    ) -> None:
        self.sandbox = sandbox
        self.index = index
        self.oracle = oracle
        self.baseline = baseline
        self.options = options
        self.repair_runner = RepairRunner(sandbox, index, oracle, baseline, options)

    def _select_probes(self, fault: Fault) -> list[Probe]:
        """Probes that load `fault.path` successfully before the fault is injected."""
        probes = list(iterate_probes(self.index, fault.path))
        if fault.dependent:
            probes[:0] = itertools.islice(iterate_probes(self.index, fault.dependent), 2)
        if fault.is_deletion:  # that a deleted library cannot be opened is no link fault
            aliases = self.index.aliases[fault.path]
            probes = [probe for probe in probes if probe.argument not in aliases]
        candidates = list(dict.fromkeys(probes))[: self.options.probe_limit * CANDIDATE_FACTOR]
        selected = (
            probe
            for probe in candidates
            if fault.path in self.oracle.run_baseline_probe(probe).loaded_paths
        )
        return list(itertools.islice(selected, self.options.probe_limit))

    def select_observable_faults(self, faults: Iterable[Fault]) -> Iterator[Fault]:
        """Skip faults in files that no probe loads: an audit of them could not be scored."""
        skip_count = 0
        for fault in faults:
            if self._select_probes(fault):
                skip_count = 0
                yield fault
            elif (skip_count := skip_count + 1) == CONSECUTIVE_SKIP_LIMIT:
                return

    def _find_failure(
        self, fault: Fault, probes: list[Probe], variables: Mapping[str, str] | None = None
    ) -> tuple[Probe, str] | None:
        for probe in probes:
            result = self.oracle.run_probe(
                probe, record_bindings=bool(fault.conflicting_library), variables=variables
            )
            for source, target, symbol in sorted(result.bindings):
                if target == fault.conflicting_library and source != target:
                    return probe, f"{symbol} in {source} binds to {target}"
            if result.status == "failed":
                return probe, result.error_lines[0]
        return None

    def _audit_fault(self, fault: Fault, probes: list[Probe], has_failure: bool) -> dict[str, Any]:
        def describe_failure(variables: Mapping[str, str]) -> str | None:
            failure = self._find_failure(fault, probes, variables)
            return failure and f"{failure[0]}: {failure[1]}"

        try:
            audit = run_audit(self.index.prefix, self.options)
        except MeasurementError as error:
            return {"errors": [], "warnings": [], "failures": [], "crash": str(error)}
        findings = select_new_findings(self.baseline, audit)
        errors = [finding for finding in findings if finding.severity == "error"]
        verifications = [
            verify_error(error, self.index, self.oracle.run_probe, self.options.probe_limit)
            for error in ([] if has_failure else errors)
        ]
        failures = sorted(set(audit.failures) - set(self.baseline.failures))
        if not failures and audit.exit_status == 2 != self.baseline.exit_status:
            failures = ["exit status 2"]
        return {
            "errors": [
                describe_finding(error, verification)
                for error, verification in itertools.zip_longest(errors, verifications)
            ],
            "warnings": [describe_finding(item) for item in findings if item.severity == "warning"],
            "failures": failures,
            "repair": self.repair_runner.run_repair(findings, describe_failure),
            "false_error": any(item.target_loads for item in verifications)
            and not any(item.verdict == "confirmed" for item in verifications),
        }

    def run_trial(self, fault: Fault) -> dict[str, Any]:
        probes = self._select_probes(fault)
        ldd_paths = [fault.path, *filter(None, [fault.dependent])]
        ldd_paths += self.index.list_transitive_dependents(fault.path)[: self.options.probe_limit]
        ldd_paths += [probe.argument for probe in probes if probe.kind != "import"]
        ldd_baseline = {path: self.oracle.run_baseline_ldd(path) for path in ldd_paths}
        with self.sandbox.replace_files(fault.get_contents()):
            failure = self._find_failure(fault, probes)
            record = self._audit_fault(fault, probes, failure is not None)
            new_ldd_lines = (
                line
                for path, lines in ldd_baseline.items()
                for line in sorted(self.oracle.run_ldd(path) - lines)
            )
            ldd_line = next(new_ldd_lines, None)
            if self.options.inspect_command:
                subprocess.run(self.options.inspect_command, shell=True, stdout=sys.stderr)
        # A probe that also fails after the undo is flaky, and proves nothing.
        if failure and self.oracle.run_probe(failure[0]).status != "passed":
            failure, probes = None, []
        return {
            "path": fault.path,
            "description": fault.description,
            "probe_count": len(probes),
            "broke": failure and f"{failure[0]}: {failure[1]}",
            "false_error": False,
            "crash": None,
            "repair": None,
            "ldd": ldd_line,
        } | record
