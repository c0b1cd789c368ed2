"""Public and private libraries, and plugins whose host has no table entry."""

import json

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.plugins import PLUGIN_HOST_SOURCE, compile_extension

SERVICE = "int service(void) { return 0; }"
WORK = "int service(void); int work(void) { return service(); }"
MAIN = "int work(void); int main(void) { return work(); }"
INHERITED = "-Wl,--disable-new-dtags"  # an RPATH, which serves indirect dependencies too


def get_status(path):
    (status,) = audit_paths(path).get_statuses().values()
    return status


def test_a_private_library_is_audited_in_its_dependents_process(build):
    base = build.compile_library("lib/app/libbase.so", SERVICE)
    private = build.compile_library("lib/app/libwork.so", WORK, base, rpath=False)
    app = build.compile_program("bin/app", MAIN, private, INHERITED)
    assert (
        run_command(app).returncode,
        get_status(private),
        list_problems(audit_paths(build.dir)),
    ) == (0, "ok", [])
    build.compile_library("lib/app/libbase.so", "")
    assert "undefined symbol: service" in run_command(app).stderr
    assert list_findings(audit_paths(private)) == ["error missing-symbol"]


def test_a_private_library_that_its_dependent_cannot_find_is_not_checked(build):
    base = build.compile_library("lib/app/libbase.so", SERVICE)
    private = build.compile_library("lib/app/libwork.so", WORK, base, rpath=False)
    app = build.compile_program(
        "bin/app", MAIN, private, f"-Wl,-rpath-link,{base.parent}", rpath=False
    )
    assert (run_command(app).returncode, get_status(app), get_status(private)) == (
        127,
        "failed",
        "skipped",
    )


def test_a_public_library_needs_its_own_search_path(build):
    base = build.compile_library("lib/libbase.so", SERVICE)
    public = build.compile_library("lib/libwork.so", WORK, base, rpath=False)
    assert run_command(build.compile_program("bin/app", MAIN, public, INHERITED)).returncode == 0
    user = build.compile_program("home/user", MAIN, public, "-Wl,--enable-new-dtags")
    assert "libbase.so: cannot open" in run_command(user).stderr
    (finding,) = audit_paths(public).findings
    assert (finding.severity, finding.rule) == ("warning", "needs-host")

    build.compile_library("lib/libwork.so", WORK, base, finding.fix.split()[-1], rpath=False)
    assert (run_command(user).returncode, list_findings(audit_paths(build.dir))) == (0, [])


def test_a_public_library_that_nothing_completes_is_an_error(build):
    base = build.compile_library("lib/libbase.so", SERVICE)
    public = build.compile_library("lib/libwork.so", WORK, base, rpath=False)
    assert "not found" in run_command("ldd", public).stdout
    assert list_findings(audit_paths(public)) == ["error missing-library"]


def test_spacks_compiler_runtime_needs_no_search_path(build):
    base = build.compile_library("gcc-runtime-12.2.0-abcdefg/lib/libbase.so", SERVICE)
    runtime = build.compile_library(f"{base.parent}/libwork.so", WORK, base, rpath=False)
    assert (get_status(runtime), list_problems(audit_paths(runtime))) == ("ok", [])


def test_a_library_is_the_host_of_a_plugin(build):
    """As libpam is."""
    opener = "int open_module(char *path) { return !dlopen(path, 2); }"
    host = build.compile_library(
        "lib/libauth.so.0", f"int auth_get_user(void) {{ return 0; }} {opener}"
    )
    app = build.compile_program(
        "elsewhere/login", "int main(int c, char **v) { return open_module(v[1]); }", host
    )
    plugin = build.compile_library(
        "lib/security/module.so", "int f(void) { return auth_get_user(); }"
    )
    assert (run_command(app, plugin).returncode, get_status(plugin)) == (0, "ok")
    build.compile_library(plugin, "int f(void) { return auth_get_user() + auth_get_token(); }")
    assert run_command(app, plugin).returncode == 1
    report = audit_paths(plugin)
    assert (list_problems(report), report.findings[0].symbols) == (
        ["error missing-symbol"],
        ("auth_get_token",),
    )


def test_a_plugin_with_no_known_host_is_not_checked(build):
    plugin = build.compile_library("lib/plugins/work.so", WORK)
    report = audit_paths(plugin)
    assert (list_findings(report), get_status(plugin)) == ([], "skipped")
    assert [(row.rule, "--host" in row.reason) for row in report.skipped] == [("needs-host", True)]


