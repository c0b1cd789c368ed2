"""`linkaudit spack`."""

from linkaudit.audit_units import check_spack
from linkaudit.cli import options, output
from linkaudit.cli.command import Command, Parameter
from linkaudit.cli.option_values import OptionValues, get_api_options
from linkaudit.cli.progress import show_progress


def audit_store(passed_values: OptionValues) -> int:
    """Audit the packages of a Spack store, and compare what they load with their specs."""
    option_values = COMMAND.resolve_options(passed_values)
    api_options = get_api_options(option_values)
    api_options |= {
        name: option_values[name]
        for name in option_values.keys() & {"stores", "upstreams", "dependencies"}
    }
    with show_progress() as progress:
        report = check_spack(passed_values.get("specs", ()), progress=progress, **api_options)
    return output.write_report(report, option_values)


COMMAND = Command(
    audit_store,
    Parameter("specs", "[SPEC...]", "Such as hdf5@1.14 or /HASH; by default all.", "list"),
    Parameter(
        "stores",
        "--store DIR",
        "An install tree or a Spack checkout; by default SPACK_ROOT.",
        "list",
        "Spack",
    ),
    Parameter(
        "upstreams",
        "--upstream DIR",
        "An upstream install tree, which holds dependencies.",
        "list",
        "Spack",
    ),
    Parameter(
        "dependencies",
        "--dependencies",
        "Also audit their link and run dependencies.",
        "flag",
        "Spack",
    ),
    *options.UNIT_AUDIT,
)
