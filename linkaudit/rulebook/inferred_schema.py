"""Schemas for a site's tables and rule data, inferred from the built-in files.

Checks read their data without validating it, so a misspelt key would be ignored, and a string in
place of a list would be iterated character by character.
"""

from collections.abc import Collection
from difflib import get_close_matches
from functools import partial, reduce
from operator import or_
from types import GenericAlias
from typing import Annotated, Any, TypedDict, cast

from pydantic import BeforeValidator, Discriminator, Tag, TypeAdapter, ValidationError
from pydantic_core import PydanticCustomError

from linkaudit.errors import format_unknown_name
from linkaudit.rulebook.documents import TYPE_NAMES, Node


def validate_like(node: Node, key: str, examples: list[Any]) -> None:
    """Raise `UsageError` if the value at `key` has a structure that none of `examples` has."""
    try:
        TypeAdapter(_infer_type(examples)).validate_python(node.value[key])
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
        # The location alternates between union tags and keys or list indices.
        keys = [key, *(part for part in error["loc"][1::2] if isinstance(part, str))]
        context, value = error["ctx"], error["input"]
        if error["type"] == "key":
            node.raise_error(context["problem"], *keys, context["key"])
        expected = context["expected"]
        hint = "; quote it" if "text" in expected and isinstance(value, int | float) else ""
        node.raise_error(f"expected {expected} under '{keys[-1]}'{hint}", *keys, str(value))


def is_typo(name: Any, known_names: Collection[str]) -> bool:
    """Whether `name` is nearly a known word. Any other may be valid, though no example has it."""
    is_word = isinstance(name, str) and name.replace("_", "").replace("-", "").isalpha()
    if not is_word or name in known_names:
        return False
    return bool(get_close_matches(name.lower(), known_names, cutoff=0.8))


def _infer_type(examples: list[Any]) -> Any:
    """A union with one member for each Python type among `examples`."""
    if not examples:
        return Any
    types = dict.fromkeys(map(type, examples))
    members = [
        Annotated[_infer_member(kind, [e for e in examples if type(e) is kind]), Tag(kind.__name__)]
        for kind in types
    ]
    discriminator = Discriminator(
        lambda value: type(value).__name__,
        custom_error_type="type",
        custom_error_message="unexpected type",
        custom_error_context={
            "expected": " or ".join(TYPE_NAMES.get(kind, "a plain value") for kind in types)
        },
    )
    return Annotated[reduce(or_, members), discriminator]


def _infer_member(kind: type, examples: list[Any]) -> Any:
    if kind is list:
        return GenericAlias(list, _infer_type([item for example in examples for item in example]))
    if kind is not dict:
        return kind
    values_by_key: dict[Any, list[Any]] = {}
    for example in examples:
        for key, value in example.items():
            values_by_key.setdefault(key, []).append(value)
    values = [value for group in values_by_key.values() for value in group]
    # If every value is a mapping, the keys are names that a site may choose freely.
    if all(isinstance(value, dict) for value in values):
        mapping, known_keys = GenericAlias(dict, (str, _infer_type(values))), []
    else:
        fields = {str(key): _infer_type(group) for key, group in values_by_key.items()}
        mapping = cast(Any, TypedDict)("Mapping", fields, total=False)
        known_keys = [key for key in values_by_key if isinstance(key, str)]
    validate_keys = partial(_validate_keys, {*map(type, values_by_key)}, known_keys)
    return Annotated[mapping, BeforeValidator(validate_keys)]


def _validate_keys(
    key_types: set[type], known_keys: list[str], mapping: dict[Any, Any]
) -> dict[str, Any]:
    for key in mapping:
        if key_types and type(key) not in key_types:
            problem = f"the key {key} needs quotation marks"
        elif is_typo(key, known_keys):
            problem = format_unknown_name("key", key, known_keys)
        else:
            continue
        raise PydanticCustomError("key", "", {"key": str(key), "problem": problem})
    return {str(key): value for key, value in mapping.items()}
