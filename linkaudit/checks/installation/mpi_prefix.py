"""An Open MPI whose files are not under the prefix where libopen-pal searches for them."""

import os
from collections.abc import Iterator

from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.contents import find_byte_strings
from linkaudit.globs import Globs
from linkaudit.inventory.file_roles import may_exist
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.prefix import get_prefix
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.probing import search_constants

_KIND = "open-pal"
_PREFIX_VARIABLE = "OPAL_PREFIX"


class Check(ProcessCheck):
    DATA = ("prefix_patterns", "override_variables", "essential_components", "tools")

    def prepare(self) -> None:
        self._configured_prefixes: Memo[Object, str] = Memo(self._read_configured_prefix)
        self._essential_components = Globs(self.rule.data["essential_components"])

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        get_variable = process.environment.get
        if any(map(get_variable, self.rule.data["override_variables"])):
            return
        # A program that loads the library later, such as Julia, may set OPAL_PREFIX itself.
        if not process.main.file.is_program:
            return
        for library in self.context.libraries.list_loaded(process, _KIND)[:1]:
            if library in process.added and (fact := self._check_library(process, library)):
                yield fact

    def _check_library(self, process: Process, library: Object) -> Fact | None:
        root, directory = self.context.root, os.path.dirname(library.real_path)
        prefix, override = get_prefix(directory), process.environment.get(_PREFIX_VARIABLE)
        expected = override or self._configured_prefixes[library]
        if not expected.startswith("/") or root.get_real_path(expected) == prefix:
            return None
        components = f"{directory}/openmpi"
        has_components = any(n in self._essential_components for n in root.list_names(components))
        required = components if has_components else f"{prefix}/share/openmpi"
        # Without `required`, the library is a bundled copy and not part of an installation.
        if not root.is_directory(required):
            return None
        if may_exist(root, expected + required.removeprefix(prefix)):
            return None
        case = "" if has_components or self._is_failing_tool(process, prefix) else "built-in"
        return self.rule.create_fact(
            case,
            cause=[prefix],
            objects=[library],
            details=[
                (_PREFIX_VARIABLE, override or "unset"),
                ("does not exist", expected + required.removeprefix(prefix)),
            ],
            prefix=prefix,
            expected=expected,
            source=f"its {_PREFIX_VARIABLE}" if override else "its compiled-in prefix",
        )

    def _is_failing_tool(self, process: Process, prefix: str) -> bool:
        directory, name = os.path.split(process.main.real_path)
        required_file = self.rule.data["tools"].get(name)
        return bool(
            required_file
            and directory == f"{prefix}/bin"
            and self.context.root.get_real_path(f"{prefix}/{required_file}")
        )

    def _read_configured_prefix(self, library: Object) -> str:
        """Empty if it is unknown, or does not determine where `library` searches."""
        if "dladdr" in library.file.symbols.imports:  # a build that locates itself
            return ""
        patterns = self.rule.data["prefix_patterns"]
        prefix = next(filter(None, (search_constants(library, p) for p in patterns)), "")
        if not prefix or may_exist(self.context.root, f"{prefix}/share/openmpi"):
            return prefix
        libdir = os.fsencode(os.path.dirname(library.real_path))  # as in --libdir=/other/lib
        return "" if find_byte_strings(library.file, [b"\0" + libdir + b"\0"]) else prefix
