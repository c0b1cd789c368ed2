"""The schema of a rule file. The built-in rules are validated by a test, not at run time."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from collections.abc import Iterable
from string import Formatter
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from linkaudit.errors import format_unknown_name
from linkaudit.results.finding import SEVERITIES
from linkaudit.rulebook.documents import Node
from linkaudit.rulebook.inferred_schema import is_typo, validate_like
from linkaudit.rulebook.rule import PROFILES, SCHEMA, Rule
from linkaudit.rulebook.validation import FileModel, require_choice, validate_node


def _validate_template(template: str) -> str:
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        raise ValueError("unmatched brace; write {{ or }} for a plain one") from None
    for _, field, spec, conversion in parts:
        if field is not None and (conversion or spec not in ("", "q") or not field.isidentifier()):
            raise ValueError("a field is {name} or {name:q}; write {{ or }} for a plain brace")
    return template


Template = Annotated[str, AfterValidator(_validate_template)]
Severity = Annotated[str, require_choice(SEVERITIES)]


class Case(FileModel):
    severity: Severity = ""
    message: Template = ""
    fix: Template = ""
    run_time: Template = ""


class RuleFile(FileModel):
    schema_version: int = Field(SCHEMA, alias="schema")
    id: str
    profile: Annotated[str, require_choice(PROFILES)] = "standard"
    tags: list[str] = []
    summary: str
    explanation: str = ""
    symptoms: list[str] = []
    check: str
    when: list[str] = []
    supersedes: list[str] = []
    data: dict[Any, Any] = {}
    severity: Severity
    fix: Template
    message: Template = ""
    run_time: Template = ""
    cases: dict[Any, Case] = {}

    @field_validator("id")
    @classmethod
    def validate_id(cls, rule_id: str) -> str:
        if not all(word.isalnum() and word == word.lower() for word in rule_id.split("-")):
            raise ValueError("an id is lower-case words joined by hyphens")
        return rule_id


def validate_rule_file(node: Node) -> RuleFile:
    node.expect_schema(SCHEMA, "rule files")
    return validate_node(node, RuleFile)


def validate_against_built_in(rule: Rule, built_in_rules: Iterable[Rule]) -> None:
    """Compare cases and data with those of the built-in rules that use the same check.

    Also gives `rule` its default wording for each case of that check that it omits.
    """
    same_check_rules = [other for other in built_in_rules if other.check == rule.check]
    case_names = {name for other in same_check_rules for name in other.cases}
    for name in rule.cases:
        node = rule.node.get_child("cases").get_child(name) if name else rule.node
        if is_typo(name, case_names):
            node.raise_error(format_unknown_name("case", name, case_names))
    rule.cases = dict.fromkeys(case_names, rule.cases[""]) | rule.cases
    data = rule.node.get_child("data")
    for key, value in data.value.items():
        examples = [other.data[key] for other in same_check_rules if key in other.data]
        validate_like(data, key, examples)
        if is_typo(value, words := [example for example in examples if isinstance(example, str)]):
            data.raise_error(format_unknown_name(key, value, words), key)
