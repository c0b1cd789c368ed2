"""Plugins are checked in the scope that their host gives them."""

import shutil
import sys

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_debian_12, require_package_file, require_stack
from tests.support.plugins import PLUGIN_HOST_SOURCE, compile_extension, run_python

PLUGIN = "int service(void); int work(void) { return service(); }"
SERVICE = "int service(void) { return 0; }"
LIB = "/usr/lib/x86_64-linux-gnu"


def test_a_python_extension_gets_the_interpreters_symbols_and_no_others(build):
    assert list_findings(audit_paths(compile_extension(build, "sound", "0"))) == []
    for name in ("absent_helper", "PyAbsent_Call"):
        broken = compile_extension(build, "broken", f"{name}()")
        assert f"undefined symbol: {name}" in run_python(build, "import broken").stderr
        assert [finding.symbols for finding in audit_paths(broken).findings] == [(name,)]


def test_a_host_is_found_in_the_index(build):
    plugin = build.compile_library("lib/plugins/work.so", PLUGIN)
    host = build.compile_program("bin/host", PLUGIN_HOST_SOURCE, "-rdynamic")
    assert run_command(host, plugin).returncode == 1
    report = audit_paths(build.dir)  # nothing shows that this program is its host
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    build.compile_program("bin/host", PLUGIN_HOST_SOURCE + SERVICE, "-rdynamic")
    assert run_command(host, plugin).returncode == 0
    assert (
        list_findings(audit_paths(build.dir))
        == list_findings(audit_paths(plugin))
        == ["info needs-host"]
    )
    assert list_findings(audit_paths(plugin, host=host)) == []


def test_a_plugin_may_use_the_libraries_of_a_host_that_is_found(build):
    """As Apache's modules use libapr, and PHP's use OpenSSL."""
    plugin = build.compile_library(
        "lib/host/work.so", "int work(void) { return service() + pool(); }"
    )
    pool = build.compile_library("elsewhere/libpool.so.1", "int pool(void) { return 0; }")
    build.compile_program("bin/another", PLUGIN_HOST_SOURCE, pool)
    host = build.compile_program("bin/host", PLUGIN_HOST_SOURCE + SERVICE, "-rdynamic")
    assert "undefined symbol: pool" in run_command(host, plugin).stderr
    error = audit_paths(plugin.parent).findings[0]
    assert (error.rule, error.symbols) == ("missing-symbol", ("pool",))
    build.compile_program("bin/host", PLUGIN_HOST_SOURCE + SERVICE, "-rdynamic", pool)
    assert (run_command(host, plugin).returncode, list_findings(audit_paths(plugin.parent))) == (
        0,
        ["info needs-host"],
    )


def test_a_plugin_may_use_another_of_its_host(build):
    base = build.compile_library("lib/host/base.so", "int base(void) { return service(); }")
    plugin = build.compile_library(
        "lib/host/work.so", "int work(void) { return service() + base(); }"
    )
    source = PLUGIN_HOST_SOURCE.replace("RTLD_NOW", "RTLD_NOW | RTLD_GLOBAL") + SERVICE
    assert (
        run_command(build.compile_program("bin/host", source, "-rdynamic"), base, plugin).returncode
        == 0
    )
    assert list_problems(audit_paths(build.dir)) == []


def test_a_plugin_of_ucx_perftest_is_not_judged_without_it(build):
    source = "extern int rte_list; int work(void) { return rte_list; }"
    report = audit_paths(build.compile_library("lib/ucx/libucx_perftest_mad.so.0", source))
    assert (list_findings(report), [skip.rule for skip in report.skipped]) == ([], ["needs-host"])


def test_a_plugin_of_ucx_perftest_is_meant_to_fill_its_hosts_tables():
    plugin = require_stack("petsc") / "lib/ucx/libucx_perftest_cuda.so.0"
    assert list_problems(audit_paths(plugin)) == []


@pytest.mark.parametrize(("mode", "works"), [("local", False), ("global", True)])
def test_an_earlier_plugin_serves_only_if_it_is_global(build, mode, works):
    provider, plugin = (
        build.compile_library("a/base.so", SERVICE),
        build.compile_library("b/work.so", PLUGIN),
    )
    host = build.compile_program(
        "host", PLUGIN_HOST_SOURCE.replace("RTLD_NOW", f"RTLD_NOW | RTLD_{mode.upper()}")
    )
    assert (run_command(host, provider, plugin).returncode == 0) == works
    report = audit_paths(host, dlopen=[f"{provider}:{mode}", plugin])
    assert list_findings(report) == ([] if works else ["error missing-symbol"])


def test_a_library_that_embeds_python_may_rely_on_its_neighbours(build):
    build.compile_library("lib/libservice.so", SERVICE)
    build.compile_library(
        "lib/libembeds.so", PLUGIN + "void *error(void) { return PyErr_Occurred(); }"
    )
    (build.dir / "bin").mkdir()
    shutil.copy(require_package_file("/usr/bin/python3", "python3"), build.dir / "bin")
    assert list_problems(audit_paths(build.dir)) == []


