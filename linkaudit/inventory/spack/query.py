"""The part of Spack's spec syntax that selects installed packages.

A query constrains a root package. `^` adds a constraint on any of its dependencies, and `%` one on
a direct dependency, such as the compiler, of the package named before it.
"""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.package import Package
from linkaudit.inventory.spack.store import Store
from linkaudit.inventory.spack.versions import is_in_version_range
from linkaudit.records import NamedTuple

_TOKEN = re.compile(
    r"""(?x)(?P<space>\s*)(?:
    (?P<sigil>\^|%%?)\s*(?:\[\s*virtuals=(?P<listed>[\w,-]+)\s*\]\s*|(?P<assigned>[\w,-]+)=)?
        (?P<dependency>[\w*?][\w*?.-]*|(?=/))
  | (?P<key>\w[\w-]*)(?P<equals>:?==?)(?P<value>"[^"]*"|'[^']*'|[^\s^%]+)
  | (?P<mark>/|\+\+?|~~?|--?|)(?P<word>[\w*?][\w*?.-]*)
  | @\s*(?P<versions>[\w.:,=-]+)
)"""
)
# The names of compilers before Spack 1.0, which it still accepts after `%`.
_COMPILER_PACKAGES = {
    "arm": "acfl",
    "clang": "llvm",
    "intel": "intel-oneapi-compilers-classic",
    "oneapi": "intel-oneapi-compilers",
    "rocmcc": "llvm-amdgpu",
}
_LANGUAGES = {"c", "cxx", "fortran"}

type _Predicate = Callable[[Package], bool]


class _Constraint(NamedTuple):
    name: str  # a glob, a package or a virtual; empty for any
    virtuals: set[str]  # what the package must provide to its dependent
    versions: list[str]  # each a comma-separated list of ranges
    predicates: list[_Predicate]
    direct_dependencies: list[_Constraint]


class Query(NamedTuple):
    tokens: list[str]  # as typed
    root: _Constraint
    dependencies: list[_Constraint]

    def matches(self, package: Package, store: Store) -> bool:
        is_provider = (self.root.name, package.hash) in store.providers
        virtuals = {self.root.name} if is_provider else set()
        return _satisfies_constraint(self.root, package, virtuals, store) and all(
            any(
                _satisfies_constraint(constraint, *edge, store)
                for edge in _list_transitive_dependencies(package, store)
            )
            for constraint in self.dependencies
        )


def parse_queries(text: str) -> list[Query]:
    """A name, or a /hash after a space, starts another spec."""
    queries: list[Query] = []
    offset, text = 0, text.strip()
    while offset < len(text):
        token = _TOKEN.match(text, offset)
        if not token:
            raise UsageError(
                f"spec '{text}': invalid syntax at '{text[offset:].strip()}';"
                " `spack linkaudit` accepts all of Spack's syntax"
            )
        prefix = token["mark"]
        if not queries or prefix == "" or (prefix == "/" and token["space"]):
            constraint = owner = _create_constraint(token["word"] if prefix == "" else "")
            queries.append(Query([], constraint, []))
        if token["sigil"]:
            virtuals = token["listed"] or token["assigned"] or ""
            constraint = _create_constraint(token["dependency"], virtuals)
            if token["sigil"] == "^":
                queries[-1].dependencies.append(owner := constraint)
            else:
                owner.direct_dependencies.append(constraint)
        elif token["versions"]:
            constraint.versions.append(token["versions"])
        elif prefix == "/":
            constraint.predicates.append(_create_hash_predicate(token["word"].lower()))
        elif prefix != "":
            constraint.predicates.append(_create_predicate(token))
        queries[-1].tokens.append(token[0])
        offset = token.end()
    return queries


def _create_constraint(name: str, virtuals: str = "") -> _Constraint:
    namespace, _, name = name.lower().rpartition(".")
    predicates: list[_Predicate] = [lambda package: package.namespace == namespace]
    virtual_names = set(filter(None, virtuals.split(",")))
    return _Constraint(name, virtual_names, [], predicates if namespace else [], [])


def _create_hash_predicate(prefix: str) -> _Predicate:
    return lambda package: package.hash.startswith(prefix)


