"""One node of a concrete spec, in any of the formats that Spack has written as JSON."""

import re
from collections.abc import Mapping
from typing import Any

from linkaudit.records import NamedTuple

_RUNTIME_DEPTYPES = ("link", "run")


class Package(NamedTuple):
    name: str
    version: str
    hash: str
    prefix: str  # empty if unknown
    is_external: bool
    target: str  # the processor, by archspec's name
    compiler: tuple[str, str]  # name and version; Spack 1.0 lists it in `build_dependencies`
    parameters: Mapping[str, Any]  # variants, with the platform, os and target
    runtime_dependencies: tuple[str, ...]  # the hashes of its link and run dependencies
    build_dependencies: tuple[str, ...]  # the hashes of its other dependencies
    is_installed: bool = False
    is_upstream: bool = False
    namespace: str = ""  # of the repository that holds its recipe
    virtuals: tuple[tuple[str, str], ...] = ()  # a virtual such as mpi, and its provider's hash
    link_dependencies: tuple[str, ...] = ()  # a subset of `runtime_dependencies`

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}/{self.hash[:7]}"

    @property
    def release(self) -> tuple[int, ...]:
        """The version's first two numbers. Spack writes Slurm's as 23-02-7-1 or 23.02.7."""
        return tuple(map(int, re.findall(r"[0-9]{1,9}", self.version)[:2]))


def read_package(node: Any, digest: str = "", prefix: Any = None) -> Package:
    """Raises `ValueError`, whose text names the value that is wrong."""
    node = require_type(node, dict, "a spec")
    if "name" not in node and len(node) == 1:  # format 1 is {name: node}
        ((name, body),) = node.items()
        node = {**require_type(body, dict, "a spec"), "name": name}
    arch = node["arch"] if isinstance(node.get("arch"), dict) else {}
    target = arch.get("target") or ""
    target = require_type(
        target.get("name") if isinstance(target, dict) else target, str, "'target'"
    )
    compiler = require_type(node.get("compiler") or {}, dict, "'compiler'")
    external = node.get("external")
    if isinstance(external, dict):
        prefix = external.get("path") or prefix
    edges = node.get("dependencies") or []
    edges = (
        [*edges.values()]
        if isinstance(edges, dict)
        else require_type(edges, list, "'dependencies'")
    )
    parsed_edges = [_read_edge(require_type(edge, dict, "a dependency")) for edge in edges]
    # One dependency can have several edges, as a compiler that is also a run-time dependency has.
    runtime_hashes = dict.fromkeys(edge.hash for edge in parsed_edges if edge.is_needed_at_run_time)
    return Package(
        require_type(node.get("name"), str, "'name'"),
        require_type(node.get("version"), str, "'version'"),
        digest or _read_hash(node),
        (prefix.rstrip("/") or "/") if isinstance(prefix, str) and prefix.startswith("/") else "",
        bool(external),
        target,
        (str(compiler.get("name", "")), str(compiler.get("version", ""))),
        require_type(node.get("parameters") or {}, dict, "'parameters'")
        | {"platform": arch.get("platform"), "os": arch.get("platform_os"), "target": target},
        tuple(runtime_hashes),
        tuple(dict.fromkeys(edge.hash for edge in parsed_edges if edge.hash not in runtime_hashes)),
        namespace=str(node.get("namespace", "")),
        virtuals=tuple([(name, edge.hash) for edge in parsed_edges for name in edge.virtuals]),
        link_dependencies=tuple([edge.hash for edge in parsed_edges if edge.is_linked]),
    )


class _Edge(NamedTuple):
    hash: str
    is_needed_at_run_time: bool
    is_linked: bool
    virtuals: list[str]


def _read_edge(edge: Mapping[str, Any]) -> _Edge:
    parameters = require_type(edge.get("parameters") or {}, dict, "'parameters'")
    kinds = require_type(parameters.get("deptypes", edge.get("type", ["link"])), list, "'deptypes'")
    virtuals = [*map(str, require_type(parameters.get("virtuals") or [], list, "'virtuals'"))]
    return _Edge(
        _read_hash(edge),
        any(kind in _RUNTIME_DEPTYPES for kind in kinds),
        "link" in kinds,
        virtuals,
    )


def _read_hash(node: Mapping[str, Any]) -> str:
    return require_type(
        node.get("hash") or node.get("build_hash") or node.get("full_hash"), str, "'hash'"
    )


def require_type[T](value: Any, expected_type: type[T], description: str) -> T:
    if not isinstance(value, expected_type):
        raise ValueError(f"{description} is missing or of the wrong type")
    return value
