"""Listing and loading through the real tools."""

import sys

import pytest

from linkaudit.errors import UsageError
from tests.support.build import list_problems, run_command
from tests.support.modules import (
    LMOD,
    TCL,
    ModuleTree,
    both_tools,
    create_package,
    get_unit_statuses,
)
from tests.support.permissions import WITHOUT_DAC_OVERRIDE


def list_file_names(report, unit):
    return sorted(t.path.rpartition("/")[2] for t in report.targets if t.unit == unit)


@both_tools
def test_each_module_is_audited_in_its_own_environment(build, tool):
    tree = ModuleTree(build.dir, tool)
    base = create_package(build, "base")
    tree.add("base/1", prefix=base)
    build.compile_program("apps/app/bin/app", "int main(){}", base / "lib/libbase.so", rpath=False)
    tree.add("app/1", prefix=build.dir / "apps/app", loads=["base/1"])
    tree.add("app/1.1", prefix=build.dir / "apps/app")
    tree.add("app/.hidden", prefix=build.dir / "apps/app", loads=["base/1"])
    assert tree.run("app/1", "app").returncode == 0
    assert "libbase.so" in tree.run("app/1.1", "app").stderr

    report = tree.audit()
    assert get_unit_statuses(report) == {
        "base/1": "ok",
        "app/1": "ok",
        "app/.hidden": "ok",
        "app/1.1": "failed",
    }
    assert list_file_names(report, "app/1") == ["app"]
    assert list_file_names(tree.audit("app/1"), "app/1") == ["app"]


def create_hierarchy(build, tool):
    tree = ModuleTree(build.dir, tool)
    tree.add("gcc/12", prefix=create_package(build, "gcc"), opens="gcc12")
    tree.add("gcc/13", prefix=create_package(build, "gcc13"), opens="gcc13")
    tree.add("ompi/4", prefix=create_package(build, "ompi"), opens="ompi4", level="gcc12")
    tree.add("hdf5/1", prefix=create_package(build, "good"), level="ompi4")
    tree.add("hdf5/1", prefix=create_package(build, "bad", broken=True), level="gcc13")
    return tree


@both_tools
def test_a_hierarchy_is_explored(build, tool):
    tree = create_hierarchy(build, tool)
    report = tree.audit()
    assert get_unit_statuses(report) == {
        "gcc/12": "ok",
        "gcc/13": "ok",
        "gcc/12 ompi/4": "ok",
        "gcc/12 ompi/4 hdf5/1": "ok",
        "gcc/13 hdf5/1": "failed",
    }
    assert list_file_names(report, "gcc/12 ompi/4 hdf5/1") == ["good", "libgood.so"]
    assert set(get_unit_statuses(tree.audit("hdf5"))) == {"gcc/12 ompi/4 hdf5/1", "gcc/13 hdf5/1"}
    assert set(get_unit_statuses(tree.audit("gcc/13 hdf5"))) == {"gcc/13 hdf5/1"}
    assert set(get_unit_statuses(tree.audit("gcc/12 hdf5"))) == {"gcc/12 ompi/4 hdf5/1"}
    assert set(get_unit_statuses(tree.audit("gcc ompi"))) == {"gcc/12 ompi/4"}
    assert set(get_unit_statuses(tree.audit(exclude=["hdf5", "gcc/13"]))) == {
        "gcc/12",
        "gcc/12 ompi/4",
    }


def test_a_misspelt_module_is_refused(build):
    with pytest.raises(UsageError, match="did you mean 'hdf5/1'"):
        create_hierarchy(build, LMOD).audit("hfd5/1")


def test_lua_modulefiles_with_dependencies_and_prerequisites(build):
    tree = ModuleTree(build.dir)
    base = create_package(build, "base")
    build.compile_program("apps/app/bin/app", "int main(){}", base / "lib/libbase.so", rpath=False)
    tree.write("base/1.lua", f'prepend_path("LD_LIBRARY_PATH", "{base}/lib")')
    root = f'setenv("EBROOTAPP", "{build.dir}/apps/app")'
    for directive in ("depends_on", "prereq", "prereq_any", "always_load"):
        tree.write(f"app/{directive}.lua", f'{directive}("base/1")\n{root}')
    report = tree.audit("app")
    assert list_problems(report) == []
    assert [list_file_names(report, unit) for unit in get_unit_statuses(report)] == [["app"]] * 4


@both_tools
def test_a_module_without_files_is_not_called_ok_unless_it_was_searched(build, tool):
    tree = ModuleTree(build.dir, tool)
    build.write_file("apps/scripts/bin/tool", "#!/bin/sh\n")
    tree.add("scripts/1", prefix=build.dir / "apps/scripts")
    tree.add("deleted/1", prefix=build.dir / "apps/deleted")
    tree.add("system/1", "prepend-path PATH /usr/local/bin", "setenv JAVA_HOME /usr")
    report = tree.audit()
    assert get_unit_statuses(report) == {
        "scripts/1": "ok",
        "deleted/1": "skipped",
        "system/1": "skipped",
    }
    assert [skipped.reason for skipped in report.skipped] == [
        "the module adds no directory of its own",
        "the module's directories do not exist",
    ]


