"""Fixes that involve glibc, whose libraries work only with the loader of their own build."""

import os

from linkaudit.checks._advice import select_fix
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.results.fact import Fact
from linkaudit.rulebook.rule import Rule


def is_glibc_library(library: Object) -> bool:
    """By its symbol versions. libxcrypt and others define only some of the same names."""
    file = library.file
    is_private_user = any("GLIBC_PRIVATE" in names for names in file.needed_versions.values())
    return any(name.startswith("GLIBC_2") for name in file.defined_versions) and (
        is_private_user or "GLIBC_PRIVATE" in file.defined_versions
    )


def find_hidden_original(process: Process, library: Object) -> Object | None:
    """The loader's own build of `library`, if that is a part of another glibc which hides it."""
    system = process.search.system
    is_beside_loader = os.path.dirname(library.real_path) == os.path.dirname(
        system.loader.real_path
    )
    if is_beside_loader or not is_glibc_library(library):
        return None
    for directory in system.interpreter.directories:
        if original := system.files.get(f"{directory}/{library.label}"):
            return None if original.file is library.file else original
    return None


def select_glibc_fix(
    rule: Rule, fact: Fact, process: Process, requester: Object, provider: Object
) -> Fact | None:
    """`fact` with its fix, if the `provider` that fails `requester` is a part of glibc."""
    if not is_glibc_library(provider):
        return None
    root = process.search.system.root
    for library in (requester, provider):
        if original := find_hidden_original(process, library):
            path = f"{library.origin}/{library.path.rpartition('/')[2]}"
            fields = (
                ("stray_file", root.get_host_path(path)),
                ("original", original.path),
            )
            is_bound = root.host and root.find_bind_source(library.real_path)
            name = "bound-stray-glibc" if is_bound else "stray-glibc"
            return select_fix(rule, fact._replace(fields=fact.fields + fields), name)
    if root.host:
        is_bound = root.find_bind_source(requester.real_path)
        return select_fix(rule, fact, "bound-glibc" if is_bound else "image-glibc")
    return select_fix(rule, fact, "glibc")
