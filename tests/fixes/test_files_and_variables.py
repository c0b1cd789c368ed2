"""Each kind of fix, pasted into a shell. The program must then run and audit clean."""

import os
import shutil

import pytest

from linkaudit.elf.file import read_elf
from linkaudit.fixes import auditors, processes, proof
from linkaudit.report.document import deserialize_report, serialize_report
from linkaudit.results.merge import merge_reports
from tests.fixes.shell import list_commands, paste_commands
from tests.support.build import audit_paths, list_problems, run_command
from tests.support.plugins import PLUGIN_HOST_SOURCE

RPATH, RUNPATH = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"
CALL_F = "int main(void) { return f(); }"
DEFINE_F = "int f(void) { return 0; }"


def verify_fix(*programs, env=None, paths=None):
    """The first program fails, and all run and audit clean after the commands."""
    paths = paths or programs
    assert run_command(programs[0], env=env).returncode != 0
    report = audit_paths(*paths, env=env)
    variables = paste_commands(list_commands(report), env=env)
    for program in programs:
        assert run_command(program, env=variables).returncode == 0
    assert list_problems(audit_paths(*paths, env=variables)) == []
    return report


def add_system_soname(build, directory):
    """Makes `directory` a poor choice for LD_LIBRARY_PATH: it would break ssh, git or bash."""
    build.compile_library(f"{directory}/libtinfo.so.6", "")


def test_library_in_the_prefix_goes_on_the_library_path(build):
    library = build.compile_library("it's a $prefix/lib/extra/libf.so.1", DEFINE_F)
    program = build.compile_program("it's a $prefix/bin/app", CALL_F, library, rpath=False)
    (finding,) = verify_fix(program, env={"LD_LIBRARY_PATH": "/opt/other"}).findings
    assert [line.split("=")[0] for line in finding.fix_commands] == ["export LD_LIBRARY_PATH"]
    assert finding.fix.startswith(f"put {library.parent} first in LD_LIBRARY_PATH; to make")
    assert "DIR" not in finding.fix


@pytest.mark.parametrize("tag", [RPATH, RUNPATH])
def test_search_path_keeps_its_tag_and_other_hard_links(build, tag):
    library = build.compile_library("lib/libf.so.1", DEFINE_F)
    add_system_soname(build, "lib")
    flags = (tag, "-Wl,-rpath,/opt/old")
    program = build.compile_program("bin/app", CALL_F, library, *flags, rpath=False)
    os.link(program, build.dir / "cached")
    program.chmod(0o555)
    verify_fix(program)
    file, expected = read_elf(str(program)), "/opt/old:$ORIGIN/../lib"
    assert (file.rpath, file.runpath) == ((expected, None) if tag == RPATH else (None, expected))
    assert file.mode & 0o777 == 0o555
    assert "ORIGIN" not in (build.dir / "cached").read_text(errors="replace")


def test_findings_that_share_a_file_or_a_variable_work_in_sequence(build):
    libraries = [
        build.compile_library(f"lib/{name}/lib{name}.so", f"int {name}(void) {{ return 0; }}")
        for name in "abcd"
    ]
    add_system_soname(build, "lib/a")
    add_system_soname(build, "lib/b")
    source = "int main(void) { return a() + b() + c() + d(); }"
    flags = ("-Wl,-rpath,relative", RPATH)
    program = build.compile_program("bin/app", source, *libraries, *flags, rpath=False)
    report = audit_paths(program)
    assert sum(bool(finding.fix_commands) for finding in report.findings) == 4
    for findings in (report.findings, report.findings[::-1]):
        variables = paste_commands(list_commands(report._replace(findings=findings)))
        assert run_command(program, env=variables).returncode == 0


def test_dependency_of_the_located_library_is_fixed_too(build):
    inner = build.compile_library("lib/inner/libg.so", "int g(void) { return 0; }")
    outer = build.compile_library("lib/outer/libf.so", "int f() {return g();}", inner, rpath=False)
    link_flag = f"-Wl,-rpath-link,{inner.parent}"
    program = build.compile_program("bin/app", CALL_F, outer, link_flag, rpath=False)
    assert len(verify_fix(program).findings[0].fix_commands) == 2


@pytest.mark.parametrize("is_dangling", [False, True])
def test_missing_soname_symlink(build, is_dangling):
    library = build.compile_library("lib/libf.so.1", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library)
    library.rename(build.dir / "lib/libf.so.1.3")
    if is_dangling:
        library.symlink_to("libf.so.1.2")
    assert list_commands(verify_fix(program)) == [f"ln -sfn libf.so.1.3 {library}"]


def test_another_soname_a_stub_or_an_incomplete_copy_is_not_offered(build):
    library = build.compile_library("lib/libf.so.1", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library)
    library.unlink()
    build.compile_library("lib/libf.so.2", DEFINE_F)
    build.compile_library("lib/dummy/libf.so.1", DEFINE_F)
    build.compile_library("lib/old/libf.so.1", "int g(void) { return 0; }")
    report = audit_paths(program)
    assert (list_problems(report), list_commands(report)) == (["error missing-library"], [])


