"""A module tree as it will be after some modulefiles are removed.

Each module that loads a removed one is loaded again with those hidden, because a dependency that
names no version falls back on another. Lmod and Environment Modules 4.5 still load a hidden module
that is named in full. That load would fail, unless the statement is a `try-load`.

The facts that this adds to a unit:

    current_environment  its environment before the removal
    removal_error        why it will fail to load
    is_uncertain         its environment after the removal is not known
"""

import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from linkaudit.errors import UsageError
from linkaudit.inventory.modules.tool import LoadResult, ModuleKey
from linkaudit.inventory.modules.tree import MAX_MODULEFILE_BYTES, Module, Tree
from linkaudit.inventory.modules.units import UnitFactory
from linkaudit.inventory.removal import MODULE_PREFIX, Removal
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root

_OPTIONAL_LOAD = r"try[-_](load|add)|--optional|(load|prereq|depends[-_]on)[-_]any|is[-_]?[aA]vail"
_COMMENT = r"\s*(#|--|module-whatis|whatis|conflict)"


class ModuleRemoval:
    def __init__(
        self, tree: Tree, factory: UnitFactory, removal: Removal, named_modules: Sequence[Module]
    ) -> None:
        """`named_modules` are those that `removal.modules` match."""
        self._tree, self._named_modules = tree, named_modules
        units = factory.create_units(tree, self._named_modules)
        for module, unit in zip(self._named_modules, units, strict=True):
            load = tree.get_load(module)
            if module.skip_reason or load.error or module not in tree.loads:
                reason = module.skip_reason or load.error or "it matches an exclude pattern"
                raise UsageError(
                    f"--without {MODULE_PREFIX}{unit.name}: its directories are not known "
                    f"({reason}); name its prefix instead"
                )
        directories = frozenset(path for unit in units for path in unit.paths)
        self.removal = removal._replace(modules=(), module_directories=directories)

    def apply_to_units(self, units: Sequence[Unit], root: Root) -> list[Unit]:
        """`units` without the removed modules, each in its environment after the removal."""
        tree, is_removed_path = self._tree, self.removal.create_root(root).is_removed
        named_keys = {(m.name, os.path.realpath(m.file)) for m in self._named_modules}
        # Environment Modules loads a `default` symlink under that name. It will dangle.
        named_keys |= {(f"{os.path.dirname(name)}/default", file) for name, file in named_keys}
        all_keys = {*tree.modules, *(k for load in tree.loads.values() for k in load.module_keys)}
        removed_keys = {
            key
            for key in all_keys
            if (key.name, os.path.realpath(key.file)) in named_keys or is_removed_path(key.file)
        }
        modules = {module.label: module for module in tree.modules.values()}
        units = [unit for unit in units if modules[unit.name].key not in removed_keys]
        dependents = [
            module
            for module in (modules[unit.name] for unit in units)
            if not removed_keys.isdisjoint(tree.get_load(module).module_keys)
        ]
        loads = dict(zip(dependents, self._load_without(dependents, removed_keys), strict=True))
        return [
            self._update_unit(unit, module, loads[module], removed_keys)
            if (module := modules[unit.name]) in loads
            else unit
            for unit in units
        ]

    def _load_without(self, modules: Sequence[Module], keys: set[ModuleKey]) -> list[LoadResult]:
        if not modules:
            return []
        start = self._tree.start
        with tempfile.TemporaryDirectory() as directory:
            variables = start.variables | start.tool.hide_modules(keys, directory, start.variables)
            return start.tool.shell.map_parallel(
                lambda module: self._load_with_fallbacks(module, keys, variables), modules
            )

    def _load_with_fallbacks(
        self, module: Module, removed_keys: set[ModuleKey], variables: dict[str, str]
    ) -> LoadResult:
        """`variables` hide `removed_keys`, which the tool may still load as marked defaults."""
        start = self._tree.start
        load = start.load(module.chain, module.first_directory, variables)
        if any(key in removed_keys and key.name not in module.chain for key in load.module_keys):
            with tempfile.TemporaryDirectory() as directory:
                if overrides := start.tool.mark_fallback_defaults(
                    removed_keys, load.modulepath, variables, directory
                ):
                    return start.load(module.chain, module.first_directory, variables | overrides)
        return load

    def _update_unit(
        self, unit: Unit, module: Module, load: LoadResult, removed_keys: set[ModuleKey]
    ) -> Unit:
        facts = {**(unit.facts or {}), "current_environment": unit.environment}
        loaded_keys = (self._tree.get_load(module) if load.error else load).module_keys
        files = [key.file for key in loaded_keys if key not in removed_keys]
        needed_keys = [key for key in loaded_keys if key in removed_keys]
        required_names = [
            key.name
            for key in needed_keys
            if load.error or key.name in module.chain or not _is_loaded_optionally(key.name, files)
        ]
        if load.timed_out:
            return unit._replace(facts=facts | {"is_uncertain": True})
        if required_names:
            error = f"it needs the removed module {', '.join(required_names)}"
            return unit._replace(facts=facts | {"error": error, "removal_error": error})
        # Without an optional module, its own dependencies or an alternative would differ too.
        facts["is_uncertain"] = bool(needed_keys) and len(files) > len(module.chain)
        facts["requires"] = [
            self._tree.modules[key].label if key in self._tree.modules else key.name
            for key in loaded_keys
            if key != module.key and key not in removed_keys
        ]
        return unit._replace(
            environment=Environment(load.variables, unit.environment.cwd), facts=facts
        )


def _is_loaded_optionally(name: str, modulefiles: Sequence[str]) -> bool:
    """Whether every statement that names the module tolerates its absence."""
    name_pattern = rf"(?<![\w/.-]){re.escape(name.rpartition('/')[0] or name)}(?![\w.-])"
    lines = []
    for path in modulefiles:
        with suppress(OSError), open(path, "rb") as file:
            lines += os.fsdecode(file.read(MAX_MODULEFILE_BYTES)).splitlines()
    statements = [
        line for line in lines if re.search(name_pattern, line) and not re.match(_COMMENT, line)
    ]
    has_guard = any(re.search(r"is[-_]?[aA]vail", line) for line in statements)
    return has_guard or bool(statements and all(re.search(_OPTIONAL_LOAD, s) for s in statements))
