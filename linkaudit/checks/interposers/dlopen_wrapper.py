"""A wrapper of `dlopen` that replaces its caller's search path with its own.

glibc selects the RUNPATH, RPATH and $ORIGIN by the return address of the real `dlopen`.
"""

import os
import re
from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.checks.interposers._replacement import find_replacement, list_callers
from linkaudit.elf.file import ElfFile
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import join_path
from linkaudit.loader.search import RPATH, RUNPATH
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import format_truncated_list

_LIBRARY_SUFFIX = rb"\.so(?:\.\d+){0,4}\0"
_MAX_NAME_BYTES = 255
_MAX_SHOWN = 4


class Check(ProcessCheck):
    DATA = ("keeps_search_path",)

    def prepare(self) -> None:
        self._library_names = Memo(_read_library_names)
        self._is_caller_hidden: Memo[Object, bool] = Memo(self._hides_caller)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        wrapper = find_replacement(self.context, process, "dlopen-provider")
        if wrapper is None or not self._is_caller_hidden[wrapper]:
            return
        for caller in list_callers(process, "dlopen"):
            if fact := self._check_caller(process, caller, wrapper):
                yield fact

    def _hides_caller(self, wrapper: Object) -> bool:
        from linkaudit.checks._file_matchers import FileMatcher

        matcher = FileMatcher(self.rule.node.get_child("data").get_child("keeps_search_path"))
        return not matcher.matches[wrapper, self.context.environment] and not _is_tail_call(
            wrapper.file
        )

    def _check_caller(self, process: Process, caller: Object, wrapper: Object) -> Fact | None:
        from linkaudit.checks.interposers._dlopen_calls import create_call_cache

        calls = self.context.get_shared(create_call_cache)[caller.file]
        names = {name for call in calls for name in call.names}
        has_computed_name = not calls or any(call.has_computed_name for call in calls)
        if has_computed_name:  # it may come from a table, or through a helper function
            names |= self._library_names[caller.file]
        case, plugins = "", _find_lost_libraries(process, caller, wrapper, names)
        if has_computed_name and not plugins:
            case, names = "computed", self._list_plugin_names(process, caller)
            plugins = _find_lost_libraries(process, caller, wrapper, names)
        if not plugins:
            return None
        directories = dict.fromkeys(os.path.dirname(plugin.path) for plugin in plugins.values())
        return self.rule.create_fact(
            "origin" if all("/" in name for name in plugins) else case,
            cause=[caller.real_path, wrapper.real_path],
            objects=[caller, wrapper],
            symbols=["dlopen"],
            explains=["dlopen"],
            details=[
                (name, f"{caller.label} finds {plugin.path}, but {wrapper.label} does not")
                for name, plugin in list(plugins.items())[:_MAX_SHOWN]
            ],
            caller=caller.label,
            wrapper=wrapper.label,
            plugins=format_truncated_list(list(plugins), _MAX_SHOWN),
            directories=":".join(directories),
        )

    def _list_plugin_names(self, process: Process, caller: Object) -> set[str]:
        """The libraries in those of `caller`'s own directories that supply no DT_NEEDED entry."""
        used = {os.path.dirname(library.path) for library in process.load_records}
        listings = [
            self.context.root.list_names(directory)
            for directory in process.search.get_own_directories(caller)
            if directory not in used
        ]
        return {
            name
            for listing in listings
            if not any(name.endswith(".o") for name in listing)  # a compiler's own directory
            for name in listing
            if name.endswith(".so")
        }


def _find_lost_libraries(
    process: Process, caller: Object, wrapper: Object, names: set[str]
) -> dict[str, Object]:
    """The files that `caller` opens by `names`, and that `wrapper` does not find by that name."""
    plugins = {}
    for name in sorted(names - process.names.keys()):
        if "/" in name and "ORIGIN" not in name:
            continue
        expected, actual = (
            process.get_route(requester)[_expand_name(process, requester, name)]
            for requester in (caller, wrapper)
        )
        if (
            expected.object
            and ("/" in name or expected.found_by in (RPATH, RUNPATH))
            and (actual.object is None or actual.object.file is not expected.object.file)
        ):
            plugins[name] = expected.object
    return plugins


def _expand_name(process: Process, requester: Object, name: str) -> str:
    if "/" not in name:
        return name
    return join_path(process.search.cwd, process.search.expand_tokens(name, requester.origin) or "")


def _read_library_names(file: ElfFile) -> set[str]:
    """The strings among the constants of `file` that have the form of a library name."""
    from linkaudit.elf.contents import read_chunks

    return {
        os.fsdecode(
            chunk[max(0, match.start() - _MAX_NAME_BYTES) : match.end() - 1].rpartition(b"\0")[2]
        )
        for chunk in read_chunks(file)
        for match in re.finditer(_LIBRARY_SUFFIX, chunk)
    }


def _is_tail_call(file: ElfFile) -> bool:
    """Whether the `dlopen` of `file` jumps to the real one, which keeps the return address."""
    from linkaudit.elf.call_sites import CodeReader

    symbol = file.symbols.find_definition("dlopen")
    if symbol is None or file.machine.name != "x86-64":
        return False
    with file.reopen_image() as image:
        transfers = CodeReader(file, image).list_indirect_transfers(symbol.value)
    return bool(transfers) and all(operation.is_jump for operation in transfers)
