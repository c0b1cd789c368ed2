"""Fixes from a module tree or a Spack store, and other launches, with the real tools."""

import shlex

from linkaudit.audit_units import check_modules
from tests.fixes.shell import list_commands, paste_commands
from tests.support.build import audit_paths, list_problems, run_command
from tests.support.components import require_stack
from tests.support.modules import ModuleTree, both_tools
from tests.support.mpi import build_hello, write_slurm_conf
from tests.support.numerics import find_real_library
from tests.support.slurm import run_in_slurm, run_isolated
from tests.support.spack import SpackStore

CALL_F = "int main(void) { return f(); }"
DEFINE_F = "int f(void) { return 0; }"
RUNPATH = "-Wl,--enable-new-dtags"


def create_tree(build, tool, *flags, rpath=False):
    """`app` needs f/2 without loading it. f/1 lacks its symbol."""
    tree = ModuleTree(build.dir, tool)
    build.compile_library("apps/f/1/lib/libf.so", "")
    library = build.compile_library("apps/f/2/lib/libf.so", DEFINE_F)
    program = build.compile_program("apps/app/bin/app", CALL_F, library, *flags, rpath=rpath)
    for name in ("f/1", "f/2"):
        tree.add(name, "conflict f", prefix=build.dir / "apps" / name)
    tree.add("app/1", f"prepend-path PATH {program.parent}")
    return tree, program


def verify_module_fix(tree, names, report, program):
    assert tree.run(names, program).returncode != 0
    function = f'module() {{ eval "$({shlex.quote(str(tree.command))} bash "$@")"; }}'
    setup = f"{function}\nmodule load {names}"
    variables = paste_commands(list_commands(report), env=tree.env, setup=setup, shell="bash")
    assert run_command(program.name, env=variables).returncode == 0
    assert list_problems(audit_paths(program, env=variables)) == []


@both_tools
def test_module_load(build, tool):
    tree, program = create_tree(build, tool)
    report = tree.audit("app")
    assert list_commands(report) == ["module load f/2"]
    assert report.findings[0].fix.startswith("load the module f/2; to make that last, relink app")
    verify_module_fix(tree, "app/1", report, program)


@both_tools
def test_module_swap(build, tool):
    tree, program = create_tree(build, tool)
    report = check_modules(["f/1", "app/1"], paths=[program], env=tree.env)
    assert list_commands(report) == ["module swap f/1 f/2"]
    verify_module_fix(tree, "f/1 app/1", report, program)


@both_tools
def test_module_unload(build, tool):
    tree, program = create_tree(build, tool, RUNPATH, rpath=True)
    (tree.dir / "Core/f/2").unlink()
    report = check_modules(["f/1", "app/1"], paths=[program], env=tree.env)
    assert set(list_commands(report)) == {"module unload f/1"}
    verify_module_fix(tree, "f/1 app/1", report, program)


def test_check_names_the_module_and_executes_no_modulefile(build):
    tree, program = create_tree(build, "lmod")
    marker = build.dir / "executed"
    tree.add("f/2", f"close [open {marker} w]", prefix=build.dir / "apps/f/2")
    report = audit_paths(program, env=tree.env)
    assert "apps/f/2/lib (of the module f/2) first in LD_LIBRARY_PATH" in report.findings[0].fix
    assert run_command(program, env=paste_commands(list_commands(report))).returncode == 0
    assert not marker.exists()


def test_library_of_another_spack_package(build):
    store = SpackStore(build)
    dependency = store.add("f")
    library = store.compile_library(dependency, "libf.so")
    program = store.compile_program(store.add("app", needs=[dependency]), library, rpath=False)
    assert run_command(program).returncode == 127
    for report in (store.audit("app"), audit_paths(program)):
        variables = paste_commands(list_commands(report))
        assert run_command(program, env=variables).returncode == 0
        assert list_problems(store.audit("app", env=variables)) == []


def test_default_srun_type_and_explicit_launch(build):
    program = build_hello(build, "debian-mpich")
    env = write_slurm_conf(build, "MpiDefault=pmix")
    tags = ["mpi-launch"]
    exports = list_commands(audit_paths(program, env=env, tags=tags))
    assert exports == ["export SLURM_MPI_TYPE=pmi2"]
    assert (
        list_problems(audit_paths(program, env=paste_commands(exports, env=env), tags=tags)) == []
    )
    (launch,) = list_commands(audit_paths(program, env=env, launch="srun --mpi=pmix -n 2"))
    assert launch == f"srun --mpi=pmi2 -n 2 {program}"
    script = "\n".join([launch, *exports, f"srun -n 2 {program}"])
    variables = {"HOME": "/nonexistent", "UCX_TLS": "self,sm"}
    result = run_in_slurm(script, conf=["MpiDefault=pmix"], env=variables, cwd=build.dir)
    assert result.stdout.count("rank 1 of 2") == 2, result.stderr


def test_own_launcher_goes_on_the_path(build):
    program, prefix = build_hello(build, "mpich"), require_stack("mpich")
    env = {"PATH": f"{require_stack('openmpi')}/bin:/usr/bin:/bin"}
    report = audit_paths(program, env=env, tags=["mpi-launcher-foreign"])
    variables = paste_commands(list_commands(report), env=env)
    assert variables["PATH"] == f"{prefix}/bin:{env['PATH']}"
    assert list_problems(audit_paths(program, env=variables, tags=["mpi-launcher-foreign"])) == []
    script = f"hostname localhost; ip link set lo up; mpirun -n 2 {program}"
    variables |= {"PATH": variables["PATH"] + ":/usr/sbin", "UCX_TLS": "self,sm"}
    assert "rank 1 of 2" in run_isolated("bash", "-c", script, env=variables, stdin="").stdout


def test_link_order_of_mkl_and_fftw(build):
    source = """#include <fftw3.h>
    int main(void) {
      double in[4] = {1, 1, 1, 1}, out[4] = {};
      fftw_execute(fftw_copy_plan(fftw_plan_r2r_1d(4, in, out, FFTW_R2HC, FFTW_ESTIMATE)));
      return out[0] < 3.99;
    }"""
    libraries = map(find_real_library, ["libmkl_rt.so.*", "libfftw3.so.*"])
    flag = f"-I{require_stack('numerics')}/include"
    program = build.compile_program("app", source, flag, *libraries)
    env = {"MKL_THREADING_LAYER": "SEQUENTIAL"}
    assert run_command(program, env=env).returncode != 0
    # Setuid files are not patched, and ignore LD_PRELOAD.
    program.chmod(0o4755)
    assert list_commands(audit_paths(program)) == []
    program.chmod(0o755)
    paste_commands(list_commands(audit_paths(program)))
    assert run_command(program, env=env).returncode == 0
    assert list_problems(audit_paths(program)) == []
