"""The API: what is loaded before a file of a Python package, and whether the package needs it."""

from collections.abc import Set

from linkaudit.loader.files import Files
from linkaudit.loader.root import join_path
from linkaudit.memo import Memo
from linkaudit.python_imports.compiled import is_extension
from linkaudit.python_imports.environment import Environment
from linkaudit.python_imports.finder import (
    Location,
    find_site_directory,
    get_site_version,
    locate_file,
)
from linkaudit.python_imports.names import parse_extension_name
from linkaudit.python_imports.package import PackageAnalysis, Target
from linkaudit.python_imports.records import ALL_USAGES, ImportOrder, Usage


class ImportAnalyzer:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._environments: Memo[tuple[tuple[str, ...], str], Environment] = Memo(
            lambda key: Environment(files, *key)
        )
        self._packages: Memo[tuple[Environment, str], PackageAnalysis] = Memo(
            lambda key: PackageAnalysis(*key)
        )

    def _get_environment(
        self, path: str, location: Location, search_path: tuple[str, ...] = ()
    ) -> Environment:
        parsed = parse_extension_name(path.rpartition("/")[2])
        version = (parsed and parsed[1]) or get_site_version(location.site_directory)
        directories = tuple(dict.fromkeys([location.site_directory, *search_path]))
        return self._environments[directories, version]

    def get_import_order(
        self,
        path: str,
        search_path: tuple[str, ...] = (),
        usages: Set[Usage] = ALL_USAGES,
        *,
        is_only_target: bool = True,
    ) -> ImportOrder | None:
        """None if `path` is in no Python package, or its usage is not in `usages`.

        `search_path` is the rest of `sys.path`. With `is_only_target` the trace may stop at
        `path`. That gives the same result sooner, but a later query may have to start again.
        """
        root = self._files.root
        location = locate_file(root, path)
        if location is None:
            return None
        environment = self._get_environment(path, location, search_path)
        if location.is_importable and is_extension(self._files, path):
            key = environment.finder.get_module_name(path)
        elif location.package:
            key = root.get_real_path(path) or path
        else:
            return None
        top_level_name = (location.package or key).partition(".")[0]
        target = Target(key, path, location.package)
        package = self._packages[environment, top_level_name]
        return package.get_import_order(target, usages, is_only_target=is_only_target)

    def find_variants(self, path: str) -> list[str]:
        """The files beside `path` that provide the same module, of which one is imported."""
        directory, _, file_name = path.rpartition("/")
        parsed = parse_extension_name(file_name)
        if not parsed or not is_extension(self._files, path):
            return [path]
        siblings = [
            join_path(directory, name)
            for name in self._files.root.list_names(directory)
            if name.startswith(f"{parsed[0]}.") and parse_extension_name(name) == parsed
        ]
        return sorted({path, *(other for other in siblings if is_extension(self._files, other))})

    def get_requirements(self, path: str) -> list[str]:
        """The normalized, unconditional Requires-Dist names of the distribution that has `path`."""
        root = self._files.root
        site_directory = find_site_directory(path)
        location = (
            Location(site_directory, "", False) if site_directory else locate_file(root, path)
        )
        if location is None:
            return []
        environment = self._get_environment(path, location)
        distribution = environment.find_distribution(path)
        version = environment.finder.python_version
        return (
            environment.distributions.get_requirements(distribution, version)
            if distribution
            else []
        )
