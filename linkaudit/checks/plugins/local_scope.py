"""A library whose own plugins need its symbols to be global, loaded by a local `dlopen`."""

from collections.abc import Iterator
from contextlib import suppress

from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.contents import find_byte_strings
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_MAX_SCRIPT_DEPTH = 4


class Check(ProcessCheck):
    DATA = ("calls", "harmless_calls", "scripts", "script_marks")

    def prepare(self) -> None:
        data = self.rule.data
        self._calls, self._harmless = Globs(data["calls"]), Globs(data.get("harmless_calls", ()))

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if not self._is_local(process, scenario):
            return
        for library in process.added[1:]:
            if self.rule.when.isdisjoint(self.context.libraries.kinds[library.file]):
                continue
            for user in process.get_dependents(library):
                calls = sorted(filter(self._is_plugin_loading_call, user.file.symbols.imports))
                if calls and not self._is_made_global(
                    process.get_load_chain(user), process.head, library
                ):
                    yield self.rule.create_fact(
                        "" if user is process.head else "indirect",
                        cause=[process.head.origin, library.real_path],
                        objects=[library, process.head, user],
                        symbols=calls,
                        library=library.label,
                        path=library.path,
                        plugin=process.head.label,
                    )

    def _is_local(self, process: Process, scenario: Scenario) -> bool:
        if process.base:
            return process.head not in process.global_scope and process.main.file.is_program
        return bool(scenario.host and scenario.host.library)  # its host was not found

    def _is_plugin_loading_call(self, name: str) -> bool:
        return name in self._calls and name not in self._harmless

    def _is_made_global(self, chain: list[Object], plugin: Object, library: Object) -> bool:
        """Whether something opens the library again by name, or a script asks for RTLD_GLOBAL."""
        name = library.label.partition(".so")[0].encode("utf-8", "surrogateescape")
        for member in chain[chain.index(plugin) :] if plugin in chain else ():
            if "dlopen" in member.file.symbols.imports and find_byte_strings(
                member.file, [name + b".so"]
            ):
                return True
        markers = [marker.encode() for marker in self.rule.data["script_marks"]]
        return any(marker in text for text in self._read_scripts(plugin) for marker in markers)

    def _read_scripts(self, plugin: Object) -> Iterator[bytes]:
        directory, stem = plugin.origin, plugin.path.rpartition("/")[2].partition(".")[0]
        for _ in range(_MAX_SCRIPT_DEPTH):
            for script in self.rule.data["scripts"]:
                with suppress(OSError):
                    yield self.context.root.read_file(
                        join_path(directory, script.format(stem.strip("_")))
                    )
            directory = directory.rpartition("/")[0] or "/"
