"""An extension that was compiled for a NumPy whose C API the installed one does not offer.

The API is a table of pointers in a capsule, so no symbol shows the mismatch. NumPy's headers leave
strings in each extension that uses it, which tell their release.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.contents import read_chunks
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.python_imports.finder import find_site_directory, get_site_version
from linkaudit.python_imports.names import ENTRY_POINT_PREFIXES, parse_extension_name
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario

_LEADING_CHUNKS = 3  # C strings precede embedded GPU code, which may take hundreds of MiB.


class _Numpy(NamedTuple):
    directory: str
    version: str

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")[:2]))


class Check(ProcessCheck):
    DATA = ("imports", "numpy_1", "numpy_2", "minimum")

    def prepare(self) -> None:
        data = self.rule.data
        self._signatures = [[text.encode() for text in texts] for texts in data["numpy_1"]]
        self._marker, self._minimum = data["numpy_2"].encode(), data["minimum"].encode()
        self._installed: Memo[str, _Numpy | None] = Memo(self._find_numpy)

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        extension = process.head
        parsed = parse_extension_name(extension.path.rpartition("/")[2])
        symbols = extension.file.symbols
        if not parsed or not all(name in symbols.imports for name in self.rule.data["imports"]):
            return
        if not any(symbols.find_definition(prefix + parsed[0]) for prefix in ENTRY_POINT_PREFIXES):
            return
        if scenario.python:
            search_path = list(scenario.python.import_path)
        else:
            entries = process.environment.get("PYTHONPATH").split(":")
            site_directory = find_site_directory(extension.path)
            version = parsed[1] or get_site_version(site_directory)
            # The caller's PYTHONPATH may be meant for another interpreter.
            entries = [e for e in entries if get_site_version(f"{e}/") in ("", version)]
            search_path = [entry for entry in (*entries, site_directory) if entry.startswith("/")]
        numpy = next(filter(None, map(self._installed.__getitem__, search_path)), None)
        if numpy is None or extension.path.startswith(f"{numpy.directory}/"):
            return
        is_numpy_1, minimum = self._read_requirement(extension)
        if is_numpy_1 and numpy.release >= (2,):
            yield self._create_fact("", extension, numpy, "")
        elif numpy.release < minimum:
            yield self._create_fact("old", extension, numpy, ".".join(map(str, minimum)))

    def _find_numpy(self, directory: str) -> _Numpy | None:
        root, package = self.context.root, f"{directory}/numpy"
        if "__init__.py" not in root.list_names(package):
            return None
        with suppress(OSError):
            pattern = rb"""(?m)^(?:short_)?version\b[^=\n]*= ["'](\d{1,4}\.\d{1,4}(?:\.\d+)?)"""
            if match := re.search(pattern, root.read_file(f"{package}/version.py")):
                return _Numpy(package, match[1].decode())
        pattern_text = r"numpy-(\d{1,4}\.\d{1,4}(?:\.\d+)?).*\.(?:dist|egg)-info"
        matches = [m for name in root.list_names(directory) if (m := re.match(pattern_text, name))]
        return _Numpy(package, matches[0][1]) if len(matches) == 1 else None

    def _read_requirement(self, extension: Object) -> tuple[bool, tuple[int, ...]]:
        """Whether it was compiled with NumPy 1's headers, and the oldest release that it names."""
        present: set[bytes] = set()
        is_numpy_2, minimum = False, tuple[int, ...]()
        for index, chunk in enumerate(read_chunks(extension.file)):
            if index >= _LEADING_CHUNKS and (is_numpy_2 or not present):
                break
            if b"numpy." in chunk:
                is_numpy_2 = is_numpy_2 or self._marker in chunk
                present.update(t for texts in self._signatures for t in texts if t in chunk)
                if match := re.search(self._minimum, chunk):
                    minimum = tuple(map(int, match.groups()))
        return not is_numpy_2 and any(map(present.issuperset, self._signatures)), minimum

    def _create_fact(self, case: str, extension: Object, numpy: _Numpy, minimum: str) -> Fact:
        site_directory = find_site_directory(extension.path) or extension.origin
        package = re.split(r"[/.]", extension.path.removeprefix(f"{site_directory}/"))[0]
        return self.rule.create_fact(
            case,
            cause=[numpy.directory, package],
            objects=[extension, numpy.directory],
            details=[("extension", extension.path), (f"NumPy {numpy.version}", numpy.directory)],
            package=package,
            version=numpy.version,
            minimum=minimum,
        )
