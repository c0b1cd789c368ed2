"""Models of the commands whose output wrappers use. Any other form has an unknown result."""

import os
import re
from collections.abc import Callable

from linkaudit.loader.root import join_path
from linkaudit.shell.files import FileSystem
from linkaudit.shell.limits import MAX_ITERATIONS
from linkaudit.shell.state import UNKNOWN, State
from linkaudit.shell.words import decode_escapes

# Standard output and exit status.
type Result = tuple[str, bool | None]
UNKNOWN_RESULT: Result = (UNKNOWN, None)
_CPU_INFO = "/proc/cpuinfo"


def split_options(arguments: list[str]) -> tuple[set[str], list[str]]:
    """Leading options, as single letters or long names, and the operands."""
    options: set[str] = set()
    for index, argument in enumerate(arguments):
        if argument == "--":
            return options, arguments[index + 1 :]
        if not argument.startswith("-") or argument == "-":
            return options, arguments[index:]
        options |= {argument} if argument.startswith("--") else set(argument[1:])
    return options, []


def compile_regex(pattern: str, subject: str, is_extended: bool = False) -> re.Pattern[str] | None:
    """Translate a POSIX regular expression; None if it is unsupported or may backtrack long."""
    tokens = re.findall(r"\\.|\[\^?\]?[^\]]*\]|.", pattern[:256], re.DOTALL)
    if not is_extended:
        swapped = {f"\\{item}": item for item in "()+?{}|"}
        swapped |= {item: escaped for escaped, item in swapped.items()}
        tokens = [swapped.get(token, token) for token in tokens]
    translated = "".join(tokens)
    repeat_count = sum(token in "*+?" for token in tokens)
    if (
        len(pattern) > 256
        or (len(subject) + 2) ** (repeat_count + (not pattern.startswith("^"))) > 20_000_000
        or {"{", "|"} & set(tokens)
        or re.search(r"\)[*+?]|[*+?(][*+?]|\[[^\]]*(?:[\[\\]|--|&&|~~|\|\|)|\\[\w<>`']", translated)
    ):
        return None
    try:
        return re.compile(translated)
    except re.error:
        return None


def _join_lines(lines: list[str]) -> Result:
    return "".join(f"{line}\n" for line in lines), True


