import pytest

from tests.support.build import audit_paths, list_problems, run_command
from tests.support.components import require_package_file

PLUGIN_SOURCE = """#include <stdlib.h>
#include <string.h>
int copy_text(const char *text) { char *volatile copy = strdup(text); free(copy); return 0; }"""
HOST_SOURCE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int flags = RTLD_NOW;
    %s;
    void *plugin = dlopen(%s, flags);
    return plugin ? ((int (*)(const char *))dlsym(plugin, "copy_text"))("text") : 0;
}"""
TRACER_SOURCE = """#define _GNU_SOURCE
#include <dlfcn.h>
void *malloc(unsigned long size) {
    return ((void *(*)(unsigned long))dlsym(RTLD_NEXT, "malloc"))(size);
}
void free(void *block) { ((void (*)(void *))dlsym(RTLD_NEXT, "free"))(block); }"""
ALWAYS = "flags |= RTLD_DEEPBIND"
CONDITIONAL = 'if (!getenv("NO_DEEPBIND")) flags |= RTLD_DEEPBIND'
EXPECTED = ["warning deepbind-allocator"]


@pytest.fixture
def jemalloc():
    return require_package_file("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2", "libjemalloc2")


def build_host(build, statement, *flags, name='"libplugin.so"', **options):
    build.compile_library("libplugin.so", PLUGIN_SOURCE, "-fno-builtin")
    source = HOST_SOURCE % (statement, name)
    return build.compile_program("host", source, "-Wl,-rpath,$ORIGIN", *flags, **options)


@pytest.mark.parametrize("statement", [ALWAYS, CONDITIONAL])
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O0"),
        ("gcc", "-O2"),
        ("gcc", "-Os -fno-plt"),
        ("gcc", "-O2 -fno-pie -no-pie"),
        ("gcc", "-O2 -fcf-protection -Wl,-z,ibtplt"),
        ("clang-14", "-O0"),
        ("clang-14", "-O2"),
    ],
)
def test_deepbind_with_jemalloc(build, jemalloc, statement, compiler, flags):
    env = {"LD_PRELOAD": jemalloc}
    host = build_host(build, statement, *flags.split(), cc=compiler)
    assert run_command(host, env=env).returncode < 0
    assert list_problems(audit_paths(host, env=env)) == EXPECTED

    build_host(build, statement.replace("DEEPBIND", "GLOBAL"), *flags.split(), cc=compiler)
    assert run_command(host, env=env).returncode == 0
    assert list_problems(audit_paths(host, env=env)) == []


@pytest.mark.parametrize("flags", ["-fplt", "-fno-plt"])
def test_call_between_megabytes_of_code(build, jemalloc, flags):
    padding = build.write_file("padding.s", '.text\n.skip 0x280000\n.section .note.GNU-stack,""\n')
    main = build.write_file("main.c", HOST_SOURCE % (ALWAYS, '"libplugin.so"'))
    build.compile_library("libplugin.so", PLUGIN_SOURCE, "-fno-builtin")
    host = build.compile_program("host", "", padding, main, padding, flags, "-Wl,-rpath,$ORIGIN")
    env = {"LD_PRELOAD": jemalloc}
    assert run_command(host, env=env).returncode < 0
    assert list_problems(audit_paths(host, env=env)) == EXPECTED


def test_removing_the_allocator_or_preloading_the_plugin_is_a_fix(build, jemalloc):
    host = build_host(build, ALWAYS)
    for env in ({}, {"LD_PRELOAD": f"{jemalloc} {build.dir}/libplugin.so"}):
        assert run_command(host, env=env).returncode == 0
        assert list_problems(audit_paths(host, env=env)) == []


def test_linked_allocator_and_computed_name(build, jemalloc):
    host = build_host(build, ALWAYS, jemalloc, name="argv[1]")
    assert run_command(host, "libplugin.so").returncode < 0
    assert list_problems(audit_paths(host)) == EXPECTED


def test_address_sanitizer_refuses_the_flag(build):
    host = build_host(build, ALWAYS, "-fsanitize=address", name="argv[1]")
    assert "with RTLD_DEEPBIND flag" in run_command(host, build.dir / "libplugin.so").stderr
    assert EXPECTED[0] in list_problems(audit_paths(host))


def test_forwarding_wrapper_is_not_reported(build):
    env = {"LD_PRELOAD": build.compile_library("libtracer.so", TRACER_SOURCE)}
    host = build_host(build, ALWAYS)
    assert run_command(host, env=env).returncode == 0
    assert list_problems(audit_paths(host, env=env)) == []


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
def test_shifted_bit_is_not_the_flag(build, jemalloc, compiler):
    """As in OpenSSL, where bit 0x20 of an option selects RTLD_GLOBAL."""
    statement = "if (argc & 0x20) flags |= RTLD_GLOBAL"
    host = build_host(build, statement, "-O2", jemalloc, cc=compiler)
    assert run_command(host).returncode == 0
    assert list_problems(audit_paths(host)) == []


def test_absent_plugin_is_not_reported(build, jemalloc):
    host = build_host(build, ALWAYS, jemalloc, name='"libabsent.so"')
    assert run_command(host).returncode == 0
    assert list_problems(audit_paths(host)) == []
