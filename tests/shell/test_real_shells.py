"""Each wrapper really runs, and its target prints what the interpreter must have predicted."""

import os

import pytest

from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.shell import find_invocations
from tests.shell.wrappers import BASH_WRAPPERS, POSIX_WRAPPERS
from tests.support.build import CLEAN_ENVIRONMENT, Build, run_command
from tests.support.components import require_tool

TARGET_SOURCE = r"""#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv, char **envp) {
    printf("%s\2", getcwd(0, 0));
    while (*++argv) printf("%s\1", *argv);
    for (printf("\2"); *envp; envp++) printf("%s\1", *envp);
    printf("\3");
}"""
SOURCED_FILE = """export COUNT=x$COUNT SOURCED_FROM="$BASH_SOURCE $1"
describe() { echo "$COUNT"; }
return
COUNT=unreachable
"""
SHELL_BOOKKEEPING = ("_", "SHLVL", "OLDPWD")
CASES = [
    pytest.param(shell, body, id=f"{shell}-{name}")
    for shell, wrappers in (("dash", POSIX_WRAPPERS), ("bash", POSIX_WRAPPERS | BASH_WRAPPERS))
    for name, body in wrappers.items()
]


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("wrappers").resolve())
    build.compile_program("my app/libexec/target", TARGET_SOURCE)
    build.write_file("my app/env.sh", SOURCED_FILE)
    for name in ("liba.so", "libb.so", "libb.a", ".hidden"):
        build.write_file(f"my app/lib/{name}", "")
    (build.dir / "links").mkdir()
    (build.dir / "links/relative").symlink_to("../my app/bin/wrapper")
    (build.dir / "start").symlink_to(build.dir / "links/relative")
    return build


def filter_variables(variables):
    return {name: value for name, value in variables.items() if name not in SHELL_BOOKKEEPING}


def parse_runs(output):
    for record in output.split("\3")[:-1]:
        cwd, arguments, entries = record.split("\2")
        variables = dict(entry.split("=", 1) for entry in entries.split("\1")[:-1])
        yield cwd, tuple(arguments.split("\1")[:-1]), filter_variables(variables)


def install_and_run(build, shell, body):
    """The invocations of the target, and its real runs."""
    build.write_file("my app/bin/wrapper", f"#!/usr/bin/env {require_tool(shell)}\n{body}").chmod(
        0o755
    )
    target, script = str(build.dir / "my app/libexec/target"), str(build.dir / "start")
    variables = CLEAN_ENVIRONMENT | {"T": target, "HOME": "/home/user", "INHERITED": "yes"}
    process = run_command(script, env=variables, cwd=build.dir, stdin="")
    assert process.returncode == 0, process.stderr
    invocations = find_invocations(Root(), script, Environment(variables, str(build.dir)))
    assert all(invocation.program for invocation in invocations)
    target_invocations = [item for item in invocations if item.program == target]
    return target_invocations, list(parse_runs(process.stdout))


@pytest.mark.parametrize(("shell", "body"), CASES)
def test_invocations_equal_real_runs(installation, shell, body):
    invocations, expected = install_and_run(installation, shell, body)
    assert expected
    assert [
        (item.environment.cwd, item.arguments, filter_variables(item.environment.variables))
        for item in invocations
    ] == expected
    assert not any(item.unknown_variables or item.is_conditional for item in invocations)


def test_loader_options_become_variables(installation):
    library = installation.compile_library("private/libprivate.so", "int value;")
    program = installation.compile_program("needs_private", TARGET_SOURCE, library, rpath=False)
    loader = next(word for word in run_command("ldd", program).stdout.split() if "/ld" in word)
    text = f"#!/bin/sh\nexec {loader} --library-path {library.parent} {program} argument\n"
    script = installation.write_file("loader_wrapper", text)
    (invocation,) = find_invocations(Root(), str(script), Environment(CLEAN_ENVIRONMENT))
    assert run_command(program).returncode == 127
    assert run_command("sh", script).returncode == 0
    assert run_command(invocation.program, env=invocation.environment.variables).returncode == 0
    assert (os.path.basename(invocation.program), invocation.arguments) == (
        program.name,
        ("argument",),
    )