def test_a_host_that_names_the_plugin_directory(build):
    library = build.compile_library("elsewhere/libservice.so.1", SERVICE)
    plugin = build.compile_library("lib/solvers/work.so", WORK, library)
    host = build.compile_program(
        "bin/host", PLUGIN_HOST_SOURCE + 'const char *directory = "../lib/solvers";'
    )
    assert (run_command(host, plugin).returncode, get_status(plugin)) == (0, "ok")
    library.unlink()
    assert (run_command(host, plugin).returncode, list_findings(audit_paths(plugin))) == (
        1,
        ["error missing-library"],
    )


def test_a_package_list_tells_a_deleted_library_from_an_absent_product(build):
    library = build.compile_library("lib/libservice.so.1", SERVICE)
    plugin = build.compile_library("lib/plugins/work.so", WORK, library)
    library.unlink()
    assert get_status(plugin) == "skipped"
    build.write_file("conda-meta/work-1.json", json.dumps({"files": ["lib/plugins/work.so"]}))
    assert list_findings(audit_paths(plugin)) == ["info missing-library"]
    build.write_file("conda-meta/service-1.json", json.dumps({"files": ["lib/libservice.so.1"]}))
    assert list_findings(audit_paths(plugin)) == ["error missing-library"]


def test_an_absent_driver_accounts_only_for_its_own_symbols(build):
    driver = build.compile_library("elsewhere/libcuda.so.1", "int cuInit(void) { return 0; }")
    library = build.compile_library("lib/libservice.so", SERVICE)
    source = "int main(void) { return cuInit() + service(); }"
    app = build.compile_program(
        "app", source, driver, library, f"-Wl,-rpath,{library.parent}", rpath=False
    )
    with_driver = {"LD_LIBRARY_PATH": driver.parent}
    assert (run_command(app, env=with_driver).returncode, list_problems(audit_paths(app))) == (
        0,
        [],
    )
    build.compile_library("lib/libservice.so", "")
    assert "undefined symbol: service" in run_command(app, env=with_driver).stderr
    error = audit_paths(app).findings[0]
    assert (error.severity, error.symbols) == ("error", ("service",))


def test_a_target_that_does_not_load_is_not_ok_with_the_rule_off(build):
    library = build.compile_library("lib/libwork.so", "int work(void) { return 0; }")
    app = build.compile_program("app", MAIN, library)
    assert audit_paths(app, skip_list=["missing-library"]).recap["ok"] == 1
    library.unlink()
    report = audit_paths(app, skip_list=["missing-library"])
    assert (list_findings(report), report.recap["skipped"], report.exit_status()) == ([], 1, 0)


def test_a_merged_finding_names_every_file_to_relink(build):
    library = build.compile_library("lib/libwork.so", "int work(void) { return 0; }")
    for name in ("first", "second"):
        build.compile_program(f"bin/{name}", MAIN, library, rpath=False)
    (finding,) = audit_paths(build.dir).findings
    assert "first and second" in finding.fix


def test_a_packaged_library_may_leave_callbacks_but_not_part_of_an_interface(build):
    base = build.compile_library("lib/libbase.so", "int base_open(void) {} int base_close(void) {}")
    source = "int work(void) { return base_open() + base_close() + user_callback(); }"
    library = build.compile_library("lib/libwork.so", source, base)
    build.write_file("conda-meta/work-1.json", json.dumps({"files": ["lib/libwork.so"]}))
    app = build.compile_program("home/app", MAIN + "int user_callback(void) {}", library)
    assert ("undefined" in run_command(app).stderr, get_status(library)) == (False, "skipped")
    build.compile_library("lib/libbase.so", "int base_open(void) {}")
    assert "undefined symbol: base_close" in run_command(app).stderr
    assert [finding.symbols for finding in audit_paths(library).findings] == [("base_close",)]


def test_the_free_functions_of_a_cxx_library_are_one_interface(build):
    functions = ["int base_open() { return 0; }", "int base_close() { return 0; }"]
    base = build.compile_library("lib/libbase.so", "".join(functions), lang="c++")
    source = "int base_open(), base_close(); int work() { return base_open() + base_close(); }"
    library = build.compile_library("lib/libwork.so", source, base, lang="c++")
    build.write_file("conda-meta/work-1.json", json.dumps({"files": ["lib/libwork.so"]}))
    app = build.compile_program("home/app", MAIN, library, lang="c++")
    build.compile_library("lib/libbase.so", functions[0], lang="c++")
    assert "undefined symbol: _Z10base_closev" in run_command(app).stderr
    assert list_findings(audit_paths(library)) == ["error missing-symbol"]


