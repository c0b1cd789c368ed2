"""`linkaudit rules`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.report.rules import format_rules, serialize_rules
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.selection import select_rules
from linkaudit.settings import Settings


def list_rules(passed_values: OptionValues) -> int:
    """List the rules."""
    # The list also shows rules that the configuration turns off.
    option_values = COMMAND.resolve_options(passed_values, configurable_names=["rules_dirs"])
    settings = Settings.parse_options(get_api_options({"profile": "full"} | option_values))
    rules = select_rules(Rulebook(settings.rules_dirs), settings)
    output.write_result(option_values, lambda: format_rules(rules), lambda: serialize_rules(rules))
    return 0


COMMAND = Command(list_rules, *options.RULE_SELECTION, options.FORMAT, *options.CONFIGURATION)
