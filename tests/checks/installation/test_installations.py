import os
import tempfile
from pathlib import Path

import pytest

from tests.support.build import Build, audit_paths, list_findings, list_problems, run_command

OPEN_PAL = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
const char *opal_install_dirs[] = {PREFIX, "${exec_prefix}/bin", PREFIX "/share/openmpi"};
int opal_init(void) {
    char path[4096], *prefix = getenv("OPAL_PREFIX");
    sprintf(path, "%s/lib/openmpi/mca_shmem_mmap.so", prefix ? prefix : opal_install_dirs[0]);
    return !dlopen(path, RTLD_NOW);
}"""


def test_opal_prefix_repairs_a_moved_open_mpi(build):
    original, moved = build.dir / "ompi", build.dir / "moved"
    library = build.compile_library(
        "ompi/lib/libopen-pal.so.40", OPEN_PAL, f'-DPREFIX="{original}"'
    )
    build.compile_library("ompi/lib/openmpi/mca_shmem_mmap.so", "int component;")
    source = "int main(void) { return opal_init(); }"
    build.compile_program("ompi/bin/orterun", source, str(library), "-Wl,-rpath,$ORIGIN/../lib")
    assert list_findings(audit_paths(original)) == []

    original.rename(moved)
    assert run_command(moved / "bin/orterun").returncode == 1
    assert list_findings(audit_paths(moved)) == ["error mpi-prefix-moved"]
    env = {"OPAL_PREFIX": moved}
    assert run_command(moved / "bin/orterun", env=env).returncode == 0
    assert list_findings(audit_paths(moved, env=env)) == []


def test_a_preload_repairs_the_bundled_runtime_of_matlab(build):
    source, versions = "int rt_old() {} int rt_new() {}", "RT_1 { global: rt_old; local: *; };"
    bundled = build.compile_library("R/sys/os/glnxa64/librt6.so", source, versions=versions)
    newer = build.compile_library("new/librt6.so", source, versions=versions + "RT_2 { rt_new; };")
    libmex = build.compile_library("R/bin/glnxa64/libmex.so", "int mexPrintf() {}")
    host_source = "#include <dlfcn.h>\nint main(int c, char **v) { return !dlopen(v[1], 2); }"
    host = build.compile_program("R/bin/glnxa64/MATLAB", host_source, libmex, bundled)
    build.write_file("R/bin/matlab", "#!/bin/sh\n").chmod(0o755)
    (build.dir / "commands").mkdir()
    (build.dir / "commands/matlab").symlink_to(build.dir / "R/bin/matlab")
    mex_source = "void mexFunction() { mexPrintf(rt_new()); }"
    mex = build.compile_library("toolbox/solve.mexa64", mex_source, str(libmex), newer)
    assert list_problems(audit_paths(mex)) == []  # without MATLAB, libmex.so is not an error

    env = {"PATH": build.dir / "commands"}
    assert run_command(host, mex).returncode == 1
    report = audit_paths(mex, env=env)
    assert list_problems(report) == ["error missing-version"]
    assert f"LD_PRELOAD={newer}" in report.findings[0].fix
    env["LD_PRELOAD"] = newer
    assert run_command(host, mex, env=env).returncode == 0
    assert list_problems(audit_paths(mex, env=env)) == []


@pytest.mark.parametrize("fault", ["absent", "too-long", "crlf", "relative"])
def test_a_valid_first_line_repairs_a_script(build, fault):
    long_path = build.dir / ("d" * 250)
    long_path.symlink_to("/bin/sh")
    lines = {"absent": "/absent/sh", "too-long": long_path, "crlf": "/bin/sh\r", "relative": "sh"}
    script = build.write_file("bin/tool", f"#!{lines[fault]}\nexit 0\n")
    script.chmod(0o755)
    program = build.compile_program("bin/app", "int main(void) { return 0; }")
    with pytest.raises(OSError, match=r"No such file|Exec format"):
        run_command(script)
    for target in (script, program.parent):
        assert list_findings(audit_paths(target)) == ["error bad-interpreter"]

    script.write_text("#!/bin/sh\nexit 0\n")
    assert run_command(script).returncode == 0
    assert list_findings(audit_paths(program.parent)) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a program as another user")
@pytest.mark.parametrize("restricted_name", ["lib", "lib/libwork.so"])
def test_chmod_repairs_a_private_library(restricted_name):
    as_other_user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # pytest's directory is private
        build = Build(Path(name))
        library = build.compile_library("lib/libwork.so", "int work(void) { return 0; }")
        program = build.compile_program("app", "int main(void) { return work(); }", library)
        run_command("chmod", "-R", "go+rX", name)
        restricted = build.dir / restricted_name
        restricted.chmod(0o700)
        assert run_command(*as_other_user, program).returncode == 127
        report = audit_paths(program)
        assert list_findings(report) == ["warning library-permissions"]
        assert report.findings[0].fix.startswith(f"chmod o+rX {restricted};")
        for private_path in (program, build.dir):
            private_path.chmod(0o750)
            assert list_findings(audit_paths(program)) == []
            private_path.chmod(0o755)

        run_command("chmod", "o+rX", restricted)
        assert run_command(*as_other_user, program).returncode == 0
        assert list_findings(audit_paths(program)) == []
