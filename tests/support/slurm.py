"""A real one-node Slurm for the length of one shell script.

It lives in private network, host-name and process namespaces, so it reaches only its own loopback
device and nothing outlives the script. It needs root.
"""

import os
import shutil
import tempfile
from pathlib import Path

from tests.support.build import run_command
from tests.support.components import require_component, require_tool

NODE = "localhost"
CPUS = 2
_COMMANDS = ("ip", "munged", "slurmctld", "slurmd", "srun", "sbatch")
_NOT_UP = 97

_START = f"""
export PATH=$PATH:/usr/sbin:/sbin
hostname {NODE}
ip link set lo up
# Slurm's name lookups find nothing while 127.0.0.1 is the only address.
ip address add 127.0.1.1/8 dev lo
munged --force --key-file="$1/key" --socket="$1/munge" --pid-file="$1/munged.pid" \\
    --log-file="$1/munged.log" --seed-file="$1/seed" 2>"$1/start.log"
slurmctld -D >"$1/slurmctld.log" 2>&1 &
slurmd -D >"$1/slurmd.log" 2>&1 &
for _ in $(seq 300); do
    [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && exec bash -c "$2"
    sleep 0.2
done
tail "$1"/*.log >&2
exit {_NOT_UP}
"""


def run_isolated(*command, **options):
    """Run a command in private network, host-name and process namespaces."""
    isolate = [require_tool("unshare"), "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
    require_component(
        run_command(*isolate, "true").returncode == 0, "permission to make namespaces"
    )
    return run_command(*isolate, *command, **options)


def format_configuration(state, *extra):
    """The text of a slurm.conf for one node. Later lines override earlier ones."""
    lines = [
        "ClusterName=test",
        f"SlurmctldHost={NODE}(127.0.0.1)",
        "SlurmUser=root",
        f"AuthInfo=socket={state}/munge",
        f"StateSaveLocation={state}/controller",
        f"TmpFS={state}",  # PMIx names its directories by job number, which each Slurm reuses
        f"SlurmdSpoolDir={state}/spool",
        f"SlurmctldPidFile={state}/slurmctld.pid",
        f"SlurmdPidFile={state}/slurmd.pid",
        "ProctrackType=proctrack/pgid",
        "TaskPlugin=task/none",
        "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters=config_overrides",
        "KillWait=1",
        f"NodeName={NODE} NodeAddr=127.0.0.1 CPUs={CPUS}",
        f"PartitionName=main Nodes={NODE} Default=YES State=UP",
        *extra,
    ]
    return "\n".join(lines) + "\n"


def run_in_slurm(script, *, conf=(), env=None, cwd=None, timeout=300):
    """Run a bash script with `srun` and `sbatch --wait` working, and return the finished process.

    `conf` is more lines for slurm.conf, whose path the script finds in SLURM_CONF.
    """
    require_component(os.geteuid() == 0, "root, to start Slurm")
    for command in _COMMANDS:
        require_tool(command)
    state = Path(tempfile.mkdtemp(prefix="slurm-"))  # short, since it holds sockets
    try:
        state.chmod(0o755)
        (state / "key").touch(0o600)
        (state / "key").write_bytes(os.urandom(128))
        (state / "slurm.conf").write_text(format_configuration(state, *conf))
        variables = {"SLURM_CONF": state / "slurm.conf", **(env or {})}
        command = ["bash", "-c", _START, "slurm", state, script]
        done = run_isolated(*command, env=variables, cwd=cwd, stdin="", timeout=timeout)
    finally:
        shutil.rmtree(state)
    assert done.returncode != _NOT_UP, f"Slurm did not come up:\n{done.stderr}"
    return done
