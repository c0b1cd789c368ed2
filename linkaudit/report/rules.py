"""The list of rules, and one rule's page."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

from linkaudit.rulebook.rule import Rule


def format_rules(rules: Iterable[Rule]) -> str:
    rule_list = list(rules)
    width = max(len(rule.id) for rule in rule_list)
    return "".join(f"{rule.id:{width}}  {rule.severity:7}  {rule.summary}\n" for rule in rule_list)


def serialize_rules(rules: Iterable[Rule]) -> dict[str, Any]:
    keys = ("id", "severity", "profile", "tags", "summary", "explanation", "symptoms")
    return {"rules": [{key: getattr(rule, key) for key in keys} for rule in rules]}


def format_rule_page(rule: Rule, heading: str = "#") -> str:
    """Markdown that also reads well in a terminal."""
    tags = ", ".join(rule.tags) or "none"
    parts = [
        f"{heading} {rule.id}",
        f"{rule.summary}.",
        f"Severity: {rule.severity}. Profile: {rule.profile}. Tags: {tags}.",
        rule.explanation.strip(),
    ]
    if rule.symptoms:
        parts += ["At run time:", "\n".join(f"- `{symptom}`" for symptom in rule.symptoms)]
    parts += [
        "Fix:",
        textwrap.fill(
            _format_placeholders(rule.cases[""].fix),
            96,
            initial_indent="    ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _format_placeholders(template: str) -> str:
    return re.sub(r"\{(\w+)(:q)?\}", lambda match: match[1].upper(), template)
