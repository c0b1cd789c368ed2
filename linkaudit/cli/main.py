"""The entry point: choose the command, run it, and turn errors into one line and a status."""

import gc
import os
import sys
from typing import NoReturn

from linkaudit.cli.command import COMMAND_NAMES, DEFAULT_COMMAND, load_command
from linkaudit.cli.fast_parser import parse_arguments
from linkaudit.errors import LinkauditError
from linkaudit.text import escape_unprintable


def main() -> NoReturn:
    gc.disable()  # an audit builds large tables and almost no garbage
    status = run_command_line(sys.argv[1:])
    os._exit(status)  # freeing those tables one by one would take a tenth of the run


def run_command_line(arguments: list[str]) -> int:
    try:
        status = _dispatch_command(arguments)
        sys.stdout.flush()
    except LinkauditError as error:
        return _print_error(str(error), 2)
    except KeyboardInterrupt:
        return _print_error("interrupted", 130)
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _print_error(f"{error.filename or 'output'}: {error.strerror}", 2)
    except Exception as error:
        if os.environ.get("LINKAUDIT_TRACEBACK"):
            raise
        return _print_error(
            f"a fault in linkaudit ({type(error).__name__}: {error}); please report it", 2
        )
    return status


def _print_error(message: str, status: int) -> int:
    print(f"linkaudit: {escape_unprintable(message)}", file=sys.stderr, flush=True)
    return status


def _dispatch_command(arguments: list[str]) -> int:
    if arguments:
        name, *rest = arguments if arguments[0] in COMMAND_NAMES else [DEFAULT_COMMAND, *arguments]
        command = load_command(name)
        if (passed_values := parse_arguments(command, rest)) is not None:
            return command.run(passed_values)
    from linkaudit.cli.app import app

    try:
        app(arguments, prog_name="linkaudit")
    except SystemExit as system_exit:
        if system_exit.code == 130:  # typer turns KeyboardInterrupt into this status
            raise KeyboardInterrupt from None
        if isinstance(system_exit.__context__, BrokenPipeError):  # and this into status 1
            raise system_exit.__context__ from None
        return int(system_exit.code or 0)
    return 0
