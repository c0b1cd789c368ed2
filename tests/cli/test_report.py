import json

import pytest

from linkaudit.report.document import dump_document, serialize_report
from linkaudit.results.finding import Skipped
from tests.support.build import Build, audit_paths, run_cli


@pytest.fixture(scope="module")
def apps(tmp_path_factory):
    """Two programs that lack one library, one that lacks another, and a valid one."""
    build = Build(tmp_path_factory.mktemp("apps").resolve())
    one, two = (build.compile_library(f"lib{name}.so", "") for name in ("one", "two"))
    needs = {"a": [one], "b": [two], "c": [one], "d": [one], "sound": []}
    programs = {
        n: build.compile_program(n, "int main(void) {}", *libs) for n, libs in needs.items()
    }
    one.unlink()
    two.unlink()
    return programs


@pytest.fixture
def save_report(apps, tmp_path):
    def save_report(name, programs, **fields):
        report = audit_paths(*(apps[program] for program in programs.split() or ["sound"]))
        if not programs:
            report = report._replace(targets={})
        path = tmp_path / f"{name}.json"
        path.write_text(dump_document(serialize_report(report._replace(**fields))))
        return path

    return save_report


def test_shards_merge_to_the_document_of_one_run(save_report):
    parts = ["a d", "", "b c sound"]
    shards = [save_report(n, part, shard=(n, 3), audit_id="x") for n, part in enumerate(parts, 1)]
    unsharded = save_report("whole", "a b c d sound").read_text()
    for order in (shards, shards[::-1]):
        result = run_cli("report", *order, "-f", "json")
        assert (result.returncode, result.stdout, result.stderr) == (1, unsharded, "")


@pytest.mark.parametrize(
    ("shards", "expected_message"),
    [
        ([(1, 3, "x"), (3, 3, "x")], "missing shard 2/3"),
        ([(1, 2, "x"), (2, 2, "x"), (2, 2, "x")], "shard 2/2 is repeated"),
        ([(1, 2, "x"), (2, 3, "x")], "an audit with 3 shards"),
        ([(1, 2, "x"), (2, 2, "y")], "other paths or options"),
        ([(1, 10**12, "x")], "and 999999999989 more"),
    ],
)
def test_inconsistent_shards_are_rejected(save_report, shards, expected_message):
    files = [save_report(n, "sound", shard=s[:2], audit_id=s[2]) for n, s in enumerate(shards)]
    result = run_cli("report", *files)
    assert result.returncode == 2
    assert expected_message in result.stderr


@pytest.mark.parametrize("text", ["", "[]", '{"schema": 2}', '{"schema": 1, "objects": []}'])
def test_a_bad_file_is_named_and_the_rest_is_reported(save_report, build, text):
    bad = build.write_file("bad.json", text)
    result = run_cli("report", bad, save_report("good", "a"))
    assert (result.returncode, f"{bad}: " in result.stderr) == (2, True)
    assert "libone.so is not found" in result.stdout


def test_since_fails_only_on_new_errors(save_report, apps):
    old = save_report("old", "a b")
    same = run_cli("report", old, "--since", old)
    assert (same.returncode, "unchanged=2" in same.stdout) == (0, True)

    result = run_cli("report", save_report("new", "a c"), "--since", old, "-f", "json")
    changes = json.loads(result.stdout)["changes"]
    assert result.returncode == 1
    assert [f["targets"] for f in changes["appeared"]] == [[str(apps["c"])]]
    assert changes["fixed"] == []  # b was not audited again
    assert [f["targets"] for f in changes["unconfirmed"]] == [[str(apps["b"])]]

    result = run_cli("report", save_report("cured", "a b", findings=[]), "--since", old)
    assert result.returncode == 0
    assert "fixed[missing-library]: libtwo.so is not found" in result.stdout


def test_compare_shows_what_differs_between_node_types(save_report, apps):
    login = save_report("login", "a b")
    compute = save_report("x", "a b", findings=audit_paths(apps["a"]).findings)
    words = ("report", "--compare", login, f"compute={compute}", save_report("gpu", "a"))
    comparison = json.loads(run_cli(*words, "-f", "json").stdout)["comparison"]
    (difference,) = comparison["differences"]
    assert list(difference["present"]) == ["login"]
    assert (difference["absent"], difference["not_audited"]) == (["compute"], ["gpu"])
    assert comparison["common"] == 1
    result = run_cli(*words)
    assert result.returncode == 1
    assert "differs[missing-library]: libtwo.so is not found" in result.stdout


def test_counts_leave_out_the_findings_that_are_hidden(save_report, apps):
    info_findings = [
        finding._replace(severity="info") for finding in audit_paths(apps["a"]).findings
    ]
    old, new = save_report("old", "a", findings=[]), save_report("new", "a", findings=info_findings)
    assert "differ=0  common=0" in run_cli("report", "--compare", old, new).stdout
    assert "differ=1  common=0" in run_cli("report", "--compare", old, new, "-v").stdout
    assert "appeared=0  fixed=0" in run_cli("report", new, "--since", old).stdout
    assert "appeared=1  fixed=0" in run_cli("report", new, "--since", old, "-v").stdout


def test_a_rule_with_many_reasons_to_skip_takes_two_lines(save_report, apps):
    gaps = [Skipped(f"gap {n}", "interface-mismatch", (str(apps["sound"]),)) for n in range(30)]
    saved = save_report("gaps", "sound", skipped=gaps)
    assert run_cli("report", saved).stdout.splitlines()[:-1] == [
        "skipped[interface-mismatch]: gap 0",
        "skipped[interface-mismatch]: 29 more reasons under -v",
    ]
    assert run_cli("report", saved, "-v").stdout.count("skipped[") == 30
