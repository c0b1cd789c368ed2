"""`local_scope` for a library whose plugins link it in some releases and not in others."""

from collections.abc import Iterator

from linkaudit.checks.plugins import local_scope
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class Check(local_scope.Check):
    DATA = (*local_scope.Check.DATA, "plugins")  # type: ignore[assignment]

    def prepare(self) -> None:
        super().prepare()
        self._plugins = Globs(self.rule.node.get_child("data").get_strings("plugins"))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for fact in super().run(process, scenario):
            library = self.context.files.open_object(fact.objects[0], is_real=True)
            if plugin := self._find_underlinked_plugin(library):
                details = ((plugin.path, f"does not link {library.label}"),)
                yield fact._replace(details=details, symbols=())

    def _find_underlinked_plugin(self, library: Object) -> Object | None:
        names = filter(self._plugins.__contains__, self.context.root.list_names(library.origin))
        plugins = filter(
            None, (self.context.files.get(join_path(library.origin, name)) for name in names)
        )
        plugin = next(plugins, None)  # they are large, and all are linked alike
        return plugin if plugin and library.label not in plugin.file.needed else None