def test_a_jni_library_without_a_jvm_is_not_checked(build):
    jvm = build.compile_library("elsewhere/libjvm.so", SERVICE)
    library = build.compile_library("lib/app/libnative.so", WORK, jvm, rpath=False)
    report = audit_paths(library, env={"PATH": ""})
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)


def test_a_plugin_that_embeds_python_is_not_pythons_extension(build):
    compile_extension(build, "other", "0")  # for the interpreter link
    toolkit = build.compile_library("lib/libtoolkit.so.6", SERVICE)
    source = WORK + "void *get_error(void) { return PyErr_Occurred(); }"
    plugin = build.compile_library("lib/designer/libscripting.so", source, toolkit, rpath=False)
    assert (list_problems(audit_paths(plugin)), get_status(plugin)) == ([], "skipped")


def test_a_host_may_open_a_plugins_sibling_first(build):
    sibling = build.compile_library("lib/solvers/libservice.so", SERVICE)
    plugin = build.compile_library("lib/solvers/work.so", WORK, sibling, rpath=False)
    host = build.compile_program(
        "bin/host", PLUGIN_HOST_SOURCE + 'const char *directory = "../lib/solvers";'
    )
    assert (run_command(host, sibling, plugin).returncode, get_status(plugin)) == (0, "skipped")
    sibling.rename(build.dir / "lib/libservice.so")
    assert (run_command(host, plugin).returncode, list_findings(audit_paths(plugin))) == (
        1,
        ["error missing-library"],
    )


def test_a_packaged_plugin_for_another_release_of_an_outside_product_is_a_warning(build):
    source = "int fabric_open(void) {} %s"
    plugin_source = "int work(void) { return fabric_open() + fabric_bind(); }"
    build.write_file("env/conda-meta/app-1.json", json.dumps({"files": ["lib/app/transport.so"]}))
    for directory, severity in (("system/lib", "warning"), ("env/lib", "error")):
        fabric = build.compile_library(
            f"{directory}/libfabric.so.1", source % "int fabric_bind(void) {}"
        )
        plugin = build.compile_library("env/lib/app/transport.so", plugin_source, fabric)
        build.compile_library(fabric, source % "")
        assert "undefined symbol: fabric_bind" in run_command("ldd", "-r", plugin).stdout
        assert list_findings(audit_paths(plugin)) == [f"{severity} missing-symbol"]


def test_a_public_library_that_alone_gets_an_older_system_copy(build):
    newer = build.compile_library("lib/libz.so.1", SERVICE)
    public = build.compile_library("lib/libwork.so", WORK, newer, rpath=False)
    assert run_command(build.compile_program("bin/app", MAIN, public, INHERITED)).returncode == 0
    assert "undefined symbol: service" in run_command("ldd", "-r", public).stdout
    assert list_problems(audit_paths(public)) == ["warning needs-host"]


def test_plugins_that_share_a_library_with_an_absent_product_are_all_optional(build):
    product = build.compile_library("elsewhere/libproduct.so.6", SERVICE)
    opener = WORK + "void *open_plugin(char *path) { return dlopen(path, 2); }"
    shared = build.compile_library("lib/plugins/libbackend.so", opener, product, rpath=False)
    for name in ("first", "second"):
        source = "int call(void) { return work() + service(); }"
        build.compile_library(f"lib/plugins/lib{name}.so", source, shared)
    paths = sorted(shared.parent.iterdir())
    files = [str(path.relative_to(build.dir)) for path in paths]
    build.write_file("conda-meta/app-1.json", json.dumps({"files": files}))
    (finding,) = audit_paths(*paths).findings
    assert (finding.severity, finding.targets) == ("info", list(map(str, paths)))


@pytest.mark.parametrize(("missing_count", "expected_status"), [(1, "failed"), (10, "skipped")])
def test_a_program_that_lacks_a_whole_interface_is_not_the_host(
    build, missing_count, expected_status
):
    """As OCaml's bytecode interpreter, which has part of what a native plugin uses."""
    names = [f"vm_{number}" for number in range(10 + missing_count)]
    definitions = "".join(f"int {name}(void) {{ return 0; }}" for name in names[:10])
    main = "int main(int count, char **paths) { return !dlopen(paths[1], 2); }"
    build.compile_program("bin/vm", definitions + main, "-rdynamic")
    calls = " + ".join(f"{name}()" for name in names)
    plugin = build.compile_library("lib/vm/str.so", f"int f(void) {{ return {calls}; }}")
    assert get_status(plugin) == expected_status


