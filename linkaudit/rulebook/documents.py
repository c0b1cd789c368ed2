"""Reading YAML files, with errors that give file and line."""

from collections.abc import Collection
from typing import Any, NoReturn

from linkaudit.errors import UsageError, format_unknown_name

MAX_YAML_BYTES = 1 << 20
TYPE_NAMES = {
    str: "text",
    list: "a list",
    dict: "a mapping",
    int: "a whole number",
    bool: "true or false",
}


def read_source(path: str, limit: int = MAX_YAML_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            source = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(source) > limit:
        raise UsageError(f"{path}: over the limit of {limit >> 20} MiB")
    return source


def parse_yaml(path: str, source: bytes) -> Any:
    from linkaudit.rulebook.safe_yaml import load_yaml

    return load_yaml(path, source)


class Node:
    """A mapping in a YAML file with its location. Line numbers are computed only on error."""

    def __init__(self, path: str, source: bytes, value: Any, keys: tuple[str, ...] = ()) -> None:
        self.path, self._source, self._keys = path, source, keys
        if not isinstance(value, dict):
            self.raise_error("expected 'key: value' lines")
        self.value: dict[str, Any] = value

    def raise_error(self, problem: str, *keys: str) -> NoReturn:
        from linkaudit.rulebook.safe_yaml import find_line_number

        raise UsageError(
            f"{self.path}:{find_line_number(self._source, (*self._keys, *keys))}: {problem}"
        )

    def get_raw_strings(self, key: str) -> dict[str, str]:
        """A mapping's values as written: YAML would make 23.10 the number 23.1."""
        from linkaudit.rulebook.safe_yaml import read_raw_strings

        for name, value in self.get_value(key, dict).items():
            if isinstance(value, dict | list):
                self.raise_error(f"'{name}' must be text", key, str(name))
        return read_raw_strings(self._source, (*self._keys, key))

    def expect_schema(self, schema: int, file_kind: str) -> None:
        if self.get_value("schema", int, schema) != schema:
            self.raise_error(f"this release reads {file_kind} of schema {schema}", "schema")

    def check_keys(self, keys: Collection[str]) -> None:
        for key in self.value:
            if key not in keys:
                self.raise_error(format_unknown_name("key", str(key), keys), str(key))

    def get_value(self, key: str, kind: type, default: Any = None) -> Any:
        """A value of one type. Without a default it is required."""
        value = self.value.get(key)
        if value is None and default is None:
            self.raise_error(f"'{key}' is missing", key)
        if value is not None and type(value) is not kind:
            hint = "; quote it" if kind is str and not isinstance(value, list) else ""
            self.raise_error(f"'{key}' must be {TYPE_NAMES[kind]}{hint}", key)
        return default if value is None else value

    def get_strings(self, key: str) -> tuple[str, ...]:
        values = tuple(self.get_value(key, list, []))
        if not all(isinstance(value, str) for value in values):
            self.raise_error(f"every entry of '{key}' must be text; quote it", key)
        return values

    def get_child(self, key: str) -> Node:
        value = self.value.get(key)
        return Node(self.path, self._source, {} if value is None else value, (*self._keys, key))
