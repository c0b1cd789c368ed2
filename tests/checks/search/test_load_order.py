from tests.support.build import audit_paths, list_findings, run_command

MAIN = "int middle(void); int main(void) { return middle(); }"


def test_a_library_found_only_because_the_program_loaded_it(build):
    leaf = build.compile_library("leaf/libleaf.so", "int leaf(void) { return 0; }")
    build_arguments = ("lib/libmiddle.so", "int middle(void) { return leaf(); }", leaf)
    middle = build.compile_library(*build_arguments, rpath=False)
    working_app = build.compile_program("lucky", MAIN, leaf, middle)
    other = build.compile_program("other", MAIN, middle, f"-Wl,-rpath-link,{leaf.parent}")
    assert (run_command(working_app).returncode, run_command(other).returncode) == (0, 127)
    assert list_findings(audit_paths(working_app)) == ["info needs-load-order"]
    build.compile_library(*build_arguments)
    assert (run_command(other).returncode, list_findings(audit_paths(working_app, other))) == (
        0,
        [],
    )
