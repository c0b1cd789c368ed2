import shutil

import pytest

from linkaudit.errors import UsageError
from linkaudit.rulebook.rulebook import BUILT_IN, Rulebook
from tests.support.build import audit_paths, list_findings

RULE = """\
id: site-relative
severity: error
tags: [site]
summary: A relative entry is not allowed here
check: search.search_path
data:
  problem: relative
message: "{file} has {entry}"
fix: remove it
"""


def test_a_sites_rule_runs_and_can_be_selected(tree):
    tree.write_file("rules/relative.yml", RULE)
    assert tree.list_problems("bin", "-r", "rules", "-t", "site-relative") == [
        "error site-relative"
    ]
    tree.write_file(".linkaudit.yml", "rulesdir: [rules]\nwarn_list: [site-relative]")
    assert "warning site-relative" in tree.list_problems("bin")
    assert "site-relative" in tree.run_cli("rules").stdout


def test_a_sites_rule_replaces_a_built_in_one_and_may_omit_cases(tree):
    text = "id: missing-library\nseverity: warning\nsummary: s\nfix: ask us\n"
    text += "check: loading.missing_library"
    rules = tree.write_file("rules/mine.yml", text).parent
    report = audit_paths(
        tree.dir / "bin/lost", rules_dirs=rules, env={"LD_PRELOAD": "libabsent.so"}
    )
    assert list_findings(report) == ["warning missing-library"] * 2
    assert report.findings[0].fix == "ask us"


def test_a_sites_table_extends_the_built_in_one(tree):
    rules = tree.write_file(
        "rules/data/a.yml", "schema: 1\nnever_elf:\n  suffixes: [.mine]"
    ).parent.parent
    assert {".mine", ".py"} <= set(Rulebook([str(rules)]).get_table("never_elf")["suffixes"])


def test_the_built_in_files_pass_site_file_validation(tmp_path):
    copy = shutil.copytree(BUILT_IN, tmp_path / "rules")
    assert Rulebook([str(copy)]).rules.keys() == Rulebook().rules.keys()


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_message"),
    [
        ("severity", "severty", ":2: unknown key 'severty'; did you mean 'severity'?"),
        ("error", "eror", ":2: unknown severity 'eror'; did you mean 'error'?"),
        (
            "search_path",
            "search-path",
            ":5: unknown check 'search.search-path'; did you mean 'search.search_path'",
        ),
        ("problem", "problme", ":7: unknown key 'problme'; did you mean 'problem'?"),
        (": relative", ": relativ", ":7: unknown problem 'relativ'; did you mean 'relative'?"),
        (": relative", ": [relative]", ":7: expected text under 'problem'"),
        ("{entry}", "{entyr}", ":8: unknown field 'entyr'; did you mean 'entry'?"),
        ("{entry}", "{entry", ":8: unmatched brace"),
        ("{entry}", "{entry.upper}", ":8: a field is {name} or {name:q}"),
        ("fix: remove it", "fix: a\nfix: b", ":10: 'fix' is already on line 9"),
        ("tags: [site]", "when: [slrum]", ":3: unknown library 'slrum'; did you mean 'slurm'?"),
        ("tags: [site]", "schema: 2", ":3: this release reads rule files of schema 1"),
    ],
)
def test_an_error_in_a_rule_names_file_and_line(tree, valid_text, invalid_text, expected_message):
    path = tree.write_file("rules/a.yml", RULE.replace(valid_text, invalid_text))
    with pytest.raises(UsageError) as error:
        audit_paths(tree.dir / "bin/risky", rules_dirs=path.parent)
    assert f"{path}{expected_message}" in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("librarys: {}", ":1: unknown key 'librarys'; did you mean 'libraries'?"),
        ("libraries:\n  ours:\n    sonme: [a]", ":3: unknown key 'sonme'; did you mean 'soname'?"),
        ("libraries:\n  ours:\n    soname: liba.so", ":3: expected a list under 'soname'"),
        ("libraries:\n  ours:\n    soname:\n    - 1.10", "expected text under 'soname'; quote it"),
    ],
)
def test_an_error_in_a_table_names_file_and_line(build, text, expected_message):
    build.write_file("data/a.yml", text)
    with pytest.raises(UsageError) as error:
        Rulebook([str(build.dir)])
    assert expected_message in str(error.value)


@pytest.mark.parametrize(
    "name", ["rule.yml.txt", "rule.YAML.rtf", "rule.ymal", "rule.yml ", "rule.txt", "rule"]
)
def test_a_misnamed_rule_file_is_rejected(build, name):
    path = build.write_file(name, RULE)
    with pytest.raises(UsageError, match=r"rename it to rule\.yml") as error:
        Rulebook([str(build.dir)])
    assert str(error.value).startswith(f"{path}: ")


@pytest.mark.parametrize("name", ["rule.yml.bak", "rule.yml~", "rule.yml.txt.off", "README.txt"])
def test_backups_and_documentation_in_a_rules_directory_are_ignored(build, name):
    build.write_file(name, RULE)
    assert "site-relative" not in Rulebook([str(build.dir)]).rules
