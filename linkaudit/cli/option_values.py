"""The option values of a run, and the keyword arguments for the Python API that they make."""

import os
from collections.abc import Iterable
from typing import Any

from linkaudit.errors import UsageError
from linkaudit.settings import Settings

# Values by parameter name. A parameter that was neither passed nor configured is absent.
type OptionValues = dict[str, Any]

REPORT_FORMATS = ("text", "json", "sarif", "junit", "html")
GRAPH_FORMATS = ("text", "json", "dot")
RULE_LISTS = ("tags", "skip_list", "warn_list", "enable_list")


def split_words(lists: Iterable[str]) -> list[str]:
    return ",".join(lists).replace(",", " ").split()


def get_api_options(option_values: OptionValues) -> dict[str, Any]:
    """The keyword arguments for the Python API."""
    values = {name: value for name, value in option_values.items() if name in Settings._fields}
    for name in values.keys() & RULE_LISTS:
        values[name] = split_words(values[name])
    if values.keys() & {"container", "container_args"}:
        values["container_args"] = _list_container_arguments(option_values)
    if "shard" in values:
        values["shard"] = _parse_shard(values["shard"])
    formats = {option_values.get("format"), *option_values.get("files_to_write", {}).values()}
    values["record_graph"] = not formats.isdisjoint(["json", "html"])
    return values | {"env": _build_environment(option_values)}


def _list_container_arguments(option_values: OptionValues) -> list[str]:
    """`--env` is passed on too, since Apptainer would drop the host's LD_LIBRARY_PATH."""
    import shlex

    words = [f"--env={setting}" for setting in option_values.get("env", ())]
    for text in option_values.get("container_args", ()):
        try:
            words += shlex.split(text)
        except ValueError as error:
            raise UsageError(f"--container-args {text}: {error}") from None
    return words


def _parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise UsageError(f"--shard {text}: expected I/N, such as 2/8")
    return int(index), int(count)


def _build_environment(option_values: OptionValues) -> dict[str, str]:
    if "env_file" in option_values:
        from linkaudit.inventory.env_file import read_env_file

        variables = read_env_file(option_values["env_file"])
    else:
        variables = {} if option_values.get("clean_env") else dict(os.environ)
    for setting in option_values.get("env", ()):
        name, equals, value = setting.partition("=")
        if not (name and equals):
            raise UsageError(f"--env {setting}: expected NAME=VALUE")
        variables[name] = value
    return variables
