"""An environment saved in a file."""

import re

from linkaudit.errors import UsageError
from linkaudit.rulebook.documents import read_source

MAX_ENV_BYTES = 16 << 20


def read_env_file(path: str) -> dict[str, str]:
    """The output of `env -0`, `env` or `export -p`, or NAME=value lines written by hand."""
    text = read_source(path, MAX_ENV_BYTES).decode("utf-8-sig", "surrogateescape")
    if "\0" not in text:
        return _parse_lines(path, text)
    entries = text.rstrip("\r\n").removesuffix("\0").split("\0")
    if not all("=" in entry for entry in entries):
        raise UsageError(f"{path}: neither UTF-8 text nor the output of `env -0`")
    return dict(entry.split("=", 1) for entry in entries)


def _parse_lines(path: str, text: str) -> dict[str, str]:
    variables = {}
    in_function = False  # `env` prints bash's exported functions over several lines
    for line_number, raw_line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = raw_line.strip()
        if in_function or line.startswith("BASH_FUNC_"):
            in_function = raw_line.rstrip() != "}"
        elif line and not re.fullmatch(r"#.*|declare -\w*x\w* \w+", line):
            try:
                name, value = _parse_assignment(line)
            except ValueError as error:
                raise UsageError(f"{path}:{line_number}: {error}") from None
            variables[name] = value
    return variables


def _parse_assignment(line: str) -> tuple[str, str]:
    match = re.fullmatch(r"(export\s+|declare -\w*x\w*\s+)?([^\s=#]+)\s*=\s*(.*)", line)
    if not match:
        raise ValueError("expected NAME=value; `env -0` also keeps values with newlines")
    command, name, value = match.groups()
    # `env` prints values unquoted, so shell syntax is recognised only in these cases.
    is_shell = command or name.startswith("LD_") or name.endswith("PATH")
    quoted = re.fullmatch(r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)');?(?:\s+#.*)?""", value)
    if quoted and quoted[2] is not None:
        return name, quoted[2]
    if is_shell and re.search(r"`|(?<!\\)\$(?!\{?(ORIGIN|LIB|PLATFORM)\b)[\w{(]", value):
        raise ValueError(f"{name} needs a shell to expand it; source this file and save `env -0`")
    if quoted:
        return name, re.sub(r'\\([$`"\\])', r"\1", quoted[1])
    if is_shell and (value[:1] in ("'", '"') or (command and re.search(r"\s\w+=", value))):
        raise ValueError("expected one NAME=value, with all or none of the value in quotes")
    return name, re.sub(r"(?<!\s)\s+#.*", "", value).removesuffix(";") if is_shell else value
