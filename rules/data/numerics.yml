# Numerical libraries and language run-times. Each rule's own data distinguishes the members of a kind.
libraries:
  blas: # and what is layered on it with the same integers
    defines: [dgemm_, dgemm_64_, dgesv_, cblas_dgemm, gotoblas, blas_memory_alloc]
    soname:
      [libblas*, libcblas*, liblapack*, libopenblas*, libmkl_intel_lp64*, libmkl_intel_ilp64*,
       libmkl_gf_*, libmkl_scalapack_*, libmkl_rt*, libgslcblas*, libblis*, libflexiblas*]
  complex-blas: # functions with a COMPLEX result
    defines: [cdotc_, cdotu_, zdotc_, zdotu_, zdotc_64_, zladiv_]
  metis:
    defines: [METIS_NodeND, METIS_PartGraphKway, METIS_PartGraphRecursive, ParMETIS_V3_PartKway]
    soname: [libmetis*, libparmetis*]
  fftw:
    defines:
      [fftw_execute, fftwf_execute, fftwl_execute, fftw_init_threads, fftwf_init_threads,
       fftwl_init_threads, fftw_mpi_init, fftwf_mpi_init, fftwl_mpi_init]
    soname: [libfftw3*, libmkl_rt*, libmkl_intel_lp64*, libmkl_intel_ilp64*, libmkl_gf_*]
  libsci:
    soname: [libsci_*]
  openmp:
    defines: [GOMP_parallel, GOMP_parallel_start, __kmpc_fork_call]
    soname: [libgomp.so*, libomp.so*, libiomp5.so*]
  mkl-rt:
    soname: [libmkl_rt.so*]
  mkl-core:
    soname: [libmkl_core.so*]
  libgfortran:
    soname: [libgfortran*]
  libstdc++:
    soname: [libstdc++*]
  cuda-runtime: # opens the driver with dlopen
    soname: [libcudart*]

# MKL's core holds serial defaults, which its threading and interface layers replace.
override_points: [mkl_*]
