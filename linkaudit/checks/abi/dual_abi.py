"""An unresolved C++ symbol that a loaded file defines under libstdc++'s other ABI.

The new ABI puts `std::string` and `std::list` in the namespace `__cxx11`, and tags whatever
returns one with `[abi:cxx11]`. That renumbers a mangled name's back-references, so names are
compared demangled. Only names that begin with the same identifiers are demangled at all.
"""

import re
from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.demangle import demangle_name
from linkaudit.elf.file import ElfFile
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences

_NEW_ABI_TAG = "cxx11"
_STRING = "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._unresolved = self.context.get_shared(UnresolvedReferences)
        self._exports_by_name: Memo[ElfFile, dict[tuple[str, ...], list[str]]] = Memo(
            _index_exports
        )
        self._mentions: Memo[tuple[ElfFile, str], bool] = Memo(
            lambda key: key[0].symbols.contains_text(key[1])
        )
        self._normalized_names: Memo[str, str] = Memo(_normalize_name)
        self._counterparts: Memo[tuple[ElfFile, str], str] = Memo(
            lambda key: self._find_counterpart(*key)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for source, symbols in self._unresolved.get_unexplained_symbols(
            process, scenario.ignored_names
        ).items():
            unresolved = sorted(symbol.name for symbol in symbols)
            # One side or the other must use the new ABI.
            uses_new_abi = self._mentions[source.file, _NEW_ABI_TAG]
            for other in process.scope:
                if other is source or not (
                    uses_new_abi or self._mentions[other.file, _NEW_ABI_TAG]
                ):
                    continue
                counterparts = {
                    name: counterpart
                    for name in unresolved
                    if (counterpart := self._counterparts[other.file, name])
                }
                if counterparts:
                    unresolved = [name for name in unresolved if name not in counterparts]
                    yield self._create_fact(source, other, counterparts)

    def _find_counterpart(self, file: ElfFile, name: str) -> str:
        # The old ABI does not mangle a global variable at all.
        qualified_name = _parse_qualified_name(name) if name.startswith("_Z") else (name,)
        if qualified_name and name in (
            forms := (qualified_name[0], f"_Z{len(qualified_name[0])}{qualified_name[0]}B5cxx11")
        ):
            counterpart = forms[name == forms[0]]
            symbol = file.symbols.find_definition(counterpart)
            return counterpart if symbol and symbol.is_data else ""
        if qualified_name and not self._mentions[file, qualified_name[0]]:
            return ""
        for candidate in self._exports_by_name[file].get(qualified_name, ()):
            is_other_abi = (_NEW_ABI_TAG in candidate) != (_NEW_ABI_TAG in name)
            if is_other_abi and self._normalized_names[candidate] == self._normalized_names[name]:
                return candidate
        return ""

    def _create_fact(self, source: Object, provider: Object, counterparts: dict[str, str]) -> Fact:
        name, counterpart = next(iter(counterparts.items()))
        old, new = (provider, source) if _NEW_ABI_TAG in name else (source, provider)
        return self.rule.create_fact(
            cause=[old.real_path],
            objects=[source, provider],
            symbols=counterparts,
            details=[
                (f"{source.label} needs", format_symbol_list(counterparts)),
                (f"{provider.label} has", demangle_name(counterpart)),
                ("_GLIBCXX_USE_CXX11_ABI=0", old.path),
                ("_GLIBCXX_USE_CXX11_ABI=1", new.path),
            ],
            explains=counterparts,
            old=old.label,
            new=new.label,
            symbol=name,
        )


def _index_exports(file: ElfFile) -> dict[tuple[str, ...], list[str]]:
    table: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(file.symbols.exports):
        if name.startswith("_Z"):
            table.setdefault(_parse_qualified_name(name), []).append(name)
    return table


def _parse_qualified_name(name: str) -> tuple[str, ...]:
    """The namespaces, classes and function that a mangled name starts with."""
    rest, identifiers = name.replace("B5cxx11", "")[2:].lstrip("NKROVTGHWIS"), []
    while length := re.match(r"[0-9]{1,4}", rest):
        end = length.end() + int(length[0])
        identifiers.append(rest[length.end() : end])
        rest = rest[end:]
    return tuple(identifiers)


def _normalize_name(name: str) -> str:
    text = demangle_name(name).replace(" ", "").replace("[abi:cxx11]", "").replace("__cxx11::", "")
    return text.replace(_STRING, "std::string")
