"""Printing results, and writing them to files."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

from linkaudit.cli.option_values import OptionValues
from linkaudit.errors import UsageError
from linkaudit.report import text
from linkaudit.results.report import NOTHING_AUDITED, Report
from linkaudit.text import escape_unprintable, format_count

# The module in `report/` whose `render_report` produces each format of an audit.
_RENDERERS = {"json": "document", "sarif": "sarif", "junit": "junit", "html": "page"}


def write_stdout(content: str) -> None:
    sys.stdout.buffer.write(content.encode(sys.stdout.encoding, "backslashreplace"))


def write_result(
    option_values: OptionValues,
    format_text: Callable[[], str],
    build_document: Callable[[], Mapping[str, Any]],
    **other_formatters: Callable[[], str],
) -> None:
    """Write a result in the selected formats."""

    def render_format(format_name: str, _is_stdout: bool) -> str:
        if format_name != "json":
            return other_formatters.get(format_name, format_text)()
        from linkaudit.report.document import dump_document

        return dump_document(build_document())

    _write_outputs(option_values, render_format, ())


def write_report(report: Report, option_values: OptionValues) -> int:
    """Write `report` in the selected formats, and return its exit status."""
    for path, cause in report.failures:
        print_diagnostic(f"{path}: {cause}")
    if report.is_empty_audit and not report.failures:
        print_diagnostic(NOTHING_AUDITED)
    verbosity = option_values.get("verbose", 0) - option_values.get("quiet", 0)
    report = report._replace(strict=option_values.get("strict", False))

    def render_format(format_name: str, is_stdout: bool) -> str:
        if format_name in _RENDERERS:
            return str(
                import_module(f"linkaudit.report.{_RENDERERS[format_name]}").render_report(report)
            )
        colour = is_stdout and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        return text.render_report(report, verbosity, colour=colour)

    is_generating_baseline = option_values.get("generate_ignore")
    if is_generating_baseline:
        _record_baseline(report, option_values["ignore_files"][-1])
    report = add_settings_files(report, option_values)
    _write_outputs(option_values, render_format, [target.path for target in report.targets])
    exit_status = report.exit_status()
    return 0 if is_generating_baseline and exit_status == 1 else exit_status


def add_settings_files(report: Report, option_values: OptionValues) -> Report:
    """`report` with this run's configuration and ignore files, beside those of saved reports."""

    def merge_paths(saved_paths: Iterable[str], *option_names: str) -> list[str]:
        paths = (
            os.path.abspath(path) for key in option_names for path in option_values.get(key, ())
        )
        return sorted({*saved_paths, *paths} - {os.devnull})

    return report._replace(
        config_files=merge_paths(report.config_files, "config_files"),
        ignore_files=merge_paths(report.ignore_files, "ignore_files", "shared_ignore_files"),
    )


def _write_outputs(
    option_values: OptionValues, render_format: Callable[[str, bool], str], inputs: Iterable[str]
) -> None:
    """Write files before stdout, which may be a closed pipe. One failure does not stop the rest."""
    errors, files = [], option_values.get("files_to_write", {})
    if files:
        inputs = [*inputs, *option_values["input_monitor"].collect_opened_paths()]
    for path, format_name in files.items():
        from linkaudit.report.files import write_file

        try:
            write_file(path, render_format(format_name, False), inputs)
        except (OSError, UsageError) as error:
            errors.append(error)
    if "/dev/stdout" not in files:
        write_stdout(render_format(option_values.get("format", "text"), True))
    if errors:
        sys.stdout.flush()
        raise errors[0]


def _record_baseline(report: Report, path: str) -> None:
    from linkaudit.report.files import write_file
    from linkaudit.rulebook.ignore_file import update_baseline

    content, removed_count = update_baseline(path, report.baseline, report.unused_waivers)
    write_file(path, content)
    print_diagnostic(
        f"{path}: added {format_count(len(report.baseline), 'waiver')}, removed {removed_count}"
    )


def print_diagnostic(message: str) -> None:
    print(escape_unprintable(f"linkaudit: {message}"), file=sys.stderr, flush=True)
