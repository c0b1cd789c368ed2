"""HTCondor's configuration, as far as files alone decide it.

The order is HTCondor's: the global file, LOCAL_CONFIG_DIR, LOCAL_CONFIG_FILE, LOCAL_CONFIG_DIR
again if it has changed, and `_CONDOR_*` variables. Commands, `use` templates and conditions other
than `defined` and constants are not evaluated. A name that such a condition may set is uncertain,
and a source that cannot be determined is a problem. No message quotes a line or a value.
"""

import os
import re
from collections.abc import Iterator
from itertools import takewhile

from linkaudit.loader.root import Root, join_path
from linkaudit.records import NamedTuple
from linkaudit.site import probing
from linkaudit.site.schedulers import get_condor_home

MAX_FILES = 1000
MAX_VALUE = 1 << 16
_MAX_DEPTH = 32
_MACRO = r"\$\(([\w.]+)(?::([^()]*))?\)"
_ENVIRONMENT_MACRO = r"\$ENV\((\w+)(?::([^()]*))?\)"
_EXCLUDED_FILES = r"^(\..*|.*~|#.*|.*\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$"
_CONSTANTS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DEFAULTS = {"OPSYS": "LINUX", "RELEASE_DIR": "/usr", "LOCAL_DIR": "$(TILDE)", "DOLLAR": "$"}
# HTCondor detects these at run time, so a macro that refers to one may have any value.
_DETECTED = (
    r"(full_)?hostname|tilde|arch|opsys\w+|uname_\w+|utsname_\w+|ip(v[46])?_address\w*"
    r"|detected_\w+|username|real_[ug]id|p?pid|subsystem|localname|is(master|startd|schedd)"
)
_BUILT_IN = "HTCondor's default"


class Value(NamedTuple):
    text: str
    source: str  # file and line


