"""Control flow, by abstract interpretation.

A command maps a state to an `Outcome`: the states after its success and after its failure. Where
a condition is known, one of them is None and the other branch is skipped. Otherwise both branches
run, and their states are merged. `exit`, `return`, `break` and `continue` have no outcome: they
leave a `_Jump` for the enclosing construct to collect.
"""

from collections.abc import Callable, Iterable

from linkaudit.records import NamedTuple
from linkaudit.shell.commands import SimpleCommands, restore_variables
from linkaudit.shell.expansion import Expander, match_pattern
from linkaudit.shell.files import FileSystem, reject_crlf
from linkaudit.shell.limits import (
    CHARACTERS_PER_STEP,
    MAX_ITERATIONS,
    MAX_RECURSION,
    MAX_SOURCE_DEPTH,
    ScriptError,
    ShellSyntaxError,
)
from linkaudit.shell.parser import Command, ScriptParser
from linkaudit.shell.prefixes import Field
from linkaudit.shell.programs import run_program
from linkaudit.shell.state import (
    UNKNOWN,
    Function,
    Invocation,
    Outcome,
    State,
    Variable,
    evaluate_or,
    make_outcome,
    map_outcome,
    merge_states,
)
from linkaudit.shell.words import Substitution, Word


class _Jump(NamedTuple):
    kind: str
    outcome: Outcome
    level: int  # the operand of `break` or `continue`


# Shell functions of module systems and package managers, which change the environment.
_ENVIRONMENT_FUNCTIONS = frozenset(("module", "ml", "conda", "mamba", "micromamba", "spack"))


