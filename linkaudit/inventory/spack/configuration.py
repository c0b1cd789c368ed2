"""The `install_tree` and `upstreams` settings of a Spack checkout, merged as Spack merges them.

Scopes, in descending precedence, follow the active environment's spack.yaml:

    up to 0.23   user, $spack/etc/spack, system, defaults; each after its `linux` subdirectory
    1.0          user, $spack/etc/spack, system, defaults; each before the scopes that it includes
    from 1.1     $spack/etc/spack, which includes user, site and system; then defaults

A key written with two colons replaces the lower scopes' value instead of merging with it. If the
result depends on something that only Spack can evaluate, this raises `UsageError`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.substitutions import Substitutions
from linkaudit.records import NamedTuple
from linkaudit.rulebook.documents import parse_yaml, read_source

MAX_SCOPE_COUNT = 200
_VERSION = re.compile(rb'^__version__ = "([0-9]{1,9})\.([0-9]{1,9})', re.MULTILINE)


class _Scope(NamedTuple):
    path: str  # a directory of SECTION.yaml files, or one file with all sections
    uncertainty: str = ""  # why it is unknown whether the scope applies
    is_remote: bool = False


class _Setting(NamedTuple):
    value: Any
    file: str
    scope: _Scope


class Configuration:
    def __init__(self, spack_root: str, variables: Mapping[str, str]) -> None:
        self._spack_root, self._variables = spack_root, variables
        self._version = self._read_version()
        self._substitutions = Substitutions(spack_root, self._version, variables)
        self._documents: dict[str, dict[str, Any]] = {}
        self._visited: set[tuple[str, bool]] = set()
        self._ignores_includes = False
        self._scopes = [
            scope for top in self._list_top_scopes() for scope in self._expand_includes(top)
        ]

    def get_install_tree(self) -> str:
        for setting in self._find_settings("config", "install_tree"):
            root = setting.value
            if isinstance(root, dict):
                root = root.get("root") or root.get("root:")
            if isinstance(root, str):
                root = re.sub(r"\$padding(:\d+)?|\$\{padding(:\d+)?\}", "", root)
                return self._resolve_setting(setting._replace(value=root))
        return f"{self._spack_root}/opt/spack"

    def get_upstream_trees(self) -> list[str]:
        sections = (s.value for s in self._find_settings("upstreams") if isinstance(s.value, dict))
        names = dict.fromkeys(str(key).rstrip(":") for section in sections for key in section)
        settings = (next(self._find_settings("upstreams", n, "install_tree"), None) for n in names)
        return [self._resolve_setting(s) for s in settings if s and isinstance(s.value, str)]

    def _resolve_setting(self, setting: _Setting) -> str:
        if setting.scope.uncertainty:
            _reject_scope(setting.scope)
        return self._substitutions.resolve_path(setting.value, os.path.dirname(setting.file))

    def _find_settings(self, section: str, *keys: str) -> Iterator[_Setting]:
        """The value at `section:keys` in each scope that has one, in descending precedence."""
        for scope in self._scopes:
            if scope.is_remote:
                _reject_scope(scope)
            file, value = self._read_section(scope, section)
            is_override = False
            for key in (section, *keys):
                mapping = value if isinstance(value, dict) else {}
                is_override |= f"{key}:" in mapping
                value = mapping.get(f"{key}:", mapping.get(key))
            if value is not None:
                yield _Setting(value, file, scope)
            if is_override:
                if scope.uncertainty:
                    _reject_scope(scope)
                return

    def _read_section(self, scope: _Scope, section: str) -> tuple[str, Any]:
        """The file that holds `section`, and the mapping in which it is a key."""
        file = scope.path if os.path.isfile(scope.path) else f"{scope.path}/{section}.yaml"
        if file not in self._documents:
            # Unlike os.path.exists, this does not take an unreadable scope for an absent one.
            try:
                os.stat(file)
            except FileNotFoundError, NotADirectoryError:
                document = None
            except (OSError, ValueError) as error:
                raise UsageError(f"cannot read Spack's configuration: {error}") from None
            else:
                document = parse_yaml(file, read_source(file))
            self._documents[file] = document if isinstance(document, dict) else {}
        document = self._documents[file]
        manifest = document.get("spack")
        return file, manifest if isinstance(manifest, dict) else document

    def _read_version(self) -> tuple[int, int]:
        path = f"{self._spack_root}/lib/spack/spack/__init__.py"
        if os.path.isfile(path) and (match := _VERSION.search(read_source(path))):
            return int(match[1]), int(match[2])
        # Only the configuration was copied. etc/spack/site is new in 1.1.
        markers = (f"{self._spack_root}/etc/spack/{name}" for name in ("site", "include.yaml"))
        return (1, 1) if any(map(os.path.exists, markers)) else (1, 0)

    def _list_top_scopes(self) -> Iterator[_Scope]:
        if environment := self._variables.get("SPACK_ENV"):
            yield _Scope(os.path.abspath(f"{environment}/spack.yaml"))
        etc = f"{self._spack_root}/etc/spack"
        paths = [etc]
        if self._version < (1, 1) and "SPACK_DISABLE_LOCAL_CONFIG" not in self._variables:
            user = self._variables.get("SPACK_USER_CONFIG_PATH") or "~/.spack"
            system = self._variables.get("SPACK_SYSTEM_CONFIG_PATH") or "/etc/spack"
            paths = [user, etc, system]
        for path in (*paths, f"{etc}/defaults"):
            directory = self._substitutions.resolve_path(path, os.getcwd())
            if self._version < (1, 0):
                yield _Scope(f"{directory}/linux")
            yield _Scope(directory)

    def _expand_includes(self, scope: _Scope) -> Iterator[_Scope]:
        """`scope`, then the scopes that it includes, depth first."""
        if scope.is_remote:
            yield scope
            return
        if (key := (os.path.realpath(scope.path), bool(scope.uncertainty))) in self._visited:
            return
        if len(self._visited) >= MAX_SCOPE_COUNT:
            raise UsageError(f"{scope.path}: over the limit of {MAX_SCOPE_COUNT} Spack scopes")
        self._visited.add(key)
        yield scope
        file, mapping = self._read_section(scope, "include")
        entries = mapping.get("include:", mapping.get("include"))
        is_default = scope.path.startswith(f"{self._spack_root}/etc/spack/defaults")
        if not isinstance(entries, list) or (self._ignores_includes and not is_default):
            return
        if self._version < (1, 0) and not os.path.isfile(scope.path):
            return  # only an environment could include
        for entry in entries:
            if included := self._create_scope(entry, file, scope):
                yield from self._expand_includes(included)
        if "include:" in mapping and self._version >= (1, 1):
            self._ignores_includes = True

    def _create_scope(self, entry: Any, file: str, parent: _Scope) -> _Scope | None:
        entry = entry if isinstance(entry, dict) else {"path": entry}
        is_included = self._substitutions.evaluate_condition(str(entry.get("when") or "True"))
        if is_included is False:
            return None
        path = self._variables.get(str(entry.get("path_override_env_var")), entry.get("path"))
        if "git" in entry or re.match(r"(?!file:)[a-z]+://", str(path)):
            return _Scope("", f"{file} includes remote configuration", is_remote=True)
        if not isinstance(path, str) or "\0" in path:
            raise UsageError(f"{file}: an entry of 'include' has no valid path")
        path = self._substitutions.resolve_path(path, os.path.dirname(file))
        if os.path.basename(path) == "spack.lock":
            return None
        if is_included is None:
            uncertainty = f"{file} includes {path} under a 'when' that only Spack can evaluate"
        else:
            uncertainty = parent.uncertainty
        if not (entry.get("optional") or uncertainty or os.path.lexists(path)):
            raise UsageError(f"{file}: the included path {path} does not exist")
        return _Scope(path, uncertainty)


def _reject_scope(scope: _Scope) -> NoReturn:
    raise UsageError(
        f"cannot determine Spack's install tree and upstreams: {scope.uncertainty};"
        " name the install tree with --store, or run `spack linkaudit`"
    )
