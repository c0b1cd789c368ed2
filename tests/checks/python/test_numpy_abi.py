"""NumPy 1 against 2, with wheels from PyPI."""

import pytest

from tests.support.build import Build, audit_paths, list_problems, run_command
from tests.support.components import require_stack
from tests.support.packages import run_pip
from tests.support.python import create_venv

# Cython, and C with NumPy's headers.
PACKAGES = {
    "1": ("cftime==1.6.3", "bottleneck==1.3.8"),
    "2": ("cftime==1.6.4", "bottleneck==1.4.2"),
}


@pytest.fixture(scope="module")
def install_environment(tmp_path_factory):
    def install(numpy_version, build_major):
        build = Build(tmp_path_factory.mktemp("numpy").resolve())
        python = create_venv(build, python=require_stack("scipy") / "bin/python")
        requirements = (f"numpy=={numpy_version}", *PACKAGES[build_major])
        options = ("--no-deps", "--no-compile", "--only-binary=:all:")
        run_pip("install", *options, *requirements, python=python)
        return build, python

    return install


@pytest.mark.parametrize(
    ("numpy_version", "build_major", "works"),
    [("2.2.6", "1", False), ("1.26.4", "1", True), ("2.2.6", "2", True), ("1.26.4", "2", True)],
)
def test_each_pair_of_majors(install_environment, numpy_version, build_major, works):
    build, python = install_environment(numpy_version, build_major)
    for name in ("cftime", "bottleneck"):
        script = build.write_file("run.py", f"#!{python}\nimport {name}\n")
        result = run_command(python, "-B", script)
        assert (result.returncode == 0) == works
        assert ("compiled using NumPy 1.x" in result.stderr) != works
        messages = [f.message for f in audit_paths(script).findings if f.severity == "error"]
        expected = f"{name} was compiled for NumPy 1, and NumPy 2.2.6 is installed"
        assert messages == ([] if works else [expected])
    assert list_problems(audit_paths(build.dir / "venv")) == ["error numpy-abi"] * 2 * (not works)


def test_an_extension_that_needs_a_newer_numpy(install_environment):
    build, python = install_environment("1.26.4", "2")
    source = """
        #define NPY_TARGET_VERSION NPY_2_0_API_VERSION
        #include <numpy/arrayobject.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "grid"};
        PyObject *PyInit_grid(void) { import_array(); return PyModule_Create(&module); }
    """
    prefix = require_stack("scipy")
    numpy_headers = prefix / "lib/python3.12/site-packages/numpy/_core/include"
    flags = ("-shared", "-fPIC", f"-I{prefix}/include/python3.12", f"-I{numpy_headers}")
    build.compile_program("site-packages/grid.so", source, *flags)
    script = build.write_file("run.py", f"#!{python}\nimport grid\n")
    assert "compiled against NumPy C-API version" in run_command(python, "-B", script).stderr
    (finding,) = audit_paths(script).findings
    assert finding.message == "grid needs NumPy 2.0 or later, and NumPy 1.26.4 is installed"
    run_pip("install", "--no-compile", "numpy==2.2.6", python=python)
    assert run_command(python, "-B", script).returncode == 0
    assert list_problems(audit_paths(script)) == []
