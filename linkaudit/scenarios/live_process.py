"""The load steps of a running process: its start-up, then each other library that it has mapped.

The loader's search is modelled as usual. Where it gives another file than the mapped one, as it
does after an upgrade or a `dlopen` by path, the mapped file takes its place.
"""

import posixpath
from collections.abc import Callable, Sequence

from linkaudit.elf.errors import ElfError, NotElfError
from linkaudit.inventory.live_process import DELETED, REPLACED, LiveProcess
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences, get_names


def build_live_scenario(
    context: Context, target: Object, unit: Unit, live: LiveProcess
) -> Scenario:
    mapped, unreadable_paths = _open_mappings(context, live)
    if not target.file.is_program or not target.file.interpreter:  # started as `ld.so PROGRAM`
        target = next((m for m in mapped if m.file.is_executable and m.file.interpreter), target)
    reason = ""
    if unreadable_paths:
        reason = f"{unreadable_paths[0]}, as process {live.pid} has mapped it, cannot be read"
    if target.file.is_program and not target.file.interpreter:
        return Scenario(target, unit, ())
    process = _pin_libraries(
        lambda known: context.loader.start(target, unit.environment, known), mapped
    )
    processes = [process]
    needed_names = {name for library in mapped for name in library.file.needed}
    # What another mapped library needs was loaded with that one.
    data_paths = {mapping.path for mapping in live.mappings if not mapping.is_code}
    libraries = [library for library in mapped if library.path not in data_paths]
    for library in sorted(libraries, key=lambda library: library.label in needed_names):
        if not any(loaded.file is library.file for loaded in process.load_records):
            process = _pin_libraries(_create_opener(process, library), mapped)
            processes.append(process)
    steps = [Scenario(p.head, unit, (p,)) for p in processes]
    steps = [_ignore_supplied(context, step, mapped, bool(unreadable_paths)) for step in steps]
    return Scenario(target, unit, tuple(processes), steps=tuple(steps), guess_reason=reason)


def _create_opener(process: Process, library: Object) -> Callable[[Sequence[Object]], Process]:
    return lambda known: process.dlopen(library, known=known)


def _open_mappings(context: Context, live: LiveProcess) -> tuple[list[Object], list[str]]:
    mapped, unreadable_paths = [], []
    for path, state, original, _ in live.mappings:
        is_stale = state in (DELETED, REPLACED) and not original
        try:
            mapped.append(context.files.open_object(path))
        except NotElfError:
            pass  # generated code
        except ElfError:
            is_stale = True
        if is_stale and not path.startswith("/memfd:"):
            unreadable_paths.append(path)
    return mapped, unreadable_paths


def _pin_libraries(load: Callable[[Sequence[Object]], Process], mapped: list[Object]) -> Process:
    """`load(known)`, with each library that it would not take from `mapped` among `known`."""
    mapped_files = {library.file for library in mapped}
    by_name = {library.label: library for library in reversed(mapped)}
    known: list[Object] = []
    while True:
        process = load(known)
        names = [missing.name for missing in process.missing] + [
            process.load_records[library].name
            for library in process.added
            if library.file not in mapped_files
        ]
        matches = (by_name.get(posixpath.basename(name)) for name in names)
        if not (pins := [library for library in matches if library and library not in known]):
            return process
        known += pins


def _ignore_supplied(
    context: Context, step: Scenario, mapped: list[Object], has_unreadable_file: bool
) -> Scenario:
    """/proc does not show RTLD_GLOBAL, so any mapped library may supply a symbol."""
    unresolved = context.get_shared(UnresolvedReferences)
    process = step.processes[0]
    # The process runs, so it found every library that it needed.
    step = step.ignore_names({missing.name for missing in process.missing if not missing.preload})
    needs = set(unresolved.find_gaps(step).needs)
    if has_unreadable_file:
        versioned = {version.library for _, version in needs if version and version.library}
        return step.ignore_names(get_names(needs) | versioned)
    for _, satisfied in unresolved.resolver.find_providers(needs, mapped) if needs else ():
        step = step.ignore_names(get_names(satisfied))
    return step
