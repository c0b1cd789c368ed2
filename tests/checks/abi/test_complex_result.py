import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_stack

FORTRAN_SOURCE = """complex(%d), external :: %s
complex(%d) :: vector(4) = (0, 2), squared_norm
squared_norm = %s(4, vector, 1, vector, 1)
if (squared_norm /= 16) error stop
end"""
C_SOURCE = """#include <complex.h>
double complex vector[4] = {2 * I, 2 * I, 2 * I, 2 * I}, result;
int count = 4, stride = 1;
%s zdotc_();
int main(void) { %s &count, vector, &stride, vector, &stride); return result != 16; }"""
C_REGISTERS = C_SOURCE % ("double complex", "result = zdotc_(")
C_ARGUMENT = C_SOURCE % ("void", "zdotc_(&result,")
EXPECTED = ["error complex-return-convention"]


def create_fortran_source(kind=8, function="zdotc"):
    return FORTRAN_SOURCE % (kind, function, kind, function)


def list_mkl_libraries(layer):
    names = [layer] if layer == "rt" else [layer, "sequential", "core"]
    return [require_stack("numerics") / f"lib/libmkl_{name}.so" for name in names]


def run_and_audit(program, env=None):
    return run_command(program, env=env).returncode == 0, list_problems(
        audit_paths(program, env=env)
    )


@pytest.mark.parametrize(
    ("source", "lang", "flags", "broken_layer", "fixed_layer"),
    [
        (create_fortran_source(), "f95", "-O0", "intel_lp64", "gf_lp64"),
        (create_fortran_source(), "f95", "-O2 -mavx2 -s", "intel_lp64", "gf_lp64"),
        (create_fortran_source(4, "cdotc"), "f95", "-O2", "intel_lp64", "gf_lp64"),
        (create_fortran_source(), "f95", "-O0 -ff2c", "gf_lp64", "intel_lp64"),
        (create_fortran_source(), "f95", "-O2 -ff2c", "gf_lp64", "intel_lp64"),
        (C_REGISTERS, "c", "-O0", "intel_lp64", "gf_lp64"),
        (C_REGISTERS, "c", "-O2", "intel_lp64", "gf_lp64"),
        (C_ARGUMENT, "c", "-O2", "gf_lp64", "intel_lp64"),
    ],
    ids=["O0", "avx", "cdotc", "f2c", "f2c-O2", "c", "c-O2", "c-argument"],
)
def test_wrong_interface_layer(build, source, lang, flags, broken_layer, fixed_layer):
    for layer, expected in ((broken_layer, (False, EXPECTED)), (fixed_layer, (True, []))):
        libraries = list_mkl_libraries(layer)
        program = build.compile_program("app", source, *flags.split(), *libraries, "-lm", lang=lang)
        assert run_and_audit(program) == expected


def test_single_dynamic_library_needs_the_gnu_setting(build):
    libraries = list_mkl_libraries("rt")
    program = build.compile_program("app", create_fortran_source(), *libraries, lang="f95")
    env = {"MKL_THREADING_LAYER": "SEQUENTIAL"}
    assert run_and_audit(program, env) == (False, EXPECTED)
    assert run_and_audit(program, env | {"MKL_INTERFACE_LAYER": "GNU,LP64"}) == (True, [])


def test_conda_activation_selects_the_gnu_layer(build):
    mkl = build.compile_library("prefix/lib/libmkl_rt.so.2", "void zdotc_(void) {}")
    program = build.compile_program("prefix/bin/app", create_fortran_source(), mkl, lang="f95")
    assert list_findings(audit_paths(program)) == EXPECTED
    build.write_file("prefix/etc/conda/activate.d/mkl.sh", "export MKL_INTERFACE_LAYER=LP64,GNU")
    assert list_findings(audit_paths(program)) == ["info complex-return-convention"]
    assert list_findings(audit_paths(program, env={"MKL_INTERFACE_LAYER": "LP64"})) == EXPECTED


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_blas_with_the_f2c_convention(build, optimization):
    source = """complex(8) function zdotc(n, x, x_stride, y, y_stride)
    integer :: n, x_stride, y_stride
    complex(8) :: x(x_stride, *), y(y_stride, *)
    zdotc = sum(conjg(x(1, :n)) * y(1, :n))
    end"""
    blas = build.compile_library("libvendor.so", source, "-ff2c", optimization, lang="f95")
    program = build.compile_program("app", create_fortran_source(), blas, lang="f95")
    assert run_and_audit(program) == (False, EXPECTED)
    build.compile_program("app", create_fortran_source(), "-ff2c", blas, lang="f95")
    assert run_and_audit(program) == (True, [])

    build.compile_library("libvendor.so", source, optimization, lang="f95")
    build.compile_program("app", create_fortran_source(), blas, lang="f95")
    assert run_and_audit(program) == (True, [])


def test_f2c_code_with_a_blas_that_gfortran_built(build):
    blas = require_stack("numerics") / "lib/libopenblas.so.0"
    program = build.compile_program("app", create_fortran_source(), "-ff2c", blas, lang="f95")
    assert run_and_audit(program) == (False, EXPECTED)
    build.compile_program("app", create_fortran_source(), blas, lang="f95")
    assert run_and_audit(program) == (True, [])
