"""An archive that defines a name of the C library, and so replaces it in the whole process."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import CannotCheckError, UnitCheck
from linkaudit.elf.machines import MACHINES
from linkaudit.elf.relocatable import SYMBOL_KINDS, Archive
from linkaudit.elf.versions import INDEX
from linkaudit.globs import Globs
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Object
from linkaudit.results.fact import Fact


class Check(UnitCheck):
    DATA = ("library_paths", "runtime_symbols", "wrapper_imports", "replaceable")

    def prepare(self) -> None:
        tables = map(self.context.rulebook.get_table, ("override_points", "linker_symbols"))
        patterns = [*self.rule.data["replaceable"], *(name for table in tables for name in table)]
        self._replaceable = Globs(patterns)

    def run(self, unit: Unit) -> Iterator[Fact]:
        archive: Archive = unit.get_fact("archive")
        if (
            not archive.definitions
            or archive.definitions.keys() & self.rule.data["runtime_symbols"]
        ):
            return
        libc = self._find_c_library(archive)
        is_wrapper = not archive.references.keys().isdisjoint(self.rule.data["wrapper_imports"])
        by_case: dict[str, list[str]] = {}
        for name, definition in sorted(archive.definitions.items()):
            original = libc.file.symbols.find_definition(name)
            if not original or original.version_index > INDEX:  # no linker uses a retired version
                continue
            if definition.kind and definition.kind != SYMBOL_KINDS.get(original.type):
                by_case.setdefault("incompatible", []).append(name)
            elif name not in self._replaceable:
                is_wrapped = is_wrapper and archive.has_string(name)
                by_case.setdefault("wrapper" if is_wrapped else "", []).append(name)
        for case, names in by_case.items():
            yield self.rule.create_fact(
                case,
                cause=[archive.path],
                objects=[archive.path, libc],
                symbols=names,
                details=[
                    ("linked", archive.describe_definition(names[0])),
                    ("displaced", libc.path),
                ],
                names=format_symbol_list(names),
                symbol=names[0],
                archive=archive.path,
            )

    def _find_c_library(self, archive: Archive) -> Object:
        machine = archive.architecture and MACHINES.get(archive.architecture)
        for pattern in self.rule.data["library_paths"]:
            for path in self.context.indexer.patterns.matches[pattern]:
                if (library := self.context.files.get(path)) and library.file.machine is machine:
                    return library
        raise CannotCheckError("no libc.so.6 is installed for the archive's processor")
