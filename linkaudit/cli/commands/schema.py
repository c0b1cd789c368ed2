"""`linkaudit schema`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command
from linkaudit.cli.option_values import OptionValues
from linkaudit.report.files import read_asset


def print_schema(passed_values: OptionValues) -> int:
    """Print the JSON Schema of what `--format json` writes."""
    COMMAND.resolve_options(passed_values)  # reports an invalid configuration
    output.write_stdout(read_asset("output.schema.json"))
    return 0


COMMAND = Command(print_schema, *options.CONFIGURATION)
