"""A program whose loader the kernel cannot start."""

from collections.abc import Iterator

from linkaudit.checks.base import IS_INTERPRETER_ERROR, StartCheck
from linkaudit.errors import LinkauditError
from linkaudit.inventory.targets import Target
from linkaudit.loader.start import InterpreterError
from linkaudit.results.fact import Fact


class Check(StartCheck):
    conditions = (IS_INTERPRETER_ERROR,)

    def run(self, target: Target, error: LinkauditError) -> Iterator[Fact]:
        if isinstance(error, InterpreterError):
            root = self.context.root
            yield self.rule.create_fact(
                cause=[error.path],
                objects=[target.path, error.path],
                details=[("cause", error.cause)],
                interpreter=error.path,
                program=root.get_host_path(root.get_real_path(target.path) or target.path),
            )
