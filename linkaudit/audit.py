"""The Python API."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from linkaudit.elf.errors import ElfError
from linkaudit.elf.identify import is_archive_error, is_script_error
from linkaudit.engine.run import Audit, Progress, disable_garbage_collection
from linkaudit.errors import LinkauditError, UsageError
from linkaudit.inventory.paths import get_caller_environment, resolve_target_paths
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import TARGET
from linkaudit.loader.start import InterpreterError, NotModelledError
from linkaudit.results import tree
from linkaudit.results.report import Report
from linkaudit.results.tree import Binding, Dependency
from linkaudit.scenarios.builder import build_explicit_processes
from linkaudit.settings import Settings

StrPath = str | os.PathLike[str]


def check(
    paths: StrPath | Iterable[StrPath] = (),
    *,
    pid: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Audit programs, libraries, scripts, archives and directories, or the process `pid`.

    `options` are fields of `Settings`.
    """
    settings = Settings.parse_options(options)
    if pid is not None:
        from linkaudit.engine.live_process import audit_process

        if paths:
            raise UsageError("--pid cannot be combined with a path")
        return audit_process(pid, settings)
    path_list = [paths] if isinstance(paths, str | os.PathLike) else paths
    root, target_paths = resolve_target_paths(settings, _find_commands(settings, path_list))
    audit = Audit(settings, root)
    report = audit.run([Unit(target_paths, audit.environment)], progress)
    # Selected from the failures, so that a named ELF file is not opened twice.
    if any(is_archive_error(cause) for _, cause in report.failures):
        from linkaudit.audit_archives import audit_named_archives

        report = audit_named_archives(audit, target_paths, report)
    if scripts := [path for path, cause in report.failures if is_script_error(path, cause)]:
        from linkaudit.audit_scripts import audit_named_scripts

        return audit_named_scripts(audit, scripts, report)
    return report


def _find_commands(settings: Settings, paths: Iterable[StrPath]) -> list[str]:
    """A name with no slash is a command on PATH, unless a file has that name."""
    names = [os.fspath(path) for path in paths]
    for index, name in enumerate(names):
        if name and "/" not in name and not (settings.container or os.path.lexists(name)):
            root = resolve_target_paths(settings, [])[0]
            environment = get_caller_environment(settings)
            names[index] = root.find_command(name, environment.get("PATH")) or name
    return names


def dependencies(path: StrPath, **options: Any) -> list[Dependency]:
    """Everything that a program or library loads, in load order, itself first."""
    with _load_target(path, options) as (target, processes):
        rows = [row for process in processes for row in tree.iter_dependencies(process)]
        return rows or [Dependency(target.path, target.path, TARGET, None)]


def bindings(path: StrPath, pattern: str = "*", **options: Any) -> list[Binding]:
    """Every symbol binding whose raw or demangled name matches a glob."""
    with disable_garbage_collection(), _load_target(path, options) as (_, processes):
        return [row for process in processes for row in tree.iter_bindings(process, pattern)]


@contextmanager
def _load_target(path: StrPath, options: dict[str, Any]) -> Iterator[tuple[Object, list[Process]]]:
    settings = Settings.parse_options(options)
    root, (target_path,) = resolve_target_paths(settings, _find_commands(settings, [path]))
    context = Audit(settings, root).create_context()
    try:
        target = context.files.open_object(target_path)
        target.file.verify_tables()
        is_static = target.file.is_program and not target.file.interpreter
        yield (
            target,
            [] if is_static else build_explicit_processes(context, target, context.environment),
        )
    except ElfError as error:
        raise LinkauditError(f"{error.path or target_path}: {error}") from None
    except (InterpreterError, NotModelledError) as error:
        raise LinkauditError(f"{target_path}: {error}") from None
