"""What a Spack package loads, against what its spec declares."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks._alternatives import has_same_contents
from linkaudit.checks.base import ProcessCheck
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo, lazy
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

if TYPE_CHECKING:
    from linkaudit.inventory.spack.package import Package
    from linkaudit.inventory.spack.store import Store


class Check(ProcessCheck):
    DATA = ("compilers", "runtimes", "from_the_system")

    def prepare(self) -> None:
        # A run has one store, so a hash identifies a package.
        self._declared_hashes: dict[str, set[str]] = {}
        self._facts: dict[tuple[str, Object, Object, bool], Fact | None] = {}
        self._libraries: Memo[str, dict[str, str]] = Memo(self._list_libraries)

    @lazy
    def _compilers(self) -> Globs:
        return Globs(self.rule.data["compilers"])

    @lazy
    def _runtimes(self) -> Globs:
        return Globs(self.rule.data.get("runtimes", ["*-runtime"]))  # absent from older rule files

    @lazy
    def _system_libraries(self) -> Globs:
        return Globs(self.rule.data["from_the_system"])

    @lazy
    def _system_directories(self) -> Globs:
        return Globs(self.context.rulebook.get_table("modules")["system_directories"])

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        unit = scenario.unit
        if unit.kind != "package" or not unit.facts:
            return
        store: Store = unit.facts["store"]
        package: Package = unit.facts["package"]
        if package.hash not in self._declared_hashes:
            closure = store.closures[package.hash]
            self._declared_hashes[package.hash] = {
                h for p in closure for h in (p.hash, *p.build_dependencies)
            }
        declared_hashes = self._declared_hashes[package.hash]
        for dependent in process.added:
            owner = store.find_owner(dependent.real_path)
            # What an undeclared package loads in turn is part of the same fault.
            if not owner or owner.hash not in declared_hashes:
                continue
            for library in process.get_dependencies(dependent):
                provider = store.find_owner(library.real_path)
                if provider and provider.hash in declared_hashes:
                    continue
                # If another file loaded it first, relinking `dependent` has no effect.
                is_requester = process.load_records[library].parent is dependent
                if (key := (package.hash, dependent, library, is_requester)) not in self._facts:
                    self._facts[key] = self._check_dependency(
                        store, package, owner, dependent, library, is_requester
                    )
                if fact := self._facts[key]:
                    yield fact

    def _check_dependency(
        self,
        store: Store,
        package: Package,
        owner: Package,
        dependent: Object,
        library: Object,
        is_requester: bool,
    ) -> Fact | None:
        """`package` is being audited, and `owner` contains `dependent`, which loads `library`."""
        provider = store.find_owner(library.real_path)
        allowed = [
            *store.closures[owner.hash],
            *filter(None, map(store.packages.get, owner.build_dependencies)),
        ]
        externals = [p for p in (*allowed, *store.closures[package.hash]) if p.is_external]
        if (
            provider in allowed
            or any(self._is_in_external(library, external) for external in externals)
            or self.context.libraries.has_kind(library, "glibc")
        ):
            return None
        expected, path = self._find_declared_provider(store.closures[owner.hash], provider, library)
        if expected and path and self.context.root.get_real_path(path) == library.real_path:
            return None  # a wrapper package, which holds links to the system's files
        if (
            expected
            and expected.is_external
            and expected.name not in self._compilers
            and not provider
            and library.label in self._system_libraries
        ):
            return None  # an external, such as conda's Python, bundles it only for its own use
        expected = expected or self._find_mismatched_slurm(externals, library)
        is_system = not provider and library.origin in self._system_directories
        is_new = bool(self.context.settings.build_dirs) and owner.hash == package.hash
        can_relink = is_new and is_system and is_requester
        if (
            is_system
            and not expected
            and (tool := self._find_build_dependency(store, owner, library))
        ):
            expected, path = tool
            case = "build-only"
        elif can_relink and expected and self._is_bypassed(owner, expected, library):
            case = "bypassed"
        elif expected and expected.hash == owner.hash:
            # Spack copies a compiler's libraries with no RPATH: each dependent supplies one.
            if owner.hash == package.hash and owner.name in self._runtimes:
                return None
            case = "own-library"
        elif expected:
            case = "other-build" if provider and provider.name == expected.name else ""
        elif provider:
            if provider.name in self._compilers:  # older specs do not list theirs as a node
                return None
            case = "undeclared"
        elif library.label in self._system_libraries or any(map(self._is_system_wide, externals)):
            return None
        else:
            case = "system"
        return self.rule.create_fact(
            case,
            cause=[library.real_path, expected.label if expected else ""],
            objects=[dependent, library],
            details=[
                ("needed by", dependent.path),
                ("loaded", library.path),
                *([("declared", path or expected.prefix)] if expected else []),
            ],
            package=owner.label,
            hash=owner.hash[:7],
            library=library.label,
            source=provider.label if provider else library.origin,
            declared=expected.label if expected else "",
            dependency=provider.name if provider else expected.name if expected else "",
            needed_by=dependent.label,
            directory=path.rpartition("/")[0],
        )

    def _find_build_dependency(
        self, store: Store, owner: Package, library: Object
    ) -> tuple[Package, str] | None:
        """The build dependency that has another build of `library`, and its file."""
        for package in filter(None, map(store.packages.get, owner.build_dependencies)):
            if package.name not in self._compilers and (path := self._find_copy(package, library)):
                return package, path
        return None

    def _is_bypassed(self, owner: Package, expected: Package, library: Object) -> bool:
        is_declared = expected.hash in (owner.hash, *owner.link_dependencies)
        return (
            is_declared
            and expected.name not in self._runtimes
            and bool(self._find_copy(expected, library))
        )

    def _find_copy(self, package: Package, library: Object) -> str:
        """The file of `package` that has the name of `library` and other contents."""
        # An external or a conda environment may bundle libraries only for its own use.
        if package.is_external or self.context.root.resolve_directory(
            f"{package.prefix}/conda-meta"
        ):
            return ""
        path = self._libraries[package.prefix].get(_get_stem(library.label))
        copy = path and self.context.files.get(f"{path.rpartition('/')[0]}/{library.label}")
        if not copy or library.label in self._system_libraries or has_same_contents(copy, library):
            return ""
        return copy.path if copy.file.machine is library.file.machine else ""

    def _is_in_external(self, library: Object, external: Package) -> bool:
        """An external at /usr does not own every library of the system."""
        prefix = external.prefix and self.context.root.resolve_directory(external.prefix)
        return bool(
            prefix
            and prefix not in self._system_directories
            and is_within(library.real_path, prefix)
        )

    def _find_mismatched_slurm(self, externals: list[Package], library: Object) -> Package | None:
        """The external Slurm, if this is a Slurm library of another release from elsewhere."""
        slurm = next((p for p in externals if p.name == "slurm" and p.prefix), None)
        if not slurm or not self.context.libraries.has_kind(library, "slurm-library"):
            return None
        from linkaudit.site.site import Site
        from linkaudit.site.versions import is_version_mismatch

        site = self.context.get_shared(Site)
        is_other_release = is_version_mismatch(
            slurm.release, site.get_library_release("slurm", library)
        )
        return slurm if is_other_release and not site.owns_library("slurm", library) else None

    def _is_system_wide(self, external: Package) -> bool:
        """Whether any of the system's libraries could be this external's."""
        is_base = external.name == "glibc" or external.name in self._compilers
        return not is_base and (not external.prefix or external.prefix in self._system_directories)

    def _find_declared_provider(
        self, declared: list[Package], provider: Package | None, library: Object
    ) -> tuple[Package | None, str]:
        """The dependency that should have supplied a library, and its file."""
        stem = _get_stem(library.label)
        for package in declared:
            if path := self._libraries[package.prefix].get(stem):
                return package, path
        return next((p for p in declared if provider and p.name == provider.name), None), ""

    def _list_libraries(self, prefix: str) -> dict[str, str]:
        if not prefix or prefix in self._system_directories:
            return {}
        return {
            _get_stem(name): join_path(directory, name)
            for directory in (join_path(prefix, "lib64"), join_path(prefix, "lib"))
            for name in self.context.root.list_names(directory)
            if ".so" in name
        }


def _get_stem(name: str) -> str:
    return name.partition(".so")[0]