class Interpreter:
    """A subclass can model more commands, through `run_external` and `source_file`."""

    inherited_functions: tuple[str, ...] = ()  # defined before the script starts

    def __init__(self, files: FileSystem, script_path: str) -> None:
        self.files, self.budget = files, files.budget
        self.script = script_path
        self.is_bash = False
        self.invocations: list[Invocation] = []
        self.depth = self.condition_depth = 0
        self.has_succeeded = True  # `$?` is known to be 0
        self.has_failed = False  # `$?` is known not to be 0
        self.is_status_tested = False  # by `if`, `while` or `||`
        self.exit_line = 0  # of the last `exit`
        self.standard_input = UNKNOWN
        self._commands = SimpleCommands(self)
        self._jumps: list[_Jump] = []
        self._sourced_paths: list[str] = []
        self._function_names: list[str] = []
        self._saved_variables: dict[str, Variable] | None = None  # the current function's locals

    def charge_state(self, state: State | None) -> None:
        """Account for copying or comparing the variables of `state`."""
        if state:
            self.budget.consume_steps(1 + (len(state.variables) + len(state.functions)) // 128)

    def record_invocation(self, invocation: Invocation) -> None:
        variables = invocation.environment.variables
        self.budget.consume_steps(len(variables) // 32)
        self.invocations.append(invocation)

    def get_record_count(self) -> int:
        return len(self.invocations)

    def discard_records(self, start: int) -> None:
        """Forget a loop pass that is about to be repeated."""
        del self.invocations[start:]

    def run_external(self, fields: list[Field], state: State) -> Outcome:
        """A command that is neither a builtin nor a function of the script."""
        outcome = run_program(self, fields, state)
        if fields[0][0] in _ENVIRONMENT_FUNCTIONS:
            return map_outcome(outcome, State.apply_unknown_code)
        return outcome

    def record_unknown_code(self, word: Word, state: State) -> Outcome:
        environment, unknown_names = state.build_environment()
        location = self.script, word.line, self.condition_depth > 0, word.text
        self.record_invocation(Invocation("", (), environment, unknown_names, *location))
        return make_outcome(state.apply_unknown_code(), None)

    def add_jump(self, kind: str, outcome: Outcome, level: int = 1) -> Outcome:
        self._jumps.append(_Jump(kind, outcome, level))
        return None, None

    def declare_local(self, name: str, state: State) -> bool:
        """Return whether `name` becomes local to a function now."""
        if self._saved_variables is None or name in self._saved_variables:
            return False
        self._saved_variables[name] = state.get_variable(name)
        return True

    def _merge_states(self, left: State | None, right: State | None) -> State | None:
        if left and right and left is not right:
            self.budget.consume_steps((len(left.variables) + len(right.variables)) // 128)
        return merge_states(left, right)

    def _merge_outcomes(self, *outcomes: Outcome) -> Outcome:
        success = failure = None
        for next_success, next_failure in outcomes:
            is_identical = success is failure and next_success is next_failure
            success = self._merge_states(success, next_success)
            failure = success if is_identical else self._merge_states(failure, next_failure)
        return success, failure

    def _collect_jumps(self, start: int, *kinds: str) -> Outcome:
        """Remove the jumps of `kinds` since the index `start`, and merge their outcomes."""
        jumps, outcomes = self._jumps[start:], []
        del self._jumps[start:]
        self.budget.consume_steps(len(jumps) // 8)
        for jump in jumps:
            if jump.kind not in kinds:
                self._jumps.append(jump)
            elif jump.level > 1 and "exit" not in kinds:
                self._jumps.append(jump._replace(level=jump.level - 1))
            else:
                outcomes.append(jump.outcome)
        return self._merge_outcomes(*outcomes)

    def run_command(
        self, command: Command, state: State | None, is_uncertain: bool = False
    ) -> Outcome:
        if state is None:
            return None, None
        self.depth += 1
        self.condition_depth += is_uncertain
        self.budget.check_nesting(self.depth)
        self.charge_state(state)
        outcome = _HANDLERS[command.kind](self, command, state)
        self.depth -= 1
        self.condition_depth -= is_uncertain
        self.has_succeeded, self.has_failed = outcome[1] is None, outcome[0] is None
        return outcome

    def _run_condition(
        self, command: Command, state: State | None, is_uncertain: bool = False
    ) -> Outcome:
        was_tested, self.is_status_tested = self.is_status_tested, True
        outcome = self.run_command(command, state, is_uncertain)
        self.is_status_tested = was_tested
        return outcome

    def run_sequence(self, commands: Iterable[Command], state: State) -> Outcome:
        outcome: Outcome = state, None
        for command in commands:
            outcome = self.run_command(command, self._merge_states(*outcome))
            if outcome == (None, None):
                break
        return outcome

    def run_script(self, text: str, state: State, first_line: int = 1) -> Outcome:
        self.budget.consume_steps(len(text) // CHARACTERS_PER_STEP)
        parser = ScriptParser(text, self.script, first_line, self.budget)
        return self.run_sequence(parser.parse_commands(), state)

    def run_process(self, text: str, state: State, first_line: int = 1) -> tuple[str, bool]:
        """Run a whole script. Return its output, and whether every path is a failing `exit`."""
        last_outcome = self.run_script(text, state, first_line)
        success, failure = self._merge_outcomes(last_outcome, self._collect_jumps(0, "exit"))
        outputs = {final.output or "" for final in (success, failure) if final}
        is_aborted = last_outcome == (None, None) and success is None
        return outputs.pop() if len(outputs) == 1 else UNKNOWN, is_aborted

    def _parse_fragment(self, text: str, line: int) -> list[Command] | None:
        """None after a syntax error, which in a fragment does not stop the whole script."""
        self.budget.consume_steps(len(text) // CHARACTERS_PER_STEP)
        try:
            return list(ScriptParser(text, self.script, line, self.budget).parse_commands())
        except ShellSyntaxError:
            return None

    def run_text(self, text: str, word: Word, state: State) -> Outcome:
        """`eval`. Unknown text in an argument is taken to be data, not further commands."""
        commands = self._parse_fragment(text, word.line)
        if commands is None or text.lstrip().startswith(UNKNOWN):
            return self.record_unknown_code(word, state)
        return self.run_sequence(commands, state)

    def source_file(self, name: str, arguments: list[str], word: Word, state: State) -> Outcome:
        search_path = state.get_text("PATH") + ":." * self.is_bash
        path = self.files.find_command(name, state.cwd, search_path, "-f")
        if not path or name == "/dev/null":
            return make_outcome(state, bool(path))
        if (path == UNKNOWN) or (absolute := self.files.resolve_path(state.cwd, path)) == UNKNOWN:
            return self.record_unknown_code(word, state)
        script = self.files.normalize_path(absolute)
        if len(self._sourced_paths) >= MAX_SOURCE_DEPTH:
            cause = "sources itself" if script in self._sourced_paths else "is sourced too deeply"
            raise ScriptError(f"{script}: {cause}: exceeds the limit of {MAX_SOURCE_DEPTH} levels")
        text = self.files.read_script(script)
        reject_crlf(script, text)
        variables = {"@": Variable(tuple(arguments))} if arguments and self.is_bash else {}
        self._sourced_paths.append(script)
        outcome = self._run_frame(
            path, script, variables, state, lambda new: self.run_script(text, new)
        )
        self._sourced_paths.pop()
        return outcome

    def _run_frame(
        self,
        source_name: str,
        script: str,
        variables: dict[str, Variable],
        state: State,
        run_body: Callable[[State], Outcome],
    ) -> Outcome:
        """Run a function or a sourced file, with `variables` set until it returns."""
        if self.is_bash:
            variables["BASH_SOURCE"] = Variable((source_name, *state.get_array("BASH_SOURCE")))
        caller_script, self.script, jump_count = self.script, script, len(self._jumps)
        outcome = run_body(state._replace(variables=state.variables | variables))
        outcome = self._merge_outcomes(outcome, self._collect_jumps(jump_count, "return"))
        self.script = caller_script
        return restore_variables(outcome, ((name, state.get_variable(name)) for name in variables))

    def call_function(
        self, name: str, definitions: tuple[Function, ...], arguments: list[str], state: State
    ) -> Outcome:
        if self._function_names.count(name) >= MAX_RECURSION:
            return make_outcome(state.apply_unknown_code(), None)
        caller_variables, outcomes = self._saved_variables, []
        self._function_names.append(name)
        for body, script in definitions:
            saved: dict[str, Variable] = {}
            self._saved_variables = saved
            outcome = self._run_frame(
                script,
                script,
                {"@": Variable(tuple(arguments))},
                state,
                lambda new: self.run_command(body, new, len(definitions) > 1),  # noqa: B023
            )
            outcomes.append(restore_variables(outcome, saved.items()))
        self._function_names.pop()
        self._saved_variables = caller_variables
        return self._merge_outcomes(*outcomes)

    def _run_isolated(self, commands: Iterable[Command], state: State) -> tuple[str, bool | None]:
        """Run `commands` in a subshell, and return its output and status."""
        jump_count, saved, self._saved_variables = len(self._jumps), self._saved_variables, None
        outcome = self.run_sequence(commands, state._replace(output=""))
        jumps = self._collect_jumps(jump_count, "exit", "return", "break", "continue")
        self._saved_variables = saved
        success, failure = self._merge_outcomes(outcome, jumps)
        outputs = {final.output or "" for final in (success, failure) if final}
        status = None if bool(success) == bool(failure) else bool(success)
        return outputs.pop() if len(outputs) == 1 else UNKNOWN, status

    def run_substitution(self, part: Substitution, state: State) -> tuple[str, bool | None]:
        if (commands := self._parse_fragment(part.text, part.line)) is None:
            return UNKNOWN, None
        output, status = self._run_isolated(commands, state)
        return (UNKNOWN, True) if part.is_process else (output.rstrip("\n"), status)

    def _run_simple(self, command: Command, state: State) -> Outcome:
        return self._commands.run_words(command.words, state)

    def _run_block(self, command: Command, state: State) -> Outcome:
        return self.run_sequence(command.children, state)

    def _run_subshell(self, command: Command, state: State) -> Outcome:
        output, status = self._run_isolated(command.children, state)
        return make_outcome(state.write_output(output), status or command.kind == "&" or status)

    def _run_pipeline(self, command: Command, state: State) -> Outcome:
        outer_input, statuses = self.standard_input, []
        for stage in command.children:
            self.standard_input, status = self._run_isolated([stage], state)
            statuses.append(status)
        if status and not all(statuses) and (pipefail := state.get_text("-pipefail")):
            status = False if pipefail == "on" and False in statuses else None
        output, self.standard_input = self.standard_input, outer_input
        return make_outcome(state.write_output(output), status)

    def _run_negation(self, command: Command, state: State) -> Outcome:
        return self.run_command(command.children[0], state)[::-1]

    def _run_redirected(self, command: Command, state: State) -> Outcome:
        outcome = self.run_command(command.children[0], state)
        return map_outcome(outcome, lambda after: after._replace(output=state.output))

    def _run_list(self, command: Command, state: State) -> Outcome:
        run_first = self._run_condition if "||" in command.operators else self.run_command
        success, failure = run_first(command.children[0], state)
        for operator, child in zip(command.operators, command.children[1:], strict=True):
            taken, skipped = (
                (success, (None, failure)) if operator == "&&" else (failure, (success, None))
            )
            outcome = self.run_command(child, taken, any(skipped))
            success, failure = self._merge_outcomes(outcome, skipped)
        return success, failure

    def _run_if(self, command: Command, state: State) -> Outcome:
        blocks, is_uncertain = command.children, False
        remaining: State | None = state
        outcomes = []
        for condition, body in zip(blocks[::2], blocks[1::2], strict=False):
            success, remaining = self._run_condition(condition, remaining, is_uncertain)
            is_uncertain |= bool(success and remaining)
            outcomes.append(self.run_command(body, success, is_uncertain))
        else_block = blocks[-1] if len(blocks) % 2 else Command("program")
        return self._merge_outcomes(
            *outcomes, self.run_command(else_block, remaining, is_uncertain)
        )

    def _run_case(self, command: Command, state: State) -> Outcome:
        expander = Expander(self, state)
        subject = expander.expand_text(command.words[0].parts)
        remaining: State | None = expander.state
        fallthrough, is_uncertain, outcomes = None, False, []
        for item in command.children:
            is_match: bool | None = False
            for word in item.words if remaining else ():
                self.budget.consume_steps(len(subject) // CHARACTERS_PER_STEP)
                is_match = evaluate_or(
                    is_match, match_pattern(subject, expander.expand_pattern(word.parts))
                )
            is_uncertain |= is_match is None
            entry = self._merge_states(fallthrough, None if is_match is False else remaining)
            outcome = self.run_command(item._replace(kind="program"), entry, is_uncertain)
            remaining, fallthrough = None if is_match else remaining, None
            if ";&" in item.operators:
                fallthrough = self._merge_states(*outcome)
            elif ";;&" in item.operators:
                remaining = self._merge_states(remaining, self._merge_states(*outcome))
            else:
                outcomes.append(outcome)
        return self._merge_outcomes(*outcomes, (remaining, None))

    def _run_iteration(
        self, body: Command, state: State | None, is_uncertain: bool
    ) -> tuple[State | None, State | None]:
        """The states at the next iteration, and after `break`."""
        jump_count = len(self._jumps)
        outcome = self.run_command(body, state, is_uncertain)
        outcome = self._merge_outcomes(outcome, self._collect_jumps(jump_count, "continue"))
        return self._merge_states(*outcome), self._collect_jumps(jump_count, "break")[0]

    def _run_to_fixed_point(
        self, run_iteration: Callable[[State], tuple[State | None, State | None]], state: State
    ) -> State | None:
        """The state after an unknown number of iterations. Only the last pass is recorded."""
        record_count, jump_count = self.get_record_count(), len(self._jumps)
        while True:
            next_state, exit_state = run_iteration(state)
            merged = self._merge_states(state, next_state) or state
            if merged == state:
                return exit_state
            state = merged
            self.discard_records(record_count)
            del self._jumps[jump_count:]

    def _run_while(self, command: Command, state: State) -> Outcome:
        def run_iteration(
            entry: State, is_uncertain: bool = True
        ) -> tuple[State | None, State | None]:
            outcome = self._run_condition(command.children[0], entry)
            success, failure = outcome[::-1] if command.operators[0] == "until" else outcome
            is_uncertain |= bool(failure)
            next_state, break_state = self._run_iteration(
                command.children[1], success, is_uncertain
            )
            return next_state, self._merge_states(failure, break_state)

        for _ in range(MAX_ITERATIONS):
            record_count, jump_count = self.get_record_count(), len(self._jumps)
            next_state, exit_state = run_iteration(state, False)
            if next_state is None:
                return exit_state, None
            # A loop that shifts known arguments ends, even if an iteration may exit.
            arguments = next_state.get_array("@")
            is_shifting = len(arguments) < len(state.get_array("@")) and UNKNOWN not in "".join(
                arguments
            )
            if (
                exit_state
                or next_state == state
                or (len(self._jumps) > jump_count and not is_shifting)
            ):
                self.discard_records(record_count)
                del self._jumps[jump_count:]
                break
            state = next_state
        return self._run_to_fixed_point(run_iteration, state), None

    def _run_for(self, command: Command, state: State) -> Outcome:
        name, body, expander = command.words[0].text, command.children[0], Expander(self, state)
        values = [
            field for word in command.words[1:] for field in expander.expand_fields(word.parts)
        ]
        values = values if "in" in command.operators else list(state.get_array("@"))
        if name == "((":
            expander.evaluate_arithmetic("".join(values))
        if name == "((" or command.operators[0] == "select" or len(values) > MAX_ITERATIONS * 16:
            values = [UNKNOWN]
        current: State | None = expander.state
        break_state = None

        def run_iteration(entry: State) -> tuple[State | None, State | None]:
            next_state, exit_state = self._run_iteration(
                body, entry.assign_value(name, value), True
            )
            return next_state, self._merge_states(entry, exit_state)

        for value in values:
            if current is None:
                break
            if UNKNOWN in value:
                current = self._run_to_fixed_point(run_iteration, current)
            else:
                entry = current.assign_value(name, value)
                current, exit_state = self._run_iteration(body, entry, break_state is not None)
                break_state = self._merge_states(break_state, exit_state)
        return self._merge_states(current, break_state), None

    def _define_function(self, command: Command, state: State) -> Outcome:
        definition = {command.words[0].text: (Function(command.children[0], self.script),)}
        return state._replace(functions=state.functions | definition), None


_HANDLERS: dict[str, Callable[[Interpreter, Command, State], Outcome]] = {
    "command": Interpreter._run_simple,
    "program": Interpreter._run_block,
    "subshell": Interpreter._run_subshell,
    "&": Interpreter._run_subshell,
    "pipeline": Interpreter._run_pipeline,
    "!": Interpreter._run_negation,
    ">": Interpreter._run_redirected,
    "list": Interpreter._run_list,
    "if_statement": Interpreter._run_if,
    "case_statement": Interpreter._run_case,
    "while_statement": Interpreter._run_while,
    "for_statement": Interpreter._run_for,
    "function_definition": Interpreter._define_function,
}
