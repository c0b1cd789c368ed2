"""The user's overrides of site facts: `--assume` and `--launch`."""

import re

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.records import NamedTuple
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings
from linkaudit.site.versions import Releases, parse_version

ABSENT, PRESENT = "none", "present"
SRUN = "srun"
_MPIRUN_NAMES = ("mpirun", "mpiexec", "orterun", "prterun")
_MPI_TYPES = ("none", "pmi2", "pmix", "cray_shasta", "openmpi")


class Launch(NamedTuple):
    command: str  # as typed, perhaps a path
    mpi_type: str = ""  # srun's --mpi

    @property
    def is_srun(self) -> bool:
        return self.command.rpartition("/")[2] == SRUN


def validate_assumptions(settings: Settings, rulebook: Rulebook) -> None:
    """Raise `UsageError` for an invalid `--assume` or `--launch`, even if no rule uses it."""
    parse_assumptions(settings, rulebook)
    parse_launch(settings)


def parse_assumptions(settings: Settings, rulebook: Rulebook) -> dict[str, str]:
    """Each value by its canonical name: a key of the `schedulers` table, or a node fact."""
    names = {name: name for name in ("cpu", "glibc", "gpu", "cuda-driver")}
    for name, entry in rulebook.get_table("schedulers").items():
        names |= dict.fromkeys((name, *entry.get("aliases", ())), name)
    facts = {}
    for fact in settings.assume:
        key, _, value = (part.strip().lower() for part in fact.partition("="))
        if not (key and value):
            problem = "expected NAME=VALUE, such as slurm=25.05"
        elif key not in names:
            problem = format_unknown_name("fact", key, set(names.values()))
        else:
            problem = _check_value(names[key], value, rulebook)
        if problem:
            raise UsageError(f"--assume {fact}: {problem}")
        facts[names[key]] = value
    return facts


def _check_value(name: str, value: str, rulebook: Rulebook) -> str:
    if name == "cpu":
        from archspec.cpu import TARGETS  # type: ignore[import-untyped, unused-ignore]

        return "" if value in TARGETS else format_unknown_name("processor", value, TARGETS)
    if name == "glibc":
        return "" if re.fullmatch(r"\d\.\d{1,3}(\.\d)?", value) else "expected a release like 2.28"
    if name == "gpu":
        is_valid = re.fullmatch(r"((sm_\d{2,3}a?|gfx[0-9a-f]{3,4})(,|$))+(?<!,)", value)
        return "" if is_valid else "expected an architecture like sm_90 or gfx90a"
    if name == "cuda-driver":
        is_valid = re.fullmatch(r"\d\d(\.\d)?", value)
        return "" if is_valid else "expected the CUDA release that nvidia-smi shows, like 12.2"
    if value in (ABSENT, PRESENT):
        return ""
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,3}(-\w+)?", value):
        return f"expected a version number, '{PRESENT}' or '{ABSENT}'"
    releases = rulebook.get_table("slurm_releases")
    if name == "slurm" and Releases(releases).get_soname_number(parse_version(value)) is None:
        return format_unknown_name("Slurm release", value, releases)
    return ""


def parse_launch(settings: Settings) -> Launch | None:
    if not settings.launch:
        return None
    import shlex

    try:
        return _parse_launch(shlex.split(settings.launch))
    except ValueError as error:
        raise UsageError(f"--launch '{settings.launch}': {error}") from None


def _parse_launch(words: list[str]) -> Launch:
    command = words[0] if words else ""
    name = command.rpartition("/")[2]
    if "=" in command:
        raise ValueError("give variables with --env")
    if name.partition(".")[0] in _MPIRUN_NAMES:
        return Launch(command)
    if name != SRUN:
        raise ValueError(format_unknown_name("launcher", name, (SRUN, *_MPIRUN_NAMES)))
    mpi_type = ""
    for word, next_word in zip(words, [*words[1:], ""], strict=True):
        if word == "--mpi" or word.startswith("--mpi="):
            mpi_type = next_word if word == "--mpi" else word.partition("=")[2]
            if mpi_type not in _MPI_TYPES and not re.fullmatch(r"pmix_v[0-9]{1,2}", mpi_type):
                raise ValueError(format_unknown_name("--mpi type", mpi_type, _MPI_TYPES))
    return Launch(command, mpi_type)
