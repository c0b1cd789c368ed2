"""The options of one family's `mpirun` that every release of the other family's rejects."""

import re
from collections.abc import Sequence

from linkaudit.site.launchers import HYDRA, TITLES, Launcher
from linkaudit.site.mpi import OPEN_MPI

_EXCLUSIVE_OPTIONS = {
    OPEN_MPI: (
        *("allow-run-as-root", "mca", "npernode", "oversubscribe", "tag-output"),
        *("use-hwthread-cpus", "x"),
    ),
    HYDRA: (
        "bootstrap",
        "env",
        "genv",
        "genvall",
        "genvlist",
        "hosts",
        "launcher",
        "perhost",
        "ppn",
    ),
}
_WORD = r"""[^\s"'`;&|<>()\\=]+"""
# By option: a pattern for its values, and the other family's equivalent. Hydra exports every
# variable, and has no MCA parameters.
_TRANSLATIONS = (
    ("allow-run-as-root|genvall|oversubscribe|use-hwthread-cpus", "", ""),
    ("mca", rf"[ \t]+{_WORD}[ \t]+{_WORD}", ""),
    ("x", rf"[ \t]+(\w+)=({_WORD})", r" -genv \1 \2"),
    ("x", r"[ \t]+\w+", ""),
    ("npernode", rf"[ \t]+({_WORD})", r" -ppn \1"),
    ("g?env", rf"[ \t]+(\w+)(?:=|[ \t]+)({_WORD})", r" -x \1=\2"),
    ("ppn|perhost", rf"[ \t]+({_WORD})", r" --map-by ppr:\1:node"),
)
FAMILY_OPTIONS = frozenset(name for names in _EXCLUSIVE_OPTIONS.values() for name in names)


def translate_options(text: str, rejected_names: Sequence[str]) -> str:
    """The launcher options in `text`, with those of `rejected_names` replaced or removed."""
    for names, values, replacement in _TRANSLATIONS:
        for name in filter(re.compile(names).fullmatch, rejected_names):
            text = re.sub(rf"""[ \t]+--?{name}{values}(?![^\s"'])""", replacement, text)
    return text


def describe_rejection(launcher: Launcher, options: Sequence[str]) -> dict[str, str]:
    """The fields of the finding; empty if `launcher` may accept all of `options`."""
    if not (launcher.kind and launcher.program):  # a site's wrapper may translate them
        return {}
    owner = HYDRA if launcher.kind == OPEN_MPI else OPEN_MPI
    rejected = [
        f"-{name}" if owner == HYDRA or len(name) == 1 else f"--{name}"
        for name in dict.fromkeys(options)
        if name in _EXCLUSIVE_OPTIONS[owner]
    ]
    if not rejected:
        return {}
    return {
        "launcher": f"{launcher.command} ({TITLES[launcher.kind]})",
        "options": ", ".join(rejected),
        "owner": "Hydra" if owner == HYDRA else TITLES[owner],
    }
