"""The process of a plugin whose host is in the `hosts` table."""

from linkaudit.globs import Globs
from linkaudit.index.installation import Indexer
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.host_table import HostTable, PluginHost
from linkaudit.scenarios.programs import Programs
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences, get_names, select_unbound_needs

_MAX_PRELOADS = 64


class ListedHosts:
    """Use through `context.shared(ListedHosts)`."""

    def __init__(self, context: Context) -> None:
        self._loader, self._indexer = context.loader, context.indexer
        self.programs, self._unresolved = (
            context.get_shared(Programs),
            context.get_shared(UnresolvedReferences),
        )
        self.table = HostTable(
            context.rulebook.get_table("hosts"),
            context.libraries,
            context.files,
            self._indexer.patterns,
        )

    def build_first_scenario(self, library: Object, unit: Unit) -> Scenario:
        """In its host if the table has one for it, and otherwise alone."""
        host = self.table.find_host(library)
        if host is None:
            return Scenario(library, unit, (self._loader.start(library, unit.environment),))
        base = self.start_host(host, library, unit.environment)
        return self.build_scenario(library, unit, host, base, host.is_global)

    def start_host(
        self, host: PluginHost, plugin: Object, environment: Environment
    ) -> Process | None:
        """The nearest program of `host` that starts; failing that, the nearest that is there."""
        broken = None
        for program in self.table.find_programs(host, plugin, environment):
            process = self.programs.start_shared(program, environment)
            if process and not process.incomplete:
                return process
            broken = broken or process
        return broken

    def build_scenario(
        self, plugin: Object, unit: Unit, host: PluginHost, base: Process | None, is_global: bool
    ) -> Scenario:
        """`base` is the host's process, if the host is installed."""
        environment = unit.environment
        preloads: list[Object] = []
        while True:
            if base and plugin.file not in base.files:
                process = base.dlopen(plugin, is_global=is_global, known=preloads)
            else:
                process = self._loader.start(plugin, environment, known=preloads)
            names = dict.fromkeys(gap.name for gap in process.missing if not gap.preload)
            matches = (self.table.find_preload(host, name, plugin, environment) for name in names)
            new_preloads = [library for library in matches if library and library not in preloads]
            if not new_preloads or len(preloads) >= _MAX_PRELOADS:
                break
            preloads += new_preloads
        reason = f"{host.name} continues without it" if host.is_optional else ""
        scenario = Scenario(plugin, unit, (process,), host, optional_reason=reason)
        if base and self._unresolved.lacks_library(start := base.steps[0]):
            scenario = scenario._replace(guess_reason=f"its host {start.main.path} does not load")
        return self._apply_entry(scenario)

    def _apply_entry(self, scenario: Scenario) -> Scenario:
        """Account for the symbols that the host's entry says come from elsewhere."""
        host, process = scenario.host, scenario.processes[0]
        gaps = self._unresolved.find_gaps(scenario)
        if not (host and gaps):
            return scenario
        no_program = (
            f"the {host.name} program that supplies these plugins' symbols was not found; "
            "name it with --host"
        )
        if host.programs and not process.base:  # its own libraries are missing with it
            own_names = Globs(pattern.rpartition("/")[2] for pattern in host.programs)
            scenario = scenario.ignore_names(
                {n for n in gaps.libraries if n in own_names}, no_program
            )
        needs = select_unbound_needs(self._unresolved.find_gaps(scenario).needs, process)
        if host.opens_itself:
            scenario = scenario.ignore_names({n for n, _ in needs if n in host.opens_itself})
        has_program = process.base and (process.main.file.is_program or not host.version)
        host_names = set() if has_program else {n for n, _ in needs if n in host.symbols}
        if not (host.programs or host.essential):  # the entry itself says what the host defines
            scenario = scenario.ignore_names(host_names)
        needs = {need for need in needs if need[0] not in scenario.ignored_names}
        if not needs:
            return scenario
        companions = self._indexer.get_matching(scenario.target.origin, host.companions)
        for _, satisfied in self._unresolved.find_definers(needs, companions, process):
            scenario = scenario.ignore_names(get_names(satisfied))
        if not host.essential <= _list_file_names(self._indexer, scenario):
            host_names = get_names(needs)
        return scenario.ignore_names(host_names - scenario.ignored_names, no_program)


def _list_file_names(indexer: Indexer, scenario: Scenario) -> set[str]:
    """Of the companions, if some are essential."""
    if not (scenario.host and scenario.host.essential):
        return set()
    tables = indexer.get_matching(scenario.target.origin, scenario.host.companions).tables
    return {record.path.rpartition("/")[2] for table in tables for record in table.records}