def test_another_build_of_a_runtime_library_is_not_its_host(build):
    """OCaml's native run-time leaves symbols to its program, and is no plugin of the other."""
    common = "".join(f"int vm_{number}(void) {{ return 0; }}" for number in range(60))
    loader = 'int vm_open(void) { return !dlopen("lib/vm", 2) + vm_0(); }'
    build.compile_library("lib/vm/libbytecode.so", common + loader)
    calls = "int vm_run(void) { return vm_code() + vm_data() + vm_open(); }"
    native = build.compile_library("lib/vm/libnative.so", common + calls)
    assert (list_problems(audit_paths(native)), get_status(native)) == ([], "skipped")


def test_a_dependency_beside_a_library_may_be_opened_first(build):
    """Firefox opens its libraries in the order of a list, and they have no search path."""
    first = build.compile_library("lib/app/libfirst.so", "void *load(char *p) { dlopen(p, 2); }")
    second = build.compile_library("lib/app/libsecond.so", SERVICE)
    source = "int work(void) { return service() + load(0); }"
    main = build.compile_library("lib/app/libmain.so", source, first, second, rpath=False)
    assert (list_problems(audit_paths(main)), get_status(main)) == ([], "skipped")
    second.unlink()
    assert list_problems(audit_paths(main)) == ["error missing-library"]


def test_a_program_with_its_own_copy_of_a_bundled_library_is_not_its_host(build):
    """Chromium loads the system's NSS, and never Firefox's."""
    shared = build.compile_library("lib/libcrypt.so", SERVICE)
    main = 'int main(void) { return !dlopen("libcrypt.so", 2) + service(); }'
    build.compile_program("bin/browser", main, shared)
    helper = build.compile_library("lib/other/libhelper.so", "int help(void) { return 0; }")
    source = "int service(void) { return help(); } int run(void) { return service(); }"
    bundled = build.compile_library("lib/other/libcrypt.so", source, helper, rpath=False)
    assert (list_problems(audit_paths(bundled)), get_status(bundled)) == ([], "skipped")


def test_a_bundled_library_that_its_own_program_cannot_load_is_an_error(build):
    build.compile_program(
        "bin/browser", PLUGIN_HOST_SOURCE, build.compile_library("lib/libcrypt.so", SERVICE)
    )
    helper = build.compile_library("lib/other/libhelper.so", "int help(void) { return 0; }")
    crypt = build.compile_library("lib/other/libcrypt.so", SERVICE)
    source = "int work(void) { return service() + help() + host_call(); }"
    plugin = build.compile_library("lib/other/work.so", source, crypt, helper)
    host_source = PLUGIN_HOST_SOURCE + "int host_call(void) { return 0; }"
    host = build.compile_program("bin/other", host_source, crypt, "-rdynamic")
    assert (run_command(host, plugin).returncode, get_status(plugin)) == (0, "ok")
    helper.unlink()
    assert (run_command(host, plugin).returncode, list_problems(audit_paths(plugin))) == (
        1,
        ["error missing-library"],
    )


@pytest.mark.parametrize("shared_count", [0, 60])
def test_a_program_that_names_a_plugin_is_its_host_whatever_it_lacks(build, shared_count):
    """Even if it lacks a whole interface, or is linked with the same static library."""
    common = "".join(f"int util_{number}(void) {{ return 0; }}" for number in range(shared_count))
    names = [f"vm_{number}" for number in range(20)]
    calls = " + ".join(f"{name}()" for name in names)
    plugin = build.compile_library("lib/vm/str.so", f"{common} int f(void) {{ return {calls}; }}")
    for defined_count, expected in ((20, (0, "ok")), (10, (1, "failed"))):
        source = "".join(f"int {name}(void) {{ return 0; }}" for name in names[:defined_count])
        source += f'{common} int main(void) {{ return !dlopen("{plugin}", 2); }}'
        host = build.compile_program("bin/vm", source, "-rdynamic")
        assert (run_command(host).returncode, get_status(plugin)) == expected


def test_of_two_equally_incomplete_hosts_the_one_that_names_the_plugin_is_taken(build):
    source = "int f(void) { return vm_open() + extra_call(); }"
    plugin = build.compile_library("lib/vm/str.so", source)
    opener = 'int vm_open(void) { return !dlopen("%s", 2); }'
    build.compile_library("lib/libfirst.so", opener % "other.so")
    assert get_status(plugin) == "skipped"
    library = build.compile_library("lib/libsecond.so", opener % plugin)
    app = build.compile_program("home/app", "int main(void) { return vm_open(); }", library)
    assert (run_command(app).returncode, get_status(plugin)) == (1, "failed")