@both_tools
def test_both_modules_of_one_name_are_audited_and_a_linked_copy_is_not(build, tool):
    tree = ModuleTree(build.dir, tool)
    first = tree.add("x/1", prefix=create_package(build, "first"))
    tree.add("x/1", prefix=create_package(build, "second", broken=True), level="other")
    (tree.dir / "class/x").mkdir(parents=True)
    (tree.dir / "class/x/1").symlink_to(first)
    report = tree.audit(modulepath=[tree.dir / name for name in ("Core", "class", "other")])
    assert get_unit_statuses(report) == {"x/1": "ok", f"x/1 ({tree.dir}/other)": "failed"}


@both_tools
def test_base_modules_and_variables_reach_the_modulefiles(build, tool):
    tree = ModuleTree(build.dir, tool)
    create_package(build, "app")
    tree.add("site/1", f"setenv APPS {build.dir}/apps")

    tree.add("app/1", "prepend-path LD_LIBRARY_PATH $env(APPS)/app/lib")
    assert list_problems(tree.audit("app")) == ["error module-load-failed"]
    assert get_unit_statuses(tree.audit("app", base="site/1")) == {"app/1": "ok"}
    assert get_unit_statuses(tree.audit("app", variables={"APPS": f"{build.dir}/apps"})) == {
        "app/1": "ok"
    }


def test_an_audited_preload_is_never_run(build):
    tree = ModuleTree(build.dir)
    source = f'__attribute__((constructor)) void spy(void){{creat("{build.dir}/ran", 0600);}}'
    preload = build.compile_library("apps/spy/lib/libspy.so", source)
    tree.add("spy/1", f"setenv LD_PRELOAD {preload}", prefix=build.dir / "apps/spy")
    tree.add("app/1", prefix=create_package(build, "app"))
    report = tree.audit(variables={"LD_PRELOAD": f"{preload}:libabsent.so"})
    assert list_problems(report) == ["warning missing-library"]
    assert not (build.dir / "ran").exists()
    tree.run("spy/1", "/bin/true")
    assert (build.dir / "ran").exists()


@both_tools
def test_unreadable_modulefiles_are_skipped_by_name(build, tool):
    tree, prefix = ModuleTree(build.dir, tool), create_package(build, "app")
    tree.add("open/1", prefix=prefix)
    tree.add("licensed/1", prefix=prefix).chmod(0)
    tree.add("private/1", prefix=prefix).parent.chmod(0)
    result = run_command(
        *WITHOUT_DAC_OVERRIDE, sys.executable, "-m", "linkaudit", "modules", env=tree.env
    )
    assert result.returncode == 0
    assert f"licensed/1, {tree.dir}/Core/private: this user may not read" in result.stdout
    assert result.stdout.endswith("ok=2  warning=0  failed=0  skipped=2\n")


def test_a_loop_of_links_among_the_modulefiles_is_one_line(build):
    tree = ModuleTree(build.dir)
    (tree.add("app/1", prefix=create_package(build, "app")).parent / "again").symlink_to(".")
    assert get_unit_statuses(tree.audit()) == {"app/1": "ok", "app/again": "skipped"}


def test_a_library_module_may_add_only_its_pkg_config_directory(build):
    tree, prefix = ModuleTree(build.dir), create_package(build, "app")
    tree.add("app/1", f"prepend-path PKG_CONFIG_PATH {prefix}/lib/pkgconfig")
    assert list_file_names(tree.audit(), "app/1") == ["app", "libapp.so"]


def test_a_module_that_is_refused_by_design_is_skipped(build):
    tree = ModuleTree(build.dir, TCL)
    tree.add("licensed/1")
    tree.add(".modulerc", "module-forbid licensed/1")
    tree.add("choose/1", "variant mpi 0 1")
    assert get_unit_statuses(tree.audit()) == {"licensed/1": "skipped", "choose/1": "skipped"}


def test_a_module_that_lmod_forbids_is_skipped(build):
    """Lmod 8.7.50 added forbid{}. This is its message, which any release can raise."""
    tree = ModuleTree(build.dir)
    tree.write("licensed/1.lua", 'LmodError("Access to licensed/1 is denied\\nAsk for KEY-1")')
    tree.write("server/1.lua", 'LmodError("Access to the licence server failed")')
    report = tree.audit()
    assert get_unit_statuses(report) == {"licensed/1": "skipped", "server/1": "failed"}
    assert [row.reason for row in report.skipped] == ["Access to licensed/1 is denied"]


