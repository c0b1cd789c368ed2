"""The dependency graph of a report, against the real loader."""

import json

import pytest

from linkaudit.cli.main import run_command_line
from linkaudit.engine.graph import GraphRecorder
from linkaudit.report.document import deserialize_report, serialize_report
from linkaudit.results.finding import TargetId
from linkaudit.results.merge import merge_reports
from tests.support.build import audit_paths, run_cli
from tests.support.oracle import trace_real_loader


@pytest.fixture
def programs(build):
    """libmid.so has no search path, so each program's RPATH selects its libleaf.so."""
    leaves = [build.compile_library(f"{name}/libleaf.so", "") for name in ("one", "two")]
    middle = build.compile_library("lib/libmid.so", "", leaves[0], rpath=False)
    return [
        build.compile_program(
            f"bin/{leaf.parent.name}",
            "int main(void) {}",
            middle,
            f"-Wl,--disable-new-dtags,-rpath,{leaf.parent}",
        )
        for leaf in leaves
    ]


def get_loads(report, path):
    return report.graph[TargetId(str(path), "")]


def test_each_target_has_what_its_own_process_loads(build, programs):
    report = audit_paths(build.dir)
    for program in programs:
        loads = get_loads(report, program)
        assert [load.real_path for load in loads] == trace_real_loader(program)["order"][1:]
        assert [load.name for load in loads if not load.needed_by] == ["libmid.so", "libc.so.6"]
        leaf = f"{build.dir}/{program.name}/libleaf.so"
        assert ("libleaf.so", leaf, leaf, "rpath", f"{build.dir}/lib/libmid.so") in loads


def test_a_plugin_has_its_own_dependencies_and_not_its_hosts(build, programs):
    missing = build.compile_library("libgone.so", "")
    plugin = build.compile_library("plugin.so", "", build.dir / "two/libleaf.so", missing)
    missing.unlink()
    loads = get_loads(audit_paths(plugin, host=programs[0]), plugin)
    paths = {load.name: load.real_path for load in loads}
    assert paths["libleaf.so"] == f"{build.dir}/one/libleaf.so"  # the host has loaded it
    assert paths["libgone.so"] == ""
    assert "libmid.so" not in paths


def test_a_merge_with_a_report_that_has_no_graph_has_none(programs):
    first, second = audit_paths(programs[0]), audit_paths(programs[1], record_graph=False)
    assert "graph" not in serialize_report(second)
    assert merge_reports([("first", first), ("second", second)]).graph is None
    document = serialize_report(merge_reports([("first", first), ("again", first)]))
    assert deserialize_report(json.loads(json.dumps(document))).graph == first.graph


def test_text_output_records_no_graph(programs, monkeypatch, capfd):
    calls = []
    monkeypatch.setattr(GraphRecorder, "list_loads", lambda *arguments: calls.append(1) or ())
    assert run_command_line([str(programs[0]), "--no-config"]) == 0
    assert not calls
    assert run_command_line([str(programs[0]), "--no-config", "-f", "json"]) == 0
    assert calls


@pytest.mark.parametrize(
    "damage", [{"lists": [[-1]]}, {"targets": []}, {"strings": [1]}, {"loads": [[0]]}]
)
def test_a_malformed_graph_is_an_error_that_names_the_file(build, programs, damage):
    document = serialize_report(audit_paths(programs[0]))
    document["graph"] |= damage
    result = run_cli("report", build.write_file("saved.json", json.dumps(document)))
    assert result.returncode == 2
    assert "saved.json: not a linkaudit report" in result.stderr
