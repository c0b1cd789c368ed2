import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.build import run_cli
from tests.support.modules import TCL, ModuleTree, both_tools, create_package, get_unit_statuses

COMMAND = [sys.executable, "-m", "linkaudit", "modules"]


def run_json(*arguments, env):
    return json.loads(run_cli(*arguments, "-f", "json", env=env).stdout)


def test_the_recap_has_a_line_for_each_module_that_is_not_ok(build):
    tree = ModuleTree(build.dir)
    tree.add("good/1", prefix=create_package(build, "good"))
    tree.add("bad/1", prefix=create_package(build, "bad", broken=True))
    result = run_cli("modules", env=tree.env)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-2:] == [
        "bad/1  ok=0  warning=0  failed=1  skipped=0",
        "RECAP  ok=2  warning=0  failed=1  skipped=0",
    ]
    healthy = run_cli("modules", "good", env=tree.env)
    assert (healthy.returncode, healthy.stdout.count("\n")) == (0, 1)


@both_tools
def test_what_the_caller_has_loaded_hides_no_fault(build, tool):
    tree = ModuleTree(build.dir, tool)
    prefix = create_package(build, "app")
    tree.add("libraries/1", f"prepend-path LD_LIBRARY_PATH {prefix}/lib")
    tree.add("app/1", f"prepend-path PATH {prefix}/bin")
    assert tree.run("libraries/1", *COMMAND, "app").returncode == 1
    assignment = f"LD_LIBRARY_PATH={prefix}/lib"
    assert run_cli("modules", "app", "--env", assignment, env=tree.env).returncode == 0
    assert run_cli("modules", "app", "--clean-env", env=tree.env).returncode == 1


@both_tools
def test_load_audits_a_program_under_a_combination(build, tool):
    tree = ModuleTree(build.dir, tool)
    prefix = create_package(build, "app")
    build.compile_library("apps/old/lib/libapp.so", "int other;")
    tree.add("app/1", prefix=prefix)
    tree.add("old/1", prefix=build.dir / "apps/old")
    for modules, status in (("old app", 0), ("app old", 1)):
        assert bool(tree.run(modules, "app").returncode) == bool(status)
        result = run_cli("modules", "--load", *modules.split(), prefix / "bin/app", env=tree.env)
        assert result.returncode == status
    (finding, *_) = run_json("modules", "--load", "app", "old", "app", env=tree.env)["findings"]
    assert (finding["rule"], finding["modules"]) == ("missing-symbol", ["app old"])
    assert finding["targets"] == [str(prefix / "bin/app")]
    (finding,) = run_json("modules", "--load", "nope", "/bin/true", env=tree.env)["findings"]
    assert finding["rule"] == "module-load-failed"
    assert run_json("modules", "--load", "app", "/absent", env=tree.env)["recap"]["ok"] == 0


def test_serial_parallel_and_sharded_runs_agree(build):
    tree = ModuleTree(build.dir, TCL)
    good, bad = create_package(build, "good"), create_package(build, "bad", broken=True)
    tree.add("gcc/1", prefix=good, opens="gcc")
    # A gateway whose text does not show that it is one.
    tree.add("odd/1", f"prepend-path [string reverse HTAPELUDOM] {tree.dir}/odd")
    for number in range(4):
        tree.add(f"a/{number}", prefix=bad, level="gcc")
        tree.add(f"b/{number}", prefix=bad, level="odd")
        tree.add(f"c/{number}", prefix=bad, loads=["gcc/1"])
    serial = run_json("modules", "-j1", env=tree.env)
    assert len(serial["findings"][0]["modules"]) == 12
    assert run_json("modules", "-j4", env=tree.env) == serial
    shards = [build.dir / f"{number}.json" for number in (1, 2, 3)]
    for shard in shards:
        run_cli("modules", "--shard", f"{shard.stem}/3", "-o", shard, env=tree.env)
    assert run_json("report", *shards, env={}) == serial
    assert sum(len(json.loads(s.read_text())["targets"]) for s in shards) == len(serial["targets"])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child(build, signal_number):
    tree, pid_file = ModuleTree(build.dir), build.dir / "pids"
    for number in range(4):
        tree.write(f"slow/{number}.lua", f'os.execute("echo $$ >>{pid_file}; exec sleep 100")')
    with subprocess.Popen(
        [*COMMAND, "-j2"],
        env=tree.env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as audit:
        assert wait_until(lambda: pid_file.exists() and len(pid_file.read_text().split()) == 2)
        audit.send_signal(signal_number)
        assert (audit.wait(20), audit.stderr.read()) == (130, b"linkaudit: interrupted\n")
    pids = pid_file.read_text().split()
    assert len(pids) == 2
    assert wait_until(lambda: not any(map(is_running, pids)))


def test_progress_is_shown_on_a_terminal(build):
    tree = ModuleTree(build.dir, TCL)
    tree.add("a/1", prefix=create_package(build, "a"))
    master_fd, slave_fd = pty.openpty()
    subprocess.run(COMMAND, env=tree.env, stdout=subprocess.DEVNULL, stderr=slave_fd, check=True)
    assert b"1/1 modules" in os.read(master_fd, 1000)
    os.close(master_fd)
    os.close(slave_fd)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--modulepath", "/absent"], "--modulepath /absent: not a directory"),
        (["--module-command", "/absent"], "--module-command /absent: no such program"),
        (["--load", "/bin/true"], "--load: expected modules and then a path"),
        (["--base", "absent"], "--base absent: "),
        (["--timeout", "100000"], "--timeout 100000: expected 1 to 86400 seconds"),
        ([], "no modulefile was found in"),
    ],
)
def test_bad_usage(build, arguments, message):
    result = run_cli("modules", *arguments, env=ModuleTree(build.dir).env)
    assert result.returncode == 2
    assert message in result.stderr


def test_shards_of_different_requests_are_rejected(build):
    tree = ModuleTree(build.dir, TCL)
    for index, name in enumerate("ab", 1):
        tree.add(f"{name}/1")
        run_cli(
            "modules",
            name,
            "--shard",
            f"{index}/2",
            "-o",
            f"{name}.json",
            env=tree.env,
            cwd=build.dir,
        )
    result = run_cli("report", "a.json", "b.json", cwd=build.dir)
    assert (result.returncode, "does not match" in result.stderr) == (2, True)


@both_tools
def test_an_alias_or_symbolic_version_names_its_module(build, tool):
    tree = ModuleTree(build.dir, tool)
    tree.add("base/1", prefix=create_package(build, "base"))
    for version in "12":
        tree.add(f"app/{version}", prefix=create_package(build, f"app{version}"), loads=["base/1"])
    tree.write(".modulerc", "#%Module\nmodule-alias solver app/1\nmodule-version app/1 stable\n")
    (tree.dir / "Core/app/default").symlink_to("1")
    for name in ("solver", "app/stable", "app/default"):
        assert tree.run(name, "app1").returncode == 0
        assert list(get_unit_statuses(tree.audit(name))) == ["app/1"]
    assert "unknown module 'solvers'" in run_cli("modules", "solvers", env=tree.env).stderr
