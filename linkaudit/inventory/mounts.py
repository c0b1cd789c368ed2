"""Bind mounts that add a site's software to a node image, as the node's mounts will."""

import os
from collections.abc import Iterable
from itertools import accumulate

from linkaudit.globs import Globs
from linkaudit.inventory.paths import resolve_target_paths
from linkaudit.loader.root import Root, is_within
from linkaudit.settings import Settings


def add_bind_mounts(
    settings: Settings, directories: Iterable[str], system: Iterable[str]
) -> Settings:
    """Settings that also bind the trees that contain `directories`, if the image lacks them.

    A tree starts at the first directory that the image lacks or leaves empty. It is never one of
    the `system` directories, nor part of the distribution's /usr: those are what is upgraded.
    """
    if not settings.sysroot:
        return settings
    image, system_globs = resolve_target_paths(settings, [])[0], Globs(system)
    trees = set()
    for directory in set(directories):
        for path in {os.path.abspath(directory), os.path.realpath(directory)}:
            if not is_within(path, image.sysroot) and not _is_packaged(path):
                trees.add(_find_mount_point(path, image, system_globs))
    return settings._replace(binds=(*settings.binds, *sorted(filter(os.path.isdir, trees))))


def _is_packaged(path: str) -> bool:
    return is_within(path, "/usr") and not is_within(path, "/usr/local")


def _find_mount_point(path: str, image: Root, system: Globs) -> str:
    ancestors = accumulate(f"/{part}" for part in path.split("/")[1:])
    return next(
        (
            ancestor
            for ancestor in ancestors
            if ancestor not in system and not image.list_names(ancestor)
        ),
        "",
    )
