"""Installed packages as units.

The facts of such a unit:

package           its `Package`
    store             the `Store`
    target            the processor that it was built for
    requires          the names of the units that it needs at run time
    dependency_units  for an upgrade plan, the units of the dependencies that are not audited
"""

from collections.abc import Sequence

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.inventory.shards import is_in_shard
from linkaudit.inventory.spack.package import Package
from linkaudit.inventory.spack.query import Query, parse_queries
from linkaudit.inventory.spack.store import SPEC, Store
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import join_path
from linkaudit.text import format_truncated_list


def create_units(
    store: Store,
    specs: Sequence[str],
    dependencies: bool,
    shard: tuple[int, int],
    environment: Environment,
) -> list[Unit]:
    installed = [p for p in store.packages.values() if p.is_installed and not p.is_external]
    if queries := parse_queries(" ".join(specs)):
        selected = [
            package for query in queries for package in _find_matches(query, installed, store)
        ]
    else:
        selected = [package for package in installed if not package.is_upstream]
    hashes = {store.complete_package(package).hash for package in selected}
    if dependencies:
        dependency_hashes = {
            other.hash for digest in hashes for other in store.closures[digest]
        } - hashes
        hashes.update(
            store.complete_package(p).hash for p in installed if p.hash in dependency_hashes
        )
    packages = [store.packages[digest] for digest in hashes if is_in_shard(digest, shard)]
    packages.sort(key=lambda package: package.label)
    unselected_hashes = {other.hash for p in packages for other in store.closures[p.hash]} - hashes
    dependency_units = [
        _create_unit(p, store, environment, ()) for p in installed if p.hash in unselected_hashes
    ]
    return [_create_unit(package, store, environment, dependency_units) for package in packages]


def _find_matches(query: Query, installed: Sequence[Package], store: Store) -> list[Package]:
    if matches := [package for package in installed if query.matches(package, store)]:
        return matches
    text, first_token = "".join(query.tokens).strip(), query.tokens[0].strip()
    if any(p.is_external and query.matches(p, store) for p in store.packages.values()):
        raise UsageError(f"{text} is an external; name its files to `linkaudit check`")
    if labels := sorted(p.label for p in installed if p.name == first_token):
        raise UsageError(
            f"no installed package matches {text}; installed: {format_truncated_list(labels)}"
        )
    if first_token[0].isalnum() and first_token == text.partition("@")[0]:
        raise UsageError(
            format_unknown_name("package", first_token, {package.name for package in installed})
        )
    raise UsageError(f"no installed package matches {text}")


def _create_unit(
    package: Package, store: Store, environment: Environment, dependency_units: Sequence[Unit]
) -> Unit:
    facts = {
        "package": package,
        "store": store,
        "target": package.target,
        "requires": [other.label for other in store.closures[package.hash][1:]],
        "dependency_units": dependency_units,
    }
    source = join_path(package.prefix, SPEC)
    return Unit([package.prefix], environment, package.label, "package", source, facts)