def test_a_dependency_that_is_replaced_by_another_library_explains_missing_symbols(build):
    core = build.compile_library("lib/libcore.so.2", "int core_run(void) { return 0; }")
    binding = build.compile_library("lib/libbinding.so.2", SERVICE)
    library = build.compile_library("lib/libwork.so", WORK, binding, core)
    build.write_file("conda-meta/work-1.json", json.dumps({"files": ["lib/libwork.so"]}))
    app = build.compile_program("home/app", MAIN, library)
    binding.write_bytes(core.read_bytes())
    assert "undefined symbol: service" in run_command(app).stderr
    assert list_problems(audit_paths(library)) == ["error missing-symbol"]
    other_definer = build.compile_library("lib/libother.so", SERVICE)
    other_user = build.compile_library("lib/libuser.so", "", other_definer)
    assert list_problems(audit_paths(library)) == ["error missing-symbol"]
    other_definer.unlink()
    other_user.unlink()
    binding.unlink()
    binding.symlink_to(core)  # as for BLAS, this is no evidence against a callback
    assert get_status(library) == "skipped"


@pytest.mark.parametrize("name", ["work.cmxs", "work.plugin", "work.so.1-beta", "work"])
def test_a_package_list_applies_to_a_plugin_of_any_name(build, name):
    library = build.compile_library("elsewhere/libservice.so.1", SERVICE)
    plugin = build.compile_library(f"lib/plugins/{name}", WORK, library, rpath=False)
    files = [f"lib/plugins/net{name}", f"lib/plugins/{name}.debug"]
    build.write_file("conda-meta/other-1.json", json.dumps({"files": files}))
    assert get_status(plugin) == "skipped"
    build.write_file("conda-meta/work-1.json", json.dumps({"files": [f"lib/plugins/{name}"]}))
    assert list_findings(audit_paths(plugin)) == ["info missing-library"]
    build.write_file("conda-meta/service-1.json", json.dumps({"files": ["lib/libservice.so.1"]}))
    assert list_findings(audit_paths(plugin)) == ["error missing-library"]


@pytest.mark.parametrize(
    ("constant", "severity"),
    [("libvcs_auth_%s.so.%d", "info"), ("libvcs_auth", "info"), ("libvcs_fs_%s.so", "error")],
)
def test_a_library_whose_name_its_dependency_computes_is_an_optional_plugin(
    build, constant, severity
):
    """As Subversion's password stores, which Debian ships without their desktop libraries."""
    host = build.compile_library("lib/libvcs.so.1", f'const char *pattern = "{constant}";')
    wallet = build.compile_library("lib/libwallet.so.5", SERVICE)
    plugin = build.compile_library("lib/libvcs_auth_wallet.so.1", WORK, host, wallet)
    wallet.unlink()
    build.write_file("conda-meta/vcs-1.json", json.dumps({"files": [f"lib/{plugin.name}"]}))
    assert list_findings(audit_paths(plugin)) == [f"{severity} missing-library"]
    build.write_file("conda-meta/wallet-5.json", json.dumps({"files": ["lib/libwallet.so.5"]}))
    assert list_findings(audit_paths(plugin)) == ["error missing-library"]


@pytest.mark.parametrize(
    ("name", "mode", "damage", "problems"),
    [
        ("kernel.ir", 0o644, "version", []),
        ("fixture", 0o644, "entry", []),
        ("fixture", 0o755, "entry", ["error damaged-file"]),
        ("work.plugin", 0o644, "truncated", ["error damaged-file"]),
        ("libkernel.so.1", 0o644, "version", ["error damaged-file"]),
    ],
)
def test_a_data_file_with_elfs_magic_number_is_not_checked(build, name, mode, damage, problems):
    """As Intel's precompiled OpenCL kernels, and the fixtures in Go's source tree."""
    data = build.compile_program("app", "int main(void) {}").read_bytes()
    contents = {
        "version": data[:6] + b"\0" + data[7:],
        "entry": data[:24] + b"\x7f" * 8 + data[32:],
        "truncated": data[:2000],
    }
    path = build.dir / name
    path.write_bytes(contents[damage])
    path.chmod(mode)
    report = audit_paths(build.dir)
    assert (list_problems(report), report.recap["ok"]) == (problems, 1)


