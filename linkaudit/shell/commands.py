"""Simple commands: assignments, then a function, a builtin or a program."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from linkaudit.shell.builtins import DECLARATIONS, Builtins
from linkaudit.shell.conditions import Condition, expand_test_words
from linkaudit.shell.expansion import Expander
from linkaudit.shell.limits import CHARACTERS_PER_STEP, MAX_DOCUMENT_LENGTH, ShellSyntaxError
from linkaudit.shell.parser import ScriptParser, is_output_redirection
from linkaudit.shell.prefixes import Field
from linkaudit.shell.state import (
    UNKNOWN,
    Outcome,
    State,
    Value,
    Variable,
    make_outcome,
    map_outcome,
)
from linkaudit.shell.utilities import split_options
from linkaudit.shell.words import ASSIGNMENT, DOCUMENT_END, Array, Literal, Word

if TYPE_CHECKING:
    from linkaudit.shell.interpreter import Interpreter


def _is_assignment(word: Word) -> bool:
    return not word.redirection and ASSIGNMENT.match(word.text) is not None


def _expand_assignment(expander: Expander, word: Word) -> tuple[str, Value]:
    match, first = ASSIGNMENT.match(word.text), word.parts[0]
    assert match
    name, subscript, is_append = match.groups()
    if subscript or not isinstance(first, Literal):
        expander.expand_text(word.parts)
        return name, UNKNOWN
    if isinstance(array := word.parts[-1], Array):
        values = tuple(field for parts in array.elements for field in expander.expand_fields(parts))
        return name, expander.state.get_array(name) + values if is_append else values
    parts = (Literal(first.text[match.end() :], False), *word.parts[1:])
    text = expander.expand_text(parts, is_assignment=True)
    return name, expander.state.get_text(name) + text if is_append else text


def restore_variables(outcome: Outcome, saved: Iterable[tuple[str, Variable]]) -> Outcome:
    variables = dict(saved)
    if not variables:
        return outcome
    return map_outcome(outcome, lambda state: state._replace(variables=state.variables | variables))


class SimpleCommands:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter, self._builtins = interpreter, Builtins(interpreter)

    def run_words(self, all_words: tuple[Word, ...], state: State) -> Outcome:
        expander, files = Expander(self._interpreter, state), self._interpreter.files
        words = [word for word in all_words if not word.redirection]
        if self._interpreter.is_bash and len(words) > 1 and words[0].text == "time":
            del words[: 2 if words[1].text == "-p" else words[1].text[:1] != "-"]
        if words and words[0].text == "[[":
            operands = expand_test_words(expander, words[1:-1])
            status = Condition(files, expander.state, operands, True).evaluate_operands()
            if any(word.text == "=~" for word in words):
                expander.state = expander.state.assign_value("BASH_REMATCH", UNKNOWN)
            # dash has no `[[`, but BusyBox does.
            return make_outcome(expander.state, status if self._interpreter.is_bash else None)
        assignment_count = next(
            (index for index, word in enumerate(words) if not _is_assignment(word)), len(words)
        )
        fields, arrays = self._expand_words(expander, words[assignment_count:])
        is_redirected = False
        outer_input = standard_input = self._interpreter.standard_input
        for word in all_words:
            if word.document is not None:
                standard_input = self._expand_document(expander, word)
            elif word.redirection:
                target = expander.expand_text(word.parts)
                if word.redirection in ("<", "<<<"):
                    standard_input = UNKNOWN if word.redirection == "<" else f"{target}\n"
                is_redirected |= is_output_redirection(word)
                if word.redirection.endswith((">", ">|")):
                    files.mark_written(state.cwd, target)
        saved: dict[str, Variable] = {}
        for word in words[:assignment_count]:
            name, value = _expand_assignment(expander, word)
            self._interpreter.charge_state(expander.state)
            saved.setdefault(name, expander.state.get_variable(name))
            if fields:
                expander.state = expander.state.set_variable(name, Variable(value, True))
            else:
                expander.state = expander.state.assign_value(name, value)
        if not fields:
            has_input = any(word.redirection == "<" for word in all_words)  # `$(<file)`
            return make_outcome(expander.state.write_output(UNKNOWN * has_input), expander.status)
        self._interpreter.standard_input = standard_input
        outcome = self._run_fields(fields, expander.state)
        self._interpreter.standard_input = outer_input
        for name, value in arrays:
            outcome = map_outcome(outcome, lambda state: state.assign_value(name, value))  # noqa: B023
        if is_redirected and state.output is not None:
            outcome = map_outcome(outcome, lambda after: after._replace(output=state.output))
        if fields[0][0] in ("export", "readonly") or (
            fields[0][0] in (":", ".", "eval") and not self._interpreter.is_bash
        ):
            # Assignments before a special builtin persist.
            saved = {name: item for name, item in saved.items() if name == "IFS"}
        return restore_variables(outcome, saved.items())

    def _expand_document(self, expander: Expander, word: Word) -> str:
        """The text of a here-document. Quoting its delimiter disables expansion."""
        text, interpreter = "".join(word.document or ()), self._interpreter
        interpreter.budget.consume_steps(len(text) // CHARACTERS_PER_STEP)
        if len(text) > MAX_DOCUMENT_LENGTH:
            return UNKNOWN
        if not frozenset("\"'\\").isdisjoint(word.text):
            return text
        parser = ScriptParser(
            text + DOCUMENT_END, interpreter.script, word.line + 1, interpreter.budget
        )
        try:
            parts = parser.read_parts(DOCUMENT_END, is_quoted=True)
        except ShellSyntaxError:
            return UNKNOWN
        return expander.expand_text(parts)

    def _expand_words(
        self, expander: Expander, words: list[Word]
    ) -> tuple[list[Field], list[tuple[str, Value]]]:
        """The fields, and the arrays that a declaration assigns."""
        fields: list[Field] = []
        arrays: list[tuple[str, Value]] = []
        for word in words:
            if words[0].text not in DECLARATIONS or not _is_assignment(word):
                fields += [(text, word) for text in expander.expand_fields(word.parts)]
                continue
            name, value = _expand_assignment(expander, word)
            fields.append((f"{name}={value}" if isinstance(value, str) else name, word))
            if isinstance(value, tuple):
                arrays.append((name, (UNKNOWN,) if ("-A", words[1]) in fields[1:2] else value))
        return fields, arrays

    def _run_fields(self, fields: list[Field], state: State) -> Outcome:
        interpreter = self._interpreter
        texts = [text for text, _ in fields]
        if definitions := state.functions.get(texts[0]):
            return interpreter.call_function(texts[0], definitions, texts[1:], state)
        while texts[0] in ("command", "builtin"):
            interpreter.budget.consume_steps(len(texts))
            options, operands = split_options(texts[1:])
            if options & {"v", "V"} or not operands:
                texts[0] = "type"
            else:
                texts, fields = operands, fields[-len(operands) :]
        name, *arguments = texts
        if name == "exec":
            return self._run_exec(fields[1:], state)
        if name == "eval":
            return interpreter.run_text(" ".join(arguments), fields[0][1], state)
        if name == "source" and not interpreter.is_bash:  # dash fails, and BusyBox reads the file
            return interpreter.record_unknown_code(fields[0][1], state)
        if name in (".", "source") and arguments:
            return interpreter.source_file(arguments[0], arguments[1:], fields[1][1], state)
        if name == "exit":
            interpreter.exit_line = fields[0][1].line
        if builtin := self._builtins.get_builtin(name):
            return builtin(name, arguments, state)
        return interpreter.run_external(fields, state)

    def _run_exec(self, fields: list[Field], state: State) -> Outcome:
        start = 0
        while start < len(fields) and (option := fields[start][0]).startswith("-"):
            state = state._replace(variables={}) if "c" in option else state
            start += 2 if option.endswith("a") else 1
        if start >= len(fields):
            return state.write_output(UNKNOWN), None  # only redirections
        outcome = self._interpreter.run_external(fields[start:], state)
        return self._interpreter.add_jump("exit", outcome)
