"""`test`, `[` and `[[`, in three-valued logic: None is unknown."""

import re
from collections.abc import Sequence

from linkaudit.shell.expansion import Expander, match_pattern, parse_integer
from linkaudit.shell.files import FILE_OPERATORS, FileSystem
from linkaudit.shell.state import UNKNOWN, State, evaluate_or, is_empty, negate_status
from linkaudit.shell.utilities import compile_regex
from linkaudit.shell.words import Word

_COMPARISONS = {"-eq": int.__eq__, "-ne": int.__ne__, "-lt": int.__lt__, "-le": int.__le__}
_COMPARISONS |= {"-gt": int.__gt__, "-ge": int.__ge__}
_BINARY_OPERATORS = {*_COMPARISONS, "=", "==", "!=", "=~", "<", ">", "-nt", "-ot", "-ef"}
_MAX_OPERANDS = 100


def expand_test_words(expander: Expander, words: Sequence[Word]) -> list[str]:
    """The operands of `[[`, which are not split, and of which some are patterns."""
    operands = []
    for index, word in enumerate(words):
        operator = words[index - 1].text if index else ""
        if operator in ("=", "==", "!="):
            operands.append(expander.expand_pattern(word.parts))
        elif operator == "=~" and re.search(r"""["'`\\]|\$.""", word.text):
            operands.append(UNKNOWN)  # the parser expands nothing in a regular expression
        else:
            operands.append(expander.expand_text(word.parts))
    return operands


class Condition:
    def __init__(self, files: FileSystem, state: State, operands: list[str], is_extended: bool):
        self._files, self._state, self._is_extended = files, state, is_extended
        self._pending = operands[::-1]
        self._and, self._or = ("&&", "||") if is_extended else ("-a", "-o")

    def evaluate_operands(self) -> bool | None:
        if not self._pending or len(self._pending) > _MAX_OPERANDS:
            return None if self._pending else False
        try:
            status = self._evaluate_disjunction()
        except IndexError:  # a missing operand
            return None
        return None if self._pending else status

    def _accept_operator(self, operator: str) -> bool:
        return self._pending[-1:] == [operator] and bool(self._pending.pop())

    def _evaluate_disjunction(self) -> bool | None:
        status = self._evaluate_conjunction()
        while self._accept_operator(self._or):
            status = evaluate_or(status, self._evaluate_conjunction())
        return status

    def _evaluate_conjunction(self) -> bool | None:
        is_false = negate_status(self._evaluate_primary())
        while self._accept_operator(self._and):
            is_false = evaluate_or(is_false, negate_status(self._evaluate_primary()))
        return negate_status(is_false)

    def _evaluate_primary(self) -> bool | None:
        pending = self._pending
        first = pending.pop()
        if len(pending) > 1 and pending[-1] in _BINARY_OPERATORS:
            return self._compare_operands(first, pending.pop(), pending.pop())
        if pending and first == "!":
            return negate_status(self._evaluate_primary())
        if pending and first == "(":
            status = self._evaluate_disjunction()
            return status if self._accept_operator(")") else None
        if not pending or len(first) != 2 or first[0] != "-":
            return negate_status(is_empty(first))
        operand = pending.pop()
        if first in ("-z", "-n"):
            return is_empty(operand) if first == "-z" else negate_status(is_empty(operand))
        if first == "-v" and operand.isidentifier():
            value = self._state.get_variable(operand).value
            return None if value == UNKNOWN else value is not None
        if first in FILE_OPERATORS:
            return self._files.test_file(first, self._state.cwd, operand)
        return None

    def _compare_operands(self, left: str, operator: str, right: str) -> bool | None:
        if operator in _COMPARISONS:
            first, second = parse_integer(left), parse_integer(right)
            return (
                None if first is None or second is None else _COMPARISONS[operator](first, second)
            )
        if operator == "=~" and UNKNOWN not in left + right:
            regex = compile_regex(right, left, is_extended=True)
            self._files.budget.consume_steps(100 + len(left))
            return regex and regex.search(left) is not None
        if operator not in ("=", "==", "!="):
            return None
        if self._is_extended:
            is_equal = match_pattern(left, right)
        elif UNKNOWN not in left + right:
            is_equal = left == right
        else:  # `"x$a" = x` is false if any known text of the left is not in the right
            known, partial = (left, right) if UNKNOWN in right else (right, left)
            pieces = partial.replace(":", UNKNOWN).split(UNKNOWN)
            is_equal = None if UNKNOWN in known or all(item in known for item in pieces) else False
        return negate_status(is_equal) if operator == "!=" else is_equal
