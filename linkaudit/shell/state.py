"""The shell's state on one path through a script, and how two paths merge.

A value is a string in which NUL, which no shell value contains, stands for unknown text. So
`/opt/lib:$(hostname)` keeps its known entry through any number of assignments.
"""

from collections.abc import Callable, Sequence

from linkaudit.loader.environment import Environment
from linkaudit.records import NamedTuple
from linkaudit.shell.limits import MAX_VALUE_LENGTH
from linkaudit.shell.parser import Command

UNKNOWN = "\0"
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT")

# A tuple is an array, in which an element with unknown text may be any number of elements.
type Value = str | tuple[str, ...] | None


class Invocation(NamedTuple):
    program: str  # an absolute path, or empty if it cannot be resolved
    arguments: tuple[str | None, ...]  # None is any number of unknown arguments
    environment: Environment  # `cwd` is empty if it is unknown
    unknown_variables: frozenset[str]  # `environment` has their known colon-separated entries
    script: str
    line: int
    is_conditional: bool  # inside a branch or loop whose condition is unknown
    text: str  # the command word as written


class Variable(NamedTuple):
    value: Value = None
    is_exported: bool | None = False  # None: on some paths only
    is_stale: bool = False  # assigned before code that could not be read


class Function(NamedTuple):
    body: Command
    script: str


class State(NamedTuple):
    """Immutable, so that both branches of a condition can start from one object."""

    variables: dict[str, Variable]  # `@` holds the positional parameters
    functions: dict[str, tuple[Function, ...]]
    cwd: str
    output: str | None = None  # standard output so far, if it is captured
    exports_all: bool | None = False
    has_unknown_code: bool = False  # if so, an absent variable is unknown rather than unset

    def get_variable(self, name: str) -> Variable:
        return self.variables.get(name) or Variable(UNKNOWN if self.has_unknown_code else None)

    def get_text(self, name: str) -> str:
        value = self.get_variable(name).value
        return (value[0] if isinstance(value, tuple) else value) if value else ""

    def get_array(self, name: str) -> tuple[str, ...]:
        value = self.get_variable(name).value
        return (value,) if isinstance(value, str) else value or ()

    def set_variable(self, name: str, variable: Variable) -> State:
        return State({**self.variables, name: variable}, *self[1:])

    def assign_value(self, name: str, value: Value) -> State:
        is_exported = evaluate_or(self.get_variable(name).is_exported, self.exports_all)
        if value and len(value) > MAX_VALUE_LENGTH:
            value = UNKNOWN
        return self.set_variable(name, Variable(value, is_exported))

    def write_output(self, text: str) -> State:
        if self.output is None:
            return self
        output = self.output + text
        return self._replace(output=output if len(output) <= MAX_VALUE_LENGTH else UNKNOWN)

    def apply_unknown_code(self) -> State:
        """After an `eval`, `source` or call that cannot be read, any variable may have changed."""
        variables = dict.fromkeys(LOADER_VARIABLES, Variable()) | self.variables
        for name, (value, is_exported, _) in variables.items():
            if name in LOADER_VARIABLES or (is_exported and name.endswith("PATH")):
                entries = value.removeprefix(UNKNOWN).lstrip(":") if isinstance(value, str) else ""
                variables[name] = Variable(f"{UNKNOWN}:{entries}" if entries else UNKNOWN, True)
            else:
                variables[name] = Variable(UNKNOWN if value is None else value, is_exported, True)
        return self._replace(variables=variables, has_unknown_code=True).write_output(UNKNOWN)

    def build_environment(self) -> tuple[Environment, frozenset[str]]:
        """The exported variables, and the names of those that are not wholly known."""
        exported, unknown_names = {}, set()
        for name, (value, is_exported, is_stale) in self.variables.items():
            if is_exported is False or not isinstance(value, str):
                continue
            if is_exported is None or is_stale or UNKNOWN in value:
                unknown_names.add(name)
                value = ":".join(entry for entry in value.split(":") if UNKNOWN not in entry)
                if not (value and is_exported):
                    continue
            exported[name] = value
        cwd = "" if UNKNOWN in self.cwd else self.cwd
        return Environment(exported, cwd), frozenset(unknown_names)


# The states after a command succeeds and after it fails. None means that it cannot.
type Outcome = tuple[State | None, State | None]


def make_outcome(state: State, status: bool | None) -> Outcome:
    return (None if status is False else state), (None if status else state)


def map_outcome(outcome: Outcome, change: Callable[[State], State]) -> Outcome:
    success, failure = outcome
    changed = success and change(success)
    return changed, changed if failure is success else failure and change(failure)


def evaluate_or(left: bool | None, right: bool | None) -> bool | None:
    """Three-valued `or`, in which None is unknown."""
    return True if left or right else None if left is None or right is None else False


def negate_status(status: bool | None) -> bool | None:
    return None if status is None else not status


def is_empty(text: str) -> bool | None:
    # A separator next to unknown text may be absent: see `merge_text`.
    return False if text.strip(UNKNOWN + ":") else None if UNKNOWN in text else not text


def _merge_sequences(left: Sequence[str], right: Sequence[str]) -> list[str]:
    """Keep the known elements that both have in the same order, with UNKNOWN for each gap."""
    merged: list[str] = []
    positions = {element: index for index, element in reversed(list(enumerate(right)))}
    expected_index = 0
    for element in left:
        index = positions.get(element, -1)
        if expected_index < len(right) and right[expected_index] == element:
            index = expected_index
        is_common = index >= expected_index and UNKNOWN not in element
        if (not is_common or index > expected_index) and merged[-1:] != [UNKNOWN]:
            merged.append(UNKNOWN)
        if is_common:
            merged.append(element)
            expected_index = index + 1
    return (
        [*merged, UNKNOWN] if expected_index < len(right) and merged[-1:] != [UNKNOWN] else merged
    )


def merge_text(left: str, right: str) -> str:
    return left if left == right else ":".join(_merge_sequences(left.split(":"), right.split(":")))


def _merge_variables(left: Variable, right: Variable) -> Variable:
    value: Value = UNKNOWN
    if left.value == right.value:
        value = left.value
    elif isinstance(left.value, str) and isinstance(right.value, str):
        value = merge_text(left.value, right.value)
    elif isinstance(left.value, tuple) and isinstance(right.value, tuple):
        value = tuple(_merge_sequences(left.value, right.value))
    is_exported = left.is_exported if left.is_exported == right.is_exported else None
    return Variable(value, is_exported, left.is_stale or right.is_stale)


def merge_states(left: State | None, right: State | None) -> State | None:
    if left is None or right is None or left is right:
        return left or right
    variables, functions = left.variables, left.functions
    if variables is not right.variables:
        names = [name for name, item in right.variables.items() if variables.get(name) is not item]
        variables = variables | {
            name: _merge_variables(left.get_variable(name), right.get_variable(name))
            for name in (*names, *(variables.keys() - right.variables.keys()))
        }
    if functions is not right.functions:
        functions = dict(functions)
        for name, definitions in right.functions.items():
            known = functions.get(name, ())
            if known is not definitions:
                functions[name] = known + tuple(item for item in definitions if item not in known)
    return State(
        variables,
        functions,
        left.cwd if left.cwd == right.cwd else UNKNOWN,
        left.output if left.output == right.output else UNKNOWN,
        left.exports_all if left.exports_all == right.exports_all else None,
        left.has_unknown_code or right.has_unknown_code,
    )