def test_modules_are_listed_although_avail_indepth_is_off(build):
    tree, prefix = ModuleTree(build.dir, TCL), create_package(build, "app")
    for name in ("top", "app/1", "app/mpi/2"):
        tree.add(name, prefix=prefix)
    tree.env["MODULES_AVAIL_INDEPTH"] = "0"
    assert "app/1" not in run_command(tree.command, "bash", "avail", env=tree.env).stderr
    assert get_unit_statuses(tree.audit()) == {"top": "ok", "app/1": "ok", "app/mpi/2": "ok"}


def test_environment_modules_without_avail_all(build):
    """Release 4.5 rejects the option with this message, and cannot list hidden modules."""
    tree = ModuleTree(build.dir, TCL)
    tree.add("app/1", prefix=create_package(build, "app"))
    tree.add("app/.2", prefix=create_package(build, "bad", broken=True))
    wrapper = build.write_file(
        "old/modulecmd",
        f"""#!/bin/sh
        case "$*" in *--all*) echo "ERROR: Invalid option '--all'" >&2; exit 1;; esac
        exec {tree.command} "$@"
        """,
    )
    wrapper.chmod(0o755)
    assert get_unit_statuses(tree.audit(command=wrapper)) == {"app/1": "ok", "app/.2": "failed"}


def test_virtual_and_hard_hidden_modules_are_not_lost(build):
    tree = ModuleTree(build.dir, TCL)
    create_package(build, "good"), create_package(build, "bad", broken=True)
    prefix = f"{build.dir}/apps/[file tail [module-info name]]"
    template = tree.add("template", f"prepend-path LD_LIBRARY_PATH {prefix}/lib", level="other")
    tree.add("secret/1")
    virtual = [f"module-virtual app/{version} {template}" for version in ("good", "bad")]
    tree.add(".modulerc", *virtual, "module-hide --hard secret/1")
    assert get_unit_statuses(tree.audit()) == {
        "app/good": "ok",
        "app/bad": "failed",
        "secret/1": "skipped",
    }


def test_files_beside_a_nested_dependency_are_audited(build):
    tree = ModuleTree(build.dir, TCL)
    build.compile_program("apps/suite/solver", "int main(){}")
    build.compile_program("apps/suite/mpi/bin/mpirun", "int main(){}")
    tree.add("mpi/1", prefix=build.dir / "apps/suite/mpi")
    tree.add("suite/1", f"prepend-path PATH {build.dir}/apps/suite", loads=["mpi/1"])
    assert list_file_names(tree.audit(), "suite/1") == ["solver"]


def test_an_exclusion_never_makes_a_module_ok(build):
    tree, prefix = ModuleTree(build.dir, TCL), create_package(build, "app", broken=True)
    tree.add("app/1", prefix=prefix)
    for names, pattern in ((["app"], "app/1"), ([], str(prefix)), ([], "bin"), ([], "bin/app")):
        report = tree.audit(*names, exclude=pattern)
        assert get_unit_statuses(report) == {"app/1": "skipped"}
        assert "matches an exclude pattern" in report.skipped[0].reason


def test_a_prefix_below_an_unreadable_directory_is_not_checked(build):
    tree = ModuleTree(build.dir, TCL)
    build.compile_program("private/solver/bin/solver", "int main(){}")
    extra = f"prepend-path PATH {build.dir}/private/solver/bin"
    tree.add("app/1", extra, prefix=create_package(build, "app"))
    (build.dir / "private").chmod(0)
    result = run_command(
        *WITHOUT_DAC_OVERRIDE, sys.executable, "-m", "linkaudit", "modules", env=tree.env
    )
    assert "private/solver: cannot open: Permission denied" in result.stdout
    assert result.stdout.endswith("ok=2  warning=0  failed=0  skipped=1\n")


def test_shards_lose_no_module_when_its_gateway_changes(build):
    tree, prefix = ModuleTree(build.dir, TCL), create_package(build, "app")
    tree.add("gcc/2", opens="gcc")
    expected = [f"app/{number}" for number in range(8)]
    for name in expected:
        tree.add(name, prefix=prefix, level="gcc")
    first = get_unit_statuses(tree.audit("app", shard=(1, 2)))
    tree.add("clang/1", opens="gcc")
    second = get_unit_statuses(tree.audit("app", shard=(2, 2)))
    assert sorted(label.split()[-1] for label in (*first, *second)) == expected


def test_a_module_whose_commands_are_gone_is_not_ok_through_another_directory(build):
    tree = ModuleTree(build.dir)
    prefix = create_package(build, "data")
    tree.add("commands/1", f"prepend-path PATH {build.dir}/gone/bin", prefix=prefix)
    tree.add("modules/1", f"prepend-path PYTHONPATH {build.dir}/gone/python", prefix=prefix)
    assert get_unit_statuses(tree.audit()) == {"commands/1": "skipped", "modules/1": "ok"}
