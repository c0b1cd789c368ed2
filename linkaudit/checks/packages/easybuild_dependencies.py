"""What an EasyBuild installation loads, against the libraries of its declared dependencies."""

import os
from collections.abc import Iterator

from linkaudit.checks._alternatives import has_same_contents
from linkaudit.checks._dependencies import DependencyLibraries
from linkaudit.checks._wording import format_load_reason
from linkaudit.checks.base import ProcessCheck
from linkaudit.globs import Globs
from linkaudit.inventory.builds import Dependency, format_easybuild_label, list_dependencies
from linkaudit.inventory.targets import Unit
from linkaudit.loader import search
from linkaudit.loader.files import Object, get_stem
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within
from linkaudit.prefix import get_prefix
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

type _Providers = dict[str, list[tuple[Dependency, str]]]  # by stem


class Check(ProcessCheck):
    DATA = ("from_the_system",)

    def prepare(self) -> None:
        self._libraries = self.context.get_shared(DependencyLibraries)
        self._system_libraries = Globs(self.rule.data["from_the_system"])
        self._unit: Unit | None = None
        self._providers: _Providers | None = None  # of `_unit`; the targets of a unit are adjacent

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        unit = scenario.unit
        if unit is not self._unit:
            self._providers, self._unit = self._map_providers(unit), unit
        if self._providers is None:
            return
        for library in process.added:
            name, found_by, requester, _ = process.load_records[library]
            if (
                not requester
                or found_by in (search.PRELOAD, search.DLOPEN)
                or name in self._system_libraries
                or not self._libraries.is_own_file(unit, requester.real_path)
                or self._libraries.is_own_file(unit, library.real_path)
            ):
                continue
            providers = self._providers.get(get_stem(name), [])
            fact = self._check_substitution(process, unit, requester, library, providers)
            if fact := fact or self._check_declaration(process, unit, requester, library):
                yield fact

    def _map_providers(self, unit: Unit) -> _Providers | None:
        """None unless `unit` is one module that EasyBuild generated."""
        dependencies = list_dependencies(unit)
        prefixes = filter(
            None, (self.context.root.resolve_directory(d.prefix) for d in dependencies)
        )
        if not any(self._libraries.is_own_file(unit, prefix) for prefix in prefixes):
            return None
        providers: _Providers = {}
        offered = ":".join(map(unit.environment.get, ("LIBRARY_PATH", "LD_LIBRARY_PATH")))
        exporting_prefixes = set(map(os.path.dirname, offered.split(":")))
        for dependency in dependencies:
            # A module such as Anaconda keeps its libraries to itself. The hook omits such a module
            # from the build dependencies.
            if not (dependency.is_build_only or dependency.prefix in exporting_prefixes):
                continue
            prefix = self.context.root.resolve_directory(dependency.prefix)
            if prefix and not self._libraries.is_own_file(unit, prefix):
                for stem, paths in self._libraries.paths[dependency.prefix].items():
                    providers.setdefault(stem, []).extend((dependency, path) for path in paths)
        return providers

    def _check_declaration(
        self, process: Process, unit: Unit, requester: Object, library: Object
    ) -> Fact | None:
        """A fact if `library` is in an EasyBuild installation whose module `unit` does not load."""
        owner = self._libraries.find_owner(unit, f"{library.origin}/")
        if owner and not owner.is_build_only:
            return None
        prefix = get_prefix(library.origin)
        if not self.context.root.resolve_directory(f"{prefix}/easybuild"):
            return None
        return self.rule.create_fact(
            "undeclared",
            cause=[prefix],
            objects=[requester, library],
            details=[
                ("needed by", requester.path),
                ("loaded", format_load_reason(process, library)),
            ],
            subjects=[library.label],
            needed_by=requester.label,
            library=library.label,
            source=format_easybuild_label(prefix),
        )

    def _check_substitution(
        self,
        process: Process,
        unit: Unit,
        requester: Object,
        library: Object,
        providers: list[tuple[Dependency, str]],
    ) -> Fact | None:
        if not providers or self.context.libraries.has_kind(library, "glibc"):
            return None
        owner = self._libraries.find_owner(unit, library.real_path)
        if owner and not owner.is_build_only:
            return None
        copies = [
            (dependency, copy)
            for dependency, path in providers
            if (copy := self.context.files.get(path)) and copy.file.machine is library.file.machine
        ]
        # A wrapper module, such as OpenSSL, holds links to the system's files.
        if not copies or any(has_same_contents(copy, library) for _, copy in copies):
            return None
        name = process.load_records[library].name
        is_system = process.search.system.is_default(library.path)
        same_name = [row for row in copies if row[1].path.endswith(f"/{name}")]
        dependency, expected = (same_name or copies)[0]
        if not same_name:
            # A vendor's binary may need an old soname that only the system has.
            if not (is_system and self._was_built_against(requester, dependency)):
                return None
            case = "other-soname"
        elif dependency.is_build_only:
            if not is_system:
                return None
            case = "build-only"
        else:
            case = ""
        return self.rule.create_fact(
            case,
            cause=[library.real_path, dependency.prefix],
            objects=[requester, library],
            details=[
                ("needed by", requester.path),
                ("loaded", format_load_reason(process, library)),
                ("declared", expected.path),
            ],
            subjects=[name],
            needed_by=requester.label,
            library=name,
            source=library.origin,
            declared=dependency.label,
            declared_library=expected.label,
            directory=expected.origin,
        )

    def _was_built_against(self, requester: Object, dependency: Dependency) -> bool:
        if dependency.is_direct:
            return not dependency.is_build_only
        entries = (requester.file.runpath or requester.file.rpath or "").split(":")
        return any(is_within(entry, dependency.prefix) for entry in entries)
