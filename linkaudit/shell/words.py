"""Reads one shell word: its quoting and its expansions."""

import re
from typing import NoReturn

from linkaudit.records import NamedTuple
from linkaudit.shell.limits import ShellSyntaxError, StepBudget


class Literal(NamedTuple):
    text: str
    is_quoted: bool


class Parameter(NamedTuple):
    name: str  # empty if the syntax is not supported
    is_quoted: bool
    prefix: str = ""  # `#` or `!`
    subscript: Parts | None = None
    operator: str = ""
    operand: Parts = ()
    replacement: Parts = ()


class Substitution(NamedTuple):
    text: str
    line: int
    is_quoted: bool
    is_process: bool = False  # `<(...)` or `>(...)`


class Arithmetic(NamedTuple):
    expression: Parts


class Array(NamedTuple):
    elements: tuple[Parts, ...]


type Parts = tuple[Literal | Parameter | Substitution | Arithmetic | Array, ...]


class Word(NamedTuple):
    parts: Parts
    text: str
    line: int
    redirection: str = ""  # the operator, if this word is its target
    document: list[str] | None = None  # a here-document's lines, which are read after the word


WORD_END = " \t\n;&|()<>"
DOCUMENT_END = "\ud800"  # which decoding never produces
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[.*?\])?(\+?)=", re.ASCII)
_SUBSCRIPT_WITH_PARENTHESES = re.compile(r"[A-Za-z_]\w*+\[[^\]\n(]{0,99}\([^\]\n]{0,99}\]\+?=")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>\\'"`$}\]/\ud800]+""")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_BRACED_NAME = re.compile(r"([#!](?=[\w@*]))?(\w+|[@*#?$!-])", re.ASCII)
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|")
_ANSI_C_BODY = re.compile(r"((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKQUOTE_BODY = re.compile(r"((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ARRAY_SEPARATOR = re.compile(r"(?:[ \t\n]|\\\n|#.*)*+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def decode_escapes(text: str) -> str:
    """Replace the common backslash escapes of `text`. Any other becomes NUL, which is unknown."""
    return re.sub(r"\\([0-7]{1,4}|x\w\w?|.)", lambda match: _ESCAPES.get(match[1], "\0"), text)


class WordReader:
    def __init__(self, text: str, path: str, first_line: int, budget: StepBudget) -> None:
        self.text, self.path, self.budget = text, path, budget
        self.position = self.depth = 0
        self._line, self._line_position = first_line, 0

    def skip_substitution(self) -> None:
        """Advance past the `)` that ends a list of commands."""
        raise NotImplementedError

    def get_line(self) -> int:
        self._line += self.text.count("\n", self._line_position, self.position)
        self._line_position = self.position
        return self._line

    def raise_syntax_error(self, cause: str, line: int = 0) -> NoReturn:
        raise ShellSyntaxError(f"{self.path}:{line or self.get_line()}: syntax error: {cause}")

    def accept_text(self, expected: str) -> bool:
        is_present = self.text.startswith(expected, self.position)
        self.position += len(expected) * is_present
        return is_present

    def accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def read_word(self, redirection: str = "") -> Word:
        start, line = self.position, self.get_line()
        parts: Parts = ()
        if subscripted := self.accept_pattern(_SUBSCRIPT_WITH_PARENTHESES):
            parts = (Literal(subscripted[0], False),)
        parts += self.read_parts(WORD_END)
        if self.text.startswith("(", self.position) and ASSIGNMENT.fullmatch(
            self.text, start, self.position
        ):
            parts += (self._read_array(),)
        if self.position == start:
            self.raise_syntax_error(f"expected a word before {self.text[start : start + 1]!r}")
        return Word(parts, self.text[start : self.position], line, redirection)

    def _read_array(self) -> Array:
        self.position += 1
        elements = []
        while self.accept_pattern(_ARRAY_SEPARATOR) and not self.accept_text(")"):
            elements.append(self.read_parts(WORD_END) or self.raise_syntax_error("unmatched `(`"))
        return Array(tuple(elements))

    def read_parts(self, terminators: str, is_quoted: bool = False) -> Parts:
        """Read up to one of `terminators`, which is not consumed."""
        self.depth += 1
        self.budget.check_nesting(self.depth)
        text, line = self.text, self.get_line()
        parts: list[Literal | Parameter | Substitution | Arithmetic | Array] = []
        pending: list[str] = []
        open_count = 0  # parentheses of an extended glob or of arithmetic
        while True:
            self.budget.consume_steps()
            if match := self.accept_pattern(_PLAIN):
                pending.append(match[0])
            character = text[self.position : self.position + 1]
            if not character and terminators != WORD_END:
                self.raise_syntax_error(f"missing `{terminators[-1]}`", line)
            new_parts: Parts = ()
            if character == "(" and (
                open_count or terminators == ")" or (match and match[0][-1] in "?*+@!")
            ) and terminators in (WORD_END, ")"):  # fmt: skip
                open_count += 1
            elif character == ")" and open_count:
                open_count -= 1
            elif terminators == WORD_END and text.startswith(("<(", ">("), self.position):
                self.position += 2
                new_parts = (self._read_substitution(True)._replace(is_process=True),)
            elif not character or (character in terminators and not open_count):
                break
            if not new_parts:
                self.position += 1
                if character == "\\" and self.accept_text("\n"):
                    continue
                new_parts = self._read_special(character, is_quoted, terminators)
            if not new_parts:
                pending.append(character)
                continue
            if pending:
                parts.append(Literal("".join(pending), is_quoted))
                pending.clear()
            parts += new_parts
        self.depth -= 1
        return (*parts, Literal("".join(pending), is_quoted)) if pending else tuple(parts)

    def _read_special(self, character: str, is_quoted: bool, terminators: str) -> Parts:
        """The construct that the consumed `character` opens; empty if it is ordinary here."""
        if character == "\\":
            escaped = self.text[self.position : self.position + 1]
            special = "$`\\" + ("" if terminators == DOCUMENT_END else f'"{terminators}')
            if escaped and (not is_quoted or escaped in special):
                self.position += 1
                return (Literal(escaped, True),)
        elif character == "'" and not is_quoted:
            start, end = self.position, self.text.find("'", self.position)
            if end < 0:
                self.raise_syntax_error("unmatched `'`")
            self.position = end + 1
            return (Literal(self.text[start:end], True),)
        elif character == '"' and terminators != DOCUMENT_END:
            return self._read_enclosed('"', True) or (Literal("", True),)
        elif character == "`":
            line = self.get_line()
            body = self.accept_pattern(_BACKQUOTE_BODY) or self.raise_syntax_error("unmatched '`'")
            escape = r'\\([$`\\"])' if is_quoted else r"\\([$`\\])"
            return (Substitution(re.sub(escape, r"\1", body[1]), line, is_quoted),)
        elif character == "$":
            return self._read_expansion(is_quoted)
        return ()

    def _read_enclosed(self, terminator: str, is_quoted: bool) -> Parts:
        parts = self.read_parts(terminator, is_quoted)
        self.position += 1
        return parts

    def read_arithmetic(self) -> Arithmetic | None:
        """Read `((...))`. None, with nothing consumed, if it is absent or is nested subshells."""
        saved = self.position, self._line, self._line_position
        if self.accept_text("(("):
            expression = self._read_enclosed(")", True)
            if self.accept_text(")"):
                return Arithmetic(expression)
        self.position, self._line, self._line_position = saved
        return None

    def _read_substitution(self, is_quoted: bool) -> Substitution:
        start, line = self.position, self.get_line()
        self.skip_substitution()
        return Substitution(self.text[start : self.position - 1], line, is_quoted)

    def _read_expansion(self, is_quoted: bool) -> Parts:
        if name := self.accept_pattern(_NAME):
            return (Parameter(name[0], is_quoted),)
        if self.accept_text("{"):
            return (self._read_braced_parameter(is_quoted),)
        if arithmetic := self.read_arithmetic():
            return (arithmetic,)
        if self.accept_text("("):
            return (self._read_substitution(is_quoted),)
        if self.accept_text("["):
            return (Arithmetic(self._read_enclosed("]", True)),)
        if not is_quoted and self.accept_text("'"):
            body = self.accept_pattern(_ANSI_C_BODY) or self.raise_syntax_error("unmatched `'`")
            return (Literal(decode_escapes(body[1]), True),)
        if not is_quoted and self.accept_text('"'):
            return self._read_special('"', False, "")
        return ()

    def _read_braced_parameter(self, is_quoted: bool) -> Parameter:
        match = self.accept_pattern(_BRACED_NAME)
        prefix, name = match.groups("") if match else ("", "")
        subscript = self._read_enclosed("]", True) if self.accept_text("[") else None
        operator = match[0] if (match := self.accept_pattern(_OPERATOR)) else ""
        is_replacement = operator.startswith("/")
        # Double quotes around the expansion do not quote a pattern.
        is_operand_quoted = is_quoted and not operator.startswith(("#", "%", "/"))
        operand = self.read_parts("/}" if is_replacement else "}", is_operand_quoted)
        replacement = self.read_parts("}") if self.accept_text("/") else ()
        self.position += 1
        name = "" if operand and not operator else name
        return Parameter(name, is_quoted, prefix, subscript, operator, operand, replacement)
