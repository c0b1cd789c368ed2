"""RTLD_DEEPBIND in a process whose allocator is not glibc's.

The opened library searches its own dependencies first, and so binds to glibc's `malloc` and `free`.
Every other file, glibc included, still binds to the replacement.
"""

from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.checks.interposers._replacement import find_replacement, list_callers
from linkaudit.elf.versions import INDEX
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_CORE_FUNCTIONS = ("malloc", "calloc", "realloc", "free")
_RTLD_NOLOAD, _RTLD_DEEPBIND, _ALL_FLAGS = 0x4, 0x8, 0x110F


class Check(ProcessCheck):
    DATA = ("heap_functions", "ignored_callers")

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        allocator = find_replacement(self.context, process, "allocator")
        if allocator is None or not self._has_separate_heap(process, allocator):
            return
        from linkaudit.checks.interposers._dlopen_calls import create_call_cache

        # The finding about an incomplete allocator is a separate fault, and is not superseded.
        is_complete = all(map(allocator.file.symbols.find_definition, _CORE_FUNCTIONS))
        for caller in list_callers(process, "dlopen"):
            if caller.label in self.rule.data["ignored_callers"]:
                continue
            calls = [
                call
                for call in self.context.get_shared(create_call_cache)[caller.file]
                if any(map(_has_deepbind, call.flags))
            ]
            names = sorted({name for call in calls for name in call.names})
            plugins = [
                name for name in names if self._is_affected(process, caller, allocator, name)
            ]
            if plugins or any(call.has_computed_name for call in calls):
                yield self.rule.create_fact(
                    cause=[caller.real_path, allocator.real_path],
                    objects=[caller, allocator],
                    explains=_CORE_FUNCTIONS if is_complete else (),
                    details=[
                        ("malloc, free", f"come from {allocator.path}"),
                        ("RTLD_DEEPBIND", ", ".join(plugins) or "a file name computed at run time"),
                    ],
                    caller=caller.label,
                    allocator=allocator.label,
                )

    def _has_separate_heap(self, process: Process, allocator: Object) -> bool:
        """False if `allocator` forwards to glibc, or glibc's hooks forward to `allocator`."""
        from linkaudit.checks.interposition.classification import Classifier

        libc, symbols = process.names.get("libc.so.6"), allocator.file.symbols
        if libc is None or not symbols.find_definition("free"):
            return False
        hook = libc.file.symbols.find_definition("__free_hook")  # no default version since 2.34
        if hook and hook.version_index <= INDEX and symbols.find_definition("__free_hook"):
            return False
        if self.context.libraries.has_kind(allocator, "interposer"):
            return True  # a sanitizer looks up glibc's functions, but has its own heap
        forwarder = self.context.get_shared(Classifier).forwarders[allocator.file, libc]
        # One name among the strings of an allocator is no evidence: jemalloc has "free".
        names = list(filter(symbols.find_definition, _CORE_FUNCTIONS))
        return forwarder.find_wrappers(names, names) != set(names)

    def _is_affected(self, process: Process, caller: Object, allocator: Object, name: str) -> bool:
        """Whether `dlopen(name)` loads a file that may use glibc's heap."""
        if name in process.names:
            return False
        path = process.search.expand_tokens(name, caller.origin) or name
        path = join_path(process.search.cwd, path) if "/" in path else path
        plugin = process.get_route(caller)[path].object
        if plugin is None or plugin.file in process.files:
            return False
        needed = plugin.file.needed
        if (
            allocator.label
            in needed[: needed.index("libc.so.6") if "libc.so.6" in needed else None]
        ):
            return False
        imports = plugin.file.symbols.imports
        return not process.names.keys() >= set(needed) or any(
            function in imports for function in self.rule.data["heap_functions"]
        )


def _has_deepbind(flags: int) -> bool:
    return not flags & ~_ALL_FLAGS and flags & (_RTLD_DEEPBIND | _RTLD_NOLOAD) == _RTLD_DEEPBIND
