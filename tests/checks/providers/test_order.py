"""A split FFTW, a slow CBLAS and the order of OpenMP run-times."""

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_package_file, require_stack
from tests.support.numerics import create_symlink, find_real_library

FFT = """
#include <fftw3.h>
int main(void) {
  double in[4] = {1, 1, 1, 1}, out[4] = {};
  fftw_plan plan = %s;
  if (!plan) return 1;
  fftw_execute(plan);
  return out[0] < 3.99;
}
"""
HALF_COMPLEX = "fftw_plan_r2r_1d(4, in, out, FFTW_R2HC, FFTW_ESTIMATE)"
SEQUENTIAL = {"MKL_THREADING_LAYER": "SEQUENTIAL"}


def build_fft_program(build, plan, *libraries):
    return build.compile_program(
        "app", FFT % plan, f"-I{require_stack('numerics')}/include", *libraries
    )


def test_mkl_ahead_of_fftw_leaves_it_only_some_calls(build):
    mkl, fftw = find_real_library("libmkl_rt.so.*"), find_real_library("libfftw3.so.*")
    # MKL has no fftw_copy_plan, and FFTW's takes one of MKL's plans for its own.
    plan = f"fftw_copy_plan({HALF_COMPLEX})"
    app = build_fft_program(build, plan, mkl, fftw)
    assert run_command(app, env=SEQUENTIAL).returncode != 0
    report = audit_paths(app)
    assert list_problems(report) == ["error fftw-split"]
    assert "fftw_copy_plan" in dict(report.findings[0].details)

    preloaded = SEQUENTIAL | {"LD_PRELOAD": fftw}
    assert run_command(app, env=preloaded).returncode == 0
    assert list_problems(audit_paths(app, env=preloaded)) == []
    build_fft_program(build, plan, fftw, mkl)
    assert run_command(app, env=SEQUENTIAL).returncode == 0
    assert list_problems(audit_paths(app)) == []


def test_mkl_s_wrappers_receive_every_call_and_lack_a_transform(build):
    mkl, fftw = find_real_library("libmkl_rt.so.*"), find_real_library("libfftw3.so.*")
    plan = "fftw_plan_r2r_2d(2, 2, in, out, FFTW_REDFT10, FFTW_REDFT10, FFTW_ESTIMATE)"
    app = build_fft_program(build, plan, mkl, fftw)
    assert run_command(app, env=SEQUENTIAL).returncode == 1
    assert list_problems(audit_paths(app)) == ["warning fftw-split"]

    build_fft_program(build, plan, fftw, mkl)
    assert run_command(app, env=SEQUENTIAL).returncode == 0
    assert list_problems(audit_paths(app)) == []


def test_fftw_with_its_own_add_ons_or_mkl_alone_has_no_finding(build):
    for libraries in (["libfftw3_threads.so.*", "libfftw3.so.*"], ["libmkl_rt.so.*"]):
        assert (
            list_findings(
                audit_paths(
                    build_fft_program(build, HALF_COMPLEX, *map(find_real_library, libraries))
                )
            )
            == []
        )


PRINT_DGEMM_PROVIDER = """
#define _GNU_SOURCE
#include <dlfcn.h>
void cblas_dgemm(void);
int main(void) { Dl_info info; dladdr(cblas_dgemm, &info); puts(info.dli_fname); }
"""


def test_gsl_s_cblas_ahead_of_openblas(build):
    slow, fast = (
        create_symlink(build, "libgslcblas.so.*", "libgslcblas.so.0"),
        find_real_library("libopenblasp-*"),
    )
    app = build.compile_program("app", PRINT_DGEMM_PROVIDER, slow, fast)
    assert "libgslcblas" in run_command(app).stdout
    assert list_problems(audit_paths(app)) == ["warning slow-cblas"]

    user = build.compile_library("libuser.so", "void use(void) { cblas_dgemm(); }", slow)
    build.compile_program("app", PRINT_DGEMM_PROVIDER, user, fast, f"-Wl,-rpath,{slow.parent}")
    assert "libopenblas" in run_command(app).stdout
    assert list_findings(audit_paths(app)) == ["info slow-cblas"]  # and no interposition finding


def test_any_cblas_may_replace_gsl_s(build):
    slow = create_symlink(build, "libgslcblas.so.*", "libgslcblas.so.0")
    user = build.compile_library("libuser.so", "void use(void) { cblas_dgemm(); }", slow)
    other = require_package_file("/usr/lib/x86_64-linux-gnu/blas/libblas.so.3", "libblas3")
    app = build.compile_program(
        "app", PRINT_DGEMM_PROVIDER, user, other, f"-Wl,-rpath,{slow.parent}"
    )
    assert str(other) in run_command(app).stdout
    assert list_problems(audit_paths(app)) == []


def test_the_reference_blas_ahead_of_openblas(build):
    slow, fast = (
        require_package_file("/usr/lib/x86_64-linux-gnu/blas/libblas.so.3", "libblas3"),
        find_real_library("libopenblasp-*"),
    )
    app = build.compile_program("app", PRINT_DGEMM_PROVIDER, slow, fast)
    assert str(slow) in run_command(app).stdout
    assert list_problems(audit_paths(app)) == ["warning slow-cblas"]
    assert (
        list_problems(
            audit_paths(
                build.compile_program(
                    "app", PRINT_DGEMM_PROVIDER, fast, slow, f"-Wl,-rpath,{slow.parent}"
                )
            )
        )
        == []
    )


