"""The configuration reader against the real condor_config_val."""

import os
import sys

import pytest

from linkaudit.loader.root import Root
from linkaudit.site.condor_config import CondorConfig
from tests.support.build import run_cli
from tests.support.components import require_stack, require_tool
from tests.support.slurm import run_isolated

SECRET = "s3cr3tT0ken"


def query_htcondor(path, name, **variables):
    command = require_stack("htcondor") / "bin/condor_config_val"
    return run_isolated(command, name, env={"CONDOR_CONFIG": path, **variables})


@pytest.fixture
def write_config(build):
    short_name = os.uname().nodename.partition(".")[0]
    for name in ("d/1", "d/2.sh", "d/sub/3", "e/1", "local", "LINUX", f"{short_name}.local"):
        build.write_file(name, f"X = $(X) {name}\n")
    build.write_file("changes_directory", "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/e\n")
    build.write_file("changes_file", "LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/local\n")
    return lambda text: build.write_file("condor_config", f"X = a\nR = $(CONFIG_ROOT)\n{text}\n")


@pytest.mark.parametrize(
    "text",
    [
        "LOCAL_CONFIG_FILE = $(R)/$(HOSTNAME).local",
        "LOCAL_CONFIG_FILE = $(R)/$(OPSYS)",
        "LOCAL_CONFIG_FILE = $(R)/$ENV(SITE_FILE), $(R)/$ENV(UNSET:LINUX)",
        "LOCAL_CONFIG_FILE = $(R)/changes_file",
        "LOCAL_CONFIG_DIR = $(R)/d\nLOCAL_CONFIG_FILE = $(R)/changes_directory",
        "LOCAL_CONFIG_DIR = $(R)/d\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ^1$",
        "LOCAL_CONFIG_FILE = /absent\nREQUIRE_LOCAL_CONFIG_FILE = False",
        "X = $(ARCH) $(UNAME_ARCH) $(RELEASE_DIR)",
        "X : b",
        "[section]\nuse ROLE : Execute\nwarning : text",
        "N = X\n$(N) = b",
    ],
)
def test_values_equal_htcondors(write_config, text):
    path = write_config(text)
    config = CondorConfig(Root(), str(path), {"SITE_FILE": "local"})
    expected = query_htcondor(path, "X", SITE_FILE="local").stdout.strip()
    assert (config.get_value("X").text, config.problems) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        SECRET,
        f"KEY-NAME = {SECRET}",
        f"error : {SECRET}",
        "LOCAL_CONFIG_FILE = /absent",
        "if true",
        "endif",
    ],
)
def test_a_configuration_that_htcondor_rejects_is_a_problem_without_its_text(write_config, text):
    path = write_config(text)
    assert query_htcondor(path, "X").returncode != 0
    (problem,) = CondorConfig(Root(), str(path), {}).problems
    assert SECRET not in problem


@pytest.mark.parametrize(
    "text",
    [
        f"LOCAL_CONFIG_FILE = /bin/fetch --token={SECRET} |",
        f"include command : /bin/fetch --token={SECRET}",
        f"include : /bin/fetch --token={SECRET} |",
        "LOCAL_CONFIG_FILE = $(R)/$(IP_ADDRESS)\nREQUIRE_LOCAL_CONFIG_FILE = false",
        "LOCAL_CONFIG_DIR = $(R)/$(OPSYSANDVER)",
        "LOCAL_CONFIG_DIR = $(ETC)/config.d",
        "include ifexist : $RANDOM_CHOICE(a,b)",
        "if version > 8\nLOCAL_CONFIG_DIR = $(R)/d\nendif",
    ],
)
def test_a_source_that_files_do_not_determine_is_not_dropped_silently(write_config, text):
    (problem, *_) = CondorConfig(Root(), str(write_config(text)), {}).problems
    assert ("condor_config" in problem, SECRET in problem) == (True, False)


def test_uncertainty_follows_includes_and_macros(write_config):
    path = write_config("if version > 8\ninclude : local\nendif\nY = $(X)\nZ = 1")
    config = CondorConfig(Root(), str(path), {})
    assert [config.is_uncertain(name) for name in "XYZ"] == [True, True, False]


def test_the_configuration_in_condors_home_directory(build):
    home = build.dir / "home/condor"
    build.write_file("home/condor/condor_config", "LOCAL_CONFIG_FILE = $(TILDE)/local\n")
    build.write_file("home/condor/local", "STARTD_ATTRS = FromHome\n")
    passwd = build.write_file(
        "passwd", f"root:x:0:0::/:/bin/sh\ncondor:x:64:64::{home}:/bin/false\n"
    )
    script = f"""{require_tool("mount")} --bind {passwd} /etc/passwd
        {require_stack("htcondor")}/bin/condor_config_val STARTD_ATTRS
        {sys.executable} -m linkaudit site"""
    expected, _, output = run_isolated("sh", "-c", script).stdout.partition("\n")
    assert (expected, expected in output) == ("FromHome", True)


def test_site_does_not_print_a_line_that_a_trailing_backslash_joins(build):
    text = f"STARTD_ATTRS = A, \\\nTOKEN = {SECRET}\nDedicatedScheduler = {SECRET}\n"
    output = run_cli("site", env={"CONDOR_CONFIG": build.write_file("config", text)}).stdout
    assert ("config line 1" in output, SECRET in output) == (True, False)
