"""Each package imports only from those above it in docs/architecture.md."""

import ast
import re

from tests.support.components import REPOSITORY


def test_data_flows_one_way():
    page = (REPOSITORY / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| (`\w+(?:/|\.py)`.*?) \|", page, re.MULTILINE)
    rank = {name: index for index, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    packages = {path.parent.name for path in REPOSITORY.glob("linkaudit/*/__init__.py")}
    assert packages - rank.keys() == {"integrations"}
    violations = []
    for path in REPOSITORY.glob("linkaudit/**/*.py"):
        importer = path.relative_to(REPOSITORY / "linkaudit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("linkaudit"):
                imported = [*node.module.split("."), node.names[0].name][1]
                if rank.get(imported, -1) > rank.get(importer, -1) and not importer.startswith(
                    "__"
                ):
                    violations.append(f"{path.relative_to(REPOSITORY)} imports {imported}")
    assert violations == []
