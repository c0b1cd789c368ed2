"""slurm.conf, read as libslurm reads it.

A comment runs from an unescaped `#` to the end of the line, even inside quotes. After it is gone,
an odd number of trailing backslashes joins the next line. Then each backslash escapes one
character. What is left is `Include PATH` at column 0, or one `key=value`; only a record such as
`NodeName` takes more pairs on its line.

A problem gives file, line and key. It never quotes a value or unparsed text, which may be a secret.
A trailing backslash can join such text to the previous value, so `redacted_value` omits it.
"""

import re
import stat
from collections.abc import Collection, Iterator
from itertools import accumulate

from linkaudit.loader.root import Root, join_path
from linkaudit.records import NamedTuple
from linkaudit.site.probing import get_dirname, read_text
from linkaudit.site.versions import Version

MAX_FILES = 1000
MAX_DEPTH = 64
MAX_BYTES = 16 << 20
SYNTAX, UNREADABLE, LOOP, LIMIT = "syntax", "unreadable", "loop", "limit"

# From this release on a relative Include is resolved beside slurm.conf, not the including file.
INCLUDES_BESIDE_MAIN_FILE_FROM = (23, 2)

_BLANKS = " \t\n\r\f\v"
_PAIR_PATTERN = r'(?a)\s*+([\w.]++)\s*+[-*+/]?=\s*+(?:"([^"]*)"|(\S+))(?=\s|$)'
_PLUGIN_NAME = r"none|openmpi|pmi2|pmix(_v\d\d?)?|cray_shasta|(auth/)?(munge|none|slurm|jwt)"
_REDACTED = "<continuation not shown>"


class Setting(NamedTuple):
    key: str
    value: str
    path: str
    line: int
    redacted_value: str  # the only form of `value` that may be printed
    record: str = ""  # the first key of its line, if it is a later one

    @property
    def label(self) -> str:
        """The key for a message. Padded base64 parses as a key with the value `=`."""
        return "(key not shown)" if self.value == "=" else self.key


class Problem(NamedTuple):
    kind: str
    path: str  # the file that has the problem
    text: str


