"""The packages of a store and its upstreams.

The database is the index. A prefix's own spec.json supplies missing fields, and replaces the
database where there is none, as in a tree copied out of a container.
"""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from typing import Any

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.package import Package, read_package, require_type
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo, lazy
from linkaudit.prefix import PREFIX_PARTS
from linkaudit.results.finding import Failure

DATABASE, SPEC = ".spack-db/index.json", ".spack/spec.json"
MAX_JSON_BYTES = 1 << 30
_MAX_DEPTH = 6  # of a prefix below a tree that has no database
_PADDING = "__spack_path_placeholder__"


class Store:
    def __init__(self, root: Root, trees: Sequence[str], upstreams: Sequence[str]) -> None:
        self._root = root
        self.packages: dict[str, Package] = {}  # by hash
        self.failures: list[Failure] = []
        self.closures: Memo[str, list[Package]] = Memo(self._compute_closure)
        self._owners: Memo[str, Package | None] = Memo(self._find_directory_owner)
        for tree in trees:
            if not self._add_tree(tree, is_upstream=False) and not self.failures:
                raise UsageError(f"{tree}: not a Spack store: no {DATABASE}, and no {SPEC} below")
        for tree in upstreams:
            if not self._add_tree(tree, is_upstream=True):
                self.failures.append(Failure(tree, f"the upstream has no {DATABASE}"))

    def complete_package(self, package: Package) -> Package:
        """The package, with what its spec.json adds to the database's record."""
        is_complete = package.runtime_dependencies and all(
            other in self.packages for other in package.runtime_dependencies
        )
        if not is_complete and self._root.get_status(path := join_path(package.prefix, SPEC)):
            nodes = {node.hash: node for node in self._read_spec(path)}
            self.packages.update({h: n for h, n in nodes.items() if h not in self.packages})
            if root_node := nodes.get(package.hash):
                target = package.target or root_node.target
                package = package._replace(
                    runtime_dependencies=root_node.runtime_dependencies,
                    build_dependencies=root_node.build_dependencies,
                    link_dependencies=root_node.link_dependencies,
                    virtuals=root_node.virtuals,
                    target=target,
                )
                self.packages[package.hash] = package
            self.closures.clear()
        return package

    def find_owner(self, real_path: str) -> Package | None:
        """The package whose prefix holds a file. An external, which is often /usr, owns none."""
        return self._owners[real_path.rpartition("/")[0]]

    def _find_directory_owner(self, directory: str) -> Package | None:
        return (
            (self._packages_by_prefix.get(directory) or self.find_owner(directory))
            if directory
            else None
        )

    @lazy
    def _packages_by_prefix(self) -> dict[str | None, Package]:
        installed = (p for p in self.packages.values() if p.is_installed and not p.is_external)
        return {self._root.resolve_directory(package.prefix): package for package in installed}

    @lazy
    def providers(self) -> set[tuple[str, str]]:
        """Each virtual and the hash of a package that some spec uses as its provider."""
        return {pair for package in self.packages.values() for pair in package.virtuals}

    def _compute_closure(self, digest: str) -> list[Package]:
        """A package, then its transitive run-time dependencies, breadth first."""
        closure, seen = [self.packages[digest]], {digest}
        for package in closure:
            new_hashes = [
                h for h in package.runtime_dependencies if h not in seen and h in self.packages
            ]
            seen.update(new_hashes)
            closure += map(self.packages.__getitem__, new_hashes)
        return closure

    def _add_tree(self, tree: str, *, is_upstream: bool) -> bool:
        while not self._root.get_status(join_path(tree, DATABASE)) and (
            child := self._find_padding_directory(tree)
        ):
            tree = join_path(tree, child)
        has_database = bool(self._root.get_status(database := join_path(tree, DATABASE)))
        packages = list(
            self._read_database(database) if has_database else self._scan_prefixes(tree, 0)
        )
        for package in packages:
            existing = self.packages.get(package.hash)
            if not existing or (package.is_installed and not existing.is_installed):
                self.packages[package.hash] = package._replace(is_upstream=is_upstream)
        return has_database or bool(packages)

    def _find_padding_directory(self, tree: str) -> str:
        """`padded_length` nests the tree in placeholders, the last of them truncated."""
        names = (n for n in self._root.list_names(tree) if _PADDING.startswith(n.removesuffix("_")))
        return next(names, "")

    def _read_database(self, path: str) -> Iterator[Package]:
        try:
            database = require_type(self._read_json(path).get("database"), dict, "'database'")
            installs = require_type(database.get("installs"), dict, "'installs'")
        except ValueError as error:
            self.failures.append(Failure(path, f"cannot read Spack's database: {error}"))
            yield from self._scan_prefixes(path.removesuffix("/" + DATABASE), 0)
            return
        for digest, record in installs.items():
            try:
                spec = require_type(record, dict, "the record").get("spec")
                package = read_package(spec, digest, record.get("path"))
            except ValueError as error:
                self.failures.append(Failure(path, f"record {digest}: {error}"))
                continue
            # A deprecated prefix is a link to its replacement.
            is_present = record.get("installed", True) and not record.get("deprecated_for")
            yield package._replace(is_installed=bool(is_present and package.prefix))

    def _scan_prefixes(self, directory: str, depth: int) -> Iterator[Package]:
        if self._root.get_status(path := join_path(directory, SPEC)):
            nodes = self._read_spec(path)
            yield from (node._replace(prefix=directory, is_installed=True) for node in nodes[:1])
            yield from nodes[1:]
        elif depth < _MAX_DEPTH:
            for name in self._root.list_names(directory):
                child = join_path(self._root.resolve_directory(directory) or directory, name)
                if (
                    name[0] != "."
                    and name not in PREFIX_PARTS
                    and self._root.get_real_path(child) == child
                ):
                    yield from self._scan_prefixes(child, depth + 1)

    def _read_spec(self, path: str) -> list[Package]:
        """The nodes of a spec.json, the root first."""
        try:
            spec = self._read_json(path).get("spec")
            nodes = require_type(
                spec.get("nodes") if isinstance(spec, dict) else spec, list, "'nodes'"
            )
            packages = [read_package(node) for node in nodes]
        except ValueError as error:
            self.failures.append(Failure(path, f"cannot read the spec: {error}"))
            return []
        dependency_hashes = {
            other
            for package in packages
            for other in (*package.runtime_dependencies, *package.build_dependencies)
        }
        return sorted(packages, key=lambda package: package.hash in dependency_hashes)

    def _read_json(self, path: str) -> dict[str, Any]:
        status = self._root.get_status(path)
        if not status or not stat.S_ISREG(status.st_mode):
            raise ValueError("not a regular file")
        if status.st_size > MAX_JSON_BYTES:
            raise ValueError(f"over the limit of {MAX_JSON_BYTES >> 30} GiB")
        try:
            with open(self._root.get_host_path(self._root.resolve_path(path)), "rb") as file:
                return require_type(json.load(file), dict, "the top-level object")
        except OSError as error:
            raise ValueError(os.strerror(error.errno or 0)) from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ValueError(f"not JSON: {error}") from None
