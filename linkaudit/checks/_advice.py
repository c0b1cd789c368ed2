"""Choosing a fix that takes effect, given how the loader found a library.

A rule's `data.fixes` holds templates for particular circumstances. They are not cases, since a
case is part of a fact's cause.
"""

from linkaudit.loader import search
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.rulebook.rule import Rule

# RPATH precedes LD_LIBRARY_PATH and serves indirect dependencies. RUNPATH does neither.
RPATH_FLAG, RUNPATH_FLAG = "-Wl,--disable-new-dtags,-rpath,", "-Wl,-rpath,"

_PREPEND = "put {better:q} first in LD_LIBRARY_PATH"
_PRELOAD = "run the program with LD_PRELOAD={better_path:q}"
_RELINK = "relink {requester} with {flag}{better:q} ahead of its other -rpath options"
_REMOVE = "remove the copy {loaded_file:q}"
_REPLACE_PRELOAD = "replace {loaded_path:q} with {better_path:q} in LD_PRELOAD or ld.so.preload"
_REPLACE_NEEDED = "patchelf --replace-needed {needed_name:q} {better_path:q} {requester_file:q}"
_LOAD_FIRST = "load {better_path:q} instead of {loaded_path:q}"


class Advice(NamedTuple):
    """A template that replaces `{precedence}` in a fix, and the fields that it uses."""

    template: str = ""
    fields: tuple[tuple[str, str], ...] = ()


def select_fix(rule: Rule, fact: Fact, name: str, precedence: Advice | None = None) -> Fact:
    """`fact` with the template `data.fixes[name]`; unchanged if `rule` has none of that name."""
    template = rule.data.get("fixes", {}).get(name)
    if not template:
        return fact
    precedence = precedence or Advice()
    return fact._replace(
        fix_template=template.replace("{precedence}", precedence.template),
        fields=tuple(dict(fact.fields + precedence.fields).items()),
    )


def get_rpath_flag(process: Process, requester: Object) -> str:
    """The option that adds a directory. A new RUNPATH would disable every RPATH now in effect."""
    file = requester.file
    uses_rpath = file.runpath is None and (file.rpath or process.load_records[requester].inherited)
    return RPATH_FLAG if uses_rpath else RUNPATH_FLAG


def advise_precedence(process: Process, loaded: Object, replacement: Object | None) -> Advice:
    """How to make the loader use `replacement` (None if not located) instead of `loaded`."""
    system, load_record = process.search.system, process.load_records[loaded]
    # Only the first request for a name is searched for, so only that file's path has an effect.
    requester = load_record.parent or loaded
    better_path = replacement.path if replacement else f"DIR/{loaded.label}"
    is_overridden = load_record.found_by == search.LIBRARY_PATH
    fields = {
        "better": replacement.origin if replacement else "DIR",
        "better_path": better_path,
        "loaded_path": loaded.path,
        "loaded_file": system.root.get_host_path(
            f"{loaded.origin}/{loaded.path.rpartition('/')[2]}"
        ),
        "needed_name": load_record.name,
        "requester": requester.label,
        "requester_file": system.root.get_host_path(requester.real_path),
        "flag": RPATH_FLAG if is_overridden else get_rpath_flag(process, requester),
    }
    return Advice(", or ".join(_list_options(process, loaded, replacement)), tuple(fields.items()))


def _list_options(process: Process, loaded: Object, replacement: Object | None) -> list[str]:
    system, load_record = process.search.system, process.load_records[loaded]
    if load_record.found_by == search.PRELOAD:
        return [_REPLACE_PRELOAD]
    if load_record.found_by == search.BY_PATH:
        return [_REPLACE_NEEDED]
    if load_record.parent is None or load_record.found_by == search.DLOPEN:
        return [_LOAD_FIRST]
    uses_environment = not process.search.secure
    if replacement and (
        system.is_default(replacement.path) or system.has_foreign_glibc[replacement.origin]
    ):
        # Such a directory, put first, would replace many other libraries.
        options = [_PRELOAD] if uses_environment else []
        if not system.is_default(loaded.path) and _is_next_candidate(process, loaded, replacement):
            options.append(_REMOVE)
        return options or [_LOAD_FIRST]
    options = []
    if uses_environment:
        options.append(_PRELOAD if load_record.found_by == search.RPATH else _PREPEND)
    if not (
        options and system.is_default(load_record.parent.real_path)
    ):  # the distribution's own file
        options.append(_RELINK)
    return options


def _is_next_candidate(process: Process, loaded: Object, replacement: Object) -> bool:
    """Whether the search that found `loaded` would find `replacement` without it."""
    load_record, system = process.load_records[loaded], process.search.system
    for path, _ in process.get_route(load_record.parent or loaded).iter_candidates(
        load_record.name
    ):
        candidate = system.files.get(path)
        if candidate and candidate.origin != loaded.origin:
            return candidate.file is replacement.file
    return False
