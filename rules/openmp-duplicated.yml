id: openmp-duplicated
severity: error
profile: post-build
tags: [numerics, openmp, duplicates]
summary: Two OpenMP run-times that define `__kmpc_*` are in the process
explanation: |
  LLVM's `libomp` and Intel's `libiomp5` are one code base, and the second to initialise aborts
  the program. KMP_DUPLICATE_LIB_OK only silences that.

  It is an error where calls reach both, as with two plugins that each link their own. Where the
  first gets every call it is a warning: the second starts as soon as something opens it by name or
  binds to it directly.
symptoms: ["OMP: Error #15"]
check: providers.count
when: [openmp]
supersedes: [symbol-interposed, library-embedded, library-duplicated]
data:
  only_one:
    LLVM's or Intel's: {defines: [__kmpc_fork_call]}
    by name: {soname: [libomp.so*, libiomp5.so*]}
  entry_points:
    [__kmpc_fork_call, __kmpc_global_thread_num, GOMP_parallel, GOMP_parallel_start,
     omp_get_max_threads, omp_get_max_threads_, omp_set_num_threads, omp_set_num_threads_]
message: "the OpenMP run-times {names} are both in use"
run_time: '"OMP: Error #15: Initializing ..., but found ... already initialized"'
fix: >-
  link everything against one shared run-time, or make one serve all with LD_PRELOAD={first_path:q}
cases:
  one-in-use:
    severity: warning
    message: "the OpenMP run-times {names} are both loaded"
    run_time: '"OMP: Error #15" if the second is ever started'
    fix: link everything against one shared run-time
