"""Fortran code with a private copy of the COMMON block that holds MPI_IN_PLACE.

An MPI recognises the constant by its address. It exports its routines in every name mangling, but
the block only in that of the compiler which built it.
"""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.file import ElfFile
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario


class _PrivateBlock(NamedTuple):
    case: str
    name: str


def _list_manglings(name: str) -> tuple[str, str, str, str]:
    """With one underscore, with g77's second one, with none, and in upper case."""
    return f"{name}_", f"{name}__" if "_" in name else f"{name}_", name, name.upper()


class Check(ProcessCheck):
    DATA = ("blocks", "routines")

    def prepare(self) -> None:
        self._manglings = {
            mangled: index
            for routine in self.rule.data["routines"]
            for index, mangled in enumerate(_list_manglings(routine))
        }
        self._calls: Memo[ElfFile, list[str]] = Memo(
            lambda file: sorted(self._manglings.keys() & file.symbols.imports.keys())
        )
        self._private_blocks: Memo[tuple[ElfFile, str, frozenset[str]], _PrivateBlock | None] = (
            Memo(lambda key: self._find_private_block(*key))
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for caller in process.added:
            if self._calls[caller.file] and not self.context.libraries.has_kind(
                caller, "mpi-provider"
            ):
                yield from self._check_caller(process, caller)

    def _check_caller(self, process: Process, caller: Object) -> Iterator[Fact]:
        provider_symbols = ("PMPI_Init", *self._calls[caller.file])
        providers = [
            library
            for library in self.context.libraries.list_loaded(process, "mpi-provider")
            if any(map(library.file.symbols.find_definition, provider_symbols))
        ]
        for block in self.rule.data["blocks"]:
            owners = {
                name: library
                for library in providers
                for name in _list_manglings(block)
                if library.file.symbols.find_definition(name)
            }
            if owners and (private := self._private_blocks[caller.file, block, frozenset(owners)]):
                expected, mpi = next(iter(owners.items()))
                yield self.rule.create_fact(
                    private.case,
                    cause=[caller.real_path, mpi.real_path],
                    objects=[caller, mpi],
                    symbols=[private.name],
                    details=[
                        (private.name, f"is private to {caller.label}"),
                        (expected, f"is what {mpi.label} compares buffer addresses with"),
                        (format_symbol_list(self._calls[caller.file]), f"called by {caller.label}"),
                    ],
                    caller=caller.label,
                    mpi=mpi.label,
                )
                return

    def _find_private_block(
        self, file: ElfFile, block: str, mpi_names: frozenset[str]
    ) -> _PrivateBlock | None:
        """`mpi_names` are the manglings of `block` that the MPI defines."""
        symbols = file.symbols
        if any(name in symbols.imports or symbols.find_definition(name) for name in mpi_names):
            return None
        from linkaudit.elf.variables import read_static_variables

        manglings, offset = _list_manglings(block), self.rule.data["blocks"][block]
        for name in manglings:
            if (symbol := symbols.find_definition(name)) and not file.is_program:
                if file.references.get_kinds(symbol.number):
                    # The GOT entry of a block with several constants does not show which is used.
                    return _PrivateBlock("unproven" if offset else "", name)
                return _classify_block(file, name, symbol.value + offset)
        variables = read_static_variables(file)
        if variables is None:
            name = manglings[self._manglings[self._calls[file][0]]]
            return None if name in mpi_names else _PrivateBlock("unproven", name)
        for name in filter(variables.__contains__, manglings):
            private = _classify_block(file, name, variables[name] + offset)
            if name not in mpi_names:
                return private
            return private._replace(case="hidden") if not private.case else None
        return None


def _classify_block(file: ElfFile, name: str, in_place_address: int) -> _PrivateBlock:
    from linkaudit.elf.call_sites import CodeReader

    if file.machine.name != "x86-64":
        return _PrivateBlock("unproven", name)
    with file.reopen_image() as image:
        is_used = CodeReader(file, image).is_referenced(in_place_address)
    return _PrivateBlock("" if is_used else "unused", name)
