"""`make accuracy`: a seeded run on a real stack, and the harness's own ground truth."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.build import run_command
from tests.support.components import (
    REPOSITORY,
    require_component,
    require_package_file,
    require_stack,
    require_tool,
)
from tools.accuracy.faults import FAULT_KINDS
from tools.accuracy.sandbox import get_unshare_command
from tools.accuracy.verification import LOAD_FAILURE_RULES

SOLVER = "int solve(void) { return 1; }"
CALLER = "int main(void) { return solve(); }"
ZLIB = 'const char *zlibVersion(void) { return "1"; }'
ZLIB_CALLER = "int main(void) { return !zlibVersion(); }"
EXTENSION = """
#include <Python.h>
int solve(void);
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "core"};
PyMODINIT_FUNC PyInit_core(void) { solve(); return PyModule_Create(&module); }
"""


@pytest.fixture(scope="module", autouse=True)
def _require_namespaces():
    require_tool("patchelf")
    require_component(
        run_command(*get_unshare_command(), "true").returncode == 0, "permission to make namespaces"
    )


@pytest.fixture
def run_harness(tmp_path):
    def run_accuracy_tool(*arguments):
        command = [sys.executable, "-m", "tools.accuracy", f"--temporary-directory={tmp_path}"]
        return run_command(*command, *arguments, cwd=REPOSITORY, timeout=900)

    return run_accuracy_tool


@pytest.fixture
def measure_prefix(run_harness, tmp_path):
    def get_results(prefix, *options):
        result = run_harness(prefix, f"--json={tmp_path}/results.json", *options)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads((tmp_path / "results.json").read_text()), result.stdout

    return get_results


@pytest.fixture
def solver_prefix(build):
    """Its RUNPATH is absolute, so a copy is loaded only if it is mounted over the original."""
    library = build.compile_library(
        "prefix/lib/libsolver.so.1", SOLVER, versions="SOLVER_1 {global: *;};"
    )
    other = build.compile_library("prefix/lib/libmesh.so.1", "int mesh(void) { return 0; }")
    build.compile_program(
        "prefix/bin/app", "int main(void) { return solve() + mesh(); }", library, other
    )
    return build.dir / "prefix"


def get_trials(document):
    return document["prefixes"][0]["faults"]


def get_baseline_errors(document):
    return document["prefixes"][0]["baseline"]["errors"]


def snapshot_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_a_seeded_run_on_a_real_stack_has_no_miss_and_no_false_error(measure_prefix):
    document, text = measure_prefix(require_stack("python36"), "--seed=1", "--faults=2")
    baseline, faults = document["totals"]["baseline"], document["totals"]["faults"]
    assert baseline["files"] > 100
    assert baseline["errors"] == 0, text
    assert faults["injected"] == 2 * len(FAULT_KINDS)
    assert faults["broke"] >= len(FAULT_KINDS), text
    assert faults["reported"] == faults["broke"], text
    assert faults["false_errors"] == 0, text
    assert not any(trial["crash"] for trial in get_trials(document))
    repairs = document["totals"]["repairs"]
    assert repairs["no_rebuild_fixed"] >= 0.8 * repairs["no_rebuild"] > 0, text
    assert repairs["failed"] == repairs["broke_another"] == 0, text


def test_each_kind_breaks_a_program_and_leaves_the_prefix_unchanged(measure_prefix, solver_prefix):
    before = snapshot_files(solver_prefix)
    document, _ = measure_prefix(solver_prefix, "--faults=1")
    expected_failures = {
        "delete-library": "=> not found",
        "empty-library": "file too short",
        "swap-library": "trace",
        "remove-search-path": "=> not found",
        "remove-symbol": "undefined symbol",
        "remove-version": "version `SOLVER_1' not found",
        "add-conflict": "binds to",
    }
    trials = {trial["kind"]: trial for trial in get_trials(document)}
    assert trials.keys() == expected_failures.keys()
    for kind, expected in expected_failures.items():
        assert expected in trials[kind]["broke"]
        assert bool(trials[kind]["ldd"]) == (kind != "add-conflict")
    assert snapshot_files(solver_prefix) == before


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", "fixed"),
        ("false", "failed"),
        ("true", "failed"),
        ("export LD_LIBRARY_PATH={prefix}/lib; rm -f {prefix}/lib/libextra.so", "broke_another"),
    ],
)
def test_pasted_commands_are_verified(build, measure_prefix, solver_prefix, command, expected):
    """A wrapper replaces linkaudit's `fix_commands` with `command`."""
    extra = build.compile_library("prefix/lib/libextra.so", "int extra(void) { return 0; }")
    build.compile_program(
        "prefix/bin/other", "int main() { return extra(); }", extra, "-Wl,-rpath,$ORIGIN"
    )
    wrapper = build.write_file(
        "wrapper",
        f"""#!{sys.executable}
import json, subprocess, sys
result = subprocess.run([sys.executable, "-m", "linkaudit", *sys.argv[1:]], capture_output=True)
report = json.loads(result.stdout)
if command := {command.format(prefix=solver_prefix)!r}:
    for finding in report["findings"]:
        finding["fix_commands"] = [command]
print(json.dumps(report))
""",
    )
    wrapper.chmod(0o755)
    before = snapshot_files(solver_prefix)
    document, text = measure_prefix(
        solver_prefix, "--kind=remove-search-path", "--faults=2", f"--linkaudit={wrapper}"
    )
    (trial,) = [item for item in get_trials(document) if item["path"].endswith("/app")]
    assert trial["repair"]["outcome"] == expected
    assert ("BAD FIX" in text) == (expected != "fixed")
    assert snapshot_files(solver_prefix) == before


