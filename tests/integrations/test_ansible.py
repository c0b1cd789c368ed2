"""The role, under real ansible-core. Each "node" is this machine with an environment of its own."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from linkaudit.integrations import PATHS
from tests.support.build import run_command
from tests.support.components import require_tool


def run_ansible(build, command, *arguments, cwd=None):
    env = {
        "HOME": build.dir,
        "PWD": build.dir,
        "LC_ALL": "C.UTF-8",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "ANSIBLE_PIPELINING": 1,
    }
    result = run_command(
        require_tool(command), *arguments, env=env, cwd=cwd or build.dir, stdin="", timeout=600
    )
    return result.returncode, result.stdout + result.stderr


@pytest.fixture
def cluster(build):
    """A program whose library only the login nodes have."""
    library = build.compile_library("login/libgui.so", "int f() { return 0; }")
    app = build.compile_program(
        "apps {{ x }} $HOME/app", "int main() { f(); }", library, rpath=False
    )
    (build.dir / "apps").symlink_to(app.parent)
    build.write_file(".bash_profile", "echo Welcome")
    return {
        "all": {
            "vars": {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                "linkaudit_command": require_tool("linkaudit"),
                "linkaudit_arguments": ["check", f"{build.dir}/apps"],
            }
        },
        "login": {
            "hosts": {"login1": {}},
            "vars": {"linkaudit_environment": {"LD_LIBRARY_PATH": str(library.parent)}},
        },
        "compute": {"hosts": {"node1": {}, "node2": {}}},
    }


def run_playbook(build, inventory, *arguments):
    hosts = build.write_file("hosts.yml", yaml.safe_dump(inventory, sort_keys=False))
    return run_ansible(
        build, "ansible-playbook", "-i", hosts, PATHS["ansible-playbook"], *arguments
    )


def read_failure_counts(build):
    paths = build.dir.glob("linkaudit-reports/*.json")
    return {path.stem: json.loads(path.read_text())["recap"]["failed"] for path in paths}


def test_it_shows_what_only_compute_nodes_lack(build, cluster):
    status, output = run_playbook(build, cluster)
    assert status != 0
    assert "linkaudit found faults" in output
    assert read_failure_counts(build) == {"login1": 0, "node1": 1}
    assert "differs[missing-library]: libgui.so is not found" in output
    assert "changed=1" not in output


def test_it_can_report_without_failing_from_several_nodes_in_check_mode(build, cluster):
    options = {"linkaudit_fail": False, "linkaudit_hosts_per_group": 2}
    options["linkaudit_report_arguments"] = ["--output", "nodes.html"]
    status, output = run_playbook(build, cluster, "--check", "-e", json.dumps(options))
    assert status == 0, output
    assert read_failure_counts(build) == {"login1": 0, "node1": 1, "node2": 1}
    assert "libgui.so" in (build.dir / "linkaudit-reports/nodes.html").read_text()


def test_a_clean_cluster_passes_although_one_node_is_unreachable(build, cluster):
    cluster["compute"]["vars"] = cluster["login"]["vars"]
    # An `ssh` that never connects.
    ssh = build.write_file("ssh", "#!/bin/sh\nexit 255\n")
    ssh.chmod(0o755)
    unreachable_host = {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}
    cluster["compute"]["hosts"]["node1"] = unreachable_host
    status, output = run_playbook(build, {"compute": cluster.pop("compute")} | cluster)
    assert status == 0, output
    assert read_failure_counts(build) == {"login1": 0, "node2": 0}


def test_a_group_that_was_not_audited_never_passes(build, cluster):
    cluster["compute"]["vars"] = {"linkaudit_command": "/nowhere/linkaudit"}
    status, output = run_playbook(build, cluster, "-e", "linkaudit_fail=false")
    assert status != 0
    assert "No such file" in output
    assert "could not audit everything" in output

    status, output = run_playbook(build, cluster, "-e", '{"linkaudit_groups": ["gpu"]}')
    assert status != 0
    assert "No report from any node of gpu" in output


def test_a_node_that_audited_nothing_fails_the_play_despite_its_group(build, cluster):
    program = build.compile_program("foreign/app", "int main() {}")
    content = program.read_bytes()
    program.write_bytes(content[:18] + bytes([22, 0]) + content[20:])  # e_machine = EM_S390
    cluster["compute"]["hosts"]["node2"] = {"linkaudit_arguments": ["check", str(program.parent)]}
    options = {"linkaudit_fail": False, "linkaudit_hosts_per_group": 2}
    status, output = run_playbook(build, cluster, "-e", json.dumps(options))
    assert status != 0
    assert "could not audit everything on node2." in output


def test_ansible_lint_passes(build):
    copy = shutil.copytree(Path(PATHS["ansible-playbook"]).parent, build.dir / "ansible")
    status, output = run_ansible(
        build, "ansible-lint", "--offline", "--profile=production", "--strict", cwd=copy
    )
    assert status == 0, output
    assert "0 failure(s), 0 warning(s)" in output
