"""The Python API for module trees and Spack stores.

Their readers are imported on use, since a plain audit must start quickly.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from linkaudit.engine.run import Audit, Progress
from linkaudit.errors import UsageError
from linkaudit.inventory.paths import resolve_target_paths
from linkaudit.inventory.targets import Unit
from linkaudit.results.finding import Failure
from linkaudit.results.report import Report
from linkaudit.settings import Settings

if TYPE_CHECKING:
    from linkaudit.inventory.modules.start import ModuleLoader

StrPath = str | os.PathLike[str]


def check_modules(
    names: str | Iterable[str] = (),
    *,
    paths: StrPath | Iterable[StrPath] = (),
    modulepath: StrPath | Iterable[StrPath] = (),
    command: StrPath = "",
    base: str | Iterable[str] = (),
    timeout: float | None = None,
    variables: Mapping[str, str] | None = None,
    conflicts: bool = False,
    loading: Progress | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Audit each named module, or every module, in the environment that loading it gives.

    With `paths`, load all the names together and audit those paths instead. This runs modulefiles.
    With `conflicts`, also report the pairs of modules that break each other.
    `variables` are set before each load, and `options` are the fields of `Settings`.
    """
    from linkaudit.inventory.modules.shell import treat_termination_as_interrupt
    from linkaudit.inventory.modules.start import DEFAULT_TIMEOUT, LoadOptions, ModuleLoader

    settings, names = Settings.parse_options(options), _to_string_list(names)
    if conflicts:
        if paths or settings.has_removal or settings.shard != (1, 1):
            raise UsageError("--conflicts cannot be combined with --load, --shard or --without")
        settings = settings._replace(record_graph=True)
    audit = Audit(settings, resolve_target_paths(settings, [])[0])
    load_timeout = DEFAULT_TIMEOUT if timeout is None else timeout
    load_options = LoadOptions(
        _to_string_list(modulepath),
        os.fspath(command),
        _to_string_list(base),
        load_timeout,
        variables,
    )
    with treat_termination_as_interrupt():
        start = ModuleLoader(load_options, settings, audit.rulebook.get_table("modules"))
        if programs := _to_string_list(paths):
            audit, units, failures = _load_module_combination(audit, start, names, programs)
        else:
            audit, units, failures = _load_module_tree(audit, start, names, loading, conflicts)

    def load_modules(module_names: Sequence[str]) -> Mapping[str, str] | None:
        with treat_termination_as_interrupt():
            load = start.load(module_names)
        return None if load.error else load.variables

    audit.load_modules = load_modules
    request = names, programs, load_options.modulepath, load_options.base
    return _run_audit(audit, units, failures, progress, "module", request)


def _load_module_tree(
    audit: Audit,
    start: ModuleLoader,
    names: Sequence[str],
    loading: Progress | None,
    conflicts: bool,
) -> tuple[Audit, list[Unit], list[Failure]]:
    from linkaudit.inventory.modules.pairs import ModulePairs
    from linkaudit.inventory.modules.removal import ModuleRemoval
    from linkaudit.inventory.modules.tree import Module, Tree
    from linkaudit.inventory.modules.units import UnitFactory, remove_missing_directories
    from linkaudit.inventory.removal import list_module_patterns

    settings, tree = audit.settings, Tree(start, loading)
    factory = UnitFactory(start, audit.rulebook.get_table("modules"), audit.environment.cwd)
    patterns = list_module_patterns(settings)
    removed_modules = tree.discover_modules(patterns, (1, 1)) if patterns else []
    modules = tree.discover_modules(names, settings.shard)
    is_partial_plan = names and (settings.assume or settings.sysroot or settings.has_removal)
    if is_partial_plan:
        tree.load_dependencies(modules)  # first, so that `create_units` reuses these loads
    audit, _ = _add_bind_mounts(
        audit, (d for m in modules for d in factory.list_directories(tree.get_load(m)))
    )
    module_removal = None
    if audit.removal:
        module_removal = ModuleRemoval(tree, factory, audit.removal, removed_modules)
        audit.removal = module_removal.removal

    def create_units(selected_modules: Sequence[Module]) -> list[Unit]:
        units = factory.create_units(tree, selected_modules)
        units = [remove_missing_directories(unit, audit.root) for unit in units]
        return module_removal.apply_to_units(units, audit.root) if module_removal else units

    units = create_units(modules)
    if is_partial_plan:
        labels = {label for unit in units for label in (unit.facts or {})["requires"]}
        plan_facts = {"dependency_units": create_units(tree.load_dependencies(modules, labels))}
        units = [unit._replace(facts={**(unit.facts or {}), **plan_facts}) for unit in units]
    if conflicts:
        if len(units) < 2:
            raise UsageError("--conflicts needs at least two modules")
        audit.module_pairs = ModulePairs(tree, units)
    return audit, units, tree.failures


