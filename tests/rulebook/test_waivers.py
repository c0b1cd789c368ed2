import shutil

import pytest

from linkaudit.loader.root import Root
from linkaudit.results.finding import Finding, TargetId
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.rulebook.waivers import Waivers
from linkaudit.settings import Settings
from tests.support.build import audit_paths
from tests.support.tree import Tree

IGNORE = ".linkaudit-ignore"


def audit_with_waivers(tree, text, *paths, **options):
    paths = [tree.dir / path for path in paths or ["bin"]]
    return audit_paths(*paths, ignore_files=tree.write_file(IGNORE, text), **options)


def list_rule_ids(report):
    return [finding.rule for finding in report.findings]


@pytest.mark.parametrize(
    ("line", "waived"),
    [
        *((f"{path} missing-library", True) for path in ("bin/lost", "./bin/lost", "bin", "bin/")),
        *(
            (f"{path} missing-library", True)
            for path in ("lost", "l?st", "*", "*/lost", "b*/*", ".")
        ),
        *((f"{path} missing-library", False) for path in ("bi", "bin/los", "lib/*", "/bin/lost")),
        ("'bin/lost' loader  # it's a tag", True),
        ("\ufeff\r\n  bin/lost\t*\r\n", True),
        ("* missing-symbol,missing-library", True),
        ("* missing-library libgone.*", True),
        ("* missing-library libother.so", False),
        ("* missing-library in=lost", True),
        ("* missing-library in=libc.so.6", False),
        ("* missing-library unit=gcc/*", False),
        ("# bin/lost missing-library", False),
    ],
)
def test_what_a_line_matches(tree, line, waived):
    assert ("missing-library" not in list_rule_ids(audit_with_waivers(tree, line))) == waived


def test_paths_match_through_links(tree):
    (tree.dir / "apps").symlink_to("bin")
    assert list_rule_ids(audit_with_waivers(tree, f"{tree.dir}/apps/* *")) == []
    assert list_rule_ids(audit_with_waivers(tree, "bin/lost *", "apps/lost")) == []


def test_symbols_are_waived_one_by_one(tree):
    (finding,) = audit_with_waivers(tree, "* missing-symbol al*", "bin/short").findings
    assert (finding.symbols, dict(finding.details)["waived"]) == (("beta",), "alpha")
    assert not audit_with_waivers(
        tree, "* missing-symbol alpha\nshort * beta", "bin/short"
    ).findings
    assert not audit_with_waivers(tree, "* missing-symbol alpha, beta", "bin/short").findings
    tree.compile_with_missing_symbols("bin/short", "_ZN5solve4initEii")
    assert not audit_with_waivers(
        tree, "* missing-symbol 'solve::init(int, int)'", "bin/short"
    ).findings


def test_the_line_that_a_finding_offers_waives_it(tree):
    tree.compile_hostile_program()
    shutil.copy(tree.dir / "bin/lost", tree.dir / "odd/lost")
    text = tree.run_cli(".").stdout
    suggestions = [
        line.split(f"in {IGNORE}: ")[1] for line in text.splitlines() if "or waive" in line
    ]
    assert len(suggestions) == 4
    tree.write_file(IGNORE, "\n".join(suggestions))
    result = tree.run_cli(".", "--strict")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "waived: 4 findings; see -v")


def test_an_old_tree_fails_only_on_new_faults(tree):
    tree.compile_hostile_program()
    assert tree.run_cli(".", "--generate-ignore").returncode == 0
    tree = Tree(tree.dir.rename(tree.dir.with_name("moved")))
    result = tree.run_cli(".", "--strict")
    assert (result.returncode, "unused" in result.stdout) == (0, False)

    shutil.copy(tree.dir / "bin/lost", tree.dir / "bin/new")
    tree.compile_with_missing_symbols("bin/short", "alpha", "gamma")
    library, symbol = tree.run_json(".")["findings"]
    assert library["targets"] == [str(tree.dir / "bin/new")]
    assert symbol["symbols"] == ["gamma"]


