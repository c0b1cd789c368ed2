"""`linkaudit integrations`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues
from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.integrations import PATHS


def list_integrations(passed_values: OptionValues) -> int:
    """Print where the files for EasyBuild, Spack, Ansible and Slurm are installed."""
    COMMAND.resolve_options(passed_values)  # reports an invalid configuration
    if (name := passed_values.get("name")) is None:
        width = max(map(len, PATHS))
        output.write_stdout("".join(f"{key:{width}}  {path}\n" for key, path in PATHS.items()))
    elif name in PATHS:
        output.write_stdout(f"{PATHS[name]}\n")
    else:
        raise UsageError(format_unknown_name("integration", name, PATHS))
    return 0


COMMAND = Command(
    list_integrations,
    Parameter("name", "[NAME]", "Print only this one's path."),
    *options.CONFIGURATION,
)
