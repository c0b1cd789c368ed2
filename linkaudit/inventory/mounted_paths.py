"""The root for `--container`, `--destdir` and `--bind SRC:DST`, and the targets' paths in it."""

import os
from collections.abc import Sequence

from linkaudit.containers.options import Bind, parse_bind
from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import is_within
from linkaudit.loader.staged_root import StagedRoot
from linkaudit.settings import Settings


def create_mounted_root(
    settings: Settings, caller: Environment, deleted_paths: Sequence[str]
) -> StagedRoot:
    if settings.container and settings.sysroot:
        raise UsageError("--container and --sysroot each name a root; give one of them")
    if settings.container_args and not settings.container:
        raise UsageError("--container-args needs --container")
    if settings.destdir:
        if not os.path.isdir(settings.destdir):
            raise UsageError(f"--destdir {settings.destdir}: not a directory")
        if (destdir := os.path.realpath(settings.destdir)) == "/":
            raise UsageError(f"--destdir {settings.destdir}: it is the root directory")
        deleted_paths = [*deleted_paths, destdir]
    binds = _parse_binds(settings)
    root: StagedRoot
    if settings.container:
        from linkaudit.containers.root import ContainerRoot

        arguments = settings.container_args
        root = ContainerRoot(settings.container, caller, arguments, binds, deleted_paths)
    else:
        root = StagedRoot(settings.sysroot, deleted_paths)
        for source, destination in binds:
            for path in [destination] if destination else _list_spellings(source):
                root.bind_path(source, path)
    if settings.destdir:
        root.merge_directory(settings.destdir)
    return root


def _parse_binds(settings: Settings) -> list[Bind]:
    """Like Apptainer's, a value may be a comma-separated list."""
    texts = [
        item
        for text in settings.binds
        for item in ([text] if os.path.exists(text) else text.split(","))
    ]
    binds = list(map(parse_bind, texts))
    for text, bind in zip(texts, binds, strict=True):
        if not os.path.exists(bind.source):
            raise UsageError(f"--bind {text}: no such file or directory")
    return [bind._replace(source=os.path.abspath(bind.source)) for bind in binds]


def _list_spellings(path: str) -> list[str]:
    return list(dict.fromkeys([os.path.abspath(path), os.path.realpath(path)]))


def convert_target_path(settings: Settings, root: StagedRoot, path: str) -> str:
    """The absolute `path` in `root`. It may be a host path in the image, destdir or a bind."""
    for top in filter(None, (settings.destdir, settings.container, settings.sysroot)):
        for base in _list_spellings(top):
            if is_within(path, base):
                return path.removeprefix(base.rstrip("/")) or "/"
    if root.get_real_path(path):
        return path
    return root.find_bind_destination(os.path.realpath(path)) or path
