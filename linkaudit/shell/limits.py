"""The limits on one script, with the files that it sources, and the errors that report them."""

from linkaudit.errors import LinkauditError

MAX_SCRIPT_BYTES = 1 << 20
MAX_NESTING = 64  # compound commands, expansions and function calls
MAX_SOURCE_DEPTH = 16
MAX_STEPS = 200_000  # a token, a command, an expansion or a file system lookup
CHARACTERS_PER_STEP = 256
# Beyond these, the result is unknown and interpretation continues.
MAX_VALUE_LENGTH = 1 << 17  # the kernel's limit on one environment string
MAX_DOCUMENT_LENGTH = 1 << 14  # of a here-document
MAX_ITERATIONS = 64
MAX_RECURSION = 3


class ScriptError(LinkauditError):
    """A script cannot be interpreted. The text names the file and the cause."""


class ShellSyntaxError(ScriptError):
    pass


class StepLimitError(ScriptError):
    pass


class StepBudget:
    def __init__(self, script_path: str) -> None:
        self._script_path = script_path
        self._step_count = 0

    def consume_steps(self, step_count: int = 1) -> None:
        self._step_count += step_count
        if self._step_count > MAX_STEPS:
            raise StepLimitError(f"{self._script_path}: exceeds the limit of {MAX_STEPS:,} steps")

    def check_nesting(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise ScriptError(
                f"{self._script_path}: exceeds the limit of {MAX_NESTING} nested levels"
            )
