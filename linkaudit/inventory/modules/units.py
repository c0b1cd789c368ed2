"""Loaded modules as units.

The facts of such a unit:

    requires          the names of the units that are loaded with it
    dependency_units  for an upgrade plan, the units of the dependencies that are not named
    skipped           why it is not checked, if it has no directory to audit or lacks one
    is_bundle         it only loads other modules or extends MODULEPATH, so it has no files
    foreign           directories below its own that belong to its dependencies
    error, timed_out  why it failed to load, if it did
    statement         the line and command that failed, if `error` lacks them
    before            the variables with no module loaded
    interpreter       the program that the `module` command runs
    extension         a library that `interpreter` opens with dlopen
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from linkaudit.inventory.file_roles import may_exist
from linkaudit.inventory.modules.prefixes import Additions, PrefixFinder, find_foreign_directories
from linkaudit.inventory.modules.start import ModuleLoader
from linkaudit.inventory.modules.tool import LoadResult
from linkaudit.inventory.modules.tree import Module, Tree
from linkaudit.inventory.targets import Unit
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, is_within
from linkaudit.memo import Memo
from linkaudit.results.sections import (
    DIRECTORIES_EMPTY,
    DIRECTORIES_MISSING,
    SOME_DIRECTORIES_MISSING,
)

KIND = "module"
_NO_DIRECTORY = "the module adds no directory of its own"
_EXCLUDED = "the module is named, but it matches an exclude pattern"
_SHADOWED = "another modulefile of the same name is loaded instead"


class UnitFactory:
    def __init__(self, start: ModuleLoader, table: Mapping[str, Any], cwd: str) -> None:
        self._start, self._cwd = start, cwd
        self._prefixes = PrefixFinder(table, start.base_state)
        self._facts = {
            "before": start.empty_state.variables,
            "interpreter": start.tool.get_interpreter(),
            "extension": start.tool.get_extension_path(),
        }

    def create_unit(
        self, name: str, source: str, load: LoadResult, paths: Sequence[str], **extra_facts: object
    ) -> Unit:
        failure = {"error": load.error, "timed_out": load.timed_out, "statement": load.statement}
        facts = {**self._facts, **extra_facts, **failure}
        return Unit(paths, Environment(load.variables, self._cwd), name, KIND, source, facts)

    def list_directories(self, load: LoadResult) -> list[str]:
        """The prefixes of everything that is loaded."""
        added = self._prefixes.find_additions(self._start.empty_state, load)
        return self._prefixes.select_own_directories(added, {}, is_gateway=False)

    def create_units(self, tree: Tree, modules: Sequence[Module]) -> list[Unit]:
        added: Memo[Module, Additions] = Memo(
            lambda module: self._prefixes.find_additions(
                tree.get_initial_state(module), tree.loads[module]
            )
        )
        loadable = [m for m in modules if not (m.skip_reason or tree.is_excluded(m))]
        dependency_additions = self._find_dependency_additions(tree, loadable, added)
        units = []
        for module in modules:
            load, paths = tree.get_load(module), []
            keys = load.module_keys
            facts: dict[str, object] = {"skipped": ""}
            if module not in dependency_additions:
                load, facts["skipped"] = LoadResult({}), module.skip_reason or _EXCLUDED
            elif load.is_refusal:
                load, facts["skipped"] = LoadResult({}), load.error
            elif _is_loaded(module, load):
                is_gateway = bool(tree.list_added_modulepaths(module))
                paths = self._prefixes.select_own_directories(
                    added[module], dependency_additions[module], is_gateway=is_gateway
                )
                facts["foreign"] = find_foreign_directories(paths, dependency_additions[module])
                if not paths:
                    loads_others = len(keys) > len(tree.get_initial_state(module).module_keys) + 1
                    adds_nothing = added[module].keys() <= dependency_additions[module].keys()
                    facts["is_bundle"] = adds_nothing and (is_gateway or loads_others)
                    facts["skipped"] = _NO_DIRECTORY
            elif any(key.name == module.name for key in keys):
                facts["skipped"] = _SHADOWED
            elif not load.error:
                load = LoadResult({}, f"{module.name} is not in LOADEDMODULES after `module load`")
            facts["requires"] = [
                tree.modules[key].label if key in tree.modules else key.name
                for key in keys
                if key != module.key
            ]
            units.append(self.create_unit(module.label, module.file, load, paths, **facts))
        return units

    def _find_dependency_additions(
        self, tree: Tree, modules: Sequence[Module], added: Mapping[Module, Additions]
    ) -> dict[Module, Additions]:
        """What each module's dependencies add: known from their own loads, or from one more."""
        loaded = {m.key: m for m, load in tree.loads.items() if _is_loaded(m, load)}
        additions: dict[Module, Additions] = {}
        pending: dict[tuple[tuple[str, ...], str], list[Module]] = {}
        for module in modules:
            earlier_keys = {module.key, *tree.get_initial_state(module).module_keys}
            keys = [key for key in tree.loads[module].module_keys if key not in earlier_keys]
            # A dependency that loads this module in turn also has this module's additions.
            loaded_dependencies = [
                loaded[key]
                for key in keys
                if key in loaded and module.key not in tree.loads[loaded[key]].module_keys
            ]
            additions[module] = {
                d: p for other in loaded_dependencies for d, p in added[other].items()
            }
            if len(loaded_dependencies) < len(keys):
                chain = (*module.chain[:-1], *(key.name for key in keys))
                pending.setdefault((chain, module.first_directory), []).append(module)
        for dependents, load in zip(pending.values(), tree.load_all(list(pending)), strict=True):
            for module in dependents:
                if not load.error and module.key not in load.module_keys:
                    additions[module] = self._prefixes.find_additions(
                        tree.get_initial_state(module), load
                    )
        return additions


