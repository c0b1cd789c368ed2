"""Replacing the values of another process's environment variables with their names."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from linkaudit.results.report import Report

_MIN_VALUE_LENGTH = 8  # A shorter value that is not a path is a number or a keyword.
_SYSTEM_DIRECTORIES = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/usr/lib64:/usr/local/lib"


def redact_report(report: Report, variables: Mapping[str, str], paths: Iterable[str]) -> Report:
    """What is part of one of `paths`, which are known without the environment, is kept."""
    public_text = "\n".join([*paths, _SYSTEM_DIRECTORIES, *report.rules])
    names: dict[str, str] = {}
    # A directory that is in several variables is shown as one of the loader's.
    for name in sorted(variables, key=lambda name: (not name.startswith("LD_"), name)):
        for value in {variables[name], *re.split(r"[:;, ]", variables[name])}:
            is_long = len(value) >= _MIN_VALUE_LENGTH
            if (is_long or "/" in value) and (value == variables[name] or "/" in value):
                for text in {value, posixpath.normpath(value)}:
                    if text not in public_text and text.strip("./"):
                        names.setdefault(text, f"${name}")
    if not names:
        return report
    pattern = re.compile(
        rf"(?<![\w/])(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?!\w)"
    )

    def redact_text(text: str) -> str:
        return pattern.sub(lambda match: names[match[0]], text)

    findings = [
        # A command with a replaced value would not be the one that was proved.
        redacted
        if redacted.fix_commands == finding.fix_commands
        else redacted._replace(fix_commands=())
        for finding, redacted in zip(
            report.findings, _map_strings(report.findings, redact_text), strict=True
        )
    ]
    return report._replace(
        findings=findings,
        graph=report.graph
        and {target: _map_strings(loads, redact_text) for target, loads in report.graph.items()},
        skipped=_map_strings(report.skipped, redact_text),
        failures=_map_strings(report.failures, redact_text),
        waived=_map_strings(report.waived, redact_text),
    )


def _map_strings(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return convert(value)
    if not isinstance(value, tuple | list | frozenset):
        return value
    fields = getattr(value, "_fields", None)
    if fields is None:
        return type(value)(_map_strings(item, convert) for item in value)
    return type(value)(
        *(
            item if name in ("rule", "severity") else _map_strings(item, convert)
            for name, item in zip(fields, value, strict=True)
        )
    )
