"""A COMPLEX function whose caller and provider differ on how the result is returned.

gfortran returns it in registers. Intel Fortran and f2c pass its address as a first argument.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from linkaudit.checks._file_matchers import FileMatcher
from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.file import ElfFile
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.elf.call_sites import CallSite

_REGISTERS, _ARGUMENT = "registers", "argument"
_PROLOGUE_BYTES = 256
_LAYER_VARIABLE = "MKL_INTERFACE_LAYER"
_GNU_SETTING = rb"MKL_INTERFACE_LAYER=\S{0,16}GNU"


class Check(ProcessCheck):
    DATA = ("argument_counts", "providers", "selectable", "selectors")

    def prepare(self) -> None:
        data = self.rule.node.get_child("data")
        providers = data.get_child("providers")
        self._providers = {name: FileMatcher(providers.get_child(name)) for name in providers.value}
        self._selectable = FileMatcher(data.get_child("selectable"))
        self._argument_counts: dict[str, int] = self.rule.data["argument_counts"]
        self._imports: Memo[ElfFile, list[str]] = Memo(
            lambda file: list(filter(file.symbols.imports.__contains__, self._argument_counts))
        )
        self._has_hidden_argument: Memo[ElfFile, bool] = Memo(self._reads_hidden_argument)
        self._mismatches: Memo[tuple[ElfFile, tuple[str, ...], str], list[str]] = Memo(
            lambda key: self._list_mismatches(*key)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for caller in process.added:
            if self._imports[caller.file] and caller.file.machine.name == "x86-64":
                yield from self._check_caller(process, caller)

    def _check_caller(self, process: Process, caller: Object) -> Iterator[Fact]:
        symbols = caller.file.symbols
        names_by_provider: dict[Object, list[str]] = {}
        for name in self._imports[caller.file]:
            if actual := next(
                iter_definitions(process.scope, symbols[symbols.imports[name]]), None
            ):
                names_by_provider.setdefault(actual.object, []).append(name)
        for provider, imported in names_by_provider.items():
            is_selectable = self._selectable.matches[provider, process.environment]
            convention = self._get_provider_convention(process, provider)
            case = f"{convention}-selected" if is_selectable else convention
            if (
                convention != _ARGUMENT
                and not is_selectable
                and self._has_hidden_argument[provider.file]
            ):
                convention, case = _ARGUMENT, "argument-detected"
            names = self._mismatches[caller.file, tuple(imported), convention] if convention else []
            if not names:
                continue
            if is_selectable and any(
                selector in library.file.symbols.imports
                for library in process.load_records
                for selector in self.rule.data["selectors"]
            ):
                continue
            if is_selectable and self._is_selected_by_activation(process, provider):
                case = "not-activated"
            yield self.rule.create_fact(
                case,
                cause=[caller.real_path, provider.real_path],
                objects=[caller, provider],
                symbols=names,
                details=[(format_symbol_list(names), f"{caller.label} gets {provider.path}")],
                caller=caller.label,
                provider=provider.label,
                width="ilp64" if "ilp64" in provider.label else "lp64",
            )

    def _is_selected_by_activation(self, process: Process, provider: Object) -> bool:
        """Whether MKL's variable is unset, and activating `provider`'s prefix would select GNU."""
        if process.environment.get(_LAYER_VARIABLE):
            return False
        root = self.context.root
        directory = f"{os.path.dirname(provider.origin)}/etc/conda/activate.d"
        for name in root.list_names(directory):
            with suppress(OSError):
                if re.search(_GNU_SETTING, root.read_file(f"{directory}/{name}")):
                    return True
        return False

    def _get_provider_convention(self, process: Process, provider: Object) -> str:
        key = provider, process.environment
        return next((name for name, matcher in self._providers.items() if matcher.matches[key]), "")

    def _reads_hidden_argument(self, file: ElfFile) -> bool:
        """Whether a function of `file` with five declared arguments reads a sixth."""
        from linkaudit.elf.contents import read_symbols
        from linkaudit.elf.operands import FunctionCode

        names = [name for name, count in self._argument_counts.items() if count == 5]
        symbols = list(filter(None, map(file.symbols.find_definition, names)))
        return bool(symbols) and all(
            FunctionCode((code or b"")[:_PROLOGUE_BYTES], 0).reads_sixth_argument()
            for code in read_symbols(file, symbols)
        )

    def _list_mismatches(self, file: ElfFile, names: tuple[str, ...], convention: str) -> list[str]:
        """Those of `names` that `file` does not call by `convention`.

        One call by `convention` ends the search: a file that has both selects one at run time.
        """
        from linkaudit.elf.call_sites import CodeReader

        mismatches: dict[str, None] = {}
        is_gfortran = file.symbols.contains_text("gfortran")
        with file.reopen_image() as image:
            reader = CodeReader(file, image)
            for name in names:
                for site in reader.find_calls(name):
                    actual = _classify_call(site, self._argument_counts[name], is_gfortran)
                    if actual == convention:
                        return []
                    if actual:
                        mismatches[name] = None
        return list(mismatches)


def _classify_call(site: CallSite, argument_count: int, is_gfortran: bool) -> str:
    """The convention of a function with `argument_count` declared arguments; empty if unknown."""
    function, position = site
    is_read = function.is_float_result_read(position)
    if is_read:
        return _REGISTERS
    if function.is_argument_set(position, argument_count):
        return _ARGUMENT if is_read is False else ""
    return _REGISTERS if is_gfortran and function.operations[position].is_call else ""
