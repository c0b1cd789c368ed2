"""Two `__kmpc_*` run-times, and several LibSci."""

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.numerics import copy_with_soname, find_real_library
from tests.support.plugins import PLUGIN_HOST_SOURCE

WORK = "int work(void) { return omp_get_max_threads() < 1; }"


def test_two_plugins_each_start_their_own_openmp_runtime(build):
    llvm = find_real_library("libomp.so")
    intel = copy_with_soname(build, llvm, "intel/libiomp5.so")
    plugins = [
        build.compile_library("a.so", WORK, llvm),
        build.compile_library("b.so", WORK, intel),
    ]
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    assert "OMP: Error #15" in run_command(host, *plugins).stderr
    assert list_problems(audit_paths(host, dlopen=plugins)) == ["error openmp-duplicated"]

    preloaded = {"LD_PRELOAD": llvm}
    assert run_command(host, *plugins, env=preloaded).returncode == 0
    assert list_problems(audit_paths(host, dlopen=plugins, env=preloaded)) == [
        "warning openmp-duplicated"
    ]
    build.compile_library("b.so", WORK, llvm)
    assert run_command(host, *plugins).returncode == 0
    assert list_findings(audit_paths(host, dlopen=plugins)) == []


def test_a_second_runtime_that_gets_no_call_is_a_warning(build):
    llvm = find_real_library("libomp.so")
    library = build.compile_library(
        "libwork.so", WORK, copy_with_soname(build, llvm, "intel/libiomp5.so")
    )
    app = build.compile_program(
        "app", "int main() { return omp_get_max_threads() < 1 || work(); }", llvm, library
    )
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == ["warning openmp-duplicated"]


def test_threaded_code_gets_the_serial_libsci(build):
    serial = build.compile_library("libsci_gnu_82.so.5", "int dgemm_(void) { return 1; }")
    threaded = build.compile_library("libsci_gnu_82_mp.so.5", "int dgemm_(void) { return 0; }")
    add_on = build.compile_library("libsci_gnu_82_mpi_mp.so.5", "void pdgemm_(void) {}")
    solver = build.compile_library(
        "libsolver.so", "int work(void) { return dgemm_(); }", threaded, add_on
    )
    app = build.compile_program("app", "int main(void) { return work(); }", serial, solver)
    assert run_command(app).returncode == 1
    assert list_findings(audit_paths(app)) == ["warning libsci-duplicated"]

    build.compile_program("app", "int main(void) { return work(); }", threaded, solver)
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []
