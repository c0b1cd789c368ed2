"""Common code of the checks that compare implementations of one interface."""

from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.checks.interposition.displaced import Interposition, InterpositionFinder
from linkaudit.elf.symbols import Symbol
from linkaudit.globs import Globs
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo


class ProviderCheck(ProcessCheck):
    """Checks the providers of an interface: the files of the kinds under the rule's `when`."""

    def prepare(self) -> None:
        if not self.rule.when:
            self.rule.node.raise_error("'when' must name the kinds of library to compare", "check")
        self.data = self.rule.node.get_child("data")
        kinds = self.context.libraries.kinds
        self.is_provider: Memo[Object, bool] = Memo(
            lambda library: not self.rule.when.isdisjoint(kinds[library.file])
        )

    def list_providers(self, process: Process) -> list[Object]:
        """In load order."""
        return list(filter(self.is_provider.__getitem__, process.scope))

    def list_interpositions(
        self, process: Process, first: Object, second: Object
    ) -> list[Interposition]:
        """The references that bind to `first` instead of `second`."""
        return [
            interposition
            for interposition in self.context.get_shared(InterpositionFinder).list_interpositions(
                process
            )
            if interposition.interposer is first and interposition.shadowed is second
        ]


def resolve_imports(
    process: Process, user: Object, names: Globs | frozenset[str]
) -> Iterator[tuple[Symbol, Object]]:
    """Each import of `user` that is in `names`, with the object that it binds to."""
    symbols = user.file.symbols
    for name, number in symbols.imports.items():
        if name in names and (
            definition := next(iter_definitions(process.scope, symbols[number]), None)
        ):
            yield symbols[number], definition.object
