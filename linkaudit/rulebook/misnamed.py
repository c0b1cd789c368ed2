"""Rejecting a rule or data file whose name keeps it from being loaded.

Ignoring it would pass every target that its rule should fail. Backups and deliberately disabled
files, such as `rule.yml.bak` or `rule.yml.off`, stay ignored.
"""

import os
import re
from contextlib import suppress

from linkaudit.errors import UsageError

# A suffix that an editor or browser appends, trailing white space or a dot, or a misspelt `.yml`.
_ACCIDENTAL_SUFFIX = r"(?i)(.+)\.(?:ya?ml(?:\.(?:txt|text|rtf|docx?)|[\s.]+)|ya?lm|ya?m|ymal)"
_PLAIN_SUFFIXES = ("", ".txt", ".json", ".conf", ".cfg", ".rule")
_SAMPLE_BYTES = 1 << 16


def reject_misnamed_file(path: str) -> None:
    """Raise `UsageError` if `path`, which has no YAML suffix, was meant to be loaded."""
    stem, suffix = os.path.splitext(path)
    if match := re.fullmatch(_ACCIDENTAL_SUFFIX, path):
        stem = match[1]
    elif not (suffix.lower() in _PLAIN_SUFFIXES and _contains_rule(path)):
        return
    if not (os.path.exists(f"{stem}.yml") or os.path.exists(f"{stem}.yaml")):
        raise UsageError(
            f"{path}: only *.yml and *.yaml files are loaded; rename it to "
            f"{os.path.basename(stem)}.yml, or append .off to disable it"
        )


def _contains_rule(path: str) -> bool:
    if not os.path.basename(path).lower().startswith("readme"):
        with suppress(OSError), open(path, "rb") as file:
            keys = re.findall(rb'(?m)(?:^|")(id|check|severity)"?:', file.read(_SAMPLE_BYTES))
            return len(set(keys)) == 3
    return False
