"""Finding and loading the modules of a flat or hierarchical tree.

A *gateway* is a module, such as a compiler, that adds directories to MODULEPATH. The only sure
way to know one is to load it. So the tree is explored level by level, and each directory is
entered once, through the gateway that loads the fewest modules.

A shard must find its modules without loading all the others. Every shard therefore loads the
modulefiles whose text suggests a gateway, and audits its part of the modules that they expose.
The modules of any other gateway are all audited by the shard that owns that gateway.
"""

import os
import re
import stat
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.globs import Globs
from linkaudit.inventory.modules.listing import Listing, list_modules
from linkaudit.inventory.modules.start import ModuleLoader
from linkaudit.inventory.modules.tool import ListingError, LoadResult, ModuleKey
from linkaudit.inventory.shards import is_in_shard
from linkaudit.records import NamedTuple
from linkaudit.results.finding import Failure

_LIKELY_GATEWAY = rb"(?i)modulepath|module\s+use"
_POSSIBLE_GATEWAY = _LIKELY_GATEWAY + rb"|source|dofile|loadfile|require|include|inherit"
MAX_MODULEFILE_BYTES = 1 << 20


class Module(NamedTuple):
    name: str
    file: str
    directory: str  # its entry in MODULEPATH
    gateway: Module | None = None
    is_shadowed: bool = False  # an earlier directory has a module of this name
    is_shared: bool = True  # every shard discovers it, and one audits it
    skip_reason: str = ""  # set if this is a path that cannot be loaded

    @property
    def key(self) -> ModuleKey:
        return ModuleKey(self.name, self.file)

    @property
    def chain(self) -> tuple[str, ...]:
        """The arguments of `module load`."""
        return (*(self.gateway.chain if self.gateway else ()), self.name)

    @property
    def label(self) -> str:
        name = f"{self.name} ({self.directory})" if self.is_shadowed else self.name
        return f"{self.gateway.label} {name}" if self.gateway else name

    @property
    def first_directory(self) -> str:
        """The directory that must be first in MODULEPATH for `chain` to load this file."""
        return self.gateway.first_directory if self.gateway else self.directory * self.is_shadowed


