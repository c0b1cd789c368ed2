"""What is known about each run-time message: the `messages` table, and rules' `symptoms`."""

import errno
import os
from typing import Any

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.explain.phrase import Phrase
from linkaudit.records import NamedTuple
from linkaudit.results.diagnosis import KINDS, LINK
from linkaudit.rulebook.rule import Rule
from linkaudit.rulebook.rulebook import Rulebook

MAX_WILDCARDS = 3
_MIN_LETTERS = 4
_TYPE_NAMES: dict[type, str] = {
    list: "a list of texts",
    str: "text",
    dict: "a mapping",
    bool: "true or false",
}
_MESSAGE_KEYS: dict[str, type] = {
    "match": list,
    "kind": str,
    "meaning": str,
    "causes": dict,
    "look": list,
    "subject": str,
    "fix": str,
    "generic": bool,
    "secondary": bool,
    "exclusive": bool,
}
_CAUSE_KEYS: dict[str, type] = {
    "why": str,
    "symbols": list,
    "assume": list,
    "options": str,
    "named": bool,
    "cleared_by": list,
    "inconclusive": str,
}

# These end all kinds of messages, so alone they identify no fault.
ERRNO_TEXTS = frozenset(map(os.strerror, errno.errorcode))


class Cause(NamedTuple):
    rule: Rule
    why: str
    symbols: tuple[str, ...] = ()  # only a finding about one of these counts
    assume: tuple[str, ...] = ()  # what the message reveals about the site
    options: str = ""  # for the command that confirms it
    named: bool = True  # a finding must name what the message names
    cleared_by: tuple[str, ...] = ()  # the cases in which the rule reports no fault
    inconclusive: str = ""  # why the absence of a finding does not rule this cause out


class Message(NamedTuple):
    id: str
    kind: str
    meaning: str
    phrases: list[Phrase]
    causes: dict[str, Cause]  # by rule id, likeliest first
    look: list[str]  # suggestions for causes that no rule detects
    subject: str = ""  # "library" or "symbol", if `{}` is one that some file in the process needs
    fix: str = ""
    is_generic: bool = False  # omitted if a nearby message gives the cause
    is_secondary: bool = False  # a warning or a vague symptom, which explains no generic message
    is_exclusive: bool = False  # rules' symptoms add no causes to it


def load_messages(rulebook: Rulebook) -> list[Message]:
    table_messages = [
        _parse_message(rulebook, name, entry)
        for name, entry in rulebook.get_table("messages").items()
    ]
    literals = [
        (phrase.literal, message) for message in table_messages for phrase in message.phrases
    ]
    symptom_messages: dict[bytes, Message] = {}
    for rule in rulebook.rules.values():
        for text in rule.symptoms:
            if text in ERRNO_TEXTS:
                continue
            symptom = _parse_phrase(text, f"{rule.node.path}: symptom")
            matching_messages = _find_matching_messages(literals, symptom) or [
                symptom_messages.setdefault(
                    symptom.literal, Message(text, LINK, "", [symptom], {}, [])
                )
            ]
            for message in matching_messages:
                message.causes.setdefault(rule.id, Cause(rule, rule.summary))
    return [*table_messages, *symptom_messages.values()]


def _find_matching_messages(
    literals: list[tuple[bytes, Message]], symptom: Phrase
) -> list[Message]:
    """The table's messages with a phrase that contains `symptom`, or else is its longest prefix."""
    containing = [
        (literal, message)
        for literal, message in literals
        if symptom.literal in literal
        and (not message.is_exclusive or literal.lstrip(b":") == symptom.literal)
    ]
    if containing:
        literal, message = min(containing, key=lambda pair: len(pair[0]))
        if literal != symptom.literal:
            message.phrases.append(symptom)
            literals.append((symptom.literal, message))
        return [message for _, message in containing]
    prefixes = [pair for pair in literals if symptom.literal.startswith(pair[0])]
    return [max(prefixes, key=lambda pair: len(pair[0]))[1]] if prefixes else []


def _parse_message(rulebook: Rulebook, name: str, entry: Any) -> Message:
    location = f"message '{name}'"
    _validate_entry(entry, _MESSAGE_KEYS, location)
    kind = entry.get("kind", LINK)
    if kind not in KINDS:
        raise UsageError(f"{location}: {format_unknown_name('kind', kind, KINDS)}")
    if not entry.get("match"):
        raise UsageError(f"{location}: 'match' is missing")
    causes = {}
    for rule_id, cause_entry in entry.get("causes", {}).items():
        if rule_id not in rulebook.rules:
            raise UsageError(
                f"{location}: {format_unknown_name('rule', str(rule_id), rulebook.rules)}"
            )
        rule = rulebook.rules[rule_id]
        fields: dict[str, Any] = (
            {"why": cause_entry} if isinstance(cause_entry, str) else cause_entry or {}
        )
        _validate_entry(fields, _CAUSE_KEYS, f"{location}, cause {rule_id}")
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
        }
        causes[rule_id] = Cause(rule, rule.summary)._replace(**values)
    phrases = [_parse_phrase(text, f"{location}: wording") for text in entry["match"]]
    return Message(
        str(name),
        kind,
        entry.get("meaning", ""),
        phrases,
        causes,
        entry.get("look", []),
        entry.get("subject", ""),
        entry.get("fix", ""),
        entry.get("generic", False),
        entry.get("secondary", False),
        entry.get("exclusive", False),
    )


def _validate_entry(entry: Any, keys: dict[str, type], location: str) -> None:
    if not isinstance(entry, dict):
        raise UsageError(f"{location}: expected 'key: value' lines")
    for key, value in entry.items():
        if key not in keys:
            raise UsageError(f"{location}: {format_unknown_name('key', str(key), keys)}")
        items = value if isinstance(value, list) else ()
        if not isinstance(value, keys[key]) or not all(isinstance(item, str) for item in items):
            raise UsageError(f"{location}: '{key}' must be {_TYPE_NAMES[keys[key]]}")


def _parse_phrase(text: str, location: str) -> Phrase:
    phrase = Phrase(text)
    if len(phrase.anchor) < _MIN_LETTERS or text.count("*") + text.count("{}") > MAX_WILDCARDS:
        raise UsageError(
            f"{location} '{text}' needs {_MIN_LETTERS} letters in a row "
            f"and at most {MAX_WILDCARDS} wildcards"
        )
    return phrase
