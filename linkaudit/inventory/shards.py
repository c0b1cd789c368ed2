"""Splitting files, modules and packages between machines.

An item's shard depends on its own key and on nothing else. Shards run at different times, so a
rule that looked at the other items would lose some of them when the tree changes in between.
"""

import os

from linkaudit.inventory.targets import Target


def is_in_shard(key: str, shard: tuple[int, int]) -> bool:
    """`shard` is (index, count), and the index starts at 1."""
    index, count = shard
    if count == 1:
        return True
    from zlib import crc32

    return crc32(os.fsencode(key)) % count + 1 == index


def select_shard(targets: list[Target], index: int, count: int) -> list[Target]:
    if count == 1:
        return targets
    return [target for target in targets if is_in_shard(target.path, (index, count))]
