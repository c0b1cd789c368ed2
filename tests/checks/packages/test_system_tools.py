import pytest

from tests.support.build import list_problems
from tests.support.components import REPOSITORY, require_debian_12, require_stack, require_tool
from tests.support.modules import ModuleTree, both_tools

RULE = "module-breaks-system-tools"


def list_rule_findings(report):
    return [finding for finding in report.findings if finding.rule == RULE]


@both_tools
def test_a_private_libcrypto_breaks_ssh_until_rpath_replaces_the_variable(build, tool):
    tree, prefix = ModuleTree(build.dir, tool), build.dir / "apps/ssl"
    library = build.compile_library(
        "apps/ssl/lib/libcrypto.so.3", "int f(void){return 0;}", versions="OLD {global: *;};"
    )
    build.compile_program("apps/ssl/bin/own", "int f(void); int main(){return f();}", library)
    tree.add("ssl/1", prefix=prefix)
    tree.add("user/1", loads=["ssl/1"])
    assert "not found" in tree.run("user/1", "ssh", "-V").stderr
    (finding,) = list_rule_findings(tree.audit())
    assert (finding.severity, finding.units) == ("error", ["ssl/1", "user/1"])
    assert "ssh" in finding.message
    assert finding.objects[0] == str(library)

    tree.add("ssl/1", f"prepend-path PATH {prefix}/bin")
    assert tree.run("user/1", "ssh", "-V").returncode == tree.run("ssl/1", "own").returncode == 0
    assert list_problems(tree.audit()) == []


@pytest.mark.parametrize(
    ("name", "tool_name", "command"),
    [
        (
            "libpcre2-8.so.0",
            "git",
            ["git", "-C", str(REPOSITORY / "rules"), "grep", "--no-index", "-P", "a.b"],
        ),
        ("libslurmfull.so", "srun", ["srun", "--version"]),
    ],
)
def test_git_and_srun_failures_are_reported(build, name, tool_name, command):
    require_tool(command[0])
    tree = ModuleTree(build.dir)
    build.compile_library(f"apps/x/lib/{name}", "int f(void){return 0;}")
    tree.add("x/1", prefix=build.dir / "apps/x")
    assert "symbol" in tree.run("x/1", *command).stderr
    (finding,) = list_rule_findings(tree.audit())
    assert tool_name in finding.message


def test_a_module_command_failure_is_reported(build):
    tree = ModuleTree(build.dir)
    missing_library = build.compile_library("gone/libncursesw.so.99", "int f;")
    build.compile_library("apps/x/lib/libreadline.so.8", "int g;", missing_library, rpath=False)
    tree.add("x/1", prefix=build.dir / "apps/x")
    assert tree.run("x/1", tree.command, "bash", "list").returncode == 127
    (finding,) = list_rule_findings(tree.audit())
    assert "the module command" in finding.message


def test_a_tool_that_the_module_replaces_is_not_reported(build):
    tree = ModuleTree(build.dir)
    library = build.compile_library("apps/x/lib/libslurmfull.so", "int f(void){return 0;}")
    for name in ("srun", "sbatch", "salloc", "squeue"):
        build.compile_program(f"apps/x/bin/{name}", "int main(){}", library)
    tree.add("x/1", prefix=build.dir / "apps/x")
    assert list_rule_findings(tree.audit()) == []


def test_a_libtinfo_without_versions_is_a_warning(build):
    tree = ModuleTree(build.dir)
    names = ["tgetent", "tgetflag", "tgetnum", "tgetstr", "tgoto", "tputs"]
    source = "".join(f"int {name}(){{return getpid();}}" for name in names)
    build.compile_library("apps/x/lib/libtinfo.so.6", source + "char *BC, *UP, PC;")
    tree.add("x/1", prefix=build.dir / "apps/x")
    result = tree.run("x/1", "/bin/bash", "-c", "true")
    assert (result.returncode, "no version information" in result.stderr) == (0, True)
    assert [finding.severity for finding in list_rule_findings(tree.audit())] == ["warning"]


def test_compatible_copies_are_no_finding(build):
    tree = ModuleTree(build.dir)
    (build.dir / "apps/z/lib").mkdir(parents=True)
    (build.dir / "apps/z/lib/libz.so.1").write_bytes(
        (require_stack("scipy") / "lib/libz.so.1").read_bytes()
    )
    tree.add("z/1", prefix=build.dir / "apps/z")
    assert tree.run("z/1", "ssh", "-V").returncode == 0
    assert list_problems(tree.audit()) == []


def test_a_private_tcl_breaks_lmod_through_the_library_that_it_opens(build):
    require_debian_12("Lmod")  # later ones fall back on tclsh
    tree = ModuleTree(build.dir)
    library = build.compile_library("apps/tcl/lib/libtcl8.6.so", "int f;")
    tree.add("tcl/1", prefix=build.dir / "apps/tcl")
    assert "undefined symbol" in tree.run("tcl/1", tree.command, "bash", "list").stderr
    (finding,) = list_rule_findings(tree.audit())
    assert "the module command" in finding.message
    assert finding.objects[0] == str(library)
