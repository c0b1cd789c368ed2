"""The schema of a configuration file. Each field is a parameter of a command.

Options that belong to one run, or that write files, are for the command line alone.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from linkaudit.cli.option_values import REPORT_FORMATS, OptionValues
from linkaudit.rulebook.documents import Node
from linkaudit.rulebook.rule import PROFILES

SCHEMA = 1
# A list holds text, and an integer cannot be negative.
FIELD_TYPES: dict[str, type] = {
    "profile": str,
    "tags": list,
    "skip_list": list,
    "warn_list": list,
    "enable_list": list,
    "rules_dirs": list,
    "env": list,
    "env_file": str,
    "clean_env": bool,
    "sysroot": str,
    "binds": list,
    "interpreter": str,
    "build_dirs": list,
    "host": str,
    "dlopen": list,
    "assume": list,
    "launch": str,
    "exclude": list,
    "jobs": int,
    "ignore_files": list,
    "strict": bool,
    "quiet": int,
    "verbose": int,
    "modulepath": list,
    "command": str,
    "base": list,
    "timeout": int,
    "stores": list,
    "upstreams": list,
    "dependencies": bool,
    "format": str,
}
# Other spellings of a field: the command line's, and ansible-lint's.
ALIASES = {
    "rules_dir": "rules_dirs",
    "rulesdir": "rules_dirs",
    "bind": "binds",
    "build_dir": "build_dirs",
    "ignore_file": "ignore_files",
    "module_command": "command",
    "store": "stores",
    "upstream": "upstreams",
    "exclude_paths": "exclude",
    "verbosity": "verbose",
}
FIELD_NAMES = {name: name for name in FIELD_TYPES} | ALIASES  # by key

_CHOICES = {"profile": PROFILES, "format": REPORT_FORMATS}
_COUNT_FIELDS = ("quiet", "verbose")


def validate_values(node: Node, raw_values: OptionValues, keys: Mapping[str, str]) -> OptionValues:
    """`raw_values` with shorthands expanded. `keys` gives each field's spelling in the file."""
    values = {name: _expand_shorthand(name, value) for name, value in raw_values.items()}
    # Importing pydantic takes longer than a small audit, so only a suspect file gets that far.
    if not all(map(_is_valid, values, values.values(), strict=True)):
        from linkaudit.rulebook.validation import validate_node

        validate_node(node, _create_model(), values, keys)
    return values


def _expand_shorthand(name: str, value: Any) -> Any:
    if FIELD_TYPES[name] is list and isinstance(value, str):
        return [value]
    return int(value) if name in _COUNT_FIELDS and isinstance(value, bool) else value


def _is_valid(name: str, value: Any) -> bool:
    if type(value) is not FIELD_TYPES[name]:
        return False
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return value >= 0 if isinstance(value, int) else value in _CHOICES.get(name, [value])


def _create_model() -> Any:
    from pydantic import NonNegativeInt, create_model

    from linkaudit.rulebook.validation import FileModel, require_choice

    annotations: dict[Any, Any] = {list: list[str], int: NonNegativeInt}
    fields: dict[str, Any] = {
        name: (annotations.get(field_type, field_type), None)
        for name, field_type in FIELD_TYPES.items()
    }
    for name, choices in _CHOICES.items():
        fields[name] = (Annotated[str, require_choice(choices)], None)
    return create_model("Configuration", __base__=FileModel, **fields)
