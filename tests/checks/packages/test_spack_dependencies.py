import pytest

from linkaudit.results.waiver_lines import suggest_waiver
from tests.support.build import list_findings, run_command
from tests.support.spack import SpackStore

MISMATCH = "warning spack-dependency-mismatch"
OTHER = "int f(void){return 7;}"


@pytest.fixture
def store(build):
    store = SpackStore(build)
    store.zlib = store.add("zlib", "1.3")
    store.declared = store.compile_library(store.zlib, "libmyz.so.1")
    store.app = store.add("app", needs=[store.zlib])
    return store


def test_the_build_found_another_copy_than_the_declared_one(build, store):
    program = store.compile_program(store.app, build.compile_library("system/libmyz.so.0", OTHER))
    assert run_command(program).returncode == 7
    report = store.audit()
    assert list_findings(report) == [MISMATCH]
    assert report.findings[0].message.endswith(f"but its spec declares {store.zlib.label}")

    assert run_command(store.compile_program(store.app, store.declared)).returncode == 0
    assert list_findings(store.audit()) == []


def test_library_path_loads_another_hash(store):
    other = store.add("zlib", "1.2")
    env = {"LD_LIBRARY_PATH": store.compile_library(other, "libmyz.so.1", source=OTHER).parent}
    program = store.compile_program(store.app, store.declared, "-Wl,--enable-new-dtags")
    assert (run_command(program, env=env).returncode, run_command(program).returncode) == (7, 0)
    (finding,) = store.audit("app", env=env, tags="spack").findings
    assert f"from {other.label}, but its spec declares {store.zlib.label}" in finding.message
    assert list_findings(store.audit("app")) == []


def test_a_runtime_package_is_compared_only_in_the_processes_of_its_dependents(store):
    runtime = store.add("gcc-runtime", "12.2.0")
    shadow = store.compile_library(runtime, "libz.so.1", source="int zlibVersion(void){return 0;}")
    source = "long zlibVersion(void); int f(void){return zlibVersion() != 0;}"
    library = store.compile_library(runtime, "libruntime.so.1", shadow, source=source, rpath=False)
    user = store.add("user", needs=[runtime])
    assert (
        run_command(store.compile_program(user, library, "-Wl,--disable-new-dtags")).returncode == 0
    )
    assert list_findings(store.audit("user", dependencies=True)) == []

    # DT_RUNPATH is not inherited, so the system's libz.so.1 is loaded.
    assert (
        run_command(store.compile_program(user, library, "-Wl,--enable-new-dtags")).returncode == 1
    )
    (finding,) = store.audit("user", tags="spack").findings
    assert finding.message.startswith(f"{runtime.label} loads libz.so.1 from /")
    assert finding.message.endswith("not from its own prefix")


def test_a_package_that_loads_the_systems_copy_of_its_own_library(store):
    own = store.compile_library(store.app, "libz.so.1", source="int zlibVersion(void){return 0;}")
    source = "long zlibVersion(void); int main(){return zlibVersion() != 0;}"
    assert (
        run_command(store.compile_program(store.app, own, source=source, rpath=False)).returncode
        == 1
    )
    assert list_findings(store.audit("app")) == [MISMATCH]
    assert run_command(store.compile_program(store.app, own, source=source)).returncode == 0
    assert list_findings(store.audit("app")) == []


@pytest.mark.parametrize(("name", "expected"), [("python", []), ("gcc", [MISMATCH])])
def test_an_external_supplies_libgcc_only_if_it_is_a_compiler(build, store, name, expected):
    bundled = build.compile_library("external/lib/libgcc_s.so.1", OTHER)
    user = store.add("user", needs=[store.add(name, external=bundled.parents[1])])
    program = store.compile_program(user, "-Wl,--no-as-needed", "-lgcc_s", source="int main(){}")
    assert run_command(program).returncode == 0
    assert list_findings(store.audit("user")) == expected


def test_an_undeclared_package(store):
    undeclared = store.add("lone")
    store.compile_program(undeclared, store.declared)
    (finding,) = store.audit().findings
    assert finding.units == [undeclared.label]
    assert 'depends_on("zlib")' in finding.fix

    store.compile_program(store.add("lone", "2", needs=[store.zlib]), store.declared)
    assert list_findings(store.audit("lone@2")) == []


def test_indirect_dependencies_compilers_externals_and_wrappers_are_declared(build, store):
    gcc, vendor = store.add("gcc", "9"), store.add("vendor", external=build.dir / "vendor")
    wrapper = store.add("wrapper")
    (wrapper.prefix / "lib").mkdir()
    (wrapper.prefix / "lib/libw.so").symlink_to(build.compile_library("system/libw.so", "int w;"))
    top = store.add("top", needs=[store.app, vendor, wrapper])
    libraries = [
        store.declared,
        store.compile_library(gcc, "libruntime.so", source="int r;"),
        build.compile_library("vendor/x/lib/libv.so", "int v;"),
        wrapper.prefix / "lib/libw.so",
    ]
    store.compile_program(top, *libraries, "-lm", "-lstdc++")
    assert list_findings(store.audit("top")) == []


def test_a_system_library_is_noted_unless_an_external_could_own_it(store):
    store.compile_program(store.app, store.declared, "-l:libz.so.1")
    assert list_findings(store.audit("app")) == ["info spack-dependency-mismatch"]
    user = store.add("user", needs=[store.add("zlib", "1.2.13", external="/usr")])
    store.compile_program(user, "-l:libz.so.1", source="int main(){}")
    assert list_findings(store.audit("user")) == []


