"""`--without`, against what stops working when the files are really removed."""

import json
import shutil

import pytest

from tests.support.build import run_cli, run_command
from tests.support.components import require_tool
from tests.support.modules import ModuleTree, both_tools, create_package
from tests.support.spack import SpackStore

CALLS_F = "int f(void); int main(void) { return f(); }"
DEFINES_F = "int f(void) { return 0; }"


class Site:
    """Each module provides one command, named as the module."""

    def __init__(self, build, tool):
        self.build, self.tree, self.names = build, ModuleTree(build.dir, tool), []
        self.apps = build.dir / "apps"
        self.library = create_package(build, "q") / "lib/libq.so"
        self.tree.add("q/2", prefix=self.apps / "q")

    def add_program(self, name, *flags, source=CALLS_F, rpath=False, lines=(), loads=()):
        self.build.compile_program(f"apps/{name}/bin/{name}", source, *flags, rpath=rpath)
        self.add_module(name, *lines, loads=loads)

    def add_module(self, name, *lines, loads=()):
        self.tree.add(f"{name}/1", *lines, prefix=self.apps / name, loads=loads)
        self.names.append(f"{name}/1")

    def list_failing_modules(self):
        script = 'case :$LOADEDMODULES: in *:$0/1:*) "$0";; *) false;; esac'
        return {
            name
            for name in self.names
            if self.tree.run(name, "sh", "-c", script, name.partition("/")[0]).returncode
        }


def get_plan(*arguments, **options):
    result = run_cli(*arguments, "-f", "json", **options)
    assert result.returncode < 2, result.stderr
    return json.loads(result.stdout)["plan"]


def get_groups(plan):
    groups = {key: {entry["name"] for entry in plan[key]} for key in ("rebuild", "cured")}
    groups |= {key: set(plan[key]) for key in ("safe", "broken", "unchecked")}
    return {key: names for key, names in groups.items() if names}


@both_tools
def test_removing_a_module_breaks_exactly_the_planned_modules(build, tool):
    site, empty_main = Site(build, tool), "int main(void) {}"
    old_library = build.compile_library("apps/q1/lib/libq.so", DEFINES_F)
    site.tree.add("q/1", prefix=site.apps / "q1")
    site.add_program("declared", site.library, loads=["q/2"])
    site.add_program("unlinked", source=empty_main, loads=["q/2"])
    site.add_program("default", site.library, loads=["q"])
    site.add_program("optional", source=empty_main, lines=["module try-load q/2"])
    middle = build.compile_library("apps/undeclared/lib/libmid.so", "", site.library)
    site.add_program("undeclared", site.library, rpath=True)
    site.add_program("indirect", middle, source=empty_main, rpath=True)
    empty_library = build.compile_library("other/libq.so", "")
    for name, copy in (("fallback", old_library), ("mismatch", empty_library)):
        site.add_program(name, site.library, f"-Wl,-rpath,{site.library.parent}:{copy.parent}")
    build.write_file(
        "apps/shebang/bin/shebang", f"#!{site.apps}/undeclared/bin/undeclared\n"
    ).chmod(0o755)
    site.add_module("shebang", loads=["undeclared/1"])
    assert site.list_failing_modules() == set()

    arguments = ["modules", "--without", "module:q/2"]
    plan = get_plan(*arguments, env=site.tree.env)
    shards = [build.dir / f"{index}.json" for index in (1, 2)]
    for path in shards:
        run_cli(*arguments, "--shard", f"{path.stem}/2", "-o", path, env=site.tree.env)
    assert get_plan("report", *shards) == plan
    partial_plan = get_plan(*arguments, "default", "declared", env=site.tree.env)
    assert get_groups(partial_plan) == {"rebuild": {"declared/1"}, "safe": {"default/1"}}

    shutil.rmtree(site.apps / "q")
    (site.tree.dir / "Core/q/2").unlink()
    assert get_groups(plan) == {
        "rebuild": site.list_failing_modules() - {"shebang/1"},
        "cured": {"shebang/1"},
        "safe": {"q/1", "default/1", "optional/1", "fallback/1"},
    }
    prerequisites = {step["name"]: step["after"] for step in plan["rebuild"]}
    assert prerequisites["indirect/1"] == ["undeclared/1"]
    assert len(prerequisites) == 5


