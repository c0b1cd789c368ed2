"""The reader and the key tables, against the real libslurm."""

import random
import re

import pytest

from linkaudit.elf.file import read_elf
from linkaudit.loader.root import Root
from linkaudit.site.slurm_conf import MAX_FILES, SlurmConf
from linkaudit.site.slurm_keys import ConfKeys
from tests.support.build import Build, audit_paths, list_findings, run_cli, run_command
from tests.support.components import require_debian_12, require_stack
from tests.support.mpi import (
    CALLS_SLURM,
    MINIMAL_CONF,
    build_hello,
    build_old_libslurm,
    get_libslurm,
    get_single_finding,
    write_slurm_conf,
)

RULES = ["slurm-conf-unknown-key", "slurm-conf-unreadable"]
INCLUDED = {
    "good.conf": "KillWait=5\n",
    "bad.conf": "\nInIncluded=1\n",
    "test.conf": "ByCluster=1\n",
    "sub/a.conf": "Include bad.conf\n",
    "sub/bad.conf": "Nested=1\n",
    "sub/b.conf": "Include sub/good.conf\n",
    "sub/good.conf": "KillWait=5\n",
    "sub/sub/good.conf": "Deep=1\n",
}
CASES = [
    "",
    "Foo=1\n",
    "kILLwAIT = 5\nFOO=1\n",
    "KillWait=5\r\n\r\nFoo=1\r\n",
    "KillWait+=5\n\tFoo.b_r -= 1\n",
    "# Foo=1\nKillWait=5#Bar=2\n",
    "Kill\\Wait=5\n",
    "Foo=1\\",
    "Foo=\n",
    "\ufeffKillWait=5\n",
    "KillWait=5 MpiDefault=none\n",
    "MpiDefault= Foo=1\n",
    'MailProg="/a b"\n',
    'MailProg="a"b\n',
    'MailProg="a # b"\n',
    'MailProg=""\n',
    "NodeName=a CPUs=1 Foo=1\nBar=2\n",
    "nodename=a cpus=1 junk\n",
    "NodeName=a MaxTime=1\n",
    "NodeName=a Parameters=1\n",
    "NodeName=a \\\n  Foo=1\n",
    "NodeName=a \\ \r\n  CPUs=1\r\n",
    "NodeName=a \\ # why\n  CPUs=1\n",
    "NodeName=a \\\n# why\n  CPUs=1\n",
    "NodeName=a Reason=b\\\\\nFoo=1\n",
    'NodeName=a Reason="x Foo=1" CPUs=1\n',
    'NodeName=a Reason="x \\# y" Foo=1\n',
    "NodeName=a\nPartitionName=p Nodes=a MaxTime=1 Default=YES\n",
    "PartitionName=p CPUs=1\n",
    "NodeSet=s Frobs=1\n",
    "EpilogTimeout=1\n",
    "Epilog=/a\nPluginDir=/usr/lib/x86_64-linux-gnu/slurm-wlm\nMaxJobId=99999\n",
    "Include good.conf\n",
    "iNcLuDe\tbad.conf\r\n",
    "Include %c.conf\n",
    "Include sub/a.conf\n",
    "Include sub/b.conf\n",
    "Include sub\n",
    "Include good.conf more\n",
    " Include good.conf\n",
    "Include \\\nbad.conf\n",
]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("reader")).compile_program(
        "app", CALLS_SLURM, get_libslurm()
    )


def assert_matches_libslurm(build, app, text):
    for name, content in INCLUDED.items():
        build.write_file(name, content)
    env = {"SLURM_CONF": build.write_file("slurm.conf", MINIMAL_CONF + text)}
    result = run_command(app, env=env)
    report = audit_paths(app, env=env, tags=RULES)
    reported_keys = [
        label
        for finding in report.findings
        for label, location in finding.details
        if finding.rule == RULES[0] and " line " in location
    ]
    rejected_keys = re.findall(r"unrecognized key: (\S+)", result.stderr)
    assert (set(reported_keys), bool(report.findings)) == (
        set(rejected_keys),
        result.returncode != 0,
    ), text


@pytest.mark.parametrize("text", CASES)
def test_parser_matches_libslurm(build, app, text):
    assert_matches_libslurm(build, app, text)


