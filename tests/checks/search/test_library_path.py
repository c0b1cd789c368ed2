import shutil

from tests.support.build import audit_paths, list_findings, run_command

ANSWER = "int answer(void) { return %d; }"
MAIN = "int answer(void); int main(void) { return answer(); }"


def test_a_module_overrides_a_runpath(build):
    own = build.compile_library("own/libanswer.so", ANSWER % 0)
    build.compile_library("module/libanswer.so", ANSWER % 1)
    env = {"LD_LIBRARY_PATH": build.dir / "module"}
    app = build.compile_program("app", MAIN, own, "-Wl,--enable-new-dtags")
    assert run_command(app, env=env).returncode == 1
    assert list_findings(audit_paths(app, env=env)) == ["warning library-overridden"]
    build.compile_program("app", MAIN, own, "-Wl,--disable-new-dtags")
    assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
        0,
        [],
    )


def test_a_copy_of_the_same_build_overrides_nothing(build):
    own = build.compile_library("own/libanswer.so", ANSWER % 0)
    env = {"LD_LIBRARY_PATH": shutil.copytree(own.parent, build.dir / "module")}
    assert list_findings(audit_paths(build.compile_program("app", MAIN, own), env=env)) == []


def test_a_program_that_works_only_while_the_variable_is_set(build):
    library = build.compile_library("lib/libanswer.so", ANSWER % 0)
    env = {"LD_LIBRARY_PATH": library.parent}
    app = build.compile_program("app", MAIN, library, rpath=False)
    assert (run_command(app, env=env).returncode, run_command(app).returncode) == (0, 127)
    assert list_findings(audit_paths(app, env=env)) == ["info needs-library-path"]
    build.compile_program("app", MAIN, library)
    assert (run_command(app).returncode, list_findings(audit_paths(app, env=env))) == (0, [])


def test_an_empty_entry_lets_the_working_directory_choose(build):
    app = build.compile_program("app", MAIN, build.compile_library("own/libanswer.so", ANSWER % 0))
    injected = build.compile_library("elsewhere/libanswer.so", ANSWER % 1)
    env = {"LD_LIBRARY_PATH": "/usr/lib:"}
    assert run_command(app, env=env, cwd=injected.parent).returncode == 1
    assert list_findings(audit_paths(app, env=env)) == ["info library-path-unsafe"]
    env = {"LD_LIBRARY_PATH": "/usr/lib"}
    assert (
        run_command(app, env=env, cwd=injected.parent).returncode,
        list_findings(audit_paths(app, env=env)),
    ) == (
        0,
        [],
    )


def test_a_world_writable_entry(build):
    app = build.compile_program("app", "int main(void) {}")
    assert list_findings(audit_paths(app, env={"LD_LIBRARY_PATH": "/tmp"})) == [
        "warning library-path-unsafe"
    ]


def test_a_sticky_directory_keeps_its_mode(build):
    app = build.compile_program("app", "int main(void) {}")
    (finding,) = audit_paths(app, env={"LD_LIBRARY_PATH": "/tmp/not-made"}).findings
    assert finding.fix == "take /tmp/not-made out of LD_LIBRARY_PATH"


def test_the_advised_option_keeps_an_inherited_rpath_in_effect(build):
    leaf = build.compile_library("module/libleaf.so", "int leaf(void) { return 0; }")
    sibling = build.compile_library("lib/libsibling.so", "int sibling(void) { return 0; }")
    build_arguments = (
        "lib/libanswer.so",
        "int answer(void) { return leaf() + sibling(); }",
        leaf,
        sibling,
    )
    library = build.compile_library(*build_arguments, rpath=False)
    app = build.compile_program(
        "app", MAIN, library, "-Wl,--disable-new-dtags,--allow-shlib-undefined"
    )
    (finding,) = audit_paths(app, env={"LD_LIBRARY_PATH": leaf.parent}).findings
    assert finding.fix.startswith("relink libanswer.so with")
    build.compile_library(*build_arguments, f"-Wl,-rpath,{leaf.parent}", rpath=False)
    assert "libsibling.so" in run_command(app).stderr
    build.compile_library(*build_arguments, finding.fix.split()[-1], rpath=False)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