@both_tools
@pytest.mark.parametrize("marker", ["default", ".version", ".modulerc"])
def test_removing_the_marked_default_version(build, tool, marker):
    site = Site(build, tool)
    for version, source in (("1", ""), ("10", DEFINES_F), ("9", "")):
        build.compile_library(f"apps/q{version}/lib/libq.so", source)
        site.tree.add(f"q/{version}", prefix=site.apps / f"q{version}")
    if marker == "default":
        (site.tree.dir / "Core/q/default").symlink_to("2")
    else:
        line = "set ModulesVersion 2" if marker == ".version" else "module-version q/2 default"
        site.tree.write(f"q/{marker}", f"#%Module\n{line}\n")
    site.add_program("declared", site.library, loads=["q/2"])
    site.add_program("unversioned", site.library, loads=["q"])
    assert site.list_failing_modules() == set()
    plan = get_plan("modules", "--without", "module:q/2", env=site.tree.env)
    shutil.rmtree(site.apps / "q")
    (site.tree.dir / "Core/q/2").unlink()
    failing_names = site.list_failing_modules()
    assert get_groups(plan) == {
        "rebuild": failing_names,
        "safe": {"q/1", "q/9", "q/10", *site.names} - failing_names,
    }


@pytest.mark.parametrize("suffix", ["", "/*", "/[bl]i[nb]/*q*"])
def test_removing_a_prefix(build, suffix):
    site = Site(build, "environment-modules")
    site.add_program("declared", site.library, loads=["q/2"])
    site.add_program("unlinked", source="int main(void) {}", loads=["q/2"])
    site.add_program("unrelated", source="int main(void) {}")
    build.write_file("apps/shebang/bin/shebang", f"#!{site.apps}/q/bin/q\n").chmod(0o755)
    site.add_module("shebang", f"prepend-path LD_LIBRARY_PATH {site.apps}/shebang/lib")
    (site.apps / "links/bin").mkdir(parents=True)
    (site.apps / "links/bin/links").symlink_to(site.apps / "q/bin/q")
    site.add_module("links", loads=["q/2"])
    plan = get_plan("modules", "--without", f"{site.apps}/q{suffix}", env=site.tree.env)
    shutil.rmtree(site.apps / "q")
    assert site.list_failing_modules() == {"declared/1", "shebang/1", "links/1"}
    assert get_groups(plan) == {
        "rebuild": {"declared/1", "shebang/1", "links/1"},
        "safe": {"unrelated/1"},
        "unchecked": {"unlinked/1"},  # it may run q's program
    }


def test_a_module_is_not_safe_if_a_dependency_loses_a_command(build):
    site = Site(build, "environment-modules")
    command = build.compile_program("apps/q/bin/convert-q", "int main(void) {}")
    build.write_file("apps/script/bin/script", "#!/bin/sh\nconvert-q\n").chmod(0o755)
    site.add_module("script", loads=["q/2"])
    site.add_program("unrelated", source="int main(void) {}")
    assert site.list_failing_modules() == set()
    plan = get_plan("modules", "--without", command, env=site.tree.env)
    text = run_cli("modules", "--without", command, env=site.tree.env).stdout
    command.unlink()
    assert site.list_failing_modules() == {"script/1"}
    assert get_groups(plan) == {"safe": {"q/2", "unrelated/1"}, "unchecked": {"script/1"}}
    assert f"script/1 depends on {command}" in text


