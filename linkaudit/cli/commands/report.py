"""`linkaudit report`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues
from linkaudit.report import saved


def merge_reports(passed_values: OptionValues) -> int:
    """Merge saved JSON reports, compare them, and write them in any format."""
    option_values = COMMAND.resolve_options(passed_values)
    read_files = saved.compare_files if passed_values.get("compare") else saved.merge_files
    report = read_files(passed_values["files"])
    if since := passed_values.get("since"):
        report = saved.compare_with_earlier(report, since)
    return output.write_report(report, option_values)


COMMAND = Command(
    merge_reports,
    Parameter("files", "FILE", "Reports saved as JSON.", "list", is_required=True),
    Parameter(
        "since",
        "--since OLD",
        "Show the changes since this report; fail only on new errors and lost modules.",
        "list",
    ),
    Parameter(
        "compare",
        "--compare",
        "Show what differs between node types; write each file as LABEL=FILE.",
        "flag",
    ),
    *options.REPORTING,
)
