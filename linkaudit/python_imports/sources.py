"""Parsing Python source, with the bodies of functions deferred.

Nearly all of a large package's text is function bodies, and an import runs few of them. One
regular expression replaces each function with a one-line stub, and a body is parsed when it is
first called. Syntax that this interpreter lacks therefore matters only where it is executed.
"""

import ast
import re
import warnings
from importlib.util import decode_source

from linkaudit.loader.root import Root

MAX_PARSED_CHARACTERS = 1 << 20

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_STRING = "|".join(
    [rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+{q * 3}" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]++|\\.)*+{q}" for q in "\"'"]
)
_LINE = rf"""(?:[^\n"'\#\\]++|{_STRING}|\#[^\n]*+|\\.|["'])*+\n"""
_DEFINITION = r"(?:async +)?def +(\w+)"
# Groups: the lines before a function, the function, its indentation, its name.
_SEGMENT = (
    rf"(?s)((?:(?![ \t]*+(?:async +)?def +\w){_LINE})*+)"
    rf"(([ \t]*+){_DEFINITION}{_LINE}(?:(?=\3[ \t)]|[ \t]*+[\#\n]){_LINE})*+)?"
)


def _parse_text(text: str) -> list[ast.stmt] | None:
    if len(text) - text.count("\n") > MAX_PARSED_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def read_source(root: Root, path: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return decode_source(root.read_file(path))
    except OSError, SyntaxError, ValueError, LookupError:
        return None


class SourceFile:
    """`statements` is None if the file cannot be read or parsed, or exceeds the size limit."""

    def __init__(self, root: Root, path: str) -> None:
        self._function_texts: dict[int, str] = {}  # by the line number of the stub
        self._functions: dict[int, FunctionNode | None] = {}
        self._line_number = 1
        self.statements: list[ast.stmt] | None = None
        self.parsed_size = 0
        self.uses_loader = False
        text = read_source(root, path)
        if text is None:
            return
        self.uses_loader = any(word in text for word in ("ctypes", "dlopen", "load_library"))
        if "import" not in text and "(" not in text and len(text) > MAX_PARSED_CHARACTERS >> 4:
            self.statements = []  # a table of data
            return
        outline = re.sub(_SEGMENT, self._replace_function, text + "\n") if "def " in text else text
        self.statements, self.parsed_size = _parse_text(outline), len(outline)
        if self.statements is None and self._function_texts:
            # A continuation line to the left of its `def` ends the match too early.
            self._function_texts = {}
            self.statements, self.parsed_size = _parse_text(text), len(text)

    def _replace_function(self, match: re.Match[str]) -> str:
        preceding, function, indentation, name = match.groups()
        self._line_number += preceding.count("\n")
        if not function:
            return preceding
        self._function_texts[self._line_number] = function
        line_count = function.count("\n")
        self._line_number += line_count
        return f"{preceding}{indentation}def {name}():pass" + "\n" * line_count

    def may_contain(self, node: FunctionNode, word: str) -> bool:
        return word in self._function_texts.get(node.lineno, word)

    def parse_function(self, node: FunctionNode) -> FunctionNode | None:
        """The whole function for a stub; None if it cannot be parsed."""
        text = self._function_texts.get(node.lineno)
        if text is None:
            return node
        if node.lineno not in self._functions:
            prefix = "if 1:\n" if text[0] in " \t" else ""
            parsed = _parse_text("\n" * (node.lineno - 1 - bool(prefix)) + prefix + text)
            function = parsed[0] if parsed else None
            if isinstance(function, ast.If):
                function = function.body[0]
            if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                function = None
            self._functions[node.lineno] = function
        return self._functions[node.lineno]
