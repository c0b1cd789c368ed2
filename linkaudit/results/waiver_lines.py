"""Formatting findings as ignore file lines: `PATH RULE [NAME...]`."""

import os
import re
from collections.abc import Iterable

from linkaudit.loader.root import join_path
from linkaudit.results.finding import Finding, Instance, TargetId

IGNORE_FILE = ".linkaudit-ignore"
_MAX_SUGGESTED_NAMES = 8
_SPACK_HASH = r"-(?![a-f2-7]{32})[a-z2-7]{32}(?=/|$)"  # base32; not an MD5 sum


def list_waivable_names(finding: Finding) -> list[str]:
    """What a waiver can name: the symbols, or else the libraries or directories at fault."""
    return sorted(set(finding.symbols or finding.subjects) - {""})


def escape_glob(text: str) -> str:
    """A glob for this text alone. `=` would start a condition, and a line cannot hold a newline."""
    if text.isprintable() and frozenset("*?[=").isdisjoint(text):
        return text
    return "".join(f"[{c}]" if c in "*?[=" else c if c.isprintable() else "?" for c in text)


def format_waiver_line(words: Iterable[str]) -> str:
    return " ".join(map(_quote_word, words))


def _quote_word(word: str) -> str:
    if frozenset(" '\"#,").isdisjoint(word):
        return word
    return "'" + word.replace("'", "'\"'\"'") + "'"


def suggest_waiver(finding: Finding) -> str:
    """One line that waives the finding for all its targets, in any ignore file."""
    paths = finding.targets
    if len(paths) == 1:
        path_glob = escape_glob(paths[0])
    else:
        directory = os.path.commonpath([join_path("/", path) for path in paths])
        path_glob = (
            escape_glob(directory)
            if directory in paths
            else escape_glob(directory.rstrip("/")) + "/*"
        )
    words = [path_glob, finding.rule, *_select_names(finding)]
    # Spack's hash changes with the recipe or any dependency, and the waiver should outlast that.
    return format_waiver_line(re.sub(_SPACK_HASH, "-*", word) for word in words)


def format_target_words(target: TargetId) -> tuple[str, str]:
    """The first word of a line for `target` alone, and the last, which is empty without a unit."""
    unit_word = _quote_word(f"unit={escape_glob(target.unit)}") if target.unit else ""
    return _quote_word(escape_glob(target.path)), unit_word


def format_instance_words(finding: Finding, instance: Instance) -> str:
    """The words between those of `format_target_words`, for each target of `instance`."""
    own_finding = finding._replace(
        objects=instance.objects,
        symbols=instance.symbols,
        subjects=frozenset(instance.subjects),
        affected=instance.affected,
    )
    return format_waiver_line([finding.rule, *_select_names(own_finding)])


def _select_names(finding: Finding) -> list[str]:
    paths, names = finding.targets, list_waivable_names(finding)
    other_names = sorted(set(names).difference(paths))
    # A target's own path may be its only subject, unless all targets share a name of the cause.
    if other_names and (len(paths) == 1 or not set(other_names).isdisjoint(finding.cause.split())):
        names = other_names
    names = [*map(escape_glob, names)]
    if len(names) > _MAX_SUGGESTED_NAMES:
        names = [f"in={escape_glob(path)}" for path in finding.objects[:_MAX_SUGGESTED_NAMES]]
        names *= len(finding.objects) <= _MAX_SUGGESTED_NAMES
    return names
