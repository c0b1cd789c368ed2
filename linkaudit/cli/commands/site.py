"""`linkaudit site`."""

from linkaudit.cli import options, output
from linkaudit.cli.command import Command
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.engine.run import Audit
from linkaudit.inventory.paths import resolve_target_paths
from linkaudit.report.site import format_site, serialize_site
from linkaudit.settings import Settings
from linkaudit.site.survey import build_survey


def show_site(passed_values: OptionValues) -> int:
    """Show the scheduler, PMI plugins and C library found here, with evidence."""
    option_values = COMMAND.resolve_options(passed_values)
    settings = Settings.parse_options(get_api_options(option_values))
    site_facts = build_survey(
        Audit(settings, resolve_target_paths(settings, [])[0]).create_context()
    )
    output.write_result(
        option_values, lambda: format_site(site_facts), lambda: serialize_site(site_facts)
    )
    return 0


COMMAND = Command(
    show_site,
    *options.ENVIRONMENT,
    options.BINDS,
    options.ASSUME,
    options.RULES_DIRS,
    options.FORMAT,
    *options.CONFIGURATION,
)
