"""`--container`, compared with what the real Apptainer does."""

import json
import re
import shlex
import shutil

import pytest

from linkaudit.containers.root import ContainerRoot
from linkaudit.loader.environment import Environment
from tests.support.build import Build, audit_paths, list_problems, run_cli, run_command
from tests.support.components import require_stack, require_tool
from tests.support.containers import (
    LIBRARY_DIRECTORY,
    build_sif,
    create_image_tree,
    get_apptainer_path,
    run_in_container,
)
from tests.support.mpi import RUN_AS_ROOT, build_hello

LEAF = "int leaf(void) { return 0; }"
MAIN = "int leaf(void); int main(void) { return leaf(); }"
DRIVER = "int cuInit(void) { return 0; }"
NO_TMP = ["--no-mount", "tmp,cwd"]  # pytest's directories are in /tmp


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("image").resolve())
    tree = create_image_tree(build.dir / "tree")
    leaf = build.compile_library("tree/opt/lib/libleaf.so", LEAF)
    build.compile_program("tree/opt/bin/app", MAIN, leaf, rpath=False)
    stub = build.compile_library("stubs/libhostmpi.so.1", LEAF)
    build.compile_program("tree/opt/bin/mpi-app", MAIN, stub, rpath=False)
    stub = build.compile_library("stubs/libcuda.so.1", DRIVER)
    build.compile_program("tree/opt/bin/gpu-app", "int main(void) { cuInit(); }", stub, rpath=False)
    build.write_file(
        "tree/.singularity.d/env/10-docker2singularity.sh",
        'export PATH="/docker/bin:/usr/bin"\nexport D="${D:-"docker"}"\n',
    )
    return build_sif(
        tree,
        "export LD_LIBRARY_PATH=/opt/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\n"
        "export PATH=/opt/bin:$PATH A=image B=${B:-default} E=\nUNEXPORTED=1",
    )


def audit_in_container(image, target, options=(), env=None):
    variables = {"PATH": get_apptainer_path(), "HOME": "/root"} | (env or {})
    return audit_paths(target, container=image, container_args=map(str, options), env=variables)


def get_fix_options(report):
    (finding,) = [finding for finding in report.findings if finding.severity == "error"]
    return shlex.split(re.fullmatch("start the container with (.*), or install.*", finding.fix)[1])


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ("A=host B=host C=host D=host E=host LD_LIBRARY_PATH=/host", ""),
        ("APPTAINERENV_A=x SINGULARITYENV_A=y SINGULARITYENV_C=$B:y", ""),
        ("APPTAINERENV_LD_LIBRARY_PATH=/x APPTAINERENV_PREPEND_PATH=/first", ""),
        ("APPTAINERENV_APPEND_PATH=/last APPTAINERENV_HOME=/x", "--env A=1,B=2 --env C=3,4"),
        ("C=host APPTAINERENV_PATH=/usr/bin", "-e --env LD_LIBRARY_PATH=/y:$LD_LIBRARY_PATH"),
        ("C=host APPTAINERENV_A=variable", "--containall --env=A=option"),
        ("APPTAINERENV_C=$A", "--no-eval"),
    ],
)
def test_the_environment(image, variables, options):
    env = {"PATH": get_apptainer_path(), "HOME": "/root"}
    env |= dict(word.split("=") for word in variables.split())
    output = run_in_container(image, "env", options=options.split(), env=env).stdout
    expected = dict(line.split("=", 1) for line in output.splitlines())
    caller = Environment(env)
    actual = ContainerRoot(str(image), caller, options.split()).get_program_environment(caller)
    for name in [*"ABCDE", "UNEXPORTED", "PATH", "LD_LIBRARY_PATH", "HOME", "PWD"]:
        assert actual.variables.get(name) == expected.get(name), name


@pytest.mark.parametrize(
    ("options", "env", "is_visible"),
    [
        ("", {}, True),
        ("--contain", {}, False),
        ("--no-mount tmp", {}, False),
        ("--no-mount tmp -B DIR", {}, True),
        ("-cB DIR:DIR:ro", {}, True),
        ("-c --mount type=bind,src=DIR,dst=DIR", {}, True),
        ("-c", {"APPTAINER_BINDPATH": "DIR"}, True),
        ("-c --home DIR", {}, True),
    ],
)
def test_which_host_directories_are_visible(image, build, options, env, is_visible):
    path = build.write_file("file", "")
    options = options.replace("DIR", str(build.dir)).split()
    env = {name: str(build.dir) for name in env}
    result = run_in_container(image, "sh", "-c", f"test -e {path}", options=options, env=env)
    assert result.returncode == int(not is_visible), result.stderr
    root = ContainerRoot(str(image), Environment(env), options)
    assert bool(root.get_real_path(str(path))) == is_visible


