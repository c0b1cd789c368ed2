"""Code built for a newer processor than the node's, by its ELF notes or its Spack target."""

import os
from collections.abc import Iterator

from linkaudit.checks.base import HAS_UNIT_FACTS, CannotCheckError, ProcessCheck
from linkaudit.elf.machines import Machine
from linkaudit.errors import UsageError
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within, join_path
from linkaudit.loader.search import Search
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.assumptions import parse_assumptions
from linkaudit.site.processor import Processor
from linkaudit.text import format_truncated_list

_SPEC = ".spack/spec.json"


class Check(ProcessCheck):
    DATA = ("never_generated", "prebuilt")
    conditions = (HAS_UNIT_FACTS,)

    def prepare(self) -> None:
        data = self.rule.node.get_child("data")
        cpu = parse_assumptions(self.context.settings, self.context.rulebook).get("cpu")
        self._processor = Processor(cpu, data.get_strings("never_generated"))
        self._prebuilt = Globs(data.get_strings("prebuilt"))
        self._has_spec: Memo[str, bool] = Memo(self._contains_spec)
        self._prefixes: Memo[str, str] = Memo(self._find_spack_prefix)
        self._specs: Memo[str, tuple[str, str]] = Memo(self._read_spec)
        self._facts: Memo[Object, Fact | None] = Memo(self._check_object)

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        return self._check_object(loaded_object) is not None

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        yield from filter(None, map(self._facts.__getitem__, process.added))
        unit, head = scenario.unit, process.head
        target = unit.facts.get("target") if unit.facts else None
        if target and not self._prefixes[os.path.dirname(head.real_path)]:
            prefix = next((path for path in unit.paths if is_within(head.path, path)), None)
            name = unit.name.partition("@")[0]
            if prefix and (fact := self._check_spack_target(head, prefix, name, target)):
                yield fact

    def _check_object(self, library: Object) -> Fact | None:
        level = library.file.cpu_level
        # The loader takes a file from glibc-hwcaps only on a processor that can run it.
        if level > 1 and "/glibc-hwcaps/" not in library.real_path:
            target = f"x86_64_v{level}"
            if fact := self._create_fact("", library, library.real_path, library.label, target):
                return fact
        prefix = self._prefixes[library.real_path.rpartition("/")[0]]
        return self._check_spack_target(library, prefix, *self._specs[prefix]) if prefix else None

    def _check_spack_target(
        self, library: Object, prefix: str, name: str, target: str
    ) -> Fact | None:
        if not target:
            raise CannotCheckError(f"{join_path(prefix, _SPEC)} is unreadable or names no target")
        if name in self._prebuilt:
            return None
        return self._create_fact("spack", library, prefix, name, target)

    def _create_fact(
        self, case: str, library: Object, cause: str, name: str, target: str
    ) -> Fact | None:
        missing_features = self._list_missing_features(library.file.machine, target)
        if not missing_features:
            return None
        node = self._processor.name
        return self.rule.create_fact(
            case,
            cause=[cause],
            objects=[library],
            details=[
                (f"built for {target}", cause),
                (f"{node} lacks", format_truncated_list(missing_features)),
            ],
            name=name,
            target=target,
            node=node,
        )

    def _list_missing_features(self, machine: Machine, target: str) -> list[str]:
        try:
            return self._processor.missing_features[machine, target]
        except LookupError as error:
            raise CannotCheckError(error.args[0]) from None

    def _find_spack_prefix(self, directory: str) -> str:
        """The Spack prefix that holds a directory; empty if there is none."""
        while directory.strip("/") and not self._has_spec[directory]:
            directory = directory.rpartition("/")[0]
        return directory.rstrip("/")

    def _contains_spec(self, directory: str) -> bool:
        root, path = self.context.root, join_path(directory, _SPEC)
        return bool(root.resolve_directory(path.rpartition("/")[0]) and root.get_status(path))

    def _read_spec(self, prefix: str) -> tuple[str, str]:
        """The package's name and target; both empty if the file does not give them."""
        from linkaudit.inventory.spack.store import Store

        try:
            package = Store(self.context.root, [prefix], ()).find_owner(join_path(prefix, _SPEC))
        except UsageError:  # it lists no package at all
            package = None
        return (package.name, package.target) if package else ("", "")
