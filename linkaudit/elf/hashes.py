"""The GNU and SysV symbol hash tables.

A GNU hash table stores each exported name's hash. Comparing those hashes avoids decoding the names,
which is most of the cost of reading a large library. The low bit of a stored hash marks the end of
a chain, so a *key* here is a hash with that bit set. Equal keys do not imply equal names: the
caller must compare the names too.
"""

from array import array
from collections.abc import Iterable

from linkaudit.elf import accelerator
from linkaudit.elf.columns import NATIVE_ORDER, find_maximum
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.image import Image
from linkaudit.records import NamedTuple

DT_HASH, DT_GNU_HASH = 4, 0x6FFFFEF5
MAX_SYMBOLS = 4 << 20
MAX_CHAIN = 1024

_SET_LOW_BIT = bytes(byte | 1 for byte in range(256))
_LOW_BIT = bytes(byte & 1 for byte in range(256))
_DIGITS = b"0123456789abcdefghijklmnopqrstuvw"
_UNITS = bytes(_DIGITS[byte % 33] for byte in range(256))
_THIRTY_THREES = bytes(_DIGITS[byte // 33] for byte in range(256))
_SEED = 5381
_MIN_NUMPY_NAME_COUNT = 20
_CHUNK_BYTES = 256
_POWERS = [pow(33, length, 1 << 32) for length in range(_CHUNK_BYTES + 1)]


def compute_gnu_hash(name: bytes, seed: int = _SEED) -> int:
    """h = 33 h + byte, for each byte.

    That is the name read as a number in base 33, which `int` parses at C speed once each byte
    is split into two digits.
    """
    if len(name) > _CHUNK_BYTES:
        for start in range(0, len(name), _CHUNK_BYTES):
            seed = compute_gnu_hash(name[start : start + _CHUNK_BYTES], seed)
        return seed
    if not name:
        return seed
    units, rest = int(name.translate(_UNITS), 33), int(name.translate(_THIRTY_THREES), 33)
    return (seed * _POWERS[len(name)] + units + 33 * rest) & 0xFFFFFFFF


def compute_gnu_hashes(names: list[bytes]) -> list[int]:
    """`compute_gnu_hash` of each of `names`."""
    numpy = accelerator.numpy
    if not numpy or len(names) < _MIN_NUMPY_NAME_COUNT:
        return list(map(compute_gnu_hash, names))
    # A leading NUL adds nothing to a name's sum, and leaves no segment empty.
    data = numpy.frombuffer(b"\0".join([b"", *names]), "uint8")
    lengths = numpy.array(list(map(len, names)))
    ends = (lengths + 1).cumsum()
    powers = numpy.full(lengths.max() + 1, 33, "uint32")
    powers[0] = 1
    powers = powers.cumprod(dtype="uint32")
    exponents = (ends - 1).repeat(lengths + 1) - numpy.arange(len(data))
    sums = numpy.add.reduceat(powers.take(exponents) * data, ends - lengths - 1, dtype="uint32")
    return list((sums + _SEED * powers.take(lengths)).tolist())


def unpack_words(type_code: str, data: bytes | bytearray, order: str) -> array[int]:
    """File bytes as an array of unsigned integers."""
    values = array(type_code, data)
    if order != NATIVE_ORDER:
        values.byteswap()
    return values


class GnuTable(NamedTuple):
    first: int  # the index of the first hashed symbol
    buckets: array[int]
    keys: array[int]  # one for each hashed symbol
    ends: bytes  # 1 where a chain ends

    def find_indexes(self, expected_keys: Iterable[int]) -> list[int]:
        """The indexes of the symbols with these keys. A key's two hashes have adjacent buckets."""
        first, buckets, keys, ends = self
        indexes, bucket_count = [], len(buckets)
        for key in expected_keys if keys else ():
            bucket = key % bucket_count
            for start in (buckets[bucket - 1] - first, buckets[bucket] - first):
                if start >= 0 and key in (chain := keys[start : ends.find(1, start) + 1]):
                    indexes += [n for n, item in enumerate(chain, first + start) if item == key]
        return indexes


def read_gnu_table(image: Image, address: int) -> GnuTable:
    description, order = "the GNU hash table", image.machine.order
    count, first, bloom_size, _ = unpack_words(
        "I", image.read_table(address, 16, description), order
    )
    if bloom_size & (bloom_size - 1) or count > MAX_SYMBOLS:
        raise DamagedError(f"corrupt: {description} has an impossible header")
    address += 16 + bloom_size * image.machine.bits // 8
    buckets = unpack_words(
        "I", image.read_table(address, 4 * count, description) if count else b"", order
    )
    last_index = find_maximum(buckets)
    if not last_index:
        return GnuTable(first, buckets, array("I"), b"")
    if not first <= last_index <= MAX_SYMBOLS:
        raise DamagedError(f"corrupt: {description} names a symbol outside 0..{MAX_SYMBOLS}")
    low_byte = 0 if order == "<" else 3
    for extra_entries in (64, MAX_CHAIN):
        chains = bytearray(
            image.read_up_to(
                address + 4 * count, 4 * (last_index - first + extra_entries), description
            )
        )
        ends = bytes(chains[low_byte : len(chains) & ~3 : 4]).translate(_LOW_BIT)
        if length := ends.find(1, last_index - first) + 1:
            break
    if not length or (length > MAX_CHAIN and ends.find(bytes(MAX_CHAIN), 0, length) >= 0):
        raise DamagedError(
            f"corrupt: a chain in {description} does not end within {MAX_CHAIN} entries"
        )
    del chains[4 * length :]
    chains[low_byte::4] = chains[low_byte::4].translate(_SET_LOW_BIT)
    return GnuTable(first, buckets, unpack_words("I", chains, order), ends[:length])


def read_sysv_count(image: Image, address: int) -> int:
    """The number of symbols, from a SysV hash table."""
    type_code, size = ("Q", 16) if image.machine.name == "s390x" else ("I", 8)
    return unpack_words(
        type_code, image.read_table(address, size, "the hash table"), image.machine.order
    )[1]
