"""GPU code from real compilers. Whether it runs is tested only where there is a GPU."""

import re
import shutil
import struct
from compression import zstd

import pytest

from linkaudit.elf.device_code import CUDA_SECTION, HIP_SECTION, parse_bundles, read_bundles
from tests.support.build import Build, audit_paths, list_problems, run_command
from tests.support.components import require_stack, require_tool

CUDA_SOURCE = """#include <cstdio>
__global__ void kernel(int *out) { *out = 42; }
int main() {
  int *device, host = 0;
  cudaMalloc(&device, 4);
  kernel<<<1, 1>>>(device);
  puts(cudaGetErrorString(cudaGetLastError()));
  cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost);
  return host != 42;
}"""
HIP_SOURCE = """struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void %s(int *out) { *out = 42; }"""
TARGETS = {
    "cubin": ["arch=compute_80,code=sm_80"],
    "ptx": ["arch=compute_80,code=compute_80"],
    "specific": ["arch=compute_90a,code=[sm_90a,compute_90a]", "arch=compute_100f,code=sm_100f"],
}


def compile_cuda(build, name, *flags, text=CUDA_SOURCE):
    source = build.write_file("kernel.cu", text)
    result = run_command(require_stack("nvcc") / "bin/nvcc", source, "-o", build.dir / name, *flags)
    assert result.returncode == 0, result.stderr
    return build.dir / name


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("cuda").resolve())
    return {
        name: compile_cuda(build, name, *(f"-gencode={target}" for target in targets))
        for name, targets in TARGETS.items()
    }


def list_cases(path, *assumptions, **options):
    report = audit_paths(path, assume=assumptions, tags=["gpu-code"], **options)
    return [(f.severity, f.cause.partition("/")[0].strip()) for f in report.findings]


@pytest.mark.parametrize("name", TARGETS)
def test_the_reader_agrees_with_cuobjdump(programs, name):
    output = run_command(require_stack("nvcc") / "bin/cuobjdump", programs[name]).stdout
    rows = re.findall(r"Fatbin (\w+) code:\n=+\narch = (\w+)\ncode version = \[(\d+),(\d+)", output)
    expected = {(arch, (int(a), int(b)) if kind == "ptx" else ()) for kind, arch, a, b in rows}
    assert expected
    assert set().union(*read_bundles(str(programs[name]), CUDA_SECTION)) == expected


@pytest.mark.parametrize(
    ("name", "assumptions", "expected"),
    [
        ("cubin", ["gpu=sm_86"], []),
        ("cubin", ["gpu=sm_75"], [("error", "")]),
        ("cubin", ["gpu=sm_90"], [("error", "")]),
        ("cubin", ["gpu=gfx90a"], []),
        ("cubin", ["cuda-driver=12.2"], []),
        ("ptx", ["gpu=sm_90", "cuda-driver=12.9"], []),
        ("ptx", ["gpu=sm_90", "cuda-driver=12.2"], [("error", "ptx")]),
        ("specific", ["gpu=sm_90"], []),
        ("specific", ["gpu=sm_103"], []),
        ("specific", ["gpu=sm_120"], [("error", "")]),
    ],
)
def test_cuda_verdicts(programs, name, assumptions, expected):
    assert list_cases(programs[name], *assumptions) == expected


def test_the_advised_flag_removes_the_finding(build, programs):
    (finding,) = audit_paths(programs["cubin"], assume=["gpu=sm_90"], tags=["gpu-code"]).findings
    repaired = compile_cuda(build, "repaired", *finding.fix.split()[-2:])
    assert list_cases(repaired, "gpu=sm_90") == []


@pytest.mark.parametrize("flags", [[], ["-Xfatbin=-compress-all"]])
def test_only_a_program_with_kernels_needs_an_architecture(build, flags):
    flags = ["-gencode=arch=compute_80,code=sm_80", *flags]
    host_only = compile_cuda(build, "host", *flags, text="int main() { return cudaFree(0); }")
    assert list_cases(host_only, "gpu=sm_90") == []
    assert list_cases(compile_cuda(build, "kernel", *flags), "gpu=sm_90") == [("error", "")]


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", TARGETS)
def test_the_verdict_is_what_the_gpu_does(programs, name):
    assert (list_cases(programs[name]) == []) == (run_command(programs[name]).returncode == 0)


def test_a_runtime_newer_than_the_driver(build):
    runtime = build.compile_library("libcudart.so.13", "")
    app = build.compile_program("app", "int main(void) {}", runtime)
    assert list_cases(app, "cuda-driver=12.8") == [("error", "runtime")]
    assert list_cases(app, "cuda-driver=13.0") == []


def compile_hip(build, name, *architectures):
    require_tool("clang-offload-bundler-14")
    objects = []
    for kernel in ("first", "second"):
        source = build.write_file(f"{kernel}.hip", HIP_SOURCE % kernel)
        flags = ["-nogpulib", "-nogpuinc", "-fPIC", "-fhip-new-launch-api", "-c"]
        flags += [f"--offload-arch={architecture}" for architecture in architectures]
        objects.append(source.with_suffix(".o"))
        result = run_command("clang-14", "-x", "hip", source, *flags, "-o", objects[-1])
        assert result.returncode == 0, result.stderr
    return build.compile_library(name, "", *map(str, objects))


def test_a_hip_library_is_an_error_only_where_a_program_links_it(build):
    library = compile_hip(build, "libkernels.so", "gfx908", "gfx90a:xnack+")
    assert read_bundles(str(library), HIP_SECTION) == {frozenset({("gfx908", ()), ("gfx90a", ())})}
    assert list_cases(library, "gpu=gfx942") == [("warning", "optional")]
    flag = "-Wl,--allow-shlib-undefined"
    app = build.compile_program("app", "int main(void) {}", library, flag)
    assert list_cases(app, "gpu=gfx90a") == []
    assert list_cases(app, "gpu=gfx942") == [("error", "")]


def test_a_compressed_hip_bundle():
    target = b"hipv4-amdgcn-amd-amdhsa--gfx942"
    plain = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 4096, 0, len(target)) + target
    packed = zstd.compress(plain)
    data = b"CCOB" + struct.pack("<HHIIQ", 2, 1, 24 + len(packed), len(plain), 0) + packed
    data = data.ljust(4096, b"\0") + data
    bundles = parse_bundles(
        lambda offset, size: data[offset : offset + size], len(data), HIP_SECTION
    )
    assert bundles == {frozenset({("gfx942", ())})}


def test_the_gpu_comes_from_the_kernels_files(build, programs):
    """An image that has only /proc of its own."""
    binds = ["/usr", "/lib", "/lib64", "/etc", programs["ptx"].parent]
    build.write_file(
        "node/proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t NVIDIA A100-SXM4-80GB\n"
    )
    version = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 2023\n"
    build.write_file("node/proc/driver/nvidia/version", version)
    options = {"sysroot": build.dir / "node", "binds": binds}
    assert list_cases(programs["cubin"], **options) == []
    assert list_cases(programs["ptx"], **options) == [("error", "ptx")]
    shutil.rmtree(build.dir / "node/proc")
    assert list_problems(audit_paths(programs["ptx"], tags=["gpu-code"], **options)) == []
