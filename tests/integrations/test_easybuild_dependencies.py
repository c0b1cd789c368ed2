"""Packaging faults between an easyconfig and its dependencies, under real EasyBuild."""

import json
import re
import shutil

import pytest

from linkaudit.integrations import PATHS
from tests.support.build import Build, run_command
from tests.support.components import require_component, require_tool
from tests.support.easybuild import EasyBuild

HOOKS = f"--hooks={PATHS['easybuild-hooks']}"
RULE = "easybuild-dependency-mismatch"
STRICT = {"LINKAUDIT_OPTIONS": "--strict"}
DEPENDENCY = "dependencies = [('base', '1')]"
# libmunge.so.2 is on the system too, where munge_strerror returns a string.
BASE = """
CC='gcc -fPIC -x c - -x none'
echo 'long munge_strerror() { return 0; }' |
  $CC -shared -o $P/lib/libmunge.so.2 -Wl,-soname,libmunge.so.2
ln -s libmunge.so.2 $P/lib/libmunge.so
echo 'long f() { return 0; }' | $CC -shared -o $P/lib/libf.so
"""
# This bypasses EasyBuild's RPATH wrappers, and libexec is outside its RPATH check.
COMPILER = "CC='/usr/bin/gcc -B/usr/bin -fPIC -x c - -x none'; mkdir $P/libexec\n"


def find_system_directory():
    return run_command("gcc", "-print-file-name=libmunge.so.2").stdout.rpartition("/")[0]


@pytest.fixture(scope="module")
def eb(tmp_path_factory):
    require_component(find_system_directory(), "libmunge.so.2")
    eb = EasyBuild(Build(tmp_path_factory.mktemp("easybuild")))
    status, output = eb(eb.write_easyconfig("base", BASE), HOOKS)
    assert status == 0, output
    eb.library_directory = eb.get_install_directory("base") / "lib"
    return eb


def install_program(eb, name, symbol, flags, lines="", *options, **env):
    source = f"long {symbol}(); int main() {{ return {symbol}() != 0; }}"
    script = f"{COMPILER}echo '{source}' | $CC -o $P/libexec/app {flags}"
    return eb(eb.write_easyconfig(name, script, lines), HOOKS, "--force", *options, **env)


def run_in_modules(eb, script):
    prelude = 'module() { eval "$($LMOD_CMD bash "$@")"; }; '
    env = eb.env | {"MODULEPATH": eb.prefix / "modules/all"}
    return run_command("bash", "-c", prelude + script, env=env)


def run_program(eb, name):
    return run_in_modules(eb, f"module load {name}; $EBROOT{name.upper()}/libexec/app").returncode


def get_fix(output):
    return re.search(r"^  fix +(.*)", output, re.MULTILINE)[1]


def get_loaded_environment(eb):
    output = run_in_modules(eb, "module load base; env -0").stdout
    return dict(item.split("=", 1) for item in output.split("\0") if item)


def test_the_library_path_of_the_shell_that_starts_eb_hides_no_missing_library(eb):
    flags = f"-L{eb.library_directory} -lf"
    status, output = install_program(eb, "shell", "f", flags, LD_LIBRARY_PATH=eb.library_directory)
    assert status != 0
    assert "error[missing-library]" in output
    assert "LINKAUDIT_LIBRARY_PATH" in output
    assert "export " not in output
    advised_flag = f"-Wl,-rpath,{eb.library_directory}"
    assert get_fix(output) == (
        f"list base/1 in the easyconfig's dependencies, and relink app with {advised_flag}"
    )

    status, output = install_program(eb, "shell", "f", f"{flags} {advised_flag}", DEPENDENCY)
    assert (status, run_program(eb, "shell")) == (0, 0), output
    assert "ok=1  warning=0" in output


def test_a_site_can_name_the_library_path_of_all_users(eb):
    flags, directory = f"-L{eb.library_directory} -lf", eb.build.dir / "site"
    directory.mkdir()
    shutil.copy(eb.library_directory / "libf.so", directory)
    status, output = install_program(eb, "site", "f", flags, LINKAUDIT_LIBRARY_PATH=directory)
    assert status == 0, output
    assert "ok=1  warning=0" in output


