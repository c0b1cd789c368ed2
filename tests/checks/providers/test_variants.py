"""BLAS and METIS integer widths."""

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.numerics import create_symlink, find_real_library

# Solves a system that needs pivoting, and returns whether the answer is right.
SOLVE = """
int %(name)s(void) {
  struct { %(int)s n, one, info, pivots[3]; } v = {3, 1, -1, {-1, -1, -1}};
  double a[] = {0, 1, 4, 2, 0, 1, 1, 3, 0}, b[] = {7, 10, 6};
  %(dgesv)s(&v.n, &v.one, a, &v.n, v.pivots, b, &v.n, &v.info);
  for (int i = 0; i < 3; i++)
    if (!(__builtin_fabs(b[i] - i - 1) < 1e-9) || v.pivots[i] < 1 || v.pivots[i] > 3) return 0;
  return v.info == 0;
}
"""
BOTH = "int main(void) { return !(narrow() && wide()); }"


def format_solver_source(name, integer, dgesv="dgesv_"):
    return SOLVE % {"name": name, "int": integer, "dgesv": dgesv}


def get_mkl_libraries(interface):
    return [
        find_real_library(f"libmkl_{layer}.so.*") for layer in (interface, "sequential", "core")
    ]


def test_code_for_64_bit_mkl_gets_32_bit_openblas(build):
    openblas = find_real_library("libopenblasp-*")
    narrow = build.compile_library("libnarrow.so", format_solver_source("narrow", "int"), openblas)
    wide = build.compile_library(
        "libwide.so", format_solver_source("wide", "long"), *get_mkl_libraries("intel_ilp64"), "-lm"
    )
    app = build.compile_program("app", BOTH, narrow, wide)
    assert run_command(app).returncode != 0
    report = audit_paths(app)
    assert list_problems(report) == ["error blas-integer-width"]
    finding = report.findings[0]
    assert "dgesv_" in finding.symbols
    assert {str(wide), str(openblas)} < set(finding.objects)

    build.compile_library("libwide.so", format_solver_source("wide", "int"), openblas)
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_a_suffixed_openblas_runs_on_the_other_s_helpers(build):
    openblas, suffixed = find_real_library("libopenblasp-*"), find_real_library("libopenblas64_p-*")
    narrow = build.compile_library("libnarrow.so", format_solver_source("narrow", "int"), openblas)
    wide = build.compile_library(
        "libwide.so", format_solver_source("wide", "long", "dgesv_64_"), suffixed
    )
    app = build.compile_program("app", BOTH, narrow, wide)
    assert run_command(app).returncode != 0
    report = audit_paths(app)
    assert list_problems(report) == ["error blas-integer-width"]
    assert "unsuffixed helpers" in report.findings[0].message

    build.compile_library(
        "libnarrow.so", format_solver_source("narrow", "long", "dgesv_64_"), suffixed
    )
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_mkl_s_own_suffixed_names_are_64_bit_in_either_interface(build):
    wide = build.compile_library(
        "libwide.so",
        format_solver_source("wide", "long", "dgesv_64_"),
        find_real_library("libopenblas64_p-*"),
    )
    app = build.compile_program(
        "app",
        format_solver_source("narrow", "int") + BOTH,
        *get_mkl_libraries("intel_lp64"),
        wide,
        "-lm",
    )
    assert run_command(app).returncode == 0
    (finding,) = [one for one in audit_paths(app).findings if one.rule == "blas-integer-width"]
    assert "dlaqz0_" in finding.symbols  # a routine that OpenBLAS leaves without the suffix
    assert "dgesv_64_" not in finding.symbols