def test_a_command_finds_its_library_through_the_images_environment(image):
    assert run_in_container(image, "app").returncode == 0
    assert run_cli("--container", image, "app", cwd="/").returncode == 0
    setting = "LD_LIBRARY_PATH=/other"
    assert run_in_container(image, "app", options=["--env", setting]).returncode == 127
    assert run_cli("--container", image, "--env", setting, "app", cwd="/").returncode == 1


def test_libraries_that_were_not_bound_with_the_hosts_mpi(image, build):
    fabric = build.compile_library("fabric/lib/libfabric.so.1", "", "-lm")
    mpi = build.compile_library("mpi/lib/libhostmpi.so.1", LEAF, fabric)
    options = [*NO_TMP, "-B", f"{mpi}:/.singularity.d/libs/{mpi.name}"]
    assert (
        "libfabric.so.1: cannot open" in run_in_container(image, "mpi-app", options=options).stderr
    )
    report = audit_in_container(image, "mpi-app", options)
    assert list_problems(report) == ["error missing-library"]
    options += get_fix_options(report)  # it covers libm, which only libfabric needs
    assert run_in_container(image, "mpi-app", options=options).returncode == 0
    assert list_problems(audit_in_container(image, "mpi-app", options)) == []


def test_a_modules_library_path_does_not_reach_the_container(image, build):
    mpi = build.compile_library("mpi/lib/libhostmpi.so.1", LEAF)
    env = {"LD_LIBRARY_PATH": mpi.parent}
    assert run_in_container(image, "mpi-app", env=env).returncode == 127
    options = get_fix_options(audit_in_container(image, "mpi-app", env=env))
    assert options == ["--env", f"LD_LIBRARY_PATH=/opt/lib:{mpi.parent}"]
    assert run_in_container(image, "mpi-app", options=options, env=env).returncode == 0
    assert list_problems(audit_in_container(image, "mpi-app", options, env)) == []


def test_the_real_mpich_runs_with_the_advised_binds(image, build):
    prefix = require_stack("mpich")
    source = "int main(void) { MPI_Init(0, 0); return MPI_Finalize(); }"
    program = build.compile_program("app/hello", source, prefix / "lib/libmpi.so")
    options = [*NO_TMP, "-B", f"{program.parent}:/app"]
    assert run_in_container(image, "/app/hello", options=options).returncode == 127
    options += get_fix_options(audit_in_container(image, program, options))
    assert str(prefix) in options
    result = run_in_container(image, "/app/hello", options=options)
    assert result.returncode == 0, result.stderr
    assert "error missing-library" not in list_problems(audit_in_container(image, program, options))


def test_a_driver_library_needs_the_nv_option(image, build, tmp_path):
    driver = build.compile_library("driver/libcuda.so.1", DRIVER)
    build.write_file("etc/nvliblist.conf", f"{driver}\n")
    config = shutil.copy(
        require_stack("apptainer") / "etc/apptainer/apptainer.conf", tmp_path / "etc"
    )
    assert run_in_container(image, "gpu-app").returncode == 127
    assert list_problems(audit_in_container(image, "gpu-app")) == []  # the host has no driver
    env = {"LD_LIBRARY_PATH": driver.parent, "APPTAINER_CONFIG_FILE": config}
    assert get_fix_options(audit_in_container(image, "gpu-app", env=env)) == ["--nv"]
    assert not audit_in_container(image, "gpu-app", ["--nv"], env).findings


def test_the_libraries_that_a_gpu_option_binds(image):
    """rocmliblist.conf lists libnuma, so this needs no GPU."""
    script = "cd /.singularity.d/libs; echo *"
    expected = run_in_container(image, "sh", "-c", script, options=["--rocm"]).stdout.split()
    assert "libnuma.so.1" in expected
    root = ContainerRoot(str(image), Environment({"PATH": get_apptainer_path()}), ["--rocm"])
    assert root.list_names("/.singularity.d/libs") == expected


@pytest.fixture
def old_image(build):
    """glibc 2.28, as in RHEL 8."""
    sysroot = require_stack("rhel8-sysroot") / "x86_64-conda-linux-gnu/sysroot"
    (build.dir / "old/lib64").mkdir(parents=True)
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(sysroot / "lib64" / name, build.dir / "old/lib64")
    stub = build.compile_library("stubs/libhostmpi.so.1", LEAF, "-nostdlib")
    source = "void _start(void) { _exit(leaf()); }"
    build.compile_program("old/opt/app", source, stub, "-nostartfiles", rpath=False)
    shutil.copy(build.compile_program("sh", "int main(void) {}", "-static"), build.dir / "old/opt")
    (build.dir / "old/bin").symlink_to("opt")
    return build_sif(build.dir / "old")


