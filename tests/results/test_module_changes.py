"""`report --since` on two audits of a module tree."""

import json
import shutil

import pytest

from tests.support.build import run_cli
from tests.support.modules import ModuleTree, create_package


@pytest.fixture
def tree(build):
    tree = ModuleTree(build.dir)
    for name in ("app", "other"):
        tree.add(f"{name}/1", prefix=create_package(build, name))
    tree.add("broken/1", prefix=create_package(build, "broken", broken=True))
    tree.add("stale/1", prefix=build.dir / "apps/stale")
    save_audit(tree, "old.json")
    return tree


def save_audit(tree, name):
    run_cli("modules", "-o", tree.dir / name, env=tree.env)


def run_since(tree, *options):
    return run_cli("report", "new.json", "--since", "old.json", *options, cwd=tree.dir)


@pytest.mark.parametrize("remaining_directory", ["", "app", "app/bin"])
def test_a_module_whose_files_are_deleted_fails(build, tree, remaining_directory):
    shutil.rmtree(build.dir / "apps/app")
    (build.dir / "apps" / remaining_directory).mkdir(parents=True, exist_ok=True)
    assert tree.run("app/1", "app").returncode != 0
    save_audit(tree, "new.json")
    result = run_since(tree, "-q", "-o", "changes.json", "-o", "junit.xml")
    assert result.returncode == 1
    assert result.stdout.startswith("lost: app/1 had working files, and now the module's direc")
    assert json.loads((tree.dir / "changes.json").read_text())["changes"]["lost"] == ["app/1"]
    assert (tree.dir / "junit.xml").read_text().count("<failure") == 1

    shutil.copy(tree.dir / "new.json", tree.dir / "old.json")
    assert run_since(tree).returncode == 0


def test_only_changes_are_listed(build, tree):
    save_audit(tree, "new.json")
    assert [line.split()[0] for line in run_since(tree).stdout.splitlines()] == ["SINCE", "RECAP"]
    assert "stale/1" in run_since(tree, "-v").stdout

    (tree.dir / "Core/other/1").unlink()
    modulefile = tree.add("gpu/1", prefix=build.dir / "apps/on-other-nodes")
    save_audit(tree, "new.json")
    result = run_since(tree)
    assert result.returncode == 0
    assert result.stdout.splitlines()[:-1] == [
        f"skipped: {modulefile}: the module's directories do not exist",
        "absent: other/1: only in the older report",
        "SINCE  appeared=0  fixed=0  unconfirmed=0  unchanged=1",
        "gpu/1  ok=0  warning=0  failed=0  skipped=1",
    ]
