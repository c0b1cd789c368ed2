from tests.support.build import audit_paths, list_findings, run_command

MAIN = "int answer(void); int main(void) { return answer() - 42; }"
ANSWER = "int answer(void) { return 42; }"


def test_missing_library_fails_and_an_rpath_fixes_it(build):
    library = build.compile_library("lib/libanswer.so.1", ANSWER)
    app = build.compile_program("app", MAIN, library, "-Wl,-rpath,/nowhere", rpath=False)
    assert "cannot open shared object file" in run_command(app).stderr
    report = audit_paths(app)
    assert list_findings(report) == ["error missing-library"]  # and not its symbol too
    tried = dict(report.findings[0].details)
    assert tried["tried (runpath)"] == "/nowhere (absent)"
    assert tried["tried (ld.so.cache)"] == "/etc/ld.so.cache"
    assert "/usr/lib" in tried["tried (default)"]

    build.compile_program("app", MAIN, library)
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_one_missing_library_is_one_finding_for_all_its_users(build):
    library = build.compile_library("lib/libanswer.so.1", ANSWER)
    apps = [build.compile_program(f"bin/app{n}", MAIN, library) for n in range(3)]
    library.unlink()
    (finding,) = audit_paths(build.dir).findings
    assert finding.targets == [str(app) for app in apps]


def test_a_dangling_link_and_another_version_are_pointed_out(build):
    library = build.compile_library("lib/libanswer.so.1", ANSWER)
    app = build.compile_program("app", MAIN, library)
    library.rename(library.with_suffix(".2"))
    assert dict(audit_paths(app).findings[0].details)["other version"].endswith("libanswer.so.2")
    library.symlink_to("gone")
    assert str(library) in dict(audit_paths(app).findings[0].details)["ignored"]


def test_a_missing_preload_is_a_warning_because_the_program_runs(build):
    app = build.compile_program("app", "int main(void) {}")
    env = {"LD_PRELOAD": "libabsent.so"}
    result = run_command(app, env=env)
    assert (result.returncode, "cannot be preloaded" in result.stderr) == (0, True)
    assert list_findings(audit_paths(app, env=env)) == ["warning missing-library"]


def test_a_missing_gpu_driver_is_normal_on_a_login_node(build):
    driver = build.compile_library("lib/libnvidia-absent.so.1", ANSWER)
    app = build.compile_program("app", MAIN, driver, rpath=False)
    assert list_findings(audit_paths(app)) == ["info missing-library"]


def test_the_build_directory_counts_as_deleted(build):
    library = build.compile_library("work/libanswer.so.1", ANSWER)
    app = build.compile_program("prefix/app", MAIN, library)
    assert run_command(app).returncode == 0
    assert "error missing-library" in list_findings(
        audit_paths(app, build_dirs=[build.dir / "work"])
    )
    assert (
        list_findings(audit_paths(app, build_dirs=[build.dir])) == []
    )  # the program is inside this one