def test_a_host_library_needs_a_newer_glibc(old_image, build):
    source = f"{LEAF} void *start(void) {{ return dlopen(0, 0); }}"  # dlopen@GLIBC_2.34
    mpi = build.compile_library("mpi/lib/libhostmpi.so.1", source)
    (finding,) = audit_in_container(
        old_image, "/opt/app", env={"LD_LIBRARY_PATH": mpi.parent}
    ).findings
    assert "the host's copy needs GLIBC_2.34" in finding.fix
    options = ["-B", f"{mpi}:/.singularity.d/libs/{mpi.name}"]
    assert (
        "`GLIBC_2.34' not found" in run_in_container(old_image, "/opt/app", options=options).stderr
    )
    report = audit_in_container(old_image, "/opt/app", options)
    assert list_problems(report) == ["error missing-version"]
    assert "bind a build of libhostmpi.so.1 for an older glibc" in report.findings[0].fix
    build.compile_library("mpi/lib/libhostmpi.so.1", LEAF)
    assert run_in_container(old_image, "/opt/app", options=options).returncode == 0
    assert list_problems(audit_in_container(old_image, "/opt/app", options)) == []


def test_the_hosts_libc_is_not_to_be_bound_nor_removed(old_image, build):
    mpi = build.compile_library("mpi/lib/libhostmpi.so.1", LEAF)
    options = ["-B", f"/{LIBRARY_DIRECTORY}:/host", "--env", f"LD_LIBRARY_PATH=/host:{mpi.parent}"]
    assert run_in_container(old_image, "/opt/app", options=options).returncode != 0
    errors = [
        f
        for f in audit_in_container(old_image, "/opt/app", options).findings
        if f.severity == "error"
    ]
    assert errors
    assert all(finding.fix.startswith("bind only the libraries") for finding in errors)


def test_a_computed_library_path_is_not_checked(build):
    tree = create_image_tree(build.dir / "tree")
    leaf = build.compile_library("tree/opt/lib/libleaf.so", LEAF)
    build.compile_program("tree/opt/app", MAIN, leaf, rpath=False)
    build.compile_program("tree/opt/libdir", 'int main(void) { puts("/opt/lib"); }')
    image = build_sif(tree, "export LD_LIBRARY_PATH=$(/opt/libdir)")
    assert run_in_container(image, "/opt/app").returncode == 0
    report = audit_in_container(image, "/opt/app")
    assert (list_problems(report), list(report.targets.values())) == ([], [False])
    assert "compute LD_LIBRARY_PATH at run time" in report.skipped[0].reason


@pytest.fixture
def mpich_tree(build):
    """Debian's MPICH, with everything that it loads, in an image without Slurm or mpirun."""
    tree = create_image_tree(build.dir / "tree")
    program = build_hello(build, "debian-mpich", name="tree/opt/hello")
    for path in re.findall(r"=> (/\S+)", run_command(require_tool("ldd"), program).stdout):
        shutil.copy(path, tree / LIBRARY_DIRECTORY)
    return tree


@pytest.mark.parametrize("launcher", ["mpirun.mpich", "mpirun.openmpi"])
def test_mpirun_is_the_hosts(mpich_tree, launcher):
    options = ["--oversubscribe"] if launcher == "mpirun.openmpi" else []
    command = [require_tool(launcher), *options, "-n", "2", "apptainer", "-s", "exec", "--no-privs"]
    script = 'ip link set lo up; exec "$@"'
    result = run_command(
        *(require_tool("unshare"), "-n", "sh", "-c", script, "sh", *command),
        *(mpich_tree, "/opt/hello"),
        env={"PATH": get_apptainer_path(), "HOME": "/root", **RUN_AS_ROOT},
        cwd="/",
    )
    is_one_world = result.stdout.count("of 2") == 2
    assert is_one_world == (launcher == "mpirun.mpich"), result.stdout + result.stderr
    report = audit_paths("/opt/hello", container=mpich_tree, launch=launcher)
    assert ("error mpi-launch" not in list_problems(report)) == is_one_world


def test_the_scheduler_is_the_hosts(build, mpich_tree):
    tree, program = mpich_tree, mpich_tree / "opt/hello"
    conf = build.write_file("slurm.conf", "ClusterName=c\nSlurmctldHost=h\nMpiDefault=none\n")

    def list_launch_findings(*arguments):
        result = run_cli(*arguments, "--launch", "srun", "-f", "json", env={"SLURM_CONF": conf})
        findings = json.loads(result.stdout)["findings"]
        return [(f["severity"], f["message"]) for f in findings if f["rule"] == "mpi-launch"]

    expected = list_launch_findings(program)
    assert expected
    assert (
        list_launch_findings("--container", tree, "--container-args=-C", "/opt/hello") == expected
    )
