"""Running the linkaudit command on a prefix, and comparing two of its JSON reports."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tools.accuracy.options import MeasurementError, Options
from tools.accuracy.prefix import Prefix


class Finding(NamedTuple):
    severity: str
    rule: str
    cause: str
    message: str
    targets: list[str]
    subjects: list[str]  # library, version and symbol names
    fix_commands: Sequence[str] = ()


class Audit(NamedTuple):
    exit_status: int
    findings: list[Finding]  # errors and warnings
    target_statuses: dict[str, str]
    failures: list[str]


def run_audit(
    prefix: Prefix, options: Options, variables: Mapping[str, str] | None = None
) -> Audit:
    command = [*options.linkaudit, "check", "--format=json", "--no-config", "--clean-env"]
    command += [f"--env=PATH={prefix.get_command_search_path()}", *options.audit_options]
    command += [f"--env={name}={value}" for name, value in (variables or {}).items()]
    if prefix.is_root:
        command.append(f"--sysroot={prefix.directory}")
    command += map(prefix.get_host_path, prefix.list_audited_directories())
    result = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape")
    try:
        report = json.loads(result.stdout)
    except ValueError:
        raise MeasurementError(
            f"{command[0]} exited with {result.returncode} and no JSON: {result.stderr.strip()}"
        ) from None
    findings = [
        Finding(
            finding["severity"],
            finding["rule"],
            finding["cause"],
            finding["message"],
            [prefix.strip_root(target) for target in finding["targets"]],
            [*finding.get("subjects", ()), *finding["symbols"]],
            finding.get("fix_commands", ()),
        )
        for finding in report["findings"]
        if finding["severity"] in ("error", "warning")
    ]
    return Audit(
        result.returncode,
        findings,
        {prefix.strip_root(target["path"]): target["status"] for target in report["targets"]},
        [f"{failure['path']}: {failure['cause']}" for failure in report["failures"]],
    )


def select_new_findings(baseline: Audit, audit: Audit) -> list[Finding]:
    """The findings of `audit`, each reduced to the targets that lack it in `baseline`."""
    baseline_keys = {
        (finding.severity, finding.rule, finding.cause, target)
        for finding in baseline.findings
        for target in finding.targets
    }
    new_findings = []
    for finding in audit.findings:
        targets = [
            target
            for target in finding.targets
            if (finding.severity, finding.rule, finding.cause, target) not in baseline_keys
        ]
        if targets:
            new_findings.append(finding._replace(targets=targets))
    return new_findings
