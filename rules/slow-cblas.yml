id: slow-cblas
severity: warning
profile: post-build
tags: [numerics, performance]
summary: An unoptimised CBLAS gets the calls, though an optimised one is loaded
explanation: |
  GSL ships `libgslcblas`, plain C loops, and `gsl-config --libs` puts it on the link line. Ahead of
  OpenBLAS, MKL or BLIS it receives every `cblas_*` call in the process. The reverse order is how GSL is
  meant to be sped up. Netlib's reference `libblas` is checked in the same way.
check: providers.order
when: [blas]
supersedes: [symbol-interposed, library-embedded]
data:
  must_lead:
    optimised:
      defines:
        [openblas_get_config, MKL_Get_Version, bli_init, flexiblas_get_version, armplversion]
    by name:
      soname: [libopenblas*, libmkl_*, libblis*, libflexiblas*, libsci_*, libessl*, "lib?atlas*"]
  must_follow:
    GSL's: {soname: [libgslcblas*]}
    Netlib's: {soname: [libblas.so*], defines: [CBLAS_CallFromC]}
    self-contained C: {defines: [cblas_dgemm], lacks: [dgemm_, dgemm, dgemm_64_, dlsym, ATL_dgemm]}
  interfaces:
    CBLAS: [cblas_*, sgemm_, dgemm_, cgemm_, zgemm_]
message: "{follower} gets the CBLAS calls of {user}, ahead of the optimised {leader}"
run_time: right answers, many times slower
fix: >-
  drop {follower} from the link line (gsl-config --libs-without-cblas), or link {leader} ahead of it
  in the program
cases:
  harmless:
    severity: info
    message: "{leader} and {follower} both define CBLAS; no call goes to the slower"
    run_time: ""
    fix: nothing, while {leader} stays ahead
