"""The x86-64 decoder, against objdump."""

import re

import pytest

from linkaudit.elf.instructions import decode_instructions
from tests.support.build import run_command
from tests.support.components import require_package_file, require_tool

INSTRUCTION_LINE = re.compile(r"^ +([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
TARGET = re.compile(r"(?:# |^(?:j\w+|call) +)([0-9a-f]+) <")


@pytest.mark.parametrize("name", ["libz.so.1", "libmvec.so.1"])  # libmvec has VEX and EVEX forms
def test_lengths_and_targets_agree_with_objdump(name):
    library = require_package_file(f"/usr/lib/x86_64-linux-gnu/{name}", "libc6 and zlib1g")
    listing = run_command(
        require_tool("objdump"), "-d", "-j", ".text", "--insn-width=16", library
    ).stdout
    lines = INSTRUCTION_LINE.findall(listing)
    assert len(lines) > 1000
    for address_text, code_text, assembly in lines:
        address, code = int(address_text, 16), bytes.fromhex(code_text)
        if code[0] == 0x9B:  # objdump joins fwait to the next instruction
            continue
        (instruction,) = decode_instructions(code, address)
        target = TARGET.search(assembly)
        assert instruction.end == address + len(code), assembly
        decoded = instruction.target and instruction.target % 2**64  # objdump prints it unsigned
        assert decoded == (int(target[1], 16) if target else None), assembly
