import sys

from tests.support.build import run_command

SCRIPT = """import sys, linkaudit.dwarf.pyelftools
from elftools.construct import debug
print("pdb" in sys.modules, "asyncio" in sys.modules, debug.pdb.post_mortem.__module__)
import pdb
print(pdb.post_mortem is debug.pdb.post_mortem)"""


def test_pdb_is_imported_on_first_use():
    output = run_command(sys.executable, "-c", SCRIPT).stdout
    assert output.split() == ["False", "False", "pdb", "True"]