def test_a_module_loaded_in_the_shell_counts_only_if_it_is_a_dependency(eb):
    env, option = get_loaded_environment(eb), "--detect-loaded-modules=ignore"
    status, output = install_program(eb, "loaded", "f", "-lf", "", option, **env)
    assert status != 0
    assert "error[missing-library]" in output
    status, output = install_program(eb, "loaded", "f", "-lf", DEPENDENCY, option, **env)
    assert (status, run_program(eb, "loaded")) == (0, 0), output


def test_a_module_with_a_prerequisite_is_audited_in_the_environment_of_the_shell(eb):
    lines, env = "modluafooter = 'prereq(\"base\")'", get_loaded_environment(eb)
    status, output = install_program(
        eb, "prereq", "f", "-lf", lines, "--detect-loaded-modules=ignore", **env
    )
    assert status == 0, output
    assert "prereq/1 loads only after other modules" in output


def test_an_rpath_to_the_system_bypasses_a_dependency(eb):
    flags = f"-lmunge -Wl,--disable-new-dtags,-rpath,{find_system_directory()}"
    status, output = install_program(eb, "bypass", "munge_strerror", flags, DEPENDENCY, **STRICT)
    assert status != 0
    assert f"warning[{RULE}]" in output

    assert eb("bypass-1.eb", HOOKS, "--force")[0] == 0
    assert run_program(eb, "bypass") == 1
    command = f"{require_tool('linkaudit')} modules bypass base --format json"
    (finding,) = json.loads(run_in_modules(eb, command).stdout)["findings"]
    assert (finding["rule"], finding["severity"]) == (RULE, "warning")

    flags = re.search(r"-Wl,\S+", get_fix(output))[0] + f" {flags}"
    status, output = install_program(eb, "bypass", "munge_strerror", flags, DEPENDENCY)
    assert (status, run_program(eb, "bypass")) == (0, 0), output
    assert "ok=1  warning=0" in output


def test_the_system_replaces_a_build_dependency(eb):
    status, output = install_program(eb, "tool", "munge_strerror", "-lmunge", f"build{DEPENDENCY}")
    assert status == 0
    assert f"warning[{RULE}]" in output
    assert run_command(eb.get_install_directory("tool") / "libexec/app").returncode == 1
    assert get_fix(output) == "move base/1 from builddependencies to dependencies in the easyconfig"

    status, output = install_program(eb, "tool", "munge_strerror", "-lmunge", DEPENDENCY)
    assert (status, run_program(eb, "tool")) == (0, 0), output


def test_an_rpath_to_an_undeclared_installation_is_a_warning(eb):
    flags = f"-L{eb.library_directory} -lf -Wl,-rpath,{eb.library_directory}"
    status, output = install_program(eb, "undeclared", "f", flags)
    assert status == 0, output
    assert f"warning[{RULE}]" in output
    assert get_fix(output) == "list base/1 in the easyconfig's dependencies"


@pytest.mark.parametrize(
    ("name", "script", "lines", "is_reported"),
    [
        ("wrapper", "ln -s $(gcc -print-file-name=libmunge.so.2) $P/lib", "", False),
        (
            "private",
            BASE,
            'modluafooter = \'unsetenv("LD_LIBRARY_PATH") unsetenv("LIBRARY_PATH")\'',
            False,
        ),
        ("soname", BASE.replace("libmunge.so.2", "libmunge.so.9"), "", True),
    ],
)
def test_a_dependency_that_does_not_export_another_copy_of_the_library(
    eb, name, script, lines, is_reported
):
    assert eb(eb.write_easyconfig(name, script, lines))[0] == 0
    lines = f"dependencies = [('{name}', '1')]"
    status, output = install_program(eb, f"{name}user", "munge_strerror", "-l:libmunge.so.2", lines)
    assert status == 0, output
    assert (f"warning[{RULE}]" in output) == is_reported
