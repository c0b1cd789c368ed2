"""A library with unresolved dependencies that other files installed with it supply."""

from collections.abc import Iterator

from linkaudit.checks._wording import format_symbol_list
from linkaudit.checks.base import HAS_SUPPLIERS, ProcessCheck
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario, Supplier
from linkaudit.text import format_truncated_list


class Check(ProcessCheck):
    conditions = (HAS_SUPPLIERS,)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        if scenario.host or not scenario.suppliers:
            return
        target, suppliers = scenario.target, scenario.suppliers
        case, causes, reported = "", [target.real_path], list(suppliers)
        if unused := [supplier for supplier in suppliers if supplier.is_unused]:
            case, causes, reported = (
                "stray",
                [supplier.object.real_path for supplier in unused],
                unused,
            )
        elif scenario.is_public and (unreachable := [s for s in suppliers if not s.symbols]):
            case, reported = "search-path", unreachable
        directories = dict.fromkeys(supplier.object.origin for supplier in reported)
        yield self.rule.create_fact(
            case,
            cause=causes,
            objects=[target, *(supplier.object for supplier in suppliers)],
            symbols=[name for supplier in suppliers for name in supplier.symbols],
            details=map(_describe_supplier, suppliers),
            library=target.label,
            path=target.path,
            others=format_truncated_list((supplier.object.label for supplier in reported), 2),
            directory=":".join(directories),
        )


def _describe_supplier(supplier: Supplier) -> tuple[str, str]:
    if supplier.symbols:
        return format_symbol_list(supplier.symbols), f"defined by {supplier.object.path}"
    return supplier.object.label, f"found by its dependents at {supplier.object.path}"
