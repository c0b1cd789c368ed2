"""Compiling and running fixtures, and auditing them."""

import os
import subprocess
import sys
from pathlib import Path

import linkaudit
from tests.support.components import require_tool

LANGUAGES = {"c": "gcc", "c++": "g++", "f95": "gfortran"}
# Fixtures leave out declarations, which GCC 14 and later refuse even under -w.
PERMISSIVE_C_FLAGS = ("-Wno-implicit-function-declaration", "-Wno-int-conversion")
CLEAN_ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
FIXED_CLOCK = {"SOURCE_DATE_EPOCH": "1800000000"}  # equal audits then have equal `audited_at`


class Build:
    """Writes under one directory. A `Path` among the flags is a library to link and to find."""

    def __init__(self, directory):
        self.dir = directory

    def compile_program(self, name, source, *flags, lang="c", cc=None, rpath=True):
        output = self.dir / name
        output.parent.mkdir(parents=True, exist_ok=True)
        directories = dict.fromkeys(flag.parent for flag in flags if isinstance(flag, Path))
        command = [
            require_tool(cc or LANGUAGES[lang]),
            "-w",
            "-x",
            lang,
            "-",
            "-x",
            "none",
            "-o",
            output,
        ]
        command += [
            "-Wl,--no-as-needed",
            *flags,
            *(f"-Wl,-rpath,{path}" for path in directories if rpath),
        ]
        if lang == "c":
            command += PERMISSIVE_C_FLAGS
        if lang == "f95":
            command.insert(1, "-ffree-form")
        result = subprocess.run(command, input=source, cwd=self.dir, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return output

    def compile_library(self, name, source, *flags, versions=None, **options):
        """The soname is the file's name. `versions` is the text of a version script."""
        if versions:
            flags += (f"-Wl,--version-script={self.write_file('versions.map', versions)}",)
        soname = f"-Wl,-soname,{os.path.basename(name)}"
        return self.compile_program(name, source, "-shared", "-fPIC", soname, *flags, **options)

    def write_file(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


def run_command(*command, env=None, cwd=None, stdin=None, timeout=120):
    """Run in a clean environment."""
    variables = CLEAN_ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.run(
        [str(argument) for argument in command],
        env=variables,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
    )


def run_cli(*arguments, env=None, **options):
    """Run the command, isolated from the user's and the site's configuration."""
    isolation = {"HOME": "/nonexistent", "LINKAUDIT_SITE_CONFIG": os.devnull} | FIXED_CLOCK
    return run_command(
        sys.executable, "-m", "linkaudit", *arguments, env=isolation | (env or {}), **options
    )


def audit_paths(*paths, env=None, **options):
    """The Python API in a clean environment."""
    variables = CLEAN_ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()}
    report = linkaudit.check(paths, env=variables, **options)
    assert not report.failures
    return report


def list_findings(report):
    """Each finding as `severity rule`."""
    return [f"{finding.severity} {finding.rule}" for finding in report.findings]


def list_problems(report):
    """`list_findings`, without info."""
    return [line for line in list_findings(report) if not line.startswith("info")]
