"""A job script under edit, and its changes as prose and as one `sed` command."""

import re
from collections.abc import Iterator

from linkaudit.records import NamedTuple
from linkaudit.text import quote_shell_word

_CONTINUATION = re.compile(r"(?:\\|[|&]{2}\s*|\|\s*)$")


class ScriptText(NamedTuple):
    lines: tuple[str, ...]
    origins: tuple[int, ...]  # each line's original index; for a new line, that of the next

    @classmethod
    def parse_text(cls, text: str) -> ScriptText:
        lines = tuple(text.split("\n"))
        return cls(lines, tuple(range(len(lines))))

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def replace_line(self, index: int, line: str) -> ScriptText:
        return self._replace(lines=(*self.lines[:index], line, *self.lines[index + 1 :]))

    def disable_line(self, index: int) -> ScriptText:
        return self.replace_line(index, re.sub(r"^\s*", r"\g<0># ", self.lines[index]))

    def insert_command(self, index: int, command: str) -> ScriptText:
        """Before the command that includes line `index`, with its indentation."""
        while index > 1 and _CONTINUATION.search(self.lines[index - 1]):
            index -= 1
        line = self.lines[index]
        line = line.removesuffix(line.lstrip()) + command if line.strip() else command
        return ScriptText(
            (*self.lines[:index], line, *self.lines[index:]),
            (*self.origins[: index + 1], *self.origins[index:]),
        )

    def _iter_changes(self, original: ScriptText) -> Iterator[tuple[int, str, list[str]]]:
        """The number and text of each changed line of `original`, and the lines that replace it."""
        groups: dict[int, list[str]] = {}
        for origin, line in zip(self.origins, self.lines, strict=True):
            groups.setdefault(origin, []).append(line)
        for index, lines in groups.items():
            if lines != [original.lines[index]]:
                yield index + 1, original.lines[index], lines

    def describe_changes(self, original: ScriptText) -> str:
        clauses = []
        for number, old, (*added, new) in self._iter_changes(original):
            clauses += [f"add `{line.strip()}` before line {number}" for line in added]
            if new.strip() == f"# {old.strip()}":
                clauses.append(f"remove line {number}, `{old.strip()}`")
            elif new != old:
                clauses.append(f"change line {number} to `{new.strip()}`")
        return ", and ".join(clauses)

    def format_command(self, original: ScriptText, path: str) -> str:
        """Each expression matches its whole original line, so the command can be repeated."""
        expressions = [
            f"{number}s|^{_escape_text(old, r'[][\\.*^$|]')}$|"
            + r"\n".join(_escape_text(line, r"[\\&|]") for line in lines)
            + "|"
            for number, old, lines in self._iter_changes(original)
        ]
        options = " ".join(f"-e {quote_shell_word(text)}" for text in expressions)
        return f"sed -i {options} {quote_shell_word(path)}"


def _escape_text(text: str, special_characters: str) -> str:
    return re.sub(special_characters, r"\\\g<0>", text).replace("\t", r"\t")