def test_a_disabled_rule_causes_a_miss_that_can_be_reproduced(measure_prefix, solver_prefix):
    skip_rules = "--audit-options=--skip-list=missing-library,missing-symbol"
    document, text = measure_prefix(solver_prefix, "--kind=delete-library", skip_rules)
    assert document["totals"]["faults"]["missed"] == 2
    assert document["totals"]["faults"]["ldd_reported"] == 2
    assert f"{solver_prefix} --seed=1 --only=delete-library:1" in text
    repeated, _ = measure_prefix(solver_prefix, "--only=delete-library:1", skip_rules)
    assert get_trials(repeated) == get_trials(document)[1:]


def build_prefix_with_system_fallback(build, linker_flag):
    """Returns options that give linkaudit, but not the probes, a libz.so.1 with no symbols."""
    require_package_file(f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libz.so.1", "zlib1g")
    library = build.compile_library("prefix/lib/libz.so.1", ZLIB)
    build.compile_program("prefix/bin/app", ZLIB_CALLER, library, linker_flag)
    empty_library = build.compile_library("other/libz.so.1", "")
    return f"--audit-options=--env=LD_LIBRARY_PATH={empty_library.parent}"


def test_a_new_error_where_nothing_breaks_is_a_false_error(measure_prefix, build):
    options = build_prefix_with_system_fallback(build, "-Wl,--disable-new-dtags")
    document, text = measure_prefix(build.dir / "prefix", "--kind=delete-library", options)
    assert [trial["outcome"] for trial in get_trials(document)] == ["false_error"]
    assert "FALSE ERROR delete-library" in text
    document, _ = measure_prefix(build.dir / "prefix", "--kind=delete-library")
    assert [trial["outcome"] for trial in get_trials(document)] == ["harmless"]


def test_an_error_about_a_program_that_loads_is_refuted(measure_prefix, build):
    options = build_prefix_with_system_fallback(build, "-Wl,--enable-new-dtags")
    document, _ = measure_prefix(build.dir / "prefix", "--faults=0", options)
    assert [error["verdict"] for error in get_baseline_errors(document)] == ["refuted"]


@pytest.mark.parametrize(("mode", "expected"), [(0o755, "confirmed"), (0o4755, "undetermined")])
def test_a_broken_program_is_confirmed_unless_it_is_setuid(measure_prefix, build, mode, expected):
    library = build.compile_library("other/libsolver.so.1", SOLVER)
    build.compile_program("prefix/bin/app", CALLER, library, rpath=False).chmod(mode)
    document, _ = measure_prefix(build.dir / "prefix", "--faults=0")
    assert [error["verdict"] for error in get_baseline_errors(document)] == [expected]
    assert document["totals"]["baseline"]["ldd_flagged"] == 1


def build_python_package(build, init_source):
    version = f"python{sysconfig.get_python_version()}"
    package = f"prefix/lib/{version}/site-packages/solver"
    assert (
        run_command(sys.executable, "-m", "venv", "--without-pip", build.dir / "prefix").returncode
        == 0
    )
    library = build.compile_library(f"{package}.libs/libsolver.so.1", SOLVER)
    name = f"{package}/core{sysconfig.get_config_var('EXT_SUFFIX')}"
    build.compile_library(name, EXTENSION, library, f"-I{sysconfig.get_path('include')}")
    return build.write_file(f"{package}/__init__.py", init_source)


def test_an_extension_is_imported_and_cannot_write_to_the_prefix(measure_prefix, build):
    source = "try: open(__file__, 'w')\nexcept OSError: pass\nfrom . import core\n"
    init_file = build_python_package(build, source)
    document, _ = measure_prefix(build.dir / "prefix", "--kind=delete-library")
    [trial] = get_trials(document)
    assert trial["broke"].startswith("import solver.core: ImportError: libsolver.so.1")
    assert trial["outcome"] == "as_error"
    assert init_file.read_text() == source


def test_no_fault_is_injected_where_every_import_times_out(measure_prefix, build):
    build_python_package(build, "import signal\nsignal.pause()\n")
    document, _ = measure_prefix(build.dir / "prefix", "--kind=delete-library", "--timeout=2")
    assert get_trials(document) == []


def test_a_root_file_system_is_loaded_through_chroot(measure_prefix, build):
    library = build.compile_library("root/usr/lib/libsolver.so.1", SOLVER)
    build.compile_program("root/usr/bin/app", CALLER, library, rpath=False)
    build.write_file("root/etc/os-release", "ID=debian\n")
    system_files = [
        word for word in run_command("ldd", "/bin/true").stdout.split() if word[0] == "/"
    ]
    for path in system_files:
        destination = Path(f"{build.dir}/root{path}")
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, destination)
    document, _ = measure_prefix(build.dir / "root", "--kind=delete-library")
    [trial] = get_trials(document)
    assert trial["broke"] == "trace /usr/bin/app: libsolver.so.1 => not found"
    assert [error["targets"] for error in trial["errors"]] == [["/usr/bin/app"]]


def test_an_unusable_prefix_is_named_and_the_others_are_measured(run_harness, solver_prefix):
    result = run_harness("/nonexistent", "/", solver_prefix, "--faults=0")
    assert result.returncode == 2
    assert "NOT MEASURED /nonexistent: not a directory" in result.stdout
    assert "NOT MEASURED /: the prefix contains" in result.stdout
    assert f"{solver_prefix}: per file" in result.stdout


def test_the_load_failure_rules_exist():
    assert {f"{rule}.yml" for rule in LOAD_FAILURE_RULES} <= set(os.listdir(REPOSITORY / "rules"))
