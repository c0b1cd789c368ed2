import shutil

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_stack

STUB_LIBRARY = 34


@pytest.fixture
def toolkit():
    return require_stack("numerics") / "targets/x86_64-linux/lib"


def install_stub(build, toolkit, name):
    (build.dir / name).parent.mkdir(parents=True)
    shutil.copy(toolkit / "stubs/libcuda.so", build.dir / name)
    return build.dir / name


@pytest.mark.parametrize("directory", ["cuda/stubs", "elsewhere"])
def test_a_stub_ahead_of_the_driver(build, toolkit, directory):
    stub = install_stub(build, toolkit, f"{directory}/libcuda.so.1")
    driver = build.compile_library("driver/libcuda.so.1", "int cuInit(int flags) { return 0; }")
    app = build.compile_program("app", "int main(void) { return cuInit(0); }", driver)
    env = {"LD_LIBRARY_PATH": stub.parent}
    assert run_command(app, env=env).returncode == STUB_LIBRARY
    report = audit_paths(app, env=env)
    assert list_problems(report) == ["error cuda-stubs"]
    assert dict(report.findings[0].details)["hides"] == str(driver)
    if directory == "elsewhere":  # other libraries may need that directory
        assert report.findings[0].fix.startswith(f"remove {stub};")
        stub.unlink()
        assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
            0,
            [],
        )

    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_the_cuda_runtime_will_open_a_stub(build, toolkit):
    stub = install_stub(build, toolkit, "stubs/lib64/libcuda.so.1")
    source = """
    char *cudaGetErrorString(int);
    int main(void) { int count; puts(cudaGetErrorString(cudaGetDeviceCount(&count))); }
    """
    app = build.compile_program("app", source, max(toolkit.glob("libcudart.so.*")))
    env = {"LD_LIBRARY_PATH": stub.parent}
    assert "CUDA driver is a stub library" in run_command(app, env=env).stdout
    assert list_problems(audit_paths(app, env=env)) == ["error cuda-stubs"]

    assert "stub" not in run_command(app).stdout
    assert list_problems(audit_paths(app)) == []


def test_stubs_that_are_only_on_a_path(build, toolkit):
    plain = build.compile_program("plain", "int main(void) {}")
    assert list_problems(audit_paths(plain, env={"LD_LIBRARY_PATH": toolkit / "stubs"})) == [
        "warning cuda-stubs"
    ]
    app = build.compile_program("app", "int main(void) {}", f"-Wl,-rpath,{toolkit}/stubs")
    assert list_findings(audit_paths(app)) == ["warning cuda-stubs"]


def test_the_toolkit_itself_and_other_stubs_are_not_reported(build, toolkit):
    assert list_problems(audit_paths(toolkit)) == []
    library = build.compile_library("stubs/libmock.so", "int mock;")
    assert (
        list_findings(audit_paths(build.compile_program("app", "int main(void) {}", library))) == []
    )


def test_the_stubs_of_a_toolkit_that_this_node_lacks(build):
    app = build.compile_program("app", "int main(void) {}", "-Wl,-rpath,/opt/cuda-0.1/lib64/stubs")
    assert list_findings(audit_paths(app)) == ["warning cuda-stubs"]
