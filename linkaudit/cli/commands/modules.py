"""`linkaudit modules`."""

from linkaudit.audit_units import check_modules
from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.cli.progress import show_progress
from linkaudit.errors import UsageError


def audit_modules(passed_values: OptionValues) -> int:
    """Audit each module in the environment that loading it gives. This executes modulefiles."""
    option_values = COMMAND.resolve_options(passed_values)
    names, paths = passed_values.get("names", []), list[str]()
    if passed_values.get("load"):
        names, paths = _split_names_and_paths(names)
    api_options = get_api_options(option_values)
    variables = {
        name: value for name, _, value in (s.partition("=") for s in option_values.get("env", ()))
    }
    if not (option_values.get("clean_env") or "env_file" in option_values):
        api_options["env"] = None  # the caller's, without the changes of its loaded modules
    api_options |= {
        name: option_values[name]
        for name in option_values.keys() & {"modulepath", "command", "base", "timeout"}
    }
    with show_progress("modules") as loading, show_progress() as progress:
        report = check_modules(
            names,
            paths=paths,
            variables=variables,
            conflicts=passed_values.get("conflicts", False),
            loading=loading,
            progress=progress,
            **api_options,
        )
    return output.write_report(report, option_values)


def _split_names_and_paths(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Paths are the last argument, and those directly before it that start with /, ./ or ../."""
    if len(arguments) < 2:
        raise UsageError("--load: expected modules and then a path, as in --load gcc hdf5 ./app")
    first_path_index = len(arguments) - 1
    while first_path_index > 1 and arguments[first_path_index - 1].startswith(("/", "./", "../")):
        first_path_index -= 1
    return arguments[:first_path_index], arguments[first_path_index:]


COMMAND = Command(
    audit_modules,
    Parameter("names", "[NAME...]", "Modules or globs; by default all.", "list"),
    Parameter(
        "load",
        "--load",
        "`--load A B C PATH` audits a program with these modules loaded together.",
        "flag",
        "Modules",
    ),
    Parameter(
        "conflicts",
        "--conflicts",
        "Also find the pairs of modules that work alone and break each other.",
        "flag",
        "Modules",
    ),
    options.MODULEPATH,
    options.MODULE_COMMAND,
    Parameter("base", "--base NAME", "Load this module before each other.", "list", "Modules"),
    Parameter(
        "timeout",
        "--timeout SECONDS",
        "How long one load may take; by default 30.",
        "integer",
        "Modules",
    ),
    *options.UNIT_AUDIT,
)
