id: cuda-stubs
severity: error
profile: post-build
tags: [search-path, gpu]
summary: CUDA's stub libraries are on a run-time search path
explanation: |
  The toolkit's `stubs` directory lets code be linked on a machine with no GPU driver. Every function
  in it fails. On a search path it comes ahead of the real driver, on the GPU nodes too.

  It is an error where a stub is loaded, or where the CUDA run-time will open one. It is a warning
  where the directory is only on the path. A `libcuda.so.1` that is simply absent, as on a login node,
  is normal.
symptoms: [CUDA driver is a stub library, CUDA_ERROR_STUB_LIBRARY, cudaErrorStubLibrary]
check: machine.cuda_stubs
supersedes: [library-overridden]
data:
  libraries:
    [libcuda.so*, libnvidia-ml.so*, libcublas*, libcufft*, libcurand*, libcusolver*, libcusparse*,
     libnpp*, libnvjpeg*, libnvrtc*, libnvJitLink*]
  driver: libcuda.so.1
  # A stub copied elsewhere is known by this function's returning CUDA_ERROR_STUB_LIBRARY at once.
  entry_point: cuInit
  stub_code: [b8 22 00 00 00, 40 04 80 52, 22 00 60 38] # x86-64, aarch64, ppc64le
  fixes:
    copied: remove {file:q}; give the toolkit's stubs to the linker alone, with -L or LIBRARY_PATH
message: "{library} comes from the stubs in {directory}"
run_time: '"CUDA driver is a stub library"'
fix: >-
  take {directory:q} out of LD_LIBRARY_PATH, RPATH and RUNPATH; give it to the linker alone, with -L
  or LIBRARY_PATH
cases:
  on-path:
    severity: warning
    message: "CUDA's stubs in {directory} are on the search path"
    run_time: '"CUDA driver is a stub library", once something finds the driver there'
