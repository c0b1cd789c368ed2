"""Loading two modules together, and predicting when the module tool will not."""

import re
from collections.abc import Iterator, Sequence

from linkaudit.inventory.modules.shell import treat_termination_as_interrupt
from linkaudit.inventory.modules.tool import Lmod, LoadResult
from linkaudit.inventory.modules.tree import Module, Tree, contains_pattern
from linkaudit.inventory.targets import Unit
from linkaudit.records import NamedTuple

# These statements leave no trace in an environment that had no search path.
_REPLACES_PATH = rb"\b(setenv|pushenv|unsetenv|remove[-_]path)\W+LD_LIBRARY_PATH"
_CONFLICT_VARIABLES = ("__MODULES_LMCONFLICT", "MODULES_LMCONFLICT")  # versions 5 and 4


class LoadedModule(NamedTuple):
    """One module, with everything that loading it alone gives."""

    label: str
    chain: tuple[str, ...]
    library_path: list[str]
    preloads: list[str]
    names: frozenset[str]  # of all the loaded modules
    slots: dict[str, str]  # Lmod's short names and families, each with the module that fills it
    conflicts: frozenset[str]  # the names that Environment Modules then refuses
    replaces_path: bool


class ModulePairs:
    def __init__(self, tree: Tree, units: Sequence[Unit]) -> None:
        self._start = tree.start
        self._modules = {module.label: module for module in tree.modules.values()}
        self.loaded_modules = {
            unit.name: self._describe_module(module, load)
            for unit in units
            if (load := tree.get_load(module := self._modules[unit.name])).module_keys
            and not (module.skip_reason or (unit.facts or {})["error"])
        }

    def _describe_module(self, module: Module, load: LoadResult) -> LoadedModule:
        names = [key.name for key in load.module_keys]
        records = (record for name in _CONFLICT_VARIABLES for record in load.get_entries(name))
        return LoadedModule(
            module.label,
            module.chain,
            load.get_entries("LD_LIBRARY_PATH"),
            load.variables.get("LD_PRELOAD", "").replace(":", " ").split(),
            frozenset(names),
            dict(_list_slots(names, load)) if isinstance(self._start.tool, Lmod) else {},
            frozenset(name for record in records for name in record.split("&")[1:]),
            contains_pattern(module.file, _REPLACES_PATH),
        )

    def load_pairs(self, orders: Sequence[tuple[str, str]]) -> list[LoadResult]:
        """Load each two labels in order. The result has an error unless both stay loaded."""
        with treat_termination_as_interrupt():
            return self._start.tool.shell.map_parallel(self._load_pair, orders)

    def _load_pair(self, order: tuple[str, str]) -> LoadResult:
        first, second = (self._modules[label] for label in order)
        load = self._start.load(
            list(dict.fromkeys(first.chain + second.chain)),
            first.first_directory or second.first_directory,
        )
        if load.error or {first.key, second.key} <= set(load.module_keys):
            return load
        return LoadResult({}, "the module tool unloads one of them")


def is_displaced(module: LoadedModule, other: LoadedModule) -> bool:
    """Whether loading `other` is certain to fail, or to unload `module` or its gateway."""
    return (
        any(
            other.slots.get(slot, name) != name
            for slot, name in module.slots.items()
            if name in module.chain
        )
        or _declares_conflict(module, other)
        or _declares_conflict(other, module)
    )


def _declares_conflict(module: LoadedModule, other: LoadedModule) -> bool:
    return bool(module.conflicts) and any(
        name in module.conflicts or name.rpartition("/")[0] in module.conflicts
        for name in other.names - module.names
    )


def _list_slots(names: Sequence[str], load: LoadResult) -> Iterator[tuple[str, str]]:
    by_short_name = {name.rpartition("/")[0] or name: name for name in names}
    yield from by_short_name.items()
    for variable, value in load.variables.items():
        if re.fullmatch(r"LMOD_FAMILY_\w+(?<!_VERSION)", variable) and value in by_short_name:
            yield variable, by_short_name[value]
