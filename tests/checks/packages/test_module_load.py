from linkaudit.results.waiver_lines import suggest_waiver
from tests.support.build import list_problems
from tests.support.modules import ModuleTree, both_tools, create_package, get_unit_statuses


@both_tools
def test_modules_that_lack_one_dependency_share_a_finding(build, tool):
    tree, prefix = ModuleTree(build.dir, tool), create_package(build, "app")
    tree.add("a/1", prefix=prefix, loads=["gone/1"])
    tree.add("b/1", prefix=prefix, loads=["gone/1"])
    assert tree.run("a/1", "app").returncode != 0
    (finding,) = tree.audit().findings
    assert (finding.rule, finding.units) == ("module-load-failed", ["a/1", "b/1"])
    assert "gone/1" in finding.message

    tree.add("gone/1")
    assert tree.run("a/1", "app").returncode == 0
    assert list_problems(tree.audit()) == []


@both_tools
def test_faulty_modulefiles_do_not_lose_the_others(build, tool):
    tree, prefix = ModuleTree(build.dir, tool), create_package(build, "app")
    tree.add("good/1", prefix=prefix)
    tree.add("syntax/1", "prepend-pth PATH /x", prefix=prefix)
    tree.add("breaks/1", "break", prefix=prefix)
    tree.add("exits/1", "exit 1", prefix=prefix)
    tree.add("shell/1", 'puts stdout "exit 0;"', prefix=prefix)
    report = tree.audit()
    failed = dict.fromkeys(["syntax/1", "breaks/1", "exits/1", "shell/1"], "failed")
    assert get_unit_statuses(report) == {"good/1": "ok", **failed}
    (syntax,) = [finding for finding in report.findings if finding.units == ["syntax/1"]]
    assert "prepend-pth" in syntax.message


@both_tools
def test_a_hanging_modulefile_is_a_finding(build, tool):
    tree = ModuleTree(build.dir, tool)
    tree.add("good/1", prefix=create_package(build, "app"))
    tree.add("slow/1", "exec sleep 600")
    tree.add("orphan/1", loads=["gone/1"])
    report = tree.audit(timeout=4, jobs=3)
    assert get_unit_statuses(report) == {"good/1": "ok", "slow/1": "failed", "orphan/1": "failed"}
    orphan, slow = (finding.message for finding in report.findings if finding.severity == "error")
    assert slow == "slow/1 hangs when it is loaded: timed out after 4 s"
    assert "gone/1" in orphan


def test_the_suggested_waiver_covers_no_other_module(build):
    tree = ModuleTree(build.dir)
    for name in ("a/1", "b/1"):
        tree.add(name, loads=["gone/1"])
    (finding,) = tree.audit().findings
    ignore_file = build.write_file("ignore", suggest_waiver(finding))
    tree.add("c/1", loads=["gone/1"])
    (finding,) = tree.audit(ignore_files=[ignore_file]).findings
    assert finding.units == ["c/1"]