def test_old_copy_is_taken_off_the_library_path(build):
    library = build.compile_library("lib/libf.so", DEFINE_F, versions="V2 { f; };")
    old = build.compile_library("old/libf.so", DEFINE_F, versions="V1 { f; };")
    program = build.compile_program("bin/app", CALL_F, library, RUNPATH)
    env = {"LD_LIBRARY_PATH": f"/opt/a b:{old.parent}:/opt/c"}
    report = verify_fix(program, env=env)
    assert paste_commands(list_commands(report), env=env)["LD_LIBRARY_PATH"] == "/opt/a b:/opt/c"


def test_old_copy_is_taken_off_an_rpath(build):
    library = build.compile_library("lib/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, "-Wl,-rpath,$ORIGIN/../old", library, RPATH)
    build.compile_library("old/libf.so", "")
    verify_fix(program)
    assert read_elf(str(program)).rpath == str(library.parent)


def test_variable_that_would_break_another_target_is_not_offered(build):
    first = build.compile_library("one/lib/libf.so", DEFINE_F)
    second = build.compile_library("two/lib/libf.so", "int g(void) { return 0; }")
    broken = build.compile_program("one/bin/app", CALL_F, first, rpath=False)
    sound = build.compile_program("two/bin/app", "int main() { return g(); }", second, RUNPATH)
    assert [line.split()[0] for line in list_commands(verify_fix(broken, sound))] == ["patchelf"]


def test_edit_that_would_break_an_unaudited_dependent_is_not_offered(build):
    """A search path in libf.so would take precedence over the RPATH of its other user."""
    g = build.compile_library("lib/a/libg.so", "int g(void) { return 0; }")
    add_system_soname(build, "lib/a")
    f = build.compile_library("lib/libf.so", "int f() { return g(); }", g, rpath=False)
    broken = build.compile_program("bin/broken", CALL_F, f, f"-Wl,-rpath-link,{g.parent}", RUNPATH)
    assert list_commands(audit_paths(broken))[0].endswith(str(f))

    other = build.compile_library("lib/b/libg.so", "int g() { return 0; } int k() { return 0; }")
    add_system_soname(build, "lib/b")
    flags = (f"-Wl,-rpath,{other.parent}", "-Wl,--unresolved-symbols=ignore-all", RPATH, "-fPIE")
    user = build.compile_library("lib/libu.so", "int u() { return k(); }")
    sound = build.compile_program("bin/sound", "int main(){return f()+u();}", f, user, *flags)
    assert run_command(sound).returncode == 0
    paste_commands(commands := list_commands(audit_paths(broken)))
    assert "$ORIGIN/b" in commands[0]
    assert run_command(sound).returncode == run_command(broken).returncode == 0


def test_link_order(build):
    unused = build.compile_library("lib/libunused.so", "int helper(void) { return 1; }")
    source = "int helper(void) { return 0; } int f(void) { return helper(); }"
    library = build.compile_library("lib/libf.so", source)
    program = build.compile_program("bin/app", CALL_F, unused, library)
    verify_fix(program)
    assert read_elf(str(program)).needed[:2] == ["libf.so", "libunused.so"]


def test_link_order_that_would_rebind_a_correct_reference_is_not_offered(build):
    first = build.compile_library("lib/libfirst.so", "int helper(void) { return 1; }")
    source = "int helper(void) { return 0; } int f(void) { return helper(); }"
    library = build.compile_library("lib/libf.so", source)
    main = "int main(void) { return f() + helper() - 1; }"
    (finding,) = audit_paths(build.compile_program("bin/app", main, first, library)).findings
    assert not finding.fix_commands
    assert "symbol versions" in finding.fix


def test_link_order_is_not_offered_for_a_collision_between_two_libraries_in_use(build):
    source = "int helper(void) { return 1; } int g(void) { return 0; }"
    first = build.compile_library("lib/libfirst.so", source)
    source = "int helper(void) { return 0; } int f(void) { return helper(); }"
    library = build.compile_library("lib/libf.so", source)
    program = build.compile_program(
        "bin/app", "int main(void) { return f() + g(); }", first, library
    )
    (finding,) = audit_paths(program).findings
    assert (run_command(program).returncode, finding.fix_commands) == (1, ())


def test_dependency_by_path(build):
    library = build.compile_program("lib/old/libf.so", DEFINE_F, "-shared", "-fPIC")
    program = build.compile_program("bin/app", CALL_F, library, rpath=False)
    library.rename(build.dir / "lib/libf.so")
    assert "NEW_PATH" not in verify_fix(program).findings[0].fix


def test_missing_interpreter(build):
    flag = "-Wl,--dynamic-linker=/opt/absent/ld-linux.so.2"
    program = build.compile_program("bin/app", "int main(void) { return 0; }", flag)
    paste_commands(list_commands(audit_paths(program)))
    assert run_command(program).returncode == 0
    assert audit_paths(program).findings == []


def test_unsafe_entries_and_missing_preload(build):
    library = build.compile_library("lib/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, "-Wl,-rpath,/dev/shm/x", library, RPATH)
    env = {"LD_PRELOAD": "/opt/absent/libtrace.so"}
    report = audit_paths(program, env=env)
    assert len(list_problems(report)) == 2
    variables = paste_commands(list_commands(report), env=env)
    result = run_command(program, env=variables)
    assert (result.returncode, result.stderr) == (0, "")
    assert audit_paths(program, env=variables).findings == []


def test_preload_for_static_tls(build):
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    source = "static __thread char block[8192]; int work(void) { return block[1]++; }"
    plugin = build.compile_library("plugin.so", source, "-ftls-model=initial-exec")
    assert run_command(host, plugin).returncode != 0
    variables = paste_commands(list_commands(audit_paths(plugin, host=host)))
    assert run_command(host, plugin, env=variables).returncode == 0
    assert audit_paths(plugin, host=host, env=variables).findings == []


def test_public_library_gets_its_own_search_path(build):
    inner = build.compile_library("lib/private/libg.so", "int g(void) { return 0; }")
    public = build.compile_library("lib/libf.so", "int f() { return g(); }", inner, rpath=False)
    build.compile_program("bin/app", CALL_F, public, f"-Wl,-rpath,{inner.parent}", RPATH)
    program = build.compile_program(
        "user", CALL_F, public, f"-Wl,-rpath-link,{inner.parent}", RUNPATH
    )
    report = verify_fix(program, paths=[build.dir / "lib"])
    assert list_problems(report) == ["warning needs-host"]


def test_script_that_resets_the_variable_gets_a_file_edit(build):
    library = build.compile_library("lib/libf.so", DEFINE_F)
    program = build.compile_program("libexec/app", CALL_F, library, rpath=False)
    script = build.write_file("run.sh", f"#!/bin/sh\nunset LD_LIBRARY_PATH\n{program}\n")
    script.chmod(0o755)
    verify_fix(script)


def test_shards_find_the_commands_of_the_whole_audit(build):
    library = build.compile_library("lib/libf.so", DEFINE_F)
    add_system_soname(build, "lib")
    for index in range(4):
        build.compile_program(f"bin/app{index}", CALL_F, library, rpath=False)
    (expected,) = serialize_report(audit_paths(build.dir))["findings"]
    assert len(expected["fix_commands"]) == 4
    documents = [serialize_report(audit_paths(build.dir, shard=(n, 3))) for n in (1, 2, 3)]
    merged = merge_reports([("shard", deserialize_report(item)) for item in documents])
    assert serialize_report(merged)["findings"] == [expected]


def test_proof_that_exceeds_the_limit_gives_no_commands(build, monkeypatch):
    library = build.compile_library("lib/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library, rpath=False)
    monkeypatch.setattr(proof, "BASE_BUDGET", 0)
    report = audit_paths(program)
    assert (list_problems(report), list_commands(report)) == (["error missing-library"], [])


def test_commands_do_not_depend_on_cache_eviction_or_on_workers(build, monkeypatch):
    library = build.compile_library("lib/extra/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library, rpath=False)
    for index in range(200):  # enough for a proof in two workers
        shutil.copy(program, f"{program}{index}")
    expected = list_commands(verify_fix(program, paths=[build.dir]))
    monkeypatch.setattr(auditors, "CACHE_LIMIT_BYTES", 0)
    monkeypatch.setattr(auditors, "_AUDITOR_BYTES", 1 << 40)
    monkeypatch.setattr(auditors.gc, "collect", lambda: None)  # slow in pytest's large heap
    for jobs in (1, 2):
        assert list_commands(audit_paths(build.dir, jobs=jobs)) == expected


def test_failure_found_by_a_worker_rejects_the_candidate(build):
    library = build.compile_library("lib/extra/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library, rpath=False)
    for index in range(200):
        shutil.copy(program, f"{program}{index}")
    call_g = "int main(void) { return g(); }"
    newer = build.compile_library("gone/libf.so", "int g(void) { return 0; }")
    build.compile_program("bin/last", call_g, newer, rpath=False)
    newer.unlink()
    report = audit_paths(build.dir, jobs=2)
    assert (list_problems(report), list_commands(report)) == (["error missing-library"], [])


def test_library_with_no_copy_costs_the_search_no_scenario(build, monkeypatch):
    library = build.compile_library("gone/libf.so", DEFINE_F)
    program = build.compile_program("bin/app", CALL_F, library, rpath=False)
    library.unlink()
    monkeypatch.setattr(processes, "build_scenario", None)
    monkeypatch.setattr(proof.Prover, "prove_edits", None)
    report = audit_paths(program)
    assert (list_problems(report), list_commands(report)) == (["error missing-library"], [])
