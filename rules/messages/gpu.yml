# CUDA and ROCm. docs/writing-rules.md describes the keys.

messages:
  cuda-stub:
    match: [CUDA driver is a stub library, CUDA_ERROR_STUB_LIBRARY, cudaErrorStubLibrary,
            linked against the stub version, always run with libnvidia-ml.so that is installed with]
    meaning: the libcuda that loaded is the toolkit's link-time stub, not the driver
    causes: {cuda-stubs: }
    fix: remove the stubs directory from LD_LIBRARY_PATH and RPATH
  gpu-no-code:
    match:
      - no kernel image is available
      - cudaErrorNoKernelImageForDevice
      - CUDA_ERROR_NO_BINARY_FOR_GPU
      - hipErrorNoBinaryForGpu
      - Unable to find code object for all current devices
      - is not compatible with the current PyTorch installation
      - HSA_STATUS_ERROR_INVALID_ISA
      - invalid device function
      - hipErrorInvalidDeviceFunction
      - No compatible code objects found for
      - No images found compatible with the installed hardware
      - hipErrorSharedObjectInitFailed
      - running kernels compiled for compute capability
      - "Accelerator Fatal Error: This file was compiled"
    meaning: the program or a library has no code for this GPU's architecture
    causes: {gpu-code: }
    fix: rebuild for it (-gencode, --offload-arch, TORCH_CUDA_ARCH_LIST), or install a build that includes it
    look: [that the job has the GPU that it was built for]
  gpu-image-invalid:
    match: [device kernel image is invalid, CUDA_ERROR_INVALID_IMAGE, hipErrorInvalidImage, a PTX JIT compilation failed, CUDA_ERROR_INVALID_PTX]
    kind: maybe
    meaning: the driver rejected the GPU code; it is for another GPU or a newer toolkit, or is faulty
    causes: {gpu-code: }
    look: ["the toolkit's version against the driver's (nvidia-smi), and stale kernel caches"]
  cuda-ptx-too-new:
    match:
      - PTX was compiled with an unsupported toolchain
      - CUDA_ERROR_UNSUPPORTED_PTX_VERSION
      - cudaErrorUnsupportedPtxVersion
      - Unsupported .version * current version is
    meaning: the toolkit that produced this PTX is newer than the driver that must compile it
    causes: {gpu-code: }
    fix: build machine code for this GPU (-arch=sm_NN), use a toolkit no newer than nvidia-smi shows, or update the driver
  cuda-driver-too-old:
    match:
      - CUDA driver version is insufficient
      - cudaErrorInsufficientDriver
      - The NVIDIA driver on your system is too old
      - API call is not supported in the installed CUDA driver
      - "unsatisfied condition: cuda>="
    meaning: the driver is older than the CUDA run-time, or no driver was found at all
    causes: {gpu-code: , cuda-stubs: the toolkit's stub is loaded in place of the driver}
    fix: use a toolkit no newer than nvidia-smi shows, or update the driver; run on a GPU node, with --nv in a container
  cuda-driver-mismatch:
    match:
      - Driver/library version mismatch
      - system has unsupported display driver / cuda driver combination
      - CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
      - cudaErrorSystemDriverMismatch
      - forward compatibility was attempted on non supported HW
      - CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
      - does not match DSO version
      - "API mismatch: the client has the version"
    meaning: libcuda or libnvidia-ml is of another version than the kernel module
    fix: after a driver upgrade, reboot the node; otherwise remove the container's copy or the cuda/compat directory from the search path
  gpu-driver-absent:
    match:
      - "libcuda.so{}: cannot open shared object file"
      - "libnvidia-ml.so{}: cannot open shared object file"
      - NVML Shared Library Not Found
      - couldn't find libnvidia-ml.so library
      - CUDA driver library cannot be found
      - libcuda.so cannot found
    subject: library
    meaning: the NVIDIA driver's library is not on this node, in this container or on the search path; no toolkit provides it
    causes: {missing-library: the driver is not installed or not bound}
    fix: run on a GPU node, with --nv (Apptainer) or --gpus (Docker) in a container
  gpu-not-visible:
    match:
      - no CUDA-capable device is detected
      - CUDA_ERROR_NO_DEVICE
      - Found no NVIDIA driver on your system
      - No CUDA GPUs are available
      - couldn't communicate with the NVIDIA driver
      - no ROCm-capable device is detected
      - No HIP GPUs are available
      - hipErrorNoDevice
      - ROCk module is NOT loaded
      - Unable to open /dev/kfd
      - "nvml error: driver not loaded"
      - NVML_ERROR_DRIVER_NOT_LOADED
      - NVMLError_DriverNotLoaded
      - "NVML: Driver Not Loaded"
      - cudaErrorNoDevice
      - kernel driver does not appear to be running on this host
      - GPU access blocked by the operating system
      - "NVML: Insufficient Permissions"
    kind: not-link
    meaning: the process has access to no GPU, or the kernel driver is not loaded
    look:
      - the job's GPU request, and CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES
      - nvidia-smi or rocminfo on the node, and for AMD, membership of the render and video groups
      - a container's --nv or --rocm
  gpu-unavailable:
    match: [is/are busy or unavailable, devices are busy or unavailable, "Error 802: system not yet initialized", CUDA_ERROR_SYSTEM_NOT_READY, invalid device ordinal]
    kind: not-link
    meaning: the GPU is held by another process, is not among the job's, or awaits the fabric manager
    look: ["the compute mode and processes in nvidia-smi, the device index, and nvidia-fabricmanager"]
  gpu-out-of-memory:
    match: [CUDA out of memory, "CUDA error: out of memory", CUDA_ERROR_OUT_OF_MEMORY, HIP out of memory, hipErrorOutOfMemory]
    kind: not-link
    meaning: the GPU's memory is exhausted
    look: ["the problem size, and other processes on that GPU"]
  cuda-libraries-mixed:
    match:
      - "undefined symbol: __nvJitLink{}"
      - "undefined symbol: cublasLt{}"
      - Loaded runtime CuDNN library
      - cuDNN version incompatibility
      - but JAX was built against version
      - CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH
      - "undefined symbol: nccl{}"
      - "undefined symbol: * version libcudnn"
      - "undefined symbol: * version libcublas"
      - "undefined symbol: * version libcudart"
      - "undefined symbol: * version libcupti"
    exclusive: true
    meaning: a CUDA library (cudart, nvJitLink, cuBLAS, cuDNN, CUPTI, NCCL) is of another release than its user was built with
    causes:
      missing-symbol: an older copy comes first, often a module's ahead of a wheel's
      library-overridden: {why: LD_LIBRARY_PATH selects another build, named: false}
    fix: remove the other CUDA from LD_LIBRARY_PATH, or install matching versions
  cuda-build-mismatch:
    match: [mismatches the version that was used to compile, were compiled with different CUDA]
    meaning: PyTorch and this extension or toolkit are for different CUDA versions
    fix: use the toolkit and packages for the version in torch.version.cuda
  cuda-build-absent:
    match: [Torch not compiled with CUDA enabled, but a CUDA-enabled jaxlib is not installed]
    kind: not-link
    meaning: the installed package is a CPU-only build
    fix: install its CUDA build
  cuda-compiler-target:
    match: [Unsupported gpu architecture, invalid value for --gpu-architecture, is not defined for option 'gpu-name']
    kind: not-link
    meaning: this CUDA toolkit does not know the GPU architecture, which is too new or too old for it
    fix: use a toolkit that supports it, or change the list of architectures
  cuda-host-compiler:
    match: [unsupported GNU version! gcc versions later than]
    kind: not-link
    meaning: the host compiler is newer than this nvcc supports
    fix: pass an older one with -ccbin, or use a newer toolkit
  cuda-libdevice:
    match: [libdevice not found at, Can't find libdevice directory]
    kind: not-link
    meaning: XLA cannot find the CUDA toolkit's nvvm/libdevice
    fix: set XLA_FLAGS=--xla_gpu_cuda_data_dir=TOOLKIT
  rocblas-kernels:
    match:
      - "rocBLAS error: Cannot read"
      - Cannot read * TensileLibrary
      - Could not load * TensileLibrary
      - List of available TensileLibrary Files
      - Could not initialize Tensile
    meaning: rocBLAS or hipBLASLt has no Tensile kernels for this GPU, or cannot find their directory or the GPU
    fix: install a rocBLAS built for this gfx target, or set ROCBLAS_TENSILE_LIBPATH; hide an integrated GPU with ROCR_VISIBLE_DEVICES
  rocm-runtime-resources:
    match: [HSA_STATUS_ERROR_OUT_OF_RESOURCES]
    kind: not-link
    meaning: the ROCm run-time cannot open the GPU, or has no memory or queues left
    look: ["access to /dev/kfd and /dev/dri, the driver's version, and the GPU's free memory"]
  opencl-no-platform:
    match: [PLATFORM_NOT_FOUND_KHR]
    meaning: the OpenCL loader found no vendor driver that loads
    fix: install the vendor's ICD, or point OCL_ICD_VENDORS at its directory
  nccl-failed:
    match: [ncclSystemError, ncclUnhandledCudaError, unhandled system error]
    kind: maybe
    generic: true
    meaning: a system or CUDA call failed inside NCCL, for one of many reasons
    look: ["the output with NCCL_DEBUG=INFO; often /dev/shm, locked memory, the interface or the driver's version"]
  cuda-component-absent:
    match: [failed to open libnvrtc-builtins, "Unable to load any of {libcudnn", CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED]
    meaning: NVRTC or cuDNN could not open one of its own parts, which it loads with dlopen
    fix: put the directory of the same release's libraries on LD_LIBRARY_PATH
  cuda-factory-twice:
    match: [Attempting to register factory for plugin]
    kind: not-link
    secondary: true
    meaning: TensorFlow registers a CUDA plugin twice at import, and continues
    look: [later messages]
  rocm-device-library:
    match: [cannot find ROCm device library]
    kind: not-link
    meaning: the compiler cannot find ROCm's bitcode libraries, or they lack this GPU
    fix: pass --rocm-path or --rocm-device-lib-path, for a ROCm that supports the GPU
  cuda-initialization:
    match:
      - CUDA unknown error
      - "cuInit: CUDA_ERROR_UNKNOWN"
      - "NVML: Unknown Error"
      - CUDA driver initialization failed
      - "nvidia-container-cli: initialization error"
    kind: not-link
    generic: true
    meaning: the NVIDIA driver did not initialize, for one of several reasons
    look: ["nvidia-smi and dmesg on the node, the nvidia_uvm module and /dev/nvidia-uvm, and a container's device cgroup"]
  cuda-after-fork:
    match:
      - Cannot re-initialize CUDA in forked subprocess
    kind: not-link
    meaning: the process forked after it initialized CUDA
    fix: use the spawn start method, or fork before the first CUDA call
  cuda-libraries-absent:
    match:
      - Cannot dlopen some GPU libraries
      - "not found in the system path ["
    generic: true
    meaning: the framework could not load a CUDA or cuDNN library of the version that it was built with
    causes: {missing-library: }
    fix: install or load those versions, and put their directories on LD_LIBRARY_PATH
  cuda-library-initialization:
    match:
      - CUDNN_STATUS_NOT_INITIALIZED
      - CUBLAS_STATUS_NOT_INITIALIZED
      - Could not create cudnn handle
      - DNN library initialization failed
    kind: maybe
    generic: true
    meaning: cuDNN or cuBLAS did not initialize; GPU memory is exhausted, or its version does not suit the driver or framework
    causes: {library-overridden: LD_LIBRARY_PATH selects another build}
    look: ["free memory and the driver's version in nvidia-smi"]
  cuda-toolkit-absent:
    match:
      - CUDA_HOME environment variable is not set
      - CUDA_HOME does not exist
      - "nvcc: command not found"
      - No CMAKE_CUDA_COMPILER could be found
    kind: not-link
    meaning: the build found no CUDA toolkit, or PyTorch is a CPU-only build
    fix: load the toolkit's module, and set CUDA_HOME to its prefix
