import pytest

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_tool
from tests.support.plugins import PLUGIN_HOST_SOURCE

FULL = "cannot allocate memory in static TLS block"
FIXED = "-ftls-model=initial-exec"


def get_block_source(size, storage="static"):
    return f"{storage} __thread char block[{size}]; int work(void) {{ return block[1]++; }}"


@pytest.fixture
def host(build):
    return build.compile_program("host", PLUGIN_HOST_SOURCE)


@pytest.mark.parametrize("storage", ["static", ""])
def test_a_large_block_and_each_of_its_fixes(build, host, storage):
    plugin = build.compile_library("plugin.so", get_block_source(8192, storage), FIXED)
    assert FULL in run_command(host, plugin).stderr
    report = audit_paths(plugin, host=host)
    assert list_findings(report) == ["error static-tls"]
    assert list_findings(audit_paths(plugin)) == ["warning static-tls"]

    name, _, tuning = report.findings[0].fix.split()[-1].partition("=")
    for env in ({name: tuning}, {"LD_PRELOAD": plugin}):
        assert run_command(host, plugin, env=env).returncode == 0
        assert list_findings(audit_paths(plugin, host=host, env=env)) == []
    assert (
        list_findings(
            audit_paths(build.compile_program("app", "int main(void) { work(); }", plugin))
        )
        == []
    )
    build.compile_library(
        "plugin.so", get_block_source(8192, storage), "-ftls-model=global-dynamic"
    )
    assert run_command(host, plugin).returncode == 0
    assert list_findings(audit_paths(plugin, host=host)) == []


@pytest.mark.parametrize(("size", "fits"), [(1664, True), (1744, False)])
def test_the_reserve_is_glibc_s(build, host, size, fits):
    plugin = build.compile_library("plugin.so", get_block_source(size), FIXED)
    assert (run_command(host, plugin).returncode == 0) == fits
    assert list_findings(audit_paths(plugin, host=host)) == ([] if fits else ["error static-tls"])


def test_plugins_share_one_reserve(build, host):
    plugins = [build.compile_library(f"{name}.so", get_block_source(1024), FIXED) for name in "ab"]
    assert list_findings(audit_paths(host, dlopen=plugins[1:])) == []
    assert FULL in run_command(host, *plugins).stderr
    assert list_findings(audit_paths(host, dlopen=plugins)) == ["error static-tls"]


def test_the_block_that_counts_is_the_one_reached_at_a_fixed_offset(build, host):
    def compile_plugin(extern_size, own_size):
        owner = build.compile_library("libowner.so", f"__thread char external[{extern_size}];")
        source = 'extern __thread char external[] __attribute__((tls_model("initial-exec")));'
        source += get_block_source(own_size) + "int peek(void) { return external[0]; }"
        return build.compile_library("plugin.so", source, owner)

    library = compile_plugin(16, 8192)
    assert run_command(host, library).returncode == 0
    assert list_findings(audit_paths(library, host=host)) == []
    compile_plugin(8192, 16)
    assert FULL in run_command(host, library).stderr
    (finding,) = audit_paths(library, host=host).findings
    assert finding.objects == (str(build.dir / "libowner.so"),)


def get_aligned_source(alignment):
    variable = f"static __thread long counter __attribute__((aligned({alignment})));"
    return variable + "int work(void) { return counter++; }"


@pytest.mark.parametrize(("alignment", "fits"), [(64, True), (128, False)])
def test_a_small_block_with_a_large_alignment(build, host, alignment, fits):
    plugin = build.compile_library("plugin.so", get_aligned_source(alignment), FIXED)
    assert (FULL not in run_command(host, plugin).stderr) == fits
    assert list_findings(audit_paths(host, dlopen=[plugin])) == (
        [] if fits else ["error static-tls"]
    )
    assert list_findings(audit_paths(plugin)) == ([] if fits else ["warning static-tls"])
    preload = {"LD_PRELOAD": plugin}
    assert run_command(host, plugin, env=preload).returncode == 0
    assert list_findings(audit_paths(host, dlopen=[plugin], env=preload)) == []
    build.compile_library("plugin.so", get_aligned_source(alignment), "-ftls-model=global-dynamic")
    assert (
        run_command(host, plugin).returncode,
        list_findings(audit_paths(host, dlopen=[plugin])),
    ) == (0, [])


def test_the_program_s_own_block_raises_the_alignment(build):
    host = build.compile_program("host", PLUGIN_HOST_SOURCE + get_aligned_source(128))
    plugin = build.compile_library("plugin.so", get_aligned_source(128), FIXED)
    assert (
        run_command(host, plugin).returncode,
        list_findings(audit_paths(host, dlopen=[plugin])),
    ) == (0, [])


@pytest.mark.parametrize(("alignment", "fits"), [(32, True), (64, False)])
def test_the_alignment_on_aarch64(build, alignment, fits):
    compiler, sysroot = "aarch64-linux-gnu-gcc", "/usr/aarch64-linux-gnu"
    host = build.compile_program("host", PLUGIN_HOST_SOURCE, cc=compiler)
    plugin = build.compile_library("plugin.so", get_aligned_source(alignment), FIXED, cc=compiler)
    assert (
        run_command(require_tool("qemu-aarch64"), "-L", sysroot, host, plugin).returncode == 0
    ) == fits
    report = audit_paths(host, dlopen=[plugin], sysroot=sysroot, binds=[build.dir])
    assert list_findings(report) == ([] if fits else ["error static-tls"])


@pytest.mark.parametrize(("count", "size", "fits"), [(1, 1024, False), (8, 2800, True)])
def test_the_namespace_count_changes_the_reserve(build, host, count, size, fits):
    plugin = build.compile_library("plugin.so", get_block_source(size), FIXED)
    env = {"GLIBC_TUNABLES": f"glibc.rtld.nns={count}"}
    assert (run_command(host, plugin, env=env).returncode == 0) == fits
    assert list_findings(audit_paths(host, dlopen=[plugin], env=env)) == (
        [] if fits else ["error static-tls"]
    )


def test_the_advised_preload_is_enough_for_several_large_blocks(build, host):
    libraries = [
        build.compile_library(f"lib{name}.so", get_block_source(4096), FIXED) for name in "ab"
    ]
    plugin = build.compile_library("plugin.so", "", *libraries)
    assert FULL in run_command(host, plugin).stderr
    (fix,) = [f.fix for f in audit_paths(host, dlopen=[plugin]).findings if f.rule == "static-tls"]
    preload = fix.partition("LD_PRELOAD=")[2].partition(",")[0]
    assert run_command(host, plugin, env={"LD_PRELOAD": preload}).returncode == 0
