"""The commands that only start another, such as `env`, `taskset` and `valgrind`."""

import re

from linkaudit.loader.root import join_path
from linkaudit.records import NamedTuple
from linkaudit.shell.state import UNKNOWN, State, Variable
from linkaudit.shell.words import Word

# A field, with the word that it was expanded from.
type Field = tuple[str, Word]


class _Syntax(NamedTuple):
    value_options: str = ""  # those that take a value
    operand_count: int = 0  # before the command, such as the duration of `timeout`
    subcommands: str = ""  # if set, one of these must come first


_SYNTAXES = {
    "env": _Syntax("-u --unset -C --chdir -a --argv0"),
    "ld.so": _Syntax("--library-path --preload --audit --argv0 --inhibit-rpath"),
    "nice": _Syntax("-n --adjustment"),
    "nohup": _Syntax(),
    "setsid": _Syntax(),
    "stdbuf": _Syntax("-i -o -e --input --output --error"),
    "time": _Syntax("-f --format -o --output"),
    "timeout": _Syntax("-k --kill-after -s --signal", 1),
    "xargs": _Syntax("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "ionice": _Syntax("-c -n --class --classdata"),
    "chrt": _Syntax("", 1),
    "taskset": _Syntax("", 1),
    "numactl": _Syntax(
        "-i -m -N -C -p -P --interleave --membind --cpunodebind --physcpubind --preferred"
    ),
    "likwid-pin": _Syntax("-c -C -s -V"),
    "gdb": _Syntax("-ex -iex -x -ix -d --ex --eval-command --command --directory"),
    "cuda-gdb": _Syntax("-ex -iex -x -ix -d --ex --eval-command --command --directory"),
    "valgrind": _Syntax(),
    "strace": _Syntax("-a -e -I -o -P -s -S -u"),
    "ltrace": _Syntax("-a -e -l -n -o -s -x"),
    "perf": _Syntax("-e -F -o -c -r -x -M --event --output --call-graph", 0, "stat record"),
    "nsys": _Syntax("-o -t -f -s -d -y -c -w --output --trace --force-overwrite", 0, "profile"),
    "ncu": _Syntax("-o -k -c -s --set --export --metrics --section --target-processes"),
    "compute-sanitizer": _Syntax("--tool --log-file --leak-check"),
}
_LOADER_NAME = re.compile(r"ld(?:-linux[\w-]*|64|-2\.\d+)?\.so(?:\.\d)?")
_LOADER_OPTIONS = {
    "--library-path": "LD_LIBRARY_PATH",
    "--preload": "LD_PRELOAD",
    "--audit": "LD_AUDIT",
}
_UNSUPPORTED_OPTIONS = (("env", "-S"), ("env", "--split-string"), ("ld.so", "--inhibit-rpath"))
_QUERY_OPTIONS = (("taskset", "-p"), ("chrt", "-p"), ("ionice", "-p"), ("gdb", "-p"))


def get_prefix_name(command: str) -> str:
    """Empty unless `command` is a prefix."""
    name = command.rpartition("/")[2]
    name = "ld.so" if name.startswith("ld") and _LOADER_NAME.fullmatch(name) else name
    return name if name in _SYNTAXES else ""


def _apply_option(state: State, option: str, value: str) -> State:
    """An option of `env` or ld.so."""
    if option in ("-i", "-", "--ignore-environment"):
        return state._replace(variables={})
    if option in ("-u", "--unset"):
        return (
            state.apply_unknown_code()
            if UNKNOWN in value
            else state.set_variable(value, Variable())
        )
    if option in ("-C", "--chdir"):
        return state._replace(cwd=join_path(state.cwd, value))
    if name := _LOADER_OPTIONS.get(option):
        inherited = state.get_text(name) if state.get_variable(name).is_exported else ""
        is_appended = inherited and option != "--library-path"
        return state.set_variable(
            name, Variable(f"{inherited}:{value}" if is_appended else value, True)
        )
    return state


def remove_prefix(name: str, fields: list[Field], state: State) -> tuple[list[Field], State]:
    """The command after the prefix `name`, if there is one, and the state that it starts in."""
    syntax, pending = _SYNTAXES[name], fields[:0:-1]
    value_options = syntax.value_options.split()
    if syntax.subcommands and not (pending and pending.pop()[0] in syntax.subcommands.split()):
        return [], state
    while pending and pending[-1][0].startswith("-"):
        (option, word), value = pending.pop(), ""
        if option == "--":
            break
        if option.startswith("--"):
            option, _, value = option.partition("=")
        elif option not in value_options:
            option, value = option[:2], option[2:]
        if option in value_options and not value and pending:
            value = pending.pop()[0]
        if UNKNOWN in option or (name, option) in _UNSUPPORTED_OPTIONS:
            return [(UNKNOWN, word)], state
        if (
            option in ("--list", "--verify", "--help", "--version")
            or (name, option) in _QUERY_OPTIONS
        ):
            return [], state
        if name in ("env", "ld.so"):
            state = _apply_option(state, option, value)
    del pending[max(len(pending) - syntax.operand_count, 0) :]
    while name == "env" and pending and "=" in pending[-1][0].partition(UNKNOWN)[0]:
        variable, _, value = pending.pop()[0].partition("=")
        state = state.set_variable(variable, Variable(value, True))
    if name == "xargs" and pending:
        pending.insert(0, (UNKNOWN, fields[0][1]))
    return pending[::-1], state
