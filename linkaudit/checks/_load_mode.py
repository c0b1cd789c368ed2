"""A file's load mode (start-up or dlopen), which determines what the loader accepts."""

from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.scenario import Scenario

STARTED, OPENED, EITHER = "started", "opened", "either"


def get_load_mode(scenario: Scenario, process: Process) -> str:
    """EITHER is for a library audited by itself, which may be linked or passed to dlopen."""
    if process.base:
        return OPENED
    if process.main.file.is_program or len(scenario.processes) > 1:
        return STARTED
    return OPENED if scenario.host and scenario.host.programs else EITHER


def get_steps(process: Process) -> list[Process]:
    return process.steps


def get_tunable(process: Process, name: str) -> int | None:
    """A number that GLIBC_TUNABLES sets."""
    text = "" if process.search.secure else process.environment.get("GLIBC_TUNABLES")
    if name not in text:
        return None
    values = dict(setting.partition("=")[::2] for setting in text.split(":"))
    try:
        return int(values[name], 0)
    except KeyError, ValueError:
        return None


def is_unversioned_library_accepted(process: Process, library: Object) -> bool:
    """Whether the loader continues when a library that should have symbol versions defines none."""
    strict = process.search.system.interpreter.needs_version_table
    return bool(library.file.symbols.version_indexes) or not strict
