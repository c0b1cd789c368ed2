"""`linkaudit check`."""

from linkaudit import audit
from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.cli.progress import show_progress
from linkaudit.errors import UsageError


def check_paths(passed_values: OptionValues) -> int:
    """Audit programs, libraries and directories."""
    paths, pid = passed_values.get("paths", ()), passed_values.get("pid")
    if pid is None and not paths:
        raise UsageError("Missing argument: name a PATH, or a process with --pid")
    if pid is not None and any(map(passed_values.get, ("env", "env_file", "clean_env"))):
        raise UsageError("--pid takes the environment of the process, so no option may set it")
    option_values = COMMAND.resolve_options(passed_values)
    with show_progress() as progress:
        report = audit.check(paths, pid=pid, progress=progress, **get_api_options(option_values))
    return output.write_report(report, option_values)


COMMAND = Command(
    check_paths,
    Parameter("paths", "PATH", "What to audit.", "list"),
    Parameter("pid", "--pid N", "Audit what this running process has mapped.", "integer"),
    *options.RULE_SELECTION,
    *options.PROCESS,
    *options.TREE_AUDIT,
)
