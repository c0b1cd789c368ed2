"""Load order and every binding, against the real loader on real software."""

import os
import random
from pathlib import Path

import pytest

from linkaudit.loader.files import Files
from linkaudit.loader.root import Root
from linkaudit.loader.start import Loader
from tests.support.build import audit_paths, list_findings, list_problems
from tests.support.components import require_stack
from tests.support.oracle import is_traceable, trace_model, trace_real_loader

# Set LINKAUDIT_ALL_PROGRAMS=1 to compare every program, which takes about a minute.
SAMPLE = 10**6 if os.environ.get("LINKAUDIT_ALL_PROGRAMS") else 60


def compare_traces(directory, always=()):
    programs = sorted({path.resolve() for path in directory.iterdir() if is_traceable(path)})
    chosen = random.Random(1).sample(programs, min(SAMPLE, len(programs)))
    assert len(chosen) > 20
    loader = Loader(Files(Root()))
    for program in [*always, *chosen]:
        assert trace_model(program, loader=loader) == trace_real_loader(program), program


def test_usr_bin():
    compare_traces(Path("/usr/bin"))


def test_dakota():
    compare_traces(require_stack("dakota") / "bin", [require_stack("dakota") / "bin/dakota"])


def test_petsc(build):
    prefix = require_stack("petsc")
    source = "int PetscInitializeNoArguments(); int main(void) { PetscInitializeNoArguments(); }"
    flags = (prefix / "lib/libpetsc.so", "-Wl,--allow-shlib-undefined,--disable-new-dtags")
    compare_traces(prefix / "bin", [build.compile_program("solver", source, *flags)])


def test_real_dakota_works_and_its_displaced_routine_shows():
    report = audit_paths(require_stack("dakota") / "bin/dakota")
    assert not [line for line in list_findings(report) if line.startswith("error")]
    assert any("dlaran_" in finding.symbols for finding in report.findings)


@pytest.mark.parametrize("name", ["bash", "git", "ssh-keygen", "python3", "gcc"])
def test_common_programs_have_no_findings(name):
    path = Path("/usr/bin", name)
    if not path.exists():
        pytest.skip(f"needs {path}")
    assert list_problems(audit_paths(path)) == []
