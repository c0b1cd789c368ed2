"""An `_Unwind_Context` of one unwinder that is passed to the functions of another."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.symbols import WEAK
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_PERSONALITY_ACCESSOR = "_Unwind_GetLanguageSpecificData"  # only a personality routine calls it


class Check(ProcessCheck):
    DATA = (
        "accessors",
        "entry_points",
        "personality_routines",
        "forced_unwinding",
        "table_lookups",
    )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        libraries = self.context.libraries
        unwinders = libraries.list_loaded(process, "unwinder")
        foreign = [item for item in unwinders if not libraries.has_kind(item, "gcc-unwinder")]
        if not foreign:
            return
        for runtime in process.scope:
            if _PERSONALITY_ACCESSOR in runtime.file.symbols.imports:
                accessors = _group_by_provider(process, runtime, self.rule.data["accessors"])
                for unwinder in foreign:
                    if names := accessors.get(unwinder):
                        yield from self._check_unwinder(process, runtime, unwinder, names)

    def _check_unwinder(
        self, process: Process, runtime: Object, unwinder: Object, accessors: list[str]
    ) -> Iterator[Fact]:
        """The personality routine of `runtime` calls `accessors` in `unwinder`."""
        is_new = process.is_added(runtime) or process.is_added(unwinder)
        callers = process.scope if is_new else process.added
        for case, caller, names, other_label in self._find_contexts(process, callers, unwinder):
            yield self.rule.create_fact(
                case,
                cause=[unwinder.real_path],
                objects=[unwinder, caller, runtime],
                symbols=accessors,
                details=[
                    (format_symbol_list(accessors), f"{runtime.label} gets {unwinder.label}"),
                    (format_symbol_list(names), f"{caller.label} unwinds with {other_label}"),
                ],
                unwinder=unwinder.label,
                runtime=runtime.label,
                other=other_label,
            )
            return

    def _find_contexts(
        self, process: Process, callers: list[Object], unwinder: Object
    ) -> Iterator[tuple[str, Object, list[str], str]]:
        """Each call that creates a context outside `unwinder`: case, caller, names, unwinder."""
        data, libraries = self.rule.data, self.context.libraries
        for caller in callers:
            for provider, names in _group_by_provider(
                process, caller, data["entry_points"]
            ).items():
                # A sanitizer's interceptor forwards the call.
                if provider is not unwinder and libraries.has_kind(provider, "unwinder"):
                    yield "split", caller, names, provider.label
        for caller in filter(self._has_static_unwinder, callers):
            yield "static", caller, ["_Unwind_Resume"], f"the static libgcc of {caller.label}"
        for caller in callers:
            symbols = caller.file.symbols
            names = [
                name
                for name in data["forced_unwinding"]
                if name in symbols.imports and symbols[symbols.imports[name]].binding != WEAK
            ]
            # The unwound frames must include C++ code.
            users = [caller, process.main, process.head]
            if "pthread_cancel" in names:  # the other thread may be in any library
                users += process.get_dependencies(caller)
            if names and any(map(self._has_cleanups, users)):
                yield "", caller, names, "libgcc_s.so.1"

    def _has_cleanups(self, library: Object) -> bool:
        imports = library.file.symbols.imports
        return _PERSONALITY_ACCESSOR in imports or any(
            name in imports for name in self.rule.data["personality_routines"]
        )

    def _has_static_unwinder(self, library: Object) -> bool:
        """Whether it has C++ cleanups and searches unwinding tables, with no `_Unwind_Resume`."""
        symbols, data = library.file.symbols, self.rule.data
        return (
            any(name in symbols.imports for name in data["personality_routines"])
            and any(name in symbols.imports for name in data["table_lookups"])
            and not symbols.contains_text("_Unwind_Resume")
        )


def _group_by_provider(process: Process, user: Object, names: list[str]) -> dict[Object, list[str]]:
    """Those of `names` that `user` imports, by the object that they bind to."""
    symbols = user.file.symbols
    groups: dict[Object, list[str]] = {}
    for name in filter(symbols.imports.__contains__, names):
        if actual := next(iter_definitions(process.scope, symbols[symbols.imports[name]]), None):
            groups.setdefault(actual.object, []).append(name)
    return groups
