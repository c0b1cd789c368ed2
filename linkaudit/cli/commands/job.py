"""`linkaudit job`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options


def audit_job(passed_values: OptionValues) -> int:
    """Audit each program that a batch script starts. This executes modulefiles."""
    from linkaudit.audit_scripts import check_job

    option_values = COMMAND.resolve_options(passed_values)
    report = check_job(
        passed_values["script"],
        passed_values.get("arguments"),
        modulepath=option_values.get("modulepath", ()),
        command=option_values.get("command", ""),
        **get_api_options(option_values),
    )
    return output.write_report(report, option_values)


COMMAND = Command(
    audit_job,
    Parameter("script", "SCRIPT", "A batch script.", is_required=True),
    Parameter("arguments", "[ARGUMENT...]", "The script's own arguments.", "list"),
    options.MODULEPATH,
    options.MODULE_COMMAND,
    *options.RULE_SELECTION,
    *options.ENVIRONMENT,
    options.BINDS,
    options.ASSUME,
    options.IGNORE_FILES,
    *options.REPORTING,
)