class CondorConfig:
    def __init__(
        self,
        root: Root,
        path: str,
        variables: dict[str, str],
        defaults: dict[str, str] | None = None,
    ) -> None:
        """`defaults` holds the built-in values that depend on the installed release."""
        self.path, self._root, self._variables = path, root, variables
        self.problems: list[str] = []
        self._uncertain: set[str] = set()
        self._values = {"config_root": Value(probing.get_dirname(path), path)}
        self._file_count = 0
        self._define_defaults(_DEFAULTS | self._detect_platform() | (defaults or {}))
        if path:
            self._read_file(path, ())
        self._define_defaults(self._detect_host_names())  # not yet defined in the global file
        if path:
            self._read_local_sources()
        for name, text in variables.items():
            if name.lower().startswith("_condor_"):
                self._set_macro(name[8:], text, f"${name}")

    def get_value(self, name: str, daemon: str = "") -> Value | None:
        value = self._values.get(f"{daemon}.{name}".lower()) or self._values.get(name.lower())
        text = self._expand_macros(value.text) if value else ""
        return Value(text, value.source) if value and text else None

    def get_words(self, name: str, daemon: str = "") -> list[str]:
        value = self.get_value(name, daemon)
        return value.text.replace(",", " ").split() if value else []

    def is_uncertain(self, name: str, daemon: str = "") -> bool:
        """Whether a value depends on a condition or a function that was not evaluated."""
        return self._is_unevaluated(f"$({name}) $({daemon}.{name})")

    def _define_defaults(self, values: dict[str, str]) -> None:
        self._values |= {name.lower(): Value(text, _BUILT_IN) for name, text in values.items()}

    def _detect_platform(self) -> dict[str, str]:
        home, machine = get_condor_home(self._root), os.uname().machine
        values = {"TILDE": home} if home else {}
        if not self._root.sysroot:
            values |= {"UNAME_ARCH": machine, "ARCH": machine.replace("x86_64", "X86_64")}
        return values

    def _detect_host_names(self) -> dict[str, str]:
        """An image has no host name, and qualifying a short one takes a DNS query."""
        if self._root.sysroot or self.get_value("NETWORK_HOSTNAME"):
            return {}
        name = os.uname().nodename
        short_name, _, domain = name.partition(".")
        return {"HOSTNAME": short_name} | ({"FULL_HOSTNAME": name} if domain else {})

    def _lookup_macro(self, match: re.Match[str]) -> str:
        value = self._values.get(match[1].lower())
        return value.text if value else match[2] or ""

    def _lookup_variable(self, match: re.Match[str]) -> str:
        return self._variables.get(match[1], match[2] or "")

    def _expand_macros(self, text: str) -> str:
        for _ in range(_MAX_DEPTH):
            if len(text) > MAX_VALUE or "$" not in text:
                break
            text = re.sub(_MACRO, self._lookup_macro, text, count=64)
            text = re.sub(_ENVIRONMENT_MACRO, self._lookup_variable, text, count=64)
        return text.strip()

    def _is_unevaluated(self, text: str, *, is_path: bool = False) -> bool:
        """In a path, an undefined macro counts too: it may have a built-in default."""
        pending, visited = [text], set()
        while pending:
            text = pending.pop()
            if re.search(r"\$(?!ENV\()\w+\(|\$\([\w.]*\$", text):  # a function, or a computed name
                return True
            for match in re.finditer(_MACRO, text):
                name = match[1].lower()
                if name in self._uncertain:
                    return True
                if name not in self._values:
                    if (is_path and match[2] is None) or re.fullmatch(_DETECTED, name):
                        return True
                elif name not in visited:
                    visited.add(name)
                    pending.append(self._values[name].text)
        return False

    def _set_macro(self, name: str, text: str, source: str) -> None:
        """A self-reference is expanded at assignment, and any other macro on use."""
        own_names = (name.lower(), name.lower().rpartition(".")[2])
        expanded = re.sub(
            _MACRO,
            lambda m: self._lookup_macro(m) if m[1].lower() in own_names else m[0],
            text,
            count=8,
        )
        if expanded == text:
            self._uncertain.discard(own_names[0])
        elif own_names[1] in self._uncertain:
            self._uncertain.add(own_names[0])
        self._values[own_names[0]] = Value(expanded.strip()[:MAX_VALUE], source)

    def _get_source_paths(self, key: str) -> list[str]:
        """The paths that `key` lists. Records a problem if files do not determine them."""
        value = self._values.get(key.lower(), Value("", self.path))
        paths = self.get_words(key)
        if paths and paths[-1].endswith("|"):
            reason = "runs a command"
        elif key.lower() in self._uncertain or self._is_unevaluated(value.text, is_path=True):
            reason = "depends on a macro or condition that was not evaluated"
        elif not all(path.startswith("/") for path in paths):
            reason = "is relative to the daemon's working directory"
        else:
            return paths
        self.problems.append(f"{value.source}: {key} {reason}")
        return []

    def _read_local_sources(self) -> None:
        directories = self._get_source_paths("LOCAL_CONFIG_DIR")
        self._read_directories(directories)
        required = self.get_value("REQUIRE_LOCAL_CONFIG_FILE")
        optional = required is not None and required.text[0].lower() in "f0"
        visited_paths: set[str] = set()
        while self._file_count <= MAX_FILES:  # each file may change the list
            paths = self._get_source_paths("LOCAL_CONFIG_FILE")
            path = next((path for path in paths if path not in visited_paths), "")
            if not path:
                break
            visited_paths.add(path)
            self._read_file(path, (), optional=optional)
        if (new_directories := self._get_source_paths("LOCAL_CONFIG_DIR")) != directories:
            self._read_directories(new_directories)

    def _read_directories(self, directories: list[str]) -> None:
        for directory in directories:
            real = self._root.resolve_directory(directory)
            if real and self._root.get_listing(real) is None:
                self.problems.append(f"{directory}: Permission denied")
            for name in self._select_file_names(self._root.list_names(directory)):
                path = join_path(directory, name)
                if not self._root.list_names(path):  # subdirectories are not read
                    self._read_file(path, (), optional=True)

    def _select_file_names(self, names: list[str]) -> list[str]:
        key = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
        setting = self.get_value(key) or Value(_EXCLUDED_FILES, _BUILT_IN)
        # Python's matcher has no step limit, so a repeated group could run without bound.
        if not re.search(r"\)[*+{]", setting.text) and setting.text.count("*") <= _MAX_DEPTH:
            try:
                return [name for name in names if not re.search(setting.text, name)]
            except re.error, RecursionError, OverflowError:
                pass
        self.problems.append(f"{setting.source}: {key} was not evaluated")
        return []

    def _read_file(
        self,
        path: str,
        include_stack: tuple[str, ...],
        *,
        optional: bool = False,
        certain: bool = True,
    ) -> None:
        real = self._root.get_real_path(path) if path.startswith("/") else None
        self._file_count += 1
        if (
            real in include_stack
            or len(include_stack) >= _MAX_DEPTH
            or self._file_count > MAX_FILES
        ):
            reason = "includes itself" if real in include_stack else "too many included files"
            if self._file_count <= MAX_FILES + 1:
                self.problems.append(f"{path}: {reason}")
        elif real or not optional:
            try:
                text = probing.read_text(self._root, path)
            except OSError as error:
                if error.strerror != "not a regular file" or not optional:
                    self.problems.append(f"{path}: {error.strerror}")
            else:
                self._parse_text(text, path, (*include_stack, real or path), certain)

    def _parse_text(
        self, text: str, path: str, include_stack: tuple[str, ...], certain: bool
    ) -> None:
        branches: list[list[bool | None]] = []  # each open `if`, with its conditions so far
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        for number, first in lines:
            line, source = _join_continuations(first, lines), f"{path} line {number}"
            word, rest = (*line.split(None, 1), "", "")[:2]
            active = _evaluate_branches(branches)
            active = None if active and not certain else active
            setting = re.fullmatch(r"((?:[\w.]|\$\([\w.]+\))++)\s*(@=|=|:)\s*(.*)", line)
            if setting and not re.match(r"(?i)(include|error|warning)\s*:", line):
                name, operator, value = setting.groups()
                if operator == "@=":
                    value = " ".join(takewhile(f"@{value}".__ne__, (text for _, text in lines)))
                if active is None:
                    self._uncertain.add(self._expand_macros(name).lower())
                elif active:
                    self._set_macro(self._expand_macros(name), value, source)
            elif word.lower() == "if" and len(branches) < _MAX_DEPTH:
                branches.append([self._evaluate_condition(rest)])
            elif word.lower() in ("elif", "else") and branches:
                branches[-1].append(self._evaluate_condition(rest or "true"))
            elif word.lower() == "endif" and branches:
                branches.pop()
            elif active is False or not line or re.match(r"(?i)\[|use\s|warning\s*:", line):
                continue
            elif include := re.fullmatch(r"(?i)@?include\b([^:]*):\s*(.*)", line):
                self._include_file(
                    include[1].lower(), include[2], source, include_stack, bool(active)
                )
            elif line.startswith("\ufeff"):
                self.problems.append(f"{path}: begins with a byte-order mark")
            elif active:
                self.problems.append(f"{source}: HTCondor rejects this line")
        if branches:
            self.problems.append(f"{path}: an `if` has no `endif`")

    def _include_file(
        self, options: str, name: str, source: str, include_stack: tuple[str, ...], certain: bool
    ) -> None:
        if "command" in options or name.endswith("|"):
            self.problems.append(f"{source}: include runs a command")
        elif self._is_unevaluated(name, is_path=True):
            self.problems.append(f"{source}: include depends on a macro that was not evaluated")
        else:
            path = join_path(
                probing.get_dirname(source.rpartition(" line ")[0]), self._expand_macros(name)
            )
            self._read_file(path, include_stack, optional="ifexist" in options, certain=certain)

    def _evaluate_condition(self, text: str) -> bool | None:
        if self._is_unevaluated(text):
            return None
        words = self._expand_macros(text.lstrip("! ")).lower().split() or ["false"]
        if words[0] != "defined":
            result = _CONSTANTS.get(" ".join(words))
        elif len(words) > 1 and self.is_uncertain(words[1]):
            result = None
        else:
            result = len(words) > 1 and self.get_value(words[1]) is not None
        return None if result is None else result != text.startswith("!")


def _join_continuations(first: str, lines: Iterator[tuple[int, str]]) -> str:
    parts = [] if first.startswith("#") else [first]
    while parts and parts[-1].endswith("\\"):
        next_line = next(lines, (0, ""))[1]
        if next_line.startswith("#"):  # HTCondor keeps a comment's last character
            next_line = next_line[-1]
        parts[-1:] = parts[-1][:-1], next_line
    return "".join(parts)


def _evaluate_branches(branches: list[list[bool | None]]) -> bool | None:
    """Whether a line is active; None if that depends on a condition that was not evaluated."""
    if any(True in branch[:-1] or branch[-1] is False for branch in branches):
        return False
    return None if any(None in branch for branch in branches) else True
