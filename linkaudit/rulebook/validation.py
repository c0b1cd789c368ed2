"""Validating a user's YAML file with pydantic. Imported only when there is such a file."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from linkaudit.errors import format_unknown_name
from linkaudit.rulebook.documents import TYPE_NAMES, Node

_EXPECTED_TYPES = {
    "string_type": str,
    "list_type": list,
    "dict_type": dict,
    "model_type": dict,
    "int_type": int,
    "bool_type": bool,
}


class FileModel(BaseModel):
    """A mapping with no type coercion and no unknown key. A key with no value counts as absent."""

    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def check_keys(cls, mapping: Any) -> Any:
        if not isinstance(mapping, dict):
            return {} if mapping is None else mapping
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in mapping:
            if key not in valid_keys:
                raise PydanticCustomError("key", "", {"key": str(key), "choices": valid_keys})
        return {key: value for key, value in mapping.items() if value is not None}


def require_choice(choices: Collection[str]) -> AfterValidator:
    def validate_choice(value: str) -> str:
        if value not in choices:
            raise PydanticCustomError("choice", "", {"choices": choices})
        return value

    return AfterValidator(validate_choice)


def validate_node[Model: BaseModel](
    node: Node,
    model: type[Model],
    values: Any = None,
    written_keys: Mapping[str, str] | None = None,
) -> Model:
    """Raise `UsageError`, with file and line, for the first value that violates `model`.

    `values` replaces the node's, and `written_keys` maps its keys to their spelling in the file.
    """
    try:
        return model.model_validate(node.value if values is None else values)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
    if written_keys:
        error["loc"] = (written_keys[str(error["loc"][0])], *error["loc"][1:])
    keys = [*map(str, error["loc"])]
    if error["type"] == "key":
        key = error["ctx"]["key"]
        node.raise_error(format_unknown_name("key", key, error["ctx"]["choices"]), *keys, key)
    return node.raise_error(_describe_error(error), *keys)


def _describe_error(error: ErrorDetails) -> str:
    key, value = error["loc"][-1], error["input"]
    match error["type"]:
        case "missing":
            return f"'{key}' is missing"
        case "choice":
            return format_unknown_name(str(key), value, error["ctx"]["choices"])
        case "greater_than_equal":
            return f"'{key}' cannot be negative"
        case "string_type" if isinstance(key, int):
            return f"every entry of '{error['loc'][-2]}' must be text; quote it"
        case "string_type" if not isinstance(value, list):
            return f"'{key}' must be text; quote it"
        case error_type if error_type in _EXPECTED_TYPES:
            return f"'{key}' must be {TYPE_NAMES[_EXPECTED_TYPES[error_type]]}"
    return error["msg"].removeprefix("Value error, ")