ZLIB_SOURCE = "long zlibVersion(void){return 0;}"
ZLIB_USER_SOURCE = "long zlibVersion(void); int main(){return zlibVersion() != 0;}"


def audit_new_build(store, name):
    return store.audit(name, build_dirs=[str(store.build.dir / "stage")])


def get_linker_options(finding):
    return [word for word in finding.fix.split() if word.startswith(("-Wl,", "-L", "-l"))]


def test_a_new_build_that_loads_the_systems_copy_of_a_direct_dependency_is_told_to_relink(store):
    library = store.compile_library(store.zlib, "libz.so.1", source=ZLIB_SOURCE)
    program = store.compile_program(store.app, library, source=ZLIB_USER_SOURCE, rpath=False)
    assert run_command(program).returncode == 1
    assert list_findings(store.audit("app")) == [MISMATCH]
    report = audit_new_build(store, "app")
    assert list_findings(report) == [MISMATCH]

    options = get_linker_options(report.findings[0])
    store.compile_program(store.app, library, *options, source=ZLIB_USER_SOURCE, rpath=False)
    assert run_command(program).returncode == 0
    assert list_findings(audit_new_build(store, "app")) == []

    indirect = store.add("indirect", needs=[store.app])
    store.compile_program(indirect, library, source=ZLIB_USER_SOURCE, rpath=False)
    assert list_findings(audit_new_build(store, "indirect")) == [MISMATCH]


def test_the_system_replaces_a_build_dependency(store):
    library = store.compile_library(store.zlib, "libz.so.1", source=ZLIB_SOURCE)
    user = store.add("user", needs=[store.add("python", external="/usr")], tools=[store.zlib])
    program = store.compile_program(user, library, source=ZLIB_USER_SOURCE, rpath=False)
    assert run_command(program).returncode == 1
    assert list_findings(store.audit("user")) == [MISMATCH]
    report = audit_new_build(store, "user")
    assert list_findings(report) == [MISMATCH]
    assert 'depends_on("zlib", type="link")' in report.findings[0].fix

    (store.zlib.prefix / "conda-meta").mkdir()  # it bundles libz.so.1 for its own programs
    assert list_findings(audit_new_build(store, "user")) == []


@pytest.mark.parametrize("is_build_dependency", [True, False])
def test_a_new_build_that_lacks_a_library_is_told_to_change_its_recipe(
    build, store, is_build_dependency
):
    staged = build.compile_library("stage/libmyz.so.1", OTHER)
    user = store.add("user", tools=[store.zlib] * is_build_dependency)
    store.compile_program(user, staged)
    report = audit_new_build(store, "user")
    assert list_findings(report) == ["error missing-library", "warning search-path-build-dir"]
    finding = report.findings[0]
    assert finding.fix.startswith('give the recipe depends_on("zlib", type="link"), and relink')
    assert [command.split()[0] for command in finding.fix_commands] == ["patchelf"]

    fixed = store.add("user", "2", needs=[store.zlib])
    program = store.compile_program(fixed, staged, *get_linker_options(finding), rpath=False)
    assert run_command(program).returncode == 0
    assert list_findings(audit_new_build(store, "user@2")) == []


def test_an_underlinked_library_is_told_which_dependency_to_link(store):
    (store.declared.parent / "libmyz.so").symlink_to(store.declared.name)
    source = "int f(void); int g(void){return f();}"
    library = store.compile_library(store.app, "libg.so", source=source)
    main_source = "int g(void); int main(){return g();}"
    program = store.compile_program(
        store.app, library, "-Wl,--allow-shlib-undefined", source=main_source
    )
    assert "undefined symbol: f" in run_command(program).stderr
    (finding,) = store.audit("app").findings
    options = get_linker_options(finding)
    assert "-lmyz" in options

    store.compile_library(store.app, "libg.so", *options, source=source)
    assert run_command(program).returncode == 0
    assert list_findings(store.audit("app")) == []


def test_the_systems_copy_is_no_fix_for_a_dependency_that_lost_a_symbol(store):
    library = store.compile_library(store.zlib, "libz.so.1", source=ZLIB_SOURCE)
    program = store.compile_program(store.app, library, source=ZLIB_USER_SOURCE)
    store.compile_library(store.zlib, "libz.so.1")
    assert "undefined symbol: zlibVersion" in run_command(program).stderr
    (finding,) = store.audit("app").findings
    assert finding.fix.startswith(f"rebuild app against the installed {store.zlib.label}")
    assert not finding.fix_commands


def test_a_suggested_waiver_applies_to_the_next_hash(build, store):
    store.compile_program(store.app, store.declared, rpath=False)
    (finding,) = store.audit("app").findings
    waivers = build.write_file("waivers", suggest_waiver(finding))
    store.compile_program(store.add("app"), store.declared, rpath=False)
    assert list_findings(store.audit("app", ignore_files=[str(waivers)])) == []


def test_a_plugin_is_not_told_to_link_with_no_undefined(store):
    source = "int absent(void); long PyInit_plugin(void){return absent();}"
    store.compile_library(store.app, "plugin.abi3.so", source=source)
    (finding,) = store.audit("app").findings
    assert finding.rule == "missing-symbol"
    assert "--no-undefined" not in finding.fix
