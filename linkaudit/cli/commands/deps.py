"""`linkaudit deps`."""

from linkaudit import audit
from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.report import tree


def show_dependencies(passed_values: OptionValues) -> int:
    """Show the dependency tree, and why each file was chosen."""
    option_values = COMMAND.resolve_options(passed_values)
    rows = audit.dependencies(passed_values["path"], **get_api_options(option_values))
    output.write_result(
        option_values,
        lambda: tree.format_dependencies(rows),
        lambda: tree.serialize_dependencies(rows),
        dot=lambda: tree.format_dependency_graph(rows),
    )
    return 0


COMMAND = Command(
    show_dependencies,
    Parameter("path", "PATH", "A program or library.", is_required=True),
    *options.PROCESS,
    options.GRAPH_FORMAT,
    options.OUTPUTS,
    *options.CONFIGURATION,
)
