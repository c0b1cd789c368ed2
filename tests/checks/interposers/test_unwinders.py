import pytest

from tests.support.build import audit_paths, list_problems, run_command
from tests.support.components import require_package_file

WORKER_SOURCE = """#include <pthread.h>
static int is_destroyed;
struct Guard { ~Guard() { is_destroyed = 1; } };
static void *run_worker(void *) { Guard guard; pthread_exit(nullptr); }
int main() {
    pthread_t worker;
    pthread_create(&worker, nullptr, run_worker, nullptr);
    pthread_join(worker, nullptr);
    return !is_destroyed;
}"""
THROW_SOURCE = "int main() { try { throw 1; } catch (int) { return 0; } }"


@pytest.fixture
def libunwind():
    return require_package_file("/usr/lib/x86_64-linux-gnu/libunwind.so.8", "libunwind8")


def test_thread_exit_with_libunwind_first(build, libunwind):
    program = build.compile_program("app", WORKER_SOURCE, libunwind, lang="c++")
    assert run_command(program).returncode != 0
    assert list_problems(audit_paths(program)) == ["warning unwinder-mixed"]

    env = {"LD_PRELOAD": "libgcc_s.so.1"}
    assert run_command(program, env=env).returncode == 0
    assert list_problems(audit_paths(program, env=env)) == []

    build.compile_program("app", WORKER_SOURCE, "-lgcc_s", libunwind, lang="c++")
    assert run_command(program).returncode == 0
    assert list_problems(audit_paths(program)) == []


def test_exceptions_use_only_libunwind(build, libunwind):
    program = build.compile_program("app", THROW_SOURCE, libunwind, lang="c++")
    assert run_command(program).returncode == 0
    assert list_problems(audit_paths(program)) == []


def test_static_libgcc_with_libunwind_first(build, libunwind):
    source = """struct Guard { ~Guard() { asm volatile(""); } };
    extern "C" void fail() { Guard guard; throw 1; }"""
    library = build.compile_library("libfail.so", source, "-static-libgcc", lang="c++")
    main = 'extern "C" void fail(); int main() { try { fail(); } catch (int) { return 0; } }'
    program = build.compile_program("app", main, library, libunwind, lang="c++")
    assert run_command(program).returncode != 0
    assert list_problems(audit_paths(program)) == ["warning unwinder-mixed"]

    build.compile_program("app", main, library, "-lgcc_s", libunwind, lang="c++")
    assert run_command(program).returncode == 0
    assert list_problems(audit_paths(program)) == []


def test_thread_exit_with_static_libstdcxx(build, libunwind):
    flags = ("-static-libstdc++", "-shared-libgcc")
    program = build.compile_program("app", WORKER_SOURCE, *flags, libunwind, lang="c++")
    assert run_command(program).returncode != 0
    assert list_problems(audit_paths(program)) == ["warning unwinder-mixed"]


def test_partial_unwinder(build):
    source = "void *_Unwind_GetLanguageSpecificData(void *context) { return 0; }"
    tracer = build.compile_library("libtracer.so", source)
    program = build.compile_program("app", THROW_SOURCE, tracer, lang="c++")
    assert "terminate called" in run_command(program).stderr
    assert list_problems(audit_paths(program)) == ["error unwinder-mixed"]

    build.compile_program("app", THROW_SOURCE, "-lgcc_s", tracer, lang="c++")
    assert run_command(program).returncode == 0
    assert list_problems(audit_paths(program)) == []
