"""Rendering a finding so that it is true of every target merged into it.

A finding keeps its templates and the field values of each fact. A field with several values is
rendered as a list of them. Values cannot be listed inside a shell command, so a template in which
a quoted field varies is rendered once for each fact.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from string import Formatter

from linkaudit.records import NamedTuple
from linkaudit.text import quote_shell_word

_MAX_LISTED = 3


class Variant(NamedTuple):
    """In a template, `{name}` is a field and `{name:q}` quotes it for a shell."""

    message: str
    fix: str
    run_time: str
    fields: tuple[tuple[str, str], ...]


def render_template(template: str, fields: Mapping[str, str]) -> str:
    """Raises KeyError for a field that is not in `fields`."""
    # Not `str.format`, which would let a template from a saved report read attributes.
    parts: list[str] = []
    for literal, name, spec, _ in _parse_template(template):
        value = "" if name is None else fields[name]
        parts += literal, quote_shell_word(value) if spec == "q" else value
    return "".join(parts).strip()


def create_literal_variant(message: str, fix: str, run_time: str) -> Variant:
    """For a saved finding, whose templates are not known."""
    message, fix, run_time = (
        text.replace("{", "{{").replace("}", "}}") for text in (message, fix, run_time)
    )
    return Variant(message, fix, run_time, ())


def render_variants(variants: Iterable[Variant]) -> tuple[str, str, str]:
    """The message, fix and run-time text. The order of `variants` does not matter."""
    rows = [(variant, dict(variant.fields)) for variant in sorted(variants)]
    return (
        _render_merged([(variant.message, fields) for variant, fields in rows], "or"),
        _render_merged([(variant.fix, fields) for variant, fields in rows], "and"),
        _render_merged([(variant.run_time, fields) for variant, fields in rows], "or"),
    )


def _render_merged(rows: list[tuple[str, dict[str, str]]], conjunction: str) -> str:
    by_template: dict[tuple[str, str], list[dict[str, str]]] = {}
    for template, fields in rows:
        # `flag` is the start of a linker option, so a list of its values is no valid option.
        flag = fields.get("flag", "") if "{flag}" in template else ""
        by_template.setdefault((template, flag), []).append(fields)
    texts: list[str] = []
    for (template, _), field_sets in by_template.items():
        used = [(name, spec) for _, name, spec, _ in _parse_template(template) if name is not None]
        values = {name: sorted({fields[name] for fields in field_sets}) for name, _ in used}
        if any(spec == "q" and len(values[name]) > 1 for name, spec in used):
            first, *rest = dict.fromkeys(render_template(template, fields) for fields in field_sets)
            # Text that introduces a command is given once, so that the commands form one line.
            introduction = "".join(first.partition(": ")[:2]) if ": " in template else ""
            texts += [first, *(text.removeprefix(introduction) for text in rest)]
        else:
            lists = {name: _format_list(items, conjunction) for name, items in values.items()}
            texts.append(render_template(template, lists))
    texts = list(dict.fromkeys(filter(None, texts)))
    if len(texts) > _MAX_LISTED + 1:
        texts[_MAX_LISTED:] = [f"{conjunction} likewise for {len(texts) - _MAX_LISTED} more"]
    return "; ".join(texts)


@cache
def _parse_template(template: str) -> list[tuple[str, str | None, str | None, str | None]]:
    """Rows of literal text, field name, format specification and conversion."""
    return list(Formatter().parse(template))


def _format_list(items: list[str], conjunction: str) -> str:
    items = [item for item in items if item] or [""]
    if len(items) > _MAX_LISTED:
        items[_MAX_LISTED - 1 :] = [f"{len(items) - _MAX_LISTED + 1} others"]
    if conjunction == "or" and len(items) > 1:  # the template's own `and` must stay readable
        return f"{items[0]} (or {' or '.join(items[1:])})"
    return f" {conjunction} ".join(filter(None, (", ".join(items[:-1]), items[-1])))
