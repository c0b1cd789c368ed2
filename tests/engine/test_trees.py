"""Whole trees: directory traversal, worker failures and interrupts."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import weakref
from pathlib import Path

import pytest

from linkaudit.engine import run
from linkaudit.inventory.walk import Walker
from tests.support.build import CLEAN_ENVIRONMENT, audit_paths, run_cli, run_command
from tests.support.components import require_component, require_stack
from tests.support.modules import TCL, ModuleTree
from tests.support.permissions import WITHOUT_DAC_OVERRIDE

MAIN = "int main(void) {}"


def list_relative_paths(report, directory):
    return sorted(os.path.relpath(target.path, directory) for target in report.targets)


def create_program_tree(build, count):
    """Copies of a working and of a broken program, in many directories."""
    missing_library = build.compile_library("model/libgone.so", "")
    templates = (
        build.compile_program("model/sound", MAIN),
        build.compile_program("model/lost", MAIN, missing_library, rpath=False),
    )
    for number in range(count):
        (directory := build.dir / f"tree/{number // 3}/libexec").mkdir(parents=True, exist_ok=True)
        os.link(templates[number % 10 == 0], directory / f"app{number}")
    return build.dir / "tree"


def test_everything_loadable_is_audited_once(build):
    library = build.compile_library("lib/libf.so.1.0", "", "-g")
    build.compile_program("libexec/deep/er/tool", MAIN)
    build.compile_program("bin/model.py", MAIN)
    build.compile_program("lib/object.x", MAIN, "-c")
    run_command("objcopy", "--only-keep-debug", library, build.dir / "lib/libf.dbg")
    (build.dir / "lib/kernel.gpu").write_bytes(
        library.read_bytes().replace(b"\3\0>\0", b"\2\0\xbe\0", 1)
    )
    build.write_file("bin/script", "#!/bin/sh\n")
    (build.dir / "lib/libf.so.1").symlink_to("libf.so.1.0")
    (build.dir / "lib64").symlink_to("lib")
    report = audit_paths(build.dir, build.dir / "lib64")
    assert list_relative_paths(report, build.dir) == [
        "bin/model.py",
        "lib/libf.so.1.0",
        "libexec/deep/er/tool",
    ]
    assert report.recap["ok"] == 3
    assert list_relative_paths(audit_paths(build.dir, exclude=["libexec", "*.py"]), build.dir) == [
        "lib/libf.so.1.0"
    ]


def test_special_entries_are_each_reported(build):
    build.compile_program("bin/sound", MAIN)
    shutil.copy(
        build.compile_program("bin/odd", MAIN, "-Wl,-rpath,rel"), f"{build.dir}/bin/caf\udce9"
    )
    os.mkfifo(build.dir / "bin/pipe")
    (build.dir / "loop").symlink_to("loop")
    (build.dir / "bin/up").symlink_to("..")
    (build.dir / "root").symlink_to("/")
    result = run_cli(build.dir)
    for line in ("loop: a symlink loop", "pipe: not a regular file", "root: a link to", r"caf\xe9"):
        assert line in result.stdout
    assert (result.returncode, "ok=1  warning=2  failed=0  skipped=3" in result.stdout) == (0, True)


def test_unreadable_directories_and_files(build):
    build.compile_program("open/app", MAIN)
    build.compile_program("open/secret", MAIN).chmod(0)
    build.compile_program("closed/app", MAIN).parent.chmod(0)
    result = run_command(*WITHOUT_DAC_OVERRIDE, sys.executable, "-m", "linkaudit", build.dir)
    assert "closed: cannot list the directory: Permission denied" in result.stdout
    assert "secret: cannot open: Permission denied" in result.stdout
    assert "ok=1" in result.stdout


def test_a_file_deleted_after_the_walk_is_skipped(build, monkeypatch):
    build.compile_program("stays", MAIN)
    deleted, walk = build.compile_program("goes", MAIN), Walker.list_targets
    monkeypatch.setattr(
        Walker, "list_targets", lambda *arguments: [walk(*arguments), deleted.unlink()][0]
    )
    report = audit_paths(build.dir)
    assert [(row.reason, row.targets) for row in report.skipped] == [
        ("cannot open: No such file or directory", (str(deleted),))
    ]
    assert report.recap["ok"] == 1


def run_python(script, *arguments):
    """In a new interpreter, since workers are forked only from a single-threaded process."""
    result = run_command(sys.executable, "-W", "error", "-c", textwrap.dedent(script), *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("number", "name"),
    [(signal.SIGKILL, "SIGKILL"), (signal.SIGRTMIN + 3, f"signal {signal.SIGRTMIN + 3}")],
)
def test_a_killed_worker_loses_only_its_task(build, number, name):
    script = """
        import json, os, sys, linkaudit
        from linkaudit.loader.files import Files

        open_file = Files.open_object

        def open_or_die(files, path, **options):
            if path.endswith("/app301"):
                os.kill(os.getpid(), int(sys.argv[2]))
            return open_file(files, path, **options)

        Files.open_object = open_or_die
        report = linkaudit.check(sys.argv[1], jobs=2)
        rules = [finding.rule for finding in report.findings]
        print(json.dumps([report.failures, report.exit_status(), report.recap, rules]))
    """
    (failure,), status, recap, rules = run_python(
        script, create_program_tree(build, 600), int(number)
    )
    assert f"killed by {name}" in failure[1]
    assert (status, sum(recap.values())) == (2, 600)
    assert 0 < recap["skipped"] <= 128
    assert rules == ["missing-library"]


COUNT_FORKS = """
        import json, os, sys, linkaudit

        forks = []
        os.register_at_fork(before=lambda: forks.append(1))

        def audit_tree(path):
            forks.clear()
            return linkaudit.check(path, jobs=2).recap, len(forks)
