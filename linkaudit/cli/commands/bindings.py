"""`linkaudit bindings`."""

from linkaudit import audit
from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.report import tree


def show_bindings(passed_values: OptionValues) -> int:
    """Show each symbol's binding and the definitions that it shadows."""
    option_values = COMMAND.resolve_options(passed_values)
    pattern = passed_values.get("pattern", "*")
    rows = audit.bindings(passed_values["path"], pattern, **get_api_options(option_values))
    output.write_result(
        option_values, lambda: tree.format_bindings(rows), lambda: tree.serialize_bindings(rows)
    )
    if not rows:
        output.print_diagnostic(f"{passed_values['path']}: no symbol binding matches '{pattern}'")
    return 0


COMMAND = Command(
    show_bindings,
    Parameter("path", "PATH", "A program or library.", is_required=True),
    Parameter("pattern", "GLOB", "Only symbols whose raw or demangled name matches."),
    *options.PROCESS,
    options.FORMAT,
    options.OUTPUTS,
    *options.CONFIGURATION,
)