def test_a_component_without_its_fabric_is_not_an_error(build):
    for name, expected in (("libpsm_absent.so.1", "info"), ("libcustom.so.1", "warning")):
        needed = build.compile_library(f"elsewhere/{name}", SERVICE)
        component = build.compile_library("lib/openmpi/mca_mtl_x.so", PLUGIN, needed, rpath=False)
        assert list_findings(audit_paths(component)) == [f"{expected} missing-library"]


def test_a_spank_plugin_gets_sruns_symbols_and_no_others(build):
    require_package_file("/usr/bin/srun", "slurm-client")
    source = "int slurm_spank_init(void *s) { return spank_remote(s) + %s; }"
    assert list_problems(audit_paths(build.compile_library("sound.so", source % "0"))) == []
    report = audit_paths(build.compile_library("broken.so", source % "absent()"))
    assert [finding.symbols for finding in report.findings] == [("absent",)]


@pytest.mark.parametrize(
    "directory",
    [
        f"{LIB}/slurm-wlm",
        f"{LIB}/openmpi",
        f"{LIB}/pmix2",
        f"{LIB}/perl-base",
        "/usr/lib/python3.11",
    ],
)
def test_debians_plugins_have_no_error(directory):
    if directory.endswith("pmix2"):
        require_debian_12("PMIx")  # later ones have fewer plugins
    report = audit_paths(require_package_file(directory, directory))
    assert report.recap["ok"] > 3
    assert [finding.message for finding in report.findings if finding.severity == "error"] == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("scipy", []),
        ("r", []),
        ("numerics", []),
        ("dakota", [("libddace.so", "libopenblas.so.0"), ("liblhs.so", "libopenblas.so.0")]),
        ("impi", [("libfabric.so.1", "libpsm3-fi.so")]),
    ],
)
def test_real_stacks_have_only_their_known_warnings(name, expected):
    """Each is a pair of libraries that define one name differently."""
    findings = [
        f
        for f in audit_paths(require_stack(name), env={"PATH": ""}).findings
        if f.severity != "info"
    ]
    assert {(f.severity, f.rule) for f in findings} <= {("warning", "symbol-interposed")}
    assert sorted(tuple(f.message.split()[:3:2]) for f in findings) == expected


def test_a_supplier_that_nothing_loads_is_a_warning(build):
    build.compile_library("lib/libwork.so", PLUGIN)
    build.compile_program("bin/unrelated", SERVICE + "int main(void) {}", "-rdynamic")
    service = build.compile_library("lib/libservice.so", SERVICE)
    assert list_findings(audit_paths(build.dir)) == ["warning needs-host"]
    build.compile_library("lib/libaside.so", SERVICE)
    build.compile_program("bin/host", PLUGIN_HOST_SOURCE, service)
    (finding,) = audit_paths(build.dir).findings
    assert (finding.severity, finding.objects[1]) == ("info", str(service))


def test_another_version_of_a_dependency_supplies_nothing(build):
    build.compile_library(
        "lib/libwork.so", PLUGIN, build.compile_library("lib/libservice.so.1", "int other;")
    )
    build.compile_program(
        "bin/host", PLUGIN_HOST_SOURCE, build.compile_library("lib/libservice.so.2", SERVICE)
    )
    assert list_findings(audit_paths(build.dir)) == ["error missing-symbol"]


def test_an_extension_that_only_forwards_to_its_library(build):
    source = "void *PyErr_Occurred(void); void *start(void) { return PyErr_Occurred(); }"
    common = build.compile_library("package/libcommon.so", source)
    thin = build.compile_library("package/_thin.so", "void PyInit__thin(void) { start(); }", common)
    assert (
        run_command(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{thin}')").returncode == 0
    )
    assert list_findings(audit_paths(thin)) == []


def test_a_julia_image_gets_julias_libraries(build):
    runtime = build.compile_library("lib/julia/libjulia-internal.so.1", SERVICE)
    image = build.compile_library("share/julia/compiled/v1/A/a.so", PLUGIN, runtime, rpath=False)
    assert list_problems(audit_paths(image)) == []


def test_a_slurm_plugin_outside_slurms_directory(build):
    source = 'char plugin_type[] = "job_submit/x"; int init(void) { return %s(); }'
    assert list_problems(audit_paths(build.compile_library("x.so", source % "slurm_info"))) == []
    assert list_problems(audit_paths(build.compile_library("x.so", source % "absent"))) == [
        "error missing-symbol"
    ]


@pytest.mark.parametrize(
    ("name", "entry", "call", "host"),
    [
        ("auto/Mine/Mine.so", "boot_Mine", "Perl_newXS", "dakota"),
        ("mine/libs/mine.so", "R_init_mine", "R_registerRoutines", "r"),
        ("libmine.so", "Mine_Init", "Tcl_CreateObjCommand", "environment-modules"),
        ("lua/5.4/mine.so", "luaopen_mine", "lua_pushinteger", "dakota"),
    ],
)
def test_other_interpreters_supply_only_their_own_symbols(build, name, entry, call, host):
    env = {"PATH": f"{require_stack(host)}/bin:/usr/bin"}
    source = f"void {entry}(void) {{ {call}(); %s }}"
    assert list_problems(audit_paths(build.compile_library(name, source % ""), env=env)) == []
    report = audit_paths(build.compile_library(name, source % "absent();"), env=env)
    assert [(f.severity, f.symbols) for f in report.findings] == [("error", ("absent",))]


def test_a_conda_plugin_does_not_take_a_host_from_path(build):
    build.compile_program("system/bin/postgres", PLUGIN_HOST_SOURCE, "-rdynamic")
    plugin = build.compile_library(
        "env/lib/plugin.so", "int Pg_magic_func(void) { return newer_call(); }"
    )
    environment = {"PATH": build.dir / "system/bin"}
    assert list_findings(audit_paths(plugin, env=environment)) == ["error missing-symbol"]
    (build.dir / "env/conda-meta").mkdir()
    report = audit_paths(plugin, env=environment)
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)