"""
RECAP_OF_300 = {"ok": 270, "warning": 0, "failed": 30, "skipped": 0}


def test_check_works_in_a_pool_worker(build):
    script = """
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(json.dumps(pool.apply(audit_tree, sys.argv[1:])))
    """
    recap, fork_count = run_python(COUNT_FORKS + script, create_program_tree(build, 300))
    assert (recap, fork_count >= 2) == (RECAP_OF_300, True)


def test_a_process_with_threads_is_not_forked(build):
    script = """
        import threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        print(json.dumps(audit_tree(sys.argv[1])))
    """
    assert run_python(COUNT_FORKS + script, create_program_tree(build, 300)) == [RECAP_OF_300, 0]


def test_loading_modules_leaves_no_thread_that_prevents_a_fork(build):
    script = """
        recap = linkaudit.check_modules(modulepath=sys.argv[1], command=sys.argv[2], jobs=2).recap
        print(json.dumps([recap, len(forks)]))
    """
    modules = ModuleTree(build.dir, TCL)
    modules.add("app/1", f"setenv EBROOTAPP {create_program_tree(build, 300)}")
    recap, fork_count = run_python(COUNT_FORKS + script, modules.dir / "Core", modules.command)
    assert (recap, fork_count >= 2) == (RECAP_OF_300, True)


def test_the_audit_completes_if_fork_fails(build):
    script = """
        def fail_to_fork():
            raise BlockingIOError
        os.fork = fail_to_fork
        print(json.dumps(audit_tree(sys.argv[1])))
    """
    assert run_python(COUNT_FORKS + script, create_program_tree(build, 300)) == [RECAP_OF_300, 0]


@pytest.mark.parametrize("hook", ["before", "after_in_child", "after_in_parent"])
def test_ctrl_c_during_a_fork_stops_the_workers(build, hook):
    script = f"""if True:
        import os, signal
        from linkaudit.cli.main import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.register_at_fork({hook}=lambda: os.killpg(0, signal.SIGINT))
        main()
    """
    assert_interrupted(start_in_new_session("-c", script, "-j2", create_program_tree(build, 600)))


def test_ctrl_c_stops_the_workers():
    process = start_in_new_session("-m", "linkaudit", "-j2", require_stack("scipy").parent)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    require_component(children.exists(), "a kernel that lists child processes")
    while process.poll() is None and not children.read_text():
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert_interrupted(process)


def start_in_new_session(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=CLEAN_ENVIRONMENT,
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores SIGINT in a background job, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def assert_interrupted(process):
    assert (*process.communicate(), process.returncode) == ("", "linkaudit: interrupted\n", 130)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_shards_of_a_changing_tree_lose_no_file(build):
    program = build.compile_program("model", MAIN)

    def add_programs(numbers):
        paths = [build.dir / f"tree/{number}/bin/app" for number in numbers]
        for path in paths:
            path.parent.mkdir(parents=True)
            os.link(program, path)
        return set(map(str, paths))

    permanent = add_programs(range(20))
    first = audit_paths(build.dir / "tree", shard=(1, 2))
    add_programs(range(20, 80))
    second = audit_paths(build.dir / "tree", shard=(2, 2))
    audited = [target.path for report in (first, second) for target in report.targets]
    assert sorted(path for path in audited if path in permanent) == sorted(permanent)


def test_an_excluded_named_target_is_reported(build):
    program, other = (
        build.compile_program("tests/app", MAIN),
        build.compile_program("bin/other", MAIN),
    )
    for target in (program, program.parent):
        report = audit_paths(target, other, exclude=["tests", "app"])
        assert [(row.reason, row.targets) for row in report.skipped] == [
            ("it is named, but it matches an exclude pattern", (str(target),))
        ]
        assert (report.recap["ok"], report.recap["skipped"]) == (1, 1)


def test_a_symlink_with_an_unreadable_target_is_not_checked(build):
    build.compile_program("view/bin/other", MAIN)
    (build.dir / "view/bin/app").symlink_to(build.compile_program("private/bin/app", MAIN))
    (build.dir / "private").chmod(0)
    result = run_command(
        *WITHOUT_DAC_OVERRIDE, sys.executable, "-m", "linkaudit", build.dir / "view"
    )
    assert "bin/app: cannot follow the symlink: Permission denied" in result.stdout
    assert "ok=1  warning=0  failed=0  skipped=1" in result.stdout


def test_programs_behind_ignored_names_are_audited_if_linked_or_named(build):
    linked = [build.compile_program(name, MAIN) for name in ("share/solver.m", ".debug/real")]
    named = build.compile_program(".git/hooks/check", MAIN)
    (build.dir / "bin").mkdir()
    for program in linked:
        (build.dir / "bin" / program.stem).symlink_to(program)
    assert list_relative_paths(audit_paths(build.dir, named.parent), build.dir) == [
        ".debug/real",
        ".git/hooks/check",
        "share/solver.m",
    ]


def test_a_progress_bar_on_a_terminal_only(build):
    tree = create_program_tree(build, 300)
    master_fd, slave_fd = os.openpty()
    subprocess.run(
        [sys.executable, "-m", "linkaudit", tree],
        stderr=slave_fd,
        env=CLEAN_ENVIRONMENT,
        check=False,
    )
    assert b"300/300 files" in os.read(master_fd, 65536)
    assert run_cli(tree).stderr == ""


def test_a_full_cache_is_freed_before_the_next_is_created(build, monkeypatch):
    tree = create_program_tree(build, 12)
    expected = audit_paths(tree, jobs=1)
    contexts, live_counts = weakref.WeakSet(), []

    class CountedSession(run.Session):
        def audit_group(self, targets, collector):
            contexts.add(self.context)
            live_counts.append(len(contexts))
            return super().audit_group(targets[:1], collector)

    def fill_cache(audit, *arguments):
        result = audit_group(audit, *arguments)
        audit._session.context.files.memory_bytes = 1 << 40
        return result

    audit_group = run.Audit._audit_group
    monkeypatch.setattr(run, "Session", CountedSession)
    monkeypatch.setattr(run.Audit, "_audit_group", fill_cache)
    assert audit_paths(tree, jobs=1).findings == expected.findings
    assert live_counts[:12] == [1] * 12


def test_findings_are_sorted_by_target_count(build):
    tree = create_program_tree(build, 30)
    build.compile_library("tree/a/libalone.so", "int f(void) { return absent(); }")
    assert [len(finding.targets) for finding in audit_paths(tree).findings] == [3, 1]


def test_serial_parallel_and_sharded_runs_agree(build):
    paths = [
        create_program_tree(build, 300),
        require_stack("petsc"),
        require_stack("dakota"),
        require_stack("slurm"),
    ]
    serial, parallel = (json.loads(run_cli(*paths, "-f", "json", "-j", n).stdout) for n in (1, 3))
    assert serial == parallel
    assert len(serial["findings"]) > 20
    parts = [
        build.write_file(f"{n}.json", run_cli(*paths, "-f", "json", "--shard", f"{n}/3").stdout)
        for n in (1, 2, 3)
    ]
    assert json.loads(run_cli("report", *parts, "-f", "json").stdout) == serial