def _load_module_combination(
    audit: Audit, start: ModuleLoader, names: Sequence[str], paths: Sequence[str]
) -> tuple[Audit, list[Unit], list[Failure]]:
    from linkaudit.inventory.modules.units import UnitFactory

    load = start.load(names)
    factory = UnitFactory(start, audit.rulebook.get_table("modules"), audit.environment.cwd)
    root = _add_bind_mounts(audit, factory.list_directories(load))[0].root
    search_path = load.variables.get("PATH", "")
    programs = [
        path
        if "/" in path or os.path.exists(path)
        else root.find_command(path, search_path) or path
        for path in paths
    ]
    audit, target_paths = _add_bind_mounts(audit, factory.list_directories(load), programs)
    source = load.module_keys[-1].file if load.module_keys else target_paths[0]
    unit = factory.create_unit(" ".join(names), source, load, () if load.error else target_paths)
    # The combination is one module, so one shard takes it.
    return audit, [unit] if audit.settings.shard[0] == 1 else [], []


def check_spack(
    specs: str | Iterable[str] = (),
    *,
    stores: StrPath | Iterable[StrPath] = (),
    upstreams: StrPath | Iterable[StrPath] = (),
    dependencies: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Audit the installed packages that match the specs, or all. Spack itself is not run."""
    from linkaudit.inventory.spack.locate import locate_install_trees
    from linkaudit.inventory.spack.store import Store
    from linkaudit.inventory.spack.units import create_units

    settings = Settings.parse_options(options)
    audit = Audit(settings, resolve_target_paths(settings, [])[0])
    install_trees, upstream_trees = locate_install_trees(
        _to_string_list(stores), _to_string_list(upstreams), os.environ
    )
    audit, target_paths = _add_bind_mounts(
        audit, [*install_trees, *upstream_trees], [*install_trees, *upstream_trees]
    )
    store = Store(
        audit.root, target_paths[: len(install_trees)], target_paths[len(install_trees) :]
    )
    specs = _to_string_list(specs)
    units = create_units(store, specs, dependencies, settings.shard, audit.environment)
    return _run_audit(
        audit, units, store.failures, progress, "package", (specs, target_paths, dependencies)
    )


def _to_string_list(items: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(i) for i in ([items] if isinstance(items, str | os.PathLike) else items)]


def _add_bind_mounts(
    audit: Audit, directories: Iterable[str], paths: Sequence[str] = ()
) -> tuple[Audit, list[str]]:
    """The audit with `directories` bound into any sysroot, and `paths` resolved in it."""
    from linkaudit.inventory.mounts import add_bind_mounts

    system_directories = audit.rulebook.get_table("modules")["system_directories"]
    root, target_paths = resolve_target_paths(
        add_bind_mounts(audit.settings, directories, system_directories), paths
    )
    is_same = not root.sysroot and root.deleted_paths == audit.root.deleted_paths
    return audit if is_same else Audit(audit.settings, root), target_paths


def _run_audit(
    audit: Audit,
    units: list[Unit],
    failures: list[Failure],
    progress: Progress | None,
    kind: str,
    request: object,
) -> Report:
    """`request` holds the arguments that are not in the settings. It is equal for all shards."""
    if failures and not units and audit.settings.shard == (1, 1):
        return Report([], [], sorted(failures), {}, kind)
    report = audit.run(units, progress)
    if report.audit_id:
        from zlib import crc32

        report = report._replace(audit_id=f"{report.audit_id}{crc32(ascii(request).encode()):08x}")
    return report._replace(failures=sorted({*report.failures, *failures}), unit_kind=kind)
