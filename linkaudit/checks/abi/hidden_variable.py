"""A hidden copy of a C++ variable that another loaded file exports to be shared.

Inline variables, static members of templates and the statics of inline functions are defined in
every file that uses them. The loader merges only the exported definitions.
"""

import re
from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.file import ElfFile
from linkaudit.elf.image import PF_W, PT_GNU_RELRO, PT_LOAD
from linkaudit.elf.symbols import TLS, Symbol
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.libraries import needs_library

# With this many symbols in the namespaces of its variables, a file embeds their library.
_MIN_EMBEDDED_SYMBOLS = 32
# A larger file that links no C++ run-time is assumed to share no C++ state, and is not read.
_MAX_RUNTIME_FREE_BYTES = 128 << 10


class Check(ProcessCheck):
    DATA = ("ignored",)

    def prepare(self) -> None:
        self._ignored = Globs(
            [*self.rule.data["ignored"], *self.context.rulebook.get_table("standard_library")]
        )
        self._exported: Memo[ElfFile, frozenset[str]] = Memo(self._list_exported)
        self._defined: Memo[ElfFile, frozenset[str]] = Memo(_list_defined)
        self._facts: Memo[tuple[Object, Object, bool], list[Fact]] = Memo(
            lambda key: self._create_facts(*key)
        )

    def _list_exported(self, file: ElfFile) -> frozenset[str]:
        names = file.symbols.list_vague_variables(lambda symbol: _is_writable(file, symbol))
        return frozenset([name for name in names if name[:2] == "_Z" and name not in self._ignored])

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        exported, defined = self._exported, self._defined
        exporters = [library for library in process.scope if exported[library.file]]
        if not exporters:
            return
        added_exporters = list(filter(process.is_added, exporters))
        for holder in process.scope if added_exporters else process.added:
            if exporters != [holder] and (names := defined[holder.file]):
                for exporter in exporters if process.is_added(holder) else added_exporters:
                    if exporter is not holder and not names.isdisjoint(exported[exporter.file]):
                        is_linked = exporter in process.get_dependencies(holder)
                        yield from self._facts[holder, exporter, is_linked]

    def _create_facts(self, holder: Object, exporter: Object, is_linked: bool) -> list[Fact]:
        from linkaudit.checks._alternatives import get_canonical_path
        from linkaudit.checks._wording import format_symbol_list

        shared = self._defined[holder.file] & self._exported[exporter.file]
        copies = sorted(shared - self._exported[holder.file])
        copies = [name for name in copies if not holder.file.symbols.find_definition(name)]
        namespaces = set() if is_linked else set(map(_get_namespace, copies)) - {""}
        private = {item for item in namespaces if not _is_called(holder.file, exporter.file, item)}
        if not _is_embedded(holder.file, private):
            private = set()
        names_by_case: dict[str, list[str]] = {}
        for name in copies:
            case = "embedded" if _get_namespace(name) in private else ""
            names_by_case.setdefault(case, []).append(name)
        return [
            self.rule.create_fact(
                case,
                # The fix is in `holder`, however many files export its variables.
                cause=[get_canonical_path(self.context.files, holder)],
                subjects=[holder.real_path, exporter.real_path],
                objects=[holder, exporter],
                symbols=names,
                details=[
                    (
                        format_symbol_list(names),
                        f"hidden in {holder.label}, exported by {exporter.label}",
                    )
                ],
                holder=holder.label,
                exporter=exporter.label,
            )
            for case, names in names_by_case.items()
        ]


def _is_writable(file: ElfFile, symbol: Symbol) -> bool:
    """Whether `symbol` stays writable after relocation."""
    segments = [s for s in file.segments if s.address <= symbol.value < s.address + s.memory_size]
    return symbol.type == TLS or (
        any(s.type == PT_LOAD and s.flags & PF_W for s in segments)
        and not any(s.type == PT_GNU_RELRO for s in segments)
    )


def _list_defined(file: ElfFile) -> frozenset[str]:
    """The writable C++ variables of `file` that may be hidden."""
    if file.size > _MAX_RUNTIME_FREE_BYTES and not needs_library(file, "libstdc++", "libc++"):
        return frozenset()
    from linkaudit.elf.variables import read_static_variables

    # In a library, the linker makes each symbol that it does not export local.
    return frozenset(read_static_variables(file, b"_Z", is_local_only=not file.is_program) or ())


def _get_namespace(name: str) -> str:
    """The mangled outermost namespace or class of a variable, such as `4absl`; or empty."""
    match = re.match(r"_ZZ?NK?(\d{1,3})", name)
    return name[match.start(1) : match.end() + int(match[1])] if match else ""


def _get_prefixes(namespace: str) -> tuple[str, str]:
    return f"_ZN{namespace}", f"_ZNK{namespace}"


def _is_called(first: ElfFile, second: ElfFile, namespace: str) -> bool:
    """Whether either file imports a symbol of `namespace` from the other."""
    prefixes = _get_prefixes(namespace)
    return any(
        name.startswith(prefixes) and provider.symbols.find_definition(name)
        for caller, provider in ((first, second), (second, first))
        for name in caller.symbols.imports
    )


def _is_embedded(file: ElfFile, namespaces: set[str]) -> bool:
    from linkaudit.elf.variables import count_static_names

    prefixes = [prefix for namespace in namespaces for prefix in _get_prefixes(namespace)]
    return bool(prefixes) and count_static_names(file, prefixes) >= _MIN_EMBEDDED_SYMBOLS
