"""Adapting the units of an audit to a removal."""

from collections.abc import Sequence

from linkaudit.errors import UsageError
from linkaudit.inventory.removal import MODULE_PREFIX, Removal
from linkaudit.inventory.targets import Unit
from linkaudit.inventory.walk import Walker
from linkaudit.loader.files import Files
from linkaudit.loader.reduced_root import ReducedRoot
from linkaudit.loader.root import Root, is_within
from linkaudit.results.collector import Collector
from linkaudit.scenarios.context import Context


def apply_removal(
    context: Context, removal: Removal, units: Sequence[Unit]
) -> tuple[ReducedRoot, list[Unit]]:
    """The root after `removal`, and the units that remain, without their removed paths.

    A unit gains the fact `lost_paths`: those that it loses although the user did not remove them.
    """
    if removal.modules:
        raise UsageError(
            f"--without {MODULE_PREFIX}{removal.modules[0]}: this needs `linkaudit modules`, "
            "without --load; here, name the module's prefix"
        )
    root = removal.create_root(context.root)
    named_root = removal._replace(module_directories=frozenset()).create_root(context.root)
    emptied_names = _find_emptied_units(context, named_root, [u for u in units if u.kind])
    remaining_units = []
    for unit in units:
        removed_paths = list(filter(root.is_removed, unit.paths))
        lost_paths = [
            path
            for path in removed_paths
            if root.read_link(path) or (unit.kind and not named_root.is_removed(path))
        ]
        paths = [path for path in unit.paths if path not in removed_paths]
        is_deleted = removed_paths and not (paths or lost_paths)
        if not (unit.kind and (is_deleted or unit.name in emptied_names)):
            facts = {**(unit.facts or {}), "lost_paths": lost_paths}
            remaining_units.append(unit._replace(paths=paths, facts=facts))
    return root, remaining_units


def _find_emptied_units(context: Context, root: ReducedRoot, units: Sequence[Unit]) -> set[str]:
    """The units whose own ELF files are all removed, as by `--without 'PREFIX/*'`."""
    files, names = Files(context.root), set()
    walker = Walker(context.root, context.settings, context.rulebook, Collector())
    for unit, targets in zip(units, walker.list_targets(units), strict=True):
        paths = [target.path for target in targets]
        removed_paths = set(filter(root.is_removed, paths))
        # A view's symlinks lead to files that are not its own.
        if not (removed_paths and all(_is_own(root.base, unit, p) for p in removed_paths)):
            continue
        if len(removed_paths) == len(paths) or (
            any(map(files.read_architecture, removed_paths))
            and not any(files.read_architecture(p) for p in paths if p not in removed_paths)
        ):
            names.add(unit.name)
    return names


def _is_own(root: Root, unit: Unit, path: str) -> bool:
    return any(is_within(path, root.get_real_path(top) or top) for top in unit.paths)
