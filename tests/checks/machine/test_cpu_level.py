import json

import archspec.cpu
import pytest

from linkaudit.errors import UsageError
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_tool

SHIFT = "int shift(int a, int b) { return a << b; }"  # shlx, from x86-64-v3 on
MAIN = "int main(void) { return shift(0, 1); }"
OLD = {"assume": "cpu=nehalem"}


def run_on_nehalem(app):
    return run_command(require_tool("qemu-x86_64"), "-cpu", "Nehalem", app, cwd=app.parent)


def create_package(build, target, name="shift"):
    node = {"name": name, "version": "1.0", "hash": "a" * 32, "arch": {"target": target}}
    spec = {"spec": {"nodes": [node]}}
    build.write_file("store/shift-1.0/.spack/spec.json", json.dumps(spec))
    return build.compile_library("store/shift-1.0/lib/libshift.so", SHIFT, "-O2", "-march=haswell")


def test_a_level_in_the_notes(build):
    library = build.compile_library("libshift.so", SHIFT, "-O2", "-march=x86-64-v3", "-mneeded")
    app = build.compile_program("app", MAIN, library)
    assert "CPU ISA level is lower than required" in run_on_nehalem(app).stderr
    assert list_findings(audit_paths(app, **OLD)) == ["error cpu-level"]
    assert list_findings(audit_paths(app, assume="cpu=x86_64_v3")) == []

    build.compile_library("libshift.so", SHIFT, "-O2", "-march=nehalem", "-mneeded")
    assert run_on_nehalem(app).returncode == 0
    assert list_findings(audit_paths(app, **OLD)) == []


@pytest.mark.parametrize("level", [2, 3, 4])
def test_this_node_s_level_matches_its_loader(build, level):
    app = build.compile_program("app", "int main(void) {}", f"-Wl,-z,x86-64-v{level}")
    assert list_findings(audit_paths(app)) == (
        ["error cpu-level"] if run_command(app).returncode else []
    )


def test_a_target_that_only_spack_records(build):
    app = build.compile_program("app", MAIN, create_package(build, {"name": "haswell"}))
    assert run_on_nehalem(app).returncode == -4  # SIGILL
    report = audit_paths(app, **OLD)
    assert list_findings(report) == ["error cpu-level"]
    assert "spack install shift target=nehalem" in report.findings[0].fix

    library = create_package(build, "nehalem")
    build.compile_library(library, SHIFT, "-O2", "-march=nehalem")
    assert run_on_nehalem(app).returncode == 0
    assert list_findings(audit_paths(app, **OLD)) == []


@pytest.mark.parametrize(
    ("target", "node", "runs"),
    [("haswell", "zen2", True), ("skylake_avx512", "zen3", False), ("x86_64", "nocona", True)],
)
def test_features_decide_between_vendors(build, target, node, runs):
    report = audit_paths(create_package(build, target), assume=f"cpu={node}")
    assert list_findings(report) == ([] if runs else ["error cpu-level"])


def test_this_node_s_own_target_and_a_vendor_s_binaries_pass(build):
    assert list_findings(audit_paths(create_package(build, archspec.cpu.host().name))) == []
    assert list_findings(audit_paths(create_package(build, "zen4", name="cuda"), **OLD)) == []


@pytest.mark.parametrize("target", ["zen99", "power9le", "", None])
def test_a_target_that_cannot_be_checked_is_skipped(build, target):
    report = audit_paths(create_package(build, target))
    assert (list_findings(report), [skipped.rule for skipped in report.skipped]) == (
        [],
        ["cpu-level"],
    )


def test_a_misspelt_processor_is_refused(build):
    with pytest.raises(UsageError, match="haswell"):
        audit_paths(create_package(build, "x86_64"), assume="cpu=haswel")
