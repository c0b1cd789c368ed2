"""An empty, truncated or corrupt program or library in a walked directory."""

from collections.abc import Iterator

from linkaudit.checks.base import StartCheck
from linkaudit.elf.errors import DamagedError
from linkaudit.errors import LinkauditError
from linkaudit.inventory.file_roles import EMPTY_FILE, describe_invalid_binary, is_data_file
from linkaudit.inventory.targets import Target
from linkaudit.results.fact import Fact


class Check(StartCheck):
    def prepare(self) -> None:
        self._data_suffixes = frozenset(self.context.rulebook.get_table("never_elf")["suffixes"])

    def run(self, target: Target, error: LinkauditError) -> Iterator[Fact]:
        path = target.path
        if isinstance(error, DamagedError):
            problem = str(error)
            if not problem.startswith("truncated") and is_data_file(self.context.root, path):
                return
        else:
            problem = describe_invalid_binary(self.context.files, path, error, self._data_suffixes)
        if problem and not (problem == EMPTY_FILE and self._is_placeholder(path)):
            yield self.rule.create_fact(cause=[path], objects=[path], path=path, problem=problem)

    def _is_placeholder(self, path: str) -> bool:
        """A package may ship an empty executable, which a shell runs. No empty library loads."""
        from linkaudit.index.package_lists import PackageLists

        context = self.context
        patterns = context.rulebook.get_table("package_lists")
        packages = PackageLists(context.root, context.indexer, patterns)
        return "." not in path.rpartition("/")[2] and packages.is_packaged_empty(path)
