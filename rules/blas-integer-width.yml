id: blas-integer-width
severity: error
profile: post-build
tags: [numerics, abi]
summary: BLAS or LAPACK code gets a library with another integer width
explanation: |
  BLAS and LAPACK come with 32-bit integers (LP64) and with 64-bit integers (ILP64), often under the
  same symbol names. Every call binds to the first, which then reads half an integer or
  runs past the end of a pivot array.

  A suffix such as `dgemm_64_` separates only the public names. Two OpenBLAS builds still export the
  same internal helpers, and the second then runs on the first one's.

  A library's width comes from its soname, its suffixed symbols, OpenBLAS's configuration string or,
  for `libmkl_rt`, MKL_INTERFACE_LAYER. A caller's is that of the library it was linked with.
symptoms: [parameter number * had an illegal value, Parameter * was incorrect on entry to]
check: providers.variants
when: [blas]
supersedes: [symbol-interposed, library-embedded, library-duplicated, library-overridden]
data:
  entry_points: [dgemm_, dgesv_, ddot_, daxpy_, cblas_dgemm]
  # Names that state their own width, or take no integers.
  same_in_all: ["*64_", "*_64", lsame_, slamch_, dlamch_, slamc3_, dlamc3_, second_, dsecnd_]
  variants: # the first that matches
    64-bit:
      by name:
        soname:
          ["*_ilp64*", libblas64*, libcblas64*, liblapack64*, libopenblas64*, libopenblaso64*,
           libopenblasp64*, libopenblas_64*, libflexiblas64*, libblis64*, libessl6464*,
           libesslsmp6464*]
      suffixed: {defines: [dgemm_64_, scipy_dgemm_64_], lacks: [dgemm_]}
      OpenBLAS: {defines: [openblas_get_config], contains: [USE64BITINT]}
      MKL: {soname: [libmkl_rt*], environment: ["MKL_INTERFACE_LAYER=*ILP64*"]}
    32-bit:
      by name:
        soname:
          ["*_lp64*", libblas.so*, libcblas.so*, liblapack.so*, libflexiblas.so*, libgslcblas*]
      OpenBLAS: {defines: [openblas_get_config, scipy_openblas_get_config]}
      OpenBLAS by default: {soname: [libopenblas*], lacks: [openblas_get_config64_]}
      MKL: {soname: [libmkl_rt*], defines: [dgemm_]}
message: "{user} was linked for {wanted} integers ({loser}), but gets the {got} BLAS {winner}"
run_time: wrong numbers and no message, or "parameter number 5 had an illegal value"
fix: >-
  build everything in the process against one integer width: rebuild whatever links {loser} against
  {winner}, or the reverse
cases:
  helpers:
    message: "the {wanted} BLAS {loser} runs on the unsuffixed helpers of the {got} {winner}"
    fix: >-
      use one integer width, or rebuild {loser} so that it binds its own helpers
      (LDFLAGS=-Wl,-Bsymbolic) or exports only suffixed names
  substituted:
    message: "{user} expects {wanted} integers of {loser}, but loads the {got} BLAS {winner}"
    fix: >-
      unload the module, or remove the link or MKL_INTERFACE_LAYER setting, that selects the {got}
      build; or rebuild {user} for it
  layered:
    message: "{user} has {wanted} integers, but calls the {got} BLAS {winner}"
    fix: link a {wanted} BLAS with {user}, or the {got} build of {user}
  together:
    severity: warning
    message: "the {got} BLAS {winner} and the {wanted} {loser} are both loaded; the first gets every call"
    fix: link only the one whose integers the code was compiled for
