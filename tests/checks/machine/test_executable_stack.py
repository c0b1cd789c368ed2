"""glibc before 2.41 grants what later ones refuse. There the plugin sees the stack change."""

import pytest

from linkaudit.errors import UsageError
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_debian_12
from tests.support.plugins import PLUGIN_HOST_SOURCE

STACK_IS_EXECUTABLE = """
#include <stdio.h>
#include <string.h>
int work(void) {
  char line[512];
  for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
    if (strstr(line, "[stack]")) return !!strstr(line, "rwx");
}
"""
NEW = {"assume": "glibc=2.41"}


@pytest.fixture(params=["no note", "a note that asks"])
def plugin(build, request):
    if request.param == "no note":
        require_debian_12("linker")  # later ones do not take a missing note for a request
        source = ".text\n"
    else:
        source = '.section .note.GNU-stack,"x",@progbits\n'
    return build.compile_library(
        "plugin.so", STACK_IS_EXECUTABLE, str(build.write_file("bare.s", source))
    )


def test_an_assembly_file_makes_the_stack_executable(build, plugin):
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    assert run_command(host, plugin).returncode != 0
    assert list_findings(audit_paths(plugin, host=host, **NEW)) == ["error executable-stack"]
    assert list_findings(audit_paths(plugin, **NEW)) == ["warning executable-stack"]
    assert list_findings(audit_paths(plugin, host=host, assume="glibc=2.40")) == [
        "info executable-stack"
    ]

    build.compile_library("plugin.so", STACK_IS_EXECUTABLE, "bare.s", "-Wl,-z,noexecstack")
    assert run_command(host, plugin).returncode == 0
    assert list_findings(audit_paths(plugin, host=host, **NEW)) == []


def test_the_release_is_read_from_the_program_s_loader(build, plugin):
    system = build.compile_program("system", PLUGIN_HOST_SOURCE)
    release = run_command("getconf", "GNU_LIBC_VERSION").stdout.split()[1]
    text = audit_paths(plugin, host=system).findings[0].message
    assert f"glibc {release} " in text


def test_it_is_an_error_where_this_loader_refuses(build, plugin):
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    refused = "cannot enable executable stack" in run_command(host, plugin).stderr
    assert list_findings(audit_paths(plugin, host=host)) == [
        f"{'error' if refused else 'info'} executable-stack"
    ]


def test_a_stack_that_is_executable_from_the_start_allows_dlopen(build, plugin):
    assert (
        list_findings(audit_paths(build.compile_program("app", "int main(void) {}", plugin), **NEW))
        == []
    )
    host = build.compile_program("host", PLUGIN_HOST_SOURCE, "-Wl,-z,execstack")
    assert list_findings(audit_paths(plugin, host=host, **NEW)) == []


def test_the_tunable_forces_or_forbids(build, plugin):
    host, app = (
        build.compile_program("host", PLUGIN_HOST_SOURCE),
        build.compile_program("app", "int main(void) {}", plugin),
    )
    forced, forbidden = ({"GLIBC_TUNABLES": f"glibc.rtld.execstack={n}"} for n in (2, 0))
    assert list_findings(audit_paths(plugin, host=host, env=forced, **NEW)) == []
    assert list_findings(audit_paths(app, env=forbidden, **NEW)) == ["error executable-stack"]


def test_a_release_that_is_no_number_is_refused(plugin):
    with pytest.raises(UsageError, match="glibc=new"):
        audit_paths(plugin, assume="glibc=new")
