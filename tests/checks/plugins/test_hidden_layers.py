from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.numerics import find_real_library
from tests.support.plugins import PLUGIN_HOST_SOURCE

# A model of MKL <= 2020: the core opens a kernel that calls back into it without linking it.
CORE = """
#include <dlfcn.h>
int mkl_serv(void) { return 0; }
int compute(void) { return !dlopen("libmkl_def.so", RTLD_NOW); }
"""
KERNEL = "int kernel(void) { return mkl_serv(); }"


def test_a_kernel_cannot_see_the_core_that_a_plugin_loaded(build):
    core = build.compile_library("mkl/libmkl_core.so", CORE, "-Wl,-rpath,$ORIGIN")
    build.compile_library("mkl/libmkl_def.so", KERNEL)
    plugin = build.compile_library("plugin.so", "int work(void) { return compute(); }", core)
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    assert run_command(host, plugin).returncode == 2
    assert list_findings(audit_paths(plugin, host=host)) == ["error mkl-layers-hidden"]

    preloaded = {"LD_PRELOAD": core}
    assert run_command(host, plugin, env=preloaded).returncode == 0
    assert list_findings(audit_paths(plugin, host=host, env=preloaded)) == []


def test_today_s_mkl_works_in_a_local_scope(build):
    layers = [
        find_real_library(f"libmkl_{layer}.so.*") for layer in ("intel_lp64", "sequential", "core")
    ]
    source = "int n = 1; double x = 1; int work() { daxpy_(&n, &x, &x, &n, &x, &n); return x < 2; }"
    plugin, host = (
        build.compile_library("plugin.so", source, *layers, "-lm"),
        build.compile_program("host", PLUGIN_HOST_SOURCE),
    )
    assert run_command(host, plugin).returncode == 0
    assert list_problems(audit_paths(plugin, host=host)) == []
