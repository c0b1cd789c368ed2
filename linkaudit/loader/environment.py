"""The environment that a program is audited in. It is data, never linkaudit's own environment."""

from collections.abc import Mapping


class Environment:
    def __init__(self, variables: Mapping[str, str], cwd: str = "/") -> None:
        self.variables = dict(variables)
        self.cwd = cwd

    def get(self, name: str) -> str:
        return self.variables.get(name, "")
