"""All rules and data tables: the built-in ones, then each site directory's."""

import marshal
import os
from collections.abc import Iterable, Iterator
from typing import Any

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.rulebook.documents import Node, parse_yaml, read_source
from linkaudit.rulebook.rule import SCHEMA, Rule

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# Inside the package once installed, beside it in a checkout.
BUILT_IN = (
    f"{_PACKAGE}/rules"
    if os.path.isdir(f"{_PACKAGE}/rules")
    else f"{os.path.dirname(_PACKAGE)}/rules"
)
# Importing a YAML parser and running it would take a quarter of a small audit's time, so the
# build stores each file's text with its parsed form. An edited file is simply parsed again.
PARSED = f"{BUILT_IN}/parsed.marshal"
UNIT_KINDS = {
    "archive",
    "line",
    "module",
    "package",
}  # which `when` accepts beside kinds of library


class Rulebook:
    def __init__(self, site_directories: Iterable[str] = ()) -> None:
        self.rules: dict[str, Rule] = {}
        self._tables: dict[str, Any] = {}
        self._parsed = _load_parsed_cache()
        built_in: list[Rule] = []
        for directory in dict.fromkeys([BUILT_IN, *site_directories]):
            paths_by_id: dict[str, str] = {}
            for node in self._read_documents(directory):
                rule = Rule(node) if directory == BUILT_IN else _load_site_rule(node, built_in)
                if paths_by_id.setdefault(rule.id, node.path) != node.path:
                    node.raise_error(f"{paths_by_id[rule.id]} has the same id", "id")
                self.rules[rule.id] = rule  # a site's rule replaces a built-in one
            built_in = built_in or list(self.rules.values())
            if os.path.isdir(data := os.path.join(directory, "data")):
                for node in self._read_documents(data):
                    self._add_tables(node, extend_only=directory != BUILT_IN)
        for rule in self.rules.values():
            for other in set(rule.supersedes) - self.rules.keys():
                rule.node.raise_error(
                    format_unknown_name("rule", other, self.rules), "supersedes", other
                )
            for kind in rule.when - self.get_table("libraries").keys() - UNIT_KINDS:
                rule.node.raise_error(
                    format_unknown_name("library", kind, self.get_table("libraries")), "when", kind
                )

    def _read_documents(self, directory: str) -> Iterator[Node]:
        try:
            names = sorted(os.listdir(directory))
        except OSError as error:
            raise UsageError(f"rules directory {directory}: {error.strerror}") from None
        for name in names:
            path = os.path.join(directory, name)
            if name.startswith(".") or path == PARSED:
                continue
            if name.lower().endswith((".yml", ".yaml")):
                source = read_source(path)
                yield Node(path, source, self._parsed.get(source) or parse_yaml(path, source))
            elif os.path.isfile(path):
                from linkaudit.rulebook.misnamed import reject_misnamed_file

                reject_misnamed_file(path)

    def _add_tables(self, node: Node, *, extend_only: bool) -> None:
        if extend_only:
            from linkaudit.rulebook.inferred_schema import validate_like

            node.expect_schema(SCHEMA, "data files")
            node.value.pop("schema", None)
            if node.value.keys() - self._tables.keys():  # `messages`, or a misspelling of it
                self._load_messages()
            node.check_keys(self._tables)
            for name in node.value:
                validate_like(node, name, self._list_examples(name))
        for name, value in node.value.items():
            table = self._tables.get(name)
            if table is None:
                self._tables[name] = value
            else:
                self._tables[name] = _extend_table(table, node.get_value(name, type(table)))

    def _load_messages(self) -> None:
        """The `messages` table is large and only `explain` uses it, so it is read on demand."""
        if "messages" not in self._tables:
            for node in self._read_documents(f"{BUILT_IN}/messages"):
                self._add_tables(node, extend_only=False)

    def _list_examples(self, name: str) -> list[Any]:
        """Values from which the schema of table `name` is inferred."""
        examples = [self._tables[name]]
        if name == "messages":  # any cause may take any form, whichever the built-in table uses
            forms: list[Any] = [None, "", {}]
            examples += [{"": {"causes": dict.fromkeys(self.rules, form)}} for form in forms]
        return examples

    def get_table(self, name: str) -> Any:
        """A top-level key of the files in `data/`, merged over all of them."""
        if name == "messages":
            self._load_messages()
        return self._tables[name]

    def get_rule(self, rule_id: str) -> Rule:
        if rule_id not in self.rules:
            raise UsageError(format_unknown_name("rule", rule_id, self.rules))
        return self.rules[rule_id]


def _load_site_rule(node: Node, built_in_rules: list[Rule]) -> Rule:
    from linkaudit.rulebook.rule_schema import validate_against_built_in, validate_rule_file

    validate_rule_file(node)
    rule = Rule(node)
    validate_against_built_in(rule, built_in_rules)
    return rule


def _extend_table(table: Any, extension: Any) -> Any:
    """A list grows, as does a list directly in a mapping. Any other entry is replaced."""
    if not isinstance(table, dict):
        return table + extension if isinstance(table, list) else extension
    lists = [
        key
        for key in extension
        if isinstance(table.get(key), list) and isinstance(extension[key], list)
    ]
    return table | extension | {key: table[key] + extension[key] for key in lists}


def _load_parsed_cache() -> dict[bytes, Any]:
    try:
        with open(PARSED, "rb") as file:
            parsed: dict[bytes, Any] = marshal.loads(file.read())
    except OSError, ValueError, EOFError:
        return {}
    return parsed
