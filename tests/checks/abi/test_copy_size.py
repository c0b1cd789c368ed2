import pytest

from tests.support.build import audit_paths, list_findings, run_command

LIBRARY = "int table[%d] = {[%d] = 7};"
MAIN = "extern int table[%d]; int main(void) { return table[%d] - 7; }"


@pytest.mark.parametrize(("size", "severity"), [(8, "error"), (2, "warning")])
def test_a_copied_variable_changes_size(build, size, severity):
    library = build.compile_library("libtable.so", LIBRARY % (4, 3))
    app = build.compile_program("app", MAIN % (4, 3), library)
    build.compile_library("libtable.so", LIBRARY % (size, size - 1))
    assert run_command(app).returncode != 0
    assert list_findings(audit_paths(app)) == [f"{severity} copy-size-changed"]
    build.compile_program("app", MAIN % (size, size - 1), library)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
