import contextlib
import os
import random
import re
import sys

import pytest
import typer.main

from linkaudit.cli.app import app, create_callback
from linkaudit.cli.command import COMMAND_NAMES, Command, load_command
from linkaudit.cli.config_schema import FIELD_NAMES
from linkaudit.cli.fast_parser import parse_arguments
from linkaudit.errors import UsageError
from tests.support.build import run_cli, run_command
from tests.support.components import REPOSITORY

COMMANDS = typer.main.get_command(app).commands


def list_long_options(name):
    return [flag for option in COMMANDS[name].params for flag in option.opts if flag[:2] == "--"]


def test_every_command_module_is_registered():
    modules = REPOSITORY.glob("linkaudit/cli/commands/[a-z]*.py")
    assert sorted(COMMANDS) == sorted(path.stem for path in modules)


def create_arguments(generator, command):
    """A random command line: options in every spelling, positional arguments and a few errors."""
    arguments = []
    for _ in range(generator.randrange(6)):
        parameter = generator.choice(list(command.parameters.values()))
        odd_values = ["", "-", "--", "-v", "a=b", "--help", "-1", "\u0663", "\udcff", " 2", "007"]
        is_odd = generator.random() < 0.2
        value = generator.choice(odd_values if is_odd else parameter.choices or ["0", "12"])
        if not parameter.flags or generator.random() < 0.2:
            arguments.append(value)
            continue
        flag = generator.choice(parameter.flags)
        if len(flag) == 2 and generator.random() < 0.3:
            flag = f"-v{flag[1]}"
        spellings = [[flag, value], [f"{flag}={value}"], [flag + value], [flag]]
        arguments += generator.choices(spellings, [8, 4, 1, 1 if parameter.takes_value else 40])[0]
    return arguments


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_the_fast_parser_agrees_with_typer(name):
    typer_results = []
    command = Command(typer_results.append, *load_command(name).parameters.values())
    application = typer.Typer(add_completion=False)
    application.command(add_help_option=False)(create_callback(command))
    typer_command = typer.main.get_command(application)
    generator, accepted_count = random.Random(name), 0
    for _ in range(300):
        arguments = create_arguments(generator, command)
        values = parse_arguments(command, arguments)
        typer_results.clear()
        with contextlib.suppress(typer.TyperException, UsageError):
            typer_command.main(list(arguments), standalone_mode=False)
        if values is not None:
            accepted_count += 1
            assert typer_results == [values], arguments
        elif typer_results:  # only an unusual integer or an overridden invalid value may need typer
            assert any(
                option.kind == "integer" or option.choices
                for key, option in command.parameters.items()
                if key in typer_results[0]
            ), arguments
    assert accepted_count >= 10


def test_both_parsers_apply_the_configuration(tree):
    tree.write_file(".linkaudit.yml", "format: json\nwarn_list: missing-library\nstrict: true")
    assert parse_arguments(load_command("check"), ["-j+1", "bin/lost"]) is None
    fast, parsed = (run_cli(jobs, "bin/lost", cwd=tree.dir) for jobs in ("-j1", "-j+1"))
    assert (fast.returncode, fast.stdout[0]) == (1, "{")
    assert (parsed.returncode, parsed.stdout) == (1, fast.stdout)


def test_every_persistent_option_is_a_configuration_key():
    flags = {flag for name in ("check", "modules", "spack") for flag in list_long_options(name)}
    assert {flag for flag in flags if flag[2:].replace("-", "_") not in FIELD_NAMES} == {
        *("--shard", "--generate-ignore", "--output", "--sarif-file", "--no-strict", "--load"),
        *("--config-file", "--no-config", "--pid"),
        *("--conflicts", "--without", "--without-list"),
        *("--container", "--container-args", "--destdir", "--pid"),  # each describes one run
    }


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_every_option_is_in_the_manual(name):
    manual = "\n".join(path.read_text() for path in (REPOSITORY / "docs").rglob("*.md"))
    assert re.search(rf"linkaudit {name}(?![\w-])", manual)
    assert set(list_long_options(name)) - set(re.findall(r"[\w-]+", manual)) == set()


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("che", "check"),
        ("check --prof", "--profile"),
        ("bin/app --stri", "--strict"),
        ("check -f sa", "sarif"),
        ("check -x loader,missing-li", "loader,missing-library"),
        ("check bin/", ""),  # bash then completes file names
    ],
)
def test_completion_in_bash(command_line, expected):
    script = f"""
        eval "$(linkaudit --show-completion)"
        COMP_WORDS=(linkaudit {command_line}) COMP_CWORD={len(command_line.split())}
        _linkaudit_completion linkaudit; echo "${{COMPREPLY[*]}}"
    """
    result = run_command(
        "bash", "-c", script, env={"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin"}
    )
    assert (result.stdout.strip(), result.stderr) == (expected, "")
