"""What one line of a script does."""

from linkaudit.inventory.modules.tool import LoadResult
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.records import NamedTuple


class Launch(NamedTuple):
    command: str = ""  # in the syntax of `--launch`; empty without a launcher
    is_single_task: bool = False
    is_contained: bool = False  # the launcher itself runs in the program's container


class Container(NamedTuple):
    root: Root
    launcher_root: Root  # the same, for a launcher that runs inside it
    host_environment: Environment


class Program(NamedTuple):
    line: int
    path: str  # absolute, but not resolved: a venv's `python` is a symlink
    arguments: tuple[str | None, ...]  # None is any number of unknown arguments
    environment: Environment
    launch: Launch
    is_utility: bool  # reported only if it cannot start
    container: Container | None


class Unresolved(NamedTuple):
    line: int
    reason: str


class ModuleFailure(NamedTuple):
    line: int
    names: str
    result: LoadResult
    is_tested: bool  # the script tests the status, and may recover


class CommandFailure(NamedTuple):
    line: int
    case: str  # of the rule script-command-fails
    fields: dict[str, str]
    is_tested: bool = False


class LauncherUse(NamedTuple):
    """An `mpirun` with options that only one family of launchers takes."""

    line: int
    path: str
    options: tuple[str, ...]


type Step = Program | Unresolved | ModuleFailure | CommandFailure | LauncherUse