def test_a_library_in_a_venv_may_be_opened_after_its_siblings(build):
    """OpenCASCADE's wheel has no search paths, and one of its libraries calls dlopen."""
    build.write_file("pyvenv.cfg", "")
    kernel = build.compile_library("lib/libkernel.so", "void *load(char *p) { dlopen(p, 2); }")
    sibling = build.compile_library("lib/libservice.so", SERVICE)
    source = "int work(void) { return service() + load(0); }"
    library = build.compile_library("lib/libwork.so", source, kernel, sibling, rpath=False)
    assert (list_problems(audit_paths(library)), get_status(library)) == ([], "skipped")
    sibling.unlink()
    assert list_problems(audit_paths(library)) == ["error missing-library"]


def test_a_program_with_a_few_of_a_public_librarys_callbacks_is_not_its_host(build):
    """gSOAP's library calls generated code, of which its own generator has a part."""
    calls = " + ".join(f"soap_hook{number}()" for number in range(12))
    library = build.compile_library("lib/libsoap.so", f"int run(void) {{ return {calls}; }}")
    hook = "int soap_hook0(void) { return 0; }"
    build.compile_program("bin/generator", PLUGIN_HOST_SOURCE + hook, "-rdynamic")
    assert "error missing-symbol" in list_problems(audit_paths(library))
    build.write_file("conda-meta/soap-1.json", json.dumps({"files": ["lib/libsoap.so"]}))
    report = audit_paths(library)
    assert (report.exit_status(), report.recap["ok"]) == (0, 0)


def test_the_program_that_names_a_plugin_is_preferred_to_its_library(build):
    """As bcftools, whose plugins get their missing symbols from libhts."""
    library = build.compile_library(
        "lib/libcore.so.3", SERVICE + "void f(char *p) { dlopen(p, 2); }"
    )
    source = "int helper(void) { return 0; } int work(void) { return service() + helper(); }"
    plugin = build.compile_library("lib/tool/count.so", source)
    main = PLUGIN_HOST_SOURCE + 'const char *directory = "../lib/tool";'
    host = build.compile_program("bin/tool", main, library, "-rdynamic")
    assert (run_command(host, plugin).returncode, get_status(plugin)) == (0, "ok")
    build.compile_program("bin/tool", main + "int helper = 1;", library, "-rdynamic")
    assert (run_command(host, plugin).returncode, list_problems(audit_paths(plugin))) == (
        -11,
        ["error symbol-interposed"],
    )


def test_a_plugin_that_lacks_a_sibling_and_an_absent_product_is_optional(build):
    """As oneCCL's OpenMP back end, in a wheel with no search paths."""
    host = build.compile_library("lib/app/libhost.so", 'void load() { dlopen("libwork.so", 2); }')
    sibling = build.compile_library("lib/app/libhelper.so", "int help(void) { return 0; }")
    product = build.compile_library("elsewhere/libproduct.so.5", SERVICE)
    plugin = build.compile_library("lib/app/libwork.so", WORK, host, sibling, product, rpath=False)
    build.write_file("conda-meta/app-1.json", json.dumps({"files": ["lib/app/libwork.so"]}))
    assert list_problems(audit_paths(plugin)) == []
    build.write_file("conda-meta/product-5.json", json.dumps({"files": ["lib/libproduct.so.5"]}))
    assert list_problems(audit_paths(plugin)) == ["error missing-library"]


def test_another_implementation_of_a_dependency_does_not_supply_what_that_one_lost(build):
    """As libfftw3_threads, for a library that links a libfftw3_omp with one function fewer."""
    start = "int start_threads(void) { return 0; }"
    dependency = build.compile_library("lib/libomp.so", start + SERVICE)
    library = build.compile_library(
        "lib/libwork.so", WORK + "void f(void) { start_threads(); }", dependency
    )
    build.compile_library("lib/libuser.so", "", build.compile_library("lib/libthreads.so", SERVICE))
    app = build.compile_program("home/app", MAIN, library)
    build.compile_library("lib/libomp.so", start)
    assert "undefined symbol: service" in run_command(app).stderr
    assert list_findings(audit_paths(library)) == ["info needs-host"]
    build.compile_library("lib/libthreads.so", start + SERVICE)
    assert list_findings(audit_paths(library)) == ["error missing-symbol"]
    build.compile_library("lib/libomp.so", start + SERVICE)
    assert (run_command(app).returncode, list_findings(audit_paths(library))) == (0, [])
