"""PyYAML, with duplicate-key, depth and size checks. Imported only when a file must be parsed."""

import codecs
from collections.abc import Iterable
from typing import Any

import yaml

from linkaudit.errors import UsageError

MAX_DEPTH = 32  # the C parser overflows its stack on deep nesting
MAX_VALUES = 200_000  # with every alias expanded

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Collection:
    def __init__(self, anchor: str | None, start: int, is_mapping: bool) -> None:
        self.anchor, self.start, self.is_mapping = anchor, start, is_mapping
        self.length = 0
        self.key_lines: dict[str, int] = {}


def load_yaml(path: str, source: bytes) -> Any:
    try:
        _validate_events(path, yaml.parse(source, _Loader))
        return yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}:{line}: {_describe_error(error, source, line)}") from None
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: {error.reason}; save it as UTF-8 text") from None
    except (ValueError, KeyError, AttributeError) as error:  # 2024-13-45, or `!!bool perhaps`
        raise UsageError(f"{path}: a value is not of its type ({error}); quote it") from None


def _describe_error(error: yaml.MarkedYAMLError, source: bytes, line: int) -> str:
    text = b"".join(source.splitlines()[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        return "YAML is indented with spaces, not tabs"
    if text.lstrip(codecs.BOM_UTF8).startswith(b"```"):
        return "a Markdown fence is not YAML; delete the line"
    if b"\xc2\xa0" in b"".join(source.splitlines()[max(line - 2, 0) : line]):
        return "this line or the one above has a no-break space; type a plain one"
    if "alias" in f"{error.context}{error.problem}":
        return "text that starts with * needs quotation marks"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        return f"{error.problem} ({error.context} at line {error.context_mark.line + 1})"
    return " ".join(filter(None, (error.problem, error.context)))


def _validate_events(path: str, events: Iterable[Any]) -> None:
    stack = [_Collection(None, 0, False)]
    sizes: dict[str | None, int] = {}
    value_count = 0
    for event in events:
        problem, parent, line = "", stack[-1], event.start_mark.line + 1
        if isinstance(event, yaml.CollectionEndEvent):
            sizes[parent.anchor] = value_count - stack.pop().start
        elif isinstance(event, yaml.NodeEvent):
            is_key = parent.is_mapping and parent.length % 2 == 0
            parent.length += 1
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(
                    _Collection(
                        event.anchor, value_count, isinstance(event, yaml.MappingStartEvent)
                    )
                )
                sizes[event.anchor] = MAX_VALUES  # an alias inside it would be recursive
            elif is_key and isinstance(event, yaml.ScalarEvent):
                if event.value in parent.key_lines:
                    problem = f"'{event.value}' is already on line {parent.key_lines[event.value]}"
                parent.key_lines[event.value] = line
            if isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1 + len(event.value) // 64  # a long scalar counts as several
            value_count += (
                1 if isinstance(event, yaml.CollectionStartEvent) else sizes.get(event.anchor, 1)
            )
        if value_count > MAX_VALUES:
            problem = f"over the limit of {MAX_VALUES} values, with aliases expanded"
        if len(stack) > MAX_DEPTH + 1:
            problem = f"nested deeper than the limit of {MAX_DEPTH}"
        if problem:
            raise UsageError(f"{path}:{line}: {problem}")


def _find_node(source: bytes, keys: Iterable[str]) -> tuple[Any, int]:
    """The deepest node on the path `keys` (mapping keys or list items), and its line number."""
    node, line = yaml.compose(source, _Loader), 1
    for key in keys:
        for item in node.value if isinstance(node, yaml.CollectionNode) else ():
            name, child = item if isinstance(item, tuple) else (item, item)
            if name.value == key:
                node, line = child, name.start_mark.line + 1
                break
    return node, line


def find_line_number(source: bytes, keys: Iterable[str]) -> int:
    return _find_node(source, keys)[1]


def read_raw_strings(source: bytes, keys: Iterable[str]) -> dict[str, str]:
    return {name.value: value.value for name, value in _find_node(source, keys)[0].value}
