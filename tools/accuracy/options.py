"""The parameters of a measurement, and the error for unusable input."""

from typing import NamedTuple


class MeasurementError(Exception):
    """A prefix cannot be measured. The message names the path or command, and the cause."""


class Options(NamedTuple):
    linkaudit: list[str]
    audit_options: list[str]
    seed: int
    fault_count: int  # per kind and prefix
    kinds: list[str]
    probe_limit: int  # per fault, and per error
    timeout: float  # seconds per probe
    only: str | None  # KIND:INDEX
    inspect_command: str | None
