"""The names that linkaudit takes from pyelftools, imported without `pdb`.

pyelftools imports `pdb` for a debugging aid. With `asyncio` and `ssl`, that takes 45 ms: three
times as long as pyelftools itself.
"""

import sys
from importlib import import_module
from types import ModuleType

_deferred_pdb = ModuleType("pdb")
sys.modules.setdefault("pdb", _deferred_pdb)
try:
    from elftools.dwarf.dwarfinfo import DwarfConfig, DWARFInfo
    from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG
finally:
    if sys.modules["pdb"] is _deferred_pdb:
        del sys.modules["pdb"]
    vars(_deferred_pdb)["__getattr__"] = lambda name: getattr(import_module("pdb"), name)

__all__ = ["ENUM_DW_AT", "ENUM_DW_FORM", "ENUM_DW_TAG", "DWARFInfo", "DwarfConfig"]
