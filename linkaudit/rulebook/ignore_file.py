"""Reading an ignore file, and updating the baseline in one."""

import os
import re
from collections.abc import Iterable, Iterator

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.results.sections import Waiver
from linkaudit.rulebook.documents import read_source
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.selection import resolve_rule_ids

SCHEMA = 1
MAX_IGNORE_BYTES = 32 << 20

_BASELINE = "# baseline"  # ends each generated line
_HEADER = f"""\
# schema: {SCHEMA}
# Each line is PATH RULE [NAME...]; all but the rule may be globs. Paths start from this directory.
# --generate-ignore adds lines marked as baseline, and removes those that are no longer needed.
"""
_CONDITIONS = ("in", "unit")
_SCHEMA_LINE = re.compile(r"#\s*schema\s*:\s*(\d+)", re.IGNORECASE)
_WORD = re.compile(r"""#.*|(?:[^\s'"]++|'[^']*'|"[^"]*")++|['"]""")
_QUOTED = re.compile(r"'([^']*)'" r'|"([^"]*)"')
_CONDITION = re.compile(r"([A-Za-z]+)=(.*)")


class Entry(NamedTuple):
    source: Waiver
    path: str
    rules: frozenset[str]
    names: tuple[str, ...]
    objects: tuple[str, ...]  # in=
    units: tuple[str, ...]  # unit=
    generated: bool


def read_entries(path: str, rulebook: Rulebook) -> Iterator[Entry]:
    rules: Memo[str, frozenset[str]] = Memo(
        lambda word: frozenset(
            rulebook.rules if word == "*" else resolve_rule_ids(rulebook, word.split(","))
        )
    )
    file = os.path.abspath(path)
    for line_number, text in enumerate(map(str.strip, _read_lines(path)), 1):
        try:
            if text and not text.startswith("#"):
                yield _parse_entry(file, line_number, text, rules)
            elif (schema_match := _SCHEMA_LINE.fullmatch(text)) and schema_match[1] != str(SCHEMA):
                raise UsageError(f"this release reads ignore files of schema {SCHEMA}")
        except UsageError as error:
            raise UsageError(f"{path}:{line_number}: {error}") from None


def _read_lines(path: str) -> list[str]:
    source = read_source(path, MAX_IGNORE_BYTES)
    if b"\0" in source:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8")
    return re.split(r"\r\n?|\n", source.decode("utf-8-sig", "surrogateescape"))


def _parse_entry(file: str, line_number: int, text: str, rules: Memo[str, frozenset[str]]) -> Entry:
    raw_words = [word for word in _WORD.findall(text) if word[0] != "#"]
    if "'" in raw_words or '"' in raw_words:
        raise UsageError("a quotation mark is not closed")
    words = [
        _QUOTED.sub(r"\1\2", word) if "'" in word or '"' in word else word for word in raw_words
    ]
    if len(words) < 2 or not all(words):
        raise UsageError("expected PATH RULE [NAME...], such as: bin/app missing-library libx.so.1")
    path, rule, *rest = words
    names: list[str] = []
    conditions: dict[str, list[str]] = {key: [] for key in _CONDITIONS}
    for word, raw_word in zip(rest, raw_words[2:], strict=True):
        if "=" in word and (condition := _CONDITION.fullmatch(word)):
            if condition[1] not in conditions:
                raise UsageError(format_unknown_name("condition", condition[1], conditions))
            conditions[condition[1]].append(condition[2])
        elif word == raw_word and word.strip(","):  # `regcomp, regexec`, as findings list them
            names += filter(None, word.split(","))
        else:
            names.append(word)
    return Entry(
        Waiver(file, line_number, " ".join(raw_words)),
        path,
        rules[rule],
        tuple(names),
        tuple(conditions["in"]),
        tuple(conditions["unit"]),
        text.endswith(_BASELINE),
    )


def update_baseline(
    path: str, new_lines: Iterable[str], unused: Iterable[Waiver]
) -> tuple[str, int]:
    """The text with `new_lines` added and unused generated lines removed, and their count."""
    old_lines = _read_lines(path) if os.path.exists(path) else []
    file = os.path.abspath(path)
    unused_line_numbers = {waiver.line for waiver in unused if waiver.file == file}
    kept_lines = [
        text
        for line_number, text in enumerate(old_lines, 1)
        if not (line_number in unused_line_numbers and text.rstrip().endswith(_BASELINE))
    ]
    head = "\n".join(kept_lines).rstrip() or _HEADER.rstrip()
    return "\n".join([head, *(f"{line}  {_BASELINE}" for line in new_lines), ""]), len(
        old_lines
    ) - len(kept_lines)
