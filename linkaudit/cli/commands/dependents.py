"""`linkaudit dependents`."""

import sys

from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.cli.progress import show_progress
from linkaudit.errors import LinkauditError
from linkaudit.query import dependents


def show_dependents(passed_values: OptionValues) -> int:
    """Show what loads a library, directly or not, and in which modules."""
    from linkaudit.report.dependents import format_dependents, serialize_dependents

    option_values = COMMAND.resolve_options(passed_values)
    pattern, paths = passed_values["pattern"], passed_values["paths"]
    with show_progress() as progress:
        result = dependents(pattern, paths, progress=progress, **get_api_options(option_values))
    output.write_result(
        option_values, lambda: format_dependents(result), lambda: serialize_dependents(result)
    )
    if result.failures:
        sys.stdout.flush()
        raise LinkauditError("; ".join(map(": ".join, result.failures)))
    return 0


COMMAND = Command(
    show_dependents,
    Parameter("pattern", "GLOB", "A library's name or path, or a directory.", is_required=True),
    Parameter(
        "paths", "SOURCE", "Paths to audit, or saved JSON reports.", "list", is_required=True
    ),
    *options.PROCESS,
    options.EXCLUDE,
    options.JOBS,
    options.FORMAT,
    options.OUTPUTS,
    *options.CONFIGURATION,
)