@both_tools
def test_removing_a_compiler_breaks_the_modules_below_it(build, tool):
    tree = ModuleTree(build.dir, tool)
    tree.add("gcc/12", prefix=create_package(build, "gcc"), opens="gcc")
    tree.add("hdf5/1", prefix=create_package(build, "hdf5"), level="gcc")
    plan = get_plan("modules", "--without", "module:gcc", env=tree.env)
    assert get_groups(plan) == {"rebuild": {"gcc/12 hdf5/1"}}
    (tree.dir / "Core/gcc/12").unlink()
    assert tree.run("gcc/12 hdf5/1", "hdf5").returncode


def test_removing_a_spack_package(build):
    store = SpackStore(build)
    removed, unrelated = store.add("q"), store.add("unrelated")
    declared, undeclared = store.add("declared", needs=[removed]), store.add("undeclared")
    library = store.compile_library(removed, "libq.so")
    programs = {spec.label: store.compile_program(spec, library) for spec in (declared, undeclared)}
    programs[unrelated.label] = store.compile_program(unrelated, source="int main(void) {}")
    plan = get_plan("spack", "--store", store.dir, "--without", removed.prefix)
    shutil.rmtree(removed.prefix)
    failing_labels = {label for label, path in programs.items() if run_command(path).returncode}
    assert get_groups(plan) == {"rebuild": failing_labels, "safe": {unrelated.label}}


def test_a_package_list_keeps_shared_directories(build):
    listing = run_command(require_tool("dpkg"), "-L", "zlib1g").stdout
    user = build.compile_program("bin/user", "int main(void) {}", "-l:libz.so.1")
    other = build.compile_program("bin/other", "int main(void) {}", "-lm")
    plan = get_plan(build.dir, "--without-list", "/dev/stdin", stdin=listing)
    assert get_groups(plan) == {"rebuild": {str(user)}, "safe": {str(other)}}
    assert get_groups(get_plan(build.dir, "--without", "libz.so.1*")) == get_groups(plan)


def test_a_list_removes_a_directory_that_it_names_alone(build):
    libraries = [build.compile_library(f"{d}/lib{n}.so", DEFINES_F) for d, n in ("aa", "ab", "cc")]
    programs = [build.compile_program(f"bin/{lib.stem}", CALLS_F, lib) for lib in libraries]
    list_path = build.write_file("list", f"{build.dir}/a\n{libraries[0]}\n\n{build.dir}/c\n")
    plan = get_plan(build.dir / "bin", "--without-list", list_path)
    libraries[0].unlink()
    shutil.rmtree(build.dir / "c")
    failing_paths = {str(path) for path in programs if run_command(path).returncode}
    assert get_groups(plan) == {"rebuild": failing_paths, "safe": {str(programs[1])}}


def test_safe_needs_completed_checks(build):
    library = build.compile_library("lib/libq.so", DEFINES_F)
    program = build.compile_program("bin/app", "int main(void) {}")
    build.compile_program("bin/other", "int main(void) {}")
    for options in (["-x", "missing-symbol"], ["--exclude", "app"]):
        plan = get_plan(build.dir / "bin", "--without", library, *options)
        assert str(program) in plan["unchecked"]
    assert "Removal plan for without=" in run_cli(program, "--without", library).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--without", "/nonexistent/*"], "--without /nonexistent/*: no such file"),
        (["--without", "hdf5"], "write module:hdf5"),
        (["--without", "module:hdf5"], "needs `linkaudit modules`"),
        (["--without", ""], "expected a path"),
        (["--without-list", "/dev/stdin"], "line 1 is not a path"),
        (["--without-list", "/dev/null"], "lists no file that exists"),
        (["--without-list", "/nonexistent"], "No such file"),
    ],
)
def test_a_removal_of_nothing_is_an_error(arguments, message):
    result = run_cli("/bin/true", *arguments, stdin="package zlib is not installed\n")
    assert result.returncode == 2
    assert message in result.stderr
