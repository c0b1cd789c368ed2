"""A name that an archive defines differently from one that precedes it on the link line."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import UnitCheck
from linkaudit.elf.relocatable import FUNCTION, Archive, Definition
from linkaudit.globs import Globs
from linkaudit.inventory.targets import Unit
from linkaudit.results.fact import Fact


class Check(UnitCheck):
    def prepare(self) -> None:
        tables = map(self.context.rulebook.get_table, ("override_points", "linker_symbols"))
        self._replaceable = Globs(name for table in tables for name in table)
        self._sentinels = Globs(self.context.rulebook.get_table("sentinels"))

    def run(self, unit: Unit) -> Iterator[Fact]:
        later: Archive = unit.get_fact("archive")
        remaining = {name for name in later.definitions if name not in self._sentinels}
        for earlier in unit.get_fact("preceding_archives"):
            if earlier.architecture == later.architecture:
                shared = remaining & earlier.definitions.keys()
                remaining -= shared
                yield from self._compare_archives(earlier, later, sorted(shared))

    def _compare_archives(
        self, earlier: Archive, later: Archive, shared: list[str]
    ) -> Iterator[Fact]:
        first, second = earlier.compute_fingerprints(shared), later.compute_fingerprints(shared)
        by_case: dict[str, list[str]] = {}
        for name in shared:
            if _is_incompatible(earlier.definitions[name], later.definitions[name]):
                by_case.setdefault("incompatible" if name in later.references else "", []).append(
                    name
                )
            elif first[name] != second[name] and name not in self._replaceable:
                by_case.setdefault("", []).append(name)
        for case, names in by_case.items():
            names.sort(key=lambda name: name not in later.references)
            details = [
                ("linked", earlier.describe_definition(names[0])),
                ("displaced", later.describe_definition(names[0])),
            ]
            if user := later.references.get(names[0]):
                details.append(("used by", f"{later.path}({user.name})"))
            yield self.rule.create_fact(
                case,
                cause=[earlier.path, later.path],
                objects=[later.path, earlier.path],
                symbols=names,
                details=details,
                names=format_symbol_list(names),
                symbol=names[0],
                earlier=earlier.path,
                later=later.path,
            )


def _is_incompatible(first: Definition, second: Definition) -> bool:
    """Whether users of `second` get another kind of symbol, or a smaller variable."""
    if not (first.kind and second.kind):
        return False
    return first.kind != second.kind or (first.kind != FUNCTION and first.size < second.size)
