import random

import pytest

from linkaudit.loader.root import Root
from linkaudit.results.collector import Collector
from linkaudit.results.finding import Finding, TargetId
from linkaudit.results.waiver_lines import suggest_waiver
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.waivers import Waivers
from linkaudit.settings import Settings

WORDS = ["a", "b c", "x[1]", "*", "q?", "it's", '"', "#h", "in=x", "a,b", "~", "é", "t\tab", "-v"]


def generate_findings(generator):
    """Findings with one cause, by target. Their symbols, subjects and objects differ."""
    has_symbols, has_shared_subject = generator.choices([False, True], k=2)
    findings = {}
    for _ in range(generator.randint(1, 6)):
        path = "/".join(["/absent", *generator.choices(WORDS, k=generator.randint(0, 3))])
        names = [f"{generator.choice(WORDS)}{n}" for n in range(generator.choice([1, 2, 10]))]
        subjects = generator.choice([[path], names, [path, *names]])
        findings[TargetId(path, generator.choice(["", "m/1"]))] = Finding(
            "missing-symbol",
            "error",
            "message",
            "fix",
            "libshared.so",
            objects=tuple(f"/absent/{word}.so" for word in generator.sample(WORDS, 3)),
            symbols=tuple(names) if has_symbols else (),
            subjects=frozenset([*subjects, *["libshared.so"] * has_shared_subject]),
        )
    return findings


def collect_findings(findings, waiver_filter=None):
    collector = Collector(waiver_filter)
    for target, finding in findings.items():
        collector.add(target, finding)
    return collector.build_report().findings


@pytest.mark.parametrize("seed", range(3))
def test_a_suggested_waiver_suppresses_every_target_of_a_merged_finding(tmp_path, seed):
    generator, rulebook, ignore_file = random.Random(seed), Rulebook(), tmp_path / "ignore"
    for _ in range(100):
        findings = generate_findings(generator)
        (merged_finding,) = collect_findings(findings)
        ignore_file.write_text(suggest_waiver(merged_finding))
        waivers = Waivers(Settings(ignore_files=[str(ignore_file)]), rulebook, Root())
        assert collect_findings(findings, waivers.filter_finding) == [], ignore_file.read_text()
