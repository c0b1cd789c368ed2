"""An external whose prefix or version differs from what the specs record."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkaudit.checks.base import CannotCheckError, UnitCheck
from linkaudit.inventory.targets import Unit
from linkaudit.results.fact import Fact

if TYPE_CHECKING:
    from linkaudit.inventory.spack.package import Package


class Check(UnitCheck):
    def prepare(self) -> None:
        self._facts_by_hash: dict[str, Fact | None] = {}

    def run(self, unit: Unit) -> Iterator[Fact]:
        if unit.kind != "package" or not unit.facts:
            return
        for package in unit.facts["store"].closures[unit.facts["package"].hash]:
            if package.is_external:
                if package.hash not in self._facts_by_hash:
                    self._facts_by_hash[package.hash] = self._check_external(package)
                if fact := self._facts_by_hash[package.hash]:
                    yield fact

    def _check_external(self, external: Package) -> Fact | None:
        if external.prefix and not self.context.root.resolve_directory(external.prefix):
            return self.rule.create_fact(
                "gone",
                cause=[external.label],
                external=external.label,
                name=external.name,
                prefix=external.prefix,
            )
        return self._check_slurm_release(external) if external.name == "slurm" else None

    def _check_slurm_release(self, external: Package) -> Fact | None:
        from linkaudit.site.probing import list_library_directories, list_matching_paths
        from linkaudit.site.site import Site
        from linkaudit.site.versions import format_slurm_version, is_version_mismatch

        context, site = self.context, self.context.get_shared(Site)
        directories = (
            list_library_directories(context.root, external.prefix) if external.prefix else []
        )
        paths = [
            path
            for directory in directories
            for path in list_matching_paths(context.root, directory, "libslurm.so*")
        ]
        libraries = filter(None, map(context.files.get, paths))
        # The newest, since a site often keeps an old soname for the programs that need it.
        actual = max(
            (site.get_library_release("slurm", library) for library in libraries), default=()
        )
        location = f"{external.prefix} contains"
        if site.is_upgraded("slurm") or not actual:
            actual, location = site.get_version("slurm"), "the site has"
        if not actual:
            raise CannotCheckError(f"found no Slurm to compare with the external {external.label}")
        if not is_version_mismatch(external.release, actual):
            return None
        return self.rule.create_fact(
            cause=[external.label],
            external=external.label,
            recorded=external.version,
            where=location,
            actual=format_slurm_version(actual),
        )
