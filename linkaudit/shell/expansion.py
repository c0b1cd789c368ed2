"""Word expansion: parameters, substitutions, field splitting and globs."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from linkaudit.shell.limits import CHARACTERS_PER_STEP, MAX_VALUE_LENGTH
from linkaudit.shell.state import UNKNOWN, State, is_empty, merge_states, merge_text
from linkaudit.shell.words import Arithmetic, Literal, Parameter, Parts, Substitution

if TYPE_CHECKING:
    from linkaudit.shell.interpreter import Interpreter

# How a segment of a word is treated after expansion.
_QUOTED, _UNQUOTED, _SPLITTABLE, _FIELD_END = range(4)
type _Segments = list[tuple[str, int]]

_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{},]*(?:,[^{},]*)+)\}|\{(\d{1,3})\.\.(\d{1,3})\}")
_CHARACTER_CLASSES = {"[:digit:]": "0-9", "[:alpha:]": "a-zA-Z", "[:alnum:]": "a-zA-Z0-9"}
_CHARACTER_CLASSES |= {"[:space:]": " \t\n", "[:upper:]": "A-Z", "[:lower:]": "a-z"}
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": int.__add__, "-": int.__sub__, "*": int.__mul__, "==": int.__eq__, "!=": int.__ne__,
    "<": int.__lt__, "<=": int.__le__, ">": int.__gt__, ">=": int.__ge__,
}  # fmt: skip


def parse_integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*-?(0|[1-9]\d{0,8})\s*", text, re.ASCII) else None


def _build_pattern(segments: _Segments) -> str:
    """An `fnmatch` pattern, or UNKNOWN."""
    pieces = []
    for text, kind in segments:
        if kind == _QUOTED:
            pieces.append(_WILDCARD.sub(r"[\g<0>]", text))
            continue
        for name, characters in _CHARACTER_CLASSES.items():
            text = text.replace(name, characters)
        if re.search(r"[?*+@!]\(|\[:\w+:\]|\\", text):  # extended globs and the other classes
            return UNKNOWN
        pieces.append(text.replace("[^", "[!"))
    pattern = "".join(pieces)
    return UNKNOWN if UNKNOWN in pattern or len(pattern) > 4096 else pattern


def match_pattern(text: str, pattern: str) -> bool | None:
    if UNKNOWN in pattern:
        return None
    if UNKNOWN not in text:
        return fnmatchcase(text, pattern) if _WILDCARD.search(pattern) else text == pattern
    # Only `*` matches unknown text, whatever that is.
    return ("?" not in pattern and "[" not in pattern and fnmatchcase(text, pattern)) or None


class Expander:
    """Expands the words of one command. `${a:=b}` changes `state`."""

    def __init__(self, interpreter: Interpreter, state: State) -> None:
        self._interpreter, self._budget, self.state = interpreter, interpreter.budget, state
        self.status: bool | None = True  # of the last command substitution

    def expand_text(self, parts: Parts, is_assignment: bool = False) -> str:
        segments = self._expand_parts(parts, is_assignment)
        return "".join(text for text, _ in segments)

    def expand_pattern(self, parts: Parts) -> str:
        pattern = _build_pattern(self._expand_parts(parts))
        self._budget.consume_steps(len(pattern) // 8)
        return pattern

    def expand_fields(self, parts: Parts) -> list[str]:
        for index, part in enumerate(parts if self._interpreter.is_bash else ()):
            if isinstance(part, Literal) and not part.is_quoted and "{" in part.text:
                return self._expand_braces(parts, index, part.text)
        return self._split_fields(self._expand_parts(parts))

    def _expand_braces(self, parts: Parts, index: int, text: str) -> list[str]:
        match = _BRACES.search(text)
        if not match or text.count("{") > 8 or re.search(r"\{0\d+\.\.", text):
            return self._split_fields(self._expand_parts(parts)) if "{}" in text else [UNKNOWN]
        if match[1]:
            items = match[1].split(",")
        else:
            first, last = int(match[2]), int(match[3])
            step = 1 if first <= last else -1
            items = list(map(str, range(first, last + step, step)))
        fields = []
        for item in items:
            literal = Literal(text[: match.start()] + item + text[match.end() :], False)
            fields += self.expand_fields((*parts[:index], literal, *parts[index + 1 :]))
        return fields

    def _split_fields(self, segments: _Segments) -> list[str]:
        fields: list[_Segments] = [[]]
        for text, kind in segments:
            if kind == _FIELD_END:
                fields.append([])
            elif kind != _SPLITTABLE:
                fields[-1].append((text, kind))
            else:
                for index, piece in enumerate(self._split_text(text)):
                    if index % 2:  # only a non-blank separator delimits an empty field
                        fields[-1] += [("", _QUOTED)] if piece.strip(" \t\n") else []
                        fields.append([])
                    elif piece:
                        fields[-1].append((piece, _UNQUOTED))
        self._budget.consume_steps(len(fields))
        return [name for field in fields if field for name in self._expand_glob(field)]

    def _split_text(self, text: str) -> list[str]:
        """Alternating fields and separators."""
        separators = self.state.get_variable("IFS").value
        separators = " \t\n" if separators is None else self.state.get_text("IFS")
        if UNKNOWN in separators or len(separators) > 64:
            return [UNKNOWN if text else ""]
        if not any(character in text for character in separators):
            return [text]
        blanks = "".join(character for character in separators if character in " \t\n") + "\ud800"
        others = re.escape(re.sub(r"[ \t\n]", "", separators) + "\ud800")
        return re.split(f"([{blanks}]++(?:[{others}][{blanks}]*)?|[{others}][{blanks}]*)", text)

    def _expand_glob(self, field: _Segments) -> list[str]:
        text = "".join(text for text, _ in field)
        has_wildcard = any(kind != _QUOTED and _WILDCARD.search(piece) for piece, kind in field)
        if not has_wildcard or text == "[" or self.state.get_text("-f") == "on":
            return [text]
        files, pattern = self._interpreter.files, _build_pattern(field)
        if pattern == UNKNOWN or self.state.get_text("-f") == UNKNOWN:
            return [UNKNOWN]
        paths = [""]
        for component in pattern.split("/"):
            if not _WILDCARD.search(component):
                paths = [f"{path}{component}/" for path in paths]
                continue
            parents, paths = paths, []
            for parent in parents:
                if (directory := files.resolve_path(self.state.cwd, parent)) == UNKNOWN:
                    return [UNKNOWN]
                names = files.root.list_names(directory)
                self._budget.consume_steps((len(names) + len(component)) // 8)
                paths += [
                    f"{parent}{name}/"
                    for name in names
                    if fnmatchcase(name, component) and (name[0] != "." or component[0] == ".")
                ]
        operator = "-d" if text.endswith("/") else "-e"
        paths = [path[:-1] for path in paths]
        paths = [path for path in paths if files.test_file(operator, self.state.cwd, path)]
        if paths or not (null_glob := self.state.get_text("-nullglob")):
            return paths or [text]
        return [UNKNOWN] if null_glob == UNKNOWN else []

    def _expand_parts(self, parts: Parts, is_assignment: bool = False) -> _Segments:
        segments: _Segments = []
        self._interpreter.depth += 1
        self._budget.check_nesting(self._interpreter.depth)
        for part in parts:
            if isinstance(part, Literal):
                new_segments = [(part.text, _QUOTED if part.is_quoted else _UNQUOTED)]
                if "~" in part.text and not part.is_quoted:
                    new_segments = self._expand_tildes(part.text, not segments, is_assignment)
            elif isinstance(part, Parameter):
                new_segments = self._expand_parameter(part)
            elif isinstance(part, Substitution):
                output, self.status = self._interpreter.run_substitution(part, self.state)
                new_segments = [(output, _QUOTED if part.is_quoted else _SPLITTABLE)]
            elif isinstance(part, Arithmetic):
                new_segments = [(self.evaluate_arithmetic(self.expand_text(part[0])), _QUOTED)]
            else:
                new_segments = [(UNKNOWN, _QUOTED)]
            length = sum(len(text) for text, _ in new_segments)
            self._budget.consume_steps(len(new_segments) + length // CHARACTERS_PER_STEP)
            segments += new_segments
        self._interpreter.depth -= 1
        return segments

    def _expand_tildes(self, text: str, is_first: bool, is_assignment: bool) -> _Segments:
        segments: _Segments = []
        for index, entry in enumerate(text.split(":") if is_assignment else [text]):
            segments += [(":", _UNQUOTED)] if index else []
            if entry.startswith("~") and (index or is_first):
                user, slash, rest = entry[1:].partition("/")
                segments.append(
                    (UNKNOWN if user else self.state.get_text("HOME") or UNKNOWN, _QUOTED)
                )
                entry = slash + rest
            segments.append((entry, _UNQUOTED))
        return segments

    def evaluate_arithmetic(self, expression: str) -> str:
        """Evaluate `a` or `a OP b`. In any other expression, assigned variables become unknown."""
        match = re.fullmatch(r"\s*+(-?\w++)\s*+(?:([-+*<>]|[<>=!]=)\s*+(\w++)\s*+)?", expression)
        if match:
            left, right = (
                parse_integer(self.state.get_text(term) or "0" if term.isidentifier() else term)
                for term in (match[1], match[3] or "0")
            )
            if left is not None and right is not None:
                return str(int(_OPERATIONS[match[2] or "+"](left, right)))
        assigned = r"\b(\w++)\s*+(?:\+\+|--|(?:[-+*/%&|^]|<<|>>)?=(?!=))|(?:\+\+|--)\s*+(\w+)"
        for before, after in re.findall(assigned, expression):
            self._budget.consume_steps(1 + len(self.state.variables) // 64)
            self.state = self.state.assign_value(before or after, UNKNOWN)
        return UNKNOWN

    def _get_values(self, name: str, subscript: str) -> tuple[str, ...]:
        """The selected elements of a parameter; none if it is unset."""
        if name == "-":  # without `i`: a script's shell is not interactive
            return ("hB" if self._interpreter.is_bash else "",)
        if name in ("#", "?", "$", "!", "") or UNKNOWN in name:
            arguments = self.state.get_array("@")
            is_count = name == "#" and UNKNOWN not in "".join(arguments)
            is_zero = name == "?" and self._interpreter.has_succeeded
            return (str(len(arguments)) if is_count else "0" if is_zero else UNKNOWN,)
        if name != "0" and (number := parse_integer(name)):
            name, subscript = "@", str(number - 1)
        values = self.state.get_array("@" if name == "*" else name)
        if subscript in ("@", "*"):
            return values
        index = parse_integer(
            subscript if subscript == "0" else self.evaluate_arithmetic(subscript)
        )
        if index is None or index < 0 or UNKNOWN in "".join(values[:index]):
            return (UNKNOWN,)
        return values[index : index + 1]

    def _expand_parameter(self, part: Parameter) -> _Segments:
        name, operator = part.name, part.operator
        kind = _QUOTED if part.is_quoted else _SPLITTABLE
        subscript = name if name in ("@", "*") else "0"
        subscript = subscript if part.subscript is None else self.expand_text(part.subscript)
        if part.prefix == "!":
            target = self.state.get_text(name) if subscript == "0" else ""
            name = target if target.isidentifier() else ""
        values, is_list = self._get_values(name, subscript), subscript in ("@", "*")
        text = " ".join(values)
        if part.prefix == "#":
            return [(UNKNOWN if UNKNOWN in text else str(len(values if is_list else text)), kind)]
        if operator.endswith(("-", "=", "+", "?")):
            is_missing = is_empty(text) if operator[0] == ":" or UNKNOWN in text else not values
            if operator[-1] != "?" and is_missing != (operator[-1] == "+"):
                return self._expand_alternative(part, name, text, is_missing is None)
            values = () if operator[-1] == "+" else values
        elif operator == ":" and is_list:
            values = (UNKNOWN,)
        elif operator:
            values = tuple(self._transform_value(part, value) for value in values)
        if subscript == "*" and part.is_quoted:
            has_separator = self.state.get_variable("IFS").value is not None
            return [((self.state.get_text("IFS")[:1] if has_separator else " ").join(values), kind)]
        if not is_list:
            return [("".join(values), kind)]
        return [item for value in values for item in ((" ", _FIELD_END), (value, kind))][1:]

    def _expand_alternative(
        self, part: Parameter, name: str, text: str, is_uncertain: bool
    ) -> _Segments:
        """The operand of `${a:-b}`, `${a:=b}` or `${a:+b}`."""
        kind, previous_state = _QUOTED if part.is_quoted else _SPLITTABLE, self.state
        self._interpreter.condition_depth += is_uncertain
        segments = self._expand_parts(part.operand)
        self._interpreter.condition_depth -= is_uncertain
        alternative = "".join(text for text, _ in segments)
        if is_uncertain:
            self.state = merge_states(previous_state, self.state) or self.state
            if part.operator[-1] != "+":
                alternative = merge_text(text, alternative)
            elif alternative:  # `${a:+:$a}` and `${a:+$a:}` leave the adjacent entry known
                before, after = alternative.startswith(":"), alternative.endswith(":")
                alternative = ":" * before + UNKNOWN + ":" * after
            segments = [(alternative, kind)]
        if part.operator[-1] == "=" and name.isidentifier():
            self.state = self.state.assign_value(name, alternative)
        return [(text, kind if old == _UNQUOTED else old) for text, old in segments] or [("", kind)]

    def _transform_value(self, part: Parameter, value: str) -> str:
        operator = part.operator
        if operator == ":":
            start_text, colon, length_text = self.expand_text(part.operand).partition(":")
            start = parse_integer(self.evaluate_arithmetic(start_text.strip() or "0"))
            length = parse_integer(self.evaluate_arithmetic(length_text)) if colon else len(value)
            if start is None or length is None or UNKNOWN in value:
                return UNKNOWN
            return value[start:][:length] if start >= -len(value) else ""
        pattern = self.expand_pattern(part.operand)
        if UNKNOWN in value and pattern == ":" and operator in ("#", "%"):
            return value.removeprefix(":") if operator == "#" else value.removesuffix(":")
        if UNKNOWN in value + pattern:
            return UNKNOWN
        if operator[0] in "^,":
            count, convert = (
                len(value) if operator[1:] else 1,
                str.upper if "^" in operator else str.lower,
            )
            return UNKNOWN if pattern else convert(value[:count]) + value[count:]
        replacement = self.expand_text(part.replacement)
        if "&" in replacement or len(replacement) * len(value) > MAX_VALUE_LENGTH * 16:
            return UNKNOWN  # the meaning of `&` depends on the version of bash
        if operator in ("/", "//"):
            return self._replace_matches(value, pattern, replacement, operator == "//")
        self._budget.consume_steps(len(value) // 16 + len(value) ** 2 // 65536)
        is_prefix, is_longest = operator[-1] == "#", len(operator) == 2
        for index in range(len(value) + 1)[:: -1 if is_prefix == is_longest else 1]:
            if fnmatchcase(value[:index] if is_prefix else value[index:], pattern):
                return replacement + value[index:] if is_prefix else value[:index] + replacement
        return value

    def _replace_matches(self, value: str, pattern: str, replacement: str, is_global: bool) -> str:
        if not _WILDCARD.search(pattern):
            return value.replace(pattern, replacement, -1 if is_global else 1) if pattern else value
        if len(value) > 256:
            return UNKNOWN
        self._budget.consume_steps(len(value) ** 2 // 64)
        result, start = "", 0
        while start < len(value):
            ends = range(len(value), start, -1)
            end = next((end for end in ends if fnmatchcase(value[start:end], pattern)), 0)
            if end and not is_global:
                return result + replacement + value[end:]
            result += replacement if end else value[start]
            start = end or start + 1
        return result
