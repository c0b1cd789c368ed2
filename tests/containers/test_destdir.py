"""`--destdir`, compared with really installing in a private mount namespace."""

import os
import shlex

import pytest

from tests.support.build import audit_paths, list_problems, run_cli, run_command
from tests.support.components import require_component, require_tool

MAKEFILE = """\
install:
\tmkdir -p $(DESTDIR)$(PREFIX)/bin $(DESTDIR)$(LIBDIR)
\techo 'int leaf(void) { return 0; }' | gcc -xc - -shared -fPIC -Wl,-soname,libleaf.so.1 \
-o $(DESTDIR)$(LIBDIR)/libleaf.so.1.0
\tln -s $(LINKDIR)libleaf.so.1.0 $(DESTDIR)$(LIBDIR)/libleaf.so.1
\techo 'int leaf(void); int main(void) { return leaf(); }' | gcc -xc - -xnone $(LDFLAGS) \
$(DESTDIR)$(LIBDIR)/libleaf.so.1.0 -o $(DESTDIR)$(PREFIX)/bin/leaf-app
\techo text > $(DESTDIR)$(PREFIX)/bin/leaf-notes
"""


def stage_install(build, prefix, *variables):
    build.write_file("Makefile", MAKEFILE)
    stage = build.dir / "stage"
    defaults = (f"DESTDIR={stage}", f"PREFIX={prefix}", f"LIBDIR={prefix}/lib")
    result = run_command(require_tool("make"), "install", *defaults, *variables, cwd=build.dir)
    assert result.returncode == 0, result.stderr
    return stage


def install_and_run(build, program):
    """Unpack over overlays of the system's directories, hide the stage, and run ldconfig."""
    require_component(os.geteuid() == 0, "root, for a mount namespace")
    layers = build.dir / "layers"
    layers.mkdir()
    script = f"""set -e
        cd {shlex.quote(str(layers))}; mount -t tmpfs none .; cd "$PWD"
        for name in usr opt etc var/cache; do
            mkdir -p $name/upper $name/work
            mount -t overlay none -o lowerdir=/$name,upperdir=$name/upper,workdir=$name/work /$name
        done
        (cd ../stage; tar c *) | tar x -C / --keep-directory-symlink --no-overwrite-dir
        mount -t tmpfs none ../stage
        {require_tool("ldconfig")} -X
        exec {program}"""
    return run_command(require_tool("unshare"), "-mn", "sh", "-c", script)


@pytest.mark.parametrize(
    ("prefix", "variables", "exit_status"),
    [
        ("/opt/leaf", ["LDFLAGS=-Wl,-rpath,/opt/leaf/lib"], 0),
        ("/opt/leaf", ["LDFLAGS=-Wl,-rpath,/opt/leaf/lib", "LINKDIR=/opt/leaf/lib/"], 0),
        ("/opt/leaf", ["LDFLAGS=-Wl,-rpath,'$$ORIGIN/../lib'"], 0),
        ("/usr/local", [], 0),  # through ldconfig
        ("/usr", ["LIBDIR=/lib"], 0),  # a directory in the stage, and a symlink on the host
        ("/opt/leaf", ["LDFLAGS=-Wl,-rpath,$(DESTDIR)/opt/leaf/lib"], 127),
        ("/usr/local", ["LINKDIR=$(DESTDIR)$(LIBDIR)/"], 127),
        ("/opt/leaf", [], 127),
    ],
)
def test_the_verdict_is_that_of_the_real_installation(build, prefix, variables, exit_status):
    stage, program = stage_install(build, prefix, *variables), f"{prefix}/bin/leaf-app"
    result = install_and_run(build, program)
    assert result.returncode == exit_status, result.stderr
    for target in (stage, f"{stage}{program}", program):
        report = audit_paths(target, destdir=stage)
        assert ("error missing-library" in list_problems(report)) == bool(exit_status)
        assert exit_status or not list_problems(report)
        assert all("leaf" in os.path.basename(target.path) for target in report.targets)
        assert program in [target.path for target in report.targets]


def test_a_staged_ld_so_conf_entry_applies(build):
    stage = stage_install(build, "/opt/leaf")
    build.write_file("stage/etc/ld.so.conf.d/leaf.conf", "/opt/leaf/lib\n")
    assert install_and_run(build, "/opt/leaf/bin/leaf-app").returncode == 0
    assert list_problems(audit_paths(stage, destdir=stage)) == []


def test_a_stage_inside_the_build_directory(build):
    stage = stage_install(build, "/opt/leaf", "LDFLAGS=-Wl,-rpath,$(DESTDIR)/opt/leaf/lib")
    assert run_command(stage / "opt/leaf/bin/leaf-app").returncode == 0
    result = run_cli("--destdir", "stage", "--build-dir", ".", "stage", cwd=build.dir)
    assert result.returncode == 1
    assert "(staging directory, deleted after the installation)" in " ".join(result.stdout.split())
