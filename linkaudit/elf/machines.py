"""Parameters of each supported processor architecture."""

from linkaudit.records import NamedTuple


class Machine(NamedTuple):
    name: str
    bits: int
    order: str  # struct's byte-order prefix
    interpreter: str  # the ABI's path for glibc's loader
    cache_flags: tuple[int, ...]  # how ld.so.cache marks this machine's libraries
    copy_relocation: int
    # Calls and TLS accesses. They never bind to a program's canonical PLT entry.
    plt_relocations: frozenset[int]


# Keyed by e_machine, word size and byte order.
MACHINES = {
    (62, 64, "<"): Machine(
        "x86-64", 64, "<", "/lib64/ld-linux-x86-64.so.2", (0x303,),
        5, frozenset({7, 16, 17, 18, 36}),
    ),
    (3, 32, "<"): Machine(
        "i386", 32, "<", "/lib/ld-linux.so.2", (0x3, 0x1),
        5, frozenset({7, 14, 35, 36, 37, 41}),
    ),
    (183, 64, "<"): Machine(
        "aarch64", 64, "<", "/lib/ld-linux-aarch64.so.1", (0xA03,),
        1024, frozenset({1026, 1028, 1029, 1030, 1031}),
    ),
    (21, 64, "<"): Machine(
        "ppc64le", 64, "<", "/lib64/ld64.so.2", (0x503,),
        19, frozenset({2, 21, *range(67, 107), *range(112, 116)}),
    ),
    (22, 64, ">"): Machine(
        "s390x", 64, ">", "/lib/ld64.so.1", (0x403,),
        9, frozenset({11, 54, 55, 56}),
    ),
    (243, 64, "<"): Machine(
        "riscv64", 64, "<", "/lib/ld-linux-riscv64-lp64d.so.1", (0x1003,),
        4, frozenset({5, 7, 9, 11, 12}),
    ),
}  # fmt: skip

# No machine, CUDA, Intel graphics, AMD GPU, BPF.
DEVICE_CODE = frozenset({0, 190, 205, 224, 247})
