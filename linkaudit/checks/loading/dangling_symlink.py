"""A symlink to a program or library that does not exist, or a venv whose Python does not."""

import os
from collections.abc import Iterator

from linkaudit.checks.base import StartCheck
from linkaudit.errors import LinkauditError
from linkaudit.inventory.file_roles import (
    DEVELOPMENT_LINK,
    VENV_CONFIG,
    find_missing_base_python,
    inspect_dangling_symlink,
)
from linkaudit.inventory.targets import Target
from linkaudit.results.fact import Fact


class Check(StartCheck):
    def run(self, target: Target, error: LinkauditError) -> Iterator[Fact]:
        root, path = self.context.root, target.path
        if target.is_symlink:
            link = inspect_dangling_symlink(root, path, ())
            directory, name = os.path.split(path)
            prefix = os.path.dirname(directory)
            names = name, os.path.basename(link.destination)
            is_python = any(candidate.startswith(("python", "pypy")) for candidate in names)
            if is_python and root.get_real_path(f"{prefix}/{VENV_CONFIG}"):
                yield self._create_venv_fact(path, prefix, link.destination)
            else:
                yield self.rule.create_fact(
                    "development" if link.role == DEVELOPMENT_LINK else "",
                    cause=[link.missing_path],
                    objects=[path],
                    details=[("link", f"{path} -> {link.destination}")],
                    missing=link.missing_path,
                )
        elif path.endswith(f"/{VENV_CONFIG}") and (python := find_missing_base_python(root, path)):
            yield self._create_venv_fact(path, os.path.dirname(path), python)

    def _create_venv_fact(self, path: str, venv: str, python: str) -> Fact:
        return self.rule.create_fact(
            "venv", cause=[venv], objects=[path], venv=venv, missing=python
        )
