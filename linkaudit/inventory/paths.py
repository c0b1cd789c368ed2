"""Resolution of command-line paths in the audited file system."""

import os
from collections.abc import Iterable

from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, is_within
from linkaudit.settings import Settings


def get_caller_environment(settings: Settings) -> Environment:
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = "/"
    return Environment(os.environ if settings.env is None else settings.env, cwd)


def resolve_target_paths(settings: Settings, paths: Iterable[str]) -> tuple[Root, list[str]]:
    """The file system to audit in, and each path as an absolute path inside it.

    Under a sysroot a path is, in this order: a host path inside the sysroot or a bound directory;
    a path in the image; or a host file, whose directory is then bound.
    """
    if settings.sysroot and not os.path.isdir(settings.sysroot):
        advice = "; name an image file with --container" if os.path.isfile(settings.sysroot) else ""
        raise UsageError(f"--sysroot {settings.sysroot}: not a directory{advice}")
    if (
        settings.container
        or settings.container_args
        or settings.destdir
        or not all(map(os.path.isdir, settings.binds))
    ):
        return _resolve_mounted_paths(settings, list(paths))
    target_paths, binds = [_make_absolute(path) for path in paths], list(settings.binds)
    image = Root(settings.sysroot, binds)
    for index, path in enumerate(target_paths if image.sysroot else ()):
        base = next(
            (t for t in (image.sysroot, os.path.abspath(settings.sysroot)) if is_within(path, t)),
            None,
        )
        if base:
            target_paths[index] = path.removeprefix(base) or "/"
        else:
            binds += _list_implicit_binds(image, path)
    return Root(
        settings.sysroot, binds, _list_build_directories(settings, target_paths)
    ), target_paths


def _list_implicit_binds(image: Root, path: str) -> list[str]:
    if image.get_real_path(path) or not os.path.exists(path):
        return []
    spellings = [path, os.path.realpath(path)]
    return spellings if os.path.isdir(path) else list(map(os.path.dirname, spellings))


def _list_build_directories(settings: Settings, target_paths: list[str]) -> list[str]:
    """A post-build step still sees the build directory; the installed program will not."""
    build_directories = [os.path.realpath(directory) for directory in settings.build_dirs]
    real_paths = [os.path.realpath(path) for path in target_paths] if build_directories else []
    return [
        base for base in build_directories if not any(is_within(path, base) for path in real_paths)
    ]


def _resolve_mounted_paths(settings: Settings, paths: list[str]) -> tuple[Root, list[str]]:
    from linkaudit.inventory.mounted_paths import convert_target_path, create_mounted_root

    caller = get_caller_environment(settings)
    absolute_paths = [_make_absolute(path) for path in paths]
    # The staging directory is often inside the build directory.
    destdir = settings.destdir and os.path.realpath(settings.destdir)
    deleted_paths = _list_build_directories(
        settings,
        [p for p in absolute_paths if not (destdir and is_within(os.path.realpath(p), destdir))],
    )
    root = create_mounted_root(settings, caller, deleted_paths)
    target_paths = [convert_target_path(settings, root, path) for path in absolute_paths]
    for index, name in enumerate(paths if settings.container else ()):
        if "/" not in name and not root.get_real_path(target_paths[index]):
            search_path = root.get_program_environment(caller).get("PATH")
            target_paths[index] = root.find_command(name, search_path) or target_paths[index]
    if settings.sysroot:
        binds = [bind for path in target_paths for bind in _list_implicit_binds(root, path)]
        settings = settings._replace(binds=(*binds, *settings.binds))
        root = create_mounted_root(settings, caller, deleted_paths) if binds else root
    return root, target_paths


def _make_absolute(path: str) -> str:
    """`abspath`, except that `link/..` keeps its meaning."""
    if not path:  # an unset shell variable, most likely
        raise UsageError("a path is empty")
    if ".." in path.split("/"):
        head, name = os.path.split(path)
        return (
            os.path.realpath(path)
            if name in ("", "..")
            else os.path.join(os.path.realpath(head), name)
        )
    return "/" + os.path.abspath(path).lstrip("/")
