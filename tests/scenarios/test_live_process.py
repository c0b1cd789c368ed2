"""`check --pid` audits what a process that the test starts has mapped."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import linkaudit
from linkaudit.errors import UsageError
from linkaudit.inventory import live_process
from tests.support.build import CLEAN_ENVIRONMENT, list_problems, run_cli, run_command
from tests.support.components import require_component, require_stack, require_tool

# Opens each argument, globally if it starts with `+`, then waits until its input ends.
HOST = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **words) {
  for (int n = 1; n < count; n++) {
    int is_global = words[n][0] == '+';
    if (!dlopen(words[n] + is_global, RTLD_LAZY | (is_global ? RTLD_GLOBAL : 0))) return 1;
  }
  puts("ready"), fflush(stdout);
  return getchar() != EOF;
}
"""
SERVICE = "int service(void) { return 0; }"
CLIENT = "int work(void) { return service(); }"


@contextmanager
def start_process(*command, env=None):
    variables = CLEAN_ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), env=variables, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process.pid


def test_a_library_with_a_computed_name_is_audited(build):
    host = build.compile_program("host", HOST)
    plugin = build.compile_library("plugin.so", CLIENT, "-Wl,-z,lazy")
    service = build.compile_library("libservice.so", SERVICE)
    with start_process(host, plugin) as pid:
        report = linkaudit.check(pid=pid)
    assert list_problems(report) == ["error missing-symbol"]
    assert report.findings[0].objects[0] == str(plugin)
    with start_process(host, f"+{service}", plugin) as pid:
        report = linkaudit.check(pid=pid)
    assert (list_problems(report), report.recap["ok"]) == ([], 1)


def test_the_mapped_library_replaces_the_one_that_a_search_finds_now(build):
    library = build.compile_library("second/libservice.so", SERVICE)
    host = build.compile_program("host", HOST + CLIENT, library, rpath=False)
    search_path = f"{build.dir}/first:{library.parent}"
    with start_process(host, env={"LD_LIBRARY_PATH": search_path}) as pid:
        build.compile_library("first/libservice.so", "int other;")
        report = linkaudit.check(pid=pid)
    assert (list_problems(report), report.recap["ok"]) == ([], 1)


@pytest.mark.parametrize("can_open_mappings", [True, False])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_deleted_or_replaced_library_is_reported(build, monkeypatch, change, can_open_mappings):
    library = build.compile_library("lib/libservice.so", SERVICE)
    host = build.compile_program("host", HOST + CLIENT, library)
    with start_process(host) as pid:
        mapping = f"/proc/{pid}/map_files/{os.listdir(f'/proc/{pid}/map_files')[0]}"
        is_readable = can_open_mappings and os.access(mapping, os.R_OK)
        if not can_open_mappings:
            monkeypatch.setattr(live_process.os, "access", lambda path, _: "map_files" not in path)
        shutil.rmtree(library.parent)
        if change == "replaced":
            build.compile_library("lib/libservice.so", "int other;")
        report = linkaudit.check(pid=pid)
    assert list_problems(report) == ["warning mapped-file-changed"]
    assert report.findings[0].message == f"{library} was {change} after process {pid} mapped it"
    assert any("cannot be read" in skip.reason for skip in report.skipped) != is_readable


def test_a_deleted_program_is_still_audited(build):
    host = build.compile_program("bin/host", HOST)
    with start_process(host) as pid:
        shutil.rmtree(host.parent)
        report = linkaudit.check(pid=pid)
    assert (list_problems(report), report.failures) == (["warning mapped-file-changed"], [])


def test_a_library_that_is_overwritten_in_place_is_reported(build, monkeypatch):
    library = build.compile_library("libservice.so", SERVICE)
    host = build.compile_program("host", HOST + CLIENT, library)
    for path in (library, host):
        os.utime(path, (time.time() - 60,) * 2)
    monkeypatch.setattr(live_process, "_CLOCK_TOLERANCE_SECONDS", -1)
    with start_process(host) as pid:
        with library.open("ab") as file:
            file.write(b"\0")
        (finding,) = linkaudit.check(pid=pid).findings
    assert finding.message == f"{library} was written to after process {pid} started"


