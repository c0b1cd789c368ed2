id: openmp-order
severity: error
profile: post-build
tags: [numerics, openmp]
summary: GNU's OpenMP run-time is loaded ahead of LLVM's or Intel's
explanation: |
  `libomp` and `libiomp5` also implement GCC's `GOMP_*` interface, so when they come first all
  calls bind to one run-time. `libgomp` has no `__kmpc_*`, so when it comes first both run.

  - Error: one file starts its threads in one run-time and queries them in the other. Every thread
    is then reported as thread 0 of 1. MKL's Intel threading layer does this, and up to MKL 2020
    `libmkl_rt` opens that layer by default.
  - Warning: each file uses only one run-time. There are two thread pools, which compete for the same
    cores and do not see each other's settings.
check: providers.order
when: [openmp, mkl-rt]
supersedes: [symbol-interposed, library-embedded]
data:
  must_lead:
    LLVM's or Intel's: {defines: [__kmpc_fork_call]}
    by name: {soname: [libomp.so*, libiomp5.so*]}
  must_follow:
    GNU's: {defines: [GOMP_parallel, GOMP_parallel_start]}
    by name: {soname: [libgomp.so*]}
  opens_leader:
    MKL up to 2020: # later releases detect libgomp, and have a number in their soname
      soname: [libmkl_rt.so]
      environment: [MKL_THREADING_LAYER=, MKL_THREADING_LAYER=INTEL]
  interfaces:
    OpenMP: [omp_*, GOMP_*, __kmpc_*]
  stateless: [omp_get_wtime*, omp_get_wtick*, omp_get_num_procs*]
message: "{user} starts its threads in {leader}, but queries them in {follower}"
run_time: wrong numbers and no message
fix: >-
  link {leader} ahead of {follower} in the program, or run with LD_PRELOAD={leader_path:q}; with MKL,
  libmkl_gnu_thread needs only {follower}
cases:
  opened:
    message: "{user} will open Intel's OpenMP run-time behind {follower}"
    fix: set MKL_THREADING_LAYER=GNU, or use a newer MKL
  whole:
    severity: warning
    message: "{follower} is loaded ahead of {leader}, so two OpenMP run-times share the cores"
    run_time: twice the threads, or all of them on one core
  unused:
    severity: warning
    message: "{follower} is loaded ahead of {leader}"
    run_time: wrong numbers or two thread pools, once code that is opened later uses OpenMP
  harmless:
    severity: info
    message: "{leader} and {follower} are both loaded; no call goes to {follower}"
    run_time: ""
    fix: nothing, while {leader} stays ahead
