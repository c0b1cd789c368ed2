"""Reading configuration files. Each key corresponds to a command-line option."""

import os
from collections.abc import Collection

from linkaudit.cli.config_schema import FIELD_NAMES, SCHEMA, validate_values
from linkaudit.cli.option_values import RULE_LISTS, OptionValues, split_words
from linkaudit.errors import UsageError
from linkaudit.rulebook.documents import Node, parse_yaml, read_source
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.selection import resolve_rule_ids

_MUST_EXIST = ("rules_dirs", "sysroot", "binds", "env_file")
_PATHS = (*_MUST_EXIST, "build_dirs", "ignore_files", "modulepath", "stores", "upstreams")
# Paths only if they start with ./, ../ or ~
_PATHS_OR_NAMES = ("exclude", "host", "dlopen", "interpreter", "command")
_REPLACED_LISTS = (
    "tags",
    "ignore_files",
    "modulepath",
    "base",
    "stores",
)  # other lists extend those of lower layers
# Through these, `linkaudit modules` can be made to execute anything.
_EXECUTION_OPTIONS = ("command", "modulepath", "base", "env", "env_file")
_MUTUALLY_EXCLUSIVE = (("quiet", "verbose"), ("env_file", "clean_env"))


def merge_layers(
    shared_files: list[str],
    project: str | None,
    option_values: OptionValues,
    option_names: Collection[str],
    formats: Collection[str],
) -> OptionValues:
    """The `option_names` of each file, lowest first, overridden by `option_values`."""
    nodes = [
        _read_config_file(path) for path in (*shared_files, *([] if project is None else [project]))
    ]
    layers = [_get_values(node) for node in nodes]
    if project is not None and "config_file" not in option_values and "command" in option_names:
        _reject_execution_options(nodes[-1])
    directories = [
        path for layer in (*layers, option_values) for path in layer.get("rules_dirs", ())
    ]
    _check_rule_names(nodes, directories)
    merged: OptionValues = {}
    for index, layer in enumerate(layers):
        values = {
            name: value
            for name, value in layer.items()
            if name in option_names and (name != "format" or value in formats)
        }
        if index < len(shared_files) and "ignore_files" in values:
            values["shared_ignore_files"] = values.pop("ignore_files")
        _overlay_layer(merged, values)
    _overlay_layer(merged, option_values)
    return merged


def _reject_execution_options(node: Node) -> None:
    """A discovered project file must not select code to execute."""
    for key, value in node.value.items():
        if value and key != "schema" and FIELD_NAMES[key] in _EXECUTION_OPTIONS:
            reason = f"'{key}' decides what `linkaudit modules` executes"
            node.raise_error(f"{reason}; if you trust this file, name it with --config-file", key)


def _overlay_layer(merged: OptionValues, values: OptionValues) -> None:
    enabled_names = split_words([*values.get("enable_list", ()), *values.get("tags", ())])
    if "skip_list" in merged:
        merged["skip_list"] = [word for word in merged["skip_list"] if word not in enabled_names]
    for names in _MUTUALLY_EXCLUSIVE:
        for name in names if any(map(values.get, names)) else ():
            merged.pop(name, None)
    for name, value in values.items():
        is_appended = isinstance(value, list) and name not in _REPLACED_LISTS
        merged[name] = [*merged.get(name, ()), *value] if is_appended else value


def _read_config_file(path: str) -> Node:
    source = read_source(path)
    value = parse_yaml(path, source)
    node = Node(path, source, {} if value is None else value)
    node.expect_schema(SCHEMA, "configuration files")
    node.check_keys(("schema", *FIELD_NAMES))
    return node


def _get_values(node: Node) -> OptionValues:
    raw_values: OptionValues = {}
    keys: dict[str, str] = {}
    for key, value in node.value.items():
        if key != "schema" and value is not None:
            name = FIELD_NAMES[key]
            if keys.setdefault(name, key) != key:
                node.raise_error(f"'{key}' repeats '{keys[name]}'", key)
            if name in ("env", "assume") and isinstance(value, dict):
                value = [
                    f"{variable}={text}" for variable, text in node.get_raw_strings(key).items()
                ]
            raw_values[name] = value
    values = validate_values(node, raw_values, keys)
    for text in values.get("env", ()):
        if "=" not in text[1:]:
            node.raise_error(f"expected NAME=VALUE, not '{text}'", "env", text)
    for name, value in values.items():
        if name in RULE_LISTS:
            values[name] = split_words(value)
        elif isinstance(value, list):
            values[name] = [_resolve_path(node, keys[name], text) for text in value]
        elif isinstance(value, str):
            values[name] = _resolve_path(node, keys[name], value)
    return values


def _resolve_path(node: Node, key: str, text: str) -> str:
    """A relative path is resolved against the configuration file's directory."""
    if "\0" in text:
        node.raise_error(f"'{key}' holds a NUL character", key, text)
    is_path = FIELD_NAMES[key] in _PATHS or (
        FIELD_NAMES[key] in _PATHS_OR_NAMES and text.startswith(("./", "../", "~"))
    )
    if not (is_path and text):
        return text
    path = os.path.abspath(os.path.join(os.path.dirname(node.path), os.path.expanduser(text)))
    if FIELD_NAMES[key] == "binds" and os.path.exists(path.partition(":")[0]):  # SRC:DST
        return path
    if FIELD_NAMES[key] in _MUST_EXIST and not os.path.exists(path):
        node.raise_error(f"{path} does not exist", key, text)
    return path


def _check_rule_names(nodes: list[Node], directories: list[str]) -> None:
    """Validate before rule selection, while line numbers are available."""
    lists = [(node, key) for node in nodes for key in RULE_LISTS if node.value.get(key)]
    if not lists:
        return
    rulebook = Rulebook(directories)
    for node, key in lists:
        for word in dict.fromkeys(_get_values(node)[key]):
            try:
                resolve_rule_ids(rulebook, [word])
            except UsageError as error:
                node.raise_error(str(error), key, word)