def test_mkl_s_interface_layer_changes_what_libblas_means(build):
    alias = create_symlink(build, "libmkl_rt.so.*", "liblapack.so.3")
    stand_in = build.compile_library("link-time/liblapack.so.3", "void dgesv_(void) {}")
    for layer in alias.resolve().parent.glob("libmkl_*.so.*"):  # which it opens from beside itself
        (alias.parent / layer.name).symlink_to(layer)
    source = format_solver_source("narrow", "int") + "int main(void) { return !narrow(); }"
    app = build.compile_program("app", source, stand_in, f"-Wl,-rpath,{alias.parent}", rpath=False)
    env = {"MKL_THREADING_LAYER": "SEQUENTIAL", "MKL_INTERFACE_LAYER": "ILP64"}
    assert run_command(app, env=env).returncode != 0
    assert list_problems(audit_paths(app, env=env)) == ["error blas-integer-width"]

    env["MKL_INTERFACE_LAYER"] = "LP64"
    assert run_command(app, env=env).returncode == 0
    assert list_findings(audit_paths(app, env=env)) == []


def test_a_module_s_openblas_is_detected_by_its_configuration_string(build):
    def build_openblas(directory, integer, options):
        source = f"""
        const char *openblas_get_config(void) {{ return "OpenBLAS 0.3.30 {options}"; }}
        int dgemm_({integer} *n) {{ return *n == 3; }}
        """
        return build.compile_library(f"{directory}/libopenblas.so.0", source)

    source = "int main(void) { int n[] = {3, 1}; return !dgemm_(n); }"
    app = build.compile_program("app", source, build_openblas("own", "int", "DYNAMIC_ARCH"))
    env = {"LD_LIBRARY_PATH": build_openblas("module", "long", "USE64BITINT").parent}
    assert run_command(app, env=env).returncode == 1
    assert list_problems(audit_paths(app, env=env)) == ["error blas-integer-width"]
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_scalapack_of_one_width_over_blas_of_the_other(build):
    def build_program(interface):
        scalapack = build.compile_library(
            "libmkl_scalapack_ilp64.so.2", format_solver_source("wide", "long")
        )
        return build.compile_program(
            "app", "int main() { return !wide(); }", scalapack, *get_mkl_libraries(interface), "-lm"
        )

    app = build_program("intel_lp64")
    assert run_command(app).returncode != 0
    assert list_problems(audit_paths(app)) == ["error blas-integer-width"]
    build_program("intel_ilp64")
    assert run_command(app).returncode == 0
    assert list_problems(audit_paths(app)) == []


def test_linking_both_widths_directly_is_a_warning(build):
    libraries = [
        build.compile_library(name, "void dgemm_(void) {}")
        for name in ("libblas.so.3", "libblas64.so.3")
    ]
    app = build.compile_program("app", "int main(void) { dgemm_(); }", *libraries)
    assert list_findings(audit_paths(app)) == ["warning blas-integer-width"]


# Orders a path of four vertices, and returns whether the result is a permutation.
ORDER = """
int order(void) {
  IDX n = 4, starts[] = {0, 1, 3, 5, 6}, edges[] = {1, 0, 2, 1, 3, 2}, p[4] = {}, q[4] = {};
  int seen = 0;
  METIS_NodeND(&n, starts, edges, 0, 0, p, q);
  for (int i = 0; i < 4; i++) if (p[i] >= 0 && p[i] < 4) seen |= 1 << p[i];
  return seen == 15;
}
"""
# conda-forge has no 64-bit METIS. This has its one function and the message that shows its width.
WIDE_METIS = r"""
const char *message = "   Number of balancing constraints: %ld\n";
int METIS_NodeND(long *n, long *s, long *e, long *w, long *o, long *p, long *q) {
  for (long i = 0; i < *n; i++) p[i] = q[i] = i;
  return 1;
}
"""


@pytest.mark.parametrize("soname", ["libmetis.so", "libpartition.so"])
def test_code_for_64_bit_metis_gets_the_32_bit_one(build, soname):
    metis = find_real_library("libmetis.so")
    wide = build.compile_library(f"wide/{soname}", WIDE_METIS)
    solver = build.compile_library("libsolver.so", ORDER, "-DIDX=long", wide)
    app = build.compile_program("app", "int main(void) { return !order(); }", metis, solver, "-lm")
    assert run_command(app).returncode != 0
    assert list_problems(audit_paths(app)) == ["error metis-integer-width"]

    build.compile_library("libsolver.so", ORDER, "-DIDX=int", metis, "-lm")
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []
