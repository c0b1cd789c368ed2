import json
import shutil
from pathlib import Path

import pytest

from linkaudit.loader.root import Root
from linkaudit.site.condor_config import CondorConfig
from tests.support.build import run_cli, run_command
from tests.support.components import (
    require_debian_12,
    require_package_file,
    require_stack,
    require_tool,
)
from tests.support.mpi import LIB, build_old_libslurm, build_slurm_plugin, write_slurm_conf


def read_site_report(*words, env=None):
    done = run_cli("site", "--format", "json", *words, env=env)
    assert done.returncode == 0, done.stderr
    return {entry["name"]: entry for entry in json.loads(done.stdout)["schedulers"]}


def get_fact_values(entry, name):
    return [fact["value"] for fact in entry["facts"] if fact["name"] == name]


def test_debians_slurm_is_what_its_commands_report(build):
    require_debian_12("Slurm")
    env = write_slurm_conf(build, "MpiDefault=pmi2")
    slurm = read_site_report(env=env)["slurm"]
    assert (
        slurm["version"]
        == run_command(require_tool("srun"), "--version", env=env).stdout.split()[1]
    )
    listed = run_command("srun", "--mpi=list", env=env)
    available_types = {word for word in (listed.stdout + listed.stderr).split() if word.islower()}
    assert (
        {"none", "pmi2", "pmix", "pmix_v4"}
        <= set(get_fact_values(slurm, "PMI plugin"))
        <= available_types
    )
    assert get_fact_values(slurm, "PMIx for pmix")[0].startswith("4.2")
    assert get_fact_values(slurm, "MpiDefault") == ["pmi2"]
    assert all(fact["evidence"] for fact in slurm["facts"])


def test_path_chooses_among_slurms_and_a_library_path_does_not():
    prefix = require_stack("slurm")
    expected_version = next(prefix.glob("conda-meta/slurm-*")).name.split("-")[1]
    assert read_site_report("--env", f"PATH={prefix}/bin")["slurm"]["version"] == expected_version
    assert (
        read_site_report("--env", f"LD_LIBRARY_PATH={prefix}/lib/slurm")["slurm"]["version"]
        != expected_version
    )


def test_assuming_overrides_a_fact():
    slurm = read_site_report("--assume", "slurm=25.05")["slurm"]
    assert (slurm["version"], get_fact_values(slurm, "library")) == ("25.05", ["libslurm.so.43"])
    assert get_fact_values(slurm, "accepts clients") == ["23.11 to 25.05"]
    assert list(read_site_report("--assume", "slurm=none", "--assume", "SGE=present")) == [
        "gridengine"
    ]


def test_a_library_alone_is_no_scheduler(build):
    build_old_libslurm(build, 38, "22.05.8", directory="usr")
    assert "no scheduler" in run_cli("site", "--sysroot", build.dir).stdout
    build.write_file("etc/slurm/slurm.conf", "ClusterName=a\n")
    assert read_site_report("--sysroot", build.dir)["slurm"]["version"] == "22.05.8"


def test_a_configless_node_image(build):
    build_slurm_plugin(build, "usr/lib64/slurm/auth_munge.so", "auth/munge", "24.11.3")
    build.write_file("var/spool/conf-cache/slurm.conf", "Include /etc/more.conf\n")
    build.write_file("etc/more.conf", "MpiDefault=pmix\n")
    (build.dir / "run/slurm").mkdir(parents=True)
    (build.dir / "run/slurm/conf").symlink_to("/var/spool/conf-cache")
    slurm = read_site_report("--sysroot", build.dir)["slurm"]
    assert (slurm["version"], get_fact_values(slurm, "MpiDefault")) == ("24.11.3", ["pmix"])


@pytest.mark.parametrize(
    ("name", "version", "files", "env"),
    [
        (
            "slurm",
            "23.02.7",
            {
                "usr/bin/srun": "",
                "usr/include/slurm/slurm_version.h": "#define SLURM_VERSION_NUMBER 0x170207\n",
            },
            [],
        ),
        (
            "openpbs",
            "23.06.06",
            {"etc/pbs.conf": "PBS_HOME=/p\r\n", "p/pbs_version": "23.06.06\n"},
            [],
        ),
        ("torque", "6.1.3", {"var/spool/torque/server_name": "h"}, ["PBS_VERSION=TORQUE-6.1.3"]),
        (
            "lsf",
            "10.1",
            {"l/lsf.conf": ""},
            ["LSF_ENVDIR=/l", "LSF_LIBDIR=/l/10.1/linux-x86_64/lib"],
        ),
        (
            "slurm",
            "24.05.2",
            {"etc/slurm.conf": "", "usr/lib64/pkgconfig/slurm.pc": "Version: 24.05.2\n"},
            [],
        ),
        (
            "lsf",
            "10.1",
            {"etc/lsf.conf": "LSF_TOP=/l\n", "l/9.1/linux/lib/x": "", "l/10.1/linux/lib/x": ""},
            [],
        ),
        ("lsf", "9.1", {"etc/lsf.conf": 'LSF_VERSION="9.1"\n'}, []),
        (
            "flux",
            "0.73.0",
            {"usr/bin/flux": "", "usr/lib64/pkgconfig/flux-core.pc": "Version: 0.73.0\n"},
            [],
        ),
        (  # Open Cluster Scheduler, after a patch release
            "gridengine",
            "9.0.12",
            {
                "s/default/common/bootstrap": "# Version: 9.0.2\n",
                "s/inst_sge": 'SGE_VERSION="9.0.12"',
            },
            ["SGE_ROOT=/s"],
        ),
        (
            "gridengine",
            "9.1",
            {"s/default/common/bootstrap": "# Version: 9.1.2\n"},
            ["SGE_ROOT=/s"],
        ),
        ("gridengine", None, {"s/c/common/bootstrap": ""}, ["SGE_ROOT=/s", "SGE_CELL=c"]),
    ],
)
def test_each_scheduler_in_an_image(build, name, version, files, env):
    for path, text in files.items():
        build.write_file(path, text).chmod(0o755)
    scheduler = read_site_report("--sysroot", build.dir, *(f"--env={setting}" for setting in env))
    assert {key: entry["version"] for key, entry in scheduler.items()} == {name: version}


def test_the_real_grid_engine_and_htcondor_state_their_versions(build):
    build.write_file("default/common/bootstrap", "")
    (build.dir / "lib/lx-amd64").mkdir(parents=True)
    drmaa = require_package_file(
        "/usr/lib/gridengine-drmaa/lib/libdrmaa.so.1.0", "gridengine-drmaa1.0"
    )
    shutil.copy(drmaa, build.dir / "lib/lx-amd64")
    prefix = require_stack("htcondor")
    env = {"SGE_ROOT": build.dir, "PATH": prefix / "bin", "CONDOR_CONFIG": "ONLY_ENV"}
    scheduler = read_site_report(env=env)
    assert scheduler["gridengine"]["version"] == "8.1.9"
    assert (
        scheduler["htcondor"]["version"] == run_command("condor_version", env=env).stdout.split()[1]
    )
    assert Path(LIB, "slurm-wlm").samefile(
        get_fact_values(scheduler["slurm"], "plugin directory")[0]
    )


@pytest.mark.parametrize(
    "text",
    [
        "X = a\nx = $(X), b\n",
        "X = $(Y) $(Z:c)\r\nY = late\r\n",
        "X = a, \\\n# note \\\n  b\n",
        "X = a, \\\n# note\nY = b\n",
        "X = a # not a comment\n",
        "X = a\nif defined Y\nX = b\nelif true\nX = c\nelse\nX = d\nendif\n",
        "X = a\nif ! defined Y\nX = b\nendif\n",
        "X = a\ninclude : $(CONFIG_ROOT)/d/1\ninclude ifexist : /absent\n",
        "X = a\nLOCAL_CONFIG_DIR = $(CONFIG_ROOT)/d\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)/local\n",
        "X = a\nY @=end\nX = b\n@end\n",
    ],
)
def test_htcondors_configuration_is_read_as_htcondor_reads_it(build, text):
    for name in ("d/1", "d/2", "d/2~", "local"):
        build.write_file(name, f"X = $(X) {name}\n")
    path = build.write_file("condor_config", text)
    done = run_command(
        require_stack("htcondor") / "bin/condor_config_val", "X", env={"CONDOR_CONFIG": path}
    )
    assert CondorConfig(Root(), str(path), {}).get_value("X").text == done.stdout.strip()


def test_a_macro_or_include_that_never_ends(build):
    path = build.write_file(
        "condor_config", "A = $(B)$(B)\nB = $(A)$(A)\ninclude : condor_config\n"
    )
    config = CondorConfig(Root(), str(path), {})
    assert len(config.get_value("A").text) < 1 << 20
    assert config.problems == [f"{path}: includes itself"]
