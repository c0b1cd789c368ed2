"""An audit of files executes nothing, opens no connection and writes only its report."""

import re
import sys

import pytest

from tests.support.build import run_command
from tests.support.components import REPOSITORY, require_stack, require_tool

MODIFYING_CALLS = (
    "creat,mkdir,mkdirat,unlink,unlinkat,rename,renameat,renameat2,chmod,fchmodat,truncate"
)


@pytest.mark.parametrize("name", ["dakota", "slurm"])
def test_under_strace(tmp_path, name):
    trace, report = tmp_path / "trace", tmp_path / "report.json"
    trace_filter = f"trace=execve,execveat,%network,open,openat,{MODIFYING_CALLS}"
    audit_command = [
        sys.executable,
        "-B",
        "-m",
        "linkaudit",
        require_stack(name),
        "-j2",
        "-o",
        report,
    ]
    env = {"HOME": "/nonexistent", "SLURM_CONF": REPOSITORY / "samples/dakota/slurm.conf"}
    result = run_command(
        require_tool("strace"),
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        trace_filter,
        "-o",
        trace,
        *audit_command,
        env=env,
    )
    assert (result.returncode in (0, 1), report.exists()) == (True, True)
    lines = re.findall(r"^\d+ +(\w+)\((.*)", trace.read_text(), re.MULTILINE)
    assert sum(str(require_stack(name)) in arguments for _, arguments in lines) > 200
    assert [call for call, _ in lines].count("execve") == 1  # Python itself
    for call, arguments in lines[1:]:
        is_read = call.startswith("open") and not re.search("O_WRONLY|O_RDWR|O_CREAT", arguments)
        is_worker_ipc = call == "getsockname" or (call == "socketpair" and "AF_UNIX" in arguments)
        assert is_read or is_worker_ipc or str(tmp_path) in arguments, (call, arguments)
