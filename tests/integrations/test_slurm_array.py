import json
import shlex
import sys

from tests.support.build import FIXED_CLOCK, run_cli, run_command
from tests.support.components import REPOSITORY
from tests.support.modules import ModuleTree, create_package
from tests.support.slurm import run_in_slurm

SCRIPT = REPOSITORY / "linkaudit/integrations/slurm/linkaudit-array.sh"


def test_a_job_array_gives_the_report_of_one_run(build):
    tree = ModuleTree(build.dir)
    prefixes = create_package(build, "good"), create_package(build, "bad", broken=True)
    for index in range(8):
        tree.add(f"app/{index}", prefix=prefixes[index % 2])
    command = build.write_file(
        "linkaudit", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m linkaudit "$@"'
    )
    command.chmod(0o755)
    result = run_in_slurm(
        f"sbatch --wait --parsable --array=0-2 {SCRIPT} 'the reports' modules",
        env=tree.env | FIXED_CLOCK | {"LINKAUDIT": command},
        cwd=build.dir,
    )
    assert result.returncode == 0, [log.read_text() for log in build.dir.glob("slurm-*.out")]
    shards = sorted((build.dir / "the reports" / result.stdout.strip()).glob("shard-*.json"))
    merged = run_cli("report", *shards, "-f", "json")
    assert (len(shards), merged.returncode) == (3, 1)
    assert json.loads(merged.stdout) == json.loads(
        run_cli("modules", "-f", "json", env=tree.env).stdout
    )
    assert "missing shard 3/3" in run_cli("report", *shards[:2]).stderr


def test_an_array_with_gaps_is_rejected(tmp_path):
    values = {"TASK_ID": 1, "TASK_MIN": 1, "TASK_MAX": 7, "TASK_COUNT": 3}
    env = {f"SLURM_ARRAY_{name}": value for name, value in values.items()}
    result = run_command(SCRIPT, tmp_path, "modules", env=env)
    assert (result.returncode, "must be one range" in result.stderr) == (2, True)