def test_parser_matches_libslurm_on_random_layouts(build, app):
    choose = random.Random(3).choice
    gaps = [" ", "\t", " \\\n", " \\\r\n ", " \\ #c\n", "\n", " #c\n", "\r\n"]
    pairs = ["cpus=1", "Weight = 2", 'Reason="a b"', "Reason=a\\#b", "Feature=x", "KillWait=1"]
    for _ in range(40):
        assert_matches_libslurm(
            build, app, f"NodeName=a{choose(gaps)}{choose(pairs)}{choose(gaps)}{choose(pairs)}\n"
        )


def test_key_file_and_line_are_named_and_removing_the_key_fixes_it(build, app):
    extra = build.write_file(
        "nodes.conf", "# nodes\nNodeName=a \\\n CPUs=1\nNodeName=b Topology=t\n"
    )
    env = write_slurm_conf(build, "Include nodes.conf")
    finding = get_single_finding(audit_paths(app, env=env), RULES[0])
    assert dict(finding.details)["Topology"] == f"{extra} line 4, after NodeName"
    assert finding.run_time.strip('"') in run_command(app, env=env).stderr
    extra.write_text("NodeName=b\n")
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        [],
    )


def test_a_library_that_is_never_called_reads_nothing(build):
    overlinked = build.compile_program("idle", "int main(void) {}", get_libslurm())
    env = write_slurm_conf(build, "Foo=1")
    assert (
        run_command(overlinked, env=env).returncode,
        list_findings(audit_paths(overlinked, env=env)),
    ) == (0, [])


def test_both_real_builds_give_their_tables():
    for path in (get_libslurm(), require_stack("slurm") / "lib/libslurm.so.38"):
        keys = ConfKeys(read_elf(str(path)), {"NodeName": "NodeHostname"})
        assert (keys.has_table(), keys.has_table("NodeName")) == (True, True)
        assert (keys.has_key("Epilog"), keys.has_key("EpilogTimeout")) == (True, False)


@pytest.mark.parametrize("padding", [3, 4, 6])
@pytest.mark.parametrize("flags", [(), ("-Wl,-z,pack-relative-relocs",)])
def test_the_entry_sizes_of_other_releases(build, padding, flags):
    source = f"""struct {{ char *key; long rest[{padding}]; }} slurm_conf_options[] =
        {{{{"ClusterName"}}, {{"PrologEpilogTimeout"}}, {{"Epilog"}}, {{0}}}};"""
    keys = ConfKeys(read_elf(str(build.compile_library("libslurm.so.1", source, *flags))), {})
    queried_keys = ("clustername", "Epilog", "EpilogTimeout")
    assert [keys.has_key(key) for key in queried_keys] == [True, True, False]


def test_strings_are_searched_where_there_is_no_table(build):
    known = 'const char *keys[] = {"ClusterName", "ControlMachine"};'
    app = build.compile_program(
        "app", CALLS_SLURM, build_old_libslurm(build, 32, "17.11.2", extra=known)
    )
    assert (
        "know SlurmctldHost in"
        in get_single_finding(audit_paths(app, env=write_slurm_conf(build)), RULES[0]).message
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Include loop.conf", "slurm.conf includes itself (Include in"),
        ("Include absent.conf", "absent.conf: No such file"),
        ("Include /dev/zero", "/dev/zero: not a regular file"),
    ],
)
def test_a_broken_include_is_named_and_the_other_rules_still_run(build, app, line, expected):
    build.write_file("loop.conf", "Include slurm.conf\n")
    env = write_slurm_conf(build, line, "Foo=1", "MpiDefault=pmix")
    report = audit_paths(app, env=env)
    assert expected in get_single_finding(report, RULES[1]).message
    assert "Foo" in get_single_finding(report, RULES[0]).message
    assert expected in run_cli("site", env=env).stdout
    mpi = audit_paths(build_hello(build, "debian-mpich"), env=env, tags=["scheduler"])
    assert list_findings(mpi) == ["warning mpi-launch", "warning slurm-conf-unreadable"]


def test_includes_that_double_at_each_level_stop_at_the_limit(build):
    for level in range(40):
        build.write_file(f"{level}.conf", f"Include {level + 1}.conf\n" * 2)
    conf = SlurmConf(Root(), f"{build.dir}/0.conf", (), (22, 5))
    assert (len(conf.files), "over the limit" in conf.problems[-1].text) == (MAX_FILES, True)


