"""Traces of a program from the real loader and from the model, in one comparable form."""

import os
import re
import stat
import subprocess

from linkaudit.elf.errors import ElfError
from linkaudit.elf.file import read_elf
from linkaudit.loader.binding import list_bindings
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files
from linkaudit.loader.root import Root
from linkaudit.loader.start import Loader
from linkaudit.loader.unresolved import Resolver, list_failing_references

TRACE = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}
BINDING = re.compile(
    r"binding file (.+) \[0\] to (.+) \[0\]: \w+ symbol `(.*)'(?: \[(.*)\])?$", re.MULTILINE
)
LISTED = re.compile(r"^\t(?:(\S+) => not found|(?:\S+ => )?(.+) \(0x\w+\))$", re.MULTILINE)
UNDEFINED = re.compile(r"^undefined symbol: ([^,\t]+)(?:, version \S+)?\t\((.*)\)$", re.MULTILINE)


def is_traceable(path):
    """Any other program ignores the trace variables and really runs."""
    try:
        file = read_elf(os.path.realpath(path))
    except ElfError:
        return False
    privileged = file.mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(
        path
    )
    glibc = os.path.basename(file.interpreter or "") == os.path.basename(file.machine.interpreter)
    return os.access(path, os.X_OK) and glibc and file.is_program and not privileged


def trace_real_loader(path, env=None, cwd="/", sysroot=None, emulator=None):
    """Load order, missing names, bindings and undefined symbols, from ld.so itself."""
    assert is_traceable(path)
    variables = {**(env or {}), **TRACE}
    if emulator:  # the variables are for the guest's loader, not the emulator's
        settings = [word for item in variables.items() for word in ("-E", "=".join(item))]
        command, variables = [emulator, "-L", sysroot, *settings, str(path)], {}
    else:
        command = [str(path)]
    result = subprocess.run(
        command,
        env=variables,
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
    )
    real_paths = {}

    def get_real_path(name):
        if name not in real_paths:
            absolute_path = os.path.join(cwd, name)
            is_in_sysroot = sysroot and os.path.exists(sysroot + absolute_path)
            real_paths[name] = os.path.realpath(
                sysroot + absolute_path if is_in_sysroot else absolute_path
            )
        return real_paths[name]

    listed = [
        row
        for row in LISTED.findall(result.stdout)
        if not row[1].startswith(("linux-vdso", "linux-gate"))
    ]
    return {
        "order": [
            get_real_path(str(path)),
            *(get_real_path(library_path) for _, library_path in listed if library_path),
        ],
        "missing": {name for name, _ in listed if name},
        "bindings": {
            (get_real_path(source), name, version or None, get_real_path(target))
            for source, target, name, version in BINDING.findall(result.stderr)
            if not source.startswith(("linux-vdso", "linux-gate"))
        },
        "undefined": {
            (get_real_path(source), name) for name, source in UNDEFINED.findall(result.stderr)
        },
    }


def trace_model(path, env=None, cwd="/", root=None, loader=None):
    loader = loader or Loader(Files(root or Root()))
    get_host_path = loader.files.root.get_host_path
    process = loader.start(loader.files.open_object(str(path)), Environment(env or {}, str(cwd)))
    # Trace mode leaves out the loader's own relocations.
    return {
        "order": [get_host_path(library.real_path) for library in process.scope],
        "missing": {missing.name for missing in process.missing if not missing.preload},
        "bindings": {
            (
                get_host_path(source.real_path),
                symbol.name,
                symbol.version and symbol.version.name,
                get_host_path(target.object.real_path),
            )
            for source, symbol, target, _ in list_bindings(process)
            if target and source is not process.search.system.loader
        },
        "undefined": {
            (get_host_path(source.real_path), symbol.name)
            for source, needs in Resolver().find_unresolved(process).items()
            for symbol in list_failing_references(process, source, needs)
        },
    }
