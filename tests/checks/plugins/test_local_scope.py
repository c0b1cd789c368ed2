from tests.support.build import audit_paths, list_problems
from tests.support.components import REPOSITORY, require_debian_12, require_package_file
from tests.support.plugins import compile_extension, run_python

ENV = {"SLURM_CONF": REPOSITORY / "samples/dakota/slurm.conf"}
# Loads Slurm's authentication plugin, and talks to no daemon.
LOADS_A_PLUGIN = "(slurm_init(0), slurm_auth_init(0))"


def test_libslurm_through_a_python_extension(build):
    require_debian_12("Slurm")
    slurm = require_package_file("/usr/lib/x86_64-linux-gnu/libslurm.so", "libslurm-dev")
    plugin = compile_extension(build, "jobs/api", LOADS_A_PLUGIN, slurm, rpath=False)
    assert "undefined symbol" in run_python(build, "import jobs.api", env=ENV).stderr
    report = audit_paths(plugin, env=ENV)
    assert list_problems(report) == ["error slurm-plugins-hidden"]

    fix = report.findings[0].fix
    path, advice = fix.split()[1], fix.partition(": ")[2].partition(");")[0]
    build.write_file(
        "site-packages/jobs/__init__.py", f"import ctypes\npath = {path!r}\n{advice}\n"
    )
    assert run_python(build, "import jobs.api", env=ENV).returncode == 0
    assert list_problems(audit_paths(plugin, env=ENV)) == []


def test_host_lists_need_no_plugin(build):
    slurm = require_package_file("/usr/lib/x86_64-linux-gnu/libslurm.so", "libslurm-dev")
    plugin = compile_extension(
        build, "hosts/api", '!slurm_hostlist_create("n[1-2]")', slurm, rpath=False
    )
    assert run_python(build, "import hosts.api", env=ENV).returncode == 0
    assert list_problems(audit_paths(plugin, env=ENV)) == []
