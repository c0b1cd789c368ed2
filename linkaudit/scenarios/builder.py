"""From a target to its scenario."""

import os
from collections.abc import Sequence

from linkaudit.elf.errors import ElfError
from linkaudit.errors import UsageError
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.start import NotModelledError
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.programs import Programs
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences, get_names


def build_scenario(context: Context, target: Object, unit: Unit) -> Scenario:
    scenario = _select_scenario(context, target, unit)
    if (reason := context.root.unresolved_reason) and scenario.processes:
        libraries, needs = context.get_shared(UnresolvedReferences).find_gaps(scenario)
        versioned = {version.library for _, version in needs if version and version.library}
        return scenario.ignore_names(get_names(needs) | libraries | versioned, reason)
    return scenario


def _select_scenario(context: Context, target: Object, unit: Unit) -> Scenario:
    if unit.facts and "process" in unit.facts:
        from linkaudit.scenarios.live_process import build_live_scenario

        return build_live_scenario(context, target, unit, unit.facts["process"])
    settings = context.settings
    is_static = target.file.is_program and not target.file.interpreter
    if (settings.host or settings.dlopen) and not is_static:
        processes = build_explicit_processes(context, target, unit.environment)
        return Scenario(target, unit, tuple(processes))
    if target.file.is_program:
        return context.get_shared(Programs).build_scenario(target, unit)
    # Imported on use, since the audit of one program must start quickly.
    from linkaudit.scenarios.listed_hosts import ListedHosts

    scenario = context.get_shared(ListedHosts).build_first_scenario(target, unit)
    if not context.get_shared(UnresolvedReferences).find_gaps(scenario):
        return scenario._replace(is_provisional=True)
    from linkaudit.scenarios.libraries import LibraryScenarios

    return context.get_shared(LibraryScenarios).resolve_scenario(scenario)


def build_command_scenario(
    context: Context, program: Object, arguments: Sequence[str | None], unit: Unit
) -> Scenario:
    """`program`, at the path that invokes it, with argv[1:]. None is a computed argument."""
    from linkaudit.python_imports.command_line import is_interpreter_name

    scenario = build_scenario(context, program, unit)
    if not any(is_interpreter_name(os.path.basename(p)) for p in (program.path, program.real_path)):
        return scenario
    from linkaudit.scenarios.python_programs import PythonPrograms

    return context.get_shared(PythonPrograms).build_scenario(scenario, program, arguments)


def find_default_python(context: Context, environment: Environment) -> str | None:
    """The interpreter for a script with no `#!` line: the first one on PATH."""
    for directory in environment.get("PATH").split(":"):
        for name in ("python3", "python"):
            if path := context.root.find_command(name, directory):
                return path
    return None


def refine_scenario(context: Context, provisional: Scenario) -> Scenario:
    """The real process of a library, which is worth finding once a check has reported on it."""
    from linkaudit.scenarios.libraries import LibraryScenarios

    return context.get_shared(LibraryScenarios).refine_scenario(provisional)


def build_explicit_processes(
    context: Context, target: Object, environment: Environment
) -> list[Process]:
    """Start-up and each dlopen, exactly as `--host` and `--dlopen` give them."""
    settings = context.settings
    program, last_plugin = target, None
    if settings.host and not target.file.is_program:
        program, is_global = _open_argument(context, "--host", settings.host)
        last_plugin = target, is_global
    steps = [context.loader.start(program, environment)]

    def add_step(plugin: Object, is_global: bool) -> None:
        if plugin.file.machine is not program.file.machine:
            raise NotModelledError(f"{plugin.path} and {program.path} are for different processors")
        steps.append(steps[-1].dlopen(plugin, is_global=is_global))

    for argument in settings.dlopen:
        add_step(*_find_plugin(context, steps[-1], argument))
    if last_plugin:
        add_step(*last_plugin)
    return steps


def _find_plugin(context: Context, process: Process, argument: str) -> tuple[Object, bool]:
    """A bare name that is no file in the working directory is searched for as dlopen does."""
    name = argument.removesuffix(":global").removesuffix(":local")
    if "/" in name or context.root.get_real_path(os.path.abspath(name)):
        return _open_argument(context, "--dlopen", argument)
    plugin = process.names.get(name) or process.get_route(process.main)[name].object
    if plugin is None:
        raise NotModelledError(
            f"--dlopen {name}: no loadable library of this name is on the program's search path"
        )
    return plugin, argument.endswith(":global")


def _open_argument(context: Context, option: str, argument: str) -> tuple[Object, bool]:
    """The file that `argument` names, and whether it asks for RTLD_GLOBAL."""
    name = argument.removesuffix(":global").removesuffix(":local")
    path = os.path.abspath(name)
    if "/" not in name and not context.root.get_real_path(path):
        path = context.root.find_command(name, context.environment.get("PATH")) or path
    try:
        return context.files.open_object(path), argument.endswith(":global")
    except ElfError as error:
        raise UsageError(f"{option} {name}: {error}") from None
