"""Add the rule files and their parsed form to the wheel; linkaudit/rulebook/ reads both."""

import marshal
from pathlib import Path
from typing import Any

import yaml
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RulesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        rules = Path(self.root, "rules")
        sources = [path.read_bytes() for path in sorted(rules.rglob("*.yml"))]
        parsed = {source: yaml.safe_load(source) for source in sources}
        # Format 4 is read by every supported Python.
        (rules / "parsed.marshal").write_bytes(marshal.dumps(parsed, 4))
        if version != "editable":
            build_data["force_include"][str(rules)] = "linkaudit/rules"
