import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command

WRAPPER_SOURCE = """#define _GNU_SOURCE
#include <dlfcn.h>
int load_count;
void *dlopen(const char *name, int flags) {
    void *(*next_dlopen)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    %s
}"""
CALL = "void *handle = next_dlopen(name, flags); load_count++; return handle;"
TAIL_CALL = "load_count++; return next_dlopen(name, flags);"
SOLVER_SOURCE = """#include <dlfcn.h>
int load_kernels(const char *name) { return !dlopen(%s, RTLD_NOW); }"""
MAIN_SOURCE = "int main(int argc, char **argv) { return load_kernels(argv[1]); }"
RUNPATH = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"
EXPECTED = ["warning dlopen-wrapped"]


def build_application(build, name='"libkernels.so"', search_path=RUNPATH, main_flags=()):
    build.compile_library("app/plugins/libkernels.so", "int kernel_count;")
    solver = build.compile_library("app/libsolver.so", SOLVER_SOURCE % name, search_path)
    return build.compile_program("app/simulate", MAIN_SOURCE, solver, *main_flags)


def preload_wrapper(build, body=CALL):
    return {"LD_PRELOAD": build.compile_library("libwrapper.so", WRAPPER_SOURCE % body, "-O2")}


@pytest.mark.parametrize("name", ['"libkernels.so"', "name"])
@pytest.mark.parametrize("search_path", [RUNPATH, RUNPATH.replace("enable", "disable")])
def test_wrapper_disables_search_path(build, name, search_path):
    program, env = build_application(build, name, search_path), preload_wrapper(build)
    assert run_command(program, "libkernels.so", env=env).returncode == 1
    report = audit_paths(program, env=env)
    assert list_findings(report) == EXPECTED
    assert f"add {build.dir}/app/plugins to LD_LIBRARY_PATH" in report.findings[0].fix

    for fixed_env in ({}, env | {"LD_LIBRARY_PATH": build.dir / "app/plugins"}):
        assert run_command(program, "libkernels.so", env=fixed_env).returncode == 0
        assert list_problems(audit_paths(program, env=fixed_env)) == []


def test_wrapper_changes_origin(build):
    program = build_application(build, '"$ORIGIN/plugins/libkernels.so"')
    env = preload_wrapper(build)
    assert run_command(program).returncode == 0
    assert run_command(program, env=env).returncode == 1
    assert list_findings(audit_paths(program, env=env)) == EXPECTED

    build_application(build, f'"{build.dir}/app/plugins/libkernels.so"')
    assert run_command(program, env=env).returncode == 0
    assert list_problems(audit_paths(program, env=env)) == []


def test_address_sanitizer_is_a_wrapper(build):
    program = build_application(build, main_flags=["-fsanitize=address"])
    assert run_command(program, env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode == 1
    assert list_problems(audit_paths(program)) == EXPECTED


def test_tail_call_keeps_the_caller(build):
    program, env = build_application(build), preload_wrapper(build, TAIL_CALL)
    assert run_command(program, env=env).returncode == 0
    assert list_problems(audit_paths(program, env=env)) == []


def test_rpath_of_the_program_also_serves_the_wrapper(build):
    program = build_application(build, main_flags=[RUNPATH.replace("enable", "disable")])
    env = preload_wrapper(build)
    assert run_command(program, env=env).returncode == 0
    assert list_problems(audit_paths(program, env=env)) == []
