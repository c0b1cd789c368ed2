"""The distributions installed in one site-packages directory: their files and requirements."""

import re

from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo, lazy


class Distributions:
    """A distribution is identified by the name of its `.dist-info` directory."""

    def __init__(self, root: Root, site_directory: str) -> None:
        self._root = root
        self._site_directory = site_directory
        self._records: Memo[str, str] = Memo(lambda name: "\n" + self._read_text(name, "RECORD"))
        self._paths: Memo[str, list[str]] = Memo(self._list_paths)

    @lazy
    def _names(self) -> list[str]:
        names = self._root.list_names(self._site_directory)
        return [name for name in names if name.endswith(".dist-info")]

    def _read_text(self, distribution: str, file_name: str) -> str:
        try:
            data = self._root.read_file(
                join_path(self._site_directory, f"{distribution}/{file_name}")
            )
        except OSError:
            return ""
        return data.decode("utf-8", "surrogateescape")

    def _list_paths(self, distribution: str) -> list[str]:
        rows = self._records[distribution].splitlines()
        return [row.rsplit(",", 2)[0].strip('"') for row in rows if row]

    def find_owner(self, relative_path: str) -> str | None:
        rows = (f"\n{relative_path},", f'\n"{relative_path}",')
        # Most distributions are named after their package, so few RECORD files are read.
        prefix = relative_path.partition("/")[0].lower()
        for name in sorted(self._names, key=lambda name: not name.lower().startswith(prefix)):
            if any(row in self._records[name] for row in rows):
                return name
        return None

    def get_top_level_names(self, distribution: str) -> list[str]:
        heads = {path.partition("/")[0].removesuffix(".py") for path in self._paths[distribution]}
        return sorted(head for head in heads if head.isidentifier() and head != "__pycache__")

    def get_requirements(self, distribution: str, python_version: str) -> list[str]:
        """The normalized names in Requires-Dist that apply on Linux when no extra is selected."""
        from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
        from packaging.metadata import parse_email
        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name

        environment = {"extra": ""}
        if version := python_version.removesuffix("t"):
            environment |= {"python_version": version, "python_full_version": f"{version}.0"}
        headers = self._read_text(distribution, "METADATA").partition("\n\n")[0]
        names: dict[str, None] = {}
        for text in parse_email(headers)[0].get("requires_dist", []):
            try:
                requirement = Requirement(text)
                if not requirement.marker or requirement.marker.evaluate(environment):
                    names[canonicalize_name(requirement.name)] = None
            except ValueError, UndefinedComparison, UndefinedEnvironmentName, RecursionError:
                continue
        return list(names)

    def list_dependency_files(self, distribution: str, python_version: str) -> list[str]:
        """The absolute paths in the RECORD of `distribution` and of its direct requirements."""
        required = self.get_requirements(distribution, python_version)
        selected = [distribution] + [
            name
            for name in self._names
            if re.sub(r"[_.]+", "-", name.partition("-")[0]).lower() in required
        ]
        return [
            join_path(self._site_directory, path) for name in selected for path in self._paths[name]
        ]