def _create_predicate(token: re.Match[str]) -> _Predicate:
    if not (key := token["key"]):
        return lambda package: package.parameters.get(token["word"]) is ("+" in token["mark"])
    value = token["value"].strip("\"'")
    if key == "target":
        return lambda package: _is_in_target_range(package.target, value)
    if key in ("arch", "architecture"):
        return lambda package: _matches_architecture(package, value)
    if key == "namespace":
        return lambda package: package.namespace == value
    expected = set(value.lower().split() if key.endswith("flags") else value.lower().split(","))
    if token["equals"].startswith(":"):
        return lambda package: expected == _get_values(package, key)
    return lambda package: expected <= _get_values(package, key)


def _get_values(package: Package, key: str) -> set[str]:
    value = package.parameters.get("os" if key == "operating_system" else key, [])
    return {str(item).lower() for item in (value if isinstance(value, list) else [value])}


def _matches_architecture(package: Package, text: str) -> bool:
    platform, _, rest = text.partition("-")
    operating_system, _, target = rest.partition("-")
    return (
        platform in ("None", package.parameters["platform"])
        and operating_system in ("None", package.parameters["os"])
        and (target == "None" or _is_in_target_range(package.target, target))
    )


def _is_in_target_range(target: str, ranges: str) -> bool:
    """`low:` is every processor that can run code for `low`, in archspec's partial order."""
    for bounds in ranges.split(","):
        low, colon, high = bounds.partition(":")
        if not colon:
            if target == low:
                return True
        elif (not low or _can_run_target(target, low)) and (
            not high or _can_run_target(high, target)
        ):
            return True
    return False


def _can_run_target(processor: str, target: str) -> bool:
    from archspec.cpu import TARGETS

    ancestors = TARGETS[processor].ancestors if processor in TARGETS else ()
    return processor == target or any(ancestor.name == target for ancestor in ancestors)


def _satisfies_constraint(
    constraint: _Constraint, package: Package, virtuals: set[str], store: Store
) -> bool:
    """`virtuals` are those that `package` provides on the edge by which it was reached."""
    if constraint.name and not fnmatchcase(package.name.lower(), constraint.name):
        if constraint.name not in virtuals:
            return False
        if constraint.versions:
            raise UsageError(
                f"{constraint.name}@{constraint.versions[0]}: a store does not record the version"
                " of a virtual package; name its provider, or run `spack linkaudit`"
            )
    return (
        constraint.virtuals <= virtuals
        and all(
            any(is_in_version_range(package.version, bounds) for bounds in ranges.split(","))
            for ranges in constraint.versions
        )
        and all(predicate(package) for predicate in constraint.predicates)
        and all(
            _has_direct_dependency(package, direct, store)
            for direct in constraint.direct_dependencies
        )
    )


def _has_direct_dependency(package: Package, constraint: _Constraint, store: Store) -> bool:
    edges = [*_list_direct_dependencies(package, store)]
    if package.compiler[0]:  # before Spack 1.0, the compiler is an attribute and not a node
        name, version = package.compiler
        edges.append((package._replace(name=name, version=version, parameters={}), _LANGUAGES))
    names = {constraint.name, _COMPILER_PACKAGES.get(constraint.name, constraint.name)}
    for dependency, virtuals in edges:
        # Before 1.0, a variant after the compiler was the package's own, as in `hdf5%gcc+mpi`.
        parameters = {**package.parameters, **dependency.parameters}
        candidate = dependency._replace(parameters=parameters)
        if any(
            _satisfies_constraint(constraint._replace(name=n), candidate, virtuals, store)
            for n in names
        ):
            return True
    return False


def _list_direct_dependencies(package: Package, store: Store) -> Iterator[tuple[Package, set[str]]]:
    for digest in (*package.runtime_dependencies, *package.build_dependencies):
        if dependency := store.packages.get(digest):
            yield dependency, {name for name, provider in package.virtuals if provider == digest}


def _list_transitive_dependencies(
    package: Package, store: Store
) -> Iterator[tuple[Package, set[str]]]:
    """The direct dependencies of every type, and the link and run dependencies of those."""
    yield from _list_direct_dependencies(package, store)
    for dependent in store.closures[package.hash][1:]:
        for dependency, virtuals in _list_direct_dependencies(dependent, store):
            if dependency.hash in dependent.runtime_dependencies:
                yield dependency, virtuals
