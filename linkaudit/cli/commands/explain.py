"""`linkaudit explain`."""

import os
import sys
from typing import BinaryIO

from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.report.rules import format_rule_page, serialize_rules
from linkaudit.rulebook.rulebook import Rulebook

_DECOMPRESSORS = {b"\x1f\x8b\x08": "zcat", b"\xfd7zXZ": "xzcat", b"\x28\xb5\x2f\xfd": "zstdcat"}


def explain_subject(passed_values: OptionValues) -> int:
    """Show a rule's page, or the causes behind a job's error output."""
    option_values = COMMAND.resolve_options(passed_values)
    api_options = get_api_options(option_values)
    rules = Rulebook(api_options.get("rules_dirs", ())).rules
    subject = passed_values["subject"]
    target, script = passed_values.get("target"), passed_values.get("script")
    if target is not None and script is not None:
        raise UsageError("--target and --script exclude each other")
    if subject in rules and target is None and script is None:
        rule = rules[subject]
        output.write_result(
            option_values, lambda: format_rule_page(rule), lambda: serialize_rules([rule])
        )
        return 0
    if subject == "-":
        return _explain_log(sys.stdin.buffer, option_values)
    if not os.path.lexists(subject) and subject.replace("-", "").isalpha() and subject not in rules:
        raise UsageError(f"no such file, and {format_unknown_name('rule', subject, rules)}")
    with open(subject, "rb") as log:
        for magic, command in _DECOMPRESSORS.items():
            if log.peek().startswith(magic):
                raise UsageError(f"{subject}: compressed; use {command} FILE | linkaudit explain -")
        return _explain_log(log, option_values)


def _explain_log(log: BinaryIO, option_values: OptionValues) -> int:
    from linkaudit.explain.diagnosis import diagnose_log
    from linkaudit.report.diagnosis import format_diagnosis, serialize_diagnosis

    target, script = option_values.get("target"), option_values.get("script")
    diagnosis = diagnose_log(log, target, script, **get_api_options(option_values))
    if report := diagnosis.report:
        if report.failures:
            raise UsageError(": ".join(report.failures[0]))
        if report.is_empty_audit and target is not None:
            raise UsageError(f"{target}: not audited: {report.skipped[0].reason}")
        diagnosis = diagnosis._replace(report=output.add_settings_files(report, option_values))
    output.write_result(
        option_values, lambda: format_diagnosis(diagnosis), lambda: serialize_diagnosis(diagnosis)
    )
    return diagnosis.report.exit_status() if diagnosis.report else 0


COMMAND = Command(
    explain_subject,
    Parameter(
        "subject",
        "RULE|FILE|-",
        "A rule id, a log, or - for standard input.",
        is_required=True,
        list_completions=lambda: Rulebook().rules,
    ),
    Parameter("target", "--target PROGRAM", "Audit this program, and say which causes it has."),
    Parameter(
        "script", "--script FILE", "Audit this job script instead. This executes modulefiles."
    ),
    options.RULES_DIRS,
    *options.ENVIRONMENT,
    options.CONTAINER,
    options.CONTAINER_ARGS,
    options.BINDS,
    *options.LOADING,
    options.ASSUME,
    options.LAUNCH,
    options.FORMAT,
    *options.CONFIGURATION,
)