def remove_missing_directories(unit: Unit, root: Root) -> Unit:
    """The unit without the directories that the audited file system lacks."""
    paths = [path for path in unit.paths if may_exist(root, path)]
    absent_paths = [path for path in unit.paths if path not in paths]
    if absent_paths and not paths:
        reason = DIRECTORIES_MISSING
    elif any(_is_required(path, unit.environment) for path in absent_paths):
        reason = SOME_DIRECTORIES_MISSING
    elif _are_empty(paths, root) and any(_is_on_path(path, unit.environment) for path in paths):
        reason = DIRECTORIES_EMPTY
    else:
        return unit._replace(paths=paths)
    return unit._replace(paths=paths, facts={**(unit.facts or {}), "skipped": reason})


def _is_required(absent_path: str, environment: Environment) -> bool:
    """Whether the directory should supply commands, or only the sysroot lacks it."""
    if is_within(absent_path, os.path.realpath(environment.get("HOME") or "/nonexistent")):
        return False  # each user creates it on demand
    return os.path.exists(absent_path) or _is_on_path(absent_path, environment)


def _is_on_path(directory: str, environment: Environment) -> bool:
    """Whether PATH has an entry in or below `directory`."""
    entries = (os.path.realpath(e) for e in environment.get("PATH").split(":") if e.startswith("/"))
    return any(is_within(entry, directory) for entry in entries)


def _are_empty(directories: Sequence[str], root: Root) -> bool:
    """Whether `directories` hold only directories, as a mount point without its mount does."""
    pending = list(directories)
    while pending:
        directory = pending.pop()
        try:
            with root.scan_directory(directory) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        return False
                    pending.append(f"{directory}/{entry.name}")
        except OSError:
            return False  # the walk reports it
    return True


def _is_loaded(module: Module, load: LoadResult) -> bool:
    keys = load.module_keys
    return module.key in keys or os.path.realpath(module.file) in (
        os.path.realpath(key.file) for key in keys
    )
