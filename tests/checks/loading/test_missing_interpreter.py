import pytest

import linkaudit
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_tool


def test_a_missing_loader(build):
    app = build.compile_program(
        "app", "int main(void) {}", "-Wl,-dynamic-linker,/absent/ld-linux-x86-64.so.2"
    )
    with pytest.raises(FileNotFoundError):
        run_command(app)
    assert list_findings(audit_paths(app)) == ["error missing-interpreter"]
    run_command(require_tool("patchelf"), "--set-interpreter", "/lib64/ld-linux-x86-64.so.2", app)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_static_program_needs_none(build):
    for flag in ("-static", "-static-pie"):
        report = audit_paths(app := build.compile_program("app", "int main(void) {}", flag))
        assert [row.path for row in linkaudit.dependencies(app)] == [str(app)]
        assert linkaudit.bindings(app) == []
        assert (list_findings(report), report.recap["ok"]) == ([], 1)
