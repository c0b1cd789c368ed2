"""What a report records for each target of a merged finding."""

import json
import random

import pytest

from linkaudit.loader.root import Root
from linkaudit.report.document import deserialize_report, serialize_report
from linkaudit.results.waiver_lines import format_instance_words, format_target_words
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.waivers import Waivers
from linkaudit.settings import Settings
from tests.rulebook.test_suggested_waivers import collect_findings, generate_findings
from tests.support.build import audit_paths


def test_a_saved_instance_equals_the_finding_of_its_target_alone(build):
    deleted = build.compile_library("lib/libgone.so", "")
    middles = [build.compile_library(f"lib/lib{name}.so", "", deleted) for name in "ab"]
    for index, libraries in enumerate([[deleted], middles[:1], middles[:1], middles]):
        build.compile_program(f"bin/app{index}", "int main(){}", *libraries)
    deleted.unlink()
    document = json.loads(json.dumps(serialize_report(audit_paths(build.dir / "bin"))))
    (finding,) = deserialize_report(document).findings
    assert sorted(t for i in finding.instances for t in i.affected) == list(finding.affected)
    for instance in finding.instances:
        for target in instance.affected:
            (expected,) = audit_paths(target.path).findings
            for key in ("message", "fix", "run_time", "details", "objects"):
                assert getattr(instance, key) == getattr(expected, key)


def test_a_target_s_waiver_silences_no_other_target(tmp_path):
    generator, rulebook, ignore_file = random.Random(0), Rulebook(), tmp_path / "ignore"
    for _ in range(100):
        # Files in one directory, which may each be in two modules.
        findings = {
            target._replace(path=f"/absent/f{target.path.replace('/', '_')}", unit=unit): finding
            for target, finding in generate_findings(generator).items()
            for unit in generator.sample(["m/1", "m/1*", "m 2"], generator.randint(1, 2))
        }
        (merged,) = collect_findings(findings)
        instance = generator.choice(merged.instances)
        target = generator.choice(instance.affected)
        path_word, unit_word = format_target_words(target)
        ignore_file.write_text(f"{path_word} {format_instance_words(merged, instance)} {unit_word}")
        waivers = Waivers(Settings(ignore_files=[str(ignore_file)]), rulebook, Root())
        remaining = collect_findings(findings, waivers.filter_finding)
        assert {t for f in remaining for t in f.affected} == findings.keys() - {target}


@pytest.mark.parametrize(
    "instance", [{"targets": [-1]}, {"targets": []}, {"targets": [0], "fix": 1}, {}, "text"]
)
def test_a_malformed_instance_is_rejected(tree, instance):
    document = tree.run_json("bin/lost")
    document["findings"][0]["instances"] = [instance]
    tree.write_file("a.json", json.dumps(document))
    assert "a.json: not a linkaudit report" in tree.run_expecting_error("report", "a.json")


def test_symlinks_to_targets_are_recorded(tree):
    for name, destination in {"alias": "sound", "second": "alias", "text": "../notes"}.items():
        (tree.dir / "bin" / name).symlink_to(destination)
    tree.write_file("notes", "not ELF")
    alias, second, sound = (f"{tree.dir}/bin/{name}" for name in ("alias", "second", "sound"))
    assert tree.run_json("bin")["symlinks"] == [[alias, sound], [second, sound]]
    assert tree.run_json(alias, second)["symlinks"] == [[second, alias], [sound, alias]]


def test_a_merged_report_has_the_earliest_time(tree):
    for seconds in (60, 0):
        tree.run_cli("bin/sound", "-o", f"{seconds}.json", env={"SOURCE_DATE_EPOCH": seconds})
    assert tree.run_json("report", "60.json", "0.json")["audited_at"] == "1970-01-01T00:00:00Z"