@pytest.mark.parametrize(
    ("number", "version", "readable", "unreadable"),
    [(38, "22.05.8", "sub", "."), (39, "23.02.7", ".", "sub"), (43, "25.05.1", ".", "sub")],
)
def test_a_nested_relative_include_has_one_base_per_release(
    build, number, version, readable, unreadable
):
    app = build.compile_program("app", CALLS_SLURM, build_old_libslurm(build, number, version))
    build.write_file("sub/outer.conf", "Include inner.conf\n")
    env = write_slurm_conf(build, "Include sub/outer.conf")
    build.write_file(f"{unreadable}/inner.conf", "")
    assert (
        "inner.conf: No such file"
        in get_single_finding(audit_paths(app, env=env), RULES[1]).message
    )
    build.write_file(f"{readable}/inner.conf", "")
    assert list_findings(audit_paths(app, env=env, tags=RULES[1:])) == []


def test_an_assumed_upgrade_changes_the_base_of_a_nested_include(build, app):
    require_debian_12("Slurm")
    build.write_file("sub/outer.conf", "Include inner.conf\n")
    build.write_file("sub/inner.conf", "")
    options = {"env": write_slurm_conf(build, "Include sub/outer.conf"), "tags": RULES[1:]}
    assert (
        run_command(app, env=options["env"]).returncode,
        list_findings(audit_paths(app, **options)),
    ) == (0, [])
    assert list_findings(audit_paths(app, assume="slurm=23.02", **options)) == [f"error {RULES[1]}"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("s3cr3t", "line 3"),
        ("s3cr3t=", "line 3"),
        ("s3cr3t==", "line 3"),
        ("LicenseKey=s3cr3t", "LicenseKey"),
        ("KillWait=5 StoragePass=s3cr3t", "KillWait"),
        ("NodeName=a Reason=x s3cr3t", "Reason"),
        ("Include empty.conf s3cr3t", "Include"),
    ],
)
def test_no_output_quotes_a_value_or_an_unparsable_line(build, app, line, expected):
    build.write_file("empty.conf", "")
    env = write_slurm_conf(build, line)
    for output_format in ("text", "json", "sarif", "junit", "html"):
        output = run_cli(app, "-v", "--format", output_format, env=env).stdout
        assert (expected in output, "s3cr3t" in output) == (True, False), output_format
    for output_format in ("text", "json"):
        result = run_cli("site", "--format", output_format, env=env)
        assert ("slurm.conf" in result.stdout, "s3cr3t" in result.stdout + result.stderr) == (
            True,
            False,
        )


@pytest.mark.parametrize(
    "line",
    [
        "ClusterName=a",
        "ClusterName=",
        "MpiDefault=pmix",
        "MpiDefault=mpi/",
        "MpiDefault=",
        "PluginDir=/a",
        "Include a",
    ],
)
def test_no_output_quotes_a_line_that_a_backslash_joins_to_a_value(build, line):
    env = write_slurm_conf(build, line + "\\", "StoragePass=s3cr3t:/s3cr3t", "Include %c.conf")
    report = run_cli(build_hello(build, "debian-mpich"), "-v", "--format", "json", env=env)
    site = run_cli("site", env=env)
    assert "continuation not shown" in site.stdout
    assert "mpi-launch" in report.stdout
    assert "s3cr3t" not in report.stdout + report.stderr + site.stdout + site.stderr


def test_a_continued_value_still_selects_its_plugin_and_directory(build):
    text = f"MpiDefault=pm\\\ni2\nPluginDir=/absent:\\\n{build.dir}\nClusterName=a \\\n\n"
    conf = SlurmConf(Root(), str(build.write_file("slurm.conf", text)), ())
    values = [conf.get_value(key) for key in ("MpiDefault", "PluginDir", "ClusterName")]
    assert values == ["pmi2", f"/absent:{build.dir}", "a"]


def test_a_key_that_only_ends_another_string_is_not_checked(build):
    known = 'const char *keys[] = {"ClusterName", "SlurmctldHost", "PrologEpilogTimeout"};'
    app = build.compile_program(
        "app", CALLS_SLURM, build_old_libslurm(build, 38, "22.05.8", extra=known)
    )
    (skipped,) = audit_paths(
        app, env=write_slurm_conf(build, "EpilogTimeout=1"), tags=RULES[:1]
    ).skipped
    assert "EpilogTimeout" in skipped.reason


def test_records_without_a_table_are_checked(build, app):
    lines = ("NodeName=a", "NodeSet=s Nodes=a Feature=x", "DownNodes=a State=DOWN Reason=x")
    report = audit_paths(app, env=write_slurm_conf(build, *lines), tags=RULES)
    assert (report.findings, report.skipped) == ([], [])
