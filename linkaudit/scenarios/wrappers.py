"""Finding the script through which people start a program."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from linkaudit.elf.errors import ElfError
from linkaudit.elf.image import Source
from linkaudit.errors import LinkauditError
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Object
from linkaudit.loader.root import Root, join_path
from linkaudit.memo import Memo
from linkaudit.prefix import list_prefixes
from linkaudit.records import NamedTuple

if TYPE_CHECKING:
    from linkaudit.shell import Invocation

MAX_SCRIPT_BYTES = 256 << 10
_MAX_NESTING = 3
_MAX_SCRIPTS = 16  # that name one program
_COMMAND_DIRECTORIES = ("bin", "sbin")
_WRAPPED_SUFFIXES = ("bin", "real", "exe", "x", "orig", "elf", "binary", "wrapped")
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")

type _Arguments = tuple[str, ...] | None  # None stands for any


class Wrapper(NamedTuple):
    script: str
    environment: Environment
    is_resolved: bool  # its library path is known


class Wrappers:
    def __init__(self, root: Root) -> None:
        self._root = root
        self._directories: Memo[str, list[tuple[str, frozenset[str]]]] = Memo(self._list_nearby)
        self._holds_commands: Memo[str, bool] = Memo(
            lambda path: (
                path.rpartition("/")[2] in _COMMAND_DIRECTORIES and len(list_prefixes(path)) == 1
            )
        )
        self._scripts_by_word: Memo[str, dict[bytes, list[str]]] = Memo(self._index_scripts)
        self._invocations: Memo[tuple[str, Environment, _Arguments], list[Invocation] | None] = (
            Memo(lambda key: self._interpret(*key))
        )

    def find_by_name(self, program: Object, environment: Environment) -> list[Wrapper]:
        """Such as `app` for app.bin, or bin/app for libexec/app. It costs no system call."""
        directory, _, name = program.real_path.rpartition("/")
        names = dict.fromkeys([name, _strip_wrapped_suffix(name)])
        if not self._is_command(program):
            names[f"{name}.sh"] = None
        return [
            wrapper
            for nearby, listing in self._directories[directory]
            for script_name in names
            if script_name in listing and (nearby, script_name) != (directory, name)
            for wrapper in self._read_wrapper(join_path(nearby, script_name), program, environment)
        ]

    def find_by_text(self, program: Object, environment: Environment) -> list[Wrapper]:
        """The scripts that name the program. People start a command directly, so it has none."""
        directory, _, name = program.real_path.rpartition("/")
        if self._is_command(program):
            return []
        scripts = [
            script
            for nearby, _ in self._directories[directory]
            for script in self._scripts_by_word[nearby].get(os.fsencode(name), ())
        ]
        return [
            wrapper
            for script in scripts[:_MAX_SCRIPTS]
            for wrapper in self._read_wrapper(script, program, environment)
        ]

    def _is_command(self, program: Object) -> bool:
        directory, _, name = program.real_path.rpartition("/")
        return self._holds_commands[directory] and name == _strip_wrapped_suffix(name)

    def _list_nearby(self, directory: str) -> list[tuple[str, frozenset[str]]]:
        """Where a wrapper may be, with each directory's listing."""
        paths = [directory or "/"]
        if directory.rpartition("/")[2] not in _COMMAND_DIRECTORIES:
            paths.append(os.path.dirname(directory) or "/")
        paths += [
            join_path(p, name) for p in list_prefixes(directory) for name in _COMMAND_DIRECTORIES
        ]
        real_paths = dict.fromkeys(filter(None, map(self._root.resolve_directory, paths)))
        return [(path, self._root.get_listing(path) or frozenset()) for path in real_paths]

    def _read_wrapper(
        self, script: str, program: Object, environment: Environment
    ) -> list[Wrapper]:
        if self._root.get_real_path(script) == program.real_path or not (
            text := self._read_script(script)
        ):
            return []
        wrappers = list(self._follow(script, program, environment, None))
        if not any(wrapper.is_resolved for wrapper in wrappers):
            # An option may select the environment; the run without arguments is a real one too.
            plain = self._follow(script, program, environment, ())
            wrappers = [wrapper for wrapper in plain if wrapper.is_resolved] or wrappers
        invocations = self._invocations[script, environment, None]
        is_opaque = invocations is None or not all(call.program for call in invocations)
        if not wrappers and is_opaque and b"LD_LIBRARY_PATH" in text:
            return [Wrapper(script, environment, is_resolved=False)]
        return [wrapper._replace(script=script) for wrapper in wrappers]

    def _follow(
        self,
        script: str,
        program: Object,
        environment: Environment,
        arguments: _Arguments,
        depth: int = _MAX_NESTING,
    ) -> Iterator[Wrapper]:
        for call in self._invocations[script, environment, arguments] or ():
            is_resolved = call.unknown_variables.isdisjoint(_LOADER_VARIABLES)
            inner = Environment(call.environment.variables, call.environment.cwd or environment.cwd)
            if call.program and self._root.get_real_path(call.program) == program.real_path:
                yield Wrapper(script, inner, is_resolved)
            elif call.program and depth > 1 and self._read_script(call.program):
                for wrapper in self._follow(call.program, program, inner, arguments, depth - 1):
                    yield wrapper._replace(is_resolved=is_resolved and wrapper.is_resolved)

    def _interpret(
        self, script: str, environment: Environment, arguments: _Arguments
    ) -> list[Invocation] | None:
        """None for a script in another language, or one past the interpreter's limits."""
        from linkaudit.shell import find_invocations

        with suppress(LinkauditError):
            return find_invocations(self._root, script, environment, arguments)
        return None

    def _index_scripts(self, directory: str) -> dict[bytes, list[str]]:
        scripts: dict[bytes, list[str]] = {}
        for name in self._root.list_names(directory):
            path = join_path(directory, name)
            for word in set(re.findall(rb"[\w.+-]+", self._read_script(path))):
                scripts.setdefault(word, []).append(path)
        return scripts

    def _read_script(self, path: str) -> bytes:
        """Empty unless it is an executable `#!` script of at most MAX_SCRIPT_BYTES."""
        with (
            suppress(ElfError, OSError),
            Source(self._root.get_host_path(self._root.resolve_path(path))) as file,
        ):
            is_candidate = file.status.st_mode & 0o111 and 2 <= file.size <= MAX_SCRIPT_BYTES
            if is_candidate and file.read(0, 2, "the script") == b"#!":
                return file.read(0, file.size, "the script")
        return b""


def _strip_wrapped_suffix(name: str) -> str:
    """`app` for app.bin, app-real or .app-wrapped."""
    index = max(map(name.rfind, "._-"))
    stem = name[:index] if index > 0 and name[index + 1 :] in _WRAPPED_SUFFIXES else name
    return stem.lstrip("._")