def test_generating_again_keeps_manual_lines_and_removes_unused_baseline_lines(tree):
    path = tree.write_file(IGNORE, "# ours\nbin/sound missing-symbol  # just in case\n")
    assert "added 3 waivers, removed 0" in tree.run_cli("bin", "--generate-ignore").stderr
    before = path.read_text()
    tree.run_cli("bin/sound", "--generate-ignore")
    tree.run_cli("bin", "--generate-ignore", "--profile", "min")
    assert path.read_text() == before
    (tree.dir / "bin/lost").unlink()
    assert "added 0 waivers, removed 1" in tree.run_cli("bin", "--generate-ignore").stderr
    assert path.read_text() == before.replace(
        "./bin/lost missing-library libgone.so  # baseline\n", ""
    )


def test_a_sites_file_is_read_but_never_written_and_its_wildcards_may_be_unused(tree):
    text = "* missing-library\n* missing-version\n"
    site = tree.write_file("site/waivers", text)
    env = {"LINKAUDIT_SITE_CONFIG": tree.write_file("site/config.yml", "ignore_file: waivers")}
    result = tree.run_cli("bin", "--generate-ignore", env=env)
    assert ("added 2 waivers" in result.stderr, "unused" in result.stdout) == (True, False)
    assert site.read_text() == text


def test_unused_waivers_are_those_that_this_run_could_have_used(tree):
    unused = ["bin/sound missing-library", "bin/typo *", "* loader zeta", "bin/x* *", "absent/* *"]
    others = ["bin/lost missing-library", "lib/* missing-symbol", "bin/sound search-path-writable"]
    report = audit_with_waivers(tree, "\n".join(unused + others), profile="min")
    assert [waiver.text for waiver in report.unused_waivers] == unused
    result = tree.run_cli("bin/sound", "--strict")
    assert result.returncode == 0
    assert f"unused waiver: {tree.dir / IGNORE}:1: bin/sound missing-library" in result.stdout


def test_shards_and_workers_agree_with_one_run(tree):
    for number in range(300):
        shutil.copy(tree.dir / "bin/lost", tree.dir / f"bin/copy{number}")
    tree.write_file(IGNORE, "bin/copy1* missing-library\nbin/short * alpha\nbin/sound *\n")
    unsharded = tree.run_json("bin", "-j1")
    assert [waiver["state"] for waiver in unsharded["waivers"]] == ["used", "used", "unused"]
    assert tree.run_json("bin", "-j2") == unsharded
    for index in (1, 2):
        result = tree.run_cli("bin", "--shard", f"{index}/2", "-o", f"{index}.json")
        assert "unused" not in result.stdout
    assert tree.run_json("report", "1.json", "2.json") == unsharded
    tree.run_cli("bin", "--shard", "2/2", "-o", "2.json", "-x", "security")
    assert "other paths or options" in tree.run_cli("report", "1.json", "2.json").stderr
    assert "not a shard" in tree.run_expecting_error("bin", "--shard", "1/2", "--generate-ignore")


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        (
            "a missing-libary",
            "unknown rule or tag 'missing-libary'; did you mean 'missing-library'",
        ),
        ("missing-library", "expected PATH RULE"),
        ("'a b missing-library", "a quotation mark is not closed"),
        ("a * units=b", "unknown condition 'units'; did you mean 'unit'?"),
        ("# schema: 2", "this release reads ignore files of schema 1"),
    ],
)
def test_an_error_names_file_and_line(tree, line, expected_message):
    tree.write_file(IGNORE, f"# first\n{line}\n")
    assert f"{IGNORE}:2: {expected_message}" in tree.run_expecting_error("bin")


def test_one_name_means_a_finding_but_a_baseline_line_must_hold_them_all(tree):
    def get_unwaived_finding(text):
        settings = Settings(ignore_files=[str(tree.write_file(IGNORE, text))])
        return Waivers(settings, Rulebook(), Root()).filter_finding(TargetId("/app"), finding)[0]

    subjects = frozenset(["/lib/liba.so", "/lib/libb.so"])
    finding = Finding("library-duplicated", "error", "", "", "", subjects=subjects)
    assert get_unwaived_finding("/app library-duplicated liba.so") is None
    assert (
        get_unwaived_finding("/app library-duplicated /lib/liba.so /lib/libb.so  # baseline")
        is None
    )
    assert (
        get_unwaived_finding("/app library-duplicated /lib/liba.so /lib/libc.so  # baseline")
        == finding
    )