def test_an_extension_for_an_application_that_embeds_the_interpreter_is_not_checked(build):
    source = "void boot_Chat(void) { Perl_newXS(); chat_send(); }"
    extension = build.compile_library("lib/perl5/auto/Chat/Chat.so", source)
    assert list_findings(audit_paths(extension)) == ["error missing-symbol"]
    build.compile_program("bin/chat", "void chat_send(void) {} int main(void) {}", "-rdynamic")
    report = audit_paths(extension)
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)


def test_libpython_is_the_host_where_no_interpreter_is_installed(build):
    build.compile_library("lib/libpython3.99.so.1.0", "void PyErr_Occurred(void) {}")
    name = "lib/python3.99/lib-dynload/core.cpython-399-x86_64-linux-gnu.so"
    extension = build.compile_library(name, "void PyInit_core(void) { PyErr_Occurred(); }")
    assert audit_paths(extension, env={"PATH": ""}).recap["ok"] == 1


def test_a_packaged_extension_for_an_embedding_library_is_not_checked(build):
    names = [f"chat_{index}" for index in range(4)]
    build.compile_library("lib/libchat.so.0", "".join(f"void {name}(void) {{}}" for name in names))
    calls = "".join(f"{name}();" for name in names)
    path = "lib/perl5/auto/Chat/Chat.so"
    extension = build.compile_library(path, f"void boot_Chat(void) {{ Perl_newXS(); {calls} }}")
    assert list_findings(audit_paths(extension)) == ["error missing-symbol"]
    build.write_file("lib/python3/site-packages/chat-1.dist-info/RECORD", f"{path},,\n")
    report = audit_paths(extension)
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)


def test_a_plugin_is_not_ok_if_its_host_does_not_load(build):
    library = build.compile_library("elsewhere/libservice.so.1", SERVICE)
    host = build.compile_program("bin/postgres", PLUGIN_HOST_SOURCE, library)
    plugin = build.compile_library("lib/plugin.so", "int Pg_magic_func(void) { return 0; }")
    assert audit_paths(plugin, env={"PATH": ""}).recap["ok"] == 1
    library.unlink()
    assert run_command(host, plugin).returncode == 127
    assert audit_paths(plugin, env={"PATH": ""}).recap["skipped"] == 1


def test_a_packaged_extension_may_use_several_parts_of_its_application(build):
    """As mod_perl's, whose symbols are in Apache, in APR and in mod_perl.so."""
    build.compile_library("lib/libpool.so.0", "void pool_get(void) {}")
    module = build.compile_library("lib/chat/mod_script.so", "void script_run(void) {}")
    path = "lib/perl5/auto/Chat/Chat.so"
    source = "void boot_Chat(void) { Perl_newXS(); pool_get(); script_run(); }"
    extension = build.compile_library(path, source)
    build.write_file("lib/python3/site-packages/chat-1.dist-info/RECORD", f"{path},,\n")
    report = audit_paths(extension)
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    module.unlink()
    assert list_findings(audit_paths(extension)) == ["error missing-symbol"]


def test_an_extension_may_link_another_whose_name_resembles_the_interpreters(build):
    """Debian's LuaSec for Lua 5.1 links its LuaSocket, and Lua 5.4 alone may be installed."""
    source = "void luaopen_%s(void) { lua_gettop(); lua_pushstring(); luaL_register(); %s }"
    socket = build.compile_library("lib/liblua5.1-socket.so.2", source % ("socket", ""))
    extension = build.compile_library("lib/liblua5.1-sec.so.1", source % ("ssl", ""), socket)
    interpreter = "void lua_gettop() {} void lua_pushstring() {}" + PLUGIN_HOST_SOURCE
    build.compile_program("bin/lua5.4", interpreter, "-rdynamic")
    report = audit_paths(extension, env={"PATH": ""})
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    host = build.compile_program("bin/lua5.1", interpreter, "-rdynamic")
    assert run_command(host, extension).returncode != 0
    assert set(list_findings(audit_paths(extension))) == {"error missing-symbol"}
    build.compile_program("bin/lua5.1", interpreter + "void luaL_register() {}", "-rdynamic")
    assert (run_command(host, extension).returncode, audit_paths(extension).recap["ok"]) == (0, 1)
