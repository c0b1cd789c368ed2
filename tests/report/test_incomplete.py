"""What was not checked is never presented as a pass."""

import json
import os
import re
import sys
from xml.etree import ElementTree

import pytest

from linkaudit.report import junit, page, sarif, text
from linkaudit.report.document import deserialize_report, serialize_report
from linkaudit.results.finding import Finding, Skipped, TargetId
from linkaudit.results.report import Report
from tests.support.build import audit_paths, run_command
from tests.support.components import require_package_file, require_stack, require_tool


@pytest.fixture
def foreign_directory(tree):
    """Its only ELF file is for MIPS."""
    data = bytearray((tree.dir / "bin/sound").read_bytes())
    data[18:20] = (8).to_bytes(2, "little")
    path = tree.write_file("foreign/kernel", "")
    path.write_bytes(data)
    return path.parent


def test_only_foreign_files_exit_with_2(tree, foreign_directory):
    result = tree.run_cli(foreign_directory)
    assert (result.returncode, "nothing was audited" in result.stderr) == (2, True)
    assert tree.run_cli(foreign_directory, "--generate-ignore").returncode == 2
    assert audit_paths(foreign_directory, tree.dir / "bin/sound").exit_status() == 0
    report = audit_paths(foreign_directory)
    assert report.exit_status() == 2
    assert ElementTree.fromstring(junit.render_report(report)).get("errors") == "1"
    assert not json.loads(sarif.render_report(report))["runs"][0]["invocations"][0][
        "executionSuccessful"
    ]


def test_an_unreadable_directory_exits_with_2(tree):
    (tree.dir / "bin").chmod(0)
    capabilities = "--bounding-set=-dac_override,-dac_read_search"
    prefix = (require_tool("setpriv"), capabilities) if os.geteuid() == 0 else ()
    result = run_command(*prefix, sys.executable, "-m", "linkaudit", "bin", cwd=tree.dir)
    (tree.dir / "bin").chmod(0o755)
    assert (result.returncode, "Permission denied" in result.stdout + result.stderr) == (2, True)


def test_one_module_whose_prefix_is_absent_exits_with_2(tree):
    lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    tree.write_file("mods/app/1.lua", f'prepend_path("PATH", "{tree.dir}/absent/bin")')
    assert tree.run_cli("modules", "--modulepath", "mods", "--module-command", lmod).returncode == 2


def test_shards_may_be_empty_unless_all_are(tree, foreign_directory):
    for path, expected_status in ((foreign_directory, 2), ("bin/sound", 0)):
        for index in (1, 2):
            assert tree.run_cli(path, f"--shard={index}/2", "-o", f"{index}.json").returncode == 0
        assert tree.run_cli("report", "1.json", "2.json").returncode == expected_status
    tree.run_cli(foreign_directory, "-o", "empty.json")
    arguments = ("report", "--compare", "a=1.json", "a=2.json", "b=empty.json")
    assert tree.run_cli(*arguments).returncode == 2


def test_an_error_as_the_only_result_exits_with_1(build):
    app = build.compile_program("app", "int main(void) {}", "-Wl,--dynamic-linker=/absent/ld.so")
    assert audit_paths(app).exit_status() == 1
    assert audit_paths(app, ignore_files=build.write_file("waivers", "* *")).exit_status() == 0


def test_a_target_with_a_skipped_rule_is_not_ok_in_any_format():
    targets = {TargetId("/a"): True, TargetId("/b"): True}
    report = Report([], [Skipped("no scheduler", "mpi-launch", ("/a",))], [], targets)
    report = report._replace(partly_checked=frozenset(["/a"]))
    assert (report.recap["ok"], report.recap["skipped"], report.exit_status()) == (1, 1, 0)
    assert "skipped[mpi-launch]: no scheduler (/a)" in text.render_report(report)
    assert text.render_report(report, -1) == "RECAP  ok=1  warning=0  failed=0  skipped=1\n"
    document = serialize_report(report)
    assert [row["status"] for row in document["targets"]] == ["skipped", "ok"]
    assert deserialize_report(document).targets == targets
    cases = ElementTree.fromstring(junit.render_report(report)).iter("testcase")
    assert [[child.tag for child in case] for case in cases] == [["skipped"], []]
    assert '["/a","","skipped"]' in page.render_report(report)
    assert "skipped mpi-launch: no scheduler" in sarif.render_report(report)


def test_sarif_over_githubs_limit_omits_the_least_severe_results_and_says_so():
    targets = tuple(TargetId(f"/app{index}") for index in range(sarif.MAX_RESULTS + 5))
    objects = tuple(target.path for target in targets)
    findings = [
        Finding("missing-library", "error", "m", "f", "wide", objects=objects, affected=targets),
        Finding("missing-symbol", "error", "m", "f", "narrow", affected=targets[:1]),
        Finding("needs-host", "warning", "m", "f", "mild", affected=targets[:3]),
    ]
    report = Report(findings, [], [], dict.fromkeys(targets, True))
    (sarif_run,) = json.loads(sarif.render_report(report))["runs"]
    results = sarif_run["results"]
    assert len(results) == 25_000
    assert {result["ruleId"] for result in results} == {"missing-library", "missing-symbol"}
    assert len(results[0]["locations"] + results[0]["relatedLocations"]) == 1_000
    (notification,) = sarif_run["invocations"][0]["toolExecutionNotifications"]
    counts = re.search("omitted: (.*);", notification["message"]["text"])[1]
    assert counts == "6 error[missing-library], 3 warning[needs-host]"


def test_a_finding_behind_a_missing_library_is_not_reported_as_fixed(tree):
    tree.run_cli("bin/short", "-o", "old.json")
    (tree.dir / "lib/libshort.so").unlink()
    tree.run_cli("bin/short", "-o", "new.json")
    changes = tree.run_json("report", "new.json", "--since", "old.json")["changes"]
    assert (changes["fixed"], changes["unconfirmed"][0]["rule"]) == ([], "missing-symbol")


def test_an_excluded_file_of_a_module_is_not_reported_as_fixed(tree):
    lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    tree.write_file("mods/app/1.lua", f'prepend_path("PATH", "{tree.dir}/bin")')
    arguments = ("modules", "--modulepath", "mods", "--module-command", lmod)
    tree.run_cli(*arguments, "-o", "old.json")
    tree.run_cli(*arguments, "--exclude", "lost", "-o", "new.json")
    changes = tree.run_json("report", "new.json", "--since", "old.json")["changes"]
    assert (changes["fixed"], changes["unconfirmed"][0]["rule"]) == ([], "missing-library")


def test_a_missing_scheduler_leaves_a_target_ok_unless_a_launch_is_asked_about():
    library = require_stack("dakota") / "lib/libmpi.so"
    report = audit_paths(library, assume=["slurm=none"], tags=["loader", "mpi"])
    assert (report.recap["skipped"], bool(report.skipped)) == (0, True)
    report = audit_paths(library, assume=["slurm=none"], tags=["loader", "mpi"], launch="srun")
    assert report.recap["skipped"] == 1
