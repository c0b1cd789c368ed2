"""Input that is refused, with the file and the cause."""

import os

import pytest

from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.shell import ScriptError, find_invocations, get_shell_name

HEADER = "#!/bin/bash\n"
REFUSED_SCRIPTS = {
    "python": ("#!/usr/bin/env python3\n", "its interpreter is 'python3'"),
    "empty": ("", "no #! line"),
    "crlf": ("#!/bin/sh\r\nexec app\r\n", "CRLF line endings"),
    "size": (HEADER + "#" * (10 << 20), "limit of 1 MiB"),
    "self_source": (HEADER + '. "$0"', "sources itself"),
    "substitutions": (HEADER + "$(" * 5000, "nested"),
    "parameters": (HEADER + "${a:-" * 5000, "nested"),
    "blocks": (HEADER + "{ " * 5000, "nested"),
    "eval": (HEADER + "a='eval $a'; eval $a", "nested"),
    "loops": (HEADER + "for a in {1..999}; do for b in {1..999}; do :; done; done", "steps"),
    "braces": (HEADER + "echo {1..999}{1..999}{1..999}", "steps"),
    "quote": (HEADER + "\necho 'a", ":3: syntax error: unmatched `'`"),
    "if": (HEADER + "if true; then\n:", ":2: syntax error: missing `fi`"),
    "list": (HEADER + "a && || b", ":2: syntax error"),
}


@pytest.mark.parametrize("name", REFUSED_SCRIPTS)
def test_script_is_refused(build, name):
    text, cause = REFUSED_SCRIPTS[name]
    path = str(build.write_file("wrapper", text))
    with pytest.raises(ScriptError) as error:
        find_invocations(Root(), path, Environment({}))
    assert str(error.value).startswith(path)
    assert cause in str(error.value)


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("fifo", "not a regular")])
def test_unreadable_file_is_refused(tmp_path, name, cause):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(ScriptError, match=f"{name}: cannot read: {cause}"):
        find_invocations(Root(), str(tmp_path / name), Environment({}))


@pytest.mark.parametrize(
    "body",
    [
        "f() { f; f; }; f",
        "a=x; for i in {1..99}; do a=$a$a; done",
        "a=(x); for i in {1..9}; do a=(${a[@]} ${a[@]}); done",
        "true && " * 3000 + "true",
        "expr " + "a" * 200 + " : '.*.*.*.*.*.*.*.*b'",
        "while [ $1 ]; do a=$a:x; set -- a $@; done",
    ],
    ids=range(6),
)
def test_growth_is_bounded(build, body):
    path = str(build.write_file("wrapper", f"{HEADER}{body}\n/opt/app"))
    assert find_invocations(Root(), path, Environment({}))[-1].program == "/opt/app"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b"#! /bin/sh -e\n", "sh"),
        (b"#!/usr/bin/env -S A=1 bash -l\n", "bash"),
        (b"#!/bin/bash\r\n", "bash"),
        (b"#!/bin/csh\n", ""),
        (b"\x7fELF\xff", ""),
    ],
)
def test_get_shell_name(header, expected):
    assert get_shell_name(header) == expected
