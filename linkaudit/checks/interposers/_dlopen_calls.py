"""The arguments with which a file calls `dlopen`."""

import os

from linkaudit.elf.call_sites import CodeReader
from linkaudit.elf.file import ElfFile
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context


class DlopenCall(NamedTuple):
    names: frozenset[str]  # the constant file names
    has_computed_name: bool
    flags: frozenset[int]  # the constants in its second argument


def create_call_cache(_context: Context) -> Memo[ElfFile, list[DlopenCall]]:
    """For `context.get_shared`."""
    return Memo(_read_calls)


def _read_calls(file: ElfFile) -> list[DlopenCall]:
    if file.machine.name != "x86-64":
        return []
    calls = []
    with file.reopen_image() as image:
        reader = CodeReader(file, image)
        for function, position in reader.find_calls("dlopen"):
            addresses, is_complete = function.trace_argument(position, 0)
            strings = [reader.read_string(address) for address in addresses - {0}]
            calls.append(
                DlopenCall(
                    frozenset(map(os.fsdecode, filter(None, strings))),
                    not is_complete or None in strings,
                    frozenset(function.trace_argument(position, 1).constants),
                )
            )
    return calls
