"""Matching of libraries against conditions in a rule's data.

A matcher is a mapping of named alternatives. A file matches an alternative if it satisfies every
condition in it. A condition lists values, of which any one is sufficient:

    soname       its soname matches one of these globs
    other_than   its soname matches none of these
    path         its path, with or without symlinks, matches one of these globs
    imports      it imports one of these symbols
    defines      it defines one of these symbols
    lacks        it neither defines nor imports any of these
    environment  the process has one of these NAME=GLOB settings, in any letter case
    contains     one of these strings is among its constants; tried last, since it reads the file
"""

from linkaudit.elf.contents import find_byte_strings
from linkaudit.globs import Globs
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.memo import Memo
from linkaudit.rulebook.documents import Node

_CONDITION_KEYS = (
    "soname",
    "other_than",
    "path",
    "imports",
    "defines",
    "lacks",
    "environment",
    "contains",
)


class _Alternative:
    def __init__(self, node: Node) -> None:
        node.check_keys(_CONDITION_KEYS)
        self.is_name_only = node.value.keys() <= {"soname", "other_than"}
        self._soname = Globs(node.get_strings("soname") or ["*"])
        self._other_than = Globs(node.get_strings("other_than"))
        self._path, self._imports = (
            Globs(node.get_strings("path") or ["*"]),
            node.get_strings("imports"),
        )
        self._defines, self._lacks = node.get_strings("defines"), node.get_strings("lacks")
        self._settings = [setting.partition("=") for setting in node.get_strings("environment")]
        self.contains = [text.encode() for text in node.get_strings("contains")]

    def matches_name(self, name: str) -> bool:
        return name in self._soname and name not in self._other_than

    def matches_metadata(self, library: Object, environment: Environment) -> bool:
        """Evaluate every condition except `contains`, which reads the file."""
        symbols = library.file.symbols
        settings = (
            environment.get(name).upper() in Globs([value.upper()])
            for name, _, value in self._settings
        )
        return (
            self.matches_name(library.label)
            and (library.path in self._path or library.real_path in self._path)
            and (not self._imports or not symbols.imports.keys().isdisjoint(self._imports))
            and (not self._defines or any(map(symbols.find_definition, self._defines)))
            and not any(
                symbols.find_definition(name) or name in symbols.imports for name in self._lacks
            )
            and (not self._settings or any(settings))
        )

    def matches(self, library: Object, environment: Environment) -> bool:
        return self.matches_metadata(library, environment) and (
            not self.contains or bool(find_byte_strings(library.file, self.contains))
        )


class FileMatcher:
    def __init__(self, node: Node) -> None:
        self._alternatives = [_Alternative(node.get_child(name)) for name in node.value]
        self.matches: Memo[tuple[Object, Environment], bool] = Memo(
            lambda key: any(alternative.matches(*key) for alternative in self._alternatives)
        )
        self.matches_metadata: Memo[tuple[Object, Environment], bool] = Memo(
            lambda key: any(
                not alternative.contains and alternative.matches_metadata(*key)
                for alternative in self._alternatives
            )
        )

    def matches_name(self, name: str) -> bool:
        """Whether `name` alone is sufficient for a match."""
        return any(
            alternative.is_name_only and alternative.matches_name(name)
            for alternative in self._alternatives
        )
