"""The slurm.conf keys that one libslurm knows, read from its own tables.

A table is an array of structures that each begin with a pointer to a key, and it ends in a null
entry. The top-level one is exported as `slurm_conf_options`. Those of node and partition lines are
not, but a key that only one of them holds leads to it. Without a table, a key counts as known if it
ends any string: the linker merges string tails, so only absence proves anything.
"""

import re
from collections.abc import Iterator, Mapping

from linkaudit.elf.contents import read_constants
from linkaudit.elf.file import ElfFile
from linkaudit.elf.hashes import unpack_words
from linkaudit.elf.image import PF_W, locate_address
from linkaudit.elf.relocations import DT_RELA, DT_RELASZ
from linkaudit.memo import Memo, lazy

MAX_LIBRARY_BYTES = 64 << 20  # of loaded segments; a larger file is searched for strings
_ENTRY_WORDS = range(1, 17)


class ConfKeys:
    def __init__(self, file: ElfFile, anchors: Mapping[str, str]) -> None:
        self._file, self._word_size = file, file.machine.bits // 8
        self._anchors = {record.lower(): anchor for record, anchor in anchors.items()}
        self._segments: list[tuple[int, bytes]] = []
        self._pointers: dict[int, int] = {}  # every word of writable data, relocated
        self._stride = 0
        self._tables: Memo[str, frozenset[str]] = Memo(self._read_table)
        self._in_strings: Memo[str, bool] = Memo(lambda key: key.encode() + b"\0" in self._strings)
        if file.symbols.find_definition("slurm_conf_options"):
            self._load_segments()

    def has_key(self, key: str, record: str = "") -> bool:
        table = self._tables[record.lower()]
        return key.lower() in table if table else self._in_strings[key.lower()]

    def is_ambiguous(self, key: str, record: str = "") -> bool:
        """Whether `has_key` matches only a longer string that ends in `key`."""
        if self.has_table(record) or not self.has_key(key, record):
            return False
        # A record without a table takes a few keys of these two.
        tables = ("nodename", "partitionname") if record else ()
        if any(key.lower() in self._tables[name] for name in tables):
            return False
        return b"\0" + key.lower().encode() + b"\0" not in self._strings

    def has_table(self, record: str = "") -> bool:
        return bool(self._tables[record.lower()])

    @lazy
    def _strings(self) -> bytes:
        return read_constants(self._file).lower()

    def _load_segments(self) -> None:
        file, code = self._file, "Q" if self._word_size == 8 else "I"
        with file.reopen_image() as image:
            if sum(load.file_size for load in image.loads) > MAX_LIBRARY_BYTES:
                return
            for load in image.loads:
                data = image.read(load.offset, load.file_size, "a segment")
                self._segments.append((load.address, data))
                if load.flags & PF_W:
                    padding = -load.address % self._word_size
                    end = len(data) - (len(data) - padding) % self._word_size
                    pointer_addresses = range(
                        load.address + padding, load.address + end, self._word_size
                    )
                    values = unpack_words(code, data[padding:end], file.machine.order)
                    self._pointers.update(zip(pointer_addresses, values, strict=False))
            if size := file.tags.get(DT_RELA) and file.tags.get(DT_RELASZ):
                offset = locate_address(image.loads, file.tags[DT_RELA], "a relocation table")[0]
                table = unpack_words(code, image.read(offset, size, "a table"), file.machine.order)
                self._pointers.update(zip(table[::3], table[2::3], strict=True))

    def _read_key(self, pointer_address: int) -> str:
        address = self._pointers.get(pointer_address, 0)
        for start, data in self._segments if address else ():
            if start <= address < start + len(data):
                match = re.compile(rb"[A-Za-z][\w.]{0,63}(?=\0)").match(data, address - start)
                return match[0].decode().lower() if match else ""
        return ""

    def _read_keys(self, pointer_address: int, step: int) -> Iterator[str]:
        while key := self._read_key(pointer_address):
            yield key
            pointer_address += step

    def _read_table(self, record: str) -> frozenset[str]:
        if not record:
            return self._read_top_level_table()
        anchor = self._anchors.get(record)
        if not (anchor and self._tables[""]):
            return frozenset()
        addresses = {
            start + match.start()
            for start, data in self._segments
            for match in re.finditer(re.escape(anchor.encode()) + b"\0", data)
        }
        pointer_addresses = [
            pointer_address
            for pointer_address, value in self._pointers.items()
            if value in addresses
        ]
        steps = (self._stride, -self._stride)
        keys = frozenset(
            key
            for pointer_address in pointer_addresses
            for step in steps
            for key in self._read_keys(pointer_address, step)
        )
        return keys if len(keys) > 1 else frozenset()

    def _read_top_level_table(self) -> frozenset[str]:
        """The entry size changes between releases: it is the one that makes the array all keys."""
        symbol = self._file.symbols.find_definition("slurm_conf_options")
        for stride in (count * self._word_size for count in _ENTRY_WORDS):
            if symbol and symbol.size % stride == 0:
                keys = list(self._read_keys(symbol.value, stride))
                if keys and len(keys) == symbol.size // stride - 1:
                    self._stride = stride
                    return frozenset(keys)
        return frozenset()
