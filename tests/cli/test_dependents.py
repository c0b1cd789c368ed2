"""`linkaudit dependents`, against the real loader in real module environments."""

import json
import os

import pytest

import linkaudit
from tests.support.build import CLEAN_ENVIRONMENT, audit_paths, run_cli
from tests.support.modules import ModuleTree, both_tools
from tests.support.oracle import LISTED


@pytest.fixture
def applications(build):
    """Two versions of libleaf.so.1, a libmid.so that needs one, and programs that need either."""
    for version in "12":
        leaf = build.compile_library(f"apps/leaf{version}/lib/libleaf.so.1", "")
        leaf.rename(leaf.with_name(f"libleaf.so.1.{version}"))
        leaf.symlink_to(f"libleaf.so.1.{version}")
    middle = build.compile_library("apps/mid/lib/libmid.so", "", leaf, rpath=False)
    for name, libraries in {"near": [leaf], "far": [middle], "none": []}.items():
        flags = [*libraries, f"-Wl,-rpath-link,{leaf.parent}"]
        build.compile_program(f"apps/{name}/bin/{name}", "int main(void) {}", *flags, rpath=False)
    return build.dir / "apps"


def query_dependents(*arguments, **options):
    result = run_cli("dependents", *arguments, "-f", "json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@both_tools
def test_merged_shards_agree_with_the_loader_in_each_module(build, applications, tool):
    tree = ModuleTree(build.dir, tool)
    for version in "12":
        tree.add(f"leaf/{version}", prefix=applications / f"leaf{version}")
    mid_path = f"prepend-path LD_LIBRARY_PATH {applications}/mid/lib"
    tree.add("mid/1", mid_path)
    modules = {"near/1": "1", "near/2": "1", "far/1": "1", "far/2": "2", "none/1": "1"}
    for name, version in modules.items():
        loads = [f"leaf/{version}", "mid/1"]
        tree.add(name, prefix=applications / name.partition("/")[0], loads=loads)
    expected = set()
    for name in modules:
        program = applications / "{0}/bin/{0}".format(name.partition("/")[0])
        listing = tree.run(name, "env", "LD_TRACE_LOADED_OBJECTS=1", program).stdout
        paths = [os.path.realpath(path) for _, path in LISTED.findall(listing) if "leaf" in path]
        expected |= {(str(program), path, program.name == "near", name) for path in paths}
    shards = [build.dir / f"{index}.json" for index in (1, 2)]
    for path in shards:
        run_cli("modules", "--shard", f"{path.stem}/2", "-o", path, env=tree.env)

    document = query_dependents("libleaf.so*", *shards)
    rows = document["dependents"]
    assert len(expected) == 4
    assert expected == {
        (row["target"], row["library"], row["direct"], module)
        for row in rows
        for module in row["modules"]
    }
    assert rows[-1]["modules"] == ["near/1", "near/2"]
    assert [(row["library"], row["modules"]) for row in document["missing"]] == [
        ("libleaf.so.1", ["mid/1"])
    ]
    result = run_cli("dependents", "libleaf.so*", shards[0])
    assert result.returncode == 2
    assert "missing shard 2/2" in result.stderr


def test_paths_saved_reports_and_the_api_give_one_answer(build, applications):
    env = {"LD_LIBRARY_PATH": f"{applications}/leaf1/lib:{applications}/mid/lib"}
    run_cli(applications, "-o", f"json={build.dir}/saved", env=env)
    expected = query_dependents("libleaf.so.1", applications, env=env)
    assert [(os.path.basename(row["target"]), row["direct"]) for row in expected["dependents"]] == [
        ("far", False),
        ("libmid.so", True),
        ("near", True),
    ]
    (build.dir / "current").symlink_to(applications / "leaf1")
    for pattern in ("libleaf.so.1.1", "*/leaf1/*", "current/", "current/lib/libl*", "./apps/leaf1"):
        assert query_dependents(pattern, "saved", cwd=build.dir) == expected, pattern
    assert query_dependents("apps/leaf2", "saved", cwd=build.dir)["dependents"] == []
    saved_text = (build.dir / "saved").read_text()
    assert query_dependents("libleaf*", "/dev/stdin", stdin=saved_text) == expected
    for source in (applications, audit_paths(applications, env=env)):
        rows = linkaudit.dependents("libleaf*", source, env=CLEAN_ENVIRONMENT | env).dependents
        assert [row._asdict() | {"modules": []} for row in rows] == expected["dependents"]
    assert run_cli("dependents", "libleaf*", build.dir / "saved").stdout.splitlines() == [
        f"{applications}/leaf1/lib/libleaf.so.1.1",
        f"  direct    {applications}/mid/lib/libmid.so",
        f"  direct    {applications}/near/bin/near",
        f"  indirect  {applications}/far/bin/far",
        "DEPENDENTS  direct=2  indirect=1  missing=0  unchecked=0",
    ]


def test_a_report_without_a_graph_gets_a_message_and_other_sources_are_read(build, applications):
    document = json.loads(run_cli(applications / "none", "-f", "json").stdout)
    del document["graph"]
    old_path = build.write_file("old.json", json.dumps(document))
    for other_sources in ([], [applications / "none"]):
        result = run_cli("dependents", "libc.so.6", old_path, *other_sources)
        assert result.returncode == 2
        assert f"{old_path}: this report has no dependency graph" in result.stderr
        assert ("bin/none" in result.stdout) == bool(other_sources)
