id: gpu-code
severity: error
profile: post-build
tags: [machine, gpu]
summary: GPU code is not built for this node's GPU or driver
explanation: |
  The architectures in a file's CUDA fat binaries or HIP bundles are compared with the node's GPUs,
  and its PTX version with the driver. They come from `/proc/driver/nvidia` and `/sys/class/kfd`, or
  from `--assume gpu=sm_90` and `--assume cuda-driver=12.2`. With neither, the rule reports nothing.

  A file is reported only if none of its code can run, since a library with kernels for several GPUs
  chooses among them. For a plugin, or a library audited by itself, that is a warning. For a file
  that also compiles kernels at run time, it is `info`.

  The reader is tested against `cuobjdump` on real `nvcc` output. The verdicts follow the vendors'
  compatibility rules, and have not been compared with runs on a GPU.
symptoms:
  - no kernel image is available
  - PTX was compiled with an unsupported toolchain
  - CUDA driver version is insufficient
  - hipErrorNoBinaryForGpu
check: machine.gpu_code
data:
  driver: libcuda.so.1
  # Libraries that a file needs, or symbols that it imports.
  run_time_compilers: [libnvrtc*, libnvJitLink*, libhiprtc*, nvrtc*, hiprtc*, cuLinkCreate*]
message: "{file} has no GPU code that runs on {gpu}"
run_time: '"no kernel image is available for execution on the device", or HIP''s "invalid device function"'
fix: recompile the GPU code of {file} with {flag}
cases:
  optional: {severity: warning}
  ptx:
    message: "{file} has only PTX for {gpu}, from CUDA {toolkit}, and the driver supports {driver}"
    run_time: '"the provided PTX was compiled with an unsupported toolchain"'
  ptx-optional:
    severity: warning
    message: "{file} has only PTX for {gpu}, from CUDA {toolkit}, and the driver supports {driver}"
    run_time: '"the provided PTX was compiled with an unsupported toolchain"'
  runtime:
    message: "{file} needs a driver for CUDA {toolkit}, and this one supports {driver}"
    run_time: '"CUDA driver version is insufficient for CUDA runtime version"'
    fix: rebuild with a CUDA toolkit of the same major release as {driver}, or update the driver
  runtime-optional:
    severity: warning
    message: "{file} needs a driver for CUDA {toolkit}, and this one supports {driver}"
    run_time: '"CUDA driver version is insufficient for CUDA runtime version"'
    fix: rebuild with a CUDA toolkit of the same major release as {driver}, or update the driver
  compiles:
    severity: info
    message: "{file} has no prebuilt code for {gpu}, but can compile kernels at run time"
    run_time: ""