class SlurmConf:
    def __init__(
        self, root: Root, path: str, records: Collection[str], version: Version = ()
    ) -> None:
        """`version` is that of the libslurm that reads the file; empty if unknown."""
        self.path, self._version = path, version
        self.files: list[str] = []
        self.settings: list[Setting] = []
        self.problems: list[Problem] = []
        self._root, self._records = root, {name.lower() for name in records}
        self._settings_by_key: dict[str, Setting] = {}
        self._byte_count = 0
        self._read_file(path, (), "")

    def get_setting(self, key: str) -> Setting | None:
        """The last top-level setting of `key`, which overrides earlier ones."""
        return self._settings_by_key.get(key.lower())

    def get_value(self, key: str, default: str = "") -> str:
        """The redacted value of `key`."""
        setting = self.get_setting(key)
        return setting.redacted_value if setting else default

    @property
    def is_complete(self) -> bool:
        return all(problem.kind == SYNTAX for problem in self.problems)

    def _read_file(self, path: str, include_stack: tuple[str, ...], origin: str) -> None:
        real, status = self._root.get_real_path(path) or path, self._root.get_status(path)
        if real in include_stack:
            self.problems.append(Problem(LOOP, path, f"{path} includes itself{origin}"))
            return
        if include_stack and status and stat.S_ISDIR(status.st_mode):
            return  # libslurm opens it and reads no line
        self._byte_count += status.st_size if status else 0
        if (
            len(self.files) >= MAX_FILES
            or len(include_stack) >= MAX_DEPTH
            or self._byte_count > MAX_BYTES
        ):
            limits = f"{MAX_FILES} files, {MAX_DEPTH} levels or {MAX_BYTES >> 20} MiB"
            if not any(problem.kind == LIMIT for problem in self.problems):
                self.problems.append(Problem(LIMIT, path, f"{path}: over the limit of {limits}"))
            return
        self.files.append(path)
        try:
            text = read_text(self._root, path)
        except OSError as error:
            self.problems.append(Problem(UNREADABLE, path, f"{path}: {error.strerror}{origin}"))
            return
        for number, line, join_offsets in _read_logical_lines(text):
            if include := re.match(r"(?ai)include\s+(\S*)", line):
                name_length = min(join_offsets, default=len(line)) - include.start(1)
                target = self._resolve_include(include[1], name_length, path)
                self._read_file(
                    target, (*include_stack, real), f" (Include in {path} line {number})"
                )
                rest, last_key = line[include.end() :], "Include"
            else:
                rest, last_key = self._parse_pairs(line, join_offsets, path, number)
            if rest := rest.strip(_BLANKS):
                cause = f"the text after the value of {last_key}" if last_key else "it as KEY=VALUE"
                cause = "a byte-order mark" if rest[0] == "\ufeff" else cause
                message = f"{path} line {number}: Slurm cannot parse {cause}"
                self.problems.append(Problem(SYNTAX, path, message))

    def _redact_value(self, value: str, own_length: int) -> str:
        """Omit the text after `own_length`, unless it completes a plugin name or an existing path.

        A redacted value therefore selects the same plugins and files as `value`.
        """
        if own_length >= len(value) or re.fullmatch(_PLUGIN_NAME, value):
            return value
        entries = []
        for entry in value.split(":"):
            is_printable = len(entry) <= max(own_length, 0) or self._has_file(entry, self.path)
            entries.append(entry if is_printable else entry[: max(own_length, 0)] + _REDACTED)
            own_length -= len(entry) + 1
        return ":".join(entries)

    def _has_file(self, name: str, including: str) -> bool:
        return any(
            self._root.get_real_path(join_path(get_dirname(path), name))
            for path in (including, self.path)
        )

    def _resolve_include(self, text: str, own_length: int, including: str) -> str:
        cluster = self.get_setting("ClusterName")
        name = text.replace("%c", cluster.value.lower()) if cluster else text
        if not self._has_file(name, including):  # then the problem quotes the name
            name = text if own_length >= len(text) else text[: max(own_length, 0)] + _REDACTED
            name = name.replace("%c", self.get_value("ClusterName", "%c").lower())
        beside_including, beside_main = (
            join_path(get_dirname(including), name),
            join_path(get_dirname(self.path), name),
        )
        if self._version:
            return (
                beside_main if self._version >= INCLUDES_BESIDE_MAIN_FILE_FROM else beside_including
            )
        if self._root.get_real_path(beside_including) != self._root.get_real_path(beside_main):
            text = (
                f"{including}: the file that its relative Include names depends on Slurm's version"
            )
            self.problems.append(Problem(LIMIT, including, text))
        return beside_main if self._root.get_real_path(beside_main) else beside_including

    def _parse_pairs(
        self, line: str, join_offsets: list[int], path: str, number: int
    ) -> tuple[str, str]:
        """Record a line's settings. Returns the unparsed rest, and the last key's label."""
        pair, offset, record, label = re.compile(_PAIR_PATTERN), 0, "", ""
        while match := pair.match(line, offset):
            key, offset = match[1], match.end()
            group = 3 if match[3] else 2
            value, redacted_value = match[group], _REDACTED
            if not record:  # only top-level values are printed
                end = next((index for index in join_offsets if index > match.start(1)), offset)
                redacted_value = self._redact_value(value, end - match.start(group))
            setting = Setting(key, value, path, number, redacted_value, record)
            self.settings.append(setting)
            label = setting.label
            if not record:
                self._settings_by_key[key.lower()], record = setting, key
                if key.lower() not in self._records:
                    break
        return line[offset:], label


def _read_logical_lines(text: str) -> Iterator[tuple[int, str, list[int]]]:
    """Each joined line: its first line number, its text, and the offsets of its continuations."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if comment := "#" in line and re.match(r"(?:[^\\#]++|\\.?)*+", line):
            line = comment[0]
        stripped = line.rstrip(_BLANKS)
        if (len(stripped) - len(stripped.rstrip("\\"))) % 2:
            parts.append(stripped[:-1])
            continue
        if parts or stripped:
            parts = [re.sub(r"\\(.)", r"\1", p) if "\\" in p else p for p in (*parts, line)]
            yield number + 1 - len(parts), "".join(parts), list(accumulate(map(len, parts[:-1])))
        parts = []
