"""The install trees that `--store` or SPACK_ROOT names."""

import os
from collections.abc import Mapping, Sequence

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.configuration import Configuration

_CHECKOUT_MARKERS = ("bin/spack", "etc/spack", "opt/spack")


def locate_install_trees(
    stores: Sequence[str], upstreams: Sequence[str], variables: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """The install trees and their upstreams. A store is a tree, or a checkout that names one."""
    if not (stores or variables.get("SPACK_ROOT")):
        raise UsageError("no Spack store: set SPACK_ROOT, or give --store")
    trees, upstream_trees = [], list(upstreams)
    for store in stores or [variables["SPACK_ROOT"]]:
        if any(os.path.exists(os.path.join(store, marker)) for marker in _CHECKOUT_MARKERS):
            configuration = Configuration(os.path.abspath(store), variables)
            trees.append(configuration.get_install_tree())
            upstream_trees += configuration.get_upstream_trees()
        else:
            trees.append(store)
    return trees, upstream_trees
