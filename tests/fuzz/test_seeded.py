"""The quick, repeatable form of tools/fuzz.py."""

import multiprocessing
import random
import signal

import pytest

from tests.fuzz.targets import TARGET_NAMES, TIMEOUT_SECONDS, FuzzTargets, limit_memory
from tests.support.components import require_tool

BOUNDARY_VALUES = [
    b"\0" * 8,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\0\0\0\x80",
    b"\xf0\xff\xff\xff",
    b"\1",
]


def mutate_seed(generator, seed):
    data = bytearray(seed)
    for _ in range(generator.choice([1, 1, 2, 5])):
        offset = generator.randrange(min(len(data), generator.choice([2048, 1 << 20])) + 1)
        source_offset = generator.randrange(len(seed))
        replacement = generator.choice(
            [
                generator.choice(BOUNDARY_VALUES),
                generator.randbytes(1),
                seed[source_offset : source_offset + 8],
            ]
        )
        data[offset : offset + generator.choice([len(replacement)] * 8 + [0, len(data)])] = (
            replacement
        )
    return bytes(data)


def fuzz_target(name, directory):
    targets, generator = FuzzTargets(directory), random.Random(name)
    seeds = sorted(targets.create_seeds(name))
    limit_memory()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for _ in range(800):
        signal.alarm(TIMEOUT_SECONDS)
        targets.run_target(name, mutate_seed(generator, generator.choice(seeds)))


@pytest.mark.parametrize("name", TARGET_NAMES)
def test_no_crash_hang_or_large_allocation(tmp_path, name):
    """After a failure, the input is in lib/libwork.so under the test's directory."""
    if name == "elf":
        require_tool("i686-linux-gnu-gcc")
    child = multiprocessing.get_context("fork").Process(target=fuzz_target, args=(name, tmp_path))
    child.start()
    child.join()
    assert child.exitcode == 0
