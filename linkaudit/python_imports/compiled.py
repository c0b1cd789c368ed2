"""The modules that a compiled extension imports, from its string constants."""

import os
import re

from linkaudit.elf.contents import read_constants
from linkaudit.elf.errors import ElfError
from linkaudit.loader.files import Files
from linkaudit.python_imports.finder import ModuleFinder
from linkaudit.python_imports.names import ENTRY_POINT_PREFIXES, parse_extension_name
from linkaudit.records import NamedTuple


class CompiledImport(NamedTuple):
    name: str
    is_certain: bool  # imported when the extension is initialized; otherwise only named


def is_extension(files: Files, path: str) -> bool:
    file_name = path.rpartition("/")[2]
    parsed = parse_extension_name(file_name)
    if not parsed or file_name != f"{parsed[0]}.so":
        return bool(parsed)
    library = files.get(path)
    if library is None:
        return not file_name.startswith("lib")
    try:
        return any(
            library.file.symbols.find_definition(p + parsed[0]) for p in ENTRY_POINT_PREFIXES
        )
    except ElfError:
        return False


def list_compiled_imports(files: Files, finder: ModuleFinder, path: str) -> list[CompiledImport]:
    """The other extensions whose dotted names are whole C strings in `path`.

    Cython 3.2 and later pack Python's strings into one table, so a C string is a `cimport`. In
    older output it may be an import inside a function, unless the module has a `.pxd` file.
    SIP modules import what they name, and C modules import those whose API capsule they name.
    """
    library = files.get(path)
    try:
        data = read_constants(library.file) if library else b""
    except ElfError:
        return []
    is_cython = b"cython_runtime" in data
    has_only_initial_imports = (is_cython and b"__test__\0" not in data) or b".sip._C_API" in data
    top_level_names = {name for d in finder.search_path for name in finder.root.list_names(d)}
    imports = []
    # A literal prefix makes the search of a large C++ extension many times faster.
    package = re.escape(os.fsencode(finder.get_module_name(path).partition(".")[0]))
    prefix = rb"\0[A-Za-z_]\w*+" if is_cython else package + rb"(?<=\0" + package + b")"
    for match in dict.fromkeys(re.findall(prefix + rb"(?:\.\w++)++(?=\0)", data)):
        name = os.fsdecode(match).lstrip("\0")
        if name.partition(".")[0] not in top_level_names or name.count(".") > 16:
            continue
        spec = finder.specs[name]
        if spec and spec.is_extension and spec.path != path:
            declarations = f"{spec.path.rpartition('/')[0]}/{name.rpartition('.')[2]}.pxd"
            is_certain = has_only_initial_imports or bool(
                finder.root.get_status(declarations)
                if is_cython
                else re.search(re.escape(match) + rb"\.\w*API\0", data)
            )
            imports.append(CompiledImport(name, is_certain))
    return imports
