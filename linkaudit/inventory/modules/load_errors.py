"""Describing a failed load without quoting the modulefile.

Modulefiles hold licence keys and passwords, and the module tools, Tcl and Lua quote source text in
their errors. So the tool's output is never copied. A description consists of phrases that match an
allowlist in the `modules` table, the modulefile's path and line, and the command and variable name
on that line.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from linkaudit.records import NamedTuple

_MAX_MESSAGE_LENGTH = 400
_MAX_PARSED_LENGTH = 1 << 14
_MAX_MODULEFILE_BYTES = 1 << 20
_LMOD_TITLE = "Lmod has detected the following error:"
_UNRECOGNISED = "the modulefile raised an error; `module load` shows its text"


class LoadError(NamedTuple):
    message: str  # equal for all modules that fail for one cause
    statement: str = ""  # such as "line 3, setenv LICENSE_FILE"
    is_refusal: bool = False  # the site forbids the module, or it needs an argument


class _ToolError(NamedTuple):
    """`text` may quote the modulefile. `affixes` go before and after it, and give its location."""

    text: str
    affixes: tuple[str, str] = ("", "")
    path: str = ""
    line_number: int = 0


class ErrorParser:
    def __init__(self, table: Mapping[str, Any]) -> None:
        self._safe_patterns: list[str] = table["safe_errors"]
        self._commands: list[str] = table["modulefile_commands"]
        self._refusals = [re.escape(text).replace(r"\*", r"\S+") for text in table["refusals"]]

    def parse_error(self, stderr: str) -> LoadError | None:
        """The first error in a tool's standard error, if there is one."""
        error = _parse_lmod_error(stderr) or _parse_modulecmd_error(stderr)
        if error is None:
            return None
        refusal = next(filter(None, (re.match(p, error.text) for p in self._refusals)), None)
        phrase = self._select_safe_phrase(error.text)
        if refusal:
            return LoadError(phrase or refusal[0], is_refusal=True)
        prefix, suffix = error.affixes
        if not phrase and error.path and not (prefix or suffix):
            prefix = f"{error.path}: "
        message = f"{prefix}{phrase or _UNRECOGNISED}{suffix}"[:_MAX_MESSAGE_LENGTH]
        return LoadError(message, self._describe_statement(error) if any(error.affixes) else "")

    def _select_safe_phrase(self, text: str) -> str:
        if match := re.match(r'invalid command name "(.*?)"|.*? \(global \'(.*?)\'\)', text):
            from difflib import get_close_matches

            # Any other word could be a value that a missing line continuation made a command.
            if get_close_matches(match[1] or match[2] or "", self._commands, 1, 0.8):
                return match[0] if match[1] else f"{self._match_allowlist(text)} '{match[2]}'"
        return self._match_allowlist(text)

    def _match_allowlist(self, text: str) -> str:
        for pattern in self._safe_patterns:
            if match := re.match(pattern, text):
                return "".join(filter(None, match.groups())) if match.groups() else match[0]
        return ""

    def _describe_statement(self, error: _ToolError) -> str:
        lines = _read_lines(error.path)
        line_number = error.line_number or _find_quoted_word(error.text, lines)
        if not 0 < line_number <= len(lines):
            return ""
        parts = [] if error.line_number else [f"line {line_number}"]
        match = re.match(r"""\s*([\w-]+)[\s({"']+([A-Za-z_]\w*)[\s"',]""", lines[line_number - 1])
        if match and match[1] in self._commands and match[1].endswith(("env", "path")):
            parts.append(f"{match[1]} {match[2]}")
        return ", ".join(parts)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text[:_MAX_PARSED_LENGTH].split())


def _parse_lmod_error(stderr: str) -> _ToolError | None:
    _, title, body = stderr.partition(_LMOD_TITLE)
    if not title:
        return None
    body, _, load_stack = body.partition("While processing the following")
    text = _collapse_whitespace(body.partition("Please check the")[0])
    lua_error = r'(Unable to load module because .*? (/.*?): )(?:\[string ".*"\]:(\d{1,9}): )?(.*)'
    if (match := re.fullmatch(lua_error, text)) and os.path.isfile(match[2]):
        line = f"line {match[3]}: " if match[3] else ""
        return _ToolError(match[4], (match[1] + line, ""), match[2], int(match[3] or 0))
    if (match := re.fullmatch(r"((/.*?): \(\S+\): )(.*)", text)) and os.path.isfile(match[2]):
        return _ToolError(match[3], (match[1], ""), match[2])
    innermost = re.search(r"^ +\S+ +(/.*?) *$", load_stack, re.MULTILINE)
    return _ToolError(text, path=innermost[1] if innermost else "")


def _parse_modulecmd_error(stderr: str) -> _ToolError | None:
    match = re.search(r"ERROR: (.*(?:\n {4}(?! |while exec|Please|HINT).*)*)", stderr)
    if not match:
        return None
    text = _collapse_whitespace(match[1])
    if "Module ERROR" in stderr and (
        location := re.search(r'\(file\s+"([^"]*)"\s+line\s+(\d{1,9})\)', stderr)
    ):
        suffix = f" {_collapse_whitespace(location[0])}"
        return _ToolError(text, ("", suffix), location[1], int(location[2]))
    return _ToolError(text)


def _read_lines(path: str) -> list[str]:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(_MAX_MODULEFILE_BYTES)).split("\n")
    return []


def _find_quoted_word(text: str, lines: list[str]) -> int:
    """Lmod gives no line for a Tcl error. Return the only line with the word it quotes, or 0."""
    quoted = re.search(r'"([^"]+)"', text)
    line_numbers = [
        line_number
        for line_number, line in enumerate(lines, 1)
        if quoted and quoted[1] in line and not line.lstrip().startswith("#")
    ]
    return line_numbers[0] if len(line_numbers) == 1 else 0
