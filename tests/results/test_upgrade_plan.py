import random

from linkaudit.results.finding import TargetId
from linkaudit.results.upgrade import Break, Upgrade, merge_upgrades, plan


def create_evidence(names, edges):
    breaks = frozenset(Break(name, f"/{name}", "rule", "") for name in names)
    targets = {TargetId(f"/{name}", name): True for name in names}
    return Upgrade(("slurm=25.05",), breaks, frozenset(edges)), targets


def test_every_step_follows_what_it_is_built_on():
    rng = random.Random(1)
    for _ in range(50):
        names = rng.sample("abcdefghijklmnop", 12)
        edges = [(a, b) for i, a in enumerate(names) for b in names[:i] if rng.random() < 0.2]
        steps = plan(*create_evidence(names, edges)).rebuild
        order = [step.name for step in steps]
        assert sorted(order) == sorted(names)
        assert all(
            order.index(dependency) < order.index(dependent) for dependent, dependency in edges
        )
        assert {(step.name, dependency) for step in steps for dependency in step.after} == set(
            edges
        )


def test_a_cycle_is_cut():
    steps = plan(*create_evidence("ab", [("a", "b"), ("b", "a")])).rebuild
    assert [(step.name, step.after) for step in steps] == [("b", []), ("a", ["b"])]


def test_a_module_that_only_shares_a_directory_is_cured():
    targets = [
        TargetId("/mpi/lib", "mpi"),
        TargetId("/mpi/lib", "app"),
        TargetId("/app/bin", "app"),
    ]
    breaks = frozenset(Break(name, "/mpi/lib", "rule", "") for name in ("mpi", "app"))
    upgrade_plan = plan(Upgrade(("slurm=25.05",), breaks), dict.fromkeys(targets, True))
    assert ([step.name for step in upgrade_plan.rebuild], upgrade_plan.cured) == (
        ["mpi"],
        {"app": ["mpi"]},
    )


def test_reports_of_different_upgrades_have_no_common_plan():
    upgrade = Upgrade(("slurm=25.05",))
    assert merge_upgrades([upgrade, upgrade]) == upgrade
    assert (
        merge_upgrades([upgrade, None])
        is merge_upgrades([upgrade, Upgrade(("slurm=24.05",))])
        is None
    )
