"""Dividing an audit's units and targets into the smallest parts that a worker takes."""

from collections.abc import Iterable, Sequence

from linkaudit.inventory.targets import Target, Unit

Batch = Sequence[Unit | Target]

_BATCH_SIZE = 8
_MAX_BATCH_SIZE = 1024


def create_batches(items: Iterable[Unit | Target]) -> list[Batch]:
    """A Python package stays in one batch, or each worker would trace its imports again."""
    batches: list[list[Unit | Target]] = []
    for item in items:
        size = len(batches[-1]) if batches else _MAX_BATCH_SIZE
        if size >= _MAX_BATCH_SIZE or (
            size >= _BATCH_SIZE and not _is_same_package(batches[-1][-1], item)
        ):
            batches.append([])
        batches[-1].append(item)
    return list(batches)


def _is_same_package(first: Unit | Target, second: Unit | Target) -> bool:
    if isinstance(first, Unit) or isinstance(second, Unit):
        return False
    head, separator, tail = first.path.partition("-packages/")
    return bool(separator) and second.path.startswith(f"{head}{separator}{tail.partition('/')[0]}/")
