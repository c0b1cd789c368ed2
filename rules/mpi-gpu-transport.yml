id: mpi-gpu-transport
severity: error
tags: [mpi]
summary: Cray MPICH has GPU support on, but no GPU transport library
explanation: |
  With `MPICH_GPU_SUPPORT_ENABLED=1`, Cray MPICH expects `libmpi_gtl_cuda` or `libmpi_gtl_hsa` to be
  in the process already. The compiler wrappers link it only while a craype-accel module is loaded.
symptoms: ["GPU_SUPPORT_ENABLED is requested, but GTL library is not linked"]
check: mpi.gpu_transport
when: [mpi-provider]
message: MPICH_GPU_SUPPORT_ENABLED is set, but {mpi} is loaded without its GTL library
run_time: '"GPU_SUPPORT_ENABLED is requested, but GTL library is not linked"'
fix: >-
  relink with -Wl,--no-as-needed and -lmpi_gtl_cuda or -lmpi_gtl_hsa; or, if no GPU buffer is passed
  to MPI, set MPICH_GPU_SUPPORT_ENABLED=0