# Intel's generated code for a parallel region. MKL's threading layer, too, links no run-time.
REGION = """
static struct { int reserved[4]; const char *source; } here = {{0, 2}, ";;;0;0;;"};
static void body(int *global, int *bound, int *seen) {
  __sync_fetch_and_or(seen, 1 << omp_get_thread_num());
}
int threads(void) { int seen = 0; __kmpc_fork_call(&here, 1, body, &seen); return seen; }
"""
MAIN = """
int main(void) {
  int sum = 0;
  #pragma omp parallel reduction(+: sum)
  sum++;
  return !(sum == 2 && threads() == 3);
}
"""
TWO_THREADS = {"OMP_NUM_THREADS": 2}


def link_openmp_runtimes(build):
    return create_symlink(build, "libgomp.so.*", "libgomp.so.1"), create_symlink(
        build, "libomp.so", "libomp.so"
    )


def test_libgomp_ahead_of_libomp_makes_every_thread_number_zero(build):
    gnu, llvm = link_openmp_runtimes(build)
    region = build.compile_library("libregion.so", REGION)
    app = build.compile_program("app", MAIN, "-fopenmp", region, gnu, llvm)
    assert run_command(app, env=TWO_THREADS).returncode == 1
    report = audit_paths(app)
    assert list_problems(report) == ["error openmp-order"]
    assert report.findings[0].symbols == ("omp_get_thread_num",)

    preloaded = TWO_THREADS | {"LD_PRELOAD": llvm}
    assert run_command(app, env=preloaded).returncode == 0
    assert list_problems(audit_paths(app, env=preloaded)) == []
    build.compile_program("app", MAIN, "-fopenmp", region, llvm, gnu)
    assert run_command(app, env=TWO_THREADS).returncode == 0
    assert list_problems(audit_paths(app)) == []


def test_code_that_uses_only_its_own_runtime_works_with_two_thread_pools(build):
    gnu, llvm = link_openmp_runtimes(build)
    region = build.compile_library("libregion.so", REGION, llvm)
    app = build.compile_program("app", MAIN, "-fopenmp", region, gnu)
    assert run_command(app, env=TWO_THREADS).returncode == 0
    assert list_problems(audit_paths(app)) == ["warning openmp-order"]


SUM = """
#define N 1000000
static double x[N], y[N];
int main(void) {
  int n = N, step = 1; double one = 1;
  for (int i = 0; i < N; i++) x[i] = 1;
  daxpy_(&n, &one, x, &step, y, &step);
  for (int i = 0; i < N; i++) if (y[i] != 1) return 1;
}
"""


def test_mkl_s_intel_threads_behind_libgomp(build):
    gnu, llvm = link_openmp_runtimes(build)
    mkl = [
        find_real_library(f"libmkl_{layer}.so.*")
        for layer in ("intel_lp64", "intel_thread", "core")
    ]
    flags = ["-lm", "-latomic", f"-Wl,-rpath,{gnu.parent}"]  # ahead of the stack's own links
    app = build.compile_program("app", SUM, *mkl, gnu, llvm, *flags)
    env = TWO_THREADS | {"MKL_DYNAMIC": "false"}
    assert run_command(app, env=env).returncode != 0
    assert list_problems(audit_paths(app)) == ["error openmp-order"]

    build.compile_program("app", SUM, *mkl, llvm, gnu, *flags)
    assert run_command(app, env=env).returncode == 0
    assert list_problems(audit_paths(app)) == []


# What libmkl_rt did up to MKL 2020: it opens Intel's layer whichever run-time is there already.
DISPATCHER = """
#include <dlfcn.h>
#include <stdlib.h>
int threads(void) {
  if (getenv("MKL_THREADING_LAYER")) return 3;
  dlopen("libomp.so", RTLD_NOW | RTLD_GLOBAL);
  return ((int (*)(void))dlsym(dlopen("libregion.so", RTLD_NOW), "threads"))();
}
"""


def test_an_old_libmkl_rt_opens_intel_s_runtime_behind_libgomp(build):
    gnu, _ = link_openmp_runtimes(build)
    build.compile_library("libregion.so", REGION)
    old = build.compile_library("libmkl_rt.so", DISPATCHER, f"-Wl,-rpath,{build.dir}:{gnu.parent}")
    app = build.compile_program("app", MAIN, "-fopenmp", old, gnu)
    assert run_command(app, env=TWO_THREADS).returncode == 1
    assert list_findings(audit_paths(app)) == ["error openmp-order"]

    gnu_environment = TWO_THREADS | {"MKL_THREADING_LAYER": "GNU"}
    assert run_command(app, env=gnu_environment).returncode == 0
    assert list_findings(audit_paths(app, env=gnu_environment)) == []


def test_today_s_libmkl_rt_detects_libgomp(build):
    app = build.compile_program(
        "app", SUM, link_openmp_runtimes(build)[0], find_real_library("libmkl_rt.so.*")
    )
    assert run_command(app, env=TWO_THREADS | {"MKL_DYNAMIC": "false"}).returncode == 0
    assert list_findings(audit_paths(app)) == []