class Utilities:
    def __init__(self, files: FileSystem, state: State, standard_input: str) -> None:
        self._files, self._state, self._input = files, state, standard_input

    def run_utility(self, name: str, arguments: list[str]) -> Result:
        method: Callable[[list[str]], Result] | None = getattr(self, f"_run_{name}", None)
        if not method or (name not in ("expr", "mkdir") and UNKNOWN in "".join(arguments)):
            return UNKNOWN_RESULT
        return method(arguments)

    def _run_dirname(self, arguments: list[str]) -> Result:
        options, operands = split_options(arguments)
        if options or len(operands) != 1:
            return UNKNOWN_RESULT
        head = operands[0].rstrip("/").rpartition("/")[0].rstrip("/")
        return _join_lines([head or ("/" if operands[0].startswith("/") else ".")])

    def _run_basename(self, arguments: list[str]) -> Result:
        options, operands = split_options(arguments)
        if options or len(operands) not in (1, 2):
            return UNKNOWN_RESULT
        name = operands[0].rstrip("/").rpartition("/")[2] or operands[0][:1]
        return _join_lines([name.removesuffix("".join(operands[1:])) or name])

    def _run_readlink(self, arguments: list[str]) -> Result:
        options, operands = split_options(arguments)
        options -= set("nqsv")
        if options or len(operands) != 1:
            is_canonical = options <= {"f", "e", "m", "--canonicalize"}
            flags = ["-e"] if "e" in options else ["-m"] if "m" in options else []
            return self._run_realpath([*flags, "--", *operands]) if is_canonical else UNKNOWN_RESULT
        if (path := self._files.resolve_path(self._state.cwd, operands[0])) == UNKNOWN:
            return UNKNOWN_RESULT
        return (
            _join_lines([target]) if (target := self._files.root.read_link(path)) else ("", False)
        )

    def _run_realpath(self, arguments: list[str]) -> Result:
        options, operands = split_options(arguments)
        if options - set("emqsP") or len(operands) != 1 or not operands[0]:
            return UNKNOWN_RESULT
        if (path := self._files.resolve_path(self._state.cwd, operands[0])) == UNKNOWN:
            return UNKNOWN_RESULT
        if real := self._files.root.get_real_path(path):
            return _join_lines([os.path.normpath(path) if "s" in options else real])
        if options & {"s", "m"} or self._files.root.read_link(path):
            return UNKNOWN_RESULT
        head, _, name = path.rstrip("/").rpartition("/")
        parent = self._files.root.resolve_directory(head or "/")
        return (
            _join_lines([join_path(parent, name)]) if parent and "e" not in options else ("", False)
        )

    def _run_which(self, arguments: list[str]) -> Result:
        options, operands = split_options(arguments)
        if options or len(operands) != 1:
            return UNKNOWN_RESULT
        path = self._files.find_command(operands[0], self._state.cwd, self._state.get_text("PATH"))
        return UNKNOWN_RESULT if path == UNKNOWN else _join_lines([path]) if path else ("", False)

    def _run_uname(self, arguments: list[str]) -> Result:
        if arguments in ([], ["-s"]):
            return "Linux\n", True
        # A sysroot may be for another processor.
        is_machine = arguments == ["-m"] and not self._files.root.sysroot
        return _join_lines([os.uname().machine]) if is_machine else (UNKNOWN, True)

    def _run_seq(self, arguments: list[str]) -> Result:
        if not re.fullmatch(
            r"(?:\d{1,4} (?:[1-9]\d{0,3} )?)?\d{1,4}", " ".join(arguments), re.ASCII
        ):
            return UNKNOWN_RESULT
        numbers = [int(word) for argument in arguments for word in argument.split()]
        first, step = numbers[0] if numbers[1:] else 1, numbers[1] if numbers[2:] else 1
        values = range(first, numbers[-1] + 1, step)
        return (
            _join_lines([*map(str, values)]) if len(values) <= MAX_ITERATIONS else (UNKNOWN, True)
        )

    def _run_mkdir(self, arguments: list[str]) -> Result:
        return ("", True) if split_options(arguments)[0] == {"p"} else UNKNOWN_RESULT

    def _run_arch(self, arguments: list[str]) -> Result:
        return self._run_uname(["-m", *arguments])

    def _run_ls(self, arguments: list[str]) -> Result:
        """Only `ls -ld LINK`, from which portable scripts extract a symlink's target."""
        options, operands = split_options(arguments)
        target, is_link = self._run_readlink(["--", *operands[:1]])
        if options - {"d"} == {"l"} and len(operands) == 1 and is_link:
            return f"{UNKNOWN} -> {target}", True
        return UNKNOWN_RESULT

    def _run_expr(self, arguments: list[str]) -> Result:
        if len(arguments) != 3 or arguments[1] != ":":
            return UNKNOWN_RESULT
        subject, _, pattern = arguments
        if subject.startswith(f"{UNKNOWN} -> ") and re.match(r"\^?\.\* ?-?> ", pattern):
            subject = subject[1:]
        regex = compile_regex("^" + pattern.removeprefix("^"), subject)
        if not regex or UNKNOWN in subject + pattern:
            return UNKNOWN_RESULT
        self._files.budget.consume_steps(1000)
        match = regex.match(subject)
        value = (match and match[1]) or "" if regex.groups else str(match.end() if match else 0)
        return f"{value}\n", value not in ("", "0")

    def _get_input_lines(self) -> list[str] | None:
        return None if UNKNOWN in self._input else self._input.splitlines()

    def _run_sed(self, arguments: list[str]) -> Result:
        """Only `s` commands, on one line of standard input."""
        options, operands = split_options(arguments)
        line = self._input.removesuffix("\n")
        if line.startswith(f"{UNKNOWN} -> ") and re.match(r"s.\^?\.\* ?-?> ", "".join(operands)):
            line = line[1:]
        if options - set("eEr") or not operands or UNKNOWN in line or "\n" in line:
            return UNKNOWN_RESULT
        script = ";".join(operand for operand in operands if operand != "-e")
        field = r"((?:\\.|(?!\1)[^\\])*+)\1"
        while script := script.lstrip("; \n"):
            match = re.match(rf"s([^\w\\]){field}{field}(g?)(?=[; \n]|$)", script)
            if not match or re.search(r"\\[A-Za-z]", match[3]):
                return UNKNOWN_RESULT
            pattern = (
                match[2].replace(f"\\{match[1]}", match[1]) if match[1] in "/,#@:!%" else match[2]
            )
            regex = compile_regex(pattern, line, bool(options & set("Er")))
            # sed and `re` differ on an empty match after another match.
            if not regex or (match[4] and regex.fullmatch("") and "^" not in pattern):
                return UNKNOWN_RESULT
            template = re.sub(
                r"\\(.)|&",
                lambda item: (
                    rf"\g<{item[1] or 0}>"
                    if (item[1] or "0").isdigit()
                    else item[1].replace("\\", r"\\")
                ),
                match[3],
            )
            self._files.budget.consume_steps(1000 + len(template) * len(line) // 64)
            try:
                line = regex.sub(template, line, count=0 if match[4] else 1)
            except re.error, IndexError:  # a reference to a missing group
                return UNKNOWN_RESULT
            script = script[match.end() :]
        return _join_lines([line] if self._input else [])

    def _run_cat(self, arguments: list[str]) -> Result:
        is_known = arguments == [_CPU_INFO] and self._files.cpu_flags_line
        return (f"{UNKNOWN}\n{self._files.cpu_flags_line}\n", True) if is_known else UNKNOWN_RESULT

    def _run_grep(self, arguments: list[str]) -> Result:
        """Only the first line of processor flags, by which a wrapper selects a build."""
        text = self._run_cat(arguments[-1:])[0] if _CPU_INFO in arguments else self._input
        words = " ".join(argument for argument in arguments if argument != _CPU_INFO)
        line = self._files.cpu_flags_line
        is_known = (
            line and text == f"{UNKNOWN}\n{line}\n" and re.fullmatch(r"-m ?1 \^?flags", words)
        )
        return _join_lines([line]) if is_known else UNKNOWN_RESULT

    def _run_cut(self, arguments: list[str]) -> Result:
        match = re.fullmatch(r"-d ?(.) -f ?([1-9])(-?)", " ".join(arguments))
        if not match or (lines := self._get_input_lines()) is None:
            return UNKNOWN_RESULT
        separator, number = match[1], int(match[2])
        selection = slice(number - 1, None if match[3] else number)
        return _join_lines(
            [
                separator.join(line.split(separator)[selection]) if separator in line else line
                for line in lines
            ]
        )

    def _run_tr(self, arguments: list[str]) -> Result:
        if UNKNOWN in self._input or not self._input.isascii():
            return UNKNOWN_RESULT
        if arguments in (["A-Z", "a-z"], ["[A-Z]", "[a-z]"], ["[:upper:]", "[:lower:]"]):
            return self._input.lower(), True
        if len(arguments) == 2 and all(len(item) == 1 for item in arguments):
            return self._input.replace(arguments[0], arguments[1]), True
        return UNKNOWN_RESULT


def format_echo(arguments: list[str], is_bash: bool) -> str:
    has_newline = arguments[:1] != ["-n"]
    text = " ".join(arguments[not has_newline :])
    if ("\\" in text and not is_bash) or (is_bash and re.match(r"-[neE]+( |$)", text)):
        return UNKNOWN
    return text + "\n" * has_newline


def format_printf(arguments: list[str]) -> str:
    """Only `%s` conversions."""
    template, *values = arguments[arguments[:1] == ["--"] :] or [UNKNOWN]
    pieces = decode_escapes(template).split("%s")
    if "%" in "".join(pieces) or template.startswith("-") or len(template) * len(values) > 1 << 16:
        return UNKNOWN
    output, count = "", len(pieces) - 1
    for start in range(0, len(values) or 1, count) if count else [0]:
        row = (values[start : start + count] + [""] * len(pieces))[: len(pieces)]
        output += "".join(piece + value for piece, value in zip(pieces, row, strict=True))
    return output
