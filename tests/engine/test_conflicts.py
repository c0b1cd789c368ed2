"""`modules --conflicts`, against really loading every pair in both orders."""

import json
from itertools import permutations

import pytest

from linkaudit.engine.conflicts import search
from linkaudit.errors import UsageError
from linkaudit.inventory.modules.pairs import ModulePairs
from tests.support.build import run_cli
from tests.support.modules import LMOD, TCL, ModuleTree, both_tools

RUN_PAIR_SCRIPT = """
for name in $0 $1; do case :$LOADEDMODULES: in *:$name:*) ;; *) exit;; esac; done
"$2" && "$3" || echo failed"""


class Site:
    def __init__(self, build, tool):
        self.build, self.tree, self.programs = build, ModuleTree(build.dir, tool), {}

    def add_module(self, name, library_name, function, *lines, extra_source="", **options):
        """Its program calls `function` in its own copy of `library_name`."""
        source = f"int {function}(void) {{ return 0; }} {extra_source}"
        library = self.build.compile_library(f"apps/{name}/lib/{library_name}", source)
        self.add_program(name, library, function, *lines, **options)
        return library

    def add_program(self, name, library, function, *lines, **options):
        source = f"int main(void) {{ return {function}(); }}"
        self.programs[name] = self.build.compile_program(
            f"apps/{name}/bin/app", source, library, rpath=False
        )
        self.tree.add(name, *lines, prefix=self.build.dir / "apps" / name, **options)

    def list_failing_pairs(self):
        for name, program in self.programs.items():
            assert self.tree.run(name, program).returncode == 0
        return {
            frozenset(order)
            for order in permutations(self.programs, 2)
            if self.tree.run(
                " ".join(order), "sh", "-c", RUN_PAIR_SCRIPT, *order, *map(self.programs.get, order)
            ).stdout
        }

    def list_reported_pairs(self, *names):
        report = self.tree.audit(*names, conflicts=True)
        errors = [finding for finding in report.findings if finding.severity == "error"]
        assert {finding.rule for finding in errors} <= {"module-conflict"}
        return {frozenset(finding.units) for finding in errors}


@both_tools
def test_the_reported_pairs_are_those_that_really_fail(build, tool):
    site = Site(build, tool)
    old_library = site.add_module("old/1", "libq.so", "f")
    site.add_module("new/1", "libq.so", "g", extra_source="int f(void) { return 0; }")
    site.add_module("new/2", "libq.so", "h", "conflict new", "conflict old", "conflict user")
    site.add_program("user/1", old_library, "f", loads=["old/1"])
    site.add_module("other/1", "libother.so", "f")
    expected = site.list_failing_pairs()
    assert {frozenset(["old/1", "new/1"]), frozenset(["user/1", "new/1"])} <= expected
    assert site.list_reported_pairs() == expected


@both_tools
def test_preloads_and_replaced_search_paths(build, tool):
    site = Site(build, tool)
    site.add_module("app/1", "libq.so", "solve")
    preload = build.compile_library("hooks/libhook.so", "int solve = 1;")
    site.add_module("hook/1", "libh.so", "f", f"setenv LD_PRELOAD {preload}")
    site.add_module("set/1", "libs.so", "g", f"setenv LD_LIBRARY_PATH {build.dir}/apps/set/1/lib")
    expected = site.list_failing_pairs()
    assert len(expected) == 3
    assert site.list_reported_pairs() == expected


def test_a_dependency_that_lmod_swaps_breaks_its_user(build):
    site = Site(build, LMOD)
    for version in "12":
        library = site.add_module(f"q/{version}", f"libq.so.{version}", "f")
        site.add_program(f"user{version}/1", library, "f", f"depends-on q/{version}")
    expected = site.list_failing_pairs()
    assert frozenset(["user1/1", "user2/1"]) in expected
    assert frozenset(["q/1", "q/2"]) not in expected
    assert site.list_reported_pairs() == expected
    assert site.list_reported_pairs("user1", "user2") == {frozenset(["user1/1", "user2/1"])}


@both_tools
def test_the_advised_conflict_statement_removes_the_finding(build, tool):
    site = Site(build, tool)
    site.add_module("a/1", "libq.so", "f")
    site.add_module("b/1", "libq.so", "g")
    result = run_cli("modules", "--conflicts", "-f", "json", env=site.tree.env)
    finding = json.loads(result.stdout)["findings"][0]
    assert (result.returncode, finding["modules"]) == (1, ["a/1", "b/1"])
    assert finding["message"].startswith("b/1 breaks a/1 when both are loaded: ")
    assert ["after", "module load a/1 b/1"] in finding["details"]
    assert "undefined symbol: f" in site.tree.run("a/1 b/1", site.programs["a/1"]).stderr
    plain_report = site.tree.audit()
    assert plain_report.exit_status() == 0
    assert "module-conflict" not in plain_report.rules
    for name, other in permutations("ab"):
        site.tree.add(f"{name}/1", f"conflict {other}", prefix=build.dir / f"apps/{name}/1")
    assert site.list_failing_pairs() == site.list_reported_pairs() == set()


@both_tools
def test_a_module_below_a_compiler_conflicts_with_a_core_module(build, tool):
    site = Site(build, tool)
    site.tree.add("gcc/12", opens="gcc")
    site.add_module("inner/1", "libq.so", "f", level="gcc")
    site.add_module("core/1", "libq.so", "g", extra_source="int f(void) { return 0; }")
    assert site.tree.run("gcc/12 inner/1 core/1", site.programs["core/1"]).returncode == 0
    assert site.tree.run("core/1 gcc/12 inner/1", site.programs["core/1"]).returncode != 0
    finding = site.tree.audit(conflicts=True).findings[0]
    assert finding.units == ["core/1", "gcc/12 inner/1"]
    assert ("after", "module load core/1 gcc/12 inner/1") in finding.details


def test_compatible_copies_are_not_loaded_together(build, monkeypatch):
    site, orders = Site(build, TCL), []
    for index in range(4):
        site.add_module(f"m{index}/1", "libq.so", "f", extra_source=f"int extra{index};")
    monkeypatch.setattr(ModulePairs, "load_pairs", lambda _, new: orders.extend(new) or [])
    assert site.list_reported_pairs() == set()
    assert orders == []


@pytest.mark.parametrize(
    ("budget_name", "pair_count", "message"),
    [("MIN_PAIR_BUDGET", 2, "limit of 2 pairs"), ("MIN_AUDIT_BUDGET", 5, "limit of 8 audits")],
)
def test_modules_over_a_budget_are_not_ok(build, monkeypatch, budget_name, pair_count, message):
    site = Site(build, TCL)
    for index in range(4):
        site.add_module(f"m{index}/1", "libq.so", f"f{index}")
    monkeypatch.setattr(search, budget_name, 1)
    report = site.tree.audit(conflicts=True)
    assert [finding.rule for finding in report.findings].count("module-conflict") == pair_count
    assert report.get_statuses()[f"{build.dir}/apps/m3/1/lib/libq.so", "m3/1"] == "skipped"
    assert message in report.skipped[0].reason


@pytest.mark.parametrize(
    ("options", "message"),
    [({"shard": (1, 2)}, "--shard"), ({"paths": "/bin/true"}, "--load"), ({}, "two modules")],
)
def test_options_that_leave_no_pairs_are_errors(build, options, message):
    tree = ModuleTree(build.dir, TCL)
    tree.add("a/1")
    with pytest.raises(UsageError, match=message):
        tree.audit("a", conflicts=True, **options)