@pytest.mark.parametrize("report_format", ["text", "json", "sarif", "junit", "html"])
def test_no_value_of_its_environment_is_reported(build, report_format):
    host = build.compile_program("host", HOST)
    directory = build.dir / "confidential-project"
    directory.mkdir()
    directory.chmod(0o777)
    env = {
        "API_TOKEN": "confidential-token",
        "LD_LIBRARY_PATH": f"{directory}:relative/confidential",
        "LD_PRELOAD": f"{directory}/libconfidential.so",
    }
    with start_process(host, env=env) as pid:
        result = run_cli("check", "--pid", pid, "--profile=full", "-vv", "-f", report_format)
    assert result.returncode == 0, result.stderr
    assert "confidential" not in result.stdout + result.stderr
    assert "$LD_PRELOAD" in result.stdout


@pytest.mark.parametrize("isolation", ["chroot", "mount"])
def test_files_are_read_in_the_root_of_the_process(build, isolation):
    unshare = [require_tool("unshare"), "--mount"]
    require_component(run_command(*unshare, "true").returncode == 0, "permission for namespaces")
    host = build.compile_program("image/host", HOST)
    plugin = build.compile_library("image/private/plugin.so", CLIENT, "-Wl,-z,lazy")
    if isolation == "chroot":
        for path in [word for word in run_command("ldd", host).stdout.split() if word[0] == "/"]:
            (copy := build.dir / f"image{path}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        path = "/private/plugin.so"
        command = [require_tool("chroot"), host.parent, "/host", path]
    else:
        (build.dir / "mount").mkdir()
        path = f"{build.dir}/mount/plugin.so"
        script = f"mount --bind {plugin.parent} {build.dir}/mount && exec {host} {path}"
        command = [*unshare, "sh", "-c", script]
    with start_process(*command) as pid:
        report = linkaudit.check(pid=pid)
    assert list_problems(report) == ["error missing-symbol"]
    assert report.findings[0].objects[0] == path


def test_a_real_python_process_has_no_problem():
    code = "import scipy.linalg, h5py, ssl, sys; print('ready', flush=True); sys.stdin.read()"
    with start_process(require_stack("scipy") / "bin/python", "-B", "-c", code) as pid:
        result = run_cli("--pid", pid, "--strict", "-f", "json")
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads(result.stdout)["recap"]["ok"] == 1
    assert "libhdf5" in result.stdout


def test_a_process_that_is_gone_gets_one_line():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(UsageError, match="it has exited"):
            linkaudit.check(pid=process.pid)
    result = run_cli("check", "--pid", process.pid)
    assert (result.returncode, result.stderr) == (
        2,
        f"linkaudit: --pid {process.pid}: no such process\n",
    )


def test_a_process_of_another_user_gets_one_line(build):
    require_component(os.geteuid() == 0, "root, to change the user")
    code = (
        "import os, sys, linkaudit.engine.live_process as module; os.setuid(65534)\n"
        "module.read_process(int(sys.argv[1]))"
    )
    with start_process(build.compile_program("host", HOST)) as pid:
        result = run_command(sys.executable, "-c", code, pid)
    assert f"--pid {pid}: permission denied" in result.stderr


@pytest.mark.parametrize(
    "arguments", [["/bin/true"], ["--sysroot", "/"], ["--clean-env"], ["--host", "sh"]]
)
def test_an_option_that_the_process_decides_is_refused(arguments):
    result = run_cli("check", "--pid", os.getpid(), *arguments)
    assert (result.returncode, result.stderr[:17]) == (2, "linkaudit: --pid ")
