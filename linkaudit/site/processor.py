"""The node's processor, against the archspec names that builds are made for."""

from collections.abc import Iterable
from typing import Any

from linkaudit.elf.machines import Machine
from linkaudit.loader import hwcaps
from linkaudit.memo import Memo, lazy


class Processor:
    def __init__(self, assumed: str | None, ignored: Iterable[str]) -> None:
        """`assumed` names the processor if it is not this host's. `ignored` are features."""
        self._assumed, self._ignored = assumed, frozenset(ignored)
        # A target's features that this processor lacks. Raises LookupError if undetermined.
        self.missing_features: Memo[tuple[Machine, str], list[str]] = Memo(
            lambda key: self._list_missing_features(*key)
        )

    @lazy
    def _node(self) -> Any:
        import archspec.cpu

        return _get_targets()[self._assumed] if self._assumed else archspec.cpu.host()

    @property
    def name(self) -> str:
        return str(self._node.name)

    def _list_missing_features(self, machine: Machine, name: str) -> list[str]:
        levels = [machine.name, *([] if self._assumed else hwcaps.list_levels(machine))]
        if name.replace("_", "-") in levels:  # the usual case needs no archspec
            return []
        target, node = _get_targets().get(name), self._node
        if target is None:
            raise LookupError(f"archspec does not know the processor '{name}'")
        if target.family != node.family:
            raise LookupError(
                f"{node.name} is not in the {target.family} family; use --assume cpu=NAME"
            )
        if target <= node:
            return []
        if not (target.features and node.features):  # POWER has generations, not features
            return [f"the instructions of {name}"] if node < target else []
        # A virtual machine may hide one feature of its model, which archspec then cannot name.
        flags = frozenset() if self._assumed else hwcaps.read_processor_flags(machine)
        return sorted(f for f in target.features - flags - self._ignored if f not in node)


def _get_targets() -> Any:
    import archspec.cpu

    return archspec.cpu.TARGETS
