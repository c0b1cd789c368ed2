"""The advice for two libraries that are both in use, applied."""

import re

from tests.support.build import audit_paths, list_findings, run_command


def test_symbol_versions_are_advised_where_link_order_only_moves_the_fault(build):
    def build_app(*flags, reverse=False):
        first, second = (
            build.compile_library(f"libjson{n}.so", f"int json_get(void) {{ return {n}; }}", *flags)
            for n in (1, 2)
        )
        users = [
            build.compile_library(
                f"libuser{n}.so", f"int use{n}(void) {{ return json_get() - {n}; }}", json
            )
            for n, json in ((1, first), (2, second))
        ]
        source = "int main(void) { return use1() || use2(); }"
        return build.compile_program("app", source, *users[:: -1 if reverse else 1])

    for reverse in (False, True):
        app = build_app(reverse=reverse)
        (finding,) = audit_paths(app).findings
        assert run_command(app).returncode == 1
        assert "ahead of" not in finding.fix
    app = build_app(re.search(r"link each with (\S+)\)", finding.fix)[1])
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_a_fortran_routine_is_hidden_with_a_version_script(build):
    routine = "integer function pdlamch()\npdlamch = {}\nend\n".format
    solver = routine(0) + "integer function solve()\ninteger pdlamch\nsolve = pdlamch()\nend\n"
    first = build.compile_library("libscalapack.so", routine(1), lang="f95")
    second = build.compile_library("libparpack.so", solver, lang="f95")
    app = build.compile_program("app", "int main(void) { return solve_(); }", first, second)
    (finding,) = audit_paths(app).findings
    assert run_command(app).returncode == 1
    assert "the source of libparpack.so" in finding.fix
    assert "-fvisibility" not in finding.fix
    script = re.search("`(.*)`", finding.fix)[1].replace("NAME", finding.symbols[0])
    build.compile_library("libparpack.so", solver, lang="f95", versions=script)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


def test_visibility_is_not_advised_for_a_fortran_program(build):
    library = build.compile_library(
        "libwork.so", "void step_(void) {} void work_(void) { step_(); }"
    )
    source = "subroutine step\nstop 1\nend\ncall work\nend\n"
    app = build.compile_program("app", source, library, lang="f95")
    (finding,) = audit_paths(app).findings
    assert run_command(app).returncode == 1
    assert "-fvisibility" not in finding.fix
    script = build.write_file(
        "hide.map", re.search("`(.*)`", finding.fix)[1].replace("NAME", "step_")
    )
    build.compile_program("app", source, library, f"-Wl,--version-script={script}", lang="f95")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
