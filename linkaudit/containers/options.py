"""The options of `apptainer exec` that decide what a program sees."""

import os
from collections.abc import Mapping, Sequence

from linkaudit.errors import UsageError
from linkaudit.records import NamedTuple

_SHORT_OPTIONS = {
    "B": "bind", "C": "containall", "H": "home", "S": "scratch", "W": "workdir", "c": "contain",
    "e": "cleanenv", "f": "fakeroot", "i": "ipc", "n": "net", "o": "overlay", "p": "pid",
    "u": "userns", "w": "writable",
}  # fmt: skip
_VALUE_OPTIONS = (
    "add-caps app apply-cgroups authfile bind blkio-weight blkio-weight-device containlibs "
    "cpu-shares cpus cpuset-cpus cpuset-mems cwd dns docker-host drop-caps env env-file fusemount "
    "home hostname memory memory-reservation memory-swap mount netns-path network network-args "
    "no-mount overlay pem-path pids-limit pwd scratch security shell tmpdir workdir"
)
# Each adds files that cannot be read from the image or the host.
_UNSUPPORTED_OPTIONS = ("overlay", "fusemount", "nvccli", "oci")
_OPTION_VARIABLES = {
    "BIND": "bind", "BINDPATH": "bind", "MOUNT": "mount", "NO_MOUNT": "no-mount", "NV": "nv",
    "ROCM": "rocm", "CLEANENV": "cleanenv", "CONTAIN": "contain", "CONTAINALL": "containall",
    "NO_HOME": "no-home", "COMPAT": "compat", "CONTAINLIBS": "containlibs", "OVERLAY": "overlay",
}  # fmt: skip
_IMPLIED_FLAGS = {"compat": ("containall", "no-eval"), "containall": ("contain", "cleanenv")}
_FALSE_VALUES = ("0", "f", "false", "no", "n")


class Bind(NamedTuple):
    source: str
    destination: str


class RuntimeOptions:
    """Options by long name, without the dashes."""

    def __init__(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        """`variables` is the host's environment, in which APPTAINER_BIND and others are options."""
        pairs = [
            (name, value)
            for suffix, name in _OPTION_VARIABLES.items()
            if (
                value := variables.get(f"APPTAINER_{suffix}")
                or variables.get(f"SINGULARITY_{suffix}")
            )
        ]
        argument_pairs, operands = split_arguments(arguments)
        if operands:
            raise UsageError(f"--container-args: {operands[0]!r} is not an option of Apptainer")
        self._pairs = [*pairs, *argument_pairs]
        flags = {name: value.lower() not in _FALSE_VALUES for name, value in self._pairs}
        self.flags = {name for name, is_set in flags.items() if is_set}
        for name, implied_flags in _IMPLIED_FLAGS.items():
            self.flags.update(implied_flags if name in self.flags else ())
        if name := next((name for name in _UNSUPPORTED_OPTIONS if name in self.flags), ""):
            raise UsageError(f"Apptainer's --{name} is not supported: its files cannot be read")

    def get_values(self, *names: str) -> list[str]:
        return [value for name, value in self._pairs if name in names]

    def list_items(self, name: str) -> list[str]:
        """The comma-separated items of every use of an option."""
        return [item for value in self.get_values(name) for item in value.split(",") if item]

    def list_binds(self) -> list[Bind]:
        binds = [parse_bind(item) for item in self.list_items("bind")]
        for value in self.get_values("mount"):
            fields = dict(item.partition("=")[::2] for item in value.split(","))
            source = fields.get("source") or fields.get("src")
            destination = fields.get("destination") or fields.get("dst") or fields.get("target")
            if not (source and destination) or "image-src" in fields:
                raise UsageError(f"--mount {value}: expected type=bind,src=PATH,dst=PATH")
            binds.append(Bind(source, destination))
        return binds


def split_arguments(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """For the words after `apptainer exec`: (long name, value) pairs, then image and command."""
    pairs, pending = [], list(arguments[::-1])
    value_options = _VALUE_OPTIONS.split()
    while pending and pending[-1].startswith("-"):
        word = pending.pop()
        if word == "--":
            break
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
        else:
            name, value = _SHORT_OPTIONS.get(word[1:2], word[1:2]), word[2:]
            if value and name not in value_options:  # such as -ce
                pending.append(f"-{value}")
                value = ""
            has_value = value = value.removeprefix("=")
        if name in value_options and not has_value:
            if not pending:
                raise UsageError(f"Apptainer's option {word} needs a value")
            value = pending.pop()
        pairs.append((name, value))
    return pairs, pending[::-1]


def parse_bind(text: str) -> Bind:
    """From `SRC[:DST[:OPTIONS]]`. The destination is empty if it is omitted."""
    if ":" not in text or os.path.isdir(text):
        return Bind(text, "")
    source, destination, *options = text.split(":")
    if options and "image-src" in options[0]:
        raise UsageError(f"--bind {text}: a data image is not supported as a source")
    if destination and not destination.startswith("/"):
        raise UsageError(f"--bind {text}: the destination must be an absolute path")
    return Bind(source, destination)
