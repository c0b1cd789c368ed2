"""Identical files share symbol resolutions only where their providers are identical too."""

import shutil

from tests.support.build import audit_paths, list_findings, run_command


def test_a_copy_resolves_against_the_provider_in_its_own_prefix(build):
    library = build.compile_library("first/libleaf.so", "int leaf(void) { return 0; }")
    source = "int main(void) { return leaf(); }"
    build.compile_program("first/app", source, library, "-Wl,-rpath,$ORIGIN", rpath=False)
    for prefix in ("second", "third"):
        shutil.copytree(build.dir / "first", build.dir / prefix)
    build.compile_library("third/libleaf.so", "int other(void) { return 0; }")
    programs = [build.dir / prefix / "app" for prefix in ("first", "second", "third")]
    assert [run_command(program).returncode for program in programs] == [0, 0, 127]
    assert list_findings(audit_paths(*programs[:2])) == []
    expected = list_findings(audit_paths(programs[2]))
    assert expected == ["error missing-symbol"]
    assert list_findings(audit_paths(*programs)) == expected
