"""Providers that lack the usual marker symbols are still detected by their sonames."""

import pytest

from tests.support.build import audit_paths, list_problems


@pytest.mark.parametrize(
    ("first", "second", "symbol", "expected"),
    [
        ("libopenblas.so.0", "libopenblas64.so.0", "ddot_", "error blas-integer-width"),
        ("libmetis.so.5", "libmetis64.so.5", "METIS_Free", "error metis-integer-width"),
        ("libmkl_rt.so.2", "libfftw3.so.3", "fftw_plan_dft_1d", "warning fftw-split"),
        ("libgslcblas.so.0", "libmkl_rt.so.2", "cblas_ddot", "warning slow-cblas"),
        ("libiomp5.so", "libomp.so.5", "__kmpc_barrier", "warning openmp-duplicated"),
        ("libgomp.so.1", "libiomp5.so", "omp_get_thread_num", "warning openmp-order"),
    ],
)
def test_calls_bind_to_the_wrong_provider(build, first, second, symbol, expected):
    wrong, meant = (build.compile_library(name, f"int {symbol}() {{}}") for name in (first, second))
    user = build.compile_library("libuser.so", f"int use(void) {{ return {symbol}(); }}", meant)
    assert list_problems(
        audit_paths(build.compile_program("app", "int main(void) {}", wrong, user))
    ) == [expected]
    assert list_problems(audit_paths(build.compile_program("app", "int main(void) {}", user))) == []


def test_libgomp_ahead_is_reported_before_anything_calls_it(build):
    gnu = build.compile_library("libgomp.so.1", "int GOMP_parallel() {}")
    intel = build.compile_library("libiomp5.so", "int __kmpc_fork_call() {}")
    assert list_problems(
        audit_paths(build.compile_program("app", "int main() {}", gnu, intel))
    ) == ["warning openmp-order"]
    assert (
        list_problems(audit_paths(build.compile_program("app", "int main() {}", intel, gnu))) == []
    )