class Tree:
    def __init__(
        self, start: ModuleLoader, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self.start, self._progress = start, progress
        self.modules: dict[ModuleKey, Module] = {}
        self.loads: dict[Module, LoadResult] = {}
        self.failures: list[Failure] = []
        self.requested: set[Module] = set()  # by all shards together
        self.is_excluded = _create_matcher(start.exclude)
        self._listed_directories: set[str] = set()
        self._completed_count = self._total_count = 0

    def discover_modules(self, patterns: Sequence[str], shard: tuple[int, int]) -> list[Module]:
        """Load and return this shard's modules: all, or those that a pattern names."""
        self._register_directories(
            [(directory, None) for directory in self.start.base_state.modulepath], is_shared=True
        )
        if not self.modules and not self.failures:
            raise UsageError(f"no modulefile was found in {self.start.variables['MODULEPATH']}")
        self._load_recursively(
            lambda module: contains_pattern(module.file, _LIKELY_GATEWAY), is_shared=True
        )
        if self._list_unmatched_patterns(patterns):
            self._load_recursively(
                lambda module: contains_pattern(module.file, _POSSIBLE_GATEWAY), is_shared=True
            )
        unmatched_patterns = self._list_unmatched_patterns(patterns)
        patterns = [self._resolve_alias(p) if p in unmatched_patterns else p for p in patterns]
        for pattern in self._list_unmatched_patterns(patterns):
            names = {module.name for module in self.modules.values()}
            raise UsageError(
                format_unknown_name(
                    "module", pattern, {*names, *(n.partition("/")[0] for n in names)}
                )
            )
        is_named = _create_matcher(patterns or ["*"])

        def is_requested(module: Module) -> bool:
            return is_named(module) and not self.is_excluded(module)

        def is_in_this_shard(module: Module) -> bool:
            # Not by label, which changes when another gateway or directory appears.
            return is_in_shard(module.name, shard) or not module.is_shared

        self._load_recursively(lambda m: is_requested(m) and is_in_this_shard(m), is_shared=False)
        self.requested = set(filter(is_requested, self.modules.values()))
        # An excluded module is reported only if a pattern names it.
        in_scope = filter(is_named if patterns else is_requested, self.modules.values())
        return list(filter(is_in_this_shard, in_scope))

    def load_dependencies(
        self, modules: Sequence[Module], labels: Container[str] = ()
    ) -> list[Module]:
        """Load, each by itself, the unaudited modules that `modules` load or `labels` name."""
        keys = {key for module in modules for key in self.get_load(module).module_keys}
        keys.update(key for key, module in self.modules.items() if module.label in labels)

        def is_dependency(module: Module) -> bool:
            return module.key in keys and not (module in self.requested or self.is_excluded(module))

        self._load_recursively(is_dependency, is_shared=False)
        return list(filter(is_dependency, self.modules.values()))

    def get_load(self, module: Module) -> LoadResult:
        """An excluded module is not loaded, and has an empty environment."""
        return self.loads.get(module) or LoadResult({})

    def get_initial_state(self, module: Module) -> LoadResult:
        """The state in which a module is loaded."""
        return self.loads[module.gateway] if module.gateway else self.start.base_state

    def list_added_modulepaths(self, module: Module) -> list[str]:
        """The directories that loading a module adds to MODULEPATH."""
        previous_entries = self.get_initial_state(module).modulepath
        return [
            entry for entry in self.get_load(module).modulepath if entry not in previous_entries
        ]

    def load_all(self, chains: Sequence[tuple[Sequence[str], str]]) -> list[LoadResult]:
        """`ModuleLoader.load` for each pair of arguments, in parallel."""
        self._total_count += len(chains)
        return self.start.tool.shell.map_parallel(
            lambda job: self.start.load(*job), chains, self._advance_progress
        )

    def _advance_progress(self) -> None:
        self._completed_count += 1
        if self._progress:
            self._progress(self._completed_count, self._total_count)

    def _resolve_alias(self, pattern: str) -> str:
        """The module that `module load PATTERN` gives for an alias or a symbolic version."""
        if re.search(r"[*?\[]|(^|\s)-", pattern):
            return pattern
        *gateway_names, _ = names = pattern.split() or [pattern]
        keys = self.start.load(names).module_keys[len(self.start.base_state.module_keys) :]
        if not keys:
            return pattern
        # A module is listed after those that it loads.
        name, file = keys[-1]
        if name.endswith("/default"):
            name = f"{os.path.dirname(name)}/{os.path.basename(os.path.realpath(file))}"
        return " ".join([*gateway_names, name])

    def _list_unmatched_patterns(self, patterns: Sequence[str]) -> list[str]:
        return [p for p in patterns if not any(map(_create_matcher([p]), self.modules.values()))]

    def _load_recursively(self, is_selected: Callable[[Module], bool], *, is_shared: bool) -> None:
        """Load the selected modules, then the selected ones that they expose, recursively."""
        level = list(self.modules.values())
        while level := [
            module for module in level if module not in self.loads and is_selected(module)
        ]:
            loads = self.load_all([(module.chain, module.first_directory) for module in level])
            self.loads.update(zip(level, loads, strict=True))
            level.sort(key=lambda module: (len(self.loads[module].module_keys), module.label))
            directory_gateways = [
                (directory, module)
                for module in level
                for directory in self.list_added_modulepaths(module)
            ]
            level = self._register_directories(directory_gateways, is_shared=is_shared)

    def _register_directories(
        self, directory_gateways: Iterable[tuple[str, Module | None]], *, is_shared: bool
    ) -> list[Module]:
        """List each new directory. Register its modules under the first gateway that adds it."""
        gateways: dict[str, Module | None] = {}
        for directory, gateway in directory_gateways:
            if (
                real_path := os.path.realpath(directory)
            ) not in self._listed_directories and _may_exist(real_path):
                self._listed_directories.add(real_path)
                gateways[directory] = gateway
        listings = self.start.tool.shell.map_parallel(self._list_directory, list(gateways))
        new_modules, names, identities = [], set(), set()
        for (directory, gateway), listing in zip(gateways.items(), listings, strict=True):
            for name, reason in sorted(listing.skip_reasons.items()):
                path = f"{directory}/{name}"
                module = Module(name, path, directory, gateway, False, is_shared, reason)
                self.modules[module.key], self.loads[module] = (
                    module,
                    self.get_initial_state(module),
                )
            for name, file in sorted(listing.modulefiles.items()):
                # EasyBuild links each file into a second directory, for its class of software.
                identity = gateway, name, os.path.realpath(file)
                is_duplicate = identity in identities or (name, file) in self.modules
                if not (is_duplicate or name.endswith("/default")):
                    identities.add(identity)
                    is_shadowed = (gateway, name) in names
                    module = Module(name, file, directory, gateway, is_shadowed, is_shared)
                    names.add((gateway, name))
                    self.modules[module.key] = module
                    new_modules.append(module)
        return new_modules

    def _list_directory(self, directory: str) -> Listing:
        start = self.start
        try:
            return list_modules(start.tool, directory, start.variables, start.ignored_names)
        except (OSError, ListingError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self.failures.append(Failure(directory, f"cannot list its modules: {cause}"))
            return Listing({}, {})


def _create_matcher(patterns: Sequence[str]) -> Callable[[Module], bool]:
    """`hdf5` names every version, `hdf5/1.*` some, and "gcc/12 hdf5" those of one gateway."""
    chains = [[Globs([w, w.rstrip("/") + "/*"]) for w in p.split() or [p]] for p in patterns]

    def matches(module: Module) -> bool:
        return any(
            module.name in last
            and all(
                any(gateway in pattern for gateway in module.chain[:-1])
                for pattern in gateway_patterns
            )
            for *gateway_patterns, last in chains
        )

    return matches


def _may_exist(directory: str) -> bool:
    """True also if a parent's permissions hide `directory`, so that listing it reports that."""
    try:
        return stat.S_ISDIR(os.stat(directory).st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)


def contains_pattern(file: str, pattern: bytes) -> bool:
    with suppress(OSError), open(file, "rb") as text:
        return bool(re.search(pattern, text.read(MAX_MODULEFILE_BYTES)))
    return False
