"""An import that certainly fails, in a Python program or in a package that a walk finds.

The rule's `kinds` select among the failures that `python_imports.program` records.
"""

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks.base import IS_PYTHON, ProcessCheck, StartCheck
from linkaudit.errors import LinkauditError
from linkaudit.globs import Globs
from linkaudit.inventory.targets import Target
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import PythonRun, Scenario

if TYPE_CHECKING:
    from linkaudit.python_imports.program import ImportFailure


class Check(ProcessCheck, StartCheck):
    DATA = ("kinds",)
    conditions = (IS_PYTHON,)

    def run(self, subject: Process | Target, cause: Scenario | LinkauditError) -> Iterator[Fact]:
        if isinstance(subject, Target):
            if subject.path.endswith((".py", ".dist-info/RECORD")):
                yield from self._check_walked_file(subject)
        elif isinstance(cause, Scenario) and cause.python and not subject.base:
            yield from self._list_facts(cause.python)

    def _check_walked_file(self, target: Target) -> Iterator[Fact]:
        from linkaudit.scenarios.python_packages import InstalledPackages

        packages, kinds = self.context.get_shared(InstalledPackages), self.rule.data["kinds"]
        if "absent-library" in kinds and target.path.endswith(".py"):
            yield from self._list_facts(packages.trace_ctypes_user(target))
        elif "removed-file" in kinds and target.path.endswith("/RECORD"):
            for path, python_run in packages.find_removed_files(target):
                facts = [fact for fact in self._list_facts(python_run) if path in fact.subjects]
                yield facts[0] if facts else self._create_record_fact(target.path, path)

    def _create_record_fact(self, record: str, path: str) -> Fact:
        return self.rule.create_fact(
            "listed",
            cause=[record],
            objects=[record],
            subjects=[path],
            details=[("listed", path)],
            distribution=_get_distribution_name(record),
        )

    def _list_facts(self, python_run: PythonRun | None) -> Iterator[Fact]:
        causes = set()
        for failure in python_run.failures if python_run else ():
            if python_run and failure.kind in self.rule.data["kinds"]:
                fact = self._create_fact(python_run, failure)
                if fact.cause not in causes:  # Python stops at the first.
                    causes.add(fact.cause)
                    yield fact

    def _create_fact(self, python_run: PythonRun, failure: ImportFailure) -> Fact:
        from linkaudit.python_imports.names import parse_extension_name

        name, file = failure.names[0], failure.source.rpartition(":")[0]
        details = [("requested at", failure.source)] if failure.source else []
        entries = [e for e in python_run.import_path if (failure.path or file).startswith(f"{e}/")]
        directory = max(entries, key=len, default="")
        if failure.kind in ("absent-library", "unused-library"):
            names = [n for n in failure.names if not n.endswith((".dll", ".dylib"))] or [name]
            drivers = self.context.rulebook.get_rule("missing-library").data.get("drivers", ())
            is_driver = any(n in Globs(drivers) or f"{n}.1" in Globs(drivers) for n in names)
            return self.rule.create_fact(
                "driver" if is_driver else "deferred" if failure.kind == "unused-library" else "",
                cause=[names[0]],
                objects=[file],
                details=[*details, ("tried", ", ".join(failure.names))],
                name=names[0],
                module=file.removeprefix(f"{directory}/") if directory else file,
            )
        if failure.kind == "removed-file":
            return self.rule.create_fact(
                cause=[failure.path],
                objects=[failure.record],
                details=[*details, ("listed in", failure.record)],
                path=failure.path,
                distribution=_get_distribution_name(failure.record),
            )
        startup = python_run.startup
        _, version = parse_extension_name(posixpath.basename(failure.path)) or ("", "")
        package = name.partition(".")[0]
        return self.rule.create_fact(
            "" if directory in startup.site_directories else "path",
            cause=[directory, package, startup.version],
            objects=[failure.path],
            details=[("extension", failure.path), *details, ("interpreter", startup.executable)],
            package=package,
            name=name,
            directory=directory,
            built_version=version,
            version=startup.version,
            python=startup.executable,
        )


def _get_distribution_name(record: str) -> str:
    return record.split("/")[-2].removesuffix(".dist-info").replace("-", "==", 1)
