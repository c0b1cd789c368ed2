id: fftw-split
severity: error
profile: post-build
tags: [numerics, interposition]
summary: Another library's FFTW wrappers interpose FFTW's functions
explanation: |
  MKL exports much of FFTW's interface, with its own plan type. Ahead of the real FFTW it interposes
  those names but not the rest, such as `fftw_mpi_*`.

  - Error: one file's calls are split between the two, so that one's plans reach the other.
  - Warning: all its calls bind to the wrappers. They return no plan for what MKL does not support, such
    as real-to-real transforms in more than one dimension.
check: providers.order
when: [fftw]
supersedes: [symbol-interposed, library-embedded]
data:
  must_lead:
    FFTW: {defines: [fftw_mkplanner, fftwf_mkplanner, fftwl_mkplanner]}
    its add-ons: {soname: [libfftw3*], other_than: ["*mkl*"], lacks: [MKL_Get_Version, dgemm_]}
  must_follow:
    MKL: {soname: [libmkl_*]}
    a maths library with wrappers: {defines: [MKL_Get_Version, DftiCreateDescriptor, dgemm_]}
  interfaces:
    double: [fftw_*, dfftw_*]
    single: [fftwf_*, sfftw_*]
    long double: [fftwl_*, lfftw_*]
  stateless: ["*_version", "*_cc", "*_codelet_optim", "*_alignment_of", "*_set_planner_hooks"]
message: "{follower} interposes part of FFTW in {leader}, and {user} uses both"
run_time: wrong numbers and no message, or a crash in fftw_execute
fix: >-
  link {leader} ahead of {follower} in the program (-lfftw3 before -lmkl_*), or run with
  LD_PRELOAD={leader_path:q}
cases:
  whole:
    severity: warning
    message: "{follower} receives the FFTW calls of {user}, though {leader} is loaded"
    run_time: a null plan, and then a crash or unchanged data, for transforms that the wrappers lack
  harmless:
    severity: info
    message: "{leader} and {follower} both define FFTW's names; no FFTW call is interposed"
    run_time: ""
    fix: nothing, while {leader} stays ahead
