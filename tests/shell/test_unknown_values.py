"""What depends on arguments, or on another program's output, is unknown and never guessed."""

import pytest

from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.shell import find_invocations
from tests.support.build import CLEAN_ENVIRONMENT, run_command
from tests.support.components import require_tool


def interpret_script(build, body):
    script = build.write_file("wrapper", f"#!/bin/bash\n{body}\n")
    return find_invocations(Root(), str(script), Environment(CLEAN_ENVIRONMENT, str(build.dir)))


@pytest.mark.parametrize(
    ("body", "known_entries"),
    [
        ("export V=/a:$(hostname)/lib:/b", "/a:/b"),
        ("export V=$1; V=/a${V:+:$V}", "/a"),
        ("export V=$1; V=${V:+$V:}/a", "/a"),
        ('export V=/a; if [ "$1" = -g ]; then V=/debug:$V; fi', "/a"),
        ("case $1 in a) V=/x:/a;; *) V=/y:/a;; esac; export V", "/a"),
        ("V=/a; grep -q x /etc/passwd && export V", None),
        ("export V=/a; grep -q x /etc/passwd || unset V", None),
        ('export V=/a; for x in "$@"; do V=$V:/b; done', "/a"),
        ("export V=/a; while read -r line; do V=/b:$V; done", "/a"),
        ("export V=1; while :; do [ -z $1 ] && break; V=$((V + 1)); shift; done", None),
        ("export V=1; for ((V = 0; V < 3; V++)); do :; done", None),
        ("export V=1; ((V++))", None),
        ("export V=1; read V", None),
        ('f() { [ "$1" ] && return; V=/b; }; export V=/a; f "$2"', None),
        ('if [ "$1" ]; then f() { V=1; }; else f() { V=2; }; fi; f; export V', None),
        ("export V=$(./util/arch)", None),
        ("export V=$(dirname $1)", None),
        ("export V=$(<file)", None),
        ("export V=$RANDOM", None),
        ("export V=a; [ -e /dev/nvidia0 ] && V=b", None),
        ("export V=a; mkdir new; [ -d new ] && V=b", None),
        ("export V=a; [[ a =~ (a|b c) ]] && V=b", None),
        ('export V=a; [[ a =~ "$V" ]] && V=b', None),
        ("export V=a; set -o pipefail; ./tool | true && V=b", None),
        ("export V=a; case a in @(a|b)) V=b;; esac", None),
    ],
)
def test_variable_is_unknown(build, body, known_entries):
    invocation = interpret_script(build, f"{body}\nexec /opt/app")[-1]
    assert (invocation.program, invocation.is_conditional) == ("/opt/app", False)
    assert invocation.unknown_variables == {"V"}
    assert invocation.environment.variables.get("V") == known_entries


@pytest.mark.parametrize("line", ['eval "$(tool env)"', '. "$1"', "module load gcc"])
def test_unreadable_code_may_change_any_variable(build, line):
    body = f"export LD_LIBRARY_PATH=/a BEFORE=1\n{line}\nexport AFTER=1\n/opt/app $NEW"
    invocation = interpret_script(build, body)[-1]
    assert {"LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "BEFORE"} <= invocation.unknown_variables
    assert "AFTER" not in invocation.unknown_variables
    assert (invocation.environment.get("LD_LIBRARY_PATH"), invocation.arguments) == ("/a", (None,))


@pytest.mark.parametrize(
    "body", ['"$@"', "$1/app", "absent-command", "PATH=$1:$PATH; ls", "cd $1; ./app", "env $1 ls"]
)
def test_program_is_unresolved(build, body):
    assert [invocation.program for invocation in interpret_script(build, body)] == [""]


def test_each_branch_keeps_its_own_environment(build):
    body = 'if [ "$1" ]; then\n V=1 exec /opt/a "$@"\nfi\nhome=/opt\n"$home"/b x'
    assert [
        (item.program, item.arguments, item.environment.get("V"), *item[5:])
        for item in interpret_script(build, body)
    ] == [
        ("/opt/a", (None,), "1", 3, True, "/opt/a"),
        ("/opt/b", ("x",), "", 6, False, '"$home"/b'),
    ]


def test_option_parsing_leaves_other_variables_known(build):
    body = """export V=/a
options=$(getopt -o h -- "$@"); eval set -- "$options"
while true; do case $1 in -h) echo usage; exit;; --) shift; break;; *) shift;; esac; done
exec /opt/app "$@"
"""
    invocation = interpret_script(build, body)[-1]
    assert (invocation.environment.get("V"), invocation.unknown_variables) == ("/a", set())


def test_sourced_file_is_cited_and_read_inside_the_sysroot(build):
    build.write_file("opt/env.sh", "\nexec app")
    build.write_file("usr/bin/app", "").chmod(0o755)
    build.write_file("opt/wrapper", '#!/bin/sh\n. "${0%/*}/env.sh"')
    (invocation,) = find_invocations(
        Root(str(build.dir)), "/opt/wrapper", Environment(CLEAN_ENVIRONMENT)
    )
    assert (invocation.program, invocation.script, invocation.line) == (
        "/usr/bin/app",
        "/opt/env.sh",
        2,
    )


@pytest.mark.parametrize("line", ["[[ a ]] && V=b", "[ a == a ] && V=b", "source ./env.sh"])
def test_bash_syntax_under_dash_is_unknown(build, line):
    build.write_file("env.sh", "V=b")
    script = build.write_file("wrapper", f"#!/bin/dash\nexport V=a\n{line}\n/usr/bin/printenv V")
    assert run_command(require_tool("dash"), script, cwd=build.dir).stdout == "a\n"
    assert run_command(require_tool("bash"), script, cwd=build.dir).stdout == "b\n"
    invocation = find_invocations(
        Root(), str(script), Environment(CLEAN_ENVIRONMENT, str(build.dir))
    )[-1]
    assert "V" in invocation.unknown_variables


@pytest.mark.parametrize(
    ("arguments", "expected"), [(None, ""), ((), "/opt/app"), (("--arch", "x"), "/opt/x/app")]
)
def test_known_arguments_resolve_the_program(build, arguments, expected):
    body = 'while [ "$1" ]; do [ $1 = --arch ] && arch=/$2; shift; done\nexec /opt$arch/app'
    script = build.write_file("wrapper", f"#!/bin/sh\n{body}")
    (invocation,) = find_invocations(Root(), str(script), Environment(CLEAN_ENVIRONMENT), arguments)
    assert invocation.program == expected
