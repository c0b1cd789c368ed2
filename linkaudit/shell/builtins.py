"""The builtin commands that change or report the shell's state."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from linkaudit.loader.root import join_path
from linkaudit.shell.conditions import Condition
from linkaudit.shell.copies import normalize_partial_path
from linkaudit.shell.expansion import Expander, parse_integer
from linkaudit.shell.limits import MAX_VALUE_LENGTH
from linkaudit.shell.state import UNKNOWN, Outcome, State, Value, Variable, make_outcome
from linkaudit.shell.utilities import format_echo, format_printf, split_options

if TYPE_CHECKING:
    from linkaudit.shell.interpreter import Interpreter

DECLARATIONS = frozenset(("export", "readonly", "local", "declare", "typeset"))
# These affect neither variables nor control flow, as far as this model goes.
_IGNORED = frozenset((
    "alias", "bg", "bind", "caller", "compgen", "complete", "dirs", "disown", "enable", "fc", "fg",
    "help", "history", "jobs", "kill", "times", "trap", "ulimit", "umask", "unalias", "wait",
))  # fmt: skip
_OPTION_LETTERS = {"allexport": "a", "noglob": "f", "physical": "P"}
_METHOD_NAMES = dict.fromkeys(DECLARATIONS, "declare") | {
    ":": "true", "[": "test", "pushd": "cd", "popd": "cd", "continue": "break", "return": "exit",
    "getopts": "read", "mapfile": "read", "readarray": "read", "hash": "type",
}  # fmt: skip


class Builtins:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter, self._files = interpreter, interpreter.files

    def get_builtin(self, name: str) -> Callable[[str, list[str], State], Outcome] | None:
        if name in _IGNORED:
            return lambda _name, _arguments, state: make_outcome(state.write_output(UNKNOWN), None)
        return getattr(self, f"_run_{_METHOD_NAMES.get(name, name)}", None)

    def _run_true(self, _name: str, _arguments: list[str], state: State) -> Outcome:
        return state, None

    def _run_false(self, _name: str, _arguments: list[str], state: State) -> Outcome:
        return None, state

    def _run_test(self, name: str, arguments: list[str], state: State) -> Outcome:
        operands = arguments[:-1] if name == "[" else arguments
        if "==" in operands and not self._interpreter.is_bash:  # dash rejects it; BusyBox does not
            return state, state
        return make_outcome(
            state, Condition(self._files, state, operands, False).evaluate_operands()
        )

    def _run_echo(self, _name: str, arguments: list[str], state: State) -> Outcome:
        return state.write_output(format_echo(arguments, self._interpreter.is_bash)), None

    def _run_printf(self, _name: str, arguments: list[str], state: State) -> Outcome:
        if arguments[:1] == ["-v"] and arguments[1:]:
            return self._assign_named(state, arguments[1], format_printf(arguments[2:])), None
        return state.write_output(format_printf(arguments)), None

    def _run_pwd(self, _name: str, arguments: list[str], state: State) -> Outcome:
        path = state.cwd
        if "-P" in arguments or state.get_text("-P"):
            path = self._files.root.resolve_directory(path) or UNKNOWN
        return state.write_output(f"{path}\n"), None

    def _run_cd(self, name: str, arguments: list[str], state: State) -> Outcome:
        options, operands = split_options(arguments)
        stack = state.get_array("-stack")
        if name == "popd":
            operands, stack = list(stack[:1] or [UNKNOWN]), stack[1:] or (UNKNOWN,)
        elif name == "pushd":
            operands, stack = operands or [UNKNOWN], (state.cwd, *stack)
        target = operands[0] if operands else state.get_text("HOME") or UNKNOWN
        has_output = name != "cd" or target == "-"
        target = state.get_text("OLDPWD") or UNKNOWN if target == "-" else target
        if state.get_text("CDPATH") and not target.startswith(("/", ".")):
            target = UNKNOWN
        path = self._files.resolve_path(state.cwd, target)
        created = target if target.startswith(UNKNOWN) else join_path(state.cwd, target)
        if UNKNOWN in created and len(created) <= MAX_VALUE_LENGTH:
            path = normalize_partial_path(created)  # its known text identifies copies made there
        elif path == UNKNOWN and UNKNOWN not in created:
            # A directory that the script creates has a known path, but unknown contents.
            path = os.path.normpath(created) if self._files.is_created(created) else UNKNOWN
        elif path != UNKNOWN:
            is_physical = "P" in options or state.get_text("-P")
            path = self._files.root.resolve_directory(path) or path if is_physical else path
            path = "/" + os.path.normpath(path).lstrip("/")
            if not self._files.test_file("-d", "/", path):
                return None, state
        changed = state.assign_value("OLDPWD", state.cwd).assign_value("PWD", path)
        changed = changed.set_variable("-stack", Variable(stack))._replace(cwd=path)
        changed = changed.write_output(UNKNOWN * has_output)
        return changed, changed if UNKNOWN in path else None

    def _assign_named(self, state: State, name: str, value: Value) -> State:
        if UNKNOWN in name:
            return state.apply_unknown_code()
        self._interpreter.charge_state(state)
        if "[" in name:
            name, value = name.partition("[")[0], UNKNOWN
        return state.assign_value(name, value) if name.isidentifier() else state

    def _run_declare(self, command: str, arguments: list[str], state: State) -> Outcome:
        options, operands = split_options(arguments)
        if options & set("fFp"):
            return make_outcome(state.write_output(UNKNOWN), None)
        if "n" in options and command != "export":  # a name reference can assign any variable
            return state.apply_unknown_code(), None
        is_removal = "n" in options or "+x" in operands
        for operand in operands:
            name, separator, text = operand.partition("=")
            if name.endswith("+"):
                name, text = name[:-1], state.get_text(name[:-1]) + text
            value: Value = UNKNOWN if options & set("iluA") else text if separator else None
            if command not in ("export", "readonly") and "g" not in options:
                is_new_local = self._interpreter.declare_local(name, state)
                if is_new_local and value is None and self._interpreter.is_bash:
                    state = self._assign_named(state, name, None)
            if value is not None or UNKNOWN in name:
                state = self._assign_named(state, name, value)
            if (command == "export" or "x" in options or is_removal) and name.isidentifier():
                self._interpreter.charge_state(state)
                variable = state.get_variable(name)._replace(is_exported=not is_removal)
                state = state.set_variable(name, variable)
        return state, None

    def _run_unset(self, _name: str, arguments: list[str], state: State) -> Outcome:
        options, names = split_options(arguments)
        for name in names:
            self._interpreter.charge_state(state)
            if "f" in options:
                state = state._replace(functions={**state.functions, name: ()})
            elif name.isidentifier():
                state = state.set_variable(name, Variable())
            else:
                state = self._assign_named(state, name, UNKNOWN)
        return state, None

    def _run_read(self, name: str, arguments: list[str], state: State) -> Outcome:
        defaults = {"read": ["REPLY"], "getopts": ["OPTARG", "OPTIND"]}.get(name, ["MAPFILE"])
        for variable in (
            *defaults,
            *arguments[name == "getopts" : 2 if name == "getopts" else None],
        ):
            if variable.isidentifier():
                state = self._assign_named(state, variable, UNKNOWN)
        return state, state

    def _run_let(self, _name: str, arguments: list[str], state: State) -> Outcome:
        expander = Expander(self._interpreter, state)
        values = [UNKNOWN, *map(expander.evaluate_arithmetic, arguments)]
        return make_outcome(expander.state, None if values[-1] == UNKNOWN else values[-1] != "0")

    def _run_set(self, _name: str, arguments: list[str], state: State) -> Outcome:
        """An option is stored as a variable with a name such as `-f`."""
        pending = arguments[::-1]
        while pending and re.fullmatch(r"[-+][a-zA-Z]+", pending[-1]):
            sign, *letters = list(pending.pop())
            if "o" in letters and pending:
                option = pending.pop()
                letters.append(_OPTION_LETTERS.get(option, option))
            if "a" in letters:
                state = state._replace(exports_all=sign == "-")
            for letter in {"f", "P", "pipefail"}.intersection(letters):
                state = state.set_variable(f"-{letter}", Variable("on" if sign == "-" else ""))
        if pending:
            values = pending[::-1][pending[-1] in ("--", "-") :]
            state = state.set_variable("@", Variable(tuple(values)))
        return state.write_output("" if arguments else UNKNOWN), None

    def _run_shopt(self, _name: str, arguments: list[str], state: State) -> Outcome:
        if "nullglob" in arguments and {"-s", "-u"} & set(arguments):
            state = state.set_variable("-nullglob", Variable("on" if "-s" in arguments else ""))
        return make_outcome(state, True if {"-s", "-u"} & set(arguments) else None)

    def _run_shift(self, _name: str, arguments: list[str], state: State) -> Outcome:
        count, values = parse_integer(arguments[0]) if arguments else 1, state.get_array("@")
        if count is None or UNKNOWN in "".join(values[:count]):
            return make_outcome(state.set_variable("@", Variable((UNKNOWN,))), None)
        if not 0 <= count <= len(values):
            return None, state
        return state.set_variable("@", Variable(values[count:])), None

    def _run_exit(self, name: str, arguments: list[str], state: State) -> Outcome:
        interpreter = self._interpreter
        last_code = 0 if interpreter.has_succeeded else 1 if interpreter.has_failed else None
        code = parse_integer(arguments[0]) if arguments else last_code
        return interpreter.add_jump(name, make_outcome(state, None if code is None else not code))

    def _run_break(self, name: str, arguments: list[str], state: State) -> Outcome:
        level = (parse_integer(arguments[0]) if arguments else None) or 1
        return self._interpreter.add_jump(name, (state, None), level)

    def _run_type(self, command: str, arguments: list[str], state: State) -> Outcome:
        """Also `hash` and `command -v`."""
        options, names = split_options(arguments)
        if len(names) != 1 or UNKNOWN in names[0]:
            return make_outcome(state.write_output(UNKNOWN), None)
        path = self._files.find_command(names[0], state.cwd, state.get_text("PATH"))
        is_function = (
            state.functions.get(names[0]) or names[0] in self._interpreter.inherited_functions
        )
        if "P" not in options and (is_function or self.get_builtin(names[0])):
            path = names[0] if "v" in options else "builtin"
        elif not path and state.has_unknown_code:
            path = UNKNOWN
        is_printed = path != "builtin" and options and options <= set("vpP")
        output = "" if command == "hash" or not path else f"{path}\n" if is_printed else UNKNOWN
        return make_outcome(state.write_output(output), None if path == UNKNOWN else bool(path))
